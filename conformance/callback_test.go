package conformance

import (
	"testing"

	"github.com/yoda-proxy/yoda/internal/testkit/parity"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/internal/testkit/proxytest"
)

func TestCallsOfGoKeepToTheLimits(t *testing.T) {
	const limit = 512 << 20
	server := proxytest.Serve(t, proxytest.WriteConfig(t, "[engine]\nmemory_limit = '512MB'"))
	conn := server.Connect()
	pgtest.Exec(t, conn, "CREATE TABLE t AS SELECT i AS id, md5(i::text) AS t FROM generate_series(1, 20000) i")
	pgtest.Exec(t, conn, "SET yoda.route = olap")
	for _, c := range []struct{ timeout, sql, code string }{
		{"0", "SELECT count(DISTINCT repeat(t, 3000)) FROM t", "53200"},
		{"0", "SELECT count(DISTINCT repeat(t, 900)), max(repeat(t, 901)), min(repeat(t, 902)), max(repeat(t, 903)), min(repeat(t, 904)), max(repeat(t, 905)) FROM t", "53200"},
		{"0", "SELECT max(repeat(t, 30000)) FROM t", "53200"},
		{"0", "SELECT max(length(repeat(t, 30000000))) FROM t", "53200"},
		{"0", "SELECT max(length(repeat(t, 30000))) FROM t WHERE id <= 100", ""},
		{"100ms", "SELECT max(length(repeat(t, 30000))) FROM t", "57014"},
		// One chunk of these would outlast the test.
		{"100ms", "SELECT max(length(factorial(30000 + id % 2000)::text)) FROM t, generate_series(1, 100)", "57014"},
		{"0", "SELECT count(DISTINCT repeat(t, 3)) FROM t", ""},
	} {
		pgtest.Exec(t, conn, "SET statement_timeout = '"+c.timeout+"'")
		if got := parity.Ask(conn, parity.Simple, c.sql); got.Code != c.code {
			t.Fatalf("%s: got %.200s, want SQLSTATE %q", c.sql, got, c.code)
		}
	}
	if peak := server.PeakMemory(); peak > limit {
		t.Errorf("the server has had %d MB", peak>>20)
	}
}

func TestSlowCallsOfGoFromSQLiteAreCanceled(t *testing.T) {
	t.Parallel()
	c := travel(t, proxytest.Serve(t, t.TempDir()).URL("postgres"))
	c.rows("CREATE TABLE t AS SELECT generate_series(1, 40) AS id; CREATE SEQUENCE calls; SET yoda.route = oltp")
	c.rows("SET statement_timeout = '100ms'")
	c.fails("57014", "SELECT max(length(factorial(30000 + nextval('calls'))::text)) FROM t, t AS u")
	c.rows("RESET statement_timeout")
	c.gives("[[t]]", "SELECT nextval('calls') < 100")
}
