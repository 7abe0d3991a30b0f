package conformance

import (
	"regexp"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/yoda-proxy/yoda/internal/testkit/parity"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
)

// indexedItems has half of its indexes before its rows, and half after.
const indexedItems = `
	CREATE EXTENSION hstore; CREATE EXTENSION pg_trgm; CREATE EXTENSION citext;
	CREATE TABLE item (id int PRIMARY KEY, owner int, amount numeric, price numeric(8,2) NOT NULL, doc jsonb, tags varchar[], sizes numeric[], title varchar, pairs hstore, email citext);
	CREATE INDEX ON item (amount); CREATE INDEX ON item USING gin (doc); CREATE INDEX ON item USING gin (tags, sizes); CREATE INDEX ON item (email);
	INSERT INTO item SELECT n, n % 7, round((n * 7919 % 401 - 200) * 10 ^ (n % 9 - 4)::numeric, n % 5), (n * 31 % 997 - 300) / 8.0,
		jsonb_build_object('kind', 'k' || n % 50, 'n', round(n % 30, n % 3), 'key' || n % 90, true, 'in', jsonb_build_object('list', jsonb_build_array(n % 40, jsonb_build_object('x', n % 3)))),
		ARRAY['t' || n % 60, 'a "b", ' || n % 11, NULL], ARRAY[round(n % 70, n % 2)], 'Émile''s ' || md5((n % 200)::text) || ' running w' || n % 80,
		hstore('h' || n % 45, nullif(n % 4, 0)::text), 'User' || n % 300 || '@example.org'
	FROM generate_series(1, 1500) n;
	INSERT INTO item (id, amount, price, doc, tags) VALUES (-1, 'NaN', 0, '"kind"', '{}'), (-2, 'Infinity', 0, '["key7", 1, [2]]', '{{t1},{t2}}'),
		(-3, '-Infinity', 0, '{}', NULL), (-4, NULL, 0, NULL, '{t1}'), (-5, 0.00, 0, 'null', '{NULL}'), (-6, -100, 0, '1', NULL), (-7, -100.5, 0, '[]', NULL);
	CREATE INDEX ON item (owner, price DESC); CREATE INDEX ON item USING gin (to_tsvector('english', coalesce(title, ''))); CREATE INDEX ON item USING gin (title gin_trgm_ops);
	CREATE INDEX ON item USING gist (pairs); CREATE INDEX ON item ((doc ->> 'kind')); CREATE INDEX ON item (lower(title)) WHERE owner > 2; CREATE INDEX ON item USING gin ((doc -> 'in') jsonb_path_ops)`

func itemsWhere(conditions ...string) (queries []string) {
	for _, condition := range conditions {
		queries = append(queries, "SELECT id FROM item WHERE "+condition)
	}
	return queries
}

var (
	searches = append(itemsWhere(
		`amount BETWEEN -100.50 AND 0.001`, `amount > 1e6`, `amount < -1000`, `amount >= 'Infinity'`, `amount <= 0 AND amount >= -0.0`, `amount = 0`, `owner = 3 AND price < -30.5`,
		`doc @> '{"kind": "k7"}'`, `doc @> '{"n": 7.000, "in": {"list": [{"x": 1}]}}'`, `'1' <@ doc`, `doc @> '[[2]]'`, `doc @> 'null'`, `doc @> '{}'`, `doc @> NULL`,
		`doc ? 'key7'`, `doc ?| '{key7,key8,NULL}'`, `doc ?& '{key7,kind}'`, `doc ?& '{}'`, `doc -> 'in' @> '{"list": [7]}'`,
		`doc ->> 'kind' = 'k3'`, `doc ->> 'kind' IN ('k3', 'k4')`, `doc ->> 'kind' = ANY ('{k5,NULL}')`, `email = 'USER7@example.org'`, `lower(title) = lower((SELECT title FROM item WHERE id = 9))`,
		`tags @> '{t1}'`, `tags @> '{t1,"a \"b\", 1"}'`, `tags && '{t2,t3}'`, `tags <@ '{t1,t2}'`, `tags @> '{NULL}'`, `tags @> '{}'`, `'t9' = ANY (tags)`, `tags = '{}'`, `sizes @> '{7.00}'`,
		`tags @> '{t1}' OR doc ? 'key2'`, `pairs ? 'h7'`, `pairs @> 'h8=>NULL'`, `title ILIKE '%éMILE_S C4CA%'`, `title LIKE '%g\ w17'`, `title LIKE '%w1%'`,
		`to_tsvector('english', coalesce(title, '')) @@ to_tsquery('english', 'runs & (w7 | w17:*) & !w8')`, `to_tsvector('english', coalesce(title, '')) @@ '!run'`),
		`SELECT trim_scale(amount) FROM item ORDER BY amount LIMIT 400`, `SELECT trim_scale(amount) FROM item WHERE amount > -5 ORDER BY amount DESC`, `SELECT price FROM item WHERE owner = 2 ORDER BY price DESC LIMIT 9`,
		`SELECT n, id FROM generate_series(1, 3) n LEFT JOIN item ON doc @> jsonb_build_object('kind', 'k' || n * 20)`,
		`SELECT n, (SELECT count(*) FROM item WHERE sizes && ARRAY[n::numeric]) FROM generate_series(68, 71) n`)
	// hazards are those in which an index could lose rows.
	hazards = append(itemsWhere(`NOT doc @> '{"kind": "k7"}'`, `tags @> '{t1}' OR owner = 1`, `(doc ? 'key7') IS NOT TRUE`, `doc <@ '{}'`, `amount < price`, `title NOT LIKE '%c4ca%'`),
		`SELECT n, id FROM generate_series(1498, 1503) n LEFT JOIN item ON id - 1 = n WHERE to_tsvector('english', coalesce(title, '')) @@ '!w7'`,
		`SELECT n, id FROM item FULL JOIN generate_series(1, 3) n ON id = n AND doc ? 'key2'`,
		`SELECT id FROM item a WHERE id < 50 AND NOT EXISTS (SELECT WHERE a.doc ? 'key7')`)

	scansItems = regexp.MustCompile(`SCAN t\d+"|TEMP B-TREE FOR ORDER`)
)

func TestIndexesFindRowsWithoutAScan(t *testing.T) {
	t.Parallel()
	judgeURL, subjectURL := embeddedPair(t)
	judge, subject := pgtest.Connect(t, judgeURL), pgtest.Connect(t, subjectURL)
	pgtest.Exec(t, subject, "SET yoda.route = oltp")
	for _, change := range []string{
		indexedItems,
		`BEGIN; UPDATE item SET doc = doc || '{"kind": "k7"}', tags = tags || '{t1}', amount = -amount WHERE id % 100 = 1; DELETE FROM item WHERE tags @> '{t2}' AND id > 0`,
		`UPDATE item SET id = id + 2000 WHERE doc ? 'key7'; COMMIT`,
		`ALTER TABLE item RENAME doc TO x; ALTER TABLE item RENAME x TO doc; ALTER TABLE item DROP CONSTRAINT item_pkey, ADD UNIQUE (id), ALTER title TYPE text USING upper(title) || ' w7'`,
	} {
		for _, conn := range []*pgconn.PgConn{judge, subject} {
			pgtest.Exec(t, conn, change)
		}
		for _, sql := range append(hazards, searches...) {
			if got, want := parity.Ask(subject, parity.Simple, sql), parity.Ask(judge, parity.Simple, sql); want.Code != "" || !got.Equal(want) {
				t.Errorf("after %.40s: %s\n%s", change, sql, got.Against(want))
			}
		}
		for _, sql := range searches {
			// SQLite also calls it a scan when it reads what a co-routine yields.
			plan := answerOf(subject, "EXPLAIN "+sql)
			if len(scansItems.FindAllString(plan, -1)) > strings.Count(plan, "CO-ROUTINE") {
				t.Errorf("after %.40s: %s: %s", change, sql, plan)
			}
		}
	}
}

func TestIndexesFollowOtherPrograms(t *testing.T) {
	a := adopt(t, "CREATE TABLE other (id)")
	a.define(`CREATE TABLE t (id int PRIMARY KEY, doc jsonb, n numeric); CREATE INDEX ON t USING gin (doc); CREATE INDEX ON t (n); INSERT INTO t VALUES (1, '{"a": 1}', 10)`)
	const search = `SELECT string_agg(id::text, ' ' ORDER BY id) FROM t WHERE doc @> '{"a": 1}' AND n > 2`
	writeAsAnotherProgram(t, a.path, `INSERT INTO t VALUES (2, '{"a": 1}', '9'), (3, '{"a": 1}', '3'); UPDATE OR ABORT t SET rowid = 4 WHERE id = 3; VACUUM`)
	a.bothGive("[[1 2 4]]", search)
	a.restart(func() {
		trigger := regexp.MustCompile(`_yoda_\w+`).FindString(askSQLite(t, a.path, "SELECT name FROM sqlite_schema WHERE name GLOB '*_aid_insert_*'"))
		writeAsAnotherProgram(t, a.path, `DROP TRIGGER `+trigger+`; REPLACE INTO t VALUES (1, '{}', '10'), (5, '{"a": 1}', '100')`)
	})
	a.bothGive("[[2 4 5]]", search)
	if left := askSQLite(t, a.path, "SELECT count(*) FROM _yoda_pending"); left != "[[0]]" {
		t.Errorf("%s rows are pending", left)
	}
	a.define("DROP TABLE t")
	if left := askSQLite(t, a.path, "SELECT count(*) FROM _yoda_entries"); left != "[[0]]" {
		t.Errorf("%s entries are left", left)
	}
}
