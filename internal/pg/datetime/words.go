package datetime

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/yoda-proxy/yoda/internal/base/memo"
)

// wordPattern matches a zone's name with its area, or else a run of letters.
var wordPattern = regexp.MustCompile(`[a-z]+(/[a-z][-+\w]*)*`)

// Words lists the words in the text of a date or time, in lower case, but for ISO 8601's T and Z.
func Words(text string) []string {
	if !strings.ContainsFunc(text, func(r rune) bool { return r > '9' && r != ':' && r != 'T' && r != 'Z' }) {
		return nil
	}
	return slices.DeleteFunc(wordPattern.FindAllString(strings.ToLower(text), -1), func(word string) bool { return word == "t" || word == "z" })
}

// IsKeyword reports whether a word means something other than a zone, as the name of a month does.
func IsKeyword(word string) bool {
	_, is := keywords[word]
	return is || word == "infinity"
}

// IsFieldLabel reports whether a word tells which field the next number is, as in Y2001M02D04.
func IsFieldLabel(word string) bool {
	return slices.Contains([]string{"y", "m", "d", "h", "mm", "s", "j", "jd", "julian", "dow", "doy", "isodow", "isoyear"}, word)
}

// Redefines reports whether a zone has used an abbreviation for another offset than FindRule gives it.
func Redefines(zone *time.Location, abbreviation string) bool {
	return zone != time.UTC && redefined(zone.String()+"\x00"+abbreviation)
}

var redefined = memo.ByText(func(pair string) bool {
	name, abbreviation, _ := strings.Cut(pair, "\x00")
	zone, err := ParseTimeZone(name)
	if err != nil {
		return true
	}
	rule := ruleNamed(abbreviation)
	return slices.ContainsFunc(meaningsOf(strings.ToUpper(abbreviation), zone), func(m meaning) bool {
		return rule == nil || rule.zone != nil || rule.offset != m.offset
	})
})
