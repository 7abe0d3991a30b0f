package mathfn

import (
	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/decimal"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

func init() {
	for name, f := range map[string]pgfunc.Set{"int4": integerSeries, "int8": integerSeries, "numeric": numericSeries} {
		pgfunc.RegisterSet("generate_series("+name+","+name+")", f)
		pgfunc.RegisterSet("generate_series("+name+","+name+","+name+")", f)
	}
}

func zeroStep() error { return pgerr.New(codes.InvalidParameterValue, "step size cannot equal zero") }

func integerSeries(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Rows, error) {
	next, stop, step := args[0].Int(), args[1].Int(), int64(1)
	if len(args) > 2 {
		step = args[2].Int()
	}
	if step == 0 {
		return nil, zeroStep()
	}
	row, inRange := make([]pgtypes.Value, 1), true
	return pgtypes.RowsFunc(func() ([]pgtypes.Value, error) {
		if !inRange || step > 0 && next > stop || step < 0 && next < stop {
			return nil, nil
		}
		row[0] = pgtypes.IntValue(next)
		next, inRange = addInts(next, step)
		return row, nil
	}), nil
}

func numericSeries(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Rows, error) {
	roles := [...]string{"start value", "stop value", "step size"}
	values := [...]decimal.Decimal{2: decimal.FromInt(1)}
	for i, arg := range args {
		if values[i] = arg.Numeric(); !values[i].IsFinite() {
			return nil, pgerr.New(codes.InvalidParameterValue, "%s cannot be %s", roles[i], nonFiniteName(values[i]))
		}
	}
	next, stop, step := values[0], values[1], values[2]
	if step.IsZero() {
		return nil, zeroStep()
	}
	row := make([]pgtypes.Value, 1)
	return pgtypes.RowsFunc(func() ([]pgtypes.Value, error) {
		if next.Cmp(stop) == step.Sign() {
			return nil, nil
		}
		row[0], next = pgtypes.NumericValue(next), next.Add(step)
		return row, nil
	}), nil
}

func nonFiniteName(d decimal.Decimal) string {
	if d.IsNaN() {
		return "NaN"
	}
	return "infinity"
}
