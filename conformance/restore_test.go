package conformance

import (
	"testing"

	"github.com/yoda-proxy/yoda/internal/testkit/proxytest"
)

func TestRestoreLeavesAloneWhatDidNotExist(t *testing.T) {
	t.Parallel()
	inEachMode(t, func(t *testing.T, at site) {
		_, url := at.serve(t, proxytest.WriteConfig(t, "[engine]\nsync_mode = 'temporal'\n[[tables]]\nname = 'users'\nexclude_columns = ['secret']"))
		c := travel(t, url)
		absent := c.now()
		c.define("CREATE TABLE users (id int PRIMARY KEY, name text, note text, secret text DEFAULT 'none')")
		empty := c.now()
		c.rows("INSERT INTO users VALUES (1, 'Ann'), (2, 'Bo'), (3, 'Cy')")
		c.fails("22023", "SELECT * FROM yoda.restore('users', %s)", absent)
		c.fails("22023", `SELECT * FROM yoda.restore('users', %s, '{"id": 1}')`, absent)
		c.fails("22023", "SELECT * FROM yoda.restore('users', '-infinity')")

		c.gives("[[0 0 3]]", "BEGIN; SELECT * FROM yoda.restore('users', %s)", empty)
		c.rows("ROLLBACK")

		before := c.now()
		c.define("ALTER TABLE users ADD f bool NOT NULL DEFAULT false, ADD tier int")
		c.rows("UPDATE users SET f = true, tier = id; UPDATE users SET name = 'oops', note = 'oops', secret = 'kept' WHERE id = 1; DELETE FROM users WHERE id = 3")
		c.gives("[[1 1 0]]", "SELECT * FROM yoda.restore('users', %s)", before)
		c.gives("[[1 Ann NULL kept t 1] [2 Bo NULL none t 2] [3 Cy NULL none f NULL]]", "SELECT * FROM users ORDER BY id")

		c.define("ALTER TABLE users DROP CONSTRAINT users_pkey, ADD n serial PRIMARY KEY")
		c.fails("22023", "SELECT * FROM yoda.restore('users', %s)", before)

		c.define("DROP TABLE users")
		absent = c.now()
		c.define("CREATE TABLE users (id int PRIMARY KEY); INSERT INTO users VALUES (9)")
		c.fails("22023", "SELECT * FROM yoda.restore('users', %s)", absent)
	})
}

func TestRestoreOfAWholeRowKeepsLaterColumns(t *testing.T) {
	t.Parallel()
	withHistory(t, func(t *testing.T, url string) {
		c := travel(t, url)
		absent := c.now()
		c.define("CREATE TABLE users (id int PRIMARY KEY, name text, g int); INSERT INTO users VALUES (1, 'Ann', 5)")
		c.fails("22023", "BEGIN; SELECT * FROM yoda.restore('users', %s)", absent)
		c.rows("ROLLBACK")
		before := c.now()
		c.define("ALTER TABLE users DROP g; ALTER TABLE users ADD g int NOT NULL DEFAULT 1; UPDATE users SET name = 'oops', g = 2")
		c.gives("[[0 1 0]]", "SELECT * FROM yoda.restore('users', %s)", before)
		c.gives("[[1 Ann 2]]", "SELECT * FROM users")
	})
}
