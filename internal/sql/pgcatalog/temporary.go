package pgcatalog

import (
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// persistence is pg_class.relpersistence.
func persistence(relation *catalog.Relation) string {
	switch {
	case relation.IsTemporary():
		return "t"
	case relation.Unlogged:
		return "u"
	}
	return "p"
}

func ownTempSchema(in invocation) (pgtypes.Value, error) {
	if schema := in.Catalog.Schema(catalog.TempSchema); schema != nil {
		return pgtypes.IntValue(int64(schema.OID)), nil
	}
	return pgtypes.IntValue(0), nil
}

func isOtherTempSchema(in invocation) (pgtypes.Value, error) {
	schema := in.Schema(in.oid(0))
	return pgtypes.BoolValue(schema != nil && in.Catalog.IsOtherTemp(schema.Name)), nil
}
