package polling

import (
	"bytes"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/yoda-proxy/yoda/internal/testkit/proxytest"
)

func fileIsOnlyRead(t *testing.T, s source) {
	s.createItems("datetime")
	s.run("INSERT INTO items VALUES (1, 'a', datetime('now'), datetime('now'), NULL)")
	before, err := os.ReadFile(s.setting)
	must(t, err)
	c := s.follow(t, "", `delete_detection = "full_diff:1"`+itemsEntry)
	c.shows(ids, "1")
	c.Stop(syscall.SIGTERM)
	after, err := os.ReadFile(s.setting)
	must(t, err)
	if beside, _ := filepath.Glob(s.setting + "?*"); !bytes.Equal(before, after) || len(beside) > 0 {
		t.Errorf("the file has changed, or has %q beside it", beside)
	}
	s.run("INSERT INTO items VALUES (2, 'b', datetime('now'), datetime('now'), NULL)")
	if got := proxytest.MustRun(t, c.Dir, "query", "--format", "csv", ids); got != "id\n1\n2\n" {
		t.Errorf("without a server, query printed %q", got)
	}
}

func valuesThatOutgrowTheirType(t *testing.T, s source) {
	s.run("CREATE TABLE Items (ID blob PRIMARY KEY, qty integer, created_at datetime, updated_at datetime)")
	c := s.follow(t, "", "poll_batch_size = 1"+itemsEntry)
	s.run("INSERT INTO items VALUES (x'00', 1, 1700000000.5, 1700000000.5), (x'ff', 2, 1700000001, 1700000001)")
	c.expect("SELECT sum(qty), min(_yoda_from) FROM items WHERE _yoda_to IS NULL", "3|2023-11-14 22:13:20.5+00")
	s.run("UPDATE items SET qty = 'many', updated_at = 1700000100 WHERE qty = 2")
	c.expect("SELECT id, qty FROM items ORDER BY id", `\x00|1`, `\xff|many`)
}

func fileComesAndGoes(t *testing.T, s source) {
	s.createItems("bigint")
	s.run("INSERT INTO items VALUES (1, 'a', 900, 900, NULL)")
	c := s.follow(t, `sync_interval = "20ms"`, itemsEntry)
	other := sqliteSource(t)
	other.createItems("bigint")
	other.run("INSERT INTO items VALUES (1, 'a', 900, 900, NULL), (2, 'b', 100, 100, NULL)")
	must(t, os.Remove(s.setting))
	c.awaits("SELECT state FROM yoda.status", "failing")
	c.shows(ids, "1")
	must(t, os.Rename(other.setting, s.setting))
	c.awaits(versions, "1|a|I|900|NULL", "2|b|I|100|NULL")
}
