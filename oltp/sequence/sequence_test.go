package sequence

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/yoda-proxy/yoda/internal/engine/sqlite"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Each round ends as a crash would: the database has heard nothing, and the journal has a torn entry.
func TestNoValueRepeatsAfterACrash(t *testing.T) {
	conn, err := sqlite.Open(":memory:", sqlite.OpenCreate)
	must(t, err)
	defer conn.Close()
	path := filepath.Join(t.TempDir(), "journal")
	relation := &catalog.Relation{OID: 1, Sequence: &catalog.SequenceOptions{Increment: 3, Min: 1, Max: 1 << 40}}
	var highest int64
	for round, count := range []int{1, firstBlock, firstBlock + 1, 1000, 1} {
		journal, err := OpenJournal(path)
		must(t, err)
		counters, err := journal.Load(t.Context(), conn, nil)
		must(t, err)
		if round == 0 {
			counters, err = journal.Restart(t.Context(), conn, counters, relation.OID, 1)
			must(t, err)
		}
		for range count {
			value, _, err := counters[relation.OID].Next(relation)
			if err != nil || value <= highest || value%3 != 1 {
				t.Fatalf("round %d: got %d after %d, %v", round, value, highest, err)
			}
			highest = value
		}
		must(t, journal.Close(false))
		data, err := os.ReadFile(path)
		must(t, err)
		must(t, os.WriteFile(path, append(data, make([]byte, entrySize+round)...), 0o600))
	}
}
