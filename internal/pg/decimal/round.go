package decimal

import (
	"bytes"
	"strconv"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
)

type rounding bool

const (
	halfAway   rounding = true
	towardZero rounding = false
)

// Round returns d at the given scale, with halves rounded away from zero. A negative scale rounds before the point.
func (d Decimal) Round(scale int) Decimal { return d.rescale(scale, halfAway) }

// Trunc is Round towards zero.
func (d Decimal) Trunc(scale int) Decimal { return d.rescale(scale, towardZero) }

func (d Decimal) rescale(scale int, mode rounding) Decimal {
	dropped := d.Scale() - scale
	switch {
	case d.form != finite || dropped == 0:
		return d
	case dropped < 0:
		if coefficient, ok := d.smallAt(int32(scale)); ok {
			return New(coefficient, scale)
		}
		return FromBig(d.bigAt(int32(scale)), scale)
	case d.large == nil && dropped < len(powersOfTen):
		q, _ := divideSmall(abs64(d.small), 1, powersOfTen[dropped], mode)
		return New(q*int64(d.Sign()), scale)
	}
	return FromBig(divideBig(d.Coefficient(), bigPowerOfTen(dropped), mode), scale)
}

// Floor returns the greatest integer that does not exceed d.
func (d Decimal) Floor() Decimal {
	whole := d.Trunc(0)
	if whole.Cmp(d) > 0 {
		return whole.Sub(one)
	}
	return whole
}

// Ceil returns the least integer that is not below d.
func (d Decimal) Ceil() Decimal { return d.Neg().Floor().Neg() }

// Trim drops the zeros that end d's fraction.
func (d Decimal) Trim() Decimal {
	if d.large != nil {
		digits := d.large.Append(nil, 10)
		zeros := len(digits) - len(bytes.TrimRight(digits, "0"))
		return d.Trunc(max(d.Scale()-zeros, 0))
	}
	for d.scale > 0 && d.small%10 == 0 {
		d.small /= 10
		d.scale--
	}
	return d
}

// Fit rounds d to numeric(precision, scale), or fails if it is too large for that type.
func (d Decimal) Fit(precision, scale int) (Decimal, error) {
	if d.IsInf() {
		return Decimal{}, fieldOverflow(precision, scale, "cannot hold an infinite value")
	}
	d = d.Round(scale)
	wholeDigits := precision - scale
	if d.IsNaN() || d.IsZero() || d.Magnitude() <= wholeDigits {
		return d, nil
	}
	limit := "1"
	if wholeDigits != 0 {
		limit = "10^" + strconv.Itoa(wholeDigits)
	}
	return Decimal{}, fieldOverflow(precision, scale, "must round to an absolute value less than "+limit)
}

func fieldOverflow(precision, scale int, rule string) error {
	return pgerr.New(codes.NumericValueOutOfRange, "numeric field overflow").
		WithDetail("A field with precision %d, scale %d %s.", precision, scale, rule)
}
