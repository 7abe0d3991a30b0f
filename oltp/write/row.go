package write

import (
	"github.com/yoda-proxy/yoda/internal/engine/sqlite/litecodec"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

func (r *run) defaultOf(t *table, at int) (pgtypes.Value, error) {
	if t.defaults[at] != nil {
		return t.defaults[at](r.frame, nil)
	}
	column := t.Columns[at]
	if column.StoredDefault == "" {
		return pgtypes.Null, nil
	}
	result, err := r.tx.conn.First(r.frame.Ctx, "SELECT "+column.StoredDefault)
	if err != nil {
		return pgtypes.Null, err
	}
	return litecodec.Load(column.Type, result[0])
}

// complete computes a row's generated columns, and tests the constraints that need no other row.
func (r *run) complete(t *table, row []pgtypes.Value, isNew bool) (err error) {
	for at, generate := range t.generated {
		if generate != nil {
			if row[at], err = generate(r.frame, row); err != nil {
				return err
			}
		}
	}
	for at, column := range t.Columns {
		if !column.NotNull || !row[at].IsNull() || column.StoredGenerated {
			continue
		}
		// SQLite numbers the rows of an adopted table whose key is its rowid.
		if numbered := isNew && at == t.rowIDColumn && column.StoredDefault != ""; !numbered {
			return t.nullViolation(r.frame.Env, column.Name, row)
		}
	}
	for _, check := range t.checks {
		passed, err := check.test(r.frame, row)
		if err != nil {
			return err
		}
		if !passed.IsNull() && !passed.Bool() {
			return t.checkViolation(r.frame.Env, check.name, row)
		}
	}
	return nil
}

// insert adds a completed row. Like update and delete, it returns the row, or nil if SQLite skipped it.
func (r *run) insert(t *table, row []pgtypes.Value) (*storedRow, error) {
	id, written, err := r.apply(t.insertion, nil, row)
	if !written || err != nil {
		return nil, err
	}
	stored := &storedRow{id, row}
	if err := r.checkUnique(t, stored); err != nil {
		return nil, err
	}
	return stored, r.checkReferences(t, nil, row)
}

func (r *run) update(c *change, old *storedRow, row []pgtypes.Value) (*storedRow, error) {
	t := c.table
	if err := r.complete(t, row, false); err != nil {
		return nil, err
	}
	id, written, err := r.apply(c, old, row)
	if !written || err != nil {
		return nil, err
	}
	stored := &storedRow{id, row}
	if err := r.checkUnique(t, stored); err != nil {
		return nil, err
	}
	if err := r.noteRemovedKeys(t, old.values, row); err != nil {
		return nil, err
	}
	return stored, r.checkReferences(t, old.values, row)
}

func (r *run) delete(t *table, old *storedRow) (*storedRow, error) {
	if _, written, err := r.apply(t.deletion, old, nil); !written || err != nil {
		return nil, err
	}
	return old, r.noteRemovedKeys(t, old.values, nil)
}

// rowSet is a set of stored rows. Each entry covers 64 neighbouring rowids, or one row of a table without them.
type rowSet map[rowGroup]uint64

type rowGroup struct {
	table pgtypes.OID
	block int64
	key   string
}

func (t *table) groupOf(row *storedRow) (group rowGroup, bit uint64) {
	if !t.WithoutRowID {
		return rowGroup{table: t.OID, block: row.id >> 6}, 1 << (row.id & 63)
	}
	var key []byte
	for _, at := range t.locator {
		key = append(append(key, litecodec.Store(t.Columns[at].Type, row.values[at]).String()...), ',')
	}
	return rowGroup{table: t.OID, key: string(key)}, 1
}

// add does nothing to a nil set, which stands for a statement that cannot meet a row twice.
func (s rowSet) add(t *table, row *storedRow) {
	if s != nil {
		group, bit := t.groupOf(row)
		s[group] |= bit
	}
}

func (s rowSet) has(t *table, row *storedRow) bool {
	if len(s) == 0 {
		return false
	}
	group, bit := t.groupOf(row)
	return s[group]&bit != 0
}
