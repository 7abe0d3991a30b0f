package pgtypes

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
)

// The types of bit strings. Their values are held as the digits 0 and 1.
const (
	BitOID    OID = 1560
	VarbitOID OID = 1562
)

func init() {
	bits := &codec{parse: parseBits, format: formatVerbatim, decode: decodeBits, encode: encodeBits, fit: fitBits, key: bytewiseKey}
	codecs[BitOID], codecs[VarbitOID] = bits, bits
}

// IsBits reports whether t is bit or bit varying.
func (t Type) IsBits() bool { return t.OID == BitOID || t.OID == VarbitOID }

func parseBits(_ *Env, _ Type, text string) (Value, error) {
	base, width, name := 2, 1, "binary"
	if text != "" && text[0]|0x20 == 'x' {
		base, width, name, text = 16, 4, "hexadecimal", text[1:]
	} else if text != "" && text[0]|0x20 == 'b' {
		text = text[1:]
	}
	if base == 2 && strings.Trim(text, "01") == "" {
		return TextValue(text), nil
	}
	var bits []byte
	for _, c := range text {
		digit, err := strconv.ParseUint(string(c), base, 8)
		if err != nil {
			return Null, cmp.Or[error](CheckEncoding(text), pgerr.New(codes.InvalidTextRepresentation, `"%c" is not a valid %s digit`, c, name))
		}
		bits = fmt.Appendf(bits, "%0*b", width, digit)
	}
	return TextValue(string(bits)), nil
}

func fitBits(t Type, v Value, explicit bool) (Value, error) {
	switch limit := int(t.Mod); {
	case len(v.text) == limit || len(v.text) < limit && t.OID == VarbitOID:
		return v, nil
	case explicit && len(v.text) > limit:
		return TextValue(v.text[:limit]), nil
	case explicit:
		return TextValue(v.text + strings.Repeat("0", limit-len(v.text))), nil
	case t.OID == VarbitOID:
		return Null, pgerr.New(codes.StringDataRightTruncation, "bit string too long for type bit varying(%d)", limit)
	}
	return Null, pgerr.New(codes.StringDataLengthMismatch, "bit string length %d does not match type bit(%d)", len(v.text), t.Mod)
}

func encodeBits(dst []byte, _ Type, v Value) []byte {
	dst = appendWord(dst, len(v.text))
	for i := range len(v.text) {
		if i%8 == 0 {
			dst = append(dst, 0)
		}
		dst[len(dst)-1] |= v.text[i] & 1 << (7 - i%8)
	}
	return dst
}

func decodeBits(_ *Env, _ Type, data []byte) (Value, error) {
	r := memberReader{data: data}
	length := r.word()
	if length < 0 {
		r.fail(codes.InvalidBinaryRepresentation, "invalid length in external bit string")
	}
	if err := cmp.Or(r.err, checkBinarySize(r.data, (length+7)/8), CheckLength(int64(length))); err != nil {
		return Null, err
	}
	bits := make([]byte, length)
	for i := range bits {
		bits[i] = '0' + r.data[i/8]>>(7-i%8)&1
	}
	return TextValue(string(bits)), nil
}
