package conformance

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/yoda-proxy/yoda/internal/testkit/parity"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/internal/testkit/proxytest"
)

const authorOfRow = "SELECT role, application, client_addr, context FROM yoda_history.t JOIN yoda.transactions ON txn = _yoda_txn WHERE id = %d"

func TestTransactionsSayWhoWrote(t *testing.T) {
	inEachMode(t, func(t *testing.T, at site) {
		server, url := at.serve(t, t.TempDir(), "--sync-mode", "temporal")
		admin := travel(t, url)
		admin.define("CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE other (id int PRIMARY KEY)")
		if at.flags != nil {
			admin.rows(`CREATE ROLE "Till 7" LOGIN; GRANT ALL ON t, other TO "Till 7"`)
		}
		c := travel(t, strings.Replace(url, "//postgres@", "//Till%207@", 1)+"&application_name=till")
		var want []string
		wrote := func(context string) { want = append(want, "[[Till 7 till 127.0.0.1 "+context+"]]") }
		insert := func() string { return fmt.Sprintf("INSERT INTO t VALUES (%d)", len(want)) }
		for _, protocol := range []parity.Protocol{parity.Simple, parity.ExtendedText} {
			run := func(context string, statements ...string) {
				t.Helper()
				for _, sql := range statements {
					if answer := parity.Ask(c.conn, protocol, sql); answer.Code != "" && sql != "SELECT 1 / 0" {
						t.Fatalf("%s (%s): %s", sql, protocol, answer)
					}
				}
				wrote(context)
			}
			run("NULL", insert())
			run("NULL", "WITH added AS ("+insert()+" RETURNING id) SELECT * FROM added")
			run(`{"a": 1, "é": "'"}`, "BEGIN", `SET LOCAL yoda.context = '{"é": "''", "a":1}'`, insert(), "COMMIT")
			run("NULL", "BEGIN", "SAVEPOINT a", "SET LOCAL yoda.context = '1'", "INSERT INTO other VALUES (1)", "SELECT 1 / 0", "ROLLBACK TO a", insert(), "END")
			run("2", "BEGIN", insert(), "SELECT set_config('yoda.context', '2', true)", "COMMIT")
			run("[3]", "SET yoda.context = '[3]'", insert())
			run("[3]", "BEGIN", insert(), "RESET yoda.context", "COMMIT AND CHAIN")
			run("NULL", insert(), "COMMIT")
		}
		for _, script := range []string{
			"SET LOCAL yoda.context = '4'; DELETE FROM other; @; DELETE FROM other", "BEGIN; SET LOCAL yoda.context = '4'; @; COMMIT; SELECT 1",
		} {
			c.rows("%s", strings.Replace(script, "@", insert(), 1))
			wrote("4")
		}
		for _, script := range []string{"@; -- a comment", "DELETE FROM other; @", "BEGIN; @; COMMIT", "@; COMMIT; BEGIN; DELETE FROM other; ROLLBACK"} {
			c.rows("%s", strings.Replace(script, "@", insert(), 1))
			wrote("NULL")
		}
		_, err := c.conn.CopyFrom(t.Context(), strings.NewReader(fmt.Sprintln(len(want))), "COPY t FROM STDIN")
		must(t, err)
		wrote("NULL")
		batch := &pgconn.Batch{}
		batch.ExecParams("SELECT set_config('yoda.context', $1, true)", [][]byte{[]byte("5")}, nil, nil, nil)
		batch.ExecParams(insert(), nil, nil, nil, nil)
		_, err = c.conn.ExecBatch(t.Context(), batch).ReadAll()
		must(t, err)
		wrote("5")

		c.fails("22023", "SET yoda.context = '{'")
		if _, err := c.conn.ExecParams(t.Context(), "SELECT set_config('yoda.context', $1, false)", [][]byte{[]byte("{")}, nil, nil, nil).Close(); err == nil {
			t.Error("a context that is not JSON was accepted as a parameter")
		}
		server.Stop(syscall.SIGKILL) // The last of them have not been merged.
		server.Resume()
		admin = travel(t, url)
		for id, author := range want {
			admin.gives(author, authorOfRow, id)
		}

		admin.rows("INSERT INTO t VALUES (-1); INSERT INTO other VALUES (-1)")
		admin.gives("[[1]]", "SELECT count(*) FROM yoda_history.t JOIN yoda_history.other USING (_yoda_txn)")
		admin.gives("[[0]]", `SELECT count(*) FROM (SELECT _yoda_from, committed_at, txn, lag(txn) OVER (ORDER BY _yoda_seq) AS earlier
			FROM t LEFT JOIN yoda.transactions ON txn = _yoda_txn) v WHERE earlier >= txn OR _yoda_from IS DISTINCT FROM committed_at`)
		if columns := parity.Ask(admin.conn, parity.Simple, "TABLE yoda_history.t").Columns; len(columns) != 7 {
			t.Errorf("a query that does not name _yoda_txn has the columns %v", columns)
		}
		admin.gives("[[-1]]", "SELECT id FROM (TABLE yoda_history.t) v WHERE _yoda_txn = (SELECT max(txn) FROM yoda.transactions)")
		admin.rows("TRUNCATE other")
		admin.gives("[[postgres]]", "SELECT role FROM yoda_history.other, yoda.transactions WHERE txn = _yoda_txn AND _yoda_operation = 'D'")
	})
}

func TestAnotherProgramsWritesHaveNoAuthor(t *testing.T) {
	dir := t.TempDir()
	c := travel(t, proxytest.Serve(t, dir, "--sync-mode", "temporal").URL("postgres"))
	c.define("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)")
	writeAsAnotherProgram(t, dir+"/yoda-data/oltp.db", "INSERT INTO t VALUES (2)")
	pgtest.Exec(t, c.conn, "INSERT INTO t VALUES (3)")
	c.gives("[[NULL NULL NULL NULL]]", authorOfRow, 2)
	c.gives("[[postgres  127.0.0.1 NULL]]", authorOfRow, 3)
}
