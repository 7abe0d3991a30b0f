package conformance

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/yoda-proxy/yoda/internal/testkit/proxytest"
)

const erasureConfig = `[engine]
sync_mode = "temporal"
storage_mode = "parquet"
storage_path = "lake"
[backup]
path = "backups"
every = "1h"
`

// holders lists the top folders in which some file has those bytes.
func holders(t *testing.T, dir, secret string) (folders []string) {
	t.Helper()
	must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return nil // Files come and go while the server runs.
		}
		if content, _ := os.ReadFile(path); bytes.Contains(content, []byte(secret)) {
			folder, _, _ := strings.Cut(strings.TrimPrefix(path, dir+"/"), "/")
			folders = append(folders, folder)
		}
		return nil
	}))
	return slices.Compact(folders)
}

func TestForgetLeavesNoBytes(t *testing.T) {
	t.Parallel()
	inEachMode(t, func(t *testing.T, at site) {
		// Nothing in them repeats, so no compression hides them.
		secrets := []string{"Zq8#kW2!xV", "Jm5%tB7&yR", "Hd3@fN9^cL"}
		server, url := at.serve(t, proxytest.WriteConfig(t, erasureConfig))
		c := travel(t, url)
		restart := func(signal syscall.Signal, meanwhile func()) {
			server.Stop(signal)
			meanwhile()
			server.Resume()
			c = travel(t, url)
		}
		c.define("CREATE TABLE people (id int PRIMARY KEY, name text, note text)")
		c.define(fmt.Sprintf("INSERT INTO people VALUES (1, '%s', repeat(' ', 9000) || '%[1]s'), (2, '%s', ''), (3, '%s', '')", secrets[0], secrets[1], secrets[2]))
		c.define("UPDATE people SET note = note || 'more'; ALTER TABLE people DROP note")
		restart(syscall.SIGTERM, func() { must(t, os.RemoveAll(filepath.Join(server.Dir, "yoda-data", "last-backup"))) })
		proxytest.Eventually(t, "every place to have the rows", func() bool {
			return fmt.Sprint(holders(t, server.Dir, secrets[0])) == "[backups lake yoda-data]"
		})
		forget := func(id int) {
			c.define(fmt.Sprint("DELETE FROM people WHERE id = ", id))
			c.gives("[[3]]", `SELECT yoda.forget('people', '{"id": %d}')`, id)
		}
		isGone := func(id int) {
			t.Helper()
			expect(t, "places that have the forgotten row", fmt.Sprint(holders(t, server.Dir, secrets[id-1])), "[]")
			expect(t, "places that have another", fmt.Sprint(holders(t, server.Dir, secrets[2])), "[backups lake yoda-data]")
		}
		forget(1)
		c.rows("SELECT yoda.sync()")
		isGone(1)
		forget(2)
		restart(syscall.SIGKILL, func() {})
		restart(syscall.SIGTERM, func() { isGone(2) })

		c.define("UPDATE people SET name = 'after'")
		c.gives("[[3 I] [3 U] [3 U]]", "SELECT id, _yoda_operation FROM yoda_history.people ORDER BY _yoda_seq")
		proxytest.MustRun(t, server.Dir, at.with("verify")...)
	})
}

func TestRetentionAndExclusionsLeaveNoBytes(t *testing.T) {
	t.Parallel()
	inEachMode(t, func(t *testing.T, at site) {
		const excluded, expired, kept = "Zq8#kW2!xV", "Jm5%tB7&yR", "Hd3@fN9^cL"
		config, _, _ := strings.Cut(erasureConfig, "[backup]")
		server, url := at.serve(t, proxytest.WriteConfig(t, config))
		c := travel(t, url)
		restartWith := func(setting string) {
			server.Stop(syscall.SIGTERM)
			writePrivate(t, filepath.Join(server.Dir, "htap.toml"), []byte(config+"[[tables]]\nname = 'people'\n"+setting))
			server.Resume()
			c = travel(t, url)
		}
		places := func(secret, want string) {
			t.Helper()
			expect(t, "places that have "+secret, fmt.Sprint(holders(t, server.Dir, secret)), want)
		}
		c.define("CREATE TABLE people (id int PRIMARY KEY, name text, secret text)")
		c.define(fmt.Sprintf("INSERT INTO people VALUES (1, '%s', '%s')", expired, excluded))
		c.define(fmt.Sprintf("UPDATE people SET name = '%s', secret = NULL", kept))
		restartWith("")
		places(excluded, "[lake yoda-data]")

		restartWith("exclude_columns = ['secret']")
		c.rows("SELECT yoda.sync()")
		places(excluded, "[]")
		places(expired, "[lake yoda-data]")

		restartWith("retention = '1ms'")
		proxytest.Eventually(t, "retention", func() bool { return c.rows("SELECT count(*) FROM yoda_history.people") == "[[1]]" })
		server.Stop(syscall.SIGTERM)
		places(expired, "[]")
		places(kept, "[lake yoda-data]")
	})
}

func TestRewritingTheFilesLosesNoOtherVersion(t *testing.T) {
	t.Parallel()
	withHistory(t, func(t *testing.T, url string) {
		c, writer := travel(t, url), travel(t, url)
		c.define("CREATE TABLE counter (id int PRIMARY KEY, n int); CREATE TABLE people (id int PRIMARY KEY)")
		c.rows("INSERT INTO counter VALUES (1, 0)")
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		written := make(chan error, 1)
		go func() {
			var err error
			for ; err == nil && ctx.Err() == nil; time.Sleep(2 * time.Millisecond) {
				err = writer.conn.Exec(t.Context(), "UPDATE counter SET n = n + 1").Close()
			}
			written <- err
		}()
		for range 3 {
			c.rows("INSERT INTO people VALUES (1)")
			c.rows("DELETE FROM people")
			c.gives("[[2]]", `SELECT yoda.forget('people', '{"id": 1}')`)
			c.rows("SELECT yoda.sync()")
		}
		stop()
		must(t, <-written)
		c.gives(c.rows("SELECT n + 1, n + 1 FROM counter"), "SELECT count(*), count(DISTINCT n) FROM yoda_history.counter")
		c.gives("[[0]]", "SELECT count(*) FROM yoda_history.people")
	})
}
