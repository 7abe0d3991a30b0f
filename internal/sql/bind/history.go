package bind

import (
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// starredHistoryColumns is how many history columns * shows once a query names one.
const starredHistoryColumns = catalog.HistoryOperation + 1

// historyNotes outlive one attempt at binding. Naming a history column changes what * means, even a * that
// was bound before it, and then the statement is bound again.
type historyNotes struct {
	// root is the statement, and unfiltered the name that stands for all transactions.
	root          *pg.Node
	unfiltered    *pg.RangeVar
	named         []*pg.RangeVar
	starsAreStale bool
	// views keeps views' trees, so that their tables have the same identity in each attempt.
	views map[*catalog.Relation]*parse.Statement
}

// tableHistory is the means to turn a scan of current rows into one of versions.
type tableHistory struct {
	name    *pg.RangeVar
	scan    *plan.Scan
	scope   *scope
	starred bool
}

// readVersions makes a scan read the versions in a period.
func (b *binder) readVersions(s *scope, scan *plan.Scan, period plan.Period) {
	scan.Period = &period
	for _, field := range catalog.HistoryColumns {
		scan.History = append(scan.History, b.newColumn(s, field.Name, field.Type))
	}
}

// showHistory adds a scan's first count history columns to its item's visible ones.
func (b *binder) showHistory(it *item, count int) {
	scan := it.history.scan
	if scan.Period == nil {
		b.readVersions(it.history.scope, scan, plan.Period{Kind: plan.EveryVersion})
	}
	for _, column := range scan.History[:count] {
		it.columns = append(it.columns, namedExpr{name: column.Name, expr: column})
	}
}

// shownHistoryColumns is how many history columns yoda_history.t has. _yoda_txn is among them only where the text names it.
func (b *binder) shownHistoryColumns() int {
	root, count := b.history.root, catalog.HistoryTxn
	if len(b.openViews) > 0 {
		root = b.history.views[b.openViews[len(b.openViews)-1]].Node
	}
	parse.Walk(root, func(node *pg.Node) {
		names := parse.Names(slices.Concat(node.GetColumnRef().GetFields(), node.GetJoinExpr().GetUsingClause(), node.GetAIndirection().GetIndirection()))
		if slices.Contains(names, catalog.HistoryColumns[catalog.HistoryTxn].Name) {
			count = len(catalog.HistoryColumns)
		}
	})
	return count
}

// historyColumn resolves the name of a history column in an item, or returns nil if the item has no history.
func (b *binder) historyColumn(it *item, name string, location int32) plan.Expr {
	tables := slices.DeleteFunc(append([]*item{it}, it.parts...), func(part *item) bool { return part.history == nil })
	switch len(tables) {
	case 0:
		return nil
	case 1:
	default:
		failAt(location, codes.AmbiguousColumn, `column reference "%s" is ambiguous`, name)
	}
	table := tables[0]
	if !slices.Contains(b.history.named, table.history.name) {
		b.history.named = append(b.history.named, table.history.name)
		// A join has copied the table's columns, as a * has.
		b.history.starsAreStale = b.history.starsAreStale || table.history.starred || table.qualifiedOnly || table != it
		b.showHistory(table, starredHistoryColumns)
	}
	column := table.history.scan.History[slices.IndexFunc(catalog.HistoryColumns, func(f pgtypes.Field) bool { return f.Name == name })]
	b.where[column] = location
	return column
}

// periodOf binds a table's FOR SYSTEM_TIME clause, or returns the period in force around it.
func (b *binder) periodOf(name *pg.RangeVar) *plan.Period {
	written := b.periods[name]
	if written == nil {
		return b.period
	}
	s := &scope{level: &level{}, clause: &clause{name: "FOR SYSTEM_TIME", noSubquery: "FOR SYSTEM_TIME"}}
	instant := func(node *pg.Node) plan.Expr {
		if node == nil {
			return nil
		}
		return b.argumentOf(b.expr(s, node), pgtypes.TimestampTZ, "FOR SYSTEM_TIME")
	}
	return &plan.Period{Kind: written.Kind, From: instant(written.From), To: instant(written.To)}
}

// commitOrder returns the column that breaks ties in a sort by e, if e is a version's start time.
func (b *binder) commitOrder(e plan.Expr) *plan.Column {
	for _, scan := range b.out.Scans {
		if scan.Period != nil && (e == scan.History[catalog.HistoryValidFrom] || e == scan.History[catalog.HistoryFrom]) {
			return scan.History[catalog.HistorySeq]
		}
	}
	return nil
}
