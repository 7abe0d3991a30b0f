package bench

import (
	"fmt"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/yoda-proxy/yoda/internal/testkit/parity"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/internal/testkit/proxytest"
)

// report is a query in which $n is a digit that changes from run to run. One whose name starts with "tenant" runs under row security.
type report struct{ name, sql string }

func (r report) run(n int) string { return strings.ReplaceAll(r.sql, "$n", strconv.Itoa(n%9+1)) }

// readReports returns the script before the line "-- Reports", for that many rows, and the reports after it.
func readReports(b *testing.B, name string, rows int) (script string, reports []report) {
	script, lines, _ := strings.Cut(parity.ReadFile(b, "testdata/"+name+".sql"), "-- Reports\n")
	for line := range strings.Lines(lines) {
		name, sql, _ := strings.Cut(strings.TrimPrefix(line, "/* "), " */ ")
		reports = append(reports, report{name, sql})
	}
	return fmt.Sprintf("SET bench.rows = %d;", rows) + script, reports
}

func checkAnswer(b *testing.B, name, sql string, proxy, postgres *pgconn.PgConn) (ours, theirs time.Duration) {
	var got, want parity.Answer
	ours, theirs = timed(func() { got = parity.Ask(proxy, parity.Simple, sql) })(), timed(func() { want = parity.Ask(postgres, parity.Simple, sql) })()
	if want.Code != "" || !got.Equal(want) {
		b.Errorf("%s\n%s", name, got.Against(want))
	}
	return ours, theirs
}

// measureReports times each report under `auto`: its first run, and then after three runs of all and yoda.sync().
func measureReports(b *testing.B, work, file string, target float64) {
	script, reports := readReports(b, file, scaled(1_000_000))
	direct, proxied := startSidecar(b, script)
	connect := func(url string, r report) *pgconn.PgConn {
		if strings.HasPrefix(r.name, "tenant") {
			url = strings.Replace(url, "//postgres@", "//tenant@", 1)
		}
		conn := scanning(b, pgtest.Connect(b, url))
		pgtest.Exec(b, conn, "SET app.tenant = 0")
		return conn
	}
	var first, firstOnSource, ours, theirs []time.Duration
	var proxy, postgres []*pgconn.PgConn
	for i, r := range reports {
		proxy, postgres = append(proxy, connect(proxied, r)), append(postgres, connect(direct, r))
		our, their := checkAnswer(b, r.name, r.run(0), proxy[i], postgres[i])
		first, firstOnSource = append(first, our), append(firstOnSource, their)
		for n := 1; n < learningRuns; n++ {
			fetch(b, proxy[i], r.run(n))()
		}
	}
	pgtest.Exec(b, proxy[0], "SELECT yoda.sync()")
	for i, r := range reports {
		n := learningRuns
		checkAnswer(b, r.name, r.run(n), proxy[i], postgres[i])
		times := paired(func() time.Duration { n++; return fetch(b, proxy[i], r.run(n))() }, func() time.Duration { return fetch(b, postgres[i], r.run(n))() })
		ours, theirs = append(ours, times[0]), append(theirs, times[1])
		fmt.Printf("%-18s %s %10s   Postgres %10s %6.1fx   first run %10s\n", r.name, pgtest.Exec(b, proxy[i], "SHOW yoda.last_route")[0][0],
			brief(times[0]), brief(times[1]), float64(times[1])/float64(times[0]), brief(first[i]))
	}
	recordTimes(work+", first runs", "Postgres", geomean(first), geomean(firstOnSource), 0)
	recordTimes(work, "Postgres", geomean(ours), geomean(theirs), target)
}

// BenchmarkTypes runs reports on documents, arrays, linguistic text, numerics without a precision and extensions' types.
func BenchmarkTypes(b *testing.B) {
	measureReports(b, "an application's types, geomean", "application", 8)
}

func BenchmarkWebEvents(b *testing.B) { measureReports(b, "web events, geomean", "web", 20) }

func megabytes(bytes int64) string { return fmt.Sprintf("%d MB", bytes>>20) }

// BenchmarkDerivedCost compares two mirrors of one database under a small memory_limit, of which one has the derived columns
// of all the application's reports. Each is stopped while updates pile up, and then timed until it has them.
func BenchmarkDerivedCost(b *testing.B) {
	const limit = 1 << 30
	rows := scaled(1_000_000)
	script, reports := readReports(b, "application", rows)
	direct := startPostgres(b, "en_US.UTF-8").URL("postgres")
	source := pgtest.Connect(b, direct)
	pgtest.Exec(b, source, script+"; DROP INDEX events_props_idx, events_tags_idx")
	type mirror struct {
		*proxytest.Server
		conn *pgconn.PgConn
		size int64
	}
	ask := func(m *mirror) {
		for _, r := range reports {
			fetch(b, m.conn, r.run(0))()
		}
		pgtest.Exec(b, m.conn, "SELECT yoda.sync()")
	}
	start := func(derives bool) *mirror {
		dir := proxytest.WriteConfig(b, "[engine]\nmemory_limit = \"1024MB\"\n")
		m := &mirror{Server: proxytest.Serve(b, dir, "--upstream", direct, "--sync-mode", "temporal")}
		m.conn = scanning(b, m.Connect())
		if pgtest.Exec(b, m.conn, "SELECT yoda.sync(); SET yoda.route = olap"); derives {
			ask(m)
		}
		m.size = diskUse(b, dir)
		return m
	}
	plain, derived := start(false), start(true)
	record(result{"disk, with derived columns", "without them", megabytes(derived.size), megabytes(plain.size), float64(plain.size) / float64(derived.size), 0.5})
	for _, updates := range []int{scaled(300_000), 2000} {
		drain := func(m *mirror) time.Duration {
			return timed(func() {
				m.Signal(syscall.SIGCONT)
				pgtest.Exec(b, m.conn, "SELECT yoda.sync()")
			})()
		}
		var with, without []time.Duration
		for range *rounds {
			ask(derived)
			plain.Signal(syscall.SIGSTOP)
			derived.Signal(syscall.SIGSTOP)
			pgtest.Exec(b, source, fmt.Sprintf("UPDATE events SET quantity = quantity %% 9 + 1 WHERE id IN (SELECT id FROM events ORDER BY at LIMIT %d)", updates))
			without, with = append(without, drain(plain)), append(with, drain(derived))
		}
		recordTimes(fmt.Sprintf("capturing %d updates, with derived columns", updates), "without them", median(with), median(without), 0.8)
	}
	for _, r := range reports {
		checkAnswer(b, r.name, r.run(1), derived.conn, source)
	}
	record(result{"most resident, with derived columns", "memory_limit", megabytes(derived.PeakMemory()), megabytes(limit), limit / float64(derived.PeakMemory()), 1})
}
