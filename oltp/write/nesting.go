package write

import (
	"slices"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
)

// A routine that a write calls, or a trigger that it fires, may write too. This file keeps such statements from
// disturbing each other, or else says that they have.

// stamp tells when a table was last written to.
type stamp struct {
	table pgtypes.OID
	clock int64
}

// Clock counts the rows that the transaction has written.
func (tx *Tx) Clock() int64 { return tx.clock }

// ChangedSince reports whether a table has been written to since Clock returned that.
func (tx *Tx) ChangedSince(table pgtypes.OID, clock int64) bool {
	return slices.ContainsFunc(tx.stamps, func(s stamp) bool { return s.table == table && s.clock > clock })
}

// noteWrite comes before each change of a table in SQLite.
func (tx *Tx) noteWrite(t *table) error {
	if tx.runner.IsReading(t.OID) {
		return pgerr.Unsupported(`a function that changes "%s", called in this place of a query that reads that table,`, t.Name).
			WithHint("Call it from the outermost select list.")
	}
	tx.clock++
	if at := slices.IndexFunc(tx.stamps, func(s stamp) bool { return s.table == t.OID }); at >= 0 {
		tx.stamps[at].clock = tx.clock
	} else {
		tx.stamps = append(tx.stamps, stamp{t.OID, tx.clock})
	}
	return nil
}

// start begins a statement, inside whichever is running.
func (tx *Tx) start(frame *eval.Frame) *run {
	r := &run{tx: tx, rules: tx.rules, replica: tx.replica, frame: frame, outer: tx.running}
	for outer := r.outer; outer != nil; outer = outer.outer {
		outer.knownParents = nil
	}
	tx.running = r
	return r
}

// IsRunning reports whether any statement is.
func (tx *Tx) IsRunning() bool { return tx.running != nil }

// IsWriting reports whether a running statement has a table as its target.
func (tx *Tx) IsWriting(table pgtypes.OID) bool {
	for r := tx.running; r != nil; r = r.outer {
		if slices.Contains(r.targets, table) {
			return true
		}
	}
	return false
}

// Rehearsing reports whether what is written now is going to be undone, and made again.
func (tx *Tx) Rehearsing() bool { return tx.recorder != nil }

// overtake tells the statements around this one that a row which they may have read is no longer as it was.
func (r *run) overtake(t *table, old *storedRow) {
	for outer := r.outer; outer != nil; outer = outer.outer {
		if slices.Contains(outer.targets, t.OID) {
			if outer.overtaken == nil {
				outer.overtaken = rowSet{}
			}
			outer.overtaken.add(t, old)
		}
	}
}

func (r *run) checkOvertaken(t *table, old *storedRow, event catalog.Event) error {
	if !r.overtaken.has(t, old) {
		return nil
	}
	return pgerr.New(codes.TriggeredDataChangeViolation, "tuple to be %sd was already modified by an operation triggered by the current command", strings.ToLower(string(event))).
		WithHint("Consider using an AFTER trigger instead of a BEFORE trigger to propagate changes to other rows.")
}
