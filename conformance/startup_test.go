package conformance

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/yoda-proxy/yoda/internal/engine/sqlite"
	"github.com/yoda-proxy/yoda/internal/testkit/parity"
	"github.com/yoda-proxy/yoda/internal/testkit/proxytest"
)

func TestPathsThatCannotWorkLeaveNothingBehind(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	expectFailure(t, dir, []string{"exec", "--data", "what?now", "SELECT 1"}, `"?"`)
	expectFailure(t, dir, []string{"exec", "--db", "what?.db", "SELECT 1"}, `"?"`, "--data")
	for _, verb := range [][]string{{"query", "SELECT 1"}, {"status"}, {"verify"}, {"detach"}, {"backup", "--to", "b"}, {"export", "--to", "e"}} {
		expectFailure(t, dir, append(verb, "--db", "typo.db"), "typo.db does not exist")
		expectFailure(t, dir, append(verb, "--data", "typo"), "typo does not exist")
	}
	if left, err := os.ReadDir(dir); len(left) > 0 || err != nil {
		t.Errorf("left %v, %v", left, err)
	}
	proxytest.MustRun(t, dir, "exec", "--db", "what?.db", "--data", "a*b [c]#%20", "CREATE TABLE t ()")
	expectFailure(t, dir, []string{"backup", "--data", "a*b [c]#%20", "--to", "b?"}, `"?"`)
}

func TestHangupWhileOpeningIsAReload(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	other, err := sqlite.Open(filepath.Join(dir, "app.db"), sqlite.OpenCreate)
	must(t, err)
	defer other.Close()
	must(t, other.Exec(t.Context(), "PRAGMA journal_mode = WAL; BEGIN IMMEDIATE")) // The server waits for this transaction.
	log, err := os.Create(filepath.Join(dir, "log"))
	must(t, err)
	defer log.Close()
	server := exec.CommandContext(t.Context(), proxytest.Binary(t), "serve", "--db", "app.db", "--listen", "127.0.0.1:0")
	server.Dir, server.Stderr = dir, log
	must(t, server.Start())
	exited := make(chan error, 1)
	go func() { exited <- server.Wait() }()
	proxytest.Eventually(t, "the server to claim the file", func() bool {
		_, err := os.Stat(filepath.Join(dir, "app.db-yoda-lock"))
		return err == nil
	})
	must(t, server.Process.Signal(syscall.SIGHUP))
	must(t, other.Exec(t.Context(), "COMMIT"))
	proxytest.Eventually(t, "the reload", func() bool {
		return len(exited) > 0 || strings.Contains(parity.ReadFile(t, log.Name()), "reloaded users")
	})
	must(t, server.Process.Signal(syscall.SIGTERM))
	must(t, <-exited)
}
