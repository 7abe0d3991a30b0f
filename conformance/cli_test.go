package conformance

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/internal/testkit/proxytest"
)

const usersConfig = `
[engine]
olap_backend = "datafusion"
sync_mode = "temporal"

[[tables]]
name = "users"
ddl = "CREATE TABLE IF NOT EXISTS users (id INTEGER PRIMARY KEY, name TEXT, email TEXT)"
  [[tables.columns]]
  name = "id"
  type = "int64"
  nullable = false
  primary_key = true
`

func expect(t *testing.T, what, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got %q\nwant %q", what, got, want)
	}
}

func TestVerbsKeepHistory(t *testing.T) {
	dir := proxytest.WriteConfig(t, usersConfig)
	query := func(sql string) string {
		return proxytest.MustRun(t, dir, "query", "--db", "app.db", "--format", "csv", sql)
	}
	var seconds []int64
	for _, sql := range []string{
		"INSERT INTO users VALUES (5000000000, 'Ann', 'ann@example.com')",
		"UPDATE users SET name = 'Anne'",
		"DELETE FROM users",
	} {
		_, stderr, err := proxytest.Run(t, dir, "exec", "--db", "app.db", sql)
		if err != nil || strings.Count(stderr, "DuckDB") != 1 {
			t.Fatalf("%s: %v, want one warning:\n%s", sql, err, stderr)
		}
		seconds = append(seconds, time.Now().Unix())
		time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(time.Second))) // The bounds count in seconds.
	}
	expect(t, "versions", query("SELECT name, email, _yoda_operation, _yoda_valid_to IS NULL AS latest FROM users ORDER BY _yoda_valid_from"),
		"name,email,_yoda_operation,latest\nAnn,ann@example.com,I,f\nAnne,ann@example.com,U,f\nAnne,ann@example.com,D,t\n")
	for i, want := range []string{"Ann", "Anne"} {
		const pointInTime = "SELECT name FROM users WHERE _yoda_valid_from <= %d AND (_yoda_valid_to IS NULL OR _yoda_valid_to > %[1]d)"
		expect(t, "as it was", query(fmt.Sprintf(pointInTime, seconds[i])), "name\n"+want+"\n")
	}
	expect(t, "count", query("SELECT count(*) FROM users"), "count\n0\n")
	expect(t, "plain *", query("SELECT * FROM users"), "id,name,email\n")
	expect(t, "* with history", query("SELECT * FROM users WHERE _yoda_operation = ''"), "id,name,email,_yoda_valid_from,_yoda_valid_to,_yoda_operation\n")
}

func TestQueryFormats(t *testing.T) {
	const sql = `SELECT 1.50 AS n, 'a,"b"' AS s, '' AS empty, NULL AS none, true AS ok, '{"k":1}'::jsonb AS doc`
	for format, want := range map[string]string{
		"csv":  "n,s,empty,none,ok,doc\n" + `1.50,"a,""b""","",,t,"{""k"": 1}"` + "\n",
		"json": "[\n" + `  {"n": 1.50, "s": "a,\"b\"", "empty": "", "none": null, "ok": true, "doc": {"k": 1}}` + "\n]\n",
		"table": "    n | s     | empty | none | ok | doc\n------+-------+-------+------+----+----------\n" +
			` 1.50 | a,"b" |       |      | t  | {"k": 1}` + "\n(1 row)\n",
	} {
		expect(t, format, proxytest.MustRun(t, t.TempDir(), "query", "--format", format, sql), want)
	}
}

func TestVerbsGoThroughARunningServer(t *testing.T) {
	// A long path does not fit in a socket's address.
	data := filepath.Join(t.TempDir(), strings.Repeat("d", 120))
	server := proxytest.Serve(t, t.TempDir(), "--data", data)
	expect(t, "exec", proxytest.MustRun(t, server.Dir, "exec", "--data", data, "CREATE TABLE t (n int); INSERT INTO t VALUES (7)"), "CREATE TABLE\nINSERT 0 1\n")
	expect(t, "over the wire", pgtest.Exec(t, server.Connect(), "SELECT n FROM t")[0][0], "7")
	if _, stderr, err := proxytest.Run(t, server.Dir, "serve", "--data", data, "--listen", "127.0.0.1:0"); err == nil || !strings.Contains(stderr, "in use") {
		t.Errorf("a second server was not refused: %v %s", err, stderr)
	}
	if code := server.Stop(syscall.SIGTERM); code != 0 {
		t.Errorf("exit code %d after SIGTERM", code)
	}
}

func TestConcurrentVerbsTakeTurns(t *testing.T) {
	dir := t.TempDir()
	proxytest.MustRun(t, dir, "exec", "CREATE TABLE t (n serial)")
	var writers sync.WaitGroup
	for range 4 {
		writers.Go(func() {
			if _, stderr, err := proxytest.Run(t, dir, "exec", "INSERT INTO t DEFAULT VALUES"); err != nil {
				t.Errorf("%v: %s", err, stderr)
			}
		})
	}
	writers.Wait()
	expect(t, "sum", proxytest.MustRun(t, dir, "query", "--format", "csv", "SELECT sum(n) FROM t"), "sum\n10\n")
}

func TestSyncModeIsRememberedAndHistoryIsNeverDropped(t *testing.T) {
	dir := t.TempDir()
	const history = "SELECT string_agg(_yoda_operation || n, ' ' ORDER BY _yoda_seq) AS versions FROM yoda_history.t"
	proxytest.MustRun(t, dir, "exec", "CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 1)")
	if _, stderr, err := proxytest.Run(t, dir, "query", history); err == nil || !strings.Contains(stderr, "temporal") {
		t.Errorf("want a hint on how to turn history on, got %v: %s", err, stderr)
	}
	t.Setenv("YODA_SYNC_MODE", "temporal")
	proxytest.MustRun(t, dir, "exec", "UPDATE t SET n = 2")
	t.Setenv("YODA_SYNC_MODE", "")
	proxytest.MustRun(t, dir, "exec", "UPDATE t SET n = 3")
	proxytest.MustRun(t, dir, "exec", "--sync-mode", "destructive", "UPDATE t SET n = 4")
	expect(t, "history", proxytest.MustRun(t, dir, "query", "--format", "csv", history), "versions\nI1 U2 U3 U4\n")
}

func TestBadStartsAreExplained(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"newer/state.json": `{"format": 99}`, "text.db": strings.Repeat("not a database ", 100), "typo.toml": "[engine]\r\nsync_mod = 1",
	} {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for want, args := range map[string][]string{
		"format version 99":       {"query", "--data", "newer", "SELECT 1"},
		"not a database":          {"query", "--db", "text.db", "SELECT 1"},
		"line 2":                  {"query", "--config", "typo.toml", "SELECT 1"},
		`did you mean "temporal"`: {"query", "--sync-mode", "temporl", "SELECT 1"},
		"42P01":                   {"query", "SELECT * FROM missing"},
		"rolled back":             {"exec", "BEGIN; CREATE TABLE t ()"},
		"loopback":                {"serve", "--listen", "0.0.0.0:0"},
	} {
		if _, stderr, err := proxytest.Run(t, dir, args...); err == nil || !strings.Contains(stderr, want) {
			t.Errorf("%q: want a failure that says %q, got %v: %s", args, want, err, stderr)
		}
	}
}

func TestDemoQueriesWork(t *testing.T) {
	server := proxytest.Launch(t, t.TempDir(), "demo", "--data", "shop")
	proxytest.Eventually(t, "the tour", func() bool { return strings.Contains(server.Log(), "Ctrl-C") })
	conn := server.Connect()
	queries := regexp.MustCompile(`(?m)^  ([A-Z].*;)$`).FindAllStringSubmatch(server.Log(), -1)
	if len(queries) < 5 {
		t.Fatalf("the tour has only %d queries", len(queries))
	}
	for _, query := range queries {
		rows := pgtest.Exec(t, conn, query[1])
		if strings.HasPrefix(query[1], "SELECT") && len(rows) == 0 || strings.HasPrefix(query[1], "SHOW") && rows[0][0] != "olap" {
			t.Errorf("%s gave %v", query[1], rows)
		}
	}
}
