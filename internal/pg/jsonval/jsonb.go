package jsonval

import (
	"slices"
	"strings"
)

// Contains is jsonb's @>.
func (d Doc) Contains(part Doc) bool {
	// Only at the top does an array contain a bare scalar.
	if d.Kind() == Array && part.IsScalar() {
		return d.hasElementContaining(part)
	}
	return d.contains(part)
}

func (d Doc) contains(part Doc) bool {
	if d.Kind() != part.Kind() {
		return false
	}
	switch d.Kind() {
	case Object:
		for key, wanted := range part.Members() {
			if value, found := d.UniqueField(key); !found || !value.contains(wanted) {
				return false
			}
		}
		return true
	case Array:
		for wanted := range part.Elements() {
			if !d.hasElementContaining(wanted) {
				return false
			}
		}
		return true
	case Number:
		return d.withoutScale() == part.withoutScale()
	}
	return d == part
}

func (d Doc) hasElementContaining(part Doc) bool {
	for element := range d.Elements() {
		if element.contains(part) {
			return true
		}
	}
	return false
}

// withoutScale drops the zeros that end a number's fraction.
func (d Doc) withoutScale() string {
	if !strings.Contains(string(d), ".") {
		return string(d)
	}
	return strings.TrimSuffix(strings.TrimRight(string(d), "0"), ".")
}

// Has is jsonb's ?: whether text is an object's key, an array's string, or the string itself.
func (d Doc) Has(text string) bool {
	if d.Kind() == Object {
		_, found := d.UniqueField(text)
		return found
	}
	return d.Contains(Doc(AppendString(nil, text)))
}

// Concat is jsonb's ||. Two objects are merged; anything else is joined as arrays.
func (d Doc) Concat(other Doc) Doc {
	if d.Kind() == Object && other.Kind() == Object {
		return objectOf(append(d.memberList(), other.memberList()...))
	}
	var elements []Doc
	for _, side := range []Doc{d, other} {
		if side.Kind() == Array {
			elements = slices.AppendSeq(elements, side.Elements())
		} else {
			elements = append(elements, side)
		}
	}
	return ArrayOf(elements)
}

// Without removes those keys from a jsonb object, or those strings from a jsonb array.
func (d Doc) Without(keys []string) Doc {
	if d.Kind() == Object {
		return objectOf(slices.DeleteFunc(d.memberList(), func(m member) bool { return slices.Contains(keys, m.key) }))
	}
	return ArrayOf(slices.DeleteFunc(slices.Collect(d.Elements()), func(element Doc) bool {
		return element.Kind() == String && slices.Contains(keys, element.Unquote())
	}))
}
