package textfn

import (
	"strings"
	"unicode/utf8"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

func init() {
	for _, name := range []string{"text", "bpchar", "name"} {
		fold, parameters := strings.ToLower, "("+name+",text)"
		register(like(inCharacters, nil, true), name+"like"+parameters)
		register(like(inCharacters, nil, false), name+"nlike"+parameters)
		register(like(inCharacters, fold, true), name+"iclike"+parameters)
		register(like(inCharacters, fold, false), name+"icnlike"+parameters)
	}
	register(like(inCharacters, nil, true), "like(text,text)", "like(name,text)")
	register(like(inCharacters, nil, false), "notlike(text,text)", "notlike(name,text)")
	register(like(inBytes, nil, true), "bytealike(bytea,bytea)", "like(bytea,bytea)")
	register(like(inBytes, nil, false), "byteanlike(bytea,bytea)", "notlike(bytea,bytea)")
	register(inCharacters.likeEscape, "like_escape(text,text)")
	register(inBytes.likeEscape, "like_escape(bytea,bytea)")

	register(predicate(strings.HasPrefix), "starts_with(text,text)")
	for name, holds := range map[string]func(a, b string) bool{
		"lt": func(a, b string) bool { return a < b }, "le": func(a, b string) bool { return a <= b },
		"gt": func(a, b string) bool { return a > b }, "ge": func(a, b string) bool { return a >= b },
	} {
		register(predicate(holds), "text_pattern_"+name+"(text,text)")
		register(predicate(func(a, b string) bool { return holds(unpadded(a), unpadded(b)) }), "bpchar_pattern_"+name+"(bpchar,bpchar)")
	}
}

func predicate(holds func(a, b string) bool) pgfunc.Scalar {
	return func(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
		return pgtypes.BoolValue(holds(args[0].Text(), args[1].Text())), nil
	}
}

func like(u unit, fold func(string) string, wanted bool) pgfunc.Scalar {
	return func(call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
		s, pattern := args[0].Text(), args[1].Text()
		if fold != nil && call.ASCII {
			s, pattern = pgtypes.ASCIICasing.Lower(s), pgtypes.ASCIICasing.Lower(pattern)
		} else if fold != nil {
			s, pattern = fold(s), fold(pattern)
		}
		matched, err := u.matches(s, pattern)
		return pgtypes.BoolValue(matched == wanted), err
	}
}

// first is the size of the unit that starts s, which must not be empty.
func (u unit) first(s string) int {
	if u == inBytes || s[0] < utf8.RuneSelf {
		return 1
	}
	_, size := utf8.DecodeRuneInString(s)
	return size
}

// matches reports whether all of s fits a LIKE pattern. Only the latest % ever needs to take more of s.
func (u unit) matches(s, pattern string) (bool, error) {
	var retryText, retryPattern string // retryPattern follows the latest %
	for s != "" {
		switch {
		case pattern == "":
		case pattern == "%":
			return true, nil
		case pattern[0] == '%':
			retryPattern = pattern[1:]
			retryText = skipToLiteral(s, retryPattern)
			s, pattern = retryText, retryPattern
			continue
		case pattern[0] == '_':
			s, pattern = s[u.first(s):], pattern[1:]
			continue
		case pattern == `\`:
			return false, danglingEscape()
		default:
			if pattern[0] == '\\' {
				pattern = pattern[1:]
			}
			if pattern[0] == s[0] {
				s, pattern = s[1:], pattern[1:]
				continue
			}
		}
		if retryPattern == "" {
			return false, nil
		}
		retryText = skipToLiteral(retryText[u.first(retryText):], retryPattern)
		s, pattern = retryText, retryPattern
	}
	pattern = strings.TrimLeft(pattern, "%")
	if pattern == `\` && strings.TrimLeft(retryPattern, "%_") == pattern {
		return false, danglingEscape()
	}
	return pattern == "", nil
}

// danglingEscape is raised, as in Postgres, only if matching gets as far as the fault.
func danglingEscape() error {
	return pgerr.New(codes.InvalidEscapeSequence, "LIKE pattern must not end with escape character")
}

// skipToLiteral drops the start of s up to where the plain text that begins pattern occurs, or all of s.
func skipToLiteral(s, pattern string) string {
	end := 0
	for end < len(pattern) && pattern[end] != '%' && pattern[end] != '_' && pattern[end] != '\\' {
		end++
	}
	if i := strings.Index(s, pattern[:end]); i >= 0 {
		return s[i:]
	}
	return ""
}

// likeEscape rewrites a pattern that has its own escape character, or none, to use the backslash.
func (u unit) likeEscape(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
	pattern, escape := args[0].Text(), args[1].Text()
	switch {
	case escape == `\`:
		return args[0], nil
	case u.count(escape) > 1:
		return pgtypes.Null, pgerr.New(codes.InvalidEscapeSequence, "invalid escape string").
			WithHint("Escape string must be empty or one character.")
	}
	var result strings.Builder
	for escaped := false; pattern != ""; {
		next := pattern[:u.first(pattern)]
		pattern = pattern[len(next):]
		switch {
		case escaped:
			escaped = false
		case next == escape:
			next, escaped = `\`, true
		case next == `\`:
			next = `\\`
		}
		result.WriteString(next)
	}
	return pgtypes.TextValue(result.String()), nil
}
