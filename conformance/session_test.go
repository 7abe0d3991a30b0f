package conformance

import (
	"fmt"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/yoda-proxy/yoda/internal/engine/sqlite"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/internal/testkit/proxytest"
)

func TestADatabaseNameConnectsToThePast(t *testing.T) {
	withHistory(t, func(t *testing.T, url string) {
		c := travel(t, url)
		c.define("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)")
		then := pgtest.Exec(t, c.conn, `SELECT to_char(clock_timestamp() AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"')`)[0][0]
		c.rows("INSERT INTO t VALUES (2)")
		at := func(instant string) string { return strings.Replace(url, "?", "@"+instant+"?", 1) }
		past := travel(t, at(then))
		past.gives("[[1]]", "SELECT count(*) FROM t")
		past.gives(c.rows("SELECT current_database()"), "SELECT current_database()")
		past.fails("25006", "DELETE FROM t")
		past.rows("DISCARD ALL")
		past.gives("[[1]]", "SELECT count(*) FROM t")
		travel(t, at("2001-03-01T09:00Z")).gives("[[2001-03-01 09:00:00+00]]", "SELECT current_setting('yoda.as_of')::timestamptz")
		if _, err := pgconn.Connect(t.Context(), at("2025-13-45T09:00Z")); !strings.Contains(fmt.Sprint(err), "SQLSTATE 22") {
			t.Errorf("an instant that is none gave %v", err)
		}
	})
}

func TestHistoryHoldsStillUnderRepeatableRead(t *testing.T) {
	withHistory(t, func(t *testing.T, url string) {
		c, other := travel(t, url), travel(t, url)
		c.define("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)")
		const versions = "SELECT count(*) FROM yoda_history.t"
		c.rows("BEGIN ISOLATION LEVEL REPEATABLE READ")
		c.gives("[[1]]", versions)
		other.rows("INSERT INTO t VALUES (2)")
		other.gives("[[2]]", versions)
		c.gives("[[1]]", versions)
		c.rows("COMMIT AND CHAIN")
		c.gives("[[2]]", versions)
	})
}

func TestAPortalSeesTheRowsOfItsBind(t *testing.T) {
	withHistory(t, func(t *testing.T, url string) {
		other := travel(t, url)
		other.define("CREATE TABLE t (id serial PRIMARY KEY); INSERT INTO t SELECT FROM generate_series(1, 20000)")
		const insert = "INSERT INTO t DEFAULT VALUES"
		for i, own := range []bool{true, false} {
			conn := pgtest.Connect(t, url)
			// exchange sends messages, and returns the value of the last row that comes before the awaited answer.
			exchange := func(awaited pgproto3.BackendMessage, messages ...pgproto3.FrontendMessage) (value string) {
				for _, message := range messages {
					conn.Frontend().Send(message)
				}
				for err := conn.Frontend().Flush(); ; {
					var answer pgproto3.BackendMessage
					if err == nil {
						answer, err = conn.ReceiveMessage(t.Context())
					}
					if failure, failed := answer.(*pgproto3.ErrorResponse); failed || err != nil {
						t.Fatal(failure, err)
					} else if row, is := answer.(*pgproto3.DataRow); is {
						value = string(row.Values[0])
					} else if reflect.TypeOf(answer) == reflect.TypeOf(awaited) {
						return value
					}
				}
			}
			count := fmt.Sprintf("SELECT count(*) AS n%d FROM t", i) // The first read of a shape goes to the mirror.
			sent := []pgproto3.FrontendMessage{&pgproto3.Parse{Name: "s", Query: count}, &pgproto3.Bind{DestinationPortal: "p", PreparedStatement: "s"}}
			if own {
				sent = append(sent, &pgproto3.Parse{Query: insert}, &pgproto3.Bind{}, &pgproto3.Execute{})
			} else {
				exchange(&pgproto3.BindComplete{}, append(sent, &pgproto3.Flush{})...)
				other.rows(insert)
				sent = nil
			}
			if got := exchange(&pgproto3.ReadyForQuery{}, append(sent, &pgproto3.Execute{Portal: "p"}, &pgproto3.Sync{})...); got != strconv.Itoa(20000+i) {
				t.Errorf("with its own insert: %t, the count is %s", own, got)
			}
		}
	})
}

func TestTheFirstReadAfterAnotherProgramsDDL(t *testing.T) {
	server := proxytest.Serve(t, t.TempDir(), "--db", "app.db")
	c := travel(t, server.URL("app"))
	c.define("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1); SET yoda.route = olap")
	other, err := sqlite.Open(filepath.Join(server.Dir, "app.db"), sqlite.OpenCreate)
	if err != nil {
		t.Fatal(err)
	}
	defer other.Close()
	if err := other.Exec(t.Context(), "PRAGMA busy_timeout = 10000; ALTER TABLE t ADD n integer"); err != nil {
		t.Fatal(err)
	}
	c.gives("[[1 NULL]]", "SELECT * FROM t")
}

func TestTheEmbeddedDatabaseHasOneName(t *testing.T) {
	reaches := func(server *proxytest.Server, want map[string]bool) {
		t.Helper()
		for name, exists := range want {
			conn, err := pgconn.Connect(t.Context(), server.URL(name))
			if err == nil {
				_ = conn.Close(t.Context())
			}
			if exists && err != nil || !exists && !strings.Contains(fmt.Sprint(err), "3D000") {
				t.Errorf("%s: got %v", name, err)
			}
		}
	}
	reaches(proxytest.Serve(t, t.TempDir(), "--db", "app.sqlite3"), map[string]bool{"app": true, "postgres": true, "app_test": false})
	reaches(proxytest.Serve(t, proxytest.WriteConfig(t, "[engine]\ndatabase = 'shop'"), "--db", "app.db"), map[string]bool{"shop": true, "app": false})

	server := proxytest.Serve(t, t.TempDir())
	early := travel(t, server.URL("app_test"))
	early.rows("SELECT 1")
	travel(t, server.URL("postgres")).rows("CREATE TABLE t (id int)")
	travel(t, server.URL("app")).rows("INSERT INTO t VALUES (1)")
	early.fails("3D000", "TRUNCATE t")
	early.fails("3D000", "SELECT * FROM t")
	server.Stop(syscall.SIGKILL)
	server.Resume()
	reaches(server, map[string]bool{"app": true, "postgres": true, "app_test": false})
	travel(t, server.URL("app")).gives("[[1]]", "SELECT count(*) FROM t")
}

func TestATableIsMadeFromAQueryWithParameters(t *testing.T) {
	c := travel(t, proxytest.Serve(t, t.TempDir()).URL("postgres"))
	for table, sql := range map[string]string{
		"made":     "CREATE TEMP TABLE made AS SELECT n, $1 AS why FROM generate_series(1, 3) n WHERE n > $2",
		"selected": "SELECT n, $1 AS why INTO selected FROM generate_series(1, 3) n WHERE n > $2",
	} {
		must(t, c.conn.ExecParams(t.Context(), sql, [][]byte{[]byte("it's"), []byte("1")}, nil, nil, nil).Read().Err)
		c.gives("[[2 it's] [3 it's]]", "SELECT * FROM %s ORDER BY n", table)
	}
}
