package rangefn

import (
	"cmp"
	"slices"
	"sort"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

func init() {
	pgfunc.RegisterComparisons("multirange_", "anymultirange")
	pgfunc.RegisterScalar("multirange(anyrange)", collect)
	for _, name := range []string{"int4", "int8", "num", "date", "ts", "tstz"} {
		for _, parameter := range []string{"", name + "range", "_" + name + "range"} {
			pgfunc.RegisterScalar(name+"multirange("+parameter+")", collect)
		}
	}
	pgfunc.RegisterCaster(func(from, to pgtypes.Type, _ bool) pgfunc.Scalar {
		if member, isMultirange := to.MemberRange(); isMultirange && member.OID == from.OID {
			return collect
		}
		return nil
	})
	for name, part := range parts {
		ofHull(name, func(_ pgtypes.Type, hull pgtypes.Range) pgtypes.Value { return part(hull) })
	}
	ofHull("range_merge", func(t pgtypes.Type, hull pgtypes.Range) pgtypes.Value { return hull.Pack(t) })
	pgfunc.RegisterSet("unnest(anymultirange)", func(call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Rows, error) {
		ranges, err := pgtypes.UnpackRanges(call.Args[0], args[0])
		var members pgtypes.Array
		for _, r := range ranges {
			members.Elems = append(members.Elems, r.Pack(call.Result))
		}
		return members.Rows(), err
	})
	registerTests()
	for name, combine := range map[string]func(sets) []pgtypes.Range{"union": sets.union, "intersect": sets.intersection, "minus": sets.difference} {
		registerOfSets("multirange_"+name+"(anymultirange,anymultirange)", func(s sets) pgtypes.Value { return pgtypes.MultirangeValue(s.t, combine(s)) })
	}
	for _, of := range []string{"anyrange", "anymultirange"} {
		pgfunc.RegisterAggregate("range_agg("+of+")", func(call *pgfunc.Call) pgfunc.Accumulator { return &gathering{call: call} })
		pgfunc.RegisterAggregate(pgfunc.MarkOwn("range_intersect_agg("+of+")"), func(call *pgfunc.Call) pgfunc.Accumulator { return &gathering{call: call, intersects: true} })
	}
}

func registerTests() {
	tests := map[string]func(sets) bool{
		"contains": sets.contains, "contained_by": func(s sets) bool { return sets{s.t, s.b, s.a}.contains() },
		"overlaps": func(s sets) bool { return len(s.intersection()) > 0 },
	}
	for name, holds := range positions {
		tests[name] = func(s sets) bool { return holds(pair{s.t, hull(s.a), hull(s.b)}) }
	}
	for name, holds := range tests {
		for _, sides := range [][2]string{{"multirange", "multirange"}, {"multirange", "range"}, {"range", "multirange"}} {
			registerOfSets(sides[0]+"_"+name+"_"+sides[1]+"(any"+sides[0]+",any"+sides[1]+")", func(s sets) pgtypes.Value { return pgtypes.BoolValue(holds(s)) })
		}
	}
	pgfunc.RegisterScalar("multirange_contains_elem(anymultirange,anyelement)", containsElement(0, 1))
	pgfunc.RegisterScalar("elem_contained_by_multirange(anyelement,anymultirange)", containsElement(1, 0))
}

// collect makes a multirange of nothing, a range, or an array of ranges.
func collect(call *pgfunc.Call, args []pgtypes.Value) (_ pgtypes.Value, err error) {
	members := pgtypes.Array{Elems: args}
	if len(args) > 0 && call.Args[0].IsArray() {
		if members, err = pgtypes.UnpackArray(call.Args[0], args[0]); len(members.Dims) > 1 {
			err = pgerr.New(codes.CardinalityViolation, "multiranges cannot be constructed from multidimensional arrays")
		}
	}
	t, _ := call.Result.MemberRange()
	ranges := make([]pgtypes.Range, len(members.Elems))
	for i := 0; err == nil && i < len(ranges); i++ {
		if ranges[i], err = pgtypes.UnpackRange(t, members.Elems[i]); members.Elems[i].IsNull() {
			err = pgerr.New(codes.NullValueNotAllowed, "multirange values cannot contain null members")
		}
	}
	if err != nil {
		return pgtypes.Null, err
	}
	return pgtypes.MultirangeValue(call.Result, ranges), nil
}

// hull is the smallest range that has all of a multirange.
func hull(ranges []pgtypes.Range) pgtypes.Range {
	if len(ranges) == 0 {
		return pgtypes.Range{Empty: true}
	}
	return pgtypes.Range{Lower: ranges[0].Lower, Upper: ranges[len(ranges)-1].Upper}
}

func ofHull(name string, f func(t pgtypes.Type, hull pgtypes.Range) pgtypes.Value) {
	pgfunc.RegisterScalar(name+"(anymultirange)", func(call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
		ranges, err := pgtypes.UnpackRanges(call.Args[0], args[0])
		return f(call.Args[0], hull(ranges)), err
	})
}

// sets is two multiranges. t is the type of the first, which may be that of a range.
type sets struct {
	t    pgtypes.Type
	a, b []pgtypes.Range
}

func registerOfSets(signature string, f func(sets) pgtypes.Value) {
	pgfunc.RegisterScalar(signature, func(call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
		a, errA := pgtypes.UnpackRanges(call.Args[0], args[0])
		b, errB := pgtypes.UnpackRanges(call.Args[1], args[1])
		return f(sets{call.Args[0], a, b}), cmp.Or(errA, errB)
	})
}

// touching returns those of b that overlap a range.
func (s sets) touching(r pgtypes.Range) []pgtypes.Range {
	from := sort.Search(len(s.b), func(i int) bool { return !pair{s.t, s.b[i], r}.before() })
	return s.b[from:sort.Search(len(s.b), func(i int) bool { return pair{s.t, r, s.b[i]}.before() })]
}

func (s sets) contains() bool {
	return !slices.ContainsFunc(s.b, func(r pgtypes.Range) bool {
		around := sets{t: s.t, b: s.a}.touching(r)
		return len(around) != 1 || !pair{s.t, around[0], r}.contains()
	})
}

func (s sets) union() []pgtypes.Range { return slices.Concat(s.a, s.b) }

func (s sets) intersection() (common []pgtypes.Range) {
	for _, r := range s.a {
		for _, other := range s.touching(r) {
			common = append(common, pair{s.t, r, other}.common())
		}
	}
	return common
}

func (s sets) difference() (left []pgtypes.Range) {
	for _, r := range s.a {
		for _, hole := range s.touching(r) {
			p := pair{s.t, r, hole}
			if p.compare(r.Lower, hole.Lower) < 0 {
				left = append(left, pgtypes.Range{Lower: r.Lower, Upper: hole.Lower.Flipped()})
			}
			r.Lower, r.Empty = hole.Upper.Flipped(), p.compare(r.Upper, hole.Upper) <= 0
		}
		left = append(left, r)
	}
	return left
}

// gathering is range_agg, or range_intersect_agg.
type gathering struct {
	call             *pgfunc.Call
	intersects, seen bool
	ranges           []pgtypes.Range
}

func (g *gathering) Add(args []pgtypes.Value) error {
	if args[0].IsNull() {
		return nil
	}
	ranges, err := pgtypes.UnpackRanges(g.call.Args[0], args[0])
	if g.intersects && g.seen {
		g.ranges = sets{g.call.Args[0], g.ranges, ranges}.intersection()
	} else {
		g.ranges, g.seen = append(g.ranges, ranges...), true
	}
	return err
}

func (g *gathering) Result() (pgtypes.Value, error) {
	if !g.seen {
		return pgtypes.Null, nil
	}
	if _, isRange := g.call.Result.Subtype(); isRange {
		return hull(g.ranges).Pack(g.call.Result), nil
	}
	return pgtypes.MultirangeValue(g.call.Result, slices.Clone(g.ranges)), nil
}
