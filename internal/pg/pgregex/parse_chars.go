package pgregex

import (
	"math"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/yoda-proxy/yoda/internal/pg/ctype"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
)

func (p *parser) char(c rune) *node {
	set := &charSet{}
	set.addRange(c, c, p.flags)
	return p.chars(set)
}

func (p *parser) chars(set *charSet) *node {
	if set.negated && p.flags&newlineStops != 0 {
		set.addRange('\n', '\n', 0)
	}
	set.seal()
	return &node{kind: nodeChar, chars: set}
}

// escapedAtom reads what follows a backslash outside brackets.
func (p *parser) escapedAtom() *node {
	if class := p.classEscape(); class != nil {
		return p.chars(&charSet{classes: []charClass{class}})
	}
	number, found := p.backrefNumber()
	if !found {
		return p.char(p.charEscape())
	}
	if p.inLookaround || number > len(p.groups) || p.groups[number-1] == nil {
		p.fail(badBackref)
		return sequence()
	}
	return &node{kind: nodeBackref, group: number, target: p.groups[number-1], hasBackrefs: true, ignoreCase: p.flags&IgnoreCase != 0}
}

// backrefNumber reads one digit, or several that count no further than the groups so far. Others are octal.
func (p *parser) backrefNumber() (int, bool) {
	rest := strings.TrimLeftFunc(p.rest, ctype.IsDigit)
	digits := p.rest[:len(p.rest)-len(rest)]
	number, err := strconv.Atoi(digits)
	if err != nil || digits[0] == '0' || len(digits) > 1 && number > len(p.groups) {
		return 0, false
	}
	p.rest = rest
	return number, true
}

// classEscape reads the letter of \d, \s, \w or their complements, if it is next.
func (p *parser) classEscape() charClass {
	i := strings.IndexRune("dswDSW", p.peek())
	if i < 0 {
		return nil
	}
	class := p.flags.limit([...]charClass{ctype.IsDigit, ctype.IsSpace, isWord}[i%3])
	if unicode.IsUpper(p.next()) {
		return func(c rune) bool { return !class(c) }
	}
	return class
}

// charEscape reads what follows a backslash and stands for one character.
func (p *parser) charEscape() rune {
	const letters, meanings = "abBefnrtv", "\a\b\\\x1b\f\n\r\t\v"
	switch {
	case ctype.IsDigit(p.peek()):
		if p.rest[0] > '3' { // three digits would not fit a byte
			return p.code(8, 1, 2)
		}
		return p.code(8, 1, 3)
	case p.accept("u"):
		return p.code(16, 4, 4)
	case p.accept("U"):
		return p.code(16, 8, 8)
	case p.accept("x"):
		return p.code(16, 1, math.MaxUint8)
	case p.rest == "" || p.rest == "c":
		p.fail(badEscape)
		return 0
	case p.accept("c"):
		return p.next() & 0x1f
	}
	c := p.next()
	if i := strings.IndexRune(letters, c); i >= 0 {
		return rune(meanings[i])
	}
	if c < utf8.RuneSelf && ctype.IsAlpha(c) {
		p.fail(badEscape)
	}
	return c
}

// code reads a character's number, which has between fewest and most digits.
func (p *parser) code(base, fewest, most int) rune {
	length := 0
	for length < min(most, len(p.rest)) && strings.ContainsRune("0123456789abcdef"[:base], unicode.ToLower(rune(p.rest[length]))) {
		length++
	}
	code, err := strconv.ParseInt(p.rest[:length], base, 32)
	if p.rest = p.rest[length:]; err != nil || length < fewest || code == math.MaxInt32 {
		p.fail(badEscape)
	}
	return rune(code)
}

// bracket reads the rest of [...].
func (p *parser) bracket() *node {
	set := &charSet{negated: p.accept("^")}
	for first := true; p.err == nil && (first || !p.accept("]")); first = false {
		if !first && p.acceptRangeDash() {
			p.fail(badRange)
		}
		low, class := p.bracketItem()
		if class != nil {
			set.classes = append(set.classes, class)
			continue
		}
		high := low
		if p.acceptRangeDash() {
			if high, class = p.bracketItem(); class != nil || high < low {
				p.fail(badRange)
			}
		}
		set.addRange(low, high, p.flags)
	}
	return p.chars(set)
}

func (p *parser) acceptRangeDash() bool { return !strings.HasPrefix(p.rest, "-]") && p.accept("-") }

// bracketItem reads one character or one class.
func (p *parser) bracketItem() (rune, charClass) {
	switch {
	case p.rest == "":
		p.fail(openBracket)
	case p.accept("[."):
		return p.collatingElement(".]"), nil
	case p.accept("[="):
		return 0, p.char(p.collatingElement("=]")).chars.contains
	case p.accept("[:"):
		name := p.until(":]")
		if p.flags&IgnoreCase != 0 && (name == "lower" || name == "upper") {
			name = "alpha"
		}
		if class := namedClasses[name]; name == "cntrl" { // Postgres lists these itself.
			return 0, class
		} else if class != nil {
			return 0, p.flags.limit(class)
		}
		p.fail("invalid character class")
	case p.accept(`\`):
		if class := p.classEscape(); class != nil {
			return 0, class
		}
		if _, isBackref := p.backrefNumber(); isBackref {
			p.fail(badEscape)
		}
		return p.charEscape(), nil
	}
	return p.next(), nil
}

func (p *parser) until(closing string) string {
	text, rest, found := strings.Cut(p.rest, closing)
	if p.rest = rest; !found {
		p.fail(openBracket)
	}
	return text
}

func (p *parser) collatingElement(closing string) rune {
	name := p.until(closing)
	c, size := utf8.DecodeRuneInString(name)
	switch {
	case name == "":
		p.fail("invalid collating element")
	case size < len(name):
		p.stop(pgerr.Unsupported("a named collating element in a regular expression"))
	}
	return c
}
