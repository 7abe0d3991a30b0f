package trigger

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/engine/sqlite"
	"github.com/yoda-proxy/yoda/internal/testkit/mirrortest"
	"github.com/yoda-proxy/yoda/oltp"
	"github.com/yoda-proxy/yoda/temporal"
)

// fileRig mirrors a real store, whose file the test writes as another program would.
type fileRig struct {
	*mirrortest.Rig
	path  string
	store *oltp.Store
}

func newFileRig(t *testing.T, script string) *fileRig {
	t.Helper()
	f := &fileRig{Rig: mirrortest.New(t, temporal.Temporal), path: filepath.Join(t.TempDir(), "app.db")}
	f.write(script)
	f.openStore()
	t.Cleanup(func() {
		f.Close()
		f.Must(f.store.Close())
	})
	f.Attach = func() {
		f.Pipeline.Add("test", New(f.store))
		f.Sync()
	}
	f.Open()
	return f
}

func (f *fileRig) openStore() {
	var err error
	f.store, err = oltp.Open(f.T.Context(), oltp.Options{Path: f.path})
	f.Must(err)
}

func (f *fileRig) write(script string) [][]sqlite.Value {
	f.T.Helper()
	conn, err := sqlite.Open(f.path, sqlite.OpenCreate)
	f.Must(err)
	defer conn.Close()
	f.Must(conn.Exec(f.T.Context(), script))
	size, _ := conn.Query(f.T.Context(), "SELECT count(*) FROM _yoda_log")
	return size
}

// offline runs something while neither the store nor the mirror is open.
func (f *fileRig) offline(work func()) {
	f.Close()
	f.Must(f.store.Close())
	work()
	f.openStore()
	f.Open()
}

func (f *fileRig) awaitPruning() {
	f.T.Helper()
	f.Sync()
	for deadline := time.Now().Add(time.Minute); f.write("")[0][0].Int() > 2; time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			f.T.Fatal("the log is not pruned")
		}
	}
}

func (f *fileRig) copyFile(from, to string) {
	data, err := os.ReadFile(from)
	f.Must(err, os.WriteFile(to, data, 0o600))
}

const users = "CREATE TABLE u (id INTEGER PRIMARY KEY, e TEXT UNIQUE); INSERT INTO u VALUES (1, 'k');"

const userVersions = "SELECT id, e, _yoda_operation FROM u ORDER BY _yoda_seq"

func TestOtherProgramsWritesAreCaptured(t *testing.T) {
	f := newFileRig(t, users)
	f.write("INSERT OR REPLACE INTO u VALUES (2, 'k'); INSERT OR IGNORE INTO u VALUES (3, 'k')")
	f.Expect("SELECT * FROM u", "2 k")
	f.offline(func() { f.write("UPDATE u SET e = 'm'") })
	f.Expect(userVersions, "1 k I", "1 k D", "2 k I", "2 m U")
	f.awaitPruning()
	f.Restart()
	f.Expect(userVersions, "1 k I", "1 k D", "2 k I", "2 m U")
}

func TestOtherProgramsSchemaChangesAreFollowed(t *testing.T) {
	f := newFileRig(t, users)
	f.write("INSERT INTO u VALUES (2, 'm'); ALTER TABLE u ADD tier INTEGER DEFAULT 4; INSERT INTO u VALUES (3, 'n', 5);" +
		"CREATE TABLE later (v TEXT); INSERT INTO later VALUES ('x'), ('x')")
	f.Sync()
	f.Expect("SELECT * FROM u", "1 k 4", "2 m 4", "3 n 5")
	f.Expect("SELECT * FROM later", "x", "x")
	f.write("DROP TABLE later; CREATE TABLE later (v TEXT); INSERT INTO later VALUES ('x'), ('y')")
	f.Sync()
	f.Expect("SELECT v, _yoda_operation FROM later", "x I", "x I", "x D", "y I")
}

func TestALostOrStaleMirrorIsCopiedAgain(t *testing.T) {
	f := newFileRig(t, users)
	saved := f.Options.Path + ".saved"
	f.offline(func() { f.copyFile(f.Options.Path, saved) })
	f.write("UPDATE u SET e = 'm'; UPDATE u SET e = 'n'; UPDATE u SET e = 'o'")
	f.awaitPruning()
	f.offline(func() { f.copyFile(saved, f.Options.Path) })
	f.Expect(userVersions, "1 k I", "1 o U")
	f.offline(func() { f.Must(os.Remove(f.Options.Path)) })
	f.Expect(userVersions, "1 o I")
}

func TestARestoredFileIsCopiedAgain(t *testing.T) {
	f := newFileRig(t, users)
	f.offline(func() { f.copyFile(f.path, f.path+".saved") })
	f.write("UPDATE u SET e = 'lost'")
	f.Sync()
	f.offline(func() {
		f.copyFile(f.path+".saved", f.path)
		// The restored log grows past the mirror's position.
		for id := 2; id < 5; id++ {
			f.write(fmt.Sprintf("INSERT INTO u VALUES (%d, 'e%[1]d')", id))
		}
	})
	f.Expect("SELECT * FROM u", "1 k", "2 e2", "3 e3", "4 e4")
	f.Expect("SELECT e FROM yoda_history.u WHERE id = 1 ORDER BY _yoda_seq", "k", "lost", "k")
}

func TestAnUnreadableValueStopsOnlyItsTableUntilItIsMended(t *testing.T) {
	f := newFileRig(t, users+"CREATE TABLE n (id INTEGER PRIMARY KEY, count INTEGER); INSERT INTO n VALUES (1, 1)")
	f.write("UPDATE n SET count = 'several'; UPDATE u SET e = 'm'")
	f.Sync()
	f.ExpectError("SELECT * FROM n", codes.FeatureNotSupported, `column "count": stored value 'several'`)
	f.Expect("SELECT * FROM u", "1 m")
	f.write("UPDATE n SET count = 3")
	f.Sync()
	f.Expect("SELECT count, _yoda_operation FROM n", "1 I", "3 U")
}

func TestAForeignSpellingMarksItsColumnLoose(t *testing.T) {
	f := newFileRig(t, "CREATE TABLE d (id INTEGER PRIMARY KEY, at TIMESTAMP)")
	f.write("INSERT INTO d VALUES (1, '2024-03-01T10:00')")
	f.Sync()
	f.Expect("SELECT at FROM d", "2024-03-01 10:00:00")
	if !f.store.Catalog().FindRelation("public", "d", nil).Columns[1].Loose {
		t.Error("the column is not loose")
	}
}
