package oltp_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/oltp"
)

func twoClients(t *testing.T) (a, b *client) {
	store := open(t, newPath(t))
	a, b = connect(t, store), connect(t, store)
	a.do("CREATE TABLE t (id serial PRIMARY KEY, n int)", "INSERT INTO t (n) VALUES (0)")
	return a, b
}

func TestOnlyWritersWaitForAWriter(t *testing.T) {
	a, b := twoClients(t)
	b.Configure(oltp.Settings{LockTimeout: time.Millisecond})
	a.do("BEGIN", "SELECT * FROM t", "SAVEPOINT s")
	b.expect("UPDATE t SET n = 1", "1")
	a.expect("SELECT n FROM t FOR UPDATE", "1")
	a.do("UPDATE t SET n = 2", "ALTER TABLE t ADD extra int")
	b.expect("SELECT *, nextval('t_id_seq') FROM t", "1|1|2")
	b.expect("UPDATE t SET n = 3", "55P03")

	b.Configure(oltp.Settings{})
	b.expect("SELECT * FROM t FOR UPDATE NOWAIT", "55P03")
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	b.ctx = cancelled
	b.expect("UPDATE t SET n = 3", "57014")

	b.ctx = t.Context()
	a.expect("SELECT 1 / 0", "22012")
	b.expect("UPDATE t SET n = n + 10 RETURNING *", "1|11")
}

func TestOtherProgramsDoNotSlipPastLocks(t *testing.T) {
	a, b := twoClients(t)
	b.do("INSERT INTO t (n) VALUES (0)")
	for outside, want := range map[string]string{
		"UPDATE t SET n = n + 1 WHERE id = 1": "40001", "UPDATE t SET n = n + 1 WHERE id = 2": "40001",
		"INSERT INTO t VALUES (100, 0)": "40001", "INSERT INTO t VALUES (200, 0)": "3",
	} {
		a.do("BEGIN", "UPDATE t SET n = -1 WHERE id = 1", "SELECT FROM t WHERE id = 2 FOR UPDATE", "INSERT INTO t VALUES (100, -1)")
		b.do("DELETE FROM t WHERE false") // It has the other set aside.
		otherProgram(t, a.path, outside)
		a.expect("SELECT count(*) FROM t WHERE id <= 100", want)
		a.do("ROLLBACK", "DELETE FROM t WHERE id > 2")
	}
}

func TestSnapshotTransactions(t *testing.T) {
	a, b := twoClients(t)
	a.Configure(oltp.Settings{Snapshot: true})
	a.do("BEGIN", "SELECT 1")
	b.do("UPDATE t SET n = 1", "ALTER TABLE t ADD extra int")
	a.expect("SELECT * FROM t", "1|0")
	a.expect("UPDATE t SET n = n + 1", "40001")
	a.do("ROLLBACK", "BEGIN", "SELECT * FROM t")
	b.do("UPDATE t SET n = 5 WHERE false", "BEGIN", "DELETE FROM t", "ROLLBACK")
	a.expect("UPDATE t SET n = n + 1 RETURNING n", "2")
	a.do("COMMIT")
}

func TestOpenResultsKeepTheirSnapshot(t *testing.T) {
	a, b := twoClients(t)
	a.do("INSERT INTO t (n) SELECT 0 FROM generate_series(2, 500)")
	query, err := parse.One("SELECT n FROM t ORDER BY id")
	must(t, err)
	var results []pgtypes.Rows
	for _, sql := range []string{"BEGIN", "UPDATE t SET n = 1", "UPDATE t SET n = 2"} {
		a.do(sql)
		result, _, err := a.start(query)
		must(t, err)
		_, err = result.Rows.Next()
		must(t, err)
		results = append(results, result.Rows)
	}
	a.do("COMMIT")
	b.do("DROP TABLE t")
	for want, rest := range results {
		if rows, err := pgtypes.Collect(rest); err != nil || len(rows) != 499 || rows[498][0].Int() != int64(want) {
			t.Errorf("result %d: %d more rows, %v", want, len(rows), err)
		}
	}
}

func TestTransfersAndSchemaChangesUnderLoad(t *testing.T) {
	store := open(t, newPath(t))
	connect(t, store).do("CREATE TABLE t (id int PRIMARY KEY, n int)", "INSERT INTO t SELECT n, 0 FROM generate_series(0, 4) n")
	var workers sync.WaitGroup
	for worker := range 4 {
		writer, reader := connect(t, store), connect(t, store)
		workers.Go(func() {
			for range 40 {
				writer.expect("BEGIN", "0")
				writer.expect("UPDATE t SET n = n - 1 WHERE id = 4", "1")
				writer.expect(fmt.Sprintf("UPDATE t SET n = n + 1 WHERE id = %d", worker), "1")
				writer.expect("COMMIT", "0")
			}
		})
		workers.Go(func() {
			for range 60 {
				reader.expect("SELECT sum(n) FROM t", "0")
				if row, err := reader.exec("SELECT * FROM t WHERE id = 0"); err != nil || strings.Count(row, "|") > 2 {
					t.Errorf("read %q, %v", row, err)
				}
			}
		})
	}
	changer := connect(t, store)
	for range 8 {
		changer.do("ALTER TABLE t ADD extra int DEFAULT 1", "ALTER TABLE t DROP extra")
	}
	workers.Wait()
	changer.expect("SELECT n FROM t ORDER BY id", "40;40;40;40;-160")
}

func TestCopyIn(t *testing.T) {
	a, _ := twoClients(t)
	frame, _ := a.scope()
	rows := pgtypes.RowsOf([]pgtypes.Value{pgtypes.IntValue(7)}, []pgtypes.Value{pgtypes.Null})
	if count, err := a.CopyIn(frame, a.Catalog().FindRelation("public", "t", nil), []int{1}, rows); count != 2 || err != nil {
		t.Fatalf("copied %d rows, %v", count, err)
	}
	a.expect("SELECT * FROM t ORDER BY id", "1|0;2|7;3|")
}
