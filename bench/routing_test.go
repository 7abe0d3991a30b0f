package bench

import (
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/yoda-proxy/yoda/internal/testkit/parity"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/internal/testkit/proxytest"
)

const (
	// learningRuns is how often a shape runs before it must keep up with Postgres.
	learningRuns = 3
	// timedRuns, times -rounds, is how many runs each median is of.
	timedRuns = 3
	// patience is how many times as many it can be.
	patience = 5
)

// slowest is the most that a read may take through the proxy.
func slowest(direct time.Duration) time.Duration { return direct + direct/10 + time.Millisecond }

// contest times reads under `auto` beside the same reads sent straight to the source.
type contest struct {
	b             *testing.B
	proxy, direct *pgconn.PgConn
	ours, theirs  []time.Duration
	// closest is the read that came nearest to that bound, or went furthest beyond it.
	closest  result
	onMirror int
}

// run measures a shape. Its nth run has the text sql(n).
func (c *contest) run(name string, sql func(n int) string) {
	for n := range learningRuns {
		if got, want := parity.Ask(c.proxy, parity.Simple, sql(n)), parity.Ask(c.direct, parity.Simple, sql(n)); want.Code != "" || !got.Equal(want) {
			c.b.Errorf("%s\n got %.300s\nwant %.300s", name, got, want)
		}
	}
	var ours, theirs []time.Duration
	// A read that seems too slow gets more runs, since the bound is closer than the noise of a few.
	for least := timedRuns * *rounds; len(ours) < least || len(ours) < patience*least && median(ours) > slowest(median(theirs)); {
		text := sql(learningRuns + len(ours))
		ours, theirs = append(ours, fetch(c.b, c.proxy, text)()), append(theirs, fetch(c.b, c.direct, text)())
	}
	our, their := median(ours), median(theirs)
	c.ours, c.theirs = append(c.ours, our), append(c.theirs, their)
	route := pgtest.Exec(c.b, c.proxy, "SHOW yoda.last_route")[0][0]
	if route == "olap" {
		c.onMirror++
	}
	if speed := float64(slowest(their)) / float64(our); c.closest.work == "" || speed < c.closest.speed {
		c.closest = result{name, "1.1 x the source + 1 ms", brief(our), brief(slowest(their)), speed, 1}
	}
	fmt.Printf("%-28s %s %10s   source %10s\n", name, route, brief(our), brief(their))
}

func (c *contest) record(work, peer string) {
	recordTimes(fmt.Sprintf("%s, geomean (%d of %d on the mirror)", work, c.onMirror, len(c.ours)), peer, geomean(c.ours), geomean(c.theirs), 0)
	c.closest.work = fmt.Sprintf("%s, the least (%s)", work, c.closest.work)
	record(c.closest)
}

// startSidecar loads a script into Postgres, and returns its URL and that of a proxy which has mirrored it.
func startSidecar(b *testing.B, script string) (direct, proxied string) {
	direct = startPostgres(b, "en_US.UTF-8").URL("postgres")
	conn := pgtest.Connect(b, direct)
	for _, sql := range []string{script, "VACUUM", "CHECKPOINT"} {
		pgtest.Exec(b, conn, sql)
	}
	proxy := proxytest.Serve(b, b.TempDir(), "--upstream", direct)
	pgtest.Exec(b, proxy.Connect(), "SELECT yoda.sync()")
	return direct, proxy.URL("postgres")
}

// pinBackend keeps a connection's Postgres process on the first core. A virtual machine's cores can differ in speed by
// half, and a backend tends to stay where it is.
func pinBackend(b *testing.B, conn *pgconn.PgConn) {
	if output, err := exec.Command("taskset", "-pc", "0", pgtest.Exec(b, conn, "SELECT pg_backend_pid()")[0][0]).CombinedOutput(); err != nil {
		b.Logf("the backend is not pinned: %v %s", err, output)
	}
}

// BenchmarkApplication runs the reports of a multi-tenant application, for a role that bypasses row security and for one under it.
func BenchmarkApplication(b *testing.B) {
	direct, proxied := startSidecar(b, parity.ReadFile(b, "testdata/saas/schema.sql"))
	for _, role := range []string{"bi", "app"} {
		connect := func(url string) *pgconn.PgConn {
			conn := scanning(b, pgtest.Connect(b, strings.Replace(url, "//postgres@", "//"+role+"@", 1)))
			pgtest.Exec(b, conn, "SET app.tenant_id = '809d4580-aaed-4156-5abc-38d58f77f840'")
			pinBackend(b, conn)
			return conn
		}
		c := &contest{b: b, proxy: connect(proxied), direct: connect(direct)}
		reports := slices.Collect(strings.Lines(parity.ReadFile(b, "testdata/saas/reports.sql")))
		for _, report := range reports {
			name, _, _ := strings.Cut(strings.TrimPrefix(report, "/* "), " */")
			c.run(name, func(int) string { return report })
		}
		c.record("application, role "+role, "Postgres")
		pgtest.Exec(b, c.proxy, "SELECT yoda.sync(); SET yoda.route = olap")
		answered := 0
		for _, report := range reports {
			if got, want := parity.Ask(c.proxy, parity.Simple, report), parity.Ask(c.direct, parity.Simple, report); got.Code == "0A000" {
				fmt.Printf("%.24s %s\n", report, got)
			} else if answered++; want.Code != "" || !got.Equal(want) {
				b.Errorf("%s%s", report, got.Against(want))
			}
		}
		record(result{"application, role " + role + ", reports that the mirror can answer", "all", fmt.Sprint(answered), fmt.Sprint(len(reports)),
			float64(answered) / float64(len(reports)), 0.9})
	}
}

// indexedReads are served by indexes. Each has one number, which changes from run to run.
var indexedReads = [][2]string{
	{"GIN on jsonb", `SELECT kind, count(*) FROM events WHERE props @> '{"order": %d}' GROUP BY 1 ORDER BY 1`},
	{"GIN on an array", `SELECT sum(amount) FROM events WHERE tags @> ARRAY['t%d']`},
	{"a narrow range", `SELECT kind, sum(amount) FROM events WHERE at >= '2025-01-02 00:%02[1]d+00' AND at < '2025-01-02 02:%02[1]d+00' GROUP BY 1 ORDER BY 1`},
	{"max", `SELECT max(at), %d FROM events`},
	{"EXISTS", `SELECT EXISTS (SELECT FROM events WHERE amount > %d)`},
	{"a correlated lookup", `SELECT name, (SELECT max(at) FROM events WHERE account = a.id) FROM accounts a WHERE name LIKE 'account 1%02d_' ORDER BY 1`},
	{"ORDER BY with LIMIT", `SELECT id FROM events WHERE kind <> 'kind %d' ORDER BY at DESC LIMIT 20`},
	{"a small account", `SELECT kind, sum(amount) FROM events WHERE account = %d1 AND id > 0 GROUP BY 1 ORDER BY 1`},
	{"the large account", `SELECT kind, sum(amount) FROM events WHERE account = 0 AND id > %d GROUP BY 1 ORDER BY 1`},
}

// BenchmarkIndexed runs reads that an index serves. The last two are one shape with values of very different selectivity.
func BenchmarkIndexed(b *testing.B) {
	script := fmt.Sprintf("SET bench.rows = %d;", scaled(1_000_000)) + parity.ReadFile(b, "testdata/indexed.sql")
	measure := func(b *testing.B, mode, peer string, proxy, direct *pgconn.PgConn) {
		c := &contest{b: b, proxy: proxy, direct: direct}
		for _, read := range indexedReads {
			c.run(read[0], func(n int) string { return fmt.Sprintf(read[1], n) })
		}
		c.record("indexed reads, "+mode, peer)
	}
	b.Run("sidecar", func(b *testing.B) {
		direct, proxied := startSidecar(b, script)
		measure(b, "sidecar", "Postgres", scanning(b, pgtest.Connect(b, proxied)), pgtest.Connect(b, direct))
	})
	b.Run("embedded", func(b *testing.B) {
		server := proxytest.Serve(b, b.TempDir())
		store := server.Connect()
		pgtest.Exec(b, store, script)
		pgtest.Exec(b, store, "SELECT yoda.sync(); SET yoda.route = oltp")
		measure(b, "embedded", "SQLite, forced", scanning(b, server.Connect()), store)
	})
}

// BenchmarkSmallRead measures what any read of the mirror costs. A new literal has to be parsed and bound,
// and after a commit on the source, the definitions must be checked and the stream waited for.
func BenchmarkSmallRead(b *testing.B) {
	const runs, bound = 300, 2 * time.Millisecond
	direct, proxied := startSidecar(b, "CREATE TABLE small (id int PRIMARY KEY, n int); INSERT INTO small SELECT i, i FROM generate_series(1, 100) i")
	forced, relayed, other := pgtest.Connect(b, proxied+"&yoda.route=olap"), pgtest.Connect(b, proxied), pgtest.Connect(b, direct)
	for _, c := range []struct {
		work            string
		varies, commits bool
	}{{"a strong read of 100 rows", false, false}, {"the same with a new literal", true, false}, {"the same after a commit", false, true}} {
		var reads, trifles []time.Duration
		for n := range runs * *rounds {
			if c.commits {
				pgtest.Exec(b, other, "SELECT txid_current()")
			}
			sql := "SELECT count(*), sum(n) FROM small WHERE n > -1"
			if c.varies {
				sql += strconv.Itoa(n)
			}
			reads, trifles = append(reads, fetch(b, forced, sql)()), append(trifles, fetch(b, relayed, "SELECT 1")())
		}
		if got := pgtest.Exec(b, forced, "SELECT count(*), sum(n) FROM small")[0]; got[0] != "100" || got[1] != "5050" {
			b.Errorf("got %v", got)
		}
		recordTimes(c.work, "a relayed SELECT 1 + 2 ms", median(reads), median(trifles)+bound, 1)
	}
}
