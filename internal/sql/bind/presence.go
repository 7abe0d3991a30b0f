package bind

import (
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// presenceMarker returns a column that is NULL only where an outer join found no row of the item.
func (b *binder) presenceMarker(it *item, location int32) plan.Expr {
	if it.relation != nil {
		if at := slices.IndexFunc(it.relation.Columns, func(c *catalog.Column) bool { return c.NotNull }); at >= 0 {
			return it.columns[at].expr
		}
	}
	if it.marker == nil {
		it.marker = b.addMarker(it, location)
	}
	return it.marker
}

// addMarker has the item's source provide one more column, which is never NULL.
func (b *binder) addMarker(it *item, location int32) *plan.Column {
	s := &scope{level: it.level}
	marker := b.project(s, boolean(true), "present")
	if _, isJoin := it.source.(*plan.Join); isJoin || it.slot == nil {
		unsupported(location, `using the whole row of the join "%s" after an outer join`, it.name)
	} else if b.Printed {
		return marker.Column
	}
	switch source := it.source.(type) {
	case *plan.FuncScan:
		if source.Ordinality == nil {
			source.Ordinality = b.newColumn(s, marker.Column.Name, pgtypes.Int8)
		}
		return source.Ordinality
	case *plan.Derived:
		source.Query = b.withMarker(source.Query, marker)
	case *plan.CTEScan:
		it.source = &plan.Derived{Query: b.markedAbove(source, marker, &source.Columns)}
	case *plan.Scan:
		if source.Ctid != nil {
			unsupported(location, `system column "%s"`, source.Ctid.Name)
		}
		it.source = &plan.Derived{Query: b.markedAbove(source, marker, &source.Columns, &source.History)}
	}
	*it.slot = it.source
	return marker.Column
}

func (b *binder) withMarker(query plan.Query, marker plan.Projection) plan.Query {
	switch q := query.(type) {
	case *plan.Select:
		q.Targets = append(q.Targets, marker)
	case *plan.With:
		q.Body = b.withMarker(q.Body, marker)
	case *plan.SetOp:
		return b.markedAbove(&plan.Derived{Query: q}, marker, &q.Columns)
	case *plan.Values:
		return b.markedAbove(&plan.Derived{Query: q}, marker, &q.Columns)
	}
	return query
}

// markedAbove returns a query that takes over a source's columns, which others may be reading already. The source gets copies.
func (b *binder) markedAbove(source plan.Source, marker plan.Projection, columns ...*[]*plan.Column) *plan.Select {
	above, s := &plan.Select{From: source}, &scope{level: &level{}}
	for _, list := range columns {
		var copies []*plan.Column
		for _, column := range *list {
			below := b.project(s, column, column.Name).Column
			copies, above.Targets = append(copies, below), append(above.Targets, plan.Projection{Expr: below, Column: column})
		}
		*list = copies
	}
	above.Targets = append(above.Targets, marker)
	return above
}
