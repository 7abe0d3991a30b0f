package datetime

import (
	"errors"
	"math"
	"strconv"
	"strings"
)

type tokenKind uint8

const (
	tokenNumber tokenKind = iota // 20240131, 1.5
	tokenClock                   // 12:30:00.5
	tokenJoined                  // 2024-01-31, 31-jan-2024, europe/paris
	tokenSigned                  // +05:30, -3
	tokenWord                    // january, -infinity
)

type token struct {
	kind tokenKind
	text string // in lower case
}

const (
	maxTokens = 25

	digits  = "0123456789"
	letters = "abcdefghijklmnopqrstuvwxyz"
	spaces  = " \t\n\v\f\r"
)

func isDigit(c byte) bool  { return c >= '0' && c <= '9' }
func isLetter(c byte) bool { return c >= 'a' && c <= 'z' }

// cursor is the part of some text that has yet to be read.
type cursor string

// peek returns the next byte, or zero at the end.
func (c cursor) peek() byte {
	if c == "" {
		return 0
	}
	return c[0]
}

// skip passes b if it comes next.
func (c *cursor) skip(b byte) bool {
	if *c == "" || (*c)[0] != b {
		return false
	}
	*c = (*c)[1:]
	return true
}

// take passes and returns the run of bytes that are in set.
func (c *cursor) take(set string) string {
	n := 0
	for n < len(*c) && strings.IndexByte(set, (*c)[n]) >= 0 {
		n++
	}
	run := (*c)[:n]
	*c = (*c)[n:]
	return string(run)
}

// integer reads an optionally signed integer of some size. Where there is none it gives zero, and stays.
func (c *cursor) integer(bits int) (int64, error) {
	rest := *c
	_ = rest.skip('-') || rest.skip('+')
	if rest.take(digits) == "" {
		return 0, nil
	}
	n, err := strconv.ParseInt(string((*c)[:len(*c)-len(rest)]), 10, bits)
	if err != nil {
		return 0, errField
	}
	*c = rest
	return n, nil
}

// fraction reads all that is left, which must be nothing, or a point and digits.
func (c cursor) fraction() (float64, error) {
	if c == "" || c == "." {
		return 0, nil
	}
	f, err := strconv.ParseFloat(string(c), 64)
	if c[0] != '.' || err != nil {
		return 0, errSyntax
	}
	return f, nil
}

// micros is fraction for a part of a second.
func (c cursor) micros() (int64, error) {
	f, err := c.fraction()
	return int64(math.RoundToEven(f * Second)), err
}

// lex splits text into tokens. room is how many bytes Postgres sets aside for them, one more than its length for each.
func lex(text string, room int) ([]token, error) {
	if strings.ContainsFunc(text, func(r rune) bool { return r > '~' }) {
		return nil, errSyntax
	}
	tokens := make([]token, 0, 8)
	for c := cursor(strings.ToLower(text)); ; {
		c.take(spaces + "!\"#$%&'()*,/:;<=>?@[\\]^_`{|}~")
		if c == "" {
			return tokens, nil
		}
		next, ok := c.token()
		if room -= len(next.text) + 1; !ok || room < 0 || len(tokens) == maxTokens {
			return nil, errSyntax
		}
		tokens = append(tokens, next)
	}
}

func (c *cursor) token() (token, bool) {
	start, kind := *c, tokenNumber
	switch first := c.peek(); {
	case isDigit(first):
		kind = c.passNumeric()
	case c.skip('.'):
		c.take(digits)
	case isLetter(first):
		kind = c.passWord()
	case c.skip('+') || c.skip('-'):
		c.take(spaces)
		if isDigit(c.peek()) {
			return token{tokenSigned, string(first) + c.take(digits+":.-")}, true
		}
		word := c.take(letters)
		return token{tokenWord, string(first) + word}, word != ""
	default:
		return token{}, false
	}
	return token{kind, string(start[:len(start)-len(*c)])}, true
}

func (c *cursor) passNumeric() tokenKind {
	c.take(digits)
	separator := c.peek()
	switch {
	case separator == ':':
		c.take(digits + ":.")
		return tokenClock
	case !c.skip('-') && !c.skip('/') && !c.skip('.'):
		return tokenNumber
	case c.take(digits) == "":
		c.take(digits + letters + string(separator))
	case c.peek() == separator:
		c.take(digits + string(separator))
	case separator == '.':
		return tokenNumber
	}
	return tokenJoined
}

func (c *cursor) passWord() tokenKind {
	_, isKeyword := keywords[c.take(letters)]
	next := c.peek()
	if next == '-' || next == '/' || next == '.' || !isKeyword && (next == '+' || isDigit(next)) {
		c.take(digits + letters + "+-/_.:")
		return tokenJoined
	}
	return tokenWord
}

// clockParts is a time as it was written.
type clockParts struct{ hour, minute, second, micro int64 }

func (p clockParts) micros() int64 { return p.hour*Hour + p.minute*Minute + p.second*Second + p.micro }

// withinDay allows 24:00:00 and leap seconds.
func (p clockParts) withinDay() bool {
	return p.hour <= 24 && p.minute < 60 && p.second <= 60 && p.micros() <= Day
}

// parseClock reads h:m, h:m:s.f or m:s.f. With minutesFirst, two whole parts are m:s.
func parseClock(text string, minutesFirst bool) (clockParts, error) {
	c := cursor(text)
	var p clockParts
	var err error
	if p.hour, err = c.integer(64); err != nil {
		return p, err
	}
	if !c.skip(':') {
		return p, errSyntax
	}
	if p.minute, err = c.integer(32); err != nil {
		return p, err
	}
	if c.skip(':') {
		if p.second, err = c.integer(32); err != nil {
			return p, err
		}
	} else if minutesFirst || c != "" {
		p = clockParts{minute: p.hour, second: p.minute}
	}
	if p.micro, err = c.micros(); err != nil {
		return p, err
	}
	if p.minute < 0 || p.minute > 59 || p.second < 0 || p.second > 60 {
		return p, errField
	}
	return p, nil
}

// MaxOffsetHours bounds a written zone offset.
const MaxOffsetHours = 15

// parseOffset reads +h, +hmm, +h:m or +h:m:s.
func parseOffset(text string) (int, error) {
	c := cursor(text)
	if !c.skip('+') && !c.skip('-') {
		return 0, errSyntax
	}
	var parts [3]int64
	for i := range parts {
		var err error
		if parts[i], err = c.integer(32); err != nil {
			return 0, errDisplacement
		}
		if i == 0 && c == "" && len(text) > 3 {
			parts[0], parts[1] = parts[0]/100, parts[0]%100
		}
		if i == 2 || !c.skip(':') {
			break
		}
	}
	switch {
	case min(parts[0], parts[1], parts[2]) < 0 || parts[0] > MaxOffsetHours || parts[1] > 59 || parts[2] > 59:
		return 0, errDisplacement
	case c != "":
		return 0, errSyntax
	}
	offset := int(parts[0]*3600 + parts[1]*60 + parts[2])
	if text[0] == '-' {
		offset = -offset
	}
	return offset, nil
}

// ParseOffset reads a signed zone offset, as make_timestamptz takes it. isOffset is false for any other text.
func ParseOffset(text string) (offset int, isOffset bool, inRange bool) {
	offset, err := parseOffset(text)
	return offset, !errors.Is(err, errSyntax), err == nil
}
