package postgres

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

const (
	functionSchema = `(SELECT nspname FROM pg_catalog.pg_namespace WHERE oid = pronamespace)`
	userFunctions  = `pg_catalog.pg_proc p WHERE p.oid >= 16384 AND NOT pg_catalog.starts_with(` + functionSchema + `, 'pg_temp_')`
	inExtension    = `EXISTS (SELECT FROM pg_depend WHERE classid = p.tableoid AND objid = p.oid AND deptype = 'e')`
	writtenInSQL   = `prolang = (SELECT oid FROM pg_language WHERE lanname = 'sql')`
)

var functionStampSQL = stampSQL("p.oid, p.xmin, " + functionSchema)

// functionsSQL reads the functions that users have written in SQL or that a policy calls, and all others of their names, with which they compete.
var functionsSQL = `SELECT p.oid::int8, ` + functionSchema + ` AS schema, proname AS name, ascii(prokind::text) AS kind,
	ascii(provolatile::text) AS volatility, proisstrict AS strict, proretset AS returnsset, provariadic::int8 AS variadic,
	prorettype::int8 AS result, (SELECT typrelid::int8 FROM pg_type WHERE oid = prorettype) AS rowof,
	pg_get_expr(proargdefaults, 0) AS defaults, CASE WHEN ` + writtenInSQL + ` THEN prosrc END AS body,
	to_jsonb(p) ->> 'prosqlbody' IS NOT NULL AS resolved,
	ARRAY(SELECT json_build_object('type', t::int8, 'name', n, 'mode', coalesce(m, 'i'))
		FROM unnest(coalesce(proallargtypes, proargtypes::oid[]), proargnames, proargmodes) WITH ORDINALITY a (t, n, m, i) ORDER BY i) AS parameters,
	CASE WHEN prokind <> 'f' OR NOT ` + writtenInSQL + ` THEN 'is not written in SQL' WHEN ` + inExtension + ` THEN 'belongs to an extension'
		WHEN prosecdef THEN 'is SECURITY DEFINER' WHEN proconfig IS NOT NULL THEN 'has a SET clause' END AS obstacle,
	` + functionStampSQL + ` AS stamp, ` + spellingSQL + ` AS spelling
	FROM ` + userFunctions + ` AND proname IN (SELECT proname FROM ` + userFunctions + ` AND NOT ` + inExtension + `
		AND (` + writtenInSQL + ` OR p.oid IN (SELECT refobjid FROM pg_depend WHERE classid = 'pg_policy'::regclass AND refclassid = 'pg_proc'::regclass)))
	ORDER BY p.oid`

type functionRow struct {
	catalog.Routine
	Parameters []struct {
		Type       pgtypes.OID
		Name, Mode string
	}
	Stamp    Stamp
	Spelling string
}

// The values of pg_proc.proargmodes for what a caller passes, and for what it gets.
var inputModes, outputModes = []string{"i", "b", "v"}, []string{"o", "b", "t"}

func (s *Survey) readFunctions(ctx context.Context, c *Conn, previous *Survey) (err error) {
	var rows []*functionRow
	if err := c.Select(ctx, &rows, functionsSQL); err != nil {
		return err
	}
	all := sha256.New()
	for _, row := range rows {
		all.Write([]byte(row.Stamp))
		f := s.functionOf(row)
		if f.Resolved && f.Obstacle == "" {
			if f.Body, err = s.spell(ctx, c, previous, row.Spelling, fmt.Sprintf("pg_get_function_sqlbody(%d::oid)", f.OID)); err != nil {
				return err
			}
		}
		s.Catalog.AddRoutine(f)
		s.stamps.functions[f.Name] = append(s.stamps.functions[f.Name], row.Stamp)
	}
	s.FunctionsStamp = Stamp(all.Sum(nil))
	return nil
}

func (s *Survey) functionOf(row *functionRow) *catalog.Routine {
	f := &row.Routine
	f.Signature = f.Schema + "." + f.Name
	irregular := f.RowOf == 0 && s.types.isDomainOrRow(f.Result)
	for _, parameter := range row.Parameters {
		irregular = irregular || s.types.isDomainOrRow(parameter.Type)
		if slices.Contains(inputModes, parameter.Mode) {
			f.Args, f.ArgNames = append(f.Args, s.types.standard(parameter.Type)), append(f.ArgNames, parameter.Name)
			f.TakesDomain = f.TakesDomain || s.types.isDomainOrRow(parameter.Type)
		}
		if slices.Contains(outputModes, parameter.Mode) {
			f.Outputs = append(f.Outputs, pgtypes.Field{Name: parameter.Name, Type: pgtypes.Of(s.types.standard(parameter.Type))})
		}
	}
	f.Result, f.Variadic = s.types.standard(f.Result), s.types.standard(f.Variadic)
	if f.Kind == pgsig.Function && f.Obstacle == "" && irregular {
		f.Obstacle = "takes or returns a domain or a row"
	}
	return f
}

// standard returns the OID by which signatures know a type.
func (s *typeSet) standard(oid pgtypes.OID) pgtypes.OID {
	if t, known := s.resolve(oid, pgtypes.NoMod); known && t.OID == oid {
		return s.upstream.Computed(t).Standard()
	}
	return oid
}

// isDomainOrRow also holds for arrays of those.
func (s *typeSet) isDomainOrRow(oid pgtypes.OID) bool {
	const compositeType = "c"
	row := s.rows[oid]
	return row == nil || row.Kind == domainType || row.Kind == compositeType || row.Elem != 0 && s.isDomainOrRow(row.Elem)
}
