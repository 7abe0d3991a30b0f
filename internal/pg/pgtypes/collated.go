package pgtypes

import (
	"strings"
	"unicode"
)

// Casing is a locale's way to change the case of text.
type Casing interface {
	Lower(text string) string
	Upper(text string) string
}

// CharacterCasing maps each character to exactly one other, and leaves alone those beyond its value.
type CharacterCasing rune

// The casings of the locales C and C.UTF-8.
const (
	ASCIICasing   CharacterCasing = unicode.MaxASCII
	UnicodeCasing CharacterCasing = unicode.MaxRune
)

// Lower implements Casing.
func (last CharacterCasing) Lower(text string) string {
	if last == UnicodeCasing {
		return strings.ToLower(text)
	}
	return last.change(unicode.ToLower, text)
}

// Upper implements Casing.
func (last CharacterCasing) Upper(text string) string {
	if last == UnicodeCasing {
		return strings.ToUpper(text)
	}
	return last.change(unicode.ToUpper, text)
}

func (last CharacterCasing) change(to func(rune) rune, text string) string {
	return strings.Map(func(r rune) rune {
		if r > rune(last) {
			return r
		}
		return to(r)
	}, text)
}

// Casing returns that of citext, or of a Collated type.
func (t Type) Casing() Casing {
	if t.Def.Casing == nil {
		return UnicodeCasing
	}
	return t.Def.Casing
}

// Collated returns a type with the values of base, whose text is in a collation other than the Env's. Casting to it is
// all that it takes to sort or compare in that order. It has the collation's own OID and name, and no client ever sees it.
func Collated(base Type, oid OID, name string, order Collation, casing Casing) Type {
	return (&Def{OID: oid, Name: name, Standard: collatedOID, Fields: []Field{{Type: base}}, Order: order, Casing: casing}).Type()
}

// Uncollated returns the base of a Collated type. Any other is returned as it is.
func (t Type) Uncollated() (base Type, isCollated bool) {
	if t.Def == nil || t.Def.Standard != collatedOID {
		return t, false
	}
	return t.Def.Fields[0].Type, true
}

func init() {
	standardCodecs[collatedOID] = &codec{parse: parseString, format: formatVerbatim, key: func(dst []byte, _ *Env, t Type, v Value) []byte {
		base, _ := t.Uncollated()
		return AppendKey(dst, &Env{Collation: t.Def.Order}, base, v)
	}}
}
