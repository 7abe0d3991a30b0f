package proxy

import (
	"fmt"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/yoda-proxy/yoda/internal/testkit/parity"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
)

// derivedRig compares the queries of testdata/derived.sql on the mirror with Postgres.
type derivedRig struct {
	*sidecar
	dir              string
	mirror, postgres client
	queries          []string
	round            int
}

func startDerived(t *testing.T) *derivedRig {
	schema, queries, _ := strings.Cut(parity.ReadFile(t, "../testdata/derived.sql"), "-- Queries")
	url := createDatabase(t, pgtest.Shared(t), "LOCALE 'en_US.UTF-8'")
	r := &derivedRig{dir: t.TempDir(), postgres: connect(t, url)}
	r.postgres.exec(schema + "; ANALYZE")
	for line := range strings.Lines(queries) {
		if line = strings.TrimSpace(line); line != "" && !strings.HasPrefix(line, "--") {
			r.queries = append(r.queries, line)
		}
	}
	r.serve(t, url)
	return r
}

func (r *derivedRig) serve(t *testing.T, url string) {
	r.sidecar = serve(t, r.dir, url)
	r.sync()
	r.mirror = r.client()
	r.mirror.exec("SET yoda.route = olap; SET yoda.summaries = off")
}

// each gives the queries with this round's number.
func (r *derivedRig) each(visit func(sql string, derives bool)) {
	for _, query := range r.queries {
		sql, derives := strings.CutPrefix(query, "+")
		visit(strings.ReplaceAll(sql, "$n", strconv.Itoa(r.round%5+1)), derives)
	}
}

func (r *derivedRig) same(stage, sql string, want parity.Answer) {
	r.t.Helper()
	_, code, _ := strings.Cut(sql, "-- fails with ")
	if got := parity.Ask(r.mirror.PgConn, parity.Simple, sql); want.Code != code || !got.Equal(want) {
		r.t.Errorf("%s: %s\n got %.600s\nwant %.600s", stage, sql, got, want)
	}
}

func (r *derivedRig) compare(stage string) {
	r.t.Helper()
	r.round++
	r.each(func(sql string, _ bool) { r.same(stage, sql, parity.Ask(r.postgres.PgConn, parity.Simple, sql)) })
}

func (r *derivedRig) derives(sql string) bool {
	return parity.ReadsDerived.MatchString(r.mirror.exec("EXPLAIN (YODA) " + sql))
}

func (r *derivedRig) mustDerive(stage string) {
	r.t.Helper()
	r.each(func(sql string, derives bool) {
		if derives && !r.derives(sql) {
			r.t.Errorf("%s: no derived column is read by %s", stage, sql)
		}
	})
}

func TestDerivedColumnsGivePostgresAnswers(t *testing.T) {
	r := startDerived(t)
	r.compare("at first")
	r.sync()
	r.compare("once derived")
	r.mustDerive("once derived")

	past := map[string]parity.Answer{}
	r.each(func(sql string, _ bool) { past[sql] = parity.Ask(r.postgres.PgConn, parity.Simple, sql) })
	then := r.postgres.exec("SELECT clock_timestamp()")
	r.postgres.exec(`
		UPDATE visits SET props = props || jsonb_build_object('pad', repeat(md5(id::text), 200), 'plan', 'padded') WHERE id BETWEEN 200 AND 210;
		UPDATE visits SET url = 'https://aaa.example/' || id, city = 'Aardvark', price = price + 0.5, tags = '{new,bug}' WHERE id % 1000 = 1;
		DELETE FROM visits WHERE id % 1000 = 2;
		INSERT INTO visits (id, g, url, props, amount) VALUES (-1, 9, 'zzz', '{"at": "today", "cart": {"total": 1, "items": []}}', 3)`)
	r.sync()
	r.postgres.exec("UPDATE visits SET quantity = 1 WHERE id BETWEEN 205 AND 215; UPDATE visits SET note = 'twice' WHERE id = 207")
	r.compare("after writes")

	r.mirror.exec(fmt.Sprintf("SET yoda.as_of = '%s'", then))
	for _, stage := range []string{"in the past", "in the past, once derived"} {
		for sql, want := range past {
			r.same(stage, sql, want)
		}
		r.sync()
	}
	if sql := "SELECT sum((props #>> '{cart,total}')::numeric) FROM visits"; !r.derives(sql) {
		t.Errorf("no derived column is read in the past by %s", sql)
	}
	r.mirror.exec("RESET yoda.as_of")

	r.postgres.exec(`UPDATE visits SET amount = 1e25 + 0.0000001, price = 'NaN', tags = '{a,NULL}', props = '{"cart": {"total": 0.123456789}}' WHERE id = 77`)
	r.compare("after values that fit no column")
	r.sync()
	r.compare("once derived again")
}

func TestDerivedColumnsOutlastCrashesAndMigrations(t *testing.T) {
	r := startDerived(t)
	r.queries = r.queries[:3]
	r.queries = append(r.queries, "+SELECT g, sum(price), min(url), count(DISTINCT initcap(mood::text)) FROM visits GROUP BY 1 ORDER BY 1")
	settle := func(stage string) {
		t.Helper()
		r.compare(stage)
		r.sync()
		r.compare(stage + ", once derived")
		r.mustDerive(stage)
	}
	settle("at first")
	r.Stop(syscall.SIGKILL)
	r.serve(t, r.direct)
	r.mustDerive("after a kill")
	r.Stop(syscall.SIGKILL)
	r.postgres.exec(`UPDATE visits SET props = '{"plan": "while down", "n": 77}', price = 1.234 WHERE id % 100 = 5`)
	r.serve(t, r.direct)
	settle("after a kill and writes")

	r.postgres.exec("ALTER TABLE visits ADD extra text; ALTER TABLE visits DROP note")
	r.sync()
	r.mustDerive("after columns came and went")
	for _, change := range []string{
		"ALTER TYPE mood RENAME VALUE 'sad' TO 'Calm'",
		"ALTER TABLE visits ALTER price TYPE numeric USING price * 2",
		"UPDATE visits SET props = props || '{\"n\": 3}', url = url || '/' WHERE id % 2 = 0",
		"ALTER TABLE visits RENAME price TO x; ALTER TABLE visits RENAME amount TO price",
	} {
		r.postgres.exec(change)
		r.sync()
		settle(change)
	}
	r.postgres.exec("DELETE FROM visits WHERE id = 1")
	r.client().exec("SELECT yoda.forget('visits', '{\"id\": 1}')")
	r.sync()
	settle("after an erasure")
}
