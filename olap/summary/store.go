// Package summary answers repeated aggregates from partial states that it keeps in memory, and brings up to date with the
// mirror's pending changes. Summaries are a cache: whenever one is in any doubt it steps aside, and the tables are scanned.
//
// Locks are taken in this order: the store's Freeze, summaries by their IDs, a finder, the Set.
package summary

import (
	"context"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
	"github.com/yoda-proxy/yoda/olap/pending"
	"github.com/yoda-proxy/yoda/temporal"
)

// Store is the mirror, as summaries need it. It must call Set.Merging and Set.Merged around each commit of a source's changes.
type Store interface {
	// Describe returns false unless the table, as it was bound, can be read and is kept up by changes of single rows.
	Describe(bound *catalog.Relation) (Table, bool)
	Pending() pending.Set
	// Freeze keeps commits from happening, and has those two calls wait, until thaw.
	Freeze() (thaw func())
	// Merged takes the present state of the merged rows.
	Merged(ctx context.Context) (Snapshot, error)
	// Find reads columns of the merged rows that have one of some keys in the columns by. It may return other rows too.
	// Without by, it returns all. Columns are given by their positions.
	Find(ctx context.Context, table int, by []int, keys [][]pgtypes.Value, columns []int) (pgtypes.Rows, error)
}

// Snapshot runs one query at a time.
type Snapshot interface {
	Query(frame *eval.Frame, q plan.Query) (pgtypes.Rows, error)
	Close()
}

// Table is one of the store's.
type Table struct {
	ID     int
	Source string
	// Key is empty if it has none.
	Key  temporal.Key
	Rows int64
}

// each calls visit on every row, and closes them.
func each(rows pgtypes.Rows, visit func(row []pgtypes.Value) error) error {
	defer rows.Close()
	for {
		row, err := rows.Next()
		if row == nil || err != nil {
			return err
		} else if err := visit(row); err != nil {
			return err
		}
	}
}

func pick(row []pgtypes.Value, positions []int) []pgtypes.Value {
	picked := make([]pgtypes.Value, len(positions))
	for i, position := range positions {
		picked[i] = row[position]
	}
	return picked
}
