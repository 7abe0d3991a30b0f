package bench

import (
	"fmt"
	"testing"
	"time"

	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/internal/testkit/proxytest"
)

// BenchmarkRelayAuthors gives each side its own source, so that only one follower works at a time.
func BenchmarkRelayAuthors(b *testing.B) {
	side := func(records bool, protocols ...string) (measurements []func() float64) {
		config := fmt.Sprintf("[engine]\nsync_mode = 'temporal'\n[sidecar]\nsource = %q\nforward_writes = true\nrecord_authors = %t\n", startBank(b).URL("postgres"), records)
		proxy := proxytest.Serve(b, proxytest.WriteConfig(b, config))
		client := proxy.Connect()
		pgtest.Exec(b, client, "SELECT yoda.sync()")
		for _, protocol := range protocols {
			measurements = append(measurements, func() float64 {
				tps := throughput(b, proxy.URL("postgres"), "-M", protocol)()
				counts := pgtest.Exec(b, client, "SELECT count(*), count(role) FROM yoda_history.pgbench_history JOIN yoda.transactions ON txn = _yoda_txn")[0]
				if want := map[bool]string{true: counts[0], false: "0"}[records]; counts[1] != want {
					b.Fatalf("%s of %s transactions have an author", counts[1], counts[0])
				}
				return tps
			})
		}
		return measurements
	}
	protocols := []string{"prepared", "simple"}
	with, without := side(true, protocols...), side(false, protocols...)
	for i, protocol := range protocols {
		tps := paired(with[i], without[i])
		recordThroughput("TPC-B "+protocol+", recording who", "record_authors = false", tps[0], tps[1], 0.95)
	}
}

// BenchmarkHistoryLookups spreads each transaction's updates over the whole table, so that no row's versions lie together.
func BenchmarkHistoryLookups(b *testing.B) {
	const versionsPerRow, slices, runs = 10, 20, 21
	rows, server := scaled(1_000_000), startPostgres(b, "C.UTF-8")
	source := pgtest.Connect(b, server.URL("postgres"))
	pgtest.Exec(b, source, fmt.Sprintf(`CREATE TABLE orders (id bigint PRIMARY KEY, customer int, status text, total numeric(10,2), note text, at timestamptz);
		INSERT INTO orders SELECT i, i %% 5000, 'new', i %% 997, md5(i::text), now() FROM generate_series(1, %d) i`, rows))
	client := serveSidecar(b, server).Connect()
	const update = "UPDATE orders SET status = 'step %d', total = total + 1, at = now() WHERE "
	for step := range (versionsPerRow - 1) * slices {
		pgtest.Exec(b, source, fmt.Sprintf(update+"id %% %d = %d", step/slices, slices, step%slices))
		pgtest.Exec(b, client, "SELECT yoda.sync()")
	}
	position := pgtest.Exec(b, client, "SELECT max(txn) FROM yoda.transactions")[0][0]
	for i := range 100 {
		pgtest.Exec(b, client, fmt.Sprintf(update+"id = %d", versionsPerRow, 1+i*(rows/100)))
	}
	typical := func(count int, sql func(run int) string) func() time.Duration {
		return func() time.Duration {
			var times []time.Duration
			for run := range runs {
				times = append(times, timed(func() {
					if got := len(pgtest.Exec(b, client, sql(run))); got != count {
						b.Fatalf("%s gave %d rows, not %d", sql(run), got, count)
					}
				})())
			}
			return median(times)
		}
	}
	times := paired(
		typical(1, func(run int) string {
			return fmt.Sprintf("SELECT sum(id), sum(customer + %d), max(status), sum(total), max(note), max(at) FROM yoda_history.orders", run)
		}),
		typical(versionsPerRow, func(run int) string {
			return fmt.Sprintf("SELECT * FROM yoda_history.orders WHERE id = %d ORDER BY _yoda_seq", 2+run*(rows/100)*4)
		}),
		typical(100, func(int) string { return "SELECT * FROM yoda.changes(" + position + ")" }),
	)
	scan := fmt.Sprintf("a scan of %d versions", rows*versionsPerRow)
	recordTimes("one row's history", scan, times[1], times[0], 10)
	recordTimes("the last 100 changes", scan, times[2], times[0], 10)
}
