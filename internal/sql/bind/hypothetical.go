package bind

import (
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// hypothetical binds rank(x) WITHIN GROUP (ORDER BY y) and its kin, as counts of the rows that sort before x.
func (b *binder) hypothetical(s *scope, node *pg.FuncCall, name string, values []plan.Expr, order []plan.SortKey) plan.Expr {
	if len(values) != len(order) {
		failAt(node.Location, codes.UndefinedFunction, "the number of hypothetical direct arguments must match the number of ordering columns")
	}
	var before plan.Expr = boolean(name == "cume_dist") // That one counts x's peers too.
	keys := make([]namedExpr, len(order))
	for i, key := range slices.Backward(order) {
		pair := []plan.Expr{b.unordered(key.Expr), values[i]}
		b.unify(pair, "WITHIN GROUP")
		b.order(pair)
		tied := &plan.Compare{Op: plan.NotDistinct, Left: pair[0], Right: pair[1]}
		keys[i].expr, before = key.Expr, conjoin(true, sortsBefore(key, pair[0], pair[1]), conjoin(false, tied, before))
	}
	filter := plan.Conjuncts(b.optionalCondition(s.in(&filterClause), node.AggFilter))
	count := func(aggregate *plan.Aggregate, conditions ...plan.Expr) plan.Expr {
		aggregate.Proc, aggregate.Filter = pgsig.BySignature("count()"), conjoin(false, append(conditions, filter...)...)
		if aggregate.Distinct {
			aggregate.Proc = pgsig.BySignature("count(any)")
		}
		b.noteProc(aggregate.Proc)
		return b.addAggregate(s, aggregate, pgtypes.Int8, node.Location)
	}
	plusOne := func(e plan.Expr) plan.Expr { return b.operator("+", e, integer(1), node.Location) }
	ratio := func(part, whole plan.Expr) plan.Expr {
		return b.operator("/", b.coerce(part, pgtypes.Float8, pgsig.Explicit), whole, node.Location)
	}
	switch name {
	case "rank":
		return plusOne(count(&plan.Aggregate{}, before))
	case "dense_rank":
		return plusOne(count(&plan.Aggregate{Distinct: true, Args: []plan.Expr{rowOf(keys)}}, before))
	case "percent_rank":
		return ratio(count(&plan.Aggregate{}, before), &plan.MinMax{
			Greatest: true, T: pgtypes.Int8, Args: []plan.Expr{count(&plan.Aggregate{}), &plan.Const{Value: pgtypes.IntValue(1), T: pgtypes.Int8}},
		})
	}
	return ratio(plusOne(count(&plan.Aggregate{}, before)), plusOne(count(&plan.Aggregate{})))
}

// sortsBefore is true where a comes strictly before b in a key's order.
func sortsBefore(key plan.SortKey, a, b plan.Expr) plan.Expr {
	compare := &plan.Compare{Op: plan.Less, Left: a, Right: b}
	if key.Descending {
		compare.Op = plan.Greater
	}
	return conjoin(true, compare, conjoin(false, &plan.IsNull{Arg: a, Negate: !key.NullsFirst}, &plan.IsNull{Arg: b, Negate: key.NullsFirst}))
}
