package cdc

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/olap"
	"github.com/yoda-proxy/yoda/temporal"
)

// nudgeInterval is how often a source is asked to start an audit that has not ended.
const nudgeInterval = time.Second

// Verdict is what Verify found.
type Verdict struct {
	// Rows were compared, of which some may be Different. History is the table's as it was afterwards.
	Rows               int64
	Different, History olap.Faults
}

// audit is a request to compare a table with its source, which reads the table as it would for a copy. The table stays Ready.
type audit struct {
	repair bool
	// These are guarded by the stream's lock.
	done    bool
	verdict Verdict
	err     error
}

// Verify compares a table with its source at one position of the stream, and checks its history. With repair, the rows
// that differ get new versions, and versions' ends are mended. One table at a time may be verified.
func (p *Pipeline) Verify(ctx context.Context, t *olap.Table, repair bool) (Verdict, error) {
	streams := p.named(t.Source)
	if len(streams) == 0 {
		return Verdict{}, errNotMirrored
	}
	s, a := streams[0], &audit{repair: repair}
	s.update(func() { s.audits[t.ID] = a })
	defer s.update(func() { delete(s.audits, t.ID) })
	for finished := false; !finished; {
		if err := s.catchUp(ctx, Merged, true); err != nil {
			return Verdict{}, err
		}
		brief, cancel := context.WithTimeout(ctx, nudgeInterval)
		err := s.waitUntil(brief, func() bool { return a.done })
		cancel()
		if finished = err == nil; !finished && !errors.Is(err, context.DeadlineExceeded) {
			return Verdict{}, err
		}
		if now := p.mirror.Table(t.Relation.OID); !finished && (now == nil || now.ID != t.ID || now.State == olap.Dropped || now.State == olap.Unmirrored) {
			return Verdict{}, errNotMirrored
		}
	}
	if a.err != nil {
		return Verdict{}, a.err
	}
	verdict := a.verdict
	var err error
	verdict.History, err = p.mirror.CheckHistory(ctx, t.ID)
	return verdict, err
}

// auditOf returns the audit that a table waits for, or nil.
func (f *Feed) auditOf(t *table) *audit {
	f.stream.mu.Lock()
	defer f.stream.mu.Unlock()
	if a := f.stream.audits[t.ID]; a != nil && !a.done && t.State == olap.Ready && t.copy == nil {
		return a
	}
	return nil
}

// BeginReading starts the copy or the audit that a table needs. During an audit its changes must still be delivered.
func (f *Feed) BeginReading(status TableStatus, reason string) (c *Copy, err error) {
	oid := status.Relation.OID
	if !status.NeedsAudit {
		return f.beginCopy(oid, reason)
	}
	err = f.do(func() (err error) {
		if t := f.tables[oid]; t != nil {
			if a := f.auditOf(t); a != nil {
				c, err = f.attachCopy(t, a)
			}
		}
		return err
	})
	if err == nil && c == nil {
		err = ErrCopyCancelled
	}
	return c, err
}

// Abandon ends a copy or audit that could not be loaded. Load does so itself.
func (c *Copy) Abandon(cause error) {
	f := c.feed
	f.mu.Lock()
	defer f.mu.Unlock()
	if c.table.copy != c {
		return
	}
	f.cancelCopy(c.table)
	if c.audit != nil && !errors.Is(cause, context.Canceled) {
		f.stream.update(func() { c.audit.done, c.audit.err = true, fmt.Errorf("its rows could not be read: %w", cause) })
	}
}

// Audit is Diff for a Dated table that NeedsAudit.
func (f *Feed) Audit(oid pgtypes.OID, next func() (temporal.Observation, error)) error {
	return f.within(func() error {
		t := f.tables[oid]
		if t == nil || f.auditOf(t) == nil {
			return nil
		}
		if err := f.finishRows(t); err != nil {
			return err
		}
		staged := f.writer.Copy(t.Table)
		if err := staged.Load(f.ctx, next); err != nil {
			return err
		}
		shadow, err := f.writer.Shadow(f.ctx, staged)
		if err != nil {
			return err
		}
		return f.judge(t, shadow, f.auditOf(t), f.progress.Clock)
	})
}

// concludeAudit brings the rows that were read up to the stream's position, where the table itself is.
func (f *Feed) concludeAudit(c *Copy) error {
	shadow, err := f.writer.Shadow(f.ctx, c.staged)
	if err != nil {
		return err
	}
	replayed := &table{Table: shadow}
	if err := errors.Join(f.replay(c, replayed, c.lacks, c.at), f.merge(replayed)); err != nil {
		return err
	}
	return f.judge(c.table, shadow, c.audit, max(f.progress.Clock+1, c.at))
}

// judge compares a table with its shadow. The verdict is given at the next commit, when a repair can be seen.
func (f *Feed) judge(t *table, shadow *olap.Table, a *audit, at temporal.Instant) (err error) {
	if a == nil { // Nobody waits any more.
		return f.writer.DropShadow(f.ctx, shadow)
	}
	verdict := Verdict{Rows: shadow.Rows}
	if verdict.Different, err = f.writer.Compare(f.ctx, t.Table, shadow); err != nil {
		return err
	}
	if a.repair && verdict.Different.Count > 0 {
		f.progress.Clock = at
		f.journal.fix(t.Relation.OID)
		err = f.writer.Repair(f.ctx, t.Table, shadow, at)
	} else {
		err = f.writer.DropShadow(f.ctx, shadow)
	}
	if a.repair && err == nil {
		err = f.writer.MendHistory(f.ctx, t.Table)
	}
	f.markDirty()
	f.due = true
	f.afterCommit = append(f.afterCommit, func() { a.done, a.verdict = true, verdict })
	return err
}

// HoldAcknowledgements keeps every source from forgetting what the mirror commits from now on, until release.
// A copy of the mirror that is taken meanwhile can then be continued from a later copy of the source.
func (p *Pipeline) HoldAcknowledgements() (release func()) {
	p.holds.Add(1)
	return func() { p.holds.Add(-1) }
}
