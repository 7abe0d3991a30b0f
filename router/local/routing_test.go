package local_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/router/local"
	"github.com/yoda-proxy/yoda/router/policy"
)

func shop(t *testing.T) (server, *pgconn.PgConn) {
	s := start(t, local.Options{})
	conn := pgtest.Connect(t, s.url)
	pgtest.Exec(t, conn, `
		CREATE TABLE customers (id serial PRIMARY KEY, email text UNIQUE, country text);
		CREATE TABLE orders (id int PRIMARY KEY, customer int, status text, total numeric(10,2));
		CREATE INDEX ON orders (customer);
		CREATE INDEX ON orders (status);
		CREATE VIEW large_orders AS SELECT id, total FROM orders WHERE total > 10;
		INSERT INTO customers (email, country) SELECT n || '@example.com', 'c' || n % 5 FROM generate_series(1, 100) n;
		INSERT INTO orders SELECT n, n % 100 + 1, 's' || n % 3, n % 50 FROM generate_series(1, 12000) n`)
	pgtest.Exec(t, conn, "SELECT yoda.sync()")
	return s, conn
}

func wantRoute(t *testing.T, conn *pgconn.PgConn, sql, want string) {
	t.Helper()
	pgtest.Exec(t, conn, sql)
	if got := pgtest.Exec(t, conn, "SHOW yoda.last_route")[0][0]; got != want {
		t.Errorf("%s ran on %s", sql, got)
	}
}

const report = "SELECT status, sum(total) FROM orders GROUP BY status"

// Each read is the first of its shape, whose route does not depend on measured times.
func TestFirstRoutes(t *testing.T) {
	_, conn := shop(t)
	for _, sql := range []string{
		"/* dashboard */ " + report, "COPY (" + report + " ORDER BY 1) TO STDOUT", "DECLARE c CURSOR WITH HOLD FOR " + report,
		"SELECT * FROM orders WHERE total = 7",
		"SELECT * FROM orders ORDER BY total DESC LIMIT 3",
		"SELECT count(*) FROM large_orders",
		"SELECT country, sum(total) FROM orders JOIN customers c ON c.id + 1 = customer + 1 GROUP BY 1",
		"SELECT (SELECT max(total) FROM orders WHERE total > c.id) FROM customers c",
		"WITH totals AS (" + report + ") SELECT * FROM totals",
		"SELECT * FROM yoda_history.customers WHERE id = 1",
		"SELECT _yoda_operation FROM customers WHERE id = 1",
	} {
		wantRoute(t, conn, sql, "olap")
	}
	for _, sql := range []string{
		"SELECT 1",
		"SELECT * FROM orders WHERE id = 5",
		"SELECT * FROM orders WHERE id IN (5, 6) OR id = 9",
		"SELECT * FROM orders WHERE id = ANY ('{5,6}')",
		"SELECT * FROM orders WHERE id BETWEEN 5 AND 50",
		"SELECT * FROM large_orders WHERE id = 20",
		"SELECT sum(total) FROM orders WHERE customer = 3",
		"SELECT o.* FROM customers c JOIN orders o ON customer = c.id WHERE email = '3@example.com'",
		"SELECT (SELECT max(total) FROM orders WHERE customer = c.id) FROM customers c WHERE id = 1",
		"SELECT * FROM orders LIMIT 1",
		"SELECT * FROM orders WHERE id > 100 ORDER BY id LIMIT 20",
		"SELECT country, count(*) FROM customers GROUP BY 1",
		"SELECT * FROM orders WHERE total = 7 FOR UPDATE",
		"SELECT nextval('customers_id_seq'), count(*) FROM orders",
		"SELECT count(*) FROM pg_class",
	} {
		wantRoute(t, conn, sql, "oltp")
	}
}

// An index may serve these or not. Which engine answers is up to the clock, but SQLite must be given its try.
func TestReadsThatAnIndexMayServeGetAShortTry(t *testing.T) {
	_, conn := shop(t)
	for _, sql := range []string{
		"SELECT count(*) FROM orders WHERE status = 's1'",
		"SELECT country, sum(total) FROM orders JOIN customers c ON c.id = customer GROUP BY 1",
		"SELECT (SELECT max(total) FROM orders WHERE customer = c.id) FROM customers c",
	} {
		pgtest.Exec(t, conn, sql)
		got := fmt.Sprint(pgtest.Exec(t, conn, "SELECT route, reason FROM yoda.queries WHERE query = '"+policy.Shape(sql)+"'"))
		if got != "[[oltp an index may serve it, so the source gets a short try]]" && got != "[[olap route oltp was tried, and stopped as the slower]]" {
			t.Errorf("%s: got %s", sql, got)
		}
	}
}

func TestTransactionsLeaveTheMirrorOnlyWhenTheyMust(t *testing.T) {
	_, conn := shop(t)
	wantRoute(t, conn, "BEGIN; SET search_path = public; SAVEPOINT a; SELECT count(*) FROM pg_class; "+report, "olap")
	wantRoute(t, conn, "DELETE FROM orders WHERE id = 1; "+report, "oltp")
	wantValue(t, conn, "SELECT count(*) FROM orders", "11999")
	wantState(t, conn, "SET LOCAL yoda.route = olap; "+report, "0A000")
	wantRoute(t, conn, "ROLLBACK; "+report+" ORDER BY 1", "olap")
	wantRoute(t, conn, "BEGIN ISOLATION LEVEL REPEATABLE READ; "+report, "oltp")
}

func TestForcedRoutes(t *testing.T) {
	_, conn := shop(t)
	wantRoute(t, conn, "SET yoda.route = olap; SELECT * FROM orders WHERE id = 5", "olap")
	wantRoute(t, conn, "SELECT 1", "olap")
	for _, sql := range []string{"DELETE FROM orders WHERE id = 1", "SELECT count(*) FROM pg_class", "SELECT yoda.sync()", "SELECT nextval('customers_id_seq')"} {
		wantRoute(t, conn, sql, "oltp")
	}
	wantState(t, conn, "SELECT * FROM orders FOR UPDATE", "0A000")
	pgtest.Exec(t, conn, "SET yoda.route = oltp")
	wantRoute(t, conn, report, "oltp")
	wantState(t, conn, "SELECT * FROM yoda_history.orders", "0A000")
	wantState(t, conn, "SET yoda.route = elsewhere", "22023")
	wantState(t, conn, "SET yoda.last_route = olap", "55P02")
	wantState(t, conn, "SET yoda.rout = olap", "42602")
}

func TestReadsAreStrong(t *testing.T) {
	s, writer := shop(t)
	reader := pgtest.Connect(t, s.url+"&options=-c%20yoda.route%3Dolap")
	for i := 1; i <= 20; i++ {
		pgtest.Exec(t, writer, fmt.Sprint("DELETE FROM orders WHERE id = ", i))
		wantValue(t, reader, "SELECT count(*) FROM orders", fmt.Sprint(12000-i))
	}
	pgtest.Exec(t, writer, "CREATE TABLE fresh AS SELECT 1 AS n")
	wantValue(t, reader, "SET yoda.consistency = eventual; SELECT n FROM fresh", "1")
}

func TestSourceAnswersWhenTheMirrorCannot(t *testing.T) {
	s, conn := shop(t)
	s.Pipeline.Close()
	pgtest.Exec(t, conn, "DELETE FROM orders WHERE id = 1")
	wantValue(t, conn, "SELECT count(*) FROM orders", "11999")
	wantValue(t, conn, "SHOW yoda.last_route", "oltp")
	wantValue(t, conn, "SELECT fallbacks FROM yoda.queries WHERE query = 'SELECT count(*) FROM orders'", "1")
}

func TestReadingThePast(t *testing.T) {
	s, conn := shop(t)
	before := pgtest.Exec(t, conn, "SELECT clock_timestamp()")[0][0]
	pgtest.Exec(t, conn, "DELETE FROM orders WHERE id > 10")
	pgtest.Exec(t, conn, "PREPARE total AS SELECT count(*) FROM orders; SET yoda.as_of = '"+before+"'")
	wantValue(t, conn, "EXECUTE total", "12000")
	for _, sql := range []string{"DELETE FROM orders", "INSERT INTO orders SELECT * FROM orders", "DROP TABLE orders", "COPY orders FROM STDIN"} {
		wantState(t, conn, sql, "25006")
	}
	wantValue(t, conn, "RESET yoda.as_of; EXECUTE total", "10")

	const versions = "SELECT count(*) FROM yoda_history.customers"
	wantValue(t, conn, "BEGIN ISOLATION LEVEL REPEATABLE READ; DECLARE c CURSOR FOR SELECT id FROM yoda_history.customers ORDER BY id; "+versions, "100")
	pgtest.Exec(t, pgtest.Connect(t, s.url), "DELETE FROM customers")
	wantValue(t, conn, versions, "100")
	wantValue(t, conn, "MOVE 99 IN c; FETCH c", "100")
	wantValue(t, conn, "COMMIT; "+versions, "200")
}

func TestReadOnlyServer(t *testing.T) {
	conn := pgtest.Connect(t, start(t, local.Options{ReadOnly: true}).url)
	wantState(t, conn, "BEGIN READ WRITE; CREATE TABLE t (id int)", "25006")
	wantValue(t, conn, "ROLLBACK; ANALYZE; SELECT 1", "1")
}

func TestWhatTheServerSaysOfItself(t *testing.T) {
	_, conn := shop(t)
	for sql, route := range map[string]string{report: "olap", "SELECT * FROM orders WHERE id = 5": "oltp", "DELETE FROM orders": "oltp"} {
		if text := fmt.Sprint(pgtest.Exec(t, conn, "EXPLAIN (YODA) "+sql)); !strings.HasPrefix(text, "[[Route: "+route+"] [Reason: ") || !strings.Contains(text, "[SQL: ") {
			t.Errorf("%s: got %s", sql, text)
		}
	}
	if text := fmt.Sprint(pgtest.Exec(t, conn, "EXPLAIN ANALYZE "+report)); !strings.Contains(text, "[Rows: 3]") {
		t.Errorf("got %s", text)
	}
	var plans []struct{ Plan map[string]any }
	if text := pgtest.Exec(t, conn, "EXPLAIN (ANALYZE, FORMAT JSON) "+report)[0][0]; json.Unmarshal([]byte(text), &plans) != nil || plans[0].Plan["Actual Rows"] != 3.0 {
		t.Errorf("got %s", text)
	}
	wantValue(t, conn, "SELECT state || ' ' || rows FROM yoda.tables WHERE table_name = 'orders'", "ready 12000")
	wantValue(t, conn, "SELECT state FROM yoda.status", "streaming")
	pgtest.Exec(t, conn, "SELECT id FROM customers /* secret */ WHERE email IN ('secret', $$secret$$); SELECT id FROM customers WHERE email IN ('other')")
	wantValue(t, conn, "SELECT calls FROM yoda.queries WHERE query = 'SELECT id FROM customers WHERE email IN (?)'", "2")
}

func TestWaitsEnd(t *testing.T) {
	s, conn := shop(t)
	holder := pgtest.Connect(t, s.url)
	pgtest.Exec(t, holder, "BEGIN; DELETE FROM orders WHERE id = 1; SELECT pg_advisory_xact_lock_shared(1), pg_advisory_lock(2)")
	wantValue(t, conn, "SELECT pg_try_advisory_xact_lock_shared(1) AND NOT pg_try_advisory_lock(1) AND pg_try_advisory_lock(0, 2)", "t")
	const endless = "SELECT count(*) FROM orders a, orders b, orders c WHERE (a.id + b.id + c.id) % 7 = 0"
	for _, sql := range []string{"DELETE FROM orders WHERE id = 1", "SELECT pg_advisory_lock(2)"} {
		wantState(t, conn, "SET LOCAL lock_timeout = 10; "+sql, "55P03")
		wantState(t, conn, "SET LOCAL statement_timeout = 10; "+sql, "57014")
	}
	for _, route := range []string{"olap", "oltp"} {
		wantState(t, conn, "SET LOCAL yoda.route = "+route+"; SET LOCAL statement_timeout = 50; "+endless, "57014")
	}

	// A cancel request that comes before the statement does nothing, so it is repeated.
	finished := make(chan error)
	go func() { finished <- conn.Exec(context.Background(), endless).Close() }()
	for waiting := true; waiting; {
		must(t, conn.CancelRequest(t.Context()))
		select {
		case err := <-finished:
			if waiting = false; sqlState(t, err) != "57014" {
				t.Errorf("got %v", err)
			}
		default:
		}
	}

	pgtest.Exec(t, holder, "SET idle_in_transaction_session_timeout = 10")
	wantValue(t, conn, "SELECT pg_advisory_lock(1), pg_advisory_lock(2); DELETE FROM orders WHERE id = 1 RETURNING id", "1")
	if _, err := holder.ReceiveMessage(t.Context()); sqlState(t, err) != "25P03" {
		t.Errorf("got %v", err)
	}
}

func TestAdvisoryDeadlockFailsOneSide(t *testing.T) {
	s := start(t, local.Options{})
	first, second := pgtest.Connect(t, s.url), pgtest.Connect(t, s.url)
	pgtest.Exec(t, first, "BEGIN; SELECT pg_advisory_xact_lock(1)")
	pgtest.Exec(t, second, "BEGIN; SELECT pg_advisory_xact_lock(2)")
	one, other := first.Exec(t.Context(), "SELECT pg_advisory_xact_lock(2)"), second.Exec(t.Context(), "SELECT pg_advisory_xact_lock(1)")
	if codes := sqlState(t, one.Close()) + sqlState(t, other.Close()); codes != "40P01" {
		t.Errorf("got %q", codes)
	}
}

func TestServerFilesAreOutOfReach(t *testing.T) {
	conn := pgtest.Connect(t, start(t, local.Options{}).url)
	wantState(t, conn, "COPY (SELECT 1) TO '"+t.TempDir()+"/out'", "42501")
	wantState(t, conn, "COPY (SELECT 1) TO PROGRAM 'true'", "42501")
}

func TestWaitBetweenAdvisoryAndWriteLockIsADeadlock(t *testing.T) {
	s := start(t, local.Options{})
	writer, locker := pgtest.Connect(t, s.url), pgtest.Connect(t, s.url)
	pgtest.Exec(t, locker, "CREATE TABLE t (id int); SELECT pg_advisory_lock(1)")
	pgtest.Exec(t, writer, "BEGIN; INSERT INTO t VALUES (1)")
	pgtest.Exec(t, locker, "INSERT INTO t VALUES (2)") // As in Postgres, it has nothing to wait for yet.
	pgtest.Exec(t, writer, "LOCK t")
	insert := locker.Exec(t.Context(), "INSERT INTO t VALUES (2)")
	wantState(t, writer, "SELECT pg_advisory_lock(1)", "40P01")
	must(t, insert.Close())
}

func TestOtherConnectionsCanBeSeenAndEnded(t *testing.T) {
	s := start(t, local.Options{})
	admin, other := pgtest.Connect(t, s.url), pgtest.Connect(t, s.url+"&application_name=forgotten")
	pgtest.Exec(t, other, "BEGIN")
	wantValue(t, admin, "SELECT state || ': ' || query FROM pg_stat_activity WHERE pid <> pg_backend_pid()", "idle in transaction: BEGIN")
	wantValue(t, admin, "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'forgotten'", "t")
	if _, err := other.ReceiveMessage(t.Context()); sqlState(t, err) != "57P01" {
		t.Errorf("got %v", err)
	}
}

func TestReportRightAfterALoadUsesTheMirror(t *testing.T) {
	conn := pgtest.Connect(t, start(t, local.Options{}).url)
	pgtest.Exec(t, conn, "CREATE TABLE t (n int); INSERT INTO t SELECT generate_series(1, 5000)")
	wantValue(t, conn, "EXPLAIN (YODA) SELECT sum(n) FROM t", "Route: olap")
}

func TestHistoryInsideWritingTransactions(t *testing.T) {
	_, conn := shop(t)
	pgtest.Exec(t, conn, "DELETE FROM customers WHERE id <= 3")
	pgtest.Exec(t, conn, "BEGIN; CREATE TABLE notes (id int); UPDATE customers SET country = NULL; SELECT yoda.sync()")
	wantValue(t, conn, `WITH gone AS (SELECT * FROM yoda_history.customers WHERE _yoda_operation = 'D')
		INSERT INTO customers (id, email) SELECT id, email FROM gone ORDER BY id DESC ON CONFLICT DO NOTHING RETURNING email`, "3@example.com")
	wantValue(t, conn, "SELECT count(*) FROM customers", "100")
	pgtest.Exec(t, conn, "SAVEPOINT a")
	// The mirror would not show the transaction its own writes.
	wantState(t, conn, "INSERT INTO notes SELECT id FROM yoda_history.orders JOIN customers USING (id)", "0A000")
	wantState(t, conn, "ROLLBACK TO a; DELETE FROM orders WHERE id IN (SELECT id FROM yoda_history.customers)", "0A000")
	pgtest.Exec(t, conn, "ROLLBACK")

	var copied strings.Builder
	if tag, err := conn.CopyTo(t.Context(), &copied, "COPY yoda_history.customers TO STDOUT (HEADER)"); err != nil || tag.RowsAffected() != 103 {
		t.Errorf("got %v, %v", tag, err)
	}
}
