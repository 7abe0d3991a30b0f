package conformance

import (
	"path"
	"strings"
	"testing"

	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
)

func TestTimeTravelOnTypesThatTheMirrorOnlyStores(t *testing.T) {
	t.Parallel()
	upstream := pgtest.Shared(t).NewDatabase(t)
	database, _, _ := strings.Cut(path.Base(upstream), "?")
	_, url := site{[]string{"--upstream", upstream}, database}.serve(t, t.TempDir(), "--sync-mode", "temporal")
	c := travel(t, url)
	c.define(`CREATE EXTENSION citext; CREATE EXTENSION ltree;
		CREATE TABLE users (mail citext PRIMARY KEY, path ltree, ip inet, aliases citext[], during int4range);
		CREATE TABLE nodes (path ltree PRIMARY KEY, n int)`)
	c.rows(`INSERT INTO users VALUES ('Ann@x', 'a.b', '10.0.0.1', '{A,"b c",NULL}', '[1,3)'), ('bo@x', 'a', NULL, NULL, NULL);
		INSERT INTO nodes VALUES ('a', 1), ('a.b', 2)`)
	const ann = "SELECT to_jsonb(u) FROM users u WHERE mail = 'ann@x'"
	before, was := c.now(), c.rows(ann)
	c.rows("UPDATE users SET path = 'c', aliases = '{}'; DELETE FROM nodes WHERE n = 2")
	c.gives(was, "SELECT before FROM yoda.diff('users', %s, now()) WHERE key ->> 'mail' = 'Ann@x'", before)
	c.gives(c.rows(ann), "SELECT after FROM yoda.diff('users', %s, now()) WHERE key ->> 'mail' = 'Ann@x'", before)
	c.gives(`[[D {"path": "a.b"}]]`, "SELECT change, key FROM yoda.diff('nodes', %s, now())", before)
	c.gives("[[Ann@x 2]]", "SELECT mail, nlevel(path) FROM users FOR SYSTEM_TIME AS OF %s WHERE mail = 'ANN@X' AND ip << '10/8' AND during @> 2", before)
	c.gives("[[1 0 0]]", "SELECT * FROM yoda.restore('nodes', %s)", before)
	c.gives("[[0 1 0]]", `SELECT * FROM yoda.restore('users', %s, '{"mail": "ANN@X"}')`, before)
	c.gives(was, ann)

	c.define(`CREATE COLLATION any_case (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
		CREATE TABLE words (id int PRIMARY KEY, w text COLLATE any_case, ws varchar(9)[] COLLATE any_case)`)
	c.rows("INSERT INTO words VALUES (1, 'a', '{x}'), (2, 'B', NULL); SET timezone = 'Asia/Tokyo'")
	before = c.now()
	c.rows("UPDATE words SET w = 'c' WHERE id = 1")
	c.gives("[[1 a {x}] [2 B NULL]]", "SELECT * FROM words FOR SYSTEM_TIME AS OF %s ORDER BY id", before)
	c.gives(`[[{"w": "a", "id": 1, "ws": ["x"]}]]`, "SELECT before FROM yoda.diff('words', %s, now())", before)
	c.gives("[[0 1 0]]", "SELECT * FROM yoda.restore('words', %s)", before)
	for _, ordering := range []string{"w", "w::text", "w::varchar", "coalesce(''::text, w)", "ROW(w)", "w < 'b'", "ws", "ws[1]", "ARRAY[w]", "upper(w)", "w || ''", "nullif(w, '')"} {
		c.fails("0A000", "SELECT id FROM yoda_history.words ORDER BY %s", ordering)
	}
	c.fails("0A000", "SELECT 'b'::text UNION ALL SELECT w FROM yoda_history.words ORDER BY 1")
	c.fails("0A000", "SELECT max(w) FROM yoda_history.words")

	c.rows("UPDATE users SET mail = 'BO@x' WHERE mail = 'bo@x'; DELETE FROM users WHERE mail = 'bo@x'")
	c.gives("[[5]]", `SELECT yoda.forget('users', '{"mail": "Bo@X"}')`)
	c.gives("[[Ann@x] [Ann@x] [Ann@x]]", "SELECT mail FROM yoda_history.users")
}
