package policy

import (
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// fewRows is the largest LIMIT that still makes a query a page rather than a scan.
const fewRows = 1_000

// access says how a row store would find a query's rows. It is an estimate: a wrong one costs only time.
type access struct {
	// scanned are the tables of which no index narrows the rows down.
	scanned []*catalog.Relation
	// keyed is set if unique keys find all the rows, so that no values could make the read a long one.
	keyed bool
	// reports is set if the query aggregates, ranks or removes duplicates.
	reports bool
	// pages is set if it has a LIMIT that waits for no aggregate or sort, or a subquery that may need only one row.
	// orderedPages is set by a LIMIT after an ORDER BY.
	pages, orderedPages bool
}

type analysis struct {
	access
	// origin leads from a subquery's output to the column that it passes on.
	origin map[*plan.Column]*plan.Column
	// few holds the columns of rows that have been narrowed down, so that they can narrow others.
	few map[*plan.Column]bool
}

func analyzeAccess(q plan.Query) access {
	a := &analysis{origin: map[*plan.Column]*plan.Column{}, few: map[*plan.Column]bool{}}
	a.keyed = true
	a.query(q)
	// The walk comes to a subquery after the query around it, whose narrowed columns it may use.
	plan.WalkQuery(q, func(e plan.Expr) bool {
		if subquery, is := e.(*plan.Subquery); is {
			a.pages = true
			a.query(subquery.Query)
		}
		return true
	})
	return a.access
}

func (a *analysis) query(q plan.Query) {
	before := len(a.scanned)
	switch q := q.(type) {
	case *plan.With:
		for _, cte := range q.CTEs {
			a.query(cte.Query)
		}
		a.query(q.Body)
	case *plan.SetOp:
		a.query(q.Left)
		a.query(q.Right)
	case *plan.Select:
		a.selection(q)
	}
	if q != nil && len(a.scanned) == before {
		a.markFew(q.Outputs())
	}
}

func (a *analysis) markFew(columns []*plan.Column) {
	for _, column := range columns {
		a.few[column] = true
	}
}

// block is the tables that one SELECT joins, and the conditions on them.
type block struct {
	scans      []*plan.Scan
	conditions []plan.Expr
	// nested are the subqueries in FROM that conditions cannot be pushed into.
	nested []plan.Query
}

func isReport(q *plan.Select) bool { return q.Group != nil || q.Windows != nil || q.DistinctOn != nil }

func (a *analysis) selection(q *plan.Select) {
	b := &block{conditions: plan.Conjuncts(q.Where)}
	a.flatten(b, q.From)
	report := isReport(q)
	a.pages = a.pages || q.Limit != nil && q.Group == nil && q.OrderBy == nil
	a.orderedPages = a.orderedPages || q.Limit != nil && q.OrderBy != nil
	a.reports = a.reports || report
	// Each step from one row to many multiplies them. A report that takes a second one is no lookup.
	for fanOuts := 0; ; {
		at := slices.IndexFunc(b.scans, func(scan *plan.Scan) bool { return a.byKey(b, scan) })
		if at < 0 {
			a.keyed = a.keyed && len(b.scans) == 0
			at = slices.IndexFunc(b.scans, func(scan *plan.Scan) bool { return !report && a.readsPage(q, scan) })
		}
		if at < 0 && (!report || fanOuts == 0) {
			at = slices.IndexFunc(b.scans, func(scan *plan.Scan) bool { return a.byIndex(b, scan, report) })
			fanOuts++
		}
		if at < 0 {
			break
		}
		a.markFew(b.scans[at].Columns)
		b.scans = slices.Delete(b.scans, at, at+1)
	}
	for _, scan := range b.scans {
		a.scanned = append(a.scanned, scan.Relation)
	}
	for _, nested := range b.nested {
		a.query(nested)
	}
}

func (a *analysis) flatten(b *block, source plan.Source) {
	switch source := source.(type) {
	case *plan.Scan:
		b.scans = append(b.scans, source)
	case *plan.Join:
		b.conditions = append(b.conditions, plan.Conjuncts(source.On)...)
		a.flatten(b, source.Left)
		a.flatten(b, source.Right)
	case *plan.FuncScan:
		a.markFew(source.Provides())
	case *plan.CTEScan:
		if source.CTE.Query != nil && !slices.ContainsFunc(source.CTE.Query.Outputs(), func(c *plan.Column) bool { return !a.few[c] }) {
			a.markFew(source.Columns)
		}
	case *plan.Derived:
		a.flattenDerived(b, source)
	}
}

func (a *analysis) flattenDerived(b *block, source *plan.Derived) {
	switch inner, isSelect := source.Query.(*plan.Select); {
	case isSelect && !isReport(inner) && inner.Limit == nil && inner.From != nil:
		for _, target := range inner.Targets {
			if column, passedOn := target.Expr.(*plan.Column); passedOn {
				a.origin[target.Column] = column
			}
		}
		b.conditions = append(b.conditions, plan.Conjuncts(inner.Where)...)
		a.flatten(b, inner.From)
	case source.Lateral:
		b.nested = append(b.nested, source.Query)
	default:
		a.query(source.Query)
	}
}

// column returns the table column that e is, looking through subqueries and casts that keep its order; or nil.
func (a *analysis) column(e plan.Expr) *plan.Column {
	if cast, is := e.(*plan.Cast); is {
		if from := cast.Arg.Type(); from.IsString() && cast.T.IsString() || from.IsInteger() && cast.T.IsInteger() {
			return a.column(cast.Arg)
		}
	}
	column, _ := e.(*plan.Column)
	if origin := a.origin[column]; origin != nil {
		return a.column(origin)
	}
	return column
}

// known reports whether e has few values: it reads only constants and rows that have been narrowed down.
func (a *analysis) known(e plan.Expr) bool {
	known := true
	plan.Walk(e, func(e plan.Expr) bool {
		if column, is := e.(*plan.Column); is && !a.few[a.column(column)] {
			known = false
		}
		_, isSubquery := e.(*plan.Subquery) // Its own tables are judged on their own.
		return known && !isSubquery
	})
	return known
}

// comparison returns how a condition compares column with known values, or "" if it does not.
func (a *analysis) comparison(condition plan.Expr, column *plan.Column) plan.CompareOp {
	switch c := condition.(type) {
	case *plan.Compare:
		if a.column(c.Left) == column && a.known(c.Right) || a.column(c.Right) == column && a.known(c.Left) {
			return c.Op
		}
	case *plan.In:
		if a.column(c.Arg) == column && !slices.ContainsFunc(c.List, func(e plan.Expr) bool { return !a.known(e) }) {
			return plan.Equal
		}
	case *plan.AnyOf:
		if test, compares := c.Test.(*plan.Compare); compares && !c.All && a.column(c.Left) == column && a.known(c.Array) {
			return test.Op
		}
	case *plan.Logic:
		if !slices.ContainsFunc(c.Args, func(arm plan.Expr) bool { return !a.pins(plan.Conjuncts(arm), column) }) {
			return plan.Equal
		}
	}
	return ""
}

func (a *analysis) pins(conditions []plan.Expr, column *plan.Column) bool {
	return column != nil && slices.ContainsFunc(conditions, func(c plan.Expr) bool { return a.comparison(c, column) == plan.Equal })
}

// hasIndex reports whether any index fits. Some of a SQLite table's indexes, such as gin ones, exist only in the catalog.
func hasIndex(scan *plan.Scan, fits func(*catalog.Index) bool) bool {
	return slices.ContainsFunc(scan.Relation.Indexes, func(index *catalog.Index) bool {
		return (scan.Relation.StoredAs == "" || index.StoredAs != "" || index.RowID) && fits(index)
	})
}

// keyColumn returns the scan's column for an index key, or nil for an expression.
func keyColumn(scan *plan.Scan, key catalog.IndexKey) *plan.Column {
	if at := scan.Relation.IndexOfNum(key.Column); at >= 0 {
		return scan.Columns[at]
	}
	return nil
}

// byKey reports whether the conditions give all columns of a unique index.
func (a *analysis) byKey(b *block, scan *plan.Scan) bool {
	return hasIndex(scan, func(index *catalog.Index) bool {
		return index.Unique && !slices.ContainsFunc(index.Keys, func(key catalog.IndexKey) bool {
			return !a.pins(b.conditions, keyColumn(scan, key))
		})
	})
}

// byIndex reports whether the conditions narrow down the first column of an index. A report must do so by an
// identifier: the values of other columns, and ranges, tend to cover much of a table.
func (a *analysis) byIndex(b *block, scan *plan.Scan, report bool) bool {
	return hasIndex(scan, func(index *catalog.Index) bool {
		column := keyColumn(scan, index.Keys[0])
		switch {
		case column == nil:
			return !report && a.pinsExpression(b, scan)
		case report:
			return (column.T.IsInteger() || column.T.OID == pgtypes.UUIDOID) && a.pins(b.conditions, column)
		}
		return a.pins(b.conditions, column) || index.Unique && a.bounds(b, column) >= 2
	})
}

func (a *analysis) bounds(b *block, column *plan.Column) (count int) {
	for _, condition := range b.conditions {
		switch a.comparison(condition, column) {
		case plan.Less, plan.LessEqual, plan.Greater, plan.GreaterEqual:
			count++
		}
	}
	return count
}

// pinsExpression reports whether a function of one of the scan's columns is given, as in lower(email) = $1.
func (a *analysis) pinsExpression(b *block, scan *plan.Scan) bool {
	return slices.ContainsFunc(b.conditions, func(condition plan.Expr) bool {
		compare, compares := condition.(*plan.Compare)
		if !compares || compare.Op != plan.Equal || !a.known(compare.Right) {
			return false
		}
		call, isCall := compare.Left.(*plan.Call)
		return isCall && slices.ContainsFunc(call.Args, func(arg plan.Expr) bool { return slices.Contains(scan.Columns, a.column(arg)) })
	})
}

// readsPage reports whether the query stops after the first few rows of a scan, in no order or in an index's.
func (a *analysis) readsPage(q *plan.Select, scan *plan.Scan) bool {
	if q.Limit == nil || exceeds(q.Limit, fewRows) || exceeds(q.Offset, smallForScans) {
		return false
	}
	var order *plan.Column
	if len(q.OrderBy) > 0 {
		for _, projection := range slices.Concat(q.Targets, q.Extras) {
			if plan.Expr(projection.Column) == q.OrderBy[0].Expr {
				order = a.column(projection.Expr)
			}
		}
		if order == nil || !hasIndex(scan, func(index *catalog.Index) bool { return keyColumn(scan, index.Keys[0]) == order }) {
			return false
		}
	} else if _, joins := q.From.(*plan.Join); joins {
		return false
	}
	// Any other filter may have to look at every row before it finds enough.
	return !slices.ContainsFunc(plan.Conjuncts(q.Where), func(c plan.Expr) bool { return order == nil || a.comparison(c, order) == "" })
}

// exceeds reports whether e is a constant above limit.
func exceeds(e plan.Expr, limit int64) bool {
	if cast, is := e.(*plan.Cast); is {
		return exceeds(cast.Arg, limit)
	}
	constant, is := e.(*plan.Const)
	return is && (constant.Value.IsNull() || constant.Value.Int() > limit)
}
