package bench

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/internal/testkit/proxytest"
)

// embeddedAndPostgres starts both, empty, and returns their URLs.
func embeddedAndPostgres(b *testing.B) (embedded, postgres string) {
	return proxytest.Serve(b, b.TempDir()).URL("postgres"), startPostgres(b, "C.UTF-8").URL("postgres")
}

var throughputLine = regexp.MustCompile(`tps = ([\d.]+)`)

func runPgbench(b *testing.B, url string, args ...string) string {
	b.Helper()
	output, err := exec.Command(pgtest.Program(b, "pgbench"), append(args, url)...).CombinedOutput()
	if err != nil {
		b.Fatalf("pgbench %s: %v\n%s", args, err, output)
	}
	return string(output)
}

// throughput makes a measurement of pgbench's transactions per second with eight clients.
func throughput(b *testing.B, url string, args ...string) func() float64 {
	return func() float64 {
		output := runPgbench(b, url, slices.Concat([]string{"-n", "-c", "8", "-j", "2", "-T", "5"}, args)...)
		match := throughputLine.FindStringSubmatch(output)
		if match == nil || !strings.Contains(output, "failed transactions: 0 ") {
			b.Fatal(output)
		}
		tps, _ := strconv.ParseFloat(match[1], 64)
		return tps
	}
}

func recordThroughput(work, peer string, ours, theirs, target float64) {
	record(result{work, peer, fmt.Sprintf("%.0f tps", ours), fmt.Sprintf("%.0f tps", theirs), ours / theirs, target})
}

func BenchmarkEmbeddedPgbench(b *testing.B) {
	embedded, postgres := embeddedAndPostgres(b)
	for _, url := range []string{embedded, postgres} {
		runPgbench(b, url, "-i", "-s", strconv.Itoa(scaled(10)))
	}
	conn := pgtest.Connect(b, embedded)
	pgtest.Exec(b, conn, "SELECT yoda.sync()")
	for _, load := range [][2]string{{"pgbench -S", "select-only"}, {"TPC-B", "tpcb-like"}} {
		args := []string{"-M", "prepared", "-b", load[1]}
		tps := paired(throughput(b, embedded, args...), throughput(b, postgres, args...))
		recordThroughput(load[0]+", embedded", "Postgres", tps[0], tps[1], 1)
	}
	for _, route := range []string{"oltp", "olap"} {
		sums := pgtest.Exec(b, conn, "SET yoda.route = "+route+`; SELECT sum(delta) FROM pgbench_history
			UNION SELECT sum(abalance) FROM pgbench_accounts UNION SELECT sum(bbalance) FROM pgbench_branches`)
		if len(sums) != 1 {
			b.Errorf("the balances differ on %s: %v", route, sums)
		}
	}
}

// ordersFile writes rows of the common column types as CSV.
func ordersFile(b *testing.B, rows int) string {
	path := filepath.Join(b.TempDir(), "orders.csv")
	file, err := os.Create(path)
	if err != nil {
		b.Fatal(err)
	}
	defer func() { _ = file.Close() }()
	out, start := bufio.NewWriter(file), time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC)
	for i := range rows {
		placed := start.Add(time.Duration(i) * 7 * time.Second).Format(time.DateTime)
		fmt.Fprintf(out, "%d,%d,%d.%02d,%s+00,order number %d\n", i, i*7919%100000, i%900, i%100, placed, i)
	}
	if err := out.Flush(); err != nil {
		b.Fatal(err)
	}
	return path
}

func BenchmarkEmbeddedCopy(b *testing.B) {
	embedded, postgres := embeddedAndPostgres(b)
	ours, theirs, path := pgtest.Connect(b, embedded), pgtest.Connect(b, postgres), ordersFile(b, scaled(2_000_000))
	load := func(conn *pgconn.PgConn, settle string) func() time.Duration {
		return func() time.Duration {
			pgtest.Exec(b, conn, "DROP TABLE IF EXISTS orders; "+ordersTable)
			// What a load leaves to do afterwards must not fall into the next one's time.
			defer pgtest.Exec(b, conn, settle)
			return timed(func() { copyFile(b, conn, "orders", path) })()
		}
	}
	times := paired(load(ours, "SELECT yoda.sync()"), load(theirs, "CHECKPOINT"))
	recordTimes("COPY, embedded", "Postgres", times[0], times[1], 0.5)
	for _, route := range []string{"oltp", "olap"} {
		if got, want := sortedAnswer(b, ours, "SET yoda.route = "+route+"; "+orderTotals), sortedAnswer(b, theirs, orderTotals); !slices.Equal(got, want) {
			b.Errorf("%s: got %v, want %v", route, got, want)
		}
	}
}

// BenchmarkEmbeddedQueue has eight workers do 24 jobs of 250 ms, each in the transaction that has locked its job.
func BenchmarkEmbeddedQueue(b *testing.B) {
	const jobs, workers = 24, 8
	script := filepath.Join(b.TempDir(), "job.sql")
	err := os.WriteFile(script, []byte(`BEGIN;
		SELECT id FROM job WHERE runs = 0 ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED \gset
		\sleep 250 ms
		UPDATE job SET runs = runs + 1 WHERE id = :id;
		COMMIT;`), 0o600)
	if err != nil {
		b.Fatal(err)
	}
	work := func(url string) func() time.Duration {
		conn := pgtest.Connect(b, url)
		return func() time.Duration {
			pgtest.Exec(b, conn, fmt.Sprintf("DROP TABLE IF EXISTS job; CREATE TABLE job AS SELECT generate_series(1, %d) AS id, 0 AS runs", jobs))
			took := timed(func() {
				runPgbench(b, url, "-n", "-c", strconv.Itoa(workers), "-t", strconv.Itoa(jobs/workers), "-f", script)
			})()
			if missed := pgtest.Exec(b, conn, "SELECT id FROM job WHERE runs <> 1"); len(missed) > 0 {
				b.Errorf("these jobs did not run once: %v", missed)
			}
			return took
		}
	}
	embedded, postgres := embeddedAndPostgres(b)
	times := paired(work(embedded), work(postgres))
	recordTimes("job queue, embedded", "Postgres", times[0], times[1], 1/1.5)
}
