package deparse

import (
	"cmp"
	"slices"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/bind"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
)

// ObjectName implements pgtypes.ObjectNames. It is empty for an unknown object.
func (n Names) ObjectName(regType, object pgtypes.OID) string {
	switch regType {
	case pgtypes.RegClassOID:
		if relation, index := n.Class(object); index != nil {
			return n.Relation(relation.Schema, index.Name)
		} else if relation != nil {
			return n.Relation(relation.Schema, relation.Name)
		}
	case pgtypes.RegTypeOID:
		return n.typeName(object)
	case pgtypes.RegNamespaceOID:
		if schema := n.Schema(object); schema != nil {
			return pgtypes.QuoteIdent(schema.Name)
		}
	case pgtypes.RegRoleOID:
		if n.Authority != nil && n.Authority.Account(object) != nil {
			return pgtypes.QuoteIdent(n.Authority.NameOf(object))
		}
	case pgtypes.RegProcOID, pgtypes.RegProcedureOID:
		return n.procName(regType, object)
	}
	return ""
}

func (n Names) typeName(oid pgtypes.OID) string {
	if t, found := n.Catalog.TypeByOID(oid); found && t.Named() == nil {
		return t.String()
	} else if found {
		return n.Type(t)
	}
	for offset, suffix := range map[pgtypes.OID]string{RowTypeOffset: "", RowArrayOffset: "[]"} {
		if relation := n.Catalog.Relation(oid - offset); relation != nil && relation.HasRowType() {
			return n.Relation(relation.Schema, relation.Name) + suffix
		}
	}
	return ""
}

func (n Names) procName(regType, oid pgtypes.OID) string {
	switch f := n.Catalog.Routine(oid, ""); {
	case f == nil:
	case regType == pgtypes.RegProcedureOID:
		return n.Routine(f)
	case len(n.overloads("", f.Name)) > 1:
		return n.qualifiedRoutine(f)
	default:
		return n.RoutineName(f)
	}
	proc := pgsig.ByOID(oid)
	switch {
	case proc == nil:
		return ""
	case regType == pgtypes.RegProcedureOID:
		args := make([]string, len(proc.Args))
		for i, arg := range proc.Args {
			args[i] = pgtypes.Of(arg).String()
		}
		return n.functionName(proc) + "(" + strings.Join(args, ",") + ")"
	case len(pgsig.Procs(proc.Schema, proc.Name)) > 1:
		return Qualified(proc.Schema, proc.Name)
	}
	return n.functionName(proc)
}

func (n Names) functionName(proc *pgsig.Proc) string {
	if proc.UserDefined {
		if f := n.Catalog.Routine(proc.OID, proc.Name); f != nil {
			return n.RoutineName(f)
		}
	}
	schema, visible := proc.Schema, proc.Schema == catalog.SystemSchema
	if proc.InExtension {
		if _, home := n.Catalog.Extension(proc.Schema); home != nil {
			schema, visible = home.Name, slices.Contains(n.SearchPath, home.Name) && pgsig.Procs(catalog.SystemSchema, proc.Name) == nil
		}
	}
	if visible {
		return pgtypes.QuoteIdent(proc.Name)
	}
	return Qualified(schema, proc.Name)
}

// ObjectOID implements pgtypes.ObjectNames.
func (n Names) ObjectOID(regType pgtypes.OID, text string) (pgtypes.OID, error) {
	switch regType {
	case pgtypes.RegTypeOID:
		return n.typeOID(text)
	case pgtypes.RegProcedureOID:
		return n.procedureOID(text)
	}
	schema, name, err := pgtypes.SplitName(text)
	if err != nil {
		return 0, err
	} else if n.Authority != nil && !n.Catalog.MayUseSchema(n.Authority.User, schema) {
		return 0, pgerr.New(codes.InsufficientPrivilege, "permission denied for schema %s", schema)
	}
	switch regType {
	case pgtypes.RegClassOID:
		return n.classOID(schema, name)
	case pgtypes.RegProcOID:
		return n.procOID(schema, name, text)
	case pgtypes.RegNamespaceOID:
		if found := n.Catalog.Schema(name); found != nil && schema == "" {
			return found.OID, nil
		}
		return 0, pgerr.New(codes.UndefinedSchema, `schema "%s" does not exist`, name)
	case pgtypes.RegRoleOID:
		if n.Authority != nil && schema == "" {
			return n.Authority.Find(name)
		}
		return 0, pgerr.New(codes.UndefinedObject, `role "%s" does not exist`, name)
	}
	return 0, pgerr.Unsupported("looking up a %s by name", pgtypes.Of(regType))
}

func (n Names) classOID(schema, name string) (pgtypes.OID, error) {
	switch relation, index := n.FindClass(schema, name); {
	case index != nil:
		return index.OID, nil
	case relation != nil:
		return relation.OID, nil
	case schema == "":
	case n.Catalog.Schema(schema) == nil:
		return 0, pgerr.New(codes.UndefinedSchema, `schema "%s" does not exist`, schema)
	default:
		name = schema + "." + name
	}
	return 0, pgerr.New(codes.UndefinedTable, `relation "%s" does not exist`, name)
}

func (n Names) typeOID(text string) (pgtypes.OID, error) {
	node, err := parse.Expr("NULL::" + text)
	if err != nil {
		return 0, withoutPosition(err)
	}
	if node.GetTypeCast().GetArg().GetAConst() == nil {
		return 0, pgerr.New(codes.Syntax, `invalid type name "%s"`, text)
	}
	return n.resolveType(node.GetTypeCast().TypeName)
}

func (n Names) resolveType(name *pg.TypeName) (pgtypes.OID, error) {
	parts := append([]*pg.Node{nil}, name.Names...)
	schema, last := parts[len(parts)-2].GetString_().GetSval(), parts[len(parts)-1].GetString_().GetSval()
	if t, found := n.Catalog.FindType(schema, last, n.SearchPath); found && len(name.ArrayBounds) == 0 {
		return t.Listed(), nil
	} else if relation := n.Catalog.FindRelation(schema, last, n.SearchPath); !found && relation != nil && relation.HasRowType() {
		if len(name.ArrayBounds) > 0 {
			return relation.OID + RowArrayOffset, nil
		}
		return relation.OID + RowTypeOffset, nil
	}
	t, err := bind.Context{Catalog: n.Catalog, SearchPath: n.SearchPath, Env: pgtypes.Canonical}.Type(name)
	return t.Listed(), withoutPosition(err)
}

// withoutPosition drops an error's position, which is not in the client's statement.
func withoutPosition(err error) error {
	if err == nil {
		return nil
	}
	bare := *pgerr.From(err)
	bare.Offset = 0
	return &bare
}

func (n Names) overloads(schema, name string) []*pgsig.Proc {
	procs := slices.Clip(pgsig.Procs(cmp.Or(schema, catalog.SystemSchema), name))
	for _, f := range n.Catalog.FindRoutines(schema, name, n.SearchPath) {
		procs = append(procs, f.Proc)
	}
	return procs
}

func missingFunction(text string) error {
	return pgerr.New(codes.UndefinedFunction, `function "%s" does not exist`, text)
}

func (n Names) procOID(schema, name, text string) (pgtypes.OID, error) {
	switch procs := n.overloads(schema, name); {
	case len(procs) == 1:
		return procs[0].OID, nil
	case len(procs) > 1:
		return 0, pgerr.New(codes.AmbiguousFunction, `more than one function named "%s"`, text)
	}
	return 0, missingFunction(text)
}

func (n Names) procedureOID(text string) (pgtypes.OID, error) {
	// DROP FUNCTION is the statement whose operand has this syntax.
	stmt, err := parse.One("DROP FUNCTION " + text)
	if err != nil {
		return 0, withoutPosition(err)
	}
	function := stmt.Node.GetDropStmt().Objects[0].GetObjectWithArgs()
	if function.ArgsUnspecified {
		return 0, pgerr.New(codes.InvalidTextRepresentation, "expected a left parenthesis")
	}
	var args []pgtypes.OID
	for _, arg := range function.Objargs {
		oid, err := n.resolveType(arg.GetTypeName())
		if err != nil {
			return 0, err
		}
		args = append(args, oid)
	}
	parts := append([]string{""}, parse.Names(function.Objname)...)
	for _, proc := range n.overloads(parts[len(parts)-2], parts[len(parts)-1]) {
		declared := proc.Args
		if proc.UserDefined {
			declared = n.Catalog.Routine(proc.OID, proc.Name).InputTypes()
		}
		if slices.Equal(declared, args) {
			return proc.OID, nil
		}
	}
	return 0, missingFunction(text)
}
