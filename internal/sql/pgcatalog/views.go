package pgcatalog

import (
	"cmp"
	"context"
	"maps"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/deparse"
)

func init() {
	maps.Copy(listers, map[string]func(*listing){
		"pg_tables": (*listing).tableSummaries, "pg_views": (*listing).viewSummaries, "pg_matviews": (*listing).materializedSummaries,
		"pg_indexes": (*listing).indexSummaries, "pg_sequences": (*listing).sequenceSummaries,
	})
	for _, prefix := range []string{"pg_stat_all_", "pg_stat_user_", "pg_statio_all_", "pg_statio_user_"} {
		listers[prefix+"tables"], listers[prefix+"indexes"] = (*listing).tableStatistics, (*listing).indexStatistics
	}
}

func (l *listing) tableSummaries() {
	triggers := l.withTriggers()
	for _, table := range l.allRelations() {
		if kind := relkind(table); kind == "r" || kind == "p" {
			l.add(cells{
				"schemaname": text(table.Schema), "tablename": text(table.Name), "tableowner": l.roleName(l.Catalog.Protection(table.OID).Owner),
				"hasindexes": flag(len(table.Indexes) > 0), "hasrules": no, "hastriggers": flag(triggers[table.OID]), "rowsecurity": flag(l.Catalog.Protection(table.OID).RowSecurity),
			})
		}
	}
}

// viewDefinition is NULL for a relation that is no view, and for the system's views, which are not written in SQL.
func viewDefinition(printer deparse.Printer, view *catalog.Relation) (pgtypes.Value, error) {
	if view.Query == "" || isHistory(view.OID) {
		return optional(view.Query), nil
	}
	definition, err := printer.View(view)
	return text(definition), err
}

func (l *listing) viewDefinition(view *catalog.Relation) pgtypes.Value {
	definition, err := viewDefinition(l.Printer, view)
	l.err = cmp.Or(l.err, err)
	return definition
}

func (l *listing) viewSummaries() {
	for _, view := range l.allRelations() {
		if relkind(view) == "v" {
			l.add(cells{"schemaname": text(view.Schema), "viewname": text(view.Name), "viewowner": l.roleName(l.Catalog.Protection(view.OID).Owner), "definition": l.viewDefinition(view)})
		}
	}
}

func (l *listing) materializedSummaries() {
	for _, view := range l.relations(catalog.Table) {
		if view.IsMaterialized() {
			l.add(cells{
				"schemaname": text(view.Schema), "matviewname": text(view.Name), "matviewowner": l.roleName(l.Catalog.Protection(view.OID).Owner),
				"hasindexes": flag(len(view.Indexes) > 0), "ispopulated": flag(!view.Unpopulated), "definition": l.viewDefinition(view),
			})
		}
	}
}

func (l *listing) indexSummaries() {
	for _, table := range l.relations(catalog.Table) {
		for _, index := range table.Indexes {
			l.add(cells{"schemaname": text(table.Schema), "tablename": text(table.Name), "indexname": text(index.Name), "indexdef": l.printed(l.Index(table, index))})
		}
	}
}

// lastValue is NULL for a sequence that has not been used.
func lastValue(ctx context.Context, session pgfunc.Session, sequence *catalog.Relation) (pgtypes.Value, error) {
	stream, err := session.VirtualRows(ctx, sequence)
	if err != nil {
		return pgtypes.Null, err
	}
	rows, err := pgtypes.Collect(stream)
	if err != nil {
		return pgtypes.Null, err
	}
	return when(rows[0][sequence.ColumnIndex("is_called")].Bool(), rows[0][sequence.ColumnIndex("last_value")]), nil
}

func (l *listing) sequenceSummaries() {
	for _, relation := range l.relations(catalog.Sequence) {
		last, err := lastValue(l.ctx, l.session, relation)
		l.err = cmp.Or(l.err, err)
		s := relation.Sequence
		l.add(cells{
			"schemaname": text(relation.Schema), "sequencename": text(relation.Name), "sequenceowner": l.roleName(l.Catalog.Protection(relation.OID).Owner), "data_type": number(s.Type),
			"start_value": number(s.Start), "min_value": number(s.Min), "max_value": number(s.Max), "increment_by": number(s.Increment),
			"cycle": flag(s.Cycle), "cache_size": number(s.Cache), "last_value": when(l.Catalog.OfRelation(relation).Check(l.Authority.User, catalog.MaySelect|catalog.MayUse) == nil, last),
		})
	}
}

// tableStatistics has the row estimate. The counters, which nothing here keeps, are NULL.
func (l *listing) tableStatistics() {
	for _, table := range l.relations(catalog.Table) {
		rows, _ := sizeOf(l.session, table)
		l.add(cells{"relid": number(table.OID), "schemaname": text(table.Schema), "relname": text(table.Name), "n_live_tup": number(max(rows, 0)), "n_dead_tup": number(0)})
	}
}

func (l *listing) indexStatistics() {
	for _, table := range l.relations(catalog.Table) {
		for _, index := range table.Indexes {
			l.add(cells{
				"relid": number(table.OID), "indexrelid": number(index.OID), "schemaname": text(table.Schema),
				"relname": text(table.Name), "indexrelname": text(index.Name),
			})
		}
	}
}
