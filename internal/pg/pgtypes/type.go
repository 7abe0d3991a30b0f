// Package pgtypes models Postgres types and values, and reads and writes their text and binary forms.
package pgtypes

import "cmp"

// OID identifies a type or another catalog object.
type OID uint32

// Built-in types that the code refers to by name.
const (
	BoolOID         OID = 16
	ByteaOID        OID = 17
	CharOID         OID = 18 // the one-byte "char"
	NameOID         OID = 19
	Int8OID         OID = 20
	Int2OID         OID = 21
	Int2VectorOID   OID = 22
	Int4OID         OID = 23
	RegProcOID      OID = 24
	TextOID         OID = 25
	OidOID          OID = 26
	XidOID          OID = 28
	OidVectorOID    OID = 30
	JSONOID         OID = 114
	NodeTreeOID     OID = 194
	Float4OID       OID = 700
	Float8OID       OID = 701
	UnknownOID      OID = 705
	ACLItemOID      OID = 1033
	BpcharOID       OID = 1042
	VarcharOID      OID = 1043
	DateOID         OID = 1082
	TimeOID         OID = 1083
	TimestampOID    OID = 1114
	TimestampTZOID  OID = 1184
	IntervalOID     OID = 1186
	TimeTZOID       OID = 1266
	NumericOID      OID = 1700
	RefCursorOID    OID = 1790
	RegProcedureOID OID = 2202
	RegOperOID      OID = 2203
	RegOperatorOID  OID = 2204
	RegClassOID     OID = 2205
	RegTypeOID      OID = 2206
	RecordOID       OID = 2249
	VoidOID         OID = 2278
	TriggerOID      OID = 2279
	UUIDOID         OID = 2950
	JSONBOID        OID = 3802
	JSONPathOID     OID = 4072
	RegNamespaceOID OID = 4089
	RegRoleOID      OID = 4096
)

// NoMod is the modifier of a type that has none.
const NoMod int32 = -1

// Type is a Postgres type with its modifier. An array carries its element's Mod and Def.
type Type struct {
	OID OID
	Mod int32
	// Def describes a type that is not built in, or the fields of a record.
	Def *Def `json:",omitempty"`
	// Domain is set for a domain, or an array of one. The other fields are then those of its base, which is all that values need.
	Domain *Def `json:",omitempty"`
}

// Def defines an enum, a domain, a record shape, an extension's type, or a source's type that is carried as opaque text.
type Def struct {
	OID      OID
	ArrayOID OID
	Schema   string
	Name     string
	Labels   []string     `json:",omitempty"` // of an enum, in order
	Ranks    []float32    `json:",omitempty"` // see SortOrder
	Fresh    *FreshLabels `json:"-"`
	Fields   []Field      `json:",omitempty"` // of a record
	Over     *Domain      `json:",omitempty"` // of a domain
	// RowType is set for a record that is a relation's row. It is the OID by which clients know the type: see Listed.
	RowType OID `json:",omitempty"`
	// Opaque values can be stored and returned as text, but not compared or computed on.
	Opaque  bool   `json:",omitempty"`
	Comment string `json:",omitempty"`
	// Standard is set for one of ContribTypes, and by Collated. A source's tables hold such types as opaque.
	Standard OID `json:",omitempty"`
	// Casing, unless it is UnicodeCasing, is that of citext or of a Collated type. Order is that of the latter.
	Casing Casing    `json:",omitempty"`
	Order  Collation `json:",omitempty"`
}

// Field is one member of a record.
type Field struct {
	Name string
	Type Type
	// Untyped marks a text field that ROW() made of a bare literal. The binary format calls its type unknown.
	Untyped bool `json:",omitempty"`
}

// The common types, without modifiers.
var (
	Bool        = Of(BoolOID)
	Bytea       = Of(ByteaOID)
	Name        = Of(NameOID)
	Int2        = Of(Int2OID)
	Int4        = Of(Int4OID)
	Int8        = Of(Int8OID)
	Text        = Of(TextOID)
	Oid         = Of(OidOID)
	JSON        = Of(JSONOID)
	JSONB       = Of(JSONBOID)
	Float4      = Of(Float4OID)
	Float8      = Of(Float8OID)
	Unknown     = Of(UnknownOID)
	Date        = Of(DateOID)
	Time        = Of(TimeOID)
	Timestamp   = Of(TimestampOID)
	TimestampTZ = Of(TimestampTZOID)
	Interval    = Of(IntervalOID)
	Numeric     = Of(NumericOID)
	UUID        = Of(UUIDOID)
	Void        = Of(VoidOID)
	RefCursor   = Of(RefCursorOID)
)

// Of returns the built-in type with that OID and no modifier.
func Of(oid OID) Type { return Type{OID: oid, Mod: NoMod} }

// RecordOf returns the anonymous record type with those fields.
func RecordOf(fields []Field) Type {
	return Type{OID: RecordOID, Mod: NoMod, Def: &Def{OID: RecordOID, ArrayOID: builtinTypes().byOID[RecordOID].Array, Name: "record", Fields: fields}}
}

// Type returns the type that d defines.
func (d *Def) Type() Type {
	if d.Over == nil {
		return Type{OID: d.OID, Mod: NoMod, Def: d}
	}
	t := d.Over.Base
	t.Domain = d
	return t
}

// Listed is the OID in pg_type of the type that d defines.
func (d *Def) Listed() OID { return cmp.Or(d.RowType, d.OID) }

// Listed is the type's OID in pg_type. The OID before that of a row type is its array's.
func (t Type) Listed() OID {
	switch {
	case t.IsDomain():
		return t.Domain.OID
	case t.Domain != nil:
		return t.Domain.ArrayOID
	case t.Def == nil || t.Def.RowType == 0:
		return t.OID
	case t.OID == RecordOID:
		return t.Def.RowType
	}
	return t.Def.RowType - 1
}

// VariadicElem is the type of each argument that a variadic parameter of type t collects, or zero if t cannot be one.
func VariadicElem(t Type) OID {
	if elem, isArray := t.Elem(); isArray {
		return elem.OID
	}
	const anyArray, anyElement, anyCompatibleArray, anyCompatible = 2277, 2283, 5078, 5077
	return map[OID]OID{anyArray: anyElement, anyCompatibleArray: anyCompatible}[t.OID]
}

// Bare drops the modifier, and a domain with it. An array of a domain is a type of its own, and stays.
func (t Type) Bare() Type {
	if t = t.Base(); t.Domain == nil {
		t.Mod = NoMod
	}
	return t
}

// Elem returns the element type of an array, int2vector or oidvector.
func (t Type) Elem() (Type, bool) {
	if t = t.Base(); t.Domain != nil {
		return t.Domain.Type(), true
	}
	if t.Def != nil {
		return Type{OID: t.Def.OID, Mod: t.Mod, Def: t.Def}, t.OID != t.Def.OID
	}
	info, known := Builtin(t.OID)
	if !known || info.Category != CategoryArray && info.Name != "_record" {
		return Type{}, false
	}
	return Type{OID: info.Elem, Mod: t.Mod}, true
}

// Array returns the array type whose element is t.
func (t Type) Array() (Type, bool) {
	if domain := t.Domain; domain != nil {
		t.Domain = nil
		array, exists := t.Array()
		array.Domain = domain
		return array, exists
	}
	if t.Def != nil {
		return Type{OID: t.Def.ArrayOID, Mod: t.Mod, Def: t.Def}, t.OID == t.Def.OID && t.Def.ArrayOID != 0
	}
	info, known := Builtin(t.OID)
	if !known {
		return Type{}, false
	}
	return Type{OID: info.Array, Mod: t.Mod}, info.Array != 0
}

// IsArray reports whether t has elements.
func (t Type) IsArray() bool {
	_, isArray := t.Elem()
	return isArray
}

// IsEnum reports whether t is an enum (and not an array of one).
func (t Type) IsEnum() bool {
	return t.Def != nil && t.OID == t.Def.OID && t.OID != RecordOID && !t.Def.Opaque && t.Def.Standard == 0
}

// IsOpaque reports whether t, or its element, is carried as text that cannot be computed on.
func (t Type) IsOpaque() bool { return t.Def != nil && t.Def.Opaque }

// IsInteger reports whether t is smallint, integer or bigint.
func (t Type) IsInteger() bool { return t.OID == Int2OID || t.OID == Int4OID || t.OID == Int8OID }

// IsFloat reports whether t is real or double precision.
func (t Type) IsFloat() bool { return t.OID == Float4OID || t.OID == Float8OID }

// IsString reports whether t is text, varchar, char(n) or name.
func (t Type) IsString() bool {
	return t.OID == TextOID || t.OID == VarcharOID || t.OID == BpcharOID || t.OID == NameOID
}

// NumericMod packs a numeric's precision and scale as Postgres does.
func NumericMod(precision, scale int) int32 { return int32(precision<<16|scale&0x7ff) + 4 }

// NumericLimits unpacks a numeric's modifier. The scale may be negative or exceed the precision.
func (t Type) NumericLimits() (precision, scale int, limited bool) {
	if t.Mod < 4 {
		return 0, 0, false
	}
	packed := int(t.Mod - 4)
	return packed >> 16 & 0xffff, (packed&0x7ff ^ 1024) - 1024, true
}
