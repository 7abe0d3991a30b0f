package proxytest

import (
	"context"
	"testing"

	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
)

// FavourTheMirror makes a Postgres database's planner price scans so high that `auto` keeps them on the mirror, although
// Postgres is faster on a test's few rows. It applies to later connections.
func FavourTheMirror(t testing.TB, url string) {
	t.Helper()
	conn := pgtest.Connect(t, url)
	defer conn.Close(context.Background())
	pgtest.Exec(t, conn, `DO $$BEGIN
		EXECUTE format('ALTER DATABASE %1$I SET cpu_tuple_cost = 1000; ALTER DATABASE %1$I SET jit = off', current_database()); END$$`)
}
