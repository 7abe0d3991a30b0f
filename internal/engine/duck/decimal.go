package duck

import (
	"encoding/binary"
	"encoding/hex"
	"math/bits"
	"strconv"
	"strings"
)

// int128 has the layout of DuckDB's HUGEINT, which also backs wide decimals and UUIDs.
type int128 struct{ lo, hi uint64 }

func widen(n int64) int128 { return int128{lo: uint64(n), hi: uint64(n >> 63)} }

func (n int128) negated() int128 {
	lo, borrow := bits.Sub64(0, n.lo, 0)
	hi, _ := bits.Sub64(0, n.hi, borrow)
	return int128{lo: lo, hi: hi}
}

// decimalHolds reports whether a numeric's canonical text is finite, has that scale and fits that width.
func decimalHolds(text string, width, scale int) bool {
	whole, fraction, _ := strings.Cut(strings.TrimPrefix(text, "-"), ".")
	if whole == "" || whole[0] > '9' || len(fraction) != scale {
		return false
	}
	return whole == "0" || len(whole) <= width-scale
}

// unscaled reads the digits of a text that decimalHolds as one integer.
func unscaled(text string) int128 {
	var n int128
	for i := range len(text) {
		if digit := text[i] - '0'; digit <= 9 {
			over, lo := bits.Mul64(n.lo, 10)
			lo, carry := bits.Add64(lo, uint64(digit), 0)
			n = int128{lo: lo, hi: n.hi*10 + over + carry}
		}
	}
	if text[0] == '-' {
		return n.negated()
	}
	return n
}

// appendDecimal appends the canonical text of n / 10^scale.
func appendDecimal(dst []byte, n int128, scale int) []byte {
	if int64(n.hi) < 0 {
		dst, n = append(dst, '-'), n.negated()
	}
	var buffer [40]byte
	digits := buffer[:0]
	if n.hi == 0 {
		digits = strconv.AppendUint(digits, n.lo, 10)
	} else {
		const lowDigits = 19
		high, low := bits.Div64(n.hi, n.lo, 1e19)
		digits = strconv.AppendUint(digits, high, 10)
		digits = digits[:len(digits)+lowDigits]
		for i := 1; i <= lowDigits; i, low = i+1, low/10 {
			digits[len(digits)-i] = '0' + byte(low%10)
		}
	}
	whole := len(digits) - scale
	switch {
	case scale == 0:
		return append(dst, digits...)
	case whole > 0:
		return append(append(append(dst, digits[:whole]...), '.'), digits[whole:]...)
	}
	dst = append(dst, "0."...)
	for range -whole {
		dst = append(dst, '0')
	}
	return append(dst, digits...)
}

// uuidSignBit is flipped in storage, so that UUIDs sort as signed integers.
const uuidSignBit = 1 << 63

func packUUID(text string) int128 {
	var n int128
	for i := range len(text) {
		if c := text[i]; c != '-' {
			n = int128{lo: n.lo<<4 | uint64(c&0xf+9*(c>>6)), hi: n.hi<<4 | n.lo>>60}
		}
	}
	n.hi ^= uuidSignBit
	return n
}

func appendUUID(dst []byte, n int128) []byte {
	var raw [16]byte
	binary.BigEndian.PutUint64(raw[:], n.hi^uuidSignBit)
	binary.BigEndian.PutUint64(raw[8:], n.lo)
	dst = hex.AppendEncode(dst, raw[:4])
	for _, group := range [...][]byte{raw[4:6], raw[6:8], raw[8:10], raw[10:]} {
		dst = hex.AppendEncode(append(dst, '-'), group)
	}
	return dst
}
