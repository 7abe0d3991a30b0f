package pgregex

import (
	"strings"
	"unicode/utf8"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/ctype"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
)

const (
	maxDepth  = 1000
	maxRepeat = 255
)

// The reasons for which more than one place rejects a pattern.
const (
	badBackref      = "invalid backreference number"
	badCount        = "invalid repetition count(s)"
	badEscape       = `invalid escape \ sequence`
	badQuantifier   = "quantifier operand invalid"
	badRange        = "invalid character range"
	openBracket     = "brackets [] not balanced"
	openParenthesis = "parentheses () not balanced"
	tooComplex      = "regular expression is too complex"
)

// parser keeps its first error, after which it sees no more input.
type parser struct {
	rest  string
	flags Flags
	// groups holds the capturing groups so far; one that is still open is nil.
	groups       []*node
	inLookaround bool
	depth        int
	err          error
}

func parse(pattern string, flags Flags) (root *node, groups int, err error) {
	p := parser{rest: pattern, flags: flags}
	if len(pattern) > maxStates {
		p.fail(tooComplex)
	}
	p.options()
	if p.flags&literal != 0 {
		var items []*node
		for _, c := range p.rest {
			items = append(items, p.char(c))
		}
		return sequence(items...), 0, p.err
	}
	if root = p.alternatives(); p.rest != "" {
		p.fail(openParenthesis)
	}
	return root, len(p.groups), p.err
}

func (p *parser) stop(err error) {
	if p.rest = ""; p.err == nil {
		p.err = err
	}
}

func (p *parser) fail(reason string) { p.stop(invalid(reason)) }

func (p *parser) accept(prefix string) (found bool) {
	p.rest, found = strings.CutPrefix(p.rest, prefix)
	return found
}

// peek returns the next character, or zero at the end.
func (p *parser) peek() rune {
	if p.rest == "" {
		return 0
	}
	c, _ := utf8.DecodeRuneInString(p.rest)
	return c
}

func (p *parser) next() rune {
	c, size := utf8.DecodeRuneInString(p.rest)
	p.rest = p.rest[size:]
	return c
}

// options reads the *** and (?letters) prefixes.
func (p *parser) options() {
	switch {
	case p.flags&literal != 0:
		if p.flags&(expanded|newlineStops|newlineAnchors) != 0 {
			p.fail("invalid argument to regex function")
		}
		return
	case p.accept("***="):
		p.flags, _ = p.flags.With('q')
		return
	case p.accept("***?"):
		p.fail("invalid regexp (reg version 0.8)")
	case p.accept("***:"):
		p.flags &^= posixSyntax
	}
	if ahead := *p; p.flags&posixSyntax == 0 && ahead.accept("(?") && ctype.IsAlpha(ahead.peek()) {
		known := true
		for p.rest = ahead.rest; known && ctype.IsAlpha(p.peek()); {
			p.flags, known = p.flags.With(p.next())
		}
		if !known || !p.accept(")") {
			p.fail("invalid embedded option")
		}
	}
	if p.flags&posixSyntax != 0 {
		p.stop(pgerr.Unsupported("the basic or extended syntax of regular expressions"))
	}
}

// skipSpace passes over what the expanded syntax ignores.
func (p *parser) skipSpace() {
	for p.flags&expanded != 0 {
		if p.rest = strings.TrimLeftFunc(p.rest, ctype.IsSpace); !p.accept("#") {
			return
		}
		_, p.rest, _ = strings.Cut(p.rest, "\n")
	}
}

func (p *parser) skipComments() {
	for p.skipSpace(); p.accept("(?#"); p.skipSpace() {
		_, p.rest, _ = strings.Cut(p.rest, ")")
	}
}

func (p *parser) alternatives() *node {
	branches := []*node{p.branch()}
	for p.accept("|") {
		branches = append(branches, p.branch())
	}
	if len(branches) == 1 {
		return branches[0]
	}
	return combine(node{kind: nodeChoice, prefers: longest}, branches...)
}

func (p *parser) branch() *node {
	var items []*node
	for p.skipComments(); p.rest != "" && p.peek() != '|' && p.peek() != ')'; p.skipComments() {
		item := p.constraint()
		if item == nil {
			item = p.quantified(p.atom())
		}
		items = append(items, item)
	}
	return branch(items)
}

var constraints = []struct {
	spelling  string
	assertion assertion
}{
	{"^", atLineStart}, {"$", atLineEnd}, {`\A`, atTextStart}, {`\Z`, atTextEnd},
	{`\m`, atWordStart}, {`\M`, atWordEnd}, {"[[:<:]]", atWordStart}, {"[[:>:]]", atWordEnd},
	{`\y`, atWordEdge}, {`\Y`, notAtWordEdge},
	{"(?=", ahead}, {"(?!", notAhead}, {"(?<=", behind}, {"(?<!", notBehind},
}

// constraint reads something that matches a position, if one is next.
func (p *parser) constraint() *node {
	for _, c := range constraints {
		if !p.accept(c.spelling) {
			continue
		}
		n := &node{kind: nodeAssertion, assertion: c.assertion}
		switch {
		case c.assertion >= ahead:
			outer := p.inLookaround
			p.inLookaround = true
			n.children = []*node{p.parenthesized()}
			p.inLookaround = outer
		case c.assertion == atLineStart && p.flags&newlineAnchors == 0:
			n.assertion = atTextStart
		case c.assertion == atLineEnd && p.flags&newlineAnchors == 0:
			n.assertion = atTextEnd
		}
		return n
	}
	return nil
}

func (p *parser) parenthesized() *node {
	if p.depth++; p.depth > maxDepth {
		p.stop(pgerr.New(codes.StatementTooComplex, "stack depth limit exceeded"))
	}
	inner := p.alternatives()
	if p.depth--; !p.accept(")") {
		p.fail(openParenthesis)
	}
	return inner
}

func (p *parser) atom() *node {
	if p.acceptBrace() || strings.ContainsRune("*+?", p.peek()) {
		p.fail(badQuantifier)
	}
	switch c := p.next(); c {
	case '(':
		if p.accept("?:") || p.inLookaround {
			return p.parenthesized()
		}
		p.groups = append(p.groups, nil)
		number := len(p.groups)
		group := combine(node{kind: nodeGroup, group: number, hasGroups: true}, p.parenthesized())
		p.groups[number-1] = group
		return group
	case '[':
		return p.bracket()
	case '.':
		return p.chars(&charSet{negated: true})
	case '\\':
		return p.escapedAtom()
	default:
		return p.char(c)
	}
}

// acceptBrace reads the brace that opens a count. Any other brace is an ordinary character.
func (p *parser) acceptBrace() bool {
	ahead := *p
	if !ahead.accept("{") {
		return false
	}
	if ahead.skipSpace(); !ctype.IsDigit(ahead.peek()) {
		return false
	}
	p.rest = ahead.rest
	return true
}

func (p *parser) quantified(atom *node) *node {
	least, most, fixed := 0, unbounded, false
	switch p.skipComments(); {
	case p.accept("*"):
	case p.accept("+"):
		least = 1
	case p.accept("?"):
		most = 1
	case p.acceptBrace():
		least, most, fixed = p.counts()
	default:
		return atom
	}
	prefers := longest
	if p.accept("?") {
		prefers = shortest
	}
	if fixed {
		prefers = 0
	}
	return repeat(atom, least, most, prefers)
}

// counts reads the rest of {m}, {m,} or {m,n}.
func (p *parser) counts() (least, most int, fixed bool) {
	least = p.count()
	most, fixed = least, !p.accept(",")
	if p.skipSpace(); !fixed {
		if most = unbounded; ctype.IsDigit(p.peek()) {
			most = p.count()
		}
	}
	if p.rest == "" {
		p.fail("braces {} not balanced")
	}
	if !p.accept("}") || most != unbounded && least > most {
		p.fail(badCount)
	}
	return least, most, fixed
}

func (p *parser) count() (n int) {
	for ; ctype.IsDigit(p.peek()); p.skipSpace() {
		if n = n*10 + int(p.next()-'0'); n > maxRepeat {
			p.fail(badCount)
		}
	}
	return n
}
