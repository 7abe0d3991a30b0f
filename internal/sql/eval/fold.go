package eval

import (
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// Fold replaces parameters, and subtrees that are the same for every row, by constants. It does not enter
// subqueries. A subtree that fails under a condition is left as it is, to fail only if a row reaches it.
func Fold(frame *Frame, e plan.Expr) (plan.Expr, error) {
	f := &folder{frame: frame}
	return f.fold(e, false), f.err
}

type folder struct {
	frame *Frame
	err   error
}

func (f *folder) fold(e plan.Expr, conditional bool) plan.Expr {
	switch e.(type) {
	case nil, *plan.Const, *plan.Column:
		return e
	case *plan.Case, *plan.Coalesce, *plan.Logic:
		// Evaluating the whole first skips the branches that are not taken.
		if Constant(e) {
			return f.replace(e, conditional)
		}
		return plan.Map(e, func(operand plan.Expr) plan.Expr { return f.fold(operand, true) })
	}
	settled := true
	folded := plan.Map(e, func(operand plan.Expr) plan.Expr {
		operand = f.fold(operand, conditional)
		settled = settled && isLiteral(operand)
		return operand
	})
	if _, collates := e.(*plan.Collate); collates || !settled || varies(e) {
		return folded
	}
	return f.replace(folded, conditional)
}

func isLiteral(e plan.Expr) bool {
	if collate, is := e.(*plan.Collate); is {
		e = collate.Arg
	}
	_, is := e.(*plan.Const)
	return is
}

func (f *folder) replace(e plan.Expr, conditional bool) plan.Expr {
	v, err := Value(f.frame, e)
	if err == nil {
		return &plan.Const{Value: v, T: e.Type()}
	}
	if !conditional && f.err == nil {
		f.err = err
	}
	return e
}

// varies reports whether e can differ between rows even where its operands do not.
func varies(e plan.Expr) bool {
	switch e := e.(type) {
	case *plan.Column, *plan.Subquery:
		return true
	case *plan.Call:
		return e.Proc.Volatility == pgsig.Volatile || e.Proc.ReturnsSet
	}
	return false
}

// Constant reports whether e has one value throughout an execution: it has no column, subquery or volatile call.
func Constant(e plan.Expr) bool {
	constant := true
	plan.Walk(e, func(e plan.Expr) bool {
		constant = constant && !varies(e)
		return constant
	})
	return constant
}
