package write

import (
	"math"
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/pg/spool"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
	"github.com/yoda-proxy/yoda/oltp/rowlock"
)

// stepRun is one execution of a step.
type stepRun struct {
	*run
	*step
	// position counts the input's rows, and count those that were written.
	position int
	count    int64
	// row is the table's part of scope. next and output are scratch rows.
	scope, row, next, output []pgtypes.Value
	returned                 *spool.Spool
	// late holds the scopes of rows whose RETURNING has to wait.
	late spool.Spool
	// member has the row that is being handled. resolved is set if that was there before an INSERT.
	member   *member
	resolved bool
	// load takes the rows of a plain INSERT.
	load loader
}

// runStep reads all of a write's input before it changes anything, so that the input cannot see the changes.
func (r *run) runStep(s *step, rehearses bool, returned *spool.Spool) (count int64, err error) {
	width := len(s.table.Columns)
	values := make([]pgtypes.Value, s.scopeWidth+width)
	x := &stepRun{run: r, step: s, returned: returned, scope: values[:s.scopeWidth], next: values[s.scopeWidth:]}
	x.row = x.scope[s.inputWidth:][:width]
	defer x.late.Close()
	r.targets, x.member = append(r.targets, s.tables...), r.rules.member(s.table, s.table.OID)
	input, err := x.readInput()
	if err != nil {
		return 0, err
	}
	defer input.Close()
	x.load = loader{run: r, table: s.table}
	write := func() error {
		return r.withStatementTriggers(s.operations, func() error { return x.load.finish(r.each(input, x.handle)) })
	}
	if rehearses {
		err = r.rehearse(write)
	} else {
		err = write()
	}
	if err == nil && s.returnsLate {
		err = r.each(x.late.Read(), x.addResult)
	}
	return x.count + x.load.count, err
}

// readInput leaves only the calls of volatile routines to be made row by row.
func (x *stepRun) readInput() (pgtypes.Rows, error) {
	if x.query != nil && x.query.ReadsAhead() {
		return x.tx.runner.Query(x.frame, x.query, nil, x.ctes)
	}
	rows := &spool.Spool{}
	if err := x.spoolInput(rows); err != nil {
		rows.Close()
		return nil, err
	}
	return rows.Consume(), nil
}

func (x *stepRun) spoolInput(into *spool.Spool) (err error) {
	if x.query != nil {
		return x.spoolQuery(x.query, into)
	}
	for _, exprs := range x.values {
		x.output = slices.Grow(x.output[:0], len(exprs))[:len(exprs)]
		for i, e := range exprs {
			if x.output[i] = pgtypes.Null; e != nil && !e.late {
				if x.output[i], err = x.evaluate(e, nil); err != nil {
					return err
				}
			}
		}
		if err := into.Add(x.output...); err != nil {
			return err
		}
	}
	return nil
}

func (x *stepRun) handle(input []pgtypes.Value) (err error) {
	copy(x.scope, input)
	var old *storedRow
	if x.rowID >= 0 && !input[x.rowID].IsNull() {
		if x.holder >= 0 {
			x.member = x.rules.member(x.table, pgtypes.OID(input[x.holder].Int()))
		}
		values := pick(input, x.old)
		if old, err = x.member.stored(x.run, input[x.rowID].Int(), values); err != nil {
			return err
		}
		copy(x.row, values)
	}
	a, err := x.chooseAction(old != nil)
	if err != nil {
		return err
	}
	written, err := x.perform(a, old)
	if x.position++; written == nil || err != nil {
		return err
	}
	x.count++
	copy(x.row, x.member.asRoot(written.values))
	x.scope[len(x.scope)-2], x.scope[len(x.scope)-1] = pgtypes.IntValue(int64(x.member.OID)), x.xmax()
	if x.viewChecks != nil {
		if err := x.enforce(x.viewChecks, x.scope); err != nil {
			return err
		}
	}
	switch {
	case x.returnsLate:
		return x.late.Add(x.scope...)
	case x.returning != nil:
		return x.addResult(x.scope)
	}
	return nil
}

// xmax is zero for a new row. A row that an INSERT has updated instead was locked first, by this transaction.
func (x *stepRun) xmax() pgtypes.Value {
	if session, has := x.frame.Session.(interface{ TransactionID(assign bool) int64 }); has && x.resolved {
		return pgtypes.IntValue(max(session.TransactionID(true)&math.MaxInt32, 1))
	}
	return pgtypes.IntValue(0)
}

func (x *stepRun) addResult(scope []pgtypes.Value) (err error) {
	if x.output, err = x.evaluateAll(x.output[:0], x.returning, scope); err != nil {
		return err
	}
	return x.returned.Add(x.output...)
}

func (x *stepRun) chooseAction(matched bool) (*action, error) {
	for _, a := range x.step.actions {
		if a.matched != matched {
			continue
		}
		if holds, err := x.holds(a.cond); holds || err != nil {
			return a, err
		}
	}
	return nil, nil
}

func (x *stepRun) holds(cond *expression) (bool, error) {
	if cond == nil {
		return true, nil
	}
	v, err := x.evaluate(cond, x.scope)
	return v.Bool(), err
}

// perform returns the row as written or deleted, or nil if nothing happened or load has it.
func (x *stepRun) perform(a *action, old *storedRow) (*storedRow, error) {
	switch {
	case a == nil || a.verb == plan.MergeNothing:
		return nil, nil
	case a.verb == plan.MergeInsert:
		return x.insertOrResolve(a)
	case x.table.Kind == catalog.View, !x.touched.has(x.member.table, old):
	case x.isMerge:
		return nil, pgerr.New(codes.CardinalityViolation, "MERGE command cannot affect row a second time").
			WithHint("Ensure that not more than one source row matches any one target row.")
	default:
		return nil, nil
	}
	if err := x.screenOld(a); err != nil {
		return nil, err
	}
	x.touched.add(x.member.table, old)
	if a.verb == plan.MergeDelete {
		return x.deleteFrom(x.member, old)
	}
	return x.assignAndUpdate(a, old)
}

// assign fills in the assigned columns of next.
func (x *stepRun) assign(a *action) (err error) {
	for _, set := range a.set {
		writtenAsDefault := x.values != nil && set.input >= 0 && x.values[x.position][set.input] == nil
		switch {
		case set.value == nil || writtenAsDefault:
			x.next[set.column], err = x.defaultOf(x.table, set.column)
		case x.values != nil && set.input >= 0 && x.values[x.position][set.input].late:
			x.next[set.column], err = x.evaluate(x.values[x.position][set.input], nil)
		default:
			x.next[set.column], err = x.evaluate(set.value, x.scope)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (x *stepRun) assignAndUpdate(a *action, old *storedRow) (written *storedRow, err error) {
	x.screen = screen{x, x.policies.updated}
	copy(x.next, x.member.asRoot(old.values))
	if err := x.assign(a); err != nil {
		return nil, err
	}
	from := x.member
	if x.member, written, err = x.updateIn(from, a.update, old, from.fromRoot(x.next, old.values)); err == nil && x.resolved && x.member != from {
		err = pgerr.New(codes.FeatureNotSupported, "invalid ON UPDATE specification").
			WithDetail("The result tuple would appear in a different partition than the original tuple.")
	}
	return written, err
}

func (x *stepRun) insertOrResolve(a *action) (written *storedRow, err error) {
	x.screen = screen{x, x.policies.inserted}
	if err := x.assign(a); err != nil {
		return nil, err
	}
	if x.member, err = x.route(x.table, x.next); err != nil {
		return nil, err
	}
	row := x.member.fromRoot(x.next, nil)
	if proceed, err := x.beforeInsert(x.member, row); !proceed || err != nil {
		return nil, err
	}
	switch {
	case x.onConflict != nil:
	case x.returning == nil && x.viewChecks == nil && !x.isMerge && !x.tx.Rehearsing():
		return nil, x.load.add(x.member, row)
	default:
		return x.insertInto(x.member, row)
	}
	existing, err := x.findConflict(row)
	switch x.resolved = existing != nil; {
	case err != nil:
	case existing != nil:
		written, err = x.resolve(existing, row)
	default:
		written, err = x.insertInto(x.member, row)
	}
	if written != nil {
		x.touched.add(x.member.table, written)
	}
	return written, err
}

func (x *stepRun) findConflict(row []pgtypes.Value) (existing *storedRow, err error) {
	arbiters, err := x.arbitersIn(x.member, x.onConflict)
	for i := 0; existing == nil && err == nil && i < len(arbiters); i++ {
		if lock := arbiters[i].lockOf(x.frame, row); lock.Index != 0 {
			err = x.tx.peers.Await(x.frame.Ctx, lock)
		}
		if err == nil {
			_, existing, err = arbiters[i].conflict(x.run, row, nil)
		}
	}
	return existing, err
}

func (x *stepRun) resolve(existing *storedRow, excluded []pgtypes.Value) (*storedRow, error) {
	a := x.onConflict.update
	if a == nil {
		return nil, nil
	}
	if x.touched.has(x.member.table, existing) {
		return nil, pgerr.New(codes.CardinalityViolation, "ON CONFLICT DO UPDATE command cannot affect row a second time").
			WithHint("Ensure that no rows proposed for insertion within the same command have duplicate constrained values.")
	}
	if err := x.lock(x.member.table, rowlock.OnRow(x.member.OID, existing.id, rowlock.NoKeyUpdate)); err != nil {
		return nil, err
	}
	x.overtaken.remove(x.member.table, existing) // It has only now been read.
	copy(x.scope[x.inputWidth:], slices.Concat(x.member.asRoot(existing.values), x.member.asRoot(excluded)))
	if holds, err := x.mayResolve(a); !holds || err != nil {
		return nil, err
	}
	return x.assignAndUpdate(a, existing)
}
