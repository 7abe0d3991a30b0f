package bench

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/yoda-proxy/yoda/internal/testkit/parity"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/internal/testkit/proxytest"
)

const (
	liveCustomers, liveProducts, liveTenants = 100_000, 1_000, 200
	// The dashboard is refreshed this often before it is timed, and then this often again. Between refreshes the writes go on.
	warmRefreshes, timedRefreshes = 20, 41
	refreshPause, writePause      = 200 * time.Millisecond, 10 * time.Millisecond
)

// generateOrders makes a year of orders in time order, up to now. With random keys, a row's key says nothing of its place.
func generateOrders(b *testing.B, rows int, randomKeys bool) *dataset {
	return generate(b, "live", fmt.Sprintf(`
		CREATE TABLE customers AS SELECT n, 'customer ' || n, 'region ' || hash(n) %% 8, 0 FROM range(%[2]d) AS numbers (n);
		CREATE TABLE products AS SELECT n, 'category ' || n %% 12 FROM range(%[3]d) AS numbers (n);
		CREATE TABLE orders AS SELECT CASE WHEN %[6]t THEN n * %[7]d %% %[1]d ELSE n END, hash(n, 1) %% %[4]d, hash(n, 2) %% %[2]d, hash(n, 3) %% %[3]d,
			['open', 'paid', 'shipped', 'refunded'][CAST(hash(n, 4) %% 4 + 1 AS INTEGER)], hash(n, 5) %% 9 + 1, CAST(hash(n, 6) %% 100000 AS DECIMAL(9, 0)) * 0.01,
			strftime(make_timestamp(%[5]d - (%[1]d - n) * (31536000000000 // %[1]d)), '%%Y-%%m-%%d %%H:%%M:%%S.%%f+00')
		FROM range(%[1]d) AS numbers (n)`, rows, liveCustomers, liveProducts, liveTenants, time.Now().UnixMicro(), randomKeys, scatter), "customers", "products", "orders")
}

// scatter is a prime, so that its multiples visit every key.
const scatter = 2_654_435_761

var postgresRefreshes = flag.Int("postgres-refreshes", 3, "how often Postgres runs the live tiles")

// traffic is 100 transactions a second, straight to Postgres. newest is the key of the last order that has been committed.
type traffic struct {
	newest  atomic.Int64
	paused  sync.Mutex
	commits atomic.Int64
}

func startTraffic(b *testing.B, conn *pgconn.PgConn, rows int) *traffic {
	t, random, stop := &traffic{}, rand.New(rand.NewPCG(1, 1)), make(chan struct{})
	t.newest.Store(int64(rows - 1))
	var running sync.WaitGroup
	running.Go(func() {
		for ticker := time.NewTicker(writePause); ; {
			select {
			case <-stop:
				return
			case <-ticker.C:
			}
			order, customer, added := random.IntN(rows-1), random.IntN(liveCustomers), int64(0)
			var sql string
			switch kind := random.IntN(100); {
			case kind < 50:
				added, sql = 1, fmt.Sprintf("INSERT INTO orders VALUES (%d, %d, %d, %d, 'open', 1, %d.99, now()); UPDATE customers SET visits = visits + 1 WHERE id = %[3]d",
					t.newest.Load()+1, random.IntN(liveTenants), customer, random.IntN(liveProducts), random.IntN(1000))
			case kind < 88:
				sql = fmt.Sprintf("UPDATE orders SET status = '%s', amount = amount + 1 WHERE id = %d", []string{"paid", "shipped", "refunded"}[kind%3], order)
			case kind < 98:
				sql = fmt.Sprint("DELETE FROM orders WHERE id = ", order)
			default:
				sql = fmt.Sprintf("UPDATE customers SET region = 'region %d' WHERE id = %d", random.IntN(8), customer)
			}
			t.paused.Lock()
			if err := conn.Exec(context.Background(), sql).Close(); err != nil {
				b.Error(err)
			}
			t.newest.Add(added)
			t.commits.Add(1)
			t.paused.Unlock()
		}
	})
	b.Cleanup(func() {
		close(stop)
		running.Wait()
	})
	return t
}

// liveDashboard returns the geometric mean of its tiles' median times, on a sidecar and, unless postgresRuns is zero, on Postgres.
func liveDashboard(b *testing.B, rows int, randomKeys bool, postgresRuns int) (ours, theirs time.Duration) {
	server := startPostgres(b, "en_US.UTF-8")
	postgres := pgtest.Connect(b, server.URL("postgres"))
	generateOrders(b, rows, randomKeys).load(b, postgres)
	pgtest.Exec(b, postgres, "VACUUM")
	pgtest.Exec(b, postgres, "CHECKPOINT")
	proxy := proxytest.Serve(b, b.TempDir(), "--upstream", server.URL("postgres"), "--sync-mode", "temporal").Connect()
	pgtest.Exec(b, proxy, "SELECT yoda.sync()")

	tiles, writes := parity.ReadCases(b, "testdata/tiles.sql"), startTraffic(b, pgtest.Connect(b, server.URL("postgres")), rows)
	textOf := func(tile parity.Case, refresh int, now string) string {
		return strings.NewReplacer("<tenant>", strconv.Itoa(refresh*7%liveTenants), "<now>", now).Replace(tile.Statements[0])
	}
	refresh := func(conn *pgconn.PgConn, number int, times [][]time.Duration) {
		for i, tile := range tiles {
			committed, began := writes.newest.Load(), time.Now()
			answer := pgtest.Exec(b, conn, textOf(tile, number, "now()"))
			times[i] = append(times[i], time.Since(began))
			if newest, _ := strconv.ParseInt(answer[0][0], 10, 64); tile.Name == "totals" && newest < committed {
				b.Errorf("a read saw orders up to %d, although %d had been committed", newest, committed)
			}
		}
		time.Sleep(refreshPause)
	}
	onProxy, onPostgres, began := make([][]time.Duration, len(tiles)), make([][]time.Duration, len(tiles)), time.Now()
	for number := range warmRefreshes + timedRefreshes {
		refresh(proxy, number, onProxy)
	}
	fmt.Printf("%d rows, %.0f transactions a second\n", rows, float64(writes.commits.Load())/time.Since(began).Seconds())
	for number := range postgresRuns {
		refresh(postgres, number, onPostgres)
	}

	writes.paused.Lock()
	defer writes.paused.Unlock()
	now := "timestamptz '" + pgtest.Exec(b, postgres, "SELECT now()")[0][0] + "'"
	var ourMedians, theirMedians []time.Duration
	for i, tile := range tiles {
		if sql := textOf(tile, 1, now); !slices.Equal(sortedAnswer(b, proxy, sql), sortedAnswer(b, postgres, sql)) {
			b.Errorf("%s differs from Postgres's answer", tile.Name)
		}
		timed := onProxy[i][warmRefreshes:]
		ourMedians, theirMedians = append(ourMedians, median(timed)), append(theirMedians, median(append(onPostgres[i], make([]time.Duration, 1-min(postgresRuns, 1))...)))
		fmt.Printf("%-22s %10s, at most %10s   Postgres %10s\n", tile.Name, brief(ourMedians[i]), brief(slices.Max(timed)), brief(theirMedians[i]))
	}
	for _, row := range pgtest.Exec(b, proxy, "SELECT hits, groups, size, round(build_ms), round(upkeep_ms), left(query, 40) FROM yoda.summaries") {
		fmt.Println("hits, groups, bytes, build and upkeep in ms:", strings.Join(row, "  "))
	}
	return geomean(ourMedians), geomean(theirMedians)
}

func BenchmarkLive(b *testing.B) {
	var usual time.Duration
	for _, keys := range []string{"serial", "random"} {
		b.Run(keys, func(b *testing.B) {
			ours, theirs := liveDashboard(b, scaled(3_000_000), keys == "random", *postgresRefreshes)
			if recordTimes("live tiles geomean, "+keys+" keys", "Postgres", ours, theirs, 100); keys == "serial" {
				usual = ours
			}
		})
	}
	b.Run("tenfold", func(b *testing.B) {
		ours, _ := liveDashboard(b, scaled(30_000_000), false, 0)
		recordTimes("live tiles geomean, ten times the rows", "a tenth of them", ours, usual, 1/1.5)
	})
}
