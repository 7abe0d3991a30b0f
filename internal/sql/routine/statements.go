package routine

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/bind"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
	"github.com/yoda-proxy/yoda/internal/sql/plpgsql"
)

// This file runs the statements of PL/pgSQL that hand SQL to the session.

// dynamic is the text of an EXECUTE, parsed, with the values of its USING.
type dynamic struct {
	statements []*parse.Statement
	variables  *bind.Variables
	params     []pgtypes.Value
}

func (a *activation) parseDynamic(source *plpgsql.Source) (d dynamic, err error) {
	text, isNull, err := a.printed(source.Dynamic)
	if err != nil {
		return d, err
	} else if isNull {
		return d, pgerr.New(codes.NullValueNotAllowed, "query string argument of EXECUTE is null")
	}
	var values []plan.Expr
	for i, sql := range source.Using {
		argument, err := a.evaluate(sql)
		if err != nil {
			return d, err
		}
		d.params, values = append(d.params, argument.packed()), append(values, &plan.Param{Index: i, T: argument.t})
	}
	if err := a.m.checkLiterals(text); err != nil {
		return d, err
	}
	if d.statements, err = parse.Script(text); err != nil {
		return d, err
	}
	d.variables = a.noVariables()
	for _, stmt := range d.statements {
		parse.Walk(stmt.Node, func(node *pg.Node) {
			if ref := node.GetParamRef(); ref != nil && ref.Number >= 1 && int(ref.Number) <= len(values) {
				d.variables.Params[ref] = bind.Variable{Value: values[ref.Number-1]}
			}
		})
	}
	return d, nil
}

var (
	errTooManyRows     = pgerr.New(codes.TooManyRows, "query returned more than one row").WithHint("Make sure the query returns a single row, or use LIMIT 1.")
	errSeveralQueries  = pgerr.New(codes.InvalidCursorDefinition, "cannot open multi-query plan as cursor")
	errNoRowsForCursor = pgerr.New(codes.InvalidCursorDefinition, "cannot open a query that returns no rows as cursor")
)

// startRows starts a statement that must return rows, and else fails with noRows.
func (a *activation) startRows(source *plpgsql.Source, noRows error) (s started, err error) {
	defer a.m.forbidCommit()()
	if source.Query != nil {
		s, err = a.start(source.Query)
	} else if d, parseErr := a.parseDynamic(source); parseErr != nil {
		return s, parseErr
	} else if len(d.statements) != 1 {
		return s, errSeveralQueries
	} else {
		s, err = a.startOnce(d.statements[0], d.variables, d.params)
	}
	if err == nil && s.Rows == nil {
		err = noRows
	}
	return s, err
}

// startDynamic runs all but the last statement of an EXECUTE to their ends.
func (a *activation) startDynamic(source *plpgsql.Source) (s started, err error) {
	defer a.m.forbidCommit()()
	d, err := a.parseDynamic(source)
	for _, stmt := range d.statements {
		if _, _, err = a.take(s, 0); err != nil {
			break
		}
		if stmt.Node.GetSelectStmt().GetIntoClause() != nil {
			return s, pgerr.New(codes.FeatureNotSupported, "EXECUTE of SELECT ... INTO is not implemented").
				WithHint("You might want to use EXECUTE ... INTO or EXECUTE CREATE TABLE ... AS instead.")
		}
		if s, err = a.startOnce(stmt, d.variables, d.params); err != nil {
			break
		}
	}
	return s, err
}

func isWrite(node *pg.Node) bool {
	return node.GetInsertStmt() != nil || node.GetUpdateStmt() != nil || node.GetDeleteStmt() != nil || node.GetMergeStmt() != nil
}

func (a *activation) setFound(found bool) { a.values[a.code.Found.Slot].v = pgtypes.BoolValue(found) }

func (a *activation) runStatement(run *plpgsql.Run) (err error) {
	var s started
	switch {
	case run.Dynamic != nil:
		s, err = a.startDynamic(&run.Source)
	case run.Query.Statement.Node.GetCallStmt() != nil:
		return a.callProcedure(run.Query)
	default:
		s, err = a.start(run.Query)
	}
	if err != nil {
		return inStatement(err, run.Query)
	}
	static, writes := run.Dynamic == nil, isWrite(s.node)
	var limit int64
	if run.Into != nil && static && !writes {
		if limit = 1; run.Strict || a.minds(tooManyRows) {
			limit = 2
		}
	}
	row, count, err := a.take(s, limit)
	if err != nil {
		return inStatement(err, run.Query)
	}
	if a.rowCount = count; static && (writes || s.node.GetSelectStmt() != nil) {
		a.setFound(count > 0)
	}
	switch {
	case run.Into == nil && s.Rows != nil && static && !run.Perform:
		failure := pgerr.New(codes.Syntax, "query has no destination for result data")
		if !writes {
			failure = failure.WithHint("If you want to discard the results of a SELECT, use PERFORM instead.")
		}
		return failure
	case run.Into == nil:
		return nil
	case s.Rows == nil:
		return pgerr.New(codes.Syntax, "INTO used with a command that cannot return data")
	case count == 0 && run.Strict:
		return pgerr.New(codes.NoDataFound, "query returned no rows")
	case count > 1 && (run.Strict || static && writes):
		return errTooManyRows
	case count > 1 && static:
		if err := a.extraCheck(tooManyRows, errTooManyRows); err != nil {
			return err
		}
	}
	return a.assignRow(run.Into, s.shape, row)
}

// inStatement starts the context of an error that a statement has raised by itself. sql may be nil.
func inStatement(err error, sql *plpgsql.SQL) error {
	failure := pgerr.From(err).Unplaced()
	if sql != nil && failure.Where == "" {
		failure.Where = `SQL statement "` + sql.Text + `"`
	}
	return failure
}

// callProcedure runs CALL, and gives the outputs to the variables that were passed for them.
func (a *activation) callProcedure(sql *plpgsql.SQL) error {
	q, err := a.prepare(sql)
	if err != nil {
		return err
	}
	targets, err := a.outputTargets(q)
	if err != nil {
		return err
	}
	s, err := q.start(a.ctx, sql.Statement.Node, a.arguments(q.references))
	if err != nil {
		return err
	}
	row, _, err := a.take(s, 0)
	for i := 0; err == nil && i < len(targets); i++ {
		var d datum
		if d, err = unpacked(s.Columns[i].Type, row[i]); err == nil {
			err = a.assign(targets[i], nil, d)
		}
	}
	return err
}

func (a *activation) outputTargets(q *query) (targets []plpgsql.Target, err error) {
	tree, err := q.statement.Tree()
	if err != nil {
		return nil, err
	}
	call := tree.Query.(*plan.Select).Targets[0].Expr.(*plan.Call)
	procedure, err := a.m.find(call.Proc.OID, call.Proc.Name)
	if err != nil {
		return nil, err
	}
	var passed []plpgsql.Target
	for _, ref := range q.references {
		passed = append(passed, slices.Repeat([]plpgsql.Target{ref.Target}, ref.width)...)
	}
	for i, p := range procedure.Definition.Parameters {
		if !p.IsOutput() {
			continue
		}
		argument := call.Args[i]
		if cast, is := argument.(*plan.Cast); is && !cast.Explicit {
			argument = cast.Arg
		}
		param, is := argument.(*plan.Param)
		if !is {
			return nil, pgerr.New(codes.Syntax, `procedure parameter "%s" is an output parameter but corresponding argument is not writable`, cmp.Or(p.Name, strconv.Itoa(i+1)))
		}
		if targets = append(targets, passed[param.Index]); passed[param.Index].Constant {
			return nil, pgerr.New(codes.ErrorInAssignment, `variable "%s" is declared CONSTANT`, passed[param.Index].Name)
		}
	}
	return targets, nil
}

func (a *activation) endTransaction(end *plpgsql.EndTransaction) error {
	switch {
	case !a.m.mayCommit:
		return pgerr.New(codes.InvalidTransactionTermination, "invalid transaction termination")
	case a.m.subtransactions > 0 && end.Commit:
		return pgerr.New(codes.InvalidTransactionTermination, "cannot commit while a subtransaction is active")
	case a.m.subtransactions > 0:
		return pgerr.New(codes.InvalidTransactionTermination, "cannot roll back while a subtransaction is active")
	}
	return a.m.host.EndTransaction(end.Commit, end.Chain)
}
