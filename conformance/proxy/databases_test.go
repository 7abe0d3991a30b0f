package proxy

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/internal/testkit/proxytest"
)

func TestSeveralDatabases(t *testing.T) {
	upstream, address := pgtest.Start(t, pgtest.Options{}), httpAddress(t)
	direct := connect(t, upstream.URL("postgres"))
	direct.exec("CREATE DATABASE app_one")
	direct.exec("CREATE DATABASE private")
	direct.exec("CREATE ROLE guest LOGIN")
	dir := proxytest.WriteConfig(t, fmt.Sprintf("[engine]\nsync_mode = 'temporal'\nmemory_limit = '512MB'\n[server]\nhttp = %q\n"+
		"[sidecar]\nsource = %q\nforward_writes = true\ndatabases = ['app_*', 'App/2', 'postgres']\n", address, upstream.URL("postgres")))
	server := proxytest.Serve(t, dir)
	on := func(database string) client { return connect(t, server.URL(database)) }
	leave := func(c client) { _ = c.Close(t.Context()) }
	const versions = "SELECT string_agg(v, ',' ORDER BY _yoda_seq) FROM yoda_history.t"
	fill := func(database string) {
		c := on(database)
		defer leave(c)
		c.exec("CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'first')")
		c.exec("SELECT yoda.sync()")
		c.exec("UPDATE t SET v = current_database()")
	}
	has := func(database, want string) {
		t.Helper()
		c := on(database)
		defer leave(c)
		c.gives(versions, want)
	}
	slots := func(want string) {
		t.Helper()
		direct.gives(`SELECT database FROM pg_replication_slots ORDER BY database COLLATE "C"`, want)
	}
	admin := on("postgres")
	admin.exec(`CREATE DATABASE "App/2"`)
	for _, database := range []string{"postgres", "app_one", "App%2F2"} {
		fill(database)
	}
	has("postgres", "first,postgres")
	has("app_one", "first,app_one")
	has("App%2F2", "first,App/2")
	on("private").fails("0A000", "SELECT * FROM yoda.status")
	direct.exec("CREATE DATABASE app_quiet")
	proxytest.Eventually(t, "a database that no client has come for", func() bool {
		return strings.Contains(fetch(t, "http://"+address+"/metrics"), `yoda_source_up{database="app_quiet",source="logical"} 1`) &&
			direct.exec("SELECT count(*) FROM pg_replication_slots WHERE active") == "4"
	})
	expectAll(t, fetch(t, "http://"+address+"/?database=app_one"), "Sources of app_one", `href="?database=App%2f2"`)
	expectAll(t, proxytest.MustRun(t, dir, "verify"), "Database App/2\npublic.t: ok", "Database postgres\npublic.t: ok")

	// A statement that fails costs no history.
	connect(t, asUser(server.URL("postgres"), "guest")).fails("42501", "DROP DATABASE app_one")
	admin.exec("BEGIN")
	admin.fails("25001", "DROP DATABASE app_one")
	admin.exec("ROLLBACK")
	has("app_one", "first,app_one")
	admin.exec("CREATE DATABASE app_copy TEMPLATE app_one")
	admin.exec("ALTER DATABASE app_one RENAME TO app_renamed")
	has("app_renamed", "first,app_one")
	has("app_copy", "app_one")
	if _, err := admin.ExecParams(t.Context(), "DROP DATABASE app_copy", nil, nil, nil, nil).Close(); err != nil {
		t.Error(err)
	}
	admin.exec("DROP DATABASE app_quiet")
	slots("App/2 app_renamed postgres")
	admin.exec("CREATE DATABASE app_quiet")
	fill("app_quiet")
	has("app_quiet", "first,app_quiet")

	server.SignalMirror(syscall.SIGKILL)
	has("App%2F2", "first,App/2")
	backup := filepath.Join(t.TempDir(), "backup")
	proxytest.MustRun(t, dir, "backup", "--to", backup)
	if _, err := os.Stat(filepath.Join(backup, "databases", "app_renamed", "mirror.duckdb")); err != nil {
		t.Error(err)
	}
	if code := server.Stop(syscall.SIGTERM); code != 0 {
		t.Errorf("exit code %d", code)
	}
	connect(t, upstream.URL("app_renamed")).exec("UPDATE t SET v = 'offline'")
	server.Resume()
	has("app_renamed", "first,app_one,offline")
	server.Stop(syscall.SIGTERM)
	proxytest.MustRun(t, dir, "detach")
	slots("")
}

func TestDroppingTheSourcesOwnDatabase(t *testing.T) {
	s := start(t, "CREATE TABLE t (id int PRIMARY KEY)")
	admin, name := connect(t, s.URL("postgres")), databaseOf(s.direct)
	admin.exec("DROP DATABASE " + name + " WITH (FORCE)")
	admin.exec("CREATE DATABASE " + name)
	c := s.client()
	c.exec("CREATE TABLE u (id int PRIMARY KEY); INSERT INTO u VALUES (1)")
	c.exec("SELECT yoda.sync()")
	c.gives("SELECT id FROM yoda_history.u", "1")
}
