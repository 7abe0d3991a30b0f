package aggfn

import (
	"math"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// A picker finds the value that lies a fraction of the way through sorted values, of which there is at least one.
type picker func(call *pgfunc.Call, sorted Sorted, fraction float64) (pgtypes.Value, error)

// Sorted is values in their order, none of them NULL. Only those that are asked for need be found.
type Sorted struct {
	Count int
	Nth   func(int) pgtypes.Value
}

// Percentile finishes percentile_cont, or percentile_disc, for a fraction or an array of them.
func Percentile(call *pgfunc.Call, interpolates bool, fractions pgtypes.Value, sorted Sorted) (pgtypes.Value, error) {
	p := &percentile{call: call, pick: discrete, fractions: fractions}
	if interpolates && call.Args[1].IsFloat() {
		p.pick = continuous(betweenFloats)
	} else if interpolates {
		p.pick = continuous(betweenIntervals)
	}
	return p.of(sorted)
}

func init() {
	for _, fractions := range []string{"float8", "_float8"} {
		pgfunc.RegisterAggregate("percentile_disc("+fractions+",anyelement)", percentileBy(discrete))
		pgfunc.RegisterAggregate("percentile_cont("+fractions+",float8)", percentileBy(continuous(betweenFloats)))
		pgfunc.RegisterAggregate("percentile_cont("+fractions+",interval)", percentileBy(continuous(betweenIntervals)))
	}
	pgfunc.RegisterAggregate("mode(anyelement)", func(call *pgfunc.Call) pgfunc.Accumulator { return &mode{call: call} })
}

func percentileBy(pick picker) pgfunc.Aggregate {
	return func(call *pgfunc.Call) pgfunc.Accumulator { return &percentile{call: call, pick: pick} }
}

type percentile struct {
	call      *pgfunc.Call
	pick      picker
	fractions pgtypes.Value // a float, or an array of them
	sorted    []pgtypes.Value
}

func (p *percentile) Add(args []pgtypes.Value) error {
	p.fractions = args[0]
	if !args[1].IsNull() {
		p.sorted = append(p.sorted, args[1])
	}
	return nil
}

func (p *percentile) Result() (pgtypes.Value, error) {
	return p.of(Sorted{len(p.sorted), func(n int) pgtypes.Value { return p.sorted[n] }})
}

func (p *percentile) of(sorted Sorted) (pgtypes.Value, error) {
	if !p.call.Args[0].IsArray() {
		return p.at(sorted, p.fractions)
	}
	if p.fractions.IsNull() || sorted.Count == 0 {
		return pgtypes.Null, nil
	}
	fractions, err := pgtypes.UnpackArray(p.call.Args[0], p.fractions)
	if err != nil {
		return pgtypes.Null, err
	}
	picked, err := fractions.Map(func(fraction pgtypes.Value) (pgtypes.Value, error) { return p.at(sorted, fraction) })
	if err != nil {
		return pgtypes.Null, err
	}
	return picked.Pack(p.call.Result), nil
}

func (p *percentile) at(sorted Sorted, fraction pgtypes.Value) (pgtypes.Value, error) {
	switch f := fraction.Float(); {
	case fraction.IsNull():
		return pgtypes.Null, nil
	case f < 0 || f > 1 || math.IsNaN(f):
		shown := pgtypes.Format(&pgtypes.Env{}, pgtypes.Float4, fraction) // six digits, as C's %g gives
		return pgtypes.Null, pgerr.New(codes.NumericValueOutOfRange, "percentile value %s is not between 0 and 1", shown)
	case sorted.Count == 0:
		return pgtypes.Null, nil
	}
	return p.pick(p.call, sorted, fraction.Float())
}

func discrete(_ *pgfunc.Call, sorted Sorted, fraction float64) (pgtypes.Value, error) {
	return sorted.Nth(max(int(math.Ceil(fraction*float64(sorted.Count)))-1, 0)), nil
}

func continuous(between func(call *pgfunc.Call, low, high pgtypes.Value, share float64) (pgtypes.Value, error)) picker {
	return func(call *pgfunc.Call, sorted Sorted, fraction float64) (pgtypes.Value, error) {
		whole, share := math.Modf(fraction * float64(sorted.Count-1))
		if share == 0 {
			return sorted.Nth(int(whole)), nil
		}
		return between(call, sorted.Nth(int(whole)), sorted.Nth(int(whole)+1), share)
	}
}

func betweenFloats(_ *pgfunc.Call, low, high pgtypes.Value, share float64) (pgtypes.Value, error) {
	return floatResult(low.Float()+float64(share*(high.Float()-low.Float())), true)
}

func betweenIntervals(call *pgfunc.Call, low, high pgtypes.Value, share float64) (pgtypes.Value, error) {
	result := high
	for _, step := range []struct {
		signature string
		operand   pgtypes.Value
	}{
		{"interval_mi(interval,interval)", low},
		{"interval_mul(interval,float8)", pgtypes.FloatValue(share)},
		{"interval_pl(interval,interval)", low},
	} {
		operator := pgfunc.ScalarFor(pgsig.BySignature(step.signature))
		if operator == nil {
			return pgtypes.Null, pgerr.Unsupported("function %s", step.signature)
		}
		var err error
		if result, err = operator(call, []pgtypes.Value{result, step.operand}); err != nil {
			return pgtypes.Null, err
		}
	}
	return result, nil
}

// mode keeps the first of the longest runs of equal values.
type mode struct {
	call              *pgfunc.Call
	current, best     pgtypes.Value
	length, maxLength int
}

func (m *mode) Add(args []pgtypes.Value) error {
	v := args[0]
	if v.IsNull() {
		return nil
	}
	if m.length == 0 || pgtypes.Compare(m.call.Env, m.call.Args[0], m.current, v) != 0 {
		m.current, m.length = v, 0
	}
	if m.length++; m.length > m.maxLength {
		m.best, m.maxLength = m.current, m.length
	}
	return nil
}

func (m *mode) Result() (pgtypes.Value, error) { return m.best, nil }
