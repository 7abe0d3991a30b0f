package pgtypes

import (
	"math"
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
)

const (
	// MaxArrayDims is the most dimensions that an array can have.
	MaxArrayDims = 6
	// maxArraySize is Postgres's limit on the number of elements.
	maxArraySize = 1<<27 - 1
	// maxFilledSize bounds the arrays that a short statement can conjure from their bounds alone.
	maxFilledSize = 1 << 23
)

// Dim is one dimension of an array.
type Dim struct{ Length, Lower int }

// Upper is the dimension's last index.
func (d Dim) Upper() int { return d.Lower + d.Length - 1 }

// Array is an unpacked array. Elems is in row-major order. An empty array has no Dims, except that
// an int2vector or oidvector always has one. Methods never change their receiver.
type Array struct {
	Dims  []Dim
	Elems []Value
}

// ArrayValue returns the one-dimensional array of array type t.
func ArrayValue(t Type, elems []Value) Value {
	return Array{Dims: []Dim{{Length: len(elems), Lower: 1}}, Elems: elems}.Pack(t)
}

// UnpackArray reads a value of array type t. NULL gives the empty array.
func UnpackArray(t Type, v Value) (Array, error) {
	if v.IsNull() {
		return Array{}, nil
	}
	elem, _ := t.Elem()
	return readArray(t, v.text, func(text string) (Value, error) { return parseNested(elem, text) })
}

// Pack returns a as a value of array type t.
func (a Array) Pack(t Type) Value { return TextValue(string(a.appendText(nil, Canonical, t))) }

// NestArrays stacks arrays of type t along a new first dimension, as ARRAY[a, b] does.
func NestArrays(t Type, subarrays []Value) (Value, error) {
	var inner []Dim
	var elems []Value
	for i, v := range subarrays {
		sub, err := UnpackArray(t, v)
		if err != nil {
			return Null, err
		}
		if len(sub.Dims) >= MaxArrayDims {
			return Null, TooManyDims(len(sub.Dims) + 1)
		}
		if i > 0 && !slices.Equal(inner, sub.Dims) {
			return Null, pgerr.New(codes.ArraySubscript, "multidimensional arrays must have array expressions with matching dimensions")
		}
		inner, elems = sub.Dims, append(elems, sub.Elems...)
	}
	return Array{Dims: append([]Dim{{Length: len(subarrays), Lower: 1}}, inner...), Elems: elems}.Pack(t), nil
}

// FilledArray returns the array of that shape whose every element is elem.
func FilledArray(dims []Dim, elem Value) (Array, error) {
	size, err := arraySize(dims)
	switch {
	case err != nil || size == 0:
		return Array{}, err
	case size > maxFilledSize:
		return Array{}, tooManyElements(maxFilledSize)
	}
	return Array{Dims: dims, Elems: slices.Repeat([]Value{elem}, size)}, nil
}

// At returns the element at those indexes, or NULL if there is none.
func (a Array) At(indexes []int) Value {
	if offset, inside := a.offset(indexes); inside {
		return a.Elems[offset]
	}
	return Null
}

func (a Array) offset(indexes []int) (offset int, inside bool) {
	if len(indexes) != len(a.Dims) || len(a.Elems) == 0 {
		return 0, false
	}
	for i, dim := range a.Dims {
		if indexes[i] < dim.Lower || indexes[i] > dim.Upper() {
			return 0, false
		}
		offset = offset*dim.Length + indexes[i] - dim.Lower
	}
	return offset, true
}

// Slice returns the part of a within the bounds, numbered from 1. math.MinInt and math.MaxInt stand for
// omitted bounds, and dimensions beyond the last bound are taken whole.
func (a Array) Slice(lower, upper []int) Array {
	if len(lower) > len(a.Dims) || len(a.Elems) == 0 {
		return Array{}
	}
	var slice Array
	offsets := []int{0}
	for i, dim := range a.Dims {
		first, last := dim.Lower, dim.Upper()
		if i < len(lower) {
			first, last = max(first, lower[i]), min(last, upper[i])
		}
		if first > last {
			return Array{}
		}
		slice.Dims = append(slice.Dims, Dim{Length: last - first + 1, Lower: 1})
		next := make([]int, 0, len(offsets)*(last-first+1))
		for _, offset := range offsets {
			for index := first; index <= last; index++ {
				next = append(next, offset*dim.Length+index-dim.Lower)
			}
		}
		offsets = next
	}
	for _, offset := range offsets {
		slice.Elems = append(slice.Elems, a.Elems[offset])
	}
	return slice
}

// With returns a copy with one element assigned. A one-dimensional array grows to hold it, padded with NULLs.
func (a Array) With(indexes []int, elem Value) (Array, error) {
	if len(a.Elems) == 0 && len(indexes) <= MaxArrayDims {
		dims := make([]Dim, len(indexes))
		for i, index := range indexes {
			dims[i] = Dim{Length: 1, Lower: index}
		}
		return FilledArray(dims, elem)
	}
	if len(indexes) != len(a.Dims) {
		return Array{}, pgerr.New(codes.ArraySubscript, "wrong number of array subscripts")
	}
	if offset, inside := a.offset(indexes); inside {
		a.Elems = slices.Clone(a.Elems)
		a.Elems[offset] = elem
		return a, nil
	}
	if len(a.Dims) > 1 {
		return Array{}, pgerr.New(codes.ArraySubscript, "array subscript out of range")
	}
	old, index := a.Dims[0], indexes[0]
	lower := min(old.Lower, index)
	grown, err := FilledArray([]Dim{{Length: max(old.Upper(), index) - lower + 1, Lower: lower}}, Null)
	if err != nil {
		return Array{}, err
	}
	copy(grown.Elems[old.Lower-lower:], a.Elems)
	grown.Elems[index-lower] = elem
	return grown, nil
}

// Map returns the array of the same shape with f applied to each element that is not NULL.
func (a Array) Map(f func(Value) (Value, error)) (Array, error) {
	mapped := Array{Dims: a.Dims, Elems: make([]Value, len(a.Elems))}
	for i, elem := range a.Elems {
		if elem.IsNull() {
			continue
		}
		var err error
		if mapped.Elems[i], err = f(elem); err != nil {
			return Array{}, err
		}
	}
	return mapped, nil
}

// arraySize counts the elements of a shape, and checks that Postgres could hold it.
func arraySize(dims []Dim) (int, error) {
	size := min(len(dims), 1)
	for _, dim := range dims {
		if size *= dim.Length; dim.Length < 0 || size > maxArraySize {
			return 0, tooManyElements(maxArraySize)
		}
	}
	for _, dim := range dims {
		if dim.Lower+dim.Length > math.MaxInt32 {
			return 0, pgerr.New(codes.ProgramLimitExceeded, "array lower bound is too large: %d", dim.Lower)
		}
	}
	return size, nil
}

func tooManyElements(limit int) error {
	return pgerr.New(codes.ProgramLimitExceeded, "array size exceeds the maximum allowed (%d)", limit)
}

// TooManyDims is the error for an array of more than MaxArrayDims dimensions.
func TooManyDims(count int) error {
	return pgerr.New(codes.ProgramLimitExceeded, "number of array dimensions (%d) exceeds the maximum allowed (%d)", count, MaxArrayDims)
}

// Rows streams the elements, one in each row.
func (a Array) Rows() Rows {
	rest := a.Elems
	return RowsFunc(func() (row []Value, _ error) {
		if len(rest) > 0 {
			row, rest = rest[:1:1], rest[1:]
		}
		return row, nil
	})
}
