package cdc

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/olap"
	"github.com/yoda-proxy/yoda/temporal"
)

// table is a mirrored table with the changes that are on their way into it.
type table struct {
	*olap.Table
	batch    *temporal.Batch
	observed []temporal.Observation
	arrivals *temporal.Arrivals
	copy     *Copy
	// lastBatch is how many versions the last batch had. The next is likely to be similar.
	lastBatch int
	// undated is the gap of the last Undated transaction, which may outlast that of a copy.
	undated temporal.Gap
	// journalled is the instant of the last transaction that the journal has for it.
	journalled temporal.Instant
}

// TableStatus is what the feed knows of a table.
type TableStatus struct {
	olap.Definition
	State  olap.State
	Reason string
	Digest string
	// NeedsCopy is set while the table is Copying but no copy has begun.
	NeedsCopy bool
	// NeedsAudit asks the source to read all of a Ready table, for Pipeline.Verify.
	NeedsAudit bool
	// Repairing is that of olap.Table.
	Repairing bool
}

// Tables lists the source's tables, other than dropped ones, as of what has been delivered.
func (f *Feed) Tables() []TableStatus {
	f.mu.Lock()
	defer f.mu.Unlock()
	var all []TableStatus
	for _, t := range f.sortedTables() {
		all = append(all, f.status(t))
	}
	return all
}

// Unsettled is Tables for only those that are not Ready, or that need an audit.
func (f *Feed) Unsettled() (some []TableStatus) {
	f.mu.Lock()
	defer f.mu.Unlock()
	var tables []*table
	audits := f.stream.hasAudits()
	for _, t := range f.tables {
		if t.State != olap.Ready || audits && f.auditOf(t) != nil {
			tables = append(tables, t)
		}
	}
	slices.SortFunc(tables, byID)
	for _, t := range tables {
		some = append(some, f.status(t))
	}
	return some
}

func byID(a, b *table) int { return cmp.Compare(a.ID, b.ID) }

func (f *Feed) status(t *table) TableStatus {
	return TableStatus{
		Definition: t.Definition, State: t.State, Reason: t.Reason, Digest: t.Digest,
		NeedsCopy: t.State == olap.Copying && t.copy == nil, NeedsAudit: f.auditOf(t) != nil, Repairing: t.Repairing,
	}
}

func (f *Feed) sortedTables() []*table { return slices.SortedFunc(maps.Values(f.tables), byID) }

// Create adds a table that this transaction created, and that is therefore empty and Ready.
func (f *Feed) Create(def olap.Definition) error {
	return f.within(func() error {
		if err := f.drop(f.tables[def.Relation.OID]); err != nil {
			return err
		}
		t, err := f.create(def)
		if err == nil {
			f.refuseUnfit(t)
		}
		return err
	})
}

func (f *Feed) create(def olap.Definition) (*table, error) {
	f.markDirty()
	if err := f.finishPredecessor(def); err != nil {
		return nil, err
	}
	created, err := f.writer.Create(f.ctx, def, f.progress.Clock)
	if err != nil {
		return nil, err
	}
	f.tables[def.Relation.OID] = &table{Table: created}
	return f.tables[def.Relation.OID], nil
}

// Declare gives a table's definition from here on. A table that is new to the mirror then needs a copy. For a known one
// the source must also replace or copy the rows if the change rewrote them. A change of shape cancels a running copy.
func (f *Feed) Declare(def olap.Definition) error {
	return f.do(func() error {
		t := f.tables[def.Relation.OID]
		switch {
		case t == nil:
			return f.adopt(def)
		case reflect.DeepEqual(t.Definition, def):
			return nil
		case !t.SameShape(def):
			f.cancelCopy(t)
		}
		f.journal.fix(def.Relation.OID)
		if err := f.finishRows(t); err != nil {
			return err
		}
		f.markDirty()
		if !t.SameName(def) {
			return f.rename(t, def)
		}
		if err := f.writer.Alter(f.ctx, t.Table, def, f.progress.Clock); err != nil {
			return &tableError{id: t.ID, err: err}
		}
		f.refuseUnfit(t)
		return nil
	})
}

// adopt adds a table whose past is unknown.
func (f *Feed) adopt(def olap.Definition) error {
	t, err := f.create(def)
	if err != nil {
		return err
	}
	if t.Versions() == 0 {
		f.writer.SetState(t.Table, olap.Copying, "", t.gapsFrom(temporal.Beginning))
	}
	f.addGap(t, temporal.Gap{After: f.vacantAfter(t), Until: temporal.Forever})
	f.suspend(t, olap.Copying, "first copy")
	f.refuseUnfit(t)
	return nil
}

// refuseUnfit stops mirroring a table whose definition does not allow it.
func (f *Feed) refuseUnfit(t *table) (refused bool) {
	reason := ""
	if t.Dated && len(t.Key) == 0 {
		reason = "a polled table needs a key"
	}
	if t.KeyIsExcluded() {
		reason = "a column of its key is in exclude_columns"
	}
	for _, column := range t.Relation.Columns {
		if catalog.IsHistoryColumn(column.Name) {
			reason = fmt.Sprintf("the name of column %q is reserved for history", column.Name)
		}
	}
	if reason != "" {
		f.suspend(t, olap.Unmirrored, reason)
	}
	return reason != ""
}

// Drop says that this transaction dropped a table. Its rows get tombstones, and its history stays.
func (f *Feed) Drop(oid pgtypes.OID) error {
	return f.within(func() error { return f.drop(f.tables[oid]) })
}

func (f *Feed) drop(t *table) error {
	if t == nil {
		return nil
	}
	f.cancelCopy(t)
	if err := errors.Join(f.finishRows(t), f.writer.ClearCopy(f.ctx, t.Table)); err != nil {
		return err
	}
	t.Repairing = false
	f.markDirty()
	f.noteUndated(t)
	if f.tables[t.Relation.OID] == t {
		delete(f.tables, t.Relation.OID)
		f.journal.drop(t.Relation.OID)
	}
	return f.writer.Drop(f.ctx, t.Table, f.progress.Clock)
}

// Restart says that the source is not provably the one that the mirror followed, and has these tables now. OIDs and Nums
// then mean nothing, so tables and columns are matched by name. All need a copy, and the rest are dropped. It is called
// inside a transaction, whose position may be lower than the last.
func (f *Feed) Restart(defs []olap.Definition, reason string) error {
	return f.within(func() error {
		former := f.sortedTables()
		clear(f.tables)
		for _, def := range defs {
			var err error
			if at := slices.IndexFunc(former, func(t *table) bool { return t.IsNamesake(def) }); at >= 0 {
				err = f.rebind(former[at], def, reason)
				former = slices.Delete(former, at, at+1)
			} else {
				err = f.adopt(def)
			}
			if err != nil {
				return err
			}
		}
		for _, t := range former {
			f.writer.SetState(t.Table, olap.Copying, reason, t.gapsFrom(f.progress.Known))
			if err := f.drop(t); err != nil {
				return err
			}
		}
		f.due = true
		f.stream.update(func() { f.stream.delivered = false })
		return nil
	})
}

func (f *Feed) rebind(t *table, def olap.Definition, reason string) error {
	if err := errors.Join(f.finishRows(t), f.writer.ClearCopy(f.ctx, t.Table)); err != nil {
		return err
	}
	f.writer.SetState(t.Table, olap.Copying, reason, t.gapsFrom(f.progress.Known))
	f.suspend(t, olap.Copying, reason)
	f.tables[def.Relation.OID] = t
	err := f.writer.Rebind(f.ctx, t.Table, def, f.progress.Clock)
	f.refuseUnfit(t)
	return err
}

// Invalidate says that a table's changes have been missed, or that its rows were rewritten. It needs a copy.
func (f *Feed) Invalidate(oid pgtypes.OID, reason string) error {
	return f.do(func() error { return f.setAside(f.tables[oid], olap.Copying, reason, false) })
}

// Fail stops mirroring a table, until it is copied or replaced. Its changes are ignored, and the others go on.
func (f *Feed) Fail(oid pgtypes.OID, reason string) error {
	return f.do(func() error { return f.setAside(f.tables[oid], olap.Unmirrored, reason, false) })
}

// Resting is the reason to Fail with for a copied table that is out of date, and whose next copy is not due. It is no fault.
const Resting = "it is kept as a copy, has changed, and will be copied again after a rest"

// setAside takes a nil table too.
func (f *Feed) setAside(t *table, state olap.State, reason string, repairing bool) error {
	if t != nil && (t.State != state || t.Reason != reason || t.copy != nil || t.Repairing != repairing) {
		f.suspend(t, state, reason)
		t.Repairing = repairing
		if err := f.writer.ClearCopy(f.ctx, t.Table); err != nil {
			return err
		}
	}
	return f.proceed()
}

// suspend stops queries from reading a table, at the next commit, and opens a gap in its history.
func (f *Feed) suspend(t *table, state olap.State, reason string) {
	if state == olap.Unmirrored && t.State != state && t.Reason != reason && reason != Resting {
		f.stream.pipeline.options.Logger.Warn("a table is not mirrored", "schema", t.Relation.Schema, "table", t.Relation.Name, "reason", reason)
	}
	f.cancelCopy(t)
	t.arrivals, t.Digest, t.Repairing = nil, "", false
	f.writer.SetState(t.Table, state, reason, t.gapsFrom(f.complete()))
	f.markDirty()
	f.due = f.due || f.current == nil
}

// resume lets queries read a table again, whose rows are right as of that instant.
func (f *Feed) resume(t *table, at temporal.Instant) {
	if t.Repairing = false; t.IsCopied() {
		f.writer.SetState(t.Table, olap.Ready, "it is a "+string(t.Copied)+", and is kept as a copy without history", t.Gaps)
	} else {
		f.writer.SetState(t.Table, olap.Ready, "", t.Gaps.Close(at).Add(t.undated))
	}
	f.markDirty()
}

// Table is Tables for one table.
func (f *Feed) Table(oid pgtypes.OID) (status TableStatus, known bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	t := f.tables[oid]
	if t == nil {
		return status, false
	}
	return f.status(t), true
}

// TakesChanges reports whether the feed does anything with the table's events.
func (t TableStatus) TakesChanges() bool {
	return (t.Repairing || t.State != olap.Unmirrored && !t.NeedsCopy) && !t.IsCopied()
}
