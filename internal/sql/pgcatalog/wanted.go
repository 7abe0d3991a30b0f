package pgcatalog

import (
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// owners names, for the relations that are costly to list, the columns that tell which table or index a row is about.
var owners = map[string][]string{
	"pg_class": {"oid", "relname"}, "pg_attribute": {"attrelid"}, "pg_attrdef": {"adrelid"}, "pg_constraint": {"conrelid"},
	"pg_index": {"indrelid", "indexrelid"}, "pg_trigger": {"tgrelid"}, "pg_indexes": {"tablename", "indexname"}, "pg_tables": {"tablename"},
	"tables": {"table_name"}, "columns": {"table_name"}, "table_constraints": {"table_name"}, "key_column_usage": {"table_name"},
}

// isAbout reports whether a value is the name or OID of a relation, or of one of its indexes.
func isAbout(relation *catalog.Relation, v pgtypes.Value) bool {
	is := func(oid pgtypes.OID, name string) bool { return v == number(oid) || v == text(name) }
	return is(relation.OID, relation.Name) || slices.ContainsFunc(relation.Indexes, func(index *catalog.Index) bool { return is(index.OID, index.Name) })
}

// isUnwanted reports whether the query can do without a relation's rows.
func (l *listing) isUnwanted(relation *catalog.Relation) bool {
	if !l.Authority.User.Superuser && l.isHidden(relationRights(l.Catalog, relation)) {
		return true
	}
	return slices.ContainsFunc(l.wanted, func(w catalog.Wanted) bool {
		return slices.Contains(owners[l.relation.Name], l.relation.Columns[w.Column].Name) && !isAbout(relation, w.Value)
	})
}

// wantedRows leaves out those that the query would.
func (l *listing) wantedRows() [][]pgtypes.Value {
	rows := l.rows
	for _, w := range l.wanted {
		values := []pgtypes.Value{w.Value}
		if w.ByName {
			values = l.classesNamed(w.Value.Text())
		}
		var kept [][]pgtypes.Value
		for _, row := range rows {
			if slices.Contains(values, row[w.Column]) {
				kept = append(kept, row)
			}
		}
		rows = kept
	}
	return rows
}

// classesNamed lists the OIDs of the relations and indexes of a name, in all schemas.
func (l *listing) classesNamed(name string) (oids []pgtypes.Value) {
	for _, schema := range l.allSchemas() {
		if relation, index := l.FindClass(schema.Name, name); index != nil {
			oids = append(oids, number(index.OID))
		} else if relation != nil {
			oids = append(oids, number(relation.OID))
		}
	}
	return oids
}
