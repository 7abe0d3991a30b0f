package summary

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/olap/summary/partial"
	"github.com/yoda-proxy/yoda/temporal"
)

const (
	// maxFound is the most rows that one step of a summary looks at. Beyond that it is cheaper to build it again.
	maxFound = 100_000
	// maxKept is the size up to which a table that joins look into by its key is held in memory.
	maxKept = 500_000
	// entryBytes is what a map of rows needs for each, beside its values.
	entryBytes = 80
)

var errTooMany = errors.New("a change reaches too many rows")

// finder looks up a table's merged rows for all its summaries. A change says what a row has become, but not what it was.
type finder struct {
	store Store
	table Table
	// users counts its summaries, under the Set's lock.
	users int
	// rows is about how many the table has.
	rows, keptBytes, locatorBytes atomic.Int64
	// wantsLocator is set, and wake signalled, once it has had to scan a large table for a key.
	wantsLocator atomic.Bool
	wake         chan<- struct{}
	// watchedUntil is as in foresight.
	watchedUntil atomic.Int64

	mu sync.Mutex
	// columns are the positions that its rows have the values of. They begin with the key, and are only ever added to.
	columns []int
	// found has the answers since the last merge, by the columns asked for and their values.
	found map[string]map[string][][]pgtypes.Value
	// kept is nil, or has every row by its key.
	kept    map[string][]pgtypes.Value
	locator *locator
}

// want returns where its rows will have those columns.
func (f *finder) want(positions []int) (places []int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, position := range slices.Concat(f.table.Key, positions) {
		if !slices.Contains(f.columns, position) {
			f.columns, f.found, f.kept = append(f.columns, position), nil, nil
			f.keptBytes.Store(0)
		}
	}
	return f.placesOf(positions)
}

func (f *finder) placesOf(positions []int) temporal.Key {
	places := make(temporal.Key, len(positions))
	for i, position := range positions {
		places[i] = slices.Index(f.columns, position)
	}
	return places
}

// wholeRow takes all values for the key.
var wholeRow temporal.Key

func identityOf(values []pgtypes.Value) string { return wholeRow.Of(values) }

// find returns the rows that have one of these keys, which differ from each other, in the columns by.
func (f *finder) find(ctx context.Context, by []int, keys [][]pgtypes.Value) (rows [][]pgtypes.Value, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.kept != nil && slices.Equal(by, f.table.Key) {
		for _, key := range keys {
			if row := f.kept[identityOf(key)]; row != nil {
				rows = append(rows, row)
			}
		}
		return rows, nil
	}
	name := fmt.Sprint(by)
	if f.found == nil {
		f.found = map[string]map[string][][]pgtypes.Value{}
	}
	known := f.found[name]
	if known == nil {
		known = map[string][][]pgtypes.Value{}
	}
	unknown := slices.DeleteFunc(slices.Clone(keys), func(key []pgtypes.Value) bool {
		_, isKnown := known[identityOf(key)]
		return isKnown
	})
	delete(f.found, name) // It is not whole until this has gone well.
	if err := f.learn(ctx, by, unknown, known); err != nil {
		return nil, err
	}
	f.found[name] = known
	for _, key := range keys {
		rows = append(rows, known[identityOf(key)]...)
	}
	return rows, nil
}

func (f *finder) learn(ctx context.Context, by []int, keys [][]pgtypes.Value, known map[string][][]pgtypes.Value) error {
	var sought []Sought
	for _, key := range keys {
		sought, known[identityOf(key)] = append(sought, Sought{Key: key}), nil
	}
	isKey := slices.Equal(by, f.table.Key)
	if isKey && f.locator != nil && f.locator.ready {
		sought = f.locator.places(keys)
	} else if isKey && len(keys) > 0 && f.locator == nil && f.rows.Load() >= leastLocated && !f.table.Polled && !f.wantsLocator.Swap(true) {
		signal(f.wake)
	}
	if len(sought) == 0 {
		return nil
	}
	rows, err := f.store.Find(ctx, f.table.ID, by, sought, f.columns, maxFound+1)
	if err != nil {
		return err
	}
	places, count := f.placesOf(by), 0
	return each(rows, func(row []pgtypes.Value) error {
		if identity := places.Of(row); !isKey || known[identity] == nil {
			known[identity] = append(known[identity], detached(row))
		}
		if count++; count > maxFound {
			return errTooMany
		}
		return nil
	})
}

func detached(row []pgtypes.Value) []pgtypes.Value {
	copied := make([]pgtypes.Value, len(row))
	for i, v := range row {
		copied[i] = partial.Detached(v)
	}
	return copied
}

// keep reads the whole table, unless that takes more than room.
func (f *finder) keep(ctx context.Context, room int64) {
	defer f.store.Freeze()()
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.kept != nil || f.rows.Load() > maxKept || f.rows.Load()*int64(entryBytes+pgtypes.RowSize(make([]pgtypes.Value, len(f.columns)))) > room {
		return
	}
	rows, err := f.store.Find(ctx, f.table.ID, nil, nil, f.columns, 0)
	if err != nil {
		return
	}
	f.kept = make(map[string][]pgtypes.Value, f.rows.Load())
	key := f.placesOf(f.table.Key)
	err = each(rows, func(row []pgtypes.Value) error {
		if f.put(key.Of(row), row); f.keptBytes.Load() > room {
			return errTooLarge
		}
		return nil
	})
	if err != nil {
		f.kept = nil
		f.keptBytes.Store(0)
	}
}

// put removes the key's row if it is given none.
func (f *finder) put(key string, row []pgtypes.Value) {
	if old := f.kept[key]; old != nil {
		f.keptBytes.Add(-int64(entryBytes + pgtypes.RowSize(old)))
		delete(f.kept, key)
	}
	if row != nil {
		f.kept[key] = detached(row)
		f.keptBytes.Add(int64(entryBytes + pgtypes.RowSize(row)))
	}
}

// merged follows the mirror's commit of these changes.
func (f *finder) merged(changes []temporal.Change) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, c := range changes {
		switch c.Op {
		case temporal.Insert:
			f.rows.Add(1)
		case temporal.Delete:
			f.rows.Add(-1)
		}
	}
	if len(f.kept) > 2*maxKept {
		f.kept = nil
		f.keptBytes.Store(0)
	}
	if f.found = nil; f.locator != nil {
		for _, c := range changes {
			if c.Op != temporal.Delete {
				f.locator.open().add(f.table.Key.Append(nil, c.New))
			}
		}
		if f.locator.seal(f.store.LastVersion()); f.locator.ready && len(f.locator.blocks) >= f.locator.outgrown {
			f.locator = nil
		}
		f.locatorBytes.Store(f.locator.bytes())
	}
	if f.kept == nil {
		return
	}
	for _, c := range changes {
		was := f.table.Key.Of(subjectOf(c))
		row := outcomeOf(c, f.columns, f.kept[was])
		if f.put(was, nil); row != nil {
			f.put(f.table.Key.Of(c.New), row)
		}
	}
}

// subjectOf returns a row with the key of the one that a change is to.
func subjectOf(c temporal.Change) []pgtypes.Value {
	if c.Old != nil {
		return c.Old
	}
	return c.New
}

// outcomeOf returns those columns of the row that a change leaves, or nil. before has them from the row that it was to, if any.
func outcomeOf(c temporal.Change, columns []int, before []pgtypes.Value) []pgtypes.Value {
	if c.Op == temporal.Delete {
		return nil
	}
	row := pick(c.New, columns)
	for _, position := range c.Unchanged {
		switch at := slices.Index(columns, position); {
		case at < 0:
		case before != nil:
			row[at] = before[at]
		case c.Old != nil && !c.KeyOnly:
			row[at] = c.Old[position]
		}
	}
	return row
}
