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
	// Find reads columns of the merged rows that have a sought key in the columns by, but no more than limit.
	// Without by, it reads all. Columns are given by their positions.
	Find(ctx context.Context, table int, by []int, sought []Sought, columns []int, limit int) (pgtypes.Rows, error)
	// Keys reads the key of each merged row, and then its version's number. LastVersion is the highest number so far.
	Keys(ctx context.Context, table int) (pgtypes.Rows, error)
	LastVersion() int64
}

// Span is a range of versions' numbers.
type Span struct{ First, Last int64 }

// Sought is a key, with a span outside which there is no need to look. That is zero if it may be anywhere.
type Sought struct {
	Key []pgtypes.Value
	Span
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
	// Polled is set if its rows may get other versions without changing.
	Polled bool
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
