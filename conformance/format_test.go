package conformance

import (
	"bufio"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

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

// strayVersions counts those whose transaction is missing, has another time, or is out of order.
const strayVersions = `SELECT count(*) FROM (SELECT _yoda_from, committed_at, txn, lag(txn) OVER (ORDER BY _yoda_from) AS earlier FROM (
		SELECT _yoda_txn, _yoda_from FROM people UNION ALL SELECT _yoda_txn, _yoda_from FROM shop.orders UNION ALL SELECT _yoda_txn, _yoda_from FROM kinds
		UNION ALL SELECT _yoda_txn, _yoda_from FROM yoda_history.gone) v LEFT JOIN yoda.transactions ON txn = _yoda_txn) v
	WHERE committed_at IS DISTINCT FROM _yoda_from OR earlier > txn`

// killWhileMigrating starts a server, and kills it some time after it has begun to number transactions. It reports whether it did begin.
func killWhileMigrating(t *testing.T, dir string, delay time.Duration) (began bool) {
	t.Helper()
	server := exec.Command(proxytest.Binary(t), "serve", "--listen", "127.0.0.1:0")
	server.Dir = dir
	log, err := server.StderrPipe()
	must(t, err)
	must(t, server.Start())
	for lines := bufio.NewScanner(log); !began && lines.Scan() && !strings.Contains(lines.Text(), "listening"); {
		began = strings.Contains(lines.Text(), "numbering the transactions")
	}
	time.Sleep(delay)
	must(t, server.Process.Kill())
	_ = server.Wait() // It reports the kill.
	return began
}

func TestAMigrationThatIsKilledLosesNothing(t *testing.T) {
	t.Parallel()
	var dir string
	// A start that begins the migration again shows that the one before was cut short.
	for starts, attempt := 0, 0; starts < 2; attempt++ {
		if attempt == 10 {
			t.Fatal("no kill came before the migration's end")
		}
		dir = t.TempDir()
		runTar(t, "-xzf", samplePath(1), "-C", dir)
		for starts = 0; killWhileMigrating(t, dir, time.Duration(starts*starts)*5*time.Millisecond); {
			starts++
		}
	}
	var answers []recorded
	must(t, json.Unmarshal([]byte(parity.ReadFile(t, filepath.Join(dir, "answers.json"))), &answers))
	c := travel(t, proxytest.Serve(t, dir).URL("postgres"))
	for _, answer := range answers {
		c.gives(fmt.Sprint(answer.Rows), "%s", answer.SQL)
	}
	c.gives("[[0]]", strayVersions)
	c.gives(`[[people D {"id": 2}] [shop.orders D {"id": 2}] [shop.orders D {"id": 3}]]`, `SELECT table_name, change, key FROM yoda.changes(0)
		WHERE change = 'D' AND table_name ~ 'people|orders'`)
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
			expect(t, "versions without their transactions", ask(strayVersions), "[[0]]")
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
