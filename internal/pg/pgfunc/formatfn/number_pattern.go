package formatfn

import (
	"slices"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/base/memo"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
)

// symbol is one keyword of a number pattern.
type symbol uint8

const (
	symbolLiteral symbol = iota
	symbolNine
	symbolZero
	symbolPoint
	symbolGroup
	symbolCurrency
	symbolAnchoredSign // S
	symbolMinus        // MI
	symbolPlus         // PL
	symbolSign         // SG
	symbolBrackets     // PR
	symbolRoman
	symbolOrdinal
	symbolShift // V
	symbolExponent
	symbolFill
	symbolBlank
	symbolIgnored
)

// numberKeywords lists SG and SP ahead of S. Each may also be written in lower case.
var numberKeywords = []numberItem{
	{symbolNine, "9"}, {symbolZero, "0"}, {symbolPoint, "."}, {symbolPoint, "D"}, {symbolGroup, ","}, {symbolGroup, "G"},
	{symbolCurrency, "L"}, {symbolSign, "SG"}, {symbolIgnored, "SP"}, {symbolAnchoredSign, "S"}, {symbolMinus, "MI"},
	{symbolPlus, "PL"}, {symbolBrackets, "PR"}, {symbolRoman, "RN"}, {symbolOrdinal, "TH"}, {symbolShift, "V"},
	{symbolExponent, "EEEE"}, {symbolFill, "FM"}, {symbolBlank, "B"}, {symbolIgnored, "C"},
}

type numberItem struct {
	symbol symbol
	text   string
}

// numberPattern is a compiled number pattern. A slot is the place of one digit or of the point.
type numberPattern struct {
	items []numberItem
	used  uint32 // a bit for each symbol
	// The numbers of digits before the point, after it, and after V.
	whole, fraction, shift int
	// firstZero is the slot from which leading zeros are shown, or -1; zerosEnd counts the digits up to the last 0.
	firstZero, zerosEnd int
	// leadingSign is set when S has digits after it and comes before the point, and always with V.
	leadingSign bool
	err         error
}

func (p *numberPattern) has(symbols ...symbol) bool {
	return slices.ContainsFunc(symbols, func(s symbol) bool { return p.used&(1<<s) != 0 })
}

var numberPatternOf = memo.ByText(compileNumberPattern)

func compileNumberPattern(text string) *numberPattern {
	p := &numberPattern{firstZero: -1}
	for text != "" && p.err == nil {
		index := slices.IndexFunc(numberKeywords, func(k numberItem) bool {
			return strings.HasPrefix(text, k.text) || strings.HasPrefix(text, strings.ToLower(k.text))
		})
		var item numberItem
		if index < 0 {
			item.text, _, text = cutLiteral(text)
		} else {
			item = numberKeywords[index]
			item.text, text = text[:len(item.text)], text[len(item.text):]
			p.err = p.conflict(item)
			p.count(item.symbol)
		}
		p.items = append(p.items, item)
	}
	p.leadingSign = p.leadingSign || p.shift > 0 && p.has(symbolAnchoredSign)
	return p
}

func (p *numberPattern) count(s symbol) {
	switch {
	case s == symbolNine && p.has(symbolShift):
		p.shift++
	case s != symbolNine && s != symbolZero:
	case p.has(symbolPoint):
		p.fraction++
	default:
		if s == symbolZero && p.firstZero < 0 {
			p.firstZero = p.whole
		}
		p.whole++
		p.leadingSign = p.has(symbolAnchoredSign)
	}
	if s == symbolZero {
		p.zerosEnd = p.whole + p.fraction
	}
	p.used |= 1 << s
}

// conflict reports why a keyword may not follow those before it.
func (p *numberPattern) conflict(item numberItem) error {
	refuse := func(format string, args ...any) *pgerr.Error { return pgerr.New(codes.Syntax, format, args...) }
	placedSign := p.has(symbolMinus, symbolPlus, symbolSign)
	switch s := item.symbol; {
	case s == symbolExponent && p.has(symbolExponent):
		return refuse(`cannot use "EEEE" twice`)
	case p.has(symbolExponent):
		return refuse(`"EEEE" must be the last pattern used`)
	case (s == symbolNine || s == symbolZero) && p.has(symbolBrackets):
		return refuse(`"%s" must be ahead of "PR"`, item.text)
	case s == symbolPoint && p.has(symbolPoint):
		return refuse("multiple decimal points")
	case s == symbolPoint && p.has(symbolShift), s == symbolShift && p.has(symbolPoint):
		return refuse(`cannot use "V" and decimal point together`)
	case s == symbolAnchoredSign && p.has(symbolAnchoredSign):
		return refuse(`cannot use "S" twice`)
	case s == symbolAnchoredSign && (placedSign || p.has(symbolBrackets)):
		return refuse(`cannot use "S" and "PL"/"MI"/"SG"/"PR" together`)
	case (s == symbolMinus || s == symbolPlus || s == symbolSign) && p.has(symbolAnchoredSign):
		return refuse(`cannot use "S" and "%s" together`, strings.ToUpper(item.text))
	case s == symbolBrackets && (placedSign || p.has(symbolAnchoredSign)):
		return refuse(`cannot use "PR" and "S"/"PL"/"MI"/"SG" together`)
	case s == symbolExponent && (placedSign || p.has(symbolBlank, symbolFill, symbolAnchoredSign, symbolBrackets, symbolRoman, symbolShift)):
		return refuse(`"EEEE" is incompatible with other formats`).
			WithDetail(`"EEEE" may only be used together with digit and decimal point patterns.`)
	}
	return nil
}
