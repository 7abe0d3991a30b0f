package emit

import (
	"math"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// With an infinite RANGE offset the engines would subtract infinity from itself. So all is put on a finite scale, on
// which numbers shrink to an eighth and the infinities lie well beyond them.
const (
	shrinkage      = 8
	finiteInfinity = math.MaxFloat64 / 2
	// toInfinity leads from any number into the gap before an infinity, and overAll from one infinity to the other.
	toInfinity, overAll = math.MaxFloat64 * 0.3, math.MaxFloat64
	// maxShrunkOffset leaves finiteInfinity where it is.
	maxShrunkOffset = 1e280
)

// isInfinite reports whether a frame's offset is known to be a float's infinity.
func (p *printer) isInfinite(offset plan.Expr) bool {
	if offset == nil || !offset.Type().IsFloat() {
		return false
	}
	if cast, is := offset.(*plan.Cast); is && !cast.Arg.Type().IsString() {
		offset = cast.Arg
	}
	known, _ := p.known(p.expr(offset))
	return known.Kind() == pgtypes.KindFloat && math.IsInf(known.Float(), 1) || known.Text() == "Infinity"
}

// floatRuler is for a frame without an offset that is known to be infinite.
var floatRuler = ruler{unit: pgtypes.Float8, distance: func(_ *eval.Frame, v pgtypes.Value) (pgtypes.Value, error) {
	if math.IsInf(v.Float(), 0) {
		return v, errRange
	}
	return v, nil
}}

var shrunkRuler = ruler{
	unit: pgtypes.Float8, inward: pgtypes.FloatValue(toInfinity),
	position: func(_ *eval.Frame, v pgtypes.Value) (pgtypes.Value, error) {
		if math.IsInf(v.Float(), 0) {
			return pgtypes.FloatValue(math.Copysign(finiteInfinity, v.Float())), nil
		}
		return shrink(v.Float())
	},
	distance: func(_ *eval.Frame, v pgtypes.Value) (pgtypes.Value, error) {
		switch {
		case math.IsInf(v.Float(), 0):
			return pgtypes.FloatValue(overAll), nil
		case v.Float() > maxShrunkOffset:
			return v, errRange
		}
		return shrink(v.Float())
	},
}

func shrink(x float64) (pgtypes.Value, error) {
	if x/shrinkage*shrinkage != x && !math.IsNaN(x) {
		return pgtypes.Null, errRange
	}
	return pgtypes.FloatValue(x / shrinkage), nil
}

// anyFrame prints a window. A frame that starts infinitely far ahead, or ends infinitely far back, takes three: the
// infinity on that side is at no distance from itself, and from the other one Postgres takes every number to be as far.
func (p *printer) anyFrame(c windowCall) value {
	frame := c.window.Frame
	var bound *plan.FrameBound
	var outward plan.BoundKind
	ahead := math.Inf(1)
	switch {
	case frame.Start.Kind == plan.Following && p.isInfinite(frame.Start.Offset):
		bound, outward = &frame.Start, plan.Preceding
	case frame.End.Kind == plan.Preceding && p.isInfinite(frame.End.Offset):
		bound, outward, ahead = &frame.End, plan.Following, -ahead
	default:
		return p.window(c)
	}
	if c.terms[0].descending {
		ahead = -ahead
	}
	with := func(other plan.FrameBound) value {
		*bound = other
		window, aggregate := *c.window, *c.aggregateCall
		window.Frame = frame
		return p.window(windowCall{&aggregate, &window, c.partition, c.terms})
	}
	key := c.out.carry(c.terms[0].value)
	is := func(x float64) value {
		return native(pgtypes.Bool, "("+key.sql+" = "+p.literal(key.t, pgtypes.FloatValue(x))+")")
	}
	written := *bound
	return p.choice(c.result, []value{
		is(ahead), with(plan.FrameBound{Kind: plan.CurrentRow}),
		is(-ahead), with(plan.FrameBound{Kind: outward, Offset: written.Offset}),
		with(written),
	})
}
