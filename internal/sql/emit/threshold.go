package emit

import (
	number "github.com/yoda-proxy/yoda/internal/pg/decimal"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// comparedWithSubquery prints the operands of x > (SELECT avg(y) ...) and its kin, or returns nil for any other expression.
// Go makes such a threshold, with more digits than a DECIMAL has. Moved to the next value that x can take, it decides the
// same, and DuckDB can compare.
func (p *printer) comparedWithSubquery(e plan.Expr) []value {
	test, is := e.(*plan.Compare)
	if !is || !p.typed || p.careful || test.Left.Type().OID != pgtypes.NumericOID {
		return nil
	}
	roundsUp, orders := map[plan.CompareOp]bool{plan.Greater: false, plan.LessEqual: false, plan.GreaterEqual: true, plan.Less: true}[test.Op]
	subquery, is := test.Right.(*plan.Subquery)
	if !orders || !is || subquery.Kind != plan.ScalarSubquery {
		return nil
	}
	x := p.expr(test.Left)
	return []value{x, p.subqueryAs(subquery, func(threshold value) value {
		if !x.isDecimal() || x.precision == maxPrecision || threshold.isDecimal() {
			return threshold
		}
		moved := p.through(threshold, onGridStep(x.decimal, roundsUp))
		return decimalValue(moved.t, moved.sql, decimalOf(x.wholeDigits()+1, x.scale), moved)
	})}
}

// onGridStep rounds to a DECIMAL's scale. What lies beyond its range becomes the first value beyond it.
func onGridStep(grid decimal, up bool) *step {
	beyond, unit := number.New(1, -grid.wholeDigits()), number.New(1, grid.scale)
	return strictStep(pgtypes.Numeric, func(_ *eval.Frame, v pgtypes.Value) (pgtypes.Value, error) {
		exact := v.Numeric()
		if exact.Cmp(beyond) > 0 {
			exact = beyond
		} else if exact.Cmp(beyond.Neg()) < 0 {
			exact = beyond.Neg()
		}
		near := exact.Trunc(grid.scale)
		if order := near.Cmp(exact); up && order < 0 {
			near = near.Add(unit)
		} else if !up && order > 0 {
			near = near.Sub(unit)
		}
		return pgtypes.NumericValue(near), nil
	})
}
