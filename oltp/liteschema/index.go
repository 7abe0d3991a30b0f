package liteschema

import (
	"fmt"
	"slices"
	"strings"

	"github.com/yoda-proxy/yoda/internal/engine/sqlite"
	"github.com/yoda-proxy/yoda/internal/engine/sqlite/litequery"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/deparse"
	"github.com/yoda-proxy/yoda/internal/sql/emit"
)

const (
	indexPrefix = ownPrefix + "index_"
	// ownFunction starts a call of a function that only our connections have.
	ownFunction = emit.RecipeFunction + "("
)

// isForeign reports whether another program made an index.
func isForeign(index *catalog.Index) bool {
	return index.StoredAs != "" && !strings.HasPrefix(index.StoredAs, indexPrefix)
}

// backsRowID reports whether an index is that of a primary key which SQLite keeps as the rowid.
func backsRowID(table *catalog.Relation, index *catalog.Index) bool {
	key := table.ConstraintOf(index)
	if key == nil || key.Kind != catalog.PrimaryKey || len(key.Columns) != 1 || key.Deferrable {
		return false
	}
	if table.Adopted {
		return index.RowID
	}
	column := table.Column(key.Columns[0])
	return column.Type.IsInteger() && (index.RowID || !column.Loose)
}

// planIndexes names the indexes that SQLite is to have for a table, and returns the statement for each name.
func (f file) planIndexes(table *catalog.Relation) (map[string]string, error) {
	statements := map[string]string{}
	for _, index := range table.Indexes {
		if isForeign(index) {
			continue
		}
		index.StoredAs, index.RowID = "", backsRowID(table, index)
		built := index
		if index.Excludes() { // Its equal keys narrow down the rows that a new one may conflict with.
			built = new(*index)
			built.Method, built.Keys = "btree", slices.DeleteFunc(slices.Clone(index.Keys), func(key catalog.IndexKey) bool { return key.Excludes != "=" })
		}
		if index.RowID || built.Method != "btree" && built.Method != "hash" || len(built.Keys) == 0 {
			continue
		}
		name := fmt.Sprint(indexPrefix, index.OID)
		sql, err := f.indexSQL(table, built, name, forEquality)
		portable := err == nil && !strings.Contains(sql, ownFunction)
		switch {
		case !portable && !index.Unique:
			continue // Speed is not worth locking other programs out. It gets Lookups instead.
		case err != nil:
			return nil, err
		case !portable && table.Adopted:
			return nil, cannotAlter(table, "a unique index that SQLite cannot compute by itself, on the rows")
		}
		index.StoredAs, statements[name] = name, sql
	}
	return statements, nil
}

// asStored is a table as its indexes see it. Loose values are indexed as they are, since normalising them takes our functions.
func asStored(table *catalog.Relation) *catalog.Relation {
	table = table.Clone()
	for _, column := range table.Columns {
		column.Loose = false
	}
	return table
}

func keyText(table *catalog.Relation, key catalog.IndexKey) string {
	if key.Column != 0 {
		return pgtypes.QuoteIdent(table.Column(key.Column).Name)
	}
	return key.Expr
}

// numericKeys says how an index has its numeric columns.
type numericKeys bool

const forEquality, inOrder numericKeys = false, true

func (f file) indexSQL(table *catalog.Relation, index *catalog.Index, name string, numerics numericKeys) (string, error) {
	table = asStored(table)
	keys := make([]string, len(index.Keys))
	for i, key := range index.Keys {
		sql, err := f.translate(table, keyText(table, key))
		if err != nil {
			return "", err
		}
		if numerics == inOrder && isNumericKey(table, key) {
			sql = emit.NumericOrder(sqlite.Quote(table.Column(key.Column).StoredAs))
		}
		if keys[i] = sql; key.Descending {
			keys[i] += " DESC"
		}
	}
	sql := "CREATE INDEX "
	// A deferrable key may be violated for a while, which SQLite would not allow.
	if key := table.ConstraintOf(index); index.Unique && numerics == forEquality && (key == nil || !key.Deferrable) {
		sql = "CREATE UNIQUE INDEX "
	}
	sql += quoted("%s ON %s (", name, table.StoredAs) + strings.Join(keys, ", ") + ")"
	if index.Where == "" {
		return sql, nil
	}
	predicate, err := f.translate(table, index.Where)
	return sql + " WHERE " + predicate, err
}

func (f file) translate(table *catalog.Relation, text string) (string, error) {
	bound, err := deparse.BindIndexed(f.cat, text, table)
	if err != nil {
		return "", err
	}
	return litequery.IndexExpr(bound.Expr, table, bound.Columns)
}

// ownIndexes returns the statement of each index that we have made on a table, by name.
func (f file) ownIndexes(table string) (map[string]string, error) {
	rows, err := f.conn.Query(f.ctx, "SELECT name, sql FROM sqlite_schema WHERE type = 'index' AND tbl_name = ?1 AND name GLOB ?2",
		sqlite.Text(table), sqlite.Text(indexPrefix+"*"))
	statements := map[string]string{}
	for _, row := range rows {
		statements[row[0].Text()] = row[1].Text()
	}
	return statements, err
}

// dropIndexes drops the indexes that are gone from the catalog, or are to be built differently.
func (f file) dropIndexes(old, table *catalog.Relation, wanted map[string]string) error {
	present, err := f.ownIndexes(old.StoredAs)
	if err != nil {
		return err
	}
	var stale []string
	for name, sql := range present {
		if wanted[name] != sql {
			stale = append(stale, name)
		}
	}
	for _, index := range old.Indexes {
		if isForeign(index) && table.Index(index.OID) == nil {
			stale = append(stale, index.StoredAs)
		}
	}
	if slices.ContainsFunc(stale, func(name string) bool { return strings.HasPrefix(name, "sqlite_") }) {
		return cannotAlter(table, "dropping a key")
	}
	for _, name := range stale {
		if err := f.exec("DROP INDEX %s", name); err != nil {
			return err
		}
	}
	return nil
}

func (f file) createIndexes(table *catalog.Relation, wanted map[string]string) error {
	present, err := f.ownIndexes(table.StoredAs)
	if err != nil {
		return err
	}
	for _, index := range table.Indexes {
		if wanted[index.StoredAs] == "" || present[index.StoredAs] != "" {
			continue
		}
		err := f.conn.Exec(f.ctx, wanted[index.StoredAs])
		if sqlite.Is(err, sqlite.ConstraintUnique) {
			return &DuplicateError{index}
		} else if err != nil {
			return err
		}
	}
	return nil
}
