package datetime

import "strings"

type keywordKind uint8

const (
	wordNoise keywordKind = iota
	wordMonth
	wordWeekday
	wordMeridiem    // the hours that it adds
	wordEra         // 1 for BC
	wordRelativeDay // days from today
	wordNow
	wordMidnightUTC
	wordSpecial
	wordDaylight
	wordLabel // says what the next token is
)

type keyword struct {
	kind  keywordKind
	value int
}

// The values that stand for themselves.
const (
	specialEpoch = iota + 1
	specialInfinity
	specialNegInfinity
)

// The labels.
const (
	labelTime = iota + 1
	labelJulian
	labelField
)

// keywords holds the words of date and time input, other than zones.
var keywords = func() map[string]keyword {
	table := map[string]keyword{
		"at": {}, "on": {},
		"sept": {wordMonth, 9}, "tues": {wordWeekday, 2}, "weds": {wordWeekday, 3}, "thur": {wordWeekday, 4}, "thurs": {wordWeekday, 4},
		"am": {wordMeridiem, 0}, "pm": {wordMeridiem, 12}, "ad": {wordEra, 0}, "bc": {wordEra, 1},
		"yesterday": {wordRelativeDay, -1}, "today": {wordRelativeDay, 0}, "tomorrow": {wordRelativeDay, 1},
		"now": {kind: wordNow}, "allballs": {kind: wordMidnightUTC}, "dst": {kind: wordDaylight},
		"epoch": {wordSpecial, specialEpoch}, "infinity": {wordSpecial, specialInfinity}, "-infinity": {wordSpecial, specialNegInfinity},
		"t": {wordLabel, labelTime}, "j": {wordLabel, labelJulian}, "jd": {wordLabel, labelJulian}, "julian": {wordLabel, labelJulian},
	}
	for _, word := range strings.Fields("y m d h mm s dow doy isodow isoyear") {
		table[word] = keyword{wordLabel, labelField}
	}
	addNames := func(kind keywordKind, first int, names []string) {
		for i, name := range names {
			name = strings.ToLower(name)
			table[name], table[name[:3]] = keyword{kind, first + i}, keyword{kind, first + i}
		}
	}
	addNames(wordMonth, 1, MonthNames[:])
	addNames(wordWeekday, 0, DayNames[:])
	return table
}()

// Unit is a unit of an interval, or a field that can be extracted.
type Unit uint8

// The units, from the shortest to the longest, and then the other fields.
const (
	UnitMicrosecond Unit = iota + 1
	UnitMillisecond
	UnitSecond
	UnitMinute
	UnitHour
	UnitDay
	UnitWeek
	UnitMonth
	UnitQuarter
	UnitYear
	UnitDecade
	UnitCentury
	UnitMillennium
	UnitZone
	UnitZoneHour
	UnitZoneMinute
	UnitWeekday
	UnitISOWeekday
	UnitYearDay
	UnitISOYear
	UnitJulian
	UnitEpoch
	// UnitReserved is a word such as "now": Postgres knows it, but no type has such a field.
	UnitReserved
)

// significantLetters is how much of a unit's name counts.
const significantLetters = 10

func unitTable(spellings map[Unit]string) map[string]Unit {
	table := map[string]Unit{}
	for unit, names := range spellings {
		for _, name := range strings.Fields(names) {
			table[name[:min(len(name), significantLetters)]] = unit
		}
	}
	return table
}

var (
	units = unitTable(map[Unit]string{
		UnitMicrosecond: "microsecond us usec usecs usecond useconds",
		UnitMillisecond: "millisecond ms msec msecs msecond mseconds",
		UnitSecond:      "second seconds s sec secs",
		UnitMinute:      "minute minutes m min mins",
		UnitHour:        "hour hours h hr hrs",
		UnitDay:         "day days d",
		UnitWeek:        "week weeks w",
		UnitMonth:       "month months mon mons",
		UnitQuarter:     "quarter qtr",
		UnitYear:        "year years y yr yrs",
		UnitDecade:      "decade decades dec decs",
		UnitCentury:     "century centuries c cent",
		UnitMillennium:  "millennium millennia mil mils",
		UnitZone:        "timezone",
		UnitZoneHour:    "timezone_hour",
		UnitZoneMinute:  "timezone_minute",
	})
	otherFields = unitTable(map[Unit]string{
		UnitMinute: "mm", UnitWeekday: "dow", UnitISOWeekday: "isodow", UnitYearDay: "doy", UnitISOYear: "isoyear",
		UnitJulian: "julian j jd", UnitEpoch: "epoch", UnitReserved: "now today tomorrow yesterday allballs infinity -infinity",
	})
)

// FindUnit resolves a unit's name, as intervals and date_trunc spell it. It gives zero for any other word.
func FindUnit(name string) Unit {
	return units[strings.ToLower(name[:min(len(name), significantLetters)])]
}

// FindField is FindUnit for extract, which knows more words.
func FindField(name string) Unit {
	if unit := FindUnit(name); unit != 0 {
		return unit
	}
	return otherFields[strings.ToLower(name)]
}
