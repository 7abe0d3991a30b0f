// Package litecodec converts between Postgres values and the form in which SQLite stores and computes on them.
//
// Booleans and integers are INTEGER, floats are REAL (NaN is the text 'NaN', which sorts last), and bytea is BLOB.
// Dates and times are text that sorts bytewise, in UTC. All else is the text that Postgres prints.
package litecodec

import (
	"math"

	"github.com/yoda-proxy/yoda/internal/engine/sqlite"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// Declared returns the SQLite column type whose affinity leaves the stored form of t alone.
func Declared(t pgtypes.Type) string {
	if t.IsFloat() {
		return "REAL BLOB" // The second word turns off REAL's affinity, which drops the sign of a zero.
	}
	return StorageClass(t)
}

// StorageClass names SQLite's class for the stored form of t.
func StorageClass(t pgtypes.Type) string {
	switch {
	case t.OID == pgtypes.ByteaOID:
		return "BLOB"
	case t.IsFloat():
		return "REAL"
	case t.Kind() == pgtypes.KindInt && !isTemporal(t):
		return "INTEGER"
	}
	return "TEXT"
}

func isTemporal(t pgtypes.Type) bool {
	return t.OID == pgtypes.DateOID || t.OID == pgtypes.TimeOID || t.OID == pgtypes.TimestampOID || t.OID == pgtypes.TimestampTZOID
}

// Store returns the canonical stored form of v.
func Store(t pgtypes.Type, v pgtypes.Value) sqlite.Value {
	switch v.Kind() {
	case pgtypes.KindInt:
		if isTemporal(t) {
			return sqlite.Text(formatTemporal(t.OID, v.Int()))
		}
		return sqlite.Int(v.Int())
	case pgtypes.KindFloat:
		if math.IsNaN(v.Float()) {
			return sqlite.Text("NaN")
		}
		return sqlite.Float(v.Float())
	case pgtypes.KindText:
		if t.OID == pgtypes.ByteaOID {
			return sqlite.Blob(v.Text())
		}
		return sqlite.Text(v.Text())
	case pgtypes.KindInterval:
		return sqlite.Text(pgtypes.Format(pgtypes.Canonical, pgtypes.Interval, v))
	}
	return sqlite.Null
}

// Normalize returns the canonical stored form of whatever Load reads from v.
func Normalize(t pgtypes.Type, v sqlite.Value) (sqlite.Value, error) {
	loaded, err := Load(t, v)
	return Store(t, loaded), err
}

// IsCanonical reports whether v is exactly what Store would have written.
func IsCanonical(t pgtypes.Type, v sqlite.Value) bool {
	normal, err := Normalize(t, v)
	return err == nil && normal == v
}
