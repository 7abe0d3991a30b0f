package textfn

import (
	"encoding/base64"
	"encoding/hex"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

func init() {
	register(encode, "encode(bytea,text)")
	register(decode, "decode(text,text)")
}

// binaryFormat is one way to spell bytes as text.
type binaryFormat struct {
	encode func(data string) string
	decode func(text string) (pgtypes.Value, error)
	length func(data string) int // of encode's result, near enough to check the size limit
}

var binaryFormats = map[string]binaryFormat{
	"hex": {
		encode: func(data string) string { return hex.EncodeToString([]byte(data)) },
		decode: pgtypes.ByteaFromHex,
		length: func(data string) int { return hex.EncodedLen(len(data)) },
	},
	"base64": {
		encode: encodeBase64,
		decode: decodeBase64,
		length: func(data string) int { return base64.StdEncoding.EncodedLen(len(data)) + len(data)/base64LineBytes },
	},
	"escape": {
		encode: func(data string) string { return string(pgtypes.AppendByteaEscapes(nil, data, needsNoEscape)) },
		decode: pgtypes.ByteaFromEscapes,
		length: escapedLength,
	},
}

func binaryFormatNamed(name string) (binaryFormat, error) {
	format, known := binaryFormats[strings.ToLower(name)]
	if !known {
		return format, pgerr.New(codes.InvalidParameterValue, `unrecognized encoding: "%s"`, name)
	}
	return format, nil
}

func encode(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
	format, err := binaryFormatNamed(args[1].Text())
	if err != nil {
		return pgtypes.Null, err
	}
	if err := pgtypes.CheckLength(int64(format.length(args[0].Text()))); err != nil {
		return pgtypes.Null, err
	}
	return pgtypes.TextValue(format.encode(args[0].Text())), nil
}

func decode(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
	format, err := binaryFormatNamed(args[1].Text())
	if err != nil {
		return pgtypes.Null, err
	}
	return format.decode(args[0].Text())
}

func needsNoEscape(b byte) bool { return b != 0 && b < utf8.RuneSelf }

func escapedLength(data string) int {
	length := len(data) + strings.Count(data, `\`)
	for _, b := range []byte(data) {
		if !needsNoEscape(b) {
			length += len("000")
		}
	}
	return length
}

const (
	base64Alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
	// base64LineBytes fill a line of 76 characters.
	base64LineBytes = 57
)

func encodeBase64(data string) string {
	var text []byte
	for line := range slices.Chunk([]byte(data), base64LineBytes) {
		if text = base64.StdEncoding.AppendEncode(text, line); len(line) == base64LineBytes {
			text = append(text, '\n')
		}
	}
	return string(text)
}

// decodeBase64 is laxer than Go's decoder, as Postgres's is: white space is ignored, and groups may follow padding.
func decodeBase64(text string) (pgtypes.Value, error) {
	const groupBytes = 3
	var data []byte
	group, filled, kept := 0, 0, groupBytes
	for _, r := range text {
		digit := strings.IndexRune(base64Alphabet, r)
		switch {
		case r == ' ' || r == '\t' || r == '\n' || r == '\r':
			continue
		case r == '=' && kept == groupBytes && filled < 2:
			return pgtypes.Null, pgerr.New(codes.InvalidParameterValue, `unexpected "=" while decoding base64 sequence`)
		case r == '=' && kept == groupBytes:
			kept = filled - 1
		case r != '=' && digit < 0:
			return pgtypes.Null, pgerr.New(codes.InvalidParameterValue, `invalid symbol "%c" found while decoding base64 sequence`, r)
		}
		group = group<<6 | max(digit, 0)
		if filled++; filled == 4 {
			data = append(data, []byte{byte(group >> 16), byte(group >> 8), byte(group)}[:kept]...)
			group, filled = 0, 0
		}
	}
	if filled != 0 {
		return pgtypes.Null, pgerr.New(codes.InvalidParameterValue, "invalid base64 end sequence").
			WithHint("Input data is missing padding, is truncated, or is otherwise corrupted.")
	}
	return pgtypes.TextValue(string(data)), nil
}
