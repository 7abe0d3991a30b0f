package litecapture

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/yoda-proxy/yoda/internal/engine/sqlite"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/temporal"
)

// Transaction is one of ours, or all that other programs committed between two of ours or before the end of the log.
type Transaction struct {
	// Position and Stamp are those of its last record.
	Position int64
	Stamp    string
	Time     time.Time
	Foreign  bool
	Author   temporal.Author
}

// Event is one thing that a transaction did. Its rows are valid until the next event.
type Event struct {
	Kind  Kind
	Table *catalog.Relation
	// Old and New have a value for each column.
	Old, New []sqlite.Value
	// Column and Value are a Default's.
	Column int16
	Value  sqlite.Value
}

// Reader reads the log within its connection's open transaction.
type Reader struct {
	// tables follows the definitions in the log.
	tables           map[pgtypes.OID]*catalog.Relation
	records, commits *sqlite.Stmt
	end              lastRow
	current          Transaction

	// ahead is the next row of the log, or nil at its end.
	ahead     []sqlite.Value
	values    []sqlite.Value
	conflicts map[pgtypes.OID][]suspect
	queued    []Event
	packed    packedRows
}

// Read starts after a position. Tables are the definitions at that position, and are kept up to date.
func Read(ctx context.Context, conn *sqlite.Conn, after int64, tables map[pgtypes.OID]*catalog.Relation) (r *Reader, err error) {
	r = &Reader{tables: tables, current: Transaction{Position: after}, conflicts: map[pgtypes.OID][]suspect{}}
	if r.end, err = last(ctx, conn); err != nil {
		return nil, err
	}
	if r.records, err = conn.Cached("SELECT id, kind, relation" + valueColumns(width) + " FROM _yoda_log WHERE id > ?1 ORDER BY id"); err != nil {
		return nil, err
	}
	r.records.Start(ctx, sqlite.Int(after))
	// A transaction's time is in its last record, but is needed before its first.
	if r.commits, err = conn.Cached("SELECT id, kind, at, v0, v1, v2, v3 FROM _yoda_log WHERE id > ?1 AND kind >= ?2 ORDER BY id"); err != nil {
		r.records.Reset()
		return nil, err
	}
	r.commits.Start(ctx, sqlite.Int(after), sqlite.Int(int64(ownCommit)))
	if r.ahead, err = r.records.Next(); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// Close frees the reader's statements.
func (r *Reader) Close() {
	r.records.Reset()
	r.commits.Reset()
}

// NextTransaction moves on, once all of the current transaction's events have been read.
func (r *Reader) NextTransaction() (tx Transaction, found bool, err error) {
	if r.current.Position >= r.end.id {
		return tx, false, nil
	}
	row, err := r.commits.Next()
	if err != nil {
		return tx, false, err
	}
	end := r.end
	if row != nil {
		end = lastRow{id: row[0].Int(), kind: Kind(row[1].Int()), at: row[2]}
	}
	r.current = Transaction{Position: end.id, Stamp: end.at.String(), Time: timeOf(end.at), Foreign: end.kind != ownCommit}
	if row != nil {
		r.current.Author = temporal.Author{Role: row[3].Text(), Application: row[4].Text(), Address: row[5].Text(), Context: row[6].Text()}
	}
	clear(r.conflicts)
	return r.current, true, nil
}

// timeOf reads Unix microseconds, or a Julian day that is good to the millisecond.
func timeOf(at sqlite.Value) time.Time {
	const unixEpochDay, dayMillis = 2440587.5, 86400e3
	if at.Kind() == sqlite.KindReal {
		return time.UnixMilli(int64(math.Round((at.Float() - unixEpochDay) * dayMillis)))
	}
	return time.UnixMicro(at.Int())
}

// Next returns the transaction's next event. Its Table is nil at the transaction's end.
func (r *Reader) Next() (Event, error) {
	for len(r.queued) == 0 {
		if r.packed.rest != "" {
			return r.packed.next()
		}
		if r.ahead == nil || r.ahead[0].Int() > r.current.Position {
			return Event{}, nil
		}
		if err := r.readRecord(); err != nil {
			return Event{}, err
		}
	}
	event := r.queued[0]
	r.queued = slices.Delete(r.queued, 0, 1)
	return event, nil
}

// NextRow returns the next row of the Rewrite that was just read, or nil after the last.
func (r *Reader) NextRow() ([]sqlite.Value, error) {
	if r.ahead == nil || Kind(r.ahead[1].Int()) != Row {
		return nil, nil
	}
	event, err := r.Next()
	return event.New, err
}

func (r *Reader) readRecord() (err error) {
	kind, oid := Kind(r.ahead[1].Int()), pgtypes.OID(r.ahead[2].Int())
	for r.values = r.values[:0]; len(r.values) == 0 || r.ahead != nil && Kind(r.ahead[1].Int()) == continued; {
		r.values = append(r.values, r.ahead[3:]...)
		if r.ahead, err = r.records.Next(); err != nil {
			return err
		}
	}
	if kind == Create || kind == Declare || kind == Invalidate {
		if r.tables[oid], err = decodeDefinition(r.values[0]); err != nil {
			return err
		}
	}
	table := r.tables[oid]
	switch {
	case table == nil:
	case kind == packedInserts:
		r.packed.table, r.packed.rest = table, r.values[0].Text()
	case kind == Default:
		r.queued = append(r.queued, Event{Kind: kind, Table: table, Column: int16(r.values[0].Int()), Value: r.values[1]})
	case kind < continued || kind == Row:
		return r.queueRows(kind, table)
	default:
		r.queued = append(r.queued, Event{Kind: kind, Table: table})
		delete(r.conflicts, oid)
	}
	if kind == Drop {
		delete(r.tables, oid)
	}
	return nil
}

func (r *Reader) queueRows(kind Kind, table *catalog.Relation) error {
	size, images := len(table.Columns)+1, 1
	if kind == Update || kind == keyConflict {
		images = 2
	}
	if len(r.values) < images*size {
		return fmt.Errorf("a record of the change log does not fit table %q", table.Name)
	}
	first, final := r.values[:size], r.values[(images-1)*size:][:size]
	event := Event{Kind: kind, Table: table}
	switch kind {
	case rowIDConflict:
		r.suspect(table.OID, first, nil)
		return nil
	case keyConflict:
		r.suspect(table.OID, first, final)
		return nil
	case Update, Delete:
		r.acquit(table.OID, first)
		event.Old = first[:size-1]
	default:
	}
	if kind != Delete {
		r.queueDisplaced(table, final)
		event.New = final[:size-1]
	}
	r.queued = append(r.queued, event)
	return nil
}
