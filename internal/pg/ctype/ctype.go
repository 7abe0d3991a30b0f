// Package ctype classifies characters as the C library does in the locale C.UTF-8.
package ctype

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// IsDigit holds for 0 to 9 alone.
func IsDigit(c rune) bool { return c >= '0' && c <= '9' }

// IsAlpha includes the digits of other scripts, since only 0 to 9 may be in the digit class.
func IsAlpha(c rune) bool {
	if c < utf8.RuneSelf {
		return c|0x20 >= 'a' && c|0x20 <= 'z'
	}
	return unicode.In(c, unicode.L, unicode.Nl, unicode.Nd, unicode.Other_Alphabetic)
}

// IsAlnum holds for letters and digits.
func IsAlnum(c rune) bool { return IsDigit(c) || IsAlpha(c) }

// IsSpace leaves out the next-line control and the spaces that forbid a break.
func IsSpace(c rune) bool {
	return unicode.IsSpace(c) && !strings.ContainsRune("\u0085\u00a0\u2007\u202f", c)
}
