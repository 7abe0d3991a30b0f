package sequence

import (
	"context"
	"maps"
	"math/rand/v2"

	"github.com/yoda-proxy/yoda/internal/engine/sqlite"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/oltp/liteschema"
)

const createTable = `CREATE TABLE IF NOT EXISTS _yoda_sequences (
	id INTEGER PRIMARY KEY, sequence INTEGER NOT NULL UNIQUE, stamp INTEGER NOT NULL,
	value INTEGER NOT NULL, called INTEGER NOT NULL, known_rowid INTEGER NOT NULL
)`

// Counters has the counter of each sequence, by OID. A change makes a new map.
// Everything here that takes a connection needs a write transaction on it.
type Counters map[pgtypes.OID]*Counter

// Load reads the database's counters, as brought up to date by the journal. Those in use go on, unless it is ahead of them.
func (j *Journal) Load(ctx context.Context, conn *sqlite.Conn, inUse Counters) (Counters, error) {
	if err := conn.Exec(ctx, createTable); err != nil {
		return nil, err
	}
	if _, err := j.Store(ctx, conn); err != nil {
		return nil, err
	}
	rows, err := conn.Query(ctx, "SELECT sequence, id, stamp, value, called, known_rowid FROM _yoda_sequences")
	counters := Counters{}
	for _, row := range rows {
		saved := record{row[1].Int(), row[2].Int(), position{row[3].Int(), row[4].Int() != 0}}
		oid := pgtypes.OID(row[0].Int())
		if counters[oid] = inUse[oid]; counters[oid] == nil || !counters[oid].continues(saved) {
			counters[oid] = &Counter{journal: j, position: saved.position, saved: saved, knownRowID: row[5].Int()}
		}
	}
	return counters, err
}

func (c *Counter) continues(stored record) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.saved.id == stored.id && c.saved.stamp >= stored.stamp
}

// Store writes the journal's news to the database, so that a copy of that file alone repeats no key.
// Call committed once the transaction has committed.
func (j *Journal) Store(ctx context.Context, conn *sqlite.Conn) (committed func(), err error) {
	records := j.pending()
	if records == nil {
		return func() {}, nil
	}
	for _, r := range records {
		if err := r.store(ctx, conn); err != nil {
			return nil, err
		}
	}
	return func() { j.forget(records) }, nil
}

func (r record) store(ctx context.Context, conn *sqlite.Conn) error {
	return conn.Run(ctx, "UPDATE _yoda_sequences SET stamp = ?2, value = ?3, called = ?4 WHERE id = ?1 AND stamp < ?2",
		sqlite.Int(r.id), sqlite.Int(r.stamp), sqlite.Int(r.value), sqlite.Int(flag(r.called)))
}

// Restart returns counters in which a sequence, new or old, goes on with next.
func (j *Journal) Restart(ctx context.Context, conn *sqlite.Conn, counters Counters, sequence pgtypes.OID, next int64) (Counters, error) {
	// A random id tells this life's journal entries from those of one that was rolled back, or of another file.
	saved := record{id: rand.Int64(), position: position{value: next}}
	counters = maps.Clone(counters)
	counters[sequence] = &Counter{journal: j, position: saved.position, saved: saved}
	return counters, conn.Run(ctx, "INSERT OR REPLACE INTO _yoda_sequences VALUES (?, ?, 0, ?, 0, 0)",
		sqlite.Int(saved.id), sqlite.Int(int64(sequence)), sqlite.Int(next))
}

// Prune returns the counters of the sequences that a catalog still has.
func (counters Counters) Prune(ctx context.Context, conn *sqlite.Conn, cat *catalog.Catalog) (Counters, error) {
	kept := maps.Clone(counters)
	for oid := range counters {
		if cat.Relation(oid) != nil {
			continue
		}
		delete(kept, oid)
		if err := conn.Run(ctx, "DELETE FROM _yoda_sequences WHERE sequence = ?", sqlite.Int(int64(oid))); err != nil {
			return nil, err
		}
	}
	return kept, nil
}

// PassForeignRows moves serial keys past the rows that other programs have let SQLite number.
func (counters Counters) PassForeignRows(ctx context.Context, conn *sqlite.Conn, cat *catalog.Catalog) error {
	for oid, c := range counters {
		sequence := cat.Relation(oid)
		highest, err := highestRowID(ctx, conn, cat, sequence)
		if err == nil && highest > c.knownRowID && highest < sequence.Sequence.Max {
			err = c.pass(highest)
		}
		if err != nil {
			return err
		}
		c.knownRowID = highest
	}
	return nil
}

// highestRowID is that of the table whose rowids an ascending sequence supplies, or zero.
func highestRowID(ctx context.Context, conn *sqlite.Conn, cat *catalog.Catalog, sequence *catalog.Relation) (int64, error) {
	if sequence == nil || sequence.Sequence.Increment < 0 {
		return 0, nil
	}
	table := cat.Relation(sequence.Sequence.OwnerTable)
	if table == nil || table.StoredAs == "" {
		return 0, nil
	}
	at := liteschema.RowIDColumn(table)
	if at < 0 || table.Columns[at].Num != sequence.Sequence.OwnerColumn {
		return 0, nil
	}
	row, err := conn.First(ctx, "SELECT max("+sqlite.Quote(table.Columns[at].StoredAs)+") FROM "+sqlite.Quote(table.StoredAs))
	if err != nil {
		return 0, err
	}
	return row[0].Int(), nil
}

// StoreExactly gives back all reserved values, so that the next start leaves no gap.
func (counters Counters) StoreExactly(ctx context.Context, conn *sqlite.Conn, cat *catalog.Catalog) error {
	for oid, c := range counters {
		highest, err := highestRowID(ctx, conn, cat, cat.Relation(oid))
		if err != nil {
			return err
		}
		exact := c.release()
		if err := exact.store(ctx, conn); err != nil {
			return err
		}
		if err := conn.Run(ctx, "UPDATE _yoda_sequences SET known_rowid = ? WHERE id = ?", sqlite.Int(highest), sqlite.Int(exact.id)); err != nil {
			return err
		}
	}
	return nil
}
