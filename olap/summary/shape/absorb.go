package shape

import (
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// absorb makes one Select of one that only reads an aggregating view or subquery, so that its conditions and its
// LIMIT are known where the groups are. It returns any other as it is.
func absorb(q *plan.Select) *plan.Select {
	inner, columns := subqueryOf(q.From)
	if inner == nil || q.Group != nil {
		return q
	}
	inner = absorb(inner)
	keepsOrder := len(inner.OrderBy) > 0 && len(q.OrderBy) == 0
	switch {
	case inner.Group == nil, len(inner.Windows)+len(inner.Expand)+len(inner.DistinctOn) > 0, inner.Limit != nil, inner.Offset != nil,
		len(inner.OrderBy) > 0 && len(q.Windows)+len(q.Expand)+len(q.DistinctOn) > 0,
		slices.ContainsFunc(inner.Targets, func(target plan.Projection) bool { return !isRepeatable(target.Expr) }):
		return q
	}
	meanings := map[*plan.Column]plan.Expr{}
	for i, column := range columns {
		meanings[column] = asValue(inner.Targets[i].Expr)
	}
	outer := *q
	outer.From = nil
	merged, group := plan.SubstituteIn(&outer, meanings), *inner.Group
	group.Having = All(group.Having, merged.Where)
	merged.From, merged.Where, merged.Group = inner.From, inner.Where, &group
	if keepsOrder {
		merged.OrderBy = inner.OrderBy
		for _, projection := range slices.Concat(inner.Targets, inner.Extras) {
			if slices.ContainsFunc(inner.OrderBy, func(key plan.SortKey) bool { return plan.Uncollated(key.Expr) == projection.Column }) {
				merged.Extras = append(merged.Extras, projection)
			}
		}
	}
	return merged
}

// isRepeatable reports whether e may as well be computed twice.
func isRepeatable(e plan.Expr) bool {
	repeatable := true
	plan.Walk(e, func(e plan.Expr) bool {
		_, isSubquery := e.(*plan.Subquery)
		call, isCall := e.(*plan.Call)
		repeatable = repeatable && !isSubquery && (!isCall || call.Proc.Volatility != pgsig.Volatile)
		return repeatable
	})
	return repeatable
}

// lowerHaving moves the terms of HAVING that read only keys to WHERE, as Postgres does.
func lowerHaving(q *plan.Select) *plan.Select {
	if q.Group.Having == nil || q.Group.Sets != nil || len(q.Group.Keys) == 0 {
		return q
	}
	meanings := map[*plan.Column]plan.Expr{}
	for _, key := range q.Group.Keys {
		meanings[key.Column] = asValue(key.Expr)
	}
	lowered, group := *q, *q.Group
	lowered.Group, group.Having = &group, nil
	for _, term := range plan.Conjuncts(q.Group.Having) {
		if isRepeatable(term) && !reads(term, func(column *plan.Column) bool { return meanings[column] == nil }) {
			lowered.Where = All(lowered.Where, plan.Substitute(term, meanings))
		} else {
			group.Having = All(group.Having, term)
		}
	}
	return &lowered
}
