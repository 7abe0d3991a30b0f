package liteschema

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/engine/sqlite"
	"github.com/yoda-proxy/yoda/internal/engine/sqlite/litecodec"
	"github.com/yoda-proxy/yoda/internal/engine/sqlite/litequery"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/deparse"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// DuplicateError says that a unique index could not be built.
type DuplicateError struct{ Index *catalog.Index }

func (e *DuplicateError) Error() string {
	return fmt.Sprintf(`could not create unique index "%s"`, e.Index.Name)
}

// file is a connection at work on one change.
type file struct {
	ctx  context.Context
	conn *sqlite.Conn
	cat  *catalog.Catalog
}

// exec runs a statement. In format, each %s stands for a name that is to be quoted.
func (f file) exec(format string, names ...string) error {
	return f.conn.Exec(f.ctx, quoted(format, names...))
}

func quoted(format string, names ...string) string {
	args := make([]any, len(names))
	for i, name := range names {
		args[i] = sqlite.Quote(name)
	}
	return fmt.Sprintf(format, args...)
}

// Apply makes a change to a table in SQLite. cat is the catalog that has change.After. It returns that table
// with the names that it has in SQLite, or nil for a dropped one. clearWay is called before the table is altered in place.
func Apply(ctx context.Context, conn *sqlite.Conn, cat *catalog.Catalog, change Change, fills []Fill, clearWay func() error) (*catalog.Relation, error) {
	f := file{ctx, conn, cat}
	if change.After == nil {
		if err := litequery.DropEntries(ctx, conn, change.Before.OID); err != nil {
			return nil, err
		}
		return nil, f.exec("DROP TABLE %s", change.Before.StoredAs)
	}
	table := change.After.Clone()
	if err := f.place(change.Before, table); err != nil {
		return nil, err
	}
	indexes, err := f.planIndexes(table)
	if err != nil {
		return nil, err
	}
	err = f.withAids(change.Before, table, func() error {
		if change.Before == nil {
			return conn.Exec(ctx, createSQL(table.StoredAs, f.columnDefinitions(table)))
		}
		return f.alter(change.Before.Clone(), table, indexes, fills, clearWay)
	})
	if err != nil {
		return nil, err
	}
	if err := f.createIndexes(table, indexes); err != nil {
		return nil, err
	}
	table.StoredSchema, err = f.digest(table.StoredAs)
	return table, err
}

// place chooses the SQLite names of a table and its columns. They are the user's, but for a number after
// any that would otherwise clash: SQLite folds case, and has no schemas.
func (f file) place(before, table *catalog.Relation) error {
	if before == nil {
		before = &catalog.Relation{}
	}
	table.StoredAs = before.StoredAs
	if before.Name != table.Name || before.Schema != table.Schema {
		others, err := f.conn.Query(f.ctx, "SELECT name FROM sqlite_schema WHERE name <> ?1", sqlite.Text(before.StoredAs))
		if err != nil {
			return err
		}
		name := table.Name
		if table.Schema != catalog.PublicSchema {
			name = table.Schema + "." + name
		}
		if isInternal(name) {
			name = "." + name
		}
		table.StoredAs = freeName(name, func(name string) bool {
			return slices.ContainsFunc(others, func(row []sqlite.Value) bool { return sameName(row[0].Text(), name) })
		})
	}
	for _, column := range table.Columns {
		column.StoredAs = ""
		if old := before.Column(column.Num); old != nil && old.Name == column.Name {
			column.StoredAs = old.StoredAs
		}
	}
	for _, column := range table.Columns {
		if column.StoredAs == "" {
			column.StoredAs = freeName(column.Name, func(name string) bool { return storedColumn(table, name) != nil || sameName(name, rowIDNames[0]) })
		}
	}
	return nil
}

func isInternal(name string) bool {
	return strings.HasPrefix(folded(name), ownPrefix) || strings.HasPrefix(folded(name), "sqlite_")
}

func freeName(name string, taken func(string) bool) string {
	for base, n := name, 2; taken(name); n++ {
		name = base + "~" + strconv.Itoa(n)
	}
	return name
}

func createSQL(name string, columns []string) string {
	if len(columns) == 0 {
		columns = []string{ownPrefix + "none"} // SQLite has no table without a column.
	}
	return "CREATE TABLE " + sqlite.Quote(name) + " (" + strings.Join(columns, ", ") + ")"
}

// columnDefinitions declares NOT NULL and constant defaults too, for the sake of other programs that write to the file.
func (f file) columnDefinitions(table *catalog.Relation) []string {
	definitions := make([]string, len(table.Columns))
	for i, column := range table.Columns {
		definitions[i] = sqlite.Quote(column.StoredAs) + " " + litecodec.Declared(column.Type)
		if i == RowIDColumn(table) {
			definitions[i] += " PRIMARY KEY"
		}
		if column.NotNull {
			definitions[i] += " NOT NULL"
		}
		definitions[i] += f.defaultClause(column)
	}
	return definitions
}

// defaultClause is empty unless the column's default is a constant.
func (f file) defaultClause(column *catalog.Column) string {
	if column.Default == "" {
		return ""
	}
	bound, err := deparse.BindExpr(f.cat, column.Default, nil, column.Type)
	if err != nil {
		return ""
	}
	constant := true
	plan.Walk(bound.Expr, func(e plan.Expr) bool {
		if call, is := e.(*plan.Call); is && call.Proc.Volatility != pgsig.Immutable {
			constant = false
		}
		return constant
	})
	if !constant {
		return ""
	}
	value, err := eval.Value(&eval.Frame{Ctx: f.ctx, Env: pgtypes.Canonical}, bound.Expr)
	if err != nil || value.IsNull() {
		return "" // Postgres reports a default that fails only when a row needs it.
	}
	return " DEFAULT " + litecodec.Store(column.Type, value).String()
}

// alter changes an existing table. old is a copy of its definition, which follows the renames.
func (f file) alter(old, table *catalog.Relation, indexes map[string]string, fills []Fill, clearWay func() error) error {
	if err := f.dropIndexes(old, table, indexes); err != nil {
		return err
	}
	if err := f.checkNotNull(old, table, fills); err != nil {
		return err
	}
	small := false
	if !table.Adopted {
		if len(fills) == 0 && old.StoredAs == table.StoredAs && sameColumns(old, table) && slices.Equal(f.columnDefinitions(old), f.columnDefinitions(table)) {
			return nil
		}
		var err error
		if small, err = f.isBetterCopied(old); err != nil {
			return err
		}
	}
	if small {
		return f.rebuild(old, table, fills, f.copyBack)
	}
	if err := clearWay(); err != nil {
		return err
	}
	if err := f.rename(old, table); err != nil {
		return err
	}
	if table.Adopted {
		return f.alterAdopted(old, table, fills)
	}
	was, wanted := f.columnDefinitions(old), f.columnDefinitions(table)
	onlyAdds := len(fills) == 0 && len(was) > 0 && len(was) <= len(wanted) && slices.Equal(was, wanted[:len(was)]) &&
		sameColumns(old, &catalog.Relation{Columns: table.Columns[:len(was)]}) &&
		!slices.ContainsFunc(table.Columns[len(was):], func(c *catalog.Column) bool { return c.NotNull || f.defaultClause(c) != "" })
	if !onlyAdds {
		return f.rebuild(old, table, fills, f.moveBack)
	}
	for _, definition := range wanted[len(was):] {
		if err := f.conn.Exec(f.ctx, quoted("ALTER TABLE %s ADD COLUMN ", table.StoredAs)+definition); err != nil {
			return err
		}
	}
	return nil
}

// sameColumns tells a column from a new one that has taken its name.
func sameColumns(a, b *catalog.Relation) bool {
	return slices.EqualFunc(a.Columns, b.Columns, func(x, y *catalog.Column) bool { return x.Num == y.Num })
}

func (f file) rename(old, table *catalog.Relation) error {
	names := []string{table.StoredAs}
	if sameName(old.StoredAs, table.StoredAs) {
		names = []string{ownPrefix + "renaming", table.StoredAs} // SQLite refuses to change only the case.
	}
	if old.StoredAs != table.StoredAs {
		for _, name := range names {
			if err := f.exec("ALTER TABLE %s RENAME TO %s", old.StoredAs, name); err != nil {
				return err
			}
			old.StoredAs = name
		}
	}
	for _, column := range old.Columns {
		if now := table.Column(column.Num); now != nil && now.StoredAs != column.StoredAs {
			if err := f.exec("ALTER TABLE %s RENAME COLUMN %s TO %s", table.StoredAs, column.StoredAs, now.StoredAs); err != nil {
				return err
			}
			column.StoredAs = now.StoredAs
		}
	}
	return nil
}

func hasFill(fills []Fill, column *catalog.Column) bool {
	return slices.ContainsFunc(fills, func(fill Fill) bool { return fill.Column == column.Num })
}

// checkNotNull looks for NULLs in the columns that become NOT NULL and are not about to be filled.
func (f file) checkNotNull(old, table *catalog.Relation, fills []Fill) error {
	for _, column := range table.Columns {
		was := old.Column(column.Num)
		if !column.NotNull || hasFill(fills, column) || was != nil && was.NotNull {
			continue
		}
		query := quoted("SELECT 1 FROM %s", old.StoredAs)
		if was != nil {
			query += quoted(" WHERE %s IS NULL", was.StoredAs)
		}
		rows, err := f.conn.Query(f.ctx, query+" LIMIT 1")
		if err != nil {
			return err
		}
		if len(rows) > 0 {
			return containsNulls(table, column)
		}
	}
	return nil
}

func containsNulls(table *catalog.Relation, column *catalog.Column) error {
	err := pgerr.New(codes.NotNullViolation, `column "%s" of relation "%s" contains null values`, column.Name, table.Name)
	err.Schema, err.Table, err.Column = table.Schema, table.Name, column.Name
	return err
}
