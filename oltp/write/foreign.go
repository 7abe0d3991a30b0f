package write

import (
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/pg/spool"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
	"github.com/yoda-proxy/yoda/oltp/rowlock"
)

const (
	// maxKnownParents bounds the keys that a statement remembers having found.
	maxKnownParents = 1 << 16
	// maxUnindexedProbes is how many keys are worth a scan each, rather than one that Go filters.
	maxUnindexedProbes = 4
)

// foreignKey joins a child table to its parent. Its keys have the types of the parent's columns.
type foreignKey struct {
	*catalog.Constraint
	child, parent               *catalog.Relation
	childColumns, parentColumns []int
	childKey, parentKey         keyCodec
	// toChild converts each part of a key for a cascading update.
	toChild []eval.Program
	// childIndexed is set if an index of the child finds the rows for a key.
	childIndexed                      bool
	anyChild, children, everyChildRow *lookup
	// anyParent looks in each table that holds rows of the parent.
	anyParent []*lookup
	// whole is the table on which the key was declared, of which child may be a partition. wholeUpdate sets its columns there.
	whole       *catalog.Relation
	wholeUpdate *change
}

// referrer is a foreign key that points at a table, or at one that it is a partition of.
type referrer struct {
	*foreignKey
	// columns are the positions of the referenced ones.
	columns []int
}

func (r *Rules) foreignKey(child *catalog.Relation, constraint *catalog.Constraint) *foreignKey {
	if fk := r.foreignKeys[constraint.OID]; fk != nil {
		return fk
	}
	parent := r.binder.Catalog.Relation(constraint.RefTable)
	fk := &foreignKey{
		Constraint: constraint, child: child, parent: parent,
		childColumns: positionsOf(child, constraint.Columns), parentColumns: positionsOf(parent, constraint.RefColumns),
	}
	children, parents := newKeyedScan(child), newKeyedScan(parent)
	converted := false
	for i, at := range fk.childColumns {
		from, to := children.scan.Columns[at], parents.scan.Columns[fk.parentColumns[i]]
		var part plan.Expr = from
		if !comparesAs(from.T, to.T) {
			part, converted = &plan.Cast{Arg: from, T: to.T.Bare()}, true
		}
		children.key, parents.key = append(children.key, part), append(parents.key, to)
		fk.toChild = append(fk.toChild, compileOrFail(&plan.Cast{Arg: to, T: from.T}, []*plan.Column{to}))
	}
	fk.childKey, fk.parentKey = children.codec(), parents.codec()
	fk.childIndexed = !converted && slices.ContainsFunc(child.Indexes, func(index *catalog.Index) bool {
		return index.Where == "" && slices.Contains(constraint.Columns, index.Keys[0].Column)
	})
	fk.anyChild, fk.whole = children.matching(1, children.scan.RowID), child
	holders := []*catalog.Relation{parent}
	if parent.PartitionBy != nil {
		holders = r.binder.Catalog.Holders(parent)
	}
	for _, holder := range holders {
		rows := newKeyedScan(holder)
		for _, at := range pick(parent.PositionsIn(holder), fk.parentColumns) {
			rows.key = append(rows.key, rows.scan.Columns[at])
		}
		fk.anyParent = append(fk.anyParent, rows.matching(0, rows.scan.RowID))
	}
	for part := constraint; part.Parent != 0; {
		fk.whole = r.binder.Catalog.Relation(fk.whole.Parents[0])
		part = fk.whole.Constraints[slices.IndexFunc(fk.whole.Constraints, func(c *catalog.Constraint) bool { return c.OID == part.Parent })]
	}
	fk.children, fk.everyChildRow = children.matching(0, children.wholeRow()...), children.all(children.wholeRow()...)
	r.foreignKeys[constraint.OID] = fk
	return fk
}

// comparesAs reports whether values of one type can stand for the other's unconverted.
func comparesAs(from, to pgtypes.Type) bool {
	isText := func(t pgtypes.Type) bool { return t.OID == pgtypes.TextOID || t.OID == pgtypes.VarcharOID }
	return from.OID == to.OID || from.IsInteger() && to.IsInteger() || isText(from) && isText(to)
}

// knownParent is a key that the statement has found in a parent table.
type knownParent struct {
	fk  *foreignKey
	key string
}

// checkReferences looks for a written row's parents. One that exists now settles the matter, since whatever
// removes it later will look for children. One that is missing may yet come. old is nil for a new row.
func (r *run) checkReferences(t *table, old, row []pgtypes.Value) error {
	for _, fk := range t.references {
		if r.replica || old != nil && !differAt(fk.childColumns, old, row) {
			continue
		}
		key, err := fk.childKey.of(r.frame, row)
		if old == nil || !hasNull(key) {
			r.tx.notePending(fk.Constraint, t.OID)
		}
		switch {
		case err != nil:
		case !hasNull(key):
			err = r.findParent(fk, key)
		case fk.MatchFull && slices.ContainsFunc(key, func(v pgtypes.Value) bool { return !v.IsNull() }):
			err = fk.mixedNulls()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *run) findParent(fk *foreignKey, key []pgtypes.Value) error {
	known := knownParent{fk, fk.parentKey.identity(key)}
	if r.knownParents[known] {
		return nil
	}
	found, err := fk.hasParent(r, key)
	switch {
	case err != nil:
		return err
	case !found:
		return r.postpone(fk.Constraint, missingParent, key)
	case r.knownParents == nil || len(r.knownParents) == maxKnownParents:
		r.knownParents = map[knownParent]bool{}
	}
	r.knownParents[known] = true
	return nil
}

// hasParent locks the row that it finds, so that its key stays.
func (fk *foreignKey) hasParent(r *run, key []pgtypes.Value) (bool, error) {
	for _, parents := range fk.anyParent {
		switch id, found, err := parents.firstRowID(r, key); {
		case err != nil:
			return false, err
		case found:
			return true, r.lock(r.rules.table(parents.table), rowlock.OnRow(parents.table, id, rowlock.KeyShare))
		}
	}
	return false, nil
}

// noteRemovedKeys queues the work that follows when a parent row is deleted (row is nil) or changes its key.
func (r *run) noteRemovedKeys(t *table, old, row []pgtypes.Value) error {
	for _, fk := range t.referrers {
		if err := r.noteRemovedKey(t, fk, old, row); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) noteRemovedKey(t *table, fk referrer, old, row []pgtypes.Value) error {
	if r.replica || row != nil && !differAt(fk.columns, old, row) {
		return nil
	}
	key := pick(old, fk.columns)
	if hasNull(key) {
		return nil
	}
	switch r.knownParents = nil; {
	case row == nil && fk.OnDelete != catalog.NoAction:
		return enqueue(&r.actions, fk.OID, parentDeleted, key)
	case row != nil && fk.OnUpdate != catalog.NoAction:
		return enqueue(&r.actions, fk.OID, parentUpdated, append(key, pick(row, fk.columns)...))
	}
	r.tx.notePending(fk.Constraint, t.OID)
	return r.postpone(fk.Constraint, removedParent, key)
}

func pick[T any](row []T, positions []int) []T {
	picked := make([]T, len(positions))
	for i, at := range positions {
		picked[i] = row[at]
	}
	return picked
}

// recheck fails if one of the keys has children and still no parent.
func (fk *foreignKey) recheck(r *run, kind eventKind, keys [][]pgtypes.Value) error {
	var missing [][]pgtypes.Value
	for _, key := range keys {
		found, err := fk.hasParent(r, key)
		if err != nil {
			return err
		}
		if !found {
			missing = append(missing, key)
		}
	}
	return fk.refuseChildren(r, kind, missing)
}

func (fk *foreignKey) refuseChildren(r *run, kind eventKind, keys [][]pgtypes.Value) error {
	first := len(keys)
	err := fk.eachChild(r, fk.anyChild, keys, func(key int, child []pgtypes.Value) error {
		first = min(first, key)
		return r.awaitRow(fk.child.OID, child[0].Int(), rowlock.KeyShare) // It may be on its way out.
	})
	if err != nil || first == len(keys) {
		return err
	}
	return fk.violation(r.frame.Env, kind, keys[first])
}

// eachChild visits the children of keys, each with its key's position. Without an index it reads the child
// table once for all of them, instead of running probe for each.
func (fk *foreignKey) eachChild(r *run, probe *lookup, keys [][]pgtypes.Value, visit func(key int, result []pgtypes.Value) error) error {
	if fk.childIndexed || len(keys) <= maxUnindexedProbes {
		for i, key := range keys {
			rows, err := probe.rows(r, key[:len(fk.childColumns)])
			if err == nil {
				err = r.each(rows, func(result []pgtypes.Value) error { return visit(i, result) })
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
	wanted := make(map[string]int, len(keys))
	for i, key := range slices.Backward(keys) {
		wanted[fk.parentKey.identity(key)] = i
	}
	rows, err := fk.everyChildRow.rows(r, nil)
	if err != nil {
		return err
	}
	return r.each(rows, func(result []pgtypes.Value) error {
		key, err := fk.childKey.of(r.frame, rowFrom(result).values)
		if err != nil || hasNull(key) {
			return err
		}
		if i, is := wanted[fk.parentKey.identity(key)]; is {
			return visit(i, result)
		}
		return nil
	})
}

// act runs the referential action for removed keys. After an update each is followed by the new key.
func (fk *foreignKey) act(r *run, kind eventKind, keys [][]pgtypes.Value) error {
	action, width := fk.OnDelete, len(fk.childColumns)
	if kind == parentUpdated {
		action = fk.OnUpdate
	}
	if action == catalog.Restrict {
		return fk.refuseChildren(r, removedParent, keys)
	}
	var children spool.Spool
	defer children.Close()
	err := fk.eachChild(r, fk.children, keys, func(key int, result []pgtypes.Value) error {
		return children.Add(append([]pgtypes.Value{pgtypes.IntValue(int64(key))}, result...)...)
	})
	if err != nil {
		return err
	}
	t := r.rules.member(r.rules.table(fk.whole.OID), fk.child.OID)
	op := operation{t.root, catalog.Update, pick(fk.child.PositionsIn(fk.whole), fk.childColumns)}
	if fk.wholeUpdate == nil {
		fk.wholeUpdate = t.root.newUpdate(op.assigned)
	}
	r.targets = append(r.targets, t.OID)
	if action == catalog.Cascade && kind == parentDeleted {
		op.event = catalog.Delete
	}
	r.overtaken, r.acting = nil, true // The children have only now been read.
	defer func() { r.acting = false }()
	defer r.actAsOwner(t.table)()
	handle := func(result []pgtypes.Value) error {
		key, child := keys[result[0].Int()], rowFrom(result[1:])
		if op.event == catalog.Delete {
			_, err := r.deleteFrom(t, child)
			return err
		}
		if action == catalog.SetDefault {
			// The default may be the very key that went.
			if err := r.postpone(fk.Constraint, removedParent, key[:width]); err != nil {
				return err
			}
		}
		return fk.repoint(r, t, child, kind, action, key[width:])
	}
	return r.withStatementTriggers([]operation{op}, func() error { return r.each(children.Read(), handle) })
}

func (fk *foreignKey) repoint(r *run, t *member, child *storedRow, kind eventKind, action catalog.Action, newKey []pgtypes.Value) (err error) {
	row := slices.Clone(child.values)
	for i, at := range fk.childColumns {
		if kind == parentDeleted && fk.DeleteSets != nil && !slices.Contains(fk.DeleteSets, fk.child.Columns[at].Num) {
			continue
		}
		switch action {
		case catalog.Cascade:
			row[at], err = fk.toChild[i](r.frame, newKey[i:i+1])
		case catalog.SetDefault:
			row[at], err = r.defaultOf(t.root, fk.whole.ColumnIndex(t.Columns[at].Name))
		default:
			row[at] = pgtypes.Null
		}
		if err != nil {
			return err
		}
	}
	_, _, err = r.updateIn(t, fk.wholeUpdate, child, row)
	return err
}
