package proxy

import (
	"regexp"
	"testing"

	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
)

func TestOnlyCastsThatAReadCouldUseKeepItUpstream(t *testing.T) {
	s := start(t, salesSchema+`; CREATE TYPE mood AS ENUM ('sad', 'glad'); CREATE TABLE days (id int PRIMARY KEY, mood mood);
		INSERT INTO days SELECT i, 'sad' FROM generate_series(1, 3000) i;
		CREATE FUNCTION loud(mood) RETURNS text LANGUAGE sql AS $$SELECT 'LOUD'$$; CREATE CAST (mood AS text) WITH FUNCTION loud(mood);
		CREATE FUNCTION brief(days) RETURNS text LANGUAGE sql AS $$SELECT 'a day'$$; CREATE CAST (days AS text) WITH FUNCTION brief(days)`)
	c := s.client()
	c.givesOn("olap", count, "3000")
	c.givesOn("oltp", "SELECT max(mood::text) FROM days", "LOUD")
	c.givesOn("oltp", "SELECT max('sad'::mood::text) FROM sales", "LOUD")
	c.givesOn("oltp", "SELECT max(d::text) FROM days d", "a day")
}

func TestPoliciesBehindAViewAreThoseOfItsOwner(t *testing.T) {
	s := start(t, salesSchema+`; CREATE ROLE keeper LOGIN; CREATE ROLE guest LOGIN; ALTER TABLE sales OWNER TO keeper; ALTER VIEW totals OWNER TO keeper;
		CREATE VIEW invoked WITH (security_invoker) AS SELECT * FROM sales; CREATE VIEW outer_view AS SELECT * FROM invoked;
		ALTER TABLE sales ENABLE ROW LEVEL SECURITY; CREATE POLICY few ON sales USING (id <= 2); GRANT SELECT ON sales, totals, invoked, outer_view TO guest`)
	keeper, guest := connect(t, asUser(s.proxied, "keeper")), connect(t, asUser(s.proxied, "guest"))
	const past = " FOR SYSTEM_TIME AS OF now()"
	keeper.gives("SELECT count(*) FROM totals"+past, "4")
	guest.gives("SELECT count(*) FROM totals"+past, "4")
	guest.givesOn("olap", "SELECT count(*) FROM totals", "4")
	for _, from := range []string{"invoked", "outer_view", "totals, sales"} {
		want := connect(t, asUser(s.direct, "guest")).exec("SELECT count(*) FROM " + from)
		guest.gives("SELECT count(*) FROM "+from+past, want)
		guest.givesOn("olap", "SELECT count(*) FROM "+from, want)
	}
	s.upstream().exec("ALTER TABLE sales FORCE ROW LEVEL SECURITY")
	keeper.gives("SELECT count(*) FROM totals"+past, "2")
	s.upstream().exec("ALTER ROLE keeper BYPASSRLS")
	guest.gives("SELECT count(*) FROM totals"+past, "4")
	s.upstream().exec("ALTER ROLE keeper NOBYPASSRLS")
	guest.gives("SELECT count(*) FROM totals"+past, "2")
	guest.gives("SELECT count(*) FROM totals", "2")
}

func TestTheCheckLeavesNothingOnTheConnection(t *testing.T) {
	c := start(t, salesSchema).client()
	for _, jit := range []string{"on", "off"} {
		c.exec("BEGIN; SET LOCAL jit = " + jit)
		c.givesOn("olap", count, "3000")
		c.gives("SELECT current_setting('jit'), (SELECT count(*) FROM pg_prepared_statements), (SELECT count(*) FROM pg_cursors)", jit+"|0|0")
		c.exec("COMMIT")
	}
}

func TestTheCheckSeesTheTransactionsOwnDefinitions(t *testing.T) {
	c := start(t, salesSchema).client()
	const viewed = "SELECT count(*) FROM totals FOR SYSTEM_TIME AS OF now()"
	c.gives(viewed, "4")
	c.exec("BEGIN; CREATE TEMP TABLE scratch ()")
	c.gives(viewed, "4")
	c.exec("CREATE OR REPLACE VIEW totals AS SELECT region, amount::numeric AS total FROM sales")
	c.fails("0A000", viewed)
}

func TestAPreparedStatementKeepsItsParametersTypes(t *testing.T) {
	s := start(t, salesSchema+"; ALTER TABLE sales ADD n int DEFAULT 1")
	c := s.client()
	if _, err := c.Prepare(t.Context(), "p", "SELECT count(*) FROM sales WHERE n = $1", nil); err != nil {
		t.Fatal(err)
	}
	s.upstream().exec("ALTER TABLE sales ALTER n TYPE bigint")
	s.sync()
	got := c.ExecPrepared(t.Context(), "p", [][]byte{{0, 0, 0, 1}}, []int16{1}, nil).Read()
	if got.Err != nil || string(got.Rows[0][0]) != "3000" {
		t.Errorf("got %q, %v", got.Rows, got.Err)
	}
	c.gives("SHOW yoda.last_route", "olap")
}

func TestTheUpstreamsEstimateDecidesTheFirstRun(t *testing.T) {
	url := pgtest.Shared(t).NewDatabase(t)
	connect(t, url).exec(`CREATE TABLE events (id int PRIMARY KEY, at int, tags int[]); INSERT INTO events SELECT i, i, ARRAY[i] FROM generate_series(1, 50000) i;
		CREATE INDEX ON events USING gin (tags); CREATE INDEX ON events (at); CREATE INDEX ON events ((at % 5000)); ANALYZE`)
	s := serve(t, t.TempDir(), url)
	s.sync()
	c := s.client()
	c.givesOn("oltp", "SELECT count(*) FROM events WHERE tags @> '{7}'", "1")
	c.givesOn("oltp", "SELECT max(at) FROM events", "50000")
	c.givesOn("oltp", "SELECT count(*) FROM events WHERE at % 5000 = 1", "10")
	c.givesOn("olap", "SELECT sum(id) FROM events WHERE at BETWEEN 1 AND 50000", "1250025000")
	c.givesOn("oltp", "SELECT sum(id) FROM events WHERE at BETWEEN 1 AND 10", "55")
	c.gives("SELECT route, oltp_ms > 0, olap_ms > 0 FROM yoda.queries WHERE query LIKE '%BETWEEN%' ORDER BY 1", "olap|t|t oltp|t|t")
	if got := c.exec("EXPLAIN (YODA) SELECT max(at) FROM events"); !regexp.MustCompile(`oltp: [\d.]+ ms \(measured\) Time on olap: [\d.]+ ms \(estimated\)`).MatchString(got) {
		t.Errorf("got %s", got)
	}
}

func TestAWriteKeepsOnlyItsOwnTransactionUpstream(t *testing.T) {
	c := start(t, salesSchema).client()
	for _, sql := range []string{"BEGIN", "LOCK sales", "COMMIT", "DELETE FROM sales WHERE id = 1", count} {
		if err := c.ExecParams(t.Context(), sql, nil, nil, nil, nil).Read().Err; err != nil {
			t.Fatal(err)
		}
	}
	c.gives("SHOW yoda.last_route", "olap")
}
