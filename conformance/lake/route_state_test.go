package lake

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/yoda-proxy/yoda/internal/testkit/parity"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/internal/testkit/proxytest"
)

const shop = `CREATE TABLE customers (id int PRIMARY KEY, region text); CREATE TABLE orders (id int PRIMARY KEY, customer int, total numeric(8,2));
	INSERT INTO customers SELECT n, 'r' || n % 4 FROM generate_series(1, 20) n;
	INSERT INTO orders SELECT n, n % 23, n / 7.0 FROM generate_series(1, 500) n`

const salesByRegion = "SELECT region, count(*), sum(total), avg(total), max(total) FROM orders JOIN customers c ON c.id = customer GROUP BY 1"

var presentReads = []string{
	salesByRegion,
	"SELECT count(DISTINCT customer), min(total) FROM orders",
	"SELECT id, total FROM orders ORDER BY total DESC, id LIMIT 5",
	"SELECT c.id, count(o.id) FROM customers c LEFT JOIN orders o ON c.id = customer AND total > 60 GROUP BY 1",
	"SELECT id FROM customers c WHERE NOT EXISTS (SELECT FROM orders WHERE customer = c.id AND total > 69)",
}

func pastReads(instant string) []string {
	return []string{
		"SELECT _yoda_operation, count(*), sum(total) FROM yoda_history.orders GROUP BY 1",
		"SELECT count(_yoda_to), max(_yoda_to), max(_yoda_seq) FROM yoda_history.orders",
		"SELECT count(*), sum(total) FROM orders FOR SYSTEM_TIME AS OF '" + instant + "'",
		"SELECT count(*), sum(total) FROM orders FOR SYSTEM_TIME AS OF now()",
		"SELECT count(*), sum(total), count(_yoda_to) FROM orders FOR SYSTEM_TIME FROM '" + instant + "' TO 'infinity'",
	}
}

func randomWrite(random *rand.Rand) string {
	writes := []string{
		"UPDATE orders SET total = total + 1.5 WHERE id %% 50 = %d",
		"DELETE FROM orders WHERE id %% 97 = %d",
		"INSERT INTO orders SELECT n, n %% 23, n / 9.0 FROM generate_series(%d, 600, 97) n ON CONFLICT DO NOTHING",
		"UPDATE orders SET total = -1 WHERE id = %d; UPDATE orders SET total = 70 WHERE total = -1",
		"UPDATE customers SET region = region || 'x' WHERE id = %d %% 20; UPDATE orders SET customer = customer + 1 WHERE id %% 100 = %[1]d",
	}
	return fmt.Sprintf(writes[random.IntN(len(writes))], random.IntN(50))
}

// checkStrongReads reads at once after each write. The mirror judges the reads of history.
func checkStrongReads(p *pair) {
	p.create(shop)
	random, mirror := rand.New(rand.NewPCG(1, 2)), pgtest.Connect(p, p.subject)
	instant := pgtest.Exec(p, mirror, "SET yoda.route = olap; SELECT clock_timestamp()")[0][0]
	for range 4 {
		for i, sql := range slices.Concat(presentReads, pastReads(instant)) {
			if p.write(randomWrite(random)); i < len(presentReads) {
				p.agree(p.direct, sql)
			} else {
				p.agree(mirror, sql)
			}
		}
	}
	for _, change := range []string{
		"UPDATE orders SET total = total + 1", "ALTER TABLE orders ADD note int DEFAULT 5", "ALTER TABLE orders ALTER total TYPE numeric(12,3) USING total / 3",
		"ALTER TABLE orders RENAME note TO x; ALTER TABLE orders RENAME customer TO note; ALTER TABLE orders RENAME x TO customer",
		"UPDATE orders SET total = 'NaN' WHERE id = (SELECT max(id) FROM orders)", "TRUNCATE orders", "INSERT INTO orders VALUES (1, 1, 1, 1), (2, 2, 2, 2)",
	} {
		p.write(change)
		p.agree(p.direct, salesByRegion)
		p.agree(mirror, pastReads(instant)[0])
		p.agree(mirror, "SELECT * FROM orders FOR SYSTEM_TIME AS OF '"+instant+"' WHERE id < 50") // A later column is NULL, despite its default.
	}
	p.write("DELETE FROM orders WHERE id = 2")
	p.agree(mirror, pastReads(instant)[0])
	pgtest.Exec(p, p.writers[0], `SELECT yoda.forget('orders', '{"id": 2}')`)
	p.agree(mirror, "SELECT count(*) FROM yoda_history.orders WHERE id = 2")

	const count = "SELECT count(*) FROM yoda_history.orders"
	pgtest.Exec(p, p.forced, "BEGIN ISOLATION LEVEL REPEATABLE READ")
	before := parity.Ask(p.forced, parity.Simple, count)
	p.write("INSERT INTO orders VALUES (3, 3, 3, 3)")
	p.create("SELECT 1")
	if after := parity.Ask(p.forced, parity.Simple, count); before.Code != "" || !after.Equal(before) && !after.Refused() {
		p.Errorf("a repeatable read gives %s, and then %s", before, after)
	}
}

// checkStalledLake keeps the lake from committing, so that DuckDB must make up for all that is written.
func checkStalledLake(p *pair) {
	p.create(shop)
	random, mirror := rand.New(rand.NewPCG(3, 4)), pgtest.Connect(p, p.subject)
	instant := pgtest.Exec(p, mirror, "SET yoda.route = olap; SELECT clock_timestamp()")[0][0]
	p.agree(p.direct, presentReads[4])
	proxytest.Eventually(p, "the lake's commit", func() bool { return !strings.Contains(explain(p.forced, salesByRegion), tailLine) })
	p.wire.hangs.Store(true)
	defer p.wire.hangs.Store(false)
	for range 3 {
		p.write("UPDATE orders SET total = total + 1 WHERE id % 10 = 1; DELETE FROM orders WHERE id = (SELECT max(id) FROM orders)")
		p.write(fmt.Sprintf("INSERT INTO orders VALUES (%d, 1, 99)", -random.IntN(1e6)))
		for _, sql := range presentReads[:3] {
			p.agree(p.direct, sql)
		}
		for _, sql := range pastReads(instant) {
			p.agree(mirror, sql)
		}
	}
	if shown := explain(p.forced, salesByRegion); !strings.Contains(shown, tailLine) || !isWhole(salesByRegion, shown) {
		p.Errorf("the plan is %s", shown)
	}
	if shown := explain(p.forced, pastReads(instant)[2]); strings.Contains(shown, tailLine) {
		p.Errorf("later changes count for an earlier instant: %s", shown)
	}
	p.write("UPDATE customers SET region = 'new' WHERE id < 3")
	p.agree(p.direct, salesByRegion) // With two tables behind, Trino gets a smaller part.
}

func checkRights(p *pair) {
	role := fmt.Sprint("tenant", time.Now().UnixMilli())
	p.create(shop + strings.ReplaceAll(`; CREATE ROLE ROLE_; GRANT SELECT ON orders TO ROLE_; GRANT SELECT (id) ON customers TO ROLE_;
		ALTER TABLE orders ENABLE ROW LEVEL SECURITY; CREATE POLICY own ON orders USING (customer = current_setting('app.customer')::int)`, "ROLE_", role))
	for _, customer := range []string{"3", "4"} {
		for _, sql := range []string{"SET ROLE " + role, "SET app.customer = " + customer} {
			pgtest.Exec(p, p.direct, sql)
			pgtest.Exec(p, p.forced, sql)
		}
		p.write("UPDATE orders SET customer = 7 - customer WHERE id IN (3, 4)")
		for _, sql := range []string{
			"SELECT count(*), sum(total) FROM orders", "SELECT * FROM orders WHERE total > 30", "SELECT count(*) FROM orders WHERE 1 / (customer - 5) < 9",
			"SELECT count(*) FROM orders JOIN customers c ON c.id = customer", "SELECT max(region) FROM customers", salesByRegion,
		} {
			p.agree(p.direct, sql)
		}
	}
	if shown := explain(p.forced, "SELECT count(*) FROM orders"); !strings.Contains(shown, "Route: cluster") || trinoLine.MatchString(shown) {
		p.Errorf("a role with hidden rows is shown %s", shown)
	}
	if got := parity.Ask(p.forced, parity.Simple, "SELECT count(*) FROM yoda_history.orders WHERE customer = 9"); got.Code == "" && got.Rows[0][0] != `"0"` {
		p.Errorf("history shows hidden rows: %s", got)
	}
}

func checkCancel(p *pair) {
	const endless = "SELECT sum(a.n + b.n + c.n) FROM numbers a JOIN numbers b ON a.n <> b.n JOIN numbers c ON b.n <> c.n"
	p.create("CREATE TABLE numbers (n int PRIMARY KEY); INSERT INTO numbers SELECT generate_series(1, 20000)")
	p.agree(p.direct, "SELECT count(*) FROM numbers")
	isRunning := func() bool {
		return trino{p.T, p.trino}.ask("SELECT count(*) FROM system.runtime.queries WHERE source = 'yoda-proxy' AND state NOT IN ('FINISHED', 'FAILED')")[0] != "0"
	}
	for _, timeout := range []string{"0", "5s"} {
		pgtest.Exec(p, p.forced, "SET statement_timeout = '"+timeout+"'")
		answer := make(chan parity.Answer)
		go func() { answer <- parity.Ask(p.forced, parity.Simple, endless) }()
		if proxytest.Eventually(p, "the query on Trino", isRunning); timeout == "0" {
			must(0, p.forced.CancelRequest(context.Background()))
		}
		if got := <-answer; got.Code != "57014" {
			p.Errorf("with a timeout of %s, the query gives %s", timeout, got)
		}
		proxytest.Eventually(p, "its end on Trino", func() bool { return !isRunning() })
	}
}

// TestWithoutTrino needs none of the engines, since EXPLAIN asks nothing of them.
func TestWithoutTrino(t *testing.T) {
	const password = "Zq8kW2xV"
	config := fmt.Sprintf(keptCopy+"keep_local = '1s'\n[cluster]\nmin_cold = '1KB'\ntrino = 'https://me:%s@127.0.0.1:%d?catalog=lake&schema=shop&request_retry_max_attempts=1'",
		"lake", password, must(pgtest.FreePort()))
	server := proxytest.Serve(t, proxytest.WriteConfig(t, config))
	auto, forced := server.Connect(), server.Connect()
	pgtest.Exec(t, auto, shop+`; ALTER TABLE customers RENAME region TO "it's ""a"" name"; ALTER TABLE customers ADD region text`)
	pgtest.Exec(t, auto, "UPDATE orders SET total = total + 1")
	pgtest.Exec(t, forced, "SET yoda.route = cluster")
	for sql, want := range map[string]string{
		salesByRegion: "INNER JOIN", `SELECT count(*) FROM customers WHERE "it's ""a"" name" = 'x'' OR ''y'`: `."it's ""a"" name" = 'x'' OR ''y')`,
		"SELECT lower(region), count(*) FROM customers GROUP BY 1": "GROUP BY 1",
	} {
		if shown := explain(forced, sql); !isWhole(sql, shown) || !strings.Contains(trinoLine.FindString(shown), want) {
			t.Errorf("the plan of %s is %s", sql, shown)
		}
	}
	const history = "SELECT count(*) FROM yoda_history.orders"
	proxytest.Eventually(t, "cold history", func() bool { return strings.HasPrefix(explain(auto, history), "Route: cluster") })
	if got := pgtest.Exec(t, auto, history)[0][0]; got != "1000" || lastRoute(t, auto) != "olap" {
		t.Errorf("with Trino down, %s versions are counted on %s", got, lastRoute(t, auto))
	}
	_, err := forced.Exec(t.Context(), history).ReadAll()
	if said := fmt.Sprintf("%#v", err); !strings.Contains(said, "0A000") || !strings.Contains(said, "Trino cannot be reached") || strings.Contains(said+server.Log(), password) {
		t.Errorf("with Trino down, a forced read gives %s", said)
	}
	if got := parity.Ask(forced, parity.Simple, "SELECT 1"); got.Code != "" {
		t.Errorf("a ping gives %s", got)
	}

	plain := proxytest.Serve(t, t.TempDir()).Connect()
	pgtest.Exec(t, plain, shop+"; SET yoda.route = cluster")
	if got := parity.Ask(plain, parity.Simple, salesByRegion); !got.Refused() || !strings.Contains(got.Message, "no [cluster]") {
		t.Errorf("without a cluster, a forced read gives %s", got)
	}
	for config, want := range map[string]string{
		"[cluster]\ntrino = 'http://me@localhost:8080?catalog=lake'":                                          "needs storage_mode",
		fmt.Sprintf(keptCopy, "lake") + "[cluster]\ntrino = 'http://me:" + password + "@localhost?catalog=c'": "use https",
		fmt.Sprintf(keptCopy, "lake") + "[cluster]\ntrino = 'http://me@localhost'":                            "catalog=lake",
	} {
		if _, said, err := proxytest.Run(t, proxytest.WriteConfig(t, config), "exec", "SELECT 1"); err == nil || !strings.Contains(said, want) || strings.Contains(said, password) {
			t.Errorf("%s gives %s", config, said)
		}
	}
}
