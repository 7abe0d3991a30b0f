package write

import (
	"slices"

	"github.com/yoda-proxy/yoda/internal/engine/sqlite/litecodec"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/oltp/rowlock"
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
	if err := r.screenNew(t, row); err != nil {
		return err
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

// beforeInsert lets the BEFORE triggers change a new row, or skip it, and then completes it.
func (r *run) beforeInsert(m *member, row []pgtypes.Value) (proceed bool, err error) {
	t := m.table
	if t.triggers != nil {
		if proceed, err := r.fireInTurn(operation{table: t, event: catalog.Insert}, catalog.Before, nil, row); !proceed || err != nil {
			return false, err
		}
	}
	if m.positions != nil && t.triggers != nil && r.checkBound(t, row) != nil {
		return false, pgerr.Unsupported("moving a row to another partition during a BEFORE FOR EACH ROW trigger")
	}
	if err := r.complete(t, row, true); err != nil || m.positions != nil {
		return true, err
	}
	return true, r.checkBound(t, row)
}

// beforeChange is the same for a row that is to be updated or deleted. It does not complete it.
func (r *run) beforeChange(op operation, old *storedRow, row []pgtypes.Value) (proceed bool, err error) {
	t := op.table
	if err := r.awaitRow(t.OID, old.id, rowlock.NoKeyUpdate); err != nil {
		return false, err
	}
	if err := r.checkOvertaken(t, old, op.event); err != nil || t.triggers == nil {
		return err == nil, err
	}
	t.clearGenerated(row)
	if proceed, err := r.fireInTurn(op, catalog.Before, old.values, row); !proceed || err != nil {
		return false, err
	}
	return true, r.checkOvertaken(t, old, op.event)
}

// clearGenerated hides from BEFORE triggers the columns that are computed after them.
func (t *table) clearGenerated(row []pgtypes.Value) {
	for at := range row {
		if t.generated[at] != nil {
			row[at] = pgtypes.Null
		}
	}
}

// instead has a view's triggers do a write.
func (r *run) instead(op operation, old, row []pgtypes.Value) (*storedRow, error) {
	if done, err := r.fireInTurn(op, catalog.InsteadOf, old, row); !done || err != nil {
		return nil, err
	}
	if row == nil {
		row = old
	}
	return &storedRow{values: row}, nil
}

// insert adds a completed row. Like update and delete, it returns the row, or nil if that was skipped.
func (r *run) insert(t *table, row []pgtypes.Value) (*storedRow, error) {
	op, before := operation{table: t, event: catalog.Insert}, r.backlog()
	if t.Kind == catalog.View {
		return r.instead(op, nil, row)
	}
	id, written, err := r.apply(t.insertion, nil, row)
	if !written || err != nil {
		return nil, err
	}
	stored := &storedRow{id, row}
	if err := r.checkUnique(t, stored); err != nil {
		return nil, err
	}
	if err := r.checkReferences(t, nil, row); err != nil {
		return nil, err
	}
	return stored, r.afterRow(op, before, nil, row)
}

// update comes after the BEFORE triggers.
func (r *run) update(c *change, old *storedRow, row []pgtypes.Value) (*storedRow, error) {
	t := c.table
	op := operation{t, catalog.Update, c.assigned}
	if t.triggers != nil {
		c = t.updateFor(c, old.values, row)
	}
	if err := r.complete(t, row, false); err != nil {
		return nil, err
	}
	before := r.backlog()
	r.overtake(t, old)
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
	if err := r.checkReferences(t, old.values, row); err != nil {
		return nil, err
	}
	return stored, r.afterRow(op, before, old.values, row)
}

// updateFor returns an update that also writes the columns which triggers have changed.
func (t *table) updateFor(c *change, old, row []pgtypes.Value) *change {
	columns := t.positions(func(at int) bool { return old[at] != row[at] || slices.Contains(c.columns, at) })
	if len(columns) == len(c.columns) {
		return c
	}
	if t.widerUpdate == nil || !slices.Equal(t.widerUpdate.assigned, columns) {
		t.widerUpdate = t.newUpdate(columns)
	}
	return t.widerUpdate
}

func (r *run) delete(t *table, old *storedRow) (*storedRow, error) {
	op := operation{table: t, event: catalog.Delete}
	if t.Kind == catalog.View {
		return r.instead(op, old.values, nil)
	}
	if proceed, err := r.beforeChange(op, old, nil); !proceed || err != nil {
		return nil, err
	}
	before := r.backlog()
	r.overtake(t, old)
	if _, written, err := r.apply(t.deletion, old, nil); !written || err != nil {
		return nil, err
	}
	if err := r.noteRemovedKeys(t, old.values, nil); err != nil {
		return nil, err
	}
	return old, r.afterRow(op, before, old.values, nil)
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

func (s rowSet) remove(t *table, row *storedRow) {
	if len(s) > 0 {
		group, bit := t.groupOf(row)
		s[group] &^= bit
	}
}

func (s rowSet) has(t *table, row *storedRow) bool {
	if len(s) == 0 {
		return false
	}
	group, bit := t.groupOf(row)
	return s[group]&bit != 0
}
