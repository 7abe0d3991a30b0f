package proxy

import (
	"fmt"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/internal/testkit/proxytest"
)

func eitherOf(database string, first, second int) string {
	return fmt.Sprintf("postgres://postgres@127.0.0.1:%d,127.0.0.1:%d/%s?sslmode=disable", first, second, database)
}

func TestClientsFallBackWhenTheProxyDies(t *testing.T) {
	s, address := start(t, salesSchema), httpAddress(t)
	spare := proxytest.Serve(t, t.TempDir(), "--upstream", s.direct, "--relay-only", "--http", address)
	viaSpare, viaDatabase := eitherOf(databaseOf(s.direct), s.Port, spare.Port), eitherOf(databaseOf(s.direct), s.Port, pgtest.Shared(t).Port)
	connect(t, viaSpare).givesOn("olap", count, "3000")
	before := s.client().exec("SELECT clock_timestamp()")
	s.Stop(syscall.SIGKILL)

	c := connect(t, viaSpare)
	c.exec("DELETE FROM sales WHERE id = 1")
	c.givesOn("oltp", count, "2999")
	c.gives("SELECT state FROM yoda.status", "relaying")
	c.fails("0A000", count+" FOR SYSTEM_TIME ALL")
	c.exec("SET yoda.as_of = '" + before + "'")
	c.fails("0A000", count)
	expectAll(t, fetch(t, "http://"+address+"/readyz"), "200 OK")
	direct := connect(t, viaDatabase)
	direct.exec("SET yoda.consistency = eventual; DELETE FROM sales WHERE id = 2")
	direct.gives("SELECT count(*) FROM pg_replication_slots WHERE database = current_database()", "1")

	s.Resume()
	s.sync()
	c = connect(t, viaDatabase)
	c.givesOn("olap", count, "2998")
	c.gives("SELECT id FROM yoda_history.sales WHERE _yoda_operation = 'D' ORDER BY _yoda_seq", "1 2")
	c.gives(count+" FOR SYSTEM_TIME AS OF '"+before+"'", "3000")
}

func TestFailoverToAPromotedStandby(t *testing.T) {
	primary := pgtest.Start(t, pgtest.Options{})
	connect(t, primary.URL("postgres")).exec(salesSchema)
	proxytest.FavourTheMirror(t, primary.URL("postgres"))
	standby := primary.StartStandby(t)
	// The standby comes first, so that only target_session_attrs keeps clients off it.
	s := serve(t, t.TempDir(), eitherOf("postgres", standby.Port, primary.Port)+"&target_session_attrs=read-write")
	s.sync()
	c, promoted := s.client(), connect(t, standby.URL("postgres"))
	before := c.exec("SELECT clock_timestamp()")
	c.exec("DELETE FROM sales WHERE id = 1")
	c.givesOn("olap", count, "2999")

	primary.Stop(syscall.SIGINT) // A clean stop sends the standby everything.
	if _, err := pgconn.Connect(t.Context(), s.proxied); codeOf(err) != "08006" {
		t.Errorf("with no server that takes writes, got %v", err)
	}
	promoted.exec("SELECT pg_promote()")
	promoted.exec("DELETE FROM sales WHERE id = 2")
	c = s.client()
	c.exec("DELETE FROM sales WHERE id = 3")
	c.gives(count+" AS now", "2997")
	proxytest.Eventually(t, "capture on the new primary", func() bool { return c.Exec(t.Context(), "SELECT yoda.sync()").Close() == nil })
	c.givesOn("olap", count, "2997")
	c.gives(count+" FOR SYSTEM_TIME AS OF '"+before+"'", "3000")
	c.gives("SELECT history LIKE '%, and %' FROM yoda.tables", "t")
	proxytest.MustRun(t, s.Dir, "verify")
}
