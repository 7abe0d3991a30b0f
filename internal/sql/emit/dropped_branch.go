package emit

import (
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// guard puts an expression into the branch of a CASE that has only constant conditions.
type guard func(plan.Expr) plan.Expr

// guardAggregates keeps the aggregates in a branch such as WHEN $1 from failing where that is not taken. Postgres drops
// the branch, and its aggregates, while planning.
func guardAggregates(q *plan.Select) *plan.Group {
	guards := map[*plan.Column][]guard{}
	var visit func(e plan.Expr, outer guard)
	visit = func(e plan.Expr, outer guard) {
		choice, isCase := e.(*plan.Case)
		if !isCase {
			plan.Walk(e, func(inner plan.Expr) bool {
				if column, is := inner.(*plan.Column); is {
					guards[column] = append(guards[column], outer)
				}
				_, nested := inner.(*plan.Case)
				if nested {
					visit(inner, outer)
				}
				return !nested
			})
			return
		}
		for _, when := range choice.Whens {
			visit(when.Cond, outer)
			if eval.FoldsToConstant(when.Cond) {
				visit(when.Then, outer.within(when.Cond, true))
				outer = outer.within(when.Cond, false)
			} else {
				visit(when.Then, outer)
			}
		}
		visit(choice.Else, outer)
	}
	readers := *q
	readers.From, readers.Where = nil, nil
	plan.EachSlot(&readers, func(slot *plan.Expr) { visit(*slot, nil) })

	guarded := *q.Group
	guarded.Aggregates = each(guarded.Aggregates, func(a *plan.Aggregate) *plan.Aggregate {
		uses := guards[a.Column]
		if len(uses) != 1 || uses[0] == nil || len(a.OrderBy) > 0 || slices.ContainsFunc(a.Args, func(arg plan.Expr) bool { return arg.Type().IsString() }) {
			return a // A CASE around text would hide its collation.
		}
		changed := *a
		changed.Args = each(a.Args, uses[0])
		return &changed
	})
	return &guarded
}

// within narrows a guard, which may be nil, to where a condition holds, or to where it does not.
func (g guard) within(condition plan.Expr, holds bool) guard {
	return func(e plan.Expr) plan.Expr {
		taken, other := e, plan.Expr(&plan.Const{Value: pgtypes.Null, T: e.Type()})
		if !holds {
			taken, other = other, taken
		}
		e = &plan.Case{Whens: []plan.When{{Cond: condition, Then: taken}}, Else: other, T: e.Type()}
		if g != nil {
			return g(e)
		}
		return e
	}
}
