package conformance

import (
	"context"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/internal/testkit/proxytest"
)

func TestShadowReads(t *testing.T) { inEachMode(t, shadowReads) }

func shadowReads(t *testing.T, at site) {
	server, url := at.serve(t, proxytest.WriteConfig(t, "[engine]\nshadow = 1"))
	c := travel(t, url)
	c.define("CREATE TABLE t (id int PRIMARY KEY, n int, f float8); INSERT INTO t SELECT i, 1, i / 7.0 FROM generate_series(1, 5000) i")
	givesOn := func(route, want, sql string) {
		t.Helper()
		c.gives(want, "%s", sql)
		c.gives("[["+route+"]]", "SHOW yoda.last_route")
	}
	status := func() string { return proxytest.MustRun(t, server.Dir, "status") }

	ctx, stop := context.WithCancel(t.Context())
	var writing sync.WaitGroup
	writer := pgtest.Connect(t, url)
	writing.Go(func() {
		for ctx.Err() == nil && writer.Exec(t.Context(), "UPDATE t SET n = 1 - n WHERE id = 1").Close() == nil {
		}
	})
	for range 5 {
		c.rows("SELECT sum(n), sum(f) FROM t")
		c.rows("SELECT id / 10, count(*) FROM t GROUP BY 1 ORDER BY 2 DESC LIMIT 3")
	}
	stop()
	writing.Wait()
	c.rows("UPDATE t SET n = 1 WHERE id = 1")
	const total = "SELECT sum(n) FROM t"
	c.rows("SELECT yoda.sync()")
	givesOn("olap", "[[5000]]", total)
	if got := status(); !strings.Contains(got, " same, 0 different") || strings.Contains(got, ": 0 same") {
		t.Fatalf("while the mirror is right:\n%s", got)
	}

	server.Stop(syscall.SIGTERM)
	tamper(t, filepath.Join(server.Dir, "yoda-data", "mirror.duckdb"), "UPDATE live1 SET c2 = 7 WHERE c1 = 9")
	server.Resume()
	c = travel(t, url)
	c.rows("SELECT yoda.sync()")
	givesOn("oltp", "[[5000]]", total)
	givesOn("oltp", "[[5000]]", total)
	givesOn("olap", "[[5000]]", "SELECT count(*) FROM t")
	c.gives("[[2]]", "SELECT fallbacks FROM yoda.queries WHERE fallback_reason LIKE '%%shadow%%'")
	c.fails("0A000", "SET yoda.route = olap; "+total)
	for what, got := range map[string]string{"EXPLAIN": c.rows("EXPLAIN (YODA) " + total), "the log": server.Log()} {
		if !strings.Contains(got, "shadow read found") {
			t.Errorf("%s does not tell of the pin:\n%s", what, got)
		}
	}
	if got := status(); !strings.Contains(got, "1 different, 0 undecided; 1 query shapes pinned") {
		t.Errorf("after the difference:\n%s", got)
	}

	proxytest.MustRun(t, server.Dir, "verify", "--repair")
	server.Signal(syscall.SIGHUP)
	proxytest.Eventually(t, "the reload", func() bool { return strings.Contains(server.Log(), "reloaded") })
	givesOn("olap", "[[5000]]", total)
}
