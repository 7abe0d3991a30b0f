package pgtypes

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/base/memory"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
)

// MaxNameLength is the most bytes that a name holds.
const MaxNameLength = 63

// lengthModBias is what the modifier of char(n) and varchar(n) adds to n.
const lengthModBias = 4

func init() {
	text := codec{parse: parseString, format: formatVerbatim, decode: decodeString, encode: encodeVerbatim, key: collatedKey}
	varchar, bpchar, name, enum := text, text, text, text
	varchar.fit = fitLength
	bpchar.fit, bpchar.key = fitLength, bpcharKey
	name.parse, name.decode, name.key = parseName, decodeName, bytewiseKey
	enum.parse, enum.decode, enum.key = parseEnum, decodeEnum, enumKey

	codecs[TextOID], codecs[UnknownOID], codecs[NodeTreeOID] = &text, &text, &text
	codecs[VarcharOID], codecs[BpcharOID], codecs[NameOID], enumCodec = &varchar, &bpchar, &name, &enum
	codecs[ACLItemOID] = &codec{parse: parseString, format: formatVerbatim, key: bytewiseKey}
	codecs[CharOID] = &codec{parse: parseChar, format: formatVerbatim, decode: decodeChar, encode: encodeChar, key: charKey}
	codecs[VoidOID] = &codec{parse: parseVoid, format: formatVerbatim, encode: encodeVerbatim}
	codecs[RefCursorOID] = &codec{parse: parseString, format: formatVerbatim, decode: decodeString, encode: encodeVerbatim}
	opaqueCodec = &codec{parse: parseString, format: formatVerbatim}
}

func parseString(_ *Env, _ Type, text string) (Value, error) {
	return TextValue(text), CheckEncoding(text)
}

func decodeString(env *Env, t Type, data []byte) (Value, error) {
	return parseString(env, t, string(data))
}

func encodeVerbatim(dst []byte, _ Type, v Value) []byte { return append(dst, v.text...) }

func collatedKey(dst []byte, env *Env, _ Type, v Value) []byte {
	return appendStringKey(dst, env, v.text)
}

func bytewiseKey(dst []byte, _ *Env, _ Type, v Value) []byte {
	return appendStringKey(dst, Canonical, v.text)
}

func bpcharKey(dst []byte, env *Env, _ Type, v Value) []byte {
	return appendStringKey(dst, env, strings.TrimRight(v.text, " "))
}

// fitLength cuts varchar(n) and char(n) to n characters, and pads the latter. Only spaces are cut silently.
func fitLength(t Type, v Value, explicit bool) (Value, error) {
	limit := int(t.Mod) - lengthModBias
	if limit < 0 || t.OID == VarcharOID && len(v.text) <= limit {
		return v, nil
	}
	count := 0
	for offset := range v.text {
		if count == limit {
			if !explicit && strings.TrimLeft(v.text[offset:], " ") != "" {
				return Null, pgerr.New(codes.StringDataRightTruncation, "value too long for type %s(%d)", t, limit)
			}
			return TextValue(v.text[:offset]), nil
		}
		count++
	}
	if t.OID == BpcharOID {
		return TextValue(v.text + strings.Repeat(" ", limit-count)), nil
	}
	return v, nil
}

// TruncateName cuts text to the whole characters that fit in a name.
func TruncateName(text string) string {
	if len(text) <= MaxNameLength {
		return text
	}
	end := MaxNameLength
	for end > 0 && !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end]
}

func parseName(_ *Env, _ Type, text string) (Value, error) {
	return TextValue(TruncateName(text)), CheckEncoding(text)
}

func decodeName(env *Env, t Type, data []byte) (Value, error) {
	if len(data) > MaxNameLength {
		return Null, pgerr.New(codes.NameTooLong, "identifier too long").
			WithDetail("Identifier must be less than %d characters.", MaxNameLength+1)
	}
	return decodeString(env, t, data)
}

// CharValue wraps the one-byte "char". It prints zero as nothing, and bytes beyond ASCII in octal.
func CharValue(b byte) Value {
	switch {
	case b == 0:
		return TextValue("")
	case b >= utf8.RuneSelf:
		return TextValue(fmt.Sprintf(`\%03o`, b))
	}
	return TextValue(string(rune(b)))
}

// Char unwraps a "char".
func (v Value) Char() byte {
	if v.text == "" {
		return 0
	}
	if len(v.text) == len(`\000`) && v.text[0] == '\\' {
		if n, err := strconv.ParseUint(v.text[1:], 8, 16); err == nil {
			return byte(n)
		}
	}
	return v.text[0]
}

func parseChar(_ *Env, _ Type, text string) (Value, error) {
	return CharValue(TextValue(text).Char()), CheckEncoding(text)
}

func decodeChar(_ *Env, _ Type, data []byte) (Value, error) {
	n, err := readBigEndian(data, 1)
	return CharValue(byte(n)), err
}

func encodeChar(dst []byte, _ Type, v Value) []byte { return append(dst, v.Char()) }

func charKey(dst []byte, _ *Env, _ Type, v Value) []byte { return append(dst, v.Char()) }

func parseVoid(*Env, Type, string) (Value, error) { return TextValue(""), nil }

func parseEnum(_ *Env, t Type, text string) (Value, error) {
	if slices.Contains(t.Def.Labels, text) {
		return EnumValue(t, text)
	}
	if err := CheckEncoding(text); err != nil {
		return Null, err
	}
	return Null, pgerr.New(codes.InvalidTextRepresentation, `invalid input value for enum %s: "%s"`,
		FormatType(t, []string{"public"}), text)
}

func decodeEnum(env *Env, t Type, data []byte) (Value, error) { return parseEnum(env, t, string(data)) }

func enumKey(dst []byte, _ *Env, t Type, v Value) []byte {
	return appendIntKey(dst, int64(slices.Index(t.Def.Labels, v.text)))
}

// CheckLength fails if a string of that many bytes would pass Postgres's limit of 1 GB, header included,
// or the process's limit of memory.
func CheckLength(bytes int64) error {
	const maxLength = 1<<30 - 1 - 4
	if bytes > maxLength {
		return pgerr.New(codes.ProgramLimitExceeded, "requested length too large")
	}
	if !memory.Allows(bytes) {
		return pgerr.ErrTooLarge
	}
	return nil
}
