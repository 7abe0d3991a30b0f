package conformance

import (
	"errors"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
)

const typedSchema = `
	CREATE SCHEMA ext; CREATE EXTENSION citext; CREATE EXTENSION hstore SCHEMA ext; CREATE EXTENSION pg_trgm SCHEMA ext;
	CREATE TYPE mood AS ENUM ('sad', 'glad');
	CREATE DOMAIN zip AS varchar(5) DEFAULT '00000' CONSTRAINT digits CHECK (VALUE ~ '^\d+$');
	CREATE DOMAIN mail AS citext NOT NULL CHECK (VALUE LIKE '%@X');
	CREATE TYPE place AS (street text, zip zip, mood mood);
	COMMENT ON TYPE place IS 'where';
	CREATE TABLE people (
		mail mail PRIMARY KEY, home place, zips zip[], zip zip, ip inet, during int4range, flags bit(3), tags ext.hstore, bio text, alert tsquery,
		words tsvector GENERATED ALWAYS AS (to_tsvector('english', bio)) STORED);
	CREATE INDEX ON people USING gin (words, bio ext.gin_trgm_ops);
	CREATE UNIQUE INDEX ON people ((tags OPERATOR(ext.->) 'id'));
	CREATE VIEW anns AS SELECT (home).street, ROW('a', '1', 'sad')::place AS made FROM people WHERE mail = 'ANN@X' AND tags OPERATOR(ext.?) 'id';
	INSERT INTO people VALUES ('Ann@x', ('Main St', '123', 'glad'), '{1,2}', DEFAULT, '10.0.0.1', '[1,3)', '101', 'id=>1', 'Two cats', 'a & (b & c)'),
		('bo@x', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL)`

const everyone = "SELECT to_jsonb(p) FROM people p ORDER BY mail"

func TestOwnTypesLastAndHaveHistory(t *testing.T) {
	a := adopt(t, "PRAGMA user_version = 1")
	a.define(typedSchema)
	before, was := a.now(), a.rows(everyone)
	a.restart(func() {})
	a.bothGive(was, everyone)
	a.fails("23514", "UPDATE people SET home.zip = 'x'")
	a.fails("23505", "INSERT INTO people VALUES ('ANN@X')")
	a.rows("UPDATE people SET mail = 'ANN@x', home.mood = 'sad', bio = 'dogs', flags = ~flags, ip = ip + 1 WHERE mail = 'ann@x'; DELETE FROM people WHERE bio IS NULL")
	a.bothGive("[[ANN@x 010]]", "SELECT mail, flags FROM people WHERE words @@ 'dog' AND (home).mood < 'glad' AND ip << '10/8' AND 2::zip::text = ANY (zips)")
	a.gives("[[Ann@x glad]]", "SELECT mail, (home).mood FROM people FOR SYSTEM_TIME AS OF %s WHERE mail = 'ANN@X' AND words @@ to_tsquery('cats') AND during @> 2", before)
	a.gives("[[U 'cat':2 'two':1] [D NULL]]", "SELECT change, before ->> 'words' FROM yoda.diff('people', %s, now()) ORDER BY change DESC", before)
	a.gives("[[0 1 0]]", `SELECT * FROM yoda.restore('people', %s, '{"mail": "aNN@X"}')`, before)
	a.gives("[[1 0 0]]", "SELECT * FROM yoda.restore('people', %s)", before)
	a.bothGive(was, everyone)
	a.rows("UPDATE people SET mail = 'BO@x' WHERE mail = 'bo@x'; DELETE FROM people WHERE mail = 'bo@x'")
	a.rows(`SELECT yoda.forget('people', '{"mail": "Bo@X"}')`)
	a.gives("[[0]]", "SELECT count(*) FROM yoda_history.people WHERE mail = 'bo@x'")
}

func TestHistoryFollowsAColumnToAnotherCompositeType(t *testing.T) {
	t.Parallel()
	_, url := embeddedPair(t)
	c := travel(t, url)
	c.define("CREATE TYPE pair AS (a int, b int); CREATE TYPE one AS (a date); CREATE TABLE t (id int PRIMARY KEY, v pair); INSERT INTO t VALUES (1, (1, 2))")
	c.rows("UPDATE t SET v.b = 3")
	c.define("ALTER TABLE t ALTER v TYPE one USING ROW(date '2020-01-01' + (v).b)")
	c.gives("[[2020-01-04]]", "SELECT DISTINCT (v).a FROM yoda_history.t WHERE (v).a IS NOT NULL")
}

func TestDumpHasOwnTypes(t *testing.T) {
	t.Parallel()
	judge, subject := embeddedPair(t)
	travel(t, subject).define(typedSchema)
	was, dump := travel(t, subject).rows(everyone), filepath.Join(t.TempDir(), "dump.sql")
	runTool(t, "pg_dump", "-f", dump, subject)
	runScript(t, judge, dump)
	runTool(t, "pg_dump", "--clean", "--if-exists", "-f", dump, judge)
	runScript(t, subject, dump)
	for _, url := range []string{judge, subject} {
		c := travel(t, url)
		c.gives(was, everyone)
		c.gives("[[Main St (a,1,sad) where]]", "SELECT *, obj_description('place'::regtype, 'pg_type') FROM anns")
		c.fails("23514", "INSERT INTO people VALUES ('ann@y')")
		c.fails("23505", "INSERT INTO people (mail, tags) VALUES ('cy@x', 'id=>1')")
	}
}

func TestClientsValuesAreCheckedAgainstDomains(t *testing.T) {
	t.Parallel()
	judge, subject := embeddedPair(t)
	for _, url := range []string{judge, subject} {
		conn := pgtest.Connect(t, url)
		pgtest.Exec(t, conn, typedSchema)
		refused := func(what string, err error) {
			t.Helper()
			if failure, is := errors.AsType[*pgconn.PgError](err); !is || failure.Code != "23514" || failure.DataTypeName != "zip" || failure.ConstraintName != "digits" {
				t.Errorf("%s on %s: %#v", what, url, err)
			}
		}
		for column, value := range map[string]string{"zip": "x", "zips": "{1,x}", "home": "(a,x,)"} {
			_, err := conn.CopyFrom(t.Context(), strings.NewReader("cy@x\t"+value+"\n"), "COPY people (mail, "+column+") FROM STDIN")
			refused("COPY of "+column, err)
			refused("a parameter for "+column, conn.ExecParams(t.Context(), "UPDATE people SET "+column+" = $1", [][]byte{[]byte(value)}, nil, nil, nil).Read().Err)
		}
		described, err := conn.Prepare(t.Context(), "", "UPDATE people SET home = ROW($1, $2, $3)", nil)
		if err != nil {
			t.Fatal(err)
		}
		refused("a declared parameter", conn.ExecParams(t.Context(), "SELECT $1", [][]byte{[]byte("x")}, described.ParamOIDs[1:2], nil, nil).Read().Err)
	}
}

func TestTypesAndFunctionsThatAreRefused(t *testing.T) {
	t.Parallel()
	_, url := embeddedPair(t)
	c := travel(t, url)
	c.define(typedSchema + "; CREATE DOMAIN numbers AS int[]; CREATE EXTENSION pgcrypto; CREATE EXTENSION ltree; CREATE EXTENSION btree_gist")
	for _, sql := range []string{
		"CREATE TABLE t (a macaddr8)", "CREATE TABLE t (a xml)", "CREATE TABLE t (a box)", "CREATE TABLE t (a tid)",
		"CREATE TYPE t AS RANGE (subtype = float8)", "CREATE TABLE t (a numbers[])", "CREATE TABLE t (a people)",
		"ALTER TYPE place ADD ATTRIBUTE city text", "ALTER TYPE place DROP ATTRIBUTE street", "DROP TYPE mood CASCADE", "ALTER TYPE mood RENAME VALUE 'sad' TO 'low'",
		"SELECT to_tsvector('german', 'a')", "CREATE TEXT SEARCH CONFIGURATION t (COPY = english)", "SELECT * FROM ts_debug('a')", "SELECT * FROM ts_stat('SELECT words FROM people')",
		"SELECT ts_rewrite('a', 'a', 'b')", "SELECT ts_headline('{}'::jsonb, 'a')", "SELECT 'a'::ltxtquery",
		"SELECT pgp_pub_encrypt('a', 'b')", "SELECT gen_salt('des')", "SELECT encrypt('a', 'b', 'bf')", "SELECT 1 <-> 2", "CREATE EXTENSION cube",
		`SELECT bio FROM people ORDER BY bio COLLATE "de-x-icu"`,
	} {
		c.fails("0A000", "%s", sql)
	}
}

func TestTextSearchAndBitsStayWithTheUpstream(t *testing.T) {
	t.Parallel()
	upstream := pgtest.Shared(t).NewDatabase(t)
	database, _, _ := strings.Cut(path.Base(upstream), "?")
	_, url := site{[]string{"--upstream", upstream}, database}.serve(t, t.TempDir(), "--sync-mode", "temporal")
	c := travel(t, url)
	c.define("CREATE EXTENSION pg_trgm; CREATE TABLE notes (id int PRIMARY KEY, body text, words tsvector, flags bit(2)); INSERT INTO notes VALUES (1, 'cats', 'cat', '10')")
	c.gives("[['cat' 10]]", "SELECT words, flags FROM yoda_history.notes")
	for _, value := range []string{
		"words @@ 'cat'", "body @@ 'cat'", "length(to_tsvector('english', body))", "'a'::tsquery", "flags = B'10'", "B'1'", "id::bit(2)", "hashtext(body)",
		"'english'::regconfig", "tsvector(body)", "int4multirange()", "range_agg(int4range(id, id))", "similarity(body, 'cat')",
	} {
		c.rows("SELECT %s FROM notes", value)
		if _, err := c.conn.Exec(t.Context(), "SELECT "+value+" FROM yoda_history.notes").ReadAll(); err == nil {
			t.Errorf("the mirror has computed %s", value)
		}
	}
}

func TestPostgresAndTheServerOpenEachOthersMessages(t *testing.T) {
	t.Parallel()
	judge, subject := embeddedPair(t)
	both := []traveller{travel(t, judge), travel(t, subject)}
	for _, c := range both {
		c.rows("CREATE EXTENSION pgcrypto")
	}
	for _, sealer := range both {
		for _, options := range []string{"", ", 'cipher-algo=aes256, compress-algo=1'", ", 'compress-algo = 2'"} {
			sealed := strings.Fields(strings.Trim(sealer.rows(`SELECT pgp_sym_encrypt(repeat(e'hé\n', 500), 'key'%s), pgp_sym_encrypt_bytea('\x00ff', 'key'%[1]s)`, options), "[]"))
			for _, c := range both {
				c.gives(`[[t \x00ff]]`, `SELECT pgp_sym_decrypt('%s', 'key') = repeat(e'hé\n', 500), pgp_sym_decrypt_bytea('%s', 'key')`, sealed[0], sealed[1])
				c.fails("39000", "SELECT pgp_sym_decrypt('%s', 'other')", sealed[0])
				c.fails("39000", "SELECT pgp_sym_decrypt('%s', 'key')", sealed[1])
				c.fails("39000", "SELECT pgp_sym_decrypt(set_byte(m, length(m) - 1, get_byte(m, length(m) - 1) # 1), 'key') FROM CAST('%s' AS bytea) m", sealed[0])
			}
		}
	}
}
