// Package datetime is Postgres's calendar: its dates, times, intervals and time zones, and their text.
//
// A date is days, and a timestamp microseconds, since 2000-01-01 in the proleptic Gregorian calendar.
// Zone offsets are seconds east of Greenwich.
package datetime

import "math"

// Lengths of time, in microseconds.
const (
	Millisecond = 1000
	Second      = 1000 * Millisecond
	Minute      = 60 * Second
	Hour        = 60 * Minute
	Day         = 24 * Hour
)

// The infinite dates and timestamps.
const (
	DateInfinity    = math.MaxInt32
	DateNegInfinity = math.MinInt32
	Infinity        = math.MaxInt64
	NegInfinity     = math.MinInt64
)

// Where other calendars put 2000-01-01.
const (
	JulianEpoch      = 2451545
	UnixEpochDays    = 10957
	UnixEpochSeconds = UnixEpochDays * 86400
)

// Finite values run from 4714-11-24 BC, to the end of 5874897 for dates and of 294276 for timestamps.
const (
	firstDate        = -JulianEpoch
	endDate          = 2145031949
	endTimestampDate = 106751983
)

// Civil is a day of the calendar. Year 0 is 1 BC.
type Civil struct{ Year, Month, Day int }

// The arithmetic counts years from March, which puts each leap day last.
const (
	daysPer400Years = 146097
	marchZeroToY2K  = 730425
)

// CivilOf returns the calendar day of a finite date.
func CivilOf(date int64) Civil {
	cycle, day := FloorDiv(date+marchZeroToY2K, daysPer400Years)
	year := (day - day/1460 + day/36524 - day/(daysPer400Years-1)) / 365
	day -= 365*year + year/4 - year/100
	month := (5*day + 2) / 153
	c := Civil{Year: int(cycle*400 + year), Month: int(month) + 3, Day: int(day-(153*month+2)/5) + 1}
	if c.Month > 12 {
		c.Year, c.Month = c.Year+1, c.Month-12
	}
	return c
}

// Date returns c's date. A day past the month's end runs on into the next.
func (c Civil) Date() int64 {
	year, month := int64(c.Year), int64(c.Month)-3
	if month < 0 {
		year, month = year-1, month+12
	}
	cycle, year := FloorDiv(year, 400)
	return cycle*daysPer400Years + 365*year + year/4 - year/100 + (153*month+2)/5 + int64(c.Day) - 1 - marchZeroToY2K
}

// Valid reports whether the month and the day exist.
func (c Civil) Valid() bool {
	return c.Month >= 1 && c.Month <= 12 && c.Day >= 1 && c.Day <= DaysInMonth(c.Year, c.Month)
}

// EraYear returns the year as it is written, and whether it is BC.
func (c Civil) EraYear() (year int, bc bool) {
	if c.Year <= 0 {
		return 1 - c.Year, true
	}
	return c.Year, false
}

// YearDay counts from 1 on January 1.
func (c Civil) YearDay() int { return int(c.Date()-Civil{c.Year, 1, 1}.Date()) + 1 }

// DaysInMonth returns the length of a month from 1 to 12.
func DaysInMonth(year, month int) int {
	if month == 2 && year%4 == 0 && (year%100 != 0 || year%400 == 0) {
		return 29
	}
	return int("\x1f\x1c\x1f\x1e\x1f\x1e\x1f\x1f\x1e\x1f\x1e\x1f"[month-1])
}

// Weekday counts from 0 on Sunday.
func Weekday(date int64) int {
	_, day := FloorDiv(date+6, 7)
	return int(day)
}

// ISOWeekday counts from 1 on Monday.
func ISOWeekday(date int64) int { return (Weekday(date)+6)%7 + 1 }

// ISOWeek returns the ISO 8601 year and week of a date, which are those of its Thursday.
func ISOWeek(date int64) (year, week int) {
	thursday := CivilOf(date + 4 - int64(ISOWeekday(date)))
	return thursday.Year, (thursday.YearDay()-1)/7 + 1
}

// ISOWeekStart returns the Monday of an ISO 8601 week.
func ISOWeekStart(year, week int) int64 {
	fourth := Civil{year, 1, 4}.Date()
	return fourth - int64(ISOWeekday(fourth)-1) + int64(week-1)*7
}

// FloorDiv divides by a positive number, leaving a remainder that is never negative.
func FloorDiv(n, by int64) (quotient, remainder int64) {
	quotient, remainder = n/by, n%by
	if remainder < 0 {
		return quotient - 1, remainder + by
	}
	return quotient, remainder
}

// Split returns a finite timestamp's date and time of day.
func Split(timestamp int64) (date, clock int64) { return FloorDiv(timestamp, Day) }

// Join is the inverse of Split. It allows a few days beyond the range of timestamps, which a zone's offset may
// take back, so the final result still needs ValidTimestamp.
func Join(date, clock int64) (timestamp int64, ok bool) {
	carry, clock := FloorDiv(clock, Day)
	date += carry
	return date*Day + clock, date >= firstDate-23 && date <= endTimestampDate
}

// SplitClock divides a time of day, or an interval's time, into parts that all have its sign.
func SplitClock(clock int64) (hour, minute, second, micro int64) {
	return clock / Hour, clock / Minute % 60, clock / Second % 60, clock % Second
}

// ValidDate reports whether a date is finite and in range.
func ValidDate(date int64) bool { return date >= firstDate && date < endDate }

// Finite timestamps are from MinTimestamp up to, but without, EndTimestamp.
const MinTimestamp, EndTimestamp = firstDate * Day, endTimestampDate * Day

// ValidTimestamp reports whether a timestamp is finite and in range.
func ValidTimestamp(timestamp int64) bool {
	return timestamp >= MinTimestamp && timestamp < EndTimestamp
}

// InfiniteDate reports whether a date is either infinity.
func InfiniteDate(date int64) bool { return date == DateInfinity || date == DateNegInfinity }

// Infinite reports whether a timestamp is either infinity.
func Infinite(timestamp int64) bool { return timestamp == Infinity || timestamp == NegInfinity }

// Round rounds microseconds to a number of fractional digits, halves away from zero.
func Round(micros int64, digits int) int64 {
	if digits < 0 || digits >= 6 {
		return micros
	}
	unit := [...]int64{1e6, 1e5, 1e4, 1e3, 100, 10}[digits]
	if micros < 0 {
		return (micros - unit/2) / unit * unit
	}
	return (micros + unit/2) / unit * unit
}

// The English names, from January and from Sunday. The first three letters are the abbreviation.
var (
	MonthNames = [12]string{
		"January", "February", "March", "April", "May", "June",
		"July", "August", "September", "October", "November", "December",
	}
	DayNames = [7]string{"Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"}
)
