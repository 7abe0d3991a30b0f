package conformance

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/yoda-proxy/yoda/internal/engine/sqlite"
	"github.com/yoda-proxy/yoda/internal/testkit/proxytest"
	"github.com/yoda-proxy/yoda/internal/testkit/sqlitetest"
)

// adopted is a server on a file that another program made, and goes on using.
type adopted struct {
	traveller
	server *proxytest.Server
	path   string
}

func adopt(t *testing.T, script string) *adopted {
	t.Helper()
	t.Parallel()
	dir := t.TempDir()
	a := &adopted{path: filepath.Join(dir, "app.db")}
	writeAsAnotherProgram(t, a.path, script)
	a.server = proxytest.Serve(t, dir, "--db", "app.db", "--sync-mode", "temporal")
	a.traveller = travel(t, a.server.URL("postgres"))
	a.rows("SELECT yoda.sync()")
	return a
}

func (a *adopted) restart(meanwhile func()) {
	a.server.Stop(syscall.SIGTERM)
	meanwhile()
	a.server.Resume()
	a.traveller = travel(a.t, a.server.URL("postgres"))
}

// bothGive asks the mirror first, with no yoda.sync() before it.
func (a *adopted) bothGive(want, sql string) {
	a.t.Helper()
	a.gives(want, "SET yoda.route = olap; %s", sql)
	a.gives(want, "SET yoda.route = oltp; %s", sql)
	a.rows("RESET yoda.route")
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func askSQLite(t *testing.T, path, sql string) string {
	t.Helper()
	conn, err := sqlite.Open(path, sqlite.OpenReadWrite)
	must(t, err)
	defer conn.Close()
	rows, err := conn.Query(t.Context(), sql)
	must(t, err)
	return fmt.Sprint(rows)
}

func TestABackupRestoredOntoTheLiveFileIsFollowed(t *testing.T) {
	const schema, all = "CREATE TABLE t (id INTEGER PRIMARY KEY, v TEXT); INSERT INTO t VALUES (1, 'a')", "SELECT * FROM t ORDER BY id"
	a := adopt(t, schema)
	a.define("CREATE TABLE own (id serial PRIMARY KEY, n numeric(4,1)); INSERT INTO own (n) VALUES (1)")
	backup, unadopted := a.path+".backup", a.path+".unadopted"
	must(t, sqlite.Backup(t.Context(), a.path, backup))
	// Fewer, as many and more writes follow the restore than it undid.
	for _, writes := range []int{1, 3, 9} {
		a.define("INSERT INTO t VALUES (2, 'lost'); DELETE FROM t WHERE id = 1")
		between := a.now()
		a.define("UPDATE t SET v = 'also lost'")
		must(t, sqlite.Backup(t.Context(), backup, a.path))
		for range writes {
			a.rows("INSERT INTO t VALUES (3, 'new') ON CONFLICT (id) DO UPDATE SET v = 'new'")
		}
		a.bothGive("[[1 a] [3 new]]", all)
		a.gives("[[2 lost]]", "SELECT * FROM t FOR SYSTEM_TIME AS OF %s WHERE id < 3", between)
	}
	a.define("DROP TABLE own; CREATE TABLE later (id int); ALTER TABLE t ADD w int")
	must(t, sqlite.Backup(t.Context(), backup, a.path))
	a.rows("SELECT yoda.sync()")
	a.bothGive("[[1 a]]", all)
	a.fails("42P01", "SELECT * FROM later")
	a.rows("INSERT INTO own (n) VALUES (2.25)")
	a.bothGive("[[1.0] [2.3]]", "SELECT n FROM own ORDER BY id")

	writeAsAnotherProgram(t, unadopted, schema+", (7, 'b')")
	must(t, sqlite.Backup(t.Context(), unadopted, a.path))
	a.rows("INSERT INTO t VALUES (8, 'c')")
	a.bothGive("[[1 a] [7 b] [8 c]]", all)
	proxytest.MustRun(t, a.server.Dir, "verify", "--db", "app.db")
}

func TestAFileMovedOverTheLiveOneStopsTheStore(t *testing.T) {
	a := adopt(t, "CREATE TABLE t (id INTEGER PRIMARY KEY)")
	a.define("INSERT INTO t VALUES (1)")
	writeAsAnotherProgram(t, a.path+".new", "CREATE TABLE t (id INTEGER PRIMARY KEY); INSERT INTO t VALUES (5)")
	must(t, os.Rename(a.path+".new", a.path))
	a.fails("58030", "INSERT INTO t VALUES (2)")
	a.fails("58030", "SELECT * FROM t")
	a.restart(func() {})
	a.bothGive("[[5]]", "SELECT * FROM t")
}

func TestWritesThatFireNoTriggerFailOrAreFound(t *testing.T) {
	a := adopt(t, "CREATE TABLE t (id INTEGER PRIMARY KEY, b BLOB, s TEXT); INSERT INTO t VALUES (1, x'00', 'a')")
	a.define(`CREATE TABLE own (id int PRIMARY KEY, b bytea); INSERT INTO own VALUES (1, '\x00'); ALTER TABLE own ADD n int NOT NULL DEFAULT 1`)
	for _, place := range [][2]string{{"t", "b"}, {"t", "s"}, {"own", "b"}} {
		if err := sqlitetest.WriteBlob(a.path, place[0], place[1], 1, "x"); err == nil || !strings.Contains(err.Error(), "indexed") {
			t.Errorf("writing %v in place gave %v", place, err)
		}
	}
	other, err := sqlite.Open(a.path, sqlite.OpenReadWrite)
	must(t, err)
	defer other.Close()
	other.EnableTriggers(false)
	before := a.now()
	for i := range 2 {
		must(t, other.Exec(t.Context(), "UPDATE t SET s = s || 'b'"))
		a.bothGive("[[a"+strings.Repeat("b", i+1)+"]]", "SELECT s FROM t")
	}
	a.gives("[[a]]", "SELECT s FROM t FOR SYSTEM_TIME AS OF %s", before)
	a.gives("[[1]]", "SELECT count(*) FROM yoda_history.own WHERE n = 1")

	a.restart(func() {
		writeAsAnotherProgram(t, a.path, "INSERT INTO t (id, s) VALUES (2, 'logged')")
		must(t, other.Exec(t.Context(), "UPDATE t SET s = 'unseen' WHERE id = 1"))
	})
	a.bothGive("[[unseen] [logged]]", "SELECT s FROM t ORDER BY id")
}

func TestAFileInUTF16IsRefusedUntouched(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "app.db")
	writeAsAnotherProgram(t, path, "PRAGMA encoding = 'UTF-16le'; CREATE TABLE t (w TEXT); INSERT INTO t VALUES ('Ā'), ('z')")
	expectFailure(t, dir, []string{"query", "--db", "app.db", "SELECT * FROM t ORDER BY w"}, "UTF-16le", ".dump")
	expect(t, "the file", askSQLite(t, path, "SELECT name, journal_mode FROM sqlite_schema, pragma_journal_mode"), "[['t' 'delete']]")
}

func TestOtherProgramsCanDropColumns(t *testing.T) {
	a := adopt(t, `CREATE TABLE t (id INTEGER PRIMARY KEY, a TEXT UNIQUE, b TEXT, c TEXT, d TEXT);
		CREATE UNIQUE INDEX by_c ON t (c); CREATE UNIQUE INDEX by_d ON t (lower(d)) WHERE d <> '';
		CREATE TABLE keyed (k TEXT PRIMARY KEY, b, c) WITHOUT ROWID;
		INSERT INTO t VALUES (1, 'a', 'b', 'c', 'd'); INSERT INTO keyed VALUES ('k', 1, 2)`)
	a.define("CREATE TABLE own (a int, b int); INSERT INTO own VALUES (1, 2)")
	writeAsAnotherProgram(t, a.path, "ALTER TABLE t DROP COLUMN b; ALTER TABLE keyed DROP COLUMN b; ALTER TABLE own DROP COLUMN b")
	a.rows("SELECT yoda.sync()")
	a.bothGive("[[1 a c d k 2 1]]", "SELECT * FROM t, keyed, own")
	a.restart(func() {
		writeAsAnotherProgram(t, a.path, `DROP INDEX by_c; DROP INDEX by_d; ALTER TABLE t DROP COLUMN c; ALTER TABLE t DROP COLUMN d;
			INSERT OR REPLACE INTO t VALUES (2, 'a'); UPDATE t SET a = 'b'`)
	})
	a.bothGive("[[2 b]]", "SELECT * FROM t")
	a.gives("[[1 a I] [1 a D] [2 a I] [2 b U]]", "SELECT id, a, _yoda_operation FROM yoda_history.t ORDER BY _yoda_seq")
}

func TestDetachLeavesNothingOfOursInTheFile(t *testing.T) {
	a := adopt(t, "CREATE TABLE t (id INTEGER PRIMARY KEY, v TEXT); CREATE INDEX by_v ON t (v); INSERT INTO t VALUES (1, 'a')")
	a.define("CREATE TABLE own (id serial, name text UNIQUE); CREATE UNIQUE INDEX folded ON own (lower(name)); INSERT INTO own (name) VALUES ('x')")
	detach := []string{"detach", "--db", "app.db"}
	expectFailure(t, a.server.Dir, detach, "stop the server first")
	a.restart(func() {
		writeAsAnotherProgram(t, a.path, "UPDATE t SET v = 'b'")
		if said := proxytest.MustRun(t, a.server.Dir, detach...); !strings.Contains(said, "folded") {
			t.Errorf("detach did not name the index that it dropped: %s", said)
		}
		expect(t, "the schema", askSQLite(t, a.path, "SELECT name FROM sqlite_schema ORDER BY 1"), "[['by_v'] ['own'] ['own_name_key'] ['t']]")
		beside, _ := filepath.Glob(a.path + "-*")
		expect(t, "files beside it", fmt.Sprint(beside), "[]")
		writeAsAnotherProgram(t, a.path, "INSERT INTO own VALUES (2, 'X'); UPDATE t SET v = 'c'; VACUUM")
	})
	a.gives("[[a] [b] [c]]", "SELECT v FROM yoda_history.t ORDER BY _yoda_seq")
	a.fails("23505", "INSERT INTO own VALUES (3, 'x')")
}

func TestANumberAmongTimesFailsUntilItIsMended(t *testing.T) {
	a := adopt(t, "CREATE TABLE t (id INTEGER PRIMARY KEY, at DATETIME); INSERT INTO t VALUES (1, '2024-05-01 12:00:00'), (2, 1717243200000)")
	const count = "SELECT count(*) FROM t WHERE at > '2024-01-01'"
	for _, route := range []string{"oltp", "olap"} {
		if _, err := a.conn.Exec(t.Context(), "SET yoda.route = "+route+"; "+count).ReadAll(); err == nil || !strings.Contains(err.Error(), "unit") {
			t.Errorf("%s: got %v, want an error that names the cause", route, err)
		}
	}
	writeAsAnotherProgram(t, a.path, "UPDATE t SET at = datetime(at / 1000, 'unixepoch') WHERE typeof(at) = 'integer'")
	a.rows("SELECT yoda.sync()")
	a.bothGive("[[2]]", count)
}

func TestAValueThatIsWrittenLaterAndCannotBeReadIsNotCompared(t *testing.T) {
	a := adopt(t, "CREATE TABLE t (id INTEGER PRIMARY KEY, at DATETIME, n INTEGER, x REAL); INSERT INTO t VALUES (1, '2024-05-01 12:00:00', 1, 1)")
	writeAsAnotherProgram(t, a.path, "INSERT INTO t VALUES (2, 1717243200000, 'many', 2); UPDATE t SET x = 'much' WHERE id = 2")
	a.rows("SELECT yoda.sync()")
	for _, condition := range []string{"at > '2024-01-01'", "n > 5", "x > 5"} {
		if _, err := a.conn.Exec(t.Context(), "SELECT count(*) FROM t WHERE "+condition).ReadAll(); err == nil || !strings.Contains(err.Error(), "cannot be read as") {
			t.Errorf("%s: got %v, want an error that names the cause", condition, err)
		}
	}
	a.gives("[[1]]", "SELECT n FROM t WHERE id = 1")
}

func TestAnotherProgramsNewNamesAreKnownAtOnce(t *testing.T) {
	a := adopt(t, "CREATE TABLE t (id INTEGER PRIMARY KEY, c0 TEXT); INSERT INTO t VALUES (1, 'a')")
	for i := range 5 {
		writeAsAnotherProgram(t, a.path, fmt.Sprintf("ALTER TABLE t RENAME c%d TO c%d; CREATE TABLE t%[1]d (id INTEGER)", i, i+1))
		a.gives("[[a 0]]", "SELECT c%d, (SELECT count(*) FROM t%d) FROM t", i+1, i)
	}
}
