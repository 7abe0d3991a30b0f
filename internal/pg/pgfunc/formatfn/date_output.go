package formatfn

import (
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/datetime"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// moment is a wall-clock time, or an interval whose years, months and days stand in for a date's.
type moment struct {
	datetime.Civil
	date, clock int64
	zoneName    string
	offset      int
	interval    bool
}

func formatTimestamp(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
	if datetime.Infinite(args[0].Int()) {
		return pgtypes.Null, nil
	}
	date, clock := datetime.Split(args[0].Int())
	m := moment{Civil: datetime.CivilOf(date), date: date, clock: clock}
	return m.format(args[1].Text())
}

func formatTimestampTZ(call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
	if datetime.Infinite(args[0].Int()) {
		return pgtypes.Null, nil
	}
	var m moment
	m.zoneName, m.offset = datetime.ZoneAt(call.Env.Zone, args[0].Int())
	m.date, m.clock = datetime.Split(args[0].Int() + int64(m.offset)*datetime.Second)
	m.Civil = datetime.CivilOf(m.date)
	return m.format(args[1].Text())
}

func formatInterval(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
	months, days, micros := args[0].Interval()
	year, month := datetime.FloorDiv(int64(months)-1, 12)
	m := moment{
		Civil: datetime.Civil{Year: int(months / 12), Month: int(months % 12), Day: int(days)},
		date:  datetime.Civil{Year: int(year), Month: int(month) + 1, Day: int(days)}.Date(),
		clock: micros, interval: true,
	}
	return m.format(args[1].Text())
}

func (m *moment) format(pattern string) (pgtypes.Value, error) {
	if pattern == "" {
		return pgtypes.Null, nil
	}
	dst := make([]byte, 0, 64)
	items := datePatternOf(pattern)
	for i := range items {
		switch item := &items[i]; {
		case item.field == fieldLiteral:
			dst = append(dst, item.name...)
		case item.field == fieldExact, item.field == fieldQuarter && m.Month == 0:
		case m.interval && item.field >= fieldEra:
			return pgtypes.Null, pgerr.New(codes.InvalidDatetimeFormat, "invalid format specification for an interval value").
				WithHint("Intervals are not tied to specific calendar dates.")
		case item.words != nil:
			dst = m.appendWord(dst, item)
		case item.field >= fieldZoneName:
			dst = m.appendZone(dst, item)
		default:
			start := len(dst)
			if dst = m.appendNumber(dst, item); item.ordinal {
				dst = appendOrdinal(dst, dst[start:], item.upper)
			}
		}
	}
	return pgtypes.TextValue(string(dst)), nil
}

func (m *moment) appendWord(dst []byte, item *dateItem) []byte {
	index := 0
	switch item.field {
	case fieldMeridiem:
		if m.clock%datetime.Day >= 12*datetime.Hour {
			index = 1
		}
	case fieldEra:
		if m.Year <= 0 {
			index = 1
		}
	case fieldDayName:
		index = datetime.Weekday(m.date)
	default:
		// An interval's negative months count back from December, and whole years end a cycle.
		switch {
		case m.Month > 0:
			index = m.Month - 1
		case m.Month < 0:
			index = m.Month + 12
		case m.Year > 0:
			index = 11
		case m.Year == 0:
			return dst
		}
	}
	word := item.words[index]
	if item.fill || item.translated && item.field != fieldRomanMonth {
		return append(dst, word...)
	}
	return appendPadding(append(dst, word...), item.width-len(word))
}

func (m *moment) appendZone(dst []byte, item *dateItem) []byte {
	sign, minutes := byte('+'), int64(m.offset/60)
	if m.offset < 0 {
		sign, minutes = '-', -minutes
	}
	switch {
	case item.name == "tz":
		return append(dst, strings.ToLower(m.zoneName)...)
	case item.field == fieldZoneName:
		return append(dst, m.zoneName...)
	case item.field == fieldZoneMinute:
		return appendSigned(dst, minutes%60, 2)
	case item.field == fieldZoneHour:
		return appendSigned(append(dst, sign), minutes/60, 2)
	}
	dst = appendSigned(append(dst, sign), minutes/60, item.digits())
	if m.offset%3600 != 0 {
		dst = appendSigned(append(dst, ':'), minutes%60, 2)
	}
	return dst
}

// digits is the width to which the item's number is padded.
func (item *dateItem) digits() int {
	if item.fill {
		return 0
	}
	return item.width
}

// appendSigned pads n with zeros to a width that includes its sign.
func appendSigned(dst []byte, n int64, width int) []byte {
	if n < 0 {
		dst, n, width = append(dst, '-'), -n, width-1
	}
	return datetime.AppendPadded(dst, n, width)
}

var powersOfTen = [...]int64{1, 10, 100, 1e3, 1e4, 1e5, 1e6}

func (m *moment) appendNumber(dst []byte, item *dateItem) []byte {
	n, width := m.number(item), item.digits()
	negative := n < 0
	switch item.field {
	case fieldCommaYear:
		return appendSigned(append(appendSigned(dst, n/1000, 0), ','), n%1000, 3)
	case fieldMillisecond, fieldMicrosecond, fieldFraction:
		return appendSigned(dst, n/powersOfTen[6-item.width], item.width)
	case fieldDaySecond:
		return appendSigned(dst, n, 0)
	case fieldYearDay, fieldDay, fieldWeek:
		return appendSigned(dst, n, width)
	case fieldYear:
		negative = m.interval && m.Year < 0 && item.width > 1
		if item.width < 4 {
			n %= powersOfTen[item.width]
		}
	case fieldHour12:
		if n %= 12; n == 0 {
			n = 12
		}
	}
	if negative && width > 0 {
		width++
	}
	return appendSigned(dst, n, width)
}

func (m *moment) number(item *dateItem) int64 {
	hour, minute, second, micro := datetime.SplitClock(m.clock)
	switch item.field {
	case fieldHour12, fieldHour24:
		return hour
	case fieldMinute:
		return minute
	case fieldSecond:
		return second
	case fieldDaySecond:
		return m.clock / datetime.Second
	case fieldMillisecond, fieldMicrosecond, fieldFraction:
		return micro
	case fieldJulian:
		return m.date + datetime.JulianEpoch
	}
	if item.calendar == isoWeeks {
		return int64(m.isoNumber(item.field))
	}
	return int64(m.calendarNumber(item.field))
}

func (m *moment) writtenYear(year int) int {
	if year <= 0 && !m.interval {
		return 1 - year
	}
	return year
}

func (m *moment) isoNumber(f field) int {
	year, week := datetime.ISOWeek(m.date)
	switch f {
	case fieldYear:
		return m.writtenYear(year)
	case fieldWeek:
		return week
	case fieldYearDay:
		return (week-1)*7 + datetime.ISOWeekday(m.date)
	}
	return datetime.ISOWeekday(m.date)
}

func (m *moment) calendarNumber(f field) int {
	switch f {
	case fieldYear, fieldCommaYear:
		return m.writtenYear(m.Year)
	case fieldQuarter:
		return (m.Month-1)/3 + 1
	case fieldMonth:
		return m.Month
	case fieldDay:
		return m.Day
	case fieldMonthWeek:
		return (m.Day-1)/7 + 1
	case fieldWeekday:
		return datetime.Weekday(m.date) + 1
	case fieldWeek:
		return (m.yearDay()-1)/7 + 1
	case fieldYearDay:
		return m.yearDay()
	}
	switch {
	case m.interval:
		return m.Year / 100
	case m.Year > 0:
		return (m.Year-1)/100 + 1
	}
	return m.Year/100 - 1
}

func (m *moment) yearDay() int {
	if m.interval {
		return (m.Year*12+m.Month)*datetime.DaysPerMonth + m.Day
	}
	return m.YearDay()
}
