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
