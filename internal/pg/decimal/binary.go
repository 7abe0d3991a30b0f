package decimal

import (
	"encoding/binary"
	"fmt"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
)

// The binary form is four 16-bit fields (group count, weight, sign and scale), then the base-10000 groups.
const (
	headerSize = 8
	groupBase  = 10000

	signPositive    = 0x0000
	signNegative    = 0x4000
	signNaN         = 0xC000
	signInfinite    = 0xD000
	signNegInfinite = 0xF000
	// infinityScale is what Postgres sends as an infinity's scale: part of its sign bits.
	infinityScale = 32
)

// AppendBinary appends the wire protocol's binary form.
func (d Decimal) AppendBinary(dst []byte) []byte {
	switch {
	case d.form == notANumber:
		return appendHeader(dst, 0, 0, signNaN, 0)
	case d.form == infinite:
		return appendHeader(dst, 0, 0, signInfinite, infinityScale)
	case d.form == negInfinite:
		return appendHeader(dst, 0, 0, signNegInfinite, infinityScale)
	case d.IsZero():
		return appendHeader(dst, 0, 0, signPositive, d.Scale())
	}
	sign := signPositive
	if d.Sign() < 0 {
		sign = signNegative
	}
	coefficient := d.Abs()
	coefficient.scale = 0
	var buffer [48]byte
	digits := coefficient.Append(buffer[:0])
	magnitude := len(digits) - d.Scale()
	for digits[len(digits)-1] == '0' {
		digits = digits[:len(digits)-1]
	}
	weight := (magnitude - 1) >> 2
	padding := (weight+1)*groupDigits - magnitude
	dst = appendHeader(dst, (padding+len(digits)+groupDigits-1)/groupDigits, weight, sign, d.Scale())
	for start := -padding; start < len(digits); start += groupDigits {
		var group uint16
		for i := start; i < start+groupDigits; i++ {
			group *= 10
			if i >= 0 && i < len(digits) {
				group += uint16(digits[i] - '0')
			}
		}
		dst = binary.BigEndian.AppendUint16(dst, group)
	}
	return dst
}

func appendHeader(dst []byte, groups, weight, sign, scale int) []byte {
	for _, field := range [...]int{groups, weight, sign, scale} {
		dst = binary.BigEndian.AppendUint16(dst, uint16(field))
	}
	return dst
}

// BinarySize is the length that the binary form at the start of data claims to have.
func BinarySize(data []byte) int {
	if len(data) < headerSize {
		return headerSize
	}
	return headerSize + 2*int(binary.BigEndian.Uint16(data))
}

// Decode reads a binary form whose length is its BinarySize.
func Decode(data []byte) (Decimal, error) {
	field := func(i int) uint16 { return binary.BigEndian.Uint16(data[2*i:]) }
	groups, weight, sign, scale := int(field(0)), int(int16(field(1))), field(2), int(field(3))
	switch sign {
	case signNaN:
		return NaN, nil
	case signInfinite:
		return Infinity, nil
	case signNegInfinite:
		return NegInfinity, nil
	case signPositive, signNegative:
	default:
		return Decimal{}, invalidField("sign")
	}
	if scale > MaxScale {
		return Decimal{}, invalidField("scale")
	}
	digits := make([]byte, 0, groups*groupDigits)
	for i := range groups {
		group := field(headerSize/2 + i)
		if group >= groupBase {
			return Decimal{}, invalidField("digit")
		}
		digits = fmt.Appendf(digits, "%04d", group)
	}
	// Digits beyond the stated scale are dropped.
	sentScale := (groups - weight - 1) * groupDigits
	digits = digits[:max(len(digits)-max(sentScale-scale, 0), 0)]
	d, err := fromDigits(strings.TrimLeft(string(digits), "0"), min(sentScale, scale), sign == signNegative)
	return d.Round(scale), err
}

func invalidField(field string) error {
	return pgerr.New(codes.InvalidBinaryRepresentation, `invalid %s in external "numeric" value`, field)
}
