package conformance

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/yoda-proxy/yoda/internal/testkit/parity"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/internal/testkit/proxytest"
)

// onBoth runs a scenario of several connections on Postgres and on the embedded server.
func onBoth(t *testing.T, scenario func(t *testing.T, url string)) {
	judge, subject := embeddedPair(t)
	t.Run("postgres", func(t *testing.T) { scenario(t, judge) })
	t.Run("embedded", func(t *testing.T) { scenario(t, subject) })
}

func answerOf(conn *pgconn.PgConn, sql string) string {
	answer := parity.Ask(conn, parity.Simple, sql)
	if answer.Code != "" {
		return answer.Code
	}
	return fmt.Sprint(answer.Tag, answer.Rows)
}

func wantAnswer(t *testing.T, conn *pgconn.PgConn, sql, want string) {
	t.Helper()
	if got := answerOf(conn, sql); got != want {
		t.Errorf("%s gives %s, want %s", sql, got, want)
	}
}

func TestWorkersHoldTheirOwnRows(t *testing.T) {
	const take = "BEGIN; SELECT id FROM job WHERE NOT done ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED"
	onBoth(t, func(t *testing.T, url string) {
		first, second, other, watcher := pgtest.Connect(t, url), pgtest.Connect(t, url), pgtest.Connect(t, url), pgtest.Connect(t, url)
		pgtest.Exec(t, other, "CREATE TABLE job (id int PRIMARY KEY, done bool DEFAULT false, tries int DEFAULT 0); INSERT INTO job SELECT generate_series(1, 4)")
		wantAnswer(t, first, take, `SELECT 1[["1"]]`)
		wantAnswer(t, second, take+"; UPDATE job SET done = true WHERE id = 0", "UPDATE 0[]")
		wantAnswer(t, other, "DELETE FROM job WHERE id = (SELECT id FROM job ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED) RETURNING id", `DELETE 1[["3"]]`)
		wantAnswer(t, other, "SELECT id FROM job WHERE id = 2 FOR UPDATE NOWAIT", "55P03")
		wantAnswer(t, other, "SELECT id FROM job WHERE id = 4 FOR UPDATE NOWAIT", `SELECT 1[["4"]]`)
		for _, blocked := range []string{"UPDATE job SET tries = 9", "SELECT FROM job FOR SHARE", "TRUNCATE job", "ALTER TABLE job ADD x int", "LOCK job"} {
			wantAnswer(t, other, "SET LOCAL lock_timeout = 20; "+blocked, "55P03")
		}

		waited := make(chan string)
		go func() {
			waited <- answerOf(other, "UPDATE job SET tries = tries + 1 WHERE id IN (1, 4) RETURNING id, done, tries")
		}()
		proxytest.Eventually(t, "the update to wait", func() bool {
			return len(pgtest.Exec(t, watcher, `SELECT 1 FROM pg_locks JOIN pg_stat_activity USING (pid)
				WHERE NOT granted AND wait_event_type = 'Lock' AND datname = current_database()`)) > 0
		})
		wantAnswer(t, first, "UPDATE job SET done = true, tries = 5 WHERE id = 1; COMMIT", "COMMIT[]")
		if got, want := <-waited, `UPDATE 2[["1" "t" "6"] ["4" "f" "1"]]`; got != want {
			t.Errorf("the update that waited gives %s, want %s", got, want)
		}

		wantAnswer(t, second, "ROLLBACK; BEGIN; SAVEPOINT s; SELECT FROM job FOR UPDATE SKIP LOCKED; ROLLBACK TO s", "ROLLBACK[]")
		wantAnswer(t, first, take, `SELECT 1[["2"]]`)
		wantAnswer(t, second, take, `SELECT 1[["4"]]`)
		go func() { waited <- answerOf(first, "DELETE FROM job WHERE id = 4") }()
		outcomes := []string{answerOf(second, "DELETE FROM job WHERE id = 2"), <-waited}
		if slices.Sort(outcomes); !slices.Equal(outcomes, []string{"40P01", "DELETE 1[]"}) {
			t.Errorf("two that wait for each other give %q", outcomes)
		}
	})
}

// waiting starts a statement, and returns once it waits for a lock of the blocker's.
func waiting(t *testing.T, url string, conn, blocker *pgconn.PgConn, sql string) (answer <-chan string) {
	t.Helper()
	answered, watcher := make(chan string, 1), pgtest.Connect(t, url)
	go func() { answered <- answerOf(conn, sql) }()
	proxytest.Eventually(t, sql+" to wait", func() bool {
		return len(answered) > 0 || len(pgtest.Exec(t, watcher, fmt.Sprintf(
			"SELECT FROM pg_stat_activity WHERE pid = %d AND wait_event <> 'object' AND %d = ANY (pg_blocking_pids(pid))", conn.PID(), blocker.PID()))) > 0
	})
	if len(answered) > 0 {
		t.Fatalf("%s gives %s without a wait", sql, <-answered)
	}
	return answered
}

func TestWaitersGoOnFromWhatWasCommitted(t *testing.T) {
	t.Parallel()
	onBoth(t, func(t *testing.T, url string) {
		a, b := pgtest.Connect(t, url), pgtest.Connect(t, url)
		pgtest.Exec(t, a, `CREATE DOMAIN amount AS int; CREATE TABLE t (id int PRIMARY KEY, n amount); CREATE TABLE refs (id int); CREATE TABLE log (n int);
			INSERT INTO t VALUES (1, 0), (2, 0), (3, 0); INSERT INTO refs VALUES (3);
			CREATE FUNCTION bump() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
				UPDATE t SET n = n + 100 WHERE id = 1; RETURN NULL;
			EXCEPTION WHEN OTHERS THEN RETURN NULL; END $$;
			CREATE TRIGGER bump AFTER DELETE ON log FOR EACH ROW EXECUTE FUNCTION bump()`)
		for _, c := range []struct{ first, second, end, want string }{
			{"UPDATE t SET n = n + 1 WHERE id = 1", "INSERT INTO log VALUES (1); UPDATE t SET n = n + 10 WHERE id = 1 RETURNING n", "COMMIT", `UPDATE 1[["11"]]`},
			{"UPDATE t SET n = 0 WHERE id = 1", "DELETE FROM log; SELECT n FROM t WHERE id = 1", "COMMIT", `SELECT 1[["100"]]`},
			{"INSERT INTO t VALUES (4, 0)", "INSERT INTO t VALUES (4, 1)", "ROLLBACK", "INSERT 0 1[]"},
			{"INSERT INTO t VALUES (5, 0)", "INSERT INTO t VALUES (5, 1)", "COMMIT", "23505"},
			{"INSERT INTO t SELECT generate_series(1000, 3000)", "INSERT INTO t SELECT generate_series(4000, 3000, -1)", "COMMIT", "23505"},
			{"DELETE FROM t WHERE id = 5", "INSERT INTO t VALUES (5, 1)", "COMMIT", "INSERT 0 1[]"},
			{"SAVEPOINT s; DELETE FROM t WHERE id = 5", "SELECT n FROM t WHERE id = 5 FOR SHARE", "ROLLBACK TO s", `SELECT 1[["1"]]`},
			{"INSERT INTO t VALUES (6, 1)", "CREATE UNIQUE INDEX ON t (n) WHERE id >= 5", "COMMIT", "23505"},
			{"DELETE FROM t WHERE id = 3", "ALTER TABLE refs ADD FOREIGN KEY (id) REFERENCES t", "COMMIT", "23503"},
			{"UPDATE t SET n = -1 WHERE id = 2", "ALTER DOMAIN amount ADD CHECK (VALUE >= 0)", "COMMIT", "23514"},
			{"SELECT pg_advisory_xact_lock(1); UPDATE t SET n = 7 WHERE id = 1", "UPDATE t SET n = 8 WHERE id = 2; SELECT pg_advisory_xact_lock(1)", "COMMIT", `SELECT 1[[""]]`},
		} {
			pgtest.Exec(t, a, "BEGIN; "+c.first)
			answer := waiting(t, url, b, a, c.second)
			pgtest.Exec(t, a, c.end)
			if got := <-answer; got != c.want {
				t.Errorf("after %s; %s, %s gives %s, want %s", c.first, c.end, c.second, got, c.want)
			}
			pgtest.Exec(t, a, "ROLLBACK")
		}

		pgtest.Exec(t, a, "BEGIN; UPDATE t SET n = 1 WHERE id = 1; INSERT INTO log SELECT generate_series(1, 2000); UPDATE log SET n = 0 WHERE n = 1999")
		pgtest.Exec(t, b, "CREATE TEMP TABLE scratch (n int); INSERT INTO log VALUES (5); BEGIN; INSERT INTO scratch VALUES (1); UPDATE t SET n = 2 WHERE id = 2; COMMIT")
		wantAnswer(t, a, "SELECT sum(n), max(n) FILTER (WHERE n < 2000) FROM log", `SELECT 1[["1999006" "1998"]]`)
		pgtest.Exec(t, b, "BEGIN; UPDATE t SET n = 2 WHERE id = 2")
		answer := waiting(t, url, b, a, "UPDATE t SET n = 2 WHERE id = 1")
		outcomes := []string{answerOf(a, "UPDATE t SET n = 1 WHERE id = 2"), <-answer}
		if slices.Sort(outcomes); !slices.Equal(outcomes, []string{"40P01", "UPDATE 1[]"}) {
			t.Errorf("two that wait for each other give %q", outcomes)
		}
	})
}

func TestTemporaryTablesHoldNobodyUp(t *testing.T) {
	t.Parallel()
	onBoth(t, func(t *testing.T, url string) {
		a, b := pgtest.Connect(t, url), pgtest.Connect(t, url)
		pgtest.Exec(t, b, "CREATE TABLE t (n int); CREATE TABLE u AS SELECT 7 AS n; SET lock_timeout = '20s'")
		const tables = "SELECT string_agg(relname, ' ' ORDER BY relname) FROM pg_class WHERE relnamespace = pg_my_temp_schema()"
		for _, step := range [][2]string{
			{"BEGIN; INSERT INTO t VALUES (1); CREATE TEMP TABLE x (id serial, n int); INSERT INTO x (n) VALUES (5)", "INSERT 0 1[]"},
			{"SAVEPOINT s; CREATE TEMP TABLE y AS TABLE u; INSERT INTO y SELECT n FROM x; SELECT sum(n) FROM y", `SELECT 1[["12"]]`},
			{"ROLLBACK TO s; " + tables, `SELECT 1[["x x_id_seq"]]`},
			{"CREATE TEMP TABLE y (s text) ON COMMIT DROP; SELECT sum(n) FROM (TABLE t UNION ALL SELECT n FROM x) z", `SELECT 1[["6"]]`},
			{"COMMIT; " + tables, `SELECT 1[["x x_id_seq"]]`},
			{"BEGIN; CREATE TEMP TABLE y ON COMMIT DROP AS TABLE x", "SELECT 1[]"},
			{"COMMIT; BEGIN; CREATE TEMP TABLE y AS TABLE x; SELECT 1 / 0", "22012"},
			{"ROLLBACK; " + tables, `SELECT 1[["x x_id_seq"]]`},
			{"BEGIN; CREATE TEMP TABLE y AS SELECT 1 / (n - 7) FROM u", "22012"},
			{"ROLLBACK; CREATE TEMP TABLE kept (); COMMIT; BEGIN; ROLLBACK; DROP TABLE kept", "DROP TABLE[]"},
			{"BEGIN; DO 'BEGIN CREATE TEMP TABLE y (); PERFORM 1 / 0; EXCEPTION WHEN OTHERS THEN CREATE TEMP TABLE y (n int); END'; TABLE y", "SELECT 0[]"},
			{"SAVEPOINT s; CREATE TEMP TABLE z (); DROP TABLE x, y; ROLLBACK TO s; " + tables, `SELECT 1[["x x_id_seq y"]]`},
			{"INSERT INTO t VALUES (2); CREATE TEMP TABLE z AS TABLE t; SELECT sum(n) INTO TEMP w FROM z; ROLLBACK; " + tables, `SELECT 1[["x x_id_seq"]]`},
		} {
			wantAnswer(t, a, step[0], step[1])
			wantAnswer(t, b, "INSERT INTO t VALUES (0)", "INSERT 0 1[]")
		}
		wantAnswer(t, a, "SELECT sum(t.n), min(x.n) FROM t, x", `SELECT 1[["1" "5"]]`)
	})
}

// TestMigrationsGetPastOpenWriters has transactions pause all the time, so that some are always set aside.
func TestMigrationsGetPastOpenWriters(t *testing.T) {
	t.Parallel()
	server := proxytest.Serve(t, t.TempDir())
	conn := server.Connect()
	pgtest.Exec(t, conn, "CREATE TABLE a (id int PRIMARY KEY, n int); CREATE TABLE b (n int); INSERT INTO a SELECT generate_series(0, 2), 0")
	var working sync.WaitGroup
	var stop atomic.Bool
	for worker := range 4 {
		conn := server.Connect()
		working.Go(func() {
			for !stop.Load() {
				wantAnswer(t, conn, fmt.Sprint("BEGIN; INSERT INTO b (n) VALUES (1); SELECT pg_sleep(0.004); UPDATE a SET n = n + 1 WHERE id = ", worker%3), "UPDATE 1[]")
				wantAnswer(t, conn, "SELECT pg_sleep(0.004); COMMIT", "COMMIT[]")
			}
		})
	}
	for i := range 10 {
		wantAnswer(t, conn, fmt.Sprintf("SELECT pg_sleep(0.02); BEGIN; ALTER TABLE a ADD c%d int; UPDATE a SET n = n; ALTER TABLE b ADD c%[1]d int; COMMIT", i), "COMMIT[]")
	}
	stop.Store(true)
	working.Wait()
	wantAnswer(t, conn, "SELECT sum(n) = (SELECT count(*) FROM b) AND sum(n) > 0 FROM a", `SELECT 1[["t"]]`)
}

// TestQueuedTransfersSurviveAKill has workers move money by orders that they lock, while a trigger keeps the books.
func TestQueuedTransfersSurviveAKill(t *testing.T) {
	const orders, workers = 300, 4
	server := proxytest.Serve(t, t.TempDir(), "--sync-mode", "temporal")
	pgtest.Exec(t, server.Connect(), fmt.Sprintf(`
		CREATE TABLE account (id int PRIMARY KEY, balance int NOT NULL);
		CREATE TABLE transfer (id int PRIMARY KEY, debtor int REFERENCES account, creditor int REFERENCES account, done bool DEFAULT false);
		CREATE TABLE booking (transfer int);
		CREATE FUNCTION book() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
			UPDATE account SET balance = balance + NEW.id * ((id = NEW.creditor)::int - (id = NEW.debtor)::int);
			INSERT INTO booking VALUES (NEW.id);
			RETURN NULL;
		END $$;
		CREATE TRIGGER book AFTER UPDATE ON transfer FOR EACH ROW EXECUTE FUNCTION book();
		INSERT INTO account SELECT generate_series(0, 6), 0;
		INSERT INTO transfer SELECT n, n %% 7, n * n %% 5 FROM generate_series(1, %d) n`, orders))
	var acknowledged atomic.Int64
	work := func(conn *pgconn.PgConn) {
		for {
			taken := parity.Ask(conn, parity.Simple, "BEGIN; SELECT id FROM transfer WHERE NOT done LIMIT 1 FOR UPDATE SKIP LOCKED")
			if len(taken.Rows) == 0 || answerOf(conn, "UPDATE transfer SET done = true WHERE id = "+strings.Trim(taken.Rows[0][0], `"`)+"; COMMIT") != "COMMIT[]" {
				return
			}
			acknowledged.Add(1)
		}
	}
	var working sync.WaitGroup
	start := func() {
		for range workers {
			conn := server.Connect()
			working.Go(func() { work(conn) })
		}
	}
	start()
	for deadline := time.Now().Add(time.Minute); acknowledged.Load() < orders/3 && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
	server.Stop(syscall.SIGKILL)
	working.Wait()
	server.Resume()
	conn := server.Connect()
	wantAnswer(t, conn, fmt.Sprint("SELECT count(*) >= ", acknowledged.Load(), " FROM booking"), `SELECT 1[["t"]]`)
	start()
	working.Wait()
	for _, route := range []string{"oltp", "olap"} {
		pgtest.Exec(t, conn, "SET yoda.route = "+route)
		wantAnswer(t, conn, "SELECT count(*), count(DISTINCT transfer) FROM booking", fmt.Sprintf(`SELECT 1[["%d" "%[1]d"]]`, orders))
		wantAnswer(t, conn, `SELECT count(*) FROM account a
			WHERE balance = (SELECT sum(t.id * ((a.id = creditor)::int - (a.id = debtor)::int)) FROM transfer t)`, `SELECT 1[["7"]]`)
	}
}
