package proxy

import (
	"context"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

const copiedSchema = ledgerSchema + `; CREATE TABLE log (account int, ms int, note text); INSERT INTO log SELECT i % 50, i FROM generate_series(1, 3000) i;
	CREATE MATERIALIZED VIEW sums AS SELECT id, balance FROM accounts; CREATE UNIQUE INDEX ON sums (id)`

const (
	logged       = "SELECT count(*), sum(ms), max(note) FROM log"
	loggedJoined = "SELECT count(*), sum(ms::int8 * balance) FROM log JOIN accounts ON id = account"
	summed       = "SELECT count(*), sum(balance) FROM sums"
	drifted      = "SELECT count(*), sum(a.balance - s.balance) FROM sums s JOIN accounts a USING (id)"
)

func TestCopiesAreNeverStale(t *testing.T) {
	onBothVersions(t, func(t *testing.T, url string) {
		s := startOn(t, url, copiedSchema)
		auto, forced, judge := s.client(), s.forced(), s.upstream()
		queries := []string{logged, loggedJoined, summed, drifted}
		auto.agreesOnMirror(judge, queries...)
		auto.gives(`SELECT table_name, state, history, reason ~ 'materialized view', reason ~ 'without a replica identity' FROM yoda.tables
			WHERE table_name IN ('log', 'sums') ORDER BY 1`, "log|ready|nothing yet|f|t sums|ready|nothing yet|t|f")
		judge.gives("SELECT count(*) FROM pg_publication_tables WHERE tablename = 'log'", "0")

		for i, change := range []string{
			"INSERT INTO log VALUES (1, 1)", "UPDATE log SET ms = ms + 1 WHERE ms = 17", "DELETE FROM log WHERE ms = 20",
			"DELETE FROM log WHERE ms = 21; INSERT INTO log VALUES (2, 5)",
			"BEGIN; SAVEPOINT s; UPDATE log SET note = 'z' WHERE ms = 22; COMMIT", "VACUUM FULL log",
			"UPDATE accounts SET balance = 1 WHERE id = 1; REFRESH MATERIALIZED VIEW sums",
			"UPDATE accounts SET balance = 2 WHERE id = 1; REFRESH MATERIALIZED VIEW CONCURRENTLY sums",
			"ALTER TABLE log DROP note, ADD note text DEFAULT 'zz'", "TRUNCATE log; INSERT INTO log SELECT i % 9, i FROM generate_series(1, 2000) i",
			"ALTER TABLE log REPLICA IDENTITY FULL; UPDATE log SET ms = 0 WHERE ms = 5", "ALTER TABLE log REPLICA IDENTITY DEFAULT; DELETE FROM log WHERE ms = 6",
			"UPDATE log SET ms = 1 WHERE ms = 7", "DROP MATERIALIZED VIEW sums; CREATE MATERIALIZED VIEW sums AS SELECT id, 3 AS balance FROM accounts",
		} {
			judge.exec(change)
			if i%2 == 0 {
				for _, query := range queries {
					auto.gives(query, judge.exec(query))
				}
			}
			forced.agreesOnMirror(judge, queries...)
		}

		// What leaves the rows as they are costs no copy.
		copies := strings.Count(s.Log(), "copied a table")
		judge.exec("UPDATE accounts SET balance = 0 WHERE id = 2; GRANT SELECT ON log TO PUBLIC")
		judge.exec("VACUUM (FREEZE, ANALYZE) log, sums")
		judge.exec("BEGIN; DELETE FROM log; ROLLBACK; SELECT FROM log FOR UPDATE")
		s.sync()
		forced.agreesOnMirror(judge, queries...)
		// Nor do new rows, even those of a transaction that was open at the last read.
		open := s.upstream()
		open.exec("BEGIN; INSERT INTO log VALUES (3, 4)")
		judge.exec("INSERT INTO log VALUES (5, 6), (5, 6); BEGIN; SAVEPOINT s; INSERT INTO log VALUES (7, -8); UPDATE log SET ms = 9 WHERE ms = -8; COMMIT")
		forced.agreesOnMirror(judge, queries...)
		open.exec("COMMIT")
		forced.agreesOnMirror(judge, queries...)
		if now := strings.Count(s.Log(), "copied a table"); now != copies || copies == 0 {
			t.Errorf("%d copies became %d", copies, now)
		}

		judge.exec("REFRESH MATERIALIZED VIEW sums WITH NO DATA")
		auto.fails("55000", summed)
		forced.fails("55000", summed)
		s.sync()
		forced.fails("55000", summed)

		s.Stop(syscall.SIGKILL)
		judge.exec("REFRESH MATERIALIZED VIEW sums; UPDATE log SET ms = 2 WHERE ms = 8")
		s.Resume()
		s.sync()
		s.client().agreesOnMirror(judge, queries...)
	})
}

func TestACopyIsRenewedUnaskedAndHasNoHistory(t *testing.T) {
	s := start(t, copiedSchema)
	c, judge := s.client(), s.upstream()
	judge.exec("DELETE FROM log WHERE ms > 2000; DELETE FROM accounts WHERE id > 1500; REFRESH MATERIALIZED VIEW CONCURRENTLY sums")
	c.givesOn("oltp", logged, judge.exec(logged))
	const renewed = "SELECT count(*) FROM yoda.tables WHERE state = 'ready' AND rows = versions AND (table_name, rows) IN (('log', 2000), ('sums', 1500))"
	for deadline := time.Now().Add(time.Minute); c.exec(renewed) != "2"; time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal(c.exec("SELECT * FROM yoda.tables"))
		}
	}
	for _, name := range []string{"log", "sums"} {
		c.fails("0A000", "SELECT count(*) FROM yoda_history."+name)
		c.fails("0A000", "SELECT count(*) FROM "+name+" FOR SYSTEM_TIME AS OF now()")
	}

	// History starts when the table can be followed.
	before := judge.exec("SELECT clock_timestamp()")
	judge.exec("UPDATE log SET ms = 0; ALTER TABLE log REPLICA IDENTITY FULL")
	s.sync()
	c.gives("SELECT count(*), sum(ms) FROM yoda_history.log", "2000|0")
	c.fails("22023", "SELECT count(*) FROM log FOR SYSTEM_TIME AS OF '"+before+"'")
}

func TestCopiesInASnapshot(t *testing.T) {
	inBothModes(t, copiedSchema, func(t *testing.T, s *sidecar, _ bool) {
		c, judge, writer := s.forced(), s.upstream(), s.upstream()
		for _, change := range []string{"INSERT INTO log VALUES (1, 1)", "REFRESH MATERIALIZED VIEW CONCURRENTLY sums"} {
			shareSnapshot(c, judge)
			c.agreesOnMirror(judge, loggedJoined, drifted)
			writer.exec("UPDATE accounts SET balance = balance + 1 WHERE id < 9")
			c.agreesOnMirror(judge, logged, loggedJoined, drifted)
			writer.exec(change)
			s.sync()
			if c.neverDiffers(judge, loggedJoined) {
				c.neverDiffers(judge, drifted)
			}
		}
		// The table is as it was copied both before and after the snapshot, but not in it.
		writer.exec("INSERT INTO log VALUES (1, -1)")
		shareSnapshot(c, judge)
		writer.exec("DELETE FROM log WHERE ms = -1")
		c.neverDiffers(judge, logged)
	})
}

func TestNoReadOfACopySeesHalfATransaction(t *testing.T) {
	s := start(t, `CREATE TABLE counter (id int PRIMARY KEY, n int); INSERT INTO counter VALUES (1, 0); CREATE TABLE log (n int); INSERT INTO log VALUES (0);
		CREATE MATERIALIZED VIEW seen AS TABLE counter; CREATE UNIQUE INDEX ON seen (id)`)
	conn, written := s.upstream(), make(chan error)
	go func() {
		var err error
		for i := 0; err == nil && i < 30; i++ {
			err = conn.Exec(context.Background(), "UPDATE counter SET n = n + 1; UPDATE log SET n = n + 1; REFRESH MATERIALIZED VIEW CONCURRENTLY seen").Close()
			time.Sleep(time.Duration(i%5) * 40 * time.Millisecond)
		}
		written <- err
	}()
	c, judge := s.forced(), s.upstream()
	queries := []string{"SELECT c.n - l.n FROM counter c, log l", "SELECT c.n - s.n FROM counter c, seen s"}
	for i := 0; ; i++ {
		select {
		case err := <-written:
			if err != nil {
				t.Fatal(err)
			}
			c.agreesOnMirror(judge, queries...)
			return
		default:
			c.neverDiffers(judge, queries[i/8%2])
		}
	}
}

func TestATableWithoutAKeyBesideAppends(t *testing.T) {
	s := start(t, `CREATE TABLE counter (id int PRIMARY KEY, n int); INSERT INTO counter VALUES (1, 0);
		CREATE TABLE log (n int) PARTITION BY LIST ((n % 2)); CREATE TABLE odd PARTITION OF log FOR VALUES IN (1); CREATE TABLE even PARTITION OF log DEFAULT`)
	ctx, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	conn := s.upstream()
	running.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(2 * time.Millisecond) {
			err := conn.Exec(context.Background(), "WITH c AS (UPDATE counter SET n = n + 1 RETURNING n) INSERT INTO log TABLE c").Close()
			if err != nil {
				t.Error(err)
				return
			}
		}
	})
	c, judge := s.forced(), s.upstream()
	for range 20 {
		c.agreesOnMirror(judge, "SELECT (SELECT n FROM counter) - count(*), count(*) - count(DISTINCT n) FROM log", "SELECT count(*) FROM odd WHERE n % 2 = 0")
		c.givesOn("olap", "SELECT count(*) >= "+judge.exec("SELECT count(*) FROM log")+" FROM log", "t")
	}
	stop()
	running.Wait()
	if copies := strings.Count(s.Log(), "table=log rows="); copies != 1 {
		t.Errorf("the table was copied %d times", copies)
	}
}
