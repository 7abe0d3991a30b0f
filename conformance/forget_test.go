package conformance

import (
	"fmt"
	"testing"
)

func TestForgetFollowsForeignKeysAndReachesTheContext(t *testing.T) {
	t.Parallel()
	inEachMode(t, func(t *testing.T, at site) {
		const name, street, visit = "Zq8#kW2!xV", "Jm5%tB7&yR", "Hd3@fN9^cL"
		server, url := at.serve(t, t.TempDir(), "--sync-mode", "temporal")
		c := travel(t, url)
		c.define(`CREATE TABLE people (id bigint PRIMARY KEY, email text UNIQUE, name text); CREATE TABLE stock (id int PRIMARY KEY, n int);
			CREATE TABLE orders (id int PRIMARY KEY, buyer int REFERENCES people ON DELETE CASCADE, replaces int REFERENCES orders ON DELETE CASCADE);
			CREATE TABLE parcels (id int PRIMARY KEY, "order" int REFERENCES orders ON DELETE CASCADE, street text);
			CREATE TABLE visits (email text, page text); ALTER TABLE visits REPLICA IDENTITY FULL;
			CREATE TABLE reviews (id int PRIMARY KEY, author int REFERENCES people ON DELETE SET NULL)`)
		c.rows("SET LOCAL yoda.context = '0'; INSERT INTO people VALUES (2, 'bo', 'Bo'); INSERT INTO orders VALUES (20, 2); INSERT INTO stock VALUES (1, 5)")
		c.rows(`SET yoda.context = '{"user": "%s"}'; INSERT INTO people VALUES (1, 'old', '%[1]s'); INSERT INTO visits VALUES ('old', '%s')`, name, visit)
		c.rows("ALTER TABLE visits ADD FOREIGN KEY (email) REFERENCES people (email) ON DELETE CASCADE ON UPDATE CASCADE")
		c.rows(`INSERT INTO orders VALUES (10, 1, NULL), (11, NULL, 10), (12, 1, NULL); INSERT INTO parcels VALUES (1, 11, '%s'), (2, 12, 'a gift');
			INSERT INTO reviews VALUES (1, 1); UPDATE stock SET n = 4`, street)
		c.rows("UPDATE people SET email = 'new' WHERE id = 1; UPDATE orders SET buyer = 2 WHERE id = 12")
		c.rows("DELETE FROM people WHERE id = 1")
		c.rows("RESET yoda.context")

		c.gives("[[3]]", `SELECT yoda.forget('people', '{"id": 1}')`)
		c.gives("[[7]]", "SELECT count(*) FROM yoda_history.orders")
		c.gives("[[8]]", `SELECT yoda.forget('people', '{"id": 1}', cascade => true)`)
		c.gives("[[12 2] [20 2]]", "SELECT id, buyer FROM yoda_history.orders ORDER BY id")
		c.gives("[[2 a gift]]", "SELECT id, street FROM yoda_history.parcels")
		c.gives("[[1 NULL]]", "SELECT id, author FROM yoda_history.reviews")
		c.gives("[[orders 5] [parcels 2] [people 3] [reviews 1]]", "SELECT table_name, sum(versions) FROM yoda.erasures GROUP BY 1 ORDER BY 1")
		c.gives("[[0]]", "SELECT context FROM yoda.transactions WHERE context IS NOT NULL")
		c.gives("[[4 postgres NULL]]", "SELECT n, role, context FROM yoda_history.stock JOIN yoda.transactions ON txn = _yoda_txn WHERE n = 4")

		// A key other than the primary one is known only from the row's own versions.
		c.rows("INSERT INTO people VALUES (3, 'old'); UPDATE people SET email = 'new' WHERE id = 3")
		c.rows("DELETE FROM people WHERE id = 3")
		c.gives("[[6]]", `SELECT yoda.forget('people', '{"id": 3}', true)`)
		c.gives("[[0]]", "SELECT count(*) FROM yoda.transactions WHERE txn NOT IN (SELECT txn FROM yoda.changes(0))")
		c.rows("SELECT yoda.sync()")
		for _, secret := range []string{name, street, visit} {
			expect(t, "places that have "+secret, fmt.Sprint(holders(t, server.Dir, secret)), "[]")
		}
		c.fails("22004", `SELECT yoda.forget('people', '{"id": 3}', NULL)`)
	})
}
