package pgcatalog

import (
	"cmp"
	"strings"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/deparse"
)

func init() {
	register(pretty(expressionDefinition), "pg_get_expr")
	register(pretty(indexDefinition), "pg_get_indexdef")
	register(pretty(constraintDefinition), "pg_get_constraintdef")
	register(pretty(viewDefinitionOf), "pg_get_viewdef")
	register(pretty(ruleDefinition), "pg_get_ruledef")

}

// pretty reads the last argument that asks for fewer parentheses, where there is one.
func pretty(f function) function {
	return func(in invocation) (pgtypes.Value, error) {
		last := len(in.args) - 1
		isWrapColumn := in.call.Args[last].OID == pgtypes.Int4OID
		in.Pretty = isWrapColumn || in.call.Args[last].OID == pgtypes.BoolOID && in.args[last].Bool()
		return f(in)
	}
}

func expressionDefinition(in invocation) (pgtypes.Value, error) {
	table := in.Catalog.Relation(in.oid(1))
	if table == nil && in.oid(1) != 0 {
		return pgtypes.Null, nil
	}
	if table != nil && table.Bound != nil && in.args[0].Text() == boundMarker {
		definition, err := in.Bound(table)
		return text(definition), err
	}
	definition, err := in.Stored(in.args[0].Text(), table)
	return text(definition), err
}

func indexDefinition(in invocation) (pgtypes.Value, error) {
	table, index := in.Class(in.oid(0))
	if index == nil {
		return pgtypes.Null, nil
	}
	if len(in.args) > 1 && in.args[1].Int() != 0 {
		definition, err := in.IndexColumn(table, index, int(in.args[1].Int())-1)
		return text(definition), err
	}
	definition, err := in.Index(table, index)
	return text(definition), err
}

func constraintDefinition(in invocation) (pgtypes.Value, error) {
	if _, trigger := in.Trigger(in.oid(0)); trigger != nil && trigger.OID != in.oid(0) {
		definition := "TRIGGER"
		if trigger.Constraint.Deferrable {
			definition += " DEFERRABLE"
		}
		if trigger.Constraint.InitiallyDeferred {
			definition += " INITIALLY DEFERRED"
		}
		return text(definition), nil
	}
	if domain, check := in.Catalog.DomainCheck(in.oid(0)); domain != nil {
		definition, err := in.DomainCheckDef(domain, check)
		return text(definition), err
	}
	table, constraint := in.Constraint(in.oid(0))
	if constraint == nil {
		return pgtypes.Null, nil
	}
	definition, err := in.ConstraintDef(table, constraint)
	return text(definition), err
}

func viewDefinitionOf(in invocation) (pgtypes.Value, error) {
	oid, err := in.object(0, pgtypes.RegClassOID)
	view := in.Catalog.Relation(oid)
	if view == nil {
		return pgtypes.Null, err
	}
	return viewDefinition(in.Printer, view)
}

func ruleDefinition(in invocation) (pgtypes.Value, error) {
	view := in.Catalog.Relation(in.oid(0) - deparse.RuleOffset)
	if view == nil || view.Query == "" {
		return pgtypes.Null, nil
	}
	name := deparse.Qualified(view.Schema, view.Name)
	if in.Pretty {
		name = in.Relation(view.Schema, view.Name)
	}
	query, err := viewDefinition(in.Printer, view)
	return text("CREATE RULE \"_RETURN\" AS\n    ON SELECT TO " + name + " DO INSTEAD " + query.Text()), err
}

// elements reads an array or vector of a built-in row.
func (r builtinRow) elements(column string) ([]pgtypes.Value, error) {
	array, err := pgtypes.UnpackArray(r.relation.Columns[r.relation.ColumnIndex(column)].Type, r.get(column))
	return array.Elems, err
}

func functionArguments(in invocation) (pgtypes.Value, error) {
	proc, found := builtinByOID("pg_proc", in.oid(0))
	if !found {
		return pgtypes.Null, nil
	}
	typesColumn := "proallargtypes"
	if proc.get(typesColumn).IsNull() {
		typesColumn = "proargtypes"
	}
	types, typesErr := proc.elements(typesColumn)
	modes, modesErr := proc.elements("proargmodes")
	names, namesErr := proc.elements("proargnames")
	arguments := make([]string, len(types))
	for i, t := range types {
		if len(modes) > 0 {
			arguments[i] = map[string]string{"o": "OUT ", "b": "INOUT ", "v": "VARIADIC "}[modes[i].Text()]
		}
		if len(names) > 0 && names[i].Text() != "" {
			arguments[i] += pgtypes.QuoteIdent(names[i].Text()) + " "
		}
		arguments[i] += pgtypes.Of(pgtypes.OID(t.Int())).String()
	}
	return text(strings.Join(arguments, ", ")), cmp.Or(typesErr, modesErr, namesErr)
}

func functionResult(in invocation) (pgtypes.Value, error) {
	proc, found := builtinByOID("pg_proc", in.oid(0))
	if !found {
		return pgtypes.Null, nil
	}
	result := pgtypes.Of(proc.oid("prorettype")).String()
	if proc.get("proretset").Bool() {
		result = "SETOF " + result
	}
	return text(result), nil
}
