package regexfn

import (
	"strings"
	"unicode/utf8"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// similarSpellings holds the characters that SIMILAR TO and regular expressions read differently.
var similarSpellings = map[rune]string{'%': ".*", '_': ".", '(': "(?:", '\\': `\\`, '.': `\.`, '^': `\^`, '$': `\$`}

// similarSeparators replace the escaped double quotes around the part that substring returns:
// as little as possible goes before it, and as much as possible into it.
var similarSeparators = []string{"){1,1}?(", "){1,1}(?:"}

// similarToEscape turns a SIMILAR TO pattern into a regular expression.
func similarToEscape(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
	if args[0].IsNull() {
		return pgtypes.Null, nil
	}
	escape := `\`
	if len(args) > 1 && !args[1].IsNull() {
		escape = args[1].Text()
	}
	if utf8.RuneCountInString(escape) > 1 {
		return pgtypes.Null, pgerr.New(codes.InvalidEscapeSequence, "invalid escape string").
			WithHint("Escape string must be empty or one character.")
	}
	var out strings.Builder
	var inside brackets
	separators, escaped := similarSeparators, false
	for _, c := range args[0].Text() {
		spelling := string(c)
		switch {
		case escaped && c == '"' && inside.depth == 0:
			if len(separators) == 0 {
				return pgtypes.Null, pgerr.New(codes.InvalidUseOfEscapeCharacter,
					"SQL regular expression may not contain more than two escape-double-quote separators")
			}
			spelling, separators, escaped = separators[0], separators[1:], false
		case escaped:
			spelling, inside.leading, escaped = `\`+spelling, 0, false
		case spelling == escape:
			spelling, escaped = "", true
		default:
			if special, found := similarSpellings[c]; found && (inside.depth == 0 || c == '\\') {
				spelling = special
			}
			inside.follow(c)
		}
		out.WriteString(spelling)
	}
	return pgtypes.TextValue("^(?:" + out.String() + ")$"), nil
}

// brackets tracks bracket expressions, in which % and _ are ordinary.
type brackets struct {
	depth int
	// leading is positive while a ] would be a member: right after [ or [^.
	leading int
}

func (b *brackets) follow(c rune) {
	switch {
	case c == '[' && b.depth == 0:
		b.depth, b.leading = 1, 2
	case c == '[':
		b.depth, b.leading = b.depth+1, 0
	case c == ']' && b.depth > 0 && b.leading <= 0:
		b.depth--
	case c == '^':
		b.leading--
	default:
		b.leading = 0
	}
}

func similarSubstring(call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
	pattern, err := similarToEscape(call, args[1:])
	if err != nil {
		return pgtypes.Null, err
	}
	return substring(call, []pgtypes.Value{args[0], pattern})
}
