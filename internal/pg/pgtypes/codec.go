package pgtypes

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/yoda-proxy/yoda/internal/pg/decimal"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
)

// codec is everything that one type, or one family of types, does to non-NULL values.
type codec struct {
	parse  func(env *Env, t Type, text string) (Value, error)
	format func(dst []byte, env *Env, t Type, v Value) []byte
	decode func(env *Env, t Type, data []byte) (Value, error)
	encode func(dst []byte, t Type, v Value) []byte
	// fit applies t.Mod. It is nil for types without modifiers.
	fit func(t Type, v Value, explicit bool) (Value, error)
	// key appends a sort key (see AppendKey). It is nil for types without an order.
	key func(dst []byte, env *Env, t Type, v Value) []byte
}

// Each file of this package fills in its own types at start-up.
var (
	codecs                                          = map[OID]*codec{}
	arrayCodec, enumCodec, recordCodec, opaqueCodec *codec
)

func codecOf(t Type) *codec {
	if t.Def == nil {
		if c, found := codecs[t.OID]; found {
			return c
		}
	}
	switch {
	case t.IsOpaque():
		return opaqueCodec
	case t.IsEnum():
		return enumCodec
	case t.OID == RecordOID:
		return recordCodec
	case t.Def != nil && t.OID == t.Def.OID:
		return standardCodecs[t.Def.Standard]
	}
	if elem, isArray := t.Elem(); isArray && codecOf(elem) != nil {
		return arrayCodec
	}
	return nil
}

// Supported reports whether values of t can be read and written.
func Supported(t Type) bool { return codecOf(t) != nil }

// Storable reports whether a column of the embedded store can have type t.
func Storable(t Type) bool { return Supported(t) && t.Scalar().OID != RefCursorOID && !Inner(t) }

// Native reports whether the mirror holds a source's column of a built-in type as that type. Any other is opaque.
func Native(t Type) bool {
	if elem, isArray := t.Elem(); isArray {
		t = elem
	}
	_, isRange := t.Subtype()
	return Storable(t) && !OwnOnly(t) && !isRange && t.OID != InetOID && t.OID != CidrOID
}

// OwnOnly reports whether t, or its element, is computed on only where the catalog is our own.
func OwnOnly(t Type) bool {
	if elem, isArray := t.Elem(); isArray {
		t = elem
	}
	_, isMultirange := t.MemberRange()
	return t.Def == nil && (isMultirange || t.IsBits() || Inner(t) ||
		slices.Contains([]OID{TSVectorOID, TSQueryOID, RegConfigOID, MoneyOID, MacAddrOID, PointOID}, t.OID))
}

// Ordered reports whether values of t can be compared, sorted and grouped.
func Ordered(t Type) bool {
	if elem, isArray := t.Elem(); isArray {
		return Ordered(elem)
	}
	if t.OID == RecordOID && t.Def != nil {
		for _, field := range t.Def.Fields {
			if !Ordered(field.Type) {
				return false
			}
		}
	}
	c := codecOf(t)
	return c != nil && c.key != nil
}

// Parse reads a value's text as the type's input function does, and applies t.Mod as an assignment would.
func Parse(env *Env, t Type, text string) (Value, error) {
	c := codecOf(t)
	if c == nil {
		return Null, pgerr.Unsupported("type %s", t)
	}
	var v Value
	var err error
	if env.Upstream == nil {
		v, err = c.parse(env, t, text)
	} else {
		v, err = parseAsUpstream(c, env, t, text)
	}
	if err != nil {
		return Null, err
	}
	return Fit(t, v, false)
}

// Decode reads a value's binary form, and applies t.Mod as an assignment would.
func Decode(env *Env, t Type, data []byte) (Value, error) {
	c := codecOf(t)
	if c == nil || c.decode == nil {
		return Null, pgerr.Unsupported("binary input of type %s", t)
	}
	v, err := c.decode(env, t, data)
	if err != nil {
		return Null, err
	}
	return Fit(t, v, false)
}

// Fit applies t.Mod to v: it rounds, pads, or fails. An explicit cast cuts strings short where an assignment fails.
func Fit(t Type, v Value, explicit bool) (Value, error) {
	if t.Mod == NoMod || v.IsNull() {
		return v, nil
	}
	if c := codecOf(t); c != nil && c.fit != nil {
		return c.fit(t, v, explicit)
	}
	return v, nil
}

// AppendText appends the text form of a non-NULL value of a supported type.
func AppendText(dst []byte, env *Env, t Type, v Value) []byte {
	return codecOf(t).format(dst, env, t, v)
}

// Format returns the text form of a non-NULL value of a supported type.
func Format(env *Env, t Type, v Value) string { return string(AppendText(nil, env, t, v)) }

// HasBinary reports whether t has a binary form here.
func HasBinary(t Type) bool {
	if elem, isArray := t.Elem(); isArray {
		return HasBinary(elem)
	}
	c := codecOf(t)
	return c != nil && c.encode != nil
}

// AppendBinary appends the binary form of a non-NULL value, for a type that HasBinary.
func AppendBinary(dst []byte, t Type, v Value) []byte { return codecOf(t).encode(dst, t, v) }

// AppendKey appends the sort key of a non-NULL value of an Ordered type. Keys compare bytewise as their
// values do, are equal exactly when the values are, and none is a prefix of another, so they can be joined.
func AppendKey(dst []byte, env *Env, t Type, v Value) []byte { return codecOf(t).key(dst, env, t, v) }

// Compare orders two non-NULL values of an Ordered type.
func Compare(env *Env, t Type, a, b Value) int {
	switch {
	case a == b:
		return 0
	case a.kind == KindInt:
		return cmp.Compare(a.word, b.word)
	case t.OID == NumericOID:
		return decimal.CompareTexts(a.text, b.text)
	case env.Collation == nil && (t.OID == TextOID || t.OID == VarcharOID):
		return strings.Compare(a.text, b.text)
	}
	return bytes.Compare(AppendKey(nil, env, t, a), AppendKey(nil, env, t, b))
}

// appendIntKey appends a key that orders signed integers.
func appendIntKey(dst []byte, n int64) []byte {
	u := uint64(n) ^ 1<<63
	return append(dst, byte(u>>56), byte(u>>48), byte(u>>40), byte(u>>32), byte(u>>24), byte(u>>16), byte(u>>8), byte(u))
}

// intKey is the key function of every type held as KindInt.
func intKey(dst []byte, _ *Env, _ Type, v Value) []byte { return appendIntKey(dst, v.word) }

// appendStringKey appends a key that orders text in env's collation.
func appendStringKey(dst []byte, env *Env, text string) []byte {
	if env.Collation != nil {
		dst = append(env.Collation.AppendKey(dst, text), 0)
	}
	return append(append(dst, text...), 0)
}

// formatVerbatim is the format function of types whose held text is their output.
func formatVerbatim(dst []byte, _ *Env, _ Type, v Value) []byte { return append(dst, v.text...) }
