// Package ltree reads the label paths of the extension ltree, and matches them against its lquery patterns.
package ltree

import (
	"strings"
	"unicode/utf8"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
)

// MaxLevels is the most labels that a path can have.
const MaxLevels = 65535

// Labels splits a path.
func Labels(path string) []string {
	if path == "" {
		return nil
	}
	return strings.Split(path, ".")
}

// IsAncestor reports whether path is ancestor, or lies below it.
func IsAncestor(ancestor, path string) bool {
	rest, starts := strings.CutPrefix(path, ancestor)
	return starts && (ancestor == "" || rest == "" || rest[0] == '.')
}

// Check fails unless that major version of Postgres takes text for a path.
func Check(text string, version int) error {
	s := newScanner("ltree", text, version)
	for more := text != ""; more; more = s.accept('.') {
		s.label()
	}
	return s.finish()
}

// scanner reads nothing more after its first error.
type scanner struct {
	kind, text string
	at         int
	// hyphens are allowed, and labels are longer, from Postgres 16 on.
	hyphens  bool
	maxLabel int
	err      error
}

func newScanner(kind, text string, version int) *scanner {
	s := &scanner{kind: kind, text: text, maxLabel: 255}
	if version >= 16 {
		s.hyphens, s.maxLabel = true, 1000
	}
	if !isASCII(text) {
		s.err = pgerr.Unsupported("reading characters beyond ASCII as type %s, which depends on the upstream's locale,", kind)
	} else if len(text) > MaxLevels/4 {
		s.err = pgerr.Unsupported("reading so long a text as type %s", kind)
	}
	return s
}

func isASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf })
}

// peek returns zero at the end.
func (s *scanner) peek() byte {
	if s.err != nil || s.at == len(s.text) {
		return 0
	}
	return s.text[s.at]
}

func (s *scanner) accept(c byte) bool {
	if s.peek() != c {
		return false
	}
	s.at++
	return true
}

func (s *scanner) span(belongs func(byte) bool) string {
	start := s.at
	for belongs(s.peek()) {
		s.at++
	}
	return s.text[start:s.at]
}

func isDigit(c byte) bool { return c >= '0' && c <= '9' }

func (s *scanner) label() string {
	label := s.span(func(c byte) bool {
		return isDigit(c) || c|0x20 >= 'a' && c|0x20 <= 'z' || c == '_' || c == '-' && s.hyphens
	})
	if label == "" {
		s.unexpected()
	} else if len(label) > s.maxLabel {
		s.fail(pgerr.New(codes.NameTooLong, "label string is too long"))
	}
	return label
}

func (s *scanner) fail(err error) {
	if s.err == nil {
		s.err = err
	}
}

func (s *scanner) unexpected() {
	if s.at == len(s.text) {
		s.fail(pgerr.New(codes.Syntax, "%s syntax error", s.kind).WithDetail("Unexpected end of input."))
	}
	s.fail(pgerr.New(codes.Syntax, "%s syntax error at character %d", s.kind, s.at+1))
}

func (s *scanner) finish() error {
	if s.at < len(s.text) {
		s.unexpected()
	}
	return s.err
}
