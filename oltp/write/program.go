package write

import (
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/engine/sqlite/litequery"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// Program is a compiled statement that writes. It is valid for the catalog that it was bound against.
type Program struct {
	// steps are the data-modifying CTEs and, if there is no query, main.
	steps []*step
	main  *step
	query *litequery.Program
	// readsTargets is set if a query of the statement could see what the statement writes.
	readsTargets bool
	rehearses    bool
	// tracksRows is set if the statement could come to the same row twice.
	tracksRows    bool
	callsRoutines bool
}

// step is one INSERT, UPDATE, DELETE or MERGE. Its expressions read a scope: the input row, the table's row,
// for ON CONFLICT the excluded row, and last tableoid and xmax.
type step struct {
	cte   *plan.CTE
	table *table
	// tables are those whose rows it may change.
	tables []pgtypes.OID
	// The input is a query, or a VALUES list in which nil is DEFAULT.
	query  *litequery.Program
	values [][]*expression
	// inputWidth and scopeWidth count values. rowID and old locate the target row in the input.
	inputWidth, scopeWidth int
	// holder locates the OID of the table that has it, or is -1.
	rowID, holder int
	old           []int

	// operations are the kinds of write that it may do, in the order of their BEFORE STATEMENT triggers.
	operations []operation
	actions    []*action
	isMerge    bool
	onConflict *conflictAction
	returning  []*expression
	policies   policies
	viewChecks []policyCheck
	// returnsLate is set if RETURNING has a subquery, and so waits until the changes are hidden again.
	returnsLate bool
}

// action is what happens to an input row. A write other than MERGE has just one.
type action struct {
	matched bool
	cond    *expression
	verb    plan.MergeVerb
	set     []assignment
	update  *change
}

// assignment gives a column a value, or its default if value is nil.
type assignment struct {
	column int
	value  *expression
	// input is the position in the input row that value reads as it is, or -1.
	input int
}

type conflictAction struct {
	arbiters []*uniqueKey
	anyKey   bool
	// update is nil for DO NOTHING.
	update *action
}

// expression runs in Go, or in SQLite if it has a subquery.
type expression struct {
	program eval.Program
	query   *litequery.Program
	// late is set if it calls a volatile routine, which must see the rows that were written before its own.
	late bool
}

// Compile prepares a statement that is a write, or has data-modifying CTEs.
func (r *Rules) Compile(stmt *plan.Statement) (_ *Program, err error) {
	p := &Program{tracksRows: len(stmt.Writes) > 0, callsRoutines: stmt.CallsRoutines()}
	ctes := slices.DeleteFunc(slices.Clone(stmt.Writes), func(cte *plan.CTE) bool { return !cte.IsRead })
	if stmt.Write != nil {
		ctes = append(ctes, &plan.CTE{Write: stmt.Write})
	} else if p.query, err = litequery.Compile(stmt.Query, nil); err != nil {
		return nil, err
	}
	for _, cte := range slices.Backward(stmt.Writes) { // Postgres runs those that nothing reads last, and from the last back.
		if !cte.IsRead {
			ctes = append(ctes, cte)
		}
	}
	writers := map[pgtypes.OID]int{}
	for _, cte := range ctes {
		s, err := r.compileStep(cte)
		if err != nil {
			return nil, err
		}
		if p.steps = append(p.steps, s); cte.Write == stmt.Write {
			p.main = s
		}
		p.rehearses = p.rehearses || s.returnsLate
		p.tracksRows = p.tracksRows || canRepeatRows(cte.Write)
		for _, oid := range s.tables {
			writers[oid]++
		}
	}
	if p.main != nil && p.main.announces() && slices.ContainsFunc(p.steps[:slices.Index(p.steps, p.main)], (*step).announces) {
		// Postgres starts the outer write first, and then takes turns.
		return nil, pgerr.Unsupported("a write that reads the result of another, when both have BEFORE STATEMENT triggers,")
	}
	p.readsTargets = slices.ContainsFunc(stmt.Scans, func(scan *plan.Scan) bool {
		if scan.RowID != nil && !scan.Locked {
			return writers[scan.Relation.OID] > 1
		}
		return writers[scan.Relation.OID] > 0
	})
	p.rehearses = p.readsTargets && (p.rehearses || len(stmt.Writes) > 0)
	return p, nil
}

// announces reports whether the step has a BEFORE STATEMENT trigger.
func (s *step) announces() bool {
	return slices.ContainsFunc(s.operations, func(op operation) bool {
		return slices.ContainsFunc(op.table.triggers, func(t *trigger) bool {
			return t.Timing == catalog.Before && !t.ForEachRow && t.Fires != catalog.Disabled && slices.Contains(t.Events, op.event)
		})
	})
}

func canRepeatRows(w plan.Write) bool {
	if insert, is := w.(*plan.Insert); is {
		return insert.OnConflict != nil && insert.OnConflict.Set != nil
	}
	selection, isSelect := w.Common().Input.(*plan.Select)
	if !isSelect {
		return true
	}
	_, isScan := selection.From.(*plan.Scan)
	return !isScan
}

// Writable refuses a relation whose rows are not stored here.
func Writable(relation *catalog.Relation) error {
	switch {
	case relation.Followed:
		return pgerr.New(codes.ReadOnlySQLTransaction, `cannot change table "%s", which follows another database`, relation.Name).
			WithHint("Write to the source database instead.")
	case relation.Kind != catalog.Table || relation.StoredAs == "":
		return pgerr.Unsupported(`changing the rows of %s "%s"`, relation.Kind, relation.Name)
	}
	return nil
}

// Takes is Writable, but also lets a view through that has a trigger for that kind of write.
func Takes(relation *catalog.Relation, event catalog.Event) error {
	if relation.IsWrittenByTrigger(event) {
		return nil
	}
	return Writable(relation)
}

// stepCompiler keeps its first error.
type stepCompiler struct {
	*step
	with  []*plan.CTE
	scope []*plan.Column
	err   error
}

func (r *Rules) compileStep(cte *plan.CTE) (*step, error) {
	common := cte.Write.Common()
	if err := Writable(common.Table); err != nil && common.Table.Kind != catalog.View { // The binder has found the view's trigger.
		return nil, err
	}
	c := &stepCompiler{step: &step{cte: cte, table: r.table(common.Table.OID), rowID: -1, holder: -1}, with: common.With}
	for _, table := range r.binder.Catalog.Tree(common.Table) {
		c.tables = append(c.tables, table.OID)
	}
	c.input(common.Input)
	c.scope = slices.Concat(common.Input.Outputs(), common.Row)
	c.inputWidth = len(c.scope) - len(common.Row)
	switch w := cte.Write.(type) {
	case *plan.Insert:
		c.conflict(w.OnConflict)
		c.actions = []*action{c.action(plan.MergeAction{Verb: plan.MergeInsert, Set: w.Set})}
	case *plan.Update:
		c.target(w.Target)
		c.actions = []*action{c.action(plan.MergeAction{Matched: true, Verb: plan.MergeUpdate, Set: w.Set})}
	case *plan.Delete:
		c.target(w.Target)
		c.actions = []*action{{matched: true, verb: plan.MergeDelete}}
	case *plan.Merge:
		c.target(w.Target)
		c.isMerge = true
		for _, a := range w.Actions {
			c.actions = append(c.actions, c.action(a))
		}
	}
	c.scope = append(c.scope, common.TableOID, common.Xmax)
	for _, projection := range common.Returning {
		c.returning = append(c.returning, c.expression(projection.Expr))
		c.returnsLate = c.returnsLate || !eval.Evaluable(projection.Expr)
	}
	c.compilePolicies(common.Policies)
	c.viewChecks = c.checks(common.ViewChecks)
	c.scopeWidth = len(c.scope)
	c.listOperations()
	return c.step, c.err
}

func (s *step) listOperations() {
	actions := s.actions
	if s.onConflict != nil && s.onConflict.update != nil {
		actions = append(slices.Clip(actions), s.onConflict.update)
	}
	for verb, event := range []catalog.Event{plan.MergeInsert: catalog.Insert, plan.MergeUpdate: catalog.Update, plan.MergeDelete: catalog.Delete} {
		op, used := operation{table: s.table, event: event}, false
		for _, a := range actions {
			if used = used || a.verb == plan.MergeVerb(verb); a.update != nil {
				op.assigned = append(op.assigned, a.update.assigned...)
			}
		}
		if used && event != "" {
			s.operations = append(s.operations, op)
		}
	}
	for _, a := range actions {
		if a.update != nil && s.isMerge { // Triggers see the columns of all the actions as assigned.
			a.update.assigned = s.operations[0].assigned
		}
	}
}

func (c *stepCompiler) input(query plan.Query) {
	values, isValues := query.(*plan.Values)
	if !isValues {
		c.query, c.err = litequery.Compile(query, nil)
		return
	}
	for _, row := range values.Rows {
		exprs := make([]*expression, len(row))
		for i, e := range row {
			exprs[i] = c.expression(e)
		}
		c.values = append(c.values, exprs)
	}
}

func (c *stepCompiler) target(target plan.Target) {
	c.rowID, c.holder = slices.Index(c.scope, target.RowID), slices.Index(c.scope, target.Holder)
	for _, column := range target.Old {
		c.old = append(c.old, slices.Index(c.scope, column))
	}
}

func (c *stepCompiler) conflict(clause *plan.OnConflict) {
	if clause == nil {
		return
	}
	c.onConflict, c.scope = &conflictAction{anyKey: clause.AnyKey}, append(c.scope, clause.Excluded...)
	for _, index := range clause.Arbiters {
		c.onConflict.arbiters = append(c.onConflict.arbiters, c.table.uniqueKeyOf(index))
	}
	if clause.Set != nil {
		c.onConflict.update = c.action(plan.MergeAction{Cond: clause.Where, Verb: plan.MergeUpdate, Set: clause.Set})
	}
}

// action lists assignments in the order of the columns, which is the order in which Postgres computes them.
func (c *stepCompiler) action(a plan.MergeAction) *action {
	compiled := &action{matched: a.Matched, cond: c.expression(a.Cond), verb: a.Verb}
	var assigned []int
	for at := range c.table.Columns {
		given := slices.IndexFunc(a.Set, func(set plan.Assignment) bool { return set.Index == at })
		if given < 0 && a.Verb != plan.MergeInsert {
			continue
		}
		set := assignment{column: at, input: -1}
		if given >= 0 {
			set.value = c.expression(a.Set[given].Value)
			if column, is := a.Set[given].Value.(*plan.Column); is {
				set.input = slices.Index(c.scope[:c.inputWidth], column)
			}
		}
		compiled.set, assigned = append(compiled.set, set), append(assigned, at)
	}
	if a.Verb == plan.MergeUpdate {
		compiled.update = c.table.newUpdate(assigned)
	}
	return compiled
}

func (c *stepCompiler) expression(e plan.Expr) *expression {
	if e == nil || c.err != nil {
		return nil
	}
	compiled := &expression{}
	if eval.Evaluable(e) {
		compiled.program, c.err = eval.Compile(e, c.scope)
		compiled.late = plan.CallsVolatileRoutine(e)
		return compiled
	}
	var query plan.Query = &plan.Select{Targets: []plan.Projection{{Expr: e, Column: &plan.Column{ID: firstColumnID, T: e.Type()}}}}
	if len(c.with) > 0 {
		query = &plan.With{CTEs: c.with, Body: query}
	}
	compiled.query, c.err = litequery.Compile(query, c.scope)
	return compiled
}
