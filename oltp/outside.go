package oltp

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"sync/atomic"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/engine/sqlite"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/oltp/litecapture"
	"github.com/yoda-proxy/yoda/oltp/liteschema"
)

// outside is what is known of other programs' doings. But for disturbances, it belongs to the holder of the write lock.
type outside struct {
	// dataVersion and logEnd are as of the last of their commits that was noticed.
	dataVersion, logEnd int64
	disturbances        atomic.Uint64
}

// Disturbances counts the times that another program may have changed rows without the change log telling: it changed the
// schema, restored a backup, or committed and logged nothing. The log's definitions fit the file at that schema_version.
func (s *Store) Disturbances() (count uint64, schemaVersion int64) {
	return s.outside.disturbances.Load(), s.currentSchema().cookie
}

// Disturb counts a disturbance that the store could not see itself.
func (s *Store) Disturb() { s.outside.disturbances.Add(1) }

// Refresh follows what other programs have done to the file. It waits for no lock unless they have changed the schema.
func (s *Store) Refresh(ctx context.Context) error {
	snapshot, err := s.openSnapshot(ctx)
	if err != nil {
		return err
	}
	snapshot.release()
	select {
	case s.lock <- struct{}{}:
	default:
		return nil // Whoever holds it looks as its transaction begins.
	}
	tx := &writeTx{store: s, conn: s.writer}
	defer tx.rollback()
	if err := s.checkFile(); err != nil {
		return err
	}
	if err := tx.conn.run("BEGIN"); err != nil {
		return err
	}
	if tx.dataVersion, err = tx.conn.number("PRAGMA data_version"); err != nil {
		return err
	}
	return tx.noticeUnlogged(context.WithoutCancel(ctx))
}

// LogPosition returns where the change log ends. Outside a snapshot, SQLite would load its schema again and again while that keeps changing.
func (s *Store) LogPosition(ctx context.Context) (uint64, error) {
	view, err := s.openSnapshot(ctx)
	if err != nil {
		return 0, err
	}
	defer view.release()
	position, err := litecapture.Position(ctx, view.conn.Conn)
	return uint64(position), err
}

// noticeUnlogged counts another program's commit that left the log as it was, as one does that has triggers turned off.
func (tx *writeTx) noticeUnlogged(ctx context.Context) error {
	seen := &tx.store.outside
	if tx.dataVersion == seen.dataVersion {
		return nil
	}
	end, isForeign, err := litecapture.End(ctx, tx.conn.Conn)
	if err != nil {
		return err
	}
	if !isForeign || end == seen.logEnd {
		seen.disturbances.Add(1)
	}
	seen.dataVersion, seen.logEnd = tx.dataVersion, end
	return nil
}

// reload reads the store's own tables, and makes those that are missing. Restoring a backup onto the file replaces them too.
func (tx *writeTx) reload(ctx context.Context) error {
	conn, known := tx.conn.Conn, tx.schema
	cat, err := liteschema.Load(ctx, conn, known.catalog.System)
	if err != nil {
		return err
	}
	cat.NextOID = max(cat.NextOID, known.catalog.NextOID)
	counters, err := tx.store.sequences.Load(ctx, conn, known.counters)
	if err != nil {
		return err
	}
	tx.schema = newSchema(cat, counters)
	return litecapture.Install(ctx, conn)
}

var errReplaced = pgerr.New(codes.Io, "the SQLite file has been moved, removed or replaced by another while it was open").
	WithHint("Restart the server. To put a backup in place while it runs, use sqlite3's .restore.")

// isReplaced reports whether the path no longer leads to the file that the store has open.
func (s *Store) isReplaced() bool {
	now, err := os.Stat(s.path)
	return errors.Is(err, fs.ErrNotExist) || err == nil && !os.SameFile(now, s.file)
}

// checkFile stops the store for good once its file is replaced, since commits would go where nobody finds them.
// It needs the write lock, outside a transaction.
func (s *Store) checkFile() error {
	if err := s.log.err(); err != nil || !s.isReplaced() {
		return err
	}
	s.log.failure.Store(errReplaced)
	// SQLite finds the log by its name, so what stayed in it would be applied to the other file.
	return errors.Join(errReplaced, s.emptyLog())
}

// emptyLog moves all of the write-ahead log into the database. It needs the write lock, and waits a while for readers.
func (s *Store) emptyLog() error {
	s.writer.SetBusyTimeout(closeTimeout)
	defer s.writer.SetBusyTimeout(busyPeriod)
	busy, err := s.writer.number("PRAGMA wal_checkpoint(TRUNCATE)")
	if err == nil && busy != 0 {
		return errInTheWay
	}
	return err
}

// Release takes the catalog, the sequences and the change log out of a file that no store has open, and leaves the tables
// to other programs. It lists the indexes that they could not have kept up, and that are gone too.
func Release(ctx context.Context, path string, system *catalog.Catalog) (lost []string, err error) {
	conn, err := sqlite.Open(path, sqlite.OpenReadWrite)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, conn.Close()) }()
	if err := conn.Exec(ctx, "PRAGMA synchronous = FULL; BEGIN IMMEDIATE"); err != nil {
		return nil, err
	}
	cat, err := liteschema.Load(ctx, conn, system)
	if err == nil {
		lost, err = liteschema.Release(ctx, conn, cat)
	}
	if err != nil {
		return nil, err
	}
	return lost, conn.Exec(ctx, "COMMIT")
}
