package textsearch

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
)

// Postgres's limits: the bytes of a lexeme, the positions that it keeps, the last place, and the bytes of all lexemes.
const (
	MaxLexeme    = 2046
	MaxPositions = 256
	maxPlace     = 1<<14 - 1
	maxBytes     = 1<<20 - 1
)

// Weight is 0 for D, which is the default, to 3 for A.
type Weight uint8

const weightLetters = "DCBA"

func (w Weight) String() string { return weightLetters[w : w+1] }

// ParseWeight reads a letter in either case.
func ParseWeight(letter byte) (w Weight, valid bool) {
	at := strings.IndexByte(weightLetters, letter&^0x20)
	return Weight(at), at >= 0
}

// Position is a place in a document with a weight, packed as in the binary form.
type Position uint16

// Place counts words from one.
func (p Position) Place() int { return int(p & maxPlace) }

// Weight is the position's weight.
func (p Position) Weight() Weight { return Weight(p >> 14) }

// Weighted returns the same place with another weight.
func (p Position) Weighted(w Weight) Position { return p&maxPlace | Position(w)<<14 }

// Lexeme is a word of a Vector. Its positions rise, and it has none if it was stripped.
type Lexeme struct {
	Word      string
	Positions []Position
}

// Vector is a tsvector. Its words are distinct, and in the order of their bytes.
type Vector []Lexeme

// NewVector sorts lexemes in place, and joins those of one word.
func NewVector(lexemes []Lexeme) (Vector, error) {
	slices.SortStableFunc(lexemes, func(a, b Lexeme) int { return strings.Compare(a.Word, b.Word) })
	v := Vector(lexemes[:0])
	for _, l := range lexemes {
		if last := len(v) - 1; last >= 0 && v[last].Word == l.Word {
			v[last].Positions = append(v[last].Positions, l.Positions...)
		} else {
			v = append(v, l)
		}
	}
	for i := range v {
		v[i].Positions = distinctPlaces(v[i].Positions)
	}
	return v, v.checkSize()
}

// distinctPlaces keeps the highest weight of each place.
func distinctPlaces(positions []Position) []Position {
	slices.SortFunc(positions, func(a, b Position) int { return cmp.Or(a.Place()-b.Place(), cmp.Compare(b, a)) })
	positions = slices.CompactFunc(positions, func(a, b Position) bool { return a.Place() == b.Place() })
	return positions[:min(len(positions), MaxPositions)]
}

// Size is how many bytes Postgres stores the words and positions in.
func (v Vector) Size() (bytes int) {
	for _, l := range v {
		if bytes += len(l.Word); l.Positions != nil {
			bytes += bytes%2 + 2 + 2*len(l.Positions)
		}
	}
	return bytes
}

func (v Vector) checkSize() error {
	if size := v.Size(); size > maxBytes {
		return pgerr.New(codes.ProgramLimitExceeded, "string is too long for tsvector (%d bytes, max %d bytes)", size, maxBytes)
	}
	return nil
}

// ParseVector is the input function of tsvector.
func ParseVector(text string) (Vector, error) {
	r := &wordReader{text: text, rest: text, of: "tsvector"}
	var lexemes []Lexeme
	for r.skipSpace() {
		l := Lexeme{Word: r.word(":")}
		if r.take(":") {
			l.Positions = r.positions()
		}
		if len(l.Word) > MaxLexeme {
			r.fail(pgerr.New(codes.ProgramLimitExceeded, "word is too long (%d bytes, max %d bytes)", len(l.Word), MaxLexeme))
		}
		lexemes = append(lexemes, l)
	}
	if r.err != nil {
		return nil, r.err
	}
	return NewVector(lexemes)
}

// UnpackVector reads what String has written. Given a query, it leaves out the lexemes that the query does not mention.
func UnpackVector(text string, wanted *Query) (v Vector) {
	r, operands := &wordReader{text: text, rest: text}, wanted.operands()
	mayHave := func(q *Query) bool { return strings.ContainsAny(q.Word, `'\`) || strings.Contains(text, q.Word) }
	if wanted != nil && !slices.ContainsFunc(operands, mayHave) {
		return nil
	}
	for r.skipSpace() {
		l := Lexeme{Word: r.word(":")}
		if wanted != nil && !slices.ContainsFunc(operands, func(q *Query) bool { return q.names(l.Word) }) {
			_, r.rest, _ = strings.Cut(r.rest, " ")
			continue
		}
		if r.take(":") {
			l.Positions = r.positions()
		}
		v = append(v, l)
	}
	return v
}

func appendQuoted(dst []byte, word string) []byte {
	dst = append(dst, '\'')
	for i := range len(word) {
		if word[i] == '\'' || word[i] == '\\' {
			dst = append(dst, word[i])
		}
		dst = append(dst, word[i])
	}
	return append(dst, '\'')
}

func (v Vector) String() string {
	var text []byte
	for i, l := range v {
		if i > 0 {
			text = append(text, ' ')
		}
		text = appendQuoted(text, l.Word)
		separator := byte(':')
		for _, p := range l.Positions {
			if text, separator = strconv.AppendInt(append(text, separator), int64(p.Place()), 10), ','; p.Weight() > 0 {
				text = append(text, weightLetters[p.Weight()])
			}
		}
	}
	return string(text)
}

// Concat returns the document in which other follows v. It changes both.
func (v Vector) Concat(other Vector) (Vector, error) {
	last := 0
	for _, l := range v {
		if len(l.Positions) > 0 {
			last = max(last, l.Positions[len(l.Positions)-1].Place())
		}
	}
	own := len(v)
	for _, l := range other {
		at, found := v[:own].search(l.Word)
		if !found {
			at, v = len(v), append(v, Lexeme{Word: l.Word})
		}
		for _, p := range l.Positions {
			if held := v[at].Positions; len(held) == 0 || held[len(held)-1].Place() < maxPlace {
				v[at].Positions = append(held, Position(min(last+p.Place(), maxPlace)).Weighted(p.Weight()))
			}
		}
	}
	return NewVector(v)
}

func (v Vector) search(word string) (at int, found bool) {
	return slices.BinarySearchFunc(v, word, func(l Lexeme, word string) int { return strings.Compare(l.Word, word) })
}

// named returns the lexemes that an operand stands for, and where they start.
func (v Vector) named(operand *Query) (lexemes Vector, from int) {
	from, _ = v.search(operand.Word)
	to := from
	for to < len(v) && operand.names(v[to].Word) {
		to++
	}
	return v[from:to], from
}
