package datetime

import (
	"math"
	"math/bits"
)

// Interval is a length of time. Its three parts do not convert into each other, except for comparison.
type Interval struct {
	Months, Days int32
	Micros       int64
}

// DaysPerMonth is a month's length wherever no calendar is at hand.
const DaysPerMonth = 30

// Span returns the length by which intervals compare, as whole days and the microseconds left over.
func (v Interval) Span() (days, micros int64) {
	days, micros = Split(v.Micros)
	return days + int64(v.Months)*DaysPerMonth + int64(v.Days), micros
}

// Sign compares v with the empty interval.
func (v Interval) Sign() int {
	switch days, micros := v.Span(); {
	case days < 0:
		return -1
	case days == 0 && micros == 0:
		return 0
	}
	return 1
}

// Modifier is an interval's type modifier: a mask of its fields above 16 bits of precision.
type Modifier int32

// NoModifier allows every field at full precision.
const NoModifier Modifier = -1

// The bits of the field mask, as the grammar sets them.
const (
	maskMonth  = 1 << 1
	maskYear   = 1 << 2
	maskDay    = 1 << 3
	maskHour   = 1 << 10
	maskMinute = 1 << 11
	maskSecond = 1 << 12
)

func (m Modifier) fields() int32  { return int32(m) >> 16 & 0x7fff }
func (m Modifier) precision() int { return int(m & 0xffff) }

// finest returns the last field that the modifier keeps, which is also the unit of a bare number.
func (m Modifier) finest() Unit {
	switch fields := m.fields(); {
	case fields&maskSecond != 0:
		return UnitSecond
	case fields&maskMinute != 0:
		return UnitMinute
	case fields&maskHour != 0:
		return UnitHour
	case fields&maskDay != 0:
		return UnitDay
	case fields&maskMonth != 0:
		return UnitMonth
	case fields&maskYear != 0:
		return UnitYear
	}
	return UnitSecond
}

// Fit drops the fields after the modifier's last, and rounds the seconds.
func (v Interval) Fit(m Modifier) Interval {
	if unit := m.finest(); unit != UnitSecond {
		return v.Truncate(unit)
	}
	v.Micros = Round(v.Micros, m.precision())
	return v
}

// Checked does integer arithmetic, and remembers whether any step overflowed.
type Checked struct{ Overflowed bool }

// Add returns a + b.
func (c *Checked) Add(a, b int64) int64 {
	sum := a + b
	c.Overflowed = c.Overflowed || (sum > a) != (b > 0)
	return sum
}

// Sub returns a - b.
func (c *Checked) Sub(a, b int64) int64 {
	difference := a - b
	c.Overflowed = c.Overflowed || (difference < a) != (b > 0)
	return difference
}

// Scale returns n times a positive factor.
func (c *Checked) Scale(n, factor int64) int64 {
	high, low := bits.Mul64(magnitude(n), uint64(factor))
	fits := high == 0 && (low <= math.MaxInt64 || n < 0 && low == 1<<63)
	c.Overflowed = c.Overflowed || !fits
	return n * factor
}

// Narrow returns n in 32 bits.
func (c *Checked) Narrow(n int64) int32 {
	c.Overflowed = c.Overflowed || n != int64(int32(n))
	return int32(n)
}

func magnitude(n int64) uint64 {
	if n < 0 {
		return -uint64(n)
	}
	return uint64(n)
}

// Micros returns the length of a unit up to UnitWeek, else zero.
func (u Unit) Micros() int64 {
	if u > UnitWeek {
		return 0
	}
	return [...]int64{0, 1, Millisecond, Second, Minute, Hour, Day, 7 * Day}[u]
}

// Months returns the length of a unit from UnitMonth to UnitMillennium, else zero.
func (u Unit) Months() int64 {
	if u < UnitMonth || u > UnitMillennium {
		return 0
	}
	return [...]int64{1, 3, 12, 120, 1200, 12000}[u-UnitMonth]
}

// Truncate drops what is shorter than a unit of time other than the week.
func (v Interval) Truncate(unit Unit) Interval {
	switch {
	case unit >= UnitMonth:
		return Interval{Months: v.Months - v.Months%int32(unit.Months())}
	case unit == UnitDay:
		v.Micros = 0
	default:
		v.Micros -= v.Micros % unit.Micros()
	}
	return v
}
