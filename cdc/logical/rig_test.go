package logical

import (
	"bytes"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/yoda-proxy/yoda/cdc/logical/pglogical"
	"github.com/yoda-proxy/yoda/internal/engine/postgres"
	"github.com/yoda-proxy/yoda/internal/testkit/mirrortest"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/olap"
	"github.com/yoda-proxy/yoda/temporal"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

// pgRig mirrors a database of a real server.
type pgRig struct {
	*mirrortest.Rig
	url     string
	conn    *pgconn.PgConn
	capture pglogical.Options
	logical *Source
	log     logBuffer
}

type logBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

var slots atomic.Int64

// prepareRig does not start capture yet.
func prepareRig(t *testing.T, server *pgtest.Server, script string) *pgRig {
	t.Helper()
	t.Parallel()
	p := &pgRig{Rig: mirrortest.New(t, temporal.Temporal)}
	p.Tuning.Logger = slog.New(slog.NewTextHandler(&p.log, nil))
	p.Attach = func() { p.logical = Add(p.Pipeline, p.capture) }
	p.url, p.capture.Name = server.NewDatabase(t), fmt.Sprint("yoda_", slots.Add(1))
	p.conn = pgtest.Connect(t, p.url)
	p.exec(script)
	p.loginAs("postgres")
	t.Cleanup(func() {
		if p.Close(); t.Failed() {
			t.Log(p.log.String())
		}
	})
	return p
}

func newPGRig(t *testing.T, script string) *pgRig {
	t.Helper()
	p := prepareRig(t, pgtest.Shared(t), script)
	p.Open()
	p.Sync()
	return p
}

// onBothVersions runs a test on Postgres 15 and 18.
func onBothVersions(t *testing.T, script string, test func(*pgRig)) {
	t.Run("15", func(t *testing.T) { test(newPGRig(t, script)) })
	t.Run("18", func(t *testing.T) {
		p := prepareRig(t, pgtest.Start(t, pgtest.Options{BinDir: pgtest.BinDir18(t)}), script)
		p.Open()
		p.Sync()
		test(p)
	})
}

func (p *pgRig) loginAs(role string) {
	var err error
	p.capture.Source, err = postgres.Parse(strings.Replace(p.url, "postgres@", role+"@", 1))
	p.Must(err)
}

// offline runs each script as a transaction of its own while capture is stopped.
func (p *pgRig) offline(scripts ...string) {
	p.T.Helper()
	p.Close()
	p.exec(scripts...)
	p.Open()
	p.Sync()
}

func (p *pgRig) exec(scripts ...string) (rows [][]string) {
	p.T.Helper()
	for _, script := range scripts {
		rows = pgtest.Exec(p.T, p.conn, script)
	}
	return rows
}

// agree checks that tables are mirrored, and have the source's rows.
func (p *pgRig) agree(tables ...string) {
	p.T.Helper()
	p.Sync()
	for _, table := range tables {
		p.expectState(table, olap.Ready, "")
		var want []string
		for _, row := range p.exec("SELECT * FROM " + table) {
			want = append(want, strings.Join(row, " "))
		}
		p.Expect("SELECT * FROM "+table, want...)
	}
}

func (p *pgRig) table(name string) *olap.Table {
	for _, t := range p.Mirror.Tables() {
		if t.Relation.Name == name {
			return t
		}
	}
	return nil
}

func (p *pgRig) expectState(name string, state olap.State, reason string) {
	p.T.Helper()
	if t := p.table(name); t == nil {
		p.T.Fatalf("the mirror does not know table %s", name)
	} else if t.State != state || !strings.Contains(t.Reason, reason) {
		p.T.Fatalf("table %s is %s (%s), want %s (%s)", name, t.State, t.Reason, state, reason)
	}
}

// expectGaps counts those after the first copy.
func (p *pgRig) expectGaps(name string, want int) {
	p.T.Helper()
	if gaps := p.table(name).Gaps; len(gaps)-1 != want {
		p.T.Fatalf("history of %s covers %s, want %d gaps", name, gaps.Covered(), want)
	}
}

func (p *pgRig) eventually(what string, holds func() bool) {
	p.T.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			p.T.Fatalf("gave up waiting until %s", what)
		}
	}
}

func operations(columns, table string) string {
	return "SELECT " + columns + ", _yoda_operation FROM " + table + " ORDER BY _yoda_seq"
}
