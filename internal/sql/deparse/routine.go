package deparse

import (
	"fmt"
	"slices"
	"strings"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// RoutineName spells a routine's name, with its schema unless the bare name finds it.
func (n Names) RoutineName(f *catalog.Routine) string {
	hidden := slices.ContainsFunc(pgsig.Procs(catalog.SystemSchema, f.Name), func(builtin *pgsig.Proc) bool { return slices.Equal(builtin.Args, f.Args) })
	if !hidden && slices.Contains(n.Catalog.FindRoutines("", f.Name, n.SearchPath), f) {
		return pgtypes.QuoteIdent(f.Name)
	}
	return n.qualifiedRoutine(f)
}

func (n Names) qualifiedRoutine(f *catalog.Routine) string {
	if f.Schema == n.Catalog.Temp {
		return Qualified(catalog.TempSchema, f.Name)
	}
	return Qualified(f.Schema, f.Name)
}

// Routine spells a routine as regprocedure does.
func (n Names) Routine(f *catalog.Routine) string {
	var types []string
	for _, oid := range f.InputTypes() {
		types = append(types, n.typeName(oid))
	}
	return n.RoutineName(f) + "(" + strings.Join(types, ",") + ")"
}

// Parameters is pg_get_function_arguments, or without defaults pg_get_function_identity_arguments.
func (p Printer) Parameters(f *catalog.Routine, withDefaults bool) string {
	var list []string
	for _, parameter := range f.Definition.Parameters {
		if parameter.Mode == catalog.TableColumn {
			continue
		}
		text := map[catalog.Mode]string{catalog.Out: "OUT ", catalog.InOut: "INOUT ", catalog.Variadic: "VARIADIC "}[parameter.Mode]
		if parameter.Mode == catalog.In && f.Kind == pgsig.Procedure {
			text = "IN "
		}
		if text += p.parameter(parameter); withDefaults && parameter.Default != "" {
			text += " DEFAULT " + p.Default(parameter)
		}
		list = append(list, text)
	}
	return strings.Join(list, ", ")
}

// Default prints a parameter's default.
func (p Printer) Default(parameter catalog.Parameter) string {
	if text, err := p.Stored(parameter.Default, nil); err == nil {
		return text
	}
	return parameter.Default
}

func (p Printer) parameter(parameter catalog.Parameter) string {
	if parameter.Name == "" {
		return p.typeName(parameter.Type)
	}
	return pgtypes.QuoteIdent(parameter.Name) + " " + p.typeName(parameter.Type)
}

// Result is pg_get_function_result.
func (p Printer) Result(f *catalog.Routine) string {
	var columns []string
	for _, parameter := range f.Definition.Parameters {
		if parameter.Mode == catalog.TableColumn {
			columns = append(columns, p.parameter(parameter))
		}
	}
	if columns != nil {
		return "TABLE(" + strings.Join(columns, ", ") + ")"
	}
	return choose(f.ReturnsSet, "SETOF ", "") + p.typeName(f.Definition.Returns)
}

// RoutineDef is pg_get_functiondef.
func (p Printer) RoutineDef(f *catalog.Routine) string {
	d, kind := f.Definition, choose(f.Kind == pgsig.Procedure, "procedure", "function")
	lines := []string{"CREATE OR REPLACE " + strings.ToUpper(kind) + " " + p.qualifiedRoutine(f) + "(" + p.Parameters(f, true) + ")"}
	if f.Kind != pgsig.Procedure {
		lines = append(lines, " RETURNS "+p.Result(f))
	}
	lines = append(lines, " LANGUAGE "+string(d.Language))
	traits := map[pgsig.Volatility]string{pgsig.Immutable: " IMMUTABLE", pgsig.Stable: " STABLE"}[f.Volatility] +
		map[string]string{"s": " PARALLEL SAFE", "r": " PARALLEL RESTRICTED"}[d.Parallel] +
		choose(f.Strict, " STRICT", "") + choose(d.SecurityDefiner, " SECURITY DEFINER", "") + choose(d.Leakproof, " LEAKPROOF", "") +
		choose(d.Cost != catalog.DefaultCost, fmt.Sprintf(" COST %g", d.Cost), "") + choose(d.Rows != 0 && d.Rows != catalog.DefaultRows, fmt.Sprintf(" ROWS %g", d.Rows), "")
	if traits != "" {
		lines = append(lines, traits)
	}
	for _, setting := range d.Settings {
		name, value, _ := strings.Cut(setting, "=")
		items := []string{literal(value)}
		if name == "search_path" {
			items = nil
			for item := range strings.SplitSeq(value, ", ") {
				items = append(items, literal(strings.ReplaceAll(strings.Trim(item, `"`), `""`, `"`)))
			}
		}
		lines = append(lines, " SET "+pgtypes.QuoteIdent(name)+" TO "+strings.Join(items, ", "))
	}
	body, quote := f.Body, "$"+kind
	if !f.Resolved {
		for strings.Contains(body, quote) {
			quote += "x"
		}
		body = "AS " + quote + "$" + body + quote + "$"
	}
	return strings.Join(append(lines, body), "\n") + "\n"
}

func literal(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

// respellDefaults is Respell for routines.
func respellDefaults(before, after *catalog.Catalog) {
	printer := ForCatalog(after)
	for _, f := range after.AllRoutines() {
		if f.Defaults == "" {
			continue
		}
		f = f.Clone()
		for i, parameter := range f.Definition.Parameters {
			if bound, err := BindExpr(before, parameter.Default, nil, pgtypes.Type{}); err == nil {
				f.Definition.Parameters[i].Default = printer.Expr(bound)
			}
		}
		after.Sign(f)
		after.PutRoutine(f)
	}
}
