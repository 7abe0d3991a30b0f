package textsearch

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/yoda-proxy/yoda/internal/pg/ctype"
)

func startsXMLName(c rune) bool { return isLetter(c) || among(c, ":_") }

func inXMLName(c rune) bool { return ctype.IsAlnum(c) || among(c, ":_.-") }

// entity reads what follows an ampersand.
func (s *scanner) entity(i int) int {
	class := inXMLName
	switch {
	case s.at(i) == '#' && among(s.at(i+1), "xX"):
		i, class = i+2, func(c rune) bool { return unicode.Is(unicode.ASCII_Hex_Digit, c) }
	case s.at(i) == '#':
		i, class = i+1, ctype.IsDigit
	case !startsXMLName(s.at(i)):
		return 0
	}
	if to := s.skip(i, class); to > i && s.at(to) == ';' {
		return to + 1
	}
	return 0
}

// tag reads what follows a less-than sign.
func (s *scanner) tag(from int) int {
	switch rest := s.text[from:]; {
	case strings.HasPrefix(rest, "!--"):
		return s.comment(from + len("!--"))
	case strings.HasPrefix(rest, "?x"), strings.HasPrefix(rest, "!d"), strings.HasPrefix(rest, "!D"):
		return s.attributes(from + 2)
	case s.at(from) == '/' && !isLetter(s.at(from+1)), s.at(from) != '/' && !startsXMLName(s.at(from)):
		return 0
	}
	i := s.skip(from+1, inXMLName)
	if strings.HasPrefix(s.text[i:], "/>") {
		return i + len("/>")
	}
	if s.at(i) != '>' && !ctype.IsSpace(s.at(i)) {
		return 0
	}
	name, closes := strings.CutPrefix(s.text[from:i], "/")
	if s.skip(i-len(name), isLetter) == i && (strings.EqualFold(name, "script") || strings.EqualFold(name, "style")) {
		s.inScript = !closes
	}
	return s.attributes(i)
}

func (s *scanner) comment(from int) int {
	if from < s.noComment {
		if length := strings.Index(s.text[from:], "-->"); length >= 0 {
			return from + length + len("-->")
		}
		s.noComment = from
	}
	return 0
}

func (s *scanner) attributes(i int) int {
	for {
		i = s.skip(i, func(c rune) bool { return isLetterOrDigit(c) || among(c, "=-_#/:.&?%~") || ctype.IsSpace(c) })
		if s.at(i) == '>' {
			return i + 1
		}
		if !among(s.at(i), `'"`) {
			return 0
		}
		if i = s.quoted(i); i == 0 {
			return 0
		}
	}
}

// quoted reads an attribute's value. A backslash right after an escaped character escapes nothing.
func (s *scanner) quoted(from int) int {
	quote, afterEscape := s.at(from), false
	for i := from + 1; ; {
		c := s.at(i)
		switch c {
		case end:
			s.lost = afterEscape
			return 0
		case quote:
			return i + 1
		}
		if afterEscape = c == '\\' && !afterEscape && s.at(i+1) != end; afterEscape {
			i++
		}
		i += utf8.RuneLen(s.at(i))
	}
}
