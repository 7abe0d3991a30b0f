package write

import (
	"context"
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
	"github.com/yoda-proxy/yoda/oltp/rowlock"
)

// Peers are the other open transactions, whose writes SQLite does not have at the moment.
type Peers interface {
	// Any reports whether there are some.
	Any() bool
	// Block reports whether one of them keeps a lock from being taken.
	Block(lock rowlock.Lock) bool
	// Await returns once none of them blocks a lock.
	Await(ctx context.Context, lock rowlock.Lock) error
}

// locksMatter reports whether anybody is, or could come to be, kept waiting by a lock.
func (tx *Tx) locksMatter() bool { return !tx.journal.pinned || tx.peers.Any() }

// LockRow locks a row that a query returns.
func (tx *Tx) LockRow(frame *eval.Frame, lock rowlock.Lock) error {
	if err := tx.peers.Await(frame.Ctx, lock); err != nil || tx.journal.pinned {
		return err
	}
	t := tx.rules.table(lock.Table)
	values, err := t.rowAt(&run{tx: tx, rules: tx.rules, frame: frame}, lock.RowID)
	tx.journal.add(entry{lock: lock, table: t, old: values})
	return err
}

// rowAt returns nil if there is no such row.
func (t *table) rowAt(r *run, rowID int64) ([]pgtypes.Value, error) {
	if t.byRowID == nil {
		rows := newKeyedScan(t.Relation)
		rows.key = []plan.Expr{rows.scan.RowID}
		t.byRowID = rows.matching(0, rows.wholeRow()...)
	}
	results, err := t.byRowID.collect(r, []pgtypes.Value{pgtypes.IntValue(rowID)})
	if len(results) == 0 {
		return nil, err
	}
	return rowFrom(results[0]).values, err
}

func (r *run) lock(t *table, lock rowlock.Lock) error {
	if t.WithoutRowID {
		r.tx.Pin()
		return nil
	}
	err := r.tx.peers.Await(r.frame.Ctx, lock)
	if err == nil {
		r.tx.journal.add(entry{lock: lock, table: t})
	}
	return err
}

// awaitRow comes before anything is made of a row's values that another transaction may be changing.
func (r *run) awaitRow(table pgtypes.OID, rowID int64, strength rowlock.Strength) error {
	return r.tx.peers.Await(r.frame.Ctx, rowlock.OnRow(table, rowID, strength))
}

// lockWrite takes what a write needs, and returns the entry for it, which lacks its id. old is nil for an insert, and row for a delete.
func (r *run) lockWrite(c *change, old *storedRow, row []pgtypes.Value) (entry, error) {
	t, e := c.table, entry{table: c.table, change: c, row: row}
	if t.Adopted { // SQLite may do more to such a table than it is told, and not the same each time.
		r.tx.Pin()
	}
	if !r.tx.locksMatter() {
		return e, nil
	}
	if old != nil {
		e.lock, e.old = rowlock.OnRow(t.OID, old.id, rowlock.NoKeyUpdate), old.values
		if c == t.deletion || slices.ContainsFunc(t.uniqueKeys, func(u *uniqueKey) bool { return differAt(u.columns, old.values, row) }) {
			e.lock.Strength = rowlock.Update
		}
		if err := r.tx.peers.Await(r.frame.Ctx, e.lock); err != nil {
			return e, err
		}
	}
	for i, u := range t.uniqueKeys {
		// Postgres goes through the indexes in turn, so it reports a duplicate in one before it waits for a later one.
		if i > 0 && r.tx.peers.Any() && r.tx.peers.Block(u.lockOf(r.frame, row)) {
			if err := r.duplicateIn(t.uniqueKeys[:i], row, old); err != nil {
				return e, err
			}
		}
		if err := u.lockKeys(r, e.old, row); err != nil {
			return e, err
		}
	}
	return e, nil
}

// lockKeys locks the keys that a write takes from the index and adds to it. Either row may be nil.
func (u *uniqueKey) lockKeys(r *run, old, row []pgtypes.Value) error {
	if old != nil && row != nil && u.columns != nil && !differAt(u.columns, old, row) {
		return nil
	}
	before, after := u.lockOf(r.frame, old), u.lockOf(r.frame, row)
	for _, lock := range []rowlock.Lock{before, after} {
		if lock.Index != 0 && (before != after || u.index.Excludes()) {
			if err := r.lock(u.table, lock); err != nil {
				return err
			}
		}
	}
	return nil
}

// lockOf is the zero Lock for a row that cannot conflict. All keys of an exclusion constraint share one, since unequal ones conflict too.
func (u *uniqueKey) lockOf(frame *eval.Frame, row []pgtypes.Value) rowlock.Lock {
	if row == nil {
		return rowlock.Lock{}
	}
	key, err := u.keyOf(frame, row) // The write itself reports an error.
	if key == nil && err == nil {
		return rowlock.Lock{}
	}
	lock := rowlock.Lock{Target: rowlock.Target{Table: u.table.OID, Index: u.index.OID}, Strength: rowlock.Update}
	if !u.index.Excludes() && err == nil {
		lock.Key = u.key.identity(key)
	}
	return lock
}
