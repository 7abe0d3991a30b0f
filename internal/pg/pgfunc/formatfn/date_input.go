package formatfn

import (
	"cmp"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/datetime"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

func toDate(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
	var s dateScanner
	date, _, err := s.read(args[0].Text(), args[1].Text())
	if err == nil && !datetime.ValidDate(date) {
		err = datetime.TextOutOfRange("date", s.text)
	}
	return pgtypes.IntValue(date), err
}

func toTimestamp(call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
	var s dateScanner
	date, clock, err := s.read(args[0].Text(), args[1].Text())
	if err != nil {
		return pgtypes.Null, err
	}
	rule := datetime.ZoneRule(call.Env.Zone)
	if s.zoneSign != 0 {
		rule = datetime.FixedRule(s.zoneSign * (s.values[fieldZoneHour]*3600 + s.values[fieldZoneMinute]*60))
	}
	local, ok := datetime.Join(date, clock)
	instant := local - int64(rule.LocalOffset(local))*datetime.Second
	if !ok || !datetime.ValidTimestamp(instant) {
		return pgtypes.Null, datetime.OutOfRange("timestamp")
	}
	return pgtypes.IntValue(datetime.Round(instant, cmp.Or(s.precision, 6))), nil
}

// read scans text, and combines its fields into a date and a time of day.
func (s *dateScanner) read(text, pattern string) (date, clock int64, err error) {
	s.text, s.rest = text, text
	if err := s.scan(datePatternOf(pattern)); err != nil {
		return 0, 0, err
	}
	if clock, err = s.clock(); err != nil {
		return 0, 0, err
	}
	if date, err = s.date(); err != nil {
		return 0, 0, err
	}
	if clock == impossibleClock {
		return 0, 0, datetime.FieldOutOfRange(text)
	}
	if !within(s.values[fieldZoneHour], datetime.MaxOffsetHours+1) || !within(s.values[fieldZoneMinute], 60) {
		return 0, 0, datetime.DisplacementOutOfRange(text)
	}
	return date, clock, nil
}

func within(n, end int) bool { return n >= 0 && n < end }

// impossibleClock stands for a time that is out of range, which Postgres reports after any fault in the date.
const impossibleClock = -1

func (s *dateScanner) clock() (int64, error) {
	v := &s.values
	hour := cmp.Or(v[fieldHour24], v[fieldDaySecond]/3600)
	minute := cmp.Or(v[fieldMinute], v[fieldDaySecond]/60%60)
	second := cmp.Or(v[fieldSecond], v[fieldDaySecond]%60)
	micro := v[fieldMillisecond]*1000 + v[fieldMicrosecond]
	if s.twelveHour {
		if hour < 1 || hour > 12 {
			return 0, pgerr.New(codes.InvalidDatetimeFormat, `hour "%d" is invalid for the 12-hour clock`, hour).
				WithHint("Use the 24-hour clock, or give an hour between 1 and 12.")
		}
		hour = hour%12 + 12*v[fieldMeridiem]
	}
	if !within(hour, 24) || !within(minute, 60) || !within(second, 60) || !within(micro, datetime.Second) {
		return impossibleClock, nil
	}
	return int64(hour*3600+minute*60+second)*datetime.Second + int64(micro), nil
}

// year returns the astronomical year, which is 1 BC if the text has none.
func (s *dateScanner) year() int {
	year, century := s.values[fieldYear], s.values[fieldCentury]
	sign := 1 - 2*s.values[fieldEra]
	if century *= sign; century == 0 || year != 0 && s.yearDigits > 2 {
		if year *= sign; year < 0 {
			return year + 1
		}
		return year
	}
	switch inCentury := cmp.Or(year%100, 100); {
	case year == 0 && century > 0:
		return (century-1)*100 + 1
	case year == 0:
		return century*100 + 1
	case century > 0:
		return (century-1)*100 + inCentury
	default:
		return (century+1)*100 - inCentury + 1
	}
}

func (s *dateScanner) date() (int64, error) {
	v := &s.values
	c, yearDay := datetime.Civil{Year: s.year(), Month: 1, Day: 1}, v[fieldYearDay]
	if v[fieldJulian] != 0 {
		c = datetime.CivilOf(int64(v[fieldJulian] - datetime.JulianEpoch))
	}
	switch week := v[fieldWeek]; {
	case week != 0 && s.calendar == isoWeeks:
		sinceMonday := 0
		if v[fieldWeekday] != 0 {
			sinceMonday = (v[fieldWeekday] + 5) % 7
		}
		c = datetime.CivilOf(datetime.ISOWeekStart(c.Year, week) + int64(sinceMonday))
	case week != 0:
		yearDay = (week-1)*7 + 1
	}
	c.Month, c.Day = cmp.Or(v[fieldMonth], c.Month), cmp.Or(v[fieldDay], c.Day)
	if v[fieldMonthWeek] != 0 {
		c.Day = (v[fieldMonthWeek]-1)*7 + 1
	}
	if yearDay != 0 && (c.Month <= 1 || c.Day <= 1) {
		if c.Year == 0 && v[fieldEra] == 0 {
			return 0, pgerr.New(codes.InvalidDatetimeFormat, "cannot calculate day of year without year information")
		}
		c = s.applyYearDay(c, yearDay)
	}
	// Without a year, Postgres lets a day run over the end of a short month.
	yearless := v[fieldYear] == 0 && v[fieldCentury] == 0 && v[fieldJulian] == 0
	if !c.Valid() && (!yearless || !within(c.Month-1, 12) || !within(c.Day-1, 31)) {
		return 0, datetime.FieldOutOfRange(s.text)
	}
	return c.Date(), nil
}

// applyYearDay fills in the month and the day, where they are still the first.
func (s *dateScanner) applyYearDay(c datetime.Civil, yearDay int) datetime.Civil {
	if s.calendar == isoWeeks {
		return datetime.CivilOf(datetime.ISOWeekStart(c.Year, 1) + int64(yearDay-1))
	}
	month := 1
	for ; month <= 12 && yearDay > datetime.DaysInMonth(c.Year, month); month++ {
		yearDay -= datetime.DaysInMonth(c.Year, month)
	}
	if c.Month <= 1 {
		c.Month = month
	}
	if c.Day <= 1 {
		c.Day = yearDay
	}
	return c
}
