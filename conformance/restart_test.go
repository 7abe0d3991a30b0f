package conformance

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/yoda-proxy/yoda/internal/testkit/parity"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/internal/testkit/proxytest"
)

func TestASuccessorServesWhileAQueryFinishes(t *testing.T) {
	inEachMode(t, func(t *testing.T, at site) {
		old, url := at.serve(t, t.TempDir(), "--sync-mode", "temporal")
		c, slow, writer := travel(t, url), travel(t, url), travel(t, url)
		c.define("CREATE TABLE t (id serial PRIMARY KEY); INSERT INTO t DEFAULT VALUES")
		writer.rows("BEGIN; INSERT INTO t DEFAULT VALUES")
		answered := make(chan parity.Answer, 1)
		go func() { answered <- parity.Ask(slow.conn, parity.Simple, "SELECT count(*) FROM t, pg_sleep(6)") }()
		proxytest.Eventually(t, "the query to run", func() bool {
			return c.rows("SELECT count(*) FROM pg_stat_activity WHERE state = 'active' AND query LIKE 'SELECT count(*) FROM t,%%'") == "[[1]]"
		})
		old.Signal(syscall.SIGTERM)
		commit := func() { writer.rows("INSERT INTO t DEFAULT VALUES; COMMIT") }
		if at.flags == nil { // SQLite has one writer.
			commit()
		}
		old.Succeed()
		c = travel(t, url)
		c.rows("INSERT INTO t DEFAULT VALUES")
		if len(answered) > 0 {
			t.Error("the successor served only after the query had finished")
		}
		if at.flags != nil {
			commit()
		}
		c.gives("[[1 postgres] [2 postgres] [3 postgres] [4 postgres]]",
			"SELECT id, coalesce(role, CASE id WHEN 1 THEN 'postgres' END) FROM yoda_history.t JOIN yoda.transactions ON txn = _yoda_txn ORDER BY id")
		expect(t, "the slow query", fmt.Sprint((<-answered).Rows), `[["1"]]`)
		proxytest.Eventually(t, "the old server to end", old.Exited)
		expect(t, "its exit code", fmt.Sprint(old.Stop(syscall.SIGKILL)), "0")
		c.rows("INSERT INTO t DEFAULT VALUES")
		proxytest.MustRun(t, old.Dir, at.with("verify")...)
	})
}

func TestSocketActivationAndReadiness(t *testing.T) {
	dir := t.TempDir()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(t, err)
	defer listener.Close()
	socket, err := listener.File()
	must(t, err)
	defer socket.Close()
	notices, err := net.ListenUnixgram("unixgram", &net.UnixAddr{Name: filepath.Join(dir, "notify")})
	must(t, err)
	defer notices.Close()
	hears := func(want string) {
		t.Helper()
		notice := make([]byte, 100)
		size, err := notices.Read(notice)
		must(t, err)
		expect(t, "systemd is told", strings.TrimSpace(string(notice[:size])), want)
	}
	for run := range 2 {
		server := exec.Command("sh", "-c", `LISTEN_PID=$$ exec "$0" serve`, proxytest.Binary(t))
		server.Dir, server.ExtraFiles = dir, []*os.File{socket}
		server.Env = append(os.Environ(), "LISTEN_FDS=1", "NOTIFY_SOCKET="+notices.LocalAddr().String())
		must(t, server.Start())
		t.Cleanup(func() { _ = server.Process.Kill() })
		// The client comes before the server is ready, and waits in the socket's queue.
		conn := pgtest.Connect(t, fmt.Sprintf("postgres://postgres@%s/postgres?sslmode=disable", listener.Addr()))
		hears("READY=1")
		rows := pgtest.Exec(t, conn, "CREATE TABLE IF NOT EXISTS t (id int); INSERT INTO t VALUES (1); SELECT count(*) FROM t")
		expect(t, "rows", rows[0][0], fmt.Sprint(run+1))
		must(t, server.Process.Signal(syscall.SIGTERM))
		hears("STOPPING=1")
		must(t, server.Wait())
	}
}
