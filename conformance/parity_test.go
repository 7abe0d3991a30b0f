package conformance

import (
	"testing"

	"github.com/yoda-proxy/yoda/internal/testkit/parity"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/internal/testkit/proxytest"
)

const suite parity.Suite = "testdata"

// embeddedPair returns the URLs of an empty Postgres database and an empty embedded server.
func embeddedPair(t *testing.T) (judge, subject string) {
	t.Helper()
	return pgtest.Shared(t).NewDatabase(t), proxytest.Serve(t, t.TempDir(), "--sync-mode", "temporal").URL("postgres")
}

func loadSchema(t *testing.T, urls ...string) {
	t.Helper()
	for _, url := range urls {
		pgtest.Exec(t, pgtest.Connect(t, url), suite.Schema(t))
	}
}

func TestEmbeddedReads(t *testing.T) {
	judge, subject := embeddedPair(t)
	loadSchema(t, judge, subject)
	for _, r := range []struct {
		route, answeredBy string
		refused           []string
	}{{"auto", "", []string{"always"}}, {"olap", "olap", []string{"always", "mirror", "olap"}}, {"oltp", "oltp", []string{"always", "oltp"}}} {
		refused := suite.Refused(t, r.refused...)
		for _, protocol := range parity.Protocols {
			t.Run(r.route+"/"+string(protocol), func(t *testing.T) {
				parity.Run{Judge: judge, Subject: subject, Protocol: protocol, Route: r.route, AnsweredBy: r.answeredBy, Refused: refused}.
					Check(t, suite.Cases(t, "reads"))
			})
		}
	}
}

func TestEmbeddedWrites(t *testing.T) {
	for _, protocol := range parity.Protocols {
		t.Run(string(protocol), func(t *testing.T) {
			judge, subject := embeddedPair(t)
			if protocol == parity.Simple { // From its first role on, a server looks at privileges.
				pgtest.Exec(t, pgtest.Connect(t, subject), "CREATE ROLE bystander")
			}
			parity.Run{Judge: judge, Subject: subject, Protocol: protocol, Refused: suite.Refused(t, "writes")}.Check(t, suite.Cases(t, "writes"))
			mirrorEqualsSource(t, subject)
		})
	}
}

// mirrorEqualsSource checks that every table reads the same on both routes.
func mirrorEqualsSource(t *testing.T, url string) {
	t.Helper()
	source, mirror := pgtest.Connect(t, url), pgtest.Connect(t, url)
	pgtest.Exec(t, source, "SET yoda.route = oltp")
	pgtest.Exec(t, mirror, "SET yoda.route = olap")
	tables := pgtest.Exec(t, source, `SELECT oid::regclass FROM pg_class WHERE relkind = 'r' AND relpersistence <> 't' AND oid >= 16384`)
	if len(tables) == 0 {
		t.Error("there are no tables to compare")
	}
	for _, table := range tables {
		sql := "SELECT * FROM " + table[0]
		if got, want := parity.Ask(mirror, parity.Simple, sql), parity.Ask(source, parity.Simple, sql); !got.Equal(want) || want.Code != "" {
			t.Errorf("%s\n mirror %s\n source %s", sql, got, want)
		}
	}
}

// TestWholeRowsOfATableWithoutAKey stands apart from the reads, whose tables must be fit for polling.
func TestWholeRowsOfATableWithoutAKey(t *testing.T) {
	judge, subject := embeddedPair(t)
	for _, url := range []string{judge, subject} {
		pgtest.Exec(t, pgtest.Connect(t, url), `CREATE TABLE loose (a int, b int); INSERT INTO loose VALUES (1, NULL), (NULL, NULL);
			CREATE TABLE three (id int PRIMARY KEY); INSERT INTO three VALUES (1), (2), (3)`)
	}
	cases := []parity.Case{{Name: "keyless", Statements: []string{
		"SELECT id, to_jsonb(l), l IS NULL, count(l) OVER () FROM loose l RIGHT JOIN three ON a = id OR id = 3",
		"SELECT count(l), count(t) FROM loose l FULL JOIN three t ON a = id",
		"SELECT id, jsonb_agg(l ORDER BY a) FROM three LEFT JOIN loose l ON a = id OR id = 3 GROUP BY id",
		"SELECT id, (SELECT to_jsonb(l)), to_jsonb(m) FROM three LEFT JOIN (loose l CROSS JOIN loose m) ON l.a = id OR id = 3",
	}}}
	for _, route := range []string{"oltp", "olap"} {
		parity.Run{Judge: judge, Subject: subject, Protocol: parity.Simple, Route: route, AnsweredBy: route}.Check(t, cases)
	}
}
