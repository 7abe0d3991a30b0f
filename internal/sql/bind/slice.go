package bind

import (
	"cmp"
	"math"
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// setSlice is setElement for a slice. It takes the array, the new elements, and the two bounds of each dimension.
var setSlice = &pgsig.Proc{Name: "set_slice", Signature: "set_slice", Kind: pgsig.Function, Volatility: pgsig.Immutable}

func init() { pgfunc.RegisterScalar(setSlice.Signature, assignSlice) }

// withSlice binds the array that a[i:j] = value leaves.
func (b *binder) withSlice(s *scope, whole plan.Expr, name string, steps []*pg.Node, value plan.Expr) plan.Expr {
	b.subscript(s, whole, steps)
	t := whole.Type().Base()
	args := []plan.Expr{whole, b.assign(value, &catalog.Column{Name: name, Type: t})}
	bound := func(node *pg.Node, omitted int64) plan.Expr {
		if node == nil {
			return &plan.Const{Value: pgtypes.IntValue(omitted), T: pgtypes.Int8}
		}
		return b.arrayIndex(s, node)
	}
	for _, step := range steps {
		indices, first := step.GetAIndices(), int64(1)
		if indices.IsSlice {
			first = math.MinInt
		}
		args = append(args, bound(indices.Lidx, first), bound(indices.Uidx, math.MaxInt))
	}
	return &plan.Call{Proc: setSlice, Args: args, T: t}
}

func assignSlice(call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
	if slices.ContainsFunc(args[2:], pgtypes.Value.IsNull) {
		return pgtypes.Null, pgerr.New(codes.NullValueNotAllowed, "array subscript in assignment must not be null")
	}
	var lower, upper []int
	for bounds := range slices.Chunk(args[2:], 2) {
		lower, upper = append(lower, int(bounds[0].Int())), append(upper, int(bounds[1].Int()))
	}
	array, arrayErr := pgtypes.UnpackArray(call.Result, args[0])
	source, err := pgtypes.UnpackArray(call.Result, args[1])
	if err = cmp.Or(arrayErr, err); err == nil && !args[1].IsNull() {
		array, err = array.WithSlice(lower, upper, source.Elems)
	}
	return array.Pack(call.Result), err
}
