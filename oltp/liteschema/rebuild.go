package liteschema

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/yoda-proxy/yoda/internal/engine/sqlite"
	"github.com/yoda-proxy/yoda/internal/engine/sqlite/litecodec"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

const scratch = ownPrefix + "rebuild"

// isBetterCopied reports whether copying a table twice costs less than an ALTER TABLE, after which SQLite parses the whole schema
// again. It never does if other programs' objects may name the table, since ALTER TABLE mends those.
func (f file) isBetterCopied(table *catalog.Relation) (bool, error) {
	word := table.StoredAs
	if strings.ContainsAny(word, "\"'`") { // Quoting may have changed its spelling.
		word = ""
	}
	schema, err := f.conn.First(f.ctx, `SELECT count(*), sum(octet_length(sql)),
		count(*) FILTER (WHERE name NOT GLOB '_yoda_*' AND instr(lower(sql), lower(?1)) > 0
			AND (type <> 'table' OR sql LIKE '%REFERENCES%' AND EXISTS (SELECT 1 FROM pragma_foreign_key_list(s.name)))) FROM sqlite_schema s`, sqlite.Text(word))
	if err != nil || schema[2].Int() > 0 {
		return false, err
	}
	rows, err := f.conn.First(f.ctx, quoted("SELECT count(*) FROM (SELECT 1 FROM %s LIMIT ?1 + 1)", table.StoredAs), schema[0])
	if err != nil || rows[0].Int() == 0 || rows[0].Int() > schema[0].Int() {
		return err == nil && rows[0].Int() == 0, err
	}
	sizes := []string{"0.0"}
	for _, column := range table.Columns {
		sizes = append(sizes, quoted("total(octet_length(%s))", column.StoredAs))
	}
	totals, err := f.conn.First(f.ctx, "SELECT "+strings.Join(sizes, ", ")+quoted(" FROM %s", table.StoredAs))
	var bytes float64
	for _, total := range totals {
		bytes += total.Float()
	}
	return bytes <= float64(schema[1].Int()), err
}

// rebuild copies a table into one of the new shape, with the rowids that it had unless a column now is the rowid.
// putBack gives that the table's name, once the old one is gone.
func (f file) rebuild(old, table *catalog.Relation, fills []Fill, putBack func(*catalog.Relation) error) error {
	// Our own indexes are made afterwards. These are the indexes and triggers of other programs.
	attached, err := f.conn.Query(f.ctx, `SELECT sql FROM sqlite_schema WHERE tbl_name = ?1 COLLATE NOCASE AND type <> 'table'
		AND sql IS NOT NULL AND name NOT GLOB '_yoda_*'`, sqlite.Text(old.StoredAs))
	if err != nil {
		return err
	}
	if err := f.conn.Exec(f.ctx, createSQL(scratch, f.columnDefinitions(table))); err != nil {
		return err
	}
	var targets, sources []string
	if RowIDColumn(table) < 0 {
		targets, sources = []string{RowIDName(table)}, []string{RowIDName(old)}
	}
	for _, column := range table.Columns {
		source := "NULL"
		if at := slices.IndexFunc(fills, func(fill Fill) bool { return fill.Column == column.Num }); at >= 0 {
			source, column.Loose = fillParameter(at), false
		} else if was := old.Column(column.Num); was != nil {
			source = sqlite.Quote(was.StoredAs)
		}
		targets, sources = append(targets, sqlite.Quote(column.StoredAs)), append(sources, source)
	}
	insert := fmt.Sprintf("INSERT INTO %s (%s) SELECT %s FROM %s", scratch, strings.Join(targets, ", "), strings.Join(sources, ", "), sqlite.Quote(old.StoredAs))
	err = f.runWithFills(insert, old, table, fills)
	if sqlite.Is(err, sqlite.ConstraintPrimaryKey) {
		return &DuplicateError{table.Index(table.PrimaryKey().Index)}
	} else if err != nil {
		return err
	}
	if err := f.exec("DROP TABLE %s", old.StoredAs); err != nil {
		return err
	}
	if err := putBack(table); err != nil {
		return err
	}
	for _, row := range attached {
		if err := f.conn.Exec(f.ctx, row[0].Text()); err != nil {
			return pgerr.Unsupported("this change to a table on which another program has an index or trigger").WithDetail("SQLite reports: %v.", err)
		}
	}
	return nil
}

// copyBack does without ALTER TABLE.
func (f file) copyBack(table *catalog.Relation) error {
	var columns []string
	if RowIDColumn(table) < 0 {
		columns = []string{RowIDName(table)}
	}
	for _, column := range table.Columns {
		columns = append(columns, sqlite.Quote(column.StoredAs))
	}
	return f.conn.Exec(f.ctx, fmt.Sprintf("%s; INSERT INTO %s (%s) SELECT %[3]s FROM %s; DROP TABLE %[4]s",
		createSQL(table.StoredAs, f.columnDefinitions(table)), sqlite.Quote(table.StoredAs), strings.Join(columns, ", "), scratch))
}

// moveBack uses SQLite's legacy mode, which leaves alone the views that name either table.
func (f file) moveBack(table *catalog.Relation) error {
	err := f.exec("PRAGMA legacy_alter_table = ON; ALTER TABLE %s RENAME TO %s", scratch, table.StoredAs)
	return errors.Join(err, f.conn.Exec(context.WithoutCancel(f.ctx), "PRAGMA legacy_alter_table = OFF"))
}

// fillParameter is the placeholder of a fill's value. The first parameter is the rowid.
func fillParameter(at int) string { return fmt.Sprintf("?%d", at+2) }

// runWithFills runs a statement over all of a table's rows: at once, or for each row with its fills as parameters.
func (f file) runWithFills(sql string, old, table *catalog.Relation, fills []Fill) error {
	if len(fills) == 0 {
		return f.conn.Exec(f.ctx, sql)
	}
	rowID := RowIDName(old)
	selected := []string{rowID}
	for _, column := range old.Columns {
		if slices.ContainsFunc(fills, func(fill Fill) bool { return slices.Contains(fill.Reads, column.Num) }) {
			selected = append(selected, sqlite.Quote(column.StoredAs))
		} else {
			selected = append(selected, "NULL")
		}
	}
	scan, err := f.conn.Prepare(fmt.Sprintf("SELECT %s FROM %s ORDER BY %s", strings.Join(selected, ", "), sqlite.Quote(old.StoredAs), rowID))
	if err != nil {
		return err
	}
	defer scan.Close()
	write, err := f.conn.Prepare(sql + " WHERE " + rowID + " = ?1")
	if err != nil {
		return err
	}
	defer write.Close()
	scan.Start(f.ctx)
	for {
		stored, err := scan.Next()
		if stored == nil || err != nil {
			return err
		}
		args, err := fillArguments(stored, old, table, fills)
		if err != nil {
			return err
		}
		if err := write.Exec(f.ctx, args...); err != nil {
			return err
		}
	}
}

// fillArguments computes the fills of one row, which has its rowid in front.
func fillArguments(stored []sqlite.Value, old, table *catalog.Relation, fills []Fill) (args []sqlite.Value, err error) {
	row := make([]pgtypes.Value, len(old.Columns))
	for i, column := range old.Columns {
		if row[i], err = litecodec.Load(column.Type, stored[1+i]); err != nil {
			return nil, err
		}
	}
	args = append(args, stored[0])
	for _, fill := range fills {
		column := table.Column(fill.Column)
		value, err := fill.Value(row)
		if err != nil {
			return nil, err
		}
		if value.IsNull() && column.NotNull {
			return nil, containsNulls(table, column)
		}
		args = append(args, litecodec.Store(column.Type, value))
	}
	return args, nil
}
