package arrayfn

import (
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

func countDims(_ *pgfunc.Call, a pgtypes.Array, _ []pgtypes.Value) (pgtypes.Value, error) {
	if len(a.Dims) == 0 {
		return pgtypes.Null, nil
	}
	return intValue(len(a.Dims)), nil
}

func describeDims(_ *pgfunc.Call, a pgtypes.Array, _ []pgtypes.Value) (pgtypes.Value, error) {
	if len(a.Dims) == 0 {
		return pgtypes.Null, nil
	}
	return pgtypes.TextValue(string(a.AppendBounds(nil))), nil
}

func cardinality(_ *pgfunc.Call, a pgtypes.Array, _ []pgtypes.Value) (pgtypes.Value, error) {
	return intValue(len(a.Elems)), nil
}

// dimension finds a dimension by its number, from 1.
func dimension(a pgtypes.Array, number pgtypes.Value) (pgtypes.Dim, bool) {
	if n := int(number.Int()); n >= 1 && n <= len(a.Dims) {
		return a.Dims[n-1], true
	}
	return pgtypes.Dim{}, false
}

func measure(of func(pgtypes.Dim) int) arrayFunc {
	return func(_ *pgfunc.Call, a pgtypes.Array, args []pgtypes.Value) (pgtypes.Value, error) {
		if dim, found := dimension(a, args[1]); found {
			return intValue(of(dim)), nil
		}
		return pgtypes.Null, nil
	}
}

func unnest(call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Rows, error) {
	a, err := pgtypes.UnpackArray(call.Args[0], args[0])
	return a.Rows(), err
}

func subscripts(call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Rows, error) {
	a, err := pgtypes.UnpackArray(call.Args[0], args[0])
	dim, _ := dimension(a, args[1])
	first, step := dim.Lower, 1
	if reverse := len(args) > 2 && args[2].Bool(); reverse {
		first, step = dim.Upper(), -1
	}
	indexes := make([]pgtypes.Value, dim.Length)
	for i := range indexes {
		indexes[i] = intValue(first + i*step)
	}
	return pgtypes.Array{Elems: indexes}.Rows(), err
}
