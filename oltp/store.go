// Package oltp is the embedded transactional store: a SQLite file that behaves as a Postgres database does.
//
// One connection writes, and transactions take turns with it from their first write on. Reads use a pool of others.
package oltp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/engine/sqlite"
	"github.com/yoda-proxy/yoda/internal/pg/advisory"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/oltp/liteschema"
	"github.com/yoda-proxy/yoda/oltp/sequence"
)

// closeTimeout is how long Close waits for the write lock.
const closeTimeout = 5 * time.Second

var errClosed = pgerr.New(codes.AdminShutdown, "the database is shutting down")

// Options configure a Store.
type Options struct {
	// Path is the SQLite file. It is created if missing, and adopted if another program made it.
	Path string
	// System holds the relations of pg_catalog and the like.
	System *catalog.Catalog
	// CacheBytes is for the page caches of all connections together. Zero is 128 MB.
	CacheBytes int64
	// Logins, if set, names the users who can connect. If there are none, any name can.
	Logins func() []string
}

// Store is an open database. It is safe for concurrent use.
type Store struct {
	path      string
	file      fs.FileInfo
	logins    func() []string
	published atomic.Pointer[schema]
	readers   readerPool
	log       *writeAheadLog
	sequences *sequence.Journal
	plans     *lru.Cache[string, knownPlan]

	// lock holds a token while a transaction has writer. A channel serves its waiters in order.
	lock   chan struct{}
	writer *connection
	// paused is set while the holder of the lock does not use it. queued counts the sessions that wait for it, and watching is
	// set while a goroutine looks after them. yielding counts those that wait for all other writers.
	paused           atomic.Pointer[pause]
	queued, yielding atomic.Int32
	watching         atomic.Bool
	// heldBackUntil is when new writers stop waiting for those, in Unix nanoseconds.
	heldBackUntil atomic.Int64
	seats         seats
	advisory      advisory.Table
	// dataVersion is SQLite's count of other programs' commits, as of the last that we have dealt with.
	dataVersion int64
	outside     outside
	checkpoints checkpointer

	afterSchemaChange atomic.Pointer[func(tables int)]

	closed  chan struct{}
	closing atomic.Bool
}

// Open opens a database, adopts the tables that other programs have made in it, and starts capturing changes.
func Open(ctx context.Context, options Options) (*Store, error) {
	s := &Store{logins: options.Logins, lock: make(chan struct{}, 1), closed: make(chan struct{}), checkpoints: checkpointer{due: make(chan struct{}, 1)}}
	s.plans, _ = lru.New[string, knownPlan](maxKnownPlans) // It fails only for a size below one.
	err := s.openFiles(ctx, options.Path, cmp.Or(options.CacheBytes, defaultCacheBytes))
	if err == nil {
		err = s.load(ctx, options.System)
	}
	if err == nil {
		// A crash leaves its sessions' temporary tables behind.
		err = s.NewSession().dropSchemas(ctx, catalog.IsTempSchema)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot open %s: %w", options.Path, errors.Join(err, s.closeFiles(false)))
	}
	s.startCheckpoints()
	return s, nil
}

func (s *Store) openFiles(ctx context.Context, path string, cacheBytes int64) (err error) {
	// SQLite would let everyone read a file that it creates.
	if file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600); err == nil {
		file.Close()
	} else if !errors.Is(err, fs.ErrExist) {
		return err
	}
	if err := checkEncoding(ctx, path); err != nil {
		return err
	}
	if s.writer, err = connect(ctx, path, writerSettings, cacheBytes/2); err != nil {
		return err
	}
	// Reading the schema also creates the log file, whose name follows the path as SQLite resolved it.
	row, err := s.writer.First(ctx, `SELECT file, journal_mode, (SELECT count(*) FROM sqlite_schema)
		FROM pragma_database_list, pragma_journal_mode WHERE name = 'main'`)
	if err != nil {
		return err
	}
	if row[1].Text() != "wal" {
		return errors.New("SQLite cannot keep a write-ahead log there")
	}
	s.path, s.readers.path = row[0].Text(), row[0].Text()
	if s.file, err = os.Stat(s.path); err != nil {
		return err
	}
	s.readers.isReplaced = s.isReplaced
	s.readers.cacheBytes = cacheBytes / 2 / maxIdleReaders
	s.writer.SetBusyTimeout(busyPeriod)
	s.writer.WatchLog()
	if s.log, err = openLog(s.path + "-wal"); err != nil {
		return err
	}
	s.sequences, err = sequence.OpenJournal(s.path + "-sequences")
	return err
}

// checkEncoding refuses UTF-16, before anything is written. SQLite orders such text, and its indexes, by other bytes than Postgres.
func checkEncoding(ctx context.Context, path string) error {
	conn, err := sqlite.Open(path, sqlite.OpenReadWrite)
	if err != nil {
		return err
	}
	defer conn.Close()
	row, err := conn.First(ctx, "PRAGMA encoding")
	if err != nil || row[0].Text() == "UTF-8" {
		return err
	}
	return pgerr.New(codes.FeatureNotSupported,
		"its encoding is %s, and only UTF-8 can be served; this makes a copy in UTF-8: sqlite3 OLD.db .dump | sqlite3 NEW.db", row[0].Text())
}

func (s *Store) load(ctx context.Context, system *catalog.Catalog) error {
	s.lock <- struct{}{}
	tx := &writeTx{store: s, conn: s.writer}
	defer tx.rollback()
	if err := tx.begin(ctx); err != nil {
		return err
	}
	nothing := catalog.Empty()
	nothing.System = system
	tx.schema = &schema{catalog: nothing, cookie: -1}
	if _, err := tx.catchUp(ctx); err != nil {
		return err
	}
	tx.disturbed = false
	return tx.commit()
}

// AwaitExclusive returns once no session holds or waits for what another process on the same file would not know of: a lock of any kind.
func (s *Store) AwaitExclusive(ctx context.Context) error {
	for {
		if err := cmp.Or(s.advisory.AwaitNone(ctx), s.seats.awaitNone(ctx)); err != nil {
			return err
		}
		if err := s.acquire(ctx, nil); err != nil {
			return err
		}
		isAlone := len(s.seats.list()) == 0
		if <-s.lock; isAlone {
			return nil
		}
	}
}

// Close shuts the database down. Reads that are running can finish, and all else fails from then on.
func (s *Store) Close() error {
	if s.closing.Swap(true) {
		return nil
	}
	s.checkpoints.close()
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	saveErr := s.update(ctx, func(tx *writeTx) error {
		s.sequences.Freeze()
		tx.mustSync = true
		return tx.schema.counters.StoreExactly(ctx, tx.conn.Conn, tx.schema.catalog)
	})
	close(s.closed)
	select {
	case s.lock <- struct{}{}:
		// If the positions could not be saved, the journal still covers them.
		return s.closeFiles(saveErr == nil)
	case <-time.After(time.Second):
		return errors.New("a transaction was still open when the database was closed")
	}
}

func (s *Store) closeFiles(sequencesSaved bool) (err error) {
	s.readers.close()
	if s.sequences != nil {
		err = s.sequences.Close(sequencesSaved)
	}
	if s.log != nil {
		err = errors.Join(err, s.log.close())
	}
	if s.writer != nil {
		err = errors.Join(err, s.writer.Close())
	}
	return err
}

// Path is the absolute name of the SQLite file.
func (s *Store) Path() string { return s.path }

// Catalog returns the latest committed catalog.
func (s *Store) Catalog() *catalog.Catalog { return s.currentSchema().catalog }

// Committed signals after each durable commit. It has room for one signal, and is meant for one receiver.
func (s *Store) Committed() <-chan struct{} { return s.log.flushed }

// Durable waits until every commit that has begun is on disk. Whoever reads the file directly calls it after
// taking a snapshot, and before acting on what that shows.
func (s *Store) Durable(ctx context.Context) error { return s.log.await(ctx) }

// Maintain runs work in a write transaction of its own, which a crash may lose. It must not change users' tables.
func (s *Store) Maintain(ctx context.Context, work func(*sqlite.Conn) error) error {
	return s.update(ctx, func(tx *writeTx) error { return work(tx.conn.Conn) })
}

// MarkLoose records that another program has spelled values in these columns its own way.
func (s *Store) MarkLoose(ctx context.Context, table pgtypes.OID, columns []int16) error {
	return s.update(ctx, func(tx *writeTx) error {
		before := tx.schema.catalog
		relation := before.Relation(table)
		needsMark := func(c *catalog.Column) bool { return !c.Loose && slices.Contains(columns, c.Num) }
		if relation == nil || !slices.ContainsFunc(relation.Columns, needsMark) {
			return nil
		}
		relation = relation.Clone()
		for _, column := range relation.Columns {
			column.Loose = column.Loose || needsMark(column)
		}
		after := before.Clone()
		after.PutRelation(relation)
		tx.schema = newSchema(after, tx.schema.counters)
		return liteschema.Save(ctx, tx.conn.Conn, before, after)
	})
}

// update runs a write transaction of the store's own.
func (s *Store) update(ctx context.Context, work func(*writeTx) error) error {
	tx, err := s.beginWrite(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.rollback()
	if err := work(tx); err != nil {
		return err
	}
	return tx.commit()
}

// AfterSchemaChange has each commit that changed which tables or columns there are call pause, without the write lock, before it returns.
func (s *Store) AfterSchemaChange(pause func(tables int)) { s.afterSchemaChange.Store(&pause) }
