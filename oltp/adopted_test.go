package oltp_test

import (
	"strings"
	"testing"
	"time"

	"github.com/yoda-proxy/yoda/oltp"
)

func TestWritesToAdoptedTables(t *testing.T) {
	path := newPath(t)
	otherProgram(t, path, `
		CREATE TABLE t (id INTEGER PRIMARY KEY, name TEXT COLLATE NOCASE UNIQUE CHECK (name GLOB '[a-zA-Z]*'),
			token TEXT DEFAULT (hex(zeroblob(1))), twice INTEGER AS (id * 2), amount NUMERIC);
		CREATE TRIGGER guard BEFORE DELETE ON t WHEN old.name = 'keep' BEGIN SELECT RAISE(ABORT, 'kept'); END;
		CREATE TABLE keyed (k TEXT PRIMARY KEY, v INTEGER, t INTEGER REFERENCES t ON DELETE CASCADE) WITHOUT ROWID`)
	c := connect(t, open(t, path))
	c.expect("INSERT INTO t (name, amount) VALUES ('keep', 1.5), ('b', NULL) RETURNING *", "1|keep|00|2|1.5;2|b|00|4|")
	c.expect("INSERT INTO t (name) VALUES ('KEEP')", "23505")
	c.expect("INSERT INTO t (name) VALUES ('1')", "23514")
	c.expect("UPDATE t SET amount = 0.12345678901234567890123", "0A000")
	c.expect("DELETE FROM t", "P0001")

	c.expect("INSERT INTO keyed VALUES ('a', 1, 1), ('b', 2, 2), ('c', 3, 1)", "3")
	c.expect("INSERT INTO keyed VALUES ('a', 5), ('c', 5) ON CONFLICT (k) DO UPDATE SET v = keyed.v + excluded.v", "2")
	c.expect("UPDATE keyed SET k = k || '!' FROM (VALUES (1), (2)) twice WHERE v > 2", "2")
	c.expect("DELETE FROM t WHERE id = 2", "1")
	c.expect("SELECT k, v FROM keyed ORDER BY k", "a!|6;c!|8")
}

func TestAnotherProgramWritesMeanwhile(t *testing.T) {
	path := newPath(t)
	store := open(t, path)
	c := connect(t, store)
	c.do("CREATE TABLE t (id serial PRIMARY KEY, v text)", "INSERT INTO t (v) VALUES ('ours')")

	other := otherProgram(t, path, "BEGIN IMMEDIATE; INSERT INTO t (v) VALUES ('theirs'); CREATE TABLE fresh (n INTEGER)")
	c.expect("SELECT count(*) FROM t", "1")
	c.Configure(oltp.Settings{LockTimeout: time.Millisecond})
	c.expect("INSERT INTO t (v) VALUES ('impatient')", "55P03")
	c.Configure(oltp.Settings{})
	done := make(chan struct{})
	go func() {
		defer close(done)
		c.expect("INSERT INTO t (v) VALUES ('patient') RETURNING id", "3")
	}()
	must(t, other.Exec(t.Context(), "COMMIT"))
	<-done
	c.expect("INSERT INTO fresh VALUES (1)", "1")

	must(t, other.Exec(t.Context(), "ALTER TABLE fresh ADD COLUMN extra TEXT DEFAULT 'x'"))
	c.expect("SELECT * FROM fresh", "1|x")

	c.Configure(oltp.Settings{Snapshot: true})
	c.do("BEGIN", "SELECT * FROM t")
	must(t, other.Exec(t.Context(), "DELETE FROM t"))
	c.expect("UPDATE t SET v = 'late'", "40001")
}

func TestOnlyUniqueIndexesThatNeedOurFunctionStopOtherPrograms(t *testing.T) {
	path := newPath(t)
	other := otherProgram(t, path, "CREATE TABLE adopted (name TEXT)")
	c := connect(t, open(t, path))
	c.expect("CREATE UNIQUE INDEX ON adopted (lower(name))", "0A000")
	c.do("CREATE TABLE free (name text, doc jsonb, amount numeric UNIQUE)", "CREATE INDEX ON free (lower(name))", "CREATE INDEX ON free (doc)",
		"CREATE TABLE guarded (id int PRIMARY KEY, name text, n int)", "CREATE UNIQUE INDEX ON guarded (lower(name))", "INSERT INTO guarded VALUES (1, 'a', 1)")
	for sql, works := range map[string]bool{
		"INSERT INTO free VALUES ('a', '{}', '1.0')": true,
		"SELECT * FROM guarded":                      true,
		"UPDATE guarded SET n = 2":                   true,
		"UPDATE guarded SET name = 'b'":              false,
		"UPDATE guarded SET id = 2":                  false,
		"INSERT INTO guarded VALUES (3, 'c', 3)":     false,
		"DELETE FROM guarded":                        false,
		"VACUUM":                                     false,
		"PRAGMA integrity_check":                     false,
	} {
		if err := other.Exec(t.Context(), sql); works && err != nil || !works && (err == nil || !strings.Contains(err.Error(), "yoda_recipe")) {
			t.Errorf("%s: %v", sql, err)
		}
	}
	c.expect("SELECT * FROM guarded", "1|a|2")
}
