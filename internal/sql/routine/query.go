package routine

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/bind"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
	"github.com/yoda-proxy/yoda/internal/sql/plpgsql"
)

// query is a piece of SQL as it was last bound. Its variables are parameters, so it serves while their types stay the same.
type query struct {
	references []reference
	statement  Statement
	// shortcut, which may be nil, was made for tree.
	tree     *plan.Statement
	shortcut *shortcut
	// shape is the type of its rows.
	shape pgtypes.Type
}

// reference is a name that may mean a variable.
type reference struct {
	column *pg.ColumnRef
	param  *pg.ParamRef
	plpgsql.Target
	star bool
	// t is the variable's type as it was bound. The reference is then width parameters: the value, one field at, or all.
	t         pgtypes.Type
	at, width int
}

func referencesIn(sql *plpgsql.SQL) (references []reference) {
	parse.Walk(sql.Statement.Node, func(node *pg.Node) {
		ref := reference{column: node.GetColumnRef(), param: node.GetParamRef()}
		names := []string{fmt.Sprint("$", ref.param.GetNumber())}
		if ref.column != nil {
			names = parse.Names(ref.column.Fields)
			if ref.star = names[len(names)-1] == ""; ref.star {
				names = names[:len(names)-1]
			}
		} else if ref.param == nil {
			return
		}
		if len(names) == 0 {
			return
		}
		if ref.Variable, names = sql.Scope.Find(names); ref.Variable != nil && (len(names) == 0 || len(names) == 1 && !ref.star) {
			ref.Field = strings.Join(names, "")
			references = append(references, ref)
		}
	})
	return references
}

// variables numbers the parameters for the types that the variables have now.
func (a *activation) variables(references []reference) *bind.Variables {
	variables := a.noVariables()
	count, known := 0, map[reference]bind.Variable{}
	next := func(ref *reference, t pgtypes.Type) plan.Expr {
		count, ref.width = count+1, ref.width+1
		return &plan.Param{Index: count - 1, T: t}
	}
	for i := range references {
		ref, d := &references[i], a.values[references[i].Slot]
		key := reference{Target: ref.Target, star: ref.star}
		v, repeated := known[key]
		switch ref.t = d.t; {
		case repeated:
		case ref.Field == "" && !ref.star:
			v.Value = next(ref, d.t)
		case !isRecord(d.t):
			continue
		case !ref.star:
			if ref.at, v.Err = d.fieldIndex(ref.Name, ref.Field); v.Err == nil {
				v.Value = next(ref, d.t.Def.Fields[ref.at].Type)
			}
		case d.t.Def == nil:
			v.Err = errUnassigned(ref.Name)
		default:
			row := &plan.Row{T: d.t}
			for _, field := range d.t.Def.Fields {
				row.Fields = append(row.Fields, next(ref, field.Type))
			}
			v.Value = row
		}
		if known[key] = v; ref.column != nil {
			variables.Columns[ref.column] = v
		} else {
			variables.Params[ref.param] = v
		}
	}
	return variables
}

func (a *activation) noVariables() *bind.Variables {
	variables := &bind.Variables{Columns: map[*pg.ColumnRef]bind.Variable{}, Params: map[*pg.ParamRef]bind.Variable{}, Conflict: a.conflict()}
	if a.firing != nil {
		for _, table := range a.firing.Tables {
			variables.Tables = append(variables.Tables, table.Relation)
		}
	}
	return variables
}

// fits reports whether the variables still have the types that were bound.
func (a *activation) fits(references []reference) bool {
	for i := range references {
		if !sameType(references[i].t, a.values[references[i].Slot].t) {
			return false
		}
	}
	return true
}

// arguments returns the parameters' values.
func (a *activation) arguments(references []reference) []pgtypes.Value {
	return a.fillArguments(make([]pgtypes.Value, 0, len(references)), references, nil)
}

// shortcutFrame may leave out the parameters that are not needed. It lasts until the next call.
func (a *activation) shortcutFrame(references []reference, needed []bool) *eval.Frame {
	a.frame = a.m.host.Frame(a.ctx, a.fillArguments(a.frame.Params[:0], references, needed))
	return &a.frame
}

func (a *activation) fillArguments(params []pgtypes.Value, references []reference, needed []bool) []pgtypes.Value {
	for i := range references {
		ref, d := &references[i], &a.values[references[i].Slot]
		switch {

		case ref.width == 0:
		case ref.star:
			params = append(params, d.columns(d.t)...)
		case ref.Field != "":
			params = append(params, d.field(ref.at))
		case needed != nil && !needed[len(params)]:
			params = append(params, pgtypes.Null)
		default:
			params = append(params, a.value(ref.Slot).packed())
		}
	}
	return params
}

func (a *activation) prepareStatement(stmt *parse.Statement, variables *bind.Variables) (Statement, error) {
	stable := a.Volatility != pgsig.Volatile
	statement, err := a.m.host.Prepare(stmt, variables, stable)
	if err != nil || !stable {
		return statement, err
	}
	tree, err := statement.Tree()
	if err != nil || stmt.Node.GetFetchStmt() != nil || stmt.Node.GetClosePortalStmt() != nil {
		return statement, err
	}
	if tree == nil || tree.Write != nil || tree.Writes != nil || tree.LocksRows || stmt.Node.GetCallStmt() != nil {
		return nil, pgerr.New(codes.FeatureNotSupported, "%s is not allowed in a non-volatile function", strings.ToUpper(strings.Fields(stmt.Text)[0]))
	}
	return statement, nil
}

// prepare returns a piece of SQL bound for the variables as they are.
func (a *activation) prepare(sql *plpgsql.SQL) (q *query, err error) {
	if q = a.queries[sql.ID]; q != nil && a.fits(q.references) {
		return q, nil
	}
	q = &query{references: referencesIn(sql)}
	if q.statement, err = a.prepareStatement(sql.Statement, a.variables(q.references)); err != nil {
		return nil, err
	}
	a.queries[sql.ID] = q
	return q, nil
}

// started is a statement that is running. shape is set if it has rows.
type started struct {
	Result
	shape pgtypes.Type
	node  *pg.Node
}

func (q *query) start(ctx context.Context, node *pg.Node, params []pgtypes.Value) (started, error) {
	result, err := q.statement.Run(ctx, params)
	if err == nil && result.Rows != nil && (q.shape.Def == nil || !sameFields(q.shape.Def.Fields, result.Columns)) {
		q.shape = pgtypes.RecordOf(result.Columns)
	}
	return started{result, q.shape, node}, err
}

func (a *activation) start(sql *plpgsql.SQL) (started, error) {
	q, err := a.prepare(sql)
	if err != nil {
		return started{}, err
	}
	return q.start(a.ctx, sql.Statement.Node, a.arguments(q.references))
}

// startOnce runs a statement that is not worth keeping.
func (a *activation) startOnce(stmt *parse.Statement, variables *bind.Variables, params []pgtypes.Value) (started, error) {
	statement, err := a.prepareStatement(stmt, variables)
	if err != nil {
		return started{}, err
	}
	return (&query{statement: statement}).start(a.ctx, stmt.Node, params)
}

// take reads up to limit rows, or all if that is zero, and closes the statement. It returns the first.
func (a *activation) take(s started, limit int64) (first []pgtypes.Value, count int64, err error) {
	if s.Rows == nil {
		return nil, s.Count, nil
	}
	defer s.Rows.Close()
	for limit == 0 || count < limit {
		row, err := s.Rows.Next()
		if err = cmp.Or(err, a.canceled()); row == nil || err != nil {
			return first, count, err
		}
		if count++; count == 1 {
			first = append([]pgtypes.Value{}, row...)
		}
	}
	return first, count, nil
}
