package formatfn

import (
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
)

const spaces = " \t\n\v\f\r"

// dateScanner matches text against a date pattern. As in Postgres, a field that is zero counts as absent.
type dateScanner struct {
	text, rest string
	exact      bool // FX
	// surplus is how many characters were skipped that the pattern's literals have not accounted for.
	surplus int

	values     [fieldZoneMinute + 1]int
	calendar   convention
	twelveHour bool
	yearDigits int
	precision  int
	zoneSign   int
}

func (s *dateScanner) scan(items []dateItem) error {
	for i := 0; i < len(items) && s.rest != ""; i++ {
		item := &items[i]
		if item.field != fieldExact && (item.field != fieldLiteral || i == 0) {
			s.skipSpaces()
		}
		if item.field == fieldLiteral {
			s.skipLiteral(item)
			continue
		}
		if item.calendar != anyCalendar {
			if s.calendar != anyCalendar && s.calendar != item.calendar {
				return pgerr.New(codes.InvalidDatetimeFormat, "invalid combination of date conventions").
					WithHint("Do not mix Gregorian and ISO week date conventions in a formatting template.")
			}
			s.calendar = item.calendar
		}
		delimited := item.fill || item.ordinal || i+1 == len(items) || !items[i+1].numeric()
		if err := s.keyword(item, delimited); err != nil {
			return err
		}
		s.surplus = 0
		s.skipSpaces()
	}
	return nil
}

func (s *dateScanner) skipSpaces() {
	if !s.exact {
		trimmed := strings.TrimLeft(s.rest, spaces)
		s.rest, s.surplus = trimmed, s.surplus+len(s.rest)-len(trimmed)
	}
}

// separates reports whether text starts with white space or ASCII punctuation.
func separates(text string) bool {
	return text != "" && strings.IndexByte(spaces+"!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~", text[0]) >= 0
}

// skipLiteral passes text without comparing it. Outside FX, a separator only passes another separator.
func (s *dateScanner) skipLiteral(item *dateItem) {
	length := utf8.RuneCountInString(item.name)
	switch {
	case s.exact:
		s.rest = skipCharacters(s.rest, length)
	case item.quoted || !separates(item.name):
		skipped := min(length, max(s.surplus, 0))
		s.rest, s.surplus = skipCharacters(s.rest, length-skipped), s.surplus-skipped
	case separates(s.rest):
		s.rest = s.rest[1:]
	default:
		s.surplus--
	}
}

func (s *dateScanner) keyword(item *dateItem, delimited bool) error {
	switch {
	case item.field == fieldExact:
		s.exact = true
		return nil
	case item.field == fieldZoneName, item.field == fieldZoneOffset:
		return pgerr.New(codes.FeatureNotSupported, `formatting field "%s" is only supported in to_char`, item.name)
	case item.words != nil:
		return s.word(item)
	case item.field == fieldZoneHour:
		s.readZoneSign()
	case item.field == fieldZoneMinute && s.zoneSign == 0:
		s.zoneSign = 1
	}
	before := len(s.rest)
	n, err := s.number(item, delimited)
	if err == nil {
		err = s.storeNumber(item, n, before-len(s.rest))
	}
	if item.ordinal && item.field < fieldZoneHour {
		s.rest = skipCharacters(s.rest, 2)
	}
	return err
}

func (s *dateScanner) readZoneSign() {
	s.zoneSign = 1
	if s.rest != "" && strings.IndexByte("+- ", s.rest[0]) >= 0 {
		s.rest = s.rest[1:]
	} else if s.surplus <= 0 {
		return
	}
	// The sign may also have been passed as a separator.
	if s.text[len(s.text)-len(s.rest)-1] == '-' {
		s.zoneSign = -1
	}
}

func invalidValue(text string, item *dateItem) *pgerr.Error {
	return pgerr.New(codes.InvalidDatetimeFormat, `invalid value "%s" for "%s"`, strings.ToValidUTF8(text, ""), item.name)
}

func (s *dateScanner) word(item *dateItem) error {
	index, length := 0, 0
	for i, word := range item.words {
		if len(word) > length && len(word) <= len(s.rest) && strings.EqualFold(s.rest[:len(word)], word) {
			index, length = i, len(word)
		}
	}
	if length == 0 {
		return invalidValue(s.rest[:strings.IndexAny(s.rest+" ", spaces)], item).
			WithDetail("The given value did not match any of the allowed values for this field.")
	}
	s.rest = s.rest[length:]
	switch item.field {
	case fieldMonthName, fieldRomanMonth:
		return s.store(item, fieldMonth, index+1)
	case fieldDayName:
		err := s.store(item, fieldWeekday, index)
		s.values[fieldWeekday]++
		return err
	case fieldMeridiem:
		s.twelveHour = true
	}
	return s.store(item, item.field, index)
}

// integerPrefix returns the optionally signed integer that text starts with.
func integerPrefix(text string) string {
	start := 0
	if text != "" && (text[0] == '-' || text[0] == '+') {
		start = 1
	}
	end := start
	for end < len(text) && isDigit(text[end]) {
		end++
	}
	if end == start {
		return ""
	}
	return text[:end]
}

// number reads all the digits there are if the field is delimited, and else exactly its width.
func (s *dateScanner) number(item *dateItem, delimited bool) (int, error) {
	const hint = `If your source string is not fixed-width, try using the "FM" modifier.`
	s.rest = strings.TrimLeft(s.rest, spaces)
	if item.field == fieldCommaYear {
		return s.commaYear()
	}
	window := s.rest[:min(len(s.rest), item.width)]
	digits := integerPrefix(window)
	switch {
	case delimited:
		digits = integerPrefix(s.rest)
	case len(window) < item.width:
		return 0, pgerr.New(codes.InvalidDatetimeFormat, `source string too short for "%s" formatting field`, item.name).
			WithDetail("Field requires %d characters, but only %d remain.", item.width, len(window)).WithHint(hint)
	case digits != "" && digits != window:
		return 0, invalidValue(window, item).
			WithDetail("Field requires %d characters, but only %d could be parsed.", item.width, len(digits)).WithHint(hint)
	}
	if digits == "" {
		return 0, invalidValue(window, item).WithDetail("Value must be an integer.")
	}
	s.rest = s.rest[len(digits):]
	n, err := strconv.ParseInt(digits, 10, 32)
	if err != nil {
		return 0, pgerr.New(codes.DatetimeFieldOverflow, `value for "%s" in source string is out of range`, item.name).
			WithDetail("Value must be in the range %d to %d.", math.MinInt32, math.MaxInt32)
	}
	return int(n), nil
}

func (s *dateScanner) commaYear() (int, error) {
	head := integerPrefix(s.rest)
	rest, hasComma := strings.CutPrefix(s.rest[len(head):], ",")
	tail := integerPrefix(rest[:min(len(rest), 3)])
	thousands, headErr := strconv.ParseInt(head, 10, 32)
	years, tailErr := strconv.Atoi(tail)
	if !hasComma || headErr != nil || tailErr != nil {
		return 0, pgerr.New(codes.InvalidDatetimeFormat, `invalid input string for "Y,YYY"`)
	}
	s.rest = rest[len(tail):]
	return int(thousands)*1000 + years, nil
}

func (s *dateScanner) store(item *dateItem, f field, n int) error {
	if s.values[f] != 0 && s.values[f] != n {
		return pgerr.New(codes.InvalidDatetimeFormat, `conflicting values for "%s" field in formatting string`, item.name).
			WithDetail("This value contradicts a previous setting for the same field type.")
	}
	s.values[f] = n
	return nil
}

// storeNumber records n, and then adjusts it for its keyword and for the length with which it was written.
func (s *dateScanner) storeNumber(item *dateItem, n, length int) error {
	f, adjusted := item.field, n
	switch f {
	case fieldQuarter:
		return nil // it does not determine a date
	case fieldHour12:
		f, s.twelveHour = fieldHour24, true
	case fieldCommaYear:
		f, s.yearDigits = fieldYear, 4
	case fieldYear:
		if s.yearDigits = item.width; item.width < 4 && length < 4 {
			adjusted = yearNear2020(n)
		}
	case fieldMillisecond:
		adjusted *= int(powersOfTen[max(3-length, 0)])
	case fieldFraction:
		s.precision = item.width
		fallthrough
	case fieldMicrosecond:
		f, adjusted = fieldMicrosecond, n*int(powersOfTen[max(6-length, 0)])
	case fieldWeekday:
		// Weekdays are held from 1 on Sunday.
		if item.calendar == isoWeeks {
			adjusted = min(n, 7)%7 + 1
		}
	}
	err := s.store(item, f, n)
	s.values[f] = adjusted
	return err
}

func yearNear2020(year int) int {
	switch {
	case year < 70, year >= 100 && year < 520:
		return year + 2000
	case year < 100:
		return year + 1900
	case year < 1000:
		return year + 1000
	}
	return year
}
