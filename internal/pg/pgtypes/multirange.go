package pgtypes

import (
	"cmp"
	"slices"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
)

// memberRanges gives the range type of each multirange type.
var memberRanges = map[OID]OID{4451: Int4RangeOID, 4532: NumRangeOID, 4533: TSRangeOID, 4534: TSTZRangeOID, 4535: DateRangeOID, 4536: Int8RangeOID}

func init() {
	for oid := range memberRanges {
		codecs[oid] = &codec{parse: parseMultirange, format: formatMultirange, decode: decodeMultirange, encode: encodeMultirange, key: multirangeKey}
	}
}

// MemberRange returns the type of a multirange's ranges.
func (t Type) MemberRange() (member Type, isMultirange bool) {
	oid, isMultirange := memberRanges[t.OID]
	return Of(oid), isMultirange && t.Def == nil
}

// Multirange is the inverse of MemberRange.
func (t Type) Multirange() (multirange Type, isRange bool) {
	for oid, member := range memberRanges {
		if member == t.OID {
			return Of(oid), true
		}
	}
	return Type{}, false
}

// MultirangeValue returns the union of some canonical ranges, which it sorts in place.
func MultirangeValue(t Type, ranges []Range) Value {
	subtype := t.Scalar()
	ranges = slices.DeleteFunc(ranges, func(r Range) bool { return r.Empty })
	slices.SortStableFunc(ranges, func(a, b Range) int {
		return cmp.Or(CompareBounds(subtype, a.Lower, b.Lower), CompareBounds(subtype, a.Upper, b.Upper))
	})
	merged := ranges[:0]
	for _, r := range ranges {
		if last := len(merged) - 1; last >= 0 && (merged[last].Upper.Value.IsNull() || CompareBounds(subtype, merged[last].Upper.Flipped(), r.Lower) >= 0) {
			// Of two equal bounds, the later one's spelling stays.
			if CompareBounds(subtype, merged[last].Lower, r.Lower) < 0 {
				r.Lower = merged[last].Lower
			}
			if CompareBounds(subtype, merged[last].Upper, r.Upper) > 0 {
				r.Upper = merged[last].Upper
			}
			merged = merged[:last]
		}
		merged = append(merged, r)
	}
	return TextValue(string(appendRanges(nil, Canonical, subtype, merged)))
}

// UnpackRanges reads a multirange that is not NULL, or a range as the multirange of it alone.
func UnpackRanges(t Type, v Value) ([]Range, error) {
	member, isMultirange := t.MemberRange()
	if isMultirange {
		return readRanges(v.text, func(text string) (Range, error) { return UnpackRange(member, TextValue(text)) })
	}
	r, err := UnpackRange(t, v)
	if r.Empty {
		return nil, err
	}
	return []Range{r}, err
}

func readRanges(literal string, parseMember func(string) (Range, error)) (ranges []Range, err error) {
	malformed := func(detail string) ([]Range, error) {
		return nil, pgerr.New(codes.InvalidTextRepresentation, `malformed multirange literal: "%s"`, literal).WithDetail("%s", detail)
	}
	rest := literal
	take := func(token string) (found bool) {
		rest, found = strings.CutPrefix(strings.TrimLeft(rest, inputSpaces), token)
		return found
	}
	if !take("{") {
		return malformed("Missing left brace.")
	}
	for more := !take("}"); more; more = !take("}") {
		if ranges != nil && !take(",") {
			return malformed("Expected comma or end of multirange.")
		}
		rest = strings.TrimLeft(rest, inputSpaces)
		length := len(EmptyRange.text)
		if !strings.EqualFold(rest[:min(length, len(rest))], EmptyRange.text) {
			if !strings.HasPrefix(rest, "[") && !strings.HasPrefix(rest, "(") {
				return malformed("Expected range start.")
			}
			_, length = readField(rest, ")]")
			if length++; length > len(rest) {
				return malformed("Unexpected end of input.")
			}
		}
		r, err := parseMember(rest[:length])
		if ranges, rest = append(ranges, r), rest[length:]; err != nil {
			return nil, err
		}
	}
	if strings.TrimLeft(rest, inputSpaces) != "" {
		return malformed("Junk after closing right brace.")
	}
	return ranges, nil
}

func appendRanges(dst []byte, env *Env, subtype Type, ranges []Range) []byte {
	dst = append(dst, '{')
	for i, r := range ranges {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = r.appendText(dst, env, subtype)
	}
	return append(dst, '}')
}

// Pack returns a canonical range as a value of range type t.
func (r Range) Pack(t Type) Value { return TextValue(string(r.appendText(nil, Canonical, t.Scalar()))) }

func parseMultirange(env *Env, t Type, text string) (Value, error) {
	member, _ := t.MemberRange()
	ranges, err := readRanges(text, func(text string) (Range, error) {
		v, err := Parse(env, member, text)
		if err != nil {
			return Range{}, err
		}
		return UnpackRange(member, v)
	})
	return MultirangeValue(t, ranges), err
}

func formatMultirange(dst []byte, env *Env, t Type, v Value) []byte {
	if ranges, err := UnpackRanges(t, v); err == nil {
		return appendRanges(dst, env, t.Scalar(), ranges)
	}
	return append(dst, v.text...)
}

func encodeMultirange(dst []byte, t Type, v Value) []byte {
	member, _ := t.MemberRange()
	ranges, _ := UnpackRanges(t, v)
	dst = appendWord(dst, len(ranges))
	for _, r := range ranges {
		dst = appendMember(dst, member, r.Pack(member))
	}
	return dst
}

func decodeMultirange(env *Env, t Type, data []byte) (Value, error) {
	member, _ := t.MemberRange()
	r := memberReader{data: data}
	var ranges []Range
	for count := uint32(r.word()); uint32(len(ranges)) < count && r.err == nil; {
		v := r.member(env, member)
		if v.IsNull() {
			r.fail(codes.ProtocolViolation, "insufficient data left in message")
		}
		unpacked, err := UnpackRange(member, v)
		ranges, r.err = append(ranges, unpacked), cmp.Or(r.err, err)
	}
	if err := r.finish(); err != nil {
		return Null, err
	}
	return MultirangeValue(t, ranges), nil
}

func multirangeKey(dst []byte, env *Env, t Type, v Value) []byte {
	member, _ := t.MemberRange()
	ranges, err := UnpackRanges(t, v)
	if err != nil {
		return appendMalformedKey(dst, v)
	}
	for _, r := range ranges {
		dst = rangeKey(dst, env, member, r.Pack(member))
	}
	return append(dst, 0)
}
