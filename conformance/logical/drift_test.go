package logical

import (
	"strconv"
	"syscall"
	"testing"

	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/internal/testkit/proxytest"
)

func TestNamesThatALaterVersionReserves(t *testing.T) {
	t.Parallel()
	p := newPair(t, pgtest.Start(t, pgtest.Options{BinDir: pgtest.BinDir18(t)}),
		`CREATE TABLE t (id int PRIMARY KEY, gone int, "system_user" text, loud text GENERATED ALWAYS AS ("system_user" || '!') VIRTUAL);
		ALTER TABLE t DROP gone; INSERT INTO t VALUES (1, 'ann')`)
	p.write("INSERT INTO t VALUES (2, 'bob')")
	p.agree("SELECT * FROM t ORDER BY id")
	proxytest.MustRun(t, p.dir, "verify")
}

const parted = `CREATE TABLE p (id int PRIMARY KEY) PARTITION BY RANGE (id); CREATE TABLE p1 PARTITION OF p FOR VALUES FROM (0) TO (10);
	CREATE TABLE p2 PARTITION OF p FOR VALUES FROM (10) TO (20); INSERT INTO p VALUES (1), (11);`

func TestACommitThatWaitsForAStandbyIsNotShown(t *testing.T) {
	t.Parallel()
	server := pgtest.Start(t, pgtest.Options{})
	for _, names := range []string{"absent", "*"} {
		p := newPair(t, server, keyed)
		p.write("ALTER SYSTEM SET synchronous_standby_names = '"+names+"'", "SELECT pg_reload_conf()")
		proxytest.Eventually(t, "the setting", func() bool {
			// The proxy must not pass for the standby that * asks for.
			return p.onSource("SELECT current_setting('synchronous_standby_names'), bool_and(flush_lsn IS NULL OR sync_priority = 0) FROM pg_stat_replication") == names+" t"
		})
		writer := pgtest.Connect(t, p.url)
		insert := writer.Exec(t.Context(), "INSERT INTO t VALUES (9)")
		proxytest.Eventually(t, "the commit to be sent", func() bool {
			return p.onSource(`SELECT count(*), (SELECT bool_and(sent_lsn >= pg_current_wal_flush_lsn()) FROM pg_stat_replication)
				FROM pg_stat_activity WHERE wait_event = 'SyncRep'`) == "1 t"
		})
		p.expect("SELECT count(*) FROM t", "2")
		p.ask("SET yoda.route = olap")
		p.expectError("SELECT count(*) FROM t", "synchronous standby")
		p.write("ALTER SYSTEM RESET synchronous_standby_names", "SELECT pg_reload_conf()")
		if err := insert.Close(); err != nil {
			t.Fatal(err)
		}
		p.ask("RESET yoda.route")
		p.agree("SELECT count(*) FROM t")
		p.proxy.Stop(syscall.SIGTERM)
	}
}

func TestTimeOutsideThePublication(t *testing.T) {
	t.Parallel()
	const script = keyed + "CREATE SCHEMA aside; CREATE PUBLICATION dba FOR TABLES IN SCHEMA public"
	withAndWithoutTrigger(t, script, "publication = 'dba'", func(p *pair, _ bool) {
		p.write("ALTER TABLE t SET SCHEMA aside; DELETE FROM aside.t WHERE id = 1; ALTER TABLE aside.t SET SCHEMA public")
		after := p.now()
		p.agree("SELECT * FROM t")
		p.expectPast(asOf("t", after), "3")
	})
}

func TestPartitionsThatComeAndGoUnderTheirRoot(t *testing.T) {
	t.Parallel()
	const script = parted + "CREATE TABLE own (LIKE p INCLUDING ALL); CREATE PUBLICATION dba FOR TABLE p, own WITH (publish_via_partition_root)"
	withAndWithoutTrigger(t, script, "publication = 'dba'", func(p *pair, _ bool) {
		p.write("CREATE TABLE p3 PARTITION OF p FOR VALUES FROM (20) TO (30); INSERT INTO p VALUES (21); ALTER TABLE p DETACH PARTITION p3")
		p.agree("SELECT * FROM p ORDER BY id")
		p.write("ALTER TABLE p ATTACH PARTITION own FOR VALUES FROM (20) TO (30); INSERT INTO p VALUES (22); ALTER TABLE p DETACH PARTITION own")
		p.agree("SELECT * FROM p ORDER BY id")
		p.agree("SELECT * FROM own")
	})
}

func TestASilentStreamIsBehind(t *testing.T) {
	t.Parallel()
	p := newPair(t, pgtest.Shared(t), keyed)
	sender, err := strconv.Atoi(p.onSource("SELECT active_pid FROM pg_replication_slots WHERE database = current_database()"))
	if err == nil {
		err = syscall.Kill(sender, syscall.SIGSTOP)
	}
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = syscall.Kill(sender, syscall.SIGCONT) }()
	p.write("INSERT INTO t VALUES (9)")
	p.ask("SET yoda.consistency = eventual", "SET yoda.max_lag = '100ms'", "SET yoda.route = olap", "SET statement_timeout = '500ms'")
	proxytest.Eventually(t, "lag to show", func() bool { return p.ask("SELECT lag > '100ms' FROM yoda.status") == "t" })
	p.expectError("SELECT count(*) FROM t", "ERROR")
	proxytest.Eventually(t, "the fault to show", func() bool { return p.ask("SELECT state FROM yoda.status") == "failing" })
	_ = syscall.Kill(sender, syscall.SIGCONT)
	p.ask("RESET ALL")
	p.agree("SELECT count(*) FROM t")
	p.expect("SELECT state FROM yoda.status", "streaming")
}

func TestCommitTimesOfAReplicationOrigin(t *testing.T) {
	t.Parallel()
	p := newPair(t, pgtest.Shared(t), keyed+"CREATE TABLE u (id int PRIMARY KEY); SELECT pg_replication_origin_create('elsewhere')")
	const setup, reset = "SELECT pg_replication_origin_session_setup('elsewhere')", "SELECT pg_replication_origin_session_reset()"
	at := p.offline("INSERT INTO t VALUES (4)", setup, "SELECT pg_replication_origin_xact_setup('0/1', '2001-01-01'); DELETE FROM t WHERE id = 1",
		"SELECT pg_replication_origin_xact_setup('0/2', '2101-01-01'); DELETE FROM t WHERE id = 3", reset, "INSERT INTO u VALUES (1)")
	for i, want := range []string{"1; 3; 4", "1; 3; 4", "3; 4", "4", "4", "4"} {
		p.expectPast(asOf("t", at[i]), want)
	}
	p.expect(asOf("u", at[4]), "")
	p.expect(asOf("u", at[5]), "1")
	p.expect(asOf("t", p.now()), "4")
}

func TestAValueThatCannotBeReadStopsOnlyItsTable(t *testing.T) {
	t.Parallel()
	for encoding, bad := range map[string]string{"SQL_ASCII": `'caf\xe9'`, "WIN1252": `'\x81'`} {
		t.Run(encoding, func(t *testing.T) {
			server := pgtest.Start(t, pgtest.Options{InitArgs: []string{"-E", encoding, "--locale=C"}})
			p := newPair(t, server, keyed+`SET client_encoding = UTF8; CREATE TABLE good (id int PRIMARY KEY, "é" text)`)
			p.write("INSERT INTO good VALUES (1, 'é€')", "INSERT INTO t VALUES (2, E"+bad+")")
			between := p.now()
			p.write("INSERT INTO good VALUES (2, 'b')")
			p.ask("SELECT yoda.sync()", "SET client_encoding = UTF8")
			p.expect("SELECT state, rows FROM yoda.tables WHERE table_name = 'good'", "ready 2")
			p.expect("SELECT state, reason LIKE '%UTF%' FROM yoda.tables WHERE table_name = 't'", "unmirrored t")
			p.expect("SELECT count(*) FROM yoda.tables WHERE history LIKE '%, and %'", "0")
			p.write("DELETE FROM t WHERE id = 2")
			p.ask("SELECT yoda.sync()")
			p.expect("SELECT state FROM yoda.tables", "ready; ready")
			if encoding != "SQL_ASCII" {
				p.expect("SELECT * FROM good FOR SYSTEM_TIME AS OF '"+between+"'", "1 é€")
			}
		})
	}
}

func TestCaptureGoesOnPastWhatTheSourceCannotDecode(t *testing.T) {
	t.Parallel()
	// Postgres 15 fails at such a change, and 18 skips it.
	for _, server := range []*pgtest.Server{pgtest.Shared(t), pgtest.Start(t, pgtest.Options{BinDir: pgtest.BinDir18(t)})} {
		p := newPair(t, server, keyed)
		name := p.onSource("SELECT pubname FROM pg_publication")
		away, back := "ALTER PUBLICATION "+name+" RENAME TO away", "ALTER PUBLICATION away RENAME TO "+name
		at := p.offline("INSERT INTO t VALUES (4)", away, "INSERT INTO t VALUES (5)", back)
		p.agree("SELECT * FROM t ORDER BY id")
		p.expect(asOf("t", at[0]), "1; 3; 4")
		p.expectPast(asOf("t", at[2]), "1; 3; 4; 5")

		p.write(away, "INSERT INTO t VALUES (6)")
		p.expectError("SELECT yoda.sync()", "publication")
		p.write(back)
		p.agree("SELECT * FROM t ORDER BY id")
	}
}

// The minor releases before May 2025 fail this without a new connection. YODA_TEST_PGBIN can name one.
func TestATablePublishedWhileItIsWritten(t *testing.T) {
	t.Parallel()
	p := newPair(t, pgtest.Shared(t), keyed+"CREATE TABLE late (id int PRIMARY KEY); CREATE PUBLICATION dba FOR TABLE t")
	p.proxy.Stop(syscall.SIGTERM)
	p.serve("publication = 'dba'")
	p.ask("SELECT yoda.sync()")
	writer := pgtest.Connect(t, p.url)
	pgtest.Exec(t, writer, "BEGIN; INSERT INTO late VALUES (1)")
	p.write("ALTER PUBLICATION dba ADD TABLE late")
	pgtest.Exec(t, writer, "INSERT INTO late VALUES (2); COMMIT")
	p.agree("SELECT * FROM late ORDER BY id")
	p.write("INSERT INTO late VALUES (3); INSERT INTO t VALUES (9)")
	p.agree("SELECT * FROM late ORDER BY id")
	p.expect("SELECT history LIKE '%, and %, and %' FROM yoda.tables WHERE table_name = 't'", "f")
}
