package conformance

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/yoda-proxy/yoda/internal/engine/sqlite"
	"github.com/yoda-proxy/yoda/internal/server/datadir"
	"github.com/yoda-proxy/yoda/internal/testkit/parity"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
	"github.com/yoda-proxy/yoda/internal/testkit/proxytest"
)

var writeSample = flag.Bool("write-sample", false, "store a sample of the present data format; never for one that has been released")

// The hybrid mode has every kind of stored state: local tables, the mirror and watermarks.
const sampleConfig = `[engine]
sync_mode = "temporal"
[sidecar]
source = "source.db"
enable_local_oltp = true
[[sidecar.tables]]
table_name = "followed"
updated_at_column = "updated_at"
`

// recorded is an answer of the release that wrote a sample.
type recorded struct {
	SQL  string
	Rows [][]string
}

func samplePath(format int) string { return fmt.Sprintf("testdata/formats/%d.tar.gz", format) }

func writeAsAnotherProgram(t *testing.T, path, sql string) {
	t.Helper()
	conn, err := sqlite.Open(path, sqlite.OpenCreate)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if err := conn.Exec(t.Context(), sql); err != nil {
		t.Fatal(err)
	}
}

func runTar(t *testing.T, args ...string) {
	t.Helper()
	if output, err := exec.Command("tar", args...).CombinedOutput(); err != nil {
		t.Fatalf("tar: %v\n%s", err, output)
	}
}

func storeSample(t *testing.T) {
	dir := proxytest.WriteConfig(t, sampleConfig)
	writeAsAnotherProgram(t, filepath.Join(dir, "source.db"),
		"CREATE TABLE followed (id INTEGER PRIMARY KEY, note TEXT, updated_at INTEGER); INSERT INTO followed VALUES (1, 'first', 1700000000)")
	server := proxytest.Serve(t, dir)
	conn, script := server.Connect(), parity.ReadCases(t, "testdata/formats/sample.sql")
	for _, sql := range script[0].Statements {
		pgtest.Exec(t, conn, sql)
		pgtest.Exec(t, conn, "SELECT yoda.sync()")
	}
	pgtest.Exec(t, conn, "CREATE TABLE unapplied (id int PRIMARY KEY)")
	var answers []recorded
	for _, sql := range script[1].Statements {
		answers = append(answers, recorded{sql, pgtest.Exec(t, conn, sql)})
	}
	server.Stop(syscall.SIGTERM)
	// This leaves a change in the log, which the mirror has not seen.
	writeAsAnotherProgram(t, filepath.Join(dir, "yoda-data", "oltp.db"), "INSERT INTO unapplied VALUES (7)")

	text, err := json.Marshal(answers)
	if err == nil {
		err = os.WriteFile(filepath.Join(dir, "answers.json"), text, 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	runTar(t, "-czf", samplePath(datadir.Format), "--numeric-owner", "-C", dir, ".")
}

// TestStoredFormatsOpen opens what each format's first release wrote, and goes on working with it.
func TestStoredFormatsOpen(t *testing.T) {
	if *writeSample {
		storeSample(t)
	}
	for format := 1; format <= datadir.Format; format++ {
		t.Run(fmt.Sprint(format), func(t *testing.T) {
			dir := t.TempDir()
			runTar(t, "-xzf", samplePath(format), "-C", dir)
			var answers []recorded
			if err := json.Unmarshal([]byte(parity.ReadFile(t, filepath.Join(dir, "answers.json"))), &answers); err != nil || len(answers) == 0 {
				t.Fatalf("the sample has no answers: %v", err)
			}
			conn := proxytest.Serve(t, dir).Connect()
			ask := func(sql string) string { return fmt.Sprint(pgtest.Exec(t, conn, sql)) }
			ask("SELECT yoda.sync()")
			for _, answer := range answers {
				expect(t, answer.SQL, ask(answer.SQL), fmt.Sprint(answer.Rows))
			}
			expect(t, "the change in the log", ask("SELECT id, _yoda_operation FROM yoda_history.unapplied"), "[[7 I]]")

			expect(t, "a new row", ask("INSERT INTO people (name) VALUES ('Di') RETURNING id, mood, tier"), "[[5 fine 4]]")
			ask("DELETE FROM people WHERE id = 1")
			writeAsAnotherProgram(t, filepath.Join(dir, "source.db"), "UPDATE followed SET note = 'second', updated_at = 1700000100")
			ask("SELECT yoda.sync()")
			expect(t, "the cascade", ask("SELECT _yoda_operation FROM yoda_history_shop.orders WHERE id = 1 ORDER BY _yoda_seq"), "[[I] [D]]")
			expect(t, "polling", ask("SELECT note FROM yoda_history.followed ORDER BY _yoda_seq"), "[[first] [second]]")
			proxytest.MustRun(t, dir, "verify")
		})
	}
}
