package cdc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/olap"
)

const (
	firstRetry = 50 * time.Millisecond
	maxRetry   = 5 * time.Second
	// patience is how often in a row a source may fail before those who wait for it are told.
	patience = 6
	// A table is given up once merging it has failed this often in a row. Memory may be short only for a while.
	tableAttempts, memoryAttempts = 3, 12
)

// Stage is how far changes have come into the mirror.
type Stage int

// The stages.
const (
	// Listed changes may still be pending, so only olap.Mirror.QueryLatest sees them.
	Listed Stage = iota
	Merged
	stages
)

type milestone struct {
	stage  Stage
	offset uint64
}

// stream is what outlives the runs of one source: how far queries see it, and who waits for more.
type stream struct {
	pipeline *Pipeline
	name     string
	source   Source
	// kick asks the running feed to see whether it should commit.
	kick chan struct{}
	// retry ends the pause between two runs.
	retry chan struct{}
	// wanted is the lowest offset that someone waits for, at each stage.
	wanted [stages]atomic.Uint64

	mu sync.Mutex
	// applied is valid once the source has delivered something, and so has proved that the mirror continues it.
	applied   uint64
	delivered bool
	// listed is how far the mirror has the changes, merged or pending.
	listed   uint64
	lost     <-chan struct{}
	behind   time.Time
	audits   map[int]*audit
	erasures []*erasure
	awaited  []milestone
	err      error
	down     bool
	copied   map[int]*atomic.Int64
	// changed is closed, and replaced, whenever a wait may be over.
	changed chan struct{}
}

func newStream(p *Pipeline, name string, source Source) *stream {
	s := &stream{
		pipeline: p, name: name, source: source,
		kick: make(chan struct{}, 1), retry: make(chan struct{}, 1), changed: make(chan struct{}), copied: map[int]*atomic.Int64{},
		audits: map[int]*audit{},
	}
	s.setWanted()
	return s
}

// tableError is a failure to merge one table.
type tableError struct {
	id  int
	err error
}

func (e *tableError) Error() string { return e.err.Error() }
func (e *tableError) Unwrap() error { return e.err }

// lasting reports whether the table is to blame, after that many failures.
func (e *tableError) lasting(failures int) bool {
	switch pgerr.From(e.err).Code {
	case codes.Io, codes.DataCorrupted, codes.QueryCanceled:
		return false
	case codes.OutOfMemory:
		return failures >= memoryAttempts
	default:
		return failures >= tableAttempts
	}
}

// supervise runs the source again and again. DuckDB has no savepoints, so a table that cannot be merged
// costs a replay from the last commit, without that table.
func (s *stream) supervise(ctx context.Context) {
	var blamed *tableError
	var logged string
	for failures := 1; ; failures++ {
		start := time.Now()
		committed, err := s.runOnce(ctx, blamed)
		if ctx.Err() != nil {
			s.update(func() { s.err, s.down = pgerr.New(codes.AdminShutdown, "the server is shutting down"), true })
			return
		}
		if errors.Is(err, olap.ErrLost) && s.pipeline.mirror.AwaitOpen(ctx) == nil { // Neither a table nor the source is to blame.
			failures, blamed = 0, nil
			continue
		}
		isTables := errors.As(err, &blamed)
		if committed || !isTables && time.Since(start) > maxRetry {
			failures = 1
		}
		if !isTables || !blamed.lasting(failures) {
			blamed = nil
		}
		s.update(func() { s.err, s.down = err, failures >= patience })
		if failures == 1 || err.Error() != logged {
			logged = err.Error()
			s.pipeline.options.Logger.Warn("capture stopped, and will start again", "source", s.name, "error", err)
		}
		select {
		case <-ctx.Done():
		case <-s.retry:
		case <-time.After(min(firstRetry<<min(failures-1, 10), maxRetry)):
		}
	}
}

// runOnce also reports whether the run got any changes into the mirror.
func (s *stream) runOnce(parent context.Context, blamed *tableError) (committed bool, err error) {
	ctx, cancel := context.WithCancelCause(parent)
	defer cancel(nil)
	feed, err := openFeed(ctx, s, cancel, blamed)
	if err != nil {
		return false, err
	}
	lost := feed.writer.Lost()
	s.update(func() {
		s.delivered, s.lost, s.listed = s.delivered && !s.isLost(), lost, s.applied
		s.setWanted()
	})
	ended := make(chan error, 1)
	go func() { ended <- Guard(func() error { return s.source.Run(ctx, feed) }) }()
	Signal(s.kick)
	for {
		select {
		case <-s.kick:
			feed.poke(false)
		case <-lost:
			lost = nil
			cancel(feed.do(feed.writer.Err))
		case <-feed.timer.C:
			feed.poke(true)
		case err := <-ended:
			failure := feed.close()
			return feed.committed, cmp.Or(failure, err, errors.New("the source ended"))
		}
	}
}

// update changes the shared state, and wakes those who wait.
func (s *stream) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	close(s.changed)
	s.changed = make(chan struct{})
}

// show records that queries see everything up to an offset.
func (s *stream) show(offset uint64) {
	s.update(func() {
		s.applied, s.listed, s.delivered, s.behind, s.err, s.down = offset, offset, true, time.Time{}, nil, false
		s.setWanted()
	})
}

// reveal records that the mirror lists everything up to an offset.
func (s *stream) reveal(offset uint64) {
	s.update(func() {
		s.listed = offset
		s.setWanted()
	})
}

func (s *stream) setWanted() {
	wanted := [stages]uint64{math.MaxUint64, math.MaxUint64}
	for _, m := range s.awaited {
		if !s.delivered || s.isLost() { // Only a commit proves the stream.
			m.stage = Merged
		}
		if !s.sees(m) {
			wanted[m.stage] = min(wanted[m.stage], m.offset)
		}
	}
	for stage, offset := range wanted {
		s.wanted[stage].Store(offset)
	}
}

func (s *stream) sees(m milestone) bool {
	return s.delivered && (s.applied >= m.offset || m.stage == Listed && s.listed >= m.offset) && !s.isLost()
}

// isLost reports whether applied is that of a mirror that has failed since.
func (s *stream) isLost() bool {
	select {
	case <-s.lost:
		return true
	default:
		return false
	}
}

func (s *stream) catchUp(ctx context.Context, stage Stage, thorough bool) error {
	if thorough {
		s.retryNow()
		// Such a fence may need the source to be running, so it ends when the source is down.
		var cancel context.CancelCauseFunc
		ctx, cancel = context.WithCancelCause(ctx)
		defer cancel(nil)
		go func() { cancel(s.waitUntil(ctx, func() bool { return false })) }()
	}
	offset, err := s.source.Fence(ctx, thorough)
	if err != nil {
		return err
	}
	return s.waitFor(ctx, milestone{stage, offset})
}

// retryNow gives a source that is down one more attempt at once, since it may have come back during the pause.
func (s *stream) retryNow() {
	s.update(func() {
		if s.down && s.pipeline.ctx.Err() == nil {
			s.down = false
			Signal(s.retry)
		}
	})
}

func (s *stream) waitFor(ctx context.Context, m milestone) error {
	s.mu.Lock()
	if s.sees(m) {
		s.mu.Unlock()
		return nil
	}
	s.awaited = append(s.awaited, m)
	s.setWanted()
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		at := slices.Index(s.awaited, m)
		s.awaited = slices.Delete(s.awaited, at, at+1)
		s.setWanted()
	}()
	Signal(s.kick)
	return s.waitUntil(ctx, func() bool { return s.sees(m) })
}

// waitUntil calls done with the lock held.
func (s *stream) waitUntil(ctx context.Context, done func() bool) error {
	for {
		s.mu.Lock()
		finished, changed, down, err := done(), s.changed, s.down, s.err
		s.mu.Unlock()
		switch {
		case finished:
			return nil
		case down:
			return fmt.Errorf("the mirror cannot follow its source: %w", err)
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// copying reports whether any of the source's tables is being copied. If wanted is not nil, only those that it picks count.
func (s *stream) copying(wanted func(*olap.Table) bool) bool {
	return s.pipeline.mirror.IsCopying(func(t *olap.Table) bool { return t.Source == s.name && (wanted == nil || wanted(t)) })
}

func (s *stream) hasAudits() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.audits) > 0
}

func (s *stream) status() Status {
	s.mu.Lock()
	defer s.mu.Unlock()
	status := Status{Source: s.name, Applied: s.applied, Err: s.err, Copied: map[int]int64{}}
	if !s.behind.IsZero() {
		status.Lag = max(time.Since(s.behind), 0)
	}
	if periodic, is := s.source.(interface{ Overdue() time.Duration }); is {
		status.Lag = periodic.Overdue()
	}
	if watched, is := s.source.(interface{ Stale() (time.Duration, error) }); is {
		stale, err := watched.Stale()
		status.Lag, status.Err = max(status.Lag, stale), cmp.Or(status.Err, err)
	}
	for id, rows := range s.copied {
		status.Copied[id] = rows.Load()
	}
	return status
}

// Signal wakes the receiver of a channel of capacity one, without waiting.
func Signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
