package eval

import (
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// verdict folds booleans with AND or OR, in three-valued logic.
type verdict struct {
	or, settled, sawNull bool
}

// add takes one more operand, and reports whether the result is now known.
func (v *verdict) add(operand pgtypes.Value) bool {
	if operand.IsNull() {
		v.sawNull = true
	} else if operand.Bool() == v.or {
		v.settled = true
	}
	return v.settled
}

func (v *verdict) result() pgtypes.Value {
	if !v.settled && v.sawNull {
		return pgtypes.Null
	}
	return pgtypes.BoolValue(v.settled == v.or)
}

func (c *compiler) logic(e *plan.Logic) Program {
	args := c.compileEach(e.Args)
	return func(frame *Frame, row []pgtypes.Value) (pgtypes.Value, error) {
		all := verdict{or: e.Or}
		for _, arg := range args {
			v, err := arg(frame, row)
			if err != nil {
				return pgtypes.Null, err
			}
			if all.add(v) {
				break
			}
		}
		return all.result(), nil
	}
}

func (c *compiler) choice(e *plan.Case) Program {
	conds, results := make([]Program, len(e.Whens)), make([]Program, len(e.Whens))
	for i, when := range e.Whens {
		conds[i], results[i] = c.compile(when.Cond), c.compile(when.Then)
	}
	otherwise := c.compile(e.Else)
	return func(frame *Frame, row []pgtypes.Value) (pgtypes.Value, error) {
		for i, cond := range conds {
			holds, err := cond(frame, row)
			if err != nil {
				return pgtypes.Null, err
			}
			if holds.Bool() {
				return results[i](frame, row)
			}
		}
		return otherwise(frame, row)
	}
}

func (c *compiler) coalesce(e *plan.Coalesce) Program {
	args := c.compileEach(e.Args)
	return func(frame *Frame, row []pgtypes.Value) (pgtypes.Value, error) {
		for _, arg := range args {
			if v, err := arg(frame, row); err != nil || !v.IsNull() {
				return v, err
			}
		}
		return pgtypes.Null, nil
	}
}

// ordering compares two non-NULL values.
type ordering func(env *pgtypes.Env, a, b pgtypes.Value) int

// orderingOf picks the collation for operands. Equality never needs one, since collations are deterministic.
func orderingOf(equalityOnly bool, operands ...plan.Expr) ordering {
	t, bytewise := operands[0].Type(), equalityOnly || plan.Bytewise(operands...)
	return func(env *pgtypes.Env, a, b pgtypes.Value) int {
		if bytewise {
			env = pgtypes.Canonical
		}
		return pgtypes.Compare(env, t, a, b)
	}
}

// outcomes tells, for a left side that is less, equal or greater, whether a comparison holds.
var outcomes = map[plan.CompareOp][3]bool{
	plan.Equal: {false, true, false}, plan.NotEqual: {true, false, true},
	plan.Less: {true, false, false}, plan.LessEqual: {true, true, false},
	plan.Greater: {false, false, true}, plan.GreaterEqual: {false, true, true},
	plan.NotDistinct: {false, true, false}, plan.Distinct: {true, false, true},
}

func (c *compiler) compare(e *plan.Compare) Program {
	left, right, holds := c.compile(e.Left), c.compile(e.Right), outcomes[e.Op]
	order := orderingOf(holds[0] == holds[2], e.Left, e.Right)
	nullIsValue := e.Op == plan.Distinct || e.Op == plan.NotDistinct
	return func(frame *Frame, row []pgtypes.Value) (pgtypes.Value, error) {
		a, err := left(frame, row)
		if err != nil {
			return pgtypes.Null, err
		}
		b, err := right(frame, row)
		switch {
		case err != nil:
			return pgtypes.Null, err
		case !a.IsNull() && !b.IsNull():
			return pgtypes.BoolValue(holds[order(frame.Env, a, b)+1]), nil
		case nullIsValue:
			return pgtypes.BoolValue((a.IsNull() == b.IsNull()) == holds[1]), nil
		}
		return pgtypes.Null, nil
	}
}

func (c *compiler) in(e *plan.In) Program {
	arg, list, order := c.compile(e.Arg), c.compileEach(e.List), orderingOf(true, e.Arg)
	return func(frame *Frame, row []pgtypes.Value) (pgtypes.Value, error) {
		sought, err := arg(frame, row)
		if err != nil || sought.IsNull() {
			return pgtypes.Null, err
		}
		found := verdict{or: true}
		for _, item := range list {
			v, err := item(frame, row)
			if err != nil {
				return pgtypes.Null, err
			}
			if !v.IsNull() {
				v = pgtypes.BoolValue(order(frame.Env, sought, v) == 0)
			}
			if found.add(v) {
				break
			}
		}
		return found.result(), nil
	}
}
