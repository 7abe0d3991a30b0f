package conformance

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/yoda-proxy/yoda/internal/testkit/parity"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/internal/testkit/proxytest"
)

// chinookFile finds a file of Luis Rocha's Chinook sample database, which is not part of the project.
func chinookFile(t *testing.T, name string) string {
	t.Helper()
	dir := os.Getenv("YODA_TEST_CHINOOK")
	if dir == "" {
		dir = filepath.Join("..", "..", "shared", "data")
	}
	if _, err := os.Stat(filepath.Join(dir, name)); err != nil {
		t.Skipf("set YODA_TEST_CHINOOK to a folder that holds %s", name)
	}
	return filepath.Join(dir, name)
}

// runTool runs one of Postgres's programs, which must succeed, and returns what it printed.
func runTool(t *testing.T, name string, args ...string) string {
	t.Helper()
	output, err := exec.Command(pgtest.Program(t, name), args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s %q: %v\n%s", name, args, err, output)
	}
	return string(output)
}

func runScript(t *testing.T, url, path string) {
	t.Helper()
	runTool(t, "psql", "-Xq", "-v", "ON_ERROR_STOP=1", "-f", path, url)
}

// sameOnBothRoutes checks queries, and the rows of every table, against the judge.
func sameOnBothRoutes(t *testing.T, judge, subject string, queries ...string) {
	t.Helper()
	for _, table := range pgtest.Exec(t, pgtest.Connect(t, judge), "SELECT oid::regclass FROM pg_class WHERE relkind IN ('r', 'v') AND oid >= 16384") {
		queries = append(queries, "SELECT * FROM "+table[0])
	}
	for _, route := range []string{"oltp", "olap"} {
		parity.Run{Judge: judge, Subject: subject, Protocol: parity.Simple, Route: route}.
			Check(t, []parity.Case{{Name: route, Statements: queries}})
	}
}

const revenueByGenre = `SELECT g.name, sum(l.unit_price * l.quantity) AS revenue, round(avg(l.unit_price), 4) AS mean
	FROM invoice_line l JOIN track USING (track_id) JOIN genre g USING (genre_id) GROUP BY g.name ORDER BY revenue DESC, g.name`

func TestChinookScript(t *testing.T) {
	script := chinookFile(t, "chinook.sql")
	judge, subject := embeddedPair(t)
	runScript(t, judge, script)
	runScript(t, subject, script)
	sameOnBothRoutes(t, judge, subject, revenueByGenre)
}

func TestChinookSQLiteFile(t *testing.T) {
	dir, judge := t.TempDir(), pgtest.Shared(t).NewDatabase(t)
	if err := os.WriteFile(filepath.Join(dir, "chinook.db"), []byte(parity.ReadFile(t, chinookFile(t, "chinook.sqlite"))), 0o600); err != nil {
		t.Fatal(err)
	}
	runScript(t, judge, chinookFile(t, "chinook.sql"))
	want := parity.Ask(pgtest.Connect(t, judge), parity.Simple, revenueByGenre)

	server := proxytest.Serve(t, dir, "--db", "chinook.db")
	conn := server.Connect()
	for _, route := range []string{"oltp", "olap"} {
		pgtest.Exec(t, conn, "SET yoda.route = "+route)
		got := parity.Ask(conn, parity.Simple, `SELECT g.Name, sum(l."UnitPrice" * l.quantity) AS revenue, round(avg(l.UnitPrice), 4) AS mean
			FROM "InvoiceLine" l JOIN track USING (TrackId) JOIN Genre g USING (GenreId) GROUP BY g.name ORDER BY revenue DESC, g.name`)
		if !got.Equal(want) {
			t.Errorf("on %s:\n got %s\nwant %s", route, got, want)
		}
	}
	mirrorEqualsSource(t, server.URL("postgres"))
}

func TestDumpsLoad(t *testing.T) {
	judge, subject := embeddedPair(t)
	runScript(t, judge, "testdata/old_dump.sql")
	runScript(t, subject, "testdata/old_dump.sql")
	loadSchema(t, judge)
	dump := filepath.Join(t.TempDir(), "dump.sql")
	// What --clean does first with a view that rests on a key fails on an empty database, in Postgres too.
	for _, options := range [][]string{{"--schema", "clinic"}, {"--clean", "--if-exists"}} {
		runTool(t, "pg_dump", append(options, "-f", dump, judge)...)
		runScript(t, subject, dump)
	}
	sameOnBothRoutes(t, judge, subject)
}
