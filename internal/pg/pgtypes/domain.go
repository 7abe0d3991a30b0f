package pgtypes

import "slices"

// Domain is the part of a Def that restricts another type. Its expressions are spelled as those of a table are.
type Domain struct {
	Base      Type
	NotNull   bool          `json:",omitempty"`
	Default   string        `json:",omitempty"`
	Collation string        `json:",omitempty"`
	Checks    []DomainCheck `json:",omitempty"`
}

// DomainCheck is a condition on the column VALUE.
type DomainCheck struct {
	OID        OID
	Name, Test string
	NotValid   bool   `json:",omitempty"`
	Comment    string `json:",omitempty"`
}

// IsDomain reports whether t is a domain, and not an array of one.
func (t Type) IsDomain() bool { return t.Domain != nil && t.OID == t.Domain.Over.Base.OID }

// Base returns the type in which a domain's values are held. Any other is returned as it is.
func (t Type) Base() Type {
	for t.IsDomain() {
		t = t.Domain.Over.Base
	}
	return t
}

// Declared is Bare, but leaves a domain as it is.
func (t Type) Declared() Type {
	if t.Domain != nil {
		return t
	}
	return t.Bare()
}

// Named returns the definition by whose name t or its element goes. It is nil for a built-in type.
func (t Type) Named() *Def {
	if t.Domain != nil {
		return t.Domain
	}
	return t.Def
}

// IsRow reports whether t is a composite type or a relation's row type.
func (t Type) IsRow() bool { return t.OID == RecordOID && t.Def != nil && t.Def.RowType != 0 }

// Parts lists the types of which t is made directly: a domain's base, an array's element, or a record's fields.
func (t Type) Parts() (parts []Type) {
	if t.IsDomain() {
		return []Type{t.Domain.Over.Base}
	}
	if elem, isArray := t.Elem(); isArray {
		return []Type{elem}
	}
	for _, field := range t.fields() {
		parts = append(parts, field.Type)
	}
	return parts
}

// Contains reports whether t, or anything that it is made of, passes a test.
func (t Type) Contains(test func(Type) bool) bool {
	return test(t) || slices.ContainsFunc(t.Parts(), func(part Type) bool { return part.Contains(test) })
}

// HasDomain reports whether a domain restricts any part of t's values.
func (t Type) HasDomain() bool { return t.Domain != nil || t.Def != nil && t.Contains(Type.IsDomain) }

// DefaultValue is the expression that a domain gives a column without a default of its own, or is empty.
func (t Type) DefaultValue() string {
	if !t.IsDomain() {
		return ""
	}
	return t.Domain.Over.Default
}
