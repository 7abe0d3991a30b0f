package aggfn

import (
	"math"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

func init() {
	pgfunc.RegisterAggregate("sum(float4)", floatSum(func(a, b float64) float64 { return float64(float32(a + b)) }))
	pgfunc.RegisterAggregate("sum(float8)", floatSum(func(a, b float64) float64 { return a + b }))
	for _, name := range []string{"float4", "float8"} {
		pgfunc.RegisterAggregate("avg("+name+")", univariate(func(m moments) (float64, bool) { return m.mean(), true }))
		for function, spread := range spreads {
			pgfunc.RegisterAggregate(function+"("+name+")", univariate(spread.ofMoments))
		}
	}
}

func floatOverflow() error {
	return pgerr.New(codes.NumericValueOutOfRange, "value out of range: overflow")
}

func isInf(x float64) bool { return math.IsInf(x, 0) }

func floatSum(add func(a, b float64) float64) pgfunc.Aggregate {
	combine := func(a, b pgtypes.Value) (pgtypes.Value, error) {
		sum := add(a.Float(), b.Float())
		if isInf(sum) && !isInf(a.Float()) && !isInf(b.Float()) {
			return pgtypes.Null, floatOverflow()
		}
		return pgtypes.FloatValue(sum), nil
	}
	return func(*pgfunc.Call) pgfunc.Accumulator { return &fold{combine: combine} }
}

// moments follows one variable by the method of Youngs and Cramer. The last digits depend on the order of
// the operations, which is therefore Postgres's.
type moments struct {
	count, sum float64
	// squares is the sum of squared distances from the mean.
	squares float64
}

// include counts x and returns count × (x - mean), from which the caller updates squares.
func (m *moments) include(x float64) (distance float64) {
	m.count++
	m.sum += x
	return float64(x*m.count) - m.sum
}

// settle deals with infinities after x was added to what had been before. Infinite input makes the spread NaN,
// and finite input must not overflow.
func (m *moments) settle(before moments, x float64) error {
	switch {
	case m.count == 1 && !isInf(x) && !math.IsNaN(x):
		m.squares = 0
	case !isInf(m.sum) && !isInf(m.squares):
	case isInf(before.sum) || isInf(x):
		m.squares = math.NaN()
	default:
		return floatOverflow()
	}
	return nil
}

func (m *moments) mean() float64 { return m.sum / m.count }

func (s Spread) ofMoments(m moments) (float64, bool) {
	variance := m.squares / float64(s.divisor(int64(m.count)))
	if s.Root {
		return math.Sqrt(variance), s.definedFor(int64(m.count))
	}
	return variance, s.definedFor(int64(m.count))
}

func floatResult(f float64, defined bool) (pgtypes.Value, error) {
	switch {
	case !defined:
		return pgtypes.Null, nil
	case math.IsNaN(f):
		return pgtypes.NaN, nil
	}
	return pgtypes.FloatValue(f), nil
}

func univariate(finish func(moments) (result float64, defined bool)) pgfunc.Aggregate {
	return func(*pgfunc.Call) pgfunc.Accumulator { return &oneVariable{finish: finish} }
}

type oneVariable struct {
	moments
	finish func(moments) (float64, bool)
}

func (v *oneVariable) Add(args []pgtypes.Value) error {
	if args[0].IsNull() {
		return nil
	}
	before, x := v.moments, args[0].Float()
	distance := v.include(x)
	v.squares += distance * distance / (v.count * before.count)
	return v.settle(before, x)
}

func (v *oneVariable) Result() (pgtypes.Value, error) {
	if v.count == 0 {
		return pgtypes.Null, nil
	}
	return floatResult(v.finish(v.moments))
}
