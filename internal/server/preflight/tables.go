package preflight

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/yoda-proxy/yoda/cdc/logical/pglogical"
	"github.com/yoda-proxy/yoda/internal/engine/postgres"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// Table is one that the configuration selects.
type Table struct {
	Name string `json:"name"`
	// State is "mirrored", "copied" for one that is kept without history, or "unmirrored".
	State  string `json:"state"`
	Reason string `json:"reason,omitempty"`
	// Rows is the planner's estimate, or -1 if it has none. Bytes leaves out indexes.
	Rows  int64 `json:"rows"`
	Bytes int64 `json:"bytes"`
}

// sizesSQL goes by the last VACUUM or ANALYZE for a table whose lock it would have to wait for.
const sizesSQL = `SELECT c.oid::int8, reltuples::int8 AS rows,
	CASE WHEN c.oid IN (SELECT relation FROM pg_locks WHERE mode = 'AccessExclusiveLock' AND relation IS NOT NULL)
		THEN relpages::int8 * current_setting('block_size')::int ELSE pg_table_size(c.oid) END AS bytes
	FROM pg_class c WHERE relkind IN ('r', 'm') AND relpersistence <> 't' AND oid >= 16384`

func (r *Report) listTables(ctx context.Context, conn *postgres.Conn, forecasts []pglogical.Forecast) error {
	var rows []struct {
		OID pgtypes.OID
		Table
	}
	if err := conn.Select(ctx, &rows, sizesSQL); err != nil {
		return err
	}
	sizes := map[pgtypes.OID]Table{}
	for _, row := range rows {
		sizes[row.OID] = row.Table
	}
	var mend []string
	mendable, listed := 0, map[string]bool{}
	for _, f := range forecasts {
		t := Table{Name: pgtypes.QuoteIdent(f.Relation.Schema) + "." + pgtypes.QuoteIdent(f.Relation.Name), State: "mirrored", Reason: f.Reason, Rows: -1}
		for _, leaf := range f.Leaves {
			size := sizes[leaf.OID]
			if t.Bytes += size.Bytes; size.Rows >= 0 {
				t.Rows = max(t.Rows, 0) + size.Rows
			}
		}
		if f.Reason != "" {
			t.State = "unmirrored"
		} else if f.IsCopied() {
			t.State, t.Reason = "copied", fmt.Sprintf("it is a %s, so it has no history", f.Copied)
		}
		r.Tables, mendable = append(r.Tables, t), mendable+min(len(f.Mend), 1)
		for _, sql := range f.Mend {
			if !listed[sql] {
				mend, listed[sql] = append(mend, sql), true
			}
		}
	}
	slices.SortFunc(r.Tables, func(a, b Table) int { return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.Name, b.Name)) })
	if mend != nil {
		r.Findings = append(r.Findings, Finding{Required: true, Problem: fmt.Sprintf("%d of the tables cannot be captured as things stand", mendable), SQL: mend})
	}
	return nil
}
