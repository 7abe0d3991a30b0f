package decimal

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"strings"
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

// CompareTexts is Cmp for two results of String, which it need not parse.
func CompareTexts(a, b string) int {
	if a[len(a)-1] > '9' || b[len(b)-1] > '9' {
		return MustParse(a).Cmp(MustParse(b))
	}
	a, aNegative := cutSign(a)
	b, bNegative := cutSign(b)
	switch {
	case aNegative && bNegative:
		a, b = b, a
	case aNegative:
		return -1
	case bNegative:
		return 1
	}
	aWhole, aFraction, _ := strings.Cut(a, ".")
	bWhole, bFraction, _ := strings.Cut(b, ".")
	if order := cmp.Or(cmp.Compare(len(aWhole), len(bWhole)), strings.Compare(aWhole, bWhole)); order != 0 {
		return order
	}
	return strings.Compare(strings.TrimRight(aFraction, "0"), strings.TrimRight(bFraction, "0"))
}
