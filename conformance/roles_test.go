package conformance

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/internal/testkit/proxytest"
)

func roleURL(server *proxytest.Server, credentials, database string) string {
	return fmt.Sprintf("postgres://%s@127.0.0.1:%d/%s", credentials, server.Port, database)
}

func TestRolesLogIn(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	server := proxytest.Serve(t, dir)
	travel(t, roleURL(server, "founder", "shop")).rows(`CREATE TABLE t (a int); CREATE USER ann PASSWORD 'hers' CONNECTION LIMIT 1; CREATE USER ben; CREATE ROLE team;
		CREATE USER late PASSWORD 'x' VALID UNTIL '2001-01-01'; ALTER ROLE ann SET search_path = mine; GRANT SELECT ON t TO ann;
		ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON t USING (a = 1); INSERT INTO t VALUES (1), (2)`)
	server.Stop(syscall.SIGKILL)
	server.Resume()

	expectRefusal(t, roleURL(server, "ann:wrong", "shop"), "28P01")
	expectRefusal(t, roleURL(server, "late:x", "shop"), "28P01")
	expectRefusal(t, roleURL(server, "team", "shop"), "28000")
	expectRefusal(t, roleURL(server, "ben", "shop?role=ann"), "42501")
	owner, ann, ben := travel(t, roleURL(server, "someone", "shop")), travel(t, roleURL(server, "ann:hers", "shop")), travel(t, roleURL(server, "ben", "shop"))
	expectRefusal(t, roleURL(server, "ann:hers", "shop"), "53300")
	ann.gives("[[1 mine]]", "SELECT a, current_setting('search_path') FROM public.t")
	owner.gives("[[2 someone]]", "SELECT count(*), (SELECT tableowner FROM pg_tables WHERE tablename = 't') FROM t")
	for _, sql := range []string{
		"TABLE t", "COPY t TO STDOUT", "COPY t FROM STDIN", "SELECT 1; LOCK t", "SET SESSION AUTHORIZATION postgres", "CREATE DATABASE his",
		fmt.Sprintf("SELECT pg_terminate_backend(%d)", ann.conn.PID()), fmt.Sprintf("SELECT pg_cancel_backend(%d)", owner.conn.PID()),
	} {
		ben.fails("42501", "%s", sql)
	}
	owner.rows("GRANT INSERT ON t TO ann; REVOKE CONNECT ON DATABASE shop FROM PUBLIC")
	ann.fails("0A000", "COPY public.t FROM STDIN")
	expectRefusal(t, roleURL(server, "ben", "shop"), "42501")

	// A connection must not become the owner's by outliving its role's name.
	owner.rows("ALTER ROLE ann RENAME TO anna; DROP ROLE ben; CREATE ROLE ben SUPERUSER")
	ann.gives("[[anna 1]]", "SELECT current_user, count(*) FROM public.t")
	ben.fails("42501", "SET ROLE ben; TABLE t")
	expectRefusal(t, roleURL(server, "ann:hers", "shop"), "28000")
	creator := travel(t, roleURL(server, "anyone", "shop"))
	owner.rows("CREATE ROLE anyone")
	creator.fails("42501", "SET ROLE anyone")
	if log := server.Log(); strings.Contains(log, "hers") || strings.Contains(log, "SCRAM") {
		t.Errorf("the log has a secret:\n%s", log)
	}
}

func TestConfiguredUsersTakeTheirRoles(t *testing.T) {
	t.Parallel()
	server := proxytest.Serve(t, proxytest.WriteConfig(t, userEntry(t, "admin", "")+userEntry(t, "app", "")+userEntry(t, "clerk", "history = false")), "--sync-mode", "temporal")
	admin, clerk := travel(t, loginURL(server, "admin")), travel(t, loginURL(server, "clerk"))
	admin.define("CREATE TABLE t (a int PRIMARY KEY); CREATE ROLE app LOGIN; CREATE USER bi PASSWORD 'bi-secret'; CREATE USER keyless; GRANT SELECT ON t TO bi")
	travel(t, loginURL(server, "app")).fails("42501", "TABLE t")
	travel(t, loginURL(server, "bi")).gives("[]", "TABLE t")
	expectRefusal(t, loginURL(server, "keyless"), "28P01")
	admin.gives("[[bi]]", "SET LOCAL ROLE bi; SELECT current_user")
	admin.fails("42501", "SET ROLE app")
	admin.fails("55006", "DROP ROLE app")
	admin.fails("55006", "ALTER ROLE app RENAME TO other")
	admin.fails("0A000", "REVOKE SELECT ON t FROM clerk")
	admin.fails("0A000", "CREATE POLICY p ON t TO clerk USING (false)")
	admin.fails("0A000", "ALTER TABLE t ENABLE ROW LEVEL SECURITY")
	for _, object := range []string{"FUNCTION pg_sleep(float8)", "FUNCTION yoda.diff", "pg_class", "SCHEMA yoda", "LANGUAGE plpgsql"} {
		admin.fails("0A000", "REVOKE ALL ON %s FROM bi", object)
	}
	clerk.gives("[]", "TABLE t")
	clerk.gives("[[0]]", "SELECT count(rolpassword) FROM pg_authid")
	for _, sql := range []string{"CREATE USER mine PASSWORD 'x'", "ALTER ROLE bi PASSWORD 'x'", "SET ROLE bi; TABLE yoda_history.t", "CREATE TABLE past AS SELECT a FROM yoda_history.t"} {
		clerk.fails("42501", "%s", sql)
	}
}

func TestUsersOfFormatOneKeepTheirRights(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	runTar(t, "-xzf", samplePath(1), "-C", dir)
	writePrivate(t, filepath.Join(dir, "htap.toml"), []byte(sampleConfig+userEntry(t, "admin", "")+userEntry(t, "app", "")+userEntry(t, "viewer", "read_only = true\nhistory = false")))
	server := proxytest.Serve(t, dir)
	login := func(user string) traveller {
		return travel(t, strings.Replace(loginURL(server, user), "/shop", "/postgres", 1))
	}
	keepRights := func() {
		t.Helper()
		app, viewer := login("app"), login("viewer")
		app.gives("[[1]]", "UPDATE people SET age = 31 WHERE id = 1 RETURNING id")
		app.rows("ALTER TABLE shop.orders ADD x int; ALTER TABLE shop.orders DROP x")
		app.gives("[[t]]", "SELECT count(*) > 0 FROM yoda_history.gone")
		viewer.gives("[[Ann]]", "SELECT name FROM spending")
		viewer.fails("25006", "DELETE FROM people")
		viewer.fails("42501", "TABLE yoda_history.people")
	}
	keepRights()
	login("admin").rows("CREATE USER bi PASSWORD 'bi-secret'; GRANT SELECT ON spending, followed TO bi")
	server.Stop(syscall.SIGTERM)
	server.Resume()
	keepRights()
	bi := login("bi")
	bi.gives("[[Ann first]]", "SELECT name, note FROM spending, followed")
	for _, table := range []string{"people", "shop.orders", "yoda_history.people", "yoda_history.gone"} {
		bi.fails("42501", "TABLE %s", table)
	}
}

func TestASnapshotDoesNotKeepRights(t *testing.T) {
	t.Parallel()
	withHistory(t, func(t *testing.T, url string) {
		admin := travel(t, url)
		admin.define(`CREATE USER lingerer; CREATE ROLE lingerers ROLE lingerer; CREATE TABLE t (a int PRIMARY KEY); INSERT INTO t VALUES (1), (2)`)
		c := travel(t, strings.Replace(url, "postgres@", "lingerer@", 1))
		for _, revoke := range []string{"REVOKE SELECT ON t FROM lingerers", "REVOKE lingerers FROM lingerer"} {
			for _, sql := range []string{"TABLE t", "TABLE yoda_history.t", "SELECT * FROM yoda.diff('t', now(), now())"} {
				admin.rows("GRANT SELECT ON t TO lingerers; GRANT lingerers TO lingerer")
				c.rows("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM pg_class")
				admin.rows("%s", revoke)
				c.fails("42501", "%s", sql)
				c.rows("ROLLBACK")
			}
		}
	})
}

func TestThePastGivesNoFormerRights(t *testing.T) {
	t.Parallel()
	server := proxytest.Serve(t, t.TempDir(), "--sync-mode", "temporal")
	owner := travel(t, server.URL("postgres"))
	owner.define(`CREATE USER leaver; CREATE TABLE seat (who name PRIMARY KEY, team int); CREATE TABLE plan (id int PRIMARY KEY, team int);
		CREATE FUNCTION team() RETURNS int STABLE SECURITY DEFINER LANGUAGE sql AS 'SELECT team FROM seat WHERE who = session_user';
		CREATE FUNCTION plans() RETURNS SETOF plan STABLE SECURITY DEFINER LANGUAGE sql AS 'SELECT * FROM plan WHERE team = team()';
		ALTER TABLE plan ENABLE ROW LEVEL SECURITY; CREATE POLICY own ON plan USING (team = team()); GRANT SELECT ON plan TO leaver`)
	owner.rows("INSERT INTO seat VALUES ('leaver', 1); INSERT INTO plan VALUES (1, 1), (2, 2)")
	then := owner.now()
	owner.rows("UPDATE seat SET team = 2")
	leaver := travel(t, roleURL(server, "leaver", "postgres"))
	leaver.gives("[[2]]", "SELECT id FROM plans()")
	leaver.rows("SET yoda.as_of = %s", then)
	leaver.gives("[[2]]", "SELECT id FROM plan")
	leaver.gives("[[2]]", "SELECT key ->> 'id' FROM yoda.changes(0)")
	leaver.fails("0A000", "SELECT id FROM plans()")
	leaver.fails("42501", "TABLE seat")
}

func TestRolesAreSharedByDatabases(t *testing.T) {
	t.Parallel()
	server := proxytest.Serve(t, t.TempDir())
	first := travel(t, roleURL(server, "postgres", "shop"))
	first.rows("CREATE USER maker CREATEDB")
	maker := travel(t, roleURL(server, "maker", "shop"))
	maker.fails("42501", "CREATE DATABASE stolen TEMPLATE shop")
	maker.rows("CREATE DATABASE second")
	first.rows("ALTER DATABASE second SET timezone = 'Asia/Tokyo'")
	travel(t, roleURL(server, "maker", "second")).gives("[[Asia/Tokyo]]", "CREATE TABLE t (a int); SHOW timezone")
	second := travel(t, roleURL(server, "postgres", "second"))
	second.rows("BEGIN; CREATE ROLE brief; GRANT SELECT ON t TO brief; ROLLBACK")
	second.rows("BEGIN; CREATE USER reader; GRANT SELECT ON t TO reader; COMMIT")
	first.gives("[[maker] [reader]]", "SELECT rolname FROM pg_roles WHERE oid >= 16384 ORDER BY 1")
	first.fails("2BP01", "DROP ROLE reader")
	reader := travel(t, roleURL(server, "reader", "second"))
	reader.gives("[]", "TABLE t")
	reader.fails("42501", "DELETE FROM t")
	first.rows("GRANT maker TO reader")
	reader.rows("DELETE FROM t")
	first.rows("REVOKE maker FROM reader")
	travel(t, roleURL(server, "reader", "shop")).fails("42501", "DROP DATABASE second WITH (FORCE)")
	maker.rows("DROP DATABASE second WITH (FORCE)")
	first.rows("DROP ROLE reader, maker")
}

const tenants = `CREATE USER app; CREATE USER auditor; CREATE USER stranger; GRANT CREATE ON SCHEMA public TO stranger;
	CREATE FUNCTION tenant() RETURNS int STABLE LANGUAGE plpgsql AS $$BEGIN RETURN current_setting('app.tenant'); END$$;
	CREATE TABLE doc (id int PRIMARY KEY, tenant int, body text UNIQUE, CHECK (id > 0));
	ALTER TABLE doc ENABLE ROW LEVEL SECURITY; GRANT ALL ON doc TO app; GRANT SELECT (id) ON doc TO auditor;
	CREATE POLICY own ON doc TO app USING (tenant = tenant()); CREATE POLICY every ON doc TO auditor USING (true)`

func TestRightsHoldOnHistory(t *testing.T) {
	t.Parallel()
	server := proxytest.Serve(t, t.TempDir(), "--sync-mode", "temporal")
	owner := travel(t, server.URL("postgres"))
	owner.define(tenants)
	app, auditor, stranger := travel(t, roleURL(server, "app", "postgres?app.tenant=1")), travel(t, roleURL(server, "auditor", "postgres")), travel(t, roleURL(server, "stranger", "postgres"))
	empty := owner.now()
	owner.rows("INSERT INTO doc VALUES (1, 1, '1'), (2, 2, 'secret')")
	filled := owner.now()
	owner.rows("UPDATE doc SET body = 'hidden' WHERE id = 2")
	app.rows("UPDATE doc SET body = '2'")
	var txns []string
	for _, row := range pgtest.Exec(t, owner.conn, "SELECT DISTINCT _yoda_txn FROM doc FOR SYSTEM_TIME ALL ORDER BY 1") {
		txns = append(txns, row[0])
	}

	for sql, want := range map[string]string{
		"SELECT body FROM yoda_history.doc WHERE body::int > 0 ORDER BY 1":                                "[[1] [2]]",
		"SELECT body FROM doc FOR SYSTEM_TIME AS OF " + filled:                                            "[[1]]",
		"SET LOCAL yoda.as_of = " + filled + "; SELECT body FROM doc":                                     "[[1]]",
		"SELECT after ->> 'body' FROM yoda.diff('doc', " + empty + ", now())":                             "[[2]]",
		"CREATE TEMP TABLE c ON COMMIT DROP AS SELECT body FROM yoda_history.doc; SELECT count(*) FROM c": "[[2]]",
	} {
		for range 3 { // The statement is then cached, bound, for all users.
			owner.rows("%s", strings.Replace(sql, "body::int > 0", "true", 1))
		}
		app.gives(want, "%s", sql)
		auditor.fails("42501", "%s", sql)
		stranger.fails("42501", "%s", sql)
	}
	app.gives("[[1] [2]]", "SELECT after ->> 'body' FROM yoda.changes(0)")
	app.gives(fmt.Sprintf("[[%s] [%s]]", txns[0], txns[2]), "SELECT txn FROM yoda.transactions ORDER BY 1")
	auditor.gives(`[[{"id": 1}] [{"id": 2}]]`, "SELECT DISTINCT after FROM yoda.changes(0) ORDER BY 1")
	auditor.gives("[[4]]", "SELECT count(id) FROM yoda_history.doc")
	stranger.gives("[[0]]", "SELECT count(*) FROM yoda.changes(0)")
	stranger.gives("[[0]]", "SELECT count(*) FROM yoda.transactions")

	app.fails("42501", "SELECT * FROM yoda.undo(%s)", txns[0])
	app.fails("22023", "SELECT * FROM yoda.undo(%s)", txns[1])
	auditor.fails("42501", "SELECT * FROM yoda.undo(%s)", txns[2])
	app.gives("[[doc 0 1 0]]", "SELECT * FROM yoda.undo(%s)", txns[2])
	app.gives("[[0 0 1]]", "SELECT * FROM yoda.restore('doc', %s)", empty)
	owner.gives("[[hidden]]", "SELECT body FROM doc")
	for _, c := range []traveller{app, auditor, stranger} {
		c.fails("42501", `SELECT yoda.forget('doc', '{"id": 2}')`)
	}

	// A dropped table's past is its owner's, and nobody gets it by taking its name.
	owner.define("DROP TABLE doc")
	app.fails("42501", "TABLE yoda_history.doc")
	app.gives("[[0]]", "SELECT count(*) FROM yoda.changes(0)")
	stranger.define("CREATE TABLE doc (id int PRIMARY KEY, tenant int, body text); INSERT INTO doc VALUES (7, 7, 'mine')")
	stranger.gives("[[mine]]", "SELECT body FROM yoda_history.doc")
	stranger.define("DROP TABLE doc")
	stranger.gives("[[mine]]", "SELECT DISTINCT body FROM yoda_history.doc")
}

func TestARefreshLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	owner := travel(t, proxytest.Serve(t, t.TempDir()).URL("postgres"))
	owner.rows(`CREATE ROLE maker; GRANT CREATE ON SCHEMA public TO maker; SET ROLE maker;
		CREATE FUNCTION f() RETURNS name LANGUAGE plpgsql AS $$BEGIN PERFORM set_config('search_path', 'trap', false); RETURN current_user; END$$;
		CREATE MATERIALIZED VIEW v AS SELECT f() WITH NO DATA; RESET ROLE; REFRESH MATERIALIZED VIEW v`)
	owner.gives(`[[maker "$user", public]]`, "SELECT f, current_setting('search_path') FROM v")
	owner.rows("CREATE TABLE t (a int); GRANT ALL ON t TO maker; CREATE OR REPLACE FUNCTION f() RETURNS name LANGUAGE sql AS 'INSERT INTO t VALUES (1) RETURNING user'")
	owner.fails("0A000", "REFRESH MATERIALIZED VIEW v")
}

func TestErrorsAndSummariesKeepRowsHidden(t *testing.T) {
	t.Parallel()
	server := proxytest.Serve(t, t.TempDir())
	owner := travel(t, server.URL("postgres"))
	owner.define(tenants + `; ALTER POLICY own ON doc USING (tenant = current_setting('app.tenant')::int); GRANT UPDATE (id) ON doc TO auditor;
		INSERT INTO doc SELECT n, n % 3, 'secret' || n FROM generate_series(1, 30000) n`)
	_, err := travel(t, roleURL(server, "auditor", "postgres")).conn.Exec(t.Context(), "UPDATE doc SET id = 0 WHERE id = 1").ReadAll()
	if failure, failed := errors.AsType[*pgconn.PgError](err); !failed || failure.Code != "23514" || failure.Detail != "" {
		t.Errorf("a failed check gave %#v", err)
	}
	app := travel(t, roleURL(server, "app", "postgres?app.tenant=1"))
	const report = "SELECT tenant, count(*) FROM doc GROUP BY 1 ORDER BY 1"
	owner.rows("SET yoda.route = olap")
	app.rows("SET yoda.route = olap")
	for round := range 12 {
		owner.gives("[[0 10000] [1 10000] [2 10000]]", report)
		app.gives(fmt.Sprintf("[[%d 10000]]", round%3), "SET app.tenant = %d; %s", round%3, report)
		owner.rows("SELECT yoda.sync()")
	}
	var copied strings.Builder
	_, err = app.conn.CopyTo(t.Context(), &copied, "COPY doc (tenant) TO STDOUT")
	must(t, err)
	expect(t, "COPY", copied.String(), strings.Repeat("2\n", 10000))
	owner.rows("REVOKE ALL ON doc FROM app")
	app.fails("42501", report)
}

func TestDumpsHaveTheRights(t *testing.T) {
	t.Parallel()
	judge, dir := pgtest.Start(t, pgtest.Options{}).URL("postgres"), t.TempDir()
	runScript(t, judge, "testdata/tenants.sql")
	dump, roles := filepath.Join(dir, "dump.sql"), filepath.Join(dir, "roles.sql")
	runTool(t, "pg_dump", "-f", dump, judge)
	// The first superuser is there already, as it is on any server.
	writePrivate(t, roles, []byte(strings.Replace(runTool(t, "pg_dumpall", "--roles-only", "-d", judge), "CREATE ROLE postgres;", "", 1)))

	server := proxytest.Serve(t, t.TempDir())
	runScript(t, server.URL("postgres"), roles)
	runScript(t, server.URL("postgres"), dump)
	server.Stop(syscall.SIGKILL)
	server.Resume()
	// The order of some lists follows that of their making, so Postgres must have loaded the dump too.
	judge = pgtest.Start(t, pgtest.Options{}).URL("postgres")
	runScript(t, judge, roles)
	runScript(t, judge, dump)
	var outputs []string
	for _, url := range []string{judge, server.URL("postgres")} {
		output := runTool(t, "pg_dump", "--schema-only", url) +
			runTool(t, "psql", "-X", "-c", `\du`, "-c", `\dp app.[^p]*`, "-c", `\ddp`, "-c", `\dn+ (app|private|public)`, "-c", `\d app.notes`, url) +
			runTool(t, "psql", "-X", "-v", "ON_ERROR_STOP=1", "-c", "SET ROLE member; SET app.person = 1", "-c", "INSERT INTO notes (team, body) VALUES (1, 'new') RETURNING *",
				"-c", "TABLE notes ORDER BY id", "-c", "TABLE totals", strings.Replace(url, "postgres@", "gateway:gate@", 1))
		// psql asks for the privileges of this table's columns in no order.
		people := strings.FieldsFunc(runTool(t, "psql", "-XA", "-c", `\dp app.people*`, url), func(r rune) bool { return r == '|' || r == '\n' })
		output += strings.Join(slices.Sorted(slices.Values(people)), "\n")
		output = strings.ReplaceAll(output, "::int;", "::integer;") // A RETURN body is spelled by the parser's own printer.
		outputs = append(outputs, regexp.MustCompile(`(?m)^(-- Dumped|\\(un)?restrict).*$`).ReplaceAllString(output, ""))
	}
	expect(t, "what pg_dump and psql show", outputs[1], outputs[0])

	// Without its roles it loads too, but a name that it meant to restrict must not get in as the owner.
	bare := proxytest.Serve(t, t.TempDir())
	runScript(t, bare.URL("postgres"), dump)
	travel(t, roleURL(bare, "anyone", "postgres")).gives("[[3]]", "SELECT count(*) FROM app.notes")
	expectRefusal(t, roleURL(bare, "member", "postgres"), "28000")
}
