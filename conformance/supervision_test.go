package conformance

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/yoda-proxy/yoda/internal/testkit/parity"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/internal/testkit/proxytest"
)

var mirrorKills = flag.Int("mirror-kills", 8, "how often the mirror's process is killed under load")

func TestKillingTheMirrorCostsNoClientAnything(t *testing.T) {
	inEachMode(t, func(t *testing.T, at site) {
		dir := t.TempDir()
		server, url := at.serve(t, dir, "--sync-mode", "temporal")
		runTool(t, "pgbench", "-i", url)
		admin, open := travel(t, url), travel(t, url)
		admin.define("ALTER TABLE pgbench_history REPLICA IDENTITY FULL")
		start := admin.now()
		open.rows("BEGIN; SELECT count(*) FROM pgbench_tellers")

		ctx, stop := context.WithCancel(t.Context())
		var load sync.WaitGroup
		var written, read atomic.Int64
		load.Go(func() {
			for ctx.Err() == nil {
				report, err := exec.Command(pgtest.Program(t, "pgbench"), "-n", "-c", "2", "-t", "100", "-R", "300", "-M", "prepared", url).CombinedOutput()
				if written.Add(200); err != nil || !strings.Contains(string(report), "processed: 200/200") {
					t.Errorf("TPC-B: %v\n%s", err, report)
				}
			}
		})
		const balanced = "SELECT (SELECT sum(abalance) FROM pgbench_accounts@) - (SELECT sum(bbalance) FROM pgbench_branches@)"
		for route, sql := range map[string][]string{
			"auto": {strings.ReplaceAll(balanced, "@", ""), "SELECT count(*) FROM yoda.diff('pgbench_tellers', " + start + ", " + start + ")"},
			"olap": {strings.ReplaceAll(balanced, "@", ""), strings.ReplaceAll(balanced, "@", " FOR SYSTEM_TIME AS OF "+start)},
		} {
			reader := travel(t, url)
			reader.rows("SET yoda.route = %s", route)
			load.Go(func() {
				for i := 0; ctx.Err() == nil; i++ {
					if answer := parity.Ask(reader.conn, parity.Simple, sql[i%2]); fmt.Sprint(answer.Rows) != `[["0"]]` {
						t.Errorf("route %s: %s: %s", route, sql[i%2], answer)
					}
					read.Add(1)
				}
			})
		}
		random := rand.New(rand.NewPCG(1, 1))
		for range *mirrorKills {
			server.SignalMirror(syscall.SIGKILL)
			// Some kills hit the next process while it is starting.
			if before := read.Load(); random.IntN(4) > 0 {
				admin.rows("SELECT yoda.sync()")
				proxytest.Eventually(t, "more reads", func() bool { return read.Load() > before+6 })
			}
			time.Sleep(time.Duration(random.IntN(100)) * time.Millisecond)
		}
		stop()
		load.Wait()

		open.rows("UPDATE pgbench_tellers SET filler = 'open' WHERE tid = 1; COMMIT")
		admin.gives(fmt.Sprintf("[[%d %[1]d]]", written.Load()), `SELECT (SELECT count(*) FROM yoda_history.pgbench_history),
			(SELECT count(*) FROM yoda_history.pgbench_branches WHERE _yoda_operation = 'U')`)
		proxytest.MustRun(t, dir, at.with("verify")...)
		if status := proxytest.MustRun(t, dir, at.with("status")...); !strings.Contains(status, fmt.Sprintf("mirror's process: %d\n", *mirrorKills)) {
			t.Errorf("status:\n%s", status)
		}
		t.Logf("%d kills, beside %d transactions and %d reports", *mirrorKills, written.Load(), read.Load())
	})
}

func TestAMirrorThatHangsIsReplacedAndDiesWithItsParent(t *testing.T) {
	server := proxytest.Serve(t, t.TempDir(), "--sync-mode", "temporal")
	c, pinned := travel(t, server.URL("postgres")), travel(t, server.URL("postgres"))
	c.define("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)")
	pinned.gives("[[1]]", "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM yoda_history.t")
	stopped := server.MirrorPID()
	must(t, syscall.Kill(stopped, syscall.SIGSTOP))
	c.rows("INSERT INTO t VALUES (2)")
	c.gives("[[2]]", "SELECT count(*) FROM t")
	c.gives("[[2]]", "SELECT count(*) FROM yoda_history.t")
	pinned.fails("40001", "SELECT count(*) FROM yoda_history.t")
	if proxytest.IsAlive(stopped) {
		t.Error("the stopped process is still there")
	}

	server.SignalMirror(syscall.SIGSEGV)
	c.gives("[[2]]", "SELECT count(*) FROM yoda_history.t")
	last := server.MirrorPID()
	must(t, syscall.Kill(last, syscall.SIGSTOP))
	server.Stop(syscall.SIGKILL)
	proxytest.Eventually(t, "the mirror's process to end", func() bool { return !proxytest.IsAlive(last) })
}
