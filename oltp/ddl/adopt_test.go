package ddl_test

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/yoda-proxy/yoda/internal/engine/sqlite"
)

// otherProgram runs a script on the server's file, over a connection that has none of our functions.
func otherProgram(t *testing.T, dir, script string) {
	t.Helper()
	conn, err := sqlite.Open(filepath.Join(dir, "app.db"), sqlite.OpenCreate)
	must(t, err)
	defer conn.Close()
	conn.SetBusyTimeout(10 * time.Second)
	must(t, conn.Exec(t.Context(), script))
}

func (c *client) wantOnBothRoutes(t *testing.T, sql string, want ...string) {
	t.Helper()
	for _, route := range []string{"olap", "oltp"} {
		c.want(t, "SELECT yoda.sync(); SET yoda.route = "+route, "", "SELECT 1", "SET")
		c.want(t, sql, want...)
	}
}

func TestAdoptedFileKeepsItsKeysAndCanBeAltered(t *testing.T) {
	dir := t.TempDir()
	otherProgram(t, dir, `
		CREATE TABLE Artist (Id INTEGER PRIMARY KEY AUTOINCREMENT, Name NVARCHAR(9) NOT NULL UNIQUE COLLATE NOCASE, Rank INT DEFAULT 3 CHECK (Rank > 0));
		CREATE TABLE Album (Id INTEGER PRIMARY KEY, Artist INTEGER REFERENCES Artist ON DELETE CASCADE, Price NUMERIC(10,2), Made DATETIME DEFAULT CURRENT_TIMESTAMP, Twice AS (Id * 2));
		CREATE INDEX ByArtist ON Album (Artist DESC);
		CREATE TABLE Pair (a TEXT, b INT, PRIMARY KEY (a, b)) WITHOUT ROWID;
		INSERT INTO Artist (Name) VALUES ('b'), ('A');
		INSERT INTO Album VALUES (1, 1, 1.5, '2020-01-02T03:04:05');
		INSERT INTO Pair VALUES ('x', 1)`)
	url, _ := serve(t, dir)
	c := connect(t, url)
	c.want(t, "SELECT conname, pg_get_constraintdef(oid) FROM pg_constraint ORDER BY 1",
		`Album_Artist_fkey|FOREIGN KEY ("Artist") REFERENCES "Artist"("Id") ON DELETE CASCADE`, `Album_pkey|PRIMARY KEY ("Id")`,
		`Artist_Name_key|UNIQUE ("Name")`, `Artist_pkey|PRIMARY KEY ("Id")`, "Pair_pkey|PRIMARY KEY (a, b)", "SELECT 5")
	c.wantOnBothRoutes(t, "SELECT * FROM album", "1|1|1.50|2020-01-02 03:04:05|2", "SELECT 1")
	c.wantOnBothRoutes(t, "SELECT count(*) FROM artist WHERE name = 'a'", "0", "SELECT 1")
	c.want(t, "INSERT INTO artist (name) VALUES ('c') RETURNING *", "3|c|3", "INSERT 0 1")
	c.want(t, "INSERT INTO album (artist) VALUES (3) RETURNING id, twice, made IS NULL", "2|4|f", "INSERT 0 1")
	c.want(t, "ALTER TABLE artist ADD tier int NOT NULL DEFAULT 4, ADD serial_no serial, ALTER name DROP NOT NULL, ALTER name TYPE text", "ALTER TABLE")
	c.want(t, "ALTER TABLE album DROP made; DROP INDEX \"ByArtist\"; ALTER TABLE artist RENAME TO performer", "ALTER TABLE", "DROP INDEX", "ALTER TABLE")
	c.wantOnBothRoutes(t, "SELECT * FROM performer ORDER BY 1", "1|b|3|4|1", "2|A|3|4|2", "3|c|3|4|3", "SELECT 3")
	for _, sql := range []string{`ALTER TABLE performer DROP CONSTRAINT "Artist_Name_key"`, "ALTER TABLE performer ALTER rank TYPE text"} {
		if got := c.run(t, sql); !strings.HasPrefix(got[0], "ERROR 0A000") {
			t.Errorf("%s: got %q, want a refusal", sql, got)
		}
	}
}

func TestChangesByAnotherProgramAreFollowed(t *testing.T) {
	dir := t.TempDir()
	url, _ := serve(t, dir)
	c := connect(t, url)
	c.run(t, `CREATE TABLE own (id int PRIMARY KEY, price numeric UNIQUE, old text, spare text, state text NOT NULL DEFAULT 'new');
		CREATE INDEX ON own (lower(old)); CREATE INDEX ON own (state); CREATE VIEW v AS SELECT id, old FROM own; CREATE TABLE doomed (n int)`)
	otherProgram(t, dir, `
		INSERT INTO own (id, price, old) VALUES (1, '1.50', 'x');
		CREATE TABLE fresh (k TEXT PRIMARY KEY); INSERT INTO fresh VALUES ('k');
		ALTER TABLE own RENAME old TO new; DROP TABLE doomed`)
	c.wantOnBothRoutes(t, "SELECT * FROM v, fresh", "1|x|k", "SELECT 1")
	otherProgram(t, dir, "ALTER TABLE own ADD added REAL DEFAULT 2.5; ALTER TABLE fresh RENAME TO renamed")
	c.wantOnBothRoutes(t, "SELECT id, price, new, state, added, k FROM own, renamed", "1|1.50|x|new|2.5|k", "SELECT 1")
	c.want(t, "SELECT tablename FROM pg_tables WHERE schemaname = 'public' ORDER BY 1", "own", "renamed", "SELECT 2")
}
