package bench

import (
	"context"
	"fmt"
	"os/exec"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/internal/testkit/proxytest"
)

// startPgBouncer runs PgBouncer in session mode in front of a server, and returns its URL.
func startPgBouncer(b *testing.B, server *pgtest.Server) string {
	return fmt.Sprintf("postgres://postgres@127.0.0.1:%d/postgres?sslmode=disable", pgtest.StartPgBouncer(b, server.Port, "pool_mode = session"))
}

// startBank runs Postgres with pgbench's tables, all of which can be published.
func startBank(b *testing.B) *pgtest.Server {
	server := startPostgres(b, "C.UTF-8")
	runPgbench(b, server.URL("postgres"), "-i", "-s", strconv.Itoa(scaled(10)))
	pgtest.Exec(b, pgtest.Connect(b, server.URL("postgres")), "ALTER TABLE pgbench_history REPLICA IDENTITY FULL; CHECKPOINT")
	return server
}

func serveSidecar(b *testing.B, server *pgtest.Server) *proxytest.Server {
	proxy := proxytest.Serve(b, b.TempDir(), "--upstream", server.URL("postgres"), "--sync-mode", "temporal")
	pgtest.Exec(b, proxy.Connect(), "SELECT yoda.sync()")
	return proxy
}

func BenchmarkRelaySelect(b *testing.B) {
	server := startBank(b)
	ours, theirs := serveSidecar(b, server).URL("postgres"), startPgBouncer(b, server)
	for _, mode := range []struct {
		protocol string
		target   float64
	}{{"prepared", 1}, {"simple", 1}} {
		tps := paired(throughput(b, ours, "-S", "-M", mode.protocol), throughput(b, theirs, "-S", "-M", mode.protocol))
		recordThroughput("pgbench -S "+mode.protocol+", sidecar", "PgBouncer", tps[0], tps[1], mode.target)
	}
}

const bankTotals = "SELECT sum(abalance) FROM pgbench_accounts UNION ALL SELECT count(*) FROM pgbench_history"

// BenchmarkRelayTransactions gives each side its own source, so that only one follower works at a time.
func BenchmarkRelayTransactions(b *testing.B) {
	proxy := serveSidecar(b, startBank(b))
	client := proxy.Connect()

	published, follower := startBank(b), startBank(b)
	source, subscriber := pgtest.Connect(b, published.URL("postgres")), pgtest.Connect(b, follower.URL("postgres"))
	pgtest.Exec(b, source, "CREATE PUBLICATION peer FOR ALL TABLES")
	pgtest.Exec(b, subscriber, "CREATE SUBSCRIPTION peer CONNECTION '"+published.URL("postgres")+"' PUBLICATION peer WITH (copy_data = false)")
	bouncer := startPgBouncer(b, published)

	tps := paired(func() float64 {
		defer checkMirror(b, client, client, bankTotals)
		return throughput(b, proxy.URL("postgres"), "-M", "prepared")()
	}, func() float64 {
		defer proxytest.Eventually(b, "the subscriber to catch up", func() bool {
			return fmt.Sprint(sortedAnswer(b, subscriber, bankTotals)) == fmt.Sprint(sortedAnswer(b, source, bankTotals))
		})
		return throughput(b, bouncer, "-M", "prepared")()
	})
	recordThroughput("TPC-B, sidecar with capture", "PgBouncer and a subscriber", tps[0], tps[1], 1)
}

// BenchmarkRelayReportUnderLoad runs a strong report over the table that TPC-B is changing. The two sums in it
// are equal only if it sees whole transactions.
func BenchmarkRelayReportUnderLoad(b *testing.B) {
	const runs, report = 7, `SELECT sum(total) - (SELECT sum(bbalance) FROM pgbench_branches), count(*) FROM (
		SELECT bid, sum(abalance) AS total, avg(abalance), count(DISTINCT abalance) FROM pgbench_accounts GROUP BY bid) branches
		WHERE avg IS NOT NULL AND count > 0`
	server := startBank(b)
	proxy := serveSidecar(b, server)
	ours, theirs := scanning(b, proxy.Connect()), pgtest.Connect(b, server.URL("postgres"))
	ctx, stop := context.WithCancel(b.Context())
	load := exec.CommandContext(ctx, pgtest.Program(b, "pgbench"), "-n", "-c", "8", "-j", "2", "-T", "3600", "-M", "prepared", proxy.URL("postgres"))
	if err := load.Start(); err != nil {
		b.Fatal(err)
	}
	defer func() {
		stop()
		_ = load.Wait()
	}()
	time.Sleep(2 * time.Second)

	var ourTimes, theirTimes []time.Duration
	onMirror := 0
	for range runs * *rounds {
		var answer [][]string
		ourTimes = append(ourTimes, timed(func() { answer = pgtest.Exec(b, ours, report) })())
		if answer[0][0] != "0" {
			b.Fatalf("the balances differ by %s", answer[0][0])
		}
		if pgtest.Exec(b, ours, "SHOW yoda.last_route")[0][0] == "olap" {
			onMirror++
		}
		theirTimes = append(theirTimes, fetch(b, theirs, report)())
	}
	recordTimes("a strong report under TPC-B", "Postgres under that load", median(ourTimes), median(theirTimes), 3)
	share := 100 * float64(onMirror) / float64(len(ourTimes))
	record(result{"those answered by the mirror", "the bound", fmt.Sprintf("%.0f%%", share), "95%", share / 95, 1})
}

// BenchmarkMemoryConnections opens a thousand connections, each of which runs one query and then idles.
func BenchmarkMemoryConnections(b *testing.B) {
	const connections, bound = 1000, 150
	upstream := pgtest.Start(b, pgtest.Options{Settings: []string{"max_connections=1100"}}).URL("postgres")
	for _, mode := range [][]string{{"embedded"}, {"sidecar", "--upstream", upstream}} {
		server := proxytest.Serve(b, proxytest.WriteConfig(b, "[server]\nmax_connections = 1100\n"), mode[1:]...)
		pgtest.Exec(b, server.Connect(), "CREATE TABLE t (id int PRIMARY KEY)")
		pgtest.Exec(b, server.Connect(), "SELECT yoda.sync()")
		before := server.PeakMemory()
		for range connections {
			pgtest.Exec(b, server.Connect(), "SELECT * FROM t WHERE id = 1")
		}
		cost := max((server.PeakMemory()-before)>>20, 1)
		record(result{"1,000 idle connections, " + mode[0], "the bound", fmt.Sprintf("%d MB", cost), fmt.Sprintf("%d MB", bound), bound / float64(cost), 1})
		server.Stop(syscall.SIGTERM)
	}
}
