package bench

import (
	"context"
	"syscall"
	"testing"
	"time"

	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/internal/testkit/proxytest"
)

// BenchmarkRestart times the outage that a new client sees, while the old server has a slow query and changes to merge.
func BenchmarkRestart(b *testing.B) {
	proxy := serveSidecar(b, startBank(b))
	outage := paired(func() time.Duration {
		old, slow, answered := proxy, proxy.Connect(), make(chan error)
		go func() { answered <- slow.Exec(context.Background(), "SELECT pg_sleep(6)").Close() }()
		runPgbench(b, old.URL("postgres"), "-n", "-c", "4", "-T", "1")
		took := timed(func() {
			old.Signal(syscall.SIGTERM)
			proxy = old.Succeed()
			pgtest.Exec(b, proxy.Connect(), "SELECT 1")
		})()
		if err := <-answered; err != nil {
			b.Errorf("the slow query failed: %v", err)
		}
		proxytest.Eventually(b, "the old server to end", old.Exited)
		return took
	})[0]
	recordTimes("from SIGTERM to the successor's first answer", "the bound", outage, 2*time.Second, 1)
}
