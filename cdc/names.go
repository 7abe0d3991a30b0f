package cdc

import (
	"cmp"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/olap"
	"github.com/yoda-proxy/yoda/temporal"
)

// Leave says that a table had its name at least until an instant, and has given it up since. A source that learns of renames
// late calls it for all of them before it declares any.
func (f *Feed) Leave(oid pgtypes.OID, until temporal.Instant) error {
	return f.do(func() error {
		if t := f.tables[oid]; t != nil {
			f.writer.Leave(t.Table, until)
		}
		return nil
	})
}

func (f *Feed) rename(t *table, def olap.Definition) error {
	if before := f.writer.Predecessor(def); before != nil && before != t.Table {
		f.cancelCopy(t) // The heir is another table to the mirror.
	}
	if err := f.finishPredecessor(def); err != nil {
		return err
	}
	heir, whole, err := f.writer.Rename(f.ctx, t.Table, def, f.progress.Clock)
	if err != nil {
		return &tableError{id: t.ID, err: err}
	}
	if heir != t.Table {
		t = &table{Table: heir}
		f.tables[def.Relation.OID] = t
		f.addGap(t, temporal.Gap{After: f.vacantAfter(t), Until: f.progress.Clock})
	}
	if !whole {
		f.suspend(t, olap.Copying, "it took the name of another table")
	}
	f.refuseUnfit(t)
	return nil
}

// finishPredecessor merges the rows of a renamed table whose history a definition is about to continue.
func (f *Feed) finishPredecessor(def olap.Definition) error {
	if before := f.writer.Predecessor(def); before != nil && f.tables[before.Relation.OID] != nil {
		return f.finishRows(f.tables[before.Relation.OID])
	}
	return nil
}

// vacantAfter is the last instant at which the history that a table continues is known to be that of its name.
func (f *Feed) vacantAfter(t *table) temporal.Instant {
	return max(cmp.Or(t.DroppedAt, f.progress.Clock), temporal.Beginning+1) - 1
}
