package polling

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/yoda-proxy/yoda/internal/engine/sqlite"
	"github.com/yoda-proxy/yoda/internal/testkit/parity"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/internal/testkit/proxytest"
)

func TestMain(m *testing.M) { os.Exit(proxytest.Main(m)) }

// session runs statements on a source, and returns the last one's rows with "|" between their values.
type session func(format string, args ...any) []string

// source is an empty database that the test's process writes and the server's reads.
type source struct {
	// setting is the value of the key "source".
	setting string
	run     session
	connect func() session
	// server is nil for SQLite.
	server *pgtest.Server
}

// scenario is a test that works on a source.
type scenario func(*testing.T, source)

func runAll(t *testing.T, newSource func(*testing.T) source, scenarios ...scenario) {
	t.Helper()
	for _, run := range scenarios {
		name := runtime.FuncForPC(reflect.ValueOf(run).Pointer()).Name()
		t.Run(name[strings.LastIndex(name, ".")+1:], func(t *testing.T) {
			t.Parallel()
			run(t, newSource(t))
		})
	}
}

// startPostgres runs a server without logical WAL, which has a role without any rights.
func startPostgres(t *testing.T) *pgtest.Server {
	t.Helper()
	server := pgtest.Start(t, pgtest.Options{Settings: []string{"wal_level=replica"}})
	pgtest.Exec(t, pgtest.Connect(t, server.URL("postgres")), "CREATE ROLE reader LOGIN PASSWORD 'hunter2'")
	return server
}

// postgresSource is read by a role that may only SELECT.
func postgresSource(t *testing.T, server *pgtest.Server) source {
	t.Helper()
	url := server.NewDatabase(t)
	s := postgresAt(t, url)
	s.server, s.setting = server, strings.Replace(url, "//postgres@", "//reader:hunter2@", 1)
	s.run("ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO reader; ALTER DEFAULT PRIVILEGES GRANT USAGE ON SCHEMAS TO reader")
	return s
}

func postgresAt(t *testing.T, url string) source {
	connect := func() session { return sessionOn(t, pgtest.Connect(t, url)) }
	return source{setting: url, connect: connect, run: connect()}
}

func sessionOn(t *testing.T, conn *pgconn.PgConn) session {
	return func(format string, args ...any) (rows []string) {
		t.Helper()
		for _, row := range pgtest.Exec(t, conn, fmt.Sprintf(format, args...)) {
			rows = append(rows, strings.Join(row, "|"))
		}
		return rows
	}
}

func sqliteSource(t *testing.T) source {
	t.Helper()
	s := source{setting: filepath.Join(t.TempDir(), "app.db")}
	s.connect = func() session { return sqliteSession(t, s.setting) }
	s.run = s.connect()
	return s
}

func sqliteSession(t *testing.T, path string) session {
	t.Helper()
	conn, err := sqlite.Open(path, sqlite.OpenCreate)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	run := func(format string, args ...any) (rows []string) {
		t.Helper()
		var found [][]sqlite.Value
		sql := fmt.Sprintf(format, args...)
		if strings.HasPrefix(sql, "SELECT") {
			found, err = conn.Query(context.Background(), sql)
		} else {
			err = conn.Exec(context.Background(), sql)
		}
		if err != nil {
			t.Fatalf("%s: %v", sql, err)
		}
		for _, values := range found {
			texts := make([]string, len(values))
			for i, v := range values {
				texts[i] = strings.Trim(v.String(), "'")
			}
			rows = append(rows, strings.Join(texts, "|"))
		}
		return rows
	}
	run("PRAGMA synchronous = OFF")
	return run
}

// createItems makes the table that most tests follow, with cursors of some type.
func (s source) createItems(stamp string) {
	s.run("CREATE TABLE items (id integer PRIMARY KEY, v text, created_at %s, updated_at %[1]s, deleted_at %[1]s)", stamp)
}

const itemsEntry = `
[[sidecar.tables]]
table_name = "items"
primary_key = ["id"]
created_at_column = "created_at"
updated_at_column = "updated_at"
`

// config is that of a temporal sidecar. Cycles run only when asked for, unless engine sets a sync_interval.
func (s source) config(engine, sidecar string) string {
	if !strings.Contains(engine, "sync_interval") {
		engine += "\nsync_interval = \"1h\""
	}
	if !strings.Contains(engine, "sync_mode") {
		engine += "\nsync_mode = \"temporal\""
	}
	return "[engine]\n" + engine + "\n[sidecar]\nsource = " + strconv.Quote(s.setting) + "\n" + sidecar
}

// sidecar is a running server with a connection to it.
type sidecar struct {
	*proxytest.Server
	t    *testing.T
	conn *pgconn.PgConn
	run  session
}

func (s source) follow(t *testing.T, engine, settings string) *sidecar {
	t.Helper()
	c := &sidecar{Server: proxytest.Serve(t, proxytest.WriteConfig(t, s.config(engine, settings))), t: t}
	c.reconnect()
	c.sync()
	return c
}

func (c *sidecar) reconnect() {
	c.conn = c.Connect()
	c.run = sessionOn(c.t, c.conn)
}

// restart kills the server, does something while it is down, and starts it again.
func (c *sidecar) restart(meanwhile func()) {
	c.t.Helper()
	c.Stop(syscall.SIGKILL)
	meanwhile()
	c.Resume()
	c.reconnect()
}

func (c *sidecar) sync() {
	c.t.Helper()
	c.run("SELECT yoda.sync()")
}

// shows checks a query's rows as they are now.
func (c *sidecar) shows(sql string, want ...string) {
	c.t.Helper()
	if got := c.run("%s", sql); !slices.Equal(got, want) {
		c.t.Errorf("%s\n got %q\nwant %q", sql, got, want)
	}
}

// expect is shows after a poll.
func (c *sidecar) expect(sql string, want ...string) {
	c.t.Helper()
	c.sync()
	c.shows(sql, want...)
}

// awaits waits for the server to reach an answer by itself.
func (c *sidecar) awaits(sql string, want ...string) {
	c.t.Helper()
	proxytest.Eventually(c.t, fmt.Sprintf("%s to give %q", sql, want), func() bool {
		return parity.Ask(c.conn, parity.Simple, sql).Code == "" && slices.Equal(c.run("%s", sql), want)
	})
}

func (c *sidecar) refuses(sql, code, wording string) {
	c.t.Helper()
	if answer := parity.Ask(c.conn, parity.Simple, sql); answer.Code != code || !strings.Contains(answer.Message, wording) {
		c.t.Errorf("%s: got %s %s, want %s about %q", sql, answer, answer.Message, code, wording)
	}
}

func (c *sidecar) logged(wording string) {
	c.t.Helper()
	proxytest.Eventually(c.t, "the log to say "+wording, func() bool { return strings.Contains(c.Log(), wording) })
}

const (
	ids      = "SELECT id FROM items ORDER BY id"
	versions = "SELECT id, v, _yoda_operation, _yoda_valid_from, _yoda_valid_to FROM items ORDER BY id, _yoda_seq"
)
