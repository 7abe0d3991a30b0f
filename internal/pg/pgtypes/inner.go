package pgtypes

import (
	"strings"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
)

// These types are Inner.
const (
	// TidOID is that of ctid, which here is SQLite's rowid.
	TidOID OID = 27
	// RegDictionaryOID is that of unaccent's first argument.
	RegDictionaryOID OID = 3769
)

// Inner reports whether values of t, or its elements, only serve within a statement. Their text is not Postgres's.
func Inner(t Type) bool {
	oid := t.Scalar().OID
	return t.Def == nil && (oid == TidOID || oid == RegDictionaryOID)
}

func init() {
	codecs[TidOID] = &codec{parse: integerParser(8), format: formatInteger, key: intKey}
	codecs[RegDictionaryOID] = &codec{format: formatVerbatim, parse: func(_ *Env, _ Type, name string) (Value, error) {
		if name != "unaccent" && !strings.HasSuffix(name, ".unaccent") {
			return Null, pgerr.Unsupported("a text search dictionary other than unaccent")
		}
		return TextValue(name), nil
	}}
}
