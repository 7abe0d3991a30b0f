package decimal

import (
	"math"
	"math/big"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
)

const (
	// maxExpArgument is where e^x is taken to overflow, or to vanish.
	maxExpArgument = 6000
	// log10E is rounded as in Postgres, since an estimate made with it picks a result's scale.
	log10E = 0.434294481903252
	// estimateDigits is the precision of the logarithm from which a power's size is estimated.
	estimateDigits = 8
	// guardDigits are carried beyond those that a result shows.
	guardDigits = 24
)

func invalidPower(message string) error {
	return pgerr.New(codes.InvalidArgumentForPowerFunction, "%s", message)
}

// Sqrt returns the square root at the scale that Postgres chooses.
func (d Decimal) Sqrt() (Decimal, error) {
	if d.Sign() < 0 {
		return Decimal{}, invalidPower("cannot take square root of a negative number")
	}
	weight, _ := d.leadingGroup()
	rootWeight := (weight+1)*groupDigits/2 - 1
	return d.SqrtRound(resultScale(minSignificantDigits-rootWeight, d, d)), nil
}

// SqrtRound returns the square root of a d that is not negative, rounded at the given scale.
func (d Decimal) SqrtRound(scale int) Decimal {
	if d.form != finite {
		return d
	}
	root := new(big.Int).Sqrt(d.Trunc(2 * (scale + 1)).Coefficient())
	return FromBig(root, scale+1).Round(scale)
}

// Exp returns e^d at the scale that Postgres chooses.
func (d Decimal) Exp() (Decimal, error) {
	switch d.form {
	case negInfinite:
		return Decimal{}, nil
	case infinite, notANumber:
		return d, nil
	}
	weight := max(min(d.Float64(), maxExpArgument), -maxExpArgument) * log10E
	return d.exp(resultScale(minSignificantDigits-int(weight), d, d))
}

func (d Decimal) exp(scale int) (Decimal, error) {
	x := d.Float64()
	switch {
	case x >= maxExpArgument:
		return Decimal{}, overflow()
	case x <= -maxExpArgument:
		return New(0, scale), nil
	}
	return fromBigFloat(expSeries(d.bigFloat(scale+max(int(x*log10E), 0))), scale), nil
}

func (d Decimal) checkLogArgument() error {
	switch d.Sign() {
	case 0:
		return pgerr.New(codes.InvalidArgumentForLogarithm, "cannot take logarithm of zero")
	case -1:
		return pgerr.New(codes.InvalidArgumentForLogarithm, "cannot take logarithm of a negative number")
	}
	return nil
}

// Ln returns the natural logarithm at the scale that Postgres chooses.
func (d Decimal) Ln() (Decimal, error) {
	if err := d.checkLogArgument(); err != nil || d.form != finite {
		return d, err
	}
	return d.ln(resultScale(minSignificantDigits-d.lnWeight(), d, d)), nil
}

func (d Decimal) ln(scale int) Decimal { return fromBigFloat(lnSeries(d.bigFloat(scale)), scale) }

// lnWeight estimates the power of ten of the first digit of ln d.
func (d Decimal) lnWeight() int {
	switch distance := d.Sub(one); {
	case distance.IsZero():
		return 0
	case distance.Abs().Cmp(New(1, 1)) <= 0:
		return distance.Magnitude() - 1
	}
	return int(math.Log10(math.Abs(d.roughLog10() * math.Ln10)))
}

// roughLog10 returns log10 |d| to about a float's precision, even where d is beyond a float's range.
func (d Decimal) roughLog10() float64 {
	magnitude := d.Magnitude()
	return math.Log10(FromBig(d.Abs().Coefficient(), d.Scale()+magnitude-1).Float64()) + float64(magnitude-1)
}

// Log returns the logarithm of d to a base, at the scale that Postgres chooses.
func (d Decimal) Log(base Decimal) (Decimal, error) {
	if d.IsNaN() || base.IsNaN() {
		return NaN, nil
	}
	for _, operand := range []Decimal{base, d} {
		if err := operand.checkLogArgument(); err != nil {
			return Decimal{}, err
		}
	}
	switch {
	case d.IsInf() && base.IsInf():
		return NaN, nil
	case base.IsInf():
		return Decimal{}, nil
	case d.IsInf():
		return d, nil
	}
	weight := d.lnWeight() - base.lnWeight()
	scale := resultScale(minSignificantDigits-weight, d, base)
	digits := max(scale+weight, 0) + guardDigits
	return d.ln(digits-d.lnWeight()).DivRound(base.ln(digits-base.lnWeight()), scale)
}

// Pow returns d^e at the scale that a major version of Postgres chooses.
func (d Decimal) Pow(e Decimal, version int) (Decimal, error) {
	switch special := d.form != finite || e.form != finite; {
	case special && (e.IsZero() || d.Cmp(one) == 0):
		return one, nil
	case d.IsNaN() || e.IsNaN():
		return NaN, nil
	case d.IsZero() && e.Sign() < 0:
		return Decimal{}, invalidPower("zero raised to a negative power is undefined")
	case d.Sign() < 0 && e.form == finite && !e.IsInteger():
		return Decimal{}, invalidPower("a negative number raised to a non-integer power yields a complex result")
	}
	power, err := d.Abs().powUnsigned(e, version)
	if d.Sign() < 0 && e.form == finite && e.Trunc(0).Coefficient().Bit(0) == 1 {
		power = power.Neg()
	}
	return power, err
}

func (d Decimal) powUnsigned(e Decimal, version int) (Decimal, error) {
	if d.IsInf() || e.IsInf() {
		switch growth := d.Cmp(one) * e.Sign(); {
		case growth == 0:
			return one, nil
		case growth > 0:
			return Infinity, nil
		}
		return Decimal{}, nil
	}
	if n, ok := e.Int64(); ok && e.IsInteger() && n == int64(int32(n)) {
		if version < 16 {
			return d.powInteger(n, resultScale(minSignificantDigits, d, d))
		}
		return d.powInteger(n, resultScale(minSignificantDigits-int(d.powerWeight(n)), d, e))
	}
	if d.IsZero() {
		return New(0, minSignificantDigits), nil
	}
	lnWeight := d.lnWeight()
	roughScale := max(estimateDigits-lnWeight, 0)
	rough := d.ln(roughScale).Mul(e).Round(roughScale).Float64()
	switch limit := maxExpArgument + 20.0; {
	case rough > limit:
		return Decimal{}, overflow()
	case rough < -limit:
		return New(0, maxResultScale), nil
	}
	weight := int(rough * log10E)
	scale := resultScale(minSignificantDigits-weight, d, e)
	return d.ln(max(scale+weight, 0) - lnWeight + guardDigits).Mul(e).exp(scale)
}

// powerWeight estimates log10 of d^n as Postgres does, from d's first four groups of digits.
func (d Decimal) powerWeight(n int64) float64 {
	if d.IsZero() {
		return 0
	}
	weight, _ := d.leadingGroup()
	trimmed := d.Trim()
	lowest := max(weight-3, -(trimmed.Scale()+groupDigits-1)/groupDigits)
	leading := FromBig(trimmed.Coefficient(), trimmed.Scale()+lowest*groupDigits).Trunc(0).Float64()
	for ; math.Mod(leading, 1e4) == 0 && lowest < weight; lowest++ {
		leading /= 1e4
	}
	return float64(n) * (log10(leading) + float64(lowest*groupDigits))
}

// log10 is exact for the powers of ten, as C's is.
func log10(x float64) float64 {
	rough := math.Log10(x)
	if whole := math.Round(rough); math.Pow(10, whole) == x {
		return whole
	}
	return rough
}

// powInteger multiplies decimals rather than floats, so that a short result is exact before it is rounded.
func (d Decimal) powInteger(n int64, scale int) (Decimal, error) {
	switch {
	case n == 0:
		return one.Round(scale), nil
	case d.IsZero():
		return New(0, scale), nil
	}
	weight := d.roughLog10() * float64(n)
	switch {
	case weight > MaxWholeDigits+1:
		return Decimal{}, overflow()
	case weight+1 < -float64(scale):
		return New(0, scale), nil
	}
	digits := scale + int(weight) + guardDigits
	shorten := func(x Decimal) Decimal { return x.Round(min(digits-x.Magnitude(), x.Scale())) }
	power := one
	for remaining := abs64(n); ; d = shorten(d.Mul(d)) {
		if remaining&1 == 1 {
			power = shorten(power.Mul(d))
		}
		if remaining >>= 1; remaining == 0 {
			break
		}
	}
	if n < 0 {
		return one.DivRound(power, scale)
	}
	return power.Round(scale), nil
}
