// Package decimal is Postgres's numeric: exact decimals that remember their scale, with NaN and the infinities.
package decimal

import (
	"cmp"
	"math"
	"math/big"
	"math/bits"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
)

// The most digits that a stored value may have before and after its point.
const (
	MaxWholeDigits = 131072
	MaxScale       = 16383
)

// form is declared in sort order.
type form int8

const (
	negInfinite form = iota - 1
	finite
	infinite
	notANumber
)

// Decimal is an immutable number, coefficient × 10^-scale. The zero Decimal is 0.
type Decimal struct {
	small int64    // the coefficient unless large is set; never MinInt64, so it can be negated
	large *big.Int // set only when small cannot hold the coefficient
	scale int32    // never negative
	form  form
}

// The values that are not finite.
var (
	NaN         = Decimal{form: notANumber}
	Infinity    = Decimal{form: infinite}
	NegInfinity = Decimal{form: negInfinite}
)

var one = FromInt(1)

// FromInt returns n with no fraction.
func FromInt(n int64) Decimal { return New(n, 0) }

// New returns coefficient × 10^-scale. A negative scale is multiplied out.
func New(coefficient int64, scale int) Decimal {
	if scale < 0 || coefficient == math.MinInt64 {
		return FromBig(big.NewInt(coefficient), scale)
	}
	return Decimal{small: coefficient, scale: int32(scale)}
}

// FromBig is New for a coefficient of any size, which the caller must not change afterwards.
func FromBig(coefficient *big.Int, scale int) Decimal {
	if scale < 0 {
		coefficient, scale = shiftLeft(coefficient, -scale), 0
	}
	if coefficient.BitLen() < 64 {
		return Decimal{small: coefficient.Int64(), scale: int32(scale)}
	}
	return Decimal{large: coefficient, scale: int32(scale)}
}

// IsFinite reports whether d is neither NaN nor infinite.
func (d Decimal) IsFinite() bool { return d.form == finite }

// IsNaN reports whether d is NaN.
func (d Decimal) IsNaN() bool { return d.form == notANumber }

// IsInf reports whether d is either infinity.
func (d Decimal) IsInf() bool { return d.form == infinite || d.form == negInfinite }

// IsZero reports whether d is zero, at any scale.
func (d Decimal) IsZero() bool { return d.form == finite && d.large == nil && d.small == 0 }

// IsInteger reports whether d is finite and its fraction is zero.
func (d Decimal) IsInteger() bool { return d.form == finite && d.Trunc(0).Cmp(d) == 0 }

// Scale is the number of digits shown after the point.
func (d Decimal) Scale() int { return int(d.scale) }

// Sign is -1, 0 or 1. NaN, which sorts last, gives 1.
func (d Decimal) Sign() int {
	switch {
	case d.form != finite:
		return cmp.Compare(d.form, finite)
	case d.large != nil:
		return d.large.Sign()
	}
	return cmp.Compare(d.small, 0)
}

// Coefficient returns a finite d × 10^Scale, which the caller must not change.
func (d Decimal) Coefficient() *big.Int {
	if d.large != nil {
		return d.large
	}
	return big.NewInt(d.small)
}

// Int64 rounds d to an integer, halves away from zero; it fails if d is not finite or is too large.
func (d Decimal) Int64() (int64, bool) {
	d = d.Round(0)
	if d.large != nil {
		return d.large.Int64(), d.large.IsInt64()
	}
	return d.small, d.form == finite
}

// Magnitude is the n for which 10^(n-1) <= |d| < 10^n, for a finite d other than zero.
func (d Decimal) Magnitude() int {
	// The bit length gives the digit count or one less.
	if d.large == nil {
		u := abs64(d.small)
		digits := bits.Len64(u) * 1233 >> 12
		if u >= powersOfTen[digits] {
			digits++
		}
		return digits - d.Scale()
	}
	digits := int(float64(d.large.BitLen()) * (math.Ln2 / math.Ln10))
	if d.large.CmpAbs(bigPowerOfTen(digits)) >= 0 {
		digits++
	}
	return digits - d.Scale()
}

// Check fails if d is too large or too finely scaled to be a numeric value. Arithmetic itself has no limit.
func (d Decimal) Check() error {
	const safeBits = 3 * MaxWholeDigits
	if d.scale > MaxScale || d.large != nil && d.large.BitLen() > safeBits && d.Magnitude() > MaxWholeDigits {
		return overflow()
	}
	return nil
}

// Cmp orders d and e by value. NaN equals itself and follows everything else.
func (d Decimal) Cmp(e Decimal) int {
	if d.form != finite || e.form != finite {
		return cmp.Compare(d.form, e.form)
	}
	scale := max(d.scale, e.scale)
	if x, ok := d.smallAt(scale); ok {
		if y, ok := e.smallAt(scale); ok {
			return cmp.Compare(x, y)
		}
	}
	return d.bigAt(scale).Cmp(e.bigAt(scale))
}

// smallAt returns the coefficient at a scale no less than d's, if it fits.
func (d Decimal) smallAt(scale int32) (int64, bool) {
	shift := int(scale - d.scale)
	switch {
	case d.large != nil || shift > maxSmallDigits:
		return 0, false
	case shift == 0:
		return d.small, true
	}
	return mulSmall(d.small, int64(powersOfTen[shift]))
}

// bigAt returns the coefficient at a scale no less than d's, which the caller must not change.
func (d Decimal) bigAt(scale int32) *big.Int { return shiftLeft(d.Coefficient(), int(scale-d.scale)) }

// maxSmallDigits is the number of digits that always fit in an int64.
const maxSmallDigits = 18

var powersOfTen = [...]uint64{
	1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19,
}

var bigPowersOfTen = func() (powers [128]*big.Int) {
	powers[0] = big.NewInt(1)
	for i := 1; i < len(powers); i++ {
		powers[i] = new(big.Int).Mul(powers[i-1], big.NewInt(10))
	}
	return powers
}()

// bigPowerOfTen returns 10^n, which the caller must not change.
func bigPowerOfTen(n int) *big.Int {
	if n < len(bigPowersOfTen) {
		return bigPowersOfTen[n]
	}
	return new(big.Int).Exp(bigPowersOfTen[1], big.NewInt(int64(n)), nil)
}

// shiftLeft returns x × 10^digits, which may be x itself.
func shiftLeft(x *big.Int, digits int) *big.Int {
	if digits == 0 || x.Sign() == 0 {
		return x
	}
	return new(big.Int).Mul(x, bigPowerOfTen(digits))
}

func abs64(n int64) uint64 {
	if n < 0 {
		return -uint64(n)
	}
	return uint64(n)
}

func mulSmall(x, y int64) (int64, bool) {
	high, low := bits.Mul64(abs64(x), abs64(y))
	return x * y, high == 0 && low <= math.MaxInt64
}

func overflow() error {
	return pgerr.New(codes.NumericValueOutOfRange, "value overflows numeric format")
}

func divisionByZero() error { return pgerr.New(codes.DivisionByZero, "division by zero") }
