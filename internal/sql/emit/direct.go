package emit

import (
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// Direct is a query that needs no engine: a list of rows of expressions.
type Direct struct {
	rows [][]eval.Program
}

// CompileDirect prepares a VALUES list, or a SELECT that has only a select list, unless it holds a subquery.
// It returns nil for any other query.
func CompileDirect(q plan.Query, inputs []*plan.Column) (*Direct, error) {
	if !IsDirect(q) {
		return nil, nil
	}
	rows := expressionRows(q)
	direct := &Direct{rows: make([][]eval.Program, len(rows))}
	for i, row := range rows {
		for _, e := range row {
			program, err := eval.Compile(e, inputs)
			if err != nil {
				return nil, err
			}
			direct.rows[i] = append(direct.rows[i], program)
		}
	}
	return direct, nil
}

// IsDirect reports whether CompileDirect takes a query.
func IsDirect(q plan.Query) bool {
	rows := expressionRows(q)
	needsEngine := func(e plan.Expr) bool { return !eval.Evaluable(e) }
	return rows != nil && !slices.ContainsFunc(rows, func(row []plan.Expr) bool { return slices.ContainsFunc(row, needsEngine) })
}

func expressionRows(q plan.Query) [][]plan.Expr {
	switch q := q.(type) {
	case *plan.Values:
		return q.Rows
	case *plan.Select:
		if q.From == nil && q.Where == nil && q.Group == nil && q.Limit == nil && q.Offset == nil &&
			len(q.Windows)+len(q.Expand)+len(q.Extras) == 0 {
			return [][]plan.Expr{expressionsOf(q.Targets)}
		}
	}
	return nil
}

func expressionsOf(projections []plan.Projection) []plan.Expr {
	exprs := make([]plan.Expr, len(projections))
	for i, projection := range projections {
		exprs[i] = projection.Expr
	}
	return exprs
}

// Rows computes each row as it is read.
func (d *Direct) Rows(frame *eval.Frame, inputs []pgtypes.Value) pgtypes.Rows {
	remaining, inputs := d.rows, slices.Clone(inputs)
	return pgtypes.RowsFunc(func() ([]pgtypes.Value, error) {
		if len(remaining) == 0 {
			return nil, nil
		}
		programs := remaining[0]
		remaining = remaining[1:]
		row := make([]pgtypes.Value, len(programs))
		if err := computeRow(frame, programs, inputs, row); err != nil {
			return nil, err
		}
		return row, nil
	})
}
