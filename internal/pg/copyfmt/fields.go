package copyfmt

import (
	"bytes"
	"strings"

	"github.com/yoda-proxy/yoda/internal/pg/charset"
)

// The control characters that the text format spells with a letter, and those letters.
const (
	controlBytes   = "\b\f\n\r\t\v"
	controlLetters = "bfnrtv"
)

// field is one value of a line, without its quotes and escapes.
type field struct {
	text []byte
	null bool
}

// splitter cuts lines into fields. They are valid until the next line.
type splitter struct {
	*Format
	fields  []field
	scratch []byte
}

func (s *splitter) split(line []byte) ([]field, error) {
	s.fields, s.scratch = s.fields[:0], s.scratch[:0]
	special, unescape := byte('\\'), s.escapedField
	if s.csv {
		special, unescape = s.quote, s.quotedField
	}
	for {
		end := 0
		for end < len(line) && line[end] != s.delimiter && line[end] != special {
			end++
		}
		next := field{text: line[:end], null: string(line[:end]) == s.null}
		if end < len(line) && line[end] == special {
			var err error
			if next, end, err = unescape(line); err != nil {
				return nil, err
			}
		}
		s.fields = append(s.fields, next)
		if end == len(line) {
			return s.fields, nil
		}
		line = line[end+1:]
	}
}

// escapedField reads a field of the text format that has a backslash. It ends at end.
func (s *splitter) escapedField(line []byte) (f field, end int, err error) {
	start, dangling := len(s.scratch), 0
	for end < len(line) && line[end] != s.delimiter {
		c, size := line[end], 1
		if c == '\\' && end+1 == len(line) {
			dangling, end = 1, end+1
			break
		} else if c == '\\' {
			c, size = readEscape(line[end+1:])
			size++
		}
		s.scratch, end = append(s.scratch, c), end+size
	}
	if string(line[:end-dangling]) == s.null {
		return field{null: true}, end, nil
	}
	// Escapes can spell any byte.
	text, err := charset.UTF8.Decode(s.scratch[start:])
	return field{text: text}, end, err
}

// readEscape reads what follows a backslash.
func readEscape(text []byte) (c byte, size int) {
	if c, size = readDigits(text, 8, 3); size > 0 {
		return c, size
	}
	if c, size = readDigits(text[1:], 16, 2); size > 0 && text[0] == 'x' {
		return c, size + 1
	}
	if at := strings.IndexByte(controlLetters, text[0]); at >= 0 {
		return controlBytes[at], 1
	}
	return text[0], 1
}

func readDigits(text []byte, base byte, most int) (value byte, size int) {
	for ; size < min(most, len(text)); size++ {
		digit := max(strings.IndexByte("0123456789abcdef", text[size]), strings.IndexByte("0123456789ABCDEF", text[size]))
		if digit < 0 || digit >= int(base) {
			break
		}
		value = value*base + byte(digit)
	}
	return value, size
}

// quotedField reads a CSV field that has a quote, which may open and close anywhere in it. It ends at end.
func (s *splitter) quotedField(line []byte) (f field, end int, err error) {
	start, quoted := len(s.scratch), false
	for ; end < len(line) && (quoted || line[end] != s.delimiter); end++ {
		switch c := line[end]; {
		case quoted && c == s.escape && end+1 < len(line) && (line[end+1] == s.escape || line[end+1] == s.quote):
			end++
			s.scratch = append(s.scratch, line[end])
		case c == s.quote:
			quoted = !quoted
		default:
			s.scratch = append(s.scratch, c)
		}
	}
	if quoted {
		return field{}, 0, badFile("unterminated CSV quoted field")
	}
	return field{text: s.scratch[start:]}, end, nil
}

// appendEscaped appends a value in the text format.
func (f *Format) appendEscaped(dst, text []byte) []byte {
	plain := 0
	for i, c := range text {
		if c >= ' ' && c != '\\' && c != f.delimiter {
			continue
		}
		if at := strings.IndexByte(controlBytes, c); at >= 0 {
			c = controlLetters[at]
		} else if c != '\\' && c != f.delimiter {
			continue
		}
		dst, plain = append(append(dst, text[plain:i]...), '\\', c), i+1
	}
	return append(dst, text[plain:]...)
}

// appendQuoted appends a value in CSV, in quotes if they are forced or needed.
func (f *Format) appendQuoted(dst, text []byte, force bool) []byte {
	if !force && !f.needsQuotes(text) {
		return append(dst, text...)
	}
	dst = append(dst, f.quote)
	for _, c := range text {
		if c == f.quote || c == f.escape {
			dst = append(dst, f.escape)
		}
		dst = append(dst, c)
	}
	return append(dst, f.quote)
}

func (f *Format) needsQuotes(text []byte) bool {
	for _, c := range text {
		if c == f.delimiter || c == f.quote || c == '\n' || c == '\r' {
			return true
		}
	}
	return string(text) == f.null || len(f.columns) == 1 && bytes.Equal(text, []byte(`\.`))
}
