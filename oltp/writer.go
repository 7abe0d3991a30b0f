package oltp

import (
	"context"
	"time"

	"github.com/yoda-proxy/yoda/internal/engine/sqlite"
	"github.com/yoda-proxy/yoda/oltp/litecapture"
	"github.com/yoda-proxy/yoda/oltp/liteschema"
	"github.com/yoda-proxy/yoda/temporal"
)

// busyPeriod is how long SQLite waits for another program's lock before we look at the context again.
const busyPeriod = 20 * time.Millisecond

// writeTx is a SQLite write transaction. It holds the write lock until commit or rollback.
type writeTx struct {
	store *Store
	// conn is nil once the transaction has ended.
	conn *connection
	// schema is private to the transaction if it is not the published one.
	schema      *schema
	dataVersion int64
	// mustSync is set when the commit has to be durable.
	mustSync bool
	// disturbed is set when it follows another program's change of the schema.
	disturbed bool
	// reshaped counts the times that it has made or dropped a table, or changed its columns.
	reshaped int
	author   temporal.Author
}

// queuer is told when a wait for the write lock begins, and when it ends.
type queuer func() (dequeue func())

// beginWrite queues for the write lock, and then for any other program that is writing. enqueue may be nil.
func (s *Store) beginWrite(ctx context.Context, enqueue queuer) (*writeTx, error) {
	for {
		if err := s.acquire(ctx, enqueue); err != nil {
			return nil, err
		}
		tx := &writeTx{store: s, conn: s.writer, schema: s.published.Load()}
		err := tx.begin(ctx)
		schemaChanged := false
		if err == nil && tx.dataVersion != s.dataVersion {
			schemaChanged, err = tx.catchUp(context.WithoutCancel(ctx))
		}
		if err != nil {
			tx.rollback()
			return nil, err
		}
		if !schemaChanged {
			return tx, nil
		}
		// Readers need the new catalog, and must not wait for the caller's transaction to end.
		if err := tx.commit(); err != nil {
			return nil, err
		}
	}
}

func (s *Store) acquire(ctx context.Context, enqueue queuer) error {
	select {
	case s.lock <- struct{}{}:
		return nil
	default:
	}
	if enqueue != nil {
		defer enqueue()()
	}
	select {
	case s.lock <- struct{}{}:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-s.closed:
		return errClosed
	}
}

func (tx *writeTx) begin(ctx context.Context) error {
	if err := tx.store.checkFile(); err != nil {
		return err
	}
	err := tx.conn.run("BEGIN IMMEDIATE")
	for ; sqlite.Is(err, sqlite.Busy); err = tx.conn.run("BEGIN IMMEDIATE") {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-tx.store.closed:
			return errClosed
		case <-time.After(time.Millisecond):
		}
	}
	if err != nil {
		return err
	}
	tx.dataVersion, err = tx.conn.number("PRAGMA data_version")
	return err
}

// catchUp deals with what other programs have committed.
func (tx *writeTx) catchUp(ctx context.Context) (schemaChanged bool, err error) {
	cookie, err := tx.conn.schemaCookie()
	if err != nil {
		return false, err
	}
	if tx.disturbed = cookie != tx.schema.cookie; tx.disturbed {
		tx.store.outside.dataVersion = tx.dataVersion
		err = tx.reload(ctx)
	} else {
		err = tx.noticeUnlogged(ctx)
	}
	if err == nil {
		err = litecapture.Begin(ctx, tx.conn.Conn)
	}
	if err == nil && tx.disturbed {
		err = tx.reconcile(ctx)
	}
	if err == nil {
		err = tx.conn.runner.Enter(ctx, tx.schema.catalog)
	}
	if err != nil {
		return false, err
	}
	return tx.disturbed, tx.schema.counters.PassForeignRows(ctx, tx.conn.Conn, tx.schema.catalog)
}

func (tx *writeTx) reconcile(ctx context.Context) error {
	conn, changes := tx.conn.Conn, tx.conn.TotalChanges()
	cat, changed, err := liteschema.Reconcile(ctx, conn, tx.schema.catalog)
	if err != nil {
		return err
	}
	for _, change := range changed {
		if change.Before == nil {
			continue // Verify captures the new ones all at once.
		}
		if err := litecapture.TableChanged(ctx, conn, change.Before, change.After, true); err != nil {
			return err
		}
	}
	if cat, err = liteschema.Complete(ctx, conn, cat); err != nil {
		return err
	}
	if err := litecapture.Verify(ctx, conn, cat); err != nil {
		return err
	}
	tx.schema = newSchema(cat, tx.schema.counters)
	return tx.markCommit(changes)
}

// markCommit ends a transaction in the change log, if any row was written since TotalChanges gave changes.
func (tx *writeTx) markCommit(changes int64) error {
	if tx.conn.TotalChanges() == changes {
		return nil
	}
	tx.mustSync = true
	return litecapture.Commit(context.Background(), tx.conn.Conn, time.Now(), tx.author)
}

// commit ends the transaction, whether or not it succeeds.
func (tx *writeTx) commit() error {
	err := tx.commitAndFlush()
	if pause := tx.store.afterSchemaChange.Load(); pause != nil && err == nil && tx.reshaped > 0 {
		(*pause)(tx.reshaped)
	}
	return err
}

func (tx *writeTx) commitAndFlush() error {
	s := tx.store
	defer tx.rollback()
	sequencesStored, err := s.sequences.Store(context.Background(), tx.conn.Conn)
	if err != nil {
		return err
	}
	previous := s.published.Load()
	if tx.schema != previous {
		if err := tx.publish(); err != nil {
			return err
		}
		defer close(tx.schema.settled)
	}
	var number int64
	if commit := func() error { return tx.conn.run("COMMIT") }; tx.mustSync {
		number, err = s.log.append(commit)
	} else {
		err = commit()
	}
	if err == nil {
		s.dataVersion = tx.dataVersion
		s.checkpoints.observe(tx.conn.LogFrames())
		sequencesStored()
		if tx.disturbed {
			s.outside.disturbances.Add(1)
		}
	} else {
		s.published.Store(previous)
	}
	tx.rollback()
	if flushErr := s.log.flush(number); err == nil {
		err = flushErr
	}
	return err
}

func (tx *writeTx) publish() error {
	counters, err := tx.schema.counters.Prune(context.Background(), tx.conn.Conn, tx.schema.catalog)
	if err != nil {
		return err
	}
	next := tx.schema.with(counters)
	if next.cookie, err = tx.conn.schemaCookie(); err != nil {
		return err
	}
	for _, def := range next.catalog.Types() {
		def.CommitLabels()
	}
	next.settled = make(chan struct{})
	tx.schema, tx.mustSync = next, true
	tx.store.published.Store(next)
	return nil
}

// rollback undoes whatever has not been committed, and frees the lock. It may be called more than once.
func (tx *writeTx) rollback() {
	if tx.conn == nil {
		return
	}
	if tx.conn.InTransaction() {
		// Should even this fail, the next BEGIN fails too, so nothing can commit the remains.
		_ = tx.conn.run("ROLLBACK")
	}
	tx.conn = nil
	<-tx.store.lock
}
