package aggfn

import (
	"github.com/yoda-proxy/yoda/internal/pg/decimal"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// Spread picks one of the variance family.
type Spread struct {
	// Sample divides by one less than the count.
	Sample bool
	// Root gives the standard deviation.
	Root bool
}

var spreads = map[string]Spread{
	"variance": {Sample: true}, "var_samp": {Sample: true}, "var_pop": {},
	"stddev": {Sample: true, Root: true}, "stddev_samp": {Sample: true, Root: true}, "stddev_pop": {Root: true},
}

// SpreadNamed finds an aggregate of the variance family.
func SpreadNamed(name string) (Spread, bool) {
	spread, found := spreads[name]
	return spread, found
}

// definedFor reports whether that many values have a spread.
func (s Spread) definedFor(count int64) bool { return s.divisor(count) > 0 }

func (s Spread) divisor(count int64) int64 {
	if s.Sample {
		return count - 1
	}
	return count
}

// Totals are what avg and the variance family need to know of integers or numerics. An engine that sums
// exactly can supply them. Sum must have the largest scale among the values, and SumOfSquares twice that.
type Totals struct {
	Count             int64
	Sum, SumOfSquares decimal.Decimal
}

// Average finishes avg. It does not read SumOfSquares.
func (t Totals) Average() (pgtypes.Value, error) {
	if t.Count == 0 {
		return pgtypes.Null, nil
	}
	average, err := t.Sum.Div(decimal.FromInt(t.Count))
	if err != nil {
		return pgtypes.Null, err
	}
	return pgtypes.CheckedNumeric(average)
}

// Spread finishes a variance or a standard deviation.
func (t Totals) Spread(spread Spread) (pgtypes.Value, error) {
	if !spread.definedFor(t.Count) {
		return pgtypes.Null, nil
	}
	count := decimal.FromInt(t.Count)
	deviation := count.Mul(t.SumOfSquares).Sub(t.Sum.Mul(t.Sum))
	if deviation.Sign() <= 0 {
		return pgtypes.NumericValue(decimal.FromInt(0)), nil
	}
	result, err := deviation.Div(count.Mul(decimal.FromInt(spread.divisor(t.Count))))
	if err != nil {
		return pgtypes.Null, err
	}
	if spread.Root {
		result = result.SqrtRound(result.Scale())
	}
	return pgtypes.CheckedNumeric(result)
}

func (t Totals) total() (pgtypes.Value, error) {
	if t.Count == 0 {
		return pgtypes.Null, nil
	}
	return pgtypes.CheckedNumeric(t.Sum)
}

func init() {
	for _, name := range []string{"int2", "int4"} {
		pgfunc.RegisterAggregate("sum("+name+")", intFold(func(a, b int64) int64 { return a + b }))
	}
	for _, name := range []string{"int8", "numeric"} {
		pgfunc.RegisterAggregate("sum("+name+")", exact(false, Totals.total))
	}
	for _, name := range []string{"int2", "int4", "int8", "numeric"} {
		pgfunc.RegisterAggregate("avg("+name+")", exact(false, Totals.Average))
		for function, spread := range spreads {
			pgfunc.RegisterAggregate(function+"("+name+")", exact(true, func(t Totals) (pgtypes.Value, error) { return t.Spread(spread) }))
		}
	}
}

func exact(needsSquares bool, finish func(Totals) (pgtypes.Value, error)) pgfunc.Aggregate {
	return func(*pgfunc.Call) pgfunc.Accumulator { return &exactSums{needsSquares: needsSquares, finish: finish} }
}

type exactSums struct {
	totals       Totals
	needsSquares bool
	finish       func(Totals) (pgtypes.Value, error)
}

func (s *exactSums) Add(args []pgtypes.Value) error {
	var d decimal.Decimal
	switch v := args[0]; v.Kind() {
	case pgtypes.KindNull:
		return nil
	case pgtypes.KindInt:
		d = decimal.FromInt(v.Int())
	default:
		d = v.Numeric()
	}
	s.totals.Count++
	s.totals.Sum = s.totals.Sum.Add(d)
	if s.needsSquares {
		s.totals.SumOfSquares = s.totals.SumOfSquares.Add(d.Mul(d))
	}
	return nil
}

func (s *exactSums) Result() (pgtypes.Value, error) { return s.finish(s.totals) }
