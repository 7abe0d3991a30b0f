package conformance

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/yoda-proxy/yoda/internal/testkit/parity"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
)

var (
	interleaveSeed  = flag.Uint64("interleave-seed", 1, "the seed of TestInterleavedTransactions")
	interleaveSteps = flag.Int("interleave-steps", 600, "how many statements it runs")
)

const interleavedTables = `
	CREATE TABLE parent (id int PRIMARY KEY, code numeric UNIQUE, n int DEFAULT 0);
	CREATE TABLE child (name text PRIMARY KEY, parent int REFERENCES parent ON DELETE CASCADE, n int DEFAULT 0);
	CREATE TABLE strict (parent int REFERENCES parent, n int);
	CREATE TABLE bag (k int, n int DEFAULT 0);
	CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
		INSERT INTO bag VALUES (NEW.parent);
		RETURN NULL;
	EXCEPTION WHEN OTHERS THEN RETURN NULL; END $$;
	CREATE TRIGGER note AFTER INSERT ON strict FOR EACH ROW EXECUTE FUNCTION note();
	CREATE FUNCTION total() RETURNS bigint STABLE LANGUAGE plpgsql AS 'BEGIN RETURN (SELECT sum(n + k) FROM bag); END';
	CREATE TABLE job (id int, n int) PARTITION BY RANGE (id); CREATE VIEW due AS SELECT id FROM job WHERE id > 1;
	CREATE TABLE early PARTITION OF job FOR VALUES FROM (0) TO (4); CREATE TABLE late PARTITION OF job DEFAULT;
	INSERT INTO job SELECT generate_series(1, 8), 0; INSERT INTO parent SELECT i, i FROM generate_series(1, 6) i`

// In these, each # is a small number.
var interleavedStatements = []string{
	"INSERT INTO parent VALUES (#, #.0)", "INSERT INTO parent VALUES (#, NULL) ON CONFLICT DO NOTHING",
	"INSERT INTO parent VALUES (#, NULL) ON CONFLICT (id) DO UPDATE SET n = parent.n + 1 RETURNING n",
	"UPDATE parent SET n = n + # WHERE id = # RETURNING n", "UPDATE parent SET code = #.00 WHERE id = #", "UPDATE parent SET id = # WHERE id = #",
	"DELETE FROM parent WHERE id = #", "INSERT INTO child VALUES ('c#', #)", "INSERT INTO child VALUES ('c#', #)",
	"UPDATE child SET parent = # WHERE name = 'c#'", "UPDATE child SET n = n + 1 WHERE parent = #", "DELETE FROM child WHERE name = 'c#'",
	"INSERT INTO strict VALUES (#, #)", "DELETE FROM strict WHERE parent = #",
	"INSERT INTO bag VALUES (#), (#)", "INSERT INTO bag VALUES (#)", "UPDATE bag SET n = n + 1 WHERE k = #", "DELETE FROM bag WHERE k = #",
	"DO 'BEGIN UPDATE bag SET n = n + 2 WHERE k = #; UPDATE parent SET n = total() WHERE id = #; END'",
	"SELECT n FROM parent WHERE id = # FOR UPDATE", "SELECT n FROM parent WHERE id = # FOR NO KEY UPDATE NOWAIT",
	"SELECT n FROM parent WHERE id = # FOR SHARE", "SELECT n FROM parent WHERE id = # FOR KEY SHARE",
	"SELECT id FROM parent ORDER BY id DESC LIMIT 1 FOR UPDATE SKIP LOCKED", "SELECT id FROM parent WHERE id >= # ORDER BY id LIMIT 2 FOR SHARE",
	"SELECT name FROM child JOIN parent p ON p.id = parent WHERE name = 'c#' FOR UPDATE OF p",
	"DELETE FROM child WHERE name = (SELECT name FROM child ORDER BY name LIMIT 1 FOR UPDATE SKIP LOCKED) RETURNING name",
	"WITH gone AS (DELETE FROM child WHERE name = (SELECT name FROM child ORDER BY name LIMIT 1 FOR UPDATE SKIP LOCKED) RETURNING parent) " +
		"INSERT INTO strict SELECT parent, (SELECT count(*) FROM child) FROM gone RETURNING *",
	"SELECT id FROM job ORDER BY id LIMIT 2 OFFSET 0 FOR UPDATE SKIP LOCKED", "SELECT id FROM due WHERE id = # FOR SHARE", "UPDATE job SET n = n + 1 WHERE id = #",
	"SELECT * FROM (SELECT id, n FROM job WHERE id = #) j, (SELECT #) other FOR NO KEY UPDATE OF j NOWAIT",
	"WITH next AS (SELECT id FROM job ORDER BY id DESC LIMIT 1 FOR UPDATE SKIP LOCKED), " +
		"taken AS (UPDATE job SET n = n + 1 FROM next WHERE job.id = next.id RETURNING job.*) TABLE taken",
	"SELECT * FROM parent ORDER BY id", "SELECT * FROM child ORDER BY name", "SELECT * FROM bag ORDER BY k, n", "SELECT total()",
	"SAVEPOINT s", "SAVEPOINT s", "ROLLBACK TO s", "COMMIT; BEGIN", "COMMIT; BEGIN", "COMMIT; BEGIN", "COMMIT; BEGIN", "ROLLBACK; BEGIN",
}

// TestInterleavedTransactions has Postgres judge what three open transactions see, and which of their statements wait for each other.
func TestInterleavedTransactions(t *testing.T) {
	t.Parallel()
	const sessions = 3
	judge, subject := embeddedPair(t)
	var conns [2][sessions]*pgconn.PgConn
	for side, url := range []string{judge, subject} {
		pgtest.Exec(t, pgtest.Connect(t, url), interleavedTables)
		for i := range sessions {
			conns[side][i] = pgtest.Connect(t, url)
			pgtest.Exec(t, conns[side][i], "BEGIN")
		}
	}
	random, waits := rand.New(rand.NewPCG(*interleaveSeed, 0)), 0
	var trace []string
	ask := func(session int, sql string) string {
		want := answerOf(conns[0][session], "SET lock_timeout = 1; "+sql)
		if !strings.HasSuffix(sql, "guard") {
			trace = append(trace, fmt.Sprint(session, ": ", sql, " -> ", want))
		}
		// A wait must show as one, however slow this machine is, and a statement that need not wait has the time to show that.
		patience := map[bool]string{true: "5", false: "5000"}[want == "55P03"]
		if got := answerOf(conns[1][session], "SET lock_timeout = "+patience+"; "+sql); got != want {
			t.Fatalf("got %s, want %s, after:\n%s", got, want, strings.Join(trace[max(len(trace)-50, 0):], "\n"))
		}
		return want
	}
	for range *interleaveSteps {
		session, sql := random.IntN(sessions), interleavedStatements[random.IntN(len(interleavedStatements))]
		for strings.Contains(sql, "#") {
			sql = strings.Replace(sql, "#", fmt.Sprint(1+random.IntN(8)), 1)
		}
		guarded := random.IntN(4) > 0 && !strings.HasSuffix(sql, "BEGIN")
		if guarded {
			ask(session, "SAVEPOINT guard")
		}
		if ask(session, sql) == "55P03" {
			waits++
		}
		for side := range conns {
			if conn := conns[side][session]; conn.TxStatus() == 'E' && (!guarded || parity.Ask(conn, parity.Simple, "ROLLBACK TO guard").Code != "") {
				pgtest.Exec(t, conn, "ROLLBACK; BEGIN")
			}
		}
	}
	for session := range sessions {
		ask(session, "COMMIT")
	}
	for _, route := range []string{"oltp", "olap"} {
		pgtest.Exec(t, conns[1][0], "SET yoda.route = "+route)
		for _, table := range []string{"parent", "child", "strict", "bag", "job"} {
			ask(0, "SELECT x::text FROM "+table+" x ORDER BY 1")
		}
	}
	if waits < *interleaveSteps/50 {
		t.Errorf("only %d statements had to wait", waits)
	}
}
