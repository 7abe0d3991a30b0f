package bench

import (
	"bytes"
	"context"
	"fmt"
	"hash/maphash"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/yoda-proxy/yoda/internal/engine/duck"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/testkit/parity"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/internal/testkit/proxytest"
)

// dataset is some tables as CSV files, made by a DuckDB in this process that also keeps them.
type dataset struct {
	duck *duck.Conn
	dir  string
	// schema makes the tables before they are loaded, and indexes runs after that.
	schema, indexes string
	tables          []string
}

func generate(b *testing.B, name, script string, tables ...string) *dataset {
	d := generateTables(b, script)
	d.schema, d.indexes, _ = strings.Cut(parity.ReadFile(b, "testdata/"+name+".sql"), "-- Indexes")
	d.export(b, tables)
	return d
}

func generateTables(b *testing.B, script string) *dataset {
	d := &dataset{dir: b.TempDir()}
	db, err := duck.Open(duck.Options{Path: filepath.Join(d.dir, "raw.duckdb"), AllowedDirs: []string{d.dir}})
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(db.Close)
	if d.duck, err = db.Connect(); err != nil {
		b.Fatal(err)
	}
	b.Cleanup(d.duck.Close)
	d.exec(b, script+"; CHECKPOINT")
	return d
}

func (d *dataset) export(b *testing.B, tables []string) {
	d.tables = tables
	for _, table := range tables {
		d.exec(b, fmt.Sprintf("COPY %s TO %s (HEADER false)", table, duck.Quote(d.file(table))))
	}
}

func (d *dataset) file(table string) string { return filepath.Join(d.dir, table+".csv") }

func (d *dataset) exec(b *testing.B, sql string) {
	if err := d.duck.Exec(context.Background(), sql); err != nil {
		b.Fatal(err)
	}
}

func (d *dataset) load(b *testing.B, conn *pgconn.PgConn) {
	pgtest.Exec(b, conn, d.schema)
	for _, table := range d.tables {
		copyFile(b, conn, table, d.file(table))
	}
	pgtest.Exec(b, conn, d.indexes+"; ANALYZE")
}

// eachMode loads a dataset into Postgres, and measures a sidecar of that and then an embedded server with the same data.
// Each has a peer of the same collation.
func (d *dataset) eachMode(b *testing.B, measure func(b *testing.B, mode string, proxy, postgres *pgconn.PgConn)) {
	peer := func(b *testing.B, locale string) (*pgtest.Server, *pgconn.PgConn) {
		server := startPostgres(b, locale)
		conn := pgtest.Connect(b, server.URL("postgres"))
		d.load(b, conn)
		pgtest.Exec(b, conn, "VACUUM")
		pgtest.Exec(b, conn, "CHECKPOINT")
		return server, conn
	}
	b.Run("sidecar", func(b *testing.B) {
		server, postgres := peer(b, "en_US.UTF-8")
		proxy := scanning(b, proxytest.Serve(b, b.TempDir(), "--upstream", server.URL("postgres")).Connect())
		pgtest.Exec(b, proxy, "SELECT yoda.sync()")
		measure(b, "sidecar", proxy, postgres)
	})
	b.Run("embedded", func(b *testing.B) {
		_, postgres := peer(b, "C.UTF-8")
		proxy := scanning(b, proxytest.Serve(b, b.TempDir()).Connect())
		d.load(b, proxy)
		pgtest.Exec(b, proxy, "SELECT yoda.sync()")
		measure(b, "embedded", proxy, postgres)
	})
}

// checkReport runs a query on each side, which also warms them, and lets the proxy time both routes and derive columns. Its first
// answer must be the mirror's, and the same as Postgres's.
func checkReport(b *testing.B, name, sql string, proxy, postgres *pgconn.PgConn) {
	if got, want := sortedAnswer(b, proxy, sql), sortedAnswer(b, postgres, sql); !slices.Equal(got, want) {
		b.Errorf("%s gave %.300q, not %.300q", name, strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
	if route := pgtest.Exec(b, proxy, "SHOW yoda.last_route")[0][0]; route != "olap" {
		b.Errorf("%s ran on %s", name, route)
	}
	for range learningRuns - 1 {
		fetch(b, proxy, sql)()
	}
	pgtest.Exec(b, proxy, "SELECT yoda.sync()")
}

// fetch times a query whose rows are read and dropped.
func fetch(b *testing.B, conn *pgconn.PgConn, sql string) func() time.Duration {
	return timed(func() {
		if err := conn.Exec(context.Background(), sql).Close(); err != nil {
			b.Fatalf("%s: %v", sql, err)
		}
	})
}

func BenchmarkTPCH(b *testing.B) {
	d := generate(b, "tpch", fmt.Sprintf("CALL dbgen(sf = %g)", *scale),
		"region", "nation", "supplier", "customer", "part", "partsupp", "orders", "lineitem")
	queries, err := d.duck.All(context.Background(), "SELECT query FROM tpch_queries() ORDER BY query_nr", pgtypes.Text)
	if err != nil {
		b.Fatal(err)
	}
	d.eachMode(b, func(b *testing.B, mode string, proxy, postgres *pgconn.PgConn) {
		var ours, theirs, raw []time.Duration
		worst := 0
		for i, query := range queries {
			name, sql := fmt.Sprint("Q", i+1), query[0].Text()
			checkReport(b, name, sql, proxy, postgres)
			times := paired(fetch(b, proxy, sql), fetch(b, postgres, sql), timed(func() { d.exec(b, sql) }))
			ours, theirs, raw = append(ours, times[0]), append(theirs, times[1]), append(raw, times[2])
			if float64(theirs[i])/float64(ours[i]) < float64(theirs[worst])/float64(ours[worst]) {
				worst = i
			}
			fmt.Printf("%s %-4s %10s   Postgres %10s   DuckDB %10s\n", mode, name, brief(times[0]), brief(times[1]), brief(times[2]))
		}
		recordTimes("TPC-H geomean, "+mode, "Postgres", geomean(ours), geomean(theirs), 12)
		recordTimes(fmt.Sprintf("TPC-H least gain (Q%d), %s", worst+1, mode), "Postgres", ours[worst], theirs[worst], 1)
		recordTimes("TPC-H geomean, "+mode, "DuckDB in process", geomean(ours), geomean(raw), 1/1.1)
	})
}

// generateSales makes a year of sales in time order.
func generateSales(b *testing.B, rows int) *dataset {
	return generate(b, "sales", fmt.Sprintf(`CREATE TABLE sales AS SELECT
		n AS id, hash(n, 1) %% 200000 AS customer, ['north', 'South', 'east', 'West', 'Île-de-France'][CAST(hash(n, 2) %% 5 + 1 AS INTEGER)] AS region,
		['Red ', 'blue ', 'Green ', 'élan '][CAST(hash(n, 3) %% 4 + 1 AS INTEGER)] || 'widget ' || hash(n, 4) %% 500 AS product,
		hash(n, 5) %% 9 + 1 AS quantity, CAST(hash(n, 6) %% 100000 AS DECIMAL(9, 0)) * 0.01 AS amount,
		strftime(TIMESTAMP '2024-01-01' + to_seconds(n * 31622400 // %[1]d), '%%Y-%%m-%%d %%H:%%M:%%S+00') AS sold_at
		FROM range(%[1]d) AS numbers (n)`, rows), "sales")
}

func dashboardQueries(b *testing.B) []parity.Case {
	return parity.ReadCases(b, "testdata/dashboard.sql")
}

func BenchmarkDashboard(b *testing.B) {
	generateSales(b, scaled(3_000_000)).eachMode(b, func(b *testing.B, mode string, proxy, postgres *pgconn.PgConn) {
		var ours, theirs []time.Duration
		for _, query := range dashboardQueries(b) {
			sql := query.Statements[0]
			checkReport(b, query.Name, sql, proxy, postgres)
			times := paired(fetch(b, proxy, sql), fetch(b, postgres, sql))
			ours, theirs = append(ours, times[0]), append(theirs, times[1])
			fmt.Printf("%s %-18s %10s   Postgres %10s\n", mode, query.Name, brief(times[0]), brief(times[1]))
		}
		recordTimes("dashboard geomean, "+mode, "Postgres", geomean(ours), geomean(theirs), 10)
	})
}

func BenchmarkFetch(b *testing.B) {
	rows := scaled(5_000_000)
	generateSales(b, rows).eachMode(b, func(b *testing.B, mode string, proxy, postgres *pgconn.PgConn) {
		const sql = "SELECT * FROM sales"
		pgtest.Exec(b, proxy, "SET yoda.route = olap")
		if got, want := digest(b, proxy, sql), digest(b, postgres, sql); got != want {
			b.Errorf("the rows differ")
		}
		times := paired(fetch(b, proxy, sql), fetch(b, postgres, sql))
		recordTimes(fmt.Sprintf("fetching %d rows, %s", rows, mode), "Postgres", times[0], times[1], 1)
	})
}

var digestSeed = maphash.MakeSeed()

// digest sums the hashes of a query's rows, which may be many and in any order.
func digest(b *testing.B, conn *pgconn.PgConn, sql string) (sum uint64) {
	rows := conn.ExecParams(context.Background(), sql, nil, nil, nil, nil)
	for rows.NextRow() {
		sum += maphash.Bytes(digestSeed, bytes.Join(rows.Values(), []byte{0}))
	}
	if _, err := rows.Close(); err != nil {
		b.Fatal(err)
	}
	return sum
}

// BenchmarkVersions compares a table that has ten versions of each row with one that has only the last of them.
func BenchmarkVersions(b *testing.B) {
	const versions = 10
	d := generateSales(b, scaled(3_000_000))
	server := startPostgres(b, "C.UTF-8")
	postgres := pgtest.Connect(b, server.URL("postgres"))
	d.load(b, postgres)
	follow := func() *pgconn.PgConn {
		proxy := scanning(b, proxytest.Serve(b, b.TempDir(), "--upstream", server.URL("postgres"), "--sync-mode", "temporal").Connect())
		pgtest.Exec(b, proxy, "SELECT yoda.sync()")
		return proxy
	}
	many := follow()
	var midway string
	then := map[string][]string{}
	for version := 2; version <= versions; version++ {
		pgtest.Exec(b, postgres, "UPDATE sales SET amount = amount + 1")
		pgtest.Exec(b, postgres, "VACUUM sales")
		pgtest.Exec(b, many, "SELECT yoda.sync()")
		if version == versions/2 {
			midway = pgtest.Exec(b, postgres, "SELECT now()")[0][0]
			for _, query := range dashboardQueries(b) {
				then[query.Name] = sortedAnswer(b, postgres, query.Statements[0])
			}
		}
	}
	one := follow()

	var present, past, single []time.Duration
	for _, query := range dashboardQueries(b) {
		sql := query.Statements[0]
		asOf := strings.ReplaceAll(sql, "FROM sales", "FROM sales FOR SYSTEM_TIME AS OF '"+midway+"'")
		checkReport(b, query.Name, sql, many, postgres)
		checkReport(b, query.Name, sql, one, postgres)
		if !slices.Equal(sortedAnswer(b, many, asOf), then[query.Name]) {
			b.Errorf("%s as of %s is not what Postgres gave then", query.Name, midway)
		}
		times := paired(fetch(b, many, sql), fetch(b, many, asOf), fetch(b, one, sql))
		present, past, single = append(present, times[0]), append(past, times[1]), append(single, times[2])
	}
	recordTimes("dashboard geomean, ten versions", "one version", geomean(present), geomean(single), 1/1.2)
	recordTimes("dashboard geomean, ten versions, AS OF", "one version", geomean(past), geomean(single), 1.0/4)
}
