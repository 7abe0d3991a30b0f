package decimal

import (
	"bytes"
	"encoding/binary"
)

// The first byte of a key.
const (
	keyNegInfinite byte = iota + 1
	keyNegative
	keyZero
	keyPositive
	keyInfinite
	keyNaN
)

// AppendKey appends bytes that sort as Cmp does, ignore the scale, and are no prefix of another value's.
func (d Decimal) AppendKey(dst []byte) []byte {
	switch {
	case d.form == negInfinite:
		return append(dst, keyNegInfinite)
	case d.form == infinite:
		return append(dst, keyInfinite)
	case d.form == notANumber:
		return append(dst, keyNaN)
	case d.IsZero():
		return append(dst, keyZero)
	}
	start := len(dst)
	dst = binary.BigEndian.AppendUint32(append(dst, keyPositive), uint32(d.Magnitude())^1<<31)
	digits := d.Abs()
	digits.scale = 0
	dst = append(bytes.TrimRight(digits.Append(dst), "0"), 0)
	if d.Sign() < 0 {
		dst[start] = keyNegative
		for i := start + 1; i < len(dst); i++ {
			dst[i] = ^dst[i]
		}
	}
	return dst
}
