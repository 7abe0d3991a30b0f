package decimal

import (
	"math"
	"math/big"
	"math/bits"
)

const (
	// Inexact results get at least minSignificantDigits digits, within maxResultScale places.
	minSignificantDigits = 16
	maxResultScale       = 1000
	// Postgres counts digits in groups of four, and its choice of result scales shows it.
	groupDigits = 4
)

// Neg returns -d.
func (d Decimal) Neg() Decimal {
	switch {
	case d.IsInf():
		d.form = -d.form
	case d.large != nil:
		d.large = new(big.Int).Neg(d.large)
	default:
		d.small = -d.small
	}
	return d
}

// Abs returns |d|.
func (d Decimal) Abs() Decimal {
	if d.Sign() < 0 {
		return d.Neg()
	}
	return d
}

// Add returns d + e at the larger of their scales.
func (d Decimal) Add(e Decimal) Decimal {
	switch {
	case d.form == finite && e.form == finite:
	case d.form == finite:
		return e
	case e.form == finite || d.form == e.form:
		return d
	default:
		return NaN
	}
	scale := max(d.scale, e.scale)
	if x, ok := d.smallAt(scale); ok {
		if y, ok := e.smallAt(scale); ok {
			if sum := x + y; (sum > x) == (y > 0) {
				return New(sum, int(scale))
			}
		}
	}
	return FromBig(new(big.Int).Add(d.bigAt(scale), e.bigAt(scale)), int(scale))
}

// Sub returns d - e at the larger of their scales.
func (d Decimal) Sub(e Decimal) Decimal { return d.Add(e.Neg()) }

// Mul returns d × e exactly, at the sum of their scales.
func (d Decimal) Mul(e Decimal) Decimal {
	switch {
	case d.IsNaN() || e.IsNaN():
		return NaN
	case d.IsInf() || e.IsInf():
		return signedInfinity(d.Sign() * e.Sign())
	}
	scale := d.Scale() + e.Scale()
	if d.large == nil && e.large == nil {
		if product, ok := mulSmall(d.small, e.small); ok {
			return New(product, scale)
		}
	}
	return FromBig(new(big.Int).Mul(d.Coefficient(), e.Coefficient()), scale)
}

// signedInfinity returns NaN for a sign of zero.
func signedInfinity(sign int) Decimal {
	if sign == 0 {
		return NaN
	}
	return Decimal{form: form(sign)}
}

// Div returns d / e, rounded at the scale that Postgres's / operator chooses.
func (d Decimal) Div(e Decimal) (Decimal, error) { return d.quotient(e, d.DivScale(e), halfAway) }

// DivRound returns d / e, rounded at the given scale, which must not be negative.
func (d Decimal) DivRound(e Decimal, scale int) (Decimal, error) {
	return d.quotient(e, scale, halfAway)
}

// DivTrunc returns the integer part of d / e.
func (d Decimal) DivTrunc(e Decimal) (Decimal, error) { return d.quotient(e, 0, towardZero) }

// DivScale is the scale of d.Div(e).
func (d Decimal) DivScale(e Decimal) int {
	dWeight, dGroup := d.leadingGroup()
	eWeight, eGroup := e.leadingGroup()
	weight := dWeight - eWeight
	if dGroup <= eGroup {
		weight--
	}
	return resultScale(minSignificantDigits-weight*groupDigits, d, e)
}

// resultScale raises the scale that an inexact result needs to its operands' scales, within the limit.
func resultScale(needed int, d, e Decimal) int {
	return min(max(needed, d.Scale(), e.Scale()), maxResultScale)
}

// leadingGroup returns the first base-10000 digit of |d| and the power of 10000 that it stands for.
func (d Decimal) leadingGroup() (weight int, group uint64) {
	if d.form != finite || d.IsZero() {
		return 0, 0
	}
	weight = (d.Magnitude() - 1) >> 2
	below := d.Scale() + weight*groupDigits
	switch {
	case d.large != nil:
		return weight, abs64(new(big.Int).Quo(d.large, bigPowerOfTen(below)).Int64())
	case below < 0:
		return weight, abs64(d.small) * powersOfTen[-below]
	}
	return weight, abs64(d.small) / powersOfTen[below]
}

func (d Decimal) quotient(e Decimal, scale int, mode rounding) (Decimal, error) {
	switch {
	case d.IsNaN() || e.IsNaN() || d.IsInf() && e.IsInf():
		return NaN, nil
	case e.IsZero():
		return Decimal{}, divisionByZero()
	case d.IsInf():
		return signedInfinity(d.Sign() * e.Sign()), nil
	case e.IsInf():
		return Decimal{}, nil
	}
	return d.divide(e, scale, mode), nil
}

// divide is quotient for finite operands and a divisor other than zero.
func (d Decimal) divide(e Decimal, scale int, mode rounding) Decimal {
	shift := scale + e.Scale() - d.Scale()
	if d.large == nil && e.large == nil && shift >= 0 && shift < len(powersOfTen) {
		if q, ok := divideSmall(abs64(d.small), powersOfTen[shift], abs64(e.small), mode); ok {
			return New(q*int64(d.Sign()*e.Sign()), scale)
		}
	}
	dividend, divisor := shiftLeft(d.Coefficient(), max(shift, 0)), shiftLeft(e.Coefficient(), max(-shift, 0))
	return FromBig(divideBig(dividend, divisor, mode), scale)
}

// divideSmall returns x × factor / divisor if that fits.
func divideSmall(x, factor, divisor uint64, mode rounding) (int64, bool) {
	high, low := bits.Mul64(x, factor)
	if high >= divisor {
		return 0, false
	}
	q, remainder := bits.Div64(high, low, divisor)
	if q >= math.MaxInt64 {
		return 0, false
	}
	if mode == halfAway && remainder >= divisor-remainder {
		q++
	}
	return int64(q), true
}

func divideBig(dividend, divisor *big.Int, mode rounding) *big.Int {
	q, remainder := new(big.Int).QuoRem(dividend, divisor, new(big.Int))
	if mode == halfAway && remainder.Lsh(remainder, 1).CmpAbs(divisor) >= 0 {
		q.Add(q, big.NewInt(int64(dividend.Sign()*divisor.Sign())))
	}
	return q
}

// Mod returns the remainder of d.DivTrunc(e), which has d's sign.
func (d Decimal) Mod(e Decimal) (Decimal, error) {
	switch {
	case d.IsNaN() || e.IsNaN():
		return NaN, nil
	case e.IsZero():
		return Decimal{}, divisionByZero()
	case d.IsInf():
		return NaN, nil
	case e.IsInf():
		return d, nil
	}
	return d.Sub(d.divide(e, 0, towardZero).Mul(e)), nil
}

// GCD returns the greatest common divisor at the larger scale, or NaN unless both are finite.
func (d Decimal) GCD(e Decimal) Decimal {
	if d.form != finite || e.form != finite {
		return NaN
	}
	scale := max(d.scale, e.scale)
	return FromBig(new(big.Int).GCD(nil, nil, d.bigAt(scale), e.bigAt(scale)), int(scale))
}

// LCM returns the least common multiple at the larger scale, or NaN unless both are finite.
func (d Decimal) LCM(e Decimal) Decimal {
	gcd := d.GCD(e)
	if gcd.IsNaN() || gcd.IsZero() {
		return gcd
	}
	return d.divide(gcd, 0, towardZero).Mul(e).Abs().Round(gcd.Scale())
}
