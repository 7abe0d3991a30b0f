// Package rangefn implements Postgres's functions of its built-in range and multirange types.
package rangefn

import (
	"fmt"
	"maps"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// parts are the functions that take a range apart.
var parts = map[string]func(pgtypes.Range) pgtypes.Value{
	"lower":     func(r pgtypes.Range) pgtypes.Value { return r.Lower.Value },
	"upper":     func(r pgtypes.Range) pgtypes.Value { return r.Upper.Value },
	"isempty":   func(r pgtypes.Range) pgtypes.Value { return pgtypes.BoolValue(r.Empty) },
	"lower_inc": func(r pgtypes.Range) pgtypes.Value { return pgtypes.BoolValue(r.Lower.Inclusive) },
	"upper_inc": func(r pgtypes.Range) pgtypes.Value { return pgtypes.BoolValue(r.Upper.Inclusive) },
	"lower_inf": func(r pgtypes.Range) pgtypes.Value { return pgtypes.BoolValue(!r.Empty && r.Lower.Value.IsNull()) },
	"upper_inf": func(r pgtypes.Range) pgtypes.Value { return pgtypes.BoolValue(!r.Empty && r.Upper.Value.IsNull()) },
}

// positions are the tests of where two ranges lie, which need only their ends.
var positions = map[string]func(pair) bool{
	"adjacent":  pair.adjacent,
	"before":    pair.before,
	"after":     func(p pair) bool { return p.swapped().before() },
	"overleft":  func(p pair) bool { return !p.eitherEmpty() && p.compare(p.a.Upper, p.b.Upper) <= 0 },
	"overright": func(p pair) bool { return !p.eitherEmpty() && p.compare(p.a.Lower, p.b.Lower) >= 0 },
}

func init() {
	pgfunc.RegisterComparisons("range_", "anyrange")
	for name, subtype := range map[string]string{
		"int4range": "int4", "int8range": "int8", "numrange": "numeric", "daterange": "date", "tsrange": "timestamp", "tstzrange": "timestamptz",
	} {
		pgfunc.RegisterScalar(fmt.Sprintf("%s(%s,%[2]s)", name, subtype), construct)
		pgfunc.RegisterScalar(fmt.Sprintf("%s(%s,%[2]s,text)", name, subtype), construct)
	}
	for name, part := range parts {
		pgfunc.RegisterScalar(name+"(anyrange)", func(call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
			r, err := pgtypes.UnpackRange(call.Args[0], args[0])
			return part(r), err
		})
	}
	tests := map[string]func(pair) bool{
		"contains": pair.contains, "contained_by": func(p pair) bool { return p.swapped().contains() }, "overlaps": pair.overlaps,
	}
	maps.Copy(tests, positions)
	for name, holds := range tests {
		registerBinary("range_"+name, func(p pair) (pgtypes.Value, error) { return pgtypes.BoolValue(holds(p)), nil })
	}
	registerBinary("range_union", pair.union)
	registerBinary("range_merge", pair.merge)
	registerBinary("range_intersect", pair.intersection)
	registerBinary("range_minus", pair.difference)
	pgfunc.RegisterScalar("range_contains_elem(anyrange,anyelement)", containsElement(0, 1))
	pgfunc.RegisterScalar("elem_contained_by_range(anyelement,anyrange)", containsElement(1, 0))
}

func construct(call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
	flags := "[)"
	if len(args) > 2 {
		if flags = args[2].Text(); args[2].IsNull() {
			return pgtypes.Null, pgerr.New(codes.DataException, "range constructor flags argument must not be null")
		}
	}
	if flags != "[)" && flags != "[]" && flags != "(]" && flags != "()" {
		return pgtypes.Null, pgerr.New(codes.Syntax, "invalid range bound flags").WithHint(`Valid values are "[]", "[)", "(]", and "()".`)
	}
	return pgtypes.RangeValue(call.Result, pgtypes.Bound{Value: args[0], Inclusive: flags[0] == '['}, pgtypes.Bound{Value: args[1], Inclusive: flags[1] == ']'})
}

// containsElement takes the positions of the arguments.
func containsElement(whole, element int) pgfunc.Scalar {
	return func(call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
		ranges, err := pgtypes.UnpackRanges(call.Args[whole], args[whole])
		point := pgtypes.Bound{Value: args[element], Inclusive: true}
		return pgtypes.BoolValue(err == nil && sets{call.Args[whole], ranges, []pgtypes.Range{{Lower: point, Upper: point}}}.contains()), err
	}
}

// pair is two ranges of type t.
type pair struct {
	t    pgtypes.Type
	a, b pgtypes.Range
}

func registerBinary(name string, f func(pair) (pgtypes.Value, error)) {
	pgfunc.RegisterScalar(name+"(anyrange,anyrange)", func(call *pgfunc.Call, args []pgtypes.Value) (_ pgtypes.Value, err error) {
		p := pair{t: call.Args[0]}
		if p.a, err = pgtypes.UnpackRange(p.t, args[0]); err != nil {
			return pgtypes.Null, err
		}
		if p.b, err = pgtypes.UnpackRange(p.t, args[1]); err != nil {
			return pgtypes.Null, err
		}
		return f(p)
	})
}

func (p pair) swapped() pair { return pair{p.t, p.b, p.a} }

func (p pair) eitherEmpty() bool { return p.a.Empty || p.b.Empty }

func (p pair) compare(a, b pgtypes.Bound) int { return pgtypes.CompareBounds(p.t.Scalar(), a, b) }

func (p pair) contains() bool {
	return p.b.Empty || !p.a.Empty && p.compare(p.a.Lower, p.b.Lower) <= 0 && p.compare(p.a.Upper, p.b.Upper) >= 0
}

func (p pair) before() bool { return !p.eitherEmpty() && p.compare(p.a.Upper, p.b.Lower) < 0 }

func (p pair) overlaps() bool { return !p.eitherEmpty() && !p.before() && !p.swapped().before() }

// adjacent need not look between the values of discrete ranges, since those are canonical.
func (p pair) adjacent() bool {
	meet := func(upper, lower pgtypes.Bound) bool {
		return !upper.Value.IsNull() && p.compare(upper.Flipped(), lower) == 0
	}
	return !p.eitherEmpty() && (meet(p.a.Upper, p.b.Lower) || meet(p.b.Upper, p.a.Lower))
}

func (p pair) pack(r pgtypes.Range) (pgtypes.Value, error) {
	if r.Empty {
		return pgtypes.EmptyRange, nil
	}
	return pgtypes.RangeValue(p.t, r.Lower, r.Upper)
}

func (p pair) union() (pgtypes.Value, error) {
	if !p.eitherEmpty() && !p.overlaps() && !p.adjacent() {
		return pgtypes.Null, pgerr.New(codes.DataException, "result of range union would not be contiguous")
	}
	return p.merge()
}

// merge takes b's bound, and intersection takes a's, where two are equal but spelled differently.
func (p pair) merge() (pgtypes.Value, error) {
	switch {
	case p.a.Empty:
		return p.pack(p.b)
	case p.b.Empty:
		return p.pack(p.a)
	}
	if p.compare(p.a.Lower, p.b.Lower) < 0 {
		p.b.Lower = p.a.Lower
	}
	if p.compare(p.a.Upper, p.b.Upper) > 0 {
		p.b.Upper = p.a.Upper
	}
	return p.pack(p.b)
}

func (p pair) intersection() (pgtypes.Value, error) {
	if !p.overlaps() {
		return pgtypes.EmptyRange, nil
	}
	return p.pack(p.common())
}

// common is the intersection of two ranges that overlap.
func (p pair) common() pgtypes.Range {
	if p.compare(p.a.Lower, p.b.Lower) < 0 {
		p.a.Lower = p.b.Lower
	}
	if p.compare(p.a.Upper, p.b.Upper) > 0 {
		p.a.Upper = p.b.Upper
	}
	return p.a
}

func (p pair) difference() (pgtypes.Value, error) {
	if !p.overlaps() {
		return p.pack(p.a)
	}
	switch below, above := p.compare(p.a.Lower, p.b.Lower) < 0, p.compare(p.a.Upper, p.b.Upper) > 0; {
	case below && above:
		return pgtypes.Null, pgerr.New(codes.DataException, "result of range difference would not be contiguous")
	case below:
		return pgtypes.RangeValue(p.t, p.a.Lower, p.b.Lower.Flipped())
	case above:
		return pgtypes.RangeValue(p.t, p.b.Upper.Flipped(), p.a.Upper)
	}
	return pgtypes.EmptyRange, nil
}
