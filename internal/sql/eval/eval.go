// Package eval computes bound expressions in Go. It serves constants, writes, and whatever an engine
// cannot compute exactly itself.
package eval

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// Frame is one execution of a statement.
type Frame struct {
	Ctx     context.Context
	Env     *pgtypes.Env
	Session pgfunc.Session
	Params  []pgtypes.Value
}

// Call returns the context in which a function of those types runs.
func (f *Frame) Call(args []pgtypes.Type, result pgtypes.Type) *pgfunc.Call {
	return &pgfunc.Call{Ctx: f.Ctx, Env: f.Env, Session: f.Session, Args: args, Result: result}
}

// Program computes an expression for one row. Many goroutines may run it at once.
type Program func(frame *Frame, row []pgtypes.Value) (pgtypes.Value, error)

// Evaluable reports whether Compile can handle e: whether it is free of subqueries.
func Evaluable(e plan.Expr) bool {
	evaluable := true
	plan.Walk(e, func(e plan.Expr) bool {
		if _, is := e.(*plan.Subquery); is {
			evaluable = false
		}
		return evaluable
	})
	return evaluable
}

// Compile prepares e to be run on rows that hold the values of inputs.
func Compile(e plan.Expr, inputs []*plan.Column) (Program, error) {
	c := &compiler{inputs: inputs}
	program := c.compile(e)
	return program, c.err
}

// Value computes an expression that reads no column.
func Value(frame *Frame, e plan.Expr) (pgtypes.Value, error) {
	if constant, is := e.(*plan.Const); is {
		return constant.Value, nil
	}
	program, err := Compile(e, nil)
	if err != nil {
		return pgtypes.Null, err
	}
	return program(frame, nil)
}

// Types lists the types of expressions.
func Types(exprs []plan.Expr) []pgtypes.Type {
	types := make([]pgtypes.Type, len(exprs))
	for i, e := range exprs {
		types[i] = e.Type()
	}
	return types
}

// compiler keeps its first error, so that the cases read as plain recursion.
type compiler struct {
	inputs []*plan.Column
	err    error
}

func (c *compiler) fail(err error) Program {
	if c.err == nil {
		c.err = err
	}
	return nil
}

func (c *compiler) compile(e plan.Expr) Program {
	switch e := e.(type) {
	case *plan.Const:
		return func(*Frame, []pgtypes.Value) (pgtypes.Value, error) { return e.Value, nil }
	case *plan.Param:
		return func(frame *Frame, _ []pgtypes.Value) (pgtypes.Value, error) { return frame.Params[e.Index], nil }
	case *plan.Column:
		at := slices.Index(c.inputs, e)
		if at < 0 {
			return c.fail(fmt.Errorf("column %q is not an input of the expression", e.Name))
		}
		return func(_ *Frame, row []pgtypes.Value) (pgtypes.Value, error) { return row[at], nil }
	case *plan.Collate:
		return c.compile(e.Arg)
	case *plan.Logic:
		return c.logic(e)
	case *plan.Case:
		return c.choice(e)
	case *plan.Coalesce:
		return c.coalesce(e)
	case *plan.Compare:
		return c.compare(e)
	case *plan.In:
		return c.in(e)
	case *plan.Subquery:
		return c.fail(pgerr.Unsupported("a subquery in this place"))
	}
	f := c.function(e)
	if f == nil {
		return nil
	}
	return c.apply(f, e)
}

func (c *compiler) compileEach(exprs []plan.Expr) []Program {
	programs := make([]Program, len(exprs))
	for i, e := range exprs {
		programs[i] = c.compile(e)
	}
	return programs
}

// invocation is the scratch space of one call, pooled because calls run once per row.
type invocation struct {
	call pgfunc.Call
	args []pgtypes.Value
}

var invocations = sync.Pool{New: func() any { return new(invocation) }}

// apply computes e's operands, then f of them. Like Postgres, it computes no subscript of a NULL.
func (c *compiler) apply(f pgfunc.Scalar, e plan.Expr) Program {
	_, subscripts := e.(*plan.Subscript)
	operands, result := plan.Operands(e), e.Type()
	programs, types := c.compileEach(operands), Types(operands)
	return func(frame *Frame, row []pgtypes.Value) (pgtypes.Value, error) {
		scratch := invocations.Get().(*invocation)
		defer invocations.Put(scratch)
		scratch.args = scratch.args[:0]
		for _, program := range programs {
			v, err := program(frame, row)
			if err != nil || subscripts && len(scratch.args) == 0 && v.IsNull() {
				return pgtypes.Null, err
			}
			scratch.args = append(scratch.args, v)
		}
		scratch.call = *frame.Call(types, result)
		return f(&scratch.call, scratch.args)
	}
}
