// Package duck is the connection to DuckDB, in this process or a child. It moves Postgres values in and out by whole chunks.
package duck

import (
	"cmp"
	"context"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/yoda-proxy/yoda/internal/engine/duck/driver"

	"github.com/yoda-proxy/yoda/internal/engine/duck/native"
)

// Options say where a database lives and what it may use.
type Options struct {
	// Path is the database file, or empty to keep the data in memory.
	Path string
	// TempDir takes what does not fit in memory. If it is empty, DuckDB puts it beside Path.
	TempDir string
	// MemoryLimit is in bytes. Zero, for it and for Threads, is DuckDB's choice.
	MemoryLimit int64
	Threads     int
	// AllowedDirs are the only other places where SQL can read and write files.
	AllowedDirs []string
	// Engine is where DuckDB runs. If it is nil, that is this process.
	Engine driver.Engine
	// Pool, if it is set, takes the place of MemoryLimit.
	Pool *Pool
}

// DB is an open database. It is safe for concurrent use.
type DB struct {
	handle driver.Database
	pool   *Pool

	// gate is held for reading around every call into DuckDB, and for writing by Close.
	gate      sync.RWMutex
	alive     context.Context
	fail      context.CancelCauseFunc
	handlesMu sync.Mutex
	handles   map[handle]struct{}
	closeOnce sync.Once
}

// lockPatience is how long a file may stay locked by a process that has just been killed.
const lockPatience = 2 * time.Second

// Open opens or creates a database, and locks its settings.
func Open(options Options) (*DB, error) {
	if options.Pool != nil {
		options.MemoryLimit = options.Pool.newcomersShare()
	}
	engine := cmp.Or[driver.Engine](options.Engine, native.Engine{})
	opened, err := engine.Open(options.Path, options.settings())
	for deadline := time.Now().Add(lockPatience); isLocked(err) && time.Now().Before(deadline); {
		time.Sleep(20 * time.Millisecond)
		opened, err = engine.Open(options.Path, options.settings())
	}
	if err != nil {
		return nil, openError(err)
	}
	db := &DB{handle: opened, handles: map[handle]struct{}{}}
	db.alive, db.fail = context.WithCancelCause(context.Background())
	go db.watchProcess()
	if err := db.lockDown(options.AllowedDirs); err != nil {
		db.Close()
		return nil, err
	}
	if db.pool = options.Pool; db.pool != nil {
		db.pool.join(db, options.MemoryLimit)
	}
	return db, nil
}

func (o Options) settings() map[string]string {
	settings := map[string]string{
		"autoinstall_known_extensions": "false",
		"autoload_known_extensions":    "false",
		"default_null_order":           "nulls_last_on_asc_first_on_desc",
		// A transaction's snapshot is taken by BEGIN, not by its first read.
		"immediate_transaction_mode": "true",
	}
	if o.Path != "" {
		settings["storage_compatibility_version"] = "latest"
	}
	if o.TempDir != "" {
		settings["temp_directory"] = o.TempDir
	}
	if o.MemoryLimit > 0 {
		settings["memory_limit"] = strconv.FormatInt(o.MemoryLimit, 10) + "B"
	}
	if o.Threads > 0 {
		settings["threads"] = strconv.Itoa(o.Threads)
	}
	return settings
}

// lockDown is a second fence: no client's text is meant to reach DuckDB in the first place.
func (db *DB) lockDown(allowedDirs []string) error {
	conn, err := db.Connect()
	if err != nil {
		return err
	}
	defer conn.Close()
	quoted := make([]string, len(allowedDirs))
	for i, dir := range allowedDirs {
		quoted[i] = Quote(dir)
	}
	return conn.Exec(context.Background(), "SET GLOBAL TimeZone = 'UTC'; SET allowed_directories = ["+strings.Join(quoted, ", ")+
		"]; SET allowed_configs = ['memory_limit']; SET enable_external_access = false; SET lock_configuration = true")
}

// Conn is a connection. It runs one statement at a time, for one goroutine at a time.
type Conn struct {
	db      *DB
	session driver.Session
	// begun is set between the statements BEGIN and COMMIT or ROLLBACK.
	begun bool
}

// Connect opens a connection.
func (db *DB) Connect() (*Conn, error) {
	conn := &Conn{db: db}
	err := db.use(context.Background(), func() (err error) {
		if conn.session, err = db.handle.Connect(); err == nil {
			db.track(conn)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return conn, nil
}

// DB returns the connection's database.
func (c *Conn) DB() *DB { return c.db }

// InTransaction reports whether Exec has run a lone BEGIN, and no lone COMMIT or ROLLBACK since.
func (c *Conn) InTransaction() bool { return c.begun }

// Close rolls back any open transaction and frees the connection.
func (c *Conn) Close() { c.db.release(c) }

func (c *Conn) free() { c.session.Close() }

// Exec runs statements and discards their results.
func (c *Conn) Exec(ctx context.Context, sql string) error {
	_, err := c.Change(ctx, sql)
	return err
}

// Change runs statements, and returns how many rows the last one inserted, updated or deleted.
func (c *Conn) Change(ctx context.Context, sql string) (rows int64, err error) {
	if err := ctx.Err(); err != nil {
		return 0, err
	}
	defer c.interruptOn(ctx)()
	err = c.db.use(ctx, func() (err error) {
		rows, err = c.session.Exec(sql)
		return err
	})
	c.begun = (c.begun || sql == "BEGIN" && err == nil) && sql != "COMMIT" && sql != "ROLLBACK"
	return rows, err
}

// interruptOn interrupts the connection when ctx ends. Once stop has returned, no interrupt is under way.
func (c *Conn) interruptOn(ctx context.Context) (stop func()) {
	if ctx.Done() == nil {
		return func() {}
	}
	stopped, finished := make(chan struct{}), make(chan struct{})
	unregister := context.AfterFunc(ctx, func() {
		defer close(finished)
		// DuckDB forgets an interrupt when a statement starts, so one alone could be missed.
		for {
			c.interrupt()
			select {
			case <-stopped:
				return
			case <-time.After(10 * time.Millisecond):
			}
		}
	})
	return func() {
		if !unregister() {
			close(stopped)
			<-finished
		}
	}
}
