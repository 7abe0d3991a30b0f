package postgres

import (
	"context"
	"fmt"
	"strings"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// The values of pg_type.typtype that are treated specially.
const domainType, enumType = "d", "e"

type typeRow struct {
	OID, Array, Elem, Base pgtypes.OID
	Schema, Name, Kind     string
	Mod                    int32
	Labels                 []string
	LabelOIDs              []pgtypes.OID
	// Parts are the types of a composite's fields or a range's bounds, and Fields are the former's numbers.
	Parts  []pgtypes.OID
	Fields []int16
}

const typesSQL = `SELECT t.oid::int8, typarray::int8 AS array, typbasetype::int8 AS base, typtypmod AS mod,
	(SELECT e.oid::int8 FROM pg_type e WHERE e.oid = t.typelem AND e.typarray = t.oid) AS elem,
	nspname AS schema, typname AS name, typtype AS kind,
	ARRAY(SELECT enumlabel FROM pg_enum WHERE enumtypid = t.oid ORDER BY enumsortorder) AS labels,
	ARRAY(SELECT oid::int8 FROM pg_enum WHERE enumtypid = t.oid ORDER BY enumsortorder) AS labeloids,
	CASE WHEN typtype IN ('r', 'm') THEN ARRAY(
		SELECT rngsubtype::int8 FROM pg_range r WHERE t.oid IN (rngtypid, (to_jsonb(r) ->> 'rngmultitypid')::oid))
	ELSE ARRAY(SELECT atttypid::int8 FROM pg_attribute WHERE attrelid = typrelid AND attnum > 0 AND NOT attisdropped ORDER BY attnum)
	END AS parts,
	ARRAY(SELECT attnum FROM pg_attribute WHERE attrelid = typrelid AND attnum > 0 AND NOT attisdropped ORDER BY attnum) AS fields
	FROM pg_type t JOIN pg_namespace n ON n.oid = typnamespace WHERE nspname !~ '^pg_(temp|toast)'`

// typeSet is all of a database's types.
type typeSet struct {
	rows map[pgtypes.OID]*typeRow
	// defs has the enums and opaque types, other than arrays.
	defs     map[pgtypes.OID]*pgtypes.Def
	upstream catalog.Upstream
}

func readTypes(ctx context.Context, c *Conn) (*typeSet, error) {
	var rows []*typeRow
	if err := c.Select(ctx, &rows, typesSQL); err != nil {
		return nil, err
	}
	upstream, err := readUpstream(ctx, c)
	if err != nil {
		return nil, err
	}
	set := &typeSet{upstream: upstream, rows: map[pgtypes.OID]*typeRow{}, defs: map[pgtypes.OID]*pgtypes.Def{}}
	for _, row := range rows {
		set.rows[row.OID] = row
		if row.Elem != 0 || isNative(row.OID) {
			continue
		}
		def := &pgtypes.Def{OID: row.OID, ArrayOID: row.Array, Schema: row.Schema, Name: row.Name, Opaque: row.Kind != enumType}
		if len(row.Labels) > 0 {
			def.Labels = row.Labels
		}
		set.defs[row.OID] = def
	}
	return set, nil
}

func isNative(oid pgtypes.OID) bool {
	_, builtin := pgtypes.Builtin(oid)
	return builtin && pgtypes.Native(pgtypes.Of(oid))
}

func (s *typeSet) resolve(oid pgtypes.OID, mod int32) (pgtypes.Type, bool) {
	row := s.rows[oid]
	switch {
	case row == nil:
		return pgtypes.Type{}, false
	case row.Kind == domainType:
		return s.resolve(row.Base, row.Mod)
	case row.Elem != 0:
		return pgtypes.Type{OID: oid, Mod: mod, Def: s.defs[row.Elem]}, true
	}
	return pgtypes.Type{OID: oid, Mod: mod, Def: s.defs[oid]}, true
}

// addTo gives a catalog the enums, and the user's opaque types that its columns have.
func (s *typeSet) addTo(c *catalog.Catalog) {
	for _, def := range s.defs {
		if !def.Opaque {
			c.PutType(def)
		}
	}
	for _, relation := range c.Relations() {
		for _, column := range relation.Columns {
			if def := column.Type.Def; def != nil && def.OID >= catalog.FirstUserOID {
				c.PutType(def)
			}
		}
	}
}

// walk visits a type and all that it is made of.
func (s *typeSet) walk(oid pgtypes.OID, visit func(*typeRow)) {
	if row := s.rows[oid]; row != nil {
		visit(row)
		for _, part := range append([]pgtypes.OID{row.Elem, row.Base}, row.Parts...) {
			s.walk(part, visit)
		}
	}
}

// Spellings returns what the text of a type's stored values depends on, by OID: enums' labels and composites' fields.
// If an entry changes, values read differently although no row was written.
func (s *Survey) Spellings(of pgtypes.Type) map[pgtypes.OID]string {
	spellings := map[pgtypes.OID]string{}
	s.types.walk(of.OID, func(row *typeRow) {
		for i, label := range row.Labels {
			spellings[row.LabelOIDs[i]] = label
		}
		if len(row.Fields) > 0 {
			spellings[row.OID] = fmt.Sprint(row.Fields)
		}
	})
	return spellings
}

// NamesObjects reports whether a type's values print as the names of catalog objects, as regclass does.
func (s *Survey) NamesObjects(of pgtypes.Type) (names bool) {
	s.types.walk(of.OID, func(row *typeRow) {
		names = names || row.Schema == catalog.SystemSchema && (strings.HasPrefix(row.Name, "reg") || row.OID == pgtypes.ACLItemOID)
	})
	return names
}
