package proxy

import (
	"fmt"
	"strings"
	"testing"
)

const ticketSchema = `CREATE EXTENSION citext; CREATE ROLE %[1]s LOGIN;
	CREATE TABLE tickets (code text PRIMARY KEY, tenant int NOT NULL, owner citext, origin inet, words tsvector, note text COLLATE "C", opened date);
	INSERT INTO tickets SELECT code, 1 + n %% 2, (ARRAY['Ann', 'bob'])[1 + n %% 2], ('10.' || n %% 2 || '.0.1')::inet, 'a b', CASE n %% 2 WHEN 0 THEN 'Z' ELSE 'a' END,
		date '2024-01-01' + 36500 * (n::int %% 2) FROM unnest('{a,B,c,D,e,F,g,H}'::text[]) WITH ORDINALITY u (code, n);
	CREATE TABLE seats (who text PRIMARY KEY, tenant int); INSERT INTO seats VALUES ('%[1]s', 1);
	CREATE FUNCTION tenant() RETURNS int LANGUAGE sql STABLE RETURN current_setting('app.tenant')::int;
	CREATE FUNCTION "My seat"() RETURNS int LANGUAGE plpgsql STABLE SECURITY DEFINER AS 'BEGIN RETURN (SELECT tenant FROM seats WHERE who = session_user); END';
	ALTER TABLE tickets ENABLE ROW LEVEL SECURITY; CREATE POLICY own ON tickets USING (tenant = tenant());
	GRANT ALL ON tickets, seats TO %[1]s`

func TestEveryFormOfThePastFollowsPolicies(t *testing.T) {
	onBothStores(t, fmt.Sprintf(ticketSchema, "past_reader"), checkEveryFormOfThePast)
}

func checkEveryFormOfThePast(t *testing.T, s *sidecar) {
	admin, judge, c := s.upstream(), connect(t, asUser(s.direct, "past_reader")), connect(t, asUser(s.proxied, "past_reader"))
	judge.exec("SET app.tenant = 1")
	c.exec("SET app.tenant = 1")
	admin.exec("CREATE TABLE earlier AS TABLE tickets; ALTER TABLE earlier ALTER code SET NOT NULL, ENABLE ROW LEVEL SECURITY; CREATE POLICY own ON earlier USING (false); GRANT SELECT ON earlier TO past_reader")
	before := "'" + admin.exec("SELECT clock_timestamp()") + "'"
	admin.exec(`UPDATE tickets SET words = 'c' WHERE code IN ('a', 'B'); DELETE FROM tickets WHERE code IN ('c', 'D');
		INSERT INTO tickets SELECT code || '2', tenant, owner, origin, words, note, opened FROM tickets WHERE code IN ('e', 'F');
		UPDATE tickets t SET (tenant, owner, origin, note, opened) = (o.tenant, o.owner, o.origin, o.note, o.opened)
		FROM earlier o WHERE (t.code, o.code) IN (('g', 'H'), ('H', 'g'))`)
	for _, condition := range []string{
		"tenant = tenant()", "tenant IN (SELECT tenant FROM seats WHERE who = current_user)", "owner = 'ANN'", "origin << '10.0.0.0/16'",
		"note < 'a' AND words IS NOT NULL", "opened < current_date", `tenant = (SELECT "My seat"())`,
	} {
		admin.exec(fmt.Sprintf("ALTER POLICY own ON tickets USING (%s); ALTER POLICY own ON earlier USING (%[1]s)", condition))
		want := judge.exec(`SELECT CASE WHEN e.code IS NULL THEN 'I' WHEN t.code IS NULL THEN 'D' ELSE 'U' END, code, e.words, t.words
			FROM earlier e FULL JOIN tickets t USING (code) WHERE e::text IS DISTINCT FROM t::text ORDER BY code COLLATE "C"`)
		if strings.Count(want, "|")/3 != 5 {
			t.Fatalf("under %s, Postgres shows these changes: %s", condition, want)
		}
		c.gives("SELECT change, key ->> 'code', before ->> 'words', after ->> 'words' FROM yoda.diff('tickets', "+before+", now())", want)
		then := judge.exec("SELECT code FROM earlier ORDER BY code")
		for _, source := range []string{
			"tickets FOR SYSTEM_TIME AS OF " + before, "tickets FOR SYSTEM_TIME BETWEEN " + before + " AND " + before,
			"tickets FOR SYSTEM_TIME FROM " + before + " TO timestamptz " + before + " + interval '1 us'",
			"tickets FOR SYSTEM_TIME ALL WHERE _yoda_from <= " + before, "yoda_history.tickets WHERE _yoda_from <= " + before,
		} {
			c.gives("SELECT code FROM "+source+" ORDER BY code", then)
		}
	}

	admin.exec("UPDATE seats SET tenant = NULL")
	c.gives("SELECT count(*) FROM yoda_history.tickets", "0")
	admin.exec(`ALTER FUNCTION "My seat"() VOLATILE`)
	c.fails("0A000", "SELECT count(*) FROM yoda_history.tickets")

	const changes = "SELECT count(*) FROM yoda.diff('tickets', now() - interval '1 us', now())"
	admin.exec("ALTER POLICY own ON tickets USING (note::int > 0)")
	if _, err := c.Exec(t.Context(), "SELECT * FROM yoda.diff('tickets', "+before+", now())").ReadAll(); codeOf(err) != "0A000" || strings.Contains(fmt.Sprintf("%#v", err), `\"Z\"`) {
		t.Errorf("a policy that fails on a row gave %#v", err)
	}
	admin.exec("DROP POLICY own ON tickets")
	c.gives("SELECT count(*) FROM yoda.diff('tickets', "+before+", now())", "0")
	c.exec("SET row_security = off")
	c.fails("42501", changes)
	c.exec("RESET row_security")
	admin.exec("ALTER TABLE tickets OWNER TO past_reader")
	c.gives("SELECT count(*) FROM yoda.diff('tickets', "+before+", now())", "8")
	admin.exec("ALTER TABLE tickets FORCE ROW LEVEL SECURITY")
	c.gives("SELECT count(*) FROM yoda.diff('tickets', "+before+", now())", "0")
	c.fails("42501", `SELECT yoda.forget('tickets', '{"code": "c"}')`)
}

func TestTenantRestoresOnlyItsOwnRows(t *testing.T) {
	onBothStores(t, fmt.Sprintf(ticketSchema, "past_writer"), checkTenantRestores)
}

func checkTenantRestores(t *testing.T, s *sidecar) {
	admin, c := s.upstream(), connect(t, asUser(s.proxied, "past_writer"))
	const own, others, all = "SELECT * FROM tickets WHERE tenant = 1 ORDER BY code", "SELECT * FROM tickets WHERE tenant = 2 ORDER BY code", "SELECT * FROM tickets ORDER BY code"
	c.exec("SET app.tenant = 1")
	restore, original := "SELECT * FROM yoda.restore('tickets', '"+admin.exec("SELECT clock_timestamp()")+"'", admin.exec(own)
	const damage = "UPDATE tickets SET words = 'c' WHERE code IN ('a', 'B'); DELETE FROM tickets WHERE code IN ('c', 'D'); INSERT INTO tickets VALUES ('new', 1)"
	admin.exec(damage + ", ('other', 2)")
	kept := admin.exec(others)
	c.gives(restore+`, '{"code": "a"}')`, "0|0|0")
	c.gives(restore+")", "1|1|1")
	admin.gives(own, original)
	admin.gives(others, kept)

	refused := func(change, repair string) {
		t.Helper()
		admin.exec(change)
		state := admin.exec(all)
		c.fails("42501", restore+")")
		admin.gives(all, state)
		admin.exec(repair)
	}
	admin.exec(damage)
	refused("UPDATE tickets SET tenant = 1 WHERE code = 'e'", "UPDATE tickets SET tenant = 2 WHERE code = 'e'")
	refused("UPDATE tickets SET tenant = 2 WHERE code = 'F'", "UPDATE tickets SET tenant = 1 WHERE code = 'F'")
	refused("CREATE POLICY frozen ON tickets AS RESTRICTIVE FOR UPDATE USING (false)", "DROP POLICY frozen ON tickets")
	refused("CREATE POLICY closed ON tickets AS RESTRICTIVE FOR INSERT WITH CHECK (false)", "DROP POLICY closed ON tickets")
	c.gives(restore+")", "1|1|1")
	admin.gives(own, original)
}

func TestCopyFromThePastHasTheCallersRights(t *testing.T) {
	s := start(t, fmt.Sprintf(ticketSchema, "past_copier")+`; GRANT CREATE ON SCHEMA public TO past_copier; CREATE DOMAIN short AS varchar(5);
		CREATE TABLE vault (id int PRIMARY KEY, word short, memo text); INSERT INTO vault SELECT i, 'é日', repeat('x', 300) FROM generate_series(1, 50000) i`)
	admin, c := s.upstream(), connect(t, asUser(s.proxied, "past_copier"))
	before := " FOR SYSTEM_TIME AS OF '" + admin.exec("SELECT clock_timestamp()") + "'"
	own := admin.exec("SELECT * FROM tickets WHERE tenant = 1 ORDER BY code")
	admin.exec("DELETE FROM tickets")
	c.exec("SET app.tenant = 1; CREATE TABLE mine AS SELECT * FROM tickets" + before)
	admin.gives("SELECT * FROM mine ORDER BY code", own)
	const columns = "SELECT attname, atttypid, atttypmod, attcollation FROM pg_attribute WHERE attnum > 0 AND attrelid = '%s'::regclass ORDER BY attnum"
	admin.gives(fmt.Sprintf(columns, "mine"), admin.exec(fmt.Sprintf(columns, "tickets")))
	c.fails("42501", "CREATE TABLE stolen AS SELECT * FROM vault"+before)
	c.fails("42501", "INSERT INTO vault (id) SELECT -tenant FROM tickets"+before+" LIMIT 1")
	c.fails("42501", "INSERT INTO tickets SELECT code, 2 FROM tickets"+before)
	c.exec("INSERT INTO tickets SELECT * FROM tickets" + before)
	admin.gives("SELECT * FROM tickets ORDER BY code", own)
	c.exec("CREATE TEMP TABLE changes AS SELECT change, key ->> 'code' AS _yoda_seq FROM yoda.diff('tickets', " + before[len(" FOR SYSTEM_TIME AS OF "):] + ", now())")
	c.exec("INSERT INTO mine (code) SELECT _yoda_seq FROM changes") // That is no history column.
	c.fails("0A000", "CREATE MATERIALIZED VIEW kept AS SELECT * FROM tickets"+before)

	// More rows than are held in memory, and characters that the client's encoding lacks.
	proxied := s.client()
	proxied.exec("SET client_encoding = LATIN1")
	proxied.exec("CREATE TABLE whole AS SELECT * FROM vault" + before + " ORDER BY id")
	admin.gives("SELECT count(*), min(word), bool_and(id = n) FROM (SELECT *, row_number() OVER (ORDER BY ctid) AS n FROM whole) w", "50000|é日|t")
	admin.gives(fmt.Sprintf(columns, "whole"), admin.exec(fmt.Sprintf(columns, "vault")))
	proxied.gives("SELECT count(*) FROM pg_class WHERE relnamespace = pg_my_temp_schema()", "0")
}
