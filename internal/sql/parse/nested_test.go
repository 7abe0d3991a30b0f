package parse

import "testing"

func TestNested(t *testing.T) {
	const query = "(SELECT ')' AS \"for\" FOR UPDATE) /* ) */"
	for _, sql := range []string{
		query, `DECLARE "for" NO SCROLL CURSOR WITH HOLD /* FOR */ FOR ` + query, "PREPARE p (numeric(3, 1), int) AS " + query,
		"COPY (" + query + ") TO STDOUT (FORMAT csv)", "EXPLAIN " + query, "EXPLAIN ANALYZE VERBOSE " + query, "EXPLAIN (YODA, FORMAT text) " + query,
	} {
		script := "SELECT 1;\n " + sql
		statements, err := Script(script)
		if err != nil {
			t.Fatalf("%s: %v", sql, err)
		}
		s := statements[1]
		if start, end := s.Nested(); script[s.Start+start:s.Start+end] != query {
			t.Errorf("%s holds %q", sql, s.Text[start:end])
		}
	}
}
