// Package proxytest runs the built yoda-proxy binary for black-box tests.
package proxytest

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
)

var built struct {
	once      sync.Once
	dir, path string
	err       error
}

// Main runs a package's tests, and then removes the binary and the shared Postgres.
func Main(m *testing.M) int {
	code := pgtest.Main(m)
	if built.dir != "" {
		_ = os.RemoveAll(built.dir)
	}
	return code
}

// Binary returns the program under test: YODA_TEST_BINARY, or else a fresh build.
func Binary(t testing.TB) string {
	t.Helper()
	built.once.Do(func() {
		if built.path = os.Getenv("YODA_TEST_BINARY"); built.path != "" {
			return
		}
		if built.dir, built.err = os.MkdirTemp("", "yoda-binary-"); built.err != nil {
			return
		}
		built.path = filepath.Join(built.dir, "yoda-proxy")
		build := exec.Command("go", "build", "-ldflags=-w", "-o", built.path, "github.com/yoda-proxy/yoda/cmd/yoda-proxy")
		if output, err := build.CombinedOutput(); err != nil {
			built.err = fmt.Errorf("go build: %w\n%s", err, output)
		}
	})
	if built.err != nil {
		t.Fatal(built.err)
	}
	return built.path
}

// Run runs a verb in a folder, and returns what it printed.
func Run(t testing.TB, dir string, args ...string) (stdout, stderr string, err error) {
	t.Helper()
	var out, errs strings.Builder
	cmd := exec.Command(Binary(t), args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, &out, &errs
	err = cmd.Run()
	return out.String(), errs.String(), err
}

// MustRun is Run for a verb that must succeed.
func MustRun(t testing.TB, dir string, args ...string) string {
	t.Helper()
	stdout, stderr, err := Run(t, dir, args...)
	if err != nil {
		t.Fatalf("yoda-proxy %q: %v\n%s", args, err, stderr)
	}
	return stdout
}

// WriteConfig makes a folder that holds an htap.toml.
func WriteConfig(t testing.TB, text string) (dir string) {
	t.Helper()
	dir = t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "htap.toml"), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return dir
}

// Server is a running verb that listens.
type Server struct {
	Dir  string
	Port int
	t    testing.TB
	args []string

	process *exec.Cmd
	exited  chan struct{}
	log     sharedBuffer
}

// Serve runs `yoda-proxy serve` in a folder until the test ends. Its log is shown if the test fails.
func Serve(t testing.TB, dir string, flags ...string) *Server {
	t.Helper()
	return Launch(t, dir, append([]string{"serve"}, flags...)...)
}

// Launch is Serve for any verb that takes --listen.
func Launch(t testing.TB, dir string, args ...string) *Server {
	t.Helper()
	port, err := pgtest.FreePort()
	if err != nil {
		t.Fatal(err)
	}
	return launch(&Server{Dir: dir, Port: port, t: t, args: append(args, "--listen", fmt.Sprintf("127.0.0.1:%d", port))})
}

// Succeed starts another server with the same folder, port and flags, while this one is stopping.
func (s *Server) Succeed() *Server {
	s.t.Helper()
	return launch(&Server{Dir: s.Dir, Port: s.Port, t: s.t, args: s.args})
}

func launch(s *Server) *Server {
	t := s.t
	t.Helper()
	t.Cleanup(func() {
		s.Stop(syscall.SIGKILL)
		if strings.Contains(s.Log(), "WARNING: DATA RACE") {
			t.Error("the race detector has reported a race")
		}
		if t.Failed() {
			t.Logf("server log:\n%s", s.Log())
		}
	})
	s.Resume()
	return s
}

// Resume starts a stopped server again, and waits until it listens.
func (s *Server) Resume() {
	s.t.Helper()
	started := strings.Count(s.Log(), "listening")
	process, exited := exec.Command(Binary(s.t), s.args...), make(chan struct{})
	process.Dir, process.Stdout, process.Stderr = s.Dir, &s.log, &s.log
	if err := process.Start(); err != nil {
		s.t.Fatal(err)
	}
	s.process, s.exited = process, exited
	go func() {
		_ = process.Wait()
		close(exited)
	}()
	Eventually(s.t, "the server to listen", func() bool {
		select {
		case <-exited:
			s.t.Fatalf("the server exited: %v", process.ProcessState)
		default:
		}
		return strings.Count(s.Log(), "listening") > started
	})
}

// Stop signals the server, waits for it to end, and returns its exit code.
func (s *Server) Stop(signal syscall.Signal) int {
	if s.process == nil {
		return 0
	}
	_ = s.process.Process.Signal(signal)
	<-s.exited
	return s.process.ProcessState.ExitCode()
}

// Log returns all that the server has printed.
func (s *Server) Log() string { return s.log.String() }

// URL returns a connection string for the user postgres.
func (s *Server) URL(database string) string {
	return fmt.Sprintf("postgres://postgres@127.0.0.1:%d/%s?sslmode=disable", s.Port, database)
}

// Connect opens a connection to a server with its own catalog.
func (s *Server) Connect() *pgconn.PgConn {
	s.t.Helper()
	return pgtest.Connect(s.t, s.URL("postgres"))
}

// Eventually waits for something that the product does in the background.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	for !holds() {
		select {
		case <-ctx.Done():
			t.Fatalf("gave up waiting for %s", what)
		case <-time.After(20 * time.Millisecond):
		}
	}
}

type sharedBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *sharedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(p)
}

func (b *sharedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}
