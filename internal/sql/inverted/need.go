package inverted

import (
	"slices"
	"strings"

	"github.com/yoda-proxy/yoda/internal/pg/jsonval"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/pg/textsearch"
)

// Need is what a row must have to pass a condition: all the entries of at least one of these lists.
type Need [][]Entry

// Anything is the need of a condition that entries cannot help with.
var Anything = Need{nil}

func anyOf(entries []Entry) Need { return slices.Collect(slices.Chunk(entries, 1)) }

// Question gives the Need of an operator, from its other operand. That is not NULL.
type Question func(root Entry, t pgtypes.Type, operand pgtypes.Value) (Need, error)

// EqualsAny is the operator "= ANY".
const EqualsAny = "= ANY"

// Question returns nil for an operator that entries of this kind cannot help with. The indexed value is on its left.
func (k Kind) Question(operator string) Question { return questions[k][operator] }

var questions = map[Kind]map[string]Question{
	Whole:    {"=": Whole.hasAll, EqualsAny: hasAnyElement},
	Elements: {"=": Elements.hasAll, "@>": hasElements, "&&": hasAnyElement, "<@": hasOnlyElements},
	Document: {"=": hasLeaves, "@>": hasLeaves, "?": hasName, "?|": hasNames(anyOf), "?&": hasNames(allOf)},
	Pairs:    {"@>": Pairs.hasAll, "?": hasName, "?|": hasNames(anyOf), "?&": hasNames(allOf)},
	Words:    {"@@": hasWords, "@@@": hasWords},
	Trigrams: {"=": Trigrams.hasAll, "~~": hasPattern, "~~*": hasPattern},
}

// Commuted is the operator that gives the same with the operands swapped. It is empty if there is none.
func Commuted(operator string) string {
	return map[string]string{"=": "=", "&&": "&&", "@@": "@@", "@@@": "@@@", "@>": "<@", "<@": "@>"}[operator]
}

func allOf(entries []Entry) Need { return Need{entries} }

func (k Kind) hasAll(root Entry, t pgtypes.Type, v pgtypes.Value) (Need, error) {
	entries, err := k.Append(nil, root, t, v)
	return allOf(entries), err
}

func hasElements(root Entry, t pgtypes.Type, v pgtypes.Value) (Need, error) {
	array, err := pgtypes.UnpackArray(t, v)
	return allOf(appendElements(nil, root, t, array)), err
}

func hasAnyElement(root Entry, t pgtypes.Type, v pgtypes.Value) (Need, error) {
	array, err := pgtypes.UnpackArray(t, v)
	return anyOf(appendElements(nil, root, t, array)), err
}

// hasOnlyElements also finds the empty arrays, whose entry is the root.
func hasOnlyElements(root Entry, t pgtypes.Type, v pgtypes.Value) (Need, error) {
	need, err := hasAnyElement(root, t, v)
	return append(need, []Entry{root}), err
}

func hasLeaves(root Entry, _ pgtypes.Type, v pgtypes.Value) (Need, error) {
	return allOf(appendLeaves(nil, root, jsonval.Doc(v.Text()))), nil
}

func hasName(root Entry, _ pgtypes.Type, v pgtypes.Value) (Need, error) {
	return Need{{root.named(v.Text())}}, nil
}

func hasNames(combine func([]Entry) Need) Question {
	return func(root Entry, t pgtypes.Type, v pgtypes.Value) (Need, error) {
		array, err := pgtypes.UnpackArray(t, v)
		var entries []Entry
		for _, name := range array.Elems {
			if !name.IsNull() {
				entries = append(entries, root.named(name.Text()))
			}
		}
		return combine(entries), err
	}
}

func hasWords(root Entry, _ pgtypes.Type, v pgtypes.Value) (Need, error) {
	query, err := pgtypes.UnpackQuery(v)
	if query == nil {
		return nil, err
	}
	return wordsOf(root, query), nil
}

func wordsOf(root Entry, q *textsearch.Query) (need Need) {
	switch start, isLong := startOf(q.Word); {
	case q.Op == textsearch.Operand && !q.Prefix:
		return Need{{root.with(q.Word)}}
	case q.Op == textsearch.Operand && isLong:
		return Need{{root.named(start)}}
	case q.Op == textsearch.Operand, q.Op == textsearch.Not:
		return Anything
	}
	const mostLists = 64
	left, right := wordsOf(root, q.Left), wordsOf(root, q.Right)
	if q.Op == textsearch.Or {
		return slices.Concat(left, right)
	} else if len(left)*len(right) > mostLists {
		return left
	}
	for _, a := range left {
		for _, b := range right {
			need = append(need, slices.Concat(a, b))
		}
	}
	return need
}

// hasPattern needs the stretches of a LIKE pattern that have no wildcard.
func hasPattern(root Entry, _ pgtypes.Type, v pgtypes.Value) (Need, error) {
	var entries []Entry
	for stretch := range strings.FieldsFuncSeq(v.Text(), func(c rune) bool { return strings.ContainsRune(`%_\`, c) }) {
		entries = appendTrigrams(entries, root, stretch)
	}
	return allOf(entries), nil
}
