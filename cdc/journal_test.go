package cdc

import (
	"errors"
	"math"
	"testing"
	"time"

	"github.com/yoda-proxy/yoda/internal/engine/postgres"
	"github.com/yoda-proxy/yoda/temporal"
)

func TestAJournalPlacesSnapshots(t *testing.T) {
	// The IDs wrap around in the midst of the steps.
	const base, table = math.MaxUint32 - 12, 1
	snapshot := func(next uint64, running ...uint64) postgres.Snapshot {
		for i := range running {
			running[i] += base
		}
		return postgres.Snapshot{Next: base + next, Running: running}
	}
	j := new(Feed).OpenJournal(snapshot(10, 8))
	for i, xid := range []uint64{11, 8, 20, 17, 21} {
		j.add(table, uint32(base+xid), temporal.Instant(100+i))
	}
	expect := func(seen postgres.Snapshot, want temporal.Instant, refusal error) {
		t.Helper()
		if got, err := j.Hidden(table, seen); got != want || !errors.Is(err, refusal) {
			t.Errorf("%v: got %d, %v; want %d, %v", seen, got, err, want, refusal)
		}
	}
	expect(snapshot(22), temporal.Forever, nil)
	expect(snapshot(30, 19, 25), temporal.Forever, nil)
	expect(snapshot(10, 8), 100, nil)
	expect(snapshot(12, 8), 101, nil)
	expect(snapshot(21, 17), 103, nil)
	expect(snapshot(21, 20), 0, ErrOutOfOrder)
	expect(snapshot(18), 0, ErrOutOfOrder)
	expect(snapshot(9, 8), 0, ErrOlderSnapshot)
	expect(snapshot(22, 9), 0, ErrOlderSnapshot)

	for _, now := range []postgres.Snapshot{snapshot(21, 17), snapshot(22)} {
		j.markedAt = time.Now().Add(-journalAge)
		j.Saw(now)
	}
	if kept := len(j.trails[table].steps); kept != 2 {
		t.Errorf("%d steps are kept, want 2", kept)
	}
	expect(snapshot(12, 8), 0, ErrOlderSnapshot)
	expect(snapshot(21, 17), 103, nil)

	j.fix(table)
	j.add(table, uint32((base+22)&math.MaxUint32), 105)
	expect(snapshot(21, 17), 0, ErrRedefined)
	expect(snapshot(22), 105, nil)
	j.rebase(table, snapshot(24))
	expect(snapshot(23), 0, ErrOlderSnapshot)
	expect(snapshot(24), temporal.Forever, nil)
}
