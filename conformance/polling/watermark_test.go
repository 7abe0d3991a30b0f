package polling

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func lostWatermark(t *testing.T, s source) {
	s.createItems("bigint")
	s.run("INSERT INTO items VALUES (1, 'a', 100, 100, NULL), (2, 'b', 100, 100, NULL), (3, 'c', 100, 100, NULL)")
	c := s.follow(t, "", "watermark_path = 'marks'\n"+softDelete+itemsEntry)
	s.run("UPDATE items SET v = 'z', updated_at = 900 WHERE id = 1; UPDATE items SET deleted_at = 950 WHERE id = 2")
	c.syncMarks()
	want := c.run(versions)

	// Only a replay would find a change that is stamped so far behind the watermark.
	c.restart(func() { s.run("UPDATE items SET v = 'unseen' WHERE id = 3") })
	c.expect(versions, want...)
	c.restart(func() {
		s.run("UPDATE items SET v = 'c' WHERE id = 3; INSERT INTO items VALUES (4, 'old', 50, 50, NULL)")
		must(t, os.RemoveAll(filepath.Join(c.Dir, "marks")))
	})
	c.expect(versions, append(want, "4|old|I|50|NULL")...)
}

func watermarkAheadOfMirror(t *testing.T, s source) {
	s.createItems("bigint")
	s.run("INSERT INTO items VALUES (1, 'a', 100, 100, NULL)")
	c := s.follow(t, "", "watermark_path = 'marks'"+itemsEntry)
	data, backup := filepath.Join(c.Dir, "yoda-data"), filepath.Join(c.Dir, "backup")
	c.Stop(syscall.SIGTERM)
	c.restart(func() { must(t, os.CopyFS(backup, os.DirFS(data))) })
	s.run("INSERT INTO items VALUES (2, 'b', 500, 500, NULL), (3, 'c', 900, 900, NULL)")
	c.syncMarks()

	c.restart(func() {
		must(t, os.RemoveAll(data))
		must(t, os.Rename(backup, data))
	})
	c.expect(ids, "1", "2", "3")
	c.logged("ahead of the mirror")
	c.restart(func() {
		files, _ := filepath.Glob(filepath.Join(data, "mirror.duckdb*"))
		for _, file := range files {
			must(t, os.Remove(file))
		}
	})
	c.expect(ids, "1", "2", "3")

	inMemory := s.follow(t, "olap_in_memory = true", itemsEntry)
	inMemory.restart(func() {})
	inMemory.expect(ids, "1", "2", "3")
}

// syncMarks also waits for the watermarks, which a cycle saves after yoda.sync() has seen its rows.
func (c *sidecar) syncMarks() {
	c.t.Helper()
	c.sync()
	c.sync()
}
