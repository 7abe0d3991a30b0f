// Package poll follows tables by their timestamp columns, in a Postgres database or a SQLite file that it only reads.
package poll

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/yoda-proxy/yoda/cdc"
	"github.com/yoda-proxy/yoda/watermark"
)

// Name is the one under which the mirror keeps polled tables.
const Name = "poll"

// settleTime is how long the first cycle lets open transactions end. Each that does not costs a second reading.
const settleTime = 100 * time.Millisecond

// Source is the cdc.Source of the sidecar's polled tables.
type Source struct {
	options Options
	connect func(context.Context) (database, error)
	marks   *watermark.Store[mark]
	// requests takes a channel for the answer of each thorough fence.
	requests chan chan fence
	// tried is closed when the first run has declared the tables or failed, with misfit set if they are to blame.
	tried     chan struct{}
	try       sync.Once
	misfit    error
	connected atomic.Bool
	// current is when the last cycle that read every table began.
	current atomic.Pointer[time.Time]

	// These pass from one run to the next: the fences not yet answered, and, by name, the tables that need new types
	// and those whose replacing ended a run.
	waiting            []chan fence
	mistyped, suspects map[string]bool
}

type fence struct {
	offset uint64
	err    error
}

// New opens the watermarks. It does not connect yet.
func New(options Options) (*Source, error) {
	s := &Source{
		options: options, requests: make(chan chan fence), tried: make(chan struct{}),
		mistyped: map[string]bool{}, suspects: map[string]bool{},
	}
	s.current.Store(new(time.Now()))
	s.connect = func(context.Context) (database, error) { return openSQLite(options.SQLitePath) }
	if options.Postgres != nil {
		server := options.Postgres.Twin()
		server.IgnoresLog = true
		s.connect = func(ctx context.Context) (database, error) { return connectPostgres(ctx, server, options.AllRows) }
	}
	var err error
	s.marks, err = watermark.Open[mark](options.WatermarkDir)
	return s, err
}

// Close closes the watermarks.
func (s *Source) Close() error { return s.marks.Close() }

// Overdue is by how much the mirror is older than the interval allows.
func (s *Source) Overdue() time.Duration {
	return max(time.Since(*s.current.Load())-s.options.Interval, 0)
}

func (s *Source) diffCycles() int { return s.options.Deletes.DiffCycles }

// Check waits for the first attempt to reach the source. It names the listed tables, columns and keys that are missing
// there. A source that cannot be reached is no error.
func (s *Source) Check(ctx context.Context) error {
	select {
	case <-s.tried:
		return s.misfit
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (s *Source) conclude(misfit error) {
	s.try.Do(func() {
		s.misfit = misfit
		close(s.tried)
	})
}

// Fence implements cdc.Source. Only a thorough one polls: other reads are as of the last cycle.
func (s *Source) Fence(ctx context.Context, thorough bool) (uint64, error) {
	if !thorough && !s.connected.Load() {
		return 0, errors.New("the polled source cannot be reached")
	} else if !thorough {
		return 0, nil
	}
	answer := make(chan fence, 1)
	for requests := s.requests; ; {
		select {
		case requests <- answer:
			requests = nil
		case f := <-answer:
			return f.offset, f.err
		case <-ctx.Done():
			return 0, context.Cause(ctx)
		}
	}
}

// run is one connection to the source, and one feed.
type run struct {
	source *Source
	db     database
	feed   *cdc.Feed
	mirror watermark.Mirror
	tables []*table
	// nextCheck is when the tables may be searched for deleted rows again.
	nextCheck time.Time
}

func (r *run) position() cdc.Position {
	return cdc.Position{Offset: r.mirror.Offset, Detail: r.mirror.Lineage}
}

func (r *run) knowledge(t *table, tables []cdc.TableStatus) knowledge {
	known := knowledge{mistyped: r.source.mistyped[t.listed.Name]}
	if was := mirrored(tables, t); was != nil {
		known.former = was.Relation
	}
	return known
}

// Run implements cdc.Source.
func (s *Source) Run(ctx context.Context, feed *cdc.Feed) error {
	defer s.conclude(nil)
	db, err := s.connect(ctx)
	if err != nil {
		return err
	}
	defer db.close()
	defer s.connected.Store(false)
	at := feed.Position()
	r := &run{source: s, db: db, feed: feed, mirror: watermark.Mirror{Lineage: at.Detail, Offset: at.Offset}}
	if r.mirror.Lineage == "" {
		r.mirror.Lineage = rand.Text()
	}
	if err := r.loadMarks(); err != nil {
		return err
	}
	ticker := time.NewTicker(max(s.options.Interval, time.Millisecond))
	defer ticker.Stop()
	for {
		if err := r.runCycle(ctx); err != nil {
			return err
		}
		if len(s.waiting) > 0 {
			continue
		}
		select {
		case <-ticker.C:
		case answer := <-s.requests:
			s.waiting = append(s.waiting, answer)
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (r *run) loadMarks() error {
	options := r.source.options
	for _, listed := range options.Tables {
		t := &table{listed: listed, progress: progressFrom(unread, census{}), recent: newRecent()}
		saved, err := r.source.marks.Load(listed.Name, r.mirror)
		switch {
		case errors.Is(err, watermark.ErrAhead):
			options.Logger.Warn("a watermark is ahead of the mirror, so it is rewound", "table", listed.Name)
		case err != nil:
			return fmt.Errorf("reading a watermark: %w", err)
		case saved != nil:
			t.saved, t.shape, t.progress = *saved, saved.Shape, progressFrom(saved.Floor, saved.Census)
		}
		r.tables = append(r.tables, t)
	}
	return nil
}

func (r *run) runCycle(ctx context.Context) (err error) {
	s := r.source
	for more := true; more; {
		select {
		case answer := <-s.requests:
			s.waiting = append(s.waiting, answer)
		default:
			more = false
		}
	}
	c, began := &cycle{run: r, thorough: len(s.waiting) > 0, checksAreDue: time.Now().After(r.nextCheck)}, time.Now()
	if c.moment, err = r.look(ctx); err != nil {
		return err
	}
	if err := c.describeAll(ctx); err != nil {
		return err
	}
	if err := c.start(); err != nil {
		return err
	}
	if err := c.pollAll(ctx); err != nil || c.overtaken {
		return err
	}
	if c.skipped == nil {
		s.current.Store(&began)
	}
	for _, answer := range s.waiting {
		answer <- fence{offset: r.mirror.Offset, err: cmp.Or(c.skipped, c.neverFit)}
	}
	s.waiting = nil
	return nil
}

// look leaves out of a run's first moment the transactions that end at once. Nothing says how old their rows are.
func (r *run) look(ctx context.Context) (moment, error) {
	first, err := r.db.look(ctx)
	if err != nil || len(first.Open) == 0 || r.source.connected.Load() {
		return first, err
	}
	time.Sleep(settleTime)
	later, err := r.db.look(ctx)
	first.Open = slices.DeleteFunc(first.Open, func(transaction string) bool { return !slices.Contains(later.Open, transaction) })
	return first, err
}
