package jsonpath

import (
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
)

// maxTokens bounds a path's length, and with it the depth of every recursion over it.
const maxTokens = 10_000

type tokenKind uint8

const (
	tokenEnd tokenKind = iota
	tokenSymbol
	tokenWord
	tokenString
	tokenVariable
	tokenNumber
)

type token struct {
	kind tokenKind
	text string
}

// wordBreaks end a word that has no quotes.
const wordBreaks = "?%$.[]{}()|&!=<>@#,*:-+/\" \t\n\r\f"

var (
	ignored  = regexp.MustCompile(`^(?s:[ \t\n\r\f]|/\*.*?\*/)+`)
	number   = regexp.MustCompile(`^((0|[1-9]\d*)(\.\d*)?|\.\d+)([eE][-+]?\d+)?`)
	symbol   = regexp.MustCompile(`^(&&|\|\||\*\*|[<>=!]=|<>|.)`)
	codeUnit = regexp.MustCompile(`^\\(?:x([[:xdigit:]]{2})|u([[:xdigit:]]{4})|u\{([[:xdigit:]]{1,6})\})`)
)

func syntaxError(what, near string) error {
	if near == "" {
		return pgerr.New(codes.Syntax, "%s at end of jsonpath input", what)
	}
	return pgerr.New(codes.Syntax, `%s at or near "%s" of jsonpath input`, what, near)
}

func startsWord(s string) bool { return s != "" && strings.IndexByte(wordBreaks, s[0]) < 0 }

func tokenize(text string) (tokens []token, err error) {
	for err == nil {
		if text = text[len(ignored.FindString(text)):]; text == "" {
			return tokens, nil
		}
		if len(tokens) == maxTokens {
			return nil, pgerr.New(codes.StatementTooComplex, "stack depth limit exceeded")
		}
		var t token
		t, text, err = nextToken(text)
		tokens = append(tokens, t)
	}
	return nil, err
}

func nextToken(s string) (t token, rest string, err error) {
	if digits := number.FindString(s); digits != "" {
		if rest = s[len(digits):]; startsWord(rest) && rest[0] != '\\' {
			_, size := utf8.DecodeRuneInString(rest)
			err = syntaxError("trailing junk after numeric literal", s[:len(digits)+size])
		}
		return token{tokenNumber, digits}, rest, err
	}
	switch {
	case s[0] == '$' && (strings.HasPrefix(s[1:], `"`) || startsWord(s[1:])):
		t.kind, s = tokenVariable, s[1:]
	case s[0] == '"':
		t.kind = tokenString
	case startsWord(s):
		t.kind = tokenWord
	default:
		text := symbol.FindString(s)
		return token{tokenSymbol, strings.Replace(text, "<>", "!=", 1)}, s[len(text):], nil
	}
	t.text, rest, err = readText(s)
	return t, rest, err
}

// readText reads a word or a quoted string, and decodes its escapes.
func readText(s string) (text, rest string, err error) {
	var out []byte
	s, quoted := strings.CutPrefix(s, `"`)
	for err == nil && (quoted && s != "" && s[0] != '"' || !quoted && startsWord(s)) {
		if s[0] != '\\' {
			out, s = append(out, s[0]), s[1:]
			continue
		}
		var c rune
		c, s, err = readEscape(s)
		out = utf8.AppendRune(out, c)
	}
	if quoted && err == nil {
		if s, quoted = strings.CutPrefix(s, `"`); !quoted {
			err = syntaxError("unexpected end of quoted string", "")
		}
	}
	return string(out), s, err
}

func readCode(s string) (c rune, rest string, found bool) {
	match := codeUnit.FindStringSubmatch(s)
	if match == nil {
		return 0, s, false
	}
	code, _ := strconv.ParseInt(match[1]+match[2]+match[3], 16, 32)
	return rune(code), s[len(match[0]):], true
}

func readEscape(s string) (rune, string, error) {
	if c, rest, found := readCode(s); found {
		if utf16.IsSurrogate(c) {
			var low rune
			low, rest, _ = readCode(rest)
			if c = utf16.DecodeRune(c, low); c == utf8.RuneError {
				return 0, "", pgerr.New(codes.InvalidTextRepresentation, "invalid input syntax for type jsonpath").
					WithDetail("Unicode low surrogate must follow a high surrogate.")
			}
		}
		switch {
		case c == 0:
			return 0, "", pgerr.New(codes.UntranslatableCharacter, "unsupported Unicode escape sequence").
				WithDetail(`\u0000 cannot be converted to text.`)
		case c > utf8.MaxRune:
			return 0, "", pgerr.New(codes.Syntax, "invalid Unicode code point")
		}
		return c, rest, nil
	}
	c, size := utf8.DecodeRuneInString(s[1:])
	switch i := strings.IndexRune("bfnrtv", c); {
	case size == 0:
		return 0, "", syntaxError("unexpected end after backslash", s)
	case c == 'u':
		return 0, "", syntaxError("invalid unicode sequence", s[:2])
	case c == 'x':
		return 0, "", syntaxError("invalid hex character sequence", s[:2])
	case i >= 0:
		c = rune("\b\f\n\r\t\v"[i])
	}
	return c, s[1+size:], nil
}
