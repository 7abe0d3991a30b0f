package trigger

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
)

// spoil overwrites a few bytes of a file, at a fraction of its length.
func (f *fileRig) spoil(path string, fraction float64) {
	data, err := os.ReadFile(path)
	f.Must(err)
	copy(data[int(float64(len(data))*fraction):], "damage")
	f.Must(os.WriteFile(path, data, 0o600))
}

func (f *fileRig) expectSetAside(suffix string) {
	f.T.Helper()
	if aside, _ := filepath.Glob(f.Options.Path + ".damaged-*Z" + suffix); len(aside) != 1 {
		f.T.Fatalf("set aside: %q", aside)
	}
}

func TestAMirrorThatCannotBeOpenedIsSetAside(t *testing.T) {
	for name, damage := range map[string]func(*fileRig){
		"header":    func(f *fileRig) { f.spoil(f.Options.Path, 0) },
		"empty":     func(f *fileRig) { f.Must(os.Truncate(f.Options.Path, 0)) },
		"cut short": func(f *fileRig) { f.Must(os.Truncate(f.Options.Path, 20_000)) },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFileRig(t, users)
			identity := f.Mirror.Identity()
			f.offline(func() { damage(f) })
			f.Expect("SELECT * FROM u", "1 k")
			if f.expectSetAside(""); f.Mirror.Identity() == identity {
				t.Error("the new mirror passes for the old one")
			}
		})
	}
}

func TestADamagedLogCostsOnlyWhatItHeld(t *testing.T) {
	f := newFileRig(t, users)
	f.write("UPDATE u SET e = 'm'")
	f.Sync()
	f.offline(func() {})
	for _, e := range []string{"n", "o", "p"} {
		f.write("UPDATE u SET e = '" + e + "'")
		f.Sync()
	}
	f.awaitPruning()
	path := f.Options.Path
	f.copyFile(path, path+".saved")
	f.copyFile(path+".wal", path+".saved-wal")
	f.offline(func() {
		f.copyFile(path+".saved", path)
		f.copyFile(path+".saved-wal", path+".wal")
		f.spoil(path+".wal", 0.1)
	})
	f.Expect(userVersions, "1 k I", "1 m U", "1 p U")
}

func TestDamageThatAQueryMeetsIsSetAsideWhileServing(t *testing.T) {
	f := newFileRig(t, `CREATE TABLE big (id INTEGER PRIMARY KEY, v TEXT);
		WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 30000) INSERT INTO big SELECT i, hex(randomblob(60)) FROM n`)
	f.offline(func() { f.spoil(f.Options.Path, 0.5) })
	held, err := f.Mirror.Snapshot(t.Context())
	f.Must(err)
	defer held.Close()
	const report = "SELECT count(DISTINCT v) FROM big"
	if _, err := f.Query(report); !pgerr.Is(err, codes.DataCorrupted) {
		t.Fatalf("reading the damaged block: %v", err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for f.Pipeline.Sync(ctx) != nil && ctx.Err() == nil {
		time.Sleep(10 * time.Millisecond)
	}
	f.Expect(report, "30000")
	f.expectSetAside("")
}
