package proxy

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/internal/testkit/proxytest"
)

const count = "SELECT count(*) FROM sales"

func TestNoStaleCount(t *testing.T) {
	s := start(t, salesSchema)
	reader, writers := s.client(), []client{s.client(), s.upstream(), s.upstream()}
	writers[2].exec("SET synchronous_commit = off")
	s.upstream().exec("BEGIN; INSERT INTO sales (id, region) VALUES (0, 'never committed')")
	const rounds = 1000
	mirrored := 0
	for i := range rounds {
		writers[i%len(writers)].exec(fmt.Sprintf("INSERT INTO sales (id, region) VALUES (%d, 'new')", 3001+i))
		reader.gives(count, strconv.Itoa(3001+i))
		if reader.exec("SHOW yoda.last_route") == "olap" {
			mirrored++
		}
	}
	if mirrored < rounds/2 {
		t.Errorf("the mirror gave only %d of %d counts", mirrored, rounds)
	}
}

func TestSideEffectsHappenUpstream(t *testing.T) {
	s := start(t, salesSchema+`; CREATE SEQUENCE s; CREATE TABLE calls (n int);
		CREATE FUNCTION note() RETURNS int LANGUAGE sql AS 'INSERT INTO calls VALUES (1) RETURNING n'`)
	c := s.client()
	c.givesOn("oltp", "SELECT nextval('s'), count(*) FROM sales", "1|3000")
	c.givesOn("oltp", "SELECT note(), count(*) FROM sales", "1|3000")
	c.givesOn("oltp", "WITH gone AS (DELETE FROM sales WHERE id = 1 RETURNING 1) SELECT count(*) FROM sales, gone", "3000")
	s.upstream().gives("SELECT last_value, (SELECT count(*) FROM calls) FROM s", "1|1")
	c.givesOn("oltp", "SELECT version() = $$"+s.upstream().exec("SELECT version()")+"$$, count(*) FROM sales", "t|2999")
}

func TestNamesMeanWhatTheyDoUpstream(t *testing.T) {
	s := start(t, salesSchema+`; CREATE SCHEMA other; CREATE TABLE other.sales AS SELECT * FROM sales WHERE id <= 2000; ALTER TABLE other.sales ADD PRIMARY KEY (id);
		CREATE FUNCTION move() RETURNS text LANGUAGE sql AS $$SELECT set_config('search_path', 'other', false)$$`)
	c := s.client()
	c.givesOn("olap", count, "3000")
	c.exec("SELECT move()")
	c.givesOn("olap", count, "2000")
	c.exec("RESET search_path; CREATE TEMP TABLE sales (id int)")
	c.givesOn("oltp", count, "0")
	c.exec("DROP TABLE pg_temp.sales")

	const shadowed = "SELECT max(round(id)), max(id + 0.5) FROM sales"
	c.givesOn("olap", shadowed, "3000|3000.5")
	s.upstream().exec("CREATE FUNCTION round(int) RETURNS float8 LANGUAGE plpgsql AS 'BEGIN RETURN 7; END'")
	c.givesOn("oltp", shadowed, "7|3000.5")
	s.upstream().exec(`DROP FUNCTION public.round(int); CREATE FUNCTION plus(int, numeric) RETURNS numeric LANGUAGE sql AS 'SELECT 8';
		CREATE OPERATOR + (LEFTARG = int, RIGHTARG = numeric, FUNCTION = plus)`)
	c.givesOn("oltp", shadowed, "3000|8")

	s.upstream().exec("CREATE OR REPLACE VIEW totals AS SELECT region, count(*)::numeric AS total FROM sales GROUP BY region")
	c.gives("SELECT sum(total) FROM totals", "3000")
	s.upstream().exec("ALTER TABLE sales ALTER secret TYPE text USING 'same'")
	c.gives("SELECT count(DISTINCT secret) FROM sales", "1")
}

func TestTheConnectionsClockAndZoneApply(t *testing.T) {
	c := start(t, salesSchema).client()
	const nine = "SELECT count(*) FROM sales WHERE at = timestamp '2024-01-01 10:00' AND id = id AND amount < 1"
	for _, step := range [][2]string{{"Asia/Tokyo", "1"}, {"UTC", "0"}, {"Asia/Tokyo", "1"}} {
		c.exec("SELECT set_config('TimeZone', '" + step[0] + "', false)")
		c.givesOn("olap", nine, step[1])
	}
	c.exec("BEGIN")
	c.givesOn("olap", "SELECT now(), count(*) FROM sales", c.exec("SELECT now(), 3000"))
}

func TestTextOrder(t *testing.T) {
	checks := []string{report, "SELECT min(region), max(region) FROM sales", "SELECT count(*) FROM sales WHERE region < 'b'"}
	const letters = "SELECT max(length(upper(region))), count(*) FROM sales WHERE region ILIKE 'é%'"
	for options, routes := range map[string][2]string{
		"LOCALE 'en_US.UTF-8'":                {"olap", "olap"},
		"LOCALE 'C'":                          {"olap", "olap"},
		"LOCALE_PROVIDER icu ICU_LOCALE 'de'": {"olap", "olap"},
		"ENCODING 'LATIN1' LOCALE 'C'":        {"oltp", "oltp"},
	} {
		t.Run(options, func(t *testing.T) {
			s := startOn(t, createDatabase(t, pgtest.Shared(t), options), "SET client_encoding = UTF8;"+salesSchema)
			c, judge := connect(t, s.proxied+"&client_encoding=UTF8"), connect(t, s.direct+"&client_encoding=UTF8")
			for _, sql := range checks {
				c.givesOn(routes[0], sql, judge.exec(sql))
			}
			c.givesOn(routes[1], letters, judge.exec(letters))
			c.givesOn("olap", "SELECT count(DISTINCT region) FROM sales WHERE region <> 'apple'", "3")
		})
	}
}

func TestSettings(t *testing.T) {
	s := start(t, salesSchema)
	const lookup = "SELECT region FROM sales WHERE id = 4"
	c := s.client()
	c.gives("SHOW yoda.route", "auto")
	c.fails("22023", "SET yoda.route = sideways")
	c.fails("22023", "SELECT set_config('yoda.consistency', 'none', false)")
	c.fails("55P02", "SET yoda.last_route = olap")
	c.exec("BEGIN; SET LOCAL yoda.route = OLAP")
	c.givesOn("olap", lookup, "apple")
	c.gives("SELECT current_setting('yoda.route')", "olap")
	c.exec("COMMIT")
	c.givesOn("oltp", lookup, "apple")
	c.exec("SELECT set_config('yoda.route', 'oltp', false)")
	c.givesOn("oltp", count, "3000")
	c.exec("RESET ALL")
	c.givesOn("olap", count, "3000")

	c = connect(t, s.proxied+"&options=-c%20yoda.route%3Dolap")
	c.givesOn("olap", lookup, "apple")
	c.givesOn("oltp", "SELECT count(*) FROM pg_class WHERE relname = 'sales'", "1")
	c.exec("PREPARE one (int) AS SELECT region FROM sales WHERE id = $1")
	c.gives("EXECUTE one(2 + 3)", "Banana")
	c.gives("SHOW yoda.last_route", "olap")
	c.fails("0A000", "SELECT * FROM sales FOR UPDATE")
	c.fails("42703", "SELECT nothing FROM sales")
	c.exec("BEGIN; CREATE TEMP TABLE scratch (n int); SAVEPOINT a")
	c.fails("0A000", count)
	c.fails("25P02", "SELECT 1 FROM pg_class")
	c.exec("ROLLBACK; BEGIN")
	c.fails("22012", divides)
	if c.TxStatus() != 'E' {
		t.Errorf("an error on the mirror left the status %c", c.TxStatus())
	}
	if _, err := pgconn.Connect(t.Context(), s.proxied+"&yoda.route=sideways"); codeOf(err) != "22023" {
		t.Errorf("a bad start-up option gave %v", err)
	}

	s.upstream().exec("ALTER ROLE postgres IN DATABASE " + databaseOf(s.direct) + " SET yoda.route = olap")
	s.client().givesOn("olap", lookup, "apple")
}

func TestReportsOnItself(t *testing.T) {
	s := start(t, salesSchema)
	c := s.client()
	c.exec(count)
	for id := range 3 {
		c.exec("SELECT region FROM sales WHERE id = " + strconv.Itoa(id))
	}
	c.gives("SELECT route, calls, rows FROM yoda.queries WHERE query LIKE '%FROM sales%' ORDER BY route", "olap|1|1 oltp|3|2")
	c.gives("SELECT state, rows FROM yoda.tables WHERE table_name = 'sales'", "ready|3000")
	c.gives("SELECT state FROM yoda.status", "streaming")
	for sql, want := range map[string]string{count: "Route: olap", "SELECT * FROM sales WHERE id = 1": "sales_pkey", "DELETE FROM sales": "it writes"} {
		if got := c.exec("EXPLAIN (YODA) " + sql); !strings.Contains(got, want) {
			t.Errorf("EXPLAIN (YODA) %s gave %s", sql, got)
		}
	}
	got := c.ExecParams(t.Context(), "EXPLAIN (YODA) "+above, [][]byte{[]byte("1")}, nil, nil, nil).Read()
	if got.Err != nil || string(got.Rows[0][0]) != "Route: olap" {
		t.Errorf("EXPLAIN (YODA) with a parameter gave %q, %v", got.Rows, got.Err)
	}
	if got := proxytest.MustRun(t, s.Dir, "query", "--upstream", s.direct, "--format", "csv", count); got != "count\n3000\n" {
		t.Errorf("the query verb printed %q", got)
	}
}

func TestHistory(t *testing.T) {
	s := start(t, salesSchema)
	c := s.client()
	before := c.exec("SELECT clock_timestamp()")
	c.exec("UPDATE sales SET region = 'moved' WHERE id = 4")
	c.gives("SELECT region, _yoda_operation FROM sales WHERE id = 4 ORDER BY _yoda_valid_from", "apple|I moved|U")
	c.gives("BEGIN; DECLARE c CURSOR FOR SELECT region FROM yoda_history.sales WHERE id = 4 ORDER BY _yoda_seq; FETCH 1 FROM c", "apple")
	c.fails("23505", "INSERT INTO sales SELECT * FROM sales FOR SYSTEM_TIME ALL")
	c.exec("ROLLBACK")
	past, err := c.Prepare(t.Context(), "past", "SELECT region FROM sales FOR SYSTEM_TIME AS OF $1 WHERE id = $2", nil)
	if err != nil || fmt.Sprint(past.ParamOIDs, past.Fields[0].DataTypeOID) != "[1184 23] 25" {
		t.Fatalf("got %v, %v", past, err)
	}
	if got := c.ExecPrepared(t.Context(), "past", [][]byte{[]byte(before), []byte("4")}, nil, nil).Read(); got.Err != nil || string(got.Rows[0][0]) != "apple" {
		t.Errorf("got %q, %v", got.Rows, got.Err)
	}

	c.exec("PREPARE one AS SELECT region FROM sales WHERE id = 4; CREATE FUNCTION peek() RETURNS text LANGUAGE sql AS 'SELECT max(region) FROM sales'")
	c.gives("SET yoda.as_of = '"+before+"'; SELECT region FROM sales WHERE id = 4", "apple")
	c.gives("EXECUTE one", "apple")
	c.gives("SELECT count(*) FROM totals", "4")
	c.gives("SELECT count(*) FROM pg_class WHERE relname = 'sales'", "1")
	var copied strings.Builder
	if _, err := c.CopyTo(t.Context(), &copied, "COPY sales (region) TO STDOUT"); err != nil || strings.Contains(copied.String(), "moved") {
		t.Errorf("COPY read the present, or failed: %v", err)
	}
	for _, sql := range []string{"DELETE FROM sales", "DROP VIEW totals", "SELECT * INTO copy FROM sales", "DO 'BEGIN END'", "SELECT nextval('s')"} {
		c.fails("25006", sql)
	}
	for _, sql := range []string{"SELECT peek()", "SELECT region FROM sales, pg_am", "SELECT peek(), pg_backend_pid()", "EXPLAIN ANALYZE " + count} {
		c.fails("0A000", sql)
	}
	c.gives("RESET yoda.as_of; SELECT region FROM sales WHERE id = 4", "moved")
}

func TestUndoingAndErasing(t *testing.T) {
	s := start(t, salesSchema+"; CREATE ROLE clerk LOGIN; GRANT ALL ON sales TO clerk")
	c, clerk := s.client(), connect(t, asUser(s.proxied, "clerk"))
	before := c.exec("SELECT clock_timestamp()")
	diff := "SELECT count(*) FROM yoda.diff('sales', '" + before + "', now())"
	restore := "SELECT * FROM yoda.restore('sales', '" + before + "')"
	s.upstream().exec("DELETE FROM sales WHERE id <= 2; UPDATE sales SET region = 'moved' WHERE id = 3; INSERT INTO sales VALUES (0, 'new')")
	clerk.gives(diff, "4")
	clerk.gives("BEGIN; "+restore, "2|1|1")
	clerk.fails("0A000", restore)
	clerk.gives("ROLLBACK; "+count, "2999")
	clerk.gives(restore, "2|1|1")
	clerk.gives(diff, "0")

	const forget = `SELECT yoda.forget('sales', '{"id": 0}')`
	clerk.fails("42501", forget)
	c.gives(forget, "2")
	c.gives("SELECT role_name, versions FROM yoda.erasures", "postgres|2")
	c.exec("REVOKE SELECT ON sales FROM clerk")
	clerk.fails("42501", diff)
	c.fails("42P01", "SELECT * FROM yoda.diff('nothing', now(), now())")

	c.exec("GRANT SELECT ON sales TO clerk; DROP TABLE sales CASCADE")
	s.sync()
	c.gives(count+" FOR SYSTEM_TIME AS OF '"+before+"'", "3000")
	clerk.fails("42501", count+" FOR SYSTEM_TIME ALL")
}

func TestTheApplicationOutlivesTheMirror(t *testing.T) {
	server := pgtest.Start(t, pgtest.Options{})
	s := startOn(t, server.NewDatabase(t), salesSchema)
	connect(t, s.URL("postgres")).givesOn("oltp", "SELECT current_database()", "postgres")

	open := s.client()
	server.Stop(syscall.SIGINT)
	open.fails("57P01", "SELECT 1")
	if _, err := pgconn.Connect(t.Context(), s.proxied); codeOf(err) != "08006" {
		t.Errorf("with the upstream down, got %v", err)
	}
	if err := server.Resume(); err != nil {
		t.Fatal(err)
	}
	s.upstream().exec("DELETE FROM sales WHERE id = 1")
	s.client().gives(count, "2999")

	s.Stop(syscall.SIGTERM)
	mirror := filepath.Join(s.Dir, "yoda-data", "mirror.duckdb")
	if err := os.Remove(mirror); err != nil {
		t.Fatal(err)
	}
	s.Resume()
	s.upstream().exec("DELETE FROM sales WHERE id = 2")
	s.client().gives(count, "2998")

	s.Stop(syscall.SIGTERM)
	if err := os.WriteFile(mirror, []byte("no database"), 0o600); err != nil {
		t.Fatal(err)
	}
	s.Resume()
	c := s.client()
	c.exec("DELETE FROM sales WHERE id = 3")
	c.gives(count, "2997")
	c.gives("SELECT count(*) FROM yoda.status", "1")
}
