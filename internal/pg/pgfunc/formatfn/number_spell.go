package formatfn

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/decimal"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// speller writes one type's value in the notation and with the decimals that a pattern calls for, ready for layout.
// A float may get fewer decimals than the pattern has.
type speller func(p *numberPattern, v pgtypes.Value) (text string, decimals int, err error)

func (spell speller) toChar(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
	p := numberPatternOf(args[1].Text())
	if p.err != nil || len(p.items) == 0 {
		return pgtypes.TextValue(""), p.err
	}
	text, decimals, err := spell(p, args[0])
	switch {
	case err != nil:
		return pgtypes.Null, err
	case !p.has(symbolExponent):
		return layOut(p, text, decimals)
	case text[0] != '-':
		text = " " + text
	}
	return pgtypes.TextValue(text), nil
}

const romanWidth = 15

func romanOrOverflow(n float64) string {
	if n >= 1 && n <= 3999 {
		return roman(int(n))
	}
	return strings.Repeat("#", romanWidth)
}

// overflow fills a pattern's digits with hashes.
func overflow(whole, fraction int) string {
	return strings.Repeat("#", whole) + "." + strings.Repeat("#", fraction)
}

const exponentWidth = len("e+00")

func spellNumeric(p *numberPattern, v pgtypes.Value) (string, int, error) {
	d := v.Numeric()
	if p.has(symbolRoman) {
		switch n, fits := d.Int64(); {
		case d.IsNaN():
			return "", 0, pgerr.New(codes.FeatureNotSupported, "cannot convert NaN to integer")
		case d.IsInf():
			return "", 0, pgerr.New(codes.FeatureNotSupported, "cannot convert infinity to integer")
		case !fits || n != int64(int32(n)):
			return "", 0, pgerr.New(codes.NumericValueOutOfRange, "integer out of range")
		}
	}
	return spellDecimal(p, d), p.fraction, nil
}

func spellDecimal(p *numberPattern, d decimal.Decimal) string {
	switch {
	case p.has(symbolRoman):
		return romanOrOverflow(d.Round(0).Float64())
	case !p.has(symbolExponent):
		return d.Mul(decimal.New(1, -p.shift)).Round(p.fraction).String()
	case !d.IsFinite():
		return overflow(p.whole, p.fraction+exponentWidth)
	}
	exponent := 0
	if !d.IsZero() {
		exponent = d.Magnitude() - 1
	}
	return fmt.Sprintf("%se%+03d", d.Mul(decimal.New(1, exponent)).Round(p.fraction), exponent)
}

func spellInteger(t pgtypes.Type) speller {
	return func(p *numberPattern, v pgtypes.Value) (string, int, error) {
		d := decimal.FromInt(v.Int())
		if p.has(symbolRoman) {
			return spellNumeric(p, pgtypes.NumericValue(d))
		}
		if t == pgtypes.Int4 && p.has(symbolExponent) {
			return strconv.FormatFloat(float64(v.Int()), 'e', p.fraction, 64), p.fraction, nil
		}
		if p.shift > 0 {
			shifted, fits := d.Mul(decimal.New(1, -p.shift)).Int64()
			if !fits || t == pgtypes.Int4 && shifted != int64(int32(shifted)) {
				return "", 0, pgerr.New(codes.NumericValueOutOfRange, "%s out of range", t)
			}
		}
		return spellDecimal(p, d), p.fraction, nil
	}
}

// spellFloat shows no decimals beyond the digits that the type guarantees.
func spellFloat(bits, significant int) speller {
	fixed := func(f float64, decimals int) string {
		if math.IsInf(f, 0) {
			return decimal.FromFloat(f, 64).String()
		}
		return strconv.FormatFloat(f, 'f', decimals, 64)
	}
	return func(p *numberPattern, v pgtypes.Value) (string, int, error) {
		f := v.Float()
		switch {
		case p.has(symbolRoman):
			return romanOrOverflow(math.RoundToEven(f)), 0, nil
		case p.has(symbolExponent) && (math.IsNaN(f) || math.IsInf(f, 0)):
			return overflow(p.whole, p.fraction+exponentWidth), 0, nil
		case p.has(symbolExponent):
			return strconv.FormatFloat(f, 'e', p.fraction, 64), 0, nil
		case bits == 32:
			f = float64(float32(f) * float32(math.Pow10(p.shift)))
		default:
			f *= math.Pow10(p.shift)
		}
		decimals := max(0, min(p.fraction, significant-len(fixed(math.Abs(f), 0))))
		return fixed(f, decimals), decimals, nil
	}
}
