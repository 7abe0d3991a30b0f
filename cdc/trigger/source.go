// Package trigger follows the embedded store by the change log that its triggers write.
package trigger

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/yoda-proxy/yoda/cdc"

	"github.com/yoda-proxy/yoda/internal/engine/sqlite"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/oltp/litecapture"
)

const (
	// logInterval is how often the log is read when nobody waits. Other programs' commits cannot be noticed otherwise.
	logInterval = 200 * time.Millisecond
	// pruneRecords is how much is pruned in one transaction, during which writers wait.
	pruneRecords = 20_000
	// markPatience is how long a thorough fence waits for the write lock to mark columns as loose.
	markPatience = time.Second
)

// Store is the embedded store, whose change log is kept by litecapture.
type Store interface {
	Path() string
	// Refresh adopts the schema changes of other programs.
	Refresh(ctx context.Context) error
	// Disturbances counts the times that rows may have changed without the log telling, and gives the schema_version that the log knows.
	Disturbances() (count uint64, schemaVersion int64)
	// LogPosition is where the log ends now.
	LogPosition(ctx context.Context) (uint64, error)
	// Durable waits until every commit that can be seen would survive a crash.
	Durable(ctx context.Context) error
	// Maintain runs a small write transaction.
	Maintain(ctx context.Context, work func(*sqlite.Conn) error) error
	// Compact is Maintain, after which it writes the file again without the traces of deleted rows.
	Compact(ctx context.Context, first func(*sqlite.Conn) error) error
	// MarkLoose records that columns hold values in other programs' spellings.
	MarkLoose(ctx context.Context, table pgtypes.OID, columns []int16) error
}

// source follows the change log of the embedded store.
type source struct {
	store Store
	loose *looseColumns
	// wake asks for the log to be read now. A channel sent to thorough is closed once that is done and copies have begun.
	wake     chan struct{}
	thorough chan chan struct{}
	read     atomic.Uint64
	// settled counts the store's disturbances after which the mirror has been put right.
	settled atomic.Uint64
	// loaded is the schema_version as of the last pass.
	loaded atomic.Int64
	// These belong to the current run, but outlive it. passed are the thorough fences being served.
	passed  []chan struct{}
	retries map[pgtypes.OID]*retry
}

// New returns the source of the embedded store's tables.
func New(store Store) cdc.Source {
	return &source{
		store: store, loose: newLooseColumns(), wake: make(chan struct{}, 1), thorough: make(chan chan struct{}),
		retries: map[pgtypes.OID]*retry{},
	}
}

func (s *source) connect() (*sqlite.Conn, error) {
	return sqlite.Open(s.store.Path(), sqlite.OpenReadOnly)
}

// Fence implements Source.
func (s *source) Fence(ctx context.Context, thorough bool) (uint64, error) {
	if err := s.store.Refresh(ctx); err != nil {
		return 0, err
	}
	// After a schema change, a second connection would have to load all of SQLite's schema only to find the log's end.
	if count, schemaVersion := s.store.Disturbances(); thorough || count != s.settled.Load() || schemaVersion != s.loaded.Load() {
		if err := s.awaitPass(ctx); err != nil {
			return 0, err
		}
		return s.read.Load(), nil
	}
	position, err := s.store.LogPosition(ctx)
	if position > s.read.Load() {
		cdc.Signal(s.wake)
	}
	return position, err
}

func (s *source) awaitPass(ctx context.Context) error {
	passed := make(chan struct{})
	select {
	case s.thorough <- passed:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	select {
	case <-passed:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	// If a client's transaction holds the write lock, the marking is left to keepHouse.
	brief, cancel := context.WithTimeout(ctx, markPatience)
	defer cancel()
	if err := s.loose.mark(brief, s.store); brief.Err() == nil {
		return err
	}
	return ctx.Err()
}

// Run implements Source.
func (s *source) Run(ctx context.Context, feed *cdc.Feed) error {
	ctx, cancel := context.WithCancelCause(ctx)
	r := &run{source: s, feed: feed, copied: make(chan copyResult)}
	r.helpers.Go(func() { cancel(s.keepHouse(ctx, feed)) })
	cancel(r.follow(ctx))
	r.helpers.Wait()
	if r.conn != nil {
		return errors.Join(context.Cause(ctx), r.conn.Close())
	}
	return context.Cause(ctx)
}

// keepHouse does what needs the write lock, for which reading the log must never wait.
func (s *source) keepHouse(ctx context.Context, feed *cdc.Feed) error {
	for {
		var durable cdc.Position
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-s.loose.found:
		case durable = <-feed.DurablePositions():
		}
		err := s.loose.mark(ctx, s.store)
		for more := durable.Offset > 0; more && err == nil; {
			err = s.store.Maintain(ctx, func(conn *sqlite.Conn) (err error) {
				more, err = prune(context.WithoutCancel(ctx), conn, durable)
				return err
			})
		}
		if err != nil && ctx.Err() == nil {
			feed.Logger().Warn("the change log could not be pruned for now", "error", err)
		}
		// Each pruning is a commit, so strong reads must not cause one each.
		select {
		case <-ctx.Done():
		case <-time.After(logInterval):
		}
	}
}

// Scrub implements cdc.Scrubber.
func (s *source) Scrub(ctx context.Context, durable cdc.Position) error {
	return s.store.Compact(ctx, func(conn *sqlite.Conn) error {
		if has, err := logHas(ctx, conn, durable); !has {
			return err
		}
		return litecapture.Erase(ctx, conn, int64(durable.Offset))
	})
}

func prune(ctx context.Context, conn *sqlite.Conn, durable cdc.Position) (more bool, err error) {
	if has, err := logHas(ctx, conn, durable); !has {
		return false, err
	}
	return litecapture.Prune(ctx, conn, int64(durable.Offset), pruneRecords)
}

// logHas is false once the log has been pruned past a position, or replaced by another.
func logHas(ctx context.Context, conn *sqlite.Conn, position cdc.Position) (bool, error) {
	stamp, err := litecapture.Stamp(ctx, conn, int64(position.Offset))
	return stamp != "" && stamp == position.Detail, err
}
