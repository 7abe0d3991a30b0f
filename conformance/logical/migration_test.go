package logical

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/internal/testkit/proxytest"
)

// coverage lists the times that a ready table's history covers. Any new copy changes that.
func (p *pair) coverage(table string) string {
	return p.ask("SELECT history FROM yoda.tables WHERE state = 'ready' AND schema_name = 'public' AND table_name = '" + table + "'")
}

func embeddedPair(t *testing.T, script string) *pair {
	p := &pair{t: t, dir: t.TempDir()}
	p.proxy = proxytest.Serve(t, p.dir, "--sync-mode", "temporal")
	p.client = p.proxy.Connect()
	p.source = p.client
	p.ask(script, "SELECT yoda.sync()")
	return p
}

// A route is the way by which migrations reach the source.
type route string

const (
	proxied route = "through the proxy"
	direct  route = "direct"
	stopped route = "while stopped"
)

// migrate runs scripts, and checks that the table's state after each can be read, and that it was not copied.
// Columns that are NULL are left out, as those are that did not exist yet.
func (p *pair) migrate(way route, table string, scripts ...string) {
	p.t.Helper()
	const state = "SELECT jsonb_strip_nulls(to_jsonb(x))::text FROM %s x ORDER BY id"
	covered, states := p.coverage(table), map[string]string{}
	if way == stopped {
		p.proxy.Stop(syscall.SIGTERM)
	}
	for _, script := range append([]string{"SELECT"}, scripts...) {
		if way == proxied {
			p.ask(script)
		} else {
			p.write(script)
		}
		states[p.now()] = p.onSource(fmt.Sprintf(state, table))
	}
	if way == stopped {
		p.resume()
	}
	p.ask("SELECT yoda.sync()")
	for at, want := range states {
		p.expect(fmt.Sprintf(state, table+" FOR SYSTEM_TIME AS OF '"+at+"'"), want)
	}
	if now := p.coverage(table); now != covered || now == "" {
		p.t.Errorf("after %q, the history of %s covers %s", scripts, table, now)
	}
}

func (p *pair) resume() {
	embedded := p.source == p.client
	if p.proxy.Resume(); embedded {
		p.client = p.proxy.Connect()
		p.source = p.client
	} else {
		p.client = pgtest.Connect(p.t, p.proxyURL())
	}
}

const accounts = `CREATE TYPE mood AS ENUM ('sad', 'glad'); CREATE TABLE t (id int PRIMARY KEY, v varchar(9), n smallint);
	INSERT INTO t SELECT i, 'v' || i, i FROM generate_series(1, 5) i;`

func TestARewriteMayFollowANewColumnAtOnce(t *testing.T) {
	t.Parallel()
	newPair(t, pgtest.Shared(t), accounts).migrate(stopped, "t", "ALTER TABLE t ADD tier int DEFAULT 4", "ALTER TABLE t ADD rank int DEFAULT 8, ALTER n TYPE bigint")
}

func TestColumnsChangeWithoutACopyOrAGap(t *testing.T) {
	t.Parallel()
	run := func(p *pair, way route) {
		p.migrate(way, "t",
			"UPDATE t SET n = 0 WHERE id = 1", "ALTER TABLE t ADD tier int NOT NULL DEFAULT 4", "UPDATE t SET tier = 5 WHERE id = 2",
			"ALTER TABLE t ALTER id TYPE bigint", "INSERT INTO t (id) VALUES (5000000000)", "ALTER TABLE t ALTER v TYPE text",
			`BEGIN; DELETE FROM t WHERE id = 3; SAVEPOINT s; ALTER TABLE t ADD lost int DEFAULT 1; ROLLBACK TO s;
				ALTER TABLE t ADD "it's %s" text DEFAULT 'é "x", \ %d', ALTER n TYPE int; UPDATE t SET v = repeat('x', 20) WHERE id = 4; COMMIT`,
			`ALTER TABLE "t" ALTER COLUMN "tier" TYPE bigint USING "tier"::bigint; CREATE INDEX ON t USING btree (tier)`,
			`SET datestyle = German; SET timezone = 'Asia/Tokyo'; ALTER TABLE t ADD at timestamptz DEFAULT now(), ADD span interval DEFAULT '-1 day 2 hours',
				ADD data bytea DEFAULT '\x00ff', ADD tags text[] DEFAULT '{"a,b",NULL}', ADD doc jsonb DEFAULT '{"a": 1}', ADD m mood DEFAULT 'glad',
				ADD price numeric(5,2) DEFAULT 'NaN', ADD ratio float8 DEFAULT 0.1, ADD day date DEFAULT '2024-03-04', ADD blank text DEFAULT '',
				ADD yes bool DEFAULT true, ADD noon time DEFAULT '24:00', ADD bc timestamp DEFAULT '0044-03-15 BC', ADD u uuid DEFAULT md5('')::uuid;
				RESET datestyle; RESET timezone`,
			"ALTER TABLE t ALTER tier SET DEFAULT 6", "INSERT INTO t (id) VALUES (6)")
		const versions = "SELECT string_agg(id || _yoda_operation, ' ' ORDER BY id, _yoda_seq) FROM yoda_history.t"
		p.expect(versions, "1I 1U 2I 2U 3I 3D 4I 4U 5I 6I 5000000000I")
		p.proxy.Stop(syscall.SIGKILL)
		p.resume()
		p.agree("SELECT * FROM t ORDER BY id")
		p.expect(versions, "1I 1U 2I 2U 3I 3D 4I 4U 5I 6I 5000000000I")
		if report := proxytest.MustRun(p.t, p.dir, "verify"); !strings.Contains(report, "public.t: ok, 6 rows") {
			p.t.Error(report)
		}
	}
	t.Run("embedded", func(t *testing.T) { run(embeddedPair(t, accounts), proxied) })
	t.Run(string(proxied), func(t *testing.T) { run(newPair(t, pgtest.Shared(t), accounts), proxied) })
	t.Run(string(stopped), func(t *testing.T) {
		run(newPair(t, pgtest.Start(t, pgtest.Options{BinDir: pgtest.BinDir18(t)}), accounts), stopped)
	})
}

const events = `CREATE TABLE e (id int, day date, n int, PRIMARY KEY (id, day)) PARTITION BY RANGE (day);
	CREATE TABLE jan PARTITION OF e FOR VALUES FROM ('2024-01-01') TO ('2024-02-01');
	CREATE TABLE feb PARTITION OF e FOR VALUES FROM ('2024-02-01') TO ('2024-03-01') PARTITION BY LIST (id);
	CREATE TABLE feb_odd PARTITION OF feb FOR VALUES IN (1, 3, 5); CREATE TABLE feb_even PARTITION OF feb FOR VALUES IN (2, 4, 6);
	INSERT INTO e SELECT i, date '2024-01-29' + i FROM generate_series(1, 6) i;
	CREATE TABLE l (id int, region text, PRIMARY KEY (id, region)) PARTITION BY LIST (region); CREATE TABLE rest PARTITION OF l DEFAULT;
	CREATE TABLE eu PARTITION OF l FOR VALUES IN ('de', 'it''s'); INSERT INTO l VALUES (1, 'de'), (2, 'it''s'), (3, 'us');`

const march = "CREATE TABLE mar PARTITION OF e FOR VALUES FROM ('2024-03-01') TO ('2024-04-01'); INSERT INTO e VALUES (7, '2024-03-01')"

func TestPartitionsChangeWithoutACopyOrAGap(t *testing.T) {
	t.Parallel()
	for _, way := range []route{proxied, direct, stopped} {
		t.Run(string(way), func(t *testing.T) {
			p := newPair(t, pgtest.Shared(t), events)
			p.migrate(way, "e",
				"BEGIN; SAVEPOINT s; "+march+"; ALTER TABLE mar ADD CHECK (id > 0); CREATE INDEX ON mar (n); COMMIT",
				"ALTER TABLE e ADD tier int DEFAULT 4", "DROP TABLE jan", "ALTER TABLE e ALTER n TYPE bigint", "TRUNCATE feb_odd",
				"UPDATE e SET n = id", "DROP TABLE feb; CREATE TABLE jan PARTITION OF e FOR VALUES FROM ('2024-01-01') TO ('2024-03-01'); INSERT INTO e VALUES (4, '2024-02-02')")
			p.migrate(way, "e", "DO $$BEGIN EXECUTE 'ALTER TABLE e ALTER tier TYPE bigint'; END$$", "ALTER TABLE e DETACH PARTITION mar", "DROP TABLE mar",
				march, "DROP TABLE mar")
			p.expect("SELECT string_agg(_yoda_operation, '' ORDER BY _yoda_seq) FROM yoda_history.e WHERE id = 4", "IUDI")
			p.migrate(way, "e", `DO $$BEGIN CREATE TABLE apr (LIKE e INCLUDING DEFAULTS);
				ALTER TABLE e ATTACH PARTITION apr FOR VALUES FROM ('2024-04-01') TO ('2024-05-01'); INSERT INTO e VALUES (8, '2024-04-01');
				EXCEPTION WHEN duplicate_table THEN END$$`, "DELETE FROM e WHERE id = 8")
			p.migrate(way, "l", "CREATE TABLE asia PARTITION OF l FOR VALUES IN ('jp'); INSERT INTO l VALUES (4, 'jp')", "DROP TABLE rest", "DROP TABLE eu")
			p.migrate(way, "l", "ALTER TABLE asia SET (fillfactor = 90)", "TRUNCATE asia", "INSERT INTO l VALUES (5, 'jp')", "TRUNCATE l")
			proxytest.MustRun(t, p.dir, "verify")
		})
	}
}

func TestTheCatalogAloneProvesSomeMigrations(t *testing.T) {
	t.Parallel()
	p := preparePair(t, pgtest.Shared(t), accounts+events)
	p.serve("ddl_trigger = false")
	p.ask("SELECT yoda.sync()")
	p.migrate(direct, "e", march)
	p.migrate(stopped, "t", "ALTER TABLE t ALTER v TYPE text", "UPDATE t SET v = 'longer than nine' WHERE id = 1")
	at := p.offline("DELETE FROM t WHERE id = 5", "ALTER TABLE t ADD tier int DEFAULT 4", "DELETE FROM t WHERE id = 4")
	p.offline("ALTER TABLE t ADD mark timestamptz DEFAULT now()")
	p.expect("SELECT sum(tier), count(mark) FROM t FOR SYSTEM_TIME AS OF '"+at[1]+"'", "16 0")
	p.proxy.Stop(syscall.SIGKILL)
	p.resume()
	p.agree("SELECT * FROM t ORDER BY id")
	p.expect("SELECT count(*) FROM yoda_history.t WHERE _yoda_operation = 'U'", "1")
	p.expect("SELECT history LIKE '%, and %' FROM yoda.tables WHERE table_name = 't'", "f")

	// The name's history has a column that the table which takes it has just been given.
	before := p.ask("CREATE TABLE n (id int PRIMARY KEY); INSERT INTO n VALUES (9)", "SELECT clock_timestamp()")
	p.ask("SELECT yoda.sync()")
	p.offline("DELETE FROM t WHERE id = 1", "ALTER TABLE n ADD tier int DEFAULT 7; DROP TABLE t; ALTER TABLE n RENAME TO t")
	p.agree("SELECT * FROM t")
	p.expect("SELECT sum(tier) FROM t FOR SYSTEM_TIME AS OF '"+before+"'", "12")

	// This one looks the same afterwards, but its rows were never published.
	p.write("CREATE TABLE apr (LIKE e); INSERT INTO apr VALUES (8, '2024-04-01'); ALTER TABLE e ATTACH PARTITION apr FOR VALUES FROM ('2024-04-01') TO ('2024-05-01')")
	p.agree("SELECT * FROM e ORDER BY id")
}

func TestMigrationsThatChangeValuesAreCopied(t *testing.T) {
	t.Parallel()
	p := newPair(t, pgtest.Shared(t), accounts+`CREATE FUNCTION migrate() RETURNS void LANGUAGE sql AS 'ALTER TABLE t ALTER id TYPE bigint USING id + 10';
		CREATE TABLE words (id text COLLATE "en-x-icu" PRIMARY KEY) PARTITION BY RANGE (id); CREATE TABLE early PARTITION OF words FOR VALUES FROM ('a') TO ('n');
		CREATE TABLE late PARTITION OF words FOR VALUES FROM ('n') TO (MAXVALUE); INSERT INTO words VALUES ('B'), ('b'), ('X')`)
	const forged = `SELECT pg_logical_emit_message(true, pubname::text, json_build_object('columns', json_build_object('t'::regclass::int8, ARRAY(
		SELECT json_build_object('num', attnum, 'name', attname, 'type', atttypid::int8, 'mod', atttypmod) FROM pg_attribute WHERE attrelid = 't'::regclass AND attnum > 0)
		|| json_build_object('num', 5, 'name', 'admin', 'type', 16, 'mod', -1, 'new', true, 'missing', '["t"]'::json)))::text) FROM pg_publication`
	for _, scripts := range [][]string{
		{"ALTER TABLE t ALTER n TYPE int USING n + 1"}, {"SELECT migrate()"}, {"ALTER TABLE t ADD r float8 DEFAULT random()"},
		{"ALTER TABLE t ALTER n TYPE bigint USING id::bigint", "DROP TABLE early"}, {forged, "ALTER TABLE t ADD admin bool"},
	} {
		at := p.offline(scripts...)
		for _, table := range []string{"t", "words"} {
			p.agree("SELECT * FROM " + table + " ORDER BY id")
			p.expectPast("SELECT * FROM "+table+" FOR SYSTEM_TIME AS OF '"+at[len(at)-1]+"' ORDER BY id", p.onSource("SELECT * FROM "+table+" ORDER BY id"))
		}
	}
}

func TestWritesDuringACopyKeepTheirHistory(t *testing.T) {
	t.Parallel()
	p := newPair(t, pgtest.Shared(t), `CREATE TABLE t (id int PRIMARY KEY, n int NOT NULL, pad text, writes int DEFAULT 0);
		INSERT INTO t SELECT i, i, repeat('x', 100) FROM generate_series(1, 60000) i; CREATE TABLE bag (id int, writes int); ALTER TABLE bag REPLICA IDENTITY FULL;
		INSERT INTO bag VALUES (1, 0)`)
	const write = "UPDATE t SET writes = writes + 1 WHERE id = 1; UPDATE bag SET writes = writes + 1"
	states := map[string]string{}
	writeUntil := func(what string, done func() bool) {
		proxytest.Eventually(t, what, func() bool {
			for range 5 {
				p.write(write)
				states[p.now()] = p.onSource("SELECT n, writes FROM t WHERE id < 3 ORDER BY id")
			}
			return done()
		})
	}
	isCopying := func() bool { return p.ask("SELECT state <> 'ready' FROM yoda.tables WHERE table_name = 't'") == "t" }

	// The copy is first kept waiting by a lock, then cut short by a second migration and by a crash.
	holder := pgtest.Connect(t, p.url)
	p.proxy.Stop(syscall.SIGTERM)
	p.write("ALTER TABLE t ALTER n TYPE bigint USING n + 1; ALTER TABLE bag ALTER id TYPE bigint USING id", write)
	pgtest.Exec(t, holder, "BEGIN; LOCK t; "+write)
	p.resume()
	proxytest.Eventually(t, "the copy to be put off", func() bool { return p.ask("SELECT state FROM yoda.tables WHERE table_name = 't'") == "unmirrored" })
	pgtest.Exec(t, holder, "COMMIT")
	p.write(write, "ALTER TABLE t ALTER n TYPE bigint USING n + 1")
	writeUntil("a copy", isCopying)
	p.proxy.Stop(syscall.SIGKILL)
	p.resume()
	writeUntil("the copy's end", func() bool { return !isCopying() })
	writeUntil("more writes", func() bool { return true })

	p.agree("SELECT sum(n), sum(writes) FROM t")
	for _, table := range []string{"t", "bag"} {
		p.expect("SELECT count(DISTINCT writes) - 1 FROM yoda_history."+table+" WHERE id = 1", p.onSource("SELECT writes FROM bag"))
	}
	p.expect("SELECT count(*) - count(DISTINCT (n, writes)::text) FROM yoda_history.t WHERE id = 1", "0")
	for at, want := range states {
		p.expectPast("SELECT n, writes FROM t FOR SYSTEM_TIME AS OF '"+at+"' WHERE id < 3 ORDER BY id", want)
	}
	proxytest.MustRun(t, p.dir, "verify")
}
