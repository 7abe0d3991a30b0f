package cdc

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/yoda-proxy/yoda/temporal"
)

// maxInstalls is how many copies share a commit at most. Changes wait meanwhile.
const maxInstalls = 64

// installCopies installs the loaded copies whose snapshots the stream has reached. While others are still being read,
// they wait for those or for the timer, since a commit costs more than a small table does.
func (f *Feed) installCopies() error {
	if !f.due && len(f.loaded) < min(len(f.copies), maxInstalls) {
		return nil
	}
	reached := slices.DeleteFunc(slices.Clone(f.loaded), func(c *Copy) bool { return c.snapshot.Offset > f.progress.Offset })
	if len(reached) == 0 {
		return nil
	}
	for _, c := range reached {
		f.detach(c)
	}
	err := f.install(reached)
	for _, c := range reached {
		c.backlog.close()
		c.staged.Release()
		c.end(cmp.Or(err, errInstalled))
	}
	return err
}

func (f *Feed) install(copies []*Copy) error {
	// A transaction that began before the copies were loaded would not see them.
	if err := f.commit(); err != nil {
		return err
	}
	for _, c := range copies {
		conclude := f.concludeCopy
		if c.audit != nil {
			conclude = f.concludeAudit
		}
		if err := conclude(c); err != nil {
			return err
		}
	}
	return f.commit()
}

func (f *Feed) concludeCopy(c *Copy) error {
	t := c.table
	f.journal.rebase(t.Relation.OID, c.snapshot.Seen)
	if t.Repairing {
		if err := f.retract(c); err != nil {
			return err
		}
	} else if err := f.noteSwallowed(c); err != nil {
		return err
	}
	count := &f.stream.pipeline.copies
	if t.Versions() > 0 && !t.IsCopied() {
		count = &f.stream.pipeline.recopies
	}
	if err := f.writer.Install(f.ctx, t.Table, c.staged, c.at); err != nil {
		return blame(t, err)
	}
	f.afterCommit = append(f.afterCommit, func() { count.Add(1) })
	t.Digest = c.snapshot.Digest
	f.resume(t, c.at)
	f.progress.Clock = max(f.progress.Clock, c.at)
	return f.replay(c, t, c.lacks, c.at)
}

// noteSwallowed marks the transactions whose changes get no versions of their own, since the copy has their outcome.
func (f *Feed) noteSwallowed(c *Copy) error {
	var txns []int64
	for e, err := range c.backlog.entries() {
		if err != nil {
			return fmt.Errorf("reading the changes kept during a copy: %w", err)
		}
		if !c.lacks(e) && (len(txns) == 0 || txns[len(txns)-1] != e.txn) {
			txns = append(txns, e.txn)
		}
	}
	return f.writer.MarkIncomplete(f.ctx, txns)
}

// lacks reports whether a change is not in the copy's snapshot.
func (c *Copy) lacks(e entry) bool { return !c.snapshot.includes(e.tx) }

// replay applies a part of a copy's backlog, dated no earlier than floor.
func (f *Feed) replay(c *Copy, t *table, wanted func(entry) bool, floor temporal.Instant) error {
	var last entry
	defer f.writer.EndTransaction()
	for e, err := range c.backlog.entries() {
		if err != nil {
			return fmt.Errorf("reading the changes kept during a copy: %w", err)
		}
		if !wanted(e) {
			continue
		}
		if e.at != last.at {
			err = f.settle(t, max(last.at, floor))
		}
		if last = e; err == nil {
			f.writer.ResumeTransaction(e.txn)
			err = f.apply(t, e.change, max(e.at, floor))
		}
		if err != nil {
			return err
		}
	}
	return f.settle(t, max(last.at, floor))
}
