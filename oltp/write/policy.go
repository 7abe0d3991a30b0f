package write

import (
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc/seqfn"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/bind"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// policies are a step's plan.WritePolicies, compiled. The zero value lets every row through.
type policies struct {
	inserted, updated, replaced, deleted []policyCheck
	replacedFirst                        bool
}

type policyCheck struct {
	test      *expression
	violation error
	// reads are the tables of its subqueries.
	reads []pgtypes.OID
}

func (c *stepCompiler) compilePolicies(p *plan.WritePolicies) {
	if p != nil {
		c.policies = policies{c.checks(p.Inserted), c.checks(p.Updated), c.checks(p.Replaced), c.checks(p.Deleted), p.ReplacedFirst}
	}
}

func (c *stepCompiler) checks(checks []plan.PolicyCheck) (compiled []policyCheck) {
	for _, check := range checks {
		own := policyCheck{test: c.expression(check.Test), violation: check.Violation}
		for _, scan := range plan.Scans(&plan.Select{Where: check.Test}) {
			own.reads = append(own.reads, scan.Relation.OID)
		}
		compiled = append(compiled, own)
	}
	return compiled
}

// screen is what row security asks of the new row that a step is writing.
type screen struct {
	step   *stepRun
	checks []policyCheck
}

// screenNew tests a new row of t, after its BEFORE triggers and before its constraints. Foreign keys' actions are not restricted.
func (r *run) screenNew(t *table, row []pgtypes.Value) error {
	if r.screen.checks == nil || r.acting {
		return nil
	}
	x := r.screen.step
	scope := slices.Clone(x.scope)
	copy(scope[x.inputWidth:], r.rules.member(x.table, t.OID).asRoot(row))
	return r.enforce(r.screen.checks, scope)
}

// screenOld tests the existing row that an action of MERGE has come to.
func (x *stepRun) screenOld(a *action) error {
	if a.verb == plan.MergeDelete {
		return x.enforce(x.policies.deleted, x.scope)
	}
	return x.enforce(x.policies.replaced, x.scope)
}

// mayResolve tests the condition of ON CONFLICT DO UPDATE, and the policies for the row that it would replace.
func (x *stepRun) mayResolve(a *action) (bool, error) {
	if x.policies.replacedFirst {
		if err := x.screenOld(a); err != nil {
			return false, err
		}
	}
	if holds, err := x.holds(a.cond); !holds || err != nil || x.policies.replacedFirst {
		return holds, err
	}
	return true, x.screenOld(a)
}

func (r *run) enforce(checks []policyCheck, scope []pgtypes.Value) error {
	defer func(was bool) { r.readsTargets = was }(r.readsTargets)
	r.readsTargets = false // Each check is judged by its own tables.
	for _, check := range checks {
		if r.wrote && slices.ContainsFunc(check.reads, func(table pgtypes.OID) bool { return slices.Contains(r.targets, table) }) {
			return pgerr.Unsupported("writing several rows under a policy or a CHECK OPTION whose subquery reads a table that the statement changes").
				WithHint("Write one row at a time, or move the subquery into a STABLE function.")
		}
		if passed, err := r.evaluate(check.test, scope); err != nil {
			return err
		} else if !passed.Bool() {
			return check.violation
		}
	}
	return nil
}

// Actor is a frame's session that has roles.
type Actor interface {
	// ActAs makes a role the current user, until restore.
	ActAs(role pgtypes.OID) (restore func())
}

// actAsOwner is for a foreign key's action, whose BEFORE triggers, defaults and checks run as the owner of the table that it changes.
func (r *run) actAsOwner(t *table) (restore func()) {
	if actor, is := r.frame.Session.(Actor); is && (t.triggers != nil || t.callsRoutines) {
		return actor.ActAs(r.rules.binder.Catalog.Protection(t.OID).Owner)
	}
	return func() {}
}

// identity compiles the default of an identity column, which takes no privilege on its sequence.
func (r *Rules) identity(t *table, column *catalog.Column) eval.Program {
	e, columns, err := r.bind(column.Filler(), t.Relation, column.Type, bind.Default)
	if err != nil {
		return failing(err)
	}
	var unchecked func(plan.Expr) plan.Expr
	unchecked = func(e plan.Expr) plan.Expr {
		if call, is := e.(*plan.Call); is && call.Proc.Name == "nextval" {
			return &plan.Call{Proc: seqfn.NextIdentity, Args: call.Args, T: call.T}
		}
		return plan.Map(e, unchecked)
	}
	return compileOrFail(unchecked(e), columns)
}
