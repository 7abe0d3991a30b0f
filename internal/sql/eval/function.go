package eval

import (
	"fmt"
	"math"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/datetime"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// function returns what e does to its operands, for the nodes that compute all of theirs first.
func (c *compiler) function(e plan.Expr) (f pgfunc.Scalar) {
	switch e := e.(type) {
	case *plan.Call:
		if f = pgfunc.ScalarFor(e.Proc); f == nil {
			c.fail(pgerr.Unsupported("function %s in this place", e.Proc.Signature))
		} else if e.ASCII {
			f = inASCII(f)
		}
	case *plan.Cast:
		if f = pgfunc.CastFor(e.Arg.Type(), e.T, e.Explicit); f == nil {
			c.fail(pgerr.Unsupported("the cast from %s to %s", e.Arg.Type(), e.T))
		} else if e.Comparing {
			f = saturating(f)
		} else if e.Domains != nil {
			f = c.restricted(f, e)
		}
	case *plan.Not:
		f = negate
	case *plan.IsNull:
		f = func(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
			return pgtypes.BoolValue(args[0].IsNull() != e.Negate), nil
		}
	case *plan.NullIf:
		f = nullIf(orderingOf(true, e.Left))
	case *plan.MinMax:
		f = extreme(e.Greatest, orderingOf(false, e.Args...))
	case *plan.AnyOf:
		f = c.anyOf(e)
	case *plan.Array:
		f = buildArray
	case *plan.Row:
		f = func(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
			return pgtypes.RecordValue(e.T, args), nil
		}
	case *plan.Field:
		f = selectField(e.Index)
	case *plan.Subscript:
		f = subscript(e)
	default:
		c.fail(fmt.Errorf("cannot evaluate %T", e))
	}
	return f
}

// inASCII may change the call, since apply makes one for each row.
func inASCII(f pgfunc.Scalar) pgfunc.Scalar {
	return func(call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
		call.ASCII = true
		return f(call, args)
	}
}

// saturating is a cast to a timestamp type for plan.Cast.Comparing.
func saturating(cast pgfunc.Scalar) pgfunc.Scalar {
	return func(call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
		v, err := cast(call, args)
		switch {
		case err == nil || !pgerr.Is(err, codes.DatetimeFieldOverflow):
			return v, err
		case args[0].Int() < 0:
			return pgtypes.IntValue(datetime.MinTimestamp - 1), nil
		}
		return pgtypes.IntValue(datetime.EndTimestamp), nil
	}
}

func negate(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
	if args[0].IsNull() {
		return pgtypes.Null, nil
	}
	return pgtypes.BoolValue(!args[0].Bool()), nil
}

func nullIf(order ordering) pgfunc.Scalar {
	return func(call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
		if !args[0].IsNull() && !args[1].IsNull() && order(call.Env, args[0], args[1]) == 0 {
			return pgtypes.Null, nil
		}
		return args[0], nil
	}
}

func extreme(greatest bool, order ordering) pgfunc.Scalar {
	wanted := -1
	if greatest {
		wanted = 1
	}
	return func(call *pgfunc.Call, args []pgtypes.Value) (best pgtypes.Value, _ error) {
		for _, v := range args {
			if !v.IsNull() && (best.IsNull() || order(call.Env, v, best) == wanted) {
				best = v
			}
		}
		return best, nil
	}
}

func (c *compiler) anyOf(e *plan.AnyOf) pgfunc.Scalar {
	test, err := Compile(e.Test, []*plan.Column{e.Operand, e.Elem})
	if err != nil {
		c.fail(err)
	}
	return func(call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
		if args[1].IsNull() {
			return pgtypes.Null, nil
		}
		array, err := pgtypes.UnpackArray(call.Args[1], args[1])
		if err != nil {
			return pgtypes.Null, err
		}
		frame := &Frame{Ctx: call.Ctx, Env: call.Env, Session: call.Session}
		all, pair := verdict{or: !e.All}, []pgtypes.Value{args[0], pgtypes.Null}
		for _, pair[1] = range array.Elems {
			v, err := test(frame, pair)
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

func buildArray(call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
	if len(args) > 0 && call.Args[0].OID == call.Result.OID {
		return pgtypes.NestArrays(call.Result, args)
	}
	return pgtypes.ArrayValue(call.Result, args), nil
}

func selectField(index int) pgfunc.Scalar {
	return func(call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
		if args[0].IsNull() {
			return pgtypes.Null, nil
		}
		fields, err := pgtypes.UnpackRecord(call.Args[0], args[0])
		if err != nil {
			return pgtypes.Null, err
		}
		return fields[index], nil
	}
}

func subscript(e *plan.Subscript) pgfunc.Scalar {
	return func(call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
		for _, v := range args {
			if v.IsNull() {
				return pgtypes.Null, nil
			}
		}
		array, err := pgtypes.UnpackArray(call.Args[0], args[0])
		if err != nil {
			return pgtypes.Null, err
		}
		given := args[1:]
		take := func(bound plan.Expr, omitted int) int {
			if bound == nil {
				return omitted
			}
			n := int(given[0].Int())
			given = given[1:]
			return n
		}
		lower, upper := make([]int, len(e.Bounds)), make([]int, len(e.Bounds))
		for i, bounds := range e.Bounds {
			lower[i] = take(bounds.Lower, math.MinInt)
			upper[i] = take(bounds.Upper, math.MaxInt)
		}
		if e.Slice {
			return array.Slice(lower, upper).Pack(e.T), nil
		}
		return array.At(upper), nil
	}
}
