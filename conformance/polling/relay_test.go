package polling

import (
	"strings"
	"testing"

	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/internal/testkit/proxytest"
)

func behindTheRelay(t *testing.T, s source) {
	s.createItems("bigint")
	server := proxytest.Serve(t, proxytest.WriteConfig(t, s.config("", "forward_writes = true\n"+softDelete+itemsEntry)))
	conn := pgtest.Connect(t, server.URL(s.run("SELECT current_database()")[0]))
	c := &sidecar{Server: server, t: t, conn: conn, run: sessionOn(t, conn)}
	c.run("INSERT INTO items VALUES (1, 'a', 1700000000, 1700000000, NULL)")
	c.run("INSERT INTO items SELECT id, 'bulk', 1700000000, 1700000000 FROM generate_series(2, 20000) id; ANALYZE items")
	c.sync()
	c.run("UPDATE items SET v = 'b', updated_at = 1700000100 WHERE id = 1")

	const report = "SELECT min(v), count(*) FROM items"
	c.shows(report, "b|20000")
	c.shows("SHOW yoda.last_route", "oltp")
	c.run("SET yoda.consistency = eventual")
	c.shows(report, "a|20000")
	c.shows("SHOW yoda.last_route", "olap")
	c.expect(report, "b|20000")

	c.run("RESET yoda.consistency")
	c.shows(strings.Replace(versions, "ORDER", "WHERE id = 1 ORDER", 1), "1|a|I|1700000000|1700000100", "1|b|U|1700000100|NULL")

	// A poll is a transaction, however old the stamps of its rows are.
	position := c.run("SELECT max(txn) FROM yoda.transactions")[0]
	c.run("INSERT INTO items VALUES (0, 'late', 1700000099, 1700000099, NULL); UPDATE items SET v = 'c', updated_at = 1700000200 WHERE id = 1")
	c.expect("SELECT change, before ->> 'v', after ->> 'v', committed_at > '2024-01-01' FROM yoda.changes("+position+") ORDER BY key", "I|NULL|late|t", "U|b|c|t")
	c.shows("SELECT DISTINCT role FROM yoda.transactions", "NULL")
	c.refuses("SELECT * FROM yoda.undo("+position+")", "0A000", "poll")
	if made := s.run("SELECT pubname::text FROM pg_publication UNION ALL SELECT slot_name FROM pg_replication_slots"); len(made) > 0 {
		t.Errorf("polling made %q in the source", made)
	}
}
