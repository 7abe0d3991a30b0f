package cdc

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/olap"
	"github.com/yoda-proxy/yoda/temporal"
)

// blockBytes is how much of a copy passes at once from the goroutines that read it to the one that writes it.
const blockBytes = 512 << 10

// errCopyCancelled means that a table was changed, dropped or given up during its copy. Feed.Tables says whether it needs another.
var errCopyCancelled = errors.New("the copy was cancelled")

// copySnapshot says which state of the source a copy reads.
type copySnapshot struct {
	// Time is by the source's clock, just after the snapshot was taken.
	Time time.Time
	// Offset is one that the stream will reach, and past which no transaction is in the snapshot.
	Offset uint64
	// Includes tells whether a transaction is in the snapshot. If it is nil, those up to Offset are.
	Includes func(Transaction) bool
}

func (s copySnapshot) includes(tx Transaction) bool {
	if s.Includes != nil {
		return s.Includes(tx)
	}
	return tx.Offset <= s.Offset
}

// tableCopy reads a whole table while the stream goes on. The table's changes wait in a backlog meanwhile. Once the stream
// has reached the snapshot, the rows are compared with the mirror's, and the backlog that they lack is applied.
type tableCopy struct {
	feed    *Feed
	table   *table
	def     olap.Definition
	staged  *olap.Copy
	backlog backlog
	rows    atomic.Int64
	// repairs is set, before Load, if no change was missed before the copy began. Those that the snapshot
	// includes are then applied first, so that each still makes a version.
	repairs bool
	// audit is set if the rows are read only to be compared.
	audit *audit
	// at dates the copied rows. snapshot is set once they are loaded.
	at       temporal.Instant
	snapshot *copySnapshot
	// ended is done once the copy is installed, which is the cause errInstalled, or cancelled.
	ended context.Context
	end   context.CancelCauseFunc
}

var errInstalled = errors.New("the copy is installed")

// beginCopy starts to keep a table's changes, and makes it Copying. The snapshot must include every transaction that was
// delivered before the call. It returns errCopyCancelled if the table cannot be mirrored.
func (f *Feed) beginCopy(oid pgtypes.OID, reason string) (c *tableCopy, err error) {
	err = f.do(func() error {
		t := f.tables[oid]
		if t == nil || f.refuseUnfit(t) {
			return nil
		}
		if t.State != olap.Copying {
			f.suspend(t, olap.Copying, reason)
		}
		f.cancelCopy(t)
		var err error
		c, err = f.attachCopy(t, nil)
		return err
	})
	if err == nil && c == nil {
		err = errCopyCancelled
	}
	return c, err
}

func (f *Feed) attachCopy(t *table, a *audit) (*tableCopy, error) {
	if err := f.finishRows(t); err != nil {
		return nil, err
	}
	c := &tableCopy{feed: f, table: t, def: t.Definition, staged: f.writer.BackgroundCopy(t.Table), at: f.progress.Clock + 1, audit: a}
	c.backlog.dir = f.stream.pipeline.options.TempDir
	c.ended, c.end = context.WithCancelCause(f.ctx)
	t.copy, f.copies = c, append(f.copies, c)
	f.stream.update(func() { f.stream.copied[t.ID] = &c.rows })
	return c, f.proceed()
}

// load reads the parts, each in a goroutine of its own, and closes them. It returns once the table is Ready, so it must
// not be called by the goroutine that delivers the stream. After an error the table needs a copy again, or Feed.Fail.
func (c *tableCopy) load(ctx context.Context, snapshot copySnapshot, parts ...pgtypes.Rows) error {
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
	c.abandon(err)
	if errors.Is(context.Cause(c.ended), errInstalled) {
		return nil
	}
	return errors.Join(err, c.staged.Discard(f.ctx))
}

func (c *tableCopy) stage(ctx context.Context, parts []pgtypes.Rows) error {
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

func (c *tableCopy) read(ctx context.Context, part pgtypes.Rows, blocks chan<- [][]pgtypes.Value) error {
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
		c.end(errCopyCancelled)
	}
}

func (f *Feed) detach(c *tableCopy) {
	c.table.copy = nil
	f.copies = slices.DeleteFunc(f.copies, func(other *tableCopy) bool { return other == c })
	f.stream.update(func() { delete(f.stream.copied, c.table.ID) })
}

// installCopies installs the loaded copies whose snapshots the stream has reached.
func (f *Feed) installCopies() error {
	for {
		at := slices.IndexFunc(f.copies, func(c *tableCopy) bool { return c.snapshot != nil && c.snapshot.Offset <= f.progress.Offset })
		if at < 0 {
			return nil
		}
		c := f.copies[at]
		f.detach(c)
		err := f.install(c)
		c.backlog.close()
		if err != nil {
			c.end(err)
			return err
		}
		c.end(errInstalled)
	}
}

func (f *Feed) install(c *tableCopy) error {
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

func (f *Feed) concludeCopy(c *tableCopy) error {
	t := c.table
	if c.repairs && !t.KeyUnchecked && len(t.Key) > 0 {
		f.writer.SetState(t.Table, olap.Ready, "", t.Gaps)
		if err := errors.Join(f.replay(c, t, true, temporal.Beginning), f.merge(t)); err != nil {
			return err
		}
	}
	if err := f.writer.Install(f.ctx, t.Table, c.staged, c.at); err != nil {
		return blame(t, err)
	}
	f.resume(t, c.at)
	f.progress.Clock = max(f.progress.Clock, c.at)
	return f.replay(c, t, false, c.at)
}

// replay applies the part of a copy's backlog that is in its snapshot, or else the rest, dated no earlier than floor.
func (f *Feed) replay(c *tableCopy, t *table, included bool, floor temporal.Instant) error {
	var last entry
	for e, err := range c.backlog.entries() {
		if err != nil {
			return fmt.Errorf("reading the changes kept during a copy: %w", err)
		}
		if c.snapshot.includes(e.tx) != included {
			continue
		}
		if e.at != last.at {
			err = f.settle(t, max(last.at, floor))
		}
		if last = e; err == nil {
			err = f.apply(t, e.change, max(e.at, floor))
		}
		if err != nil {
			return err
		}
	}
	return f.settle(t, max(last.at, floor))
}
