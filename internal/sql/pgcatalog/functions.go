package pgcatalog

import (
	"cmp"
	"slices"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/deparse"
)

// invocation is one call of a catalog function.
type invocation struct {
	deparse.Printer
	call *pgfunc.Call
	args []pgtypes.Value
}

func (in invocation) oid(at int) pgtypes.OID { return pgtypes.OID(in.args[at].Int()) }

// isNamed reports whether an argument gives an object's name rather than its number.
func (in invocation) isNamed(at int) bool { return in.call.Args[at].IsString() }

// object resolves an argument that is an OID, or a name of that reg* type.
func (in invocation) object(at int, regType pgtypes.OID) (pgtypes.OID, error) {
	if in.isNamed(at) {
		return in.ObjectOID(regType, in.args[at].Text())
	}
	return in.oid(at), nil
}

// function is the implementation of all of a function's overloads.
type function func(invocation) (pgtypes.Value, error)

func register(f function, names ...string) {
	for _, name := range names {
		for _, proc := range pgsig.Procs(catalog.SystemSchema, name) {
			pgfunc.RegisterSessionScalar(proc.Signature, func(call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
				return f(invocation{printerFor(call.Session, call.Env), call, args})
			})
		}
	}
}

func always(value pgtypes.Value) function {
	return func(invocation) (pgtypes.Value, error) { return value, nil }
}

func init() {
	register(formatType, "format_type")
	register(serialSequence, "pg_get_serial_sequence")
	register(toObject, "to_regclass", "to_regtype", "to_regnamespace", "to_regrole", "to_regproc", "to_regprocedure")
	register(objectDescription, "obj_description", "col_description")
	register(relationSize, "pg_relation_size", "pg_table_size", "pg_total_relation_size")
	register(databaseSize, "pg_database_size")
	register(tableIsVisible, "pg_table_is_visible")
	register(typeIsVisible, "pg_type_is_visible")
	for name, relation := range map[string]string{
		"operator": "pg_operator", "opclass": "pg_opclass", "opfamily": "pg_opfamily", "collation": "pg_collation",
		"conversion": "pg_conversion", "statistics_obj": "pg_statistic_ext", "ts_config": "pg_ts_config", "ts_dict": "pg_ts_dict",
		"ts_parser": "pg_ts_parser", "ts_template": "pg_ts_template",
	} {
		// All objects of these kinds are in pg_catalog.
		register(isBuiltin(relation), "pg_"+name+"_is_visible")
	}
	register(ownTempSchema, "pg_my_temp_schema")
	register(isOtherTempSchema, "pg_is_other_temp_schema")
	register(isPublishable, "pg_relation_is_publishable")
	register(encodingName, "pg_encoding_to_char")
	register(encodingNumber, "pg_char_to_encoding")

	// Statistics objects are on columns only.
	register(always(pgtypes.Null), "pg_get_statisticsobjdef_expressions")
	register(always(text("")), "pg_tablespace_location")
	register(isUpdatable, "pg_column_is_updatable")
	// An index's size is counted in its table's.
	register(always(number(0)), "pg_indexes_size")
}

// isBuiltin is true for the objects that a system relation has from the start, and NULL for any other.
func isBuiltin(relation string) function {
	return func(in invocation) (pgtypes.Value, error) {
		_, found := builtinByOID(relation, in.oid(0))
		return when(found, yes), nil
	}
}

func formatType(in invocation) (pgtypes.Value, error) {
	t, found := in.Catalog.TypeByOID(in.oid(0))
	switch {
	case in.args[0].IsNull():
		return pgtypes.Null, nil
	case in.oid(0) == 0:
		return text("-"), nil
	case !found || in.args[1].IsNull():
		return text(cmp.Or(in.ObjectName(pgtypes.RegTypeOID, in.oid(0)), "???")), nil
	}
	t.Mod = int32(in.args[1].Int())
	return text(in.Type(t)), nil
}

func serialSequence(in invocation) (pgtypes.Value, error) {
	oid, err := in.object(0, pgtypes.RegClassOID)
	if err != nil {
		return pgtypes.Null, err
	}
	table, _ := in.Class(oid)
	column, err := columnNamed(table, in.args[1].Text())
	if err != nil {
		return pgtypes.Null, err
	}
	if sequence := in.OwnedSequence(table, column); sequence != nil {
		return text(deparse.Qualified(sequence.Schema, sequence.Name)), nil
	}
	return pgtypes.Null, nil
}

func columnNamed(relation *catalog.Relation, name string) (*catalog.Column, error) {
	if at := relation.ColumnIndex(name); at >= 0 {
		return relation.Columns[at], nil
	}
	return nil, pgerr.New(codes.UndefinedColumn, `column "%s" of relation "%s" does not exist`, name, relation.Name)
}

func toObject(in invocation) (pgtypes.Value, error) {
	oid, err := in.object(0, in.call.Result.OID)
	absent := []codes.Code{codes.UndefinedTable, codes.UndefinedSchema, codes.UndefinedObject, codes.UndefinedFunction, codes.AmbiguousFunction}
	if err != nil && slices.Contains(absent, pgerr.From(err).Code) {
		return pgtypes.Null, nil
	}
	return number(oid), err
}

// objectDescription serves the two description functions, which differ in their second argument.
func objectDescription(in invocation) (pgtypes.Value, error) {
	class, comment := commentOn(in.Names, in.oid(0))
	switch {
	case len(in.args) == 1:
	case in.isNamed(1):
		return when(in.args[1].Text() == class, optional(comment)), nil
	case in.args[1].Int() != 0:
		comment = ""
		if relation := in.Catalog.Relation(in.oid(0)); relation != nil && relation.Column(int16(in.args[1].Int())) != nil {
			comment = relation.Column(int16(in.args[1].Int())).Comment
		}
	}
	return optional(comment), nil
}

// commentOn returns an object's comment, and the name of the system relation that lists the object.
func commentOn(names deparse.Names, oid pgtypes.OID) (class, comment string) {
	if relation, index := names.Class(oid); index != nil {
		return "pg_class", index.Comment
	} else if relation != nil {
		return "pg_class", relation.Comment
	}
	if _, constraint := names.Constraint(oid); constraint != nil {
		return "pg_constraint", constraint.Comment
	}
	if t, found := names.Catalog.TypeByOID(oid); found && t.Named() != nil && t.Named().OID == oid {
		return "pg_type", t.Named().Comment
	}
	if composite := names.Catalog.Relation(oid - catalog.RowTypeOffset); composite != nil && composite.Kind == catalog.Composite {
		return "pg_type", composite.Comment
	} else if composite != nil && composite.HasRowType() {
		return "pg_type", composite.RowTypeComment
	}
	if domain, check := names.Catalog.DomainCheck(oid); domain != nil {
		return "pg_constraint", check.Comment
	}
	if _, trigger := names.Trigger(oid); trigger != nil && trigger.OID == oid {
		return "pg_trigger", trigger.Comment
	}
	for _, protection := range names.Catalog.Protections() {
		for _, policy := range protection.Policies {
			if policy.OID == oid {
				return "pg_policy", policy.Comment
			}
		}
	}
	if f := names.Catalog.Routine(oid, ""); f != nil {
		return "pg_proc", f.Definition.Comment
	}
	if schema := names.Schema(oid); schema != nil {
		return "pg_namespace", schema.Comment
	}
	if builtin, found := builtinByOID("pg_description", oid); found {
		return names.Catalog.Relation(builtin.oid("classoid")).Name, builtin.get("description").Text()
	}
	return "", ""
}

func relationSize(in invocation) (pgtypes.Value, error) {
	relation, index := in.Class(in.oid(0))
	if relation == nil || index != nil || len(in.args) > 1 && in.args[1].Text() != "main" {
		return when(relation != nil, number(0)), nil
	}
	_, bytes := sizeOf(in.call.Session, relation)
	return number(bytes), nil
}

func databaseSize(in invocation) (pgtypes.Value, error) {
	var total int64
	for _, relation := range in.Catalog.Relations() {
		_, bytes := sizeOf(in.call.Session, relation)
		total += bytes
	}
	return number(total), nil
}

func tableIsVisible(in invocation) (pgtypes.Value, error) {
	switch relation, index := in.Class(in.oid(0)); {
	case index != nil:
		return flag(in.Visible(relation.Schema, index.Name)), nil
	case relation != nil:
		return flag(in.Visible(relation.Schema, relation.Name)), nil
	}
	return pgtypes.Null, nil
}

func typeIsVisible(in invocation) (pgtypes.Value, error) {
	if t, found := in.Catalog.TypeByOID(in.oid(0)); found && t.Named() != nil {
		visible, _ := in.Catalog.FindType("", t.Named().Name, in.SearchPath)
		return flag(visible.Listed() == t.Named().OID), nil
	} else if found {
		return yes, nil
	}
	for _, offset := range []pgtypes.OID{deparse.RowTypeOffset, deparse.RowArrayOffset} {
		if relation := in.Catalog.Relation(in.oid(0) - offset); relation != nil && relation.HasRowType() {
			return flag(in.Visible(relation.Schema, relation.Name)), nil
		}
	}
	return pgtypes.Null, nil
}

func isPublishable(in invocation) (pgtypes.Value, error) {
	relation, index := in.Class(in.oid(0))
	return when(relation != nil, flag(relation != nil && index == nil && relation.Kind == catalog.Table && !relation.Unlogged)), nil
}

func isUpdatable(in invocation) (pgtypes.Value, error) {
	relation := in.Catalog.Relation(in.oid(0))
	if relation == nil {
		return no, nil
	}
	at, writable := relation.IndexOfNum(int16(in.args[1].Int())), writableColumns(in.Catalog, relation)
	return flag(at >= 0 && (relation.Kind == catalog.Table && !relation.Followed && !relation.IsMaterialized() || writable != nil && writable[at])), nil
}

func encodingName(in invocation) (pgtypes.Value, error) {
	for row := range embedded("encodings") {
		if int64(row.Int(0)) == in.args[0].Int() {
			return text(row[1]), nil
		}
	}
	return text(""), nil
}

func encodingNumber(in invocation) (pgtypes.Value, error) {
	bare := strings.NewReplacer("-", "", "_", "").Replace
	for row := range embedded("encodings") {
		if strings.EqualFold(bare(row[1]), bare(in.args[0].Text())) {
			return number(row.Int(0)), nil
		}
	}
	return number(-1), nil
}
