package conformance

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/yoda-proxy/yoda/internal/server/datadir"
	"github.com/yoda-proxy/yoda/internal/testkit/parity"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/internal/testkit/proxytest"
)

// A sample of capture has a data directory of each mode, stopped while its source went on, and the files of that Postgres.
func captureSamplePath(format int) string {
	return fmt.Sprintf("testdata/formats/%d-capture.tar.gz", format)
}

// captureModes gives the [sidecar] keys of each mode, whose table has its name.
var captureModes = map[string]string{
	"embedded": "",
	"sidecar":  "forward_writes = true\ninclude = ['sidecar']",
	"polling":  "delete_detection = 'disabled'\ntables = [{table_name = 'polling', updated_at_column = 'at'}]",
}

// captured is one mode's folder in a sample.
type captured struct {
	t         *testing.T
	mode, dir string
	source    *pgtest.Server
}

func (c captured) serve() (*proxytest.Server, traveller) {
	config := "[engine]\nsync_mode = 'temporal'\noltp_path = 'app.db'\n"
	if c.mode != "embedded" {
		config = fmt.Sprintf("[engine]\nsync_mode = 'temporal'\n[sidecar]\nsource = %q\n%s\n", c.source.URL("postgres"), captureModes[c.mode])
	}
	writePrivate(c.t, filepath.Join(c.dir, "htap.toml"), []byte(config))
	server := proxytest.Serve(c.t, c.dir)
	client := travel(c.t, server.URL("postgres"))
	client.rows("SELECT yoda.sync()")
	return server, client
}

// write goes straight to the source.
func (c captured) write(format string) {
	if sql := fmt.Sprintf(format, c.mode); c.mode == "embedded" {
		writeAsAnotherProgram(c.t, filepath.Join(c.dir, "app.db"), sql)
	} else {
		pgtest.Exec(c.t, pgtest.Connect(c.t, c.source.URL("postgres")), sql)
	}
}

func (c captured) store() {
	must(c.t, os.Mkdir(c.dir, 0o700))
	c.write("CREATE TABLE %s (id integer PRIMARY KEY, v text UNIQUE, at bigint); INSERT INTO %[1]s VALUES (1, 'a', 100), (2, 'b', 100), (3, 'c', 100)")
	server, client := c.serve()
	questions := []string{"SELECT * FROM yoda_history." + c.mode + " WHERE at < 1000 AND id <> 1 ORDER BY _yoda_seq"}
	for _, sql := range []string{"UPDATE %s SET v = 'b2', at = 200 WHERE id = 2", "UPDATE %s SET v = 'b3', at = 300 WHERE id = 2", "DELETE FROM %s WHERE id = 3"} {
		c.write(sql)
		client.rows("SELECT yoda.sync()")
		instant := client.now()
		if c.mode == "polling" {
			instant = fmt.Sprintf("to_timestamp(%d)", 100*len(questions))
		}
		questions = append(questions, fmt.Sprintf("SELECT * FROM %s FOR SYSTEM_TIME AS OF %s ORDER BY id", c.mode, instant))
	}
	var answers []recorded
	for _, sql := range questions {
		answers = append(answers, recorded{sql, pgtest.Exec(c.t, client.conn, sql)})
	}
	server.Stop(syscall.SIGTERM)
	// A new copy would miss the first, and a poll that had lost its watermark would find the last.
	c.write("INSERT INTO %s VALUES (4, 'brief', 1000)")
	c.write("UPDATE %s SET v = 'lasting', at = 1100 WHERE id = 4")
	c.write("UPDATE %s SET v = 'unstamped' WHERE id = 1")
	text, err := json.Marshal(answers)
	must(c.t, err)
	writePrivate(c.t, filepath.Join(c.dir, "answers.json"), text)
}

func storeCaptureSample(t *testing.T) {
	dir, source := t.TempDir(), pgtest.Start(t, pgtest.Options{InitArgs: []string{"--wal-segsize=1", "--locale=C"}})
	admin := pgtest.Connect(t, source.URL("postgres"))
	for _, sql := range []string{"UPDATE pg_database SET datistemplate = false", "DROP DATABASE template0", "DROP DATABASE template1"} {
		pgtest.Exec(t, admin, sql)
	}
	for mode := range captureModes {
		captured{t, mode, filepath.Join(dir, mode), source}.store()
	}
	source.Stop(syscall.SIGINT)
	// Segments that were kept for reuse are most of the size.
	control := runTool(t, "pg_controldata", source.DataDir)
	_, last, _ := strings.Cut(control, "REDO WAL file:")
	segments, _ := filepath.Glob(filepath.Join(source.DataDir, "pg_wal", "0*"))
	for _, segment := range segments {
		if filepath.Base(segment) > strings.Fields(last)[0] {
			must(t, os.Remove(segment))
		}
	}
	must(t, os.Symlink(source.DataDir, filepath.Join(dir, "postgres")))
	runTar(t, "-czhf", captureSamplePath(datadir.Format), "--numeric-owner", "--exclude=postmaster.opts", "--exclude=*.log", "--exclude=htap.toml", "-C", dir, ".")
}

// TestCaptureGoesOnAfterAnUpgrade opens what each format's first release wrote.
func TestCaptureGoesOnAfterAnUpgrade(t *testing.T) {
	t.Parallel()
	if *writeSample {
		storeCaptureSample(t)
	}
	for format := 1; format <= datadir.Format; format++ {
		dir, source := t.TempDir(), pgtest.Start(t, pgtest.Options{})
		runTar(t, "-xzf", captureSamplePath(format), "--no-same-owner", "-C", dir)
		source.Stop(syscall.SIGINT)
		replaceFiles(t, source.DataDir, filepath.Join(dir, "postgres"))
		must(t, source.Resume())
		for mode := range captureModes {
			t.Run(fmt.Sprint(format, "/", mode), func(t *testing.T) { captured{t, mode, filepath.Join(dir, mode), source}.check() })
		}
	}
}

func (c captured) check() {
	var answers []recorded
	if err := json.Unmarshal([]byte(parity.ReadFile(c.t, filepath.Join(c.dir, "answers.json"))), &answers); err != nil || len(answers) == 0 {
		c.t.Fatalf("the sample has no answers: %v", err)
	}
	_, client := c.serve()
	for _, answer := range answers {
		client.gives(fmt.Sprint(answer.Rows), "%s", answer.SQL)
	}
	c.write("UPDATE %s SET v = 'new', at = 1200 WHERE id = 4")
	client.rows("SELECT yoda.sync()")
	want := "[[1 a] [4 brief] [4 lasting] [1 unstamped] [4 new]]"
	if c.mode == "polling" {
		want = "[[1 a] [4 lasting] [4 new]]"
	}
	client.gives(want, "SELECT id, v FROM yoda_history.%s WHERE id IN (1, 4) ORDER BY _yoda_seq", c.mode)
	// The time of the upgrade is no gap.
	client.gives("[[lasting]]", "SELECT v FROM %s FOR SYSTEM_TIME AS OF %s WHERE id = 4", c.mode,
		"'"+pgtest.Exec(c.t, client.conn, "SELECT max(_yoda_from) - interval '1 microsecond' FROM yoda_history."+c.mode)[0][0]+"'")
}

// replaceFiles gives a folder another's contents, under its own owner.
func replaceFiles(t *testing.T, dir, from string) {
	t.Helper()
	info, err := os.Stat(dir)
	must(t, err)
	owner := info.Sys().(*syscall.Stat_t)
	must(t, errors.Join(os.RemoveAll(dir), os.CopyFS(dir, os.DirFS(from)), os.Chmod(dir, 0o700)))
	must(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		return errors.Join(err, os.Chown(path, int(owner.Uid), int(owner.Gid)))
	}))
}
