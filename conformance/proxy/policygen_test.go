package proxy

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// world generates changes to roles, grants, policies and views, and reads under them. Postgres may refuse any of them.
type world struct {
	*rand.Rand
	roles []string
}

// Each relation's policies and definition read only those after it, but for the odd cycle.
var (
	worldRelations = []string{"v2", "a", "v1", "parted", "part0", "b", "v0", "c"}
	worldTables    = []string{"a", "parted", "part0", "b", "c"}
	worldViews     = []string{"v2", "v1", "v0"}
)

// The rows of tenant 9 are poison: n is zero there, and t no number.
const worldRows = `SELECT i, CASE WHEN i %% 7 = 0 THEN 9 WHEN i %% 11 > 0 THEN i %% 4 END, (ARRAY['%s'])[1 + i %% 5], CASE WHEN i %% 7 > 0 THEN 1 + i %% 13 ELSE 0 END,
	CASE WHEN i %% 7 = 0 THEN 'secret' ELSE (i %% 17)::text END FROM generate_series(1, %d) i`

func newWorld(seed uint64, prefix string) *world {
	w := &world{Rand: rand.New(rand.NewPCG(seed, 0))}
	for i := range 5 {
		w.roles = append(w.roles, fmt.Sprintf("%s_%d", prefix, i))
	}
	return w
}

func (w *world) pick(options ...string) string { return options[w.IntN(len(options))] }
func (w *world) role() string                  { return w.pick(w.roles...) }

func (w *world) schema() string {
	const columns = "(id int PRIMARY KEY, tenant int, owner text, n int, t text)"
	sql := `CREATE TABLE a ` + columns + `; CREATE TABLE b ` + columns + `; CREATE TABLE c ` + columns + `;
		CREATE TABLE parted ` + columns + ` PARTITION BY RANGE (id);
		CREATE TABLE part0 PARTITION OF parted FOR VALUES FROM (0) TO (90); CREATE TABLE part1 PARTITION OF parted DEFAULT;
		CREATE VIEW v0 AS TABLE c; CREATE VIEW v1 AS TABLE b; CREATE VIEW v2 AS TABLE a;
		CREATE FUNCTION tenant() RETURNS int STABLE LANGUAGE sql AS $$SELECT nullif(current_setting('app.tenant', true), '')::int$$;
		CREATE FUNCTION owns(who text) RETURNS bool STABLE LANGUAGE sql RETURN who = current_user;
		CREATE FUNCTION listed(wanted int) RETURNS bool STABLE LANGUAGE sql AS 'SELECT EXISTS (SELECT FROM c WHERE id = wanted AND n > 3)';`
	for i, table := range []string{"a", "b", "c", "parted"} {
		sql += fmt.Sprintf("INSERT INTO %s "+worldRows+";", table, strings.Join(w.roles, "','"), 150+20*i)
	}
	for _, role := range w.roles {
		sql += fmt.Sprintf("CREATE ROLE %s; GRANT SELECT ON ALL TABLES IN SCHEMA public TO %[1]s;", role)
	}
	for _, table := range worldTables {
		sql += fmt.Sprintf("ALTER TABLE %s ENABLE ROW LEVEL SECURITY; CREATE POLICY p0 ON %[1]s USING (%s);", table, w.condition("c", 0))
	}
	return sql
}

// after picks a relation that comes after one, or returns "".
func (w *world) after(relation string) string {
	for i, name := range worldRelations[:len(worldRelations)-1] {
		if name == relation && w.IntN(40) == 0 {
			return relation
		} else if name == relation {
			return w.pick(worldRelations[i+1:]...)
		}
	}
	return ""
}

func (w *world) condition(relation string, depth int) string {
	switch other := w.after(relation); {
	case depth > 0 && w.IntN(3) == 0:
		return "(" + w.condition(relation, depth-1) + w.pick(" AND ", " OR ") + w.condition(relation, depth-1) + ")"
	case other != "" && w.IntN(3) == 0:
		return fmt.Sprintf(w.pick(
			"tenant IN (SELECT o.tenant FROM %[1]s o WHERE o.id < 7)", "EXISTS (SELECT FROM %s o WHERE o.id = %s.id + 7 AND o.tenant < 9)",
			"id IN (SELECT o.id FROM %[1]s o WHERE o.n > 2)", "n > (SELECT count(*) FROM %[1]s o WHERE o.id < 9)",
			"NOT EXISTS (SELECT FROM %s o WHERE o.id = %s.id) AND n > 0", "listed(id) /* %[1]s */"), other, relation)
	}
	return w.pick("tenant = current_setting('app.tenant')::int", "tenant = tenant()", "tenant = (SELECT tenant())", "tenant <> 9", "n > 4", "true",
		"owner = current_user AND n > 0", "owner <> session_user AND tenant < 9", "owns(owner)", "id % 3 > 0", "t < 's'",
		"current_setting('app.admin', true) = 'on'", "tenant = ANY (string_to_array(current_setting('app.tenant', true) || ',2', ',')::int[])")
}

// change returns one change to the definitions.
func (w *world) change(version int) string {
	table, view, policy := w.pick(worldTables...), w.pick(worldViews...), w.pick("p0", "p1", "p2")
	to := w.pick("PUBLIC", w.role(), w.role()+", "+w.role(), "pg_database_owner")
	switch w.IntN(16) {
	case 0, 1, 2, 3:
		return fmt.Sprintf("DROP POLICY IF EXISTS %s ON %s; CREATE POLICY %[1]s ON %[2]s AS %s FOR %s TO %s USING (%s)", policy, table,
			w.pick("PERMISSIVE", "PERMISSIVE", "RESTRICTIVE"), w.pick("ALL", "SELECT", "SELECT", "UPDATE"), w.pick("PUBLIC", to), w.condition(table, 2))
	case 4:
		return fmt.Sprintf(w.pick("ALTER POLICY p0 ON %s TO "+to, "ALTER POLICY p0 ON %s TO PUBLIC", "DROP POLICY IF EXISTS p1 ON %s",
			"CREATE POLICY p3 ON %s WITH CHECK (true)"), table)
	case 5:
		return fmt.Sprintf("ALTER POLICY p0 ON %s USING (%s)", table, w.condition(table, 1))
	case 6:
		return fmt.Sprintf("ALTER TABLE %s %s ROW LEVEL SECURITY", table, w.pick("ENABLE", "ENABLE", "DISABLE", "FORCE", "FORCE", "NO FORCE"))
	case 7, 8:
		return fmt.Sprintf("ALTER TABLE %s OWNER TO %s", w.pick(table, view, view), w.role())
	case 9, 10:
		option := ""
		if version >= 16 {
			option = w.pick("", " WITH INHERIT TRUE", " WITH INHERIT FALSE")
		}
		return w.pick("GRANT "+w.role()+" TO "+w.role()+option, "GRANT "+w.role()+" TO "+w.role(), "REVOKE "+w.role()+" FROM "+w.role())
	case 11:
		return w.pick("ALTER ROLE "+w.role()+" "+w.pick("BYPASSRLS", "NOBYPASSRLS", "NOBYPASSRLS", "INHERIT", "NOINHERIT"),
			"DO $$BEGIN EXECUTE format('ALTER DATABASE %I OWNER TO "+w.role()+"', current_database()); END$$")
	case 12:
		relation := w.pick(worldRelations...)
		return w.pick("REVOKE SELECT ON "+relation+" FROM "+w.role(), "GRANT SELECT ON ALL TABLES IN SCHEMA public TO "+w.role(),
			fmt.Sprintf("REVOKE SELECT ON %s FROM %s; GRANT SELECT (id, n, t) ON %[1]s TO %[2]s", relation, w.role()))
	case 13:
		return fmt.Sprintf("UPDATE %s SET tenant = (tenant + 1) %% 4, n = 1 + (n + 5) %% 13 WHERE tenant < 9 AND id %% 3 = %d", table, w.IntN(3))
	}
	// Only a barrier must keep a reader's conditions from the rows that its own hides.
	barrier, where := w.IntN(2) == 0, ""
	if barrier {
		where = " WHERE " + strings.ReplaceAll(w.condition(view, 1), view+".id", "own.id")
	}
	return fmt.Sprintf("CREATE OR REPLACE VIEW %s WITH (security_invoker = %t, security_barrier = %t) AS SELECT * FROM %s own%s",
		view, w.IntN(2) == 0, barrier, w.after(view), where)
}

// session returns what a connection does before a read, in its transaction.
func (w *world) session() string {
	tenant := w.pick("0", "1", "2", "3")
	return fmt.Sprintf("RESET SESSION AUTHORIZATION; %s %s; %s; %s", w.pick("SET ROLE", "SET LOCAL ROLE", "SET SESSION AUTHORIZATION"), w.role(),
		w.pick("SET app.tenant = "+tenant, "SET LOCAL app.tenant TO '"+tenant+"'", "SELECT set_config('App.Tenant', '"+tenant+"', "+w.pick("true", "false")+")"),
		w.pick("", "", "", "", "", "", "", "", "", "", "SET LOCAL app.admin = 'on'", "SET LOCAL row_security = off"))
}

// read returns a query that cannot fail on any row.
func (w *world) read() string {
	return fmt.Sprintf(w.pick("SELECT count(*) FROM %[1]s", "SELECT * FROM %[1]s", "SELECT id, n FROM %[1]s WHERE n > 3 AND id < 100",
		"SELECT tenant, count(*), sum(n) FROM %[1]s GROUP BY 1", "SELECT x.id, y.n FROM %s x LEFT JOIN %s y USING (id)",
		"SELECT count(x.id), count(y.id) FROM %s x FULL JOIN %s y ON x.id = y.id + 1", "SELECT id FROM %s EXCEPT SELECT id FROM %s",
		"SELECT id, (SELECT count(*) FROM %s y WHERE y.n = x.n) FROM %s x", "SELECT id FROM %s WHERE id NOT IN (SELECT id FROM %s)",
		"WITH mine AS (SELECT * FROM %[1]s WHERE tenant = tenant()) SELECT current_user, session_user, current_setting('app.tenant'), count(*) FROM mine",
		"SELECT to_json(x)::text FROM %[1]s x ORDER BY id LIMIT 5"), w.pick(worldRelations...), w.pick(worldRelations...))
}

// riskyRead returns a query that fails if it meets a relation's poison.
func (w *world) riskyRead(relation string) string {
	return fmt.Sprintf(w.pick("SELECT count(*) FROM %[1]s WHERE t::int > 3", "SELECT id FROM %[1]s WHERE 100 / n > 20 AND id < 120",
		"SELECT count(*) FROM %[1]s x JOIN %[1]s y ON x.t::int = 26 / y.n", "SELECT count(*) FROM (SELECT t::int AS v FROM %[1]s) x WHERE v > 3",
		"SELECT t::int FROM %[1]s GROUP BY 1 HAVING t::int > 3", "SELECT sum(t::int), sum(100 / n) FROM %[1]s",
		"SELECT count(*) FROM %[1]s x WHERE EXISTS (SELECT FROM %[1]s y WHERE y.id = x.t::int)", "SELECT count(*) FROM %[1]s, generate_series(1, t::int)",
		"SELECT count(*) FROM (SELECT 100 / n AS v FROM %[1]s UNION ALL SELECT 1) x WHERE v > 9",
		"WITH x AS (SELECT t::numeric AS v FROM %[1]s) SELECT count(*) FROM x WHERE v IS NOT NULL",
		"SELECT count(*) FROM %[1]s WHERE 2147483647 + (1 - n) > 5", "SELECT count(*) FROM generate_series(1, 9) g LEFT JOIN %[1]s ON g = t::int"), relation)
}
