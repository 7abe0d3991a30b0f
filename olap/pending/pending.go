// Package pending lists the changes that a source has committed and that the mirror has not merged yet. Reads of other
// tables then need no merge, and reads of these can add the few changes themselves.
package pending

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/yoda-proxy/yoda/temporal"
)

// Table is what has happened to one table since the mirror's last commit. It never changes.
type Table struct {
	Source string
	// Until is the source's offset from which a merge has all of it.
	Until uint64
	// Changes are of whole transactions, in order. They are nil if the table is Unlisted.
	Changes []temporal.Change
	// Unlisted is set if the changes were too many, or not of single rows.
	Unlisted bool
	// NewKeys is set if no Insert has the key of a row that exists.
	NewKeys bool
	// shown is shared by all the states between two merges.
	shown *atomic.Bool
}

// Show notes that a read has seen these changes, so that no later one may do without them.
func (t *Table) Show() { t.shown.Store(true) }

// Shown reports whether any read has.
func (t *Table) Shown() bool { return t.shown.Load() }

// Set has the tables with pending changes, by their IDs in the mirror. It is one moment of each source, and never changes.
type Set map[int]*Table

// Ledger holds the latest Set. The zero Ledger has an empty one, and is safe for concurrent use.
type Ledger struct {
	mu     sync.Mutex
	latest atomic.Pointer[Set]
}

// Latest may be nil.
func (l *Ledger) Latest() Set {
	if set := l.latest.Load(); set != nil {
		return *set
	}
	return nil
}

func (l *Ledger) update(change func(Set)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	set := Set{}
	maps.Copy(set, l.Latest())
	change(set)
	l.latest.Store(&set)
}

// maxBytes bounds a Draft. Beyond it, merging costs less than taking the changes one by one.
const maxBytes = 8 << 20

// Draft gathers one source's changes for a Ledger. One goroutine at a time may use it.
type Draft struct {
	Ledger *Ledger
	Source string

	tables map[int]*draftTable
	bytes  int
}

type draftTable struct {
	changes           []temporal.Change
	bytes             int
	unlisted, newKeys bool
	// revealed is set while the ledger has all of it.
	revealed bool
}

func (d *Draft) table(id int) *draftTable {
	if d.tables == nil {
		d.tables = map[int]*draftTable{}
	}
	t := d.tables[id]
	if t == nil {
		t = &draftTable{}
		d.tables[id] = t
	}
	t.revealed = false
	return t
}

// Add copies a change. It returns false if the table's changes are no longer listed. newKeys is as in Table.
func (d *Draft) Add(id int, c temporal.Change, newKeys bool) (listed bool) {
	t := d.table(id)
	if t.unlisted {
		return false
	}
	size := temporal.RowBytes(c.Old) + temporal.RowBytes(c.New)
	if t.bytes, d.bytes = t.bytes+size, d.bytes+size; d.bytes > maxBytes {
		d.Unlist(id)
		return false
	}
	c.Old, c.New, c.Unchanged = slices.Clone(c.Old), slices.Clone(c.New), slices.Clone(c.Unchanged)
	t.changes, t.newKeys = append(t.changes, c), newKeys
	return true
}

// Unlist notes a change that is not of single rows.
func (d *Draft) Unlist(id int) {
	t := d.table(id)
	d.bytes -= t.bytes
	*t = draftTable{unlisted: true}
}

// Reveal gives the ledger all that was added, which must be whole transactions up to that offset.
func (d *Draft) Reveal(offset uint64) {
	d.Ledger.update(func(set Set) {
		for id, t := range d.tables {
			if t.revealed {
				continue
			}
			next := &Table{Source: d.Source, Until: offset, Changes: slices.Clip(t.changes), Unlisted: t.unlisted, NewKeys: t.newKeys, shown: new(atomic.Bool)}
			if last := set[id]; last != nil {
				next.Until, next.shown = max(offset, last.Until), last.shown
				if last.Unlisted {
					next.Changes, next.Unlisted = nil, true
				}
			}
			set[id], t.revealed = next, true
		}
	})
}

// Merged follows the mirror's commit of all up to that offset. The tables that it has described anew are what it says, whatever came before.
func (d *Draft) Merged(offset uint64, described []int) {
	d.tables, d.bytes = nil, 0
	d.Ledger.update(func(set Set) {
		maps.DeleteFunc(set, func(id int, t *Table) bool {
			return t.Source == d.Source && (t.Until <= offset || slices.Contains(described, id))
		})
	})
}

// Abandon is for a draft that will not be merged. The source sends its changes again, and reads wait for that.
func (d *Draft) Abandon() {
	if len(d.tables) == 0 {
		return
	}
	d.Ledger.update(func(set Set) {
		for id := range d.tables {
			if t := set[id]; t != nil {
				set[id] = &Table{Source: t.Source, Until: t.Until, Unlisted: true, shown: t.shown}
			}
		}
	})
	d.tables, d.bytes = nil, 0
}
