package oltp

import (
	"context"
	"time"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/oltp/write"
)

// SQLite has one writer. A transaction that pauses while another wants it is set aside: SQLite rolls it back, its seat keeps
// others from its rows, and its journal is replayed when it goes on.

const (
	// A pause is tolerated for leastPatience and a few times what a replay would cost, so that replays take a bounded share of the time.
	leastPatience, patiencePerEntry = time.Millisecond, 40 * time.Microsecond
)

// pause is a time in which a session has the write lock and does not use it. Whoever takes it out of Store.paused has the lock.
type pause struct {
	session *Session
	until   time.Time
}

// use keeps the transaction as it is, in SQLite or set aside, until leave. Uses nest.
func (s *Session) use() {
	if s.uses++; s.pause == nil {
		return
	}
	if !s.store.paused.CompareAndSwap(s.pause, nil) {
		<-s.evicted
		s.forgetWriter()
	}
	s.pause = nil
}

func (s *Session) leave() {
	if s.uses--; s.uses > 0 || s.tx == nil || s.failed || s.writes.Pinned() || !s.tx.conn.InTransaction() {
		return
	}
	s.pause = &pause{session: s, until: time.Now().Add(leastPatience + time.Duration(s.writes.Size())*patiencePerEntry)}
	s.store.paused.Store(s.pause)
}

// hasWriter needs no use, and is then only true of a moment ago.
func (s *Session) hasWriter() bool {
	return s.tx != nil && (s.pause == nil || s.store.paused.Load() == s.pause)
}

// enqueue counts a session that waits for the write lock, and sees to it that pauses end meanwhile.
func (s *Store) enqueue() {
	s.queued.Add(1)
	if s.evict(); s.watching.CompareAndSwap(false, true) {
		go s.watchPauses()
	}
}

func (s *Store) watchPauses() {
	for {
		for s.queued.Load() > 0 {
			time.Sleep(leastPatience)
			s.evict()
		}
		if s.watching.Store(false); s.queued.Load() == 0 || !s.watching.CompareAndSwap(false, true) {
			return
		}
	}
}

// evict sets the writer's transaction aside, if it has paused for too long.
func (s *Store) evict() {
	p := s.paused.Load()
	if p == nil || s.queued.Load() == 0 {
		return
	}
	if time.Now().After(p.until) && s.paused.CompareAndSwap(p, nil) {
		p.session.vacate()
		p.session.evicted <- struct{}{}
	}
}

// vacate touches nothing that a paused session reads.
func (s *Session) vacate() {
	s.takeSeat(false)
	s.asideAt = s.tx.dataVersion
	s.lockState.Store(int32(Unlocked))
	s.tx.rollback()
}

func (s *Session) forgetWriter() {
	s.tx = nil
	for i := range s.savepoints {
		s.savepoints[i].schema = nil
	}
}

// stepAside gives the write lock up, if the session has it, and keeps the transaction.
func (s *Session) stepAside() {
	if s.tx != nil {
		s.breakCursors()
		s.vacate()
		s.forgetWriter()
	}
}

// resume takes the write lock, and has SQLite show the transaction. It needs a use.
func (s *Session) resume(ctx context.Context) error {
	if s.tx != nil {
		return nil
	}
	s.endRetry()
	tx, err := s.takeWriter(ctx)
	if err != nil {
		return err
	}
	s.tx, s.changesAtLock, s.hadWriter = tx, tx.conn.TotalChanges(), true
	if err = s.checkSnapshot(ctx, tx); err == nil {
		err = s.replay(context.WithoutCancel(ctx))
	}
	if err != nil {
		tx.rollback()
		s.forgetWriter()
		return err
	}
	s.lockState.Store(int32(Locked))
	if s.releaseSnapshot(); s.settings.Snapshot {
		s.writes.Pin() // Others' commits would show.
	}
	return nil
}

func (s *Session) takeWriter(ctx context.Context) (*writeTx, error) {
	ctx, cancel := s.withLockTimeout(ctx)
	defer cancel()
	s.lockState.Store(int32(Waiting))
	defer s.lockState.Store(int32(Unlocked))
	return s.store.beginWrite(ctx, func() (dequeue func()) {
		s.locks.NeedsWriter(true)
		s.store.enqueue()
		return func() {
			s.store.queued.Add(-1)
			s.locks.NeedsWriter(false)
		}
	})
}

// replay also makes the savepoints, each in its place.
func (s *Session) replay(ctx context.Context) error {
	if s.writes.Size() == 0 && len(s.savepoints) == 0 {
		return nil
	}
	marks := make([]write.Mark, len(s.savepoints))
	for depth, point := range s.savepoints {
		marks[depth] = point.writes
	}
	return s.writer().Replay(&eval.Frame{Ctx: ctx, Env: pgtypes.Canonical}, s.asideAt != s.tx.dataVersion, marks, func(depth int) error {
		if point := &s.savepoints[depth]; point.writes.HasWrites() {
			point.schema, point.changes = s.tx.schema, s.tx.conn.TotalChanges()
		}
		return s.tx.conn.run(savepointSQL("SAVEPOINT", depth))
	})
}
