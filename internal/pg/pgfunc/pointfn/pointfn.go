// Package pointfn implements Postgres's functions of points alone.
package pointfn

import (
	"math"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// epsilon is how far apart coordinates may be that Postgres takes for equal.
const epsilon = 1e-6

var errOverflow = pgerr.New(codes.NumericValueOutOfRange, "value out of range: overflow")

type point struct{ x, y float64 }

func init() {
	pgfunc.RegisterScalar("point(float8,float8)", func(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
		return pgtypes.PointValue(args[0].Float(), args[1].Float()), nil
	})
	for name, holds := range map[string]func(a, b point) bool{
		"eq": point.equals, "ne": func(a, b point) bool { return !a.equals(b) },
		"left": func(a, b point) bool { return a.x+epsilon < b.x }, "right": func(a, b point) bool { return a.x > b.x+epsilon },
		"below": func(a, b point) bool { return a.y+epsilon < b.y }, "above": func(a, b point) bool { return a.y > b.y+epsilon },
		"vert": func(a, b point) bool { return near(a.x, b.x) }, "horiz": func(a, b point) bool { return near(a.y, b.y) },
	} {
		register(name, func(a, b point) (pgtypes.Value, error) { return pgtypes.BoolValue(holds(a, b)), nil })
	}
	for name, sign := range map[string]float64{"add": 1, "sub": -1} {
		register(name, func(a, b point) (pgtypes.Value, error) {
			moved, err := a.moved(b, sign)
			return pgtypes.PointValue(moved.x, moved.y), err
		})
	}
	register("distance", distance)
}

func register(name string, f func(a, b point) (pgtypes.Value, error)) {
	pgfunc.RegisterScalar("point_"+name+"(point,point)", func(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
		var a, b point
		a.x, a.y = args[0].Point()
		b.x, b.y = args[1].Point()
		return f(a, b)
	})
}

func near(a, b float64) bool { return a == b || math.Abs(a-b) <= epsilon }

// equals is exact once there is a NaN, which equals itself.
func (p point) equals(other point) bool {
	if math.IsNaN(p.x) || math.IsNaN(p.y) || math.IsNaN(other.x) || math.IsNaN(other.y) {
		same := func(a, b float64) bool { return a == b || math.IsNaN(a) && math.IsNaN(b) }
		return same(p.x, other.x) && same(p.y, other.y)
	}
	return near(p.x, other.x) && near(p.y, other.y)
}

func overflowed(result, a, b float64) bool {
	return math.IsInf(result, 0) && !math.IsInf(a, 0) && !math.IsInf(b, 0)
}

func (p point) moved(by point, sign float64) (point, error) {
	to := point{p.x + sign*by.x, p.y + sign*by.y}
	if overflowed(to.x, p.x, by.x) || overflowed(to.y, p.y, by.y) {
		return to, errOverflow
	}
	return to, nil
}

func distance(a, b point) (pgtypes.Value, error) {
	way, err := a.moved(b, -1)
	length := math.Hypot(way.x, way.y)
	if math.IsNaN(length) {
		return pgtypes.NaN, err
	} else if overflowed(length, way.x, way.y) {
		err = errOverflow
	}
	return pgtypes.FloatValue(length), err
}
