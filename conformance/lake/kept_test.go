package lake

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/internal/testkit/proxytest"
)

func TestKeptLake(t *testing.T) {
	t.Parallel()
	server := proxytest.Serve(t, proxytest.WriteConfig(t, fmt.Sprintf(keptCopy, "lake")+"[lake]\nkeep_snapshots = '1s'"))
	root, conn := filepath.Join(server.Dir, "lake"), server.Connect()
	s := localShelf(root)
	restart := func(meanwhile func()) {
		server.Stop(syscall.SIGTERM) // It brings the lake up to date, which saves waiting.
		meanwhile()
		server.Resume()
		conn = server.Connect()
	}
	pgtest.Exec(t, conn, `CREATE TABLE t (id int PRIMARY KEY, v text, spare int); INSERT INTO t SELECT n, md5(n::text) FROM generate_series(1, 10000) n;
		CREATE TABLE keyless (v int); INSERT INTO keyless VALUES (1), (1), (2); CREATE TABLE empty (v int)`)
	first := awaitTable(t, conn, s, "t", "id", "v").files[0]
	awaitTable(t, conn, s, "empty", "v")

	t.Log("updates leave the large file alone, and small ones are merged")
	for round := range 9 {
		pgtest.Exec(t, conn, fmt.Sprintf("UPDATE t SET v = 'changed' WHERE id = %d", round+1))
		restart(func() {})
	}
	if now := awaitTable(t, conn, s, "t", "id", "v"); len(now.files) > 6 || now.files[0] != first || now.deletes != 9 {
		t.Errorf("want the first file with 9 deletes, and a few more, got %d and %v", now.deletes, now.files)
	}

	t.Log("replaced snapshots expire, with their files")
	pgtest.Exec(t, conn, "DELETE FROM keyless WHERE v = 2")
	awaitTable(t, conn, s, "keyless", "v")
	proxytest.Eventually(t, "the expiry", func() bool {
		table, err := s.table("public/keyless")
		files := must(filepath.Glob(filepath.Join(root, "public/keyless/data/*/*")))
		return err == nil && table.snapshots == 1 && len(files) == len(table.files)
	})

	t.Log("a lost file and a damaged table are written again")
	restart(func() {
		must(0, os.Remove(must(filepath.Glob(filepath.Join(root, "public/t/data/*/*_past_*")))[0]))
		must(0, os.WriteFile(filepath.Join(root, s.latest("public/keyless")), []byte("{"), 0o600))
	})
	awaitTable(t, conn, s, "t", "id", "v")
	awaitTable(t, conn, s, "keyless", "v")

	t.Log("a lost mirror does not take the lake's history with it")
	versions := answer(t, conn, []string{"_yoda_seq", "id", "v", "_yoda_valid_to"}, "yoda_history.t")
	restart(func() { must(0, os.Remove(filepath.Join(server.Dir, "yoda-data", "mirror.duckdb"))) })
	awaitTable(t, conn, s, "t", "id", "v")
	aside := must(filepath.Rel(root, must(filepath.Glob(filepath.Join(root, "yoda-earlier/*")))[0]))
	if problem := firstDifference(spell(must(s.table(aside+"/public/t")).rows, "_yoda_seq", "id", "v", "_yoda_valid_to"), versions); problem != "" {
		t.Errorf("the table that was set aside has %s", problem)
	}
}

func TestSchemaChangesRewriteOnlyWhatTheyChange(t *testing.T) {
	t.Parallel()
	server := proxytest.Serve(t, t.TempDir(), "--sync-mode", "temporal")
	s, conn := localShelf(filepath.Join(server.Dir, "out")), server.Connect()
	after := func(sql, table string, columns ...string) []string {
		t.Helper()
		pgtest.Exec(t, conn, sql)
		proxytest.MustRun(t, server.Dir, "export", "--to", "out")
		return awaitTable(t, conn, s, table, columns...).files
	}
	files := after(`CREATE TYPE mood AS ENUM ('sad', 'fine'); CREATE TABLE t (id int PRIMARY KEY, a text, b text, m mood, n numeric(5), r real);
		INSERT INTO t VALUES (1, 'a', 'b', 'sad', 7, 0.5)`, "t", "id", "a", "b", "m", "n", "r")
	for _, sql := range []string{
		"ALTER TABLE t RENAME a TO c; ALTER TABLE t RENAME b TO a; ALTER TABLE t RENAME c TO b", "ALTER TABLE t DROP b; ALTER TABLE t ADD b int",
		"ALTER TABLE t ALTER id TYPE bigint, ALTER n TYPE numeric(15)", "ALTER TYPE mood ADD VALUE 'glad'",
	} {
		if now := after(sql, "t", "id", "a", "b", "m", "n", "r"); !slices.Equal(now, files) {
			t.Errorf("%s made the files %q of %q", sql, now, files)
		}
	}
	for _, sql := range []string{
		"ALTER TYPE mood RENAME VALUE 'sad' TO 'blue'", "ALTER TABLE t ALTER n TYPE text, ALTER r TYPE float8", "ALTER TABLE t DROP b; ALTER TABLE t ADD b int DEFAULT 5",
	} {
		after(sql, "t", "id", "a", "b", "m", "n")
	}
	after("ALTER TABLE t RENAME TO u", "u", "id", "a", "b", "m", "n")
	if _, err := os.Stat(filepath.Join(server.Dir, "out/public/t")); err == nil {
		t.Error("the folder of the old name is still there")
	}
}

// firstLake unpacks a data directory with the lake that the first release has kept of it, and counts that one's versions by folder.
func firstLake(t *testing.T) (dir string, versions map[string]int) {
	dir, versions = t.TempDir(), map[string]int{}
	if output, err := exec.Command("tar", "-xzf", "testdata/first-format.tar.gz", "-C", dir).CombinedOutput(); err != nil {
		t.Fatalf("tar: %v\n%s", err, output)
	}
	for _, name := range firstFiles(dir, "lake") {
		var rows int
		must(fmt.Sscan(strings.Split(filepath.Base(name), "-")[2], &rows))
		versions[must(filepath.Rel(filepath.Join(dir, "lake"), filepath.Dir(filepath.Dir(name))))] += rows
	}
	if len(versions) < 5 {
		t.Fatalf("the sample has only %v", versions)
	}
	return dir, versions
}

func firstFiles(dir, lake string) []string {
	return must(filepath.Glob(filepath.Join(dir, lake, "*/*/yoda_month=*/*.parquet")))
}

func TestALakeOfTheFirstReleaseIsTakenOver(t *testing.T) {
	t.Parallel()
	dir, versions := firstLake(t)
	s, conn := localShelf(filepath.Join(dir, "lake")), proxytest.Serve(t, dir).Connect()
	proxytest.Eventually(t, "the old files to go", func() bool { return len(firstFiles(dir, "lake")) == 0 })
	for folder, want := range versions {
		if got := len(must(s.table(folder)).rows); got != want {
			t.Errorf("%s has %d versions, and had %d", folder, got, want)
		}
	}
	pgtest.Exec(t, conn, "UPDATE people SET age = 31 WHERE id = 1")
	awaitTable(t, conn, s, "people", "id", "name", "mood", "age", "tier")

	t.Log("without its mirror, it is set aside")
	dir, _ = firstLake(t)
	had := len(firstFiles(dir, "lake"))
	must(0, os.Remove(filepath.Join(dir, "yoda-data", "mirror.duckdb")))
	proxytest.MustRun(t, dir, "exec", "SELECT yoda.sync()")
	if kept := firstFiles(dir, "lake/yoda-earlier/*"); len(kept) != had {
		t.Errorf("of %d files, %q were set aside", had, kept)
	}
}
