package arrayfn

import (
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// elementAgg is array_agg of scalars.
type elementAgg struct {
	call  *pgfunc.Call
	elems []pgtypes.Value
}

func (g *elementAgg) Add(args []pgtypes.Value) error {
	g.elems = append(g.elems, args[0])
	return nil
}

func (g *elementAgg) Result() (pgtypes.Value, error) {
	if len(g.elems) == 0 {
		return pgtypes.Null, nil
	}
	return pgtypes.ArrayValue(g.call.Result, g.elems), nil
}

// subarrayAgg is array_agg of arrays, which adds a dimension.
type subarrayAgg struct {
	call    *pgfunc.Call
	stacked pgtypes.Array
}

func (g *subarrayAgg) Add(args []pgtypes.Value) error {
	if args[0].IsNull() {
		return pgerr.New(codes.NullValueNotAllowed, "cannot accumulate null arrays")
	}
	sub, err := pgtypes.UnpackArray(g.call.Args[0], args[0])
	switch {
	case err != nil:
		return err
	case g.stacked.Dims != nil:
		if !slices.Equal(g.stacked.Dims[1:], sub.Dims) {
			return pgerr.New(codes.ArraySubscript, "cannot accumulate arrays of different dimensionality")
		}
	case len(sub.Dims) == 0:
		return pgerr.New(codes.ArraySubscript, "cannot accumulate empty arrays")
	case len(sub.Dims) == pgtypes.MaxArrayDims:
		return pgtypes.TooManyDims(len(sub.Dims) + 1)
	default:
		g.stacked.Dims = append([]pgtypes.Dim{{Lower: 1}}, sub.Dims...)
	}
	g.stacked.Dims[0].Length++
	g.stacked.Elems = append(g.stacked.Elems, sub.Elems...)
	return nil
}

func (g *subarrayAgg) Result() (pgtypes.Value, error) {
	if g.stacked.Dims == nil {
		return pgtypes.Null, nil
	}
	return g.stacked.Pack(g.call.Result), nil
}
