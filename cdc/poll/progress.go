package poll

import (
	"hash/maphash"
	"maps"
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/temporal"
)

// cursors has an instant for a table's updated_at column, and one for its soft delete column.
type cursors struct{ Updated, Deleted temporal.Instant }

var unread = cursors{earliest, earliest}

func (c cursors) min(other cursors) cursors {
	return cursors{min(c.Updated, other.Updated), min(c.Deleted, other.Deleted)}
}

// mark is what outlives the process of a table's progress.
type mark struct {
	Shape string
	// Floor is where reading must start again.
	Floor  cursors
	Census census
}

// progress is how far a table has been read.
type progress struct {
	// seen are the latest times that were read, other than those in the source's future.
	seen cursors
	// owed is where the next careful read starts, before the window is taken off.
	owed cursors
	// holds has, for each open transaction, what had been seen before it began. Its rows can be no older.
	holds  map[string]cursors
	census census
}

func progressFrom(floor cursors, c census) progress {
	return progress{seen: floor, owed: floor, holds: map[string]cursors{}, census: c}
}

// track notes which transactions are open. Nothing is read again for one until it has ended.
func (p *progress) track(open []string) {
	maps.DeleteFunc(p.holds, func(transaction string, held cursors) bool {
		ended := !slices.Contains(open, transaction)
		if ended {
			p.owed = p.owed.min(held)
		}
		return ended
	})
	for _, transaction := range open {
		if _, known := p.holds[transaction]; !known {
			p.holds[transaction] = p.seen
		}
	}
}

func (p *progress) floor() cursors {
	floor := p.owed
	for _, held := range p.holds {
		floor = floor.min(held)
	}
	return floor
}

// maxRecent bounds the memory for one table's recent rows, at about 5 MB.
const maxRecent = 100_000

// recent remembers the rows that were delivered lately, by their keys' hashes. The mirror would ignore them if they
// came again, but only after looking them up.
type recent struct {
	seed maphash.Seed
	rows map[uint64]recentRow
}

type recentRow struct {
	hash uint64
	// deleted is Beginning for a live row.
	deleted temporal.Instant
	// fresh is set if it has been read since the last age.
	fresh bool
}

func newRecent() recent { return recent{seed: maphash.MakeSeed(), rows: map[uint64]recentRow{}} }

// add reports whether the row is news.
func (r recent) add(values []pgtypes.Value, key temporal.Key, deleted temporal.Instant) bool {
	var hash maphash.Hash
	hash.SetSeed(r.seed)
	for _, position := range key {
		maphash.WriteComparable(&hash, values[position])
	}
	identity := hash.Sum64()
	for _, v := range values {
		maphash.WriteComparable(&hash, v)
	}
	now := recentRow{hash: hash.Sum64(), deleted: deleted, fresh: true}
	before, known := r.rows[identity]
	if known || len(r.rows) < maxRecent {
		r.rows[identity] = now
	}
	return !known || before.hash != now.hash || before.deleted != now.deleted
}

// age starts a read of the window.
func (r recent) age() {
	for identity, row := range r.rows {
		row.fresh = false
		r.rows[identity] = row
	}
}

// sweep forgets the rows that were not read since age. It reports whether one had been deleted after that instant.
func (r recent) sweep(after temporal.Instant) (vanished bool) {
	maps.DeleteFunc(r.rows, func(_ uint64, row recentRow) bool {
		vanished = vanished || !row.fresh && row.deleted > after
		return !row.fresh
	})
	return vanished
}
