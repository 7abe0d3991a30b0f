package cdc

import (
	"context"
	"errors"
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

// Load reads the parts, each in a goroutine of its own, and closes them. Await, which must be called, returns once the table is
// Ready, so not by the goroutine that delivers the stream. After an error the table needs a copy again, or Feed.Fail.
func (c *Copy) Load(ctx context.Context, snapshot Snapshot, parts ...pgtypes.Rows) (await func() error) {
	ctx, cancel := context.WithCancelCause(ctx)
	detach := context.AfterFunc(c.ended, func() { cancel(context.Cause(c.ended)) })
	f := c.feed
	c.at = max(c.at, temporal.At(snapshot.Time))
	err := c.stage(ctx, parts)
	if err == nil {
		err = f.do(func() error {
			if c.snapshot = &snapshot; c.table.copy == c {
				f.loaded = append(f.loaded, c)
			}
			return f.proceed()
		})
	}
	return func() error {
		defer cancel(nil)
		defer detach()
		return c.await(ctx, err)
	}
}

func (c *Copy) await(ctx context.Context, err error) error {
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
	return errors.Join(err, c.staged.Discard(c.feed.ctx))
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
	f.loaded = slices.DeleteFunc(f.loaded, func(other *Copy) bool { return other == c })
	f.stream.update(func() { delete(f.stream.copied, c.table.ID) })
}

// Definition is the table's as of when the copy began.
func (c *Copy) Definition() olap.Definition { return c.def }

// IsAudit reports whether the rows are read only to be compared.
func (c *Copy) IsAudit() bool { return c.audit != nil }

// Rows counts those read so far.
func (c *Copy) Rows() int64 { return c.rows.Load() }

// Ended is done once the copy is installed or cancelled.
func (c *Copy) Ended() context.Context { return c.ended }
