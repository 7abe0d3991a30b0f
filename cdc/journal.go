package cdc

import (
	"errors"
	"slices"
	"sort"
	"sync"
	"time"

	"github.com/yoda-proxy/yoda/internal/engine/postgres"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/temporal"
)

// A journal remembers a change for at least this long, unless this many others follow.
const journalAge, journalSteps = 30 * time.Minute, 1 << 19

// The reasons why no state of a table in the mirror is the one that a snapshot sees.
var (
	ErrOlderSnapshot = errors.New("the snapshot is older than the table's copy, or than the changes that the mirror remembers")
	ErrRedefined     = errors.New("the table has been truncated, altered or erased from since the snapshot")
	ErrOutOfOrder    = errors.New("the snapshot sees the table's transactions in another order than they committed")
)

// Journal remembers which of a Postgres source's transactions have lately changed each table, so that a snapshot of that
// source can be placed in the table's history. A change is noted before queries can see it. It is safe for concurrent
// use, and a nil journal notes nothing.
type Journal struct {
	mu sync.Mutex
	// start sees all that the mirror had when the journal was opened.
	start  postgres.Snapshot
	trails map[pgtypes.OID]*trail
	// What mark sees is forgotten next. added counts the steps since markedAt.
	mark     postgres.Snapshot
	markedAt time.Time
	added    int
}

// trail is one table's transactions, in commit order.
type trail struct {
	// floor sees all that went into the table's rows, beside the steps.
	floor postgres.Snapshot
	steps []step
	// fixed counts the steps that history cannot undo.
	fixed int
}

type step struct {
	at temporal.Instant
	// highest is the greatest xid up to this step.
	xid, highest uint32
}

// OpenJournal starts a journal for a feed, given a snapshot that sees all which it has had so far.
func (f *Feed) OpenJournal(start postgres.Snapshot) *Journal {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.journal = &Journal{start: start, trails: map[pgtypes.OID]*trail{}, mark: start, markedAt: time.Now()}
	return f.journal
}

func (j *Journal) change(oid pgtypes.OID, change func(*trail)) {
	if j == nil {
		return
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.trails[oid] == nil {
		j.trails[oid] = &trail{floor: j.start}
	}
	change(j.trails[oid])
}

// add notes that a transaction, whose versions begin at that instant, has changed a table.
func (j *Journal) add(oid pgtypes.OID, xid uint32, at temporal.Instant) {
	j.change(oid, func(t *trail) {
		next := step{at: at, xid: xid, highest: xid}
		if last := len(t.steps) - 1; last >= 0 && postgres.Precedes(xid, t.steps[last].highest) {
			next.highest = t.steps[last].highest
		}
		t.steps = append(t.steps, next)
		j.added++
	})
}

// fix notes that a table cannot be read as it was before now.
func (j *Journal) fix(oid pgtypes.OID) { j.change(oid, func(t *trail) { t.fixed = len(t.steps) }) }

// rebase notes that a table's rows are about to be those of a copy, with the changes since.
func (j *Journal) rebase(oid pgtypes.OID, copied postgres.Snapshot) {
	j.change(oid, func(t *trail) {
		t.raiseFloor(copied)
		t.fixed = len(t.steps)
	})
}

func (j *Journal) drop(oid pgtypes.OID) {
	j.change(oid, func(*trail) { delete(j.trails, oid) })
}

func (t *trail) raiseFloor(to postgres.Snapshot) {
	if !t.floor.Covers(to) {
		t.floor = to
	}
}

// Saw tells the journal a recent snapshot, by which it can later forget.
func (j *Journal) Saw(now postgres.Snapshot) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.added < journalSteps && time.Since(j.markedAt) < journalAge {
		return
	}
	for _, t := range j.trails {
		if old := t.firstHidden(j.mark); old > 0 {
			t.steps, t.fixed = slices.Clone(t.steps[old:]), max(t.fixed-old, 0)
			t.raiseFloor(j.mark)
		}
	}
	j.mark, j.markedAt, j.added = now, time.Now(), 0
}

// firstHidden is the index of the first step that a snapshot does not see, or else their number.
func (t *trail) firstHidden(seen postgres.Snapshot) int {
	oldest := seen.Oldest()
	i := sort.Search(len(t.steps), func(i int) bool { return !postgres.Precedes(t.steps[i].highest, oldest) })
	for i < len(t.steps) && seen.Includes(t.steps[i].xid) {
		i++
	}
	return i
}

// Hidden returns the instant from which a snapshot sees none of a table's changes, while it sees all before. That is
// temporal.Forever if it sees them all. The stream must have delivered what the snapshot sees, and the answer holds for
// the states of the mirror that were taken before the call.
func (j *Journal) Hidden(oid pgtypes.OID, seen postgres.Snapshot) (temporal.Instant, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	t := j.trails[oid]
	if t == nil {
		t = &trail{floor: j.start}
	}
	switch first := t.firstHidden(seen); {
	case !seen.Covers(t.floor):
		return 0, ErrOlderSnapshot
	case first == len(t.steps):
		return temporal.Forever, nil
	case first < t.fixed:
		return 0, ErrRedefined
	case slices.ContainsFunc(t.steps[first:], func(s step) bool { return seen.Includes(s.xid) }):
		// A transaction becomes visible a little after its commit is written, and another may overtake it.
		return 0, ErrOutOfOrder
	default:
		return t.steps[first].at, nil
	}
}
