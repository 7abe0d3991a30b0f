package postgres

import (
	"context"
	"maps"
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// member is a type, function, operator or cast that belongs to an extension.
type member struct {
	catalog.Object
	Extension, Kind string
	// Types are a function's arguments, an operator's operands, or a cast's source and target.
	Types []pgtypes.OID
	// Result is a function's type, an operator's function, or a type's array.
	Result          pgtypes.OID
	Context, Method string
}

// membersSQL has types first, and functions before operators.
const membersSQL = `SELECT extname AS extension, objid::int8 AS oid, nspname AS schema, m.* FROM pg_extension e
	JOIN pg_depend ON (refclassid, refobjid, deptype) = (e.tableoid, e.oid, 'e'), LATERAL (
		SELECT 1 AS rank, 'type' AS kind, typnamespace AS space, typname AS name, NULL::int8[] AS types, typarray::int8 AS result,
			NULL::"char" AS context, NULL::"char" AS method
		FROM pg_type t WHERE (t.tableoid, t.oid, typtype) = (classid, objid, 'b')
		UNION ALL SELECT 2, 'function', pronamespace, proname, proargtypes::oid[]::int8[], prorettype::int8, NULL, NULL
		FROM pg_proc p WHERE (p.tableoid, p.oid) = (classid, objid)
		UNION ALL SELECT 3, 'operator', oprnamespace, oprname, ARRAY[oprleft, oprright]::int8[], oprcode::oid::int8, NULL, NULL
		FROM pg_operator o WHERE (o.tableoid, o.oid) = (classid, objid)
		UNION ALL SELECT 4, 'cast', NULL, NULL, ARRAY[castsource, casttarget]::int8[], NULL, castcontext, castmethod
		FROM pg_cast c WHERE (c.tableoid, c.oid) = (classid, objid)
	) m LEFT JOIN pg_namespace n ON n.oid = space WHERE extname IN ('citext', 'hstore', 'ltree') ORDER BY rank, objid`

// collationsSQL has those for the database's encoding before their namesakes for any. Keys are as in columnsSQL.
const collationsSQL = `SELECT c.oid::int8, nspname AS schema, collname AS name, collisdeterministic AS deterministic,
	CASE WHEN collnamespace = 11 THEN collname::text ELSE collnamespace::regnamespace || '.' || collname END AS key
	FROM pg_collation c JOIN pg_namespace n ON n.oid = collnamespace
	WHERE collencoding IN (-1, pg_char_to_encoding(getdatabaseencoding())) ORDER BY collencoding DESC, c.oid`

func readUpstream(ctx context.Context, c *Conn) (u catalog.Upstream, err error) {
	var members []member
	if err := c.Select(ctx, &members, membersSQL); err != nil {
		return u, err
	}
	var collations []catalog.Collation
	if err := c.Select(ctx, &collations, collationsSQL); err != nil {
		return u, err
	}
	u = catalog.Upstream{
		Types: map[pgtypes.OID]*pgtypes.Def{}, Functions: map[string][]catalog.Function{},
		Operators: map[string][]catalog.Operator{}, Collations: map[string][]catalog.Collation{},
	}
	for _, collation := range collations {
		u.Collations[collation.Name] = append(u.Collations[collation.Name], collation)
	}
	byExtension := map[string][]member{}
	for _, m := range members {
		byExtension[m.Extension] = append(byExtension[m.Extension], m)
	}
	for _, name := range slices.Sorted(maps.Keys(byExtension)) {
		addExtension(&u, name, byExtension[name])
	}
	return u, nil
}

// addExtension adds the members that pgsig knows. It adds no type if the casts are not those that pgsig has.
func addExtension(u *catalog.Upstream, extension string, members []member) {
	types, standards := map[pgtypes.OID]*pgtypes.Def{}, map[pgtypes.OID]pgtypes.OID{}
	procs, casts := map[pgtypes.OID]*pgsig.Proc{}, map[[2]pgtypes.OID]pgsig.Cast{}
	standard := func(oid pgtypes.OID) pgtypes.OID {
		if known, is := standards[oid]; is {
			return known
		}
		return oid
	}
	for _, m := range members {
		for i, oid := range m.Types {
			m.Types[i] = standard(oid)
		}
		switch m.Kind {
		case "type":
			if at := slices.IndexFunc(pgtypes.ContribTypes, func(c pgtypes.ContribType) bool { return c.Extension == extension && c.Name == m.Name }); at >= 0 {
				def := &pgtypes.Def{OID: m.OID, ArrayOID: m.Result, Schema: m.Schema, Name: m.Name, Standard: pgtypes.ContribTypes[at].Standard}
				if standards[def.OID], standards[def.ArrayOID] = def.Standard, def.Standard+1; pgtypes.Supported(def.Type()) {
					types[def.Standard] = def
				}
			}
		case "function":
			if proc := pgsig.ContribProc(extension, m.Name, m.Types); proc != nil && proc.Result == standard(m.Result) {
				procs[m.OID], u.Functions[m.Name] = proc, append(u.Functions[m.Name], catalog.Function{Object: m.Object, Proc: proc})
			}
		case "operator":
			if procs[m.Result] == nil {
				continue
			}
			if known := pgsig.ContribOperator(m.Name, m.Types[0], m.Types[1], procs[m.Result]); known != nil {
				u.Operators[m.Name] = append(u.Operators[m.Name], catalog.Operator{Object: m.Object, Signature: known})
			}
		case "cast":
			casts[[2]pgtypes.OID(m.Types)], u.Casts = pgsig.CastOf(m.Context, m.Method), append(u.Casts, m.OID)
		}
	}
	if maps.Equal(casts, pgsig.ContribCasts(extension)) {
		maps.Copy(u.Types, types)
	}
}

// Upstream returns the source's collations and the members of its extensions. It has no locales, which are traits.
func (s *Survey) Upstream() catalog.Upstream { return s.types.upstream }
