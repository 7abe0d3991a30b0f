package yoda_test

import (
	"database/sql"
	"errors"
	"net"
	"strings"
	"testing"

	"github.com/yoda-proxy/yoda"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
)

func open(t *testing.T, dir string) *yoda.DB {
	t.Helper()
	db, err := yoda.Open(yoda.Config{DataDir: dir})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	return db
}

func TestServeSharesTheDatabaseUntilClose(t *testing.T) {
	db := open(t, t.TempDir())
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	served := make(chan error)
	go func() { served <- db.Serve(listener) }()

	tx, err := db.Begin(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	if _, err := tx.Exec("CREATE TABLE t (n int); INSERT INTO t VALUES (1), (2)"); err != nil {
		t.Fatal(err)
	}
	if err := tx.Commit(); err != nil {
		t.Fatal(err)
	}
	client := pgtest.Connect(t, "postgres://anyone@"+listener.Addr().String()+"/anything")
	if sum := pgtest.Exec(t, client, "SELECT sum(n) FROM t")[0][0]; sum != "3" {
		t.Errorf("sum = %s, want 3", sum)
	}
	if err := errors.Join(db.Close(), <-served); err != nil {
		t.Error(err)
	}
}

func TestErrorsHaveASQLState(t *testing.T) {
	_, err := open(t, t.TempDir()).Exec(t.Context(), "SELECT * FROM missing")
	var state interface{ SQLState() string }
	if !errors.As(err, &state) || state.SQLState() != "42P01" {
		t.Errorf("got %v, want 42P01", err)
	}
}

func TestOpenRefusesStateThatIsInUse(t *testing.T) {
	dir := t.TempDir()
	first := open(t, dir)
	if _, err := yoda.Open(yoda.Config{DataDir: dir}); err == nil || !strings.Contains(err.Error(), "in use") {
		t.Errorf("got %v, want a refusal", err)
	}
	if err := first.Close(); err != nil {
		t.Fatal(err)
	}
	open(t, dir)
}

// SQLite enforces a heap limit only while it counts memory, which a global setting can turn off.
func TestTheProgramsOwnSQLiteKeepsItsConfiguration(t *testing.T) {
	if err := open(t, t.TempDir()).Close(); err != nil {
		t.Fatal(err)
	}
	own, err := sql.Open("sqlite3", ":memory:")
	if err != nil {
		t.Fatal(err)
	}
	defer own.Close()
	if _, err := own.Exec("PRAGMA hard_heap_limit = 500000000"); err != nil {
		t.Fatal(err)
	}
	if _, err := own.Exec("SELECT length(randomblob(600000000))"); err == nil || !strings.Contains(err.Error(), "out of memory") {
		t.Errorf("an allocation past the heap limit gave %v", err)
	}
}
