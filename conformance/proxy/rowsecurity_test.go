package proxy

import (
	"context"
	"flag"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/yoda-proxy/yoda/internal/testkit/parity"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
)

var (
	policySeed  = flag.Uint64("policy-seed", 1, "seed of the generated roles, grants, policies and views")
	policySteps = flag.Int("policy-steps", 40, "number of generated changes, each with its reads")
)

// pair is one connection to Postgres, and one that is forced onto the mirror, which are sent the same.
type pair struct{ judge, mirror client }

func (s *sidecar) pair() pair {
	p := pair{s.upstream(), s.client()}
	p.mirror.exec("SET yoda.route = olap")
	return p
}

func (p pair) exec(sql string) {
	p.judge.t.Helper()
	p.judge.exec(sql)
	p.mirror.exec(sql)
}

// agree checks that the mirror itself gives Postgres's rows.
func (p pair) agree(texts ...string) {
	p.judge.t.Helper()
	for _, sql := range texts {
		for _, protocol := range []parity.Protocol{parity.Simple, parity.ExtendedBinary} {
			want, got := parity.Ask(p.judge.PgConn, protocol, sql), parity.Ask(p.mirror.PgConn, protocol, sql)
			if want.Code != "" || !got.Equal(want) {
				p.judge.t.Errorf("%s (%s)\n%s", sql, protocol, got.Against(want))
				break
			} else if route := p.mirror.exec("SHOW yoda.last_route"); route != "olap" {
				p.judge.t.Errorf("%s ran on %s", sql, route)
			}
		}
	}
}

func (p pair) fail(code string, texts ...string) {
	p.judge.t.Helper()
	for _, sql := range texts {
		p.judge.fails(code, sql)
		p.mirror.fails(code, sql)
	}
}

// decline checks that the mirror refuses, and that the source then answers.
func (p pair) decline(texts ...string) {
	p.judge.t.Helper()
	for _, sql := range texts {
		p.mirror.fails("0A000", sql)
		p.mirror.exec("SET yoda.route = auto")
		p.mirror.gives(sql, p.judge.exec(sql))
		p.mirror.gives("SHOW yoda.last_route", "oltp")
		p.mirror.exec("SET yoda.route = olap")
	}
}

func TestGeneratedPolicies(t *testing.T) {
	t.Run("15", func(t *testing.T) { checkGeneratedPolicies(t, pgtest.Shared(t), *policySeed) })
	t.Run("18", func(t *testing.T) { checkGeneratedPolicies(t, startPostgres18(t), *policySeed+1) })
}

func checkGeneratedPolicies(t *testing.T, server *pgtest.Server, seed uint64) {
	url := server.NewDatabase(t)
	w := newWorld(seed, "role_"+databaseOf(url))
	s := startOn(t, url, w.schema())
	admin, p := s.upstream(), s.pair()
	version, _ := strconv.Atoi(admin.exec("SELECT current_setting('server_version_num')::int / 10000"))
	var changes []string
	outcomes := map[string]int{}
	for range *policySteps {
		for range 1 + w.IntN(3) {
			if change := w.change(version); admin.Exec(t.Context(), change).Close() == nil {
				changes = append(changes, change)
			}
		}
		for i := range 8 {
			session, sql, kind := w.session(), w.read(), "rows"
			p.exec("BEGIN; " + session + "; SAVEPOINT start")
			if relation := w.pick(worldRelations...); i%2 == 0 {
				if poison := parity.Ask(p.judge.PgConn, parity.Simple, "SELECT FROM "+relation+" WHERE n = 0"); poison.Tag == "SELECT 0" {
					sql, kind = w.riskyRead(relation), "rows past poison"
				}
				p.judge.exec("ROLLBACK TO start")
			}
			protocol := parity.Protocols[i%len(parity.Protocols)]
			want, got := parity.Ask(p.judge.PgConn, protocol, sql), parity.Ask(p.mirror.PgConn, protocol, sql)
			switch {
			// What a function's table allows shows only if a row reaches the function, and a cycle through one has no end.
			case got.Refused() && (strings.Contains(got.Message, "one of its functions") || strings.Contains(got.Message, "row_security is off") || want.Code != ""):
				kind = "refused"
			case !got.Equal(want):
				t.Fatalf("seed %d, after\n%s;\n%s\n%s (%s)\n%s", seed, strings.Join(changes, ";\n"), session, sql, protocol, got.Against(want))
			case want.Code != "":
				kind = want.Code
			default:
				p.mirror.gives("SHOW yoda.last_route", "olap")
			}
			outcomes[kind]++
			p.exec("COMMIT")
		}
	}
	reads := *policySteps * 8
	if t.Log(outcomes); outcomes["rows"] < reads/5 || outcomes["rows past poison"] < reads/10 || outcomes["42501"] == 0 || outcomes["refused"] > reads/10 {
		t.Errorf("too few of the %d reads had each outcome: %v", reads, outcomes)
	}
}

const tenantSchema = `CREATE TABLE docs (id int PRIMARY KEY, tenant int NOT NULL, size int, note text, props jsonb);
	INSERT INTO docs SELECT i, i %% 3, i %% 3, CASE WHEN i %% 3 = 0 THEN 'secret' ELSE (i %% 10)::text END,
		jsonb_build_object('n', CASE WHEN i %% 3 = 0 THEN 'secret' ELSE '7' END) FROM generate_series(1, %d) i;
	CREATE TABLE members (id int PRIMARY KEY, who text, tenant int); CREATE ROLE %s LOGIN; INSERT INTO members VALUES (1, '%[2]s', 1);
	ALTER TABLE docs ENABLE ROW LEVEL SECURITY; CREATE POLICY own ON docs USING (tenant = current_setting('app.tenant')::int);
	GRANT SELECT ON docs, members TO %[2]s`

func TestHiddenRowsNeitherFailNorShow(t *testing.T) {
	s := start(t, fmt.Sprintf(tenantSchema, 150_000, "hidden")+`;
		CREATE VIEW shielded WITH (security_barrier) AS SELECT * FROM docs WHERE md5(tenant::text) = md5('1'); GRANT SELECT ON shielded TO hidden`)
	admin, p := s.upstream(), s.pair()
	p.exec("SET ROLE hidden; SET app.tenant = 1")
	risky := func(relation string) {
		t.Helper()
		for _, sql := range []string{
			"SELECT count(*) FROM %s WHERE 6 / size = 6", "SELECT count(*) FROM %s WHERE note::int > 4 AND id < 1000",
			"SELECT sum((props ->> 'n')::int) FROM %s", "SELECT count(*) FROM %s JOIN members m ON m.id = note::int",
			"SELECT count(*) FROM %s WHERE CASE WHEN size = 0 THEN current_setting('app.unset', true)::int IS NULL ELSE true END",
		} {
			p.agree(fmt.Sprintf(sql, relation))
		}
	}
	risky("docs")
	risky("shielded")
	p.fail("22012", "SELECT count(*) FROM docs WHERE 6 / (size - 1) = 6")
	if plan := p.mirror.exec("EXPLAIN (YODA) SELECT id, count(*) FROM docs GROUP BY 1"); !strings.Contains(plan, "Route: olap") || strings.Contains(plan, "Scan") {
		t.Errorf("the engine's plan, with its statistics, is shown: %s", plan)
	}
	admin.exec("ALTER POLICY own ON docs USING (tenant IN (SELECT tenant FROM members WHERE who = current_user))")
	risky("docs")
	admin.exec("ALTER POLICY own ON docs USING (note::int >= 0); CREATE POLICY first ON docs AS RESTRICTIVE USING (md5(tenant::text) = md5('1'))")
	risky("docs")

	// Postgres's index keeps this policy from the rows on which it fails.
	admin.exec("DROP POLICY first ON docs")
	for _, condition := range []string{"note::int >= 0", "(props ->> 'n')::numeric > 0", "(2 - size) * 2147483647 % 7 >= 0"} {
		admin.exec("ALTER POLICY own ON docs USING (" + condition + ")")
		p.judge.gives("SELECT count(*) FROM docs WHERE id BETWEEN 1 AND 2", "2")
		_, err := p.mirror.Exec(context.Background(), "SELECT count(*) FROM docs WHERE id % 1000 < 9").ReadAll()
		if whole := fmt.Sprintf("%#v", err); codeOf(err) != "0A000" || strings.Contains(whole, "secret") || strings.Contains(whole, "2147") {
			t.Errorf("under %s, got %s", condition, whole)
		}
	}
}

func TestSettingsReachPolicies(t *testing.T) {
	s := start(t, fmt.Sprintf(tenantSchema, 3000, "tenant"))
	p := s.pair()
	const sum = "SELECT sum(size), count(*) FROM docs"
	p.exec("SET ROLE tenant")
	p.fail("42704", sum)
	p.agree("SELECT current_setting('app.tenant', true) IS NULL, session_user, current_setting('role') FROM members")
	p.exec("BEGIN; SET LOCAL app.tenant = 2")
	p.agree(sum, "SELECT d.*, count(*) FROM docs d JOIN members ON true WHERE d.id < 9 GROUP BY d.id")
	p.exec("COMMIT")
	p.fail("22P02", sum)
	p.exec("SET app.tenant = 1")
	p.agree(sum)
	p.decline("SELECT current_setting(who, true) FROM members", "SELECT current_setting('jit') FROM members", "SELECT set_config('app.x', 'y', true) FROM members")

	p.mirror.exec("BEGIN; DECLARE early CURSOR FOR " + sum + "; DECLARE late CURSOR FOR " + sum)
	p.mirror.gives("FETCH early", p.judge.exec(sum))
	p.mirror.exec("SET LOCAL app.tenant = 2")
	p.mirror.fails("0A000", "FETCH late")

	// A portal keeps the policies of the role that bound it.
	c := s.client()
	c.exec("BEGIN; SET ROLE tenant; SET app.tenant = 1")
	if got := executeAfter(t, c, "SELECT count(*) FROM docs", "RESET ROLE"); got != "1000" {
		t.Errorf("the portal counted %s rows", got)
	}
}

// executeAfter binds a portal, runs another statement, and then returns the portal's first value.
func executeAfter(t *testing.T, c client, sql, between string) (value string) {
	t.Helper()
	for _, message := range []pgproto3.FrontendMessage{
		&pgproto3.Parse{Name: "waiting", Query: sql}, &pgproto3.Bind{DestinationPortal: "waiting", PreparedStatement: "waiting"},
		&pgproto3.Parse{Query: between}, &pgproto3.Bind{}, &pgproto3.Execute{}, &pgproto3.Execute{Portal: "waiting"}, &pgproto3.Sync{},
	} {
		c.Frontend().Send(message)
	}
	if err := c.Frontend().Flush(); err != nil {
		t.Fatal(err)
	}
	for {
		switch message, err := c.ReceiveMessage(t.Context()); message := message.(type) {
		case nil:
			t.Fatal(err)
		case *pgproto3.DataRow:
			value = string(message.Values[0])
		case *pgproto3.ReadyForQuery:
			return value
		}
	}
}

func TestPoliciesApplyToEachVersion(t *testing.T) {
	onBothStores(t, fmt.Sprintf(tenantSchema, 9, "historian"), checkPoliciesOnVersions)
}

func checkPoliciesOnVersions(t *testing.T, s *sidecar) {
	admin, c := s.upstream(), connect(t, asUser(s.proxied, "historian"))
	before := admin.exec("SELECT clock_timestamp()")
	admin.exec("UPDATE docs SET tenant = 2, note = 'moved' WHERE id = 1; DELETE FROM docs WHERE id IN (4, 5); REVOKE SELECT ON docs FROM historian; GRANT SELECT (id, note) ON docs TO historian")
	const versions = "SELECT id, note, _yoda_operation FROM docs ORDER BY id, _yoda_from"
	c.exec("SET app.tenant = 1")
	c.gives(versions, "1|1|I 4|4|I 4|4|D 7|7|I")
	c.gives("SELECT id FROM docs FOR SYSTEM_TIME AS OF '"+before+"' WHERE note::int > 0 ORDER BY id", "1 4 7")
	c.gives("SELECT count(*) FROM yoda_history.docs", "4")
	admin.exec("GRANT SELECT ON docs TO historian")
	c.gives("SELECT change, key, after FROM yoda.diff('docs', '"+before+"', now())", `D|{"id": 1}|NULL D|{"id": 4}|NULL`)

	// The tables in a policy are read as they are now.
	admin.exec("ALTER POLICY own ON docs USING (tenant IN (SELECT tenant FROM members)); UPDATE members SET tenant = 2")
	c.exec("SET yoda.as_of = '" + before + "'; SET yoda.consistency = eventual")
	c.gives("SELECT id FROM docs ORDER BY id", "2 5 8")
	admin.exec("DELETE FROM members")
	c.gives("SELECT count(*) FROM docs", "0")
	admin.exec("REVOKE SELECT ON members FROM historian")
	c.fails("42501", "SELECT count(*) FROM docs")
}

func TestTenantsAreRoutedApart(t *testing.T) {
	url := pgtest.Shared(t).NewDatabase(t)
	connect(t, url).exec(fmt.Sprintf(tenantSchema, 3, "whale") + `; INSERT INTO docs SELECT i, 7, i, md5(i::text) FROM generate_series(4, 200000) i;
		CREATE INDEX ON docs (tenant); ANALYZE; CREATE FUNCTION enter(int) RETURNS text LANGUAGE sql AS $$SELECT set_config('app.tenant', $1::text, false)$$`)
	s := serve(t, t.TempDir(), url)
	s.sync()
	for i, enter := range []string{"SET app.tenant = %d", "SELECT set_config('app.tenant', '%d', false)", "SELECT enter(%d)"} {
		c := connect(t, asUser(s.proxied, "whale"))
		sql, routes := fmt.Sprintf("SELECT count(DISTINCT note) AS n%d FROM docs", i), map[int]string{}
		for range 8 {
			for _, tenant := range []int{7, 1} {
				c.exec(fmt.Sprintf(enter, tenant))
				c.gives(sql, map[int]string{7: "199997", 1: "1"}[tenant])
				routes[tenant] += c.exec("SHOW yoda.last_route") + " "
			}
		}
		if strings.Count(routes[7], "olap") < 4 || strings.Count(routes[1], "olap") > 2 {
			t.Errorf("after %s, the routes were %v", enter, routes)
		}
	}
}
