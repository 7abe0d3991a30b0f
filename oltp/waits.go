package oltp

import (
	"context"
	"slices"
	"time"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/advisory"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/bind"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/oltp/rowlock"
)

// yieldPeriod is how often a session that lets other writers go first looks whether they have come to wait for it.
const yieldPeriod = 5 * time.Millisecond

// mostHeldBack is how long new writers wait for such a session, once the transaction that it waits for has not ended in that time.
const mostHeldBack = time.Second

// errBlocked ends a statement that is going to wait and start again. It has the one code that WHEN OTHERS does not catch.
var errBlocked = pgerr.New(codes.QueryCanceled, "canceling statement, to start it again when a lock is free")

// Restarter is a frame's session that has state of its own, which a statement may change before it is started again.
type Restarter interface {
	// Checkpoint returns a function that goes back to the present state.
	Checkpoint() (restore func())
}

// Attempt runs a statement that takes the write lock. Whoever has a row that it needs can only commit with that lock,
// so the statement is undone and the transaction set aside for the wait. Where that cannot be, it waits in place, and
// fails with 40P01 if the other comes to need the lock. Attempts nest, and it is the outermost that starts again.
func (s *Session) Attempt(frame *eval.Frame, run func() error) error {
	s.use()
	defer s.leave()
	if s.detachCursors(); s.uses > 1 {
		return run()
	}
	s.endRetry()
	for {
		mark, failed, restore := s.writes.Mark(), s.failed, func() {}
		if restarter, restarts := frame.Session.(Restarter); restarts {
			restore = restarter.Checkpoint()
		}
		s.mayRestart = !s.writes.Pinned() && s.snapshot == nil
		err := run()
		blocker := s.blocker
		if s.mayRestart, s.blocker = false, nil; blocker == nil {
			return err
		}
		restore()
		s.writes.Restore(mark)
		s.failed = failed
		s.stepAside()
		if err := s.locks.Follow(frame.Ctx, blocker.holder, blocker.freed, s.settings.LockTimeout); err != nil {
			return err
		}
	}
}

// await returns once no other session's seat is in the way.
func (s *Session) await(ctx context.Context, isInTheWay func(*seat) bool) error {
	for other := s.findSeat(isInTheWay); other != nil; other = s.findSeat(isInTheWay) {
		if s.mayRestart {
			s.blocker = other
			return errBlocked
		}
		err := s.locks.Follow(ctx, other.holder, other.freed, s.settings.LockTimeout)
		if s.settings.Snapshot && pgerr.Is(err, codes.DeadlockDetected) {
			return errStale
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (s *Session) awaitTables(ctx context.Context, tables ...*catalog.Relation) error {
	return s.await(ctx, func(other *seat) bool {
		return slices.ContainsFunc(tables, func(table *catalog.Relation) bool { return slices.Contains(other.locks.Tables, table.OID) })
	})
}

// peers is the session as write.Peers.
type peers Session

func (p *peers) Any() bool { return (*Session)(p).findSeat(func(*seat) bool { return true }) != nil }

func (p *peers) Block(lock rowlock.Lock) bool {
	return (*Session)(p).findSeat(func(other *seat) bool { return other.locks.Blocks(lock) }) != nil
}

func (p *peers) Await(ctx context.Context, lock rowlock.Lock) error {
	return (*Session)(p).await(ctx, func(other *seat) bool { return other.locks.Blocks(lock) })
}

// LockRow implements bind.RowGuard.
func (s *Session) LockRow(ctx context.Context, request bind.RowRequest) (bool, error) {
	if !s.hasWriter() { // As for the query of an INSERT that reads the mirror.
		return false, pgerr.Unsupported("a locking clause in this place")
	}
	lock := rowlock.OnRow(request.Table, request.RowID, rowlock.Strength(request.Strength-pg.LockClauseStrength_LCS_FORKEYSHARE))
	switch {
	case !(*peers)(s).Block(lock):
	case request.Policy == pg.LockWaitPolicy_LockWaitSkip:
		return false, nil
	case request.Policy == pg.LockWaitPolicy_LockWaitError:
		return false, pgerr.New(codes.LockNotAvailable, `could not obtain lock on row in relation "%s"`, s.Catalog().Relation(request.Table).Name)
	}
	if !request.Takes {
		return true, (*peers)(s).Await(ctx, lock)
	}
	return true, s.writer().LockRow(&eval.Frame{Ctx: ctx, Env: pgtypes.Canonical}, lock)
}

// LockTables is LOCK TABLE in a mode that keeps writers out.
func (s *Session) LockTables(frame *eval.Frame, tables []*catalog.Relation) error {
	return s.Attempt(frame, func() error {
		if err := s.Lock(frame.Ctx); err != nil {
			return err
		}
		return s.awaitTables(frame.Ctx, tables...)
	})
}

// Lock takes the write lock until the transaction ends. Meanwhile nobody else can change rows or the catalog.
func (s *Session) Lock(ctx context.Context) error {
	s.use()
	defer s.leave()
	// After this, a wait could end in a deadlock that Postgres would not have. A transaction of one statement can just start again.
	if !s.writes.Pinned() && s.snapshot == nil && (s.settings.Lasting || !s.mayRestart) {
		s.store.yielding.Add(1)
		defer s.store.yielding.Add(-1)
		if err := s.yield(ctx); err != nil {
			return err
		}
	}
	return s.pin(ctx)
}

func (s *Session) pin(ctx context.Context) error {
	err := s.resume(ctx)
	if err == nil {
		s.writes.Pin()
	}
	return err
}

// yield waits for the other transactions that have written, apart from those that could never end before this one goes on.
func (s *Session) yield(ctx context.Context) error {
	goesFirst := func(other *seat) bool { return other.hasWrites && !other.holder.IsHeldUp() }
	if s.findSeat(goesFirst) == nil {
		return nil
	}
	if s.detachCursors(); len(s.cursors) > 0 || s.writes.IsRunning() || s.tx != nil && s.tx.conn.runner.InCallback() {
		return nil
	}
	s.stepAside()
	ctx, cancel := s.withLockTimeout(ctx)
	defer cancel()
	s.locks.Yield(true)
	defer s.locks.Yield(false)
	s.lockState.Store(int32(Waiting))
	defer s.lockState.Store(int32(Unlocked))
	var awaited chan struct{}
	for other := s.findSeat(goesFirst); other != nil; other = s.findSeat(goesFirst) {
		if other.freed != awaited {
			awaited = other.freed
			s.store.heldBackUntil.Store(time.Now().Add(mostHeldBack).UnixNano())
		}
		select {
		case <-other.freed:
		case <-time.After(yieldPeriod):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

// resumeInTurn has a transaction that is yet to write let one that yields go first, which a stream of them would keep waiting for ever.
func (s *Session) resumeInTurn(ctx context.Context) error {
	if s.tx == nil && s.writes.Size() == 0 {
		until := s.store.heldBackUntil.Load()
		for s.store.yielding.Load() > 0 && time.Now().UnixNano() < until && ctx.Err() == nil {
			time.Sleep(leastPatience)
		}
	}
	return s.resume(ctx)
}

func (s *Session) withLockTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	if s.settings.LockTimeout > 0 {
		return context.WithTimeoutCause(ctx, s.settings.LockTimeout, advisory.ErrTimeout)
	}
	return ctx, func() {}
}
