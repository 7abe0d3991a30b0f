package jsonpath

import (
	"strings"

	"github.com/yoda-proxy/yoda/internal/pg/jsonval"
)

// truth is ordered so that && is the minimum and || the maximum.
type truth uint8

const (
	no truth = iota
	unknown
	yes
)

func truthOf(holds bool) truth {
	if holds {
		return yes
	}
	return no
}

// test evaluates a condition. Errors in the data make it unknown.
func (s scope) test(e *expr) (result truth, err error) {
	switch e.op {
	case opAnd, opOr:
		return s.connect(e)
	case opNot:
		result, err = s.test(e.left)
		return yes - result, err
	case opIsUnknown:
		result, err = s.test(e.left)
		return truthOf(result == unknown), err
	case opExists:
		var found bool
		found, err = s.exists(e.left)
		result = truthOf(found)
	default:
		result, err = s.anyPair(e)
	}
	if Suppressible(err) {
		return unknown, nil
	}
	return result, err
}

func (s scope) connect(e *expr) (truth, error) {
	left, err := s.test(e.left)
	if decisive := truthOf(e.op == opOr); err != nil || left == decisive {
		return left, err
	}
	right, err := s.test(e.right)
	if e.op == opOr {
		return max(left, right), err
	}
	return min(left, right), err
}

// anyPair looks for operands that satisfy e. In lax mode one such pair decides; in strict mode one unknown does.
func (s scope) anyPair(e *expr) (result truth, err error) {
	lefts, err := s.operands(e.left)
	rights := []jsonval.Doc{""}
	switch {
	case err != nil:
	case e.op == opStartsWith:
		rights, err = s.collect(e.right)
	case e.right != nil:
		rights, err = s.operands(e.right)
	}
	if err != nil {
		return unknown, err
	}
	for _, left := range lefts {
		for _, right := range rights {
			pair, err := s.testPair(e, left, right)
			if err != nil || s.lax && pair == yes || !s.lax && pair == unknown {
				return pair, err
			}
			result = max(result, pair)
		}
	}
	return result, nil
}

func (s scope) testPair(e *expr, left, right jsonval.Doc) (truth, error) {
	switch isString := left.Kind() == jsonval.String; {
	case e.op == opLikeRegex && isString:
		found, err := e.regex.Matches(s.ctx, left.Unquote())
		return truthOf(found), err
	case e.op == opStartsWith && isString && right.Kind() == jsonval.String:
		return truthOf(strings.HasPrefix(left.Unquote(), right.Unquote())), nil
	case e.op == opLikeRegex || e.op == opStartsWith:
		return unknown, nil
	}
	return compare(e.op, left, right), nil
}

func compare(operator op, left, right jsonval.Doc) truth {
	var order int
	switch kind := left.Kind(); {
	case kind != right.Kind() && (kind == jsonval.Null || right.Kind() == jsonval.Null):
		return truthOf(operator == "!=")
	case kind != right.Kind() || !left.IsScalar():
		return unknown
	case kind == jsonval.Number:
		order = numberOf(left).Cmp(numberOf(right))
	default: // false sorts before true as text, too
		order = strings.Compare(left.Unquote(), right.Unquote())
	}
	if operator == "!=" {
		return truthOf(order != 0)
	}
	return truthOf(strings.IndexByte(string(operator), "<=>"[order+1]) >= 0)
}
