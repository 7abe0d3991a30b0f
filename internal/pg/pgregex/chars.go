package pgregex

import (
	"slices"
	"unicode"
	"unicode/utf8"

	"github.com/yoda-proxy/yoda/internal/pg/ctype"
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
	"alnum": ctype.IsAlnum,
	"alpha": ctype.IsAlpha,
	"ascii": func(c rune) bool { return c < utf8.RuneSelf },
	"blank": func(c rune) bool { return c == ' ' || c == '\t' },
	"cntrl": unicode.IsControl,
	"digit": ctype.IsDigit,
	"graph": isGraph,
	"lower": func(c rune) bool {
		return unicode.ToUpper(c) != c || unicode.In(c, unicode.Ll, unicode.Other_Lowercase)
	},
	"print": isPrint,
	"punct": func(c rune) bool { return isGraph(c) && !ctype.IsAlnum(c) },
	"space": ctype.IsSpace,
	"upper": func(c rune) bool {
		return unicode.ToLower(c) != c || unicode.In(c, unicode.Lu, unicode.Other_Uppercase)
	},
	"word":   isWord,
	"xdigit": func(c rune) bool { return unicode.Is(unicode.ASCII_Hex_Digit, c) },
}

func isWord(c rune) bool { return c == '_' || ctype.IsAlnum(c) }

func isPrint(c rune) bool { return unicode.IsGraphic(c) || unicode.In(c, unicode.Cf, unicode.Co) }

func isGraph(c rune) bool { return isPrint(c) && !ctype.IsSpace(c) }
