package lake

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/parquet-go/parquet-go"

	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/internal/testkit/proxytest"
)

// tiered is a server whose lake can be taken away.
type tiered struct {
	*testing.T
	server *proxytest.Server
	conn   *pgconn.PgConn
	root   string
}

// restart leaves no file in the cache once it has been read.
func (s *tiered) restart(engine, rest string) {
	s.server.Stop(syscall.SIGTERM)
	config := fmt.Sprintf(keptCopy, "lake") + engine + "\n[lake]\ncache = '1KB'\nkeep_snapshots = '0s'\n" + rest
	must(0, os.WriteFile(filepath.Join(s.server.Dir, "htap.toml"), []byte(config), 0o600))
	s.server.Resume()
	s.conn = s.server.Connect()
}

func (s *tiered) ask(sql string) string { s.Helper(); return fmt.Sprint(pgtest.Exec(s, s.conn, sql)) }

func (s *tiered) coldFiles() []string {
	return must(filepath.Glob(filepath.Join(s.root, "yoda-cold", "*.parquet")))
}

// needsTheLake reports whether a statement fails for lack of the cold files.
func (s *tiered) needsTheLake(sql string) bool {
	s.Helper()
	// The files are emptied and filled again through one handle, so that none comes back which the server removes meanwhile.
	contents := map[*os.File][]byte{}
	for _, name := range s.coldFiles() {
		if file, err := os.OpenFile(name, os.O_RDWR, 0); err == nil {
			contents[file] = must(io.ReadAll(file))
			must(0, file.Truncate(0))
		}
	}
	_, err := s.conn.Exec(s.Context(), sql).ReadAll()
	for file, content := range contents {
		must(file.WriteAt(content, 0))
		must(0, file.Close())
	}
	if failure := (*pgconn.PgError)(nil); err != nil && (!errors.As(err, &failure) || failure.Code != "58030" || !strings.Contains(failure.Message, "only in the lake")) {
		s.Fatalf("%s: %v", sql, err)
	}
	return err != nil
}

func (s *tiered) awaitCold(table string) {
	proxytest.Eventually(s, "versions to leave the mirror", func() bool { return s.needsTheLake("SELECT count(*) FROM yoda_history." + table) })
}

// holds reports whether a file of the lake has a value, which may be compressed.
func (s *tiered) holds(value string) bool {
	return slices.ContainsFunc(localShelf(s.root).list(), func(name string) bool {
		content, err := os.ReadFile(filepath.Join(s.root, name))
		return err == nil && strings.HasSuffix(name, ".parquet") && strings.Contains(fmt.Sprint(readParquet(bytes.NewReader(content), parquet.Field.Name)), value)
	})
}

func TestTiering(t *testing.T) {
	t.Parallel()
	server := proxytest.Serve(t, proxytest.WriteConfig(t, fmt.Sprintf(keptCopy, "lake")))
	s := &tiered{t, server, server.Connect(), filepath.Join(server.Dir, "lake")}
	s.ask(`CREATE TYPE mood AS ENUM ('sad', 'fine'); CREATE TABLE t (id int PRIMARY KEY, v text, secret text, m mood, n numeric(5,1));
		CREATE TABLE child (id int PRIMARY KEY, t int REFERENCES t); CREATE TABLE keyless (v int); INSERT INTO keyless VALUES (1), (1), (2);
		INSERT INTO t SELECT n, 'first ' || n || '.', 'hidden', 'sad', n FROM generate_series(1, 50) n; INSERT INTO child VALUES (1, 7)`)
	then := "'" + pgtest.Exec(t, s.conn, "SELECT clock_timestamp()")[0][0] + "'"
	s.ask("UPDATE t SET v = 'second', secret = NULL WHERE id <= 20; UPDATE keyless SET v = 3 WHERE v = 2; UPDATE child SET t = 8")
	s.ask("DELETE FROM t WHERE id IN (7, 30); UPDATE t SET v = 'third' WHERE id <= 5")
	questions := []string{
		"SELECT * FROM t FOR SYSTEM_TIME AS OF " + then + " ORDER BY id", "SELECT * FROM t FOR SYSTEM_TIME BETWEEN " + then + " AND now() ORDER BY id, v",
		"SELECT *, _yoda_txn FROM yoda_history.t ORDER BY _yoda_seq", "SELECT * FROM keyless FOR SYSTEM_TIME AS OF " + then + " ORDER BY v",
		"SELECT * FROM yoda.diff('t', " + then + ", now())", "SELECT * FROM yoda.changes(0)",
	}
	var want []string
	for _, sql := range questions {
		want = append(want, s.ask(sql))
	}
	expectAnswers := func(where string, conn *pgconn.PgConn) {
		t.Helper()
		for i, sql := range questions {
			if got := fmt.Sprint(pgtest.Exec(t, conn, sql)); got != want[i] {
				t.Errorf("%s, %s\n got %s\nwant %s", where, sql, got, want[i])
			}
		}
	}
	const all = "keep_local = '0s'"
	s.restart(all, "")
	for _, table := range []string{"t", "child", "keyless"} {
		s.awaitCold(table)
	}
	expectAnswers("from the lake", s.conn)

	t.Log("without the lake, only what needs it fails")
	for _, sql := range append(questions, `SELECT yoda.forget('t', '{"id": 7}')`) {
		if !s.needsTheLake(sql) {
			t.Errorf("%s did not need the lake", sql)
		}
	}
	if s.needsTheLake("SET yoda.route = olap; SELECT count(*) FROM t; RESET yoda.route; SELECT * FROM t FOR SYSTEM_TIME AS OF now()") {
		t.Error("the present needs the lake")
	}
	expectAnswers("after the lake is back", s.conn)

	t.Log("a backup and an export have both tiers, and verify reads both")
	backup := filepath.Join(t.TempDir(), "backup")
	proxytest.MustRun(t, server.Dir, "backup", "--to", backup)
	expectAnswers("from the backup", proxytest.Serve(t, t.TempDir(), "--data", backup).Connect())
	proxytest.MustRun(t, server.Dir, "export", "--to", "out")
	awaitTable(t, s.conn, localShelf(filepath.Join(server.Dir, "out")), "t", "id", "v")
	proxytest.MustRun(t, server.Dir, "verify")
	name := s.coldFiles()[0]
	content := must(os.ReadFile(name))
	must(0, os.WriteFile(name, bytes.Replace(content, []byte("PAR1"), []byte("PAR2"), 1), 0o600))
	if stdout, stderr, err := proxytest.Run(t, server.Dir, "verify"); err == nil || !strings.Contains(stdout+stderr, filepath.Base(name)) {
		t.Errorf("verify does not name the damaged file: %v\n%s%s", err, stdout, stderr)
	}
	must(0, os.WriteFile(name, content, 0o600))

	t.Log("undo, schema changes and erasures reach cold versions")
	if got := s.ask("SELECT updated FROM yoda.undo((SELECT max(txn) FROM yoda.transactions))"); got != "[[5]]" {
		t.Errorf("undo updated %s", got)
	}
	s.ask("ALTER TYPE mood RENAME VALUE 'sad' TO 'blue'; ALTER TABLE t ALTER n TYPE text")
	if got := s.ask("SELECT v, m, n || '!' FROM t FOR SYSTEM_TIME AS OF " + then + " WHERE id = 9"); got != "[[first 9. blue 9.0!]]" {
		t.Errorf("the past reads %s", got)
	}
	awaitTable(t, s.conn, localShelf(s.root), "t", "id", "v", "m", "n")
	s.ask("DELETE FROM t WHERE id = 7")
	s.ask(`SELECT yoda.forget('t', '{"id": 7}', cascade => true)`)
	if s.ask("SELECT yoda.sync()"); s.holds("first 7.") || !s.holds("first 8.") || s.ask("SELECT t FROM yoda_history.child") != "[[8]]" {
		t.Error("the erasure has missed something, or gone too far")
	}
	s.awaitCold("t")
	s.restart(all, "[[tables]]\nname = 't'\nexclude_columns = ['secret']")
	if s.ask("SELECT yoda.sync()"); s.holds("hidden") || !s.holds("first 8.") {
		t.Error("the exclusion has missed something, or gone too far")
	}

	t.Log("without keep_local, the versions come back")
	history := s.ask(questions[2])
	s.restart("", "[[tables]]\nname = 't'\nexclude_columns = ['secret']")
	proxytest.Eventually(t, "the cold files to go", func() bool { return len(s.coldFiles()) == 0 })
	if got := s.ask(questions[2]); got != history {
		t.Errorf("history is\n%s\nand was\n%s", got, history)
	}

	t.Log("a file that is missing fails a read as a damaged one does")
	s.restart(all, "[[tables]]\nname = 't'\nexclude_columns = ['secret']")
	s.awaitCold("t")
	for _, name := range s.coldFiles() {
		must(0, os.RemoveAll(name))
	}
	if !s.needsTheLake(questions[2]) {
		t.Error("history was read without its files")
	}
}

// TestTieringThroughKillsAndAnOutage kills the server at each change that it makes to its cold files in S3, and then has S3 hang.
func TestTieringThroughKillsAndAnOutage(t *testing.T) {
	s3, _ := startS3(t)
	wire := &tripwire{only: "/yoda-cold/", tripped: make(chan string, 1)}
	useS3(t, wire.before(t, s3))
	server := proxytest.Serve(t, proxytest.WriteConfig(t, fmt.Sprintf(keptCopy, "s3://history/shop")+"keep_local = '0s'\n[lake]\ncache = '1KB'\nkeep_snapshots = '3s'"))
	conn, updates := server.Connect(), 0
	pgtest.Exec(t, conn, "CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t SELECT generate_series(1, 1000), 0")
	update := func() {
		pgtest.Exec(t, conn, "UPDATE t SET n = n + 1")
		updates++
	}
	const history = "SELECT count(*), count(DISTINCT (id, n)) FROM yoda_history.t"
	expectHistory := func() {
		t.Helper()
		if got, want := fmt.Sprint(pgtest.Exec(t, conn, history)), fmt.Sprintf("[[%d %[1]d]]", 1000*(updates+1)); got != want {
			t.Fatalf("history has %s, want %s", got, want)
		}
	}
	for step, removals := 0, 0; removals < 2; step++ {
		wire.halfway.Store(step%3 == 0)
		wire.left.Store(int64(1 + step%2))
		for ; len(wire.tripped) == 0; time.Sleep(500 * time.Millisecond) {
			update()
		}
		server.Stop(syscall.SIGKILL)
		killedAt := <-wire.tripped
		if t.Log("killed at", killedAt); strings.HasPrefix(killedAt, "DELETE") {
			removals++
		}
		server.Resume()
		conn = server.Connect()
		expectHistory()
	}

	wire.hangs.Store(true)
	failures := make(chan error)
	for range 4 * runtime.NumCPU() { // That is more than may compute at once.
		go func(conn *pgconn.PgConn) { failures <- conn.Exec(t.Context(), history).Close() }(server.Connect())
	}
	time.Sleep(time.Second)
	update()
	if got := pgtest.Exec(t, conn, "SELECT max(n) FROM t FOR SYSTEM_TIME AS OF now()")[0][0]; got != fmt.Sprint(updates) {
		t.Errorf("during the outage, the present has %s", got)
	}
	select {
	case err := <-failures:
		t.Fatalf("a read of the present has waited for the lake, like the one that gave %v", err)
	default:
	}
	if err := <-failures; err == nil || !strings.Contains(err.Error(), "only in the lake") {
		t.Errorf("want an error that names the lake, got %v", err)
	}
	wire.hangs.Store(false)
	for range 4*runtime.NumCPU() - 1 {
		<-failures
	}
	expectHistory()
	proxytest.MustRun(t, server.Dir, "verify")
	awaitTable(t, conn, s3Shelf(t, s3, "shop"), "t", "id", "n")
}
