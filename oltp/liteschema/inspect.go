package liteschema

import (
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

func (f file) inspect(name string) (*liteTable, error) {
	listed, err := f.listOne(name)
	if err != nil {
		return nil, err
	}
	return f.inspectListed(listed)
}

func (f file) inspectListed(listed listedTable) (*liteTable, error) {
	rows, err := f.conn.Query(f.ctx, `SELECT name, type, dflt_value, "notnull", hidden, pk FROM pragma_table_xinfo(?1) ORDER BY cid`, sqlite.Text(listed.name))
	if err != nil {
		return nil, err
	}
	table := &liteTable{name: listed.name, sql: strings.Join(strings.Fields(folded(listed.sql)), " "), withoutRowID: listed.withoutRowID}
	for _, row := range rows {
		column := liteColumn{row[0].Text(), row[1].Text(), row[2].Text(), row[3].Int() != 0, row[4].Int() != 0}
		if column.name != ownPrefix+"none" {
			table.columns = append(table.columns, column)
		}
		if row[5].Int() != 0 {
			table.rowID = column.name
		}
	}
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
