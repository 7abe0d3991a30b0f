package eval

import (
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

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
