package logical

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

var logicalSeeds = flag.Uint64("logical-seeds", 1, "how many random runs of schema changes and writes to try")

// In these, ? and ! are columns that may or may not exist, # is a small number, and @ is a table.
var randomStatements = []string{
	"INSERT INTO @ (id) VALUES (#) ON CONFLICT DO NOTHING", "INSERT INTO @ (id, ?) VALUES (#, '#') ON CONFLICT DO NOTHING",
	"INSERT INTO @ (id, m) SELECT #, enum_last(NULL::mood) ON CONFLICT DO NOTHING",
	"UPDATE @ SET ? = '#' WHERE id % 3 = # % 3", "UPDATE @ SET ? = '#' WHERE id < #", "UPDATE @ SET id = # WHERE id = #", "DELETE FROM @ WHERE id = #",
	"ALTER TABLE @ ADD ? int", "ALTER TABLE @ ADD ? text", "ALTER TABLE @ ADD ? int DEFAULT #", "ALTER TABLE @ ADD ? int GENERATED ALWAYS AS (id + #) STORED",
	"ALTER TABLE @ DROP ?", "ALTER TABLE @ RENAME ? TO !", "ALTER TABLE @ ALTER ? TYPE int USING ?::int + 1", "ALTER TABLE @ ALTER ? TYPE text",
	"ALTER TABLE @ REPLICA IDENTITY FULL", "ALTER TABLE t REPLICA IDENTITY DEFAULT", "TRUNCATE @", "CLUSTER t USING t_pkey",
	"ALTER TYPE mood ADD VALUE 'm#'", "ALTER TYPE mood RENAME VALUE 'm#' TO 'm#'",
	"ALTER TABLE p DETACH PARTITION high", "ALTER TABLE p ATTACH PARTITION high FOR VALUES FROM (10) TO (20)",
	"INSERT INTO high (id) VALUES (10 + # / 2) ON CONFLICT DO NOTHING", "TRUNCATE high",
	"DROP TABLE high; CREATE TABLE high PARTITION OF p FOR VALUES FROM (10) TO (20)",
}

func randomStatement(random *rand.Rand) string {
	const writes = 7
	template := randomStatements[random.IntN([]int{writes, len(randomStatements)}[random.IntN(2)])]
	column := func() string { return string(rune('a' + random.IntN(3))) }
	sql := strings.NewReplacer("?", column(), "!", column(), "@", []string{"t", "p", "bag"}[random.IntN(3)]).Replace(template)
	for strings.Contains(sql, "#") {
		sql = strings.Replace(sql, "#", fmt.Sprint(random.IntN(20)), 1)
	}
	return sql
}

func TestRandomSchemaChanges(t *testing.T) {
	for seed := range *logicalSeeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			p := newPGRig(t, `CREATE TYPE mood AS ENUM ('m0', 'm1', 'm2', 'm3', 'm4'); CREATE TABLE t (id int PRIMARY KEY, m mood, a int);
				CREATE TABLE p (LIKE t INCLUDING ALL) PARTITION BY RANGE (id); CREATE TABLE low PARTITION OF p FOR VALUES FROM (0) TO (10);
				CREATE TABLE high PARTITION OF p FOR VALUES FROM (10) TO (20); CREATE TABLE bag (LIKE t); ALTER TABLE bag REPLICA IDENTITY FULL`)
			random := rand.New(rand.NewPCG(seed, 0))
			for range 8 {
				stopped := random.IntN(4) == 0
				if stopped {
					p.Close()
				}
				for range 1 + random.IntN(40) {
					sql := randomStatement(random)
					if random.IntN(4) == 0 {
						sql += "; " + randomStatement(random)
					}
					// Many make no sense for the tables as they are, and Postgres refuses those.
					if p.conn.Exec(t.Context(), sql).Close() == nil {
						_, _ = fmt.Fprintln(&p.log, sql)
					}
				}
				if stopped {
					p.Open()
				}
				p.agree("t", "p", "bag")
				p.Expect("SELECT count(*) FROM (SELECT id FROM t WHERE _yoda_valid_to IS NULL GROUP BY id HAVING count(*) > 1) twice", "0")
			}
		})
	}
}
