package polling

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
)

func TestOverLogicalCapture(t *testing.T) {
	t.Parallel()
	server := pgtest.Shared(t)
	runAll(t, func(t *testing.T) source { return postgresAt(t, server.NewDatabase(t)) }, pureLogical, hybridLogical, mixedCapture, logicalParityReads)
}

func pureLogical(t *testing.T, s source) {
	s.createItems("timestamptz")
	s.run(insertNow, 1)
	c := s.follow(t, "", "")
	checkPure(c)
	// Reads are strong, so they need no yoda.sync().
	s.run(insertNow, 2)
	c.shows(ids, "1", "2")
	s.run("ALTER TABLE items DROP created_at, DROP updated_at, ADD tier int DEFAULT 4; DELETE FROM items WHERE id = 1")
	c.shows("SELECT * FROM items", "2|x|NULL|4")
	s.run("CREATE SCHEMA later; CREATE TABLE later.things (n int PRIMARY KEY); INSERT INTO later.things VALUES (7)")
	s.run("ALTER TABLE items RENAME TO goods")
	c.expect("SELECT n, id FROM later.things, goods", "7|2")
	c.refuses(ids, "42P01", "items")
}

func hybridLogical(t *testing.T, s source) {
	s.createItems("timestamptz")
	s.run(insertNow, 1)
	c := s.follow(t, "", localOLTP)
	checkHybrid(c, s)
	s.run("CREATE TABLE notes (theirs int PRIMARY KEY)")
	c.refuses("SELECT yoda.sync()", "42P07", `there is a local table "public.notes"`)
	c.run("ALTER TABLE notes RENAME TO my_notes")
	c.expect("SELECT count(theirs) FROM notes", "0")
}

func mixedCapture(t *testing.T, s source) {
	s.createItems("timestamptz")
	s.run(insertNow+"; CREATE TABLE tags (item int PRIMARY KEY, tag text); CREATE TABLE unlisted (a int)", 1)
	const tags = "[[sidecar.tables]]\ntable_name = 'tags'\n"
	c := s.follow(t, "", itemsEntry+tags)
	s.run("INSERT INTO tags VALUES (1, 'new')")
	c.shows("SELECT id, tag FROM items JOIN tags ON item = id", "1|new")
	const sources = "SELECT table_name, source FROM yoda.tables WHERE state = 'ready' ORDER BY 1"
	c.shows(sources, "items|poll", "tags|logical")

	c.restart(func() {
		must(t, os.WriteFile(filepath.Join(c.Dir, "htap.toml"), []byte(s.config("", "capture = 'logical'"+itemsEntry+tags)), 0o600))
	})
	c.expect(sources, "items|logical", "tags|logical")
	c.shows(ids, "1")
}

func logicalParityReads(t *testing.T, s source) {
	s.run("%s", suite.Schema(t))
	checkReads(t, s.setting, s.follow(t, "", ""))
}

func TestALogicalSourceGoesDown(t *testing.T) {
	t.Parallel()
	server := pgtest.Start(t, pgtest.Options{})
	s := postgresAt(t, server.NewDatabase(t))
	s.createItems("timestamptz")
	s.run(insertNow, 1)
	c := s.follow(t, "", "")
	server.Stop(syscall.SIGQUIT)
	c.shows(ids, "1")
	c.restart(func() {})
	c.shows(ids, "1")
	must(t, server.Resume())
	s.connect()(insertNow, 2)
	c.expect(ids, "1", "2")
}
