// Package lake tests the Parquet copy of history, as other engines read it.
package lake

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/yoda-proxy/yoda/internal/engine/duck"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/testkit/parity"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/internal/testkit/proxytest"
)

func TestMain(m *testing.M) {
	withoutCloud()
	os.Exit(proxytest.Main(m))
}

const keptCopy = "[engine]\nsync_mode = 'temporal'\nstorage_mode = 'parquet'\nstorage_path = '%s'\n"

// readFiles runs DuckDB's SQL, in which FILES is a table's Parquet files, and returns its one text.
func readFiles(t *testing.T, root, table, sql string) string {
	t.Helper()
	db, err := duck.Open(duck.Options{AllowedDirs: []string{root}, Threads: 1})
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	conn, err := db.Connect()
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	files := fmt.Sprintf("read_parquet(%s)", duck.Quote(filepath.Join(root, "public", table, "*", "*.parquet")))
	rows, err := conn.All(context.Background(), strings.ReplaceAll(sql, "FILES", files), pgtypes.Text)
	if err != nil {
		return err.Error() // A file may have been replaced meanwhile.
	}
	return rows[0][0].Text()
}

func filesOf(t *testing.T, root, table string) []string {
	t.Helper()
	names, err := filepath.Glob(filepath.Join(root, "public", table, "*", "*.parquet"))
	if err != nil {
		t.Fatal(err)
	}
	return names
}

// awaitCopy waits until the files hold each of a table's versions once.
func awaitCopy(t *testing.T, conn *pgconn.PgConn, root, table, values string) {
	t.Helper()
	digest := "SELECT md5(string_agg(concat(_yoda_seq, _yoda_operation, " + values + "), ',' ORDER BY _yoda_seq)) FROM "
	want := pgtest.Exec(t, conn, digest+"yoda_history."+table)[0][0]
	proxytest.Eventually(t, "the copy of "+table, func() bool { return readFiles(t, root, table, digest+"FILES") == want })
}

func TestExportKeepsValuesAndBounds(t *testing.T) {
	dir := t.TempDir()
	proxytest.MustRun(t, dir, "exec", "--sync-mode", "temporal", `CREATE TABLE t (z int PRIMARY KEY, "a b" numeric(20,3), u numeric,
		f real, ok bool, d date, ts timestamp, tz timestamptz, raw bytea, doc jsonb, tags text[], s text);
		INSERT INTO t VALUES (1, -12345678901234567.5, 1.10, 0.5, true, '1960-02-03', '2024-01-02 03:04:05.000006', '2024-01-02 09:00+09', 'ab', '{"a":1}', '{x,"y z"}', '')`)
	proxytest.MustRun(t, dir, "exec", "UPDATE t SET s = NULL, d = 'infinity'")
	for range 2 {
		if printed := proxytest.MustRun(t, dir, "export", "--to", "out"); !strings.Contains(printed, "2 versions in 1 files") {
			t.Errorf("export printed %q", printed)
		}
	}
	got := readFiles(t, filepath.Join(dir, "out"), "t", `SELECT string_agg(concat_ws('|', z, "a b", u, f, ok, d, ts, tz, raw, doc, tags, s,
		_yoda_operation, _yoda_to IS NULL), ' ; ' ORDER BY _yoda_seq) FROM FILES`)
	const same = `|2024-01-02 03:04:05.000006|2024-01-02 00:00:00+00|ab|{"a": 1}|{x,"y z"}|`
	const want = "1|-12345678901234567.500|1.10|0.5|true|1960-02-03" + same + "|I|false ; 1|-12345678901234567.500|1.10|0.5|true|infinity" + same + "U|true"
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if _, stderr, err := proxytest.Run(t, t.TempDir(), "export", "--to", "out"); err == nil || !strings.Contains(stderr, "temporal") {
		t.Errorf("want a hint on turning history on, got %v: %s", err, stderr)
	}
}

func TestExportKeepsTypesAndGivesEachTableItsOwnViews(t *testing.T) {
	dir := t.TempDir()
	proxytest.MustRun(t, dir, "exec", "--sync-mode", "temporal", `CREATE TABLE t (id int PRIMARY KEY, n numeric(8,2), at timestamp, "N" int);
		INSERT INTO t VALUES (1, 1.5, '2024-01-01', 7), (2, 'NaN', '294276-01-01', 8), (3, NULL, NULL, 9); CREATE SCHEMA a_b; CREATE SCHEMA a`)
	for _, table := range []string{"a_b.c", "a.b_c", "a_b_c_2", "t_history", `"T"`, "yoda_progress"} {
		proxytest.MustRun(t, dir, "exec", "CREATE TABLE "+table+" AS SELECT 1 AS id")
	}
	printed := proxytest.MustRun(t, dir, "export", "--to", "out")
	for _, name := range []string{"_yoda_text_n", "N_2", "a_b_c_2", "t_history_2"} {
		if !strings.Contains(printed, strconv.Quote(name)) {
			t.Errorf("export does not mention %s:\n%s", name, printed)
		}
	}
	got := readFiles(t, filepath.Join(dir, "out"), "t",
		`SELECT string_agg(concat_ws('|', typeof(n), n, _yoda_text_n, "at", _yoda_text_at, N_2), ' ; ' ORDER BY id) FROM FILES`)
	if want := "DECIMAL(8,2)|1.50|2024-01-01 00:00:00|7 ; DECIMAL(8,2)|NaN|294276-01-01 00:00:00|8 ; DECIMAL(8,2)|9"; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	for _, script := range []string{"spark.sql", "trino.sql"} {
		defined := map[string]bool{}
		text := strings.ToLower(parity.ReadFile(t, filepath.Join(dir, "out", script)))
		for _, match := range regexp.MustCompile("(?m)^create .*?(?:view|table) [`\"]?(\\w+)").FindAllStringSubmatch(text, -1) {
			defined[match[1]] = true
		}
		if want := 1 + 3*7; len(defined) != want {
			t.Errorf("%s defines %d names, want %d: %v", script, len(defined), want, defined)
		}
	}
}

func TestKeptCopy(t *testing.T) {
	server := proxytest.Serve(t, proxytest.WriteConfig(t, fmt.Sprintf(keptCopy, "lake")))
	root, conn := filepath.Join(server.Dir, "lake"), server.Connect()
	pgtest.Exec(t, conn, `CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t SELECT n, 'first' FROM generate_series(1, 20000) n;
		CREATE TABLE keyless (v int); INSERT INTO keyless VALUES (1), (1), (2)`)
	awaitCopy(t, conn, root, "t", "id, v")
	first := filesOf(t, root, "t")

	t.Log("updates add files, and small ones are merged")
	for round := range 9 {
		pgtest.Exec(t, conn, fmt.Sprintf("UPDATE t SET v = 'secret %d' WHERE id = 7", round))
		server.Stop(syscall.SIGTERM) // It brings the copy up to date, which saves waiting.
		server.Resume()
		conn = server.Connect()
	}
	awaitCopy(t, conn, root, "t", "id, v")
	if now := filesOf(t, root, "t"); len(now) != 3 || !slices.Contains(now, first[0]) {
		t.Errorf("want the first file, a merged one and a new one, got %v", now)
	}

	t.Log("a table without a key has its ends in the files")
	pgtest.Exec(t, conn, "DELETE FROM keyless WHERE v = 2")
	awaitCopy(t, conn, root, "keyless", "v, _yoda_valid_to")

	t.Log("a crash can leave a double or a hole, and both are mended")
	server.Stop(syscall.SIGKILL)
	if err := os.Rename(first[0], strings.Replace(first[0], "-20000-0-", "-19999-0-", 1)); err != nil {
		t.Fatal(err)
	}
	if err := os.Link(filesOf(t, root, "t")[0], first[0]); err != nil {
		t.Fatal(err)
	}
	if err := os.Remove(filesOf(t, root, "t")[2]); err != nil {
		t.Fatal(err)
	}
	server.Resume()
	conn = server.Connect()
	awaitCopy(t, conn, root, "t", "id, v")

	t.Log("forgotten versions go, and so do a table's old name and columns")
	pgtest.Exec(t, conn, "DELETE FROM t WHERE id = 7")
	pgtest.Exec(t, conn, `SELECT yoda.forget('t', '{"id": 7}')`)
	awaitCopy(t, conn, root, "t", "id, v")
	if left := readFiles(t, root, "t", "SELECT count(*)::text FROM FILES WHERE id = 7"); left != "0" {
		t.Errorf("%s versions of the forgotten key are left", left)
	}
	pgtest.Exec(t, conn, "ALTER TABLE t RENAME v TO w; ALTER TABLE t RENAME TO u")
	awaitCopy(t, conn, root, "u", "id, w")
	proxytest.Eventually(t, "the old name to go", func() bool { return len(filesOf(t, root, "t")) == 0 })

	t.Log("a lost mirror does not take the copy's history with it")
	server.Stop(syscall.SIGTERM)
	if err := os.Remove(filepath.Join(server.Dir, "yoda-data", "mirror.duckdb")); err != nil {
		t.Fatal(err)
	}
	server.Resume()
	awaitCopy(t, server.Connect(), root, "keyless", "v")
	if kept, _ := filepath.Glob(filepath.Join(root, "yoda-earlier", "*", "public", "keyless", "*", "*.parquet")); len(kept) == 0 {
		t.Error("the earlier files were not set aside")
	}
}
