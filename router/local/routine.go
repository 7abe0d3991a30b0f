package local

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/bind"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
	"github.com/yoda-proxy/yoda/internal/sql/routine"
	"github.com/yoda-proxy/yoda/router"
	"github.com/yoda-proxy/yoda/router/policy"
	"github.com/yoda-proxy/yoda/wire"
)

// This file is the session as its routines see it, and as their callers do.

var (
	_ routine.Host         = (*session)(nil)
	_ routine.Firer        = (*session)(nil)
	_ pgfunc.RoutineCaller = (*session)(nil)
)

func (s *session) Binder() bind.Context       { return s.binder() }
func (s *session) HasCursor(name string) bool { return s.portals[name] != nil }
func (s *session) TriggerDepth() int          { return s.routines.TriggerDepth() }

// Frame implements routine.Host. A loop asks for one for each expression, so the environment is kept while it holds.
func (s *session) Frame(ctx context.Context, params []pgtypes.Value) eval.Frame {
	scope := s.currentScope()
	if env := scope.env; env == nil || env.TransactionStart != s.tx.start || env.StatementStart != s.statementStart {
		scope.env = s.env()
	}
	return eval.Frame{Ctx: ctx, Env: scope.env, Session: s, Params: params}
}

func (s *session) CallRoutine(proc *pgsig.Proc, call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
	if err := s.checkCall(proc); err != nil {
		return pgtypes.Null, err
	}
	return s.routines.Call(proc, call, args)
}

func (s *session) CallRoutineForRows(proc *pgsig.Proc, call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Rows, error) {
	if err := s.checkCall(proc); err != nil {
		return nil, err
	}
	return s.routines.CallForRows(proc, call, args)
}

func (s *session) Fire(ctx context.Context, firing *routine.Firing) ([]pgtypes.Value, error) {
	return s.routines.Fire(ctx, firing)
}

// allowCommit lets the client's own CALL or DO end transactions, unless it is in a block.
func (s *session) allowCommit() (forbid func()) {
	if s.routines.Running() {
		return func() {}
	}
	s.routines.AllowCommit(!s.inBlock())
	return func() { s.routines.AllowCommit(false) }
}

func (s *session) do(frame *eval.Frame, node *pg.DoStmt) error {
	defer s.allowCommit()()
	return s.routines.Do(frame.Ctx, node)
}

// call runs CALL, which has been bound as the query for its procedure's result.
func (s *session) call(frame *eval.Frame, p *prepared) (outcome, error) {
	if err := s.refresh(p); err != nil {
		return outcome{}, err
	}
	defer s.allowCommit()()
	call, result := p.binding.tree.Query.(*plan.Select).Targets[0].Expr, outcome{tag: wire.Tag{Command: "CALL"}, columns: p.binding.columns}
	v, err := eval.Value(frame, call)
	if err != nil || result.columns == nil {
		return result, err
	}
	row, err := pgtypes.UnpackRecord(call.Type(), v)
	result.rows = pgtypes.RowsOf(row)
	return result, err
}

// callColumns are those of a CALL: the procedure's outputs, or nil.
func callColumns(tree *plan.Statement) (columns []wire.Column) {
	if def := tree.Outputs()[0].T.Def; def != nil {
		for _, field := range def.Fields {
			columns = append(columns, wire.Column{Name: field.Name, Type: field.Type})
		}
	}
	return columns
}

// inlined returns a read with its SQL functions written out, if that leaves no call. The mirror can then answer it.
func inlined(binder bind.Context, stmt *statement, tree *plan.Statement) *plan.Statement {
	profile := policy.Analyze(tree)
	if !profile.NeedsMirror() && (profile.Writes || len(profile.Tables) == 0 || stmt.variables != nil) {
		return tree
	}
	binder.Inline = true
	// A privilege that a body lacks is missed only if it is called.
	if expanded, err := binder.Statement(stmt.Inner(stmt.query), tree.Params); err == nil && !expanded.CallsRoutines() && (expanded.Denied == nil || profile.NeedsMirror()) {
		return expanded
	}
	return tree
}

// nested is a statement of a routine.
type nested struct {
	session *session
	*prepared
	// fields are the columns of the last run.
	columns []wire.Column
	fields  []pgtypes.Field
}

// Prepare implements routine.Host.
func (s *session) Prepare(parsed *parse.Statement, variables *bind.Variables, stable bool) (routine.Statement, error) {
	switch node := parsed.Node; {
	case node.GetTransactionStmt() != nil:
		return nil, pgerr.New(codes.FeatureNotSupported, "unsupported transaction command in a function")
	case node.GetCopyStmt() != nil && node.GetCopyStmt().Filename == "":
		return nil, pgerr.New(codes.FeatureNotSupported, "cannot COPY to/from client in a function")
	case node.GetExplainStmt() != nil: // A routine would look in it for Postgres's words and figures.
		return nil, pgerr.Unsupported("EXPLAIN in a routine")
	}
	stmt := newStatement(parsed, parsed.Text)
	stmt.variables, stmt.stable = variables, stable
	p, err := s.prepare(stmt, nil)
	return &nested{session: s, prepared: p}, err
}

func (n *nested) Tree() (*plan.Statement, error) {
	if n.binding == nil {
		return nil, nil
	}
	err := n.session.refresh(n.prepared)
	return n.binding.tree, err
}

func (n *nested) Run(ctx context.Context, params []pgtypes.Value) (routine.Result, error) {
	if err := n.session.checkConfinement(n.prepared); err != nil {
		return routine.Result{}, err
	}
	result, err := n.session.execute(n.session.frame(ctx, params), n.prepared)
	if err != nil {
		return routine.Result{}, err
	}
	if !slices.Equal(result.columns, n.columns) {
		n.columns, n.fields = result.columns, nil
		for _, column := range result.columns {
			n.fields = append(n.fields, pgtypes.Field{Name: column.Name, Type: column.Type})
		}
	}
	count := result.tag.Rows
	// MOVE and CREATE TABLE AS have their counts in their tags.
	if at := strings.LastIndexByte(result.tag.Command, ' '); at >= 0 && !result.tag.Counted {
		count, _ = strconv.ParseInt(result.tag.Command[at+1:], 10, 64)
	}
	return routine.Result{Rows: result.rows, Columns: n.fields, Count: count}, nil
}

// subtransactionName is one that no client can give a savepoint.
const subtransactionName = "\x00"

// Subtransaction implements routine.Host.
func (s *session) Subtransaction(work func() error) (failure, err error) {
	if err := s.pushLevel(subtransactionName); err != nil {
		return nil, err
	}
	depth := len(s.tx.levels) - 1
	if failure = work(); failure != nil {
		s.undoTo(depth)
		if err := s.store.RollbackTo(subtransactionName); err != nil {
			s.tx.levels = s.tx.levels[:depth]
			return nil, failure
		}
	}
	return failure, s.releaseLevel(depth)
}

// EndTransaction implements routine.Host.
func (s *session) EndTransaction(commit, chain bool) error {
	mode := s.settings.Mode()
	var err error
	if commit {
		s.routines.AllowCommit(false) // Deferred triggers run now.
		err = s.commit()
		s.routines.AllowCommit(true)
	} else {
		s.store.DetachResults()
		s.rollback()
	}
	s.begin()
	if s.tx.start = pgtypes.TimestampOf(time.Now()); chain {
		s.tx.levels[0].settings = s.settings.Chain(mode)
	}
	return err
}

// fireDeferred runs the triggers that have waited for the commit, where a cancel request reaches them.
func (s *session) fireDeferred() error {
	if !s.store.HasDeferredTriggers() {
		return nil
	}
	p := s.running.Load()
	if p == nil {
		p = s.newPortal(&prepared{statement: &statement{Statement: &parse.Statement{Text: "COMMIT"}}}, nil)
		defer p.close()
		s.running.Store(p)
		defer s.running.Store(nil)
	}
	s.useStore(true)
	return router.WhyCanceled(p.ctx, s.store.CheckDeferred(s.frame(p.ctx, nil)))
}

// StartAggregate implements pgfunc.RoutineCaller.
func (s *session) StartAggregate(proc *pgsig.Proc, call *pgfunc.Call) (pgfunc.Accumulator, error) {
	return s.routines.Aggregate(proc, call)
}
