package pgcatalog

import (
	"cmp"
	"sync"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/deparse"
)

func init() { listers["pg_type"], listers["pg_enum"] = (*listing).types, (*listing).enums }

// layoutOf returns the columns of pg_type that say how a type's values are stored.
func layoutOf(t pgtypes.Type) cells {
	if builtin, found := builtinByOID("pg_type", t.OID); found {
		return cells{"typlen": builtin.get("typlen"), "typbyval": builtin.get("typbyval"), "typalign": builtin.get("typalign"), "typstorage": builtin.get("typstorage")}
	}
	if t.IsEnum() {
		return cells{"typlen": number(4), "typbyval": yes, "typalign": text("i"), "typstorage": text("p")}
	}
	return cells{"typlen": number(-1), "typbyval": no, "typalign": text("i"), "typstorage": text("x")}
}

func procOID(name string) pgtypes.Value { return number(builtinNamed("pg_proc", name)) }

// typeFamily returns the columns of pg_type that all enums, all arrays or all row types share.
func typeFamily(prefix, kind, category string, layout pgtypes.Type) cells {
	return layoutOf(layout).with(cells{
		"typtype": text(kind), "typcategory": text(category), "typisdefined": yes, "typdelim": text(","), "typtypmod": number(-1),
		"typinput": procOID(prefix + "_in"), "typoutput": procOID(prefix + "_out"), "typreceive": procOID(prefix + "_recv"), "typsend": procOID(prefix + "_send"),
	})
}

var (
	enumFamily = sync.OnceValue(func() cells { return typeFamily("enum", "e", "E", new(pgtypes.Def).Type()) })
	rowFamily  = sync.OnceValue(func() cells { return typeFamily("record", "c", "C", pgtypes.Of(pgtypes.RecordOID)) })
	// The extensions' own input and output functions are not in pg_proc.
	contribFamily = sync.OnceValue(func() cells {
		return enumFamily().with(layoutOf(pgtypes.Text)).with(cells{
			"typtype": text("b"), "typinput": procOID("textin"), "typoutput": procOID("textout"), "typreceive": procOID("textrecv"), "typsend": procOID("textsend"),
		})
	})
	arrayFamily = sync.OnceValue(func() cells {
		return typeFamily("array", "b", "A", pgtypes.Type{}).with(cells{"typsubscript": procOID("array_subscript_handler"), "typanalyze": procOID("array_typanalyze")})
	})
)

func (l *listing) types() {
	for _, def := range l.Catalog.Types() {
		family := enumFamily()
		switch t := def.Type(); {
		case def.Over != nil:
			family = l.domainFamily(def)
		case t.IsContrib():
			category, _ := t.Category()
			family = contribFamily().with(cells{"typcategory": text(string(rune(category))), "typcollation": number(collationOf(&catalog.Column{Type: t}))})
		}
		l.addType(family, def.Schema, def.Name, def.OID, def.ArrayOID, 0)
	}
	for _, relation := range l.relations() {
		if relation.HasRowType() {
			l.addType(rowFamily(), relation.Schema, relation.Name, relation.OID+deparse.RowTypeOffset, relation.OID+deparse.RowArrayOffset, relation.OID)
		}
	}
}

func arrayTypeName(elem string) string { return pgtypes.TruncateName("_" + elem) }

// addType adds a type and its array type.
func (l *listing) addType(family cells, schema, name string, oid, arrayOID, relation pgtypes.OID) {
	shared := cells{"typnamespace": l.schemaOID(schema), "typalign": family["typalign"], "typcollation": number(family["typcollation"].Int())}
	rights := l.Catalog.Protection(cmp.Or(relation, oid))
	if shared["typowner"] = number(rights.Owner); relation != 0 && l.Catalog.Relation(relation).Kind != catalog.Composite {
		rights.ACL = nil
	}
	l.add(family, shared, cells{"typacl": l.acl(rights.ACL), "oid": number(oid), "typname": text(name), "typarray": number(arrayOID), "typrelid": number(relation)})
	l.add(arrayFamily(), shared, cells{"oid": number(arrayOID), "typname": text(arrayTypeName(name)), "typelem": number(oid)})
}

func (l *listing) enums() {
	for _, def := range l.Catalog.Types() {
		for i, rank := range def.SortOrder() {
			l.add(cells{
				"oid": number(firstDerivedOID + pgtypes.OID(len(l.rows))), "enumtypid": number(def.OID),
				"enumsortorder": pgtypes.FloatValue(float64(rank)), "enumlabel": text(def.Labels[i]),
			})
		}
	}
}
