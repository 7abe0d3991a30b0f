package liteschema

import (
	"strings"

	"github.com/yoda-proxy/yoda/internal/engine/sqlite"
	"github.com/yoda-proxy/yoda/internal/engine/sqlite/litecodec"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
)

func cannotAlter(table *catalog.Relation, what string) *pgerr.Error {
	return pgerr.Unsupported(`%s of "%s", which another SQLite program made,`, what, table.Name).
		WithHint("Change the table with that program, or copy it with CREATE TABLE ... AS.")
}

// alterAdopted changes another program's table in place. A rebuild would lose what only SQLite's own
// definition says, such as its checks and collations.
func (f file) alterAdopted(old, table *catalog.Relation, fills []Fill) error {
	switch {
	case RowIDColumn(old) >= 0 && RowIDColumn(table) < 0:
		return cannotAlter(table, "dropping the primary key")
	case len(fills) > 0 && table.WithoutRowID:
		return cannotAlter(table, "rewriting the rows")
	}
	stored, err := f.inspect(table.StoredAs)
	if err != nil {
		return err
	}
	var before, after []string
	for _, was := range old.Columns {
		if table.Column(was.Num) == nil {
			after = append(after, quoted("DROP COLUMN %s", was.StoredAs))
		}
	}
	for _, column := range table.Columns {
		was := old.Column(column.Num)
		if was == nil {
			was = &catalog.Column{Type: column.Type}
			before = append(before, quoted("ADD COLUMN %s ", column.StoredAs)+litecodec.StorageClass(column.Type)+f.defaultClause(column))
		} else if litecodec.StorageClass(was.Type) != litecodec.StorageClass(column.Type) && !keepsForm(stored.column(column.StoredAs).declared, column.Type) {
			return cannotAlter(table, "this change of a column's type")
		}
		if column.NotNull && !was.NotNull {
			after = append(after, quoted("ALTER COLUMN %s SET NOT NULL", column.StoredAs))
		} else if was.NotNull && !column.NotNull {
			before = append(before, quoted("ALTER COLUMN %s DROP NOT NULL", column.StoredAs))
		}
	}
	if err := f.alterInPlace(table, before); err != nil {
		return err
	}
	if err := f.fillInPlace(old, table, fills); err != nil {
		return err
	}
	return f.alterInPlace(table, after)
}

func (f file) alterInPlace(table *catalog.Relation, actions []string) error {
	for _, action := range actions {
		err := f.conn.Exec(f.ctx, quoted("ALTER TABLE %s ", table.StoredAs)+action)
		if sqlite.Is(err, sqlite.Generic) {
			return cannotAlter(table, "this change").WithDetail("SQLite reports: %v.", err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (f file) fillInPlace(old, table *catalog.Relation, fills []Fill) error {
	if len(fills) == 0 {
		return nil
	}
	assignments := make([]string, len(fills))
	for i, fill := range fills {
		assignments[i] = sqlite.Quote(table.Column(fill.Column).StoredAs) + " = " + fillParameter(i)
	}
	return f.runWithFills(quoted("UPDATE %s SET ", table.StoredAs)+strings.Join(assignments, ", "), old, table, fills)
}
