package summary

import (
	"fmt"
	"os"
	"path"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/yoda-proxy/yoda/internal/testkit/parity"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/internal/testkit/proxytest"
)

func TestMain(m *testing.M) { os.Exit(proxytest.Main(m)) }

type mode string

const (
	sidecar  mode = "sidecar"
	embedded mode = "embedded"
	polled   mode = "polled"
)

// pair is a server, and a Postgres with the same rows that judges it.
type pair struct {
	*proxytest.Server
	t              *testing.T
	mode           mode
	url, judgeURL  string
	subject, judge *pgconn.PgConn
	// settings are those of the subject's connection.
	settings string
}

// open loads a schema. Polling follows the tables that are named, by their column "touched".
func open(t *testing.T, m mode, schema string, tables ...string) *pair {
	t.Helper()
	p := &pair{t: t, mode: m, judgeURL: pgtest.Shared(t).NewDatabase(t), settings: "SET yoda.route = olap"}
	p.judge = pgtest.Connect(t, p.judgeURL)
	pgtest.Exec(t, p.judge, "SET jit = off; "+schema)
	database := "postgres"
	switch m {
	case sidecar:
		p.Server = proxytest.Serve(t, t.TempDir(), "--upstream", p.judgeURL, "--sync-mode", "temporal")
		database, _, _ = strings.Cut(path.Base(p.judgeURL), "?")
	case embedded:
		p.Server = proxytest.Serve(t, t.TempDir(), "--sync-mode", "temporal")
		pgtest.Exec(t, p.Connect(), schema)
	case polled:
		config := fmt.Sprintf("[sidecar]\nsource = %q\n", p.judgeURL)
		for _, table := range tables {
			config += fmt.Sprintf("[[sidecar.tables]]\ntable_name = %q\nupdated_at_column = 'touched'\n", table)
		}
		p.Server = proxytest.Serve(t, proxytest.WriteConfig(t, config))
	}
	p.url = p.URL(database)
	p.connect()
	p.sync()
	return p
}

func (p *pair) connect() {
	p.subject = pgtest.Connect(p.t, p.url)
	pgtest.Exec(p.t, p.subject, p.settings)
}

func (p *pair) restart(signal syscall.Signal) {
	p.Stop(signal)
	p.Resume()
	p.connect()
	p.sync()
}

func (p *pair) value(sql string) string {
	p.t.Helper()
	return pgtest.Exec(p.t, p.subject, sql)[0][0]
}

func (p *pair) sync() { p.value("SELECT yoda.sync()") }

// set changes a setting on both sides.
func (p *pair) set(sql string) {
	p.settings += "; " + sql
	pgtest.Exec(p.t, p.subject, sql)
	pgtest.Exec(p.t, p.judge, sql)
}

// write goes straight to the source. Only polling is waited for.
func (p *pair) write(script string) {
	p.t.Helper()
	pgtest.Exec(p.t, p.judge, script)
	switch p.mode {
	case embedded:
		pgtest.Exec(p.t, p.subject, script)
	case polled:
		p.sync()
	}
}

func (p *pair) count(of string) int {
	p.t.Helper()
	n, _ := strconv.Atoi(p.value("SELECT " + of + " FROM yoda.summaries"))
	return n
}

// compare returns Postgres's answer, which the subject's must be.
func (p *pair) compare(sql string) parity.Answer {
	p.t.Helper()
	got, want := parity.Ask(p.subject, parity.Simple, sql), parity.Ask(p.judge, parity.Simple, sql)
	if !got.Equal(want) {
		p.t.Fatalf("%s\n%s\n%s", sql, got.Against(want), pgtest.Exec(p.t, p.subject, "SELECT id, query, hits FROM yoda.summaries"))
	}
	return want
}

// answers compares a query that succeeds, and reports whether a summary served it.
func (p *pair) answers(sql string) (summarised bool) {
	p.t.Helper()
	const hits = "SELECT id, hits FROM yoda.summaries"
	earlier := map[string]string{}
	for _, row := range pgtest.Exec(p.t, p.subject, hits) {
		earlier[row[0]] = row[1]
	}
	if want := p.compare(sql); want.Code != "" {
		p.t.Fatalf("%s: %s", sql, want)
	}
	for _, row := range pgtest.Exec(p.t, p.subject, hits) {
		summarised = summarised || row[1] != "0" && row[1] != earlier[row[0]]
	}
	return summarised
}

// learn has the server build the summary of some reads.
func (p *pair) learn(reads ...string) {
	p.t.Helper()
	for _, sql := range append(reads, reads...) {
		p.compare(sql)
	}
	p.sync()
}

func (p *pair) summarises(reads ...string) {
	p.t.Helper()
	for _, sql := range reads {
		if !p.answers(sql) {
			p.t.Errorf("no summary answered %s", sql)
		}
	}
}

func eachMode(t *testing.T, test func(*testing.T, mode), modes ...mode) {
	for _, m := range modes {
		t.Run(string(m), func(t *testing.T) { test(t, m) })
	}
}
