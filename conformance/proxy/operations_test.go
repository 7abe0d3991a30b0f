package proxy

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/internal/testkit/proxytest"
)

const endless = "SELECT max(a.id # b.id # c.id # d.id) FROM sales a, sales b, sales c, sales d"

// startWith is start with a configuration file.
func startWith(t *testing.T, config, schema string) *sidecar {
	t.Helper()
	url := pgtest.Shared(t).NewDatabase(t)
	pgtest.Exec(t, pgtest.Connect(t, url), schema)
	s := serve(t, proxytest.WriteConfig(t, config), url)
	s.sync()
	return s
}

// begin sends a query, and does not wait for its answer.
func (c client) begin(sql string) {
	c.t.Helper()
	c.Frontend().Send(&pgproto3.Query{String: sql})
	if err := c.Frontend().Flush(); err != nil {
		c.t.Fatal(err)
	}
}

// awaitError returns the SQLSTATE of the next error that the connection gets.
func (c client) awaitError() string {
	for {
		message, err := c.Frontend().Receive() // Unlike pgconn, it does not hang up at a fatal error.
		if failure, failed := message.(*pgproto3.ErrorResponse); failed {
			return failure.Code
		} else if err != nil {
			return codeOf(err)
		}
	}
}

// awaitLock waits until a client's connection holds a lock on sales, or holds none.
func (s *sidecar) awaitLock(c client, held bool) {
	s.t.Helper()
	admin := s.upstream()
	sql := fmt.Sprintf("SELECT (count(*) > 0) = %t FROM pg_locks WHERE relation = 'sales'::regclass AND pid = %d", held, c.PID())
	proxytest.Eventually(s.t, sql, func() bool { return admin.exec(sql) == "t" })
}

func TestRoleDefaultsAreReloaded(t *testing.T) {
	s := startWith(t, "[[roles]]\nname = 'board'\nroute = 'oltp'", salesSchema+"; CREATE ROLE board LOGIN; GRANT SELECT ON sales TO board")
	const listed = `SELECT string_agg(attname || ' ' || format_type(atttypid, atttypmod), ', ' ORDER BY attnum)
		FROM pg_namespace n JOIN pg_catalog.pg_class ON relnamespace = n.oid JOIN pg_attribute a ON attrelid = pg_class.oid
		WHERE nspname = $1 AND relname = 'sales' AND attnum BETWEEN 5 AND 6`
	columns := func(c client) string {
		got := c.ExecParams(t.Context(), listed, [][]byte{[]byte("yoda_history")}, nil, nil, nil).Read()
		return fmt.Sprintf("%s %v", got.Rows, got.Err)
	}
	before := connect(t, asUser(s.proxied, "board"))
	before.givesOn("oltp", count, "3000")
	s.client().givesOn("olap", count, "3000")
	connect(t, asUser(s.proxied, "board")+"&options=-c%20yoda.route%3Dauto").givesOn("olap", count, "3000")

	const changed = "[[roles]]\nname = 'board'\nroute = 'olap'\nconsistency = 'eventual'\nlist_history = true"
	if err := os.WriteFile(filepath.Join(s.Dir, "htap.toml"), []byte(changed), 0o600); err != nil {
		t.Fatal(err)
	}
	s.Signal(syscall.SIGHUP)
	proxytest.Eventually(t, "the reload", func() bool { return strings.Contains(s.Log(), "reloaded") })
	after := connect(t, asUser(s.proxied, "board"))
	after.exec("RESET ALL")
	after.gives("SHOW yoda.consistency", "eventual")
	after.givesOn("olap", "SELECT region FROM sales WHERE id = 4", "apple")
	after.gives("SELECT table_schema FROM information_schema.tables WHERE table_name = 'sales' ORDER BY 1", "public yoda_history")
	after.gives("SELECT count(*) FROM information_schema.schemata WHERE schema_name LIKE 'yoda%'", "1")
	before.gives("SHOW yoda.route", "oltp")
	if got := columns(after) + columns(before); got != "[[secret text, _yoda_valid_from bigint]] <nil>[[]] <nil>" {
		t.Errorf("the columns of history, with list_history and without: %s", got)
	}
}

func TestTimeoutsOnTheMirrorRoute(t *testing.T) {
	s := start(t, salesSchema)
	c, locker := s.client(), s.upstream()
	locker.exec("BEGIN; LOCK sales")
	c.exec("SET lock_timeout = 50")
	c.fails("55P03", count)
	c.fails("55P03", count+" FOR SYSTEM_TIME ALL")
	locker.exec("ROLLBACK")

	// A transaction is not idle while the mirror works for it.
	c.exec("SET statement_timeout = '3s'")
	c.begin("SET idle_in_transaction_session_timeout = '1500ms'; BEGIN; SAVEPOINT a; " + endless)
	for _, want := range []string{"57014", "25P03"} {
		if got := c.awaitError(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}

	ended := s.client()
	ended.begin(endless)
	s.awaitLock(ended, true)
	locker.exec(fmt.Sprintf("SELECT pg_terminate_backend(%d)", ended.PID()))
	if got := ended.awaitError(); got != "57P01" {
		t.Errorf("a terminated backend gave %s", got)
	}
	if _, err := io.Copy(io.Discard, ended.Conn()); err != nil { // The proxy hangs up only once the query has stopped.
		t.Error(err)
	}
}

func TestAClientThatVanishesOrStallsFreesItsLocks(t *testing.T) {
	s := startWith(t, "[server]\nstall_timeout = '1s'", salesSchema)
	for _, sql := range []string{endless, "SELECT pg_sleep(600) FROM sales"} {
		c := s.client()
		c.begin(sql)
		s.awaitLock(c, true)
		_ = c.Conn().Close()
		s.awaitLock(c, false)
	}
	for _, route := range []string{"olap", "oltp"} {
		c := s.client()
		c.exec("SET yoda.route = " + route)
		c.begin("SELECT * FROM sales a, sales b")
		s.awaitLock(c, true)
		s.awaitLock(c, false)
	}
}

func TestLimits(t *testing.T) {
	s := startWith(t, "[server]\nmax_connections = 3\nmax_message_size = '1MB'", salesSchema)
	large, _ := s.client(), s.client()
	if _, err := pgconn.Connect(t.Context(), s.proxied); codeOf(err) != "53300" {
		t.Errorf("one connection too many gave %v", err)
	}
	const header = "Q\x00\x20\x00\x00" // It announces 2 MB.
	if _, err := io.WriteString(large.Conn(), header); err != nil || large.awaitError() != "54000" {
		t.Errorf("a message past the limit was not refused with 54000: %v", err)
	}
}

func TestSIGTERMLetsTransactionsFinish(t *testing.T) {
	s := start(t, salesSchema)
	idle, busy := s.client(), s.client()
	busy.exec("BEGIN; DELETE FROM sales WHERE id = 1")
	code := make(chan int)
	go func() { code <- s.Stop(syscall.SIGTERM) }()
	if got := idle.awaitError(); got != "57P01" {
		t.Errorf("an idle client got %s", got)
	}
	busy.exec("COMMIT")
	if got := <-code; got != 0 {
		t.Errorf("exit code %d", got)
	}
	s.upstream().gives(count, "2999")
}

func fetch(t *testing.T, url string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		t.Fatal(err)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return response.Status + "\n" + string(body)
}

func httpAddress(t *testing.T) string {
	t.Helper()
	port, err := pgtest.FreePort()
	if err != nil {
		t.Fatal(err)
	}
	return fmt.Sprint("127.0.0.1:", port)
}

func expectAll(t *testing.T, got string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(got, want) {
			t.Errorf("%q is missing from:\n%s", want, got)
		}
	}
}

func TestStatusAndHTTP(t *testing.T) {
	address := httpAddress(t)
	s := startWith(t, fmt.Sprintf("[engine]\nshadow = 1\n[server]\nhttp = %q", address), salesSchema)
	c := s.client()
	c.givesOn("olap", count, "3000")
	c.givesOn("oltp", "SELECT id FROM sales WHERE id = 7 AND secret <> 'hush'", "7")
	expectAll(t, fetch(t, "http://"+address+"/readyz"), "200 OK")
	expectAll(t, fetch(t, "http://"+address+"/metrics"), `yoda_source_up{source="logical"} 1`, `yoda_queries_total{route="olap"} 1`,
		`yoda_shadow_reads_total{outcome="same"} 1`, `yoda_table_rows{table="public.sales"} 3000`)
	page := fetch(t, "http://"+address+"/")
	if expectAll(t, page, "sidecar proxy", "by key"); strings.Contains(page, "hush") {
		t.Error("the page shows a value")
	}
	expectAll(t, proxytest.MustRun(t, s.Dir, "status"), "sidecar proxy, temporal", "streaming", "public.sales")
}
