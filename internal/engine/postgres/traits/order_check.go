package traits

import (
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

func (t *Traits) orderObstacle(stmt *plan.Statement) string {
	if t.locale.Unordered != "" && t.ordersText(stmt.Query) {
		return "it orders text, and " + t.locale.Unordered
	}
	return ""
}

// collated reports whether the order of these operands is one of the database's own.
func (t *Traits) collated(operands ...plan.Expr) bool {
	return (!plan.Bytewise(operands...) || !t.sortsAsUTF8()) && slices.ContainsFunc(operands, func(e plan.Expr) bool { return holdsText(e.Type()) })
}

func holdsText(t pgtypes.Type) bool {
	if elem, isArray := t.Elem(); isArray {
		return holdsText(elem)
	}
	return t.IsString() || t.IsCitext() || t.OID == pgtypes.JSONBOID || t.OID == pgtypes.RecordOID
}

func (t *Traits) ordersText(q plan.Query) (orders bool) {
	plan.WalkQuery(q, func(e plan.Expr) bool {
		switch e := e.(type) {
		case *plan.Compare:
			orders = orders || t.comparesText(e)
		case *plan.AnyOf:
			test, compares := e.Test.(*plan.Compare)
			orders = orders || compares && t.comparesText(test)
		case *plan.MinMax:
			orders = orders || t.collated(e.Args...)
		case *plan.Call:
			orders = orders || pgfunc.MayReadOrder(e.Proc) && t.collated(e.Args...)
		case *plan.Subquery:
			orders = orders || t.sortsText(e.Query)
		}
		return !orders
	})
	return orders || t.sortsText(q)
}

func (t *Traits) comparesText(e *plan.Compare) bool {
	return slices.Contains([]plan.CompareOp{plan.Less, plan.LessEqual, plan.Greater, plan.GreaterEqual}, e.Op) && t.collated(e.Left, e.Right)
}

// sortsText looks at the clauses of q and of the queries in its FROM and WITH.
func (t *Traits) sortsText(q plan.Query) bool {
	switch q := q.(type) {
	case *plan.With:
		return t.sortsText(q.Body) || slices.ContainsFunc(q.CTEs, func(cte *plan.CTE) bool { return t.sortsText(cte.Query) })
	case *plan.SetOp:
		return t.sortsText(q.Left) || t.sortsText(q.Right)
	case *plan.Select:
		return t.byText(q.OrderBy) || t.sourceSortsText(q.From) ||
			slices.ContainsFunc(q.Windows, func(w *plan.Window) bool { return t.byText(w.OrderBy) || t.picksText(w.Proc.Name, w.Args) }) ||
			q.Group != nil && slices.ContainsFunc(q.Group.Aggregates, t.aggregateSortsText)
	}
	return false
}

func (t *Traits) sourceSortsText(source plan.Source) bool {
	switch source := source.(type) {
	case *plan.Derived:
		return t.sortsText(source.Query)
	case *plan.Join:
		return t.sourceSortsText(source.Left) || t.sourceSortsText(source.Right)
	}
	return false
}

// aggregateSortsText knows that DISTINCT sorts its input, which shows in any aggregate that collects it.
func (t *Traits) aggregateSortsText(a *plan.Aggregate) bool {
	return t.byText(a.OrderBy) || t.picksText(a.Proc.Name, a.Args) || a.Distinct && a.Proc.Name != "count" && t.collated(a.Args...)
}

func (t *Traits) picksText(function string, args []plan.Expr) bool {
	return (function == "min" || function == "max") && t.collated(args...)
}

func (t *Traits) byText(keys []plan.SortKey) bool {
	return slices.ContainsFunc(keys, func(key plan.SortKey) bool { return t.collated(key.Expr) })
}
