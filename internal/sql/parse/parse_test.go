package parse

import (
	"strings"
	"testing"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

func TestDeepStatementsAreRefused(t *testing.T) {
	const n = 30000
	for name, sql := range map[string]string{
		"sum":          "SELECT 1" + strings.Repeat("+1", n),
		"union":        "SELECT 1, 2" + strings.Repeat(" UNION SELECT 1, 2", n),
		"joins":        "SELECT FROM a" + strings.Repeat(" JOIN a ON x AND y", n),
		"casts":        "SELECT 1" + strings.Repeat("::int", n),
		"not":          "SELECT " + strings.Repeat("NOT ", n) + "true",
		"is null":      "SELECT 1" + strings.Repeat(" IS NULL", n),
		"between":      "SELECT 1" + strings.Repeat(" BETWEEN 1 AND 2 IS NULL", n),
		"brackets":     "SELECT " + strings.Repeat("f(", n) + "1" + strings.Repeat(")", n),
		"case":         "SELECT " + strings.Repeat("CASE WHEN a THEN ", n) + "1" + strings.Repeat(" END", n),
		"nested runs":  "SELECT " + strings.Repeat("(", 300) + "1" + strings.Repeat(strings.Repeat("+1", 100)+")", 300),
		"labels":       "SELECT 1" + strings.Repeat(" + (SELECT 1 AS case, 2)", n),
		"column names": "SELECT 1" + strings.Repeat(" + t.or + t.and + t.when + t.union", n),
	} {
		if _, err := Script(sql); !pgerr.Is(err, codes.StatementTooComplex) {
			t.Errorf("%s: got %v, want 54001", name, err)
		}
	}
}

func TestLongFlatStatementsAreParsed(t *testing.T) {
	const n = 10000
	for name, sql := range map[string]string{
		"in":         "SELECT 1 IN (-1" + strings.Repeat(", -1", n) + ")",
		"values":     "VALUES (1, NULL)" + strings.Repeat(", (1, NULL)", n),
		"or":         "SELECT a = 1" + strings.Repeat(" OR a BETWEEN 1 AND 2 AND b = 2", n),
		"case":       "SELECT CASE" + strings.Repeat(" WHEN a = 1 THEN 2", n) + " END",
		"statements": strings.Repeat("BEGIN; SELECT 1 UNION SELECT 2; END;", n),
		"labels":     strings.Repeat("SELECT 1 AS case;", n),
		"short sum":  "SELECT 1" + strings.Repeat("+1", 1000),
	} {
		if _, err := Script(sql); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestPeriodsFindTheirTables(t *testing.T) {
	for sql, want := range map[string]map[string]plan.PeriodKind{
		"SELECT * FROM t FOR SYSTEM_TIME ALL":                                                 {"t": plan.EveryVersion},
		"SELECT * FROM s.t for system_time as of now() - interval '1' day x, u":               {"t": plan.AsOf},
		"SELECT * FROM t AS x FOR SYSTEM_TIME FROM $1 TO $2 JOIN u ON true":                   {"t": plan.FromTo},
		"SELECT * FROM u, t FOR /* c */ SYSTEM_TIME BETWEEN 'é' AND (SELECT 1) x (a) WHERE a": {"t": plan.Between},
		"SELECT 'FOR SYSTEM_TIME ALL', substring(a FOR system_time) FROM t":                   {},
	} {
		statement, err := One(sql)
		if err != nil {
			t.Fatalf("%s: %v", sql, err)
		}
		if len(statement.Periods) != len(want) {
			t.Errorf("%s: %d periods, want %d", sql, len(statement.Periods), len(want))
		}
		for table, period := range statement.Periods {
			if kind, found := want[table.Relname]; !found || kind != period.Kind {
				t.Errorf("%s: table %s has period kind %d", sql, table.Relname, period.Kind)
			}
		}
	}
}

func TestSyntaxErrorsPointAtTheirToken(t *testing.T) {
	for sql, token := range map[string]string{
		"SELECT 'é', FROM t": "FROM",
		"SELECT * FROM t FOR SYSTEM_TIME AS OF 'é' WHERE LIMIT 1": "LIMIT",
		"SELECT * FROM t FOR SYSTEM_TIME FROM 'a' WHERE true":     "WHERE",
		"DELETE FROM t FOR SYSTEM_TIME ALL":                       "FOR",
	} {
		_, err := Script(sql)
		if !pgerr.Is(err, codes.Syntax) || pgerr.From(err).Offset != strings.Index(sql, token)+1 {
			t.Errorf("%s: got %#v, want a syntax error at %s", sql, err, token)
		}
	}
}
