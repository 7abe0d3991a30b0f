package proxy

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/yoda-proxy/yoda/internal/testkit/parity"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
)

// mirrorAnswers checks that the mirror gives the upstream's answers, which are no errors.
func (s *sidecar) mirrorAnswers(setup string, queries ...string) {
	s.t.Helper()
	s.compareForced(setup, queries, false)
}

// mirrorDeclines checks that the mirror refuses queries that the upstream answers.
func (s *sidecar) mirrorDeclines(setup string, queries ...string) {
	s.t.Helper()
	s.compareForced(setup, queries, true)
}

func (s *sidecar) compareForced(setup string, queries []string, refused bool) {
	s.t.Helper()
	mirror, source := s.client(), s.upstream()
	source.exec("SET client_encoding = UTF8;" + setup)
	mirror.exec("SET client_encoding = UTF8; SET yoda.route = olap;" + setup)
	for _, sql := range queries {
		got, want := parity.Ask(mirror.PgConn, parity.Simple, sql), parity.Ask(source.PgConn, parity.Simple, sql)
		if want.Code != "" || got.Refused() != refused || !refused && !got.Equal(want) {
			s.t.Errorf("%s\n%s", sql, got.Against(want))
		}
	}
}

const wordsSchema = `SET client_encoding = UTF8; CREATE TABLE words (id int PRIMARY KEY, w text, ip inet);
	INSERT INTO words VALUES (1, 'café', '10.0.0.1'), (2, 'É a²', NULL), (3, 'tea', '::1')`

func TestEncodings(t *testing.T) {
	byBytes := []string{"SELECT w::bytea FROM words", "SELECT octet_length(w) FROM words", "SELECT md5(w) FROM words", "SELECT 'é'::bytea FROM words"}
	byCharacters := []string{
		"SELECT w LIKE 'caf_' FROM words", "SELECT length(w), strpos(w, 'a') FROM words", "SELECT w::varchar(5) = w FROM words",
		"SELECT count(*) FROM words WHERE w = 'café'",
	}
	whole := []string{"SELECT w, w || 'x', count(*) FROM words WHERE w <> 'tea' GROUP BY w", "SELECT id, ip, count(*) FROM words GROUP BY id"}

	latin := startOn(t, createDatabase(t, pgtest.Shared(t), "ENCODING LATIN1 LOCALE 'C'"), wordsSchema)
	latin.mirrorDeclines("", byBytes...)
	latin.mirrorAnswers("", append(byCharacters, whole...)...)

	ascii := startOn(t, createDatabase(t, pgtest.Shared(t), "ENCODING SQL_ASCII LOCALE 'C'"), wordsSchema)
	ascii.mirrorDeclines("", append(byBytes, byCharacters...)...)
	ascii.mirrorAnswers("", whole...)
}

func TestPostgres18sOwnAnswers(t *testing.T) {
	s := startOn(t, createDatabase(t, startPostgres18(t), "LOCALE_PROVIDER builtin BUILTIN_LOCALE 'C.UTF-8'"), wordsSchema+`;
		CREATE TABLE rates (id int PRIMARY KEY, rate numeric(4,2), doc jsonb, digits text, at timestamp, span interval);
		INSERT INTO rates VALUES (1, 0.05, 'null', '1_000', 'infinity', '-2 years'), (2, 10, '7', '0o17', '2024-01-01', '1 day')`)
	s.mirrorAnswers("",
		"SELECT max((rate + 10) ^ 3), bool_and(rate ^ 14 > 0), min(rate ^ -2) FROM rates",
		"SELECT doc::int, digits::int, digits::numeric, 0xFFFFFFFFF FROM rates",
		"SELECT upper(w), w ILIKE 'é%' FROM words",
		"SELECT age(at, '2020-01-01'), extract(quarter FROM span) FROM rates WHERE id = 2")
	s.mirrorDeclines("",
		"SELECT age(at, '2020-01-01') FROM rates", "SELECT at - '2020-01-01' FROM rates", "SELECT extract(quarter FROM span) FROM rates",
		"SELECT quote_ident('json') FROM rates", "SELECT w ~ '[[:punct:]]' FROM words")
	s.mirrorDeclines("SET TIME ZONE 'Asia/Shanghai'", "SELECT at AT TIME ZONE 'CST' FROM rates", "SELECT timestamptz '2024-01-01 00:00 CST' FROM rates")
	s.mirrorAnswers("SET TIME ZONE 'America/Chicago'", "SELECT at AT TIME ZONE 'CST' FROM rates")
}

func TestATimeZoneWithOtherRulesUpstream(t *testing.T) {
	// Go looks in ZONEINFO first, and Postgres does not. Havana's offsets are New York's, but change at other hours.
	rules, err := os.ReadFile("/usr/share/zoneinfo/America/Havana")
	if err != nil {
		t.Skip("this machine has no time zone files")
	}
	dir := t.TempDir()
	if err := errors.Join(os.Mkdir(filepath.Join(dir, "America"), 0o700), os.WriteFile(filepath.Join(dir, "America", "New_York"), rules, 0o600)); err != nil {
		t.Fatal(err)
	}
	t.Setenv("ZONEINFO", dir)
	s := start(t, `CREATE TABLE events (id int PRIMARY KEY, at timestamptz, zone text);
		INSERT INTO events VALUES (1, '2024-03-10 06:00+00', 'Europe/Paris'), (2, '2024-03-10 06:00+00', 'america/new_york')`)
	s.mirrorDeclines("",
		"SELECT at AT TIME ZONE 'America/New_York' FROM events", "SELECT at AT TIME ZONE zone FROM events",
		"SELECT date_trunc('day', at, 'America/New_York') FROM events", "SELECT at < '2024-03-10 01:30 America/New_York' FROM events")
	s.mirrorDeclines("SET TIME ZONE 'America/New_York'", "SELECT at FROM events", "SELECT extract(hour FROM at) FROM events")
	s.mirrorAnswers("SET TIME ZONE 'America/New_York'", "SELECT count(zone) FROM events")
	s.mirrorAnswers("SET TIME ZONE 'Europe/Dublin'", "SELECT at, at AT TIME ZONE zone FROM events WHERE id = 1")
	s.mirrorAnswers("SET TIME ZONE -7", "SELECT at, at AT TIME ZONE 'UTC+3' FROM events")
}

func TestACaseThatThePlannerReducesToAnotherCollation(t *testing.T) {
	s := startOn(t, createDatabase(t, pgtest.Shared(t), "LOCALE 'en_US.UTF-8'"),
		`CREATE TABLE w (id int PRIMARY KEY, plain text, bytes text COLLATE "C"); INSERT INTO w VALUES (1, 'é', 'é'), (2, 'i', 'i')`)
	s.mirrorDeclines("",
		"SELECT id FROM w ORDER BY CASE WHEN true THEN plain ELSE bytes END",
		"SELECT string_agg(DISTINCT CASE WHEN id > 0 OR 1 = 1 THEN plain ELSE bytes END, '') FROM w")
	s.mirrorAnswers("", "SELECT id FROM w ORDER BY CASE WHEN id > 0 THEN plain ELSE bytes END", "SELECT id FROM w ORDER BY CASE WHEN true THEN bytes ELSE 'x' END")
}
