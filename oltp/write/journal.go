package write

import (
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/oltp/rowlock"
)

const (
	// maxJournalBytes bounds a journal. entryBytes and valueBytes are about what its parts take beside their text.
	maxJournalBytes        = 8 << 20
	entryBytes, valueBytes = 160, 32
)

var errChangedOutside = pgerr.New(codes.SerializationFailure, "could not serialize access due to concurrent update").
	WithDetail("Another program has changed a row or a table that this transaction had locked.")

// journal lists a transaction's writes and locks, so that SQLite can roll it back for the sake of others, and have it again later.
type journal struct {
	entries []entry
	journalMark
}

type journalMark struct {
	length, bytes int
	hasWrites     bool
	// pinned is set once the transaction has done something that is not listed. Nothing more is then.
	pinned bool
}

// entry is a write of one row, or a lock alone. Its rowids are those of the latest time that SQLite had the transaction.
type entry struct {
	// lock is on the old row for a write, and unused for an insert.
	lock  rowlock.Lock
	table *table
	// change is nil for a lock, which has old values only if a query has returned them.
	change   *change
	old, row []pgtypes.Value
	// id is the written row's.
	id int64
}

func (e *entry) inserts() bool { return e.change == e.table.insertion }

// makesRowID reports whether the entry's id is one that other transactions do not see.
func (e *entry) makesRowID() bool { return e.change != nil && (e.inserts() || e.id != e.lock.RowID) }

func (j *journal) add(e entry) {
	if j.pinned {
		return
	}
	j.bytes += entryBytes + len(e.lock.Key)
	for _, values := range [][]pgtypes.Value{e.old, e.row} {
		for _, v := range values {
			j.bytes += valueBytes + len(v.Text())
		}
	}
	if j.pinned = j.bytes > maxJournalBytes; !j.pinned {
		e.old, e.row = slices.Clone(e.old), slices.Clone(e.row)
		j.entries, j.length, j.hasWrites = append(j.entries, e), j.length+1, j.hasWrites || e.change != nil
	}
}

func (j *journal) restore(mark journalMark) {
	if mark.length <= j.length { // Otherwise it has been forgotten since.
		clear(j.entries[mark.length:])
		j.entries, j.journalMark = j.entries[:mark.length], mark
	}
}

// keepOnlyLocks drops the writes since a mark, which have been undone and will be made again.
func (j *journal) keepOnlyLocks(since journalMark) {
	if since.length <= j.length {
		locks := slices.DeleteFunc(j.entries[since.length:], func(e entry) bool { return e.change != nil })
		j.entries, j.length, j.hasWrites = j.entries[:since.length+len(locks)], since.length+len(locks), since.hasWrites
	}
}

// Pin says that the transaction must keep the write lock, since Replay could not do again what comes next.
func (tx *Tx) Pin() { tx.journal.pinned = true }

// Pinned reports whether that is so.
func (tx *Tx) Pinned() bool { return tx.journal.pinned }

// Forget drops the writes and locks of a transaction that SQLite has lost.
func (tx *Tx) Forget() { tx.journal.restore(journalMark{}) }

// HasWrites reports whether Replay has any to make.
func (tx *Tx) HasWrites() bool { return tx.journal.hasWrites }

// HasWrites reports whether any came before the mark.
func (m Mark) HasWrites() bool { return m.journal.hasWrites }

// Size counts the writes and locks.
func (tx *Tx) Size() int { return tx.journal.length }

// Locks returns what others must keep away from while SQLite does not have the transaction.
func (tx *Tx) Locks() (locks rowlock.Set) {
	own := map[rowlock.Target]bool{}
	for i := range tx.journal.entries {
		e := &tx.journal.entries[i]
		if locks.AddTable(e.table.OID); !e.inserts() && !own[e.lock.Target] {
			if locks.Add(e.lock); e.change != nil {
				locks.Add(rowlock.OnVersion(e.table.OID, e.lock.RowID))
			}
		}
		if e.makesRowID() {
			own[rowlock.Target{Table: e.table.OID, RowID: e.id}] = true
		}
	}
	return locks
}

// Replay gives SQLite the transaction's writes again, and calls reach as it comes to each of some marks. Other programs
// know nothing of locks, so if one has committed meanwhile, suspect must be set.
func (tx *Tx) Replay(frame *eval.Frame, suspect bool, marks []Mark, reach func(position int) error) error {
	r := &run{tx: tx, rules: tx.rules, frame: frame}
	entries, moved := slices.Clone(tx.journal.entries), map[rowlock.Target]int64{}
	for done, reached := 0, 0; ; done++ {
		for ; reached < len(marks) && min(marks[reached].journal.length, len(entries)) == done; reached++ {
			if err := reach(reached); err != nil {
				return err
			}
		}
		if done == len(entries) {
			tx.journal.entries = entries
			return nil
		}
		if err := r.redo(&entries[done], moved, suspect); pgerr.Is(err, codes.UniqueViolation) {
			return errChangedOutside
		} else if err != nil {
			return err
		}
	}
}

// redo updates the entry's rowids. Others may have taken those of the transaction's new rows, and moved has the ones that they get instead.
func (r *run) redo(e *entry, moved map[rowlock.Target]int64, suspect bool) (err error) {
	if r.rules.binder.Catalog.Relation(e.table.OID) != e.table.Relation {
		return errChangedOutside
	}
	made, earlierID := e.makesRowID(), e.id
	if id, hasMoved := moved[e.lock.Target]; hasMoved {
		e.lock.RowID = id
	}
	if suspect && e.old != nil {
		if now, err := e.table.rowAt(r, e.lock.RowID); err != nil {
			return err
		} else if !slices.Equal(now, e.old) {
			return errChangedOutside
		}
	}
	if e.change == nil {
		return nil
	}
	var old *storedRow
	if !e.inserts() {
		old = &storedRow{e.lock.RowID, e.old}
	}
	id, written, err := r.store(e.change, old, e.row)
	if e.id = id; made {
		moved[rowlock.Target{Table: e.table.OID, RowID: earlierID}] = id
	}
	if err == nil && !written {
		return errChangedOutside
	}
	return err
}
