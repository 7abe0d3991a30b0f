package write

import (
	"context"
	"slices"
	"strings"

	"github.com/yoda-proxy/yoda/internal/engine/sqlite"
	"github.com/yoda-proxy/yoda/internal/engine/sqlite/litecodec"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/oltp/liteschema"
)

// change is an SQLite statement that writes one row. Its parameters are columns, then what locates the old row.
type change struct {
	table   *table
	sql     string
	columns []int
	// assigned are the columns that an update was asked to set.
	assigned []int
}

func (t *table) names(positions []int, suffix, separator string) string {
	names := make([]string, len(positions))
	for i, at := range positions {
		names[i] = sqlite.Quote(t.Columns[at].StoredAs) + suffix
	}
	return strings.Join(names, separator)
}

func (t *table) positions(wanted func(at int) bool) []int {
	var positions []int
	for at := range t.Columns {
		if wanted(at) {
			positions = append(positions, at)
		}
	}
	return positions
}

// returning reads back an adopted table's row, in which SQLite may have assigned, computed or converted values.
func (t *table) returning() string {
	if !t.Adopted {
		return ""
	}
	return " RETURNING " + t.names(t.positions(func(int) bool { return true }), "", ", ")
}

func (t *table) whereOldRow() string {
	if t.WithoutRowID {
		return " WHERE " + t.names(t.locator, " = ?", " AND ")
	}
	return " WHERE " + liteschema.RowIDName(t.Relation) + " = ?"
}

func placeholders(count int) string { return "(?" + strings.Repeat(", ?", count-1) + ")" }

func (t *table) newInsertion() *change {
	columns, values := t.positions(func(at int) bool { return !t.Columns[at].StoredGenerated }), " DEFAULT VALUES"
	if len(columns) > 0 {
		values = " (" + t.names(columns, "", ", ") + ") VALUES " + placeholders(len(columns))
	}
	return &change{table: t, sql: "INSERT INTO " + sqlite.Quote(t.StoredAs) + values + t.returning(), columns: columns}
}

func (t *table) newUpdate(assigned []int) *change {
	columns := t.positions(func(at int) bool {
		return !t.Columns[at].StoredGenerated && (slices.Contains(assigned, at) || t.generated[at] != nil)
	})
	return &change{t, "UPDATE " + sqlite.Quote(t.StoredAs) + " SET " + t.names(columns, " = ?", ", ") + t.whereOldRow() + t.returning(), columns, assigned}
}

func (t *table) newDeletion() *change {
	return &change{table: t, sql: "DELETE FROM " + sqlite.Quote(t.StoredAs) + t.whereOldRow()}
}

// apply writes a row, and returns its rowid. old is nil for an insert, and row for a delete. An adopted table's
// own triggers and conflict clauses can leave the row unwritten.
func (r *run) apply(c *change, old *storedRow, row []pgtypes.Value) (id int64, written bool, err error) {
	if err := r.tx.noteWrite(c.table); err != nil {
		return 0, false, err
	}
	e, err := r.lockWrite(c, old, row)
	if err != nil {
		return 0, false, err
	}
	if e.id, written, err = r.store(c, old, row); !written || err != nil {
		return 0, false, err
	}
	r.wrote = true
	r.tx.journal.add(e)
	return e.id, true, r.tx.recorder.record(c, old, row)
}

// store is SQLite's part of apply.
func (r *run) store(c *change, old *storedRow, row []pgtypes.Value) (id int64, written bool, err error) {
	t := c.table
	r.bypassTriggers(false)
	stmt, err := r.tx.conn.Cached(c.sql)
	if err != nil {
		return 0, false, err
	}
	// Interrupting a write would make SQLite drop the whole transaction, savepoints and all.
	stored, err := stmt.First(context.Background(), r.arguments(c, old, row)...)
	switch {
	case err != nil:
		return 0, false, r.explain(err, t, old, row)
	case stmt.Changes() == 0 && old != nil && t.WithoutRowID:
		return 0, false, pgerr.Unsupported(`changing a row of "%s" whose primary key another program spelled its own way`, t.Name)
	case stmt.Changes() == 0:
		return 0, false, nil
	case stored != nil:
		if err := c.readBack(stored, row); err != nil {
			return 0, false, err
		}
	}
	switch {
	case old == nil:
		id = stmt.InsertedRowID()
	case row != nil && t.rowIDColumn >= 0:
		id = row[t.rowIDColumn].Int()
	default:
		id = old.id
	}
	return id, true, nil
}

func (r *run) arguments(c *change, old *storedRow, row []pgtypes.Value) []sqlite.Value {
	r.args = c.table.appendStored(slices.Grow(r.args[:0], len(c.columns)+1), c.columns, row)
	if old != nil {
		r.args = append(c.table.appendStored(r.args, c.table.locator, old.values), sqlite.Int(old.id))
	}
	return r.args
}

func (t *table) appendStored(args []sqlite.Value, columns []int, row []pgtypes.Value) []sqlite.Value {
	for _, at := range columns {
		args = append(args, litecodec.Store(t.Columns[at].Type, row[at]))
	}
	return args
}

// readBack replaces row by what SQLite stored, and fails if a column's affinity has altered a value.
func (c *change) readBack(stored []sqlite.Value, row []pgtypes.Value) error {
	for at, column := range c.table.Columns {
		v, err := litecodec.Load(column.Type, stored[at])
		if err != nil {
			return err
		}
		if given := row[at]; !given.IsNull() && v != given && slices.Contains(c.columns, at) &&
			(v.IsNull() || column.Type.IsFloat() && given.Float() == 0 || !pgtypes.Ordered(column.Type) || pgtypes.Compare(pgtypes.Canonical, column.Type, v, given) != 0) {
			return pgerr.Unsupported(`storing this value exactly in column "%s" of the adopted table "%s"`, column.Name, c.table.Name).
				WithDetail("The column's SQLite type would turn it into %.100s.", stored[at])
		}
		row[at] = v
	}
	return nil
}

func (t *table) sameRow(a, b *storedRow) bool {
	if t.WithoutRowID {
		return !differAt(t.locator, a.values, b.values)
	}
	return a.id == b.id
}
