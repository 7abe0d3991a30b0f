package timefn

import (
	"cmp"

	"github.com/yoda-proxy/yoda/internal/pg/datetime"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

func init() {
	mixed := map[string]pgtypes.OID{"date": pgtypes.DateOID, "timestamp": pgtypes.TimestampOID, "timestamptz": pgtypes.TimestampTZOID}
	for left, leftOID := range mixed {
		for right, rightOID := range mixed {
			if left != right {
				registerMixedComparisons(left, right, leftOID, rightOID)
			}
		}
	}
	registerOverlaps("timetz", pgtypes.Of(pgtypes.TimeTZOID), nil)
	registerOverlaps("time", pgtypes.Time, shiftTime)
	for _, k := range timestampKinds {
		registerOverlaps(k.name, k.Type, k.shift)
	}
}

func registerMixedComparisons(left, right string, leftOID, rightOID pgtypes.OID) {
	common := withoutZone
	if leftOID == withZone.OID || rightOID == withZone.OID {
		common = withZone
	}
	// What each function gives for less, equal and greater.
	for name, results := range map[string][3]int64{
		"cmp": {-1, 0, 1}, "eq": {0, 1, 0}, "ne": {1, 0, 1}, "lt": {1, 0, 0}, "le": {1, 1, 0}, "gt": {0, 0, 1}, "ge": {0, 1, 1},
	} {
		register2(left+"_"+name+"_"+right+"("+left+","+right+")", func(env *pgtypes.Env, a, b value) (value, error) {
			return pgtypes.IntValue(results[1+cmp.Compare(common.position(env, leftOID, a), common.position(env, rightOID, b))]), nil
		})
	}
}

// position is a cast to k that cannot fail: a value beyond k's range lies just inside the nearer infinity.
func (k timestampKind) position(env *pgtypes.Env, from pgtypes.OID, v value) int64 {
	if from == k.OID {
		return v.Int()
	}
	cast, err := conversions[conversion{from, k.OID}](env, v)
	switch {
	case err == nil:
		return cast.Int()
	case v.Int() < 0:
		return datetime.NegInfinity + 1
	}
	return datetime.Infinity - 1
}

// period is an operand of OVERLAPS. Its start is NULL only if its end is too.
type period struct{ start, end value }

// registerOverlaps registers OVERLAPS for one type. Given shift, a period's end may also be an interval.
func registerOverlaps(name string, t pgtypes.Type, shift binary) {
	ends := []string{name}
	if shift != nil {
		ends = append(ends, "interval")
	}
	overlapping := func(call *pgfunc.Call, args []value) (value, error) {
		compare := func(a, b value) int { return pgtypes.Compare(call.Env, t, a, b) }
		var periods [2]period
		for i := range periods {
			start, end := args[2*i], args[2*i+1]
			if end.Kind() == pgtypes.KindInterval {
				if start.IsNull() {
					continue
				}
				var err error
				if end, err = shift(call.Env, start, end); err != nil {
					return pgtypes.Null, err
				}
			}
			if start.IsNull() || !end.IsNull() && compare(start, end) > 0 {
				start, end = end, start
			}
			periods[i] = period{start, end}
		}
		return overlaps(periods[0], periods[1], compare), nil
	}
	for _, first := range ends {
		for _, second := range ends {
			pgfunc.RegisterScalar("overlaps("+name+","+first+","+name+","+second+")", overlapping)
		}
	}
}

func overlaps(early, late period, compare func(a, b value) int) value {
	if early.start.IsNull() || late.start.IsNull() {
		return pgtypes.Null
	}
	order := compare(early.start, late.start)
	if order > 0 {
		early, late = late, early
	}
	switch {
	case early.end.IsNull():
		return pgtypes.Null
	case order != 0 && compare(late.start, early.end) < 0:
		return pgtypes.BoolValue(true)
	case late.end.IsNull():
		return pgtypes.Null
	}
	return pgtypes.BoolValue(order == 0)
}
