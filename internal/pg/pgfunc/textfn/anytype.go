package textfn

import (
	"slices"

	"github.com/google/uuid"
	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

func init() {
	register(countNulls(true), "num_nulls(any)")
	register(countNulls(false), "num_nonnulls(any)")
	register(typeOf, "pg_typeof(any)")
	register(randomUUID, "gen_random_uuid()")
	register(enumEnd(func(labels []string) string { return labels[0] }), "enum_first(anyenum)")
	register(enumEnd(func(labels []string) string { return labels[len(labels)-1] }), "enum_last(anyenum)")
	register(enumRange, "enum_range(anyenum)", "enum_range(anyenum,anyenum)")
}

func countNulls(null bool) pgfunc.Scalar {
	return func(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
		var count int64
		for _, arg := range args {
			if arg.IsNull() == null {
				count++
			}
		}
		return pgtypes.IntValue(count), nil
	}
}

func typeOf(call *pgfunc.Call, _ []pgtypes.Value) (pgtypes.Value, error) {
	return pgtypes.IntValue(int64(call.Args[0].Listed())), nil
}

func randomUUID(*pgfunc.Call, []pgtypes.Value) (pgtypes.Value, error) {
	id, err := uuid.NewRandom()
	return pgtypes.UUIDValue(id), err
}

func enumEnd(pick func(labels []string) string) pgfunc.Scalar {
	return func(call *pgfunc.Call, _ []pgtypes.Value) (pgtypes.Value, error) {
		t := call.Args[0]
		if len(t.Def.Labels) == 0 {
			return pgtypes.Null, pgerr.New(codes.ObjectNotInPrerequisiteState, "enum %s contains no values", t)
		}
		return pgtypes.EnumValue(t, pick(t.Def.Labels))
	}
}

// enumRange lists every label, or those between two bounds, where NULL is no bound.
func enumRange(call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
	labels := call.Args[0].Def.Labels
	first, last := 0, len(labels)-1
	if len(args) == 2 && !args[0].IsNull() {
		first = max(slices.Index(labels, args[0].Text()), 0)
	}
	if len(args) == 2 && !args[1].IsNull() {
		last = slices.Index(labels, args[1].Text())
	}
	var values []pgtypes.Value
	for i := first; i <= last; i++ {
		v, err := pgtypes.EnumValue(call.Args[0], labels[i])
		if err != nil {
			return v, err
		}
		values = append(values, v)
	}
	return pgtypes.ArrayValue(call.Result, values), nil
}
