package summary

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/yoda-proxy/yoda/internal/testkit/parity"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/internal/testkit/proxytest"
)

const ledger = `
	CREATE TABLE t (id int PRIMARY KEY, g int, n numeric, x float8, d int, at timestamptz);
	INSERT INTO t SELECT i, i % 400, i % 7, i / 8.0, 1 + i % 3, timestamptz '2024-01-01 00:00+00' + i * interval '7 minutes' FROM generate_series(1, 4000) i;`

// throughout requires summaries to answer some reads after each of some writes.
func (p *pair) throughout(reads []string, writes ...string) {
	p.t.Helper()
	p.learn(reads...)
	for _, write := range writes {
		p.write(write)
		p.summarises(reads...)
	}
}

func TestValuesLeaveNoTrace(t *testing.T) {
	eachMode(t, func(t *testing.T, m mode) {
		p := open(t, m, ledger+"INSERT INTO t VALUES (-1, -1, 1.50, 0.1), (-2, -1, 1.5000, 1e100), (-3, -1, 'NaN', 0.2), (-4, -2, 2, '-0')")
		const exactly = "SELECT g, sum(n), avg(n), sum(x)::text, avg(x)::text, count(*) FROM t WHERE g < 3 GROUP BY g"
		p.throughout([]string{exactly, "SELECT count(*), sum(n), max(x) FROM t WHERE g < 0"},
			"DELETE FROM t WHERE id = -3", "DELETE FROM t WHERE id = -2", "UPDATE t SET n = 'Infinity', x = 'Infinity' WHERE id = 1",
			"UPDATE t SET n = '-Infinity', x = '-Infinity' WHERE id = 401", "DELETE FROM t WHERE id = 1", "UPDATE t SET n = NULL, x = NULL WHERE id IN (401, -1)",
			"DELETE FROM t WHERE g < 0")
	}, sidecar, embedded)
}

func TestSpellingsAreThoseOfRowsThatExist(t *testing.T) {
	p := open(t, sidecar, ledger+"INSERT INTO t VALUES (-1, 0, 9.0), (-2, 0, 9.00), (-3, 0, 9.000)")
	reads := []string{"SELECT n, count(*) FROM t GROUP BY n", "SELECT max(n) FROM t"}
	for range 2 { // Postgres may give any of the three.
		pgtest.Exec(t, p.subject, strings.Join(reads, ";"))
	}
	p.sync()
	for _, write := range []string{"DELETE FROM t WHERE id IN (-1, -3)", "UPDATE t SET n = 9 WHERE id = -2", "UPDATE t SET n = 9.0 WHERE id = -2"} {
		p.write(write)
		p.summarises(reads...)
	}
}

func TestErrorsArePostgress(t *testing.T) {
	p := open(t, sidecar, ledger)
	for read, write := range map[string]string{
		"SELECT g, sum(12 / d) FROM t GROUP BY g":                                      "UPDATE t SET d = %d WHERE id = 1",
		"SELECT g, 12 / min(d) FROM t GROUP BY g ORDER BY g DESC LIMIT 1":              "UPDATE t SET d = %d WHERE id = 1",
		"SELECT g, 12 / max(d), rank() OVER (ORDER BY g) FROM t GROUP BY g ORDER BY g": "UPDATE t SET d = %d WHERE g = 9",
	} {
		p.throughout([]string{read}, fmt.Sprintf(write, 2))
		p.write(fmt.Sprintf(write, 0))
		// The mirror's scan may leave such an error to the source.
		if got, want := parity.Ask(p.subject, parity.Simple, read), parity.Ask(p.judge, parity.Simple, read); want.Code != "22012" || got.Code != want.Code && !got.Refused() {
			t.Errorf("%s gave %s, and on Postgres %s", read, got, want)
		}
		p.write(fmt.Sprintf(write, 1))
		p.compare(read)
	}
}

func TestLeadersAreFoundAgain(t *testing.T) {
	p := open(t, sidecar, ledger)
	const fall = "UPDATE t SET x = -x WHERE g IN (SELECT g FROM t GROUP BY g ORDER BY sum(x) DESC LIMIT 90)"
	p.throughout([]string{
		"SELECT g, sum(x) FROM t GROUP BY g ORDER BY 2 DESC LIMIT 3", "SELECT g, max(x) FROM t GROUP BY g ORDER BY 2 DESC LIMIT 3",
		"SELECT g, sum(x), rank() OVER (ORDER BY sum(x) DESC), row_number() OVER (ORDER BY sum(x) DESC) FROM t GROUP BY g ORDER BY 2 DESC, 1 LIMIT 3 OFFSET 1",
	}, fall, fall, fall, "DELETE FROM t WHERE g > 1")
}

// The table is large enough for its rows to be looked up by where their keys are known to lie.
func TestChangesFindTheirRowsAmongScatteredKeys(t *testing.T) {
	p := open(t, sidecar, `CREATE TABLE t (id uuid, n int); INSERT INTO t SELECT md5(i::text)::uuid, i FROM generate_series(1, 260000) i;
		ALTER TABLE t ADD PRIMARY KEY (id)`)
	change := func(set string, keys ...int) (script string) {
		for _, key := range keys {
			script += fmt.Sprintf("UPDATE t SET %s WHERE id = md5('%d')::uuid;", set, key)
		}
		return script
	}
	const total = "SELECT count(*), sum(n) FROM t"
	p.learn(total)
	for _, write := range []string{
		change("n = 0", 1), change("n = n * 2", 2), change("n = n + 1", 130_000, 260_000), change("n = n + 1", 2, 130_000), change("id = md5('0')::uuid", 2),
		change("n = 5", 0), "INSERT INTO t VALUES (md5('2')::uuid, 9)", "DELETE FROM t WHERE n = 9 OR n % 5000 = 0",
	} {
		p.write(write)
		p.summarises(total)
		p.sync()
	}
}

func TestOneSummaryServesAFilterThatMoves(t *testing.T) {
	eachMode(t, func(t *testing.T, m mode) {
		p := open(t, m, ledger)
		byParameter := func(g int) {
			const sql = "SELECT d, sum(n) FROM t WHERE g = $1 AND at >= $2 GROUP BY d ORDER BY d"
			arguments := [][]byte{fmt.Append(nil, g), fmt.Appendf(nil, "2024-01-%02d 11:22:33+00", 1+g%20)}
			got := p.subject.ExecParams(context.Background(), sql, arguments, nil, nil, nil).Read()
			want := p.judge.ExecParams(context.Background(), sql, arguments, nil, nil, nil).Read()
			if got.Err != nil || want.Err != nil || fmt.Sprint(got.Rows) != fmt.Sprint(want.Rows) {
				t.Fatalf("%d: got %s, %v; want %s, %v", g, got.Rows, got.Err, want.Rows, want.Err)
			}
		}
		byParameter(3)
		byParameter(9)
		p.sync()
		for g := range 30 {
			p.write(fmt.Sprint("UPDATE t SET n = n + 1, at = at + interval '5 hours' WHERE g = ", g))
			byParameter(g)
		}
		if summaries, hits := p.count("count(*)"), p.count("sum(hits)"); summaries != 1 || hits != 30 {
			t.Errorf("%d summaries had %d hits", summaries, hits)
		}

		// No row is so near the bound that the two clocks could disagree on it.
		p.write("UPDATE t SET at = now() - id * interval '10 minutes' - interval '5 minutes'")
		p.throughout([]string{"SELECT d, count(*), max(x) FROM t WHERE at >= now() - interval '7 days' GROUP BY d"},
			"UPDATE t SET at = now() - interval '7 days' + interval '2 minutes' WHERE id > 3990", "UPDATE t SET at = at - interval '4 minutes' WHERE id > 3995")
	}, sidecar, embedded)
}

func TestSettingsAreCheckedOnEveryRead(t *testing.T) {
	p := open(t, sidecar, ledger)
	const daily = "SELECT at::date, count(*) FROM t GROUP BY 1"
	p.learn(daily)
	if plan := fmt.Sprint(pgtest.Exec(t, p.subject, "EXPLAIN (YODA) "+daily)); !p.answers(daily) || !strings.Contains(plan, "Summary") {
		t.Errorf("no summary answered: %s", plan)
	} else if route := p.value("SHOW yoda.last_route"); p.compare(daily).Code != "" || p.value("SHOW yoda.last_route") != "olap" {
		t.Errorf("the route was %s", route)
	}
	p.set("SET TIME ZONE 'Pacific/Auckland'")
	p.throughout([]string{daily}, "DELETE FROM t WHERE id % 2 = 0")
	p.set("SET yoda.summaries = off")
	if plan := fmt.Sprint(pgtest.Exec(t, p.subject, "EXPLAIN (YODA) "+daily)); p.answers(daily) || strings.Contains(plan, "Summary") {
		t.Errorf("a summary answered although they are off: %s", plan)
	}
}

func TestNoRoleIsServedRowsThatItMayNotSee(t *testing.T) {
	p := open(t, sidecar, ledger+`
		CREATE ROLE summary_tenant; GRANT SELECT ON t TO summary_tenant; ALTER TABLE t ENABLE ROW LEVEL SECURITY;
		CREATE POLICY own ON t USING (g = (SELECT current_setting('app.g')::int))`)
	const total = "SELECT d, sum(n), count(*) FROM t GROUP BY d"
	p.learn(total)
	owner := pgtest.Connect(t, p.judgeURL)
	p.set("SET ROLE summary_tenant")
	for g := range 6 {
		p.set(fmt.Sprint("SET app.g = ", g))
		if pgtest.Exec(t, owner, "UPDATE t SET g = g + 1 WHERE id % 1000 < 5"); g < 2 {
			p.compare(total)
			p.sync()
		} else {
			p.summarises(total)
		}
	}
	pgtest.Exec(t, owner, "ALTER POLICY own ON t USING (g > current_setting('app.g')::int AND d = 1)")
	p.settings = ""
	pgtest.Exec(t, p.subject, "SET yoda.route = auto")
	p.compare(total)
	pgtest.Exec(t, owner, "REVOKE SELECT ON t FROM summary_tenant")
	if want := p.compare(total); want.Code != "42501" {
		t.Errorf("got %s", want)
	}
}

func TestForgettingDropsSummaries(t *testing.T) {
	p := open(t, embedded, ledger)
	const byID = "SELECT id, sum(n) FROM t GROUP BY id"
	p.throughout([]string{byID}, "DELETE FROM t WHERE id = 7")
	pgtest.Exec(t, p.subject, "RESET yoda.route; SELECT yoda.forget('t', '{\"id\": 7}'); SET yoda.route = olap")
	if left := p.count("count(*)"); left != 0 {
		t.Errorf("%d summaries are left", left)
	}
	p.throughout([]string{byID}, "DELETE FROM t WHERE id = 8")
}

// Money moves between two tables, so a read that sees half of a transaction finds another total. The count of moves proves it fresh.
func TestReadsSeeWholeAndFreshTransactions(t *testing.T) {
	eachMode(t, func(t *testing.T, m mode) {
		p := open(t, m, `CREATE TABLE a (id int PRIMARY KEY, n int); CREATE TABLE b (id int PRIMARY KEY, n int); CREATE TABLE c (id int PRIMARY KEY, n int);
			INSERT INTO a SELECT i, 0 FROM generate_series(0, 1999) i; INSERT INTO b SELECT * FROM a; INSERT INTO c VALUES (0, 0)`)
		reads := []string{
			"SELECT (SELECT sum(n) FROM a) + (SELECT sum(n) FROM b), (SELECT sum(n) FROM b)",
			"SELECT sum(a.n + b.n), sum(b.n) FROM a JOIN b USING (id)",
			"SELECT total - n, total FROM (SELECT sum(n) AS total FROM b) t, c",
		}
		p.learn(reads...)
		source := map[mode]string{sidecar: p.judgeURL, embedded: p.url}[m]
		var clients sync.WaitGroup
		for client, read := range reads {
			writer, reader := pgtest.Connect(t, source), pgtest.Connect(t, p.url)
			pgtest.Exec(t, reader, p.settings)
			clients.Go(func() {
				for i, last := 0, 0; i < 100; i++ {
					id := 500*client + i
					moved := parity.Ask(writer, parity.Simple, fmt.Sprintf("UPDATE a SET n = n - 1 WHERE id = %d; UPDATE b SET n = n + 1 WHERE id = %d; UPDATE c SET n = n + 1 RETURNING n", id, id+1))
					result, err := reader.Exec(context.Background(), read).ReadAll()
					if moved.Code != "" || err != nil {
						t.Errorf("%s: %s, %v", read, moved, err)
						return
					}
					var balance, moves int
					if _, err := fmt.Sscan(fmt.Sprintf("%s %s", result[0].Rows[0][0], result[0].Rows[0][1]), &balance, &moves); err != nil || balance != 0 || moves <= last {
						t.Errorf("%s gave %s after %d moves", read, result[0].Rows, last)
					}
					last = moves
				}
			})
		}
		if clients.Wait(); p.count("sum(hits)") < 300 {
			t.Errorf("summaries had %d hits", p.count("sum(hits)"))
		}
	}, sidecar, embedded)
}

func TestSummariesAreBuiltUnaskedAndKeepWithinMemory(t *testing.T) {
	server := proxytest.Serve(t, proxytest.WriteConfig(t, "[engine]\nmemory_limit = '512MB'\nshadow = 1.0\n"))
	p := &pair{Server: server, t: t, subject: server.Connect()}
	pgtest.Exec(t, p.subject, "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t SELECT generate_series(1, 120000); SET yoda.route = olap")
	const few, many = "SELECT id % 3, count(*) FROM t WHERE id < 2000 GROUP BY 1", "SELECT id, count(*) FROM t GROUP BY 1 ORDER BY random() LIMIT 1"
	proxytest.Eventually(t, "a summary answers", func() bool {
		pgtest.Exec(t, p.subject, few)
		return p.count("sum(hits)") > 0
	})
	// A shadow read asks the mirror once more.
	if earlier := p.count("sum(hits)"); len(pgtest.Exec(t, p.subject, few)) != 3 || p.count("sum(hits)") != earlier+2 {
		t.Errorf("the hits went from %d to %d", earlier, p.count("sum(hits)"))
	}
	pgtest.Exec(t, p.subject, many+";"+many+"; SELECT yoda.sync()")
	if summaries := p.count("count(*)"); summaries != 1 {
		t.Errorf("there are %d summaries, of %d bytes", summaries, p.count("sum(size)"))
	}
}
