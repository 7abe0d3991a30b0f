// Package bench measures the built binary over the wire beside its peers, and checks every answer.
// `make bench` runs each benchmark once, and ends with a table of ratios.
package bench

import (
	"context"
	"flag"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/internal/testkit/proxytest"
)

var (
	scale  = flag.Float64("scale", 1, "the size of the data, as a multiple of the full size")
	rounds = flag.Int("rounds", 3, "how many paired runs each median is of")
)

func TestMain(m *testing.M) {
	code := proxytest.Main(m)
	printResults()
	os.Exit(code)
}

// scaled applies -scale to a number of rows.
func scaled(rows int) int { return max(int(float64(rows)**scale), 1) }

// result is one line of the final table.
type result struct {
	work, peer string
	// ours and theirs are figures with their units.
	ours, theirs string
	// speed is above one where yoda-proxy is faster. target is the least that it should be, or zero.
	speed, target float64
}

var results []result

func record(r result) { results = append(results, r) }

// recordTimes records a result that is the time of the same work on both sides.
func recordTimes(work, peer string, ours, theirs time.Duration, target float64) {
	record(result{work, peer, brief(ours), brief(theirs), float64(theirs) / float64(ours), target})
}

func brief(d time.Duration) string {
	if d < 10*time.Millisecond {
		return fmt.Sprintf("%.2f ms", float64(d)/float64(time.Millisecond))
	} else if d < 10*time.Second {
		return fmt.Sprintf("%.1f ms", float64(d)/float64(time.Millisecond))
	}
	return fmt.Sprintf("%.1f s", d.Seconds())
}

func printResults() {
	if len(results) == 0 {
		return
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "\nwork (scale %g)\tpeer\tyoda-proxy\tthe peer\tspeed\ttarget\n", *scale)
	for _, r := range results {
		verdict := ""
		if r.target > 0 {
			if verdict = fmt.Sprintf("%.2fx", r.target); r.speed < r.target {
				verdict += " missed"
			}
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%.2fx\t%s\n", r.work, r.peer, r.ours, r.theirs, r.speed, verdict)
	}
	_ = table.Flush()
}

// paired runs each measurement in turn, -rounds times over, so that noise falls on all alike. It returns their medians.
func paired[T float64 | time.Duration](measurements ...func() T) []T {
	samples := make([][]T, len(measurements))
	for range *rounds {
		for i, measure := range measurements {
			samples[i] = append(samples[i], measure())
		}
	}
	medians := make([]T, len(samples))
	for i, sample := range samples {
		medians[i] = median(sample)
	}
	return medians
}

func median[T float64 | time.Duration](sample []T) T {
	return slices.Sorted(slices.Values(sample))[len(sample)/2]
}

// timed makes a measurement of how long work takes.
func timed(work func()) func() time.Duration {
	return func() time.Duration {
		start := time.Now()
		work()
		return time.Since(start)
	}
}

func geomean(times []time.Duration) time.Duration {
	logs := 0.0
	for _, d := range times {
		logs += math.Log(float64(d))
	}
	return time.Duration(math.Exp(logs / float64(len(times))))
}

// startPostgres runs the peer: durable, as yoda-proxy is, and with room for the data in memory.
func startPostgres(b *testing.B, locale string) *pgtest.Server {
	return pgtest.Start(b, pgtest.Options{
		InitArgs: []string{"--locale=" + locale},
		Settings: []string{"fsync=on", "shared_buffers=2GB", "work_mem=64MB", "maintenance_work_mem=512MB", "max_wal_size=8GB"},
	})
}

// scanning keeps summaries from answering on a connection. All but the live dashboard measure scans.
func scanning(b *testing.B, conn *pgconn.PgConn) *pgconn.PgConn {
	pgtest.Exec(b, conn, "SET yoda.summaries = off")
	return conn
}

// copyFile loads a CSV file without a header into a table.
func copyFile(b *testing.B, conn *pgconn.PgConn, table, path string) {
	b.Helper()
	file, err := os.Open(path)
	if err != nil {
		b.Fatal(err)
	}
	defer func() { _ = file.Close() }()
	if _, err := conn.CopyFrom(context.Background(), file, "COPY "+table+" FROM STDIN (FORMAT csv)"); err != nil {
		b.Fatalf("loading %s: %v", table, err)
	}
}

// sortedAnswer runs a query, and returns its rows in an order that does not depend on ties.
func sortedAnswer(b *testing.B, conn *pgconn.PgConn, sql string) []string {
	b.Helper()
	var rows []string
	for _, row := range pgtest.Exec(b, conn, sql) {
		rows = append(rows, strings.Join(row, "|"))
	}
	slices.Sort(rows)
	return rows
}
