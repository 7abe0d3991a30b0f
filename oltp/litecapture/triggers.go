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

func dropTriggers(ctx context.Context, conn *sqlite.Conn, table pgtypes.OID) error {
	var script strings.Builder
	for _, role := range []string{"insert", "update", "delete", "inserting", "updating"} {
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
func triggersOf(ctx context.Context, conn *sqlite.Conn, table *catalog.Relation) ([]trigger, error) {
	keys, err := uniqueKeysOf(ctx, conn, table)
	if err != nil {
		return nil, err
	}
	var triggers []trigger
	add := func(role, event, body string) {
		if name := objectName(table.OID, role); body != "" {
			triggers = append(triggers, trigger{name, fmt.Sprintf("CREATE TRIGGER %s %s ON %s BEGIN\n%sEND", name, event, sqlite.Quote(table.StoredAs), body)})
		}
	}
	before, after := subqueries(image(table, "OLD"), ""), subqueries(image(table, "NEW"), "")
	old, fresh := standIn("OLD", table.Columns...), standIn("NEW", table.Columns...)
	add("insert", "AFTER INSERT", logValues(table, Insert, after, " FROM "+fresh))
	add("update", "AFTER UPDATE", logValues(table, Update, slices.Concat(before, after), " FROM "+old+", "+fresh))
	add("delete", "AFTER DELETE", logValues(table, Delete, before, " FROM "+old))
	add("inserting", "BEFORE INSERT", logConflicts(table, keys, ""))
	add("updating", "BEFORE UPDATE"+keys.updateOf(), logConflicts(table, keys, " AND NOT ("+keys.isOld+")"))
	return triggers, nil
}

// standIn is a row of NULLs under an alias. SQLite refuses to drop a column if a trigger's name for it would then mean
// nothing. But a subquery looks a name up in its own tables, then in OLD and NEW, and then in the query around it. So triggers
// name columns only in subqueries of a query on a stand-in, which takes over once another program has dropped one.
func standIn(alias string, columns ...*catalog.Column) string {
	list := []string{"NULL"}
	for _, column := range columns {
		list = append(list, "NULL AS "+sqlite.Quote(column.StoredAs))
	}
	return "(SELECT " + strings.Join(list, ", ") + ") AS " + alias
}

func subqueries(values []string, from string) []string {
	wrapped := make([]string, len(values))
	for i, value := range values {
		wrapped[i] = "(SELECT " + value + from + ")"
	}
	return wrapped
}

// newValue is a column of NEW, with a stand-in of its own.
func newValue(name string) string {
	return "(SELECT (SELECT NEW." + sqlite.Quote(name) + ") FROM " + standIn("NEW", &catalog.Column{StoredAs: name}) + ")"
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

// logValues logs one record, or none if from, which yields at most one row, yields none.
func logValues(table *catalog.Relation, kind Kind, values []string, from string) string {
	var statements strings.Builder
	for chunk := range slices.Chunk(values, width) {
		fmt.Fprintf(&statements, "INSERT INTO _yoda_log (kind, relation, at%s) SELECT %d, %d, %s, %s%s;\n",
			valueColumns(len(chunk)), kind, table.OID, now, strings.Join(chunk, ", "), from)
		kind = continued
	}
	return statements.String()
}

func logConflicts(table *catalog.Relation, keys uniqueKeys, exception string) string {
	var statements strings.Builder
	logHeld := func(kind Kind, condition string, more ...string) {
		held := " FROM " + sqlite.Quote(table.StoredAs) + " AS " + heldAlias + " WHERE " + condition + exception
		values := append(subqueries(image(table, heldAlias), held), more...)
		statements.WriteString(logValues(table, kind, values, " FROM "+standIn(heldAlias, table.Columns...)+" WHERE (SELECT 1"+held+")"))
	}
	if rowID := rowIDName(table); rowID != "" {
		logHeld(rowIDConflict, heldAlias+"."+rowID+" = NEW."+rowID)
	}
	tried := image(table, "NEW")
	for i, column := range table.Columns {
		tried[i] = newValue(column.StoredAs)
	}
	for _, conflict := range keys.conflicts {
		logHeld(keyConflict, conflict, tried...)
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
