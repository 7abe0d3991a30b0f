package pgtypes

import (
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
)

func init() {
	recordCodec = &codec{parse: parseRecord, format: formatRecord, decode: decodeRecord, encode: encodeRecord, key: recordKey}
	// A record whose fields are unknown can only be printed.
	codecs[RecordOID] = &codec{
		format: formatVerbatim,
		parse:  func(*Env, Type, string) (Value, error) { return Null, shapelessRecord() },
	}
}

func shapelessRecord() error {
	return pgerr.New(codes.FeatureNotSupported, "input of anonymous composite types is not implemented")
}

func (t Type) fields() []Field {
	if t.Def == nil {
		return nil
	}
	return t.Def.Fields
}

// RecordValue returns the record of type t that has those fields.
func RecordValue(t Type, fields []Value) Value {
	return TextValue(string(appendRecord(nil, Canonical, t, fields)))
}

// UnpackRecord returns the fields of a record of type t. Those of NULL are all NULL.
func UnpackRecord(t Type, v Value) ([]Value, error) {
	if v.IsNull() {
		return make([]Value, len(t.fields())), nil
	}
	return readRecord(t, v.text, parseNested)
}

// heldRecord unpacks a value, which cannot fail because values hold canonical text.
func heldRecord(t Type, v Value) []Value {
	fields, _ := UnpackRecord(t, v)
	return fields
}

func readRecord(t Type, literal string, parseField func(Type, string) (Value, error)) ([]Value, error) {
	if t.Def == nil {
		return nil, shapelessRecord()
	}
	malformed := func(detail string) error {
		return pgerr.New(codes.InvalidTextRepresentation, `malformed record literal: "%s"`, literal).WithDetail("%s", detail)
	}
	rest, found := strings.CutPrefix(strings.TrimLeft(literal, literalSpace), "(")
	if !found {
		return nil, malformed("Missing left parenthesis.")
	}
	values := make([]Value, len(t.Def.Fields))
	for i, field := range t.Def.Fields {
		if i > 0 {
			if rest, found = strings.CutPrefix(rest, ","); !found {
				return nil, malformed("Too few columns.")
			}
		}
		text, length := readField(rest, ",)")
		if length >= len(rest) {
			return nil, malformed("Unexpected end of input.")
		}
		if rest = rest[length:]; length > 0 {
			var err error
			if values[i], err = parseField(field.Type, text); err != nil {
				return nil, err
			}
		}
	}
	if rest, found = strings.CutPrefix(rest, ")"); !found {
		return nil, malformed("Too many columns.")
	}
	if strings.TrimLeft(rest, literalSpace) != "" {
		return nil, malformed("Junk after right parenthesis.")
	}
	return values, nil
}

// readField returns the text of the field at the start of s, and how many bytes it takes before one of ends.
func readField(s, ends string) (text string, length int) {
	if end := strings.IndexAny(s, ends); end >= 0 && !strings.ContainsAny(s[:end], `"\`) {
		return s[:end], end
	}
	var plain []byte
	for quoted := false; length < len(s) && (quoted || strings.IndexByte(ends, s[length]) < 0); length++ {
		switch c := s[length]; {
		case length+1 < len(s) && (c == '\\' || quoted && c == '"' && s[length+1] == '"'):
			length++
			plain = append(plain, s[length])
		case c == '"':
			quoted = !quoted
		default:
			plain = append(plain, c)
		}
	}
	return string(plain), length
}

func appendRecord(dst []byte, env *Env, t Type, fields []Value) []byte {
	dst = append(dst, '(')
	for i, v := range fields {
		if i > 0 {
			dst = append(dst, ',')
		}
		if !v.IsNull() {
			dst = appendField(dst, env, t.Def.Fields[i].Type, v)
		}
	}
	return append(dst, ')')
}

func appendField(dst []byte, env *Env, t Type, v Value) []byte {
	start := len(dst)
	if dst = AppendText(dst, env, t, v); !needsQuotes(dst[start:], "()") {
		return dst
	}
	text := string(dst[start:])
	dst = append(dst[:start], '"')
	for i := range len(text) {
		if text[i] == '"' || text[i] == '\\' {
			dst = append(dst, text[i])
		}
		dst = append(dst, text[i])
	}
	return append(dst, '"')
}

func parseRecord(env *Env, t Type, text string) (Value, error) {
	fields, err := readRecord(t, text, func(t Type, text string) (Value, error) { return Parse(env, t, text) })
	if err != nil {
		return Null, err
	}
	return RecordValue(t, fields), nil
}

func formatRecord(dst []byte, env *Env, t Type, v Value) []byte {
	if printsCanonically(env, t) {
		return append(dst, v.text...)
	}
	return appendRecord(dst, env, t, heldRecord(t, v))
}

func recordKey(dst []byte, env *Env, t Type, v Value) []byte {
	for i, field := range heldRecord(t, v) {
		dst = appendMemberKey(dst, env, t.Def.Fields[i].Type, field)
	}
	return append(dst, 0)
}

func encodeRecord(dst []byte, t Type, v Value) []byte {
	dst = appendWord(dst, len(t.Def.Fields))
	for i, field := range heldRecord(t, v) {
		fieldType := t.Def.Fields[i].Type
		declared := fieldType.Listed()
		if t.Def.Fields[i].Untyped {
			declared = UnknownOID
		}
		dst = appendMember(appendWord(dst, int(declared)), fieldType, field)
	}
	return dst
}

func decodeRecord(env *Env, t Type, data []byte) (Value, error) {
	r := memberReader{data: data}
	values := make([]Value, len(t.Def.Fields))
	if count := r.word(); count != len(values) {
		r.fail(codes.DatatypeMismatch, "wrong number of columns: %d, expected %d", count, len(values))
	}
	for i, field := range t.Def.Fields {
		r.expectType(field.Type, "type")
		values[i] = r.member(env, field.Type)
	}
	if err := r.finish(); err != nil {
		return Null, err
	}
	return RecordValue(t, values), nil
}
