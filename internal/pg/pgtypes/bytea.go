package pgtypes

import (
	"encoding/hex"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
)

func init() {
	codecs[ByteaOID] = &codec{parse: parseBytea, format: formatBytea, decode: decodeBytea, encode: encodeVerbatim, key: byteaKey}
}

func parseBytea(_ *Env, _ Type, text string) (Value, error) {
	if digits, isHex := strings.CutPrefix(text, `\x`); isHex {
		return ByteaFromHex(digits)
	}
	return ByteaFromEscapes(text)
}

// ByteaFromHex reads pairs of hexadecimal digits, which white space may separate.
func ByteaFromHex(text string) (Value, error) {
	var data strings.Builder
	data.Grow(len(text) / 2)
	for i := 0; i < len(text); i++ {
		if c := text[i]; c == ' ' || c == '\t' || c == '\n' || c == '\r' {
			continue
		}
		high, err := leadingHexDigit(text[i:])
		if err != nil {
			return Null, err
		}
		i++
		low, err := leadingHexDigit(text[i:])
		if err != nil {
			return Null, err
		}
		data.WriteByte(high<<4 | low)
	}
	return TextValue(data.String()), nil
}

func leadingHexDigit(text string) (byte, error) {
	if text == "" {
		return 0, pgerr.New(codes.InvalidParameterValue, "invalid hexadecimal data: odd number of digits")
	}
	switch c := text[0]; {
	case c-'0' <= 9:
		return c - '0', nil
	case (c|0x20)-'a' < 6:
		return (c | 0x20) - 'a' + 10, nil
	}
	r, _ := utf8.DecodeRuneInString(text)
	return 0, pgerr.New(codes.InvalidParameterValue, `invalid hexadecimal digit: "%c"`, r)
}

// ByteaFromEscapes reads text in which a backslash precedes another, or three octal digits.
func ByteaFromEscapes(text string) (Value, error) {
	var data strings.Builder
	for {
		plain, rest, found := strings.Cut(text, `\`)
		data.WriteString(plain)
		if !found {
			return TextValue(data.String()), nil
		}
		if strings.HasPrefix(rest, `\`) {
			data.WriteByte('\\')
			text = rest[1:]
			continue
		}
		n, err := strconv.ParseUint(rest[:min(len(rest), 3)], 8, 8)
		if err != nil || len(rest) < 3 {
			return Null, pgerr.New(codes.InvalidTextRepresentation, "invalid input syntax for type bytea")
		}
		data.WriteByte(byte(n))
		text = rest[3:]
	}
}

func formatBytea(dst []byte, env *Env, _ Type, v Value) []byte {
	if !env.ByteaEscape {
		return hex.AppendEncode(append(dst, `\x`...), []byte(v.text))
	}
	return AppendByteaEscapes(dst, v.text, func(b byte) bool { return b >= ' ' && b <= '~' })
}

// AppendByteaEscapes appends data with its backslashes doubled, and in octal each byte that is not plain.
func AppendByteaEscapes(dst []byte, data string, plain func(byte) bool) []byte {
	for _, b := range []byte(data) {
		switch {
		case b == '\\':
			dst = append(dst, `\\`...)
		case plain(b):
			dst = append(dst, b)
		default:
			dst = append(dst, '\\', '0'+b>>6, '0'+b>>3&7, '0'+b&7)
		}
	}
	return dst
}

func decodeBytea(_ *Env, _ Type, data []byte) (Value, error) { return TextValue(string(data)), nil }

// byteaKey ends in two zeros, and follows each zero of the data with a one.
func byteaKey(dst []byte, _ *Env, _ Type, v Value) []byte {
	return append(append(dst, strings.ReplaceAll(v.text, "\x00", "\x00\x01")...), 0, 0)
}
