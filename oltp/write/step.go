package write

import (
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/pg/spool"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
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
	r.targets = append(r.targets, s.table.OID)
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

func (x *stepRun) handle(input []pgtypes.Value) error {
	copy(x.scope, input)
	var old *storedRow
	if x.rowID >= 0 && !input[x.rowID].IsNull() {
		old = &storedRow{input[x.rowID].Int(), pick(input, x.old)}
		copy(x.row, old.values)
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
	copy(x.row, written.values)
	switch {
	case x.returnsLate:
		return x.late.Add(x.scope...)
	case x.returning != nil:
		return x.addResult(x.scope)
	}
	return nil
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
	case x.table.Kind == catalog.View, !x.touched.has(x.table, old):
	case x.isMerge:
		return nil, pgerr.New(codes.CardinalityViolation, "MERGE command cannot affect row a second time").
			WithHint("Ensure that not more than one source row matches any one target row.")
	default:
		return nil, nil
	}
	x.touched.add(x.table, old)
	if a.verb == plan.MergeDelete {
		return x.delete(x.table, old)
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

func (x *stepRun) assignAndUpdate(a *action, old *storedRow) (*storedRow, error) {
	copy(x.next, old.values)
	if err := x.assign(a); err != nil {
		return nil, err
	}
	return x.update(a.update, old, x.next)
}

func (x *stepRun) insertOrResolve(a *action) (written *storedRow, err error) {
	if err := x.assign(a); err != nil {
		return nil, err
	}
	if proceed, err := x.beforeInsert(x.table, x.next); !proceed || err != nil {
		return nil, err
	}
	switch {
	case x.onConflict != nil:
	case x.returning == nil && !x.isMerge && !x.tx.Rehearsing():
		return nil, x.load.add(x.next)
	default:
		return x.insert(x.table, x.next)
	}
	existing, err := x.findConflict()
	switch {
	case err != nil:
	case existing != nil:
		written, err = x.resolve(existing)
	default:
		written, err = x.insert(x.table, x.next)
	}
	if written != nil {
		x.touched.add(x.table, written)
	}
	return written, err
}

func (x *stepRun) findConflict() (*storedRow, error) {
	for _, arbiter := range x.onConflict.arbiters {
		if _, existing, err := arbiter.conflict(x.run, x.next, nil); existing != nil || err != nil {
			return existing, err
		}
	}
	return nil, nil
}

func (x *stepRun) resolve(existing *storedRow) (*storedRow, error) {
	a := x.onConflict.update
	if a == nil {
		return nil, nil
	}
	if x.touched.has(x.table, existing) {
		return nil, pgerr.New(codes.CardinalityViolation, "ON CONFLICT DO UPDATE command cannot affect row a second time").
			WithHint("Ensure that no rows proposed for insertion within the same command have duplicate constrained values.")
	}
	x.overtaken.remove(x.table, existing) // It has only now been read.
	copy(x.scope[x.inputWidth:], slices.Concat(existing.values, x.next))
	if holds, err := x.holds(a.cond); !holds || err != nil {
		return nil, err
	}
	return x.assignAndUpdate(a, existing)
}
