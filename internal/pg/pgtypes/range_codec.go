package pgtypes

import (
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
)

func init() {
	for oid := range rangeSubtypes {
		codecs[oid] = &codec{parse: parseRange, format: formatRange, decode: decodeRange, encode: encodeRange, key: rangeKey}
	}
}

// UnpackRange reads a value of range type t that is not NULL.
func UnpackRange(t Type, v Value) (Range, error) {
	return readRange(v.text, func(text string) (Value, error) { return parseNested(t.Scalar(), text) })
}

func parseRange(env *Env, t Type, text string) (Value, error) {
	r, err := readRange(text, func(text string) (Value, error) { return Parse(env, t.Scalar(), text) })
	if err != nil || r.Empty {
		return EmptyRange, err
	}
	return RangeValue(t, r.Lower, r.Upper)
}

func readRange(literal string, parseBound func(string) (Value, error)) (r Range, err error) {
	malformed := func(detail string) (Range, error) {
		return r, pgerr.New(codes.InvalidTextRepresentation, `malformed range literal: "%s"`, literal).WithDetail("%s", detail)
	}
	rest, empty := strings.TrimLeft(literal, inputSpaces), EmptyRange.text
	if len(rest) >= len(empty) && strings.EqualFold(rest[:len(empty)], empty) {
		if strings.TrimLeft(rest[len(empty):], inputSpaces) != "" {
			return malformed(`Junk after "empty" key word.`)
		}
		return Range{Empty: true}, nil
	}
	if rest == "" || rest[0] != '[' && rest[0] != '(' {
		return malformed("Missing left parenthesis or bracket.")
	}
	r.Lower.Inclusive, r.Upper.IsUpper = rest[0] == '[', true
	var texts [2]string
	var lengths [2]int
	for i := range texts {
		texts[i], lengths[i] = readField(rest[1:], ",)]")
		switch rest = rest[1+lengths[i]:]; {
		case rest == "":
			return malformed("Unexpected end of input.")
		case i == 0 && rest[0] != ',':
			return malformed("Missing comma after lower bound.")
		case i == 1 && rest[0] == ',':
			return malformed("Too many commas.")
		}
	}
	if r.Upper.Inclusive = rest[0] == ']'; strings.TrimLeft(rest[1:], inputSpaces) != "" {
		return malformed("Junk after right parenthesis or bracket.")
	}
	for i, bound := range []*Bound{&r.Lower, &r.Upper} {
		if lengths[i] > 0 && err == nil {
			bound.Value, err = parseBound(texts[i])
		}
	}
	return r, err
}

func (r Range) appendText(dst []byte, env *Env, subtype Type) []byte {
	if r.Empty {
		return append(dst, EmptyRange.text...)
	}
	dst = append(dst, "(["[BoolValue(r.Lower.Inclusive).word])
	if !r.Lower.Value.IsNull() {
		dst = appendField(dst, env, subtype, r.Lower.Value)
	}
	if dst = append(dst, ','); !r.Upper.Value.IsNull() {
		dst = appendField(dst, env, subtype, r.Upper.Value)
	}
	return append(dst, ")]"[BoolValue(r.Upper.Inclusive).word])
}

func formatRange(dst []byte, env *Env, t Type, v Value) []byte {
	if !printsCanonically(env, t) {
		if r, err := UnpackRange(t, v); err == nil {
			return r.appendText(dst, env, t.Scalar())
		}
	}
	return append(dst, v.text...)
}

// The flags that start a range's binary form. Each of an upper bound is twice that of a lower one.
const rangeIsEmpty, boundIsInclusive, boundIsMissing = 1, 2, 8

func encodeRange(dst []byte, t Type, v Value) []byte {
	r, _ := UnpackRange(t, v)
	if r.Empty {
		return append(dst, rangeIsEmpty)
	}
	flags := len(dst)
	dst = append(dst, 0)
	for i, bound := range []Bound{r.Lower, r.Upper} {
		if bound.Inclusive {
			dst[flags] |= boundIsInclusive << i
		}
		if bound.Value.IsNull() {
			dst[flags] |= boundIsMissing << i
		} else {
			dst = appendMember(dst, t.Scalar(), bound.Value)
		}
	}
	return dst
}

func decodeRange(env *Env, t Type, data []byte) (Value, error) {
	if len(data) == 0 {
		return Null, checkBinarySize(data, 1)
	}
	flags, r := data[0], memberReader{data: data[1:]}
	var bounds [2]Bound
	for i := range bounds {
		if bounds[i].Inclusive = flags&(boundIsInclusive<<i) != 0; flags&(rangeIsEmpty|boundIsMissing<<i) != 0 {
			continue
		}
		if bounds[i].Value = r.member(env, t.Scalar()); bounds[i].Value.IsNull() {
			r.fail(codes.ProtocolViolation, "insufficient data left in message")
		}
	}
	if err := r.finish(); err != nil || flags&rangeIsEmpty != 0 {
		return EmptyRange, err
	}
	return RangeValue(t, bounds[0], bounds[1])
}
