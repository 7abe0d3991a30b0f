package pgcatalog

import (
	"fmt"
	"slices"
	"strings"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

func init() {
	listers["pg_aggregate"] = (*listing).aggregates
	listers["pg_proc"], listers["routines"], listers["parameters"] = (*listing).procs, (*listing).standardRoutines, (*listing).standardParameters
	register(ofRoutine(functionArguments, func(in invocation, f *catalog.Routine) pgtypes.Value { return text(in.Parameters(f, true)) }), "pg_get_function_arguments")
	register(ofRoutine(functionArguments, func(in invocation, f *catalog.Routine) pgtypes.Value { return text(in.Parameters(f, false)) }), "pg_get_function_identity_arguments")
	register(ofRoutine(functionResult, func(in invocation, f *catalog.Routine) pgtypes.Value {
		return when(f.Kind != pgsig.Procedure, text(in.Result(f)))
	}), "pg_get_function_result")
	// The bodies of built-in functions are not SQL here.
	register(ofRoutine(always(pgtypes.Null), func(_ invocation, f *catalog.Routine) pgtypes.Value { return when(f.Resolved, text(f.Body)) }), "pg_get_function_sqlbody")
	register(ofRoutine(builtinDefinition, func(in invocation, f *catalog.Routine) pgtypes.Value { return text(in.RoutineDef(f)) }), "pg_get_functiondef")
	register(ofRoutine(isBuiltin("pg_proc"), func(in invocation, f *catalog.Routine) pgtypes.Value {
		return flag(in.RoutineName(f) == pgtypes.QuoteIdent(f.Name))
	}), "pg_function_is_visible")
}

// ofRoutine is a function whose argument is the OID of a built-in function, or of a user's.
func ofRoutine(builtin function, own func(invocation, *catalog.Routine) pgtypes.Value) function {
	return func(in invocation) (pgtypes.Value, error) {
		if oid := in.oid(0); oid >= catalog.FirstUserOID {
			if f := in.Catalog.Routine(oid, ""); f != nil {
				return own(in, f), nil
			}
		}
		return builtin(in)
	}
}

func builtinDefinition(in invocation) (pgtypes.Value, error) {
	if _, found := builtinByOID("pg_proc", in.oid(0)); found {
		return pgtypes.Null, pgerr.Unsupported("the definition of a built-in function")
	}
	return pgtypes.Null, nil
}

func (l *listing) procs() {
	for _, f := range l.Catalog.AllRoutines() {
		d := f.Definition
		var types []pgtypes.OID
		var modes, names, defaults []string
		for _, p := range d.Parameters {
			if types, modes, names = append(types, p.Type), append(modes, string(p.Mode)), append(names, p.Name); p.Default != "" {
				defaults = append(defaults, p.Default)
			}
		}
		hasModes := slices.ContainsFunc(modes, func(mode string) bool { return mode != string(catalog.In) })
		row := cells{
			"oid": number(f.OID), "proname": text(f.Name), "pronamespace": l.schemaOID(f.Schema),
			"prolang": number(builtinNamed("pg_language", string(d.Language))), "procost": real(d.Cost), "prorows": real(d.Rows),
			"provariadic": number(f.Variadic), "prokind": text(string(f.Kind)), "prosecdef": flag(d.SecurityDefiner), "proleakproof": flag(d.Leakproof),
			"proisstrict": flag(f.Strict), "proretset": flag(f.ReturnsSet), "provolatile": text(string(f.Volatility)), "proparallel": text(d.Parallel),
			"pronargs": number(len(f.InputTypes())), "pronargdefaults": number(len(defaults)), "prorettype": number(d.Returns),
			"proargtypes": vector(f.InputTypes()), "proallargtypes": when(hasModes, numberArray(types)), "proargmodes": when(hasModes, textArray(modes)),
			"proargnames": when(strings.Join(names, "") != "", textArray(names)), "proargdefaults": optional(f.Defaults), "proconfig": textArray(d.Settings),
		}
		if f.Resolved {
			row["prosqlbody"] = text(f.Body)
		} else {
			row["prosrc"] = text(f.Body)
		}
		l.add(row, l.owned("pro", l.Catalog.Protection(f.OID)))
	}
}

func real(f float64) pgtypes.Value { return pgtypes.FloatValue(float64(float32(f))) }

func (l *listing) aggregates() {
	for _, f := range l.Catalog.AllRoutines() {
		how := f.Definition.Aggregation
		if how == nil {
			continue
		}
		row := cells{
			"aggfnoid": number(f.OID), "aggkind": text("n"), "aggtransfn": number(how.Step), "aggfinalfn": number(how.Final), "aggtranstype": number(how.State),
			"aggfinalextra": flag(how.FinalExtra), "aggfinalmodify": text("r"), "aggmfinalmodify": text("r"),
		}
		if how.Initial != nil {
			row["agginitval"] = text(*how.Initial)
		}
		l.add(row)
	}
}

func (l *listing) specific(f *catalog.Routine) cells {
	return l.named("specific", f.Schema, fmt.Sprintf("%s_%d", f.Name, f.OID))
}

// standardType has the columns that name the type of a parameter or, with a prefix, of a result.
func (l *listing) standardType(oid pgtypes.OID, prefix string) cells {
	t, _ := l.Catalog.TypeOf(oid)
	described := l.describeType(t)
	if def := t.Def; def != nil && def.RowType != 0 {
		if described = l.named("udt", def.Schema, def.Name).with(cells{"data_type": text("USER-DEFINED")}); t.IsArray() {
			described["udt_name"], described["data_type"] = text(arrayTypeName(def.Name)), text("ARRAY")
		}
	}
	return cells{
		"data_type": described["data_type"], prefix + "udt_catalog": described["udt_catalog"],
		prefix + "udt_schema": described["udt_schema"], prefix + "udt_name": described["udt_name"],
	}
}

func (l *listing) standardRoutines() {
	for _, f := range l.Catalog.AllRoutines() {
		if l.isHidden(l.Catalog.OfRoutine(f.Proc)) {
			continue
		}
		row := cells{
			"routine_type": text("PROCEDURE"), "routine_body": text("EXTERNAL"), "routine_definition": text(""),
			"external_language": text(strings.ToUpper(string(f.Definition.Language))), "parameter_style": text("GENERAL"),
			"is_deterministic": yesOrNo(f.Volatility == pgsig.Immutable), "sql_data_access": text("MODIFIES"), "schema_level_routine": yesOrNo(true),
			"max_dynamic_result_sets": number(0), "security_type": text("INVOKER"), "as_locator": yesOrNo(false), "is_udt_dependent": yesOrNo(false),
		}
		if !f.Resolved {
			row["routine_definition"] = text(f.Body)
		}
		if f.Definition.Language == catalog.SQL {
			row["routine_body"] = text("SQL")
		}
		if f.Definition.SecurityDefiner {
			row["security_type"] = text("DEFINER")
		}
		if f.Kind != pgsig.Procedure {
			row = row.with(l.standardType(f.Definition.Returns, "type_")).with(cells{"routine_type": text("FUNCTION"), "is_null_call": yesOrNo(f.Strict), "dtd_identifier": text("0")})
		}
		if f.Kind == pgsig.Aggregate {
			row["routine_type"] = pgtypes.Null
		}
		l.add(l.specific(f), l.named("routine", f.Schema, f.Name), row)
	}
}

func (l *listing) standardParameters() {
	for _, f := range l.Catalog.AllRoutines() {
		for i, p := range f.Definition.Parameters {
			mode := "IN"
			if p.Mode == catalog.InOut {
				mode = "INOUT"
			} else if p.IsOutput() {
				mode = "OUT"
			}
			l.add(l.specific(f), l.standardType(p.Type, ""), cells{
				"ordinal_position": number(i + 1), "parameter_mode": text(mode), "is_result": yesOrNo(false), "as_locator": yesOrNo(false),
				"parameter_name": optional(p.Name), "dtd_identifier": digits(int64(i + 1)), "parameter_default": optional(l.Default(p)),
			})
		}
	}
}
