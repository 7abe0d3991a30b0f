package formatfn

import (
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// layout places a spelled number in a pattern's slots.
type layout struct {
	*numberPattern
	out []byte

	digits   string // without the sign
	negative bool
	fill     bool
	brackets bool
	// padding is the number of slots ahead of the first digit.
	padding int
	// lastShown is the index in digits after which FM drops zeros, or -1.
	lastShown int
	// closingSlot is the slot after which a trailing sign or bracket goes.
	closingSlot int
	// bareFraction is set when the zero of 0.5 is left out.
	bareFraction bool

	slot        int
	signPending bool // the sign floats up to the first digit
	afterDigit  bool
}

func layOut(p *numberPattern, number string, decimals int) (pgtypes.Value, error) {
	l := layout{numberPattern: p, out: make([]byte, 0, 32), fill: p.has(symbolFill), lastShown: -1}
	l.digits, l.negative = strings.CutPrefix(number, "-")
	if !p.has(symbolRoman) {
		l.measure(decimals)
	}
	for _, item := range p.items {
		switch item.symbol {
		case symbolNine, symbolZero, symbolPoint:
			if !p.has(symbolRoman) && !l.fillSlot(item.symbol) {
				return pgtypes.TextValue(string(l.out)), nil
			}
		case symbolOrdinal:
			if err := l.ordinal(item.text == "TH"); err != nil {
				return pgtypes.Null, err
			}
		default:
			l.decorate(item)
		}
	}
	return pgtypes.TextValue(string(l.out)), nil
}

func (l *layout) measure(decimals int) {
	slots := l.whole + l.shift
	whole, _, _ := strings.Cut(l.digits, ".")
	if l.padding = slots - len(whole); l.padding < 0 {
		l.digits, l.padding = overflow(slots, decimals), 0
	}
	l.bareFraction = l.firstZero < 0 && l.digits[0] == '0' && decimals > 0
	if l.fill && l.has(symbolPoint) && strings.Contains(l.digits, ".") {
		l.lastShown = max(len(strings.TrimRight(l.digits, "0"))-1, min(len(l.digits)-1, l.zerosEnd-l.padding))
	}

	l.brackets = l.has(symbolBrackets)
	if l.has(symbolMinus, symbolPlus, symbolSign) {
		l.signPending = !l.has(symbolMinus, symbolSign)
	} else {
		unsigned := l.fill && !l.negative
		l.signPending, l.brackets = !unsigned || l.has(symbolAnchoredSign), l.brackets && !unsigned
	}
	l.closingSlot = slots + decimals - 2
	if l.signPending || l.padding > 0 {
		l.closingSlot++
	}
	if l.has(symbolPoint) {
		l.closingSlot++
	}
}

// put writes a character. FM drops blanks.
func (l *layout) put(c byte) {
	if c != ' ' || !l.fill {
		l.out = append(l.out, c)
	}
}

func (l *layout) bySign(positive, negative byte) byte {
	if l.negative {
		return negative
	}
	return positive
}

// fillSlot writes one slot with any sign around it. It reports false if the number has run out, which ends the output.
func (l *layout) fillSlot(s symbol) bool {
	index := l.slot - l.padding
	zeroed := l.firstZero >= 0 && l.slot >= l.firstZero
	// Under FM, a zero with no decimals to show is written as "0.".
	onlyPoint := l.lastShown >= 0 && l.digits[l.lastShown] == '.'
	omitted := index == 0 && l.bareFraction && !onlyPoint
	if l.signPending && (index >= 0 || zeroed) && !omitted {
		l.openSign()
	}
	l.afterDigit = false
	switch {
	case index < 0 && zeroed:
		l.put('0')
		l.afterDigit = true
	case index < 0, omitted:
		l.put(' ')
	case l.lastShown >= 0 && index > l.lastShown && s != symbolZero:
	case index >= len(l.digits):
		return false
	default:
		l.put(l.digits[index])
		l.afterDigit = l.digits[index] != '.' && (index > 0 || !l.bareFraction)
	}
	if l.slot == l.closingSlot && l.lastShown != max(index+1, 0) {
		l.closeSign()
	}
	l.slot++
	return true
}

func (l *layout) openSign() {
	switch {
	case l.leadingSign:
		l.put(l.bySign('+', '-'))
	case l.has(symbolAnchoredSign):
		return
	case l.brackets:
		l.out = append(l.out, l.bySign(' ', '<'))
	default:
		l.put(l.bySign(' ', '-'))
	}
	l.signPending = false
}

func (l *layout) closeSign() {
	switch {
	case l.brackets && !l.signPending:
		l.out = append(l.out, l.bySign(' ', '>'))
	case l.has(symbolAnchoredSign) && !l.leadingSign:
		l.put(l.bySign('+', '-'))
	}
}

func (l *layout) ordinal(upper bool) error {
	if l.has(symbolRoman, symbolPoint) || l.negative || l.digits[0] == '#' {
		return nil
	}
	if !isDigit(l.digits[len(l.digits)-1]) {
		return pgerr.New(codes.InvalidTextRepresentation, `"%s" is not a number`, l.digits)
	}
	l.out = appendOrdinal(l.out, []byte(l.digits), upper)
	return nil
}

func (l *layout) decorate(item numberItem) {
	switch item.symbol {
	case symbolLiteral:
		l.out = append(l.out, item.text...)
	case symbolCurrency:
		l.out = append(l.out, ' ')
	case symbolGroup:
		if l.afterDigit {
			l.put(',')
		} else {
			l.put(' ')
		}
	case symbolMinus:
		l.put(l.bySign(' ', '-'))
	case symbolPlus:
		l.put(l.bySign('+', ' '))
	case symbolSign:
		l.put(l.bySign('+', '-'))
	case symbolRoman:
		numeral := l.digits
		if item.text == "rn" {
			numeral = strings.ToLower(numeral)
		}
		if !l.fill {
			l.out = appendPadding(l.out, romanWidth-len(numeral))
		}
		l.out = append(l.out, numeral...)
	}
}
