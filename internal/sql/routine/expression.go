package routine

import (
	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/plpgsql"
)

func (a *activation) prepareExpression(sql *plpgsql.SQL) (*query, error) {
	q, err := a.prepare(sql)
	if err != nil {
		return nil, err
	}
	tree, err := q.statement.Tree()
	if err == nil && tree != q.tree {
		q.tree, q.shortcut = tree, newShortcut(tree, q.references)
	}
	return q, err
}

// evaluate computes an expression.
func (a *activation) evaluate(sql *plpgsql.SQL) (datum, error) {
	q, err := a.prepareExpression(sql)
	if err != nil {
		return datum{}, err
	}
	return a.compute(q, sql)
}

func (a *activation) compute(q *query, sql *plpgsql.SQL) (datum, error) {
	if short := q.shortcut; short != nil {
		frame := a.shortcutFrame(q.references, short.reads)
		if looked := a.look(short, frame); looked != nil {
			v, err := short.whole(frame, looked)
			if err != nil {
				return datum{}, err
			}
			return unpacked(short.t, v)
		}
	}
	s, err := q.start(a.ctx, sql.Statement.Node, a.arguments(q.references))
	if err != nil {
		return datum{}, err
	}
	row, count, err := a.take(s, 2)
	switch {
	case err != nil:
		return datum{}, err
	case len(s.Columns) != 1:
		return datum{}, pgerr.New(codes.Syntax, "query returned %d columns", len(s.Columns))
	case count == 0:
		return datum{t: s.Columns[0].Type}, nil
	case count > 1:
		return datum{}, pgerr.New(codes.CardinalityViolation, "query returned more than one row")
	}
	return unpacked(s.Columns[0].Type, row[0])
}

func (a *activation) evaluateAs(sql *plpgsql.SQL, t pgtypes.Type) (pgtypes.Value, error) {
	d, err := a.evaluate(sql)
	if err != nil {
		return pgtypes.Null, err
	}
	return a.convert(d.packed(), d.t, t)
}

// holds is true without a condition.
func (a *activation) holds(condition *plpgsql.SQL) (bool, error) {
	if condition == nil {
		return true, nil
	}
	v, err := a.evaluateAs(condition, pgtypes.Bool)
	return v.Bool(), err
}

// printed computes an expression, and returns what its type's output function makes of it.
func (a *activation) printed(sql *plpgsql.SQL) (text string, isNull bool, err error) {
	d, err := a.evaluate(sql)
	if err != nil || d.isNull() {
		return "", true, err
	}
	return pgtypes.Format(a.m.host.Frame(a.ctx, nil).Env, d.t, d.packed()), false, nil
}
