package arrayfn

import (
	"math"
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

func appendElement(call *pgfunc.Call, a pgtypes.Array, args []pgtypes.Value) (pgtypes.Value, error) {
	return insertElement(call.Result, a, len(a.Elems), args[1])
}

func prependElement(call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
	a, err := pgtypes.UnpackArray(call.Args[1], args[1])
	if err != nil {
		return pgtypes.Null, err
	}
	return insertElement(call.Result, a, 0, args[0])
}

// insertElement keeps the lower bound, at whichever end the element goes.
func insertElement(t pgtypes.Type, a pgtypes.Array, offset int, elem pgtypes.Value) (pgtypes.Value, error) {
	switch len(a.Dims) {
	case 0:
		return pgtypes.ArrayValue(t, []pgtypes.Value{elem}), nil
	case 1:
		a.Elems = slices.Insert(a.Elems, offset, elem)
		return extend(t, a, 1)
	}
	return pgtypes.Null, pgerr.New(codes.DataException, "argument must be empty or one-dimensional array")
}

// extend packs an array whose elements have grown by that many steps of the first dimension.
func extend(t pgtypes.Type, a pgtypes.Array, steps int) (pgtypes.Value, error) {
	if a.Dims[0].Length += steps; a.Dims[0].Upper() >= math.MaxInt32 {
		return pgtypes.Null, pgerr.New(codes.ProgramLimitExceeded, "array lower bound is too large: %d", a.Dims[0].Lower)
	}
	return a.Pack(t), nil
}

func concat(call *pgfunc.Call, left pgtypes.Array, args []pgtypes.Value) (pgtypes.Value, error) {
	right, err := pgtypes.UnpackArray(call.Args[1], args[1])
	switch {
	case err != nil || args[0].IsNull() && args[1].IsNull():
		return pgtypes.Null, err
	case len(right.Elems) == 0:
		return left.Pack(call.Result), nil
	case len(left.Elems) == 0:
		return right.Pack(call.Result), nil
	}
	outer, inner := left.Dims, right.Dims
	if len(inner) > len(outer) {
		outer, inner = inner, outer
	}
	joined := pgtypes.Array{Dims: outer, Elems: append(left.Elems, right.Elems...)}
	incompatible := pgerr.New(codes.ArraySubscript, "cannot concatenate incompatible arrays")
	switch len(outer) - len(inner) {
	case 0:
		if slices.Equal(outer[1:], inner[1:]) {
			return extend(call.Result, joined, inner[0].Length)
		}
		return pgtypes.Null, incompatible.WithDetail("Arrays with differing element dimensions are not compatible for concatenation.")
	case 1:
		if slices.Equal(outer[1:], inner) {
			return extend(call.Result, joined, 1)
		}
		return pgtypes.Null, incompatible.WithDetail("Arrays with differing dimensions are not compatible for concatenation.")
	}
	return pgtypes.Null, incompatible.WithDetail("Arrays of %d and %d dimensions are not compatible for concatenation.",
		len(left.Dims), len(right.Dims))
}

func trim(call *pgfunc.Call, a pgtypes.Array, args []pgtypes.Value) (pgtypes.Value, error) {
	dim, _ := dimension(a, intValue(1))
	count := int(args[1].Int())
	if count < 0 || count > dim.Length {
		return pgtypes.Null, pgerr.New(codes.ArraySubscript, "number of elements to trim must be between 0 and %d", dim.Length)
	}
	return a.Slice([]int{dim.Lower}, []int{dim.Upper() - count}).Pack(call.Result), nil
}

func fill(call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
	if slices.Contains(args[1:], pgtypes.Null) {
		return pgtypes.Null, pgerr.New(codes.NullValueNotAllowed, "dimension array or low bound array cannot be null")
	}
	lengths, err := dimensionValues(call.Args[1], args[1])
	if err != nil {
		return pgtypes.Null, err
	}
	if len(lengths) > pgtypes.MaxArrayDims {
		return pgtypes.Null, pgtypes.TooManyDims(len(lengths))
	}
	lowers := slices.Repeat([]pgtypes.Value{intValue(1)}, len(lengths))
	if len(args) > 2 {
		if lowers, err = dimensionValues(call.Args[2], args[2]); err != nil {
			return pgtypes.Null, err
		}
		if len(lowers) != len(lengths) {
			return pgtypes.Null, wrongSubscripts("Low bound array has different size than dimensions array.")
		}
	}
	dims := make([]pgtypes.Dim, len(lengths))
	for i := range dims {
		dims[i] = pgtypes.Dim{Length: int(lengths[i].Int()), Lower: int(lowers[i].Int())}
	}
	a, err := pgtypes.FilledArray(dims, args[0])
	return a.Pack(call.Result), err
}

func dimensionValues(t pgtypes.Type, v pgtypes.Value) ([]pgtypes.Value, error) {
	a, err := pgtypes.UnpackArray(t, v)
	switch {
	case len(a.Dims) > 1:
		return nil, wrongSubscripts("Dimension array must be one dimensional.")
	case slices.Contains(a.Elems, pgtypes.Null):
		return nil, pgerr.New(codes.NullValueNotAllowed, "dimension values cannot be null")
	}
	return a.Elems, err
}

func wrongSubscripts(detail string) error {
	return pgerr.New(codes.ArraySubscript, "wrong number of array subscripts").WithDetail("%s", detail)
}
