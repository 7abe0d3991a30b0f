package bind

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// familyItem reads a table together with those that inherit from it. After the table's columns its source provides the OID
// of the table that holds each row and, for a write, the rowid there.
func (b *binder) familyItem(s *scope, root *catalog.Relation, alias *pg.Alias, forWrite bool) *item {
	outputs := append(b.relationColumns(s, root), b.newColumn(s, "tableoid", pgtypes.Oid))
	if forWrite {
		outputs = append(outputs, b.newColumn(s, "rowid", pgtypes.Int8))
	}
	var query plan.Query
	for i, holder := range b.Catalog.Holders(root) {
		arm := b.familyArm(s, root, holder, forWrite)
		if i == 0 {
			query = arm
		} else {
			query = &plan.SetOp{Kind: plan.Union, All: true, Left: query, Right: arm, Columns: b.columnsLike(s, outputs)}
		}
	}
	if union, is := query.(*plan.SetOp); is {
		union.Columns = outputs
	} else {
		for i, output := range outputs {
			query.(*plan.Select).Targets[i].Column = output
		}
	}
	it := tableItem(root, alias, outputs)
	it.source = &plan.Derived{Query: query, Alias: alias.GetAliasname(), View: root}
	it.system = map[string]plan.Expr{"tableoid": outputs[len(root.Columns)]}
	return it
}

func (b *binder) familyArm(s *scope, root, holder *catalog.Relation, forWrite bool) *plan.Select {
	inner := &scope{parent: s, level: &level{}}
	_, scan := b.scanItem(inner, holder, nil)
	arm := &plan.Select{From: scan}
	for i, at := range root.PositionsIn(holder) {
		// In the middle of a schema change the holder may not have the column yet.
		var value plan.Expr = &plan.Const{T: root.Columns[i].Type}
		if at >= 0 {
			value = scan.Columns[at]
		}
		arm.Targets = append(arm.Targets, b.project(inner, value, root.Columns[i].Name))
	}
	arm.Targets = append(arm.Targets, b.project(inner, &plan.Const{Value: pgtypes.IntValue(int64(holder.OID)), T: pgtypes.Oid}, "tableoid"))
	if forWrite {
		scan.RowID = b.newColumn(inner, "rowid", pgtypes.Int8)
		arm.Targets = append(arm.Targets, b.project(inner, scan.RowID, "rowid"))
	}
	return arm
}

func (b *binder) columnsLike(s *scope, columns []*plan.Column) []*plan.Column {
	copies := make([]*plan.Column, len(columns))
	for i, column := range columns {
		copies[i] = b.newColumn(s, column.Name, column.T)
	}
	return copies
}

// findFamilyRows is findRows for a table with heirs.
func (b *binder) findFamilyRows(s *scope, to destination) *rowFinder {
	source := b.familyItem(s, to.table, to.name.Alias, true).source
	b.secureTarget(source, to)
	provided, width := source.Provides(), len(to.table.Columns)
	it, shown := b.targetItem(s, to, to.name.Alias, provided[:width])
	it.source, it.system = source, map[string]plan.Expr{"tableoid": provided[width]}
	s.items, s.level.all = []*item{it}, []*item{it}
	f := &rowFinder{binder: b, scope: s, query: &plan.Select{From: source}, source: source, row: provided[:width], to: to, shown: shown}
	f.target.Holder, f.target.RowID = f.output(provided[width]), f.output(provided[width+1])
	for _, column := range f.row {
		f.target.Old = append(f.target.Old, f.output(column))
	}
	return f
}

// refuseFamilyHistory keeps the past of a table with heirs from being guessed: which of them it had then is not known.
func refuseFamilyHistory(table *catalog.Relation, name *pg.RangeVar) {
	if table.PartitionBy != nil || table.HasChildren && name.Inh {
		fail(pgerr.Unsupported(`reading the history of "%s" together with its partitions or children`, table.Name).
			WithHint("Each of them has its own history.").At(name.Location))
	}
}

// asParentRow casts a table's row to that of one which it inherits from. It returns nil for any other cast.
func (b *binder) asParentRow(e plan.Expr, to pgtypes.Type) plan.Expr {
	if !pgfunc.ConvertsRow(e.Type(), to) || to.IsDomain() {
		return nil
	}
	heir, parent := b.Catalog.Relation(e.Type().Base().Def.RowType-catalog.RowTypeOffset), b.Catalog.Relation(to.Listed()-catalog.RowTypeOffset)
	if heir == nil || parent == nil || !slices.Contains(b.Catalog.Tree(parent), heir) {
		return nil
	}
	row := &plan.Row{T: to}
	for _, at := range parent.PositionsIn(heir) {
		row.Fields = append(row.Fields, &plan.Field{Arg: e, Index: at})
	}
	return &plan.Case{Whens: []plan.When{{Cond: &plan.IsNull{Arg: e}, Then: &plan.Const{T: to}}}, Else: row, T: to}
}
