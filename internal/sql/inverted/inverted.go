// Package inverted takes values apart for the indexes that SQLite cannot compute. A row is entered under the hash of each part.
// An entry only says that the row may match, so whoever finds rows by them tests the condition again.
//
// Database files hold entries. To change how a kind makes them, give it another name.
package inverted

import (
	"fmt"
	"strings"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/jsonval"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// Kind is a way to take a value apart.
type Kind string

// The kinds.
const (
	Whole    Kind = "whole"
	Elements Kind = "elements"
	Document Kind = "document"
	Pairs    Kind = "pairs"
	Words    Kind = "words"
	Trigrams Kind = "trigrams"
)

// KindOf returns the one for a key of a gin or gist index. It is empty if there is none.
func KindOf(t pgtypes.Type, opClass string) Kind {
	elem, isArray := t.Elem()
	switch {
	case isArray && pgtypes.Ordered(elem):
		return Elements
	case t.OID == pgtypes.JSONBOID:
		return Document
	case t.OID == pgtypes.TSVectorOID:
		return Words
	case t.Standard() == pgtypes.HstoreOID:
		return Pairs
	case strings.HasSuffix(opClass, "_trgm_ops"):
		return Trigrams
	}
	return ""
}

// Entry is a hash by FNV-1a. That of a part continues from that of what it is in, and so in the end from its index's Root.
type Entry uint64

// Root keeps the entries of one index key apart from those of the table's others.
func Root(key catalog.Lookup) Entry {
	const offsetBasis = 14695981039346656037
	return Entry(offsetBasis).with(key.Kind).with(key.Recipe).with(fmt.Sprint(key.Columns))
}

func (e Entry) with(part string) Entry {
	const prime, separator = 1099511628211, 0xff
	for i := range len(part) {
		e = (e ^ Entry(part[i])) * prime
	}
	return (e ^ separator) * prime
}

// withValue is the same for values that are equal.
func (e Entry) withValue(t pgtypes.Type, v pgtypes.Value) Entry {
	return e.with(string(pgtypes.AppendKey(nil, pgtypes.Canonical, t, v)))
}

// named is the entry for a key at the top of a document or hstore, whatever its value is.
func (e Entry) named(key string) Entry { return e.with("?").with(key) }

// Append adds the entries of a value that is not NULL.
func (k Kind) Append(entries []Entry, root Entry, t pgtypes.Type, v pgtypes.Value) ([]Entry, error) {
	switch k {
	case Elements:
		array, err := pgtypes.UnpackArray(t, v)
		if len(array.Elems) == 0 {
			return append(entries, root), err
		}
		return appendElements(entries, root, t, array), nil
	case Document:
		doc := jsonval.Doc(v.Text())
		return appendLeaves(appendNames(entries, root, doc), root, doc), nil
	case Pairs:
		pairs, err := pgtypes.UnpackHstore(v)
		for _, pair := range pairs {
			entries = append(entries, root.named(pair.Key), root.with(pair.Key).with(pair.Value.Text()))
		}
		return entries, err
	case Words:
		for _, lexeme := range v.Vector() {
			entries = append(entries, root.with(lexeme.Word))
			if start, is := startOf(lexeme.Word); is {
				entries = append(entries, root.named(start))
			}
		}
		return entries, nil
	case Trigrams:
		return appendTrigrams(entries, root, v.Text()), nil
	}
	return append(entries, root.withValue(t, v)), nil
}

// startOf returns the bytes by which a search for a prefix finds a word.
func startOf(word string) (start string, is bool) {
	const length = 3
	return word[:min(length, len(word))], len(word) >= length
}

func appendElements(entries []Entry, root Entry, t pgtypes.Type, array pgtypes.Array) []Entry {
	elem, _ := t.Elem()
	for _, v := range array.Elems {
		if !v.IsNull() {
			entries = append(entries, root.withValue(elem, v))
		}
	}
	return entries
}

// appendNames adds the texts for which the operator ? is true.
func appendNames(entries []Entry, root Entry, doc jsonval.Doc) []Entry {
	switch doc.Kind() {
	case jsonval.String:
		entries = append(entries, root.named(doc.Unquote()))
	case jsonval.Object:
		for key := range doc.Members() {
			entries = append(entries, root.named(key))
		}
	case jsonval.Array:
		for element := range doc.Elements() {
			if element.IsScalar() {
				entries = appendNames(entries, root, element)
			}
		}
	}
	return entries
}

// appendLeaves adds each scalar with the keys that lead to it. A document has all those of any that it contains.
func appendLeaves(entries []Entry, path Entry, doc jsonval.Doc) []Entry {
	switch doc.Kind() {
	case jsonval.Object:
		for key, value := range doc.Members() {
			entries = appendLeaves(entries, path.with(key), value)
		}
	case jsonval.Array:
		for element := range doc.Elements() {
			entries = appendLeaves(entries, path, element)
		}
	default:
		entries = append(entries, path.withValue(pgtypes.JSONB, pgtypes.TextValue(string(doc))))
	}
	return entries
}

// appendTrigrams adds every three characters in a row, without their case.
func appendTrigrams(entries []Entry, root Entry, text string) []Entry {
	runes := []rune(strings.ToLower(text))
	for i := 3; i <= len(runes); i++ {
		entries = append(entries, root.with(string(runes[i-3:i])))
	}
	return entries
}
