package conformance

import (
	"errors"
	"net/url"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/internal/testkit/proxytest"
)

// inDatabase returns the URL of another database of the same server.
func inDatabase(t *testing.T, server, name string) string {
	address, err := url.Parse(server)
	if err != nil {
		t.Fatal(err)
	}
	address.Path = "/" + name
	return address.String()
}

func TestTestRunnersMakeAndDropDatabases(t *testing.T) {
	onBoth(t, func(t *testing.T, server string) {
		admin := pgtest.Connect(t, server)
		wantAnswer(t, admin, "DROP DATABASE IF EXISTS pattern", "DROP DATABASE[]")
		wantAnswer(t, admin, "CREATE DATABASE pattern ENCODING 'UTF8' TEMPLATE template0", "CREATE DATABASE[]")
		pattern := pgtest.Connect(t, inDatabase(t, server, "pattern"))
		pgtest.Exec(t, pattern, "CREATE TABLE note (id serial PRIMARY KEY, body text); INSERT INTO note (body) VALUES ('seed')")
		_ = pattern.Close(t.Context())
		for sql, want := range map[string]string{
			"CREATE DATABASE pattern": "42P04", "CREATE DATABASE x TEMPLATE absent": "3D000", "DROP DATABASE absent": "3D000",
			"SELECT 1; CREATE DATABASE x": "25001", "TABLE note": "42P01", `CREATE DATABASE "../Run 1" TEMPLATE pattern`: "CREATE DATABASE[]",
		} {
			wantAnswer(t, admin, sql, want)
		}
		run := pgtest.Connect(t, inDatabase(t, server, "../Run 1"))
		wantAnswer(t, run, "INSERT INTO note (body) VALUES ('own'); SELECT body, current_database() FROM note ORDER BY id", `SELECT 2[["seed" "../Run 1"] ["own" "../Run 1"]]`)
		wantAnswer(t, run, `DROP DATABASE "../Run 1"`, "55006")
		wantAnswer(t, admin, "SELECT datname FROM pg_database WHERE datname ~ 'pattern|Run' ORDER BY 1", `SELECT 2[["../Run 1"] ["pattern"]]`)
		wantAnswer(t, admin, "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '../Run 1' AND backend_type = 'client backend'", `SELECT 1[["t"]]`)
		wantAnswer(t, admin, `DROP DATABASE "../Run 1"`, "DROP DATABASE[]")
		wantAnswer(t, pgtest.Connect(t, inDatabase(t, server, "pattern")), "SELECT body FROM note", `SELECT 1[["seed"]]`)
		wantAnswer(t, admin, "DROP DATABASE pattern WITH (FORCE)", "DROP DATABASE[]")
		_, err := pgconn.Connect(t.Context(), inDatabase(t, server, "pattern"))
		if refusal, is := errors.AsType[*pgconn.PgError](err); !is || refusal.Code != "3D000" {
			t.Errorf("connecting to a dropped database gives %v", err)
		}
	})
}

func TestCreatedDatabasesSurviveAKillAndAreBackedUp(t *testing.T) {
	dir, backup := t.TempDir(), filepath.Join(t.TempDir(), "backup")
	server := proxytest.Serve(t, dir, "--sync-mode", "temporal")
	pgtest.Exec(t, server.Connect(), "CREATE DATABASE second")
	conn := pgtest.Connect(t, server.URL("second"))
	pgtest.Exec(t, conn, "CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 1)")
	pgtest.Exec(t, conn, "SELECT yoda.sync()")
	pgtest.Exec(t, conn, "UPDATE t SET n = 2")
	server.Stop(syscall.SIGKILL)
	server.Resume()
	proxytest.MustRun(t, dir, "backup", "--to", backup)
	for _, s := range []*proxytest.Server{server, proxytest.Serve(t, t.TempDir(), "--data", backup)} {
		wantAnswer(t, pgtest.Connect(t, s.URL("second")), "SELECT n FROM yoda_history.t ORDER BY 1", `SELECT 2[["1"] ["2"]]`)
	}
}
