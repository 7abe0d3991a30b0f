package lake

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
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

// rig is S3, a REST catalog and Trino, which several servers share.
type rig struct{ s3, catalog, trino string }

// TestReadsOnTheCluster is one test, since Trino takes long to start.
func TestReadsOnTheCluster(t *testing.T) {
	s3, catalog := startS3(t)
	rig{s3, catalog, startTrino(t, s3, catalog).url}.run(t)
}

func (r rig) run(t *testing.T) {
	t.Run("parity", func(t *testing.T) { r.inBothModes(t, checkParity) })
	t.Run("random", func(t *testing.T) { checkRandomReads(r.embedded(t, "", "")) })
	t.Run("tpch", func(t *testing.T) { r.inBothModes(t, checkTPCH) })
	t.Run("values", func(t *testing.T) { r.inBothModes(t, checkValues) })
	t.Run("strong", func(t *testing.T) { r.inBothModes(t, checkStrongReads) })
	t.Run("stalled", func(t *testing.T) { checkStalledLake(r.embedded(t, "", "")) })
	t.Run("rights", func(t *testing.T) { r.inBothModes(t, checkRights) })
	t.Run("cancel", func(t *testing.T) { r.inBothModes(t, checkCancel) })
	t.Run("cold", func(t *testing.T) { checkColdReads(r.embedded(t, "keep_local = '1s'", "min_cold = '10KB'")) })
}

// pair is a server that has a cluster, and the Postgres that judges it.
type pair struct {
	*testing.T
	rig
	server         *proxytest.Server
	judge, subject string
	// direct is connected to the judge, and forced to the subject with yoda.route = cluster.
	direct, forced *pgconn.PgConn
	// writers each need every write.
	writers []*pgconn.PgConn
	// wire stands between an embedded server and its lake, whose folder has the name.
	name string
	wire *tripwire
}

func (r rig) inBothModes(t *testing.T, check func(*pair)) {
	t.Run("embedded", func(t *testing.T) { check(r.embedded(t, "", "")) })
	t.Run("sidecar", func(t *testing.T) { check(r.sidecar(t)) })
}

func (r rig) url(catalog, schema string) string {
	return strings.Replace(r.trino, "://", "://test@", 1) + "?catalog=" + catalog + "&schema=" + schema
}

// embedded keeps its lake in S3, and names it in the REST catalog. It takes more lines for [engine] and for [cluster].
func (r rig) embedded(t *testing.T, engine, cluster string) *pair {
	p, name := &pair{T: t, rig: r, judge: pgtest.Shared(t).NewDatabase(t), wire: &tripwire{}}, fmt.Sprint("n", time.Now().UnixMilli())
	useS3(t, p.wire.before(t, r.s3))
	p.server = proxytest.Serve(t, proxytest.WriteConfig(t, fmt.Sprintf(keptCopy+"%s\n[lake]\ncatalog = '%s'\nnamespace = '%s'\ncache = '1KB'\n[cluster]\ntrino = '%s'\n%s",
		"s3://history/"+name, engine, r.catalog, name, r.url("rest", name), cluster)))
	p.name, p.subject = name, p.server.URL("postgres")
	p.connect()
	p.writers = append(p.writers, pgtest.Connect(t, p.judge))
	return p
}

// sidecar has a local lake and no catalog, so it registers its tables with Trino. Its upstream orders text in English.
func (r rig) sidecar(t *testing.T) *pair {
	name, upstream := fmt.Sprint("n", time.Now().UnixMilli()), pgtest.Shared(t)
	pgtest.Exec(t, pgtest.Connect(t, upstream.URL("postgres")), "CREATE DATABASE "+name+" TEMPLATE template0 LOCALE 'en_US.UTF-8'")
	p := &pair{T: t, rig: r, judge: upstream.URL(name)}
	config := fmt.Sprintf(keptCopy+"[cluster]\ntrino = '%s'\n", "lake", r.url("folders", name))
	p.server = proxytest.Serve(t, proxytest.WriteConfig(t, config), "--upstream", p.judge)
	p.subject = p.server.URL(name)
	p.connect()
	return p
}

func (p *pair) connect() {
	p.direct, p.forced, p.writers = pgtest.Connect(p, p.judge), pgtest.Connect(p, p.subject), []*pgconn.PgConn{pgtest.Connect(p, p.subject)}
	pgtest.Exec(p, p.forced, "SET yoda.route = cluster")
}

func (p *pair) write(sql string) {
	p.Helper()
	for _, conn := range p.writers {
		pgtest.Exec(p, conn, sql)
	}
}

// create also waits until the mirror has the new tables.
func (p *pair) create(sql string) {
	p.Helper()
	p.write(sql)
	pgtest.Exec(p, p.writers[0], "SELECT yoda.sync()")
}

func lastRoute(t testing.TB, conn *pgconn.PgConn) string {
	return pgtest.Exec(t, conn, "SHOW yoda.last_route")[0][0]
}

// agree demands that the cluster gives a judge's answer, which may be an error.
func (p *pair) agree(judge *pgconn.PgConn, sql string) {
	p.Helper()
	if got, want := parity.Ask(p.forced, parity.Simple, sql), parity.Ask(judge, parity.Simple, sql); !got.Equal(want) || want.Refused() {
		p.Errorf("%s\n%s\n%s", sql, got.Against(want), trinoLine.FindAllString(explain(p.forced, sql), -1))
	} else if got.Code == "" && lastRoute(p, p.forced) != "cluster" {
		p.Errorf("%s ran on %s", sql, lastRoute(p, p.forced))
	}
}

func explain(conn *pgconn.PgConn, sql string) string {
	var lines []string
	results, err := conn.Exec(context.Background(), "EXPLAIN (YODA) "+sql).ReadAll()
	if err != nil {
		return err.Error()
	}
	for _, row := range results[0].Rows {
		lines = append(lines, string(row[0]))
	}
	return strings.Join(lines, "\n")
}

var (
	trinoLine   = regexp.MustCompile(`(?m)^On Trino: .*`)
	finishLine  = regexp.MustCompile(`(?m)^SQL: .*`)
	duckTable   = regexp.MustCompile(`\b(live|past|cluster)\d+\b`)
	aggregation = regexp.MustCompile(`\b(sum|count|min|avg)\(`)
)

const tailLine = "On DuckDB, for what the lake lacks: "

// isWhole reports whether DuckDB only finishes one result of Trino's, which has been aggregated if the query aggregates.
func isWhole(sql, explained string) bool {
	parts, tables := trinoLine.FindAllString(explained, -1), duckTable.FindAllString(finishLine.FindString(explained), -1)
	return len(parts) == 1 && len(tables) == 1 && strings.HasPrefix(tables[0], "cluster") && aggregation.MatchString(parts[0]) == aggregation.MatchString(sql)
}

func checkParity(p *pair) {
	const suite parity.Suite = "../testdata"
	p.create(suite.Schema(p))
	parity.Run{Judge: p.judge, Subject: p.subject, Protocol: parity.ExtendedBinary, Route: "cluster", AnsweredBy: "cluster", MostRefused: 45}.
		Check(p.T, suite.Cases(p, "reads"))
}

func checkRandomReads(p *pair) {
	parity.Sweep{
		Judge: p.judge, Subject: p.subject, Routes: []string{"cluster"}, Queries: 100, Limits: []string{"route cluster", "the mirror"},
		Write: func(_ *testing.T, script string) { p.write(script) },
	}.Check(p.T)
}

// checkTPCH takes its data and its queries from DuckDB's generator.
func checkTPCH(p *pair) {
	ctx, dir := p.Context(), p.TempDir()
	db := must(duck.Open(duck.Options{AllowedDirs: []string{dir}}))
	defer db.Close()
	generator := must(db.Connect())
	defer generator.Close()
	must(0, generator.Exec(ctx, "CALL dbgen(sf = 0.02)"))
	schema, indexes, _ := strings.Cut(parity.ReadFile(p, "../../bench/testdata/tpch.sql"), "-- Indexes")
	p.write(schema)
	for _, table := range strings.Fields("region nation supplier customer part partsupp orders lineitem") {
		file := filepath.Join(dir, table)
		must(0, generator.Exec(ctx, fmt.Sprintf("COPY %s TO %s (FORMAT csv, HEADER false)", table, duck.Quote(file))))
		for _, conn := range p.writers {
			must(conn.CopyFrom(ctx, strings.NewReader(string(must(os.ReadFile(file)))), "COPY "+table+" FROM STDIN (FORMAT csv)"))
		}
	}
	pgtest.Exec(p, p.direct, indexes+"; ANALYZE")
	p.create("SELECT 1")
	var others []int
	for i, query := range must(generator.All(ctx, "SELECT query FROM tpch_queries() ORDER BY query_nr", pgtypes.Text)) {
		sql := query[0].Text()
		if p.agree(p.direct, sql); !isWhole(sql, explain(p.forced, sql)) {
			others = append(others, i+1)
		}
	}
	if p.Logf("all joins and the aggregation are on Trino, but for the queries %v", others); len(others) > 22-18 {
		p.Fail()
	}
}

// checkValues has cases in which Trino's own answer would not be Postgres's. Each must get that, unless the mirror refuses it too.
func checkValues(p *pair) {
	for _, c := range parity.ReadCases(p, "testdata/values.sql") {
		for i, sql := range c.Statements {
			switch {
			case strings.HasPrefix(sql, "SET"):
				pgtest.Exec(p, p.direct, sql)
				pgtest.Exec(p, p.forced, sql)
			case p.mirrorRefuses(sql):
				if got := parity.Ask(p.forced, parity.Simple, sql); !got.Refused() {
					p.Errorf("%s gives %s", sql, got)
				}
			case !strings.HasPrefix(sql, "SELECT") && !strings.HasPrefix(sql, "WITH"):
				p.create(sql)
			case parity.Ask(p.direct, parity.Simple, sql).Code != c.Errors[i].Code:
				p.Errorf("Postgres gives %s for %s", parity.Ask(p.direct, parity.Simple, sql), sql)
			default:
				p.agree(p.direct, sql)
			}
		}
	}
}

// mirrorRefuses names those cases: an error that the query may not need and, in front of Postgres, a cast to a domain.
func (p *pair) mirrorRefuses(sql string) bool {
	return strings.Contains(sql, "WHERE id = (SELECT id FROM ints") || strings.Contains(sql, "::price") && len(p.writers) == 1
}
