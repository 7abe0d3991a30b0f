package plpgsql

import (
	"cmp"
	"slices"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
)

// token is one token of the body. The last is empty.
type token struct {
	kind  pg.Token
	start int
	// word is a keyword or unquoted name in lower case, or a symbol. name is set for whatever can name a variable.
	word, name string
	text       string
	line       int
}

func scan(body string) ([]token, error) {
	scanned, err := parse.Tokens(body)
	if err != nil {
		return nil, err
	}
	tokens, line, counted := make([]token, 0, len(scanned)+1), 1, 0
	for _, raw := range scanned {
		t := token{kind: raw.Token, start: int(raw.Start), text: body[raw.Start:max(raw.Start, raw.End)]}
		line, counted = line+strings.Count(body[counted:t.start], "\n"), t.start
		switch t.line = line; {
		case raw.Token == pg.Token_IDENT && strings.HasPrefix(t.text, `"`):
			t.name = pgtypes.TruncateName(strings.ReplaceAll(t.text[1:len(t.text)-1], `""`, `"`))
		case raw.Token == pg.Token_IDENT, raw.Token == pg.Token_PARAM, raw.KeywordKind != pg.KeywordKind_NO_KEYWORD:
			t.word = strings.Map(lowerASCII, t.text)
			if !slices.Contains(reserved, t.word) {
				t.name = pgtypes.TruncateName(t.word)
			}
		case raw.Token != pg.Token_SCONST:
			t.word = t.text
		}
		tokens = append(tokens, t)
	}
	return append(tokens, token{start: len(body), line: line}), nil
}

// reserved words cannot name a variable unless they are quoted.
var reserved = strings.Fields("all begin by case declare else end execute for foreach from if in into loop not null or strict then to using when while")

func lowerASCII(r rune) rune {
	if r >= 'A' && r <= 'Z' {
		return r + 'a' - 'A'
	}
	return r
}

// failure carries the first error up to Parse, since nothing can go on after one.
type failure struct{ err error }

func fail(code codes.Code, format string, args ...any) {
	panic(failure{pgerr.New(code, format, args...)})
}

func must[T any](value T, err error) T {
	if err != nil {
		bare := *pgerr.From(err)
		bare.Offset = 0
		panic(failure{&bare})
	}
	return value
}

func (p *parser) peek() token { return p.ahead(0) }

func (p *parser) ahead(n int) token { return p.tokens[min(p.at+n, len(p.tokens)-1)] }

func (p *parser) atEnd() bool { return p.at == len(p.tokens)-1 }

func (p *parser) next() token {
	if p.atEnd() {
		p.unexpected("unexpected end of function definition")
	}
	p.at++
	return p.tokens[p.at-1]
}

func (p *parser) sees(words ...string) bool { return slices.Contains(words, p.peek().word) }

// takes skips the next token if it is one of the words.
func (p *parser) takes(words ...string) bool {
	if !p.sees(words...) {
		return false
	}
	p.at++
	return true
}

// expect skips a sequence of words.
func (p *parser) expect(words ...string) {
	for _, word := range words {
		if !p.takes(word) {
			p.unexpected("syntax error")
		}
	}
}

func (p *parser) unexpected(what string) {
	if p.atEnd() {
		fail(codes.Syntax, "%s at end of input", what)
	}
	fail(codes.Syntax, `%s at or near "%s"`, what, p.peek().text)
}

func (p *parser) name() string {
	if p.peek().name == "" {
		p.unexpected("syntax error")
	}
	return p.next().name
}

// dotted returns the parts of the dotted name that comes next, and its length in tokens.
func (p *parser) dotted() (names []string, length int) {
	for p.ahead(length).name != "" || length > 0 && slices.Contains(reserved, p.ahead(length).word) {
		names = append(names, cmp.Or(p.ahead(length).name, p.ahead(length).word))
		if length += 2; p.ahead(length-1).word != "." {
			break
		}
	}
	return names, max(length-1, 0)
}

func (p *parser) stringLiteral() string {
	if p.peek().kind != pg.Token_SCONST {
		p.unexpected("syntax error")
	}
	return must(parse.Expr(p.next().text)).GetAConst().GetSval().GetSval()
}

// textUntil takes the text before the first of some words that is outside brackets.
func (p *parser) textUntil(ends ...string) string {
	start := p.at
	for depth := 0; depth > 0 || !p.sees(ends...); p.at++ {
		switch {
		case p.sees("(", "["):
			depth++
		case p.sees(")", "]") && depth > 0:
			depth--
		case p.sees(")", "]"), depth > 0 && (p.sees(";") || p.atEnd()):
			p.unexpected("mismatched parentheses")
		case p.sees(";") || p.atEnd():
			fail(codes.Syntax, `missing "%s" at end of SQL expression`, strings.ToUpper(ends[0]))
		}
	}
	if p.at == start {
		p.unexpected("missing expression")
	}
	return p.text(start, p.at)
}

// text is the body from one token up to another.
func (p *parser) text(from, to int) string {
	return strings.TrimRight(p.body[p.tokens[from].start:p.tokens[to].start], " \t\r\n\f")
}

func (p *parser) sql(written, statement string) *SQL {
	p.function.Queries++
	return &SQL{ID: p.function.Queries - 1, Text: written, Statement: must(parse.One(statement)), Scope: p.scope}
}

func (p *parser) expressionOf(text string) *SQL {
	e := p.sql(text, "SELECT "+text)
	if query := e.Statement.Node.GetSelectStmt(); query.IntoClause != nil || query.Larg != nil {
		fail(codes.Syntax, `syntax error in expression "%s"`, text)
	}
	return e
}

func (p *parser) expression(ends ...string) *SQL { return p.expressionOf(p.textUntil(ends...)) }

// expressions reads a list with commas.
func (p *parser) expressions(ends ...string) (list []*SQL) {
	for more := true; more; more = p.takes(",") {
		list = append(list, p.expression(append(ends, ",")...))
	}
	return list
}

func (p *parser) query(ends ...string) *SQL {
	text := p.textUntil(ends...)
	return p.sql(text, text)
}
