package collation

import (
	"slices"
	"strings"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// Functions are known by these parts of their names.
var (
	letterFunctions = []string{"upper", "lower", "initcap", "iclike", "icnlike", "regex", "similar"}
	byteFunctions   = []string{"length", "md5", "ascii", "chr", "convert", "bytea", "normaliz", "unistr"}
	orderFunctions  = []string{"_lt", "_le", "_gt", "_ge", "lt(", "le(", "gt(", "ge(", "cmp(", "larger", "smaller", "width_bucket"}
)

func hasAny(text string, parts []string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}

// Obstacle says why a query could get another answer here than in the database, or returns "".
func (r *Rules) Obstacle(stmt *plan.Statement) string {
	for _, proc := range stmt.Procs {
		switch {
		case strings.HasPrefix(proc.Name, "array_"), strings.HasPrefix(proc.Name, "json"):
		case r.letters != "" && (hasAny(proc.Name, letterFunctions) || proc.Signature == "substring(text,text)"):
			return r.letters
		case r.encoding != "" && hasAny(proc.Name, byteFunctions):
			return r.encoding
		}
	}
	if r.order != "" && ordersText(stmt.Query) {
		return "it orders text, and " + r.order
	}
	return ""
}

// collated reports whether the order of these operands is the database's order of text.
func collated(operands ...plan.Expr) bool {
	return !plan.Bytewise(operands...) && slices.ContainsFunc(operands, func(e plan.Expr) bool { return holdsText(e.Type()) })
}

func holdsText(t pgtypes.Type) bool {
	if elem, isArray := t.Elem(); isArray {
		return holdsText(elem)
	}
	return t.IsString() || t.OID == pgtypes.JSONBOID || t.OID == pgtypes.RecordOID
}

func ordersText(q plan.Query) (orders bool) {
	plan.WalkQuery(q, func(e plan.Expr) bool {
		switch e := e.(type) {
		case *plan.Compare:
			orders = orders || comparesText(e)
		case *plan.AnyOf:
			test, compares := e.Test.(*plan.Compare)
			orders = orders || compares && comparesText(test)
		case *plan.MinMax:
			orders = orders || collated(e.Args...)
		case *plan.Call:
			orders = orders || hasAny(e.Proc.Signature, orderFunctions) && collated(e.Args...)
		case *plan.Subquery:
			orders = orders || sortsText(e.Query)
		}
		return !orders
	})
	return orders || sortsText(q)
}

func comparesText(e *plan.Compare) bool {
	return slices.Contains([]plan.CompareOp{plan.Less, plan.LessEqual, plan.Greater, plan.GreaterEqual}, e.Op) && collated(e.Left, e.Right)
}

// sortsText looks at the clauses of q and of the queries in its FROM and WITH.
func sortsText(q plan.Query) bool {
	switch q := q.(type) {
	case *plan.With:
		return sortsText(q.Body) || slices.ContainsFunc(q.CTEs, func(cte *plan.CTE) bool { return sortsText(cte.Query) })
	case *plan.SetOp:
		return sortsText(q.Left) || sortsText(q.Right)
	case *plan.Select:
		return byText(q.OrderBy) || sourceSortsText(q.From) ||
			slices.ContainsFunc(q.Windows, func(w *plan.Window) bool { return byText(w.OrderBy) || picksText(w.Proc.Name, w.Args) }) ||
			q.Group != nil && slices.ContainsFunc(q.Group.Aggregates, aggregateSortsText)
	}
	return false
}

func sourceSortsText(source plan.Source) bool {
	switch source := source.(type) {
	case *plan.Derived:
		return sortsText(source.Query)
	case *plan.Join:
		return sourceSortsText(source.Left) || sourceSortsText(source.Right)
	}
	return false
}

// aggregateSortsText knows that DISTINCT sorts its input, which shows in any aggregate that collects it.
func aggregateSortsText(a *plan.Aggregate) bool {
	return byText(a.OrderBy) || picksText(a.Proc.Name, a.Args) || a.Distinct && a.Proc.Name != "count" && collated(a.Args...)
}

func picksText(function string, args []plan.Expr) bool {
	return (function == "min" || function == "max") && collated(args...)
}

func byText(keys []plan.SortKey) bool {
	return slices.ContainsFunc(keys, func(key plan.SortKey) bool { return collated(key.Expr) })
}
