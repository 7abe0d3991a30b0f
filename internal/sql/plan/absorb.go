package plan

import (
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
)

// Absorb makes one Select of one that only reads an aggregating view or subquery, so that its conditions and its
// LIMIT are known where the groups are. It returns any other as it is.
func Absorb(q *Select) *Select {
	inner, columns := SubqueryOf(q.From)
	if inner == nil || q.Group != nil {
		return q
	}
	inner = Absorb(inner)
	keepsOrder := len(inner.OrderBy) > 0 && len(q.OrderBy) == 0
	switch {
	case inner.Group == nil, len(inner.Windows)+len(inner.Expand)+len(inner.DistinctOn) > 0, inner.Limit != nil, inner.Offset != nil,
		len(inner.OrderBy) > 0 && len(q.Windows)+len(q.Expand)+len(q.DistinctOn) > 0,
		slices.ContainsFunc(inner.Targets, func(target Projection) bool { return !isRepeatable(target.Expr) }):
		return q
	}
	merged, group := mergeOver(q, inner, columns), *inner.Group
	group.Having = All(group.Having, merged.Where)
	merged.Where, merged.Group = inner.Where, &group
	if keepsOrder {
		merged.OrderBy = inner.OrderBy
		for _, projection := range slices.Concat(inner.Targets, inner.Extras) {
			if slices.ContainsFunc(inner.OrderBy, func(key SortKey) bool { return Uncollated(key.Expr) == projection.Column }) {
				merged.Extras = append(merged.Extras, projection)
			}
		}
	}
	return merged
}

// Flatten makes one Select of one that only reads a plain subquery. It returns any other as it is.
func Flatten(q *Select) *Select {
	inner, columns := SubqueryOf(q.From)
	if _, isDerived := q.From.(*Derived); inner == nil || !isDerived {
		return q
	}
	inner = Flatten(inner)
	if inner.Group != nil || len(inner.Windows)+len(inner.Expand)+len(inner.DistinctOn)+len(inner.OrderBy) > 0 || inner.Limit != nil || inner.Offset != nil ||
		slices.ContainsFunc(inner.Targets, func(target Projection) bool { return !isRepeatable(target.Expr) }) {
		return q
	}
	merged := mergeOver(q, inner, columns)
	merged.Where = All(inner.Where, merged.Where)
	return merged
}

// mergeOver returns q over the FROM of its subquery, whose results take the place of the columns by which q reads them.
func mergeOver(q, inner *Select, columns []*Column) *Select {
	meanings := map[*Column]Expr{}
	for i, column := range columns {
		meanings[column] = AsValue(inner.Targets[i].Expr)
	}
	outer := *q
	outer.From = nil
	merged := SubstituteIn(&outer, meanings)
	merged.From = inner.From
	return merged
}

// isRepeatable reports whether e may as well be computed twice.
func isRepeatable(e Expr) bool {
	repeatable := true
	Walk(e, func(e Expr) bool {
		_, isSubquery := e.(*Subquery)
		call, isCall := e.(*Call)
		repeatable = repeatable && !isSubquery && (!isCall || call.Proc.Volatility != pgsig.Volatile)
		return repeatable
	})
	return repeatable
}

// LowerHaving moves the terms of HAVING that read only keys to WHERE, as Postgres does.
func LowerHaving(q *Select) *Select {
	if q.Group.Having == nil || q.Group.Sets != nil || len(q.Group.Keys) == 0 {
		return q
	}
	meanings := map[*Column]Expr{}
	for _, key := range q.Group.Keys {
		meanings[key.Column] = AsValue(key.Expr)
	}
	lowered, group := *q, *q.Group
	lowered.Group, group.Having = &group, nil
	for _, term := range Conjuncts(q.Group.Having) {
		if isRepeatable(term) && !Reads(term, func(column *Column) bool { return meanings[column] == nil }) {
			lowered.Where = All(lowered.Where, Substitute(term, meanings))
		} else {
			group.Having = All(group.Having, term)
		}
	}
	return &lowered
}

// All joins conditions by AND, and leaves out those that are nil.
func All(conditions ...Expr) Expr {
	switch conditions = slices.DeleteFunc(slices.Clone(conditions), func(e Expr) bool { return e == nil }); len(conditions) {
	case 0:
		return nil
	case 1:
		return conditions[0]
	}
	return &Logic{Args: conditions}
}

// SubqueryOf returns the query of an item of FROM, and the columns by which it is read.
func SubqueryOf(source Source) (q *Select, columns []*Column) {
	switch source := source.(type) {
	case *Derived:
		if !source.Lateral {
			q, _ = source.Query.(*Select)
		}
	case *CTEScan:
		if !source.CTE.Recursive {
			q, _ = source.CTE.Query.(*Select)
		}
	}
	if q == nil {
		return nil, nil
	}
	return q, source.Provides()
}

// AsValue is for an expression that takes the place of a column. Whatever reads that has been told its collation already.
func AsValue(e Expr) Expr {
	switch e := e.(type) {
	case *Collate:
		return AsValue(e.Arg)
	case *Cast:
		return Map(e, AsValue)
	}
	return e
}

// Reads reports whether e reads a column that matches.
func Reads(e Expr, matches func(*Column) bool) (found bool) {
	Walk(e, func(e Expr) bool {
		column, is := e.(*Column)
		found = found || is && matches(column)
		return !found
	})
	return found
}
