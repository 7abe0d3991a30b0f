package conformance

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/yoda-proxy/yoda/internal/testkit/parity"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
)

var (
	actSeed  = flag.Uint64("act-seed", 1, "the seed of the random transactions that are undone, or replayed from the feed")
	actSteps = flag.Int("act-steps", 40, "how many of those there are")
)

// firmSchema has cascades, rows that refer to each other, a unique key that rows pass among them, and a table without a key.
const firmSchema = `CREATE SCHEMA "Work";
	CREATE TABLE teams (id int PRIMARY KEY, code text NOT NULL UNIQUE, lead int, budget numeric(8,2));
	CREATE TABLE staff (id int PRIMARY KEY, team int REFERENCES teams ON DELETE CASCADE ON UPDATE CASCADE,
		boss int REFERENCES staff ON DELETE CASCADE, buddy int REFERENCES staff ON DELETE SET NULL, facts jsonb, twice int GENERATED ALWAYS AS (id * 2) STORED);
	ALTER TABLE teams ADD FOREIGN KEY (lead) REFERENCES staff ON DELETE SET NULL;
	CREATE TABLE "Work".tasks (owner int REFERENCES staff ON DELETE CASCADE, n int, place int UNIQUE, due timestamptz, PRIMARY KEY (owner, n));
	CREATE TABLE notes (team int REFERENCES teams ON DELETE CASCADE ON UPDATE CASCADE, line text);
	ALTER TABLE notes REPLICA IDENTITY FULL`

var firmTables = []string{"teams", "staff", `"Work".tasks`, "notes"}

// In these, each # is a small number.
var firmWrites = []string{
	"INSERT INTO teams SELECT i, 'c' || i, NULL, #.5 FROM generate_series(1, #) i ON CONFLICT DO NOTHING",
	"INSERT INTO staff (id, team, boss) SELECT i, (SELECT max(id) FROM teams WHERE id <= i), (SELECT min(id) FROM staff WHERE id >= #) FROM generate_series(1, #) i ON CONFLICT DO NOTHING",
	`INSERT INTO "Work".tasks SELECT id, #, id + #, '2024-01-0# 12:00+02' FROM staff WHERE id >= # ON CONFLICT DO NOTHING`,
	"INSERT INTO notes SELECT id, 'line' FROM teams WHERE id < #",
	`UPDATE staff SET boss = #, buddy = #, facts = '{"k": [#]}' WHERE id = #`,
	"UPDATE staff SET team = # WHERE id < #",
	"UPDATE teams SET lead = #, budget = budget + 1 WHERE id >= #",
	"UPDATE teams SET id = # + 5 WHERE id = #",
	"UPDATE teams SET code = '-' || code WHERE id < 3; UPDATE teams SET code = 'c' || 3 - id WHERE id < 3",
	`UPDATE "Work".tasks SET place = -place; UPDATE "Work".tasks SET place = 1 - place`,
	"UPDATE notes SET line = line || '!' WHERE team = #",
	"DELETE FROM teams WHERE id = #",
	"DELETE FROM staff WHERE id = #",
	`DELETE FROM "Work".tasks WHERE n = #`,
}

// writeAtRandom commits one transaction, without the statements that fail.
func (c traveller) writeAtRandom(random *rand.Rand) {
	c.t.Helper()
	c.rows("BEGIN")
	for range 1 + random.IntN(4) {
		sql := firmWrites[random.IntN(len(firmWrites)+4)%len(firmWrites)]
		for strings.Contains(sql, "#") {
			sql = strings.Replace(sql, "#", fmt.Sprint(1+random.IntN(8)), 1)
		}
		if _, err := c.conn.Exec(c.t.Context(), "SAVEPOINT s; "+sql).ReadAll(); err != nil && strings.Contains(err.Error(), "SQLSTATE 23") {
			c.rows("ROLLBACK TO s")
		} else if err != nil {
			c.t.Fatalf("%s: %v", sql, err)
		}
	}
	c.rows("COMMIT")
}

func (c traveller) firm() (state string) {
	c.t.Helper()
	c.rows("SET yoda.route = oltp; SET timezone = UTC")
	for _, table := range firmTables {
		state += c.rows(`SELECT v::text COLLATE "C" FROM %s v ORDER BY 1`, table) + "\n"
	}
	c.rows("RESET yoda.route")
	return state
}

func (c traveller) lastTxn() string {
	c.t.Helper()
	return pgtest.Exec(c.t, c.conn, "SELECT coalesce(max(txn), 0) FROM yoda.transactions")[0][0]
}

// commit runs one transaction, and returns its number.
func (c traveller) commit(sql string) string {
	c.t.Helper()
	pgtest.Exec(c.t, c.conn, sql)
	return c.lastTxn()
}

func TestUndoingInReverseGivesEveryEarlierState(t *testing.T) {
	t.Parallel()
	withHistory(t, func(t *testing.T, url string) {
		c, random := travel(t, url), rand.New(rand.NewPCG(*actSeed, 0))
		c.define(firmSchema)
		txns, states := []string{c.lastTxn()}, []string{c.firm()}
		for len(txns) <= *actSteps {
			c.writeAtRandom(random)
			if txn := c.lastTxn(); txn != txns[len(txns)-1] {
				txns, states = append(txns, txn), append(states, c.firm())
			}
		}
		for i := len(txns) - 1; i > 0 && !t.Failed(); i-- {
			if i%10 == 0 { // Some are undone in one transaction with others.
				c.rows("BEGIN")
			}
			if answer := parity.Ask(c.conn, parity.Protocols[i%3], "SELECT * FROM yoda.undo("+txns[i]+")"); answer.Code != "" {
				t.Fatalf("seed %d, transaction %s: %s\nfrom\n%sto\n%s", *actSeed, txns[i], answer, states[i], states[i-1])
			}
			expect(t, fmt.Sprintf("seed %d, the state before transaction %s", *actSeed, txns[i]), c.firm(), states[i-1])
			if i%10 == 7 {
				c.rows("COMMIT")
			}
		}
	})
}

func TestUndoKeepsOthersWork(t *testing.T) {
	t.Parallel()
	withHistory(t, func(t *testing.T, url string) {
		c := travel(t, url)
		c.define(firmSchema)
		refuses := func(txn, wording string) {
			t.Helper()
			before := c.firm()
			if answer := parity.Ask(c.conn, parity.Simple, "SELECT * FROM yoda.undo("+txn+")"); answer.Code != "55000" || !strings.HasSuffix(answer.Message, wording) {
				t.Errorf("got %s, want 55000 and %s", answer, wording)
			}
			expect(t, "after a refusal", c.firm(), before)
		}
		teams := c.commit("INSERT INTO teams VALUES (1, 'a'), (2, 'b'), (3, 'c')")
		c.rows(`INSERT INTO staff (id, team, boss) VALUES (1, 1, 2), (2, 1, 1), (3, 2, NULL); INSERT INTO "Work".tasks VALUES (1, 1), (2, 1); INSERT INTO notes VALUES (1), (1)`)
		refuses(teams, `other rows now refer to these: teams {"id": 1}, teams {"id": 2}`)
		mistake := c.commit("DELETE FROM teams WHERE id = 1; UPDATE teams SET budget = 5 WHERE id = 2")
		c.rows("UPDATE teams SET budget = 7 WHERE id = 3")
		later := c.commit("UPDATE teams SET budget = 6 WHERE id = 2; INSERT INTO staff (id) VALUES (2)")
		refuses(mistake, `these rows have changed since: staff {"id": 2}, teams {"id": 2}`)
		c.gives("[[staff 0 0 1] [teams 0 1 0]]", "SELECT * FROM yoda.undo(%s)", later)

		const counts = `[["Work".tasks 2 0 0] [notes 2 0 0] [staff 2 0 0] [teams 1 1 0]]`
		c.rows("BEGIN")
		c.gives(counts, "SELECT * FROM yoda.undo(txn => %s)", mistake)
		c.rows("ROLLBACK; SET yoda.context = '\"repair\"'")
		c.gives("[[2 5.00] [3 7.00]]", "SELECT id, budget FROM teams ORDER BY id")
		c.gives(counts, "SELECT table_name, inserted, updated, deleted FROM yoda.undo(%s)", mistake)
		c.gives("[[1 NULL] [2 NULL] [3 7.00]]", "SELECT id, budget FROM teams ORDER BY id")
		c.gives(`[[postgres "repair"]]`, "SELECT role, context FROM yoda.transactions ORDER BY txn DESC LIMIT 1")
		c.gives("[[7]]", "SELECT sum(deleted) FROM yoda.undo((SELECT max(txn) FROM yoda.transactions))")

		emptied := c.firm()
		c.rows("SELECT yoda.undo(%s)", c.commit("TRUNCATE teams CASCADE"))
		expect(t, "after a TRUNCATE", c.firm(), emptied)
		added := c.commit("UPDATE teams SET budget = 1")
		c.define("ALTER TABLE teams ADD size int NOT NULL DEFAULT 9")
		c.gives("[[teams 0 2 0]]", "SELECT * FROM yoda.undo(%s)", added)
		c.gives("[[5.00 9] [7.00 9]]", "SELECT budget, size FROM teams ORDER BY id")

		c.fails("22023", "SELECT * FROM yoda.undo(1000000)")
		c.fails("22023", "SELECT * FROM yoda.undo(0)")
		c.fails("22004", "SELECT * FROM yoda.undo(NULL)")
		c.fails("0A000", "SELECT yoda.undo(txn) FROM yoda.transactions")
		c.fails("25006", "SET TRANSACTION READ ONLY; SELECT * FROM yoda.undo(%s)", added)
		last := c.commit("INSERT INTO notes VALUES (2)")
		c.define("DROP TABLE notes")
		c.fails("55000", "SELECT * FROM yoda.undo(%s)", last)
	})
}

func TestUndoKeepsEveryTypesValues(t *testing.T) {
	t.Parallel()
	withHistory(t, func(t *testing.T, url string) {
		c := travel(t, url)
		c.define(stockSchema + `; ALTER TABLE "Stock" ADD f float8, ADD j json, ADD serial bigint GENERATED ALWAYS AS IDENTITY, ADD large text`)
		c.define(`UPDATE "Stock" SET f = 0.1::float8 + 0.2, j = '{"b": 1,  "b": 2}', large = repeat(md5(id::text), 500)`)
		c.rows("SET datestyle = 'SQL, DMY'; SET timezone = 'Asia/Tokyo'; SET intervalstyle = sql_standard")
		const all = `SELECT * FROM "Stock" ORDER BY id`
		before := c.rows(all)
		for _, sql := range []string{`DELETE FROM "Stock"`, `UPDATE "Stock" SET note = 'x', at = now(), span = '-1 month 3 hours', j = '1'`, `UPDATE "Stock" SET id = id + 10`} {
			c.rows("SELECT yoda.undo(%s)", c.commit(sql))
			c.gives(before, all)
		}
	})
}
