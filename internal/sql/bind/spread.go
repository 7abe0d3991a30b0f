package bind

import (
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// spreading has, for each function that takes any number of any arguments, one that takes the last of them in an array.
var spreading = map[*pgsig.Proc]*pgsig.Proc{}

func init() {
	for _, name := range []string{
		"concat", "concat_ws", "format", "num_nulls", "num_nonnulls", "json_build_array", "json_build_object", "jsonb_build_array", "jsonb_build_object",
	} {
		procs := pgsig.Procs(catalog.SystemSchema, name)
		plain := procs[slices.IndexFunc(procs, func(p *pgsig.Proc) bool { return p.Variadic == anyOID })]
		spread := *plain
		spread.Signature, spread.Variadic = "variadic "+plain.Signature, anyElementOID
		spreading[plain] = &spread
		pgfunc.RegisterScalar(spread.Signature, spreadInto(plain))
	}
}

func spreadInto(proc *pgsig.Proc) pgfunc.Scalar {
	return func(call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
		last := len(args) - 1
		array, err := pgtypes.UnpackArray(call.Args[last], args[last])
		if err != nil || args[last].IsNull() && proc.Name != "format" {
			return pgtypes.Null, err
		}
		elem, _ := call.Args[last].Elem()
		wide := *call
		wide.Args = slices.Concat(call.Args[:last], slices.Repeat([]pgtypes.Type{elem}, len(array.Elems)))
		return pgfunc.ScalarFor(proc)(&wide, slices.Concat(args[:last], array.Elems))
	}
}

// spreadArray binds a call of such a function with VARIADIC before an array that is not written out.
func (b *binder) spreadArray(call writtenCall, proc *pgsig.Proc) *plan.Call {
	last := len(call.args) - 1
	if !call.args[last].Type().IsArray() {
		failAt(b.locate(call.args[last]), codes.DatatypeMismatch, "VARIADIC argument must be an array")
	} else if spreading[proc] == nil {
		unsupported(call.location, "passing a computed array to %s with VARIADIC", call.name)
	}
	args := slices.Clone(call.args)
	for i := range last {
		args[i] = b.coerce(args[i], pgtypes.Of(proc.Args[i]), pgsig.Implicit)
	}
	return b.newCall(spreading[proc], args, pgtypes.Of(proc.Result), call.location)
}
