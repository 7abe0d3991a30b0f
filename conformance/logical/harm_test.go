package logical

import (
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/internal/testkit/proxytest"
)

func TestNoSlotIsMadeThatCouldFillTheDisk(t *testing.T) {
	t.Parallel()
	p := preparePair(t, pgtest.Start(t, pgtest.Options{Settings: []string{"max_slot_wal_keep_size=-1"}}), keyed)
	p.serve("")
	p.expect("SELECT count(*) FROM t", "2")
	p.expectError("SELECT yoda.sync()", "ALTER SYSTEM SET max_slot_wal_keep_size")
	p.expect("SELECT slot_name FROM pg_replication_slots UNION ALL SELECT pubname FROM pg_publication UNION ALL SELECT evtname FROM pg_event_trigger", "")
	for _, setting := range []string{"unbounded_wal = true", ""} { // A slot that exists goes on.
		p.proxy.Stop(syscall.SIGTERM)
		p.write("UPDATE t SET v = v || '+'")
		p.serve(setting)
		p.agree("SELECT * FROM t ORDER BY id")
		if !strings.Contains(p.proxy.Log(), "max_slot_wal_keep_size") {
			t.Error("there is no warning that the slot can fill the disk")
		}
	}
}

func TestLibpqsOwnKeywords(t *testing.T) {
	t.Parallel()
	p := preparePair(t, pgtest.Shared(t), keyed)
	plain := p.url
	p.upstream += "&keepalives=1&keepalives_idle=30&gssencmode=disable&fallback_application_name=x&hostaddr=127.0.0.1&ssl_min_protocol_version=TLSv1.2"
	p.serve("")
	p.agree("SELECT * FROM t ORDER BY id")
	for _, refused := range []string{"gssencmode=require", "keepalives_idle=soon", "sslcrl=revoked.pem"} {
		keyword, _, _ := strings.Cut(refused, "=")
		if _, stderr, err := proxytest.Run(t, t.TempDir(), "query", "--upstream", plain+"&"+refused, "SELECT 1"); err == nil || !strings.Contains(stderr, keyword+" in the source") {
			t.Errorf("%s: got %v, %s", refused, err, stderr)
		}
	}
}

func TestACopyGivesWay(t *testing.T) {
	t.Parallel()
	p := newPair(t, pgtest.Shared(t), keyed)
	// These rows are 30 MB as they are stored, and 3 GB to copy.
	p.write(`CREATE TABLE big (id int PRIMARY KEY, pad text); INSERT INTO big VALUES (0, repeat('x', 100000));
		INSERT INTO big SELECT n, pad FROM big, generate_series(1, 30000) n`)
	const reading = "SELECT count(*) > 0 FROM pg_stat_activity WHERE application_name = 'yoda-proxy' AND state = 'active' AND query LIKE 'SELECT %FROM ONLY %big%'"
	proxytest.Eventually(t, "the copy to begin", func() bool { return p.onSource(reading) == "t" })
	p.write("SET lock_timeout = '2s'; ALTER TABLE big DROP pad, ADD n int DEFAULT 1")
	p.agree("SELECT count(*), sum(n) FROM big")
}

const fragile = keyed + parted + `CREATE TYPE kind AS ENUM ('a'); CREATE TABLE e (k kind PRIMARY KEY, v int); INSERT INTO e VALUES ('a', 1);
	CREATE TABLE i (id int NOT NULL, v int); CREATE UNIQUE INDEX i_id ON i (id); ALTER TABLE i REPLICA IDENTITY USING INDEX i_id;
	INSERT INTO i VALUES (1, 1); CREATE TABLE "Odd one" (id int PRIMARY KEY);`

const keySwap = "ALTER TABLE t DROP CONSTRAINT t_pkey; UPDATE t SET v = v || '+'; ALTER TABLE t ADD PRIMARY KEY (id)"

func TestThePublicationBreaksNoWrite(t *testing.T) {
	t.Parallel()
	server := pgtest.Shared(t)
	p := newPair(t, server, "CREATE ROLE migrator; GRANT CREATE ON SCHEMA public TO migrator; SET ROLE migrator;"+fragile)
	restored := server.NewDatabase(t)
	dump := exec.CommandContext(t.Context(), "sh", "-c", `"$1" "$2" | "$3" -q -v ON_ERROR_STOP=1 "$4"`, "sh",
		pgtest.Program(t, "pg_dump"), p.url, pgtest.Program(t, "psql"), restored)
	if output, err := dump.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	migrations := []string{
		// What the role puts first in its search path must not run in the trigger.
		`SET ROLE migrator; CREATE FUNCTION cardinality(oid[]) RETURNS int LANGUAGE sql AS 'SELECT 0'; SET search_path = public, pg_catalog;
		CREATE TEMP TABLE pg_publication_rel ()`,
		keySwap, "DROP TYPE kind CASCADE; UPDATE e SET v = 2", "DO 'BEGIN DROP INDEX i_id; UPDATE i SET v = 2; END'",
		"ALTER TABLE p2 REPLICA IDENTITY NOTHING; DELETE FROM p WHERE id = 11; ALTER TABLE p2 REPLICA IDENTITY DEFAULT",
		`ALTER TABLE IF EXISTS public."Odd one" SET UNLOGGED`, "RESET ROLE; DROP TABLE pg_temp.pg_publication_rel",
	}
	p.offline(migrations...)
	p.agree("SELECT * FROM t ORDER BY id")
	p.agree("SELECT * FROM p")
	other := pgtest.Connect(t, restored)
	for _, script := range migrations {
		pgtest.Exec(t, other, script)
	}

	// Neither of two migrations waits for the other.
	other = pgtest.Connect(t, p.url)
	pgtest.Exec(t, other, "BEGIN; ALTER TABLE p DROP CONSTRAINT p_pkey; DELETE FROM p")
	p.write("SET statement_timeout = '20s'; " + keySwap)
	pgtest.Exec(t, other, "ROLLBACK")
	p.agree("SELECT * FROM t ORDER BY id")
	p.agree("SELECT * FROM p")
}

func TestPublishingDoesNotCutInBeforeSetUnlogged(t *testing.T) {
	t.Parallel()
	p := newPair(t, pgtest.Shared(t), "CREATE TABLE t (id int PRIMARY KEY)")
	p.proxy.Stop(syscall.SIGTERM)
	publication, joiner := p.onSource("SELECT pubname FROM pg_publication"), pgtest.Connect(t, p.url)
	p.write("ALTER PUBLICATION " + publication + " DROP TABLE t")
	pgtest.Exec(t, joiner, "BEGIN; ALTER PUBLICATION "+publication+" ADD TABLE t")
	joined := joiner.Exec(t.Context(), `DO $$BEGIN
		WHILE NOT EXISTS (SELECT FROM pg_locks WHERE relation = 't'::regclass AND NOT granted) LOOP END LOOP; END$$; COMMIT`)
	p.write("ALTER TABLE t SET UNLOGGED")
	if err := joined.Close(); err != nil {
		t.Fatal(err)
	}
}

func TestDropsThroughTheProxyBreakNoWrite(t *testing.T) {
	t.Parallel()
	withAndWithoutTrigger(t, fragile, "", func(p *pair, trigger bool) {
		p.expect("SELECT count(*) > 0 FROM pg_event_trigger", map[bool]string{true: "t", false: "f"}[trigger])
		p.ask("DROP TYPE kind CASCADE; UPDATE e SET v = 2", "DROP INDEX CONCURRENTLY i_id", "UPDATE i SET v = 2", keySwap)
		p.agree("SELECT * FROM t ORDER BY id")
	})
}

func TestAVirtualColumnBreaksNoWrite(t *testing.T) {
	t.Parallel()
	p := newPair(t, pgtest.Start(t, pgtest.Options{BinDir: pgtest.BinDir18(t)}), keyed+"ALTER TABLE t REPLICA IDENTITY FULL")
	p.write("ALTER TABLE t ADD next int GENERATED ALWAYS AS (id + 1) VIRTUAL; UPDATE t SET v = 'x'", "ALTER TABLE t REPLICA IDENTITY DEFAULT")
	p.agree("SELECT * FROM t ORDER BY id")
	p.write("ALTER TABLE t REPLICA IDENTITY FULL; DELETE FROM t WHERE id = 1")
	p.expect("SELECT id, next FROM t", "3 4")
}

func TestTheTriggerOutlastsItsInstallersRights(t *testing.T) {
	t.Parallel()
	p := preparePair(t, pgtest.Shared(t), keyed+`CREATE ROLE lent LOGIN REPLICATION; ALTER TABLE t OWNER TO lent;
		DO $$BEGIN EXECUTE format('GRANT CREATE ON DATABASE %I TO lent', current_database()); END$$`)
	p.upstream = strings.Replace(p.url, "postgres@", "lent@", 1)
	p.serve("")
	p.agree("SELECT * FROM t ORDER BY id")
	const owners = "SELECT DISTINCT proowner::regrole, nspowner::regrole FROM pg_event_trigger JOIN pg_proc p ON p.oid = evtfoid JOIN pg_namespace n ON n.oid = pronamespace"
	p.expect(owners, "")
	p.offline("ALTER ROLE lent SUPERUSER")
	at := p.offline("ALTER ROLE lent NOSUPERUSER; INSERT INTO t VALUES (4)", keySwap)
	p.expect(owners, "postgres postgres")
	p.expect(asOf("t", at[0]), "1; 3; 4")

	p.proxy.Stop(syscall.SIGTERM)
	p.write("ALTER ROLE lent SUPERUSER")
	p.serve("ddl_trigger = false")
	p.agree("SELECT * FROM t ORDER BY id")
	p.expect(owners, "")
}
