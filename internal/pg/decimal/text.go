package decimal

import (
	"encoding/binary"
	"math"
	"math/big"
	"math/bits"
	"strconv"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
)

const spaces = " \t\n\r\v\f"

// Parse reads text as numeric's input function does.
func Parse(text string) (Decimal, error) {
	if d, ok := parsePlain(text); ok {
		return d, nil
	}
	number := strings.ToLower(strings.Trim(text, spaces))
	switch number {
	case "nan":
		return NaN, nil
	case "infinity", "+infinity", "inf", "+inf":
		return Infinity, nil
	case "-infinity", "-inf":
		return NegInfinity, nil
	}
	mantissa, exponentText, hasExponent := strings.Cut(number, "e")
	unsigned, negative := cutSign(mantissa)
	whole, fraction, _ := strings.Cut(unsigned, ".")
	digits := whole + fraction
	if !allDigits(digits) {
		return Decimal{}, invalidSyntax(text)
	}
	scale := len(fraction)
	if hasExponent {
		exponentText = strings.TrimLeft(exponentText, spaces)
		if exponentDigits, _ := cutSign(exponentText); !allDigits(exponentDigits) {
			return Decimal{}, invalidSyntax(text)
		}
		exponent, err := strconv.ParseInt(exponentText, 10, 32)
		if err != nil || abs64(exponent) >= math.MaxInt32/2 {
			return Decimal{}, overflow()
		}
		scale -= int(exponent)
	}
	return fromDigits(strings.TrimLeft(digits, "0"), scale, negative)
}

// fromDigits builds a value from digits without leading zeros, checking its size before allocating.
func fromDigits(digits string, scale int, negative bool) (Decimal, error) {
	switch {
	case scale > MaxScale || digits != "" && len(digits)-scale > MaxWholeDigits:
		return Decimal{}, overflow()
	case digits == "":
		return New(0, max(scale, 0)), nil
	}
	coefficient, _ := new(big.Int).SetString(digits, 10)
	if negative {
		coefficient.Neg(coefficient)
	}
	return FromBig(coefficient, scale), nil
}

// parsePlain reads the usual case quickly: digits that fit 128 bits, with perhaps a sign and a point.
func parsePlain(text string) (Decimal, bool) {
	text, negative := cutSign(text)
	var high, low uint64
	digits, scale, point := 0, 0, false
	for i := range len(text) {
		switch c := text[i]; {
		case c-'0' <= 9 && high < math.MaxUint64/10-1:
			over, product := bits.Mul64(low, 10)
			sum, carry := bits.Add64(product, uint64(c-'0'), 0)
			high, low = high*10+over+carry, sum
			digits++
		case c == '.' && !point:
			point, scale = true, len(text)-i-1
		default:
			return Decimal{}, false
		}
	}
	d := Decimal{small: int64(low), scale: int32(scale)}
	if high > 0 || low > math.MaxInt64 {
		var bytes [16]byte
		binary.BigEndian.PutUint64(bytes[:], high)
		binary.BigEndian.PutUint64(bytes[8:], low)
		d.small, d.large = 0, new(big.Int).SetBytes(bytes[:])
	}
	if negative {
		d = d.Neg()
	}
	return d, digits > 0 && digits <= MaxScale
}

func cutSign(text string) (unsigned string, negative bool) {
	if text != "" && (text[0] == '-' || text[0] == '+') {
		return text[1:], text[0] == '-'
	}
	return text, false
}

func allDigits(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool { return r < '0' || r > '9' })
}

func invalidSyntax(text string) error {
	return pgerr.New(codes.InvalidTextRepresentation, `invalid input syntax for type numeric: "%s"`, text)
}

// MustParse reads text that is known to be a numeric, such as String's result. It panics on anything else.
func MustParse(text string) Decimal {
	d, err := Parse(text)
	if err != nil {
		panic(err)
	}
	return d
}

// String returns the text that Postgres prints.
func (d Decimal) String() string {
	var buffer [48]byte
	return string(d.Append(buffer[:0]))
}

// Append appends String's result.
func (d Decimal) Append(dst []byte) []byte {
	switch d.form {
	case notANumber:
		return append(dst, "NaN"...)
	case infinite:
		return append(dst, "Infinity"...)
	case negInfinite:
		return append(dst, "-Infinity"...)
	}
	var buffer [20]byte
	var digits []byte
	if d.large != nil {
		digits = d.large.Append(nil, 10)
	} else {
		digits = strconv.AppendInt(buffer[:0], d.small, 10)
	}
	if digits[0] == '-' {
		dst, digits = append(dst, '-'), digits[1:]
	}
	whole := len(digits) - d.Scale()
	switch {
	case d.scale == 0:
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

// FromFloat converts as Postgres's casts do: to 15 significant digits for a bitSize of 64, and 6 for 32.
func FromFloat(f float64, bitSize int) Decimal {
	digits := 15
	if bitSize == 32 {
		digits = 6
	}
	return MustParse(strconv.FormatFloat(f, 'g', digits, 64))
}

// Float64 returns the nearest float, which is infinite or zero if d is out of range.
func (d Decimal) Float64() float64 {
	// Both operands are exact, so the quotient is correctly rounded.
	if d.form == finite && d.large == nil && abs64(d.small) <= 1<<53 && d.Scale() < len(powersOfTen) {
		return float64(d.small) / float64(powersOfTen[d.scale])
	}
	f, _ := strconv.ParseFloat(d.String(), 64)
	return f
}
