package oltp

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/advisory"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/oltp/litecapture"
	"github.com/yoda-proxy/yoda/oltp/write"
	"github.com/yoda-proxy/yoda/temporal"
)

var (
	errStale  = pgerr.New(codes.SerializationFailure, "could not serialize access due to concurrent update")
	errFailed = pgerr.New(codes.InFailedSQLTransaction, "current transaction is aborted, commands ignored until end of transaction block")
)

// Settings are what the client has chosen for its transactions.
type Settings struct {
	// Snapshot is REPEATABLE READ or SERIALIZABLE: all statements read the state that the first one saw.
	Snapshot bool
	ReadOnly bool
	// WritesTemporary exempts the rows of temporary tables and sequences from ReadOnly.
	WritesTemporary bool
	// Lasting says that more statements may follow in the transaction.
	Lasting bool
	// LockTimeout bounds each wait for a lock. Zero is no bound.
	LockTimeout time.Duration
	// Replica is session_replication_role: foreign keys are not enforced, and other triggers fire.
	Replica bool
}

// Session is one client's connection, for one goroutine at a time. It is always in a transaction, which
// costs nothing until it writes or takes a snapshot. Commit and Rollback start the next.
type Session struct {
	store    *Store
	settings Settings
	locks    *advisory.Holder

	// At most one of snapshot and tx is set: what the write lock's holder reads cannot change.
	snapshot *snapshot
	tx       *writeTx
	// uses counts what needs the transaction to stay in SQLite. While there is none, pause may be set. Whoever ends it signals evicted.
	uses    int
	pause   *pause
	evicted chan struct{}
	// seat is nil unless it has been set aside. asideAt is the writer's data version of that time.
	seat    *seat
	asideAt int64
	// hadWriter is set if it may have read what others have yet to flush.
	hadWriter bool
	// mayRestart is set during an attempt that can be undone, and blocker once that must wait.
	mayRestart bool
	blocker    *seat
	// forRetry is set while snapshot is only kept for a statement that must be bound again.
	forRetry bool
	// changesAtLock is the writer's count of changed rows when the lock was taken.
	changesAtLock int64
	// vantage is that of the innermost running statement that calls routines.
	vantage *vantage
	// defining is set during a schema change.
	defining  bool
	lockState atomic.Int32
	// failed is set when a write is half done.
	failed     bool
	writes     write.Tx
	author     temporal.Author
	savepoints []savepoint
	// cursors are the open results that read from the writer.
	cursors []*cursor

	temporary temporary
	early     early

	currentValues map[pgtypes.OID]int64
	cachedValues  map[pgtypes.OID]*cachedValues
	lastSequence  pgtypes.OID
}

// NewSession starts a session. Close frees all that it holds, apart from open results.
func (s *Store) NewSession() *Session {
	session := &Session{store: s, evicted: make(chan struct{}, 1)}
	session.locks = s.advisory.NewHolder(func() bool { return session.tx != nil && session.pause == nil })
	return session
}

// Configure applies from the next statement on.
func (s *Session) Configure(settings Settings) {
	s.settings = settings
	s.endRetry()
}

func (s *Session) endRetry() {
	if s.forRetry {
		s.releaseSnapshot()
	}
}

// Catalog is what the session's next statement should be bound against.
func (s *Session) Catalog() *catalog.Catalog { return s.temporary.viewOf(s.schema().catalog) }

func (s *Session) schema() *schema {
	switch {
	case s.hasWriter():
		return s.tx.schema
	case s.snapshot != nil:
		return s.snapshot.schema
	}
	return s.store.currentSchema()
}

// Pinned reports whether the transaction has a view of its own, which no other engine can show.
func (s *Session) Pinned() bool { return s.hasWriter() || s.writes.HasWrites() || s.snapshot != nil }

// checkSnapshot fails if anything has been committed since the transaction's snapshot was taken.
func (s *Session) checkSnapshot(ctx context.Context, tx *writeTx) error {
	if s.snapshot == nil {
		return nil
	}
	then, err := litecapture.Position(ctx, s.snapshot.conn.Conn)
	if err != nil {
		return err
	}
	now, err := litecapture.Position(ctx, tx.conn.Conn)
	if err == nil && (now != then || tx.schema.catalog != s.snapshot.schema.catalog) {
		return errStale
	}
	return err
}

func (s *Session) releaseSnapshot() {
	if s.snapshot != nil {
		s.snapshot.release()
		s.snapshot, s.forRetry = nil, false
	}
}

// Sign says who has made the transaction's writes.
func (s *Session) Sign(author temporal.Author) { s.author = author }

// Settle runs the deferred checks. A transaction that has written then has the write lock until it ends, and so its place among the commits.
func (s *Session) Settle(frame *eval.Frame) error {
	switch {
	case s.failed:
		return errFailed
	case !s.hasWriter() && !s.hasWork():
		return nil
	}
	return s.Attempt(frame, func() error {
		if s.tx == nil && !s.hasWork() {
			return nil
		}
		err := s.resume(frame.Ctx)
		if err == nil {
			err = s.writer().CheckDeferred(frame)
		}
		if err == nil {
			s.writes.Pin()
		}
		return err
	})
}

// hasWork reports whether a commit needs the write lock. A new temporary table may have an ON COMMIT clause.
func (s *Session) hasWork() bool { return s.writes.HasWrites() || len(s.early.made) > 0 }

// Commit settles the transaction, and returns once it is durable. On an error it is rolled back.
func (s *Session) Commit(frame *eval.Frame) error {
	defer s.Rollback()
	if err := s.Settle(frame); err != nil {
		return err
	}
	s.use()
	defer s.leave()
	if s.tx != nil {
		if durable, err := s.commitWriter(frame.Ctx); durable || err != nil {
			return err
		}
	}
	if s.leaveSeat(); !s.hadWriter {
		return nil
	}
	return s.store.log.await(context.Background())
}

func (s *Session) commitWriter(ctx context.Context) (durable bool, err error) {
	if !s.tx.conn.InTransaction() {
		return false, errLost
	}
	if err := s.applyOnCommit(ctx); err != nil {
		return false, err
	}
	if err := s.tx.conn.runner.Enter(ctx, s.tx.schema.catalog); err != nil {
		return false, err
	}
	s.tx.author = s.author
	if err := s.tx.markCommit(s.changesAtLock); err != nil {
		return false, err
	}
	s.leaveSeat() // Those who wait for it queue for the write lock next, and need not wait for the flush.
	if err = s.tx.commit(); err == nil {
		s.early.made = nil
	}
	return s.tx.mustSync, err
}

// Rollback undoes the transaction.
func (s *Session) Rollback() {
	s.use()
	defer s.leave()
	s.unlock()
	s.releaseSnapshot()
	s.writes.Reset()
	s.savepoints, s.failed, s.hadWriter, s.author = nil, false, false, temporal.Author{}
	s.early.undoFrom(0)
	s.dropUndone()
}

// unlock undoes all writes and gives up all locks.
func (s *Session) unlock() {
	s.writes.Forget()
	if s.leaveSeat(); s.tx == nil {
		return
	}
	s.breakCursors()
	s.tx.rollback()
	s.tx = nil
	s.lockState.Store(int32(Unlocked))
}

// writer readies the transaction's write executor. It needs the lock.
func (s *Session) writer() *write.Tx {
	s.writes.Use(s.tx.conn.Conn, s.tx.conn.runner, s.tx.schema.rules, (*peers)(s), s.settings.Replica)
	return &s.writes
}

// change runs work that writes, under the lock. If it fails, the transaction cannot commit until it is undone.
func (s *Session) change(work func() error) error {
	switch {
	case s.failed:
		return errFailed
	case !s.tx.conn.InTransaction():
		return errLost
	}
	s.detachCursors()
	defer s.enter(s.newVantage())()
	done := false
	defer func() { s.failed = !done }() // Not before, since the work's routines write too.
	err := work()
	done = err == nil
	return err
}

// lockToWrite is Lock for a command that a read-only transaction refuses.
func (s *Session) lockToWrite(ctx context.Context, command string, changed ...*catalog.Relation) error {
	if err := s.CheckWritable(command, changed...); err != nil {
		return err
	}
	return s.Lock(ctx)
}

// CheckWritable fails in a read-only transaction, unless a command changes only the rows of some temporary relations.
func (s *Session) CheckWritable(command string, changed ...*catalog.Relation) error {
	onlyTemporary := len(changed) > 0 && !slices.ContainsFunc(changed, func(r *catalog.Relation) bool { return !r.IsTemporary() })
	if s.settings.ReadOnly && (!onlyTemporary || !s.settings.WritesTemporary) {
		return pgerr.New(codes.ReadOnlySQLTransaction, "cannot execute %s in a read-only transaction", command)
	}
	return nil
}
