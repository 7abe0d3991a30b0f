package polling

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/internal/testkit/proxytest"
)

func deletesAreFoundUnasked(t *testing.T, s source) {
	s.createItems("bigint")
	s.run("INSERT INTO items VALUES (1, 'a', 900, 900, NULL), (2, 'b', 900, 900, NULL), (3, 'c', 900, 900, NULL)")
	c := s.follow(t, `sync_interval = "50ms"`, itemsEntry)
	s.run("DELETE FROM items WHERE id = 1; INSERT INTO items VALUES (4, 'backfilled', 100, 100, NULL)")
	c.expect(ids, "2", "3", "4")
	c.restart(func() { s.run("DELETE FROM items WHERE id = 2") })
	c.awaits(ids, "3", "4")
	c.shows("SELECT id FROM items WHERE _yoda_operation = 'D' ORDER BY id", "1", "2")
}

func aLargeTableIsComparedOnlyIfItsCountIsOff(t *testing.T, s source) {
	s.createItems("bigint")
	s.run(`WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 10500) INSERT INTO items SELECT i, 'a', 9 * i, 9 * i, NULL FROM n`)
	c := s.follow(t, "", itemsEntry)
	// Only a comparison of every row would find the change that has no stamp.
	s.run("UPDATE items SET v = 'unstamped' WHERE id = 1; INSERT INTO items VALUES (20000, 'a', 100000, 100000, NULL)")
	const summary = "SELECT count(*), max(v), sum(id) FROM items"
	c.expect(summary, "10501|a|55150250")
	s.run("DELETE FROM items WHERE id = 2; INSERT INTO items VALUES (20001, 'a', 100001, 100001, NULL)")
	c.expect(summary, s.run(summary)...)
}

func localTimes(t *testing.T, s source) {
	for _, zone := range []string{"America/New_York", "Asia/Tokyo"} {
		s.run(`ALTER DATABASE %s SET timezone = '%s'; SET timezone = '%[2]s'; DROP TABLE IF EXISTS items, in_utc;
			CREATE TABLE items (id int PRIMARY KEY, at timestamptz DEFAULT now(), created_at timestamp DEFAULT now(), updated_at timestamp DEFAULT now(), deleted_at timestamp);
			CREATE TABLE in_utc (id int PRIMARY KEY, at timestamptz DEFAULT now(), updated_at timestamp DEFAULT (now() AT TIME ZONE 'utc'));
			INSERT INTO items VALUES (1); INSERT INTO in_utc VALUES (1)`, s.run("SELECT current_database()")[0], zone)
		c := s.follow(t, "", softDelete+itemsEntry+"[[sidecar.tables]]\ntable_name = 'in_utc'\nupdated_at_column = 'updated_at'")
		s.run("INSERT INTO items VALUES (2); INSERT INTO in_utc VALUES (2)")
		for _, table := range []string{"items", "in_utc"} {
			c.expect(fmt.Sprintf("SELECT id, _yoda_operation, _yoda_from - at FROM %s ORDER BY id", table), "1|I|00:00:00", "2|I|00:00:00")
		}
		deleted := s.run("UPDATE items SET deleted_at = now() WHERE id = 1 RETURNING extract(epoch FROM now())")
		c.expect("SELECT extract(epoch FROM _yoda_from) FROM items WHERE _yoda_operation = 'D'", deleted...)
		c.Stop(syscall.SIGKILL)
	}
}

func TestSQLiteDefaultsInLocalTime(t *testing.T) {
	t.Setenv("TZ", "Asia/Tokyo")
	s := sqliteSource(t)
	s.run("CREATE TABLE items (id integer PRIMARY KEY, updated_at TEXT DEFAULT (datetime('now', 'localtime')))")
	c := s.follow(t, "", "[[sidecar.tables]]\ntable_name = 'items'\nupdated_at_column = 'updated_at'")
	for id, stamp := range []string{"2023-11-15 07:13:20", "2023-11-14T22:14:20Z"} {
		s.run("INSERT INTO items VALUES (%d, '%s')", id, stamp)
		c.expect(fmt.Sprint("SELECT _yoda_valid_from FROM items WHERE id = ", id), fmt.Sprint(1700000000+60*id))
	}
}

func forgottenRowsLeaveTheFiles(t *testing.T, s source) {
	const secret = "Zq8#kW2!xV"
	s.createItems("bigint")
	s.run("INSERT INTO items VALUES (1, '%s', 900, 900, NULL), (2, 'b', 900, 900, NULL)", secret)
	c := s.follow(t, "", itemsEntry)
	s.run("DELETE FROM items WHERE id = 1")
	c.expect(`SELECT yoda.forget('items', '{"id": 1}')`, "2")
	c.expect(versions, "2|b|I|900|NULL")
	files, _ := filepath.Glob(filepath.Join(c.Dir, "yoda-data", "mirror*"))
	for _, file := range files {
		if content, _ := os.ReadFile(file); bytes.Contains(content, []byte(secret)) {
			t.Errorf("%s has the forgotten row", file)
		}
	}
}

func logPositionsAreNotNeeded(t *testing.T, s source) {
	s.run("REVOKE EXECUTE ON FUNCTION pg_current_wal_insert_lsn, pg_current_wal_lsn, pg_current_wal_flush_lsn, pg_last_wal_replay_lsn FROM PUBLIC")
	s.createItems("timestamptz")
	c := s.follow(t, "", itemsEntry)
	s.run(insertNow, 1)
	c.expect(ids, "1")

	relay := proxytest.Serve(t, proxytest.WriteConfig(t, s.config("", "forward_writes = true\n"+itemsEntry)))
	run := sessionOn(t, pgtest.Connect(t, relay.URL(s.run("SELECT current_database()")[0])))
	run("SELECT yoda.sync(); SET ROLE pg_read_all_data")
	if got := run("SELECT count(*) FROM yoda_history.items"); got[0] != "1" {
		t.Errorf("behind the relay, got %v", got)
	}
}
