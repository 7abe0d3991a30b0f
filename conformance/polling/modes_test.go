package polling

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/yoda-proxy/yoda/internal/testkit/parity"
	"github.com/yoda-proxy/yoda/internal/testkit/proxytest"
)

const localOLTP = "enable_local_oltp = true\n"

func pureSidecar(t *testing.T, s source) {
	s.createItems("timestamptz")
	s.run(insertNow, 1)
	checkPure(s.follow(t, "", itemsEntry))
}

// checkPure takes a sidecar that has one row of items.
func checkPure(c *sidecar) {
	c.t.Helper()
	for _, write := range []string{
		"INSERT INTO items (id) VALUES (9)", "UPDATE items SET v = ''", "DELETE FROM items", "TRUNCATE items",
		"CREATE TABLE mine (a int)", "DROP TABLE items", "ALTER TABLE items ADD b int", "COPY items FROM STDIN",
	} {
		refusal, _ := errors.AsType[*pgconn.PgError](c.conn.Exec(context.Background(), write).Close())
		if refusal == nil || refusal.Code != "25006" || refusal.Hint == "" {
			c.t.Errorf("%s: got %#v, want 25006 with a hint", write, refusal)
		}
	}
	c.shows("SELECT id FROM items WHERE id = 1", "1")
	c.shows("SHOW yoda.last_route", "olap")
	c.shows("SELECT column_name FROM information_schema.key_column_usage WHERE table_name = 'items'", "id")
	c.shows("SELECT tablename FROM pg_tables WHERE schemaname = 'public'", "items")
}

func hybrid(t *testing.T, s source) {
	s.createItems("timestamptz")
	s.run(insertNow, 1)
	checkHybrid(s.follow(t, "", localOLTP+itemsEntry), s)
}

// checkHybrid takes a sidecar that has one row of items.
func checkHybrid(c *sidecar, s source) {
	c.t.Helper()
	// So many local tables reach the OID that the source gave to its own.
	for i := range 30 {
		c.run("CREATE TABLE local%d (a int); INSERT INTO local%[1]d VALUES (%[1]d)", i)
	}
	c.run("CREATE TABLE notes (item int PRIMARY KEY, note text); INSERT INTO notes VALUES (1, 'one'), (2, 'two')")
	c.run("CREATE VIEW noted AS SELECT id, v, note FROM items JOIN notes ON item = id")
	c.shows("SELECT * FROM noted", "1|x|one")
	s.run(insertNow, 2)
	c.expect("SELECT * FROM noted ORDER BY id", "1|x|one", "2|x|two")
	c.shows("SELECT count(*), count(DISTINCT oid) FROM pg_class WHERE relkind = 'r' AND relnamespace = 'public'::regnamespace", "32|32")

	for _, write := range []string{"INSERT INTO items (id) VALUES (9)", "DELETE FROM items", "TRUNCATE items", "DROP TABLE items", "CREATE INDEX ON items (v)"} {
		c.refuses(write, "25006", "items")
	}
	c.refuses("CREATE TABLE items (a int)", "42P07", "items")
	c.refuses("UPDATE notes SET note = v FROM items WHERE id = item", "0A000", "items")
	c.run("INSERT INTO notes SELECT id + 10, v FROM items")
	c.run("CREATE TABLE copied AS SELECT id, v FROM items")
	c.shows("SELECT * FROM copied ORDER BY id", "1|x", "2|x")
	c.restart(func() {})
	c.shows("SELECT item FROM notes ORDER BY 1", "1", "2", "11", "12")
	c.shows("SELECT count(*) FROM noted", "2")
}

func nameClash(t *testing.T, s source) {
	s.createItems("timestamptz")
	s.run("CREATE TABLE notes (id int PRIMARY KEY, at timestamptz)")
	c := s.follow(t, "", localOLTP+itemsEntry)
	c.run("CREATE TABLE notes (a int)")
	c.Stop(syscall.SIGTERM)
	path := filepath.Join(c.Dir, "htap.toml")
	must(t, os.WriteFile(path, []byte(s.config("", localOLTP+"[[sidecar.tables]]\ntable_name = 'notes'\nupdated_at_column = 'at'")), 0o600))
	if _, stderr, err := proxytest.Run(t, c.Dir, "query", "SELECT 1"); err == nil || !strings.Contains(stderr, `there is a local table "public.notes"`) {
		t.Errorf("got %v, %s", err, stderr)
	}
	c.restart(func() { must(t, os.WriteFile(path, []byte(s.config("", localOLTP+itemsEntry)), 0o600)) })
	c.shows("SELECT count(a) FROM notes", "0")
}

const suite parity.Suite = "../testdata"

func parityReads(t *testing.T, s source) {
	s.run("%s", suite.Schema(t))
	entries := ""
	for _, table := range s.run("SELECT schemaname || '.' || tablename FROM pg_tables WHERE schemaname IN ('public', 'clinic', 'corners')") {
		// The column list leaves the cursor out, so that the sidecar's tables are those of the cases.
		columns := s.run("SELECT json_agg(attname) FROM pg_attribute WHERE attrelid = '%s'::regclass AND attnum > 0", table)[0]
		entries += fmt.Sprintf("[[sidecar.tables]]\ntable_name = %q\nupdated_at_column = 'stamp'\ncolumns = %s\n", table, columns)
		s.run("ALTER TABLE %s ADD stamp timestamptz DEFAULT now()", table)
	}
	judge := postgresSource(t, s.server)
	judge.run("%s", suite.Schema(t))
	checkReads(t, judge.setting, s.follow(t, "", entries))
}

func checkReads(t *testing.T, judge string, c *sidecar) {
	t.Helper()
	// A source's views are not followed.
	cases := slices.DeleteFunc(suite.Cases(t, "reads"), func(c parity.Case) bool { return c.Name == "clinic-view" })
	parity.Run{Judge: judge, Subject: c.URL("postgres"), Protocol: parity.ExtendedText, Refused: suite.Refused(t, "always", "mirror", "followed")}.Check(t, cases)
}
