package plpgsql

import (
	"testing"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
)

func FuzzParse(f *testing.F) {
	for _, body := range []string{
		`<<l>> DECLARE a int[] NOT NULL := '{}'; b ALIAS FOR $1; r t%ROWTYPE; c SCROLL CURSOR (n int) FOR SELECT n; BEGIN a[1] := l.b; r.x = 2; END l`,
		`BEGIN FOR i IN REVERSE 3..1 BY 2 LOOP EXIT WHEN i > 1; END LOOP; FOREACH p SLICE 1 IN ARRAY p LOOP CONTINUE; END LOOP; RETURN NEXT 1; END`,
		`BEGIN SELECT 1 INTO STRICT p; EXECUTE 'x' INTO p USING 1; CASE p WHEN 1, 2 THEN NULL; END CASE; EXCEPTION WHEN SQLSTATE '22012' OR others THEN RAISE; END`,
		`#variable_conflict use_column BEGIN OPEN p FOR SELECT 1; FETCH RELATIVE 2 FROM p INTO p; GET DIAGNOSTICS p = ROW_COUNT; RAISE NOTICE '%', p USING HINT = 'h'; END;`,
	} {
		if _, err := Parse(body, fuzzed); err != nil {
			f.Fatalf("%s: %v", body, err)
		}
		f.Add(body)
	}
	f.Fuzz(func(t *testing.T, body string) {
		if _, err := Parse(body, fuzzed); pgerr.Is(err, codes.Internal) {
			t.Errorf("an error without a SQLSTATE: %v", err)
		}
	})
}

var fuzzed = Signature{Name: "f", Parameters: []string{"p"}, ReturnsSet: true}
