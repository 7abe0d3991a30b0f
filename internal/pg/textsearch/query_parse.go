package textsearch

import (
	"context"
	"strings"
	"unicode/utf8"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/ctype"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
)

const operatorCharacters = "!&|()<"

// piece is a part of a query from which the stop words are gone. It remembers how many stood at its ends,
// since they widen the phrases around it. If nothing is left, both numbers are its whole width.
type piece struct {
	query         *Query
	before, after int
}

// queryReader builds a query. operand turns a word as it was written into a piece.
type queryReader struct {
	wordReader
	operand      func(written Query) piece
	depth, bytes int
}

func newQueryReader(text string) *queryReader {
	return &queryReader{wordReader: wordReader{text: text, rest: text, of: "tsquery"}}
}

func (r *queryReader) finish(p piece) (*Query, error) {
	if r.err != nil {
		return nil, r.err
	}
	return p.query, nil
}

// ParseQuery is the input function of tsquery.
func ParseQuery(text string) (*Query, error) {
	r := newQueryReader(text)
	r.operand = r.literal
	return r.whole()
}

// Query is to_tsquery.
func (c Config) Query(ctx context.Context, text string) (*Query, error) {
	return c.queryReader(ctx, text, Phrase).whole()
}

// PlainQuery joins all the words of a text by And or by Phrase.
func (c Config) PlainQuery(ctx context.Context, text string, op Operator) (*Query, error) {
	r := c.queryReader(ctx, text, op)
	return r.finish(r.operand(Query{Word: text}))
}

// queryReader joins the lexemes of one written word by op.
func (c Config) queryReader(ctx context.Context, text string, op Operator) *queryReader {
	r := newQueryReader(text)
	r.operand = func(written Query) (p piece) {
		last := 0
		_, err := c.read(ctx, written.Word, 0, func(o occurrence) {
			if written.Word = o.lexeme; last == 0 {
				p = r.literal(written)
			} else if o.place == last {
				r.fail(pgerr.Unsupported("a text search query of more than %d words", maxPlace))
			} else {
				p = r.join(op, p, r.literal(written), o.place-last)
			}
			last = o.place
		})
		if err != nil {
			r.fail(err)
		}
		return p
	}
	return r
}

func (r *queryReader) literal(written Query) piece {
	switch {
	case r.err != nil:
		return piece{}
	case len(written.Word) > MaxLexeme:
		r.fail(pgerr.New(codes.ProgramLimitExceeded, `word is too long in tsquery: "%s"`, r.text))
	case r.bytes >= maxBytes:
		r.fail(pgerr.New(codes.ProgramLimitExceeded, `value is too big in tsquery: "%s"`, r.text))
	}
	r.bytes += len(written.Word) + 1
	return piece{query: &written}
}

func (r *queryReader) join(op Operator, left, right piece, distance int) (p piece) {
	gap := left.after + distance + right.before
	switch {
	case op == Not, op != Phrase && left.query == nil && right.query != nil:
		p, gap = right, 0
	case op != Phrase && left.query != nil && right.query == nil:
		p, gap = left, 0
	case op != Phrase:
		if gap = 0; left.query == nil {
			p.before = max(left.before, right.before)
			p.after = p.before
		}
	default:
		if p.before, p.after = left.before, right.after; left.query == nil {
			p.before = gap
		}
		if right.query == nil {
			p.after = gap
		}
		if gap > MaxDistance && left.query != nil && right.query != nil {
			r.fail(pgerr.Unsupported("a phrase whose stop words widen it beyond %d", MaxDistance))
		}
	}
	var err error
	if p.query, err = Join(op, left.query, right.query, int16(gap)); err != nil {
		r.fail(err)
	}
	return p
}

func (r *queryReader) whole() (*Query, error) {
	if !r.skipSpace() {
		return nil, nil
	}
	p := r.operation(Or, 0)
	if r.skipSpace() {
		r.failSyntax("syntax error")
	}
	return r.finish(p)
}

// operation reads a run of one binary operator. pending counts those outside it that wait for their right side.
func (r *queryReader) operation(op Operator, pending int) piece {
	side := func(pending int) piece {
		if op == Phrase {
			return r.negation(pending)
		}
		return r.operation([...]Operator{Or: And, And: Phrase}[op], pending)
	}
	p := side(pending)
	for distance, found := r.operator(op); found; distance, found = r.operator(op) {
		p = r.join(op, p, side(pending+1), distance)
	}
	return p
}

func (r *queryReader) operator(op Operator) (distance int, found bool) {
	switch r.skipSpace(); {
	case op == Or:
		return 0, r.take("|")
	case op == And:
		return 0, r.take("&")
	case !r.take("<"):
		return 0, false
	}
	n, found := int64(1), r.take("-")
	if !found {
		n, found = r.number()
	}
	if err := CheckDistance(n); err != nil {
		r.fail(err)
	} else if !found || !r.take(">") || r.rest == "" {
		r.failSyntax("syntax error")
	}
	return int(n), r.err == nil
}

func (r *queryReader) negation(pending int) piece {
	switch {
	case !r.skipSpace():
		r.failSyntax("no operand")
	case r.take("!"):
		return r.negate(pending, r.negation)
	case r.take("("):
		return r.group()
	case among(rune(r.rest[0]), operatorCharacters+":"):
		r.failSyntax("syntax error")
	default:
		return r.operand(r.written())
	}
	return piece{}
}

func (r *queryReader) group() piece {
	if r.depth++; r.depth > maxDepth {
		r.fail(errTooDeep)
	}
	p := r.operation(Or, 0)
	if r.depth--; !r.take(")") {
		r.failSyntax("syntax error")
	}
	return p
}

// written reads a word with its weights and its star.
func (r *queryReader) written() Query {
	q := Query{Word: r.word(operatorCharacters + ":")}
	for more := r.take(":"); more && r.rest != ""; {
		if w, isWeight := ParseWeight(r.rest[0]); isWeight {
			q.Weights, r.rest = q.Weights|1<<w, r.rest[1:]
		} else if more = r.take("*"); more {
			q.Prefix = true
		}
	}
	return q
}

// WebQuery is websearch_to_tsquery: words, quoted phrases, "or" and a minus.
func (c Config) WebQuery(ctx context.Context, text string) (*Query, error) {
	r := c.queryReader(ctx, text, Phrase)
	p := r.webConjunction(0)
	for r.takeOr() {
		p = r.join(Or, p, r.webConjunction(1), 0)
	}
	return r.finish(p)
}

// skipIgnored passes spaces and the operators of tsquery, and reports whether anything follows.
func (r *queryReader) skipIgnored() bool {
	r.rest = strings.TrimLeftFunc(r.rest, func(c rune) bool { return ctype.IsSpace(c) || among(c, operatorCharacters) })
	return r.rest != ""
}

func (r *queryReader) atOr() bool {
	if len(r.rest) <= len("or") || !strings.EqualFold(r.rest[:2], "or") {
		return false
	}
	c, size := utf8.DecodeRuneInString(r.rest[2:])
	return !ctype.IsAlnum(c) && !among(c, "-_") && strings.TrimLeftFunc(r.rest[2+size:], ctype.IsSpace) != ""
}

func (r *queryReader) takeOr() bool { return r.atOr() && r.take(r.rest[:2]) }

func (r *queryReader) webConjunction(pending int) piece {
	p := r.webOperand(pending)
	for r.skipIgnored() && !r.atOr() {
		p = r.join(And, p, r.webOperand(pending+1), 0)
	}
	return p
}

func (r *queryReader) webOperand(pending int) piece {
	var word string
	switch {
	case !r.skipIgnored():
		return piece{}
	case r.take("-"):
		return r.negate(pending, r.webOperand)
	case r.take(`"`):
		word, r.rest, _ = strings.Cut(r.rest, `"`)
	default:
		_, first := utf8.DecodeRuneInString(r.rest)
		length := strings.IndexFunc(r.rest[first:], func(c rune) bool { return ctype.IsSpace(c) || among(c, operatorCharacters+`":`) })
		if word = r.rest; length >= 0 {
			word = r.rest[:first+length]
		}
		r.rest = r.rest[len(word):]
	}
	return r.operand(Query{Word: word})
}

// negate applies Not to what operand reads. Postgres has room for only so many operators that wait.
func (r *queryReader) negate(pending int, operand func(pending int) piece) piece {
	const maxPending = 32
	if pending >= maxPending {
		r.fail(pgerr.New(codes.Internal, "tsquery stack too small"))
	}
	return r.join(Not, piece{}, operand(pending+1), 0)
}
