package textsearch

import (
	"strconv"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
)

// Operator is the kind of a query's node, numbered as in the binary form.
type Operator uint8

// The kinds of node.
const (
	Operand Operator = iota
	Not
	And
	Or
	Phrase
)

// MaxDistance is the largest of a Phrase.
const MaxDistance = 1 << 14

// Query is a node of a tsquery. The empty query is nil.
type Query struct {
	Op Operator
	// Not has only Right.
	Left, Right *Query
	Distance    int16

	Word   string
	Prefix bool
	// Weights has a bit for each Weight that the operand is limited to.
	Weights uint8

	// below is the length of the longest way down from the node.
	below int
}

// Join applies an operator. An empty operand leaves the other by itself.
func Join(op Operator, left, right *Query, distance int16) (*Query, error) {
	switch {
	case right == nil:
		return left, nil
	case left == nil && op != Not:
		return right, nil
	}
	q := &Query{Op: op, Left: left, Right: right, Distance: distance, below: right.below + 1}
	if left != nil {
		q.below = max(q.below, left.below+1)
	}
	if q.below > maxDepth {
		return nil, errTooDeep
	}
	return q, nil
}

// CheckDistance fails unless a Phrase can have that distance.
func CheckDistance(distance int64) error {
	if distance < 0 || distance > MaxDistance {
		return pgerr.New(codes.InvalidParameterValue, "distance in phrase operator must be an integer value between zero and %d inclusive", MaxDistance)
	}
	return nil
}

// Nodes lists them in the order in which Postgres stores them: an operator, its right side, and then its left.
func (q *Query) Nodes() []*Query { return q.appendNodes(nil) }

func (q *Query) appendNodes(nodes []*Query) []*Query {
	for ; q != nil; q = q.Left {
		nodes = q.Right.appendNodes(append(nodes, q))
	}
	return nodes
}

func (q *Query) operands() (operands []*Query) {
	for _, node := range q.Nodes() {
		if node.Op == Operand {
			operands = append(operands, node)
		}
	}
	return operands
}

// Words is the set of those that the query mentions.
func (q *Query) Words() map[string]bool {
	words := map[string]bool{}
	for _, operand := range q.operands() {
		words[operand.Word] = true
	}
	return words
}

func (q *Query) names(word string) bool {
	return word == q.Word || q.Prefix && strings.HasPrefix(word, q.Word)
}

func (q *Query) allows(p Position) bool { return q.Weights == 0 || q.Weights>>p.Weight()&1 != 0 }

// binding is how tightly each kind of node holds together.
var binding = [...]int{Or: 1, And: 2, Phrase: 3, Not: 4, Operand: 5}

// String spells the query as Postgres prints it, which does not show how a run of & or | is grouped.
func (q *Query) String() string { return string(q.appendText(nil, 0, false)) }

// Exact spells the query so that ParseQuery gives the same tree again.
func (q *Query) Exact() string { return string(q.appendText(nil, 0, true)) }

// appendText puts parentheses around a node that binds less than least.
func (q *Query) appendText(dst []byte, least int, exact bool) []byte {
	if q == nil {
		return dst
	}
	own := binding[q.Op]
	switch {
	case own < least:
		return append(q.appendText(append(dst, "( "...), 0, exact), " )"...)
	case q.Op == Operand:
		return q.appendOperand(dst)
	case q.Op == Not && exact: // A long run of negations is refused, unless each has its parentheses.
		return q.Right.appendText(append(dst, '!'), own+btoi(q.Right.Op == Not && q.Right.Right.Op == Not), exact)
	case q.Op == Not:
		return q.Right.appendText(append(dst, '!'), own, exact)
	}
	symbol := [...]string{And: "&", Or: "|", Phrase: "<->"}[q.Op]
	if q.Op == Phrase && q.Distance != 1 {
		symbol = "<" + strconv.Itoa(int(q.Distance)) + ">"
	}
	dst = append(q.Left.appendText(dst, own, exact), " "+symbol+" "...)
	return q.Right.appendText(dst, own+btoi(exact || q.Op == Phrase), exact)
}

func btoi(b bool) int {
	if b {
		return 1
	}
	return 0
}

func (q *Query) appendOperand(dst []byte) []byte {
	if dst = appendQuoted(dst, q.Word); q.Prefix || q.Weights != 0 {
		dst = append(dst, ':')
	}
	if q.Prefix {
		dst = append(dst, '*')
	}
	for w := len(weightLetters) - 1; w >= 0; w-- {
		if q.Weights>>w&1 != 0 {
			dst = append(dst, weightLetters[w])
		}
	}
	return dst
}

// Indexable returns the part of the query that has no negation, as querytree does. It is nil if that rules out nothing.
func (q *Query) Indexable() *Query {
	switch q.Op {
	case Operand:
		return q
	case Not:
		return nil
	}
	left, right := q.Left.Indexable(), q.Right.Indexable()
	if q.Op == Or && (left == nil || right == nil) {
		return nil
	}
	part, _ := Join(q.Op, left, right, q.Distance) // It is no deeper than q.
	return part
}
