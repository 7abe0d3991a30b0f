package cdc

import (
	"errors"
	"fmt"
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/olap"
	"github.com/yoda-proxy/yoda/temporal"
)

// truncation is a change that deletes every row.
const truncation temporal.Op = "T"

// Apply delivers one row event. Events of tables that are unknown, unmirrored or waiting for a copy are ignored.
func (f *Feed) Apply(oid pgtypes.OID, change temporal.Change) error {
	return f.within(func() error {
		t := f.tables[oid]
		if t == nil {
			return nil
		}
		f.noteUndated(t)
		f.journalStep(t)
		if change.Op == truncation { // An older snapshot of Postgres sees no rows either.
			f.journal.fix(oid)
		}
		if t.copy != nil {
			if err := t.copy.backlog.add(entry{tx: *f.current, at: f.progress.Clock, txn: f.writer.Txn(t.Table, f.progress.Clock), change: change}); err != nil {
				return err
			}
		}
		return f.apply(t, change, f.progress.Clock)
	})
}

func (f *Feed) journalStep(t *table) {
	if t.journalled != f.progress.Clock {
		t.journalled = f.progress.Clock
		f.journal.add(t.Relation.OID, uint32(f.current.ID), f.progress.Clock)
	}
}

// Truncate deletes every row of a table.
func (f *Feed) Truncate(oid pgtypes.OID) error { return f.Apply(oid, temporal.Change{Op: truncation}) }

func (f *Feed) apply(t *table, c temporal.Change, at temporal.Instant) error {
	if t.State != olap.Ready && !t.Repairing {
		return nil
	}
	f.markDirty()
	if c.Op == truncation {
		if err := errors.Join(f.settle(t, at), f.merge(t)); err != nil {
			return err
		}
		f.writer.NoteAll(t.Table)
		return blame(t, f.writer.Truncate(f.ctx, t.Table, at))
	}
	if err := t.check(c); err != nil {
		f.suspend(t, olap.Unmirrored, err.Error())
		return nil
	}
	if t.DeferredKey {
		if t.arrivals == nil {
			t.arrivals = temporal.NewArrivals(t.KeyPositions())
			f.deferred = append(f.deferred, t)
		}
		var due bool
		if c, due = t.arrivals.Sift(c); !due {
			return nil
		}
	}
	return f.batch(t, c, at)
}

// check refuses a change that the rules of history cannot place.
func (t *table) check(c temporal.Change) error {
	needsWholeRow := len(t.Key) == 0 || t.DeferredKey
	switch {
	case c.Op == temporal.Delete && c.Old == nil, c.Op != temporal.Insert && needsWholeRow && (c.Old == nil || c.KeyOnly):
		return errors.New("the source does not say which row a change is to")
	case c.Old != nil && len(c.Old) != len(t.Stored):
		return fmt.Errorf("the source sent %d values for %d columns", len(c.Old), len(t.Stored))
	case c.Op == temporal.Delete:
		return nil
	}
	return checkRow(t.Definition, c.New, c.Unchanged)
}

func checkRow(def olap.Definition, row []pgtypes.Value, leftOut []int) error {
	if len(row) != len(def.Relation.Columns) {
		return fmt.Errorf("the source sent %d values for %d columns", len(row), len(def.Relation.Columns))
	}
	for _, num := range def.Key {
		if position := def.Relation.IndexOfNum(num); row[position].IsNull() && !slices.Contains(leftOut, position) {
			return fmt.Errorf("key column %q holds NULL", def.Relation.Columns[position].Name)
		}
	}
	return nil
}

func (f *Feed) batch(t *table, c temporal.Change, at temporal.Instant) error {
	f.touch(t)
	before := t.batch.Bytes()
	t.batch.Txn = f.writer.Txn(t.Table, at)
	t.batch.Apply(c, at)
	f.writer.Note(t.Table, c)
	return f.grow(t.batch.Bytes() - before)
}

func (f *Feed) touch(t *table) {
	if t.batch == nil {
		t.batch = temporal.NewBatch(t.KeyPositions(), f.stream.pipeline.mirror.Counter(), t.lastBatch+t.lastBatch/16)
		f.touched = append(f.touched, t)
	}
}

// grow merges into the mirror's open transaction when memory is full.
func (f *Feed) grow(bytes int) error {
	if f.bytes += bytes; int64(f.bytes) < f.stream.pipeline.options.Batch.Bytes() {
		return nil
	}
	f.due = true
	return f.mergeAll()
}

// Observe delivers a row that a poll read from a Dated table. It adds a version only if the mirror's latest one differs.
// Rows of a table that is Copying count too: call Polled once all of its rows have been read.
func (f *Feed) Observe(oid pgtypes.OID, o temporal.Observation) error {
	return f.within(func() error {
		t := f.tables[oid]
		if t == nil || t.State == olap.Unmirrored {
			return nil
		}
		if err := checkRow(t.Definition, o.Row, nil); err != nil {
			f.suspend(t, olap.Unmirrored, err.Error())
			return nil
		}
		f.markDirty()
		f.touch(t)
		o.Row = slices.Clone(o.Row)
		t.Blank(o.Row)
		t.observed = append(t.observed, o)
		return f.grow(3 * temporal.RowBytes(o.Row)) // itself, the held row, and the version
	})
}

// Polled says that every row of a Dated table has been observed, so that queries may read it.
func (f *Feed) Polled(oid pgtypes.OID) error {
	return f.within(func() error {
		if t := f.tables[oid]; t != nil && t.State == olap.Copying {
			f.resume(t, f.progress.Clock)
		}
		return nil
	})
}

// Replace gives all of a table's rows as of this transaction, and closes rows. Only those that differ from the mirror's
// get new versions. The table is then Ready, unless reading the rows fails: that makes it Unmirrored.
func (f *Feed) Replace(oid pgtypes.OID, rows pgtypes.Rows) error {
	defer rows.Close()
	return f.Diff(oid, func() (temporal.Observation, error) {
		row, err := rows.Next()
		return temporal.Observation{Op: temporal.Insert, Row: row, At: f.progress.Clock}, err
	})
}

// Diff is Replace for a Dated table. Next yields each row that is not deleted, and then a nil row; it must not call the
// feed. Keys that it leaves out get tombstones at the transaction's time. If it fails, a Dated table stays as it was
// and the run ends with that error.
func (f *Feed) Diff(oid pgtypes.OID, next func() (temporal.Observation, error)) error {
	return f.within(func() error {
		t := f.tables[oid]
		if t == nil || f.refuseUnfit(t) {
			return nil
		}
		f.cancelCopy(t)
		if err := f.finishRows(t); err != nil {
			return err
		}
		var unreadable error
		staged := f.writer.Copy(t.Table)
		err := staged.Load(f.ctx, func() (o temporal.Observation, _ error) {
			if o, unreadable = next(); unreadable == nil && o.Row != nil {
				unreadable = checkRow(t.Definition, o.Row, nil)
			}
			if unreadable != nil {
				o.Row = nil
			}
			return o, nil
		})
		switch {
		case err != nil:
			return blame(t, err)
		case unreadable != nil && t.Dated:
			return unreadable
		case unreadable != nil:
			f.suspend(t, olap.Unmirrored, unreadable.Error())
			return staged.Discard(f.ctx)
		}
		return blame(t, f.writer.Replacing(f.ctx, t.Table, staged, func() error {
			f.resume(t, f.progress.Clock)
			return f.writer.Install(f.ctx, t.Table, staged, f.progress.Clock)
		}))
	})
}

func blame(t *table, err error) error {
	if err == nil {
		return nil
	}
	return &tableError{id: t.ID, err: fmt.Errorf("mirroring table %q: %w", t.Relation.Name, err)}
}

// finishRows merges everything that was delivered for a table, before something else happens to it.
func (f *Feed) finishRows(t *table) error {
	if err := f.settle(t, f.progress.Clock); err != nil {
		return err
	}
	return f.merge(t)
}

func (f *Feed) mergeAll() error {
	for _, t := range f.touched {
		if err := f.merge(t); err != nil {
			return err
		}
	}
	f.touched, f.bytes = nil, 0
	return nil
}

func (f *Feed) merge(t *table) error {
	batch, observed := t.batch, t.observed
	if batch == nil {
		return nil
	}
	t.batch, t.observed = nil, nil
	rows := make([][]pgtypes.Value, len(observed))
	for i, o := range observed {
		rows[i] = o.Row
	}
	held, err := f.writer.Latest(f.ctx, t.Table, rows)
	if err != nil {
		return blame(t, err)
	}
	noted := len(batch.Versions())
	for i, o := range observed {
		batch.Observe(o, held[i])
	}
	for _, v := range batch.Versions()[noted:] {
		c := temporal.Change{Op: temporal.Update, New: v.Row}
		if v.Op == temporal.Delete {
			c = temporal.Change{Op: temporal.Delete, Old: v.Row, KeyOnly: true}
		}
		f.writer.Note(t.Table, c)
	}
	t.lastBatch = len(batch.Versions())
	return blame(t, f.writer.Merge(f.ctx, t.Table, batch.Versions()))
}

func (f *Feed) settleDeferred() error {
	for _, t := range f.deferred {
		if err := f.settle(t, f.progress.Clock); err != nil {
			return err
		}
	}
	f.deferred = nil
	return nil
}

// settle applies the rows that arrived at deferrable keys.
func (f *Feed) settle(t *table, at temporal.Instant) error {
	if t.arrivals == nil {
		return nil
	}
	ended, lasting := t.arrivals.Settle()
	t.arrivals = nil
	ended, err := f.atFreeKeys(t, ended)
	if err != nil {
		return err
	}
	for _, stay := range append(ended, lasting...) {
		for _, c := range stay.Changes {
			if err := f.batch(t, c, at); err != nil {
				return err
			}
		}
	}
	return nil
}

// atFreeKeys leaves out the stays whose key another row holds.
func (f *Feed) atFreeKeys(t *table, stays []*temporal.Stay) (free []*temporal.Stay, err error) {
	if len(stays) == 0 {
		return nil, nil
	}
	if err := f.merge(t); err != nil {
		return nil, err
	}
	rows := make([][]pgtypes.Value, len(stays))
	for i, stay := range stays {
		rows[i] = stay.Row()
	}
	held, err := f.writer.Latest(f.ctx, t.Table, rows)
	for i, version := range held {
		if version == nil || version.Op == temporal.Delete {
			free = append(free, stays[i])
		}
	}
	return free, blame(t, err)
}

// PreviousRow reads from the mirror the row that an update replaces. It returns nil while the table is being copied.
func (f *Feed) PreviousRow(oid pgtypes.OID, update temporal.Change) (row []pgtypes.Value, err error) {
	key := update.Old
	if key == nil {
		key = update.New
	}
	err = f.within(func() error {
		t := f.tables[oid]
		excluded := func(position int) bool { return t.Excludes(t.Relation.Columns[position].Num) }
		if t == nil || t.State != olap.Ready || slices.ContainsFunc(update.Unchanged, excluded) {
			return nil
		}
		if err := f.merge(t); err != nil {
			return err
		}
		held, err := f.writer.Latest(f.ctx, t.Table, [][]pgtypes.Value{key})
		if err == nil && held[0] != nil {
			row = held[0].Row
		}
		return blame(t, err)
	})
	return row, err
}
