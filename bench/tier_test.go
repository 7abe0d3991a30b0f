package bench

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/internal/testkit/proxytest"
)

func bytesBelow(dir string) (total uint64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() { // Files come and go while the server runs.
			if info, err := entry.Info(); err == nil {
				total += uint64(info.Size())
			}
		}
		return nil
	})
	return total
}

// BenchmarkTiering has two servers follow one source. Each round updates every row, and keep_local holds about one round.
func BenchmarkTiering(b *testing.B) {
	const rounds, keepLocal = 12, 10 * time.Second
	rows, server := scaled(200_000), startPostgres(b, "C.UTF-8")
	source := pgtest.Connect(b, server.URL("postgres"))
	pgtest.Exec(b, source, fmt.Sprintf(`CREATE TABLE orders (id bigint PRIMARY KEY, customer int, status text, total numeric(10,2), note text, at timestamptz);
		INSERT INTO orders SELECT i, i %% 5000, 'new', i %% 997, md5(i::text), now() FROM generate_series(1, %d) i`, rows))
	tiering := fmt.Sprintf("[engine]\nstorage_mode = 'parquet'\nstorage_path = 'lake'\nkeep_local = '%s'\n[lake]\nkeep_snapshots = '1s'\ncache = '1KB'", keepLocal)
	connect := func(proxy *proxytest.Server) *pgconn.PgConn {
		conn := proxy.Connect()
		pgtest.Exec(b, conn, "SELECT yoda.sync(); SET yoda.route = olap; SET yoda.summaries = off")
		return conn
	}
	var proxies []*proxytest.Server
	var clients []*pgconn.PgConn
	for _, config := range []string{tiering, ""} {
		proxy := proxytest.Serve(b, proxytest.WriteConfig(b, config), "--upstream", server.URL("postgres"), "--sync-mode", "temporal")
		proxies, clients = append(proxies, proxy), append(clients, connect(proxy))
	}
	var instant string
	var sizes [2][]uint64
	for round := range rounds {
		ends := time.Now().Add(keepLocal)
		pgtest.Exec(b, source, fmt.Sprintf("UPDATE orders SET status = 'step %d', total = total + 1, note = md5(note), at = now()", round))
		if round == 0 {
			instant = pgtest.Exec(b, source, "SELECT clock_timestamp()")[0][0]
		}
		for _, client := range clients {
			pgtest.Exec(b, client, "SELECT yoda.sync()")
		}
		time.Sleep(time.Until(ends))
		for i, proxy := range proxies {
			sizes[i] = append(sizes[i], bytesBelow(filepath.Join(proxy.Dir, "yoda-data")))
		}
	}
	for _, part := range [][2]int{{0, rounds / 2}, {rounds / 2, rounds}} {
		ours, theirs := slices.Max(sizes[0][part[0]:part[1]]), slices.Max(sizes[1][part[0]:part[1]])
		record(result{fmt.Sprintf("data directory, rounds %d to %d", part[0]+1, part[1]), "untiered", humanize.Bytes(ours), humanize.Bytes(theirs), float64(theirs) / float64(ours), 0})
	}
	b.Logf("%d versions; the lake has %s in Iceberg tables and %s in cold files", rows*(rounds+1),
		humanize.Bytes(bytesBelow(filepath.Join(proxies[0].Dir, "lake", "public"))), humanize.Bytes(bytesBelow(filepath.Join(proxies[0].Dir, "lake", "yoda-cold"))))
	compare := func(when string) {
		for _, read := range []struct {
			work, from string
			target     float64
		}{{"the present", "orders", 0.9}, {"an old instant", "orders FOR SYSTEM_TIME AS OF '" + instant + "'", 0}, {"all history", "yoda_history.orders", 0}} {
			sql := "SELECT status, count(*), sum(total), max(note) FROM " + read.from + " GROUP BY 1"
			if ours, theirs := sortedAnswer(b, clients[0], sql), sortedAnswer(b, clients[1], sql); len(ours) == 0 || !slices.Equal(ours, theirs) {
				b.Fatalf("%s gives %s, and untiered %s", sql, strings.Join(ours, "; "), strings.Join(theirs, "; "))
			}
			times := paired(timed(func() { pgtest.Exec(b, clients[0], sql) }), timed(func() { pgtest.Exec(b, clients[1], sql) }))
			recordTimes("with keep_local, "+read.work+when, "untiered", times[0], times[1], read.target)
		}
	}
	compare("")
	// Each move to the lake makes a checkpoint. A restart gives the other server one too.
	for i, proxy := range proxies {
		proxy.Stop(syscall.SIGTERM)
		proxy.Resume()
		clients[i] = connect(proxy)
	}
	compare(", after a restart")
}
