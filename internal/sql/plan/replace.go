package plan

import "slices"

// Scans lists the tables that q reads, at any depth.
func Scans(q Query) (scans []*Scan) {
	EachQuery(q, func(q Query) {
		if selection, is := q.(*Select); is {
			EachSource(&selection.From, func(source *Source) {
				if scan, is := (*source).(*Scan); is {
					scans = append(scans, scan)
				}
			})
		}
	})
	return scans
}

// Substitute returns e with each column that has an entry replaced by it, in subqueries too.
func Substitute(e Expr, values map[*Column]Expr) Expr {
	return (&replacer{values: values, ctes: map[*CTE]*CTE{}}).expr(e)
}

// SubstituteIn is Substitute for all of a Select's expressions.
func SubstituteIn(q *Select, values map[*Column]Expr) *Select {
	return (&replacer{values: values, ctes: map[*CTE]*CTE{}}).selection(*q)
}

// Replace returns a copy of q in which replace has been offered each Select, the outer ones first. What it returns takes
// the place of the Select, and is looked into in turn. Common table expressions that nothing reads any more are left out.
func Replace(q Query, replace func(*Select) *Select) Query {
	return (&replacer{replace: replace, ctes: map[*CTE]*CTE{}}).query(q)
}

type replacer struct {
	replace func(*Select) *Select
	values  map[*Column]Expr
	// ctes has the copies of those in scope, which are nil until something reads them.
	ctes map[*CTE]*CTE
}

func (r *replacer) query(q Query) Query {
	switch q := q.(type) {
	case *Select:
		if r.replace != nil {
			q = r.replace(q)
		}
		return r.selection(*q)
	case *SetOp:
		return &SetOp{q.Kind, q.All, r.query(q.Left), r.query(q.Right), q.Columns}
	case *Values:
		return &Values{copyEach(q.Rows, func(row *[]Expr) { *row = mapEach(*row, r.expr) }), q.Columns}
	case *With:
		for _, cte := range q.CTEs {
			r.ctes[cte] = nil
		}
		with := &With{Body: r.query(q.Body)}
		for _, cte := range q.CTEs {
			if r.ctes[cte] != nil {
				with.CTEs = append(with.CTEs, r.ctes[cte])
			}
		}
		if with.CTEs == nil {
			return with.Body
		}
		return with
	}
	return q
}

func copyEach[T any](list []T, change func(*T)) []T {
	list = slices.Clone(list)
	for i := range list {
		change(&list[i])
	}
	return list
}

func (r *replacer) selection(q Select) *Select {
	project := func(p *Projection) { p.Expr = r.expr(p.Expr) }
	sort := func(key *SortKey) { key.Expr = r.expr(key.Expr) }
	q.From, q.Where = r.source(q.From), r.expr(q.Where)
	if q.Group != nil {
		g := *q.Group
		g.Keys, g.Having = copyEach(g.Keys, project), r.expr(g.Having)
		g.Aggregates = copyEach(g.Aggregates, func(slot **Aggregate) {
			a := **slot
			a.Args, a.Filter, a.OrderBy = mapEach(a.Args, r.expr), r.expr(a.Filter), copyEach(a.OrderBy, sort)
			*slot = &a
		})
		q.Group = &g
	}
	q.Windows = copyEach(q.Windows, func(slot **Window) {
		w := **slot
		w.Args, w.Filter, w.PartitionBy, w.OrderBy = mapEach(w.Args, r.expr), r.expr(w.Filter), mapEach(w.PartitionBy, r.expr), copyEach(w.OrderBy, sort)
		*slot = &w
	})
	q.Expand = copyEach(q.Expand, func(scan **FuncScan) { *scan = r.functions(*scan) })
	q.Targets, q.Extras, q.Offset, q.Limit = copyEach(q.Targets, project), copyEach(q.Extras, project), r.expr(q.Offset), r.expr(q.Limit)
	return &q
}

func (r *replacer) functions(scan *FuncScan) *FuncScan {
	return &FuncScan{copyEach(scan.Funcs, func(f *TableFunc) { f.Expr = r.expr(f.Expr) }), scan.Alias, scan.Ordinality}
}

func (r *replacer) source(s Source) Source {
	switch s := s.(type) {
	case *Derived:
		return &Derived{r.query(s.Query), s.Alias, s.Lateral, s.View}
	case *Join:
		return &Join{s.Kind, r.source(s.Left), r.source(s.Right), r.expr(s.On)}
	case *FuncScan:
		return r.functions(s)
	case *CTEScan:
		copied, inScope := r.ctes[s.CTE]
		if !inScope {
			return s
		}
		if copied == nil {
			copied = new(*s.CTE)
			r.ctes[s.CTE] = copied
			copied.Query = r.query(s.CTE.Query)
		}
		return &CTEScan{copied, s.Alias, s.Columns}
	}
	return s
}

func (r *replacer) expr(e Expr) Expr {
	switch e := e.(type) {
	case nil:
		return nil
	case *Column:
		if value, replaced := r.values[e]; replaced {
			return value
		}
	case *Subquery:
		return &Subquery{e.Kind, r.query(e.Query), r.expr(e.Test), e.T}
	}
	return Map(e, r.expr)
}
