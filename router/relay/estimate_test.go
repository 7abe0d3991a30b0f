package relay

import (
	"os"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/router/policy"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

func TestEstimatesTellScansFromIndexedPlans(t *testing.T) {
	conn := pgtest.Connect(t, pgtest.Shared(t).NewDatabase(t))
	pgtest.Exec(t, conn, `CREATE TABLE t (id int PRIMARY KEY, n int, tags int[]); INSERT INTO t SELECT i, i % 7, ARRAY[i] FROM generate_series(1, 50000) i;
		CREATE INDEX ON t USING gin (tags); ANALYZE`)
	estimate := func(sql string) policy.Estimate {
		return estimateOf(pgtest.Exec(t, conn, "EXPLAIN (FORMAT JSON) "+sql)[0][0])
	}
	whole := estimate("SELECT sum(n) FROM t")
	for _, sql := range []string{"SELECT sum(n) FROM t", "SELECT n FROM t ORDER BY n LIMIT 3", "SELECT n, count(*) FROM t GROUP BY 1 LIMIT 3", "SELECT count(*) FROM t a JOIN t b USING (n)"} {
		if got := estimate(sql); got.Time < whole.Time || !got.Scans {
			t.Errorf("%s: got %+v", sql, got)
		}
	}
	for _, sql := range []string{
		"SELECT sum(n) FROM t WHERE id BETWEEN 5 AND 50", "SELECT max(id) FROM t", "SELECT * FROM t WHERE n = 3 LIMIT 1", "SELECT EXISTS (SELECT FROM t WHERE n = 3)",
	} {
		if got := estimate(sql); got.Scans || got.Time == 0 || 10*got.Time > whole.Time {
			t.Errorf("%s: got %+v, where a scan takes %v", sql, got, whole.Time)
		}
	}
	if got := estimate("SELECT count(*) FROM t WHERE tags @> '{5}'"); got.Scans {
		t.Errorf("a GIN index: got %+v", got)
	}
}

func TestBothPathsHashArgumentsAlike(t *testing.T) {
	bind := &pgproto3.Bind{ParameterFormatCodes: []int16{0, 1, 0}, Parameters: [][]byte{[]byte("a"), nil, {0, 1}}, ResultFormatCodes: []int16{1}}
	message, err := bind.Encode(nil)
	if err != nil {
		t.Fatal(err)
	}
	const typeLengthAndNames = 1 + 4 + 2
	if got, want := withArguments(7, message[typeLengthAndNames:]), withParameters(7, bind.Parameters); got != want || got == withParameters(7, nil) {
		t.Errorf("got %d, want %d", got, want)
	}
}
