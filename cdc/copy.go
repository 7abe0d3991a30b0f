package cdc

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/yoda-proxy/yoda/internal/engine/postgres"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/olap"
	"github.com/yoda-proxy/yoda/temporal"
)

// blockBytes is how much of a copy passes at once from the goroutines that read it to the one that writes it.
const blockBytes = 512 << 10

// ErrCopyCancelled means that a table was changed, dropped or given up during its copy. Feed.Tables says whether it needs another.
var ErrCopyCancelled = errors.New("the copy was cancelled")

// Snapshot says which state of the source a copy reads.
type Snapshot struct {
	// Time is by the source's clock, just after the snapshot was taken.
	Time time.Time
	// Offset is one that the stream will reach, and past which no transaction is in the snapshot.
	Offset uint64
	// Includes tells whether a transaction is in the snapshot. If it is nil, those up to Offset are.
	Includes func(Transaction) bool
	// Seen is for the journal, if there is one, and Digest is for a table that is only copied.
	Seen   postgres.Snapshot
	Digest string
}

func (s Snapshot) includes(tx Transaction) bool {
	if s.Includes != nil {
		return s.Includes(tx)
	}
	return tx.Offset <= s.Offset
}

// Copy reads a whole table while the stream goes on. The table's changes wait in a backlog meanwhile. Once the stream
// has reached the snapshot, the rows are compared with the mirror's, and the backlog that they lack is applied.
type Copy struct {
	feed    *Feed
	table   *table
	def     olap.Definition
	staged  *olap.Copy
	backlog backlog
	rows    atomic.Int64
	// audit is set if the rows are read only to be compared.
	audit *audit
	// at dates the copied rows. snapshot is set once they are loaded.
	at       temporal.Instant
	snapshot *Snapshot
	// ended is done once the copy is installed, which is the cause errInstalled, or cancelled.
	ended context.Context
	end   context.CancelCauseFunc
}

var errInstalled = errors.New("the copy is installed")

// beginCopy starts to keep a table's changes, and makes it Copying. The snapshot must include every transaction that was
// delivered before the call. It returns ErrCopyCancelled if the table cannot be mirrored.
func (f *Feed) beginCopy(oid pgtypes.OID, reason string) (c *Copy, err error) {
	err = f.do(func() error {
		t := f.tables[oid]
		if t == nil || f.refuseUnfit(t) {
			return nil
		}
		if repairing := t.Repairing; t.State != olap.Copying {
			f.suspend(t, olap.Copying, reason)
			t.Repairing = repairing
		}
		f.cancelCopy(t)
		var err error
		c, err = f.attachCopy(t, nil)
		return err
	})
	if err == nil && c == nil {
		err = ErrCopyCancelled
	}
	return c, err
}

func (f *Feed) attachCopy(t *table, a *audit) (*Copy, error) {
	if err := f.finishRows(t); err != nil {
		return nil, err
	}
	c := &Copy{feed: f, table: t, def: t.Definition, staged: f.writer.BackgroundCopy(t.Table), at: f.progress.Clock + 1, audit: a}
	if a == nil {
		c.staged.Reserve()
	}
	c.backlog.dir = f.stream.pipeline.options.TempDir
	c.ended, c.end = context.WithCancelCause(f.ctx)
	t.copy, f.copies = c, append(f.copies, c)
	f.stream.update(func() { f.stream.copied[t.ID] = &c.rows })
	return c, f.proceed()
}

// Load reads the parts, each in a goroutine of its own, and closes them. It returns once the table is Ready, so it must
// not be called by the goroutine that delivers the stream. After an error the table needs a copy again, or Feed.Fail.
func (c *Copy) Load(ctx context.Context, snapshot Snapshot, parts ...pgtypes.Rows) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(c.ended, func() { cancel(context.Cause(c.ended)) })()
	f := c.feed
	c.at = max(c.at, temporal.At(snapshot.Time))
	err := c.stage(ctx, parts)
	if err == nil {
		err = f.do(func() error {
			c.snapshot = &snapshot
			return f.proceed()
		})
	}
	if err == nil {
		<-ctx.Done()
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	c.Abandon(err)
	if errors.Is(context.Cause(c.ended), errInstalled) {
		return nil
	}
	return errors.Join(err, c.staged.Discard(f.ctx))
}

func (c *Copy) stage(ctx context.Context, parts []pgtypes.Rows) error {
	group, ctx := errgroup.WithContext(ctx)
	blocks := make(chan [][]pgtypes.Value, len(parts))
	var reading atomic.Int64
	reading.Store(int64(len(parts)))
	if len(parts) == 0 {
		close(blocks)
	}
	for _, part := range parts {
		group.Go(func() error {
			defer part.Close()
			err := c.read(ctx, part, blocks)
			if err == nil && reading.Add(-1) == 0 {
				close(blocks)
			}
			return err
		})
	}
	var block [][]pgtypes.Value
	group.Go(func() error {
		return c.staged.Load(ctx, func() (temporal.Observation, error) {
			for len(block) == 0 {
				var more bool
				select {
				case <-ctx.Done():
					return temporal.Observation{}, ctx.Err()
				case block, more = <-blocks:
				}
				if !more {
					return temporal.Observation{}, nil
				}
			}
			row := block[0]
			block = block[1:]
			return temporal.Observation{Op: temporal.Insert, Row: row, At: c.at}, nil
		})
	})
	return group.Wait()
}

func (c *Copy) read(ctx context.Context, part pgtypes.Rows, blocks chan<- [][]pgtypes.Value) error {
	width, size := len(c.def.Relation.Columns), 1
	for more := true; more; {
		block, values := make([][]pgtypes.Value, 0, size), make([]pgtypes.Value, 0, size*width)
		for bytes := 0; bytes < blockBytes; {
			row, err := part.Next()
			if more = row != nil; more && err == nil {
				err = checkRow(c.def, row, nil)
			}
			if err != nil {
				return err
			}
			if !more {
				break
			}
			values = append(values, row...)
			block, bytes = append(block, values[len(values)-width:]), bytes+temporal.RowBytes(row)
		}
		size = len(block) + len(block)/8
		c.rows.Add(int64(len(block)))
		select {
		case blocks <- block:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (f *Feed) cancelCopy(t *table) {
	if c := t.copy; c != nil {
		f.detach(c)
		c.backlog.close()
		c.staged.Release()
		c.end(ErrCopyCancelled)
	}
}

func (f *Feed) detach(c *Copy) {
	c.table.copy = nil
	f.copies = slices.DeleteFunc(f.copies, func(other *Copy) bool { return other == c })
	f.stream.update(func() { delete(f.stream.copied, c.table.ID) })
}

// installCopies installs the loaded copies whose snapshots the stream has reached.
func (f *Feed) installCopies() error {
	for {
		at := slices.IndexFunc(f.copies, func(c *Copy) bool { return c.snapshot != nil && c.snapshot.Offset <= f.progress.Offset })
		if at < 0 {
			return nil
		}
		c := f.copies[at]
		f.detach(c)
		err := f.install(c)
		c.backlog.close()
		c.staged.Release()
		if err != nil {
			c.end(err)
			return err
		}
		c.end(errInstalled)
	}
}

func (f *Feed) install(c *Copy) error {
	// A transaction that began before the copy was loaded would not see it.
	if err := f.commit(); err != nil {
		return err
	}
	conclude := f.concludeCopy
	if c.audit != nil {
		conclude = f.concludeAudit
	}
	if err := conclude(c); err != nil {
		return err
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

// Definition is the table's as of when the copy began.
func (c *Copy) Definition() olap.Definition { return c.def }

// IsAudit reports whether the rows are read only to be compared.
func (c *Copy) IsAudit() bool { return c.audit != nil }

// Rows counts those read so far.
func (c *Copy) Rows() int64 { return c.rows.Load() }

// Ended is done once the copy is installed or cancelled.
func (c *Copy) Ended() context.Context { return c.ended }
