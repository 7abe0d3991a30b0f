package traits

import (
	"bytes"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"
)

// Postgres orders text by strcoll, and engines need keys, which strxfrm makes. In glibc the two disagree on texts that
// differ only in punctuation, case or accents, such as "11.1a" and "111 a". At the second level, which is that of
// accents, a run of digits, marks and punctuation is read backward, and strcoll passes over some of those before the
// run's last: one if anything follows the run, and one for each weightless character, such as an ideograph, that leads
// up to it. skipping is an order whose keys do the same.
type skipping struct {
	*locale
	ascii  [utf8.RuneSelf]reading
	others sync.Map // rune to reading
}

// reading is how the second level takes a character.
type reading struct {
	backward, weighty bool
	// undefined is set for a character that the locale lacks. Each of its bytes counts as a character.
	undefined bool
}

type element struct {
	character rune
	reading
}

const levelSeparator = 1

func newSkipping(l *locale) *skipping {
	s := &skipping{locale: l}
	for r := rune(1); r < utf8.RuneSelf; r++ {
		s.ascii[r] = s.measure(r)
	}
	return s
}

// secondLevel returns where that level is in a key.
func secondLevel(key []byte) (start, end int) {
	start = bytes.IndexByte(key, levelSeparator) + 1
	if size := bytes.IndexByte(key[start:], levelSeparator); size >= 0 {
		return start, start + size
	}
	return start, len(key)
}

// measure puts a character between two accents. They change places only if it does not end their run.
func (s *skipping) measure(r rune) reading {
	weights := func(text string) []byte {
		key := s.locale.AppendKey(nil, text)
		start, end := secondLevel(key)
		return key[start:end]
	}
	const first, last = "\u0332", "\u0338"
	return reading{
		backward: bytes.HasPrefix(weights(first+string(r)+last), weights(last)), weighty: len(weights(string(r))) > 0,
		undefined: bytes.Equal(s.locale.AppendKey(nil, string(r)), s.locale.AppendKey(nil, strings.Repeat("\x01", utf8.RuneLen(r)))),
	}
}

func (s *skipping) readingOf(r rune) reading {
	if r < utf8.RuneSelf {
		return s.ascii[r]
	}
	known, found := s.others.Load(r)
	if !found {
		known, _ = s.others.LoadOrStore(r, s.measure(r))
	}
	return known.(reading)
}

// withoutSkipped returns text with the weighty characters that strcoll passes over made weightless, or nil if it has none.
func (s *skipping) withoutSkipped(text string) (kept []rune) {
	var small [64]element
	readings := small[:0]
	for _, r := range text {
		read := s.readingOf(r)
		if readings = append(readings, element{r, read}); read.undefined {
			for range utf8.RuneLen(r) - 1 {
				readings = append(readings, element{'-', read})
			}
		}
	}
	changed := false
	for at, skipped := 0, 0; at < len(readings); at++ {
		start := at
		for at < len(readings) && readings[at].backward {
			at++
		}
		if at == start {
			if skipped++; readings[at].weighty {
				skipped = 0
			}
			continue
		}
		if at < len(readings) {
			skipped++
		}
		for i := max(at-1-skipped, start); i < at-1; i++ {
			if readings[i].weighty {
				readings[i].character, changed = '-', true
			}
		}
		skipped = 0
	}
	for i := 0; changed && i < len(readings); i++ {
		kept = append(kept, readings[i].character)
	}
	return kept
}

// AppendKey implements pgtypes.Collation.
func (s *skipping) AppendKey(dst []byte, text string) []byte {
	base := len(dst)
	dst = s.locale.AppendKey(dst, text)
	kept := s.withoutSkipped(text)
	if kept == nil {
		return dst
	}
	other := s.locale.AppendKey(nil, string(kept))
	start, end := secondLevel(dst[base:])
	otherStart, otherEnd := secondLevel(other)
	return slices.Replace(dst, base+start, base+end, other[otherStart:otherEnd]...)
}
