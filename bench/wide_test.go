package bench

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/yoda-proxy/yoda/internal/engine/sqlite"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/internal/testkit/proxytest"
)

// smallTable is in both Postgres's and SQLite's SQL.
func smallTable(name string, rows int) string {
	values := make([]string, rows)
	for i := range values {
		values[i] = fmt.Sprintf("(%d, 'name %[1]d', %d)", i, i%7)
	}
	return fmt.Sprintf("CREATE TABLE %s (id integer PRIMARY KEY, name text NOT NULL, kind integer); CREATE INDEX %[1]s_kind ON %[1]s (kind); INSERT INTO %[1]s VALUES %s;",
		name, strings.Join(values, ", "))
}

// wideCatalog makes a source of that many tables, and returns the flags that serve it.
func wideCatalog(b *testing.B, mode string, tables int) []string {
	if mode == "sidecar" {
		url := startPostgres(b, "C.UTF-8").URL("postgres")
		source := pgtest.Connect(b, url)
		pgtest.Exec(b, source, "SET synchronous_commit = off")
		for i := range tables {
			pgtest.Exec(b, source, smallTable(fmt.Sprint("t", i), 10))
		}
		return []string{"--upstream", url, "--sync-mode", "temporal"}
	}
	path := filepath.Join(b.TempDir(), "app.db")
	file, err := sqlite.Open(path, sqlite.OpenCreate)
	if err != nil {
		b.Fatal(err)
	}
	defer func() { _ = file.Close() }()
	script := []string{"BEGIN;"}
	for i := range tables {
		script = append(script, smallTable(fmt.Sprint("t", i), 10))
	}
	if err := file.Exec(b.Context(), strings.Join(append(script, "COMMIT"), "\n")); err != nil {
		b.Fatal(err)
	}
	return []string{"--db", path, "--sync-mode", "temporal"}
}

// wideCosts are those of one size of catalog.
type wideCosts struct{ firstCopy, restart, addColumn, longestRead time.Duration }

func measureWide(b *testing.B, mode string, tables int) (costs wideCosts) {
	flags := wideCatalog(b, mode, tables)
	var proxy *proxytest.Server
	var client *pgconn.PgConn
	synced := func(start func()) time.Duration {
		return timed(func() {
			start()
			client = proxy.Connect()
			pgtest.Exec(b, client, "SELECT yoda.sync()")
		})()
	}
	costs.firstCopy = synced(func() { proxy = proxytest.Serve(b, b.TempDir(), flags...) })
	if ready := pgtest.Exec(b, client, "SELECT count(*) FROM yoda.tables WHERE state = 'ready' AND rows = 10")[0][0]; ready != fmt.Sprint(tables) {
		b.Fatalf("%s of %d tables are ready", ready, tables)
	}
	proxy.Stop(syscall.SIGTERM)
	costs.restart = synced(proxy.Resume)
	var times []time.Duration
	for i := range 9 {
		times = append(times, timed(func() {
			pgtest.Exec(b, client, fmt.Sprintf("ALTER TABLE t%d ADD COLUMN extra text", i+1))
			pgtest.Exec(b, client, "SELECT yoda.sync()")
		})())
		checkMirror(b, client, client, fmt.Sprintf("SELECT count(*), count(extra) FROM t%d", i+1))
	}
	// Postgres is never held up for the mirror's sake, so in front of it only a read that may fall back has a bound.
	routes := map[string][]string{"embedded": {"auto", "olap"}, "sidecar": {"auto"}}[mode]
	costs.addColumn, costs.longestRead = median(times), longestReadDuringDDL(b, proxy, routes)
	proxy.Stop(syscall.SIGTERM)
	return costs
}

// longestReadDuringDDL writes to a table, and reads that by each route, while other tables come and go without a pause.
func longestReadDuringDDL(b *testing.B, proxy *proxytest.Server, routes []string) time.Duration {
	definer, reader, done := proxy.Connect(), proxy.Connect(), make(chan error, 1)
	go func() {
		var err error
		for start, passed := time.Now(), 0; err == nil && time.Since(start) < 15*time.Second; passed++ {
			for _, sql := range []string{smallTable("passing", 100), "ALTER TABLE passing ADD COLUMN extra int", "DROP TABLE passing"} {
				if err == nil {
					_, err = definer.Exec(context.Background(), strings.ReplaceAll(sql, "passing", fmt.Sprint("passing", passed))).ReadAll()
				}
			}
		}
		done <- err
	}()
	var times []time.Duration
	for round := 1; len(done) == 0; round++ {
		pgtest.Exec(b, reader, fmt.Sprintf("UPDATE t0 SET kind = %d", round))
		for _, route := range routes {
			pgtest.Exec(b, reader, "SET yoda.route = "+route)
			times = append(times, timed(func() {
				if sum := pgtest.Exec(b, reader, "SELECT sum(kind) FROM t0")[0][0]; sum != fmt.Sprint(10*round) {
					b.Fatalf("round %d read %s", round, sum)
				}
			})())
		}
		pgtest.Exec(b, reader, "RESET yoda.route")
		time.Sleep(20 * time.Millisecond)
	}
	if err := <-done; err != nil {
		b.Fatal(err)
	}
	return slices.Max(times)
}

func BenchmarkWideCatalog(b *testing.B) {
	for _, mode := range []string{"embedded", "sidecar"} {
		b.Run(mode, func(b *testing.B) {
			few, many := scaled(200), scaled(2000)
			narrow, wide := measureWide(b, mode, few), measureWide(b, mode, many)
			work, peer := fmt.Sprintf("%s, %d tables: ", mode, many), fmt.Sprintf("%d tables", few)
			recordTimes(work+"first copy", peer, wide.firstCopy, narrow.firstCopy, 1.0/12)
			recordTimes(work+"restart", peer, wide.restart, narrow.restart, 1.0/12)
			recordTimes(work+"ADD COLUMN", peer, wide.addColumn, narrow.addColumn, 1.0/12)
			recordTimes(work+"longest read during DDL", "the bound", wide.longestRead, time.Second, 1)
			recordTimes(fmt.Sprintf("%s, %s: longest read during DDL", mode, peer), "the bound", narrow.longestRead, time.Second, 1)
		})
	}
}

func BenchmarkWideDroppedTables(b *testing.B) {
	const tables, bound = 100, 15e6
	dir := b.TempDir()
	proxy := proxytest.Serve(b, dir, "--sync-mode", "temporal")
	client := proxy.Connect()
	for i := range tables {
		name := fmt.Sprint("t", i)
		for _, sql := range []string{smallTable(name, 100), "SELECT yoda.sync()", "DROP TABLE " + name, "SELECT yoda.sync()"} {
			pgtest.Exec(b, client, sql)
		}
	}
	if versions := pgtest.Exec(b, client, "SELECT count(*) FROM yoda_history.t7")[0][0]; versions != "200" {
		b.Fatalf("a dropped table has %s versions", versions)
	}
	proxy.Stop(syscall.SIGTERM)
	size := float64(diskUse(b, dir))
	record(result{"100 dropped tables of 100 rows", "the bound", fmt.Sprintf("%.1f MB", size/1e6), "15 MB", bound / size, 1})
}
