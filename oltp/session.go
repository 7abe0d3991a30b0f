package oltp

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/oltp/litecapture"
	"github.com/yoda-proxy/yoda/oltp/write"
	"github.com/yoda-proxy/yoda/temporal"
)

var (
	errLockTimeout = pgerr.New(codes.LockNotAvailable, "canceling statement due to lock timeout")
	errStale       = pgerr.New(codes.SerializationFailure, "could not serialize access due to concurrent update")
	errFailed      = pgerr.New(codes.InFailedSQLTransaction, "current transaction is aborted, commands ignored until end of transaction block")
)

// Settings are what the client has chosen for its transactions.
type Settings struct {
	// Snapshot is REPEATABLE READ or SERIALIZABLE: all statements read the state that the first one saw.
	Snapshot bool
	ReadOnly bool
	// LockTimeout bounds the wait for the write lock. Zero is no bound.
	LockTimeout time.Duration
	// Replica is session_replication_role: foreign keys are not enforced, and other triggers fire.
	Replica bool
}

// Session is one client's connection, for one goroutine at a time. It is always in a transaction, which
// costs nothing until it writes or takes a snapshot. Commit and Rollback start the next.
type Session struct {
	store    *Store
	settings Settings

	// At most one of snapshot and tx is set: what the write lock's holder reads cannot change.
	snapshot *snapshot
	tx       *writeTx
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
	savepoints []savepoint
	// cursors are the open results that read from the writer.
	cursors []*cursor

	temporary temporary

	currentValues map[pgtypes.OID]int64
	lastSequence  pgtypes.OID
}

// NewSession starts a session. Close frees all that it holds, apart from open results.
func (s *Store) NewSession() *Session { return &Session{store: s} }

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
	case s.tx != nil:
		return s.tx.schema
	case s.snapshot != nil:
		return s.snapshot.schema
	}
	return s.store.currentSchema()
}

// Pinned reports whether the transaction has a view of its own, which no other engine can show.
func (s *Session) Pinned() bool { return s.tx != nil || s.snapshot != nil }

// Lock takes the write lock until the transaction ends. Meanwhile nobody else can change rows or the catalog.
func (s *Session) Lock(ctx context.Context) error {
	if s.tx != nil {
		return nil
	}
	if s.endRetry(); s.settings.LockTimeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, s.settings.LockTimeout, errLockTimeout)
		defer cancel()
	}
	s.lockState.Store(int32(Waiting))
	defer s.noteLockState()
	tx, err := s.store.beginWrite(ctx)
	if err != nil {
		return err
	}
	err = s.checkSnapshot(ctx, tx)
	for depth := 0; err == nil && depth < len(s.savepoints); depth++ {
		err = tx.conn.run(savepointSQL("SAVEPOINT", depth))
	}
	if err != nil {
		tx.rollback()
		return err
	}
	s.releaseSnapshot()
	s.tx, s.changesAtLock = tx, tx.conn.TotalChanges()
	return nil
}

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
func (s *Session) Sign(author temporal.Author) {
	if s.tx != nil {
		s.tx.author = author
	}
}

// Commit runs the deferred checks, and returns once the transaction is durable. On an error it is rolled back.
func (s *Session) Commit(frame *eval.Frame) error {
	defer s.Rollback()
	switch {
	case s.failed:
		return errFailed
	case s.tx == nil:
		return nil
	}
	s.detachCursors()
	if err := s.writer().CheckDeferred(frame); err != nil {
		return err
	}
	if !s.tx.conn.InTransaction() {
		return errLost
	}
	if err := s.applyOnCommit(frame.Ctx); err != nil {
		return err
	}
	if err := s.tx.conn.runner.Enter(frame.Ctx, s.tx.schema.catalog); err != nil {
		return err
	}
	if err := s.tx.markCommit(s.changesAtLock); err != nil {
		return err
	}
	if err := s.tx.commit(); err != nil || s.tx.mustSync {
		return err
	}
	// The transaction wrote nothing, but may have read what others have yet to flush.
	return s.store.log.await(context.Background())
}

// Rollback undoes the transaction.
func (s *Session) Rollback() {
	s.unlock()
	s.releaseSnapshot()
	s.writes.Reset()
	s.savepoints, s.failed = nil, false
}

// unlock undoes all writes and gives up the write lock.
func (s *Session) unlock() {
	if s.tx == nil {
		return
	}
	s.breakCursors()
	s.tx.rollback()
	s.tx = nil
	s.noteLockState()
}

// writer readies the transaction's write executor. It needs the lock.
func (s *Session) writer() *write.Tx {
	s.writes.Use(s.tx.conn.Conn, s.tx.conn.runner, s.tx.schema.rules, s.settings.Replica)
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
func (s *Session) lockToWrite(ctx context.Context, command string) error {
	if err := s.refuseReadOnly(command); err != nil {
		return err
	}
	return s.Lock(ctx)
}

func (s *Session) refuseReadOnly(command string) error {
	if s.settings.ReadOnly {
		return pgerr.New(codes.ReadOnlySQLTransaction, "cannot execute %s in a read-only transaction", command)
	}
	return nil
}
