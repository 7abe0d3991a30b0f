package proxy

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/yoda-proxy/yoda/internal/testkit/parity"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
)

const typesFolder = "../testdata/types/"

func (s *sidecar) checkTypes(protocol parity.Protocol, refused ...string) {
	const utf8 = "&client_encoding=UTF8"
	run := parity.Run{Judge: s.direct + utf8, Subject: s.proxied + utf8, Protocol: protocol, Route: "olap", AnsweredBy: "olap", Refused: refused}
	run.Check(s.t, parity.ReadCases(s.t, typesFolder+"types.sql", typesFolder+"collations.sql"))
}

func startWithTypes(t *testing.T, server *pgtest.Server, options string) *sidecar {
	return startOn(t, createDatabase(t, server, options), parity.ReadFile(t, typesFolder+"schema.sql"))
}

func TestTypesInEnglish(t *testing.T) {
	s := startWithTypes(t, pgtest.Shared(t), "LOCALE 'en_US.UTF-8'")
	s.checkTypes(parity.ExtendedBinary)
	s.checkParameters()
	s.mirrorDeclines("",
		"SELECT de ~ '\\w', initcap(de) FROM words", "SELECT id FROM words ORDER BY ROW(sv)", "SELECT text_lt(sv, 'z') FROM words",
		"SELECT path @ 'a & b' FROM nodes", "SELECT path <@ 'é' FROM nodes", "SELECT range_agg(small) FROM spans",
		"SELECT array_agg(owed) FROM people", "SELECT 5::cents FROM people", "SELECT before_z_as_made(sv) FROM words",
		`SELECT x FROM words, jsonb_to_record(jsonb_build_object('x', own)) t (x text COLLATE "C") ORDER BY x`)
}

func TestTypesInC(t *testing.T) {
	startWithTypes(t, pgtest.Shared(t), "LOCALE 'C'").checkTypes(parity.Simple)
}

func TestTypesInICU(t *testing.T) {
	startWithTypes(t, pgtest.Shared(t), "LOCALE_PROVIDER icu ICU_LOCALE 'da'").checkTypes(parity.Simple, "citext-letters:1")
}

func TestTypesInDerivedColumns(t *testing.T) {
	s := start(t, `CREATE EXTENSION citext; CREATE EXTENSION hstore;
		CREATE TABLE t (id int PRIMARY KEY, w text, c citext COLLATE "sv-x-icu", ip inet, h hstore, period tstzrange);
		INSERT INTO t SELECT i, w, w, '9.255.255.0'::inet + i, hstore('k', w), tstzrange(timestamptz '2024-01-01' + i % 50 * interval '1 hour', NULL)
		FROM generate_series(1, 4200) i, concat((ARRAY['ä', 'Z', 'z', 'a', 'I'])[1 + i % 5], i % 7) w`)
	reads := []string{
		`SELECT id FROM t ORDER BY w COLLATE "sv-x-icu" DESC, id LIMIT 5`, `SELECT id FROM t ORDER BY w COLLATE "de-x-icu" DESC, id LIMIT 5`,
		`SELECT max(lower(w COLLATE "tr-x-icu") COLLATE "C"), count(DISTINCT lower(w COLLATE "de-x-icu")) FROM t WHERE id % 5 = 4`,
		"SELECT id FROM t ORDER BY c DESC, id LIMIT 5", "SELECT min(ip), max(ip) FROM t", "SELECT h -> 'k', count(*) FROM t GROUP BY 1",
		"SELECT period::text, count(*) FROM t GROUP BY 1",
	}
	for range 2 {
		s.mirrorAnswers("SET yoda.summaries = off", reads...)
		s.sync()
	}
	c := s.client()
	c.exec("SET yoda.route = olap; SET yoda.summaries = off")
	for _, sql := range reads {
		if !parity.ReadsDerived.MatchString(c.exec("EXPLAIN (YODA) " + sql)) {
			t.Errorf("no derived column is read by %s", sql)
		}
	}
	s.mirrorAnswers("SET TIME ZONE 'Asia/Tokyo'", reads...)
}

func TestTypesOnPostgres18(t *testing.T) {
	server := startPostgres18(t)
	// That server may have come with an ICU of its own.
	t.Setenv("LD_LIBRARY_PATH", filepath.Join(os.Getenv("YODA_TEST_PGBIN18"), "..", "lib"))
	s := startWithTypes(t, server, "")
	s.checkTypes(parity.ExtendedBinary)
	s.upstream().exec(`CREATE COLLATION z_first (provider = icu, locale = 'und', rules = '&[before 1]a < z')`)
	s.mirrorDeclines("", "SELECT id FROM words ORDER BY own COLLATE z_first")
}

// checkParameters sends each value as text and in binary, with its type declared and left to be inferred.
func (s *sidecar) checkParameters() {
	mirror, source := s.client(), s.upstream()
	mirror.exec("SET yoda.route = olap")
	for value, sql := range map[string]string{
		"'A'::citext":                    "SELECT count(*) FROM people WHERE nick = $1",
		"'{A,B}'::citext[]":              "SELECT count(*) FROM people WHERE nick = ANY ($1)",
		"'10.0.0.0/8'::inet":             "SELECT count(*) FROM hosts WHERE ip << $1",
		"'{::2,10.0.0.2}'::inet[]":       "SELECT count(*) FROM hosts WHERE ip = ANY ($1)",
		"'[2024-03-30,)'::tstzrange":     "SELECT count(*) FROM spans WHERE period <@ $1",
		"'(-3.0,1]'::numrange":           "SELECT count(*) FROM spans WHERE exact && $1",
		"'theme=>dark, b=>NULL'::hstore": "SELECT count(*) FROM nodes WHERE prefs @> $1",
		"'a'::ltree":                     "SELECT count(*) FROM nodes WHERE path <@ $1",
		"'*.a|b{1,}'::lquery":            "SELECT count(*) FROM nodes WHERE path ~ $1",
		"'z'::text":                      "SELECT count(*) FROM words WHERE sv > $1",
	} {
		for _, format := range [][]int16{{0}, {1}} {
			sent := source.ExecParams(context.Background(), "SELECT "+value, nil, nil, nil, format).Read()
			for _, types := range [][]uint32{nil, {sent.FieldDescriptions[0].DataTypeOID}} {
				got := mirror.ExecParams(context.Background(), sql, sent.Rows[0], types, format, nil).Read()
				want := source.ExecParams(context.Background(), sql, sent.Rows[0], types, format, nil).Read()
				if got.Err != nil || want.Err != nil || !slices.Equal(got.Rows[0][0], want.Rows[0][0]) || string(want.Rows[0][0]) == "0" {
					s.t.Errorf("%s with %s in format %v: got %s, %v; want %s, %v", sql, value, format, got.Rows, got.Err, want.Rows, want.Err)
				}
			}
		}
	}
}

func TestOnlyAnExtensionsOwnMembersAreKnown(t *testing.T) {
	s := start(t, `CREATE SCHEMA ext; CREATE EXTENSION citext SCHEMA ext; CREATE EXTENSION ltree SCHEMA ext;
		CREATE TYPE hstore AS (k text); CREATE COLLATION sorted (provider = icu, locale = 'sv');
		CREATE COLLATION any_case (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
		CREATE TABLE t (id int PRIMARY KEY, c ext.citext, v varchar, h hstore, p ext.ltree, loose text COLLATE any_case);
		INSERT INTO t VALUES (1, 'aXb', 'AXB', ROW('k'), 'a', 'a'), (2, 'äxb', 'z', NULL, 'b', 'A');
		CREATE FUNCTION never(ext.citext, varchar) RETURNS bool LANGUAGE plpgsql AS 'BEGIN RETURN false; END';
		SET search_path = public, ext; CREATE VIEW blanked AS SELECT nullif(c, 'AXB') FROM t`)
	const path = "SET search_path = public, ext"
	const compares, splits = "SELECT c = v, c = 'AXB' FROM t", "SELECT split_part(c, 'x', 1), ext.strpos(c, 'x') FROM t"
	s.mirrorAnswers(path, compares, splits, "SELECT to_json(p) FROM t", "SELECT id FROM t ORDER BY c COLLATE sorted < 'z', id", "SELECT h, loose FROM t")
	s.mirrorDeclines(path, "SELECT to_json(h) FROM t", "SELECT count(DISTINCT loose) FROM t", "SELECT v = 'Z' COLLATE any_case FROM t", "SELECT * FROM blanked")

	// Each change is made behind the proxy's back, and must hold for the very next read.
	upstream := s.upstream()
	upstream.exec(path)
	for _, change := range []struct{ do, read, undo string }{
		{"CREATE OPERATOR = (LEFTARG = citext, RIGHTARG = varchar, FUNCTION = never)", compares, "DROP OPERATOR = (citext, varchar)"},
		{"CREATE FUNCTION ext.strpos(citext, text) RETURNS int LANGUAGE plpgsql AS 'BEGIN RETURN 7; END'", splits, "DROP FUNCTION ext.strpos(citext, text)"},
		{
			`CREATE FUNCTION seven(ltree) RETURNS json LANGUAGE plpgsql AS 'BEGIN RETURN 7; END'; CREATE CAST (ltree AS json) WITH FUNCTION seven`,
			"SELECT to_json(p) FROM t", "DROP FUNCTION seven CASCADE",
		},
		{"ALTER EXTENSION citext DROP CAST (varchar AS citext); DROP CAST (varchar AS citext); CREATE CAST (varchar AS citext) WITHOUT FUNCTION AS IMPLICIT", compares, ""},
	} {
		upstream.exec(change.do)
		s.mirrorDeclines(path, change.read)
		if upstream.exec(change.undo); change.undo != "" {
			s.sync()
			s.mirrorAnswers(path, change.read)
		}
	}
	upstream.exec("DROP COLLATION sorted; CREATE COLLATION sorted (provider = icu, locale = 'de')")
	s.mirrorAnswers(path, "SELECT 'ä' COLLATE sorted < v FROM t")
}

func TestOlderVersionsOfTheExtensions(t *testing.T) {
	s := start(t, `CREATE EXTENSION hstore VERSION '1.4'; CREATE EXTENSION citext VERSION '1.4'; CREATE EXTENSION ltree VERSION '1.1';
		CREATE TABLE t (id int PRIMARY KEY, h hstore, c citext, p ltree); INSERT INTO t VALUES (1, 'a=>1', 'A', 'a.b')`)
	s.mirrorAnswers("", "SELECT h ~ 'a=>1, b=>2', h @ 'b=>2', c ~ 'a', c::text ~ 'a', p ~ '*.b', c = 'a' FROM t")
}

func TestAnExtensionThatMovesOffThePath(t *testing.T) {
	s := start(t, "CREATE SCHEMA away; CREATE EXTENSION citext; CREATE TABLE t (id int PRIMARY KEY, c citext); INSERT INTO t VALUES (1, 'a')")
	for _, schema := range []string{"away", "public"} {
		s.mirrorAnswers("", "SELECT c = 'A', strpos(c, 'A') FROM t")
		s.upstream().exec("ALTER EXTENSION citext SET SCHEMA " + schema)
	}
	s.mirrorAnswers("", "SELECT c = 'A', strpos(c, 'A') FROM t")
}
