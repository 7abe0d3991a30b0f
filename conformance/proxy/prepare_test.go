package proxy

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
)

func TestExecuteIsRoutedLikeAnyRead(t *testing.T) {
	s := start(t, salesSchema+"; CREATE SEQUENCE s")
	c := s.client()
	c.exec(`PREPARE Above (int) AS SELECT count(*) FROM sales WHERE amount > $1; PREPARE "One" AS SELECT region FROM sales WHERE id = $1;
		PREPARE gone AS DELETE FROM sales WHERE id = $1`)
	c.givesOn("olap", "EXECUTE above(100)", "2300")
	c.givesOn("oltp", `EXECUTE "One"(1)`, "Banana")
	c.givesOn("oltp", "EXECUTE above(nextval('s'))", "2993")
	c.gives("SELECT last_value FROM s", "1")
	c.givesOn("oltp", "EXECUTE gone(3000)", "")
	c.gives("SELECT route, calls FROM yoda.queries WHERE query LIKE 'SELECT region%'", "oltp|1")
	if plan := c.exec(`EXPLAIN (YODA) EXECUTE "One"(1)`); !strings.Contains(plan, "by key") {
		t.Errorf("got %s", plan)
	}

	c.exec("DEALLOCATE above; PREPARE above (numeric) AS SELECT sum(id) FROM sales WHERE amount < $1")
	if got := c.ExecPrepared(t.Context(), "above", [][]byte{[]byte("0.5")}, nil, nil).Read(); got.Err != nil || string(got.Rows[0][0]) != "6" {
		t.Errorf("got %q, %v", got.Rows, got.Err)
	}
	c.gives("SHOW yoda.last_route", "olap")
	if _, err := c.Prepare(t.Context(), "wired", "SELECT max(id) + $1 FROM sales", nil); err != nil {
		t.Fatal(err)
	}
	c.givesOn("olap", "EXECUTE wired(1)", "3000")

	c.exec("DO $$BEGIN DEALLOCATE above; PREPARE above (int) AS SELECT min(id) + $1 FROM sales; END$$")
	c.gives("EXECUTE above(1)", "2")
	c.exec("DISCARD ALL")
	c.fails("26000", "EXECUTE above(1)")
	c.gives("PREPARE p AS SELECT count(*) FROM sales; EXECUTE p", "2999")
	c.gives("SHOW yoda.last_route", "olap")
}

func TestExecuteMeansWhatItDoesUpstream(t *testing.T) {
	s := start(t, salesSchema+"; CREATE TYPE mood AS ENUM ('sad'); CREATE FUNCTION f(bigint) RETURNS text LANGUAGE sql STABLE RETURN 'wide'")
	admin, p := s.upstream(), s.pair()
	p.exec(`SET app.n = 4; SET extra_float_digits = -3; PREPARE whole AS SELECT * FROM sales WHERE id < 3;
		PREPARE typed (int, char(2), text[], timestamptz, float8, mood, "char", interval) AS SELECT $1, $2, $3, $4, $5 = 1 / 3::float8, $6, $7, $8 FROM sales WHERE id < $1`)
	p.agree("EXECUTE whole", "EXECUTE whole(1 / 0)", `EXECUTE typed(2.5, 'abc', '{a,NULL}', date '2024-01-01', 1 / 3::float8, 'sad', 'xy', '1 mon')`,
		"EXECUTE typed(current_setting('app.n')::int - (1 + 1) * -1, f(1), ARRAY[1, 2], NULL, '1e3', NULL, NULL, interval '90' minute)")
	p.exec("PREPARE p (smallint) AS SELECT count(*) FROM sales WHERE id < $1")
	p.fail("42601", "EXECUTE p", "EXECUTE p(1, 2)")
	p.fail("42804", "EXECUTE p('1'::text)")
	p.fail("22003", "EXECUTE p(70000)")
	p.fail("22P02", "EXECUTE p('x')")

	p.exec("PREPARE dated AS SELECT count(*) FROM sales WHERE at < '2024-01-02'")
	p.exec("PREPARE called AS SELECT max(f(id)) FROM sales")
	p.agree("EXECUTE dated", "EXECUTE called")
	p.exec("SET TimeZone = 'Asia/Tokyo'; PREPARE eastern AS SELECT count(*) FROM sales WHERE at < '2024-01-02'")
	p.decline("EXECUTE dated")
	p.exec("RESET TimeZone")
	p.decline("EXECUTE eastern")
	admin.exec("CREATE FUNCTION f(int) RETURNS text LANGUAGE sql STABLE RETURN 'narrow'")
	p.decline("EXECUTE called")

	admin.exec("ALTER TABLE sales ADD extra int")
	s.sync()
	if _, err := p.mirror.Exec(t.Context(), "EXECUTE whole").ReadAll(); err == nil || !strings.Contains(err.Error(), "must not change result type") {
		t.Errorf("got %v", err)
	}
}

func TestWhatTheSourceWinsIsOnlyRelayed(t *testing.T) {
	s := start(t, fmt.Sprintf(tenantSchema, 3000, "relayed"))
	c := connect(t, asUser(s.proxied, "relayed"))
	// A question of the proxy's own would be one more of the upstream connection's transactions.
	transactions := func() int {
		n, _ := strconv.Atoi(c.exec("SELECT split_part(min(virtualtransaction), '/', 2) FROM pg_locks WHERE pid = pg_backend_pid()"))
		return n
	}
	before := transactions()
	c.exec("PREPARE one (int) AS SELECT note FROM docs WHERE id = $1")
	for _, tenant := range []string{"1", "2"} {
		c.exec("SET app.tenant = " + tenant)
		c.gives("EXECUTE one("+tenant+")", tenant)
		c.gives("SELECT note FROM docs WHERE id = "+tenant, tenant)
	}
	if got := transactions() - before; got != 8 {
		t.Errorf("8 statements took %d transactions", got)
	}
}

func TestReasonsAreRankedByTheirCost(t *testing.T) {
	address := httpAddress(t)
	s := startWith(t, "[server]\nhttp = '"+address+"'", salesSchema)
	c := s.client()
	c.exec("SELECT region FROM sales WHERE id = 1")
	c.exec("SELECT count(*), pg_sleep(0.2) FROM sales")
	c.exec("SELECT max(id), pg_sleep(0.2) FROM sales")
	c.givesOn("olap", count, "3000")
	c.gives("SELECT reason, reason_ms >= 400 FROM yoda.queries WHERE reason_rank = 1", "it calls pg_sleep()|t it calls pg_sleep()|t")
	c.gives("SELECT route, reason_rank > 1 FROM yoda.queries WHERE query LIKE 'SELECT region%' OR route = 'olap' ORDER BY 1", "olap|NULL oltp|t")
	_, ranking, _ := strings.Cut(fetch(t, "http://"+address+"/"), "Why reads stayed on the source")
	ranking, _, _ = strings.Cut(ranking, "</table>")
	if sleep, key := strings.Index(ranking, "pg_sleep"), strings.Index(ranking, "by key"); sleep < 0 || key < sleep {
		t.Errorf("the page has %s", ranking)
	}
}
