package lake

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/minio/minio-go/v7"

	"github.com/yoda-proxy/yoda/internal/testkit/parity"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
)

var coldRows = flag.Int("cold-rows", 5_000, "rows of the table whose ten rounds of updates the cluster reads")

// checkColdReads leaves the route to the server. It also logs what docs/parquet.md says of when a cluster pays.
func checkColdReads(p *pair) {
	conn, mirror := p.writers[0], pgtest.Connect(p, p.subject)
	pgtest.Exec(p, conn, fmt.Sprintf(`CREATE TABLE orders (id bigint PRIMARY KEY, customer int, status text, total numeric(10,2), note text, at timestamptz);
		INSERT INTO orders SELECT i, i %% 5000, 'new', i %% 997, md5(i::text), now() FROM generate_series(1, %d) i`, *coldRows))
	instant := pgtest.Exec(p, mirror, "SET yoda.route = olap; SELECT clock_timestamp()")[0][0]
	for round := range 10 {
		pgtest.Exec(p, conn, fmt.Sprintf("UPDATE orders SET status = 'step %d', total = total + 1, note = md5(note), at = now()", round))
	}
	pgtest.Exec(p, conn, "SELECT yoda.sync()")
	// The server rests between its moves to the lake, the longer the larger they are.
	for before, now := int64(-1), int64(0); now == 0 || now != before; before, now = now, p.bytesIn("/yoda-cold/") {
		time.Sleep(5*time.Second + time.Duration(*coldRows)*150*time.Microsecond)
	}
	p.Logf("%d versions have %d bytes of cold files, and %d in Iceberg", 11**coldRows, p.bytesIn("/yoda-cold/"), p.bytesIn("/public/orders/data/"))
	const report = "SELECT status, count(*), sum(total) FROM yoda_history.orders GROUP BY 1"
	for _, read := range []struct{ sql, route string }{
		{report, "cluster"},
		{"SELECT count(*), sum(total) FROM orders FOR SYSTEM_TIME AS OF '" + instant + "'", "cluster"},
		{"SELECT _yoda_seq, note FROM yoda_history.orders WHERE id = 77", "cluster"},
		{"SELECT bit_xor(id), bit_xor(customer) FROM yoda_history.orders WHERE status = 'new' AND id <= 100000", "cluster"},
		{"SELECT count(*) FROM orders FOR SYSTEM_TIME AS OF now()", "olap"},
		{"SELECT bit_xor(id) FROM yoda_history.orders", "olap"},
	} {
		got, fetched, took := p.cost(conn, read.sql)
		want, fetchedAlone, tookAlone := p.cost(mirror, read.sql)
		if ran := lastRoute(p, conn); !got.Equal(want) || got.Code != "" || ran != read.route || lastRoute(p, mirror) != "olap" || ran == "cluster" && fetched > 0 {
			p.Errorf("%s ran on %s, and fetched %d bytes\n%s", read.sql, ran, fetched, got.Against(want))
		} else if ran == "cluster" {
			p.Logf("%s\nthe mirror alone fetches %d bytes and takes %s; Trino reads %s and takes %s", read.sql, fetchedAlone, tookAlone, p.lastInput(), took)
		}
	}
	if shown := explain(conn, report); !strings.HasPrefix(shown, "Route: cluster\nReason: it reads much history") || !isWhole(report, shown) {
		p.Errorf("the plan is %s", shown)
	}
}

// cost runs a read five times. It returns the bytes of cold files that the last one fetched, and the median time.
func (p *pair) cost(conn *pgconn.PgConn, sql string) (answer parity.Answer, fetched int64, took time.Duration) {
	times := make([]time.Duration, 5)
	for i := range times {
		began, before := time.Now(), p.wire.coldBytes.Load()
		answer = parity.Ask(conn, parity.Simple, sql)
		times[i], fetched = time.Since(began).Round(time.Millisecond), p.wire.coldBytes.Load()-before
	}
	slices.Sort(times)
	return answer, fetched, times[len(times)/2]
}

// lastInput is what Trino has read from the lake for the server's last statement.
func (p *pair) lastInput() string {
	return trino{p.T, p.trino}.ask(`SELECT format('%d bytes', sum(physical_input_bytes)) FROM system.runtime.tasks
		WHERE query_id = (SELECT max(query_id) FROM system.runtime.queries WHERE source = 'yoda-proxy')`)[0]
}

// bytesIn sums up the files in one folder of an embedded server's lake.
func (p *pair) bytesIn(folder string) (bytes int64) {
	for object := range s3Client(p.s3).ListObjectsIter(p.Context(), "history", minio.ListObjectsOptions{Prefix: p.name + folder, Recursive: true}) {
		bytes += must(object.Size, object.Err)
	}
	return bytes
}
