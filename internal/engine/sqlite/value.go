package sqlite

import (
	"encoding/hex"
	"math"
	"strconv"
	"strings"
)

// Kind is a storage class.
type Kind uint8

// The storage classes, in the order in which SQLite sorts them.
const (
	KindNull Kind = iota
	KindInteger
	KindReal
	KindText
	KindBlob
)

// Value is one SQLite value. The zero Value is NULL, and == means identical.
type Value struct {
	text string
	word int64
	kind Kind
}

// Null is SQL's NULL.
var Null Value

// Int makes an INTEGER.
func Int(n int64) Value { return Value{kind: KindInteger, word: n} }

// Float makes a REAL. SQLite turns NaN into NULL.
func Float(f float64) Value { return Value{kind: KindReal, word: int64(math.Float64bits(f))} }

// Text makes a TEXT.
func Text(s string) Value { return Value{kind: KindText, text: s} }

// Blob makes a BLOB of the string's bytes.
func Blob(bytes string) Value { return Value{kind: KindBlob, text: bytes} }

// Kind returns the storage class.
func (v Value) Kind() Kind { return v.kind }

// IsNull reports whether v is NULL.
func (v Value) IsNull() bool { return v.kind == KindNull }

// Int unwraps an INTEGER; NULL is zero.
func (v Value) Int() int64 { return v.word }

// Float unwraps a REAL.
func (v Value) Float() float64 { return math.Float64frombits(uint64(v.word)) }

// Text unwraps a TEXT or BLOB; anything else is empty.
func (v Value) Text() string { return v.text }

// String spells v as an SQL literal.
func (v Value) String() string {
	switch v.kind {
	case KindInteger:
		return strconv.FormatInt(v.word, 10)
	case KindReal:
		return realLiteral(v.Float())
	case KindText:
		if strings.IndexByte(v.text, 0) >= 0 {
			return "CAST(" + Blob(v.text).String() + " AS TEXT)"
		}
		return "'" + strings.ReplaceAll(v.text, "'", "''") + "'"
	case KindBlob:
		return "x'" + hex.EncodeToString([]byte(v.text)) + "'"
	}
	return "NULL"
}

func realLiteral(f float64) string {
	switch {
	case math.IsNaN(f):
		return "NULL"
	case math.IsInf(f, 1):
		return "9e999"
	case math.IsInf(f, -1):
		return "-9e999"
	}
	text := strconv.FormatFloat(f, 'g', -1, 64)
	if !strings.ContainsAny(text, ".e") {
		text += ".0"
	}
	return text
}

// Quote spells a name as an SQL identifier.
func Quote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }
