package bind

import (
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// Condition is a trigger's WHEN. Old and New match the table's columns.
type Condition struct {
	Expr     plan.Expr
	Old, New []*plan.Column
}

var conditionClause = clause{name: "trigger WHEN conditions", noSubquery: "trigger WHEN condition"}

// TriggerCondition binds the WHEN of a trigger on a table.
func (c Context) TriggerCondition(node *pg.Node, table *catalog.Relation) (when Condition, err error) {
	err = run(func() {
		b, s := c.newBinder(), &scope{level: &level{}, clause: &conditionClause}
		when.Old, when.New = b.relationColumns(s, table), b.relationColumns(s, table)
		s.items = []*item{tableItem(table, &pg.Alias{Aliasname: "old"}, when.Old), tableItem(table, &pg.Alias{Aliasname: "new"}, when.New)}
		if when.Expr = b.condition(b.expr(s, node), "WHEN"); len(b.params) > 0 {
			failAt(-1, codes.UndefinedParameter, "there is no parameter $%d", len(b.params))
		}
	})
	return when, err
}

// findViewRows is findRows for a view whose trigger does the writing. Its rows have no identity.
func (b *binder) findViewRows(s *scope, to destination) *rowFinder {
	it := b.viewItem(s, to.table, to.name, nil)
	b.needs = slices.DeleteFunc(b.needs, func(n *need) bool { return n.source == it.source })
	to.rights.watch(it)
	s.items, s.level.all = []*item{it}, []*item{it}
	f := &rowFinder{binder: b, scope: s, query: &plan.Select{From: it.source}, source: it.source, row: it.source.Provides(), to: to}
	f.target.RowID = f.output(&plan.Const{Value: pgtypes.IntValue(0), T: pgtypes.Int8})
	for _, column := range f.row {
		f.target.Old = append(f.target.Old, f.output(column))
	}
	return f
}

// hasInsteadTrigger reports whether a view, or one that it reads through, has a trigger in place of a write.
func hasInsteadTrigger(source plan.Source, event catalog.Event) bool {
	derived, is := source.(*plan.Derived)
	if !is || derived.View == nil {
		return false
	}
	query, isSelect := derived.Query.(*plan.Select)
	return derived.View.IsWrittenByTrigger(event) || isSelect && hasInsteadTrigger(query.From, event)
}
