package summary

import (
	"context"
	"math"
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
	"github.com/yoda-proxy/yoda/olap/summary/partial"
	"github.com/yoda-proxy/yoda/olap/summary/shape"
)

// noFloor is the floor of a recipe that leaves out no time.
const noFloor = math.MinInt64

// recipe says what one summary of a family holds. Each of the model's conditions is either applied to the rows, so that only
// reads with the same values are served, or it is moving: its subjects are then among the groups, and it is applied to those.
type recipe struct {
	model  *shape.Aggregation
	moving []bool
	// dims are the positions of the moving conditions' subjects. clock is that of one more, which is grouped by day, or -1.
	dims  []int
	clock int
	// floor is the first day that is held.
	floor int64

	where    plan.Expr
	measures []partial.Measure
}

func newRecipe(model *shape.Aggregation, moving []bool, floor int64) *recipe {
	r := &recipe{model: model, moving: moving, clock: -1, floor: noFloor, measures: slices.Clone(model.Measures)}
	for i := range model.Conditions {
		switch c := &model.Conditions[i]; {
		case moving[i]:
			for _, subject := range c.Subjects {
				if r.clock < 0 && model.Subjects[subject].IsInstant() {
					r.clock = subject
				} else if subject != r.clock && !slices.Contains(r.dims, subject) {
					r.dims = append(r.dims, subject)
				}
			}
		case c.Measure == shape.Everywhere:
			r.where = plan.All(r.where, model.OnRows(c))
		default:
			r.measures[c.Measure].Filter = plan.All(r.measures[c.Measure].Filter, model.OnRows(c))
		}
	}
	if r.clock >= 0 && floor != noFloor {
		r.floor, r.where = floor, plan.All(r.where, r.compareClock(plan.GreaterEqual, floor))
	}
	return r
}

func (r *recipe) clockExpr() plan.Expr { return r.model.Subjects[r.clock].Expr }

func (r *recipe) instant(at int64) plan.Expr {
	return &plan.Const{Value: pgtypes.IntValue(at), T: r.clockExpr().Type().Bare()}
}

func (r *recipe) compareClock(op plan.CompareOp, at int64) plan.Expr {
	return &plan.Compare{Op: op, Left: r.clockExpr(), Right: r.instant(at)}
}

// earliest returns an instant before which an aggregation reads no row, by a subject.
func earliest(a *shape.Aggregation, subject int) int64 {
	bound := int64(noFloor)
	for i := range a.Conditions {
		c := &a.Conditions[i]
		op, value, isBound := c.Bound()
		if isBound && c.Measure == shape.Everywhere && c.Subjects[0] == subject && !value.IsNull() && (op == plan.Greater || op == plan.GreaterEqual || op == plan.Equal) {
			bound = max(bound, value.Int())
		}
	}
	return bound
}

// serves is for an aggregation of the model's family.
func (r *recipe) serves(a *shape.Aggregation) bool {
	for i, moves := range r.moving {
		if !moves && a.Conditions[i].Values != r.model.Conditions[i].Values {
			return false
		}
	}
	return r.floor == noFloor || earliest(a, r.clock) >= r.floor
}

// covers reports whether it serves all that another recipe of its family does.
func (r *recipe) covers(other *recipe) bool {
	for i, moves := range r.moving {
		if !moves && (other.moving[i] || other.model.Conditions[i].Values != r.model.Conditions[i].Values) {
			return false
		}
	}
	return r.floor == noFloor || other.clock == r.clock && other.floor >= r.floor || other.clock < 0 && r.serves(other.model)
}

// An address says where in a summary a row belongs: the values of its dims, of the clock if there is one, and of its keys.

func (r *recipe) keysAt() int {
	if r.clock >= 0 {
		return len(r.dims) + 1
	}
	return len(r.dims)
}

// address lists the expressions of one. bin coarsens the clock.
func (r *recipe) address(bin func(plan.Expr) plan.Expr) (exprs []plan.Expr) {
	for _, subject := range r.dims {
		exprs = append(exprs, r.model.Subjects[subject].Expr)
	}
	if r.clock >= 0 {
		exprs = append(exprs, bin(r.clockExpr()))
	}
	return append(exprs, r.model.Keys...)
}

func (r *recipe) appendSliceKey(dst []byte, dims []pgtypes.Value) []byte {
	for i, subject := range r.dims {
		dst = partial.AppendIdentity(dst, r.model.Subjects[subject].Column.T, dims[i])
	}
	return dst
}

func (r *recipe) appendGroupKey(dst []byte, keys []pgtypes.Value) []byte {
	for i, key := range r.model.Keys {
		dst = partial.AppendIdentity(dst, key.Type(), keys[i])
	}
	return dst
}

func (r *recipe) frame(ctx context.Context) *eval.Frame {
	return &eval.Frame{Ctx: ctx, Env: r.model.Env}
}

// compiler keeps its first error.
type compiler struct {
	frame  *eval.Frame
	inputs []*plan.Column
	err    error
}

func (c *compiler) program(e plan.Expr) eval.Program {
	program, err := eval.Compile(e, c.inputs)
	if c.err == nil {
		c.err = err
	}
	return program
}

// test may be given nil, which always holds.
func (c *compiler) test(e plan.Expr) test {
	if e == nil {
		return func([]pgtypes.Value) (bool, error) { return true, nil }
	}
	frame, program := c.frame, c.program(e)
	return func(row []pgtypes.Value) (bool, error) {
		v, err := program(frame, row)
		return v.Bool(), err
	}
}

// list returns a function that computes all of some expressions.
func (c *compiler) list(exprs []plan.Expr) func(row []pgtypes.Value) ([]pgtypes.Value, error) {
	frame, programs := c.frame, make([]eval.Program, len(exprs))
	for i, e := range exprs {
		programs[i] = c.program(e)
	}
	return func(row []pgtypes.Value) (values []pgtypes.Value, err error) {
		values = make([]pgtypes.Value, len(programs))
		for i := 0; i < len(programs) && err == nil; i++ {
			values[i], err = programs[i](frame, row)
		}
		return values, err
	}
}
