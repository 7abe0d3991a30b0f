package mathfn

import (
	"cmp"
	"math"
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/decimal"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

func init() {
	pgfunc.RegisterScalar("width_bucket(float8,float8,float8,int4)", histogram[float64]{
		unwrap: pgtypes.Value.Float, isNaN: math.IsNaN, isInf: isInf, compare: cmp.Compare[float64],
		bucketsBefore: func(x, from, to float64, count int64) int64 {
			return int64(float64(count)*(x-from)/(to-from)+1) - 1
		},
	}.bucket)
	pgfunc.RegisterScalar("width_bucket(numeric,numeric,numeric,int4)", histogram[decimal.Decimal]{
		unwrap: pgtypes.Value.Numeric, isNaN: decimal.Decimal.IsNaN, isInf: decimal.Decimal.IsInf, compare: decimal.Decimal.Cmp,
		bucketsBefore: func(x, from, to decimal.Decimal, count int64) int64 {
			position, _ := x.Sub(from).Mul(decimal.FromInt(count)).Div(to.Sub(from)) // the bounds differ
			n, _ := position.Floor().Int64()
			return n
		},
	}.bucket)
}

// histogram is what width_bucket needs of a number type.
type histogram[N any] struct {
	unwrap        func(pgtypes.Value) N
	isNaN, isInf  func(N) bool
	compare       func(a, b N) int
	bucketsBefore func(x, from, to N, count int64) int64
}

func (h histogram[N]) bucket(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
	x, from, to, count := h.unwrap(args[0]), h.unwrap(args[1]), h.unwrap(args[2]), args[3].Int()
	var problem string
	switch direction := h.compare(to, from); {
	case count <= 0:
		problem = "count must be greater than zero"
	case slices.ContainsFunc([]N{x, from, to}, h.isNaN):
		problem = "operand, lower bound, and upper bound cannot be NaN"
	case h.isInf(from) || h.isInf(to):
		problem = "lower and upper bounds must be finite"
	case direction == 0:
		problem = "lower bound cannot equal upper bound"
	case h.compare(x, from) == -direction:
		return pgtypes.IntValue(0), nil
	case h.compare(x, to) != -direction:
		return intWidth(4).checked(count+1, true)
	default:
		return intWidth(4).checked(h.bucketsBefore(x, from, to, count)+1, true)
	}
	return pgtypes.Null, pgerr.New(codes.InvalidArgumentForWidthBucketFunction, "%s", problem)
}
