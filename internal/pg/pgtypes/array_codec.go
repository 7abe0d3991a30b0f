package pgtypes

import (
	"encoding/binary"
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
)

func init() {
	arrayCodec = &codec{parse: parseArray, format: formatArray, decode: decodeArray, encode: encodeArray, fit: fitArray, key: arrayKey}
}

// parseNested reads the canonical text of an array's element or a record's field.
func parseNested(t Type, text string) (Value, error) {
	if t.Kind() == KindText && t.OID != ByteaOID && t.OID != CharOID {
		return TextValue(text), nil
	}
	return Parse(Canonical, t.Bare(), text)
}

// printsCanonically reports whether env spells values of t as Canonical does.
func printsCanonically(env *Env, t Type) bool {
	switch t = t.Scalar(); t.OID {
	case BoolOID, Int2OID, Int4OID, Int8OID, OidOID, XidOID, TimeOID:
		return true
	case Float4OID, Float8OID:
		return env.ExtraFloatDigits > 0
	case ByteaOID:
		return !env.ByteaEscape
	case RecordOID:
		return !slices.ContainsFunc(t.fields(), func(f Field) bool { return !printsCanonically(env, f.Type) })
	}
	return t.Kind() == KindText || env == Canonical
}

// heldArray unpacks a value, which cannot fail because values hold canonical text.
func heldArray(t Type, v Value) Array {
	a, _ := UnpackArray(t, v)
	return a
}

func parseArray(env *Env, t Type, text string) (Value, error) {
	elem, _ := t.Elem()
	a, err := readArray(t, text, func(text string) (Value, error) { return Parse(env, elem, text) })
	if err != nil {
		return Null, err
	}
	return a.Pack(t), nil
}

func formatArray(dst []byte, env *Env, t Type, v Value) []byte {
	if printsCanonically(env, t) {
		return append(dst, v.text...)
	}
	return heldArray(t, v).appendText(dst, env, t)
}

func fitArray(t Type, v Value, explicit bool) (Value, error) {
	elem, _ := t.Elem()
	a, err := heldArray(t, v).Map(func(v Value) (Value, error) { return Fit(elem, v, explicit) })
	if err != nil {
		return Null, err
	}
	return a.Pack(t), nil
}

// arrayKey orders by elements first and by shape last. An oidvector orders by length first.
func arrayKey(dst []byte, env *Env, t Type, v Value) []byte {
	a := heldArray(t, v)
	elem, _ := t.Elem()
	if t.OID == OidVectorOID {
		dst = appendIntKey(dst, int64(len(a.Elems)))
	}
	for _, v := range a.Elems {
		dst = appendMemberKey(dst, env, elem, v)
	}
	dst = append(dst, 0, byte(len(a.Dims)))
	for _, dim := range a.Dims {
		dst = appendIntKey(dst, int64(dim.Length))
	}
	for _, dim := range a.Dims {
		dst = appendIntKey(dst, int64(dim.Lower))
	}
	return dst
}

// appendMemberKey appends a key that starts with a byte above zero and puts NULL last.
func appendMemberKey(dst []byte, env *Env, t Type, v Value) []byte {
	if v.IsNull() {
		return append(dst, 2)
	}
	return AppendKey(append(dst, 1), env, t, v)
}

func appendWord(dst []byte, n int) []byte { return binary.BigEndian.AppendUint32(dst, uint32(n)) }

// appendMember appends a value's length and binary form.
func appendMember(dst []byte, t Type, v Value) []byte {
	if v.IsNull() {
		return appendWord(dst, -1)
	}
	start := len(dst)
	dst = AppendBinary(appendWord(dst, 0), t, v)
	binary.BigEndian.PutUint32(dst[start:], uint32(len(dst)-start-4))
	return dst
}

func encodeArray(dst []byte, t Type, v Value) []byte {
	a := heldArray(t, v)
	elem, _ := t.Elem()
	hasNulls := BoolValue(slices.Contains(a.Elems, Null))
	dst = appendWord(appendWord(appendWord(dst, len(a.Dims)), int(hasNulls.word)), int(elem.Listed()))
	for _, dim := range a.Dims {
		dst = appendWord(appendWord(dst, dim.Length), dim.Lower)
	}
	for _, v := range a.Elems {
		dst = appendMember(dst, elem, v)
	}
	return dst
}

// memberReader reads the binary form of an array or record. After the first error it reads zeros.
type memberReader struct {
	data []byte
	err  error
}

func (r *memberReader) fail(code codes.Code, format string, args ...any) {
	if r.err == nil {
		r.err = pgerr.New(code, format, args...)
	}
}

func (r *memberReader) word() int {
	if len(r.data) < 4 {
		r.fail(codes.ProtocolViolation, "insufficient data left in message")
	}
	if r.err != nil {
		return 0
	}
	n := int32(binary.BigEndian.Uint32(r.data))
	r.data = r.data[4:]
	return int(n)
}

func (r *memberReader) member(env *Env, t Type) (v Value) {
	length := r.word()
	if length < -1 || length > len(r.data) {
		r.fail(codes.InvalidBinaryRepresentation, "insufficient data left in message")
	}
	if r.err == nil && length >= 0 {
		v, r.err = Decode(env, t, r.data[:length])
		r.data = r.data[length:]
	}
	return v
}

// expectType reads a member's type. Only built-in OIDs are stable enough to be held against the client.
func (r *memberReader) expectType(t Type, member string) {
	oid := OID(uint32(r.word()))
	if _, builtin := Builtin(oid); oid != t.OID && t.Named() == nil && (builtin || oid == 0) {
		r.fail(codes.DatatypeMismatch, "binary data has %s %d (%s) instead of expected %d (%s)", member, oid, Of(oid), t.OID, t)
	}
}

func (r *memberReader) finish() error {
	if len(r.data) > 0 {
		r.fail(codes.InvalidBinaryRepresentation, "incorrect binary data format")
	}
	return r.err
}

func decodeArray(env *Env, t Type, data []byte) (Value, error) {
	r := memberReader{data: data}
	elem, _ := t.Elem()
	count := r.word()
	switch {
	case count < 0:
		return Null, pgerr.New(codes.InvalidBinaryRepresentation, "invalid number of dimensions: %d", count)
	case count > MaxArrayDims:
		return Null, TooManyDims(count)
	}
	if flags := r.word(); flags != 0 && flags != 1 {
		r.fail(codes.InvalidBinaryRepresentation, "invalid array flags")
	}
	r.expectType(elem, "array element type")
	var a Array
	for range count {
		a.Dims = append(a.Dims, Dim{Length: r.word(), Lower: r.word()})
	}
	size, err := arraySize(a.Dims)
	if err != nil {
		return Null, err
	}
	for len(a.Elems) < size && r.err == nil {
		a.Elems = append(a.Elems, r.member(env, elem))
	}
	if isVector(t) && (count != 1 || a.Dims[0].Lower != 0 || slices.Contains(a.Elems, Null)) {
		r.fail(codes.InvalidBinaryRepresentation, "invalid %s data", t)
	}
	if err := r.finish(); err != nil {
		return Null, err
	}
	return a.Pack(t), nil
}
