package trigger

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/yoda-proxy/yoda/cdc"

	"github.com/yoda-proxy/yoda/internal/engine/sqlite"
	"github.com/yoda-proxy/yoda/internal/engine/sqlite/litecodec"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// rowReader reads a table's stored rows as its types.
type rowReader struct {
	table *catalog.Relation
	// trusted rows were written by us, though their loose columns may still hold what others wrote.
	trusted bool
	loose   *looseColumns
}

// read reuses row, and never returns a nil one.
func (r rowReader) read(row []pgtypes.Value, stored []sqlite.Value) (_ []pgtypes.Value, unreadable error) {
	row = slices.Grow(row[:0], len(r.table.Columns)+1)
	for i, column := range r.table.Columns {
		load := litecodec.Load
		if r.trusted && !column.Loose && !r.loose.has(r.table.OID, column.Num) {
			load = litecodec.LoadTrusted
		}
		v, err := load(column.Type, stored[i])
		if err != nil && unreadable == nil {
			unreadable = fmt.Errorf("column %q: %w", column.Name, err)
		}
		// SQLite must not compare a value that cannot be read either, and a loose column makes such queries fail.
		if !column.Loose && (err != nil || !r.trusted && litecodec.Store(column.Type, v) != stored[i]) {
			r.loose.add(r.table.OID, column.Num)
		}
		row = append(row, v)
	}
	return row, unreadable
}

func (r rowReader) stream(next func() ([]sqlite.Value, error)) pgtypes.Rows {
	var row []pgtypes.Value
	return pgtypes.RowsFunc(func() ([]pgtypes.Value, error) {
		stored, err := next()
		if stored == nil || err != nil {
			return nil, err
		}
		if row, err = r.read(row, stored); err != nil {
			r.survey(next)
			return nil, err
		}
		return row, nil
	})
}

// survey reads the rest of a table that cannot be mirrored, only to find its loose columns.
func (r rowReader) survey(next func() ([]sqlite.Value, error)) {
	var row []pgtypes.Value
	for stored, err := next(); stored != nil && err == nil; stored, err = next() {
		row, _ = r.read(row, stored)
	}
}

type columnID struct {
	table pgtypes.OID
	num   int16
}

// looseColumns are those in which another program's spelling has been found. It is safe for concurrent use.
type looseColumns struct {
	found chan struct{}

	mu sync.RWMutex
	// marked says of each whether the store has been told.
	marked map[columnID]bool
}

func newLooseColumns() *looseColumns {
	return &looseColumns{found: make(chan struct{}, 1), marked: map[columnID]bool{}}
}

func (l *looseColumns) has(table pgtypes.OID, num int16) bool {
	l.mu.RLock()
	defer l.mu.RUnlock()
	_, found := l.marked[columnID{table, num}]
	return found
}

func (l *looseColumns) add(table pgtypes.OID, num int16) {
	if !l.has(table, num) {
		l.set(columnID{table, num}, false)
		cdc.Signal(l.found)
	}
}

func (l *looseColumns) set(column columnID, marked bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.marked[column] = marked
}

// forget is for a table whose rows have been rewritten, after which its definition says which columns are loose.
func (l *looseColumns) forget(table pgtypes.OID) {
	l.mu.Lock()
	defer l.mu.Unlock()
	maps.DeleteFunc(l.marked, func(column columnID, marked bool) bool { return marked && column.table == table })
}

// clear is for another file, whose catalog has not been told.
func (l *looseColumns) clear() {
	l.mu.Lock()
	defer l.mu.Unlock()
	clear(l.marked)
}

// mark tells the store of those that it has not been told of.
func (l *looseColumns) mark(ctx context.Context, store Store) error {
	l.mu.RLock()
	columns := maps.Clone(l.marked)
	l.mu.RUnlock()
	for column, marked := range columns {
		if marked {
			continue
		}
		if err := store.MarkLoose(ctx, column.table, []int16{column.num}); err != nil {
			return err
		}
		l.set(column, true)
	}
	return nil
}
