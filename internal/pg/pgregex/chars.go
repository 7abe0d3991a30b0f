package pgregex

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

type charClass func(rune) bool

// limit returns what a class has under these flags.
func (f Flags) limit(class charClass) charClass {
	if f&ASCII == 0 {
		return class
	}
	return func(c rune) bool { return c < utf8.RuneSelf && class(c) }
}

type charRange struct{ low, high rune }

// charSet is the characters that one step of a pattern accepts.
type charSet struct {
	ranges  []charRange
	classes []charClass
	negated bool
	// ascii has a bit for each accepted ASCII character.
	ascii [2]uint64
}

func (s *charSet) addRange(low, high rune, flags Flags) {
	s.ranges = append(s.ranges, charRange{low, high})
	if flags&IgnoreCase == 0 {
		return
	}
	for _, cased := range unicode.CaseRanges {
		if flags&ASCII != 0 && cased.Lo > unicode.MaxASCII {
			break
		}
		for c := max(low, rune(cased.Lo)); c <= min(high, rune(cased.Hi)); c++ {
			for _, other := range [...]rune{unicode.ToLower(c), unicode.ToUpper(c)} {
				if other < low || other > high {
					s.ranges = append(s.ranges, charRange{other, other})
				}
			}
		}
	}
}

// seal must follow the last change.
func (s *charSet) seal() {
	for c := range rune(utf8.RuneSelf) {
		if s.lookUp(c) {
			s.ascii[c/64] |= 1 << (c % 64)
		}
	}
}

func (s *charSet) contains(c rune) bool {
	if c < utf8.RuneSelf {
		return s.ascii[c>>6&1]>>(c&63)&1 != 0
	}
	return s.lookUp(c)
}

func (s *charSet) lookUp(c rune) bool {
	listed := slices.ContainsFunc(s.ranges, func(r charRange) bool { return r.low <= c && c <= r.high }) ||
		slices.ContainsFunc(s.classes, func(class charClass) bool { return class(c) })
	return listed != s.negated
}

// namedClasses follow the C.UTF-8 locale.
var namedClasses = map[string]charClass{
	"alnum": isAlnum,
	"alpha": isAlpha,
	"ascii": func(c rune) bool { return c < utf8.RuneSelf },
	"blank": func(c rune) bool { return c == ' ' || c == '\t' },
	"cntrl": unicode.IsControl,
	"digit": isDigit,
	"graph": isGraph,
	"lower": func(c rune) bool {
		return unicode.ToUpper(c) != c || unicode.In(c, unicode.Ll, unicode.Other_Lowercase)
	},
	"print": isPrint,
	"punct": func(c rune) bool { return isGraph(c) && !isAlnum(c) },
	"space": isSpace,
	"upper": func(c rune) bool {
		return unicode.ToLower(c) != c || unicode.In(c, unicode.Lu, unicode.Other_Uppercase)
	},
	"word":   isWord,
	"xdigit": func(c rune) bool { return unicode.Is(unicode.ASCII_Hex_Digit, c) },
}

func isDigit(c rune) bool { return c >= '0' && c <= '9' }

// isAlpha includes the digits of other scripts, since only 0 to 9 may be in the digit class.
func isAlpha(c rune) bool {
	if c < utf8.RuneSelf {
		return unicode.IsLetter(c)
	}
	return unicode.In(c, unicode.L, unicode.Nl, unicode.Nd, unicode.Other_Alphabetic)
}

func isAlnum(c rune) bool { return isDigit(c) || isAlpha(c) }

func isWord(c rune) bool { return c == '_' || isAlnum(c) }

// isSpace leaves out the next-line control and the spaces that forbid a break.
func isSpace(c rune) bool {
	return unicode.IsSpace(c) && !strings.ContainsRune("\u0085\u00a0\u2007\u202f", c)
}

func isPrint(c rune) bool { return unicode.IsGraphic(c) || unicode.In(c, unicode.Cf, unicode.Co) }

func isGraph(c rune) bool { return isPrint(c) && !isSpace(c) }
