package logical

import (
	"testing"

	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
)

func TestTheFeedStopsAtAGap(t *testing.T) {
	t.Parallel()
	p := newPair(t, pgtest.Shared(t), keyed)
	p.write("INSERT INTO t (id) VALUES (5)")
	const last = "SELECT max(txn) FROM yoda.transactions"
	before := p.ask(last)
	p.expect("SELECT key FROM yoda.changes("+before+" - 1)", `{"id": 5}`)
	p.offline("INSERT INTO t (id) VALUES (6)", "DELETE FROM t WHERE id = 6", "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE database = current_database()")
	p.agree("SELECT * FROM t ORDER BY id")
	p.write("INSERT INTO t (id) VALUES (8)")
	p.expectError("SELECT * FROM yoda.changes("+before+")", "gap")
	p.expect("SELECT key FROM yoda.changes("+before+" - 1, "+before+")", `{"id": 5}`)
	p.expect("SELECT key FROM yoda.show("+before+")", `{"id": 5}`)
	after := p.ask(last)
	p.write("INSERT INTO t (id) VALUES (7)")
	p.expect("SELECT key FROM yoda.changes("+after+")", `{"id": 7}`)
}
