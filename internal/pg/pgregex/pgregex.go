// Package pgregex implements Postgres's advanced regular expressions.
//
// Go's regexp cannot give the same matches. In Postgres a pattern as a whole prefers its longest or its
// shortest match, and only then is that match divided among the groups, by each part's own preference.
// So this package first finds the match by simulating an automaton, and then divides it.
package pgregex

import (
	"context"
	"sync"
	"unicode/utf8"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
)

// Flags are the options that change what a pattern means.
type Flags uint8

// The options.
const (
	IgnoreCase Flags = 1 << iota
	// ASCII takes no other characters for letters or spaces, as the C collation does.
	ASCII
	// newlineStops keeps . and [^...] from matching a newline.
	newlineStops
	// newlineAnchors lets ^ and $ match around a newline.
	newlineAnchors
	expanded
	literal
	// posixSyntax is the basic or the extended syntax.
	posixSyntax
)

// With applies one option letter, and reports whether it is known.
func (f Flags) With(letter rune) (Flags, bool) {
	const newline = newlineStops | newlineAnchors
	switch letter {
	case 'b', 'e':
		return f&^literal | posixSyntax, true
	case 'c':
		return f &^ IgnoreCase, true
	case 'i':
		return f | IgnoreCase, true
	case 'm', 'n':
		return f | newline, true
	case 'p':
		return f&^newline | newlineStops, true
	case 'q':
		return f&^posixSyntax | literal, true
	case 's':
		return f &^ newline, true
	case 't':
		return f &^ expanded, true
	case 'w':
		return f&^newline | newlineAnchors, true
	case 'x':
		return f | expanded, true
	}
	return f, false
}

// Regexp is a compiled pattern. It is safe for concurrent use.
type Regexp struct {
	root   *node
	states []state
	groups int
	flags  Flags
	isWord charClass
	// firstBytes holds the bytes with which a match can begin, unless it may be empty.
	firstBytes *[256]bool
	// anchored patterns match only at the start of the text.
	anchored bool
	matchers sync.Pool
}

// Span is a range of bytes. Both ends are -1 for a group that took no part in the match.
type Span struct{ Start, End int }

var noSpan = Span{-1, -1}

func compile(pattern string, flags Flags) (*Regexp, error) {
	root, groups, err := parse(pattern, flags)
	if err != nil {
		return nil, err
	}
	var b builder
	if b.add(root, b.state(state{})); len(b.states) > maxStates {
		return nil, invalid(tooComplex)
	}
	re := &Regexp{root: root, states: b.states, groups: groups, flags: flags, isWord: flags.limit(isWord)}
	re.studyStart()
	return re, nil
}

func invalid(reason string) error {
	return pgerr.New(codes.InvalidRegularExpression, "invalid regular expression: %s", reason)
}

// Matches reports whether the pattern matches anywhere in text. It fails only if ctx ends.
func (re *Regexp) Matches(ctx context.Context, text string) (bool, error) {
	m := re.matcher(ctx, text)
	defer m.release()
	if re.root.hasBackrefs {
		spans := m.findByTrial(0)
		return spans != nil, m.err
	}
	found := m.firstEnd(0) >= 0
	return found, m.err
}

// Find returns successive matches that start at or after a byte offset: at most limit of them, or all if it
// is negative. Each has the whole match's span, followed by those of the groups. It fails only if ctx ends.
func (re *Regexp) Find(ctx context.Context, text string, from, limit int) ([][]Span, error) {
	m := re.matcher(ctx, text)
	defer m.release()
	var matches [][]Span
	for from <= len(text) && len(matches) != limit {
		match := m.find(from)
		if match == nil {
			break
		}
		matches = append(matches, match)
		if from = match[0].End; from == match[0].Start {
			from = nextCharacter(text, from)
		}
	}
	if m.err != nil {
		return nil, m.err
	}
	return matches, nil
}

// nextCharacter steps over one character, or past the end.
func nextCharacter(text string, pos int) int {
	_, size := utf8.DecodeRuneInString(text[pos:])
	return pos + max(size, 1)
}
