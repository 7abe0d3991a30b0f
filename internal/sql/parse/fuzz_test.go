package parse

import (
	"testing"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
)

// FuzzTimeTravelSyntax checks that a script parses, or fails with a SQLSTATE and a position inside it.
func FuzzTimeTravelSyntax(f *testing.F) {
	f.Add("SELECT * FROM t FOR SYSTEM_TIME AS OF now() - interval '1 hour' a JOIN s.u FOR SYSTEM_TIME ALL USING (id)")
	f.Add(`SELECT 'é' FROM "T" FOR /* c */ SYSTEM_TIME BETWEEN $1 AND (SELECT 1) WHERE x; TABLE t FOR SYSTEM_TIME FROM 'a' TO CASE WHEN b THEN c END`)
	f.Add("SELECT 1 FROM t FOR SYSTEM_TIME AS OF timestamp with time zone '2024-01-01' AT TIME ZONE 'UTC' AS x, U&\"d\" FOR SYSTEM_TIME AS OF a[1]::date")
	f.Fuzz(func(t *testing.T, sql string) {
		if _, err := Script(sql); err != nil {
			if failure := pgerr.From(err); failure.Code == codes.Internal || failure.Offset < 0 || failure.Offset > len(sql)+1 {
				t.Fatalf("%+v", *failure)
			}
		}
	})
}
