package bind

import (
	"slices"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// destination is what a write names: a table, or a view that shows some rows and columns of one.
type destination struct {
	name  *pg.RangeVar
	named *catalog.Relation
	table *catalog.Relation
	// positions tell where each of named's columns is in table.Columns. They are -1 for those that a view computes.
	positions []int
	// withHeirs is set if the rows of the table's partitions or children count as its own.
	withHeirs bool
	// isChecked is set if new rows go through a view that has a CHECK OPTION.
	isChecked bool
	// rights is nil unless privileges are checked.
	rights *target
}

// writeTarget starts a write: it binds WITH, and resolves the table. The verb is for messages.
func (b *binder) writeTarget(s *scope, verb string, with *pg.WithClause, name *pg.RangeVar) (plan.WriteCommon, destination) {
	ctes := b.with(s, with)
	if _, isHistory := catalog.SchemaOfHistory(name.Schemaname); isHistory {
		failAt(name.Location, codes.InsufficientPrivilege, "history is read-only: write to the table itself")
	}
	if b.transitionTable(name) != nil {
		failAt(-1, codes.FeatureNotSupported, `relation "%s" cannot be the target of a modifying statement`, name.Relname)
	}
	named := b.relationNamed(name)
	d := destination{name: name, named: named, table: named, withHeirs: named.IsParent() && name.Inh}
	switch named.Kind {
	case catalog.Table:
		if named.IsMaterialized() && verb == mergeVerb {
			unsupported(-1, "MERGE into a materialized view")
		} else if named.IsMaterialized() {
			failAt(-1, codes.WrongObjectType, `cannot change materialized view "%s"`, named.Name)
		}
	case catalog.Sequence:
		failAt(-1, codes.WrongObjectType, `cannot change sequence "%s"`, named.Name)
	case catalog.Composite:
		fail(notATable(named, name.Location))
	case catalog.Virtual:
		failAt(-1, codes.InsufficientPrivilege, "permission denied for table %s", named.Name)
	case catalog.View:
		event := catalog.Event(strings.ToUpper(strings.Fields(verb)[0]))
		if named.IsWrittenByTrigger(event) {
			break
		}
		if source, _ := b.viewToWrite(s, d); hasInsteadTrigger(source, event) {
			unsupported(name.Location, `writing through view "%s" to another that has an INSTEAD OF trigger`, named.Name)
		}
		if verb == mergeVerb || slices.ContainsFunc(named.Columns, func(c *catalog.Column) bool { return c.Default != "" }) {
			unsupported(name.Location, `this way of writing through view "%s"`, named.Name)
		}
		shown := b.openView(s, d)
		if shown == nil {
			fail(pgerr.New(codes.ObjectNotInPrerequisiteState, `cannot %s view "%s"`, verb, named.Name).
				WithDetail("Only a view of one table, without grouping, DISTINCT, LIMIT, WITH or set operations, is updatable."))
		}
		d.table, d.positions, d.withHeirs = shown.table, shown.positions(), shown.withHeirs
		d.isChecked = event != catalog.Delete && shown.isChecked()
	}
	d.rights = b.newTarget(s, d)
	row := b.relationColumns(s, d.table)
	return plan.WriteCommon{
		Table: d.table, With: ctes, Row: row, ViewChecks: b.viewChecks(s, d, row),
		TableOID: b.newColumn(s, "tableoid", pgtypes.Oid), Xmax: b.newColumn(s, "xmax", pgtypes.Of(pgtypes.XidOID)),
	}, d
}

const mergeVerb = "merge into"

// position maps a column that is written to from the named relation to the table.
func (d destination) position(at int) int {
	switch {
	case d.named == d.table:
		return at
	case d.positions[at] < 0:
		fail(pgerr.New(codes.FeatureNotSupported, `cannot write to column "%s" of view "%s"`, d.named.Columns[at].Name, d.named.Name).
			WithDetail("View columns that are not columns of their base relation are not updatable."))
	}
	return d.positions[at]
}

// targetColumn returns the position in the table of a column that a write names.
func (d destination) targetColumn(target *pg.ResTarget) int {
	at := d.named.ColumnIndex(target.Name)
	if at < 0 {
		failAt(target.Location, codes.UndefinedColumn, `column "%s" of relation "%s" does not exist`, target.Name, d.named.Name)
	}
	return d.position(at)
}

// targetItem shows a row of the table as the named relation does. The conditions say whether a view has the row.
func (b *binder) targetItem(s *scope, d destination, alias *pg.Alias, row []*plan.Column) (_ *item, conditions []plan.Expr) {
	if d.named == d.table {
		it := tableItem(d.table, alias, row)
		d.rights.watch(it)
		return it, nil
	}
	shown := b.openView(s, d)
	shown.substitute(shown.row, asExprs(row))
	it := &item{name: d.named.Name, schema: d.named.Schema, relation: d.named}
	for i, column := range d.named.Columns {
		it.columns = append(it.columns, namedExpr{name: column.Name, expr: shown.columns[i], collation: column.Collation})
	}
	it.rename(alias)
	d.rights.watch(it)
	return it, shown.conditions
}

func (b *binder) openView(s *scope, d destination) *flatView {
	source, _ := b.viewToWrite(s, d)
	return flatten(source)
}

// flatView is a view, of views perhaps, as expressions over the columns of one table.
type flatView struct {
	table               *catalog.Relation
	withHeirs           bool
	row                 []*plan.Column
	columns, conditions []plan.Expr
	// views go from the innermost out.
	views []flattened
}

// flattened is one view in a flatView, whose conditions up to end are its own and those of the views below it.
type flattened struct {
	*catalog.Relation
	end int
}

// flatten returns nil for a source that cannot be written through.
func flatten(source plan.Source) *flatView {
	switch source := source.(type) {
	case *plan.Scan:
		if source.Relation.Kind == catalog.Table && source.Period == nil && !source.Relation.IsMaterialized() {
			return &flatView{table: source.Relation, row: source.Columns, columns: asExprs(source.Columns)}
		}
	case *plan.Derived:
		if table := source.View; table != nil && table.Kind == catalog.Table {
			return &flatView{table: table, withHeirs: true, row: source.Provides()[:len(table.Columns)], columns: asExprs(source.Provides())}
		} else if table == nil {
			break
		}
		if flat := flattenQuery(source.Query); flat != nil {
			flat.views = append(flat.views, flattened{source.View, len(flat.conditions)})
			return flat
		}
	}
	return nil
}

func flattenQuery(query plan.Query) *flatView {
	q, is := query.(*plan.Select)
	if !is || q.Group != nil || q.Limit != nil || q.Offset != nil || len(q.DistinctOn)+len(q.Windows)+len(q.Expand) > 0 {
		return nil
	}
	inner := flatten(q.From)
	if inner == nil {
		return nil
	}
	flat := &flatView{table: inner.table, withHeirs: inner.withHeirs, row: inner.row, views: inner.views, conditions: plan.Conjuncts(q.Where)}
	for _, target := range q.Targets {
		flat.columns = append(flat.columns, target.Expr)
	}
	flat.substitute(q.From.Provides(), inner.columns)
	flat.conditions = append(inner.conditions, flat.conditions...)
	return flat
}

func (v *flatView) substitute(columns []*plan.Column, by []plan.Expr) {
	for _, exprs := range [][]plan.Expr{v.columns, v.conditions} {
		for i := range exprs {
			exprs[i] = rewrite(exprs[i], func(e plan.Expr) plan.Expr {
				if column, is := e.(*plan.Column); is && slices.Contains(columns, column) {
					return by[slices.Index(columns, column)]
				}
				return nil
			})
		}
	}
}

func (v *flatView) positions() (positions []int) {
	for _, e := range v.columns {
		positions = append(positions, slices.Index(asExprs(v.row), e))
	}
	return positions
}

func asExprs(columns []*plan.Column) (exprs []plan.Expr) {
	for _, column := range columns {
		exprs = append(exprs, column)
	}
	return exprs
}

// WritableColumns tells for each column of a view's query whether it can be written to. It is nil if none can.
func WritableColumns(query plan.Query) (writable []bool) {
	if flat := flattenQuery(query); flat != nil && !flat.table.Followed {
		for _, at := range flat.positions() {
			writable = append(writable, at >= 0)
		}
	}
	if !slices.Contains(writable, true) {
		return nil
	}
	return writable
}
