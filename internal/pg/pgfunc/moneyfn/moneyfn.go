// Package moneyfn implements Postgres's functions of money.
package moneyfn

import (
	"math"
	"math/big"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/decimal"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

var (
	errOutOfRange = pgerr.New(codes.NumericValueOutOfRange, "money out of range")
	errZero       = pgerr.New(codes.DivisionByZero, "division by zero")
)

// operation takes an amount in cents, and its other operand.
type operation func(cents int64, other pgtypes.Value) (pgtypes.Value, error)

func (f operation) register(signature string, amount int) {
	pgfunc.RegisterScalar(signature, func(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
		return f(args[amount].Cents(), args[1-amount])
	})
}

func init() {
	pgfunc.RegisterComparisons("cash_", "money")
	for name, f := range map[string]operation{
		"cash_pl": add, "cash_mi": exactly((*big.Int).Sub, pgtypes.Value.Cents), "cash_div_cash": ratio,
		"cashlarger": func(cents int64, v pgtypes.Value) (pgtypes.Value, error) {
			return pgtypes.MoneyValue(max(cents, v.Cents())), nil
		},
		"cashsmaller": func(cents int64, v pgtypes.Value) (pgtypes.Value, error) {
			return pgtypes.MoneyValue(min(cents, v.Cents())), nil
		},
	} {
		f.register(name+"(money,money)", 0)
	}
	for short, name := range map[string]string{"int2": "int2", "int4": "int4", "int8": "int8", "flt4": "float4", "flt8": "float8"} {
		times, divided := exactly((*big.Int).Mul, pgtypes.Value.Int), operation(dividedByInteger)
		if short != name {
			times, divided = timesFloat, dividedByFloat
		}
		times.register("cash_mul_"+short+"(money,"+name+")", 0)
		times.register(short+"_mul_cash("+name+",money)", 1)
		divided.register("cash_div_"+short+"(money,"+name+")", 0)
	}
	pgfunc.RegisterAggregate("sum(money)", func(*pgfunc.Call) pgfunc.Accumulator { return &sum{} })
	pgfunc.RegisterCaster(castFor)
}

func exactly(f func(z, x, y *big.Int) *big.Int, unwrap func(pgtypes.Value) int64) operation {
	return func(cents int64, other pgtypes.Value) (pgtypes.Value, error) {
		result := f(new(big.Int), big.NewInt(cents), big.NewInt(unwrap(other)))
		if !result.IsInt64() {
			return pgtypes.Null, errOutOfRange
		}
		return pgtypes.MoneyValue(result.Int64()), nil
	}
}

var add = exactly((*big.Int).Add, pgtypes.Value.Cents)

func dividedByInteger(cents int64, by pgtypes.Value) (pgtypes.Value, error) {
	if by.Int() == 0 {
		return pgtypes.Null, errZero
	}
	return exactly((*big.Int).Quo, pgtypes.Value.Int)(cents, by)
}

func ratio(cents int64, by pgtypes.Value) (pgtypes.Value, error) {
	if by.Cents() == 0 {
		return pgtypes.Null, errZero
	}
	return pgtypes.FloatValue(float64(cents) / float64(by.Cents())), nil
}

func timesFloat(cents int64, by pgtypes.Value) (pgtypes.Value, error) {
	return rounded(float64(cents) * by.Float())
}

func dividedByFloat(cents int64, by pgtypes.Value) (pgtypes.Value, error) {
	if by.Float() == 0 {
		return pgtypes.Null, errZero
	}
	return rounded(float64(cents) / by.Float())
}

func rounded(cents float64) (pgtypes.Value, error) {
	if cents = math.RoundToEven(cents); cents >= math.MinInt64 && cents < -math.MinInt64 {
		return pgtypes.MoneyValue(int64(cents)), nil
	}
	return pgtypes.Null, errOutOfRange
}

type sum struct{ total pgtypes.Value }

func (s *sum) Add(args []pgtypes.Value) (err error) {
	if !args[0].IsNull() {
		s.total, err = add(s.total.Cents(), args[0])
	}
	return err
}

func (s *sum) Result() (pgtypes.Value, error) { return s.total, nil }

func castFor(from, to pgtypes.Type, explicit bool) pgfunc.Scalar {
	const scale, centsInOne = 2, 100
	switch {
	case from.OID == pgtypes.MoneyOID && to.OID == pgtypes.NumericOID:
		return func(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
			return pgtypes.Fit(to, pgtypes.NumericValue(decimal.New(args[0].Cents(), scale)), explicit)
		}
	case to.OID != pgtypes.MoneyOID:
	case from.IsInteger():
		return func(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
			return exactly((*big.Int).Mul, pgtypes.Value.Int)(centsInOne, args[0])
		}
	case from.OID == pgtypes.NumericOID:
		return func(call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
			cents := pgtypes.NumericValue(args[0].Numeric().Mul(decimal.FromInt(centsInOne)))
			cents, err := pgfunc.CastFor(pgtypes.Numeric, pgtypes.Int8, true)(
				&pgfunc.Call{Ctx: call.Ctx, Env: call.Env, Args: []pgtypes.Type{pgtypes.Numeric}, Result: pgtypes.Int8}, []pgtypes.Value{cents})
			return pgtypes.MoneyValue(cents.Int()), err
		}
	}
	return nil
}
