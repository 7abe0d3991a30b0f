// Package yoda embeds yoda-proxy in a Go program: a Postgres-compatible database that writes to SQLite, or to
// an upstream Postgres, and answers analytical and historical queries from a DuckDB mirror.
package yoda

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"net"

	"github.com/jackc/pgx/v5/stdlib"

	"github.com/yoda-proxy/yoda/internal/server/config"
	"github.com/yoda-proxy/yoda/internal/server/instance"
)

// SyncMode says what the mirror keeps.
type SyncMode string

// The sync modes.
const (
	// Temporal keeps every version of every row.
	Temporal SyncMode = config.Temporal
	// Destructive keeps current rows only.
	Destructive SyncMode = config.Destructive
)

// Config says what to open. Every field is optional, and those that are set win over File.
type Config struct {
	// File is a configuration file in the form of htap.toml.
	File string
	// DataDir holds all state. The default is SQLitePath + ".yoda" if that is set, else "yoda-data".
	DataDir string
	// SQLitePath is the SQLite file. One that exists is adopted with its rows.
	SQLitePath string
	// Upstream is the connection string of a Postgres that takes the writes in place of SQLite.
	Upstream string
	// SyncMode defaults to what DataDir remembers, and for a new one to Destructive.
	SyncMode SyncMode
	// Logger defaults to slog.Default().
	Logger *slog.Logger
}

// DB is an open database. It is safe for concurrent use.
//
// Statements are Postgres's SQL, with $1 for parameters. An error from one has a method SQLState() string.
type DB struct {
	instance *instance.Instance
	pool     *sql.DB
}

// Open opens a database, creating it if need be. Only one process can have it open.
func Open(c Config) (*DB, error) {
	settings := &config.Config{}
	var err error
	if c.File != "" {
		if settings, err = config.Load(c.File); err != nil {
			return nil, err
		}
	}
	overrides := config.Overrides{DataDir: c.DataDir, SQLitePath: c.SQLitePath, Upstream: c.Upstream, SyncMode: string(c.SyncMode)}
	if err = settings.Complete(overrides); err != nil {
		return nil, err
	}
	in, err := instance.Open(context.Background(), settings, instance.Options{Logger: cmp.Or(c.Logger, slog.Default())})
	if err != nil {
		return nil, err
	}
	owner, err := instance.OwnerConfig(in.Dial)
	if err == nil {
		err = in.ServeControl()
	}
	if err != nil {
		return nil, errors.Join(err, in.Close())
	}
	return &DB{instance: in, pool: stdlib.OpenDB(*owner)}, nil
}

// Exec runs a statement that returns no rows. Without arguments it may be several, in one transaction.
func (db *DB) Exec(ctx context.Context, statement string, args ...any) (sql.Result, error) {
	return db.pool.ExecContext(ctx, statement, args...)
}

// Query runs a statement and streams its rows. The caller must close them.
func (db *DB) Query(ctx context.Context, statement string, args ...any) (*sql.Rows, error) {
	return db.pool.QueryContext(ctx, statement, args...)
}

// Begin starts a transaction. Exec and Query use any of several connections, so this is also the place for SET LOCAL.
func (db *DB) Begin(ctx context.Context) (*sql.Tx, error) { return db.pool.BeginTx(ctx, nil) }

// Sync returns once the mirror has everything that was committed before the call.
func (db *DB) Sync(ctx context.Context) error {
	_, err := db.Exec(ctx, "SELECT yoda.sync()")
	return err
}

// Serve accepts Postgres clients until Close, and then returns nil. It closes the listener.
func (db *DB) Serve(listener net.Listener) error { return db.instance.Serve(listener) }

// Close ends all connections and closes the database.
func (db *DB) Close() error { return errors.Join(db.pool.Close(), db.instance.Close()) }
