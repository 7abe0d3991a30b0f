package write

import (
	"context"
	"slices"

	"github.com/yoda-proxy/yoda/internal/engine/sqlite"
	"github.com/yoda-proxy/yoda/internal/engine/sqlite/litequery"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/pg/spool"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// run is one execution of a statement.
type run struct {
	tx    *Tx
	frame *eval.Frame
	// rules and replica are as when it began, whatever its routines do.
	rules   *Rules
	replica bool
	// outer is the statement whose routine or trigger has started it, or nil.
	outer *run
	ctes  map[*plan.CTE]func() pgtypes.Rows
	// actions, checks and after queue the events for the statement's end.
	actions, checks, after spool.Spool
	effects                []*effect
	targets                []pgtypes.OID
	knownParents           map[knownParent]bool
	// touched are the rows that it has written itself, and overtaken those that statements inside it have.
	touched, overtaken rowSet
	rehearsal          rehearsal
	// callsRoutines is set if they could look at its rows before it ends.
	callsRoutines bool
	screen        screen
	// acting is set during a foreign key's action.
	acting bool
	// wrote is set while SQLite shows changes of this statement, which its queries might see if readsTargets.
	wrote, readsTargets bool
	bypassing           bool
	args                []sqlite.Value
}

func (r *run) close() {
	r.bypassTriggers(false)
	r.actions.Close()
	r.checks.Close()
	r.after.Close()
	r.rehearsal.log.Close()
	for _, effect := range r.effects {
		effect.old.Close()
		effect.new.Close()
	}
	r.tx.running = r.outer
}

// Run executes a statement. count is the number of rows that its main write handled.
// rows is nil if the statement has no result, and does not depend on the connection.
func (tx *Tx) Run(frame *eval.Frame, p *Program) (count int64, rows pgtypes.Rows, err error) {
	r := tx.start(frame)
	defer r.close()
	r.readsTargets, r.callsRoutines = p.readsTargets, p.callsRoutines
	if p.tracksRows {
		r.touched = rowSet{}
	}
	result := &spool.Spool{}
	defer func() {
		if err != nil {
			result.Close()
		}
	}()
	for _, s := range p.steps {
		returned := result
		if s != p.main {
			returned = r.newCTE(s.cte)
			defer returned.Close()
		}
		handled, err := r.runStep(s, p.rehearses, returned)
		if err != nil {
			return 0, nil, err
		}
		if s == p.main {
			count = handled
		}
	}
	if p.query != nil {
		if err = r.spoolQuery(p.query, result); err != nil {
			return 0, nil, err
		}
	}
	if p.rehearses {
		if err = r.replay(); err != nil {
			return 0, nil, err
		}
	}
	if err = r.finish(); err != nil || p.main != nil && p.main.returning == nil {
		return count, nil, err
	}
	return count, result.Consume(), nil
}

// newCTE returns the spool from which later queries will read a data-modifying CTE.
func (r *run) newCTE(cte *plan.CTE) *spool.Spool {
	if r.ctes == nil {
		r.ctes = map[*plan.CTE]func() pgtypes.Rows{}
	}
	rows := &spool.Spool{}
	r.ctes[cte] = func() pgtypes.Rows { return rows.Read() }
	return rows
}

func (r *run) spoolQuery(query *litequery.Program, into *spool.Spool) error {
	rows, err := r.tx.runner.Query(r.frame, query, nil, r.ctes)
	if err != nil {
		return err
	}
	return r.each(rows, func(row []pgtypes.Value) error { return into.Add(row...) })
}

// each visits a stream's rows until the statement is cancelled, and closes it.
func (r *run) each(rows pgtypes.Rows, visit func(row []pgtypes.Value) error) error {
	defer rows.Close()
	for r.frame.Ctx.Err() == nil {
		row, err := rows.Next()
		if row == nil || err != nil {
			return err
		}
		if err := visit(row); err != nil {
			return err
		}
	}
	return context.Cause(r.frame.Ctx)
}

func (r *run) evaluate(e *expression, scope []pgtypes.Value) (pgtypes.Value, error) {
	if e.program != nil {
		return e.program(r.frame, scope)
	}
	if r.wrote && r.readsTargets {
		return pgtypes.Null, pgerr.Unsupported("a subquery in ON CONFLICT or a MERGE action, when the statement reads a table that it has already changed,")
	}
	rows, err := r.tx.runner.Query(r.frame, e.query, scope, r.ctes)
	if err != nil {
		return pgtypes.Null, err
	}
	defer rows.Close()
	row, err := rows.Next()
	if err != nil {
		return pgtypes.Null, err
	}
	return row[0], nil
}

// evaluateAll appends the values of exprs to row, with NULL for a nil one.
func (r *run) evaluateAll(row []pgtypes.Value, exprs []*expression, scope []pgtypes.Value) ([]pgtypes.Value, error) {
	row = slices.Grow(row, len(exprs))
	for _, e := range exprs {
		if e == nil {
			row = append(row, pgtypes.Null)
			continue
		}
		v, err := r.evaluate(e, scope)
		if err != nil {
			return nil, err
		}
		row = append(row, v)
	}
	return row, nil
}

// CopyIn inserts rows that hold values for the columns at those positions, and closes the stream.
func (tx *Tx) CopyIn(frame *eval.Frame, relation *catalog.Relation, columns []int, rows pgtypes.Rows) (count int64, err error) {
	defer rows.Close()
	if err := Takes(relation, catalog.Insert); err != nil {
		return 0, err
	}
	r, t := tx.start(frame), tx.rules.table(relation.OID)
	defer r.close()
	omitted := t.positions(func(at int) bool { return !slices.Contains(columns, at) })
	row, load := make([]pgtypes.Value, len(t.Columns)), &loader{run: r, table: t, copying: true}
	validations := make([]eval.Program, len(columns))
	for i, at := range columns {
		validations[i] = tx.rules.validation(t.Columns[at].Type)
	}
	add := func(given []pgtypes.Value) (err error) {
		for i, at := range columns {
			if row[at] = given[i]; validations[i] == nil {
				continue
			}
			if _, err := validations[i](frame, given[i:i+1]); err != nil {
				return err
			}
		}
		for _, at := range omitted {
			if row[at], err = r.defaultOf(t, at); err != nil {
				return err
			}
		}
		m, err := r.route(t, row)
		if err != nil {
			return err
		}
		own := m.fromRoot(row, nil)
		if proceed, err := r.beforeInsert(m, own); !proceed || err != nil {
			return err
		}
		return load.add(m, own)
	}
	err = r.withStatementTriggers([]operation{{table: t, event: catalog.Insert}}, func() error { return load.finish(r.each(rows, add)) })
	if err != nil {
		return 0, err
	}
	return load.count, r.finish()
}
