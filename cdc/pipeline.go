// Package cdc carries committed changes from their sources into the mirror.
package cdc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/yoda-proxy/yoda/internal/base/memory"
	"github.com/yoda-proxy/yoda/olap"
)

// Position is a place in a source's stream. The mirror stores it in the same transaction as the changes before it.
type Position struct {
	// Offset grows with every transaction: an LSN, a log row's number, a count of polls. It is zero for a new mirror.
	Offset uint64
	// Detail is the source's own, such as what proves that it is still the same server. It must be valid UTF-8.
	Detail string
}

// Source is a stream of committed transactions.
type Source interface {
	// Run delivers what follows feed.Position, until ctx ends or something fails. It returns any error of the feed's,
	// and only once its own goroutines have ended. It is then run again, after a pause, with a new feed.
	Run(ctx context.Context, feed *Feed) error
	// Fence returns an offset that the stream will reach without further writes, and that covers every transaction
	// committed before the call. A thorough fence is for yoda.sync(): it also looks for new and changed tables, and polls.
	Fence(ctx context.Context, thorough bool) (uint64, error)
}

// Pipeline runs sources. It is safe for concurrent use.
type Pipeline struct {
	mirror  *olap.Mirror
	options Options
	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
	holds   atomic.Int32
	// readers counts those who wait in Reach.
	readers atomic.Int32
	// copies and recopies count the tables that have been copied for the first time, and again.
	copies, recopies atomic.Int64
	// Settle, if set before the first Sync, finishes what a Sync of all sources promises beside catching up.
	Settle func(context.Context) error

	mu      sync.Mutex
	streams []*stream
}

// Options tune a pipeline. The zero value is usable.
type Options struct {
	Logger *slog.Logger
	// TempDir takes the changes that arrive for a table while it is being copied.
	TempDir string
	// Batch is how much a source's changes may take in memory before they are merged.
	Batch memory.Share
}

const defaultBatchBytes = 48 << 20

// New returns a pipeline without sources.
func New(mirror *olap.Mirror, options Options) *Pipeline {
	if options.Logger == nil {
		options.Logger = slog.New(slog.DiscardHandler)
	}
	options.Batch.Total = cmp.Or(options.Batch.Total, defaultBatchBytes)
	ctx, stop := context.WithCancel(context.Background())
	return &Pipeline{mirror: mirror, options: options, ctx: ctx, stop: stop}
}

// Mirror is the one that the pipeline feeds.
func (p *Pipeline) Mirror() *olap.Mirror { return p.mirror }

// Copies counts the tables that have been copied since the start: for the first time, and again.
func (p *Pipeline) Copies() (first, again int64) { return p.copies.Load(), p.recopies.Load() }

// Logger is never nil.
func (p *Pipeline) Logger() *slog.Logger { return p.options.Logger }

// Add starts a source. Its position and tables are stored under name. If it is an io.Closer, Close closes it.
func (p *Pipeline) Add(name string, source Source) {
	s := newStream(p, name, source)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.streams = append(p.streams, s)
	p.running.Go(func() {
		s.supervise(p.ctx)
		if closer, closes := source.(io.Closer); closes {
			if err := closer.Close(); err != nil {
				p.options.Logger.Warn("a source did not close cleanly", "source", name, "error", err)
			}
		}
	})
}

// Close stops the sources, and commits the whole transactions that they have delivered.
func (p *Pipeline) Close() {
	p.stop()
	p.running.Wait()
}

// named returns the streams with those names, or all if there are none.
func (p *Pipeline) named(names ...string) []*stream {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(p.streams), func(s *stream) bool { return len(names) > 0 && !slices.Contains(names, s.name) })
}

// WaitFor returns once a source's changes up to an offset have reached a stage.
func (p *Pipeline) WaitFor(ctx context.Context, source string, stage Stage, offset uint64) error {
	streams := p.named(source)
	if len(streams) == 0 {
		return fmt.Errorf("there is no source named %q", source)
	}
	return streams[0].waitFor(ctx, milestone{stage, offset})
}

// WaitUntil returns once done does. It is told why the source last stopped, and may read what Feed.Announce changes.
func (p *Pipeline) WaitUntil(ctx context.Context, source string, done func(stopped error) bool) error {
	s := p.named(source)[0]
	return s.waitUntil(ctx, func() bool { return done(s.err) })
}

// CatchUp returns once queries see what the named sources, or all, committed before the call. It is the wait of a
// strong read, and does not wait for tables that are being copied.
func (p *Pipeline) CatchUp(ctx context.Context, sources ...string) error {
	return p.Reach(ctx, Merged, sources...)
}

// Reach is CatchUp as far as a stage.
func (p *Pipeline) Reach(ctx context.Context, stage Stage, sources ...string) error {
	p.readers.Add(1)
	defer p.readers.Add(-1)
	for _, s := range p.named(sources...) {
		if err := s.catchUp(ctx, stage, false); err != nil {
			return err
		}
	}
	return nil
}

// Sync is CatchUp with thorough fences, and it also waits until no table is being copied. Of all sources, it waits for derived columns and summaries too.
func (p *Pipeline) Sync(ctx context.Context, sources ...string) (err error) {
	if len(sources) == 0 && p.Settle != nil {
		err = p.Settle(ctx)
	}
	for _, s := range p.named(sources...) {
		failure := s.catchUp(ctx, Merged, true)
		if failure == nil {
			failure = s.waitUntil(ctx, func() bool { return !s.copying(nil) })
		}
		err = errors.Join(err, failure)
	}
	if len(sources) == 0 && err == nil {
		return errors.Join(p.mirror.FinishDerived(ctx), p.mirror.Summaries().Finish(ctx))
	}
	return err
}

// WaitForCopies returns once none of the tables for which wanted is true is being copied.
func (p *Pipeline) WaitForCopies(ctx context.Context, wanted func(*olap.Table) bool) error {
	for _, s := range p.named() {
		if err := s.waitUntil(ctx, func() bool { return !s.copying(wanted) }); err != nil {
			return err
		}
	}
	return nil
}

// Status is how one source is doing.
type Status struct {
	Source string
	// Applied is the offset that queries see.
	Applied uint64
	// Lag is the age of the oldest transaction that has been delivered, but that queries do not see yet. It is more if the
	// source has a Stale method, which says for how long it may have missed some.
	Lag time.Duration
	// Err is why the source last stopped, until it delivers again.
	Err error
	// Retained is how many bytes of log the source keeps for the mirror, if it has a RetainedBytes method, and RetainedLimit
	// is how many it will at most, or zero.
	Retained, RetainedLimit int64
	// Copied counts the rows read so far by each running copy, by the table's ID.
	Copied map[int]int64
}

// Status reports on every source.
func (p *Pipeline) Status() []Status {
	var all []Status
	for _, s := range p.named() {
		status := s.status()
		if source, retains := s.source.(interface{ RetainedBytes() (now, limit int64) }); retains {
			status.Retained, status.RetainedLimit = source.RetainedBytes()
		}
		if status.Err == nil && errors.Is(p.mirror.Err(), olap.ErrLost) {
			status.Err = olap.ErrLost
		}
		all = append(all, status)
	}
	return all
}
