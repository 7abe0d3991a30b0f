// Package arrayfn implements the operators, functions, aggregates and casts of arrays.
package arrayfn

import (
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

func init() {
	for signature, f := range map[string]arrayFunc{
		"array_ndims(anyarray)":                                         countDims,
		"array_dims(anyarray)":                                          describeDims,
		"cardinality(anyarray)":                                         cardinality,
		"array_length(anyarray,int4)":                                   measure(func(d pgtypes.Dim) int { return d.Length }),
		"array_lower(anyarray,int4)":                                    measure(func(d pgtypes.Dim) int { return d.Lower }),
		"array_upper(anyarray,int4)":                                    measure(pgtypes.Dim.Upper),
		"trim_array(anyarray,int4)":                                     trim,
		"array_append(anycompatiblearray,anycompatible)":                appendElement,
		"array_cat(anycompatiblearray,anycompatiblearray)":              concat,
		"arraycontains(anyarray,anyarray)":                              contains,
		"arraycontained(anyarray,anyarray)":                             contained,
		"arrayoverlap(anyarray,anyarray)":                               overlaps,
		"array_position(anycompatiblearray,anycompatible)":              position,
		"array_position(anycompatiblearray,anycompatible,int4)":         position,
		"array_positions(anycompatiblearray,anycompatible)":             positions,
		"array_remove(anycompatiblearray,anycompatible)":                remove,
		"array_replace(anycompatiblearray,anycompatible,anycompatible)": replace,
		"array_to_string(anyarray,text)":                                join,
		"array_to_string(anyarray,text,text)":                           join,
	} {
		pgfunc.RegisterScalar(signature, func(call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
			a, err := pgtypes.UnpackArray(call.Args[0], args[0])
			if err != nil {
				return pgtypes.Null, err
			}
			return f(call, a, args)
		})
	}
	pgfunc.RegisterScalar("array_prepend(anycompatible,anycompatiblearray)", prependElement)
	pgfunc.RegisterScalar("width_bucket(anycompatible,anycompatiblearray)", widthBucket)
	pgfunc.RegisterScalar("array_fill(anyelement,_int4)", fill)
	pgfunc.RegisterScalar("array_fill(anyelement,_int4,_int4)", fill)
	for _, args := range []string{"(text,text)", "(text,text,text)"} {
		pgfunc.RegisterScalar("string_to_array"+args, splitToArray)
		pgfunc.RegisterSet("string_to_table"+args, splitToTable)
	}
	pgfunc.RegisterSet("unnest(anyarray)", unnest)
	pgfunc.RegisterSet("generate_subscripts(anyarray,int4)", subscripts)
	pgfunc.RegisterSet("generate_subscripts(anyarray,int4,bool)", subscripts)
	pgfunc.RegisterAggregate("array_agg(anynonarray)", func(call *pgfunc.Call) pgfunc.Accumulator { return &elementAgg{call: call} })
	pgfunc.RegisterAggregate("array_agg(anyarray)", func(call *pgfunc.Call) pgfunc.Accumulator { return &subarrayAgg{call: call} })
	pgfunc.RegisterCaster(castFor)
}

// arrayFunc is a function whose first argument is also given unpacked, as a copy that it may change.
// a is empty if args[0] is NULL.
type arrayFunc func(call *pgfunc.Call, a pgtypes.Array, args []pgtypes.Value) (pgtypes.Value, error)

func intValue(n int) pgtypes.Value { return pgtypes.IntValue(int64(n)) }

// castFor converts element by element, and keeps the bounds.
func castFor(from, to pgtypes.Type, explicit bool) pgfunc.Scalar {
	fromElem, fromArray := from.Elem()
	toElem, toArray := to.Elem()
	if !fromArray || !toArray || to.OID == pgtypes.Int2VectorOID || to.OID == pgtypes.OidVectorOID {
		return nil
	}
	castElem := pgfunc.CastFor(fromElem, toElem, explicit)
	if castElem == nil {
		return nil
	}
	elemArgs := []pgtypes.Type{fromElem}
	return func(call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
		a, err := pgtypes.UnpackArray(from, args[0])
		if err != nil {
			return pgtypes.Null, err
		}
		elemCall, arg := *call, make([]pgtypes.Value, 1)
		elemCall.Args, elemCall.Result = elemArgs, toElem
		a, err = a.Map(func(v pgtypes.Value) (pgtypes.Value, error) {
			arg[0] = v
			return castElem(&elemCall, arg)
		})
		return a.Pack(to), err
	}
}
