package bind

import (
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// These tell whether a function's body computes what its call would.

// isNullWith reports whether e is surely NULL when a column is, and computes all its parts before it finds that out.
func isNullWith(e plan.Expr, column *plan.Column) bool {
	switch e := e.(type) {
	case *plan.Column:
		return e == column
	case *plan.Call:
		if !e.Proc.Strict {
			return false
		}
	case *plan.Compare:
		if e.Op == plan.Distinct || e.Op == plan.NotDistinct {
			return false
		}
	case *plan.Cast, *plan.Not:
	default:
		return false
	}
	// A part without parameters could fail, which it does not in a call that is never made.
	operands := plan.Operands(e)
	return slices.ContainsFunc(operands, func(operand plan.Expr) bool { return isNullWith(operand, column) }) &&
		!slices.ContainsFunc(operands, func(operand plan.Expr) bool {
			_, isLeaf := uncast(operand).(*plan.Const)
			_, isColumn := operand.(*plan.Column)
			return !isLeaf && !isColumn && !isNullWith(operand, column)
		})
}

// alwaysComputes reports whether e reads a column outside all its branches.
func alwaysComputes(e plan.Expr, column *plan.Column) bool {
	operands := plan.Operands(e)
	switch e := e.(type) {
	case *plan.Column:
		return e == column
	case *plan.Case, *plan.Coalesce, *plan.Logic, *plan.In:
		operands = operands[:1]
	case *plan.Subquery:
		operands = nil
	}
	return slices.ContainsFunc(operands, func(operand plan.Expr) bool { return alwaysComputes(operand, column) })
}

func countUses(e plan.Expr, column *plan.Column) (uses int) {
	plan.Walk(e, func(e plan.Expr) bool {
		uses += score(e == plan.Expr(column))
		return true
	})
	return uses
}

// isCheap reports whether Postgres is sure to repeat an argument rather than call the function.
func isCheap(arg plan.Expr) bool {
	const operators = 10
	return eval.Evaluable(arg) && sizeOf(arg, operators) < operators
}

func isImmutable(e plan.Expr) bool {
	return !holds(e, func(e plan.Expr) bool {
		call, isCall := e.(*plan.Call)
		cast, isCast := e.(*plan.Cast)
		return isCall && call.Proc.Volatility != pgsig.Immutable || isCast && castReadsSettings(cast.Arg.Type(), cast.T)
	})
}

// sizeOf counts e's nodes, up to a limit.
func sizeOf(e plan.Expr, limit int) (size int) {
	plan.Walk(e, func(plan.Expr) bool {
		size = min(size+1, limit)
		return size < limit
	})
	return size
}
