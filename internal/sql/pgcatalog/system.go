// Package pgcatalog provides pg_catalog and information_schema as PostgreSQL 15 has them, and the functions that
// read them. What is built in comes from tables generated from a real server, and the rest from the session's catalog.
package pgcatalog

import (
	"cmp"
	"embed"
	"iter"
	"slices"
	"sync"

	"github.com/yoda-proxy/yoda/internal/base/tsv"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

//go:generate ./generate.sh

//go:embed data/*.tsv
var data embed.FS

const (
	informationSchema = "information_schema"

	systemSchemaOID      pgtypes.OID = 11
	informationSchemaOID pgtypes.OID = 13207
)

// embedded reads one of the generated tables. It is empty if there is none of that name.
func embedded(name string) iter.Seq[tsv.Row] {
	text, _ := data.ReadFile("data/" + name + ".tsv")
	return tsv.Rows(string(text))
}

// systemRelation is one of Postgres's own tables and views.
type systemRelation struct {
	*catalog.Relation
	relkind string
	shared  bool
	// builtin returns the rows that every database has.
	builtin func() [][]pgtypes.Value
}

// systemRelations are keyed by name, which no two of them share.
var systemRelations = sync.OnceValue(func() map[string]*systemRelation {
	relations := map[string]*systemRelation{}
	for row := range embedded("relations") {
		relation := &catalog.Relation{OID: pgtypes.OID(row.Int(0)), Kind: catalog.Virtual, Schema: row[1], Name: row[2]}
		for column := range slices.Chunk(row.List(5), 3) {
			t := pgtypes.Of(pgtypes.OID(column.Int(1)))
			if !pgtypes.Storable(t) {
				t = pgtypes.Text // Such as inet and pg_lsn, in relations that have no rows here.
			}
			relation.LastColumnNum++
			relation.Columns = append(relation.Columns, &catalog.Column{Num: relation.LastColumnNum, Name: column[0], Type: t, NotNull: column.Bool(2)})
		}
		relations[relation.Name] = &systemRelation{relation, row[3], row.Bool(4), sync.OnceValue(func() [][]pgtypes.Value { return readRows(relation) })}
	}
	return relations
})

// readRows parses a relation's generated rows, which are in COPY's text format.
func readRows(relation *catalog.Relation) [][]pgtypes.Value {
	var rows [][]pgtypes.Value
	for fields := range embedded(relation.Name) {
		row := make([]pgtypes.Value, len(fields))
		for i, field := range fields {
			if field == `\N` {
				continue
			}
			var err error
			if row[i], err = pgtypes.Parse(pgtypes.Canonical, relation.Columns[i].Type, field); err != nil {
				panic("embedded table: " + err.Error())
			}
		}
		rows = append(rows, row)
	}
	return rows
}

// builtinRow is a generated row whose columns can be read by name.
type builtinRow struct {
	relation *catalog.Relation
	values   []pgtypes.Value
}

func (r builtinRow) get(column string) pgtypes.Value { return r.values[r.relation.ColumnIndex(column)] }

func (r builtinRow) oid(column string) pgtypes.OID { return pgtypes.OID(r.get(column).Int()) }

func builtinRows(name string) iter.Seq[builtinRow] {
	relation := systemRelations()[name]
	return func(yield func(builtinRow) bool) {
		for _, values := range relation.builtin() {
			if !yield(builtinRow{relation.Relation, values}) {
				return
			}
		}
	}
}

// builtinByOID finds a row of a relation whose first column is its OID.
func builtinByOID(name string, oid pgtypes.OID) (builtinRow, bool) {
	relation := systemRelations()[name]
	at, found := slices.BinarySearchFunc(relation.builtin(), int64(oid), func(row []pgtypes.Value, oid int64) int { return cmp.Compare(row[0].Int(), oid) })
	if !found {
		return builtinRow{}, false
	}
	return builtinRow{relation.Relation, relation.builtin()[at]}, true
}

// builtinNamed finds the OID of a row of a relation whose first two columns are its OID and name. It is zero if there is none.
func builtinNamed(relation, name string) pgtypes.OID {
	for _, row := range systemRelations()[relation].builtin() {
		if row[1].Text() == name {
			return pgtypes.OID(row[0].Int())
		}
	}
	return 0
}

// System returns a new catalog of the system relations, to which the caller may add its own.
func System() *catalog.Catalog {
	system := catalog.Empty()
	system.PutSchema(&catalog.Schema{OID: systemSchemaOID, Name: catalog.SystemSchema, Comment: "system catalog schema"})
	system.PutSchema(&catalog.Schema{OID: informationSchemaOID, Name: informationSchema})
	for _, relation := range systemRelations() {
		system.PutRelation(relation.Relation)
	}
	return system
}
