package decimal

import (
	"math"
	"math/big"
)

// Arguments are brought within 2^-reducedBits of where their series is centred.
const reducedBits = 8

// bigFloat converts a finite d with enough precision to compute a result of that many digits.
func (d Decimal) bigFloat(digits int) *big.Float {
	precision := uint(float64(digits+guardDigits) * (math.Ln10 / math.Ln2))
	x := new(big.Float).SetPrec(precision).SetInt(d.Coefficient())
	return x.Quo(x, new(big.Float).SetInt(bigPowerOfTen(d.Scale())))
}

func fromBigFloat(x *big.Float, scale int) Decimal {
	coefficient, _ := x.Mul(x, new(big.Float).SetInt(bigPowerOfTen(scale+1))).Int(nil)
	return FromBig(coefficient, scale+1).Round(scale)
}

// below reports whether |x| < 2^-bits.
func below(x *big.Float, bits uint) bool { return x.Sign() == 0 || x.MantExp(nil) <= -int(bits) }

// expSeries returns e^x, using x as scratch space. It sums the Taylor series of x/2^k, and squares that k times.
func expSeries(x *big.Float) *big.Float {
	halvings := max(x.MantExp(nil)+reducedBits, 0)
	x.SetMantExp(x, -halvings)
	sum := new(big.Float).SetPrec(x.Prec()).SetInt64(1)
	term, divisor := new(big.Float).Copy(sum), new(big.Float)
	for n := int64(1); !below(term, x.Prec()); n++ {
		term.Mul(term, x).Quo(term, divisor.SetInt64(n))
		sum.Add(sum, term)
	}
	for range halvings {
		sum.Mul(sum, sum)
	}
	return sum
}

// lnSeries returns ln x, using x as scratch space. It takes square roots until x is near one, where
// ln x = 2 atanh((x-1)/(x+1)) converges quickly.
func lnSeries(x *big.Float) *big.Float {
	unit, z := big.NewFloat(1), new(big.Float).SetPrec(x.Prec())
	roots := 0
	for ; !below(z.Sub(x, unit), reducedBits); roots++ {
		x.Sqrt(x)
	}
	z.Quo(z, x.Add(x, unit))
	sum, square := new(big.Float).Copy(z), new(big.Float).Mul(z, z)
	term, divisor := new(big.Float), new(big.Float)
	for n := int64(3); !below(z, x.Prec()); n += 2 {
		z.Mul(z, square)
		sum.Add(sum, term.Quo(z, divisor.SetInt64(n)))
	}
	return sum.SetMantExp(sum, roots+1)
}
