package plan

import (
	"cmp"
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// firstLateID keeps the columns made here apart from the binder's.
const firstLateID = 1 << 26

// CallsVolatileRoutine reports whether e, outside its subqueries, calls a user's routine that may write or see later writes.
func CallsVolatileRoutine(e Expr) bool {
	return callsOutsideSubqueries(e, func(p *pgsig.Proc) bool { return p.UserDefined && p.Volatility == pgsig.Volatile })
}

// CallsRoutine is CallsVolatileRoutine for any of them.
func CallsRoutine(e Expr) bool {
	return callsOutsideSubqueries(e, func(p *pgsig.Proc) bool { return p.UserDefined })
}

func callsOutsideSubqueries(e Expr, matches func(*pgsig.Proc) bool) bool {
	if _, isSubquery := e.(*Subquery); e == nil || isSubquery {
		return false
	}
	call, isCall := e.(*Call)
	parts := Operands(e)
	if cast, is := e.(*Cast); is {
		parts = append(parts, cast.Domains.Tests()...)
	}
	return isCall && matches(call.Proc) || slices.ContainsFunc(parts, func(operand Expr) bool { return callsOutsideSubqueries(operand, matches) })
}

// Late is the last stage of a query. Its Targets read the outputs of the rest.
type Late struct {
	Targets []Expr
	// Offset and Limit are nil unless the query has an OFFSET, whose rows are computed too.
	Offset, Limit Expr
}

// SplitLate takes the calls of volatile routines out of a select list, so that they can run when the query has done its
// reading. late is nil if there is nothing to take out.
func SplitLate(q Query) (early Query, late *Late) {
	if with, is := q.(*With); is {
		early, late = SplitLate(with.Body)
		return &With{CTEs: with.CTEs, Body: early}, late
	}
	selection, is := q.(*Select)
	if !is || selection.DistinctOn != nil || selection.Offset != nil && selection.WithTies {
		return q, nil
	}
	isSorted := func(target Projection) bool {
		return slices.ContainsFunc(selection.OrderBy, func(key SortKey) bool { return Uncollated(key.Expr) == Expr(target.Column) })
	}
	if !slices.ContainsFunc(selection.Targets, func(target Projection) bool { return CallsVolatileRoutine(target.Expr) && !isSorted(target) }) {
		return q, nil
	}
	inner := *selection
	inner.Targets, late = nil, &Late{}
	var overInner func(e Expr) Expr
	overInner = func(e Expr) Expr {
		switch e.(type) {
		case *Column, *Subquery:
			inner.Targets = append(inner.Targets, Projection{Expr: e, Column: &Column{ID: firstLateID + len(inner.Targets), T: e.Type()}})
			return inner.Targets[len(inner.Targets)-1].Column
		}
		return Map(e, overInner)
	}
	for _, target := range selection.Targets {
		if !isSorted(target) && callsOutsideSubqueries(target.Expr, func(p *pgsig.Proc) bool { return p.Volatility == pgsig.Volatile }) {
			late.Targets = append(late.Targets, overInner(target.Expr))
		} else {
			inner.Targets, late.Targets = append(inner.Targets, target), append(late.Targets, target.Column)
		}
	}
	if inner.Offset != nil {
		late.Offset, late.Limit = overInner(inner.Offset), overInner(cmp.Or(inner.Limit, Expr(&Const{T: pgtypes.Int8})))
		inner.Offset, inner.Limit = nil, nil
	}
	return &inner, late
}

// IsVolatile reports whether it matters how often an expression is computed.
func IsVolatile(e Expr) (found bool) {
	Walk(e, func(e Expr) bool {
		call, isCall := e.(*Call)
		found = found || isCall && call.Proc.Volatility == pgsig.Volatile
		return !found
	})
	return found
}
