package conformance

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/yoda-proxy/yoda/internal/engine/duck"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/internal/testkit/proxytest"
)

// tamper changes the file of a mirror that is not open.
func tamper(t *testing.T, path, sql string) {
	t.Helper()
	db, err := duck.Open(duck.Options{Path: path})
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	conn, err := db.Connect()
	if err == nil {
		err = conn.Exec(t.Context(), sql)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func expectFailure(t *testing.T, dir string, args []string, wanted ...string) {
	t.Helper()
	stdout, stderr, err := proxytest.Run(t, dir, args...)
	for _, text := range wanted {
		if err == nil || !strings.Contains(stdout+stderr, text) {
			t.Errorf("%q should fail with %q, but gave %v:\n%s%s", args, text, err, stdout, stderr)
		}
	}
}

func TestVerifyAndBackupUnderLoad(t *testing.T) {
	inBothModes(t, func(b *bank) {
		t := b.t
		pgtest.Exec(t, b.server.Connect(), "INSERT INTO accounts VALUES (11, 0, 0), (12, 0, 0)")
		b.open()
		b.verb("verify")
		before := b.commits.Load()
		b.verb("backup", "--to", "copy")
		expectFailure(t, b.server.Dir, append([]string{"backup", "--to", "copy"}, b.flags...), "is not empty")
		b.verb("verify", "--data", "copy")
		// Embedded, the copy has every version; a source that has moved on leaves a gap.
		kept := fmt.Sprintf("SELECT count(*) >= %d AS kept FROM yoda_history.accounts", 12+2*before)
		if b.upstream == nil {
			kept = "SELECT count(*) = 12 + 2 * (SELECT count(*) FROM transfers) AS kept FROM yoda_history.accounts"
		}
		expect(t, "history in the backup", b.verb("query", "--data", "copy", "--format", "csv", kept), "kept\nt\n")

		b.server.Stop(syscall.SIGTERM)
		tamper(t, b.mirrorFile(), `UPDATE live1 SET c1 = 13 WHERE c1 = 11; INSERT INTO live1 FROM live1 WHERE c1 = 12;
			DELETE FROM past1 WHERE _seq = (SELECT min(_seq) FROM past1 WHERE _op = 'U')`)
		b.server.Resume()
		expectFailure(t, b.server.Dir, append([]string{"verify"}, b.flags...), "rows that differ: 3", "public.transfers: ok",
			"(id)=(11) is missing from the mirror", "(id)=(13) is not in the source", "(id)=(12) has versions that overlap", "has a hole")
		b.verb("verify", "--repair")
		b.verb("verify")
	})
}

func TestVerifyComparesPolledTables(t *testing.T) {
	dir := proxytest.WriteConfig(t, `[sidecar]
		source = "source.db"
		delete_detection = "soft_delete:gone"
		tables = [{table_name = "t", primary_key = ["id"], updated_at_column = "at"}]`)
	write := func(sql string) { writeAsAnotherProgram(t, filepath.Join(dir, "source.db"), sql) }
	write(`CREATE TABLE t (id INTEGER PRIMARY KEY, v TEXT, at INTEGER, gone INTEGER);
		INSERT INTO t VALUES (1, 'a', 1700000000, NULL), (2, 'b', 1700000000, 1700000100), (3, 'c', 1700009000, NULL)`)
	expect(t, "verify", proxytest.MustRun(t, dir, "verify"), "public.t: ok, 2 rows\n")
	write("UPDATE t SET v = 'unseen' WHERE id = 1")
	expectFailure(t, dir, []string{"verify"}, "(id)=(1) has other values in the mirror")
	proxytest.MustRun(t, dir, "verify", "--repair")
	proxytest.MustRun(t, dir, "backup", "--to", "copy")
	expect(t, "the backup", proxytest.MustRun(t, dir, "query", "--data", "copy", "--format", "csv", "SELECT v FROM t ORDER BY id"), "v\nunseen\nc\n")
}

func TestScheduledBackupsAreRotated(t *testing.T) {
	server := proxytest.Serve(t, proxytest.WriteConfig(t, "[backup]\npath = 'backups'\nevery = '50ms'\nkeep = 2"))
	proxytest.Eventually(t, "four backups", func() bool { return strings.Count(server.Log(), "backed up") >= 4 })
	server.Stop(syscall.SIGTERM)
	if kept, err := os.ReadDir(filepath.Join(server.Dir, "backups")); len(kept) != 2 {
		t.Errorf("kept %v, %v", kept, err)
	}
}

func TestRetentionAndExcludedColumns(t *testing.T) { inEachMode(t, retentionAndExcludedColumns) }

func retentionAndExcludedColumns(t *testing.T, at site) {
	const engine = "[engine]\nsync_mode = 'temporal'\n"
	dir := proxytest.WriteConfig(t, engine)
	configure := func(tables string) {
		if err := os.WriteFile(filepath.Join(dir, "htap.toml"), []byte(engine+tables), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	query := func(sql string) string { return proxytest.MustRun(t, dir, at.with("query", "--format", "csv", sql)...) }
	query("CREATE TABLE people (id int PRIMARY KEY, secret text); CREATE TABLE events (id int PRIMARY KEY, n int)")
	query("SELECT yoda.sync()")
	query("INSERT INTO people VALUES (1, 'old'); UPDATE people SET secret = 'new'; INSERT INTO events VALUES (1, 1); UPDATE events SET n = 2")
	query("SELECT count(*) FROM yoda_history.people")

	configure("[[tables]]\nname = 'people'\nexclude_columns = ['secret']\n[[tables]]\nname = 'public.events'\nretention = '1s'")
	server, url := at.serve(t, dir)
	query("ALTER TABLE people RENAME secret TO hidden; INSERT INTO people VALUES (2, 'later')")
	expect(t, "history", query("SELECT count(*), count(hidden) FROM yoda_history.people"), "count,count\n3,0\n")
	expect(t, "a report", query("SELECT max(hidden) FROM people"), "max\nnew\n")
	expectFailure(t, dir, []string{"query", "SELECT * FROM people FOR SYSTEM_TIME AS OF now()"}, `"hidden" of table "people" is excluded`)
	proxytest.MustRun(t, dir, "verify")
	conn := pgtest.Connect(t, url)
	proxytest.Eventually(t, "retention", func() bool { return pgtest.Exec(t, conn, "SELECT count(*) FROM yoda_history.events")[0][0] == "1" })
	expectFailure(t, dir, []string{"query", "SELECT * FROM events FOR SYSTEM_TIME AS OF now() - interval '1 hour'"}, "does not cover")
	server.Stop(syscall.SIGTERM)

	configure("")
	expect(t, "without the exclusion", query("SET yoda.route = olap; SELECT hidden FROM people ORDER BY id"), "hidden\nnew\nlater\n")
}
