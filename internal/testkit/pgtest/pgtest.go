// Package pgtest starts throwaway Postgres servers, the judges of SQL behaviour in tests.
package pgtest

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// Options adjust a server. The zero value is Postgres 15 with C.UTF-8, UTC, trust logins and logical WAL.
type Options struct {
	// BinDir holds the server's programs, if not the default ones.
	BinDir string
	// InitArgs are added to initdb's, and Settings ("name=value") to the server's.
	InitArgs, Settings []string
}

// Server is a running Postgres whose superuser is postgres.
type Server struct {
	Port    int
	DataDir string
	options Options
	owner   *syscall.Credential
	process *exec.Cmd
}

// BinDir finds Postgres 15's programs: in YODA_TEST_PGBIN, where Debian puts them, or on the PATH.
func BinDir() (string, error) {
	for _, dir := range []string{os.Getenv("YODA_TEST_PGBIN"), "/usr/lib/postgresql/15/bin"} {
		if _, err := os.Stat(filepath.Join(dir, "initdb")); dir != "" && err == nil {
			return dir, nil
		}
	}
	initdb, err := exec.LookPath("initdb")
	if err == nil {
		initdb, err = filepath.EvalSymlinks(initdb)
	}
	if err != nil {
		return "", errors.New("no Postgres found: run `make test`, or set YODA_TEST_PGBIN")
	}
	return filepath.Dir(initdb), nil
}

// Program returns the path of one of Postgres's programs, such as psql.
func Program(t testing.TB, name string) string {
	t.Helper()
	dir, err := BinDir()
	if err != nil {
		t.Fatal(err)
	}
	return filepath.Join(dir, name)
}

// Start runs a server of the test's own, until the test ends.
func Start(t testing.TB, options Options) *Server {
	t.Helper()
	server, err := create(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.destroy)
	return server
}

var shared struct {
	once   sync.Once
	server *Server
	err    error
}

// Shared returns the server that the package's tests share. Their TestMain must call Main.
func Shared(t testing.TB) *Server {
	t.Helper()
	shared.once.Do(func() { shared.server, shared.err = create(Options{}) })
	if shared.err != nil {
		t.Fatal(shared.err)
	}
	return shared.server
}

// Main runs a package's tests, and then removes the shared server.
func Main(m *testing.M) int {
	code := m.Run()
	if shared.server != nil {
		shared.server.destroy()
	}
	return code
}

func create(options Options) (server *Server, err error) {
	if options.BinDir == "" {
		if options.BinDir, err = BinDir(); err != nil {
			return nil, err
		}
	}
	server = &Server{options: options}
	if server.Port, err = FreePort(); err != nil {
		return nil, err
	}
	if server.DataDir, err = os.MkdirTemp("", "yoda-pgtest-"); err != nil {
		return nil, err
	}
	if err = server.initialise(); err == nil {
		err = server.Resume()
	}
	if err != nil {
		server.destroy()
		return nil, err
	}
	return server, nil
}

func (s *Server) initialise() error {
	if os.Geteuid() == 0 { // Postgres refuses to run as root.
		nobody, err := user.Lookup("nobody")
		if err != nil {
			return err
		}
		uid, uidErr := strconv.Atoi(nobody.Uid)
		gid, gidErr := strconv.Atoi(nobody.Gid)
		if err := errors.Join(uidErr, gidErr, os.Chown(s.DataDir, uid, gid)); err != nil {
			return err
		}
		s.owner = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	}
	args := []string{"-D", s.DataDir, "-U", "postgres", "-A", "trust", "-E", "UTF8", "--locale=C.UTF-8", "--no-sync"}
	if output, err := s.command("initdb", append(args, s.options.InitArgs...)).CombinedOutput(); err != nil {
		return fmt.Errorf("initdb: %w\n%s", err, output)
	}
	return nil
}

func (s *Server) command(program string, args []string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(s.options.BinDir, program), args...)
	cmd.Dir = s.DataDir
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: s.owner}
	return cmd
}

// Resume starts a stopped server on its old port, and waits until it takes connections.
func (s *Server) Resume() error {
	args := []string{"-D", s.DataDir, "-p", strconv.Itoa(s.Port), "-h", "127.0.0.1", "-k", s.DataDir}
	settings := []string{
		"fsync=off", "wal_level=logical", "max_slot_wal_keep_size=20GB", "timezone=UTC", "shared_buffers=32MB",
		"max_replication_slots=200", "max_wal_senders=40",
	}
	for _, setting := range append(settings, s.options.Settings...) {
		args = append(args, "-c", setting)
	}
	logPath := filepath.Join(s.DataDir, "server.log")
	log, err := os.OpenFile(logPath, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o644)
	if err != nil {
		return err
	}
	process := s.command("postgres", args)
	process.Stderr = log
	if err := errors.Join(process.Start(), log.Close()); err != nil {
		return err
	}
	s.process = process
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(25 * time.Millisecond) {
		conn, err := pgconn.Connect(context.Background(), "user=postgres port="+strconv.Itoa(s.Port)+" host="+s.DataDir)
		if err == nil {
			return conn.Close(context.Background())
		}
	}
	output, _ := os.ReadFile(logPath)
	return fmt.Errorf("postgres did not start:\n%s", output)
}

// Unset leaves one of the options' settings to its default from the next start on.
func (s *Server) Unset(name string) {
	s.options.Settings = slices.DeleteFunc(s.options.Settings, func(setting string) bool { return strings.HasPrefix(setting, name+"=") })
}

// Stop ends the server: SIGINT is a clean shutdown, and SIGQUIT is a crash.
func (s *Server) Stop(signal syscall.Signal) {
	if s.process != nil {
		_ = s.process.Process.Signal(signal)
		_ = s.process.Wait()
		s.process = nil
	}
}

func (s *Server) destroy() {
	s.Stop(syscall.SIGQUIT)
	_ = os.RemoveAll(s.DataDir)
}

// URL returns the superuser's connection string for a database.
func (s *Server) URL(database string) string {
	return fmt.Sprintf("postgres://postgres@127.0.0.1:%d/%s?sslmode=disable", s.Port, database)
}

var databases atomic.Int64

// NewDatabase creates an empty database, and returns its URL.
func (s *Server) NewDatabase(t testing.TB) string {
	t.Helper()
	name := fmt.Sprintf("test%d", databases.Add(1))
	conn := Connect(t, s.URL("postgres"))
	Exec(t, conn, "CREATE DATABASE "+name)
	_ = conn.Close(context.Background())
	return s.URL(name)
}

// Connect opens a connection, to any server, until the test ends.
func Connect(t testing.TB, url string) *pgconn.PgConn {
	t.Helper()
	conn, err := pgconn.Connect(context.Background(), url)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}

// Exec runs statements that must succeed, and returns the last one's rows as text, NULL as "NULL".
func Exec(t testing.TB, conn *pgconn.PgConn, sql string) [][]string {
	t.Helper()
	results, err := conn.Exec(context.Background(), sql).ReadAll()
	if err != nil {
		t.Fatalf("%s: %v", sql, err)
	}
	if len(results) == 0 {
		return nil
	}
	var rows [][]string
	for _, row := range results[len(results)-1].Rows {
		texts := make([]string, len(row))
		for i, value := range row {
			if texts[i] = string(value); value == nil {
				texts[i] = "NULL"
			}
		}
		rows = append(rows, texts)
	}
	return rows
}

// FreePort returns a loopback port that nothing listens on.
func FreePort() (int, error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return 0, err
	}
	port := listener.Addr().(*net.TCPAddr).Port
	return port, listener.Close()
}

// BinDir18 finds Postgres 18's programs. Without them it skips the test, except in CI.
func BinDir18(t testing.TB) string {
	t.Helper()
	dir := os.Getenv("YODA_TEST_PGBIN18")
	if dir == "" && os.Getenv("CI") == "true" {
		t.Fatal("YODA_TEST_PGBIN18 is not set")
	} else if dir == "" {
		t.Skip("set YODA_TEST_PGBIN18 to the folder of Postgres 18's programs")
	}
	return dir
}
