package conformance

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"syscall"
	"testing"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/testkit/parity"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/internal/testkit/proxytest"
)

// replay applies the changes after a position to Postgres, each of which must find its row as it says, and returns the next position.
func (replica traveller) replay(from traveller, position string) string {
	replica.t.Helper()
	for _, c := range pgtest.Exec(replica.t, from.conn, "SELECT txn, table_name, change, before, after FROM yoda.changes("+position+")") {
		table, change := c[1], c[2]
		row := func(values string) string {
			return fmt.Sprintf("jsonb_populate_record(NULL::%s, %s)", table, pgtypes.QuoteLiteral(values))
		}
		if position = c[0]; change != "I" {
			replica.gives("[[1]]", "DELETE FROM %s WHERE ctid = (SELECT min(ctid) FROM %[1]s v WHERE v::text = %s::text) RETURNING 1", table, row(c[3]))
		}
		if change != "D" {
			replica.rows("INSERT INTO %s SELECT * FROM %s", table, row(c[4]))
		}
	}
	return position
}

func TestTheFeedRebuildsTheSourceThroughCrashes(t *testing.T) {
	t.Parallel()
	inEachMode(t, func(t *testing.T, at site) {
		server, url := at.serve(t, t.TempDir(), "--sync-mode", "temporal")
		c, replica, random := travel(t, url), travel(t, pgtest.Shared(t).NewDatabase(t)), rand.New(rand.NewPCG(*actSeed, 1))
		c.define(firmSchema)
		// The cascades are in the feed, and so are the generated values.
		replica.rows("%s; ALTER TABLE staff ALTER twice DROP EXPRESSION; SET session_replication_role = replica", firmSchema)
		position := "0"
		for step := 0; step < 3**actSteps && !t.Failed(); step++ {
			c.writeAtRandom(random)
			if random.IntN(30) == 0 || step == *actSteps {
				server.Stop(syscall.SIGKILL)
				server.Resume()
				c = travel(t, url)
			}
			if random.IntN(5) == 0 {
				position = replica.replay(c, position)
			}
		}
		position = replica.replay(c, position)
		expect(t, fmt.Sprintf("seed %d, the replica", *actSeed), replica.firm(), c.firm())
		expect(t, "the position", position, c.lastTxn())
		c.gives("[[0]]", "SELECT count(*) FROM yoda.transactions WHERE role IS NULL")
	})
}

func TestTheFeedListsEachChange(t *testing.T) {
	t.Parallel()
	inEachMode(t, func(t *testing.T, at site) {
		_, url := at.serve(t, proxytest.WriteConfig(t, "[engine]\nsync_mode = 'temporal'\n[[tables]]\nname = 'brief'\nretention = '1ms'"))
		c := travel(t, url)
		c.define("CREATE TABLE a (id int PRIMARY KEY, v text); CREATE TABLE b (id int PRIMARY KEY); CREATE TABLE brief (id int PRIMARY KEY)")
		first := c.commit("INSERT INTO a VALUES (1, 'x'); INSERT INTO b VALUES (1); UPDATE a SET v = 'y'")
		second := c.commit("SET LOCAL yoda.context = '2'; UPDATE a SET id = 2; TRUNCATE b")
		const changes = "SELECT txn, table_name, change, key, before, after FROM yoda.changes(%s)"
		later := fmt.Sprintf(`[%s a D {"id": 1} {"v": "y", "id": 1} NULL] [%[1]s a I {"id": 2} NULL {"v": "y", "id": 2}] [%[1]s b D {"id": 1} {"id": 1} NULL]`, second)
		c.gives(fmt.Sprintf(`[[%s a I {"id": 1} NULL {"v": "x", "id": 1}] [%[1]s b I {"id": 1} NULL {"id": 1}] `+
			`[%[1]s a U {"id": 1} {"v": "x", "id": 1} {"v": "y", "id": 1}] %s]`, first, later), changes, "0")
		c.gives("["+later+"]", changes, first)
		c.gives("[]", changes, second)
		c.gives("[[3 "+first+"]]", "SELECT count(*), max(txn) FROM yoda.changes(0, %s)", first)
		result := c.conn.ExecParams(t.Context(), fmt.Sprintf(changes, "$1")+" LIMIT 2", [][]byte{[]byte(first)}, nil, nil, nil).Read()
		if result.Err != nil || len(result.Rows) != 2 {
			t.Errorf("with a parameter: %d rows, %v", len(result.Rows), result.Err)
		}
		c.gives("[[3 2]]", "SELECT count(*), context FROM yoda.changes(%s) JOIN yoda.transactions USING (txn, committed_at) GROUP BY 2", first)
		c.rows("BEGIN; DECLARE feed CURSOR FOR SELECT change FROM yoda.changes(0); MOVE 2 IN feed")
		c.gives("[[U] [D]]", "FETCH 2 FROM feed")
		c.rows("COMMIT")
		c.fails("22023", changes, "-1")
		c.fails("22023", changes, second+" + 1000")
		c.fails("22004", changes, "NULL")

		c.rows("%s", strings.Repeat("BEGIN; UPDATE a SET v = id; COMMIT; ", 600))
		c.gives("[[600 600]]", "SELECT count(before), count(DISTINCT txn) FROM yoda.changes(%s)", second)

		inserted := c.commit("INSERT INTO brief VALUES (1); INSERT INTO b VALUES (2)")
		c.rows("DELETE FROM brief")
		last := c.commit("INSERT INTO b VALUES (3)")
		proxytest.Eventually(t, "retention", func() bool { return c.rows("SELECT count(*) FROM yoda_history.brief") == "[[0]]" })
		if answer := parity.Ask(c.conn, parity.Simple, fmt.Sprintf(changes, inserted)); answer.Code != "22023" || !strings.Contains(answer.Message, "retention") {
			t.Errorf("past retention: %s", answer)
		}
		c.gives("[[b]]", "SELECT table_name FROM yoda.changes(%s - 1)", last)
		c.gives("[[2]]", "SELECT count(*) FROM yoda.transactions WHERE txn >= %s", inserted)
		c.fails("22023", "SELECT * FROM yoda.undo(%s)", inserted)
	})
}
