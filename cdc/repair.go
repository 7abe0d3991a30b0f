package cdc

import (
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/olap"
	"github.com/yoda-proxy/yoda/temporal"
)

// Repair is Invalidate or Fail, by the state, for a table whose changes still arrive. If it was Ready, each of them goes on
// making a version until a copy has put the other rows right, however often that must start again.
func (f *Feed) Repair(oid pgtypes.OID, state olap.State, reason string) error {
	return f.do(func() error {
		t := f.tables[oid]
		if t == nil {
			return nil
		}
		if err := f.settle(t, f.progress.Clock); err != nil {
			return err
		}
		return f.setAside(t, state, reason, f.mayRepair(t))
	})
}

func (f *Feed) mayRepair(t *table) bool {
	return t.Repairing || t.State == olap.Ready && !t.IsCopied() && f.stream.pipeline.mirror.Mode() == temporal.Temporal
}

// retract takes back the changes that a table has had during its copy, from the first that the copy lacks on. It then
// applies those of them again that the copy includes.
func (f *Feed) retract(c *Copy) error {
	for e, err := range c.backlog.entries() {
		if err != nil {
			return err
		} else if !c.lacks(e) {
			continue
		}
		if err := f.writer.Retract(f.ctx, c.table.Table, e.at); err != nil {
			return blame(c.table, err)
		}
		if err := f.replay(c, c.table, func(later entry) bool { return later.at > e.at && !c.lacks(later) }, temporal.Beginning); err != nil {
			return err
		}
		return f.merge(c.table)
	}
	return nil
}
