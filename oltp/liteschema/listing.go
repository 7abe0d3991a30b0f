package liteschema

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"

	"github.com/yoda-proxy/yoda/internal/engine/sqlite"
)

// listedTable is what sqlite_schema has on a table. That has no index, so whoever needs many tables lists them at once.
type listedTable struct {
	name, sql    string
	withoutRowID bool
	// digest changes whenever the table's definition or indexes do. Capture's own index does not count.
	digest string
}

// listAll returns the ordinary tables that are not ours or SQLite's own, in the order of their making.
func (f file) listAll() ([]listedTable, error) {
	tables, err := f.list(sqlite.Null)
	return slices.DeleteFunc(tables, func(t listedTable) bool { return isInternal(t.name) }), err
}

func (f file) listOne(name string) (listedTable, error) {
	tables, err := f.list(sqlite.Text(name))
	if len(tables) == 0 {
		return listedTable{name: name}, err
	}
	return tables[0], err
}

func (f file) digest(name string) (string, error) {
	listed, err := f.listOne(name)
	return listed.digest, err
}

func (f file) list(only sqlite.Value) ([]listedTable, error) {
	kinds, err := f.conn.Query(f.ctx, `SELECT name, wr FROM pragma_table_list WHERE schema = 'main' AND type = 'table' AND name = coalesce(?1, name)`, only)
	if err != nil {
		return nil, err
	}
	withoutRowID := map[string]bool{}
	for _, row := range kinds {
		withoutRowID[row[0].Text()] = row[1].Int() != 0
	}
	rows, err := f.conn.Query(f.ctx, `SELECT tbl_name, sql, type = 'table', rowid FROM sqlite_schema
		WHERE type IN ('table', 'index') AND tbl_name = coalesce(?1, tbl_name) AND name NOT GLOB '_yoda_[0-9]*' ORDER BY name`, only)
	definitions := map[string][]byte{}
	for _, row := range rows {
		definitions[row[0].Text()] = append(definitions[row[0].Text()], row[1].Text()+";"...)
	}
	slices.SortFunc(rows, func(a, b []sqlite.Value) int { return int(a[3].Int() - b[3].Int()) })
	var tables []listedTable
	for _, row := range rows {
		name := row[0].Text()
		if keyed, ordinary := withoutRowID[name]; ordinary && row[2].Int() != 0 {
			sum := sha256.Sum256(definitions[name])
			tables = append(tables, listedTable{name: name, sql: row[1].Text(), withoutRowID: keyed, digest: hex.EncodeToString(sum[:16])})
		}
	}
	return tables, err
}
