package proxy

import (
	"strings"
	"testing"
)

const boardSchema = `CREATE ROLE member LOGIN; CREATE ROLE board_owner LOGIN;
	CREATE TABLE boards (id int PRIMARY KEY, tenant int, title text);
	CREATE TABLE cards (id int PRIMARY KEY, tenant int, board int REFERENCES boards ON DELETE CASCADE) PARTITION BY RANGE (id);
	CREATE TABLE early_cards PARTITION OF cards FOR VALUES FROM (0) TO (10); CREATE TABLE late_cards PARTITION OF cards DEFAULT;
	CREATE TABLE users (id int PRIMARY KEY, name text, password text); CREATE TABLE payroll (id int PRIMARY KEY);
	ALTER TABLE boards ENABLE ROW LEVEL SECURITY, OWNER TO board_owner; ALTER TABLE cards ENABLE ROW LEVEL SECURITY;
	CREATE POLICY own ON boards USING (tenant = current_setting('app.tenant')::int); CREATE POLICY own ON cards USING (tenant = current_setting('app.tenant')::int);
	GRANT ALL ON boards, cards TO member; GRANT SELECT (id, name) ON users TO member`

func TestRolesActOnlyOnWhatTheyMayRead(t *testing.T) {
	s := start(t, boardSchema)
	admin, c := s.client(), connect(t, asUser(s.proxied, "member"))
	commit := func(sql string) string {
		admin.exec(sql)
		return admin.exec("SELECT max(txn) FROM yoda.transactions")
	}
	undo := func(txn string) string { return "SELECT * FROM yoda.undo(" + txn + ")" }
	c.exec("SET app.tenant = 1")
	both := commit("INSERT INTO boards VALUES (1, 1, 'mine'), (2, 2, 'theirs')")
	secret := commit("INSERT INTO payroll VALUES (1)")
	columns := commit("INSERT INTO users VALUES (1, 'Ann', 'secret')")
	theirs := commit("UPDATE boards SET title = 'still theirs' WHERE id = 2")
	swapped := commit("UPDATE boards SET tenant = 3 - tenant WHERE id = 1; UPDATE boards SET tenant = 3 - tenant WHERE id = 2")
	mine := commit("UPDATE boards SET title = 'now mine' WHERE id = 2")
	c.gives("SELECT table_name, change, key, before ->> 'title', coalesce(after ->> 'title', after::text) FROM yoda.changes(0)", strings.Join([]string{
		`boards|I|{"id": 1}|NULL|mine`, `users|I|{"id": 1}|NULL|{"id": 1, "name": "Ann"}`, `boards|D|{"id": 1}|mine|NULL`,
		`boards|I|{"id": 2}|NULL|still theirs`, `boards|U|{"id": 2}|still theirs|now mine`,
	}, " "))
	connect(t, asUser(s.proxied, "board_owner")).gives("SELECT table_name, count(*) FROM yoda.changes(0) GROUP BY 1", "boards|6")

	for _, txn := range []string{both, columns, swapped} {
		c.fails("42501", undo(txn))
	}
	for _, txn := range []string{secret, theirs} {
		c.fails("22023", undo(txn))
	}
	admin.exec("CREATE POLICY frozen ON boards AS RESTRICTIVE FOR DELETE USING (false)")
	c.gives(undo(mine), "boards|0|1|0")
	c.gives("SELECT role FROM yoda.transactions ORDER BY txn DESC LIMIT 1", "member")
	made := commit("INSERT INTO boards VALUES (3, 1); INSERT INTO cards VALUES (1, 1, 3), (11, 1, 3)")
	c.fails("42501", undo(made))
	admin.exec("DROP POLICY frozen ON boards")

	// The cascade would reach a card that the role cannot see.
	attached := commit("INSERT INTO cards VALUES (2, 2, 3)")
	c.fails("55000", undo(made))
	admin.gives(undo(attached), "cards|0|0|1")
	c.gives(undo(made), "boards|0|0|1 cards|0|0|2")

	keeper := connect(t, asUser(s.proxied, "board_owner"))
	keeper.fails("42501", `SELECT yoda.forget('boards', '{"id": 3}', true)`)
	admin.gives(`SELECT yoda.forget('boards', '{"id": 3}', true)`, "8")
}

func TestAnUndoWaitsForTheWritersOfItsRows(t *testing.T) {
	s := start(t, "CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t VALUES (1, 0), (2, 0)")
	c, other := s.client(), s.upstream()
	c.fails("22023", "SELECT * FROM yoda.undo((SELECT max(txn) FROM yoda.transactions))") // What came before the first copy is not known.
	c.exec("UPDATE t SET v = 1 WHERE id = 1")
	undo := "SELECT * FROM yoda.undo(" + c.exec("SELECT max(txn) FROM yoda.transactions") + ")"
	other.exec("BEGIN; UPDATE t SET v = 2 WHERE id = 2")
	c.exec("BEGIN ISOLATION LEVEL REPEATABLE READ")
	c.gives(undo, "t|0|1|0")
	c.exec("ROLLBACK")
	other.exec("UPDATE t SET v = 2 WHERE id = 1")
	running := c.Exec(t.Context(), undo)
	other.exec(`DO $$ BEGIN WHILE NOT EXISTS (SELECT FROM pg_locks WHERE NOT granted AND transactionid = pg_current_xact_id()::xid) LOOP
		PERFORM pg_sleep(0.01); END LOOP; END $$; COMMIT`)
	if _, err := running.ReadAll(); codeOf(err) != "55000" {
		t.Errorf("got %v, want SQLSTATE 55000", err)
	}
	c.gives("SELECT v FROM t", "2 2")
}
