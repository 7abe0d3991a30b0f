package datetime

import (
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
)

// ParseInterval reads an interval. The modifier and the style decide what some text means; Fit is left to the caller.
func ParseInterval(text string, m Modifier, style IntervalStyle) (Interval, error) {
	var sum tally
	err := sum.readWords(text, m, style)
	if errors.Is(err, errSyntax) {
		sum = tally{}
		err = sum.readISO8601(text)
	}
	if sum.Overflowed {
		err = errField
	}
	if err != nil {
		return Interval{}, inputError(err, "interval", text)
	}
	v := Interval{Months: sum.Narrow(int64(sum.years)*12 + int64(sum.months)), Days: sum.days, Micros: sum.micros}
	if sum.Overflowed {
		return Interval{}, OutOfRange("interval")
	}
	return v, nil
}

// tally adds up the quantities in an interval's text.
type tally struct {
	Checked
	years, months, days int32
	micros              int64
}

// quantity is a number whose two parts have the same sign.
type quantity struct {
	whole    int64
	fraction float64
}

func (t *tally) addTo(field *int32, n, factor int64) {
	*field = t.Narrow(int64(*field) + int64(t.Narrow(int64(t.Narrow(n))*factor)))
}

// add takes in a quantity of a unit. Its fraction spills into shorter units, but that of years only into months.
func (t *tally) add(q quantity, unit Unit) {
	switch {
	case unit < UnitDay:
		t.micros = t.Add(t.micros, t.Scale(q.whole, unit.Micros()))
		t.spillMicros(q.fraction * float64(unit.Micros()))
	case unit <= UnitWeek:
		t.addTo(&t.days, q.whole, unit.Micros()/Day)
		t.spillDays(q.fraction * float64(unit.Micros()/Day))
	case unit == UnitMonth:
		t.addTo(&t.months, q.whole, 1)
		t.spillDays(q.fraction * DaysPerMonth)
	default:
		years := unit.Months() / 12
		t.addTo(&t.years, q.whole, years)
		t.addTo(&t.months, int64(math.RoundToEven(q.fraction*float64(years)*12)), 1)
	}
}

func (t *tally) spillDays(days float64) {
	whole, fraction := math.Modf(days)
	t.addTo(&t.days, int64(whole), 1)
	t.spillMicros(fraction * Day)
}

// spillMicros rounds halves toward zero.
func (t *tally) spillMicros(micros float64) {
	whole, fraction := math.Modf(micros)
	if math.Abs(fraction) > 0.5 {
		whole += math.Copysign(1, fraction)
	}
	t.micros = t.Add(t.micros, int64(whole))
}

// unitSet holds the units that have been given. None may be given twice.
type unitSet uint32

const (
	secondUnits unitSet = 1<<UnitMicrosecond | 1<<UnitMillisecond | 1<<UnitSecond
	clockUnits          = secondUnits | 1<<UnitMinute | 1<<UnitHour
)

// wordReader reads the Postgres and SQL forms. It goes backwards, so that it meets each unit before its number.
type wordReader struct {
	*tally
	modifier Modifier
	unit     Unit
	ago      bool
	// allNegative is the SQL standard's rule that a lone leading minus covers every field.
	allNegative bool
}

func (t *tally) readWords(text string, m Modifier, style IntervalStyle) error {
	tokens, err := lex(text, intervalRoom)
	if err != nil || len(tokens) == 0 {
		return errSyntax
	}
	signed := func(t token) bool { return t.text[0] == '-' || t.text[0] == '+' }
	r := wordReader{tally: t, modifier: m, unit: m.finest()}
	r.allNegative = style == IntervalSQLStandard && tokens[0].text[0] == '-' && !slices.ContainsFunc(tokens[1:], signed)
	var seen unitSet
	for _, next := range slices.Backward(tokens) {
		given, err := r.token(next)
		switch {
		case err != nil:
			return err
		case t.Overflowed:
			return errField
		case given&seen != 0:
			return errSyntax
		}
		seen |= given
	}
	if seen == 0 {
		return errSyntax
	}
	if r.ago {
		t.years, t.months, t.days = t.Narrow(-int64(t.years)), t.Narrow(-int64(t.months)), t.Narrow(-int64(t.days))
		t.micros = t.Sub(0, t.micros)
	}
	return nil
}

func (r *wordReader) token(t token) (unitSet, error) {
	switch {
	case t.text == "ago":
		r.ago, r.unit = true, 0
		return 0, nil
	case t.kind == tokenWord:
		if r.unit = FindUnit(t.text); r.unit == 0 {
			return 0, errSyntax
		}
		return 0, nil
	case t.kind == tokenClock:
		return clockUnits, r.clock(t.text, r.allNegative)
	case t.kind == tokenSigned && strings.Contains(t.text, ":"):
		if r.clock(t.text[1:], r.allNegative || t.text[0] == '-') != nil {
			return 0, errSyntax
		}
		return clockUnits, nil
	}
	return r.number(t.text)
}

func (r *wordReader) clock(text string, negative bool) error {
	p, err := parseClock(text, r.modifier.fields() == maskMinute|maskSecond)
	if err != nil {
		return err
	}
	var exact Checked
	hours := exact.Scale(p.hour, Hour)
	p.hour = 0
	r.micros, r.unit = exact.Add(hours, p.micros()), UnitDay
	if exact.Overflowed {
		return errField
	}
	if negative {
		r.micros = -r.micros
	}
	return nil
}

func (r *wordReader) number(text string) (unitSet, error) {
	q, yearsAndMonths, err := r.quantity(text)
	if err != nil {
		return 0, err
	}
	if yearsAndMonths {
		r.unit = UnitMonth
	}
	if r.unit == 0 || r.unit == UnitQuarter || r.unit > UnitMillennium {
		return 0, errSyntax
	}
	if r.allNegative {
		q = quantity{min(q.whole, -q.whole), -math.Abs(q.fraction)}
	}
	r.add(q, r.unit)
	given := unitSet(1) << r.unit
	if r.unit == UnitSecond && q.fraction != 0 {
		given = secondUnits
	}
	if r.unit == UnitHour {
		r.unit = UnitDay
	}
	return given, nil
}

// quantity reads a signed decimal, or years-months as a number of months.
func (r *wordReader) quantity(text string) (q quantity, yearsAndMonths bool, err error) {
	c, sign := cursor(text), int64(1)
	if text[0] == '-' {
		sign = -1
	}
	if q.whole, err = c.integer(64); err != nil {
		return q, false, err
	}
	if !c.skip('-') {
		q.fraction, err = c.fraction()
		q.fraction *= float64(sign)
		return q, false, err
	}
	months, err := c.integer(32)
	switch {
	case err != nil || months < 0 || months > 11:
		return q, true, errField
	case c != "":
		return q, true, errSyntax
	}
	q.whole = r.Add(r.Scale(q.whole, 12), sign*months)
	return q, true, nil
}

// isoSection describes the part of an ISO 8601 duration before the T, or the part after it.
type isoSection struct {
	designators string
	units       []Unit // of the designators; the first three are also those of the forms without them
	separator   byte
	packedWidth int
}

var (
	isoDateSection = isoSection{"YMDW", []Unit{UnitYear, UnitMonth, UnitDay, UnitWeek}, '-', len("yyyymmdd")}
	isoTimeSection = isoSection{"HMS", []Unit{UnitHour, UnitMinute, UnitSecond}, ':', len("hhmmss")}
)

// readISO8601 reads P1Y2M3DT4H5M6S, P0001-02-03T04:05:06 and P00010203T040506.
func (t *tally) readISO8601(text string) error {
	body, isDuration := strings.CutPrefix(text, "P")
	if !isDuration || body == "" {
		return errSyntax
	}
	section := isoDateSection
	for part := range strings.SplitSeq(body, "T") {
		if err := t.readISOSection(cursor(part), section); err != nil {
			return err
		}
		section = isoTimeSection
	}
	return nil
}

func (t *tally) readISOSection(c cursor, section isoSection) error {
	for first := true; c != ""; first = false {
		unsigned := cursor(strings.TrimPrefix(string(c), "-"))
		q, err := c.isoQuantity()
		if err != nil {
			return err
		}
		switch index := strings.IndexByte(section.designators, c.peek()); {
		case index >= 0:
			t.add(q, section.units[index])
			c = c[1:]
		case !first:
			return errSyntax
		case c == "" && len(unsigned.take(digits)) == section.packedWidth:
			t.add(quantity{whole: q.whole / 10000}, section.units[0])
			t.add(quantity{whole: q.whole / 100 % 100}, section.units[1])
			t.add(quantity{whole: q.whole % 100}, section.units[2])
			if section.units[2] == UnitDay {
				q.fraction *= Day
			}
			t.spillMicros(q.fraction) // Postgres 15 counts the fraction of packed seconds as microseconds
		default:
			t.add(q, section.units[0])
			return t.readSeparated(c, section)
		}
	}
	return nil
}

// readSeparated reads what follows the first number of y-m-d or h:m:s.
func (t *tally) readSeparated(c cursor, section isoSection) error {
	for _, unit := range section.units[1:3] {
		if !c.skip(section.separator) {
			break
		}
		q, err := c.isoQuantity()
		if err != nil {
			return err
		}
		t.add(q, unit)
	}
	if c != "" {
		return errSyntax
	}
	return nil
}

func (c *cursor) isoQuantity() (quantity, error) {
	start := *c
	c.skip('-')
	c.take(digits + ".")
	if c.skip('e') || c.skip('E') {
		_ = c.skip('-') || c.skip('+')
		c.take(digits)
	}
	f, err := strconv.ParseFloat(string(start[:len(start)-len(*c)]), 64)
	switch {
	case err != nil:
		return quantity{}, errSyntax
	case math.Abs(f) > 1e15:
		return quantity{}, errField
	}
	whole, fraction := math.Modf(f)
	return quantity{int64(whole), fraction}, nil
}
