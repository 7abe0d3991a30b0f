package pgregex

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// maxTranslated keeps a translation well within RE2's limits on repeats and memory.
const maxTranslated = 400

// RE2 spells the pattern in RE2's syntax, so that it matches the same texts, though perhaps other parts of them.
// With onlyASCII that holds only for texts in ASCII, since RE2 has other classes of characters.
func (re *Regexp) RE2() (pattern string, onlyASCII, possible bool) {
	t := translator{refused: len(re.states) > maxTranslated}
	t.node(re.root)
	return t.String(), t.onlyASCII, !t.refused
}

type translator struct {
	strings.Builder
	onlyASCII, refused bool
}

var assertionsInRE2 = map[assertion]string{atTextStart: `\A`, atTextEnd: `\z`, atWordEdge: `\b`, notAtWordEdge: `\B`}

func (t *translator) node(n *node) {
	switch {
	case t.refused:
	case n.kind == nodeBackref:
		t.refused = true
	case n.kind == nodeChar:
		t.chars(n.chars)
	case n.kind == nodeAssertion:
		t.refused, t.onlyASCII = assertionsInRE2[n.assertion] == "", t.onlyASCII || n.assertion == atWordEdge || n.assertion == notAtWordEdge
		t.WriteString(assertionsInRE2[n.assertion])
	default:
		t.WriteString("(?:")
		for i, child := range n.children {
			if i > 0 && n.kind == nodeChoice {
				t.WriteByte('|')
			}
			t.node(child)
		}
		t.WriteByte(')')
		if n.kind == nodeRepeat && n.max == unbounded {
			fmt.Fprintf(t, "{%d,}", n.min)
		} else if n.kind == nodeRepeat {
			fmt.Fprintf(t, "{%d,%d}", n.min, n.max)
		}
	}
}

func (t *translator) chars(set *charSet) {
	ranges, negated := set.ranges, set.negated
	if len(set.classes) > 0 {
		ranges, negated, t.onlyASCII = nil, false, true
		for c := range rune(utf8.RuneSelf) {
			if last := len(ranges) - 1; set.contains(c) && last >= 0 && ranges[last].high == c-1 {
				ranges[last].high = c
			} else if set.contains(c) {
				ranges = append(ranges, charRange{c, c})
			}
		}
	}
	if len(ranges) == 0 {
		ranges, negated = []charRange{{0, unicode.MaxRune}}, !negated
	}
	if t.WriteByte('['); negated {
		t.WriteByte('^')
	}
	for _, r := range ranges {
		t.refused = t.refused || len(ranges) > maxTranslated || r.high > unicode.MaxRune || utf16.IsSurrogate(r.low) || utf16.IsSurrogate(r.high)
		fmt.Fprintf(t, `\x{%x}-\x{%x}`, r.low, r.high)
	}
	t.WriteByte(']')
}
