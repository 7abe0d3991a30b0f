package oltp_test

import (
	"bufio"
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"testing"

	"github.com/yoda-proxy/yoda/internal/engine/sqlite"
	"github.com/yoda-proxy/yoda/oltp"
)

// crashVariable makes the test binary a writer of the database that it names.
const crashVariable = "OLTP_TEST_CRASH"

// writeUntilKilled prints each committed key, with a value of a sequence that no commit depends on.
func writeUntilKilled(path string) {
	store, err := oltp.Open(context.Background(), oltp.Options{Path: path})
	if err != nil {
		log.Fatal(err)
	}
	c := &client{Session: store.NewSession(), ctx: context.Background()}
	for {
		id, err := c.exec("INSERT INTO t DEFAULT VALUES RETURNING id")
		if err != nil {
			log.Fatal(err)
		}
		value, err := c.exec("SELECT max(nextval('s')) FROM generate_series(1, 50)")
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(id, value)
	}
}

func TestKillLosesNoCommitAndRepeatsNoValue(t *testing.T) {
	path := newPath(t)
	store := open(t, path)
	connect(t, store).do("CREATE TABLE t (id serial PRIMARY KEY)", "CREATE SEQUENCE s")
	for _, commits := range []int{1, 40} {
		must(t, store.Close())
		child := exec.Command(os.Args[0])
		child.Env, child.Stderr = append(os.Environ(), crashVariable+"="+path), os.Stderr
		output, err := child.StdoutPipe()
		must(t, err)
		must(t, child.Start())
		var id, value int
		for lines := bufio.NewScanner(output); lines.Scan(); {
			_, err := fmt.Sscan(lines.Text(), &id, &value)
			must(t, err)
			if commits--; commits == 0 {
				must(t, child.Process.Kill())
			}
		}
		if err := child.Wait(); commits > 0 {
			t.Fatalf("the writer ended early: %v", err)
		}
		store = open(t, path)
		connect(t, store).expect(fmt.Sprintf("SELECT count(*), nextval('t_id_seq') > %d, nextval('s') > %d FROM t WHERE id = %[1]d", id, value), "1|t|t")
	}
}

func TestCleanRestartKeepsTheSchemaAndLeavesNoGap(t *testing.T) {
	path := newPath(t)
	store := open(t, path)
	connect(t, store).do("CREATE TYPE mood AS ENUM ('low', 'high')", "CREATE TABLE t (id serial PRIMARY KEY, m mood DEFAULT 'high')",
		"INSERT INTO t DEFAULT VALUES", "INSERT INTO t VALUES (50, 'low')")
	must(t, store.Close())
	if _, err := os.Stat(path + "-sequences"); err == nil {
		t.Error("the sequence journal is still there")
	}
	c := connect(t, open(t, path))
	c.do("INSERT INTO t DEFAULT VALUES")
	c.expect("SELECT * FROM t ORDER BY m, id", "50|low;1|high;2|high")
}

func TestTheLogStartsOverUnderSteadyWrites(t *testing.T) {
	path := newPath(t)
	c := connect(t, open(t, path))
	c.do("CREATE TABLE t (v text)")
	for size := int64(0); size < 1<<30; {
		c.do("INSERT INTO t VALUES (repeat('x', 2 << 20))")
		info, err := os.Stat(path + "-wal")
		must(t, err)
		if info.Size() <= size {
			return
		}
		size = info.Size()
	}
	t.Error("the log only ever grew")
}

func TestAFullDiskCommitsNoHalfTransaction(t *testing.T) {
	store := open(t, newPath(t))
	c := connect(t, store)
	c.do("CREATE TABLE t (v text)")
	must(t, store.Maintain(t.Context(), func(conn *sqlite.Conn) error { return conn.Exec(t.Context(), "PRAGMA max_page_count = 100") }))
	c.do("BEGIN", "INSERT INTO t VALUES ('before')", "SAVEPOINT s")
	c.expect("INSERT INTO t SELECT repeat('x', 1000) FROM generate_series(1, 1000)", "53100")
	c.do("ROLLBACK TO s", "INSERT INTO t VALUES ('after')", "COMMIT")
	c.expect("SELECT v FROM t ORDER BY v", "after;before")
}

func TestALostTransactionCannotCarryOn(t *testing.T) {
	c := connect(t, open(t, newPath(t)))
	c.do("CREATE TABLE t AS SELECT generate_series(1, 20000) AS n", "BEGIN", "DELETE FROM t WHERE n = 1", "SAVEPOINT s")
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	c.ctx = cancelled
	c.expect("TRUNCATE t", "57014")
	c.ctx = t.Context()
	c.expect("ROLLBACK TO s", "40000")
	c.expect("COMMIT", "25P02")
	c.expect("SELECT count(*) FROM t", "20000")
}
