package textsearch

import (
	"context"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/yoda-proxy/yoda/internal/pg/ctype"
)

// Kind is a type of token, numbered as by ts_token_type.
type Kind uint8

// The kinds of token that Postgres's default parser finds.
const (
	asciiWord Kind = iota + 1
	word
	numWord
	email
	url
	host
	scientific
	version
	numPart
	wordPart
	asciiPart
	blank
	tag
	protocol
	numCompound
	asciiCompound
	wordCompound
	urlPath
	file
	decimal
	signed
	unsigned
	entity
)

// Token is a piece of a document. A URL or a hyphenated word is followed by its own parts.
type Token struct {
	Kind Kind
	Text string
}

// end stands for the character after the text.
const end rune = -1

// scanner finds tokens. Its methods take a position, and return the one after what they match, or zero for no match.
type scanner struct {
	text string
	// inScript is set inside a script or style element, whose text is blank.
	inScript bool
	// lost is set once a tag has broken off in a way at which Postgres gives up the rest of the text.
	lost bool
	// No host or path goes on from within these spans, and no comment ends after noComment. They keep the time linear.
	noHost, noPath span
	noComment      int
	// mailHosts has the end of the host after each @ that was looked at.
	mailHosts map[int]int
	depth     int
	err       error
}

type span struct{ from, to int }

func (s span) has(at int) bool { return s.from <= at && at < s.to }

// Tokenize calls visit with each token of a document.
func Tokenize(ctx context.Context, text string, visit func(Token)) error {
	const checkEvery = 1024
	s := &scanner{text: text, noComment: len(text)}
	for at, count := 0, 1; at < len(text); count++ {
		if count%checkEvery == 0 && ctx.Err() != nil {
			return context.Cause(ctx)
		}
		kind, to := s.token(at, true)
		if s.err != nil || s.lost {
			return s.err
		}
		visit(Token{kind, text[at:to]})
		switch kind {
		case url:
			slash := at + strings.IndexByte(text[at:], '/')
			visit(Token{host, text[at:slash]})
			visit(Token{urlPath, text[slash:to]})
		case asciiCompound, wordCompound, numCompound:
			to = s.parts(at, visit)
		}
		at = to
	}
	return nil
}

func (s *scanner) at(i int) rune {
	switch {
	case i >= len(s.text):
		return end
	case s.text[i] < utf8.RuneSelf:
		return rune(s.text[i])
	}
	c, _ := utf8.DecodeRuneInString(s.text[i:])
	return c
}

// skip passes all characters of a class.
func (s *scanner) skip(i int, class func(rune) bool) int {
	for c := s.at(i); c != end && class(c); c = s.at(i) {
		i += utf8.RuneLen(c)
	}
	return i
}

func isLetter(c rune) bool { return c < utf8.RuneSelf && ctype.IsAlpha(c) }

func isLetterOrDigit(c rune) bool { return isLetter(c) || ctype.IsDigit(c) }

func among(c rune, set string) bool {
	return c > 0 && c < utf8.RuneSelf && strings.IndexByte(set, byte(c)) >= 0
}

// isMark holds for the characters that continue a word, but cannot start one.
func isMark(c rune) bool {
	return c >= utf8.RuneSelf && (unicode.In(c, unicode.Mn, unicode.Me) || strings.ContainsRune(spacingMarks, c))
}

// spacingMarks are those of Postgres's list that are not letters already.
const spacingMarks = "\u0f3e\u0f3f\u1b44\u1baa\ua953"

func continuesWord(c rune) bool { return ctype.IsAlnum(c) || isMark(c) }

// token finds the token that starts at a position. Without urls, a URL's host is a token by itself.
func (s *scanner) token(from int, urls bool) (Kind, int) {
	c := s.at(from)
	kind, to := blank, 0
	switch {
	case c == '<':
		kind, to = tag, s.tag(from+1)
	case s.inScript && urls:
	case isLetter(c):
		return s.asciiWord(from, urls)
	case ctype.IsAlpha(c):
		return s.word(from)
	case ctype.IsDigit(c):
		return s.unsigned(from, urls)
	case among(c, "+-") && ctype.IsDigit(s.at(from+1)):
		return s.signed(from)
	case c == '&':
		kind, to = entity, s.entity(from+1)
	case among(c, "~/."):
		kind, to = file, s.leadingPath(from)
	}
	if to > 0 {
		return kind, to
	}
	return blank, s.skip(from+utf8.RuneLen(c), func(c rune) bool {
		return c != '<' && (s.inScript || !among(c, "-+&/") && !ctype.IsAlnum(c))
	})
}

func (s *scanner) asciiWord(from int, urls bool) (Kind, int) {
	i := s.skip(from, isLetter)
	if kind, to := s.address(i, urls); to > 0 {
		return kind, to
	}
	switch c := s.at(i); {
	case c == ':' && strings.HasPrefix(s.text[i:], "://"):
		return protocol, i + len("://")
	case continuesWord(c):
		return s.word(from)
	}
	return s.wordEnd(asciiWord, i)
}

// word reads a word that has more than ASCII's letters.
func (s *scanner) word(from int) (Kind, int) {
	i := s.skip(from, continuesWord)
	if !strings.ContainsFunc(s.text[from:i], ctype.IsDigit) {
		return s.compound(word, i)
	}
	if to := s.mailHost(i); to > 0 {
		return email, to
	}
	return s.wordEnd(numWord, i)
}

// wordEnd looks whether a word is the start of a path, or of a hyphenated word.
func (s *scanner) wordEnd(kind Kind, i int) (Kind, int) {
	if to := s.pathAfterName(i); to > 0 {
		return file, to
	}
	return s.compound(kind, i)
}

// The kinds of a word alone, as a compound and as a part of one. Each line allows more characters than the one before.
var wordKinds = [][3]Kind{{asciiWord, asciiCompound, asciiPart}, {word, wordCompound, wordPart}, {numWord, numCompound, numPart}}

// part reads what may follow a hyphen, and returns its line of wordKinds. Digits alone are no part.
func (s *scanner) part(from int) (line, to int) {
	to = s.skip(from, continuesWord)
	switch text := s.text[from:to]; {
	case !ctype.IsAlnum(s.at(from)) || s.skip(from, ctype.IsDigit) == to:
		return 0, 0
	case strings.ContainsFunc(text, ctype.IsDigit):
		return 2, to
	case s.skip(from, isLetter) < to:
		return 1, to
	}
	return 0, to
}

func (s *scanner) compound(kind Kind, i int) (Kind, int) {
	for widest := int(kind - asciiWord); s.at(i) == '-'; {
		line, to := s.part(i + 1)
		if to == 0 {
			break
		}
		widest = max(widest, line)
		kind, i = wordKinds[widest][1], to
	}
	return kind, i
}

// parts visits those of a hyphenated word. A hyphen after it is also taken, if it could be a number's sign.
func (s *scanner) parts(i int, visit func(Token)) int {
	for {
		if line, to := s.part(i); to > 0 {
			visit(Token{wordKinds[line][2], s.text[i:to]})
			i = to
		}
		if s.at(i) != '-' || !continuesWord(s.at(i+1)) {
			return i
		}
		visit(Token{blank, "-"})
		i++
	}
}

func (s *scanner) unsigned(from int, urls bool) (Kind, int) {
	i := s.skip(from, ctype.IsDigit)
	if to := s.exponent(i); to > 0 {
		return scientific, to
	}
	if kind, to := s.address(i, urls); to > 0 {
		return kind, to
	}
	if continuesWord(s.at(i)) {
		return s.word(from)
	}
	if s.at(i) == '/' {
		if to := s.pathAfterName(i); to > 0 {
			return file, to
		}
	}
	return s.number(unsigned, i)
}

// signed leaves the sign of a version number blank.
func (s *scanner) signed(from int) (Kind, int) {
	kind, to := s.number(signed, s.skip(from+1, ctype.IsDigit))
	if kind == version {
		return blank, from + 1
	}
	return kind, to
}

// number reads what follows an integer.
func (s *scanner) number(kind Kind, i int) (Kind, int) {
	for next := decimal; s.at(i) == '.' && ctype.IsDigit(s.at(i+1)); next = version {
		kind, i = next, s.skip(i+1, ctype.IsDigit)
	}
	if to := s.exponent(i); to > 0 && kind != version {
		return scientific, to
	}
	return kind, i
}

func (s *scanner) exponent(i int) int {
	if !among(s.at(i), "eE") {
		return 0
	}
	if i++; among(s.at(i), "+-") {
		i++
	}
	if !ctype.IsDigit(s.at(i)) {
		return 0
	}
	return s.skip(i, ctype.IsDigit)
}
