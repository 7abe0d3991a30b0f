package formatfn

import (
	"strings"
	"unicode/utf8"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/decimal"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// numberScanner picks the sign, digits and point out of text. Each slot of the pattern passes one character.
type numberScanner struct {
	*numberPattern
	rest string

	sign             byte // blank until one is read
	number           []byte
	digits, decimals int
	pastPoint        bool
}

func toNumber(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
	p := numberPatternOf(args[1].Text())
	switch {
	case p.err != nil || args[1].Text() == "":
		return pgtypes.Null, p.err
	case p.has(symbolExponent):
		return pgtypes.Null, pgerr.New(codes.FeatureNotSupported, `"EEEE" not supported for input`)
	case p.has(symbolRoman):
		return pgtypes.Null, pgerr.New(codes.FeatureNotSupported, `"RN" not supported for input`)
	}
	s := numberScanner{numberPattern: p, rest: args[0].Text(), sign: ' '}
	for _, item := range p.items {
		s.scan(item)
	}
	d, err := decimal.Parse(string(s.sign) + strings.TrimSuffix(string(s.number), "."))
	if err != nil {
		return pgtypes.Null, err
	}
	if d, err = d.Fit(p.whole+p.shift+s.decimals, s.decimals); err != nil {
		return pgtypes.Null, err
	}
	if p.has(symbolShift) {
		// Postgres multiplies by power(10, -n), which has this scale.
		const powerScale = 16
		d = d.Mul(decimal.New(1, p.shift).Round(powerScale))
	}
	return pgtypes.CheckedNumeric(d)
}

// next reports whether the text goes on with one of a set of characters.
func (s *numberScanner) next(set string) bool {
	return s.rest != "" && strings.IndexByte(set, s.rest[0]) >= 0
}

func (s *numberScanner) takeSign(set string) bool {
	if !s.next(set) {
		return false
	}
	s.sign, s.rest = s.rest[0], s.rest[1:]
	if s.sign == '<' {
		s.sign = '-'
	}
	return true
}

// skipDecoration passes characters that cannot be part of a number.
func (s *numberScanner) skipDecoration(count int) {
	for ; count > 0 && !s.next("0123456789.,+-"); count-- {
		s.rest = skipCharacters(s.rest, 1)
	}
}

func (s *numberScanner) placedSign(set string) {
	if !s.takeSign(set) {
		s.skipDecoration(1)
	}
}

func (s *numberScanner) scan(item numberItem) {
	switch item.symbol {
	case symbolLiteral:
		s.rest = skipCharacters(s.rest, utf8.RuneCountInString(item.text))
	case symbolNine, symbolZero, symbolPoint:
		s.slot(item.symbol)
	case symbolGroup:
		if !s.has(symbolFill) {
			s.rest = strings.TrimPrefix(s.rest, ",")
		}
	case symbolCurrency:
		s.skipDecoration(1)
	case symbolOrdinal:
		if !s.has(symbolPoint) {
			s.skipDecoration(2)
		}
	case symbolMinus:
		s.placedSign("-")
	case symbolPlus:
		s.placedSign("+")
	case symbolSign:
		s.placedSign("+-")
	}
}

func (s *numberScanner) slot(kind symbol) {
	s.rest = strings.TrimPrefix(s.rest, " ")
	if s.sign == ' ' && s.digits == 0 && kind != symbolPoint && !s.takeSign("+-") && s.has(symbolBrackets) {
		s.takeSign("<")
	}
	if s.rest == "" {
		return
	}
	c := s.rest[0]
	s.rest = s.rest[1:]
	switch {
	case isDigit(c) && s.pastPoint && s.decimals == s.fraction:
		return
	case isDigit(c):
		s.digits++
		if s.pastPoint {
			s.decimals++
		}
	case c == '.' && s.has(symbolPoint) && !s.pastPoint:
		s.pastPoint = true
	default:
		if s.sign == ' ' && s.digits > 0 && (c == '-' || c == '+') && s.has(symbolMinus, symbolPlus, symbolSign) {
			s.sign = c
		}
		return
	}
	s.number = append(s.number, c)
	if s.sign == ' ' && s.digits > 0 && s.has(symbolAnchoredSign) {
		s.takeSign("+-")
	}
}
