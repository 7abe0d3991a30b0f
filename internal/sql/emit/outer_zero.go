package emit

import (
	"maps"
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// guardOuterZeros has a subquery give up on a zero of an outer query that could have either sign, until restore.
// DuckDB runs a subquery once for outer values that are equal, as 0 and -0 are.
func (p *printer) guardOuterZeros(q plan.Query) (restore func()) {
	if !p.decorrelates {
		return func() {}
	}
	unguarded := map[*plan.Column]value{}
	plan.WalkQuery(q, eachSignedFloat(func(column *plan.Column) {
		v, isOuter := p.bound[column]
		if _, done := unguarded[column]; done || !isOuter || v.deferred != nil {
			return
		}
		unguarded[column] = v
		v.sql = fill("CASE WHEN $1 = 0 AND $2 THEN "+giveUp+" ELSE $1 END", v.sql, p.mayHaveNegativeZero(column))
		p.bound[column] = v
	}))
	return func() { maps.Copy(p.bound, unguarded) }
}

// eachSignedFloat returns a visitor that finds the columns of floats, but for those that only go through arithmetic into a comparison.
func eachSignedFloat(found func(*plan.Column)) (visit func(plan.Expr) bool) {
	var compared func(plan.Expr)
	compared = func(e plan.Expr) {
		call, isCall := e.(*plan.Call)
		if isCall && call.T.IsFloat() && (call.Proc.Name == "abs" || slices.Contains([]string{"+", "-", "*", "/"}, call.Operator)) {
			for _, arg := range call.Args {
				compared(arg)
			}
		} else if _, isColumn := e.(*plan.Column); !isColumn {
			plan.Walk(e, visit)
		}
	}
	return func(e plan.Expr) bool {
		switch e := e.(type) {
		case *plan.Column:
			if e.T.IsFloat() {
				found(e)
			}
		case *plan.Compare:
			compared(e.Left)
			compared(e.Right)
			return false
		}
		return true
	}
}

// mayHaveNegativeZero spells a test of the stored column that a column repeats, or else true.
func (p *printer) mayHaveNegativeZero(column *plan.Column) string {
	switch origin := p.origins[column].(type) {
	case *plan.Scan:
		if origin.Relation.Kind != catalog.Table {
			break
		}
		if table, err := p.backend.Table(origin); err == nil {
			stored := table.Columns[slices.Index(origin.Provides(), column)].Name
			return fill("EXISTS (SELECT 1 FROM $1 AS $2 WHERE $2.$3 = 0 AND signbit($2.$3))", table.Name, p.fresh("t"), stored)
		}
	case *plan.Derived:
		if q, is := origin.Query.(*plan.Select); is {
			if inner, is := q.Targets[slices.Index(origin.Provides(), column)].Expr.(*plan.Column); is {
				return p.mayHaveNegativeZero(inner)
			}
		}
	}
	return p.boolean(true)
}
