package formatfn

import (
	"strings"

	"github.com/yoda-proxy/yoda/internal/base/memo"
	"github.com/yoda-proxy/yoda/internal/pg/datetime"
)

// field is what one keyword of a date pattern stands for.
type field uint8

const (
	fieldLiteral field = iota
	fieldExact         // FX
	fieldMeridiem
	fieldHour12
	fieldHour24
	fieldMinute
	fieldSecond
	fieldDaySecond
	fieldMillisecond
	fieldMicrosecond
	fieldFraction // FF1 to FF6
	fieldCentury
	fieldYear
	fieldCommaYear
	fieldQuarter
	fieldMonth
	fieldRomanMonth
	fieldWeek
	fieldMonthWeek
	fieldYearDay
	fieldDay
	fieldJulian

	// Intervals have none of the fields from here on.
	fieldEra
	fieldMonthName
	fieldDayName
	fieldWeekday
	fieldZoneName
	fieldZoneOffset
	fieldZoneHour
	fieldZoneMinute
)

// convention is the calendar to which a keyword belongs. Input may not mix them.
type convention uint8

const (
	anyCalendar convention = iota
	gregorian
	isoWeeks
)

type dateKeyword struct {
	name     string
	field    field
	calendar convention
	// width is the number of digits, or the length to which a word is padded.
	width int
	// words holds a worded field's values, in the keyword's own case.
	words []string
}

// dateKeywords has each spelling of each keyword.
var dateKeywords = func() map[string]dateKeyword {
	var romanMonths, shortMonths, shortDays []string
	for i, name := range datetime.MonthNames {
		romanMonths, shortMonths = append(romanMonths, roman(i+1)), append(shortMonths, name[:3])
	}
	for _, name := range datetime.DayNames {
		shortDays = append(shortDays, name[:3])
	}
	table := map[string]dateKeyword{}
	add := func(names string, f field, calendar convention, width int, words ...string) {
		for _, name := range strings.Fields(names) {
			for _, recase := range []func(string) string{strings.Clone, strings.ToUpper, strings.ToLower} {
				keyword := dateKeyword{name: recase(name), field: f, calendar: calendar, width: width}
				for _, word := range words {
					keyword.words = append(keyword.words, recase(word))
				}
				table[keyword.name] = keyword
			}
		}
	}
	add("FX", fieldExact, anyCalendar, 0)
	add("AM PM", fieldMeridiem, anyCalendar, 0, "AM", "PM")
	add("A.M. P.M.", fieldMeridiem, anyCalendar, 0, "A.M.", "P.M.")
	add("AD BC", fieldEra, anyCalendar, 0, "AD", "BC")
	add("A.D. B.C.", fieldEra, anyCalendar, 0, "A.D.", "B.C.")
	add("Month", fieldMonthName, gregorian, 9, datetime.MonthNames[:]...)
	add("Mon", fieldMonthName, gregorian, 0, shortMonths...)
	add("RM", fieldRomanMonth, gregorian, 4, romanMonths...)
	add("Day", fieldDayName, anyCalendar, 9, datetime.DayNames[:]...)
	add("Dy", fieldDayName, anyCalendar, 0, shortDays...)
	add("HH HH12", fieldHour12, anyCalendar, 2)
	add("HH24", fieldHour24, anyCalendar, 2)
	add("MI", fieldMinute, anyCalendar, 2)
	add("SS", fieldSecond, anyCalendar, 2)
	add("SSSS", fieldDaySecond, anyCalendar, 4)
	add("SSSSS", fieldDaySecond, anyCalendar, 5)
	add("MS", fieldMillisecond, anyCalendar, 3)
	add("US", fieldMicrosecond, anyCalendar, 6)
	for i, digit := range "123456" {
		add("FF"+string(digit), fieldFraction, anyCalendar, i+1)
	}
	for width := 1; width <= 4; width++ {
		add("YYYY"[:width], fieldYear, gregorian, width)
		add("IYYY"[:width], fieldYear, isoWeeks, width)
	}
	add("Y,YYY", fieldCommaYear, gregorian, 0)
	add("CC", fieldCentury, anyCalendar, 2)
	add("Q", fieldQuarter, anyCalendar, 1)
	add("MM", fieldMonth, gregorian, 2)
	add("WW", fieldWeek, gregorian, 2)
	add("IW", fieldWeek, isoWeeks, 2)
	add("W", fieldMonthWeek, gregorian, 1)
	add("DDD", fieldYearDay, gregorian, 3)
	add("IDDD", fieldYearDay, isoWeeks, 3)
	add("DD", fieldDay, gregorian, 2)
	add("D", fieldWeekday, gregorian, 1)
	add("ID", fieldWeekday, isoWeeks, 1)
	add("J", fieldJulian, anyCalendar, 1)
	add("TZ", fieldZoneName, anyCalendar, 0)
	add("OF", fieldZoneOffset, anyCalendar, 2)
	add("TZH", fieldZoneHour, anyCalendar, 2)
	add("TZM", fieldZoneMinute, anyCalendar, 2)
	return table
}()

const longestDateKeyword = len("Y,YYY")

// dateItem is a keyword with its modifiers, or a literal, whose text is in name.
type dateItem struct {
	dateKeyword
	quoted     bool
	fill       bool // FM
	translated bool // TM
	ordinal    bool // TH or th
	upper      bool // TH
}

// numeric reports whether an item's text starts with a digit.
func (item *dateItem) numeric() bool {
	switch item.field {
	case fieldLiteral:
		return isDigit(item.name[0])
	case fieldExact, fieldZoneName, fieldZoneOffset, fieldZoneHour:
		return false
	}
	return item.words == nil
}

var datePatternOf = memo.ByText(compileDatePattern)

func compileDatePattern(pattern string) []dateItem {
	var items []dateItem
	cut := func(spellings ...string) bool {
		for _, spelling := range spellings {
			if rest, found := strings.CutPrefix(pattern, spelling); found {
				pattern = rest
				return true
			}
		}
		return false
	}
	for pattern != "" {
		var item dateItem
		item.fill = cut("FM", "fm")
		item.translated = !item.fill && cut("TM", "tm")
		for n := min(len(pattern), longestDateKeyword); n > 0 && item.field == fieldLiteral; n-- {
			item.dateKeyword = dateKeywords[pattern[:n]]
		}
		if item.field != fieldLiteral {
			cut(item.name)
			item.upper = cut("TH")
			if item.ordinal = item.upper || cut("th"); !item.ordinal {
				cut("SP") // accepted, and without effect
			}
		} else if pattern != "" {
			item.name, item.quoted, pattern = cutLiteral(pattern)
		}
		if item.name != "" {
			items = append(items, item)
		}
	}
	return items
}
