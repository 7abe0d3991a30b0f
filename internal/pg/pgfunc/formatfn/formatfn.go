// Package formatfn implements to_char, to_date, to_timestamp and to_number, in the C locale.
package formatfn

import (
	"strings"
	"unicode/utf8"

	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

func init() {
	pgfunc.RegisterScalar("to_char(timestamp,text)", formatTimestamp)
	pgfunc.RegisterScalar("to_char(timestamptz,text)", formatTimestampTZ)
	pgfunc.RegisterScalar("to_char(interval,text)", formatInterval)
	pgfunc.RegisterScalar("to_date(text,text)", toDate)
	pgfunc.RegisterScalar("to_timestamp(text,text)", toTimestamp)
	pgfunc.RegisterScalar("to_number(text,text)", toNumber)
	for typeName, spell := range map[string]speller{
		"numeric": spellNumeric, "int4": spellInteger(pgtypes.Int4), "int8": spellInteger(pgtypes.Int8),
		"float4": spellFloat(32, 6), "float8": spellFloat(64, 15),
	} {
		pgfunc.RegisterScalar("to_char("+typeName+",text)", spell.toChar)
	}
}

// cutLiteral splits off the text at the start of a pattern: a quoted string, or else one character.
func cutLiteral(pattern string) (literal string, quoted bool, rest string) {
	if pattern[0] != '"' {
		if strings.HasPrefix(pattern, `\"`) {
			pattern = pattern[1:]
		}
		rest = skipCharacters(pattern, 1)
		return pattern[:len(pattern)-len(rest)], false, rest
	}
	var text []byte
	for rest = pattern[1:]; rest != "" && rest[0] != '"'; rest = rest[1:] {
		if rest[0] == '\\' && len(rest) > 1 {
			rest = rest[1:]
		}
		text = append(text, rest[0])
	}
	return string(text), true, skipCharacters(rest, 1)
}

func skipCharacters(text string, count int) string {
	for range count {
		_, size := utf8.DecodeRuneInString(text)
		text = text[size:]
	}
	return text
}

func isDigit(c byte) bool { return c >= '0' && c <= '9' }

// appendOrdinal appends the English ordinal suffix of a number that ends with a digit.
func appendOrdinal(dst, number []byte, upper bool) []byte {
	last, suffixes := int(number[len(number)-1]-'0'), "thstndrd"
	if last > 3 || len(number) > 1 && number[len(number)-2] == '1' {
		last = 0
	}
	if upper {
		suffixes = "THSTNDRD"
	}
	return append(dst, suffixes[2*last:2*last+2]...)
}

func appendPadding(dst []byte, count int) []byte {
	for range count {
		dst = append(dst, ' ')
	}
	return dst
}

// roman spells a number from 1 to 3999.
func roman(n int) string {
	var text strings.Builder
	values := [...]int{1000, 900, 500, 400, 100, 90, 50, 40, 10, 9, 5, 4, 1}
	for i, numeral := range [...]string{"M", "CM", "D", "CD", "C", "XC", "L", "XL", "X", "IX", "V", "IV", "I"} {
		for ; n >= values[i]; n -= values[i] {
			text.WriteString(numeral)
		}
	}
	return text.String()
}
