package write

import (
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/pg/spool"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/routine"
)

// This file queues AFTER triggers, and fires them at the end of the statement or of the transaction.

// effect is what a statement has done by one kind of write to one table, foreign keys' actions included.
type effect struct {
	table *table
	event catalog.Event
	// old and new are the transition tables. They are filled only if a trigger has one.
	old, new spool.Spool
	// announced is set once the BEFORE STATEMENT triggers have fired.
	announced bool
	// concluded is the position in the queue from which its AFTER STATEMENT triggers count. Earlier ones were premature.
	concluded int64
	// shown is set once a trigger has seen the transition tables. Later writes then start another effect.
	shown bool
	// number is its position among the statement's.
	number int
}

func (r *run) effectOf(op operation) *effect {
	at := slices.IndexFunc(r.effects, func(e *effect) bool { return e.table == op.table && e.event == op.event && !e.shown })
	if at < 0 {
		at, r.effects = len(r.effects), append(r.effects, &effect{table: op.table, event: op.event, number: len(r.effects)})
	}
	return r.effects[at]
}

// showTo returns the transition tables that a trigger has asked for.
func (e *effect) showTo(t *trigger) (tables []routine.Transition) {
	if t.oldTable != nil {
		tables = append(tables, routine.Transition{Relation: t.oldTable, Rows: &e.old})
	}
	if t.newTable != nil {
		tables = append(tables, routine.Transition{Relation: t.newTable, Rows: &e.new})
	}
	e.shown = e.shown || tables != nil
	return tables
}

// withStatementTriggers does the work of some operations on one table between their statement triggers.
func (r *run) withStatementTriggers(ops []operation, work func() error) error {
	if len(ops) > 0 && !slices.Contains(r.targets, ops[0].table.OID) {
		r.targets = append(r.targets, ops[0].table.OID)
	}
	if len(ops) == 0 || ops[0].table.triggers == nil {
		return work()
	}
	for _, op := range ops {
		if effect := r.effectOf(op); !effect.announced {
			effect.announced = true
			if err := r.fireForStatement(op, catalog.Before); err != nil {
				return err
			}
		}
	}
	if err := work(); err != nil {
		return err
	}
	for _, op := range slices.Backward(ops) {
		r.effectOf(op).concluded = r.after.End()
		if err := r.queueTriggers(op, false, r.backlog(), nil, nil); err != nil {
			return err
		}
	}
	return nil
}

// backlog is how far the queues of constraints' work reach. Postgres does that work by triggers too, in one queue with all others.
type backlog struct{ actions, checks, deferred int64 }

func (r *run) backlog() backlog { return backlog{r.actions.End(), r.checks.End(), r.tx.deferred.End()} }

// constraintTriggerName starts the names of the triggers for foreign keys. Those that sort before it fire before them.
const constraintTriggerName = "RI_ConstraintTrigger"

// afterRow notes a row that has been written. before is the backlog without the row's own work.
func (r *run) afterRow(op operation, before backlog, old, row []pgtypes.Value) error {
	if op.table.triggers == nil {
		return nil
	}
	if err := r.keepTransition(op, old, row); err != nil {
		return err
	}
	return r.queueTriggers(op, true, before, old, row)
}

func (r *run) keepTransition(op operation, old, row []pgtypes.Value) error {
	keeps := func(table func(*trigger) *catalog.Relation) bool {
		return slices.ContainsFunc(op.table.triggers, func(t *trigger) bool { return table(t) != nil && t.Events[0] == op.event })
	}
	if keeps(func(t *trigger) *catalog.Relation { return t.oldTable }) {
		if err := r.effectOf(op).old.Add(old...); err != nil {
			return err
		}
	}
	if keeps(func(t *trigger) *catalog.Relation { return t.newTable }) {
		return r.effectOf(op).new.Add(row...)
	}
	return nil
}

// A queued firing is its table, trigger, event, backlog and effect, and then the old and new rows that it has.
const firingHeader = 7

func (r *run) queueTriggers(op operation, forEachRow bool, before backlog, old, row []pgtypes.Value) error {
	for t := range r.triggersOf(op, catalog.After, forEachRow) {
		if holds, err := r.conditionHolds(t, op, old, row); err != nil {
			return err
		} else if !holds {
			continue
		}
		queue, ahead, number := &r.after, r.backlog(), pgtypes.IntValue
		if t.Name < constraintTriggerName {
			ahead = before
		}
		if t.Constraint != nil && r.tx.isDeferred(t.Constraint) {
			queue = &r.tx.deferredTriggers
		}
		header := []pgtypes.Value{
			number(int64(op.table.OID)), number(int64(t.OID)), pgtypes.TextValue(string(op.event)), number(ahead.actions),
			number(ahead.checks), number(ahead.deferred), number(int64(r.effectOf(op).number)),
		}
		if err := queue.Add(slices.Concat(header, old, row)...); err != nil {
			return err
		}
	}
	return nil
}

// queued is a firing that has been read back.
type queued struct {
	operation
	position int64
	trigger  *trigger
	ahead    backlog
	effect   int
	old, row []pgtypes.Value
}

// eachQueued visits a queue's firings, also those that are added meanwhile. It skips triggers that have been dropped.
func eachQueued(queue *spool.Spool, reader *spool.Reader, rules func() *Rules, visit func(queued) error) error {
	for reader.Position() < queue.End() {
		q := queued{position: reader.Position()}
		entry, err := reader.Next()
		if err != nil {
			return err
		}
		oid := pgtypes.OID(entry[0].Int())
		if rules().binder.Catalog.Relation(oid) == nil {
			continue
		}
		q.table, q.event, q.ahead = rules().table(oid), catalog.Event(entry[2].Text()), backlog{entry[3].Int(), entry[4].Int(), entry[5].Int()}
		at := slices.IndexFunc(q.table.triggers, func(t *trigger) bool { return int64(t.OID) == entry[1].Int() })
		if at < 0 {
			continue
		}
		rows := entry[firingHeader:]
		q.effect = int(entry[firingHeader-1].Int())
		switch q.trigger = q.table.triggers[at]; {
		case !q.trigger.ForEachRow:
		case q.event == catalog.Insert:
			q.row = rows
		case q.event == catalog.Delete:
			q.old = rows
		default:
			q.old, q.row = rows[:len(rows)/2], rows[len(rows)/2:]
		}
		if err := visit(q); err != nil {
			return err
		}
	}
	return nil
}

// finish runs the statement's referential actions, its checks and its AFTER triggers.
func (r *run) finish() error {
	if r.actions.End()+r.checks.End()+r.after.End() == 0 {
		return nil
	}
	actions, checks := r.actions.Read(), r.checks.Read()
	act := func(b *batch) error { return r.rules.foreignKeys[b.constraint].act(r, b.kind, b.keys) }
	// Without triggers to keep in order, all actions come first, and each kind of work is done in large batches.
	for r.after.End() == 0 && actions.Position() < r.actions.End() {
		if err := drain(actions, r.actions.End(), nil, act); err != nil {
			return err
		}
	}
	catchUp := func(to backlog) error {
		if err := drain(actions, to.actions, nil, act); err != nil {
			return err
		}
		return drain(checks, to.checks, nil, r.recheck)
	}
	fire := func(q queued) error {
		err := catchUp(q.ahead)
		if effect := r.effects[q.effect]; err == nil && (q.trigger.ForEachRow || q.position >= effect.concluded) {
			_, err = r.fire(q.trigger, q.operation, q.old, q.row, effect.showTo(q.trigger)...)
		}
		return err
	}
	for after := r.after.Read(); after.Position() < r.after.End() || actions.Position() < r.actions.End() || checks.Position() < r.checks.End(); {
		if err := eachQueued(&r.after, after, func() *Rules { return r.rules }, fire); err != nil {
			return err
		}
		if err := catchUp(r.backlog()); err != nil {
			return err
		}
	}
	return nil
}

// HasDeferredTriggers reports whether any have been left for the commit.
func (tx *Tx) HasDeferredTriggers() bool { return tx.deferredTriggers.End() > 0 }

// eachDeferred visits the deferred triggers that have not fired.
func (tx *Tx) eachDeferred(visit func(queued) error) error {
	return eachQueued(&tx.deferredTriggers, tx.deferredTriggers.Read(), func() *Rules { return tx.rules }, func(q queued) error {
		if q.position < tx.passed[q.trigger.Constraint.OID] {
			return nil
		}
		return visit(q)
	})
}

// settleDeferred runs the waiting checks and triggers of some constraints, in the order in which they arose.
func (tx *Tx) settleDeferred(frame *eval.Frame, wanted func(constraint pgtypes.OID) bool) error {
	if tx.HasDeferredTriggers() {
		r, checks := tx.start(frame), tx.deferred.Read()
		defer r.close()
		err := tx.eachDeferred(func(q queued) error {
			if !wanted(q.trigger.Constraint.OID) {
				return nil
			}
			if err := tx.checkUpTo(frame, checks, q.ahead.deferred, wanted); err != nil {
				return err
			}
			tx.passed = cloneMap(tx.passed)
			tx.passed[q.trigger.Constraint.OID] = q.position + 1
			_, err := r.fire(q.trigger, q.operation, q.old, q.row)
			return err
		})
		if err != nil {
			return err
		}
	}
	return tx.check(frame, wanted)
}
