// Package lake tests the Iceberg copy of history, as other engines read it.
package lake

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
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
	files := fmt.Sprintf("read_parquet(%s)", duck.Quote(filepath.Join(root, "public", table, "data", "*", "*.parquet")))
	rows, err := conn.All(context.Background(), strings.ReplaceAll(sql, "FILES", files), pgtypes.Text)
	if err != nil {
		t.Fatal(err)
	}
	return rows[0][0].Text()
}

func localShelf(root string) shelf {
	list := func() (names []string) {
		_ = fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() { // Files come and go while the server runs.
				names = append(names, name)
			}
			return nil
		})
		return names
	}
	return shelf{"file://" + root, list, func(name string) ([]byte, error) { return os.ReadFile(filepath.Join(root, name)) }}
}

// answer spells a query's rows as spell does.
func answer(t *testing.T, conn *pgconn.PgConn, columns []string, from string) (lines []string) {
	t.Helper()
	for _, row := range pgtest.Exec(t, conn, "SELECT concat("+strings.Join(columns, ", '|', ")+") FROM "+from) {
		lines = append(lines, row[0])
	}
	slices.Sort(lines)
	return lines
}

// awaitTable waits until a table's history and current rows in a lake are the server's, in some columns of integers or text.
func awaitTable(t *testing.T, conn *pgconn.PgConn, s shelf, table string, columns ...string) (history *iceTable) {
	t.Helper()
	all := append([]string{"_yoda_seq", "_yoda_txn", "_yoda_operation", "_yoda_valid_from", "_yoda_valid_to"}, columns...)
	versions, rows, problem := answer(t, conn, all, "yoda_history."+table), answer(t, conn, columns, table), ""
	defer func() {
		if problem != "" {
			t.Log(problem)
		}
	}()
	proxytest.Eventually(t, "the lake to have "+table, func() bool {
		current, err := s.table("public/" + table + "-current")
		if err == nil {
			history, err = s.table("public/" + table)
		}
		if problem = fmt.Sprint(err); err == nil {
			problem = firstDifference(spell(history.rows, all...), versions) + firstDifference(spell(current.rows, columns...), rows)
		}
		return problem == ""
	})
	return history
}

func TestExportKeepsValuesAndBounds(t *testing.T) {
	dir := t.TempDir()
	proxytest.MustRun(t, dir, "exec", "--sync-mode", "temporal", `CREATE TABLE t (z int PRIMARY KEY, "a b" numeric(20,3), u numeric,
		f real, ok bool, d date, ts timestamp, tz timestamptz, raw bytea, doc jsonb, tags text[], s text);
		INSERT INTO t VALUES (1, -12345678901234567.5, 1.10, 0.5, true, '1960-02-03', '2024-01-02 03:04:05.000006', '2024-01-02 09:00+09', 'ab', '{"a":1}', '{x,"y z"}', '')`)
	proxytest.MustRun(t, dir, "exec", "UPDATE t SET s = NULL, d = 'infinity'")
	for range 2 {
		if printed := proxytest.MustRun(t, dir, "export", "--to", "out"); !strings.Contains(printed, "2 versions in 2 files") {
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

func TestExportFollowsChangesAndAMove(t *testing.T) {
	t.Parallel()
	server := proxytest.Serve(t, t.TempDir(), "--sync-mode", "temporal")
	root, conn := filepath.Join(server.Dir, "out"), server.Connect()
	export := func(sql string) {
		t.Helper()
		pgtest.Exec(t, conn, sql)
		proxytest.MustRun(t, server.Dir, "export", "--to", root)
		versions := len(awaitTable(t, conn, localShelf(root), "t", "id", "v").rows)
		if inFiles := readFiles(t, root, "t", "SELECT count(*)::text FROM FILES"); inFiles != fmt.Sprint(versions) {
			t.Errorf("after %s, the folder has %s rows for %d versions", sql, inFiles, versions)
		}
	}
	export("CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t SELECT n, md5(n::text) FROM generate_series(1, 10000) n")
	export("UPDATE t SET v = 'new' WHERE id = 1; DELETE FROM t WHERE id = 2")
	must(0, os.Rename(root, root+" moved"))
	root += " moved"
	export("TRUNCATE t")
}

func TestALakeThatIsNotOursIsLeftAlone(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	proxytest.MustRun(t, dir, "exec", "--sync-mode", "temporal", "CREATE TABLE t AS SELECT 1 AS id")
	for want, files := range map[string]map[string]string{
		"did not write":    {"public/t/metadata/v1.metadata.json": `{"format-version": 2}`},
		"format version 3": {"yoda-progress/progress.json": `{"format": 3}`},
	} {
		root := writeFiles(t, files)
		if _, stderr, err := proxytest.Run(t, dir, "export", "--to", root); err == nil || !strings.Contains(stderr, want) {
			t.Errorf("want a refusal that says %q, got %v: %s", want, err, stderr)
		}
		if left := localShelf(root).list(); len(left) != 1 {
			t.Errorf("the folder has %q", left)
		}
	}
}
