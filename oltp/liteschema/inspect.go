package liteschema

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/yoda-proxy/yoda/internal/engine/sqlite"
)

// liteTable is a table as SQLite describes it.
type liteTable struct {
	name         string
	sql          string // in lower case, with single spaces
	withoutRowID bool
	columns      []liteColumn
	// indexes leaves out those on expressions and the partial ones, whose SQL is not Postgres's.
	indexes []liteIndex
	// indexNames lists them all.
	indexNames []string
	// rowID names the column that is the rowid, if one is.
	rowID string
}

type liteColumn struct {
	name, declared     string
	defaultSQL         string
	notNull, generated bool
}

type liteIndex struct {
	name   string
	unique bool
	// origin is "pk" or "u" for a key in the table's definition, and "c" for CREATE INDEX.
	origin     string
	columns    []string
	descending []bool
}

type liteForeignKey struct {
	id                 int64
	parent             string
	from, to           []string // to is empty for the parent's primary key
	onUpdate, onDelete string
}

func (t *liteTable) column(name string) liteColumn {
	if at := slices.IndexFunc(t.columns, func(c liteColumn) bool { return sameName(c.name, name) }); at >= 0 {
		return t.columns[at]
	}
	return liteColumn{}
}

// tableNames lists the ordinary tables that are not ours or SQLite's own, in the order of their making.
func (f file) tableNames() ([]string, error) {
	rows, err := f.conn.Query(f.ctx, `SELECT name FROM sqlite_schema WHERE type = 'table'
		AND name IN (SELECT name FROM pragma_table_list WHERE schema = 'main' AND type = 'table') ORDER BY rowid`)
	var names []string
	for _, row := range rows {
		if !isInternal(row[0].Text()) {
			names = append(names, row[0].Text())
		}
	}
	return names, err
}

// digest changes whenever a table's definition or indexes do. Capture's own index does not count.
func (f file) digest(table string) (string, error) {
	rows, err := f.conn.Query(f.ctx, `SELECT sql FROM sqlite_schema WHERE tbl_name = ?1 AND type IN ('table', 'index')
		AND name NOT GLOB '_yoda_[0-9]*' ORDER BY name`, sqlite.Text(table))
	hash := sha256.New()
	for _, row := range rows {
		hash.Write([]byte(row[0].Text() + ";"))
	}
	return hex.EncodeToString(hash.Sum(nil)[:16]), err
}

func (f file) inspect(name string) (*liteTable, error) {
	rows, err := f.conn.Query(f.ctx, `
		SELECT c.name, c.type, c.dflt_value, c."notnull", c.hidden, c.pk, s.sql, l.wr
		FROM sqlite_schema s, pragma_table_list(s.name) l, pragma_table_xinfo(s.name) c
		WHERE s.type = 'table' AND s.name = ?1 AND l.schema = 'main' ORDER BY c.cid`, sqlite.Text(name))
	if err != nil {
		return nil, err
	}
	table := &liteTable{name: name}
	for _, row := range rows {
		column := liteColumn{row[0].Text(), row[1].Text(), row[2].Text(), row[3].Int() != 0, row[4].Int() != 0}
		if column.name != ownPrefix+"none" {
			table.columns = append(table.columns, column)
		}
		if row[5].Int() != 0 {
			table.rowID = column.name
		}
		table.sql, table.withoutRowID = row[6].Text(), row[7].Int() != 0
	}
	table.sql = strings.Join(strings.Fields(folded(table.sql)), " ")
	return table, f.inspectIndexes(table)
}

func (f file) inspectIndexes(table *liteTable) error {
	rows, err := f.conn.Query(f.ctx, `SELECT name, "unique", origin, partial FROM pragma_index_list(?1) ORDER BY origin <> 'pk', seq DESC`, sqlite.Text(table.name))
	if err != nil {
		return err
	}
	for _, row := range rows {
		index, plain := liteIndex{name: row[0].Text(), unique: row[1].Int() != 0, origin: row[2].Text()}, row[3].Int() == 0
		keys, err := f.conn.Query(f.ctx, `SELECT name, "desc" FROM pragma_index_xinfo(?1) WHERE key ORDER BY seqno`, row[0])
		if err != nil {
			return err
		}
		for _, key := range keys {
			index.columns, index.descending = append(index.columns, key[0].Text()), append(index.descending, key[1].Int() != 0)
			plain = plain && !key[0].IsNull()
		}
		if index.origin == "pk" {
			table.rowID = "" // A primary key that is the rowid has no index.
		}
		table.indexNames = append(table.indexNames, index.name)
		if plain && !strings.HasPrefix(index.name, ownPrefix) {
			table.indexes = append(table.indexes, index)
		}
	}
	return nil
}

func (f file) foreignKeys(table string) ([]*liteForeignKey, error) {
	rows, err := f.conn.Query(f.ctx, `SELECT id, "table", "from", "to", on_update, on_delete FROM pragma_foreign_key_list(?1) ORDER BY id DESC, seq`, sqlite.Text(table))
	var keys []*liteForeignKey
	for _, row := range rows {
		if len(keys) == 0 || keys[len(keys)-1].id != row[0].Int() {
			keys = append(keys, &liteForeignKey{id: row[0].Int(), parent: row[1].Text(), onUpdate: row[4].Text(), onDelete: row[5].Text()})
		}
		key := keys[len(keys)-1]
		if key.from = append(key.from, row[2].Text()); !row[3].IsNull() {
			key.to = append(key.to, row[3].Text())
		}
	}
	return keys, err
}
