package mathfn

import (
	"math/big"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/decimal"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// maxFactorial is the last number whose factorial is a numeric.
const maxFactorial = 32177

func init() {
	const two = "(numeric,numeric)"
	registerAs(two, numericExact(decimal.Decimal.Add), "numeric_add")
	registerAs(two, numericExact(decimal.Decimal.Sub), "numeric_sub")
	registerAs(two, numericExact(multiplyNumerics), "numeric_mul")
	registerAs(two, numericExact(decimal.Decimal.GCD), "gcd")
	registerAs(two, numericExact(decimal.Decimal.LCM), "lcm")
	registerAs(two, numericBinary(decimal.Decimal.Div), "numeric_div")
	registerAs(two, numericBinary(decimal.Decimal.DivTrunc), "numeric_div_trunc", "div")
	registerAs(two, numericBinary(decimal.Decimal.Mod), "numeric_mod", "mod")
	registerAs(two, numericPower, "numeric_power", "power", "pow")
	registerAs(two, numericBinary(func(base, d decimal.Decimal) (decimal.Decimal, error) { return d.Log(base) }), "numeric_log", "log")

	const one = "(numeric)"
	registerAs(one, identity, "numeric_uplus")
	registerAs(one, numericTotal(decimal.Decimal.Neg), "numeric_uminus")
	registerAs(one, numericTotal(decimal.Decimal.Abs), "numeric_abs", "abs")
	registerAs(one, numericTotal(decimal.Decimal.Ceil), "ceil", "ceiling")
	registerAs(one, numericTotal(decimal.Decimal.Floor), "floor")
	registerAs(one, numericTotal(decimal.Decimal.Trim), "trim_scale")
	registerAs(one, numericTotal(numericSign), "sign")
	registerAs(one, numericUnary(decimal.Decimal.Sqrt), "numeric_sqrt", "sqrt")
	registerAs(one, numericUnary(decimal.Decimal.Exp), "numeric_exp", "exp")
	registerAs(one, numericUnary(decimal.Decimal.Ln), "numeric_ln", "ln")
	registerAs(one, numericUnary(func(d decimal.Decimal) (decimal.Decimal, error) { return d.Log(decimal.FromInt(10)) }), "log", "log10")
	registerAs(one, scaleOf(decimal.Decimal.Scale), "scale")
	registerAs(one, scaleOf(func(d decimal.Decimal) int { return d.Trim().Scale() }), "min_scale")
	for _, parameters := range []string{one, "(numeric,int4)"} {
		registerAs(parameters, rescaler(decimal.Decimal.Round), "round")
		registerAs(parameters, rescaler(decimal.Decimal.Trunc), "trunc")
	}
	registerAs("(int8)", factorial, "factorial")
}

func numericResult(d decimal.Decimal, err error) (pgtypes.Value, error) {
	if err != nil {
		return pgtypes.Null, err
	}
	return pgtypes.CheckedNumeric(d)
}

func numericTotal(f func(decimal.Decimal) decimal.Decimal) pgfunc.Scalar {
	return func(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
		return pgtypes.CheckedNumeric(f(args[0].Numeric()))
	}
}

func numericUnary(f func(decimal.Decimal) (decimal.Decimal, error)) pgfunc.Scalar {
	return func(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
		return numericResult(f(args[0].Numeric()))
	}
}

func numericExact(f func(a, b decimal.Decimal) decimal.Decimal) pgfunc.Scalar {
	return func(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
		return pgtypes.CheckedNumeric(f(args[0].Numeric(), args[1].Numeric()))
	}
}

func numericBinary(f func(a, b decimal.Decimal) (decimal.Decimal, error)) pgfunc.Scalar {
	return func(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
		return numericResult(f(args[0].Numeric(), args[1].Numeric()))
	}
}

func numericPower(call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
	return numericResult(args[0].Numeric().Pow(args[1].Numeric(), call.Env.Version()))
}

func multiplyNumerics(a, b decimal.Decimal) decimal.Decimal {
	product := a.Mul(b)
	return product.Round(min(product.Scale(), decimal.MaxScale))
}

func numericSign(d decimal.Decimal) decimal.Decimal {
	if d.IsNaN() {
		return d
	}
	return decimal.FromInt(int64(d.Sign()))
}

func scaleOf(f func(decimal.Decimal) int) pgfunc.Scalar {
	return func(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
		d := args[0].Numeric()
		if !d.IsFinite() {
			return pgtypes.Null, nil
		}
		return pgtypes.IntValue(int64(f(d))), nil
	}
}

// rescaler adapts round and trunc, whose scale is zero unless given.
func rescaler(f func(decimal.Decimal, int) decimal.Decimal) pgfunc.Scalar {
	return func(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
		scale := 0
		if len(args) > 1 {
			scale = max(min(int(args[1].Int()), decimal.MaxScale), -decimal.MaxWholeDigits-1)
		}
		return pgtypes.CheckedNumeric(f(args[0].Numeric(), scale))
	}
}

func factorial(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
	switch n := args[0].Int(); {
	case n < 0:
		return pgtypes.Null, pgerr.New(codes.NumericValueOutOfRange, "factorial of a negative number is undefined")
	case n > maxFactorial:
		return pgtypes.Null, pgerr.New(codes.NumericValueOutOfRange, "value overflows numeric format")
	default:
		return pgtypes.NumericValue(decimal.FromBig(new(big.Int).MulRange(1, n), 0)), nil
	}
}
