// Package logical checks logical capture from outside: the built program in front of a real Postgres.
package logical

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/engine/postgres"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/internal/testkit/proxytest"
)

func TestMain(m *testing.M) { os.Exit(proxytest.Main(m)) }

// pair is a source's database and the proxy in front of it.
type pair struct {
	t        *testing.T
	dir, url string
	// upstream is how the proxy is told to reach the source.
	upstream string
	proxy    *proxytest.Server
	source   *pgconn.PgConn
	client   *pgconn.PgConn
}

func newPair(t *testing.T, server *pgtest.Server, script string) *pair {
	t.Helper()
	p := preparePair(t, server, script)
	p.serve("")
	p.ask("SELECT yoda.sync()")
	return p
}

// withAndWithoutTrigger runs a test on a pair with the event trigger, and on one without.
func withAndWithoutTrigger(t *testing.T, script, settings string, test func(p *pair, trigger bool)) {
	for _, trigger := range []bool{true, false} {
		t.Run(fmt.Sprint("trigger=", trigger), func(t *testing.T) {
			p := preparePair(t, pgtest.Shared(t), script)
			if trigger {
				p.serve(settings)
			} else {
				p.serve("ddl_trigger = false\n" + settings)
			}
			p.ask("SELECT yoda.sync()")
			test(p, trigger)
		})
	}
}

// preparePair does not start the proxy yet.
func preparePair(t *testing.T, server *pgtest.Server, script string) *pair {
	t.Helper()
	p := &pair{t: t, dir: t.TempDir(), url: server.NewDatabase(t)}
	p.upstream, p.source = p.url, pgtest.Connect(t, p.url)
	pgtest.Exec(t, p.source, script)
	return p
}

// serve starts the proxy, with more of its file after the keys of [sidecar].
func (p *pair) serve(settings string) {
	p.t.Helper()
	file := fmt.Sprintf("[sidecar]\nsource = %q\nforward_writes = true\n%s\n", p.upstream, settings)
	if err := os.WriteFile(filepath.Join(p.dir, "htap.toml"), []byte(file), 0o600); err != nil {
		p.t.Fatal(err)
	}
	p.proxy = proxytest.Serve(p.t, p.dir, "--sync-mode", "temporal")
	p.client = pgtest.Connect(p.t, p.proxyURL())
}

func (p *pair) detach() { proxytest.MustRun(p.t, p.dir, "detach") }

// offline runs scripts on the source while the proxy is stopped, and returns the time after each.
func (p *pair) offline(scripts ...string) (times []string) {
	p.t.Helper()
	p.proxy.Stop(syscall.SIGTERM)
	for _, script := range scripts {
		p.write(script)
		times = append(times, p.now())
	}
	p.proxy.Resume()
	p.client = pgtest.Connect(p.t, p.proxyURL())
	p.ask("SELECT yoda.sync()")
	return times
}

func (p *pair) now() string { return p.onSource("SELECT clock_timestamp()") }

// asOf lists the first column of a table at some time.
func asOf(table, at string) string {
	return fmt.Sprintf("SELECT id FROM %s FOR SYSTEM_TIME AS OF '%s' ORDER BY id", table, at)
}

// onSource spells the source's own answer.
func (p *pair) onSource(query string) string {
	p.t.Helper()
	return spell(pgtest.Exec(p.t, p.source, query))
}

func (p *pair) proxyURL() string {
	config, err := pgconn.ParseConfig(p.url)
	if err != nil {
		p.t.Fatal(err)
	}
	return p.proxy.URL(config.Database)
}

func (p *pair) reconnect() {
	p.source, p.client = pgtest.Connect(p.t, p.url), pgtest.Connect(p.t, p.proxyURL())
}

// write runs each script directly on the source, as a transaction of its own.
func (p *pair) write(scripts ...string) {
	p.t.Helper()
	for _, script := range scripts {
		pgtest.Exec(p.t, p.source, script)
	}
}

// ask runs statements through the proxy, and spells the last one's rows.
func (p *pair) ask(statements ...string) (answer string) {
	p.t.Helper()
	for _, statement := range statements {
		answer = spell(pgtest.Exec(p.t, p.client, statement))
	}
	return answer
}

func spell(rows [][]string) string {
	lines := make([]string, len(rows))
	for i, row := range rows {
		lines[i] = strings.Join(row, " ")
	}
	return strings.Join(lines, "; ")
}

func (p *pair) expect(query, want string) {
	p.t.Helper()
	if got := p.ask(query); got != want {
		p.t.Errorf("%s\n got %s\nwant %s", query, got, want)
	}
}

func (p *pair) expectError(query, text string) {
	p.t.Helper()
	if err := p.client.Exec(context.Background(), query).Close(); !strings.Contains(fmt.Sprint(err), text) {
		p.t.Errorf("%s\n got %v\nwant an error with %q", query, err, text)
	}
}

// agree checks that the source's answer is given at once by whichever engine, and then by the mirror.
func (p *pair) agree(query string) {
	p.t.Helper()
	want := spell(pgtest.Exec(p.t, p.source, query))
	p.expect(query, want)
	p.ask("SELECT yoda.sync()", "SET yoda.route = olap")
	p.expect(query, want)
	p.expect("SHOW yoda.last_route", "olap")
	p.ask("RESET yoda.route")
}

// expectPast allows the past to be refused, but not to be other than it was.
func (p *pair) expectPast(query, want string) {
	p.t.Helper()
	if err := p.client.Exec(p.t.Context(), query).Close(); postgres.Code(err) != codes.InvalidParameterValue {
		p.expect(query, want)
	}
}
