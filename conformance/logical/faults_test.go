package logical

import (
	"syscall"
	"testing"

	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/internal/testkit/proxytest"
)

const keyed = "CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a'), (3, 'c');"

func TestRowsThatAreEasyToLose(t *testing.T) {
	p := newPair(t, pgtest.Shared(t), keyed+"CREATE TABLE doc (id int PRIMARY KEY, n int, body text); ALTER TABLE doc ALTER body SET STORAGE EXTERNAL")
	p.write("INSERT INTO doc VALUES (1, 0, repeat('ab', 10000)); UPDATE doc SET n = 1")
	p.agree("SELECT n, md5(body) FROM doc")
	p.write("UPDATE t SET id = id + 1000 WHERE id = 3")
	p.agree("SELECT id, v FROM t ORDER BY id")
	p.write("INSERT INTO t VALUES (5); TRUNCATE t; INSERT INTO t VALUES (2)")
	p.agree("SELECT id, v FROM t ORDER BY id")
	p.expect("SELECT id, string_agg(_yoda_operation, '' ORDER BY _yoda_seq) FROM t GROUP BY id ORDER BY id", "1 ID; 2 I; 3 ID; 5 ID; 1003 ID")
}

func TestSchemaChangesMadeOnTheSource(t *testing.T) {
	p := newPair(t, pgtest.Shared(t), keyed)
	before := p.ask("SELECT clock_timestamp()")
	p.write("ALTER TABLE t ADD tier int NOT NULL DEFAULT 4", "INSERT INTO t VALUES (4, 'd', 5)")
	p.agree("SELECT sum(tier) FROM t")
	p.write("ALTER TABLE t ALTER tier TYPE int USING tier * 2")
	p.agree("SELECT sum(tier) FROM t")
	p.write("CREATE TABLE fresh (id int PRIMARY KEY); INSERT INTO fresh VALUES (1); CREATE VIEW joined AS SELECT * FROM t JOIN fresh USING (id)")
	p.agree("SELECT count(*), sum(tier) FROM joined")
	p.expect("SELECT id, v FROM t FOR SYSTEM_TIME AS OF '"+before+"' ORDER BY id", "1 a; 3 c")
}

func TestPublishingDoesNotBreakTheApplication(t *testing.T) {
	p := newPair(t, pgtest.Shared(t), keyed+"CREATE TABLE nokey (a int); INSERT INTO nokey VALUES (1)")
	p.write("UPDATE nokey SET a = 2")
	p.expect("SELECT state, reason LIKE '%replica identity%' FROM yoda.tables WHERE table_name = 'nokey'", "ready t")
	p.expect("SELECT sum(a) FROM nokey", "2")
	for _, statements := range [][]string{
		{"ALTER TABLE t SET UNLOGGED", "UPDATE t SET v = 'x'", "ALTER TABLE t SET LOGGED"},
		{"ALTER TABLE t DROP CONSTRAINT t_pkey; UPDATE t SET v = 'y'", "ALTER TABLE t ADD PRIMARY KEY (id)"},
		{"BEGIN", "ALTER TABLE t ADD n int", "ALTER TABLE t REPLICA IDENTITY NOTHING", "UPDATE t SET n = id", "COMMIT", "ALTER TABLE t REPLICA IDENTITY DEFAULT"},
	} {
		p.ask(statements...)
		p.agree("SELECT * FROM t ORDER BY id")
	}
}

func TestSlotIsShownAdvancedAndDetached(t *testing.T) {
	p := newPair(t, pgtest.Shared(t), keyed)
	const ours = " FROM pg_replication_slots WHERE database = current_database()"
	other := pgtest.Connect(t, pgtest.Shared(t).NewDatabase(t))
	end := pgtest.Exec(t, other, "CREATE TABLE noise AS SELECT repeat('x', 1000) FROM generate_series(1, 40000); SELECT pg_current_wal_insert_lsn()")[0][0]
	proxytest.Eventually(t, "the slot to advance", func() bool {
		return p.ask("SELECT confirmed_flush_lsn >= '"+end+"'"+ours) == "t" && p.ask("SELECT max(retained_wal_bytes) > 0 FROM yoda.status") == "t"
	})

	p.proxy.Stop(syscall.SIGTERM)
	proxytest.MustRun(t, p.dir, "detach", "--upstream", p.url)
	if left := pgtest.Exec(t, p.source, `SELECT pubname FROM pg_publication UNION ALL SELECT evtname FROM pg_event_trigger
		UNION ALL SELECT nspname FROM pg_namespace WHERE nspname LIKE 'yoda%' UNION ALL SELECT slot_name`+ours); len(left) > 0 {
		t.Errorf("detach left %v", left)
	}
	p.write("UPDATE t SET v = 'missed' WHERE id = 1")
	missed := pgtest.Exec(t, p.source, "SELECT clock_timestamp()")[0][0]
	p.write("UPDATE t SET v = 'b' WHERE id = 1")
	p.proxy.Resume()
	p.reconnect()
	p.agree("SELECT * FROM t ORDER BY id")
	p.expect("SELECT v, _yoda_operation FROM t ORDER BY _yoda_seq", "a I; c I; b U")
	p.expectError("SELECT * FROM t FOR SYSTEM_TIME AS OF '"+missed+"'", "does not cover")
}

func TestRelaysWhenCaptureIsNotAllowed(t *testing.T) {
	postgres := pgtest.Start(t, pgtest.Options{Settings: []string{"wal_level=replica"}})
	p := &pair{t: t, url: postgres.NewDatabase(t)}
	p.proxy = proxytest.Serve(t, t.TempDir(), "--upstream", p.url)
	p.reconnect()
	p.ask(keyed)
	p.expect("SELECT count(*) FROM t", "2")
	p.expectError("SELECT yoda.sync()", "ALTER SYSTEM SET wal_level = logical")
	p.expect("SELECT state, error LIKE '%wal_level%' FROM yoda.status", "failing t")
}
