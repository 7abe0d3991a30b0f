// Package jsonpath parses, prints and evaluates SQL/JSON path expressions.
package jsonpath

import (
	"math"
	"strconv"
	"strings"

	"github.com/yoda-proxy/yoda/internal/pg/jsonval"
	"github.com/yoda-proxy/yoda/internal/pg/pgregex"
)

// Path is a parsed path expression.
type Path struct {
	strict bool
	root   *expr
}

// op is what an expression does. Operators are named as they are written.
type op string

const (
	opLiteral    op = "literal"
	opVariable   op = "variable"
	opRoot       op = "$"
	opCurrent    op = "@"
	opLast       op = "last"
	opAnd        op = "&&"
	opOr         op = "||"
	opNot        op = "!"
	opExists     op = "exists"
	opIsUnknown  op = "is unknown"
	opStartsWith op = "starts with"
	opLikeRegex  op = "like_regex"
)

// The precedences of operators, from the loosest.
const (
	precOr = iota + 1
	precAnd
	precCompare
	precAdd
	precMultiply
	precSign
	precAtom
)

var binaryPrecedence = map[op]int{
	opOr: precOr, opAnd: precAnd, opStartsWith: precCompare,
	"==": precCompare, "!=": precCompare, "<": precCompare, "<=": precCompare, ">": precCompare, ">=": precCompare,
	"+": precAdd, "-": precAdd, "*": precMultiply, "/": precMultiply, "%": precMultiply,
}

// expr yields a sequence of items, each of which goes through the steps.
type expr struct {
	op          op
	left, right *expr // a unary operator has only left
	// text is a literal's JSON, a variable's name, or like_regex's pattern.
	text  string
	flags string
	regex *pgregex.Regexp
	steps []step
}

type stepKind uint8

const (
	stepKey stepKind = iota
	stepAnyKey
	stepAnyElement
	stepSubscripts
	stepDescend
	stepFilter
	stepMethod
)

// lastLevel is the word last in .**{...}.
const lastLevel = math.MaxInt

type step struct {
	kind       stepKind
	name       string // of a key or method
	subscripts []subscript
	// operand is a filter's condition or a method's argument.
	operand            *expr
	minLevel, maxLevel int
}

// subscript is one index, or a range if it has a to.
type subscript struct{ from, to *expr }

func (e *expr) precedence() int {
	switch {
	case e.right != nil:
		return binaryPrecedence[e.op]
	case e.op == "+" || e.op == "-":
		return precSign
	}
	return precAtom
}

// isCondition reports whether e's operator gives true, false or unknown.
func (e *expr) isCondition() bool {
	return e.precedence() <= precCompare || e.op == opNot || e.op == opExists || e.op == opIsUnknown || e.op == opLikeRegex
}

// isPredicate tells the two things apart that the grammar does not mix: predicates and values.
func (e *expr) isPredicate() bool { return e.isCondition() && len(e.steps) == 0 }

func (e *expr) isNumber() bool {
	return e.op == opLiteral && jsonval.Doc(e.text).Kind() == jsonval.Number
}

// String spells the path as Postgres prints it.
func (p *Path) String() string {
	if p.strict {
		return "strict " + p.root.format(true)
	}
	return p.root.format(true)
}

func quote(text string) string { return string(jsonval.AppendString(nil, text)) }

// format puts an operator in parentheses if asked to, or if steps follow it. Inside another
// expression Postgres 15 omits the latter, but text that is printed so means something else when read back.
func (e *expr) format(parenthesize bool) string {
	operand := func(child *expr) string { return child.format(child.precedence() <= e.precedence()) }
	text, isOperator := string(e.op), false
	switch {
	case e.op == opLiteral:
		text = e.text
	case e.op == opVariable:
		text = "$" + quote(e.text)
	case e.op == opNot:
		text = "!(" + e.left.format(false) + ")"
	case e.op == opExists:
		text = "exists (" + e.left.format(false) + ")"
	case e.op == opIsUnknown:
		text = "(" + e.left.format(false) + ") is unknown"
	case e.op == opLikeRegex:
		if text, isOperator = operand(e.left)+" like_regex "+quote(e.text), true; e.flags != "" {
			text += " flag " + quote(e.flags)
		}
	case e.right != nil:
		text, isOperator = operand(e.left)+" "+text+" "+operand(e.right), true
	case e.left != nil:
		text, isOperator = text+operand(e.left), true
	}
	if isOperator && parenthesize || len(e.steps) > 0 && (isOperator || e.isNumber()) {
		text = "(" + text + ")"
	}
	for _, s := range e.steps {
		text += s.format()
	}
	return text
}

func (s step) format() string {
	switch s.kind {
	case stepKey:
		return "." + quote(s.name)
	case stepAnyKey:
		return ".*"
	case stepAnyElement:
		return "[*]"
	case stepDescend:
		return ".**" + s.formatLevels()
	case stepFilter:
		return "?(" + s.operand.format(false) + ")"
	case stepMethod:
		if s.operand != nil {
			return "." + s.name + "(" + s.operand.format(false) + ")"
		}
		return "." + s.name + "()"
	}
	texts := make([]string, len(s.subscripts))
	for i, sub := range s.subscripts {
		if texts[i] = sub.from.format(false); sub.to != nil {
			texts[i] += " to " + sub.to.format(false)
		}
	}
	return "[" + strings.Join(texts, ",") + "]"
}

func (s step) formatLevels() string {
	level := func(n int) string {
		if n == lastLevel {
			return "last"
		}
		return strconv.Itoa(n)
	}
	switch {
	case s.minLevel == 0 && s.maxLevel == lastLevel:
		return ""
	case s.minLevel == s.maxLevel:
		return "{" + level(s.minLevel) + "}"
	}
	return "{" + level(s.minLevel) + " to " + level(s.maxLevel) + "}"
}
