package deparse

import (
	"cmp"
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// fromItem is an item of FROM other than a join, with the names under which it is printed.
type fromItem struct {
	alias   string
	columns []*plan.Column
	names   []string
	// boundNames are the columns' names as of binding, before any rename.
	boundNames []string
	// notNull are the columns that only an outer join makes NULL.
	notNull []plan.Expr
}

// declare names the items of a FROM clause and their columns.
func (w *writer) declare(from plan.Source) map[plan.Source]*fromItem {
	items := map[plan.Source]*fromItem{}
	var visit func(plan.Source)
	visit = func(source plan.Source) {
		if join, is := source.(*plan.Join); is {
			visit(join.Left)
			visit(join.Right)
			return
		}
		item := w.describe(source)
		item.alias = unusedName(item.alias, func(alias string) bool {
			return slices.ContainsFunc(w.items, func(other *fromItem) bool { return other.alias == alias })
		})
		for i, column := range item.columns {
			delete(w.computed, column)
			w.define(column, Qualified(item.alias, item.names[i]))
		}
		items[source], w.items = item, append(w.items, item)
	}
	if from != nil {
		visit(from)
	}
	return items
}

func (w *writer) describe(source plan.Source) *fromItem {
	item := &fromItem{columns: source.Provides(), boundNames: namesOf(source.Provides())}
	item.names = distinct(item.boundNames)
	switch source := source.(type) {
	case *plan.Scan:
		w.describeRelation(item, source.Relation, source.Alias)
	case *plan.Derived:
		item.alias = cmp.Or(source.Alias, "unnamed_subquery")
		if source.View != nil {
			w.describeRelation(item, source.View, source.Alias)
		}
	case *plan.CTEScan:
		item.alias = cmp.Or(source.Alias, source.CTE.Name)
	case *plan.FuncScan:
		item.alias = cmp.Or(source.Alias, item.names[0])
	}
	return item
}

func (w *writer) describeRelation(item *fromItem, relation *catalog.Relation, alias string) {
	item.alias = alias
	if alias == "" || alias == relation.Name {
		item.alias = w.current(relation).Name
	}
	for i, column := range relation.Columns {
		item.names[i], item.boundNames[i] = w.columnName(relation, i), column.Name
		if column.NotNull {
			item.notNull = append(item.notNull, item.columns[i])
		}
	}
}

// fromList prints a FROM clause, in which the outermost cross joins are commas.
func (w *writer) fromList(source plan.Source, items map[plan.Source]*fromItem) {
	if join, is := source.(*plan.Join); is && join.On == nil && join.Kind == plan.InnerJoin {
		w.fromList(join.Left, items)
		w.write(",")
		w.line(4-level, "")
		source = join.Right
	}
	w.source(source, items)
}

func (w *writer) source(source plan.Source, items map[plan.Source]*fromItem) {
	item := items[source]
	switch source := source.(type) {
	case *plan.Join:
		w.enclosed(!w.Pretty, func() { w.join(source, items) })
	case *plan.Scan:
		w.write(choose(source.Only, "ONLY ", ""))
		w.relation(source.Relation, source.Period, item)
	case *plan.Derived:
		w.derived(source, item)
	case *plan.CTEScan:
		w.write(pgtypes.QuoteIdent(source.CTE.Name))
		if renamed := !slices.Equal(item.names, w.ctes[source.CTE]); renamed || item.alias != source.CTE.Name {
			w.alias(item, renamed)
		}
	case *plan.FuncScan:
		w.functions(source, item)
	}
}

func (w *writer) alias(item *fromItem, withColumns bool) {
	w.write(" ", pgtypes.QuoteIdent(item.alias))
	if withColumns {
		w.write("(", quoteAll(item.names), ")")
	}
}

func (w *writer) join(join *plan.Join, items map[plan.Source]*fromItem) {
	w.source(join.Left, items)
	keyword := choose(join.Kind == plan.InnerJoin, choose(join.On == nil, " CROSS", ""), " "+string(join.Kind))
	w.line(4-level, keyword+" JOIN ")
	_, nested := join.Right.(*plan.Join)
	w.enclosed(nested && w.Pretty, func() { w.source(join.Right, items) })
	if join.On != nil {
		w.write(" ON ")
		w.enclosed(!w.Pretty, func() { w.expr(join.On) })
	} else if join.Kind != plan.InnerJoin {
		w.write(" ON true")
	}
}

func (w *writer) relation(bound *catalog.Relation, period *plan.Period, item *fromItem) {
	relation := w.current(bound)
	hidden := false
	for cte := range w.ctes {
		hidden = hidden || cte.Name == relation.Name
	}
	switch {
	case period != nil && period.Kind == plan.EveryVersion:
		w.write(Qualified(catalog.HistorySchema(relation.Schema), relation.Name))
	case hidden:
		w.write(Qualified(relation.Schema, relation.Name))
	default:
		w.write(w.Relation(relation.Schema, relation.Name))
	}
	if period != nil && period.Kind != plan.EveryVersion {
		words := map[plan.PeriodKind][2]string{plan.AsOf: {"AS OF "}, plan.FromTo: {"FROM ", " TO "}, plan.Between: {"BETWEEN ", " AND "}}[period.Kind]
		w.call(" FOR SYSTEM_TIME "+words[0], period.From)
		if period.To != nil {
			w.call(words[1], period.To)
		}
	}
	if item.alias != relation.Name {
		w.alias(item, false)
	}
}

func (w *writer) derived(source *plan.Derived, item *fromItem) {
	if source.View != nil {
		w.relation(source.View, nil, item)
		return
	}
	w.write(choose(source.Lateral, "LATERAL (", "("))
	w.query(source.Query, item.names)
	w.write(")")
	w.alias(item, startsWithValues(source.Query))
	// Inside, these columns stood for the expressions that compute them.
	for i, column := range item.columns {
		delete(w.computed, column)
		w.define(column, Qualified(item.alias, item.names[i]))
	}
}

func (w *writer) functions(scan *plan.FuncScan, item *fromItem) {
	lateral := false
	for _, function := range scan.Funcs {
		plan.Walk(function.Expr, func(e plan.Expr) bool {
			_, isColumn := e.(*plan.Column)
			lateral = lateral || isColumn
			return !lateral
		})
	}
	w.write(choose(lateral, "LATERAL ", ""), choose(len(scan.Funcs) > 1, "ROWS FROM(", ""))
	each(w, scan.Funcs, ", ", func(function plan.TableFunc) {
		w.expr(function.Expr)
		if len(scan.Funcs) > 1 && needsColumnTypes(function) {
			w.write(" AS ")
			w.columnTypes(function.Columns, namesOf(function.Columns))
		}
	})
	w.write(choose(len(scan.Funcs) > 1, ")", ""), choose(scan.Ordinality != nil, " WITH ORDINALITY", ""))
	typed := len(scan.Funcs) == 1 && needsColumnTypes(scan.Funcs[0])
	w.alias(item, !typed)
	if typed {
		w.columnTypes(scan.Funcs[0].Columns, item.names)
	}
}

// needsColumnTypes reports whether a function returns records whose columns the query has to declare.
func needsColumnTypes(function plan.TableFunc) bool {
	call, is := function.Expr.(*plan.Call)
	return is && call.Proc.Result == pgtypes.RecordOID && len(call.Proc.Outputs) == 0
}

func (w *writer) columnTypes(columns []*plan.Column, names []string) {
	w.write("(")
	for i, column := range columns {
		w.write(choose(i > 0, ", ", ""), pgtypes.QuoteIdent(names[i]), " ", w.Type(column.T))
	}
	w.write(")")
}
