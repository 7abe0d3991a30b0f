package logical

import (
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	pg_query "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/cdc"
	"github.com/yoda-proxy/yoda/cdc/logical/pglogical"
	"github.com/yoda-proxy/yoda/internal/engine/postgres"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/olap"
)

func TestLeavesUnfitTablesAlone(t *testing.T) {
	p := prepareRig(t, pgtest.Shared(t), keyed+`CREATE ROLE capture LOGIN REPLICATION; CREATE TABLE nokey (a int); INSERT INTO nokey VALUES (1);
		CREATE TABLE late (a int PRIMARY KEY DEFERRABLE); INSERT INTO late VALUES (1); CREATE UNLOGGED TABLE fleeting (a int PRIMARY KEY);
		CREATE TABLE parent (a int PRIMARY KEY); CREATE TABLE child (PRIMARY KEY (a)) INHERITS (parent);
		CREATE TABLE secret (a int PRIMARY KEY); ALTER TABLE secret ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
		CREATE TABLE theirs (a int PRIMARY KEY); CREATE TABLE hidden (a int PRIMARY KEY); CREATE TABLE skip_me (a int PRIMARY KEY);
		CREATE TABLE clash (_yoda_seq int PRIMARY KEY); GRANT SELECT ON theirs TO capture`)
	for _, table := range []string{"t", "nokey", "late", "fleeting", "parent", "child", "secret", "skip_me", "clash"} {
		p.exec("ALTER TABLE " + table + " OWNER TO capture")
	}
	p.loginAs("capture")
	p.capture.Selection.Exclude = []string{"skip_*"}
	p.Open()
	p.expectRefusal("GRANT CREATE ON DATABASE")
	p.exec("GRANT CREATE ON DATABASE " + p.capture.Source.Config().Database + " TO capture")
	p.agree("t", "child")
	for table, reason := range map[string]string{
		"nokey": "no replica identity", "late": "no replica identity", "fleeting": "unlogged", "parent": "inherit",
		"secret": "BYPASSRLS", "theirs": "only its owner", "hidden": "may not read", "clash": "_yoda_seq",
	} {
		p.expectState(table, olap.Unmirrored, reason)
	}
	if got := fmt.Sprint(p.exec("SELECT tablename FROM pg_publication_tables ORDER BY 1")); got != "[[child] [t]]" || p.table("skip_me") != nil {
		t.Errorf("the publication has %s", got)
	}
	p.exec("UPDATE nokey SET a = 2; DELETE FROM late", "INSERT INTO secret VALUES (1); ALTER ROLE capture BYPASSRLS; ALTER TABLE nokey REPLICA IDENTITY FULL")
	p.agree("secret", "nokey")

	p.exec("ALTER TABLE t DROP CONSTRAINT t_pkey")
	p.eventually("the table can be updated again", func() bool { return p.conn.Exec(t.Context(), "UPDATE t SET v = 'z'").Close() == nil })
	p.exec("ALTER TABLE t ADD PRIMARY KEY (id)")
	p.agree("t")
	p.expectGaps("t", 1)
}

func (p *pgRig) expectRefusal(advice string) {
	p.T.Helper()
	if err := p.Pipeline.Sync(p.T.Context()); err == nil || !strings.Contains(err.Error(), advice) {
		p.T.Fatalf("got %v, want advice to %s", err, advice)
	}
}

func TestUsesADBAsPublication(t *testing.T) {
	p := prepareRig(t, pgtest.Shared(t), keyed+`CREATE ROLE reader LOGIN; CREATE TABLE some_rows (a int PRIMARY KEY); CREATE TABLE left_out (a int PRIMARY KEY);
		CREATE TABLE parts (a int PRIMARY KEY, big text, b int) PARTITION BY HASH (a);
		CREATE TABLE part PARTITION OF parts FOR VALUES WITH (MODULUS 1, REMAINDER 0); GRANT SELECT ON t, some_rows, left_out, parts TO reader`)
	p.loginAs("reader")
	p.capture.Publication = "The DBA's"
	p.capture.Selection = pglogical.Selection{Include: []string{"public.*"}, Listed: []pglogical.Listed{{Name: "parts", Columns: []string{"b"}}}}
	p.Open()
	p.expectRefusal("ALTER ROLE reader REPLICATION")
	p.exec("ALTER ROLE reader REPLICATION")
	p.expectRefusal("has no publication")
	p.exec(`CREATE PUBLICATION "The DBA's" FOR TABLE t, parts, some_rows WHERE (a > 0) WITH (publish_via_partition_root)`)
	p.Sync()
	p.exec("INSERT INTO parts VALUES (1, 'x', 2); DELETE FROM t WHERE id = 1")
	p.agree("t")
	p.Expect("SELECT * FROM parts", "1 2")
	p.expectState("some_rows", olap.Unmirrored, "row filter")
	p.expectState("left_out", olap.Unmirrored, "does not include it")
	p.exec("TRUNCATE part", `ALTER PUBLICATION "The DBA's" DROP TABLE t; DELETE FROM t; ALTER PUBLICATION "The DBA's" ADD TABLE t`)
	p.agree("t", "parts")

	p.Close()
	p.Must(pglogical.Detach(t.Context(), p.capture.Source, p.capture.Name))
	if left := p.exec("SELECT pubname FROM pg_publication UNION ALL SELECT slot_name FROM pg_replication_slots WHERE database = current_database()"); len(left) != 1 {
		t.Errorf("detaching left %v", left)
	}
}

// relay runs a statement as the relay would for a client.
func (p *pgRig) relay(client *pgconn.PgConn, role, statement string) (done func()) {
	p.T.Helper()
	parsed, err := parse.One(statement)
	p.Must(err)
	sql, done := p.logical.BeforeDDL(p.T.Context(), []*pg_query.Node{parsed.Node}, []string{"public"}, role)
	pgtest.Exec(p.T, client, sql+";"+statement)
	return done
}

func TestUnpublishesBeforeDDL(t *testing.T) {
	p := newPGRig(t, keyed+`CREATE ROLE app LOGIN; CREATE TABLE u (id int NOT NULL); INSERT INTO u VALUES (1); CREATE UNIQUE INDEX u_id ON u (id);
		ALTER TABLE u REPLICA IDENTITY USING INDEX u_id; ALTER TABLE t OWNER TO app; GRANT CREATE ON SCHEMA public TO app`)
	for statement, repair := range map[string]string{
		"ALTER TABLE t SET UNLOGGED":             "ALTER TABLE t SET LOGGED",
		"ALTER TABLE t REPLICA IDENTITY NOTHING": "ALTER TABLE t REPLICA IDENTITY DEFAULT",
		"DROP INDEX u_id":                        "ALTER TABLE u REPLICA IDENTITY FULL",
	} {
		done := p.relay(p.conn, "postgres", statement)
		p.exec("UPDATE t SET v = v || '+'; UPDATE u SET id = id + 1", repair)
		done()
		p.agree("t", "u")
	}
	for _, role := range []string{"postgres", "app"} {
		client := pgtest.Connect(t, strings.Replace(p.url, "postgres@", role+"@", 1))
		pgtest.Exec(t, client, "BEGIN; ALTER TABLE t ADD by_"+role+" int")
		done := p.relay(client, role, "ALTER TABLE t DROP CONSTRAINT t_pkey")
		p.Sync()
		pgtest.Exec(t, client, "UPDATE t SET id = id + 10; ALTER TABLE t ADD PRIMARY KEY (id); COMMIT")
		p.exec("UPDATE u SET id = id + 1")
		done()
		p.agree("t", "u")
	}
}

func TestStrongReads(t *testing.T) {
	p := prepareRig(t, pgtest.Start(t, pgtest.Options{Settings: []string{"wal_writer_delay=10s"}}), keyed+"CREATE TABLE busy (id int)")
	p.Open()
	p.Sync()
	open := pgtest.Connect(t, p.url)
	pgtest.Exec(t, open, "BEGIN; INSERT INTO t VALUES (0); INSERT INTO busy VALUES (1)")
	p.exec("SET synchronous_commit = off")
	for id := 3; id < 40; id++ {
		if p.exec(fmt.Sprintf("INSERT INTO t VALUES (%d)", id)); id%10 == 0 {
			p.exec("SELECT pg_switch_wal()")
		} else {
			pgtest.Exec(t, open, "INSERT INTO busy VALUES (2)")
		}
		version := p.logical.Watcher().Latest().Survey.Version
		probe := p.exec("SELECT pg_current_wal_insert_lsn() - '0/0', " + postgres.FingerprintSQL(version, "'t'::regclass"))[0]
		lsn, err := strconv.ParseUint(probe[0], 10, 64)
		p.Must(err, p.logical.Await(t.Context(), cdc.Merged, lsn))
		if got, err := p.Query("SELECT count(*) FROM t"); err != nil || got[0] != strconv.Itoa(id) || !p.logical.Holds(p.table("t").Relation.OID, probe[1]) {
			t.Fatalf("after inserting row %d the count is %v, %v", id, got, err)
		}
	}
}

func TestSyncDoesNotWaitForOpenTransactions(t *testing.T) {
	p := prepareRig(t, pgtest.Shared(t), keyed+"CREATE TABLE u (id int PRIMARY KEY); CREATE TABLE locked (id int PRIMARY KEY)")
	p.capture.Selection.Include = []string{"t"}
	p.Open()
	p.Sync()
	open := pgtest.Connect(t, p.url)
	pgtest.Exec(t, open, "BEGIN; INSERT INTO u VALUES (1); TRUNCATE locked")
	p.capture.Selection.Include = nil
	p.offline("INSERT INTO t VALUES (3)")
	p.agree("t")
	p.expectState("u", olap.Unmirrored, "open transaction")
	p.expectState("locked", olap.Unmirrored, "locking it")
	pgtest.Exec(t, open, "COMMIT")
	p.agree("u", "locked")
}

func TestSlotAdvancesWhileIdle(t *testing.T) {
	p := newPGRig(t, keyed)
	other := pgtest.Connect(t, pgtest.Shared(t).NewDatabase(t))
	end := pgtest.Exec(t, other, "CREATE TABLE noise AS SELECT generate_series(1, 100000); SELECT pg_current_wal_insert_lsn()")[0][0]
	p.eventually("the slot has advanced", func() bool {
		return p.exec(fmt.Sprintf("SELECT confirmed_flush_lsn >= '%s' FROM pg_replication_slots WHERE slot_name = '%s'", end, p.capture.Name))[0][0] == "t"
	})
	p.eventually("retained WAL is shown", func() bool { return p.Pipeline.Status()[0].Retained > 0 })
}

func TestCopiesAgainWhenContinuityIsLost(t *testing.T) {
	p := newPGRig(t, keyed)
	p.offline("UPDATE t SET v = 'c' WHERE id = 1")
	p.expectGaps("t", 0)
	slot := "'" + p.capture.Name + "'"
	const released = "DO 'BEGIN WHILE EXISTS (SELECT FROM pg_replication_slots WHERE active AND database = current_database()) LOOP END LOOP; END'"
	for i, loss := range []string{
		"SELECT pg_drop_replication_slot(" + slot + ")",
		"SELECT pg_replication_slot_advance(" + slot + ", pg_current_wal_lsn())",
		"DROP PUBLICATION " + p.capture.Name,
	} {
		p.offline(released, fmt.Sprintf("UPDATE t SET v = '%d' WHERE id = 1", i), loss)
		p.agree("t")
		p.expectGaps("t", i+1)
	}
	p.Expect(operations("id, v", "t WHERE _yoda_operation <> 'I'"), "1 c U", "1 0 U", "1 1 U", "1 2 U")

	p.Close()
	p.url = pgtest.Shared(t).NewDatabase(t)
	p.exec(released, "SELECT pg_drop_replication_slot("+slot+")")
	p.conn = pgtest.Connect(t, p.url)
	p.loginAs("postgres")
	p.offline("CREATE TABLE t (v text, id int PRIMARY KEY); INSERT INTO t VALUES ('b', 2)")
	p.agree("t")
	p.Expect(operations("id", "t WHERE id = 2 OR _yoda_operation = 'D'"), "2 I", "1 D")
}

func TestSurvivesRestartsAndNoticesRestores(t *testing.T) {
	server := pgtest.Start(t, pgtest.Options{})
	p := prepareRig(t, server, keyed)
	p.Open()
	p.Sync()
	restart := func(signal syscall.Signal, meanwhile string) {
		server.Stop(signal)
		if output, err := exec.CommandContext(t.Context(), "sh", "-c", meanwhile, "sh", server.DataDir).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
		p.Must(server.Resume())
		p.conn = pgtest.Connect(t, p.url)
	}
	for i, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGQUIT} {
		p.exec(fmt.Sprintf("UPDATE t SET v = '%d' WHERE id = 1", i))
		p.Sync()
		restart(signal, "true")
		p.agree("t")
	}
	p.expectGaps("t", 0)
	p.Expect(operations("v", "t WHERE id = 1"), "a I", "0 U", "1 U")

	// The restored server has the same identity, timeline and slot, and its log grows past the mirror's position.
	saved := t.TempDir()
	restart(syscall.SIGINT, `cp -a "$1" `+saved+"/data")
	p.exec("INSERT INTO t VALUES (3, 'lost')")
	p.agree("t")
	p.Close()
	restart(syscall.SIGINT, `rm -r "$1" && cp -a `+saved+`/data "$1"`)
	p.offline("INSERT INTO t VALUES (4, 'kept')", "CREATE TABLE noise AS SELECT generate_series(1, 20000)")
	p.agree("t")
	p.expectGaps("t", 1)
}

func TestSaysToChangeTheWALLevel(t *testing.T) {
	p := prepareRig(t, pgtest.Start(t, pgtest.Options{Settings: []string{"wal_level=replica"}}), keyed)
	p.Open()
	for range 3 {
		p.expectRefusal("ALTER SYSTEM SET wal_level = logical")
	}
	if told := strings.Count(p.log.String(), "wal_level = logical"); told != 1 || len(p.exec("SELECT FROM pg_publication")) > 0 {
		t.Errorf("the advice was logged %d times, or something was published", told)
	}
	if p.logical.Watcher().Latest().Survey.Catalog.FindRelation("public", "t", nil) == nil {
		t.Error("the catalog is not read without capture")
	}
}
