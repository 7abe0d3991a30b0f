package write

import (
	"slices"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/deparse"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// A write that names a table with heirs is done to the tables that hold the rows. Its expressions and its statement triggers
// see those rows as the named table's.

// member is a table as one that root includes, which may be root itself.
type member struct {
	*table
	root *table
	// positions tell where each of root's columns is. They are nil for root itself.
	positions []int
	// updates translate those of root.
	updates map[*change]*change
	byRowID *lookup
}

func (r *Rules) member(root *table, oid pgtypes.OID) *member {
	m := root.members[oid]
	if m == nil {
		if m = (&member{table: root, root: root}); oid != root.OID {
			m.table, m.updates = r.table(oid), map[*change]*change{}
			m.positions = root.PositionsIn(m.Relation)
		}
		root.members[oid] = m
	}
	return m
}

// asRoot returns a row of the member as one of root.
func (m *member) asRoot(row []pgtypes.Value) []pgtypes.Value {
	if m.positions == nil || row == nil {
		return row
	}
	return pick(row, m.positions)
}

// fromRoot is the inverse. The columns that root lacks are as in rest.
func (m *member) fromRoot(row, rest []pgtypes.Value) []pgtypes.Value {
	if m.positions == nil {
		return row
	}
	own := make([]pgtypes.Value, len(m.Columns))
	copy(own, rest)
	for i, at := range m.positions {
		own[at] = row[i]
	}
	return own
}

func (m *member) updateLike(c *change) *change {
	if m.positions == nil {
		return c
	}
	if m.updates[c] == nil {
		assigned := make([]int, len(c.assigned))
		for i, at := range c.assigned {
			assigned[i] = m.positions[at]
		}
		m.updates[c] = m.newUpdate(assigned)
	}
	return m.updates[c]
}

// stored completes a row that was read as one of root.
func (m *member) stored(r *run, id int64, asRoot []pgtypes.Value) (*storedRow, error) {
	if len(m.Columns) == len(asRoot) {
		return &storedRow{id, m.fromRoot(asRoot, nil)}, nil
	}
	if m.byRowID == nil {
		scan := newKeyedScan(m.Relation)
		scan.key = []plan.Expr{scan.scan.RowID}
		m.byRowID = scan.matching(1, scan.wholeRow()...)
	}
	// A row that is gone has been deleted by this statement, which is going to notice that.
	var rest []pgtypes.Value
	found, err := m.byRowID.collect(r, []pgtypes.Value{pgtypes.IntValue(id)})
	if len(found) > 0 {
		rest = rowFrom(found[0]).values
	}
	return &storedRow{id, m.fromRoot(asRoot, rest)}, err
}

// route finds the table that takes a new row of root.
func (r *run) route(root *table, row []pgtypes.Value) (*member, error) {
	m := r.rules.member(root, root.OID)
	if root.PartitionBy == nil {
		return m, nil
	}
	if err := r.checkBound(root, row); err != nil {
		return nil, err
	}
	for m.PartitionBy != nil {
		scheme, err := r.rules.schemes.Scheme(m.Relation)
		if err != nil {
			return nil, err
		}
		key, err := scheme.Key(r.frame, m.fromRoot(row, nil))
		if err != nil {
			return nil, err
		}
		part := scheme.Find(key)
		if part == nil {
			return nil, m.noPartition(r.frame.Env, scheme.Types, key)
		}
		m = r.rules.member(root, part.OID)
	}
	if !slices.Contains(r.targets, m.OID) {
		r.targets = append(r.targets, m.OID)
	}
	return m, nil
}

func (t *table) noPartition(env *pgtypes.Env, types []pgtypes.Type, key []pgtypes.Value) error {
	names, values := make([]string, len(key)), make([]string, len(key))
	for i, part := range t.PartitionBy.Keys {
		names[i], values[i] = deparse.KeyText(t.Relation, part), show(env, types[i], key[i])
	}
	return violation(codes.CheckViolation, t.Relation, "", `no partition of relation "%s" found for row`, t.Name).
		WithDetail("Partition key of the failing row contains (%s) = (%s).", strings.Join(names, ", "), strings.Join(values, ", "))
}

func (r *run) checkBound(t *table, row []pgtypes.Value) error {
	if t.Bound == nil {
		return nil
	}
	if fits, err := r.rules.schemes.Takes(r.frame, t.Relation, row); fits || err != nil {
		return err
	}
	return t.withRow(violation(codes.CheckViolation, t.Relation, "", `new row for relation "%s" violates partition constraint`, t.Name), r.frame.Env, row)
}

// showToRoot adds a change of a member to root's transition tables.
func (r *run) showToRoot(m *member, event catalog.Event, old, row []pgtypes.Value) error {
	if m.positions == nil {
		return nil
	}
	return r.keepTransition(operation{table: m.root, event: event}, m.asRoot(old), m.asRoot(row))
}

// insertInto, updateIn and deleteFrom are insert, update and delete for a member.
func (r *run) insertInto(m *member, row []pgtypes.Value) (*storedRow, error) {
	written, err := r.insert(m.table, row)
	if written == nil || err != nil {
		return nil, err
	}
	return written, r.showToRoot(m, catalog.Insert, nil, row)
}

func (r *run) deleteFrom(m *member, old *storedRow) (*storedRow, error) {
	deleted, err := r.delete(m.table, old)
	if deleted == nil || err != nil {
		return nil, err
	}
	return deleted, r.showToRoot(m, catalog.Delete, old.values, nil)
}

// updateIn takes a change of root, and also returns the member that has the row afterwards.
func (r *run) updateIn(m *member, c *change, old *storedRow, row []pgtypes.Value) (holder *member, written *storedRow, err error) {
	c, holder = m.updateLike(c), m
	op := operation{m.table, catalog.Update, c.assigned}
	if m.Kind == catalog.View {
		written, err = r.instead(op, old.values, row)
		return m, written, err
	}
	if proceed, err := r.beforeChange(op, old, row); !proceed || err != nil {
		return m, nil, err
	}
	if m.root.PartitionBy != nil {
		holder, err = r.route(m.root, m.asRoot(row))
	} else {
		err = r.checkBound(m.table, row)
	}
	if err != nil {
		return m, nil, err
	}
	if holder == m {
		written, err = r.update(c, old, row)
	} else {
		written, err = r.move(m, holder, old, holder.fromRoot(m.asRoot(row), nil))
	}
	if written == nil || err != nil || m.positions == nil {
		return holder, written, err
	}
	return holder, written, r.keepTransition(operation{table: m.root, event: catalog.Update}, m.asRoot(old.values), holder.asRoot(written.values))
}

// move takes a row to another partition. To triggers it is a delete and an insert, and to foreign keys on the whole an update.
func (r *run) move(from, to *member, old *storedRow, row []pgtypes.Value) (*storedRow, error) {
	for _, fk := range from.referrers {
		if fk.RefTable != from.OID && fk.RefTable != from.root.OID && r.rules.binder.Catalog.IsPartOf(fk.parent, from.root.OID) {
			return nil, pgerr.New(codes.FeatureNotSupported,
				"cannot move tuple across partitions when a non-root ancestor of the source partition is directly referenced in a foreign key")
		}
	}
	gone := operation{table: from.table, event: catalog.Delete}
	if proceed, err := r.beforeChange(gone, old, nil); !proceed || err != nil {
		return nil, err
	}
	before := r.backlog()
	r.overtake(from.table, old)
	if _, _, err := r.apply(from.deletion, old, nil); err != nil {
		return nil, err
	}
	if err := r.afterRow(gone, before, old.values, nil); err != nil {
		return nil, err
	}
	var written *storedRow
	proceed, err := r.beforeInsert(to, row)
	if proceed && err == nil {
		written, err = r.insert(to.table, row)
	}
	for i := 0; err == nil && i < len(from.referrers); i++ {
		var moved []pgtypes.Value
		if written != nil && r.rules.binder.Catalog.IsPartOf(to.Relation, from.referrers[i].RefTable) {
			moved = from.fromRoot(to.asRoot(row), nil)
		}
		err = r.noteRemovedKey(from.table, from.referrers[i], old.values, moved)
	}
	if written != nil {
		r.touched.add(to.table, written)
	}
	return written, err
}

// arbitersIn returns the keys of a member that stand for those of a conflict clause.
func (r *run) arbitersIn(m *member, conflict *conflictAction) ([]*uniqueKey, error) {
	switch {
	case m.positions == nil:
		return conflict.arbiters, nil
	case conflict.anyKey && slices.ContainsFunc(m.uniqueKeys, func(u *uniqueKey) bool { return u.deferrable != nil }):
		return nil, pgerr.New(codes.ObjectNotInPrerequisiteState, "ON CONFLICT does not support deferrable unique constraints/exclusion constraints as arbiters")
	case conflict.anyKey:
		return m.uniqueKeys, nil
	}
	keys := make([]*uniqueKey, len(conflict.arbiters))
	for i, arbiter := range conflict.arbiters {
		keys[i] = m.uniqueKeyOf(r.rules.binder.Catalog.IndexFor(m.Relation, m.root.Relation, arbiter.index))
	}
	return keys, nil
}
