package write

import (
	"cmp"
	"iter"
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/deparse"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/routine"
)

// trigger is a catalog's trigger, compiled.
type trigger struct {
	*catalog.Trigger
	// when reads the old row and then the new one. It may be nil.
	when eval.Program
	// watched are the positions of the columns of which an update must assign one, or nil.
	watched []int
	// oldTable and newTable are its transition tables, or nil.
	oldTable, newTable *catalog.Relation
}

// addTriggers lists them by name, which is the order in which they fire.
func (r *Rules) addTriggers(t *table) {
	if t.Triggers == nil {
		return
	}
	t.rowType = t.RowType()
	transition := func(name string) *catalog.Relation {
		if name == "" {
			return nil
		}
		return &catalog.Relation{Kind: catalog.Virtual, Schema: routine.TransitionSchema, Name: name, Columns: t.Columns}
	}
	for _, definition := range t.Triggers {
		compiled := &trigger{Trigger: definition, oldTable: transition(definition.OldTable), newTable: transition(definition.NewTable)}
		for _, num := range definition.Columns {
			compiled.watched = append(compiled.watched, t.IndexOfNum(num))
			if generated, err := deparse.BindExpr(r.binder.Catalog, t.Column(num).Generated, t.Relation, pgtypes.Type{}); err == nil {
				compiled.watched = append(compiled.watched, positionsOf(t.Relation, generated.Reads())...)
			}
		}
		if definition.When != "" {
			if when, err := deparse.BindCondition(r.binder.Catalog, definition.When, t.Relation); err != nil {
				compiled.when = failing(err)
			} else {
				compiled.when = compileOrFail(when.Expr, slices.Concat(when.Old, when.New))
			}
		}
		t.triggers = append(t.triggers, compiled)
	}
	slices.SortFunc(t.triggers, func(a, b *trigger) int { return cmp.Compare(a.Name, b.Name) })
}

// operation is one kind of write to one table.
type operation struct {
	table *table
	event catalog.Event
	// assigned are the positions of the columns that an update sets.
	assigned []int
}

// triggersOf yields those that an operation fires, if their conditions hold.
func (r *run) triggersOf(op operation, timing catalog.Timing, forEachRow bool) iter.Seq[*trigger] {
	return func(yield func(*trigger) bool) {
		for _, t := range op.table.triggers {
			enabled := t.Fires == catalog.Always || t.Fires == catalog.OnOrigin && !r.replica || t.Fires == catalog.OnReplica && r.replica
			watches := op.event != catalog.Update || t.watched == nil || slices.ContainsFunc(t.watched, func(at int) bool { return slices.Contains(op.assigned, at) })
			if enabled && watches && t.Timing == timing && t.ForEachRow == forEachRow && slices.Contains(t.Events, op.event) && !yield(t) {
				return
			}
		}
	}
}

func (r *run) conditionHolds(t *trigger, op operation, old, row []pgtypes.Value) (bool, error) {
	if t.when == nil {
		return true, nil
	}
	width := len(op.table.Columns)
	both := make([]pgtypes.Value, 2*width)
	copy(both, old)
	copy(both[width:], row)
	v, err := t.when(r.frame, both)
	return v.Bool(), err
}

func (r *run) fire(t *trigger, op operation, old, row []pgtypes.Value, tables ...routine.Transition) ([]pgtypes.Value, error) {
	firer, can := r.frame.Session.(routine.Firer)
	if !can {
		return nil, pgerr.Unsupported(`firing trigger "%s" without a connection`, t.Name)
	}
	return firer.Fire(r.frame.Ctx, &routine.Firing{
		Trigger: t.Trigger, Table: op.table.Relation, RowType: op.table.rowType, Event: op.event, Old: old, New: row,
		Assigned: op.assigned, Tables: tables, InAction: r.acting,
	})
}

// fireInTurn runs the BEFORE or INSTEAD OF triggers of a row, each on the new row as the last has left it.
// It reports whether none has returned NULL.
func (r *run) fireInTurn(op operation, timing catalog.Timing, old, row []pgtypes.Value) (proceed bool, err error) {
	for t := range r.triggersOf(op, timing, true) {
		if holds, err := r.conditionHolds(t, op, old, row); err != nil {
			return false, err
		} else if !holds {
			continue
		}
		returned, err := r.fire(t, op, old, row)
		if returned == nil || err != nil {
			return false, err
		}
		copy(row, returned)
		op.table.clearGenerated(row)
	}
	return true, nil
}

// fireForStatement runs statement triggers at once.
func (r *run) fireForStatement(op operation, timing catalog.Timing) error {
	for t := range r.triggersOf(op, timing, false) {
		holds, err := r.conditionHolds(t, op, nil, nil)
		if holds && err == nil {
			_, err = r.fire(t, op, nil, nil)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// FireTruncate runs a table's triggers for TRUNCATE.
func (tx *Tx) FireTruncate(frame *eval.Frame, table pgtypes.OID, timing catalog.Timing) error {
	r := tx.start(frame)
	defer r.close()
	return r.fireForStatement(operation{table: r.rules.table(table), event: catalog.Truncate}, timing)
}
