package conformance

import (
	"strings"
	"testing"

	"github.com/yoda-proxy/yoda/internal/testkit/proxytest"
)

func TestRevokeFailsWhereItWouldRestrict(t *testing.T) {
	t.Parallel()
	const harmless = `CREATE TABLE t (a int); GRANT ALL ON t TO PUBLIC, bob; REVOKE ALL ON SCHEMA public FROM postgres;
		REVOKE GRANT OPTION FOR SELECT ON t FROM bob`
	restricting := []string{
		"REVOKE SELECT ON t FROM bob", "REVOKE UPDATE (a) ON t FROM postgres, bob", "REVOKE ALL ON ALL TABLES IN SCHEMA public FROM bob",
		"REVOKE USAGE ON SCHEMA public FROM bob", "REVOKE CONNECT ON DATABASE postgres FROM bob", "REVOKE DELETE ON t FROM CURRENT_USER",
		"REVOKE EXECUTE ON FUNCTION yoda.forget FROM bob", "ALTER DEFAULT PRIVILEGES REVOKE SELECT ON TABLES FROM bob",
	}
	open := travel(t, strings.Replace(proxytest.Serve(t, t.TempDir()).URL("postgres"), "postgres@", "app@", 1))
	open.rows(harmless + "; REVOKE ALL ON SCHEMA public FROM PUBLIC; REVOKE ALL ON t FROM PUBLIC, app")
	closed := travel(t, loginURL(proxytest.Serve(t, proxytest.WriteConfig(t, userEntry(t, "app", "")+userEntry(t, "bob", ""))), "app"))
	closed.rows(harmless + "; REVOKE ALL ON t FROM rdsadmin")
	closed.fails("0A000", "REVOKE ALL ON t FROM PUBLIC")
	closed.fails("0A000", "ALTER DEFAULT PRIVILEGES REVOKE ALL ON FUNCTIONS FROM PUBLIC")
	for _, sql := range restricting {
		open.fails("0A000", "%s", sql)
		closed.fails("0A000", "%s", sql)
	}
}

func TestHistoryIsListedOnlyWhenAskedFor(t *testing.T) {
	t.Parallel()
	server := proxytest.Serve(t, proxytest.WriteConfig(t, "[engine]\nsync_mode = 'temporal'\n[[roles]]\nname = 'bi'\nlist_history = true"))
	url := server.URL("postgres")
	c, bi := travel(t, url), travel(t, strings.Replace(url, "postgres@", "bi@", 1))
	c.define("CREATE TABLE users (id int PRIMARY KEY)")
	const columns = "SELECT table_schema FROM information_schema.columns WHERE table_name = 'users' AND column_name = 'id' ORDER BY 1"
	c.gives("[[public]]", columns)
	c.gives("[[public]]", "/* not yoda_history */ "+columns)
	c.gives("[[1]]", "SELECT count(*) FROM pg_class WHERE relname = 'users'")
	bi.gives("[[public] [yoda_history]]", columns)
	c.gives("[[users]]", "SELECT table_name FROM information_schema.tables WHERE table_schema = 'yoda_history'")
	byParameter := c.conn.ExecParams(t.Context(), "SELECT 1 FROM pg_namespace WHERE nspname = $1", [][]byte{[]byte("yoda_history")}, nil, nil, nil).Read()
	if len(byParameter.Rows) != 1 {
		t.Errorf("naming the schema in a parameter gave %v, %v", byParameter.Rows, byParameter.Err)
	}
	if described := runTool(t, "psql", "-X", "-c", `\d yoda_history.users`, url); !strings.Contains(described, "_yoda_seq") {
		t.Errorf("psql described the history as:\n%s", described)
	}
}
