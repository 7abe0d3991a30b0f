package jsonval

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
)

// lexer splits untrusted text into tokens. The current token is text[start:end], and is empty at the end.
type lexer struct {
	text       string
	start, end int
	// decodable rejects the \u escapes that have no value as text, which json stores but jsonb does not.
	decodable bool
}

func (l *lexer) token() string { return l.text[l.start:l.end] }

// first returns the current token's first byte, which tells its kind, or zero at the end.
func (l *lexer) first() byte {
	if l.start == l.end {
		return 0
	}
	return l.text[l.start]
}

func (l *lexer) advance() error {
	l.start = skipSpace(l.text, l.end)
	if l.end = l.start; l.end == len(l.text) {
		return nil
	}
	switch l.text[l.start] {
	case '{', '}', '[', ']', ',', ':':
		l.end++
		return nil
	case '"':
		return l.scanString()
	}
	length, valid := scanNumber(l.text[l.start:])
	for l.end += length; l.end < len(l.text) && isWordByte(l.text[l.end]); l.end++ {
		valid = false
	}
	l.end = max(l.end, l.start+1)
	if word := l.token(); valid || word == "true" || word == "false" || word == "null" {
		return nil
	}
	return l.invalidToken()
}

func isDigit(c byte) bool { return c >= '0' && c <= '9' }

func isWordByte(c byte) bool {
	return isDigit(c) || c|0x20 >= 'a' && c|0x20 <= 'z' || c == '_' || c >= utf8.RuneSelf
}

// scanNumber measures what looks like a number at the start of s, and says whether it is one.
func scanNumber(s string) (length int, valid bool) {
	accept := func(set string) bool {
		if length < len(s) && strings.IndexByte(set, s[length]) >= 0 {
			length++
			return true
		}
		return false
	}
	digits := func() bool {
		start := length
		for length < len(s) && isDigit(s[length]) {
			length++
		}
		return length > start
	}
	accept("-")
	if valid = accept("0") || digits(); length == 0 {
		return 0, false
	}
	if accept(".") {
		valid = digits() && valid
	}
	if accept("eE") {
		accept("+-")
		valid = digits() && valid
	}
	return length, valid
}

// IsNumber reports whether s is a number in JSON's grammar.
func IsNumber(s string) bool {
	length, valid := scanNumber(s)
	return valid && length == len(s)
}

func (l *lexer) scanString() (err error) {
	afterHigh := false
	for l.end++; l.end < len(l.text) && err == nil; {
		c := l.text[l.end]
		switch {
		case afterHigh && l.text[l.end:] != `\` && !strings.HasPrefix(l.text[l.end:], `\u`):
			if c == '\\' {
				l.end++
			}
			l.nextRune()
			return l.syntaxError(unpairedSurrogate)
		case c < ' ':
			return l.syntaxError("Character with value 0x%02x must be escaped.", c)
		}
		if l.end++; c == '"' {
			return nil
		}
		if c == '\\' && l.end < len(l.text) {
			afterHigh, err = l.scanEscape(afterHigh)
		}
	}
	if err != nil {
		return err
	}
	return l.invalidToken()
}

func (l *lexer) nextRune() rune {
	c, size := utf8.DecodeRuneInString(l.text[l.end:])
	l.end += size
	return c
}

const unpairedSurrogate = "Unicode low surrogate must follow a high surrogate."

// scanEscape reads what follows a backslash, and reports whether a low surrogate must come next.
func (l *lexer) scanEscape(afterHigh bool) (isHigh bool, err error) {
	if c := l.nextRune(); c != 'u' {
		if !strings.ContainsRune(escapeLetters, c) {
			return false, l.syntaxError(`Escape sequence "\%c" is invalid.`, c)
		}
		return false, nil
	}
	for range 4 {
		if l.end == len(l.text) {
			return false, l.invalidToken()
		}
		if !strings.ContainsRune("0123456789abcdefABCDEF", l.nextRune()) {
			return false, l.syntaxError(`"\u" must be followed by four hexadecimal digits.`)
		}
	}
	if !l.decodable {
		return false, nil
	}
	unit := codeUnit(l.text[l.end-4:])
	switch isHigh = utf16.IsSurrogate(unit) && unit < 0xdc00; {
	case isHigh && afterHigh:
		err = l.syntaxError("Unicode high surrogate must not follow a high surrogate.")
	case afterHigh != (utf16.IsSurrogate(unit) && !isHigh):
		err = l.syntaxError(unpairedSurrogate)
	case unit == 0:
		err = l.located(pgerr.New(codes.UntranslatableCharacter, "unsupported Unicode escape sequence").
			WithDetail(`\u0000 cannot be converted to text.`))
	}
	return isHigh, err
}

// codeUnit reads the four hexadecimal digits at the start of s.
func codeUnit(s string) rune {
	unit, _ := strconv.ParseUint(s[:4], 16, 16)
	return rune(unit)
}

func (l *lexer) invalidToken() error { return l.syntaxError(`Token "%s" is invalid.`, l.token()) }

func (l *lexer) expected(what string) error {
	if l.first() == 0 {
		return l.syntaxError("The input string ended unexpectedly.")
	}
	return l.syntaxError(`Expected %s, but found "%s".`, what, l.token())
}

func (l *lexer) syntaxError(detail string, args ...any) error {
	return l.located(pgerr.New(codes.InvalidTextRepresentation, "invalid input syntax for type json").WithDetail(detail, args...))
}

// located adds the line number, and the text that leads up to the fault.
func (l *lexer) located(err *pgerr.Error) error {
	const shownBytes, ellipsis = 49, "..."
	before := l.text[:l.start]
	excerpt := l.text[strings.LastIndexByte(before, '\n')+1 : l.end]
	cut := max(len(excerpt)-shownBytes, 0)
	for cut < len(excerpt) && !utf8.RuneStart(excerpt[cut]) {
		cut++
	}
	if cut > len(ellipsis) {
		excerpt = ellipsis + excerpt[cut:]
	}
	if l.end < len(l.text) && l.text[l.end] != '\n' && l.text[l.end] != '\r' {
		excerpt += ellipsis
	}
	err.Where = fmt.Sprintf("JSON data, line %d: %s", strings.Count(before, "\n")+1, excerpt)
	return err
}
