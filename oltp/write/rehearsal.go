package write

import (
	"context"
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/pg/spool"
)

// rehearsal hides a statement's changes from its own queries, as Postgres does. Each write runs in a savepoint
// that is rolled back before the next query, and the recorded changes are made for good at the end.
type rehearsal struct {
	changes []*change
	// log has the change's position, the old rowid or NULL, then the old and new rows that there are.
	log spool.Spool
}

// record also takes the changes of the statements that triggers run. It does nothing to a nil rehearsal.
func (h *rehearsal) record(c *change, old *storedRow, row []pgtypes.Value) error {
	if h == nil {
		return nil
	}
	at := slices.Index(h.changes, c)
	if at < 0 {
		at, h.changes = len(h.changes), append(h.changes, c)
	}
	entry := []pgtypes.Value{pgtypes.IntValue(int64(at)), pgtypes.Null}
	if old != nil {
		entry[1] = pgtypes.IntValue(old.id)
		entry = append(entry, old.values...)
	}
	return h.log.Add(append(entry, row...)...)
}

// rehearse runs write after the statement's earlier writes, and then undoes them all.
func (r *run) rehearse(write func() error) error {
	ctx, conn := context.Background(), r.tx.conn
	defer r.tx.journal.keepOnlyLocks(r.tx.journal.journalMark)
	if err := conn.Run(ctx, "SAVEPOINT rehearsal"); err != nil {
		return err
	}
	defer func(outer *rehearsal) { r.tx.recorder = outer }(r.tx.recorder)
	r.tx.recorder = nil
	if err := r.replay(); err != nil {
		return err
	}
	r.tx.recorder = &r.rehearsal
	if err := write(); err != nil {
		return err
	}
	r.wrote = false
	if err := conn.Run(ctx, "ROLLBACK TO rehearsal"); err != nil {
		return err
	}
	return conn.Run(ctx, "RELEASE rehearsal")
}

func (r *run) replay() error {
	return r.each(r.rehearsal.log.Read(), func(entry []pgtypes.Value) error {
		c, row := r.rehearsal.changes[entry[0].Int()], entry[2:]
		var old *storedRow
		if width := len(c.table.Columns); !entry[1].IsNull() {
			old, row = &storedRow{entry[1].Int(), row[:width]}, row[width:]
		}
		if c == c.table.deletion {
			row = nil
		}
		_, _, err := r.apply(c, old, row)
		return err
	})
}
