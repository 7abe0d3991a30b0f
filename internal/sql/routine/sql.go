package routine

import (
	"cmp"
	"strconv"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/bind"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
	"github.com/yoda-proxy/yoda/internal/sql/plpgsql"
)

// This file has the routines whose language is SQL.

func compileSQL(f *catalog.Routine, signature plpgsql.Signature) (*plpgsql.Function, error) {
	statements, err := parse.RoutineBody(f.Body, f.Resolved)
	if err != nil {
		return nil, pgerr.From(err).Unplaced()
	}
	scope, variables := plpgsql.ParameterScope(signature.Name, signature.Parameters)
	code := &plpgsql.Function{Variables: variables, Body: &plpgsql.Block{}, Conflict: new(bind.UseColumn), Queries: len(statements)}
	for i, stmt := range statements {
		run := &plpgsql.Run{Source: plpgsql.Source{Query: &plpgsql.SQL{ID: i, Text: stmt.Text, Statement: stmt, Scope: scope}}}
		code.Body.Body = append(code.Body.Body, plpgsql.Statement{Action: run})
	}
	return code, nil
}

func (a *activation) checkSQL(binder bind.Context) (trees []*plan.Statement, err error) {
	var columns []pgtypes.Field
	for _, statement := range a.code.Body.Body {
		sql := statement.Action.(*plpgsql.Run).Query
		node := sql.Statement.Node
		if columns = nil; !isWrite(node) && node.GetCallStmt() == nil && (node.GetSelectStmt() == nil || node.GetSelectStmt().IntoClause != nil) {
			continue
		}
		binder.Variables = a.variables(referencesIn(sql))
		tree, err := binder.Statement(sql.Statement, nil)
		if err != nil {
			return nil, pgerr.From(err).Unplaced()
		}
		if trees = append(trees, tree); node.GetCallStmt() != nil {
			continue
		}
		for _, output := range tree.Outputs() {
			columns = append(columns, pgtypes.Field{Name: output.Name, Type: output.T})
		}
	}
	if a.returns.OID != pgtypes.VoidOID {
		_, err = a.matchResult(columns)
	}
	return trees, err
}

// matchResult checks the columns of the last statement. whole is set if its one column is the result, and not a field of that.
func (a *activation) matchResult(columns []pgtypes.Field) (whole bool, err error) {
	mismatch := func(detail string, args ...any) (bool, error) {
		return false, pgerr.New(codes.InvalidFunctionDefinition, "return type mismatch in function declared to return %s", a.returns).WithDetail(detail, args...)
	}
	switch {
	case columns == nil:
		return mismatch("Function's final statement must be SELECT or INSERT/UPDATE/DELETE RETURNING.")
	case !isRecord(a.returns) && len(columns) != 1:
		return mismatch("Final statement must return exactly one column.")
	case !isRecord(a.returns) && !bind.CanAssign(columns[0].Type, a.returns):
		return mismatch("Actual return type is %s.", columns[0].Type)
	case !isRecord(a.returns), a.returns.Def == nil:
		return true, nil
	case len(columns) == 1 && isRecord(columns[0].Type) && a.Kind != pgsig.Procedure && (len(a.returns.Def.Fields) != 1 || !isRecord(a.returns.Def.Fields[0].Type)):
		if def := columns[0].Type.Def; def != nil && len(def.Fields) != len(a.returns.Def.Fields) || def != nil && def.RowType != 0 && a.returns.Def.RowType != 0 && def.RowType != a.returns.Def.RowType {
			return mismatch("Final statement returns %s instead of %s at column 1.", columns[0].Type, a.returns)
		}
		return true, nil
	}
	for i, field := range a.returns.Def.Fields {
		if i == len(columns) {
			return mismatch("Final statement returns too few columns.")
		} else if !bind.CanAssign(columns[i].Type, field.Type) {
			return mismatch("Final statement returns %s instead of %s at column %d.", columns[i].Type, field.Type, i+1)
		}
	}
	if len(columns) > len(a.returns.Def.Fields) {
		return mismatch("Final statement returns too many columns.")
	}
	return false, nil
}

func (a *activation) runSQL() error {
	var last started
	for i, statement := range a.code.Body.Body {
		if _, _, err := a.take(last, 0); err != nil {
			return err
		}
		a.step = "statement " + strconv.Itoa(i+1)
		var err error
		if last, err = a.start(statement.Action.(*plpgsql.Run).Query); err != nil {
			return err
		}
	}
	if a.result.t = a.returns; a.returns.OID == pgtypes.VoidOID && (len(last.Columns) != 1 || last.Columns[0].Type.OID != pgtypes.VoidOID) {
		_, _, err := a.take(last, 0)
		return err
	}
	if last.Rows != nil {
		defer last.Rows.Close()
	}
	whole, err := a.matchResult(last.Columns)
	for err == nil {
		var row []pgtypes.Value
		if row, err = last.Rows.Next(); row == nil || err != nil {
			break
		}
		d := datum{t: last.shape, fields: row}
		if whole {
			if d, err = unpacked(last.Columns[0].Type, row[0]); err != nil {
				break
			}
		}
		if a.result, err = a.converted(d, a.returns); err != nil || !a.ReturnsSet {
			break
		}
		err = cmp.Or(a.rows.Add(a.result.columns(a.returns)...), a.canceled())
	}
	return err
}
