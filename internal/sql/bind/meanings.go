package bind

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// Meanings records what a statement's own text refers to, for a definition that must keep its meaning as tables change.
type Meanings struct {
	// Routine is the name that qualifies parameters.
	Routine string
	// Names has, by a reference's location, the qualified names that it stands for: one, or all those of a star.
	Names map[int32][][]string
	// Columns are the columns of tables and views that it reads.
	Columns []catalog.ColumnID
}

func (b *binder) recordsMeanings() bool {
	return b.Meanings != nil && len(b.openViews) == 0 && b.call == nil && b.policyOf == nil
}

func (b *binder) noteColumnRead(e plan.Expr) {
	if column, is := e.(*plan.Column); is && column.Table != 0 && b.recordsMeanings() {
		b.Meanings.Columns = appendNew(b.Meanings.Columns, catalog.ColumnID{Relation: column.Table, Num: column.Num})
	}
}

// noteNames leaves a reference alone if one of its columns shares its name with another of the same item.
func (b *binder) noteNames(s *scope, ref *pg.ColumnRef, columns ...namedExpr) {
	if !b.recordsMeanings() {
		return
	}
	names := make([][]string, len(columns))
	for i, column := range columns {
		switch it := s.itemWith(column); {
		case it == nil: // USING has made it.
			names[i] = []string{column.name}
		case len(slices.DeleteFunc(slices.Clone(it.columns), func(other namedExpr) bool { return other.name != column.name })) > 1:
			return
		default:
			names[i] = []string{it.name, column.name}
		}
	}
	b.Meanings.Names[ref.Location] = names
}

// itemWith returns the item whose name can qualify a column here, or nil.
func (s *scope) itemWith(column namedExpr) *item {
	isIt := func(other namedExpr) bool { return other.expr == column.expr && other.name == column.name }
	for outer := s; outer != nil; outer = outer.parent {
		for _, it := range outer.items {
			if it.name != "" && slices.ContainsFunc(it.columns, isIt) && s.findItem(it.schema, it.name) == it && !outer.hasNamesake(it) {
				return it
			}
		}
	}
	return nil
}

// hasNamesake reports whether a table of another schema has the item's name.
func (s *scope) hasNamesake(it *item) bool {
	return slices.ContainsFunc(s.items, func(other *item) bool { return other != it && other.name == it.name })
}

// noteParameter has a parameter's name qualified wherever a new column could take it.
func (b *binder) noteParameter(s *scope, ref *pg.ColumnRef) {
	for outer := s; outer != nil && len(ref.Fields) == 1 && b.recordsMeanings(); outer = outer.parent {
		if len(outer.items) > 0 {
			b.Meanings.Names[ref.Location] = [][]string{{b.Meanings.Routine, ref.Fields[0].GetString_().GetSval()}}
		}
	}
}

// noteWholeRow has a table's bare name spelled so that no new column can take it.
func (b *binder) noteWholeRow(ref *pg.ColumnRef) {
	if b.recordsMeanings() {
		b.Meanings.Names[ref.Location] = [][]string{{ref.Fields[0].GetString_().GetSval(), parse.WholeRow}}
	}
}
