package deparse

import (
	"slices"
	"strconv"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// level is how much deeper each query is indented than the one around it.
const level = 8

func namesOf(columns []*plan.Column) []string {
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = column.Name
	}
	return names
}

// unusedName returns name, or else the first of name_1, name_2 and so on that is not taken.
func unusedName(name string, taken func(string) bool) string {
	for base, n := clip(name, pgtypes.MaxNameLength-5), 1; taken(name); n++ {
		name = base + "_" + strconv.Itoa(n)
	}
	return name
}

func distinct(names []string) []string {
	var unique []string
	for _, name := range names {
		unique = append(unique, unusedName(name, func(candidate string) bool { return slices.Contains(unique, candidate) }))
	}
	return unique
}

// query prints a query whose columns are to have those names, or their own if names is nil.
func (w *writer) query(q plan.Query, names []string) {
	if names == nil {
		names = namesOf(q.Outputs())
	}
	depth, items := w.depth, len(w.items)
	switch q := q.(type) {
	case *plan.Select:
		w.selection(q, names)
	case *plan.SetOp:
		w.setOperation(q, names)
	case *plan.Values:
		w.write(" VALUES ")
		each(w, q.Rows, ", ", func(row []plan.Expr) { w.enclosed(true, func() { each(w, row, ",", w.expr) }) })
	case *plan.With:
		w.with(q)
		w.passNamelessness(q, q.Body)
		w.query(q.Body, names)
	}
	w.depth, w.items = depth, w.items[:items]
}

func (w *writer) passNamelessness(whole, part plan.Query) {
	if slices.Contains(w.nameless, whole) {
		w.nameless = append(w.nameless, part)
	}
}

func (w *writer) with(q *plan.With) {
	recursive := slices.ContainsFunc(q.CTEs, func(cte *plan.CTE) bool { return cte.Recursive })
	w.write(choose(recursive, " WITH RECURSIVE ", " WITH "))
	for _, cte := range q.CTEs {
		names := namesOf(cte.Query.Outputs())
		copy(names, cte.Aliases)
		w.ctes[cte] = distinct(append(names, cte.Traversal.Added()...))
	}
	w.depth += level
	each(w, q.CTEs, ", ", func(cte *plan.CTE) {
		names := w.ctes[cte][:len(cte.Query.Outputs())]
		w.write(pgtypes.QuoteIdent(cte.Name))
		if len(cte.Aliases) > 0 || startsWithValues(cte.Query) {
			w.write("(", quoteAll(names), ")")
			names = nil
		}
		w.write(" AS (")
		w.line(0, "")
		w.query(cte.Query, names)
		if w.line(0, ")"); cte.Traversal != nil {
			w.traversal(cte.Traversal, w.ctes[cte])
		}
	})
	w.depth -= level
	w.line(0, "")
}

// traversal prints SEARCH and CYCLE. names end with those of the columns that they add.
func (w *writer) traversal(t *plan.Traversal, names []string) {
	name := func(at int) { w.write(pgtypes.QuoteIdent(names[at])) }
	if t.SearchBy != nil {
		w.write(" SEARCH ", choose(t.BreadthFirst, "BREADTH", "DEPTH"), " FIRST BY ")
		each(w, t.SearchBy, ", ", name)
		w.write(" SET ")
		name(len(names) - len(t.Added()))
	}
	if t.CycleOf == nil {
		return
	}
	w.write(" CYCLE ")
	each(w, t.CycleOf, ", ", name)
	w.write(" SET ")
	name(len(names) - 2)
	if to, otherwise := w.cycleMark(t.Cyclic), w.cycleMark(t.Acyclic); to != "true" || otherwise != "false" {
		w.write(" TO ", to, " DEFAULT ", otherwise)
	}
	w.write(" USING ")
	name(len(names) - 1)
}

// cycleMark spells a constant without a cast, which the grammar does not allow there.
func (w *writer) cycleMark(e plan.Expr) string {
	constant, is := withoutImplicitCasts(e).(*plan.Const)
	if !is {
		w.fail("this value of a CYCLE clause")
		return ""
	}
	text, isTyped := w.literal(constant)
	return choose(isTyped || constant.Value.IsNull(), text, w.Type(constant.T)+" "+text)
}

// startsWithValues reports whether a query takes its column names from a VALUES list, where they cannot be given.
func startsWithValues(q plan.Query) bool {
	switch q := q.(type) {
	case *plan.SetOp:
		return startsWithValues(q.Left)
	case *plan.With:
		return startsWithValues(q.Body)
	}
	_, is := q.(*plan.Values)
	return is
}

func (w *writer) setOperation(q *plan.SetOp, names []string) {
	w.passNamelessness(q, q.Left)
	w.nameless = append(w.nameless, q.Right)
	left, chained := q.Left.(*plan.SetOp)
	if chained && left.Kind == q.Kind && left.All == q.All {
		w.query(left, names)
	} else {
		w.branch(q.Left, names)
	}
	w.line(0, string(q.Kind)+choose(q.All, " ALL", ""))
	w.line(0, "")
	w.branch(q.Right, names)
}

func (w *writer) branch(q plan.Query, names []string) {
	_, plain := q.(*plan.Values)
	if s, is := q.(*plan.Select); is {
		plain = s.OrderBy == nil && s.Limit == nil && s.Offset == nil
	}
	w.enclosed(!plain, func() { w.query(q, names) })
}

func (w *writer) selection(q *plan.Select, names []string) {
	w.depth += level
	items := w.declare(q.From)
	w.declareStages(q)
	w.write(" SELECT")
	if slices.Equal(q.DistinctOn, q.Outputs()) && len(q.DistinctOn) > 0 {
		w.write(" DISTINCT")
	} else if len(q.DistinctOn) > 0 {
		w.write(" DISTINCT ON (")
		each(w, q.DistinctOn, ", ", func(column *plan.Column) { w.key(column) })
		w.write(")")
	}
	for i, target := range q.Targets {
		if i == 0 {
			w.write(" ")
		} else {
			w.write(",")
			w.line(4-level, "")
		}
		name := names[i]
		if name == "?column?" && slices.Contains(w.nameless, plan.Query(q)) {
			name = ""
		}
		w.target(target.Expr, name, items)
	}
	if q.From != nil {
		w.line(2-level, " FROM ")
		w.fromList(q.From, items)
	}
	w.clause(1, "WHERE", q.Where)
	if q.Group != nil {
		w.groupBy(q.Group)
		w.clause(0, "HAVING", q.Group.Having)
	}
	if len(q.OrderBy) > 0 {
		w.line(1-level, " ORDER BY ")
		w.sortKeys(q.OrderBy)
	}
	w.clause(0, "OFFSET", rowCount(q.Offset))
	if q.WithTies {
		w.line(-level, " FETCH FIRST (")
		w.expr(rowCount(q.Limit))
		w.write(") ROWS WITH TIES")
	} else {
		w.clause(0, "LIMIT", rowCount(q.Limit))
	}
}

func rowCount(e plan.Expr) plan.Expr { return withoutImplicitCasts(e) }

func (w *writer) clause(indent int, keyword string, e plan.Expr) {
	if e != nil {
		w.line(indent-level, " "+keyword+" ")
		w.expr(e)
	}
}

func (w *writer) target(e plan.Expr, name string, items map[plan.Source]*fromItem) {
	if w.wholeRow(w.resolved(e)) != nil {
		// Here, alias.* would mean the columns one by one.
		w.call("COALESCE", e)
	} else {
		w.expr(e)
	}
	for _, item := range items {
		if column, is := w.resolved(e).(*plan.Column); is {
			if at := slices.Index(item.columns, column); at >= 0 && item.names[at] == name {
				return
			}
		}
	}
	if name != "" {
		w.write(" AS ", pgtypes.QuoteIdent(name))
	}
}

// declareStages has the columns that a query computes print as what computes them.
func (w *writer) declareStages(q *plan.Select) {
	projections := slices.Concat(q.Targets, q.Extras)
	if q.Group != nil {
		projections = append(projections, q.Group.Keys...)
		for _, aggregate := range q.Group.Aggregates {
			w.columns[aggregate.Column] = func() { w.aggregate(aggregate) }
		}
		for _, grouping := range q.Group.Groupings {
			w.columns[grouping.Column] = func() {
				w.write("GROUPING")
				w.groupingSet(q.Group, grouping.Keys)
			}
		}
	}
	for _, projection := range projections {
		if projection.Expr != plan.Expr(projection.Column) {
			w.compute(projection.Column, projection.Expr)
		}
	}
	for _, window := range q.Windows {
		w.columns[window.Column] = func() { w.window(window) }
	}
	for _, scan := range q.Expand {
		for _, function := range scan.Funcs {
			if len(function.Columns) > 1 {
				w.fail("a function with several result columns in the select list")
			}
			w.compute(function.Columns[0], function.Expr)
		}
	}
}

func (w *writer) compute(column *plan.Column, e plan.Expr) {
	w.computed[column], w.columns[column] = e, func() { w.expr(e) }
}

// key prints a term of GROUP BY or ORDER BY, where a bare number would be taken for a position.
func (w *writer) key(e plan.Expr) {
	switch resolved := w.resolved(e).(type) {
	case *plan.Const:
		text, _ := w.literal(resolved)
		w.write(text, "::", w.Type(resolved.T))
	case *plan.Call:
		w.enclosed(w.Pretty || resolved.Operator == "", func() { w.expr(e) })
	case *plan.Column:
		w.enclosed(w.columns[resolved] != nil && !w.isNamed(resolved), func() { w.expr(e) })
	default:
		w.enclosed(w.Pretty, func() { w.expr(e) })
	}
}

func (w *writer) isNamed(column *plan.Column) bool {
	return slices.ContainsFunc(w.items, func(item *fromItem) bool { return slices.Contains(item.columns, column) })
}

func (w *writer) groupBy(group *plan.Group) {
	if group.RepeatsKeys {
		w.fail("grouping sets of two columns that have one expression")
	}
	if len(group.Keys) == 0 && group.Sets == nil {
		if len(group.Aggregates) == 0 && group.Having == nil {
			w.line(1-level, " GROUP BY ()")
		}
		return
	}
	w.line(1-level, " GROUP BY ")
	if group.Sets == nil {
		each(w, slices.DeleteFunc(slices.Clone(group.Keys), isImplied), ", ", func(key plan.Projection) { w.key(key.Expr) })
		return
	}
	w.write("GROUPING SETS (")
	each(w, group.Sets, ", ", func(set []int) { w.groupingSet(group, set) })
	w.write(")")
}

// isImplied finds a key that could not be written: it is there only because its table's primary key is.
func isImplied(key plan.Projection) bool { return !pgtypes.Ordered(key.Column.T) }

func (w *writer) groupingSet(group *plan.Group, keys []int) {
	keys = slices.DeleteFunc(slices.Clone(keys), func(at int) bool { return isImplied(group.Keys[at]) })
	w.enclosed(true, func() { each(w, keys, ", ", func(at int) { w.key(group.Keys[at].Expr) }) })
}

func (w *writer) sortKeys(keys []plan.SortKey) {
	each(w, keys, ", ", func(key plan.SortKey) {
		w.key(key.Expr)
		w.write(direction(key.Descending, key.NullsFirst))
	})
}

func direction(descending, nullsFirst bool) string {
	if descending {
		return choose(nullsFirst, " DESC", " DESC NULLS LAST")
	}
	return choose(nullsFirst, " NULLS FIRST", "")
}

func (w *writer) aggregate(a *plan.Aggregate) {
	w.write(w.functionName(a.Proc), "(", choose(a.Distinct, "DISTINCT ", ""), choose(len(a.Args) == 0, "*", ""))
	if a.Proc.OrderedSet {
		w.list(a.Args[:len(a.Args)-len(a.OrderBy)])
		w.write(") WITHIN GROUP (ORDER BY ")
	} else {
		w.list(a.Args)
		w.write(choose(len(a.OrderBy) > 0, " ORDER BY ", ""))
	}
	w.sortKeys(a.OrderBy)
	w.write(")")
	w.filter(a.Filter)
}

func (w *writer) filter(condition plan.Expr) {
	if condition != nil {
		w.write(" FILTER (WHERE ")
		w.expr(condition)
		w.write(")")
	}
}

func (w *writer) window(window *plan.Window) {
	w.write(w.functionName(window.Proc), "(", choose(len(window.Args) == 0 && window.Proc.Name == "count", "*", ""))
	w.list(window.Args)
	w.write(")")
	w.filter(window.Filter)
	w.write(" OVER (")
	start := len(w.out)
	part := func(keyword string) { w.write(choose(len(w.out) > start, " ", ""), keyword) }
	if len(window.PartitionBy) > 0 {
		part("PARTITION BY ")
		each(w, window.PartitionBy, ", ", w.key)
	}
	if len(window.OrderBy) > 0 {
		part("ORDER BY ")
		w.sortKeys(window.OrderBy)
	}
	frame := window.Frame
	if frame != (plan.Frame{Mode: plan.FrameRange, Start: plan.FrameBound{Kind: plan.UnboundedPreceding}, End: plan.FrameBound{Kind: plan.CurrentRow}}) {
		part(string(frame.Mode) + " BETWEEN ")
		each(w, []plan.FrameBound{frame.Start, frame.End}, " AND ", func(bound plan.FrameBound) {
			if bound.Offset != nil {
				w.bare(bound.Offset)
				w.write(" ")
			}
			w.write(string(bound.Kind))
		})
		w.write(choose(frame.Exclude != "", " EXCLUDE "+frame.Exclude, ""))
	}
	w.write(")")
}
