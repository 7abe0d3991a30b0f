package pgtypes

import (
	"math"
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
)

// WithSlice returns a copy in which the first of some elements fill the part within the bounds, which are as for Slice.
// A one-dimensional array grows to hold them.
func (a Array) WithSlice(lower, upper []int, elems []Value) (_ Array, err error) {
	refuse := func(message string) (Array, error) { return Array{}, pgerr.New(codes.ArraySubscript, "%s", message) }
	isNew := len(a.Elems) == 0
	switch {
	case isNew && (slices.Contains(lower, math.MinInt) || slices.Contains(upper, math.MaxInt)):
		return refuse("array slice subscript must provide both boundaries")
	case isNew:
		a.Dims = make([]Dim, len(lower))
	case len(lower) > len(a.Dims):
		return refuse("wrong number of array subscripts")
	}
	part := slices.Clone(a.Dims)
	for i, first := range lower {
		last := upper[i]
		if first == math.MinInt {
			first = part[i].Lower
		}
		if last == math.MaxInt {
			last = part[i].Upper()
		}
		if part[i] = (Dim{Length: last - first + 1, Lower: first}); first > last && !isNew {
			return refuse("upper bound cannot be less than lower bound")
		} else if !isNew && len(part) > 1 && (first < a.Dims[i].Lower || last > a.Dims[i].Upper()) {
			return refuse("array subscript out of range")
		}
	}
	filled, err := FilledArray(part, Null)
	switch {
	case err != nil:
		return Array{}, err
	case len(elems) < len(filled.Elems):
		return refuse("source array too small")
	case isNew:
		copy(filled.Elems, elems)
		return filled, nil
	}
	indexes := make([]int, len(part))
	for _, corner := range []func(Dim) int{Dim.Upper, func(d Dim) int { return d.Lower }} {
		for i, dim := range part {
			indexes[i] = corner(dim)
		}
		if a, err = a.With(indexes, Null); err != nil { // That copies it, and makes it grow.
			return Array{}, err
		}
	}
	for _, elem := range elems[:len(filled.Elems)] {
		offset, _ := a.offset(indexes)
		a.Elems[offset] = elem
		for i := len(part) - 1; i >= 0; i-- {
			if indexes[i]++; indexes[i] <= part[i].Upper() {
				break
			}
			indexes[i] = part[i].Lower
		}
	}
	return a, nil
}
