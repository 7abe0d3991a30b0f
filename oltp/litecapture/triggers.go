package litecapture

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/yoda-proxy/yoda/internal/engine/sqlite"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

func objectName(table pgtypes.OID, role string) string {
	return fmt.Sprintf("_yoda_%d_%s", table, role)
}

var triggerRoles = []string{"insert", "update", "delete", "inserting", "updating"}

func dropTriggers(ctx context.Context, conn *sqlite.Conn, table pgtypes.OID) error {
	var script strings.Builder
	for _, role := range triggerRoles {
		script.WriteString("DROP TRIGGER IF EXISTS " + objectName(table, role) + ";")
	}
	return conn.Exec(ctx, script.String())
}

// trigger is a trigger's name, and the statement that creates it.
type trigger struct{ name, sql string }

// triggersOf returns a table's triggers.
//
// OR REPLACE deletes the rows in its way without firing a trigger. So before a row is written, those that hold its
// unique keys are logged as conflicts, and the Reader deletes them if the write then happens.
func triggersOf(ctx context.Context, conn *sqlite.Conn, table *catalog.Relation, made indexSQL) ([]trigger, error) {
	keys, err := uniqueKeysOf(ctx, conn, table, made)
	if err != nil {
		return nil, err
	}
	var triggers []trigger
	add := func(role, event, body string) {
		if name := objectName(table.OID, role); body != "" {
			triggers = append(triggers, trigger{name, fmt.Sprintf("CREATE TRIGGER %s %s ON %s BEGIN\n%sEND", name, event, sqlite.Quote(table.StoredAs), body)})
		}
	}
	before, after := fields(table, "OLD"), fields(table, "NEW")
	add("insert", "AFTER INSERT", logFields(table, Insert, after, fromStandIns))
	add("update", "AFTER UPDATE", logFields(table, Update, slices.Concat(before, after), fromStandIns))
	add("delete", "AFTER DELETE", logFields(table, Delete, before, fromStandIns))
	add("inserting", "BEFORE INSERT", logConflicts(table, keys, ""))
	add("updating", "BEFORE UPDATE"+keys.updateOf(), logConflicts(table, keys, " AND NOT ("+keys.isOld+")"))
	return triggers, nil
}

// standIn is a row of NULLs under an alias. SQLite refuses to drop a column if a trigger's name for it would then mean
// nothing. So each name has a second meaning in a stand-in, which takes over once another program has dropped the column.
// A subquery looks in OLD and NEW before it looks in the query around it, and a natural join in its left table first.
func standIn(alias string, columns, others []string, from string) string {
	list := append([]string{"NULL"}, others...)
	for _, column := range slices.Compact(slices.Sorted(slices.Values(columns))) {
		list = append(list, "NULL AS "+column)
	}
	return "(SELECT " + strings.Join(list, ", ") + from + ") AS " + alias
}

// field is a value to log: a column of the row with that alias, or else its rowid.
type field struct{ sql, alias, column string }

func fields(table *catalog.Relation, alias string) []field {
	var all []field
	for i, value := range image(table, alias) {
		f := field{sql: value, alias: alias}
		if i < len(table.Columns) {
			f.column = sqlite.Quote(table.Columns[i].StoredAs)
		}
		if alias != heldAlias {
			f.sql = "(SELECT " + value + ")"
		} else if f.column != "" {
			f.sql = f.column
		}
		all = append(all, f)
	}
	return all
}

func columnsOf(chunk []field, aliases ...string) (columns []string) {
	for _, f := range chunk {
		if f.column != "" && slices.Contains(aliases, f.alias) {
			columns = append(columns, f.column)
		}
	}
	return columns
}

// fromStandIns nests one stand-in in the other, which passes OLD's values on. Side by side, SQLite would make a temporary
// table of the second for every row.
func fromStandIns(chunk []field) string {
	if first, last := chunk[0].alias, chunk[len(chunk)-1].alias; first == last {
		return standIn(first, columnsOf(chunk, first), nil, "")
	}
	var passed []string
	for i, f := range chunk {
		if f.alias == "OLD" {
			chunk[i].sql = fmt.Sprint("_yoda_old", i)
			passed = append(passed, f.sql+" AS "+chunk[i].sql)
		}
	}
	return standIn("NEW", columnsOf(chunk, "NEW"), passed, " FROM "+standIn("OLD", columnsOf(chunk, "OLD"), nil, ""))
}

// rowIDName returns a name of the rowid that no column has taken. It is empty if there is none.
func rowIDName(table *catalog.Relation) string {
	for _, name := range []string{"rowid", "_rowid_", "oid"} {
		taken := slices.ContainsFunc(table.Columns, func(c *catalog.Column) bool { return strings.EqualFold(c.StoredAs, name) })
		if !taken && !table.WithoutRowID {
			return name
		}
	}
	return ""
}

func image(table *catalog.Relation, alias string) []string {
	var values []string
	for _, column := range table.Columns {
		values = append(values, alias+"."+sqlite.Quote(column.StoredAs))
	}
	if rowID := rowIDName(table); rowID != "" {
		return append(values, alias+"."+rowID)
	}
	return append(values, "NULL")
}

// heldAlias names the table inside a trigger, where its own name might be "new" or "old".
const heldAlias = "_yoda_held"

// logFields logs one record, or none if from, which yields at most one row, yields none. It may respell the fields.
func logFields(table *catalog.Relation, kind Kind, all []field, from func(chunk []field) string) string {
	var statements strings.Builder
	for chunk := range slices.Chunk(all, width) {
		source := from(chunk)
		var values []string
		for _, f := range chunk {
			values = append(values, f.sql)
		}
		fmt.Fprintf(&statements, "INSERT INTO _yoda_log (kind, relation, at%s) SELECT %d, %d, %s, %s FROM %s;\n",
			valueColumns(len(chunk)), kind, table.OID, now, strings.Join(values, ", "), source)
		kind = continued
	}
	return statements.String()
}

func logConflicts(table *catalog.Relation, keys uniqueKeys, exception string) string {
	var statements strings.Builder
	logHeld := func(kind Kind, c conflict, more ...field) {
		statements.WriteString(logFields(table, kind, append(fields(table, heldAlias), more...), func(chunk []field) string {
			columns := slices.DeleteFunc(append(columnsOf(chunk, heldAlias, "NEW"), c.columns...), func(name string) bool { return keys.incomparable[name] })
			return sqlite.Quote(table.StoredAs) + " AS " + heldAlias + " NATURAL LEFT JOIN " + standIn("NEW", columns, nil, "") + " WHERE " + c.condition + exception
		}))
	}
	if rowID := rowIDName(table); rowID != "" {
		logHeld(rowIDConflict, conflict{condition: heldAlias + "." + rowID + " = (SELECT NEW." + rowID + ")"})
	}
	for _, c := range keys.conflicts {
		logHeld(keyConflict, c, fields(table, "NEW")...)
	}
	return statements.String()
}

// logEveryRow logs a Row for each of the table's. A wide row takes several rows of the log, which must be adjacent:
// SQLite never reorders a CROSS JOIN.
func logEveryRow(table *catalog.Relation) string {
	chunks := slices.Collect(slices.Chunk(image(table, heldAlias), width))
	parts := make([]string, len(chunks))
	values := make([]string, len(chunks[0]))
	for part, chunk := range chunks {
		parts[part] = fmt.Sprintf("(%d)", part)
		for i, value := range chunk {
			values[i] += fmt.Sprintf(" WHEN %d THEN %s", part, value)
		}
	}
	return fmt.Sprintf(`INSERT INTO _yoda_log (kind, relation, at%s)
		SELECT iif(part.column1 = 0, %d, %d), %d, %s, CASE part.column1%s END FROM %s AS %s CROSS JOIN (VALUES %s) AS part`,
		valueColumns(len(values)), Row, continued, table.OID, now, strings.Join(values, " END, CASE part.column1"),
		sqlite.Quote(table.StoredAs), heldAlias, strings.Join(parts, ", "))
}
