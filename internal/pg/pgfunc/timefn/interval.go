package timefn

import (
	"math"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/datetime"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

func init() {
	register2("interval_pl(interval,interval)", addIntervals)
	register2("interval_mi(interval,interval)", subtractIntervals)
	register1("interval_um(interval)", func(env *pgtypes.Env, v value) (value, error) {
		return subtractIntervals(env, pgtypes.IntervalValue(0, 0, 0), v)
	})
	registerCommuting("interval_mul(interval,float8)", "mul_d_interval(float8,interval)", func(_ *pgtypes.Env, v, by value) (value, error) {
		return scaleInterval(v, func(n float64) float64 { return float64(n * by.Float()) })
	})
	register2("interval_div(interval,float8)", divideInterval)
	register1("justify_hours(interval)", justifyHours)
	register1("justify_days(interval)", justifyDays)
	register1("justify_interval(interval)", justifyInterval)
	pgfunc.RegisterAggregate("sum(interval)", func(*pgfunc.Call) pgfunc.Accumulator { return &intervalSum{} })
	pgfunc.RegisterAggregate("avg(interval)", func(*pgfunc.Call) pgfunc.Accumulator { return &intervalSum{average: true} })
}

// intervalValue fails if a part is too large, or if the arithmetic that led to it overflowed.
func intervalValue(exact *datetime.Checked, months, days, micros int64) (value, error) {
	v := pgtypes.IntervalValue(exact.Narrow(months), exact.Narrow(days), micros)
	if exact.Overflowed {
		return pgtypes.Null, datetime.OutOfRange("interval")
	}
	return v, nil
}

func partsOf(v value) (months, days, micros int64) {
	d := v.Duration()
	return int64(d.Months), int64(d.Days), d.Micros
}

func addIntervals(_ *pgtypes.Env, a, b value) (value, error) {
	var exact datetime.Checked
	x, y := a.Duration(), b.Duration()
	return intervalValue(&exact, int64(x.Months)+int64(y.Months), int64(x.Days)+int64(y.Days), exact.Add(x.Micros, y.Micros))
}

func subtractIntervals(_ *pgtypes.Env, a, b value) (value, error) {
	var exact datetime.Checked
	x, y := a.Duration(), b.Duration()
	return intervalValue(&exact, int64(x.Months)-int64(y.Months), int64(x.Days)-int64(y.Days), exact.Sub(x.Micros, y.Micros))
}

func divideInterval(_ *pgtypes.Env, v, by value) (value, error) {
	if by.Float() == 0 {
		return pgtypes.Null, pgerr.New(codes.DivisionByZero, "division by zero")
	}
	return scaleInterval(v, func(n float64) float64 { return n / by.Float() })
}

// scaleInterval scales each part, and passes fractions of months and days down to the next.
// The conversions to float64 stop the compiler from fusing operations, which would round differently.
func scaleInterval(v value, scale func(float64) float64) (value, error) {
	const secondsPerDay = datetime.Day / datetime.Second
	sixPlaces := func(f float64) float64 { return math.RoundToEven(f*1e6) / 1e6 }
	d := v.Duration()
	months, monthFraction := math.Modf(scale(float64(d.Months)))
	days, dayFraction := math.Modf(scale(float64(d.Days)))
	spilled := sixPlaces(monthFraction * datetime.DaysPerMonth)
	seconds := sixPlaces((dayFraction + spilled - math.Trunc(spilled)) * secondsPerDay)
	carried := math.Trunc(seconds / secondsPerDay)
	seconds -= carried * secondsPerDay
	micros := math.RoundToEven(scale(float64(d.Micros)) + float64(seconds*datetime.Second))
	exact := datetime.Checked{Overflowed: !fitsInt64(months) || !fitsInt64(days) || !fitsInt64(micros)}
	return intervalValue(&exact, int64(months), int64(days+carried+math.Trunc(spilled)), int64(micros))
}

func fitsInt64(f float64) bool { return f >= math.MinInt64 && f < math.MaxInt64 }

// carry moves whole units from low to high, and leaves the two with the same sign.
func carry(high, low, unit int64) (int64, int64) {
	high, low = high+low/unit, low%unit
	switch {
	case high > 0 && low < 0:
		return high - 1, low + unit
	case high < 0 && low > 0:
		return high + 1, low - unit
	}
	return high, low
}

func justifyHours(_ *pgtypes.Env, v value) (value, error) {
	months, days, micros := partsOf(v)
	days, micros = carry(days, micros, datetime.Day)
	return intervalValue(&datetime.Checked{}, months, days, micros)
}

func justifyDays(_ *pgtypes.Env, v value) (value, error) {
	months, days, micros := partsOf(v)
	months, days = carry(months, days, datetime.DaysPerMonth)
	return intervalValue(&datetime.Checked{}, months, days, micros)
}

func justifyInterval(_ *pgtypes.Env, v value) (value, error) {
	days, micros := v.Duration().Span()
	days, micros = carry(days, micros, datetime.Day)
	return intervalValue(&datetime.Checked{}, days/datetime.DaysPerMonth, days%datetime.DaysPerMonth, micros)
}

type intervalSum struct {
	total   value
	count   int64
	average bool
}

func (s *intervalSum) Add(args []value) (err error) {
	if !args[0].IsNull() {
		s.total, err = addIntervals(nil, s.total, args[0])
		s.count++
	}
	return err
}

func (s *intervalSum) Result() (value, error) {
	if s.count == 0 || !s.average {
		return s.total, nil
	}
	return divideInterval(nil, s.total, pgtypes.FloatValue(float64(s.count)))
}
