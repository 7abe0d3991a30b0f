package olap

import (
	"context"
	"fmt"
	"slices"

	"github.com/yoda-proxy/yoda/internal/engine/duck"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/olap/pending"
	"github.com/yoda-proxy/yoda/temporal"
)

// Leaving rows out slows a scan, and hides its statistics from the planner. Beyond these sizes a merge costs less.
const maxOverlaidRows, maxOverlaidChanges = 250_000, 1_000

// overlay is the outcome of a table's pending changes, which a query lays over its merged rows.
type overlay struct {
	rows []overlaidRow
	// claims is set if any of them does.
	claims bool
}

type overlaidRow struct {
	values []pgtypes.Value
	// gone is set if only its key counts, and claims if the merged table may have that key.
	gone, claims bool
}

// overlayOf returns nil if the changes are better merged, or cannot be read without that.
func (s *tableSet) overlayOf(t *Table, changes *pending.Table) *overlay {
	if changes.Unlisted || len(changes.Changes) > maxOverlaidChanges || t.Rows > maxOverlaidRows || t.KeyUnchecked || len(s.derived[t.ID]) > 0 {
		return nil
	}
	o, key, places := &overlay{}, t.KeyPositions(), map[string]int{}
	put := func(row overlaidRow) {
		identity := key.Of(row.values)
		if at, known := places[identity]; known && len(key) > 0 {
			o.rows[at].values, o.rows[at].gone = row.values, row.gone
			return
		}
		places[identity], o.rows, o.claims = len(o.rows), append(o.rows, row), o.claims || row.claims
	}
	for _, c := range changes.Changes {
		if len(c.Unchanged) > 0 || len(key) == 0 && c.Op != temporal.Insert || !holds(t.Stored, c.Old) || !holds(t.Stored, c.New) {
			return nil
		}
		if c.Old != nil {
			put(overlaidRow{values: c.Old, gone: true, claims: true})
		}
		if c.Op != temporal.Delete {
			put(overlaidRow{values: c.New, claims: len(key) > 0 && (c.Op == temporal.Update || !changes.NewKeys)})
		}
	}
	return o
}

func holds(columns []duck.Column, row []pgtypes.Value) bool {
	for position, v := range row {
		if !columns[position].Rep.Holds(v) {
			return false
		}
	}
	return true
}

// over returns the relation of a table's rows with the overlay laid over them.
func (o *overlay) over(ctx context.Context, conn *duck.Conn, t *Table) (string, error) {
	name, rows := fmt.Sprintf("pending%d", t.ID), make([][]pgtypes.Value, len(o.rows))
	for i, row := range o.rows {
		rows[i] = append(slices.Clip(row.values), pgtypes.BoolValue(row.gone), pgtypes.BoolValue(row.claims))
		t.Blank(rows[i])
	}
	flag := duck.RepOf(pgtypes.Bool)
	columns := slices.Concat(t.Stored, []duck.Column{{Name: "_gone", Rep: flag}, {Name: "_claims", Rep: flag}})
	if err := lend(ctx, conn, name, columns, append(t.types(), pgtypes.Bool, pgtypes.Bool), rows); err != nil {
		return "", err
	}
	merged := t.live() + " l"
	if o.claims {
		merged += fmt.Sprintf(" ANTI JOIN (FROM %s WHERE _claims) p ON %s", name, t.sameIdentity("l", "p"))
	}
	return fmt.Sprintf("(SELECT %s FROM %s UNION ALL SELECT %[1]s FROM %[3]s WHERE NOT _gone)", each(t.Stored, "@"), merged, name), nil
}

// lend puts rows into a table that only this connection has.
func lend(ctx context.Context, conn *duck.Conn, name string, columns []duck.Column, types []pgtypes.Type, rows [][]pgtypes.Value) error {
	if err := conn.Exec(ctx, fmt.Sprintf("CREATE OR REPLACE TEMP TABLE %s (%s)", name, declarations(columns))); err != nil {
		return err
	}
	appender, err := conn.Append(name, types)
	if err != nil {
		return err
	}
	defer appender.Close()
	for _, row := range rows {
		if err := appender.Row(row); err != nil {
			return err
		}
	}
	return appender.Flush()
}
