package oltp_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
)

// judged runs each statement on a store and on Postgres.
type judged struct {
	t        *testing.T
	ours     *client
	postgres *pgconn.PgConn
	// codesOnly is for statements whose rows may break constraints in either order.
	codesOnly bool
}

func newJudged(t *testing.T) *judged {
	postgres := pgtest.Connect(t, pgtest.Shared(t).NewDatabase(t))
	pgtest.Exec(t, postgres, "SET TimeZone = 'UTC'")
	return &judged{t: t, ours: connect(t, open(t, newPath(t))), postgres: postgres}
}

func (j *judged) describe(code string, fields ...string) string {
	if j.codesOnly {
		return "error of class " + code[:2]
	}
	return fmt.Sprintf("%s %q", code, fields)
}

func (j *judged) ask(sql string) (answer string, failed bool) {
	result := j.postgres.ExecParams(j.t.Context(), sql, nil, nil, nil, nil).Read()
	if e, is := errors.AsType[*pgconn.PgError](result.Err); is {
		return j.describe(e.Code, e.Message, e.Detail, e.TableName, e.ColumnName, e.ConstraintName), true
	}
	must(j.t, result.Err)
	if len(result.Rows) == 0 && !result.CommandTag.Select() && !strings.Contains(sql, "RETURNING") || strings.HasPrefix(sql, "WITH") && len(result.Rows) == 0 {
		return fmt.Sprint(result.CommandTag.RowsAffected()), false
	}
	var lines [][]byte
	for _, row := range result.Rows {
		lines = append(lines, bytes.Join(row, []byte("|")))
	}
	return string(bytes.Join(lines, []byte(";"))), false
}

func (j *judged) run(sql string) (failed bool) {
	j.t.Helper()
	got, err := j.ours.exec(sql)
	if err != nil {
		e := pgerr.From(err)
		got = j.describe(e.SQLState(), e.Message, e.Detail, e.Table, e.Column, e.Constraint)
	}
	want, failed := j.ask(sql)
	if got != want {
		j.t.Errorf("%s\n   got %s\n  want %s", sql, got, want)
	}
	return failed
}

// Each line of a script is a statement. Rows, counts and every field of an error must be Postgres's.
func TestScriptsAgreeWithPostgres(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.sql")
	must(t, err)
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			script, err := os.ReadFile(path)
			must(t, err)
			j := newJudged(t)
			for line := range strings.Lines(string(script)) {
				if line = strings.TrimSpace(line); line != "" && !strings.HasPrefix(line, "--") {
					j.run(line)
				}
			}
		})
	}
}

func TestRandomWritesAgreeWithPostgres(t *testing.T) {
	j, random := newJudged(t), rand.New(rand.NewPCG(7, 11))
	j.codesOnly = true
	j.run("CREATE TABLE p (id int PRIMARY KEY, code numeric UNIQUE, n int CHECK (n < 30))")
	j.run(`CREATE TABLE c (id int PRIMARY KEY, owner int REFERENCES p ON DELETE CASCADE ON UPDATE CASCADE,
		code numeric REFERENCES p (code) DEFERRABLE INITIALLY DEFERRED, up int REFERENCES c ON DELETE SET NULL)`)
	templates := []string{
		"INSERT INTO p VALUES (?, ?, ?)", "INSERT INTO p VALUES (?, ?.0, 1), (?, NULL, 2) ON CONFLICT DO NOTHING",
		"INSERT INTO p VALUES (?, NULL, ?), (?, NULL, 1) ON CONFLICT (id) DO UPDATE SET n = p.n + excluded.n",
		"INSERT INTO c VALUES (?, ?, ?, NULL)", "INSERT INTO c VALUES (?, ?, NULL, NULL)", "UPDATE c SET up = ? WHERE id < ?",
		"UPDATE p SET id = ? WHERE id = ?", "UPDATE p SET code = ? WHERE id = ?", "UPDATE c SET code = ? WHERE owner = ?",
		"DELETE FROM p WHERE id BETWEEN ? AND ? AND n > ?", "DELETE FROM c WHERE id = ?",
	}
	for range 150 {
		j.run("BEGIN")
		for range 1 + random.IntN(6) {
			sql := templates[random.IntN(len(templates))]
			for strings.Contains(sql, "?") {
				sql = strings.Replace(sql, "?", fmt.Sprint(random.IntN(10)), 1)
			}
			if j.run("SAVEPOINT s"); j.run(sql) || random.IntN(10) == 0 {
				j.run("ROLLBACK TO s")
			}
		}
		j.run("COMMIT")
		j.run("SELECT * FROM p ORDER BY id")
		if j.run("SELECT * FROM c ORDER BY id"); t.Failed() {
			return
		}
	}
}
