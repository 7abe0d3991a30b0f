package logical

import (
	"fmt"
	"os/exec"
	"strconv"
	"syscall"
	"testing"

	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/internal/testkit/proxytest"
)

func TestPgbenchThroughKillsAndRestarts(t *testing.T) {
	postgres := pgtest.Start(t, pgtest.Options{})
	p := newPair(t, postgres, "")
	pgbench := func(args ...string) *exec.Cmd {
		return exec.CommandContext(t.Context(), pgtest.Program(t, "pgbench"), args...)
	}
	if output, err := pgbench("-i", "-q", p.url).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	p.write("ALTER TABLE pgbench_history REPLICA IDENTITY FULL")
	p.ask("SELECT yoda.sync()")

	restartSource := func(signal syscall.Signal) {
		postgres.Stop(signal)
		if err := postgres.Resume(); err != nil {
			t.Fatal(err)
		}
	}
	killProxy := func() {
		p.proxy.Stop(syscall.SIGKILL)
		p.proxy.Resume()
	}
	for round, fault := range []func(){
		killProxy, func() { restartSource(syscall.SIGINT) }, killProxy, func() { restartSource(syscall.SIGQUIT) },
		func() { restartSource(syscall.SIGQUIT); killProxy() },
	} {
		var loads []*exec.Cmd
		for _, url := range []string{p.url, p.proxyURL()} {
			loads = append(loads, pgbench("-n", "-c", "2", "-R", "300", "-T", "120", url))
			if err := loads[len(loads)-1].Start(); err != nil {
				t.Fatal(err)
			}
		}
		enough := p.transactions() + 300 + 37*round
		proxytest.Eventually(t, "transactions", func() bool {
			p.ask("SET yoda.route = olap")
			p.expect("SELECT (SELECT sum(tbalance) FROM pgbench_tellers) = (SELECT sum(bbalance) FROM pgbench_branches)", "t")
			return p.transactions() >= enough
		})
		fault()
		for _, load := range loads {
			_ = load.Process.Kill() // It may have ended with its connections.
			_ = load.Wait()
		}
		p.reconnect()
	}

	proxytest.Eventually(t, "the clients to be gone", func() bool {
		return pgtest.Exec(t, p.source, "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'pgbench'")[0][0] == "0"
	})
	p.agree("SELECT count(*), sum(abalance), sum(abalance::bigint * aid) FROM pgbench_accounts")
	p.agree("SELECT * FROM pgbench_tellers ORDER BY tid")
	p.agree("SELECT * FROM pgbench_history ORDER BY mtime, aid, delta")
	transactions := p.transactions()
	for table, first := range map[string]int{"accounts": 100000, "tellers": 10, "branches": 1, "history": 0} {
		p.expect("SELECT count(*) FROM yoda_history.pgbench_"+table, strconv.Itoa(first+transactions))
	}
	p.expect("SELECT count(*) FROM yoda.tables WHERE history LIKE '%, and %'", "0")
}

func (p *pair) transactions() (count int) {
	if _, err := fmt.Sscan(pgtest.Exec(p.t, p.source, "SELECT count(*) FROM pgbench_history")[0][0], &count); err != nil {
		p.t.Fatal(err)
	}
	return count
}
