package proxy

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"

	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/internal/testkit/proxytest"
)

const ledgerSchema = `CREATE TABLE accounts (id int PRIMARY KEY, balance int); INSERT INTO accounts SELECT i, 100 FROM generate_series(1, 2000) i;
	CREATE TABLE moves (account int, amount int); ALTER TABLE moves REPLICA IDENTITY FULL;
	INSERT INTO moves SELECT i % 50, 0 FROM generate_series(1, 2000) i`

const (
	balances = "SELECT count(*), sum(balance), sum(balance::int8 * id) FROM accounts"
	moved    = "SELECT count(*), sum(amount::int8 * balance) FROM moves JOIN accounts ON id = account"
)

// inBothModes runs a test on a mirror with history, and on one without.
func inBothModes(t *testing.T, schema string, test func(t *testing.T, s *sidecar, history bool)) {
	for _, mode := range []string{"temporal", "destructive"} {
		t.Run(mode, func(t *testing.T) {
			url := pgtest.Shared(t).NewDatabase(t)
			connect(t, url).exec(schema)
			proxytest.FavourTheMirror(t, url)
			server := proxytest.Serve(t, t.TempDir(), "--upstream", url, "--sync-mode", mode)
			s := &sidecar{Server: server, t: t, direct: url, proxied: server.URL(databaseOf(url))}
			s.sync()
			test(t, s, mode == "temporal")
		})
	}
}

// shareSnapshot begins a transaction on each connection, both in one snapshot.
func shareSnapshot(c, judge client) {
	c.t.Helper()
	for _, each := range []client{c, judge} {
		each.exec("ROLLBACK")
		each.exec("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
	}
	c.exec(fmt.Sprintf("SET TRANSACTION SNAPSHOT '%s'", judge.exec("SELECT pg_export_snapshot()")))
}

func TestRepeatableReadKeepsItsSnapshot(t *testing.T) {
	inBothModes(t, ledgerSchema, func(t *testing.T, s *sidecar, history bool) {
		c, judge, writer, open := s.client(), s.upstream(), s.upstream(), s.upstream()
		open.exec("BEGIN; UPDATE accounts SET balance = 7 WHERE id = 1000")
		shareSnapshot(c, judge)
		c.agreesOnMirror(judge, balances)
		c.exec("SET LOCAL yoda.route = olap")
		open.exec("COMMIT")
		for _, change := range []string{
			"UPDATE accounts SET balance = balance + id WHERE id < 30; INSERT INTO moves VALUES (3, 9)",
			"DELETE FROM accounts WHERE id % 3 = 0; DELETE FROM moves WHERE account = 4", "UPDATE accounts SET id = -id WHERE id < 9",
		} {
			writer.exec(change)
			s.sync()
			c.agreesOnMirror(judge, balances, moved)
		}

		// The first read comes after the tables have changed.
		shareSnapshot(c, judge)
		writer.exec("UPDATE accounts SET balance = 0 WHERE id > 1500")
		s.sync()
		c.givesOn(map[bool]string{true: "olap", false: "oltp"}[history], balances, judge.exec(balances))

		c.exec("COMMIT; SET default_transaction_isolation = 'repeatable read'; SET yoda.route = olap; SET yoda.consistency = eventual")
		judge.exec("COMMIT; UPDATE accounts SET balance = 1 WHERE id = 20")
		c.agreesOnMirror(judge, balances)
		c.exec("RESET yoda.route")
		c.exec("BEGIN; UPDATE accounts SET balance = 1000000 WHERE id = 20")
		c.givesOn("oltp", "SELECT max(balance) FROM accounts", "1000000")
		c.exec("ROLLBACK; BEGIN ISOLATION LEVEL SERIALIZABLE READ ONLY")
		c.givesOn("oltp", balances, judge.exec(balances))
	})
}

func TestRepeatableReadAcrossSchemaChanges(t *testing.T) {
	inBothModes(t, ledgerSchema+`; CREATE TABLE parts (id int PRIMARY KEY, n int) PARTITION BY RANGE (id);
		CREATE TABLE low PARTITION OF parts FOR VALUES FROM (0) TO (10); INSERT INTO parts VALUES (1, 1), (2, 2);
		CREATE TABLE high (LIKE parts); INSERT INTO high VALUES (11, 11); CREATE TYPE mood AS ENUM ('sad');
		CREATE TABLE moods (id int PRIMARY KEY, m mood); INSERT INTO moods VALUES (1, 'sad')`, func(t *testing.T, s *sidecar, history bool) {
		c, judge, writer := s.forced(), s.upstream(), s.upstream()
		for _, step := range []struct{ change, query string }{
			{"TRUNCATE moves; INSERT INTO moves VALUES (1, 1)", "SELECT count(*) FROM moves"},
			{"ALTER TABLE moves ALTER amount TYPE int8", "SELECT count(*) FROM moves"},
			{"ALTER TABLE moves ADD n int DEFAULT 5; INSERT INTO moves VALUES (2, 2)", "SELECT count(*), sum(n) FROM moves"},
			{"DELETE FROM moves WHERE account = 1; ALTER TABLE moves ADD m int", "SELECT count(*), count(m) FROM moves"},
			{"ALTER TABLE parts ATTACH PARTITION high FOR VALUES FROM (10) TO (20)", "SELECT sum(n) FROM parts"},
			{"TRUNCATE low", "SELECT sum(n) FROM parts"},
			{"ALTER TABLE parts ALTER n TYPE int8", "SELECT count(*) FROM parts"},
			{"CREATE TABLE fresh AS SELECT 1 AS id; ALTER TABLE fresh ADD PRIMARY KEY (id)", "SELECT count(*) FROM fresh"},
			{"ALTER TYPE mood RENAME VALUE 'sad' TO 'glad'", "SELECT max(m) FROM moods"},
			{"UPDATE moods SET id = 2; DELETE FROM moods", "SELECT count(*) FROM moods"},
		} {
			shareSnapshot(c, judge)
			c.agreesOnMirror(judge, balances)
			writer.exec(step.change)
			s.sync()
			if history && strings.Contains(step.change, "DELETE FROM moods") {
				s.client().exec(`SELECT yoda.forget('moods', '{"id": 1}')`)
			}
			c.neverDiffers(judge, step.query)
			shareSnapshot(c, judge)
			c.agreesOnMirror(judge, step.query)
		}
	})
}

func TestRepeatableReadBesideWriters(t *testing.T) {
	onBothVersions(t, func(t *testing.T, url string) {
		s := startOn(t, url, ledgerSchema)
		ctx, stop := context.WithCancel(context.Background())
		var writers sync.WaitGroup
		defer writers.Wait()
		defer stop()
		for seed := range uint64(3) {
			conn, random := s.upstream(), rand.New(rand.NewPCG(seed, 1))
			writers.Go(func() {
				for ctx.Err() == nil {
					id, amount := 3*random.IntN(15)+int(seed)+1, random.IntN(100)
					// Each writer has rows of its own. Some of the work is in subtransactions, and some is undone.
					sql := fmt.Sprintf(`BEGIN; UPDATE accounts SET balance = balance - %[2]d WHERE id = %[1]d; SAVEPOINT s;
						INSERT INTO moves VALUES (%[1]d, %[2]d); DELETE FROM moves WHERE account = %[1]d AND amount %% 10 = %[3]d; SELECT pg_sleep(0.002);
						UPDATE accounts SET balance = balance + %[2]d WHERE id = %[1]d + 999; %[4]s`,
						id, amount, random.IntN(10), []string{"COMMIT", "COMMIT", "ROLLBACK TO s; COMMIT", "ROLLBACK"}[random.IntN(4)])
					if err := conn.Exec(context.Background(), sql).Close(); err != nil {
						t.Error(err)
						return
					}
				}
			})
		}
		const transactions = 25
		c, judge, answered, states := s.forced(), s.upstream(), 0, map[string]bool{}
		for range transactions {
			shareSnapshot(c, judge)
			if c.neverDiffers(judge, balances) && c.neverDiffers(judge, moved) && c.neverDiffers(judge, balances) {
				answered++
			}
			states[judge.exec(balances)] = true
		}
		if t.Logf("the mirror answered %d of %d transactions, in %d states", answered, transactions, len(states)); min(answered, len(states)) < transactions/2 {
			t.Error("that is too few")
		}
	})
}
