package partial

import (
	"errors"
	"math"
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/datetime"
	"github.com/yoda-proxy/yoda/internal/pg/decimal"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc/aggfn"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// census counts values by class: a finite numeric's is its scale, and the others are below zero. It has no entry of zero.
type census []headcount

type headcount struct {
	class int
	rows  int64
}

const (
	notANumber = -1 - iota
	infinite
	negInfinite
	negZero
)

func (c *census) add(class int, rows int64) {
	at := slices.IndexFunc(*c, func(h headcount) bool { return h.class == class })
	if at < 0 {
		at, *c = len(*c), append(*c, headcount{class: class})
	}
	if (*c)[at].rows += rows; (*c)[at].rows == 0 {
		*c = slices.Delete(*c, at, at+1)
	}
}

func (c *census) merge(other census, sign int64) {
	for _, h := range other {
		c.add(h.class, sign*h.rows)
	}
}

func (c census) has(class int) bool {
	return slices.ContainsFunc(c, func(h headcount) bool { return h.class == class })
}

// total returns the number of values, and the highest class. That is one of those that are not finite if the sum is not.
func (c census) total() (rows int64, class int) {
	class = negZero
	for _, h := range c {
		rows, class = rows+h.rows, max(class, h.class)
	}
	switch {
	case c.has(notANumber), c.has(infinite) && c.has(negInfinite):
		class = notANumber
	case c.has(infinite):
		class = infinite
	case c.has(negInfinite):
		class = negInfinite
	}
	return rows, class
}

// exactSum serves sum and avg of integers and numerics. A sum has the largest scale of the values that are left.
type exactSum struct {
	finite decimal.Decimal
	census census
}

func decimalOf(v pgtypes.Value) decimal.Decimal {
	if v.Kind() == pgtypes.KindInt {
		return decimal.FromInt(v.Int())
	}
	return v.Numeric()
}

func (s *exactSum) Add(_ *Measure, v pgtypes.Value, rows int64) error {
	switch d := decimalOf(v); {
	case d.IsNaN():
		s.census.add(notANumber, rows)
	case d.IsInf() && d.Sign() > 0:
		s.census.add(infinite, rows)
	case d.IsInf():
		s.census.add(negInfinite, rows)
	default:
		s.finite = s.finite.Add(d.Mul(decimal.FromInt(rows)))
		s.census.add(d.Scale(), rows)
	}
	return nil
}

func (s *exactSum) Seed(_ *Measure, partials []pgtypes.Value) error {
	if partials[0].Int() == 0 {
		return nil
	}
	sum := decimalOf(partials[1])
	if !sum.IsFinite() {
		return ErrCoarse
	}
	s.finite = s.finite.Add(sum)
	s.census.add(sum.Scale(), partials[0].Int())
	return nil
}

func (s *exactSum) Merge(_ *Measure, other State, sign int64) error {
	o := other.(*exactSum)
	if sign > 0 {
		s.finite = s.finite.Add(o.finite)
	} else {
		s.finite = s.finite.Sub(o.finite)
	}
	s.census.merge(o.census, sign)
	return nil
}

func (s *exactSum) total() (rows int64, sum decimal.Decimal) {
	switch rows, class := s.census.total(); class {
	case notANumber:
		return rows, decimal.NaN
	case infinite:
		return rows, decimal.Infinity
	case negInfinite:
		return rows, decimal.NegInfinity
	default:
		return rows, s.finite.Round(max(class, 0))
	}
}

func (s *exactSum) Result(m *Measure) (pgtypes.Value, error) {
	rows, sum := s.total()
	if rows == 0 {
		return pgtypes.Null, nil
	} else if m.averages() {
		return aggfn.Totals{Count: rows, Sum: sum}.Average()
	} else if m.proc.Result == pgtypes.NumericOID {
		return pgtypes.CheckedNumeric(sum)
	}
	whole, fits := sum.Int64()
	if !fits {
		return pgtypes.Null, errRange
	}
	return pgtypes.IntValue(whole), nil
}

func (s *exactSum) Bytes() int { return 48 + 16*len(s.census) }

// spread serves the variances and standard deviations of integers and numerics.
type spread struct{ values, squares exactSum }

func (s *spread) Add(m *Measure, v pgtypes.Value, rows int64) error {
	return errors.Join(s.values.Add(m, v, rows), s.squares.Add(m, pgtypes.NumericValue(decimalOf(v).Mul(decimalOf(v))), rows))
}

func (s *spread) Seed(m *Measure, partials []pgtypes.Value) error {
	return errors.Join(s.values.Seed(m, partials), s.squares.Seed(m, []pgtypes.Value{partials[0], partials[2]}))
}

func (s *spread) Merge(m *Measure, other State, sign int64) error {
	o := other.(*spread)
	return errors.Join(s.values.Merge(m, &o.values, sign), s.squares.Merge(m, &o.squares, sign))
}

func (s *spread) Result(m *Measure) (pgtypes.Value, error) {
	var totals aggfn.Totals
	totals.Count, totals.Sum = s.values.total()
	_, totals.SumOfSquares = s.squares.total()
	kind, _ := aggfn.SpreadNamed(m.proc.Name)
	return totals.Spread(kind)
}

func (s *spread) Bytes() int { return s.values.Bytes() + s.squares.Bytes() }

// floatSum never rounds, so that a value leaves no trace. The sum is that of its parts, which share no bit and rise in size.
type floatSum struct {
	parts  []float64
	census census
}

// largestFloat is below where Postgres's avg overflows, as it sums squares too.
const largestFloat = 1e130

func (s *floatSum) Add(_ *Measure, v pgtypes.Value, rows int64) error {
	class := 0
	switch x := v.Float(); {
	case math.IsNaN(x):
		class = notANumber
	case math.IsInf(x, 1):
		class = infinite
	case math.IsInf(x, -1):
		class = negInfinite
	case x == 0 && math.Signbit(x):
		class = negZero
	case math.Abs(x) > largestFloat:
		return errRange
	default:
		product := float64(x * float64(rows))
		s.grow(product)
		s.grow(math.FMA(x, float64(rows), -product))
	}
	s.census.add(class, rows)
	return nil
}

// grow is Shewchuk's: what each addition rounds away stays as a smaller part.
func (s *floatSum) grow(x float64) {
	if x == 0 {
		return
	}
	kept := s.parts[:0]
	for _, part := range s.parts {
		sum := x + part
		taken := sum - x
		if lost := (x - (sum - taken)) + (part - taken); lost != 0 {
			kept = append(kept, lost)
		}
		x = sum
	}
	if s.parts = kept; x != 0 {
		s.parts = append(kept, x)
	}
}

func (*floatSum) Seed(*Measure, []pgtypes.Value) error { return ErrCoarse }

func (s *floatSum) Merge(_ *Measure, other State, sign int64) error {
	o := other.(*floatSum)
	for _, part := range o.parts {
		s.grow(float64(sign) * part)
	}
	s.census.merge(o.census, sign)
	return nil
}

func (s *floatSum) Result(m *Measure) (pgtypes.Value, error) {
	rows, class := s.census.total()
	sum := 0.0
	switch {
	case rows == 0:
		return pgtypes.Null, nil
	case class == notANumber:
		return pgtypes.NaN, nil
	case class == infinite:
		sum = math.Inf(1)
	case class == negInfinite:
		sum = math.Inf(-1)
	case class == negZero && !m.averages():
		sum = math.Copysign(0, -1)
	default:
		for _, part := range s.parts {
			sum += part
		}
	}
	if m.averages() {
		sum /= float64(rows)
	}
	return pgtypes.FloatValue(sum), nil
}

func (s *floatSum) Bytes() int { return 48 + 8*cap(s.parts) + 16*len(s.census) }

type intervalSum struct{ rows, months, days, micros int64 }

func (s *intervalSum) Add(m *Measure, v pgtypes.Value, rows int64) error {
	months, days, micros := v.Interval()
	return s.Merge(m, &intervalSum{1, int64(months), int64(days), micros}, rows)
}

func (s *intervalSum) Seed(m *Measure, partials []pgtypes.Value) error {
	months, days, micros := partials[1].Interval()
	return s.Merge(m, &intervalSum{partials[0].Int(), int64(months), int64(days), micros}, 1)
}

func (s *intervalSum) Merge(_ *Measure, other State, times int64) error {
	var exact datetime.Checked
	o := other.(*intervalSum)
	if times < 0 {
		o, times = &intervalSum{-o.rows, -o.months, -o.days, exact.Sub(0, o.micros)}, -times
	}
	*s = intervalSum{s.rows + times*o.rows, s.months + times*o.months, s.days + times*o.days, exact.Add(s.micros, exact.Scale(o.micros, times))}
	if exact.Overflowed {
		return errRange
	}
	return nil
}

func (s *intervalSum) Result(m *Measure) (pgtypes.Value, error) {
	var exact datetime.Checked
	switch sum := pgtypes.IntervalValue(exact.Narrow(s.months), exact.Narrow(s.days), s.micros); {
	case s.rows == 0:
		return pgtypes.Null, nil
	case exact.Overflowed:
		return pgtypes.Null, errRange
	case m.averages():
		divide := pgfunc.ScalarFor(pgsig.BySignature("interval_div(interval,float8)"))
		call := &pgfunc.Call{Env: m.env, Args: []pgtypes.Type{pgtypes.Interval, pgtypes.Float8}, Result: pgtypes.Interval}
		return divide(call, []pgtypes.Value{sum, pgtypes.FloatValue(float64(s.rows))})
	default:
		return sum, nil
	}
}

func (*intervalSum) Bytes() int { return 32 }
