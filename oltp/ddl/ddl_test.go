package ddl_test

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
)

// TestScriptsMatchPostgres compares each statement's notices, errors and rows, and after a restart all that
// the catalog, psql and pg_dump say of the result.
func TestScriptsMatchPostgres(t *testing.T) {
	scripts, err := filepath.Glob("testdata/*.sql")
	must(t, err)
	for _, script := range scripts {
		t.Run(filepath.Base(script), func(t *testing.T) {
			dir, judgeURL := t.TempDir(), pgtest.Shared(t).NewDatabase(t)
			url, stop := serve(t, dir)
			ours, judge := connect(t, url), connect(t, judgeURL)
			for _, sql := range statements(t, script) {
				ours.want(t, sql, judge.run(t, sql)...)
			}
			must(t, ours.conn.Close(t.Context()))
			stop()

			url, _ = serve(t, dir)
			ours = connect(t, url)
			for _, sql := range statements(t, "testdata/catalog.txt") {
				ours.want(t, sql, judge.run(t, sql)...)
			}
			compareProgram(t, url, judgeURL, "pg_dump", "--schema-only")
			compareProgram(t, url, judgeURL, "psql", "-XAt", "-c", `\d+ public.*`, "-c", `\dtvsi`, "-c", `\dT+`, "-c", `\dp`, "-c", `\df`, "-c", `\dn public`)
		})
	}
}

func runProgram(t *testing.T, url, stdin, name string, args ...string) string {
	t.Helper()
	command := exec.Command(pgtest.Program(t, name), append(args, "-d", url)...)
	command.Stdin = strings.NewReader(stdin)
	var stderr strings.Builder
	command.Stderr = &stderr
	output, err := command.Output()
	if err != nil || strings.Contains(stderr.String(), "ERROR") {
		t.Fatalf("%s: %v\n%.2000s", name, err, stderr.String())
	}
	return string(output)
}

func compareProgram(t *testing.T, url, judgeURL, name string, args ...string) {
	t.Helper()
	lines := func(url string) []string {
		return slices.DeleteFunc(strings.Split(runProgram(t, url, "", name, args...), "\n"), func(line string) bool {
			return strings.HasPrefix(line, "-- Dumped") || strings.HasPrefix(line, `\restrict`) || strings.HasPrefix(line, `\unrestrict`)
		})
	}
	if got, want := lines(url), lines(judgeURL); !slices.Equal(got, want) {
		t.Errorf("%s\n%s", name, difference(got, want))
	}
}

func TestDumpGoesToPostgresAndBack(t *testing.T) {
	first, _ := serve(t, t.TempDir())
	ours := connect(t, first)
	for _, sql := range statements(t, "testdata/alter.sql") {
		ours.run(t, sql)
	}
	ours.run(t, "DELETE FROM t.c WHERE p_id > 4")
	judge := pgtest.Shared(t).NewDatabase(t)
	runProgram(t, judge, runProgram(t, first, "", "pg_dump"), "psql", "-Xq")
	second, _ := serve(t, t.TempDir())
	runProgram(t, second, runProgram(t, judge, "", "pg_dump", "--clean", "--if-exists"), "psql", "-Xq")
	for _, sql := range []string{`SELECT * FROM pv ORDER BY id`, "SELECT * FROM m ORDER BY 1", "INSERT INTO t.c DEFAULT VALUES RETURNING *"} {
		want := ours.run(t, sql)
		connect(t, judge).want(t, sql, want...)
		connect(t, second).want(t, sql, want...)
	}
}

func TestWhatCannotBeHonouredIsRefused(t *testing.T) {
	url, _ := serve(t, t.TempDir())
	c := connect(t, url)
	c.want(t, "CREATE TABLE t (a int)", "CREATE TABLE")
	for sql, want := range map[string]string{
		"CREATE TABLE x (a int, EXCLUDE (a WITH +))":              "0A000 an exclusion constraint",
		`CREATE TABLE x (a text COLLATE "en_US")`:                 `0A000 collation "en_US"`,
		"ALTER ROLE postgres NOSUPERUSER":                         "0A000 changing the role of the server's owner",
		"CREATE EVENT TRIGGER x ON sql_drop EXECUTE FUNCTION f()": "0A000 an event trigger",
		"CREATE FUNCTION f() RETURNS int LANGUAGE c AS 'f'":       "0A000 a function in language c",
		"CREATE EXTENSION postgis":                                `0A000 extension "postgis"`,
		"ALTER TABLE t ADD _yoda_valid_to int":                    `42701 column name "_yoda_valid_to"`,
		"ALTER TABLE t RENAME a TO _yoda_seq":                     `42701 column name "_yoda_seq"`,
		"CREATE TABLE _yoda_log (a int)":                          "42939",
		`ALTER TABLE t RENAME TO "SQLite_x"`:                      "42939",
		"CREATE SCHEMA yoda_history_x":                            "42939",
		"CREATE TABLE yoda.x (a int)":                             "42501",
		"DROP VIEW yoda_history.t":                                "42501",
	} {
		if got := c.run(t, sql); !strings.HasPrefix(got[0], "ERROR "+want) {
			t.Errorf("%s: got %q, want %s", sql, got, want)
		}
	}
}

func TestCatalogListsHistoryAndHidesInternalTables(t *testing.T) {
	url, _ := serve(t, t.TempDir())
	c := connect(t, url)
	c.want(t, "CREATE TABLE t (a int)", "CREATE TABLE")
	c.want(t, "SELECT table_schema, table_name, table_type FROM information_schema.tables WHERE table_schema IN ('public', 'yoda_history') ORDER BY 1",
		"public|t|BASE TABLE", "yoda_history|t|VIEW", "SELECT 2")
	c.want(t, "SELECT count(*), has_table_privilege('yoda_history.t', 'select'), has_table_privilege('yoda_history.t', 'insert') FROM pg_attribute WHERE attrelid = 'yoda_history.t'::regclass",
		"8|t|f", "SELECT 1")
}
