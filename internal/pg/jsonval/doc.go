package jsonval

import (
	"fmt"
	"iter"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// Doc is the text of one valid JSON value, with no space around it. Methods that speak of jsonb
// need it normalised, and keep it so.
type Doc string

// Of returns the value in valid JSON text.
func Of(text string) Doc { return Doc(strings.Trim(text, " \t\n\r")) }

// Kind is the type of a JSON value, in jsonb's sort order.
type Kind uint8

// The kinds of value.
const (
	Null Kind = iota
	String
	Number
	Boolean
	Array
	Object
)

func (k Kind) String() string {
	return [...]string{"null", "string", "number", "boolean", "array", "object"}[k]
}

// Kind returns the type of d.
func (d Doc) Kind() Kind {
	if d == "" {
		return Null
	}
	switch d[0] {
	case 'n':
		return Null
	case '"':
		return String
	case 't', 'f':
		return Boolean
	case '[':
		return Array
	case '{':
		return Object
	}
	return Number
}

// IsScalar reports whether d is neither an array nor an object.
func (d Doc) IsScalar() bool { return d.Kind() < Array }

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\t' || c == '\r' }

func skipSpace(text string, pos int) int {
	for pos < len(text) && isSpace(text[pos]) {
		pos++
	}
	return pos
}

// stringEnd returns the position after the string that starts at pos.
func (d Doc) stringEnd(pos int) int {
	for pos++; pos < len(d); pos++ {
		switch d[pos] {
		case '"':
			return pos + 1
		case '\\':
			pos++
		}
	}
	return len(d)
}

// valueEnd returns the position after the value or key that starts at pos.
func (d Doc) valueEnd(pos int) int {
	for depth := 0; pos < len(d); pos++ {
		switch d[pos] {
		case '"':
			pos = d.stringEnd(pos) - 1
		case '[', '{':
			depth++
		case ']', '}':
			if depth--; depth < 0 {
				return pos
			}
		case ',', ':', ' ', '\n', '\t', '\r':
			if depth == 0 {
				return pos
			}
		}
	}
	return len(d)
}

// item returns the key or value that follows the punctuation at pos, and where the next punctuation is.
// It returns nothing at the end of the container.
func (d Doc) item(pos int) (item Doc, next int) {
	if pos >= len(d)-1 {
		return "", pos
	}
	start := skipSpace(string(d), pos+1)
	end := d.valueEnd(start)
	return d[start:end], skipSpace(string(d), end)
}

// Elements yields the elements of an array, and nothing for other kinds.
func (d Doc) Elements() iter.Seq[Doc] {
	return func(yield func(Doc) bool) {
		if d.Kind() != Array {
			return
		}
		element, pos := d.item(0)
		for element != "" && yield(element) {
			element, pos = d.item(pos)
		}
	}
}

// Members yields the keys and values of an object as written, and nothing for other kinds.
func (d Doc) Members() iter.Seq2[string, Doc] {
	return func(yield func(string, Doc) bool) {
		if d.Kind() != Object {
			return
		}
		for key, pos := d.item(0); key != ""; key, pos = d.item(pos) {
			var value Doc
			if value, pos = d.item(pos); !yield(key.Unquote(), value) {
				return
			}
		}
	}
}

func (d Doc) memberList() []member {
	var members []member
	for key, value := range d.Members() {
		members = append(members, member{key, value})
	}
	return members
}

// Len counts the elements of an array or the members of an object.
func (d Doc) Len() int {
	if d.IsScalar() {
		return 0
	}
	count := 0
	for item, pos := d.item(0); item != ""; item, pos = d.item(pos) {
		count++
	}
	if d.Kind() == Object {
		return count / 2
	}
	return count
}

// Field returns the last value that an object has for key.
func (d Doc) Field(key string) (value Doc, found bool) {
	for k, v := range d.Members() {
		if k == key {
			value, found = v, true
		}
	}
	return value, found
}

// UniqueField is Field for jsonb, where the first value is the only one.
func (d Doc) UniqueField(key string) (Doc, bool) {
	for k, value := range d.Members() {
		if k == key {
			return value, true
		}
	}
	return "", false
}

// Index returns an array's element. A negative index counts from the end.
func (d Doc) Index(index int) (Doc, bool) {
	if index < 0 {
		index += d.Len()
	}
	for element := range d.Elements() {
		if index == 0 {
			return element, true
		}
		index--
	}
	return "", false
}

// Path follows keys and array indexes. Where json repeats a key, the last one that leads anywhere wins.
func (d Doc) Path(path []string) (value Doc, found bool) {
	if len(path) == 0 {
		return d, true
	}
	if d.Kind() == Array {
		if index, valid := parseIndex(path[0]); valid {
			if element, inside := d.Index(index); inside {
				return element.Path(path[1:])
			}
		}
	}
	for key, child := range d.Members() {
		if key == path[0] {
			if v, reached := child.Path(path[1:]); reached {
				value, found = v, true
			}
		}
	}
	return value, found
}

func parseIndex(step string) (int, bool) {
	index, err := strconv.ParseInt(strings.TrimLeft(step, " \t\n\r\v\f"), 10, 32)
	return int(index), err == nil
}

// The one-letter escapes, and the characters that they stand for.
const (
	escapeLetters = `"\bfnrt/`
	escapedBytes  = "\"\\\b\f\n\r\t/"
)

// Unquote returns the content of a string, and the text of any other value.
func (d Doc) Unquote() string {
	if len(d) < 2 || d[0] != '"' {
		return string(d)
	}
	rest := string(d[1 : len(d)-1])
	var text []byte
	for {
		before, after, _ := strings.Cut(rest, `\`)
		switch {
		case after == "" && text == nil:
			return before
		case after == "":
			return string(append(text, before...))
		}
		var c rune
		c, rest = decodeEscape(after)
		text = utf8.AppendRune(append(text, before...), c)
	}
}

// decodeEscape reads what follows a backslash.
func decodeEscape(s string) (c rune, rest string) {
	if i := strings.IndexByte(escapeLetters, s[0]); i >= 0 {
		return rune(escapedBytes[i]), s[1:]
	}
	if len(s) < len("u0000") {
		return utf8.RuneError, ""
	}
	c, rest = codeUnit(s[1:]), s[5:]
	if utf16.IsSurrogate(c) && len(rest) >= len(`\u0000`) {
		return utf16.DecodeRune(c, codeUnit(rest[2:])), rest[6:]
	}
	return c, rest
}

// AppendString appends text as a JSON string, with the escapes that Postgres chooses.
func AppendString(dst []byte, text string) []byte {
	dst = append(dst, '"')
	for i := range len(text) {
		c := text[i]
		if c >= ' ' && c != '"' && c != '\\' {
			dst = append(dst, c)
		} else if known := strings.IndexByte(escapedBytes, c); known >= 0 {
			dst = append(dst, '\\', escapeLetters[known])
		} else {
			dst = fmt.Appendf(dst, `\u%04x`, c)
		}
	}
	return append(dst, '"')
}
