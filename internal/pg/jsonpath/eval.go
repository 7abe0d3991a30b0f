package jsonpath

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/decimal"
	"github.com/yoda-proxy/yoda/internal/pg/jsonval"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
)

// The SQL/JSON error codes.
const (
	invalidSubscript  codes.Code = "22033"
	nonNumericItem    codes.Code = "22036"
	singletonRequired codes.Code = "22038"
	arrayNotFound     codes.Code = "22039"
	memberNotFound    codes.Code = "2203A"
	numberNotFound    codes.Code = "2203B"
	objectNotFound    codes.Code = "2203C"
)

// Suppressible reports whether err comes from the data, so that a condition or a silent call absorbs it.
func Suppressible(err error) bool {
	return err != nil && strings.HasPrefix(pgerr.From(err).SQLState(), "22")
}

// Query returns the items that the path selects from a jsonb value, up to any error. vars is a jsonb object.
func (p *Path) Query(ctx context.Context, doc, vars jsonval.Doc) ([]jsonval.Doc, error) {
	return p.scope(ctx, doc, vars).collect(p.root)
}

// Exists reports whether the path selects anything.
func (p *Path) Exists(ctx context.Context, doc, vars jsonval.Doc) (bool, error) {
	return p.scope(ctx, doc, vars).exists(p.root)
}

// Truth returns the one boolean or null that a query must give to serve as a condition.
func Truth(items []jsonval.Doc) (jsonval.Doc, error) {
	if len(items) != 1 || items[0].Kind() != jsonval.Boolean && items[0].Kind() != jsonval.Null {
		return "", pgerr.New(singletonRequired, "single boolean result is expected")
	}
	return items[0], nil
}

// scope is what an expression can refer to. It is passed by value, so changes last only for inner expressions.
type scope struct {
	ctx                 context.Context
	root, vars, current jsonval.Doc
	lastIndex           int
	// lax wraps and unwraps arrays as steps need. lenient skips items of the wrong shape.
	lax, lenient bool
}

func (p *Path) scope(ctx context.Context, doc, vars jsonval.Doc) scope {
	return scope{ctx: ctx, root: doc, vars: vars, lax: !p.strict, lenient: !p.strict}
}

// sink receives items, and stops the evaluation by returning an error.
type sink func(jsonval.Doc) error

func (s scope) collect(e *expr) (items []jsonval.Doc, err error) {
	err = s.eval(e, func(item jsonval.Doc) error {
		items = append(items, item)
		return nil
	})
	return items, err
}

// operands is collect with, in lax mode, arrays replaced by their elements.
func (s scope) operands(e *expr) (flat []jsonval.Doc, err error) {
	items, err := s.collect(e)
	for _, item := range items {
		if s.lax && item.Kind() == jsonval.Array {
			flat = slices.AppendSeq(flat, item.Elements())
		} else {
			flat = append(flat, item)
		}
	}
	return flat, err
}

var errFound = errors.New("an item was found")

func (s scope) exists(e *expr) (bool, error) {
	if !s.lax { // a later error counts
		items, err := s.collect(e)
		return len(items) > 0, err
	}
	if e.precedence() == precSign && len(e.steps) == 0 { // only here does a sign pass over what is not a number
		items, err := s.operands(e.left)
		return slices.ContainsFunc(items, func(item jsonval.Doc) bool { return item.Kind() == jsonval.Number }), err
	}
	if err := s.eval(e, func(jsonval.Doc) error { return errFound }); !errors.Is(err, errFound) {
		return false, err
	}
	return true, nil
}

func (s scope) eval(e *expr, emit sink) error {
	if err := s.ctx.Err(); err != nil {
		return err
	}
	if e.precedence() == precSign {
		return s.signed(e, emit)
	}
	item, err := s.single(e)
	if err != nil {
		return err
	}
	return s.follow(e.steps, item, emit)
}

// single evaluates an expression that gives exactly one item, without its steps.
func (s scope) single(e *expr) (jsonval.Doc, error) {
	switch e.op {
	case opLiteral:
		return jsonval.Doc(e.text), nil
	case opRoot:
		return s.root, nil
	case opCurrent:
		return s.current, nil
	case opLast:
		return jsonval.Doc(strconv.Itoa(s.lastIndex)), nil
	case opVariable:
		if value, found := s.vars.UniqueField(e.text); found {
			return value, nil
		}
		return "", pgerr.New(codes.UndefinedObject, `could not find jsonpath variable "%s"`, e.text)
	}
	if e.isCondition() {
		result, err := s.test(e)
		return [...]jsonval.Doc{no: "false", unknown: "null", yes: "true"}[result], err
	}
	return s.arithmetic(e)
}

func numberOf(item jsonval.Doc) decimal.Decimal { return decimal.MustParse(string(item)) }

func isOneNumber(items []jsonval.Doc) bool {
	return len(items) == 1 && items[0].Kind() == jsonval.Number
}

func (s scope) signed(e *expr, emit sink) error {
	items, err := s.operands(e.left)
	for i := 0; i < len(items) && err == nil; i++ {
		item := items[i]
		if item.Kind() != jsonval.Number {
			return pgerr.New(numberNotFound, "operand of unary jsonpath operator %s is not a numeric value", e.op)
		}
		if e.op == "-" {
			item = jsonval.Doc(numberOf(item).Neg().String())
		}
		err = s.follow(e.steps, item, emit)
	}
	return err
}

func (s scope) arithmetic(e *expr) (jsonval.Doc, error) {
	left, err := s.operands(e.left)
	if err != nil {
		return "", err
	}
	right, err := s.operands(e.right)
	const notNumber = "%s operand of jsonpath operator %s is not a single numeric value"
	switch {
	case err != nil:
		return "", err
	case !isOneNumber(left):
		return "", pgerr.New(singletonRequired, notNumber, "left", e.op)
	case !isOneNumber(right):
		return "", pgerr.New(singletonRequired, notNumber, "right", e.op)
	}
	a, b := numberOf(left[0]), numberOf(right[0])
	switch e.op {
	case "+":
		a = a.Add(b)
	case "-":
		a = a.Sub(b)
	case "*":
		a = a.Mul(b)
	case "/":
		a, err = a.Div(b)
	case "%":
		a, err = a.Mod(b)
	}
	if err != nil {
		return "", err
	}
	return jsonval.Doc(a.String()), a.Check()
}
