package local_test

import (
	"fmt"
	"testing"

	"github.com/yoda-proxy/yoda/internal/testkit/parity"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/router/local"
)

// Each statement is sent three times with other integers, by when it has a template if it can have one.
func TestTemplatesKeepTheMeaning(t *testing.T) {
	const schema = "CREATE TABLE t (id int PRIMARY KEY, n int, s text); INSERT INTO t SELECT i, i % 4, 'x' || 10 - i FROM generate_series(1, 9) i"
	subject, judge := pgtest.Connect(t, start(t, local.Options{}).url), pgtest.Connect(t, pgtest.Shared(t).NewDatabase(t))
	pgtest.Exec(t, subject, schema)
	pgtest.Exec(t, judge, schema)
	for _, format := range []string{
		"SELECT s, %[1]d, -%[1]d, - %[1]d, -(-%[1]d), 7-%[1]d, -0, '%[1]d' /* %[1]d */, 1.%[1]d, 200000000%[1]d FROM t WHERE id = %[1]d",
		"SELECT -%[1]d, 2 * -%[1]d FROM t WHERE id BETWEEN -%[1]d AND %[1]d", "SELECT id, n, s FROM t ORDER BY %d, 1",
		"SELECT n, n / 2, n / 3 FROM t GROUP BY n, %d", "SELECT n / %[1]d FROM t GROUP BY n / %[1]d UNION ALL SELECT 5",
		"SELECT 'abcdef'::varchar(%[1]d), 1.23456::numeric(9, %[1]d), interval(%[1]d) '1.23456 s'", "SELECT CAST(0.5 AS float(%d0))",
		"SELECT (ARRAY[5, 6, 7])[%[1]d], substring('abc' FOR %[1]d), CASE n WHEN %[1]d THEN 1 END FROM t WHERE id = 2 LIMIT %[1]d",
		"UPDATE t SET n = n + -%[1]d WHERE id IN (%[1]d, 9) RETURNING n", "INSERT INTO t VALUES (1%[1]d, %[1]d, %[1]d) RETURNING *",
	} {
		for n := 1; n <= 3; n++ {
			sql := fmt.Sprintf(format, n)
			if got, want := parity.Ask(subject, parity.Simple, sql), parity.Ask(judge, parity.Simple, sql); want.Code != "" || !got.Equal(want) {
				t.Errorf("%s\n got %s\nwant %s", sql, got, want)
			}
		}
	}
}
