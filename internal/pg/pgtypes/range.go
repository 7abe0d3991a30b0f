package pgtypes

import (
	"math"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
)

// The built-in range types.
const (
	Int4RangeOID OID = 3904
	NumRangeOID  OID = 3906
	TSRangeOID   OID = 3908
	TSTZRangeOID OID = 3910
	DateRangeOID OID = 3912
	Int8RangeOID OID = 3926
)

var rangeSubtypes = map[OID]OID{
	Int4RangeOID: Int4OID, NumRangeOID: NumericOID, TSRangeOID: TimestampOID,
	TSTZRangeOID: TimestampTZOID, DateRangeOID: DateOID, Int8RangeOID: Int8OID,
}

// Subtype returns the type of a range's bounds.
func (t Type) Subtype() (subtype Type, isRange bool) {
	oid, isRange := rangeSubtypes[t.OID]
	return Of(oid), isRange && t.Def == nil
}

// Scalar returns what t's values are made of: an array's element, a range's or multirange's bound, or else t.
func (t Type) Scalar() Type {
	if elem, isArray := t.Elem(); isArray {
		t = elem
	}
	if member, isMultirange := t.MemberRange(); isMultirange {
		t = member
	}
	if subtype, isRange := t.Subtype(); isRange {
		return subtype
	}
	return t
}

// Bound is one end of a range. Its Value is NULL where the range has no end.
type Bound struct {
	Value     Value
	Inclusive bool
	IsUpper   bool
}

// Range is an unpacked range. An empty one has no bounds.
type Range struct {
	Lower, Upper Bound
	Empty        bool
}

// EmptyRange is the empty value of every range type.
var EmptyRange = TextValue("empty")

// Flipped returns the bound at which the range next to b's begins or ends.
func (b Bound) Flipped() Bound { return Bound{b.Value, !b.Inclusive, !b.IsUpper} }

// side tells whether the bound lies just before its value, on it or just after it. Without a value, it tells the infinity.
func (b Bound) side() int {
	switch {
	case b.Inclusive && !b.Value.IsNull():
		return 0
	case b.IsUpper == b.Value.IsNull():
		return 1
	}
	return -1
}

// CompareBounds returns a number with the sign of the order of two bounds, upper or lower, of that subtype.
func CompareBounds(subtype Type, a, b Bound) int {
	switch {
	case a.Value.IsNull() && !b.Value.IsNull():
		return a.side()
	case b.Value.IsNull() && !a.Value.IsNull():
		return -b.side()
	}
	if order := Compare(Canonical, subtype, a.Value, b.Value); order != 0 {
		return order
	}
	return a.side() - b.side()
}

// RangeValue returns the range of type t between two bounds, in its canonical form.
func RangeValue(t Type, lower, upper Bound) (Value, error) {
	subtype, _ := t.Subtype()
	r := Range{
		Lower: Bound{Value: lower.Value, Inclusive: lower.Inclusive && !lower.Value.IsNull()},
		Upper: Bound{Value: upper.Value, Inclusive: upper.Inclusive && !upper.Value.IsNull(), IsUpper: true},
	}
	if !lower.Value.IsNull() && !upper.Value.IsNull() && Compare(Canonical, subtype, lower.Value, upper.Value) > 0 {
		return Null, pgerr.New(codes.DataException, "range lower bound must be less than or equal to range upper bound")
	}
	if CompareBounds(subtype, r.Lower, r.Upper) <= 0 && (subtype.IsInteger() || subtype.OID == DateOID) {
		for _, bound := range []*Bound{&r.Lower, &r.Upper} {
			if err := bound.closeLeft(subtype); err != nil {
				return Null, err
			}
		}
	}
	r.Empty = CompareBounds(subtype, r.Lower, r.Upper) > 0
	return TextValue(string(r.appendText(nil, Canonical, subtype))), nil
}

// lastDate is 5874897-12-31.
const lastDate = 2145031948

// closeLeft moves a discrete bound, so that a lower one is inclusive and an upper one is not.
func (b *Bound) closeLeft(subtype Type) error {
	n, isDate := b.Value.word, subtype.OID == DateOID
	switch {
	case b.Value.IsNull() || b.Inclusive != b.IsUpper || isDate && (n == DateInfinity || n == DateNegInfinity):
		return nil
	case isDate && n == lastDate:
		return pgerr.New(codes.DatetimeFieldOverflow, "date out of range")
	case n == math.MaxInt64 || n == math.MaxInt32 && subtype.OID == Int4OID:
		return pgerr.New(codes.NumericValueOutOfRange, "%s out of range", subtype)
	}
	b.Value, b.Inclusive = IntValue(n+1), !b.Inclusive
	return nil
}

// rangeKey puts the empty range first, and orders the others by their lower and then their upper bound.
func rangeKey(dst []byte, _ *Env, t Type, v Value) []byte {
	r, err := UnpackRange(t, v)
	switch {
	case err != nil:
		return appendMalformedKey(dst, v)
	case r.Empty:
		return append(dst, 0)
	}
	const finite = 2
	for _, bound := range []Bound{r.Lower, r.Upper} {
		if !bound.Value.IsNull() {
			dst = AppendKey(append(dst, finite), Canonical, t.Scalar(), bound.Value)
		}
		dst = append(dst, byte(finite+bound.side()))
	}
	return dst
}
