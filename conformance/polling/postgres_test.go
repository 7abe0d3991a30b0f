package polling

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/yoda-proxy/yoda/internal/testkit/parity"
)

const insertNow = "INSERT INTO items VALUES (%d, 'x', now(), now(), NULL)"

func lateCommit(t *testing.T, s source) {
	s.createItems("timestamptz")
	c := s.follow(t, "", cursorsOnly+"reread_window = '0s'"+itemsEntry)
	wrote, idle := s.connect(), s.connect()
	wrote("BEGIN;"+insertNow, 1)
	idle("BEGIN") // It has its now(), but no transaction ID until it writes.
	s.run(insertNow, 3)
	c.expect(ids, "3")
	s.run(insertNow, 4)
	c.expect(ids, "3", "4")
	wrote("COMMIT")
	c.expect(ids, "1", "3", "4")
	idle(insertNow+"; COMMIT", 2)
	c.expect("SELECT id FROM items FOR SYSTEM_TIME ALL ORDER BY id", "1", "2", "3", "4")
}

func lateCommitAcrossARestart(t *testing.T, s source) {
	s.createItems("timestamptz")
	slow := s.connect()
	slow("BEGIN;"+insertNow, 1)
	s.run(insertNow, 2)
	c := s.follow(t, "", cursorsOnly+"reread_window = '0s'"+itemsEntry)
	c.shows(ids, "2")
	c.restart(func() { slow("COMMIT") })
	c.expect(ids, "1", "2")
}

func lockedTable(t *testing.T, s source) {
	s.createItems("timestamptz")
	c := s.follow(t, "", itemsEntry)
	s.run(insertNow, 1)
	s.run("BEGIN; LOCK items")
	c.refuses("SELECT yoda.sync()", "55P03", "items")
	c.shows(ids)
	s.run("COMMIT")
	c.expect(ids, "1")
	s.run("REVOKE SELECT ON items FROM reader")
	c.sync()
	c.refuses(ids, "0A000", "permission denied")
}

func viewsAndSchemas(t *testing.T, s source) {
	s.run(`CREATE SCHEMA shop; CREATE TYPE shop.mood AS ENUM ('sad', 'glad');
		CREATE TABLE shop.visits (id uuid PRIMARY KEY, mood shop.mood, moods shop.mood[], ip inet, at timestamptz DEFAULT now());
		CREATE VIEW recent AS SELECT id, mood, at FROM shop.visits;
		INSERT INTO shop.visits VALUES (gen_random_uuid(), 'glad', '{sad}', '10.0.0.1'), (gen_random_uuid(), 'sad', NULL, NULL)`)
	c := s.follow(t, "", localOLTP+`poll_batch_size = 1
		tables = [{table_name = "shop.visits", updated_at_column = "at"}, {table_name = "recent", updated_at_column = "at", primary_key = ["id"]}]`)
	c.shows("SELECT v.mood, moods, ip FROM shop.visits v JOIN recent r USING (id, mood) ORDER BY 1", "sad|NULL|NULL", "glad|{sad}|10.0.0.1")
	for _, change := range []string{"DROP TYPE shop.mood CASCADE", "ALTER TYPE shop.mood ADD VALUE 'mine'", "DROP SCHEMA shop CASCADE"} {
		c.refuses(change, "25006", "followed")
	}
	c.run("CREATE TABLE kept AS SELECT id, mood FROM shop.visits")
	s.run("ALTER TYPE shop.mood ADD VALUE 'calm' BEFORE 'glad'")
	s.run("UPDATE shop.visits SET mood = 'calm', at = now() WHERE mood = 'sad'")
	c.expect("SELECT mood FROM shop.visits WHERE mood < 'glad'::shop.mood", "calm")
	c.run("INSERT INTO kept VALUES (gen_random_uuid(), 'calm')")
	s.run("ALTER TYPE shop.mood RENAME VALUE 'glad' TO 'happy'")
	c.expect("SELECT mood FROM shop.visits ORDER BY mood", "calm", "happy")
	for _, route := range []string{"oltp", "olap"} {
		c.shows("SET yoda.route = "+route+"; SELECT mood FROM kept ORDER BY mood", "sad", "calm", "glad")
	}
	c.shows("SELECT table_schema, udt_name FROM information_schema.columns WHERE table_name = 'visits' AND column_name = 'mood' AND table_schema = 'shop'", "shop|mood")
}

func TestAStandbyIsPolled(t *testing.T) {
	t.Parallel()
	s := postgresSource(t, startPostgres(t))
	s.createItems("timestamptz")
	s.run(insertNow, 1)
	s.server.Stop(syscall.SIGINT)
	must(t, os.WriteFile(filepath.Join(s.server.DataDir, "standby.signal"), nil, 0o644))
	must(t, s.server.Resume())
	c := s.follow(t, "", softDelete+itemsEntry)
	c.restart(func() {})
	c.expect(ids, "1")
	promoted := s.connect()
	promoted("SELECT pg_promote()")
	promoted(insertNow, 2)
	c.expect(ids, "1", "2")
}

func TestTheSourceGoesDown(t *testing.T) {
	t.Parallel()
	s := postgresSource(t, startPostgres(t))
	s.createItems("timestamptz")
	s.run(insertNow, 1)
	c := s.follow(t, `sync_interval = "50ms"`, itemsEntry)
	s.server.Stop(syscall.SIGQUIT)
	c.awaits("SELECT state, error IS NOT NULL FROM yoda.status", "failing|t")
	c.shows(ids, "1")
	c.restart(func() {})
	c.shows(ids, "1")
	c.shows("SELECT tablename FROM pg_tables WHERE schemaname = 'public'", "items")
	c.awaits("SELECT state, lag_seconds > 0 FROM yoda.status", "failing|t")
	if answer := parity.Ask(c.conn, parity.Simple, "SELECT yoda.sync()"); answer.Code == "" {
		t.Error("yoda.sync() succeeded without the source")
	}

	must(t, s.server.Resume())
	s.connect()(insertNow, 2)
	c.expect(ids, "1", "2")
	c.shows("SELECT state FROM yoda.status", "streaming")
	if strings.Contains(c.Log(), "hunter2") {
		t.Error("the log has the source's password")
	}
}
