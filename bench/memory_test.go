package bench

import (
	"context"
	"fmt"
	"io/fs"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/internal/testkit/proxytest"
)

// allowance is a memory_limit, and the resident size that a server with it must stay under, in megabytes.
type allowance struct{ limit, resident int64 }

var roomy, tight = allowance{1024, 1536}, allowance{512, 512}

const (
	eventsTable = "CREATE TABLE events (id bigint PRIMARY KEY, kind int NOT NULL, amount numeric(10,2), note text)"
	// eventRows takes the times that a hash is repeated in a note, and the first and last id.
	eventRows  = "INSERT INTO events SELECT n, n %% 100, n %% 9973 / 100.0, repeat(md5(n::text), %d) FROM generate_series(%d, %d) n"
	eventTotal = "SELECT count(*), sum(kind), sum(amount), sum(length(note)) FROM events"
)

// limited is a server that keeps history within an allowance.
type limited struct {
	*proxytest.Server
	allowance
	b    *testing.B
	mode string
	// source takes the writes. In embedded mode it is client.
	client, source *pgconn.PgConn
}

// serveLimited returns once the mirror has the upstream's rows. Without an upstream the server is embedded.
func serveLimited(b *testing.B, memory allowance, upstream string) *limited {
	b.Helper()
	dir := proxytest.WriteConfig(b, fmt.Sprintf("[engine]\nsync_mode = \"temporal\"\nmemory_limit = \"%dMB\"\n", memory.limit))
	if upstream == "" {
		server := proxytest.Serve(b, dir)
		client := server.Connect()
		return &limited{server, memory, b, "embedded", client, client}
	}
	server := proxytest.Serve(b, dir, "--upstream", upstream)
	l := &limited{server, memory, b, "sidecar", server.Connect(), pgtest.Connect(b, upstream)}
	l.sync()
	return l
}

func startUpstream(b *testing.B) string {
	return pgtest.Start(b, pgtest.Options{Settings: []string{"shared_buffers=512MB", "max_wal_size=4GB"}}).URL("postgres")
}

func (l *limited) sync() { pgtest.Exec(l.b, l.client, "SELECT yoda.sync()") }

// recordPeak records the most that the server has had resident since it started.
func (l *limited) recordPeak(work string, took time.Duration) {
	peak := l.PeakMemory() >> 20
	record(result{
		work: fmt.Sprintf("memory, %s, limit %d MB: %s in %s", l.mode, l.limit, work, brief(took)), peer: "the cap",
		ours: fmt.Sprintf("%d MB", peak), theirs: fmt.Sprintf("%d MB", l.resident), speed: float64(l.resident) / float64(peak), target: 1,
	})
}

func (l *limited) check() { checkMirror(l.b, l.client, l.source, eventTotal) }

func (l *limited) diskBytes() int64 { return diskUse(l.b, l.Dir) }

func diskUse(b *testing.B, dir string) (size int64) {
	err := filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil {
			if info, gone := entry.Info(); gone == nil {
				size += info.Size()
			}
		}
		return err
	})
	if err != nil {
		b.Fatal(err)
	}
	return size
}

// recordGrowth compares the costs of some data, and of ten times as much.
func recordGrowth(cost string, small, large float64) {
	record(result{"growth at ten times the data: " + cost, "the bound", fmt.Sprintf("%.1f-fold", large/small), "12-fold", 12 * small / large, 1})
}

// BenchmarkMemoryLargeTable copies a tenth of a table, then all of it, and then fetches all of it, sorted.
func BenchmarkMemoryLargeTable(b *testing.B) {
	url, rows := startUpstream(b), scaled(50_000_000)
	source := pgtest.Connect(b, url)
	pgtest.Exec(b, source, eventsTable)
	var server *limited
	var took [2]time.Duration
	var disk [2]int64
	for i, ids := range [][2]int{{1, rows / 10}, {rows/10 + 1, rows}} {
		if server != nil {
			server.Stop(syscall.SIGTERM)
			pgtest.Exec(b, source, "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots")
		}
		pgtest.Exec(b, source, fmt.Sprintf(eventRows, 1, ids[0], ids[1]))
		pgtest.Exec(b, source, "VACUUM events") // Else the copy would pay for marking the rows as committed.
		took[i] = timed(func() { server = serveLimited(b, roomy, url) })()
		disk[i] = server.diskBytes()
	}
	server.check()
	server.recordPeak(fmt.Sprintf("first copy of %d rows", rows), took[1])
	recordGrowth("load time", float64(took[0]), float64(took[1]))
	recordGrowth("disk", float64(disk[0]), float64(disk[1]))
	for _, fetch := range [][2]string{{"result", ""}, {"sorted result", " ORDER BY note"}} {
		took := timed(func() { server.fetch("SELECT * FROM events"+fetch[1], rows) })()
		server.recordPeak(fmt.Sprintf("%s of %d rows", fetch[0], rows), took)
	}
}

func (l *limited) fetch(sql string, rows int) {
	pgtest.Exec(l.b, l.client, "SET yoda.route = olap")
	tag, err := l.client.ExecParams(context.Background(), sql, nil, nil, nil, nil).Close()
	if err != nil || tag.RowsAffected() != int64(rows) {
		l.b.Fatalf("%s: %v, %v", sql, tag, err)
	}
}

// BenchmarkMemoryWideTable copies a table of ten times the cap.
func BenchmarkMemoryWideTable(b *testing.B) {
	url := startUpstream(b)
	source := pgtest.Connect(b, url)
	pgtest.Exec(b, source, eventsTable+";"+fmt.Sprintf(eventRows, 48, 1, scaled(3_300_000)))
	var server *limited
	took := timed(func() { server = serveLimited(b, tight, url) })()
	server.check()
	server.recordPeak("first copy of "+pgtest.Exec(b, source, "SELECT pg_table_size('events') >> 20")[0][0]+" MB", took)
}

// BenchmarkMemoryBigTransaction applies one INSERT of five million rows, of which readers must see all or none,
// and then one UPDATE of them all.
func BenchmarkMemoryBigTransaction(b *testing.B) {
	url, rows := startUpstream(b), scaled(5_000_000)
	for _, server := range []*limited{serveLimited(b, tight, url), serveLimited(b, roomy, "")} {
		pgtest.Exec(b, server.source, eventsTable)
		server.sync()
		start := time.Now()
		pgtest.Exec(b, server.source, fmt.Sprintf(eventRows, 2, 1, rows))
		for count := "0"; count != fmt.Sprint(rows); time.Sleep(100 * time.Millisecond) {
			count = pgtest.Exec(b, server.client, "SELECT rows FROM yoda.tables WHERE table_name = 'events'")[0][0]
			if count != "0" && count != fmt.Sprint(rows) {
				b.Fatalf("%s rows of the transaction were visible", count)
			}
		}
		server.recordPeak(fmt.Sprintf("one INSERT of %d rows", rows), time.Since(start))
		start = time.Now()
		pgtest.Exec(b, server.source, "UPDATE events SET kind = kind + 1")
		server.sync()
		server.recordPeak(fmt.Sprintf("one UPDATE of %d rows", rows), time.Since(start))
		server.check()
		server.Stop(syscall.SIGTERM)
	}
}

// BenchmarkMemoryChurn upserts a third of a table of wide rows, deletes a few and reads a report, round after round,
// for ten minutes and at least fifty rounds.
func BenchmarkMemoryChurn(b *testing.B) {
	const minRounds = 50
	servers, rows := []*limited{serveLimited(b, tight, startUpstream(b)), serveLimited(b, roomy, "")}, scaled(300_000)
	for _, server := range servers {
		pgtest.Exec(b, server.source, eventsTable+";"+fmt.Sprintf(eventRows, 12, 1, rows))
	}
	start, round := time.Now(), 0
	for ; round < minRounds || time.Since(start) < time.Duration(scaled(600))*time.Second; round++ {
		for _, server := range servers {
			pgtest.Exec(b, server.source, fmt.Sprintf(`INSERT INTO events
				SELECT n, %[1]d, 1, repeat(md5((n + %[1]d)::text), 12) FROM generate_series(1 + %[1]d %% 3, %[2]d, 3) n
				ON CONFLICT (id) DO UPDATE SET kind = excluded.kind, note = excluded.note;
				DELETE FROM events WHERE id BETWEEN %[1]d * 97 %% %[2]d AND %[1]d * 97 %% %[2]d + 50`, round, rows))
			server.sync()
			pgtest.Exec(b, server.client, eventTotal)
		}
	}
	for _, server := range servers {
		server.check()
		server.recordPeak(fmt.Sprintf("%d rounds of churn", round), time.Since(start))
	}
}

// BenchmarkIdle measures the processor time of servers that have a table and a client, and nothing to do.
func BenchmarkIdle(b *testing.B) {
	const period, bound = 10 * time.Second, 0.01
	servers := []*limited{serveLimited(b, roomy, startUpstream(b)), serveLimited(b, roomy, "")}
	before := make([]time.Duration, len(servers))
	for i, server := range servers {
		pgtest.Exec(b, server.source, eventsTable+";"+fmt.Sprintf(eventRows, 1, 1, 10_000))
		server.sync()
		time.Sleep(time.Second)
		before[i] = server.CPUTime()
	}
	time.Sleep(period)
	for i, server := range servers {
		share := max(server.CPUTime()-before[i], time.Millisecond).Seconds() / period.Seconds()
		record(result{"idle, " + server.mode, "the bound", fmt.Sprintf("%.1f%% of a core", 100*share), "1% of a core", bound / share, 1})
	}
}
