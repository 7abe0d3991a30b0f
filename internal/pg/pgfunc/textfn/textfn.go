// Package textfn implements Postgres's functions of text and bytea, and a few that take any type.
package textfn

import (
	"strings"
	"unicode/utf8"

	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// register adds one function under each of its signatures.
func register(f pgfunc.Scalar, signatures ...string) {
	for _, signature := range signatures {
		pgfunc.RegisterScalar(signature, f)
	}
}

// mapping adapts a function from one string to another.
func mapping(f func(string) string) pgfunc.Scalar {
	return func(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
		return pgtypes.TextValue(f(args[0].Text())), nil
	}
}

// measure adapts a function from a string to an integer.
func measure(f func(string) int) pgfunc.Scalar {
	return func(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
		return pgtypes.IntValue(int64(f(args[0].Text()))), nil
	}
}

// unit is what positions in a string count: characters in text, and bytes in bytea.
type unit bool

const (
	inCharacters unit = true
	inBytes      unit = false
)

var unitOfType = map[string]unit{"text": inCharacters, "bytea": inBytes}

func (u unit) count(s string) int {
	if u == inCharacters {
		return utf8.RuneCountInString(s)
	}
	return len(s)
}

// offset is the length in bytes of the first n units of s, or of as many as it has.
func (u unit) offset(s string, n int64) int {
	switch {
	case n <= 0:
		return 0
	case n >= int64(len(s)):
		return len(s)
	case u == inBytes:
		return int(n)
	}
	for i := range s {
		if n--; n < 0 {
			return i
		}
	}
	return len(s)
}

// unpadded drops the spaces that char(n) ignores.
func unpadded(s string) string { return strings.TrimRight(s, " ") }

// join concatenates, unless the result would be too long.
func join(parts []string, separator string) (pgtypes.Value, error) {
	length := int64(len(separator)) * int64(len(parts)-1)
	for _, part := range parts {
		length += int64(len(part))
	}
	if err := pgtypes.CheckLength(length); err != nil {
		return pgtypes.Null, err
	}
	return pgtypes.TextValue(strings.Join(parts, separator)), nil
}
