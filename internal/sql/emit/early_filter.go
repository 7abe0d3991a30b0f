package emit

import (
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// filterBeforeGrouping tests conditions on a query's keys, or on those of the subquery that it reads, before it aggregates.
// Postgres does, so an aggregate that fails in a group which is left out is no error.
func filterBeforeGrouping(q *plan.Select) *plan.Select {
	merged := q
	if q.Where != nil {
		merged = plan.Absorb(q)
	}
	if merged.Group == nil {
		return q
	}
	lowered := plan.LowerHaving(merged)
	if len(plan.Conjuncts(lowered.Where)) == len(plan.Conjuncts(merged.Where)) || merged != q && isVolatile(merged) {
		return q
	}
	return lowered
}

func isVolatile(q plan.Query) (found bool) {
	plan.WalkQuery(q, func(e plan.Expr) bool {
		call, is := e.(*plan.Call)
		found = found || is && call.Proc.Volatility == pgsig.Volatile
		return !found
	})
	return found
}
