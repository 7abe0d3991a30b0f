package parse

import (
	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
)

// maxDepth bounds the depth of a syntax tree. pg_query serialises its trees by recursion in C, with no stack
// check, and a chain of some 25,000 operators kills the process.
const maxDepth = 4000

// nesting is the inside of one pair of brackets, or of one CASE.
type nesting struct {
	isCase bool
	// spine counts joins and set operations, which nest whatever lies between them.
	spine int
	// chain counts the current list item's operators and keywords, and inner is its deepest bracket.
	chain, inner int
	deepestItem  int
	openBetweens int
}

func (n *nesting) endItem() {
	n.deepestItem = max(n.deepestItem, n.chain+n.inner)
	n.chain, n.inner = 0, 0
}

func (n *nesting) depth() int { return n.spine + max(n.deepestItem, n.chain+n.inner) }

// checkDepth refuses text whose tree could be deeper than maxDepth. Its estimate is never too low, and
// does not grow with the flat things: lists, statements, WHEN branches, and runs of AND and OR.
func checkDepth(tokens []*pg.ScanToken) error {
	stack := []nesting{{}}
	previous := pg.Token_NUL
	for _, token := range tokens {
		top, kind := &stack[len(stack)-1], token.Token
		if token.KeywordKind != pg.KeywordKind_NO_KEYWORD && (previous == pg.Token_ASCII_46 || previous == pg.Token_AS) {
			kind = pg.Token_IDENT // Any keyword can name a column here.
		}
		previous = kind
		switch kind {
		case pg.Token_IDENT, pg.Token_ICONST, pg.Token_FCONST, pg.Token_SCONST, pg.Token_PARAM:
		case pg.Token_ASCII_40, pg.Token_ASCII_91, pg.Token_CASE:
			stack = append(stack, nesting{isCase: kind == pg.Token_CASE})
		case pg.Token_ASCII_41, pg.Token_ASCII_93, pg.Token_END_P:
			// CASE and END can also be bare column labels, so a bracket closes any CASE left open inside it.
			for closed := false; !closed && len(stack) > 1; {
				inner := stack[len(stack)-1]
				if kind == pg.Token_END_P && !inner.isCase {
					break
				}
				closed = inner.isCase == (kind == pg.Token_END_P)
				stack = stack[:len(stack)-1]
				outer := &stack[len(stack)-1]
				outer.inner = max(outer.inner, inner.depth()+1)
			}
		case pg.Token_ASCII_59:
			if len(stack) == 1 {
				*top = nesting{}
			}
		case pg.Token_ASCII_44, pg.Token_OR, pg.Token_WHEN:
			top.endItem()
		case pg.Token_BETWEEN:
			top.openBetweens++
			top.chain++
		case pg.Token_AND:
			if top.openBetweens > 0 {
				top.openBetweens--
			} else {
				top.endItem()
			}
		case pg.Token_UNION, pg.Token_INTERSECT, pg.Token_EXCEPT, pg.Token_JOIN:
			top.spine++
			top.endItem()
		default:
			top.chain++
		}
		if len(stack)+stack[len(stack)-1].depth() > maxDepth {
			return tooDeep()
		}
	}
	return nil
}

func tooDeep() error {
	return pgerr.New(codes.StatementTooComplex, "stack depth limit exceeded").
		WithHint("A statement can nest or chain at most %d operators, joins and set operations.", maxDepth)
}
