package textsearch

import (
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/ctype"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
)

// wordReader reads the literal of a tsvector or a tsquery. After its first error, nothing is left to read.
type wordReader struct {
	text, rest string
	// of is the type's name.
	of  string
	err error
}

func (r *wordReader) fail(err error) {
	if r.rest = ""; r.err == nil {
		r.err = err
	}
}

func (r *wordReader) failSyntax(problem string) {
	if r.err == nil {
		r.fail(pgerr.New(codes.Syntax, `%s in %s: "%s"`, problem, r.of, r.text))
	}
}

// skipSpace reports whether anything follows.
func (r *wordReader) skipSpace() bool {
	r.rest = strings.TrimLeftFunc(r.rest, ctype.IsSpace)
	return r.rest != ""
}

func (r *wordReader) take(prefix string) (found bool) {
	r.rest, found = strings.CutPrefix(r.rest, prefix)
	return found
}

// word reads one in quotes, or else one that ends before a space or one of ends. Its first character never ends it.
func (r *wordReader) word(ends string) string {
	quoted := r.take("'")
	if quoted {
		if at := strings.IndexByte(r.rest, '\''); at > 0 && !strings.HasPrefix(r.rest[at:], "''") && strings.IndexByte(r.rest[:at], '\\') < 0 {
			word := r.rest[:at]
			r.rest = r.rest[at+1:]
			return word
		}
	}
	var word []byte
	for {
		c, size := utf8.DecodeRuneInString(r.rest)
		switch {
		case !quoted && (size == 0 || len(word) > 0 && (ctype.IsSpace(c) || among(c, ends))):
			return string(word)
		case quoted && r.take("''"):
			word = append(word, '\'')
			continue
		case quoted && (size == 0 || r.take("'")):
			if size == 0 || len(word) == 0 {
				r.failSyntax("syntax error")
			}
			return string(word)
		case r.take(`\`):
			if _, size = utf8.DecodeRuneInString(r.rest); size == 0 {
				r.fail(pgerr.New(codes.Syntax, `there is no escaped character: "%s"`, r.text))
				return ""
			}
		}
		word, r.rest = append(word, r.rest[:size]...), r.rest[size:]
	}
}

// number reads digits. One that is too large is the largest.
func (r *wordReader) number() (n int64, found bool) {
	rest := strings.TrimLeftFunc(r.rest, ctype.IsDigit)
	digits := r.rest[:len(r.rest)-len(rest)]
	if r.rest = rest; digits == "" {
		return 0, false
	}
	n, _ = strconv.ParseInt(digits, 10, 64)
	return n, true
}

// positions reads what follows a lexeme's colon.
func (r *wordReader) positions() (positions []Position) {
	for more := true; more; more = r.take(",") {
		n, found := r.number()
		p := Position(min(int32(n), maxPlace)) & maxPlace // Postgres lets a number overflow.
		if !found {
			r.failSyntax("syntax error")
		} else if p == 0 {
			r.failSyntax("wrong position info")
		}
		for r.rest != "" && r.rest[0] != ',' {
			c, _ := utf8.DecodeRuneInString(r.rest)
			w, isWeight := ParseWeight(r.rest[0])
			if c == '*' {
				w, isWeight = ParseWeight('A')
			}
			switch {
			case ctype.IsSpace(c):
				return append(positions, p)
			case isWeight && p.Weight() == 0:
				p = p.Weighted(w)
			case !ctype.IsDigit(c):
				r.failSyntax("syntax error")
				return nil
			}
			r.rest = r.rest[1:]
		}
		positions = append(positions, p)
	}
	return positions
}
