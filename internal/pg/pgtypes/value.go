package pgtypes

import "math"

// Kind is the physical form of a Value.
type Kind uint8

// Every Postgres type is held in one of these forms.
const (
	KindNull Kind = iota
	// KindInt holds bool (0 or 1), integers, oid, xid and the reg* types; date as days and timestamps as
	// microseconds since 2000-01-01, as Postgres counts them; and time as microseconds since midnight.
	KindInt
	// KindFloat holds float8, and float4 widened exactly.
	KindFloat
	// KindText holds strings (char(n) padded), bytea as raw bytes, and every other type as the text that
	// Postgres prints under Canonical: numeric, uuid, json, jsonb, timetz, enum labels, arrays and records.
	KindText
	// KindInterval holds interval.
	KindInterval
)

// The infinite dates and timestamps.
const (
	DateInfinity         = math.MaxInt32
	DateNegInfinity      = math.MinInt32
	TimestampInfinity    = math.MaxInt64
	TimestampNegInfinity = math.MinInt64
)

// Distance from the Unix epoch to Postgres's.
const (
	EpochDays   = 10957
	EpochMicros = EpochDays * 86400 * 1_000_000
)

// Value is one datum. It does not know its type. The zero Value is NULL, and == means identical.
type Value struct {
	text         string
	word         int64
	months, days int32
	kind         Kind
}

// Null is SQL's NULL.
var Null Value

// IntValue wraps anything held as KindInt.
func IntValue(n int64) Value { return Value{kind: KindInt, word: n} }

// BoolValue wraps a boolean.
func BoolValue(b bool) Value {
	if b {
		return IntValue(1)
	}
	return IntValue(0)
}

// FloatValue wraps a float.
func FloatValue(f float64) Value { return Value{kind: KindFloat, word: int64(math.Float64bits(f))} }

// TextValue wraps anything held as KindText. The text must already be canonical for its type.
func TextValue(s string) Value { return Value{kind: KindText, text: s} }

// IntervalValue wraps an interval.
func IntervalValue(months, days int32, micros int64) Value {
	return Value{kind: KindInterval, months: months, days: days, word: micros}
}

// Kind returns the physical form.
func (v Value) Kind() Kind { return v.kind }

// IsNull reports whether v is NULL.
func (v Value) IsNull() bool { return v.kind == KindNull }

// Int unwraps KindInt.
func (v Value) Int() int64 { return v.word }

// Bool unwraps a boolean; NULL is false.
func (v Value) Bool() bool { return v.word != 0 }

// Float unwraps KindFloat.
func (v Value) Float() float64 { return math.Float64frombits(uint64(v.word)) }

// Text unwraps KindText.
func (v Value) Text() string { return v.text }

// Interval unwraps KindInterval.
func (v Value) Interval() (months, days int32, micros int64) { return v.months, v.days, v.word }

// Kind returns the form in which values of t are held.
func (t Type) Kind() Kind {
	if t.Def != nil {
		return KindText
	}
	switch t.OID {
	case BoolOID, Int2OID, Int4OID, Int8OID, OidOID, XidOID, TidOID, DateOID, TimeOID, TimestampOID, TimestampTZOID,
		RegProcOID, RegProcedureOID, RegOperOID, RegOperatorOID, RegClassOID, RegTypeOID, RegNamespaceOID, RegRoleOID, RegConfigOID:
		return KindInt
	case Float4OID, Float8OID:
		return KindFloat
	case IntervalOID:
		return KindInterval
	}
	return KindText
}
