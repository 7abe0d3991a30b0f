package jsonpath

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/decimal"
	"github.com/yoda-proxy/yoda/internal/pg/jsonval"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
)

// follow takes an item through the steps.
func (s scope) follow(steps []step, item jsonval.Doc, emit sink) error {
	if len(steps) == 0 {
		return emit(item)
	}
	if err := s.ctx.Err(); err != nil {
		return err
	}
	first := steps[0]
	s.lenient = s.lenient || first.kind == stepDescend
	next := func(item jsonval.Doc) error { return s.follow(steps[1:], item, emit) }
	if s.lax && item.Kind() == jsonval.Array && first.unwraps() {
		return eachChild(item, func(element jsonval.Doc) error { return s.apply(first, element, next) })
	}
	return s.apply(first, item, next)
}

// unwraps reports whether, in lax mode, the step applies to each element of an array.
func (s step) unwraps() bool {
	return s.kind == stepKey || s.kind == stepAnyKey || s.kind == stepFilter ||
		s.kind == stepMethod && s.name != "type" && s.name != "size"
}

// eachChild emits an array's elements or an object's values.
func eachChild(item jsonval.Doc, emit sink) error {
	for element := range item.Elements() {
		if err := emit(element); err != nil {
			return err
		}
	}
	for _, value := range item.Members() {
		if err := emit(value); err != nil {
			return err
		}
	}
	return nil
}

// misshapen is the error, if it counts, for an item that does not have what a step asks for.
func (s scope) misshapen(code codes.Code, format string, args ...any) error {
	if s.lenient {
		return nil
	}
	return pgerr.New(code, format, args...)
}

func (s scope) apply(st step, item jsonval.Doc, emit sink) error {
	switch st.kind {
	case stepKey:
		if item.Kind() != jsonval.Object {
			return s.misshapen(memberNotFound, "jsonpath member accessor can only be applied to an object")
		}
		if value, found := item.UniqueField(st.name); found {
			return emit(value)
		}
		return s.misshapen(memberNotFound, `JSON object does not contain key "%s"`, st.name)
	case stepAnyKey:
		if item.Kind() != jsonval.Object {
			return s.misshapen(objectNotFound, "jsonpath wildcard member accessor can only be applied to an object")
		}
		return eachChild(item, emit)
	case stepAnyElement:
		if array, isArray := s.asArray(item); isArray {
			return eachChild(array, emit)
		}
		return s.misshapen(arrayNotFound, "jsonpath wildcard array accessor can only be applied to an array")
	case stepSubscripts:
		if array, isArray := s.asArray(item); isArray {
			return s.subscripts(st.subscripts, slices.Collect(array.Elements()), emit)
		}
		return s.misshapen(arrayNotFound, "jsonpath array accessor can only be applied to an array")
	case stepDescend:
		return descend(st, item, 0, emit)
	case stepFilter:
		s.current = item
		if result, err := s.test(st.operand); result != yes || err != nil {
			return err
		}
		return emit(item)
	}
	return s.method(st.name, item, emit)
}

func (s scope) asArray(item jsonval.Doc) (jsonval.Doc, bool) {
	if item.Kind() == jsonval.Array {
		return item, true
	}
	return "[" + item + "]", s.lax
}

func descend(st step, item jsonval.Doc, level int, emit sink) error {
	leavesOnly := st.minLevel == lastLevel && st.maxLevel == lastLevel
	if level >= st.minLevel || leavesOnly && level > 0 && item.IsScalar() {
		if err := emit(item); err != nil {
			return err
		}
	}
	if level >= st.maxLevel {
		return nil
	}
	return eachChild(item, func(child jsonval.Doc) error { return descend(st, child, level+1, emit) })
}

func (s scope) subscripts(subscripts []subscript, elements []jsonval.Doc, emit sink) error {
	s.lastIndex = len(elements) - 1
	for _, sub := range subscripts {
		from, err := s.index(sub.from)
		to := from
		if err == nil && sub.to != nil {
			to, err = s.index(sub.to)
		}
		if err == nil && (from < 0 || from > to || to > s.lastIndex) {
			err = s.misshapen(invalidSubscript, "jsonpath array subscript is out of bounds")
		}
		for i := max(from, 0); i <= min(to, s.lastIndex) && err == nil; i++ {
			err = emit(elements[i])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s scope) index(e *expr) (int, error) {
	items, err := s.collect(e)
	if err != nil {
		return 0, err
	}
	if !isOneNumber(items) {
		return 0, pgerr.New(invalidSubscript, "jsonpath array subscript is not a single numeric value")
	}
	whole, _, _ := strings.Cut(string(items[0]), ".")
	n, err := strconv.ParseInt(whole, 10, 32)
	if err != nil {
		return 0, pgerr.New(invalidSubscript, "jsonpath array subscript is out of integer range")
	}
	return int(n), nil
}

const wrongSubject = "jsonpath item method .%s() can only be applied to %s"

var numericMethods = map[string]func(decimal.Decimal) decimal.Decimal{
	"abs": decimal.Decimal.Abs, "floor": decimal.Decimal.Floor, "ceiling": decimal.Decimal.Ceil,
}

func (s scope) method(name string, item jsonval.Doc, emit sink) error {
	switch name {
	case "type":
		return emit(jsonval.Doc(quote(item.Kind().String())))
	case "size":
		if array, isArray := s.asArray(item); isArray {
			return emit(jsonval.Doc(strconv.Itoa(array.Len())))
		}
		return s.misshapen(arrayNotFound, wrongSubject, name, "an array")
	case "double":
		return double(item, emit)
	case "keyvalue":
		return s.keyValue(item, emit)
	case "datetime":
		return pgerr.Unsupported("jsonpath item method .datetime()")
	}
	if item.Kind() != jsonval.Number {
		return pgerr.New(nonNumericItem, wrongSubject, name, "a numeric value")
	}
	return emit(jsonval.Doc(numericMethods[name](numberOf(item)).String()))
}

func double(item jsonval.Doc, emit sink) error {
	text := strings.Trim(item.Unquote(), " \t\n\r\v\f")
	f, err := strconv.ParseFloat(text, 64)
	mantissa, _, _ := strings.Cut(strings.ToLower(text), "e")
	underflows := f == 0 && strings.ContainsAny(mantissa, "123456789")
	valid := err == nil && !underflows && !math.IsNaN(f) && !math.IsInf(f, 0)
	switch kind := item.Kind(); {
	case kind == jsonval.Number && valid:
		return emit(item)
	case kind == jsonval.Number:
		return pgerr.New(nonNumericItem, "numeric argument of jsonpath item method .double() is out of range for type double precision")
	case kind != jsonval.String:
		return pgerr.New(nonNumericItem, wrongSubject, "double", "a string or numeric value")
	case valid && !strings.Contains(text, "_"):
		return emit(jsonval.Doc(decimal.FromFloat(f, 64).String()))
	}
	return pgerr.New(nonNumericItem,
		"string argument of jsonpath item method .double() is not a valid representation of a double precision number")
}

// keyValue serves only the whole document: any other object's id is its offset in Postgres's storage format.
func (s scope) keyValue(item jsonval.Doc, emit sink) error {
	switch {
	case item.Kind() != jsonval.Object:
		return pgerr.New(objectNotFound, wrongSubject, "keyvalue", "an object")
	case item != s.root || strings.Contains(string(s.vars), string(item)):
		return pgerr.Unsupported("jsonpath item method .keyvalue() on a nested object")
	}
	for key, value := range item.Members() {
		if err := emit(jsonval.Doc(fmt.Sprintf(`{"id": 0, "key": %s, "value": %s}`, quote(key), value))); err != nil {
			return err
		}
	}
	return nil
}
