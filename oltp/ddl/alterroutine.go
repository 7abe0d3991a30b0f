package ddl

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/pg/settings"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
)

func isRoutineKind(kind pg.ObjectType) bool {
	return kind == pg.ObjectType_OBJECT_FUNCTION || kind == pg.ObjectType_OBJECT_PROCEDURE || kind == pg.ObjectType_OBJECT_ROUTINE || kind == pg.ObjectType_OBJECT_AGGREGATE
}

// openRoutine is findRoutine for one that is to be changed.
func (r *runner) openRoutine(kind pg.ObjectType, written *pg.ObjectWithArgs) (*catalog.Routine, error) {
	f, err := r.findRoutine(kind, written)
	if err != nil {
		return nil, err
	}
	return f, r.mayChange(r.cat.OfRoutine(f.Proc), f.Schema)
}

// findRoutine resolves a name with its argument types, if it has any, and returns a copy for the caller to change and put.
func (r *runner) findRoutine(kind pg.ObjectType, written *pg.ObjectWithArgs) (*catalog.Routine, error) {
	parts := parse.Names(written.Objname)
	name := rangeVar(parts)
	if name.Schemaname != catalog.TempSchema {
		if err := r.checkQualifiers(name); err != nil {
			return nil, err
		}
	}
	var types []pgtypes.OID
	var spelled []string
	for _, node := range written.Objargs {
		t, err := r.binder().ParameterType(node.GetTypeName())
		if err != nil {
			return nil, pgerr.From(err).Unplaced()
		}
		types, spelled = append(types, t.Listed()), append(spelled, r.names().ObjectName(pgtypes.RegTypeOID, t.Listed()))
	}
	isOfKind := func(f *catalog.Routine) bool {
		return kind == pg.ObjectType_OBJECT_ROUTINE || routineNoun(f) == noun(kind)
	}
	found := slices.DeleteFunc(r.cat.FindRoutines(name.Schemaname, name.Relname, r.base.SearchPath), func(f *catalog.Routine) bool {
		if written.ArgsUnspecified {
			return !isOfKind(f)
		}
		all := slices.EqualFunc(f.Definition.Parameters, types, func(p catalog.Parameter, oid pgtypes.OID) bool { return p.Type == oid })
		return !slices.Equal(f.InputTypes(), types) && (f.Kind != pgsig.Procedure || !all)
	})
	builtin := slices.ContainsFunc(pgsig.Procs(cmp.Or(name.Schemaname, catalog.SystemSchema), name.Relname), func(proc *pgsig.Proc) bool {
		return slices.Equal(proc.Args, types) || written.ArgsUnspecified && kind != pg.ObjectType_OBJECT_PROCEDURE
	})
	dotted := strings.Join(parts, ".")
	switch signature := dotted + "(" + strings.Join(spelled, ", ") + ")"; {
	case len(found) > 1, len(found) > 0 && builtin && written.ArgsUnspecified:
		return nil, pgerr.New(codes.AmbiguousFunction, `%s name "%s" is not unique`, noun(kind), dotted).
			WithHint("Specify the argument list to select the %s unambiguously.", noun(kind))
	case builtin:
		return nil, pgerr.Unsupported("changing %s %s", noun(kind), dotted)
	case len(found) == 0 && written.ArgsUnspecified:
		return nil, pgerr.New(codes.UndefinedFunction, `could not find a %s named "%s"`, noun(kind), dotted)
	case len(found) == 0:
		return nil, pgerr.New(codes.UndefinedFunction, "%s %s does not exist", noun(kind), signature)
	case !isOfKind(found[0]):
		return nil, pgerr.New(codes.WrongObjectType, "%s is not a %s", signature, noun(kind))
	}
	return found[0].Clone(), nil
}

func (r *runner) alterRoutine(stmt *pg.AlterFunctionStmt) error {
	f, err := r.openRoutine(stmt.Objtype, stmt.Func)
	if err == nil {
		err = r.applyOptions(f, stmt.Actions)
	}
	if err == nil {
		r.putRoutine(f)
	}
	return err
}

// applyOptions takes the clauses of CREATE FUNCTION, of which ALTER FUNCTION has some.
func (r *runner) applyOptions(f *catalog.Routine, options []*pg.Node) (err error) {
	d, given := f.Definition, map[string]bool{}
	for _, node := range options {
		option := node.GetDefElem()
		word, on := option.Arg.GetString_().GetSval(), option.Arg.GetBoolean().GetBoolval()
		if given[option.Defname] && option.Defname != "set" {
			return pgerr.New(codes.Syntax, "conflicting or redundant options").At(option.Location)
		} else if f.Kind == pgsig.Procedure && !slices.Contains([]string{"as", "language", "security", "set"}, option.Defname) {
			return invalidRoutine("invalid attribute in procedure definition").At(option.Location)
		}
		switch given[option.Defname] = true; option.Defname {
		case "as":
			if f.Body = option.Arg.GetList().Items[0].GetString_().GetSval(); len(option.Arg.GetList().Items) > 1 {
				err = pgerr.Unsupported("a function in a shared library")
			}
		case "language":
			d.Language = catalog.Language(word)
		case "volatility":
			f.Volatility = pgsig.Volatility(word[0])
		case "strict":
			f.Strict = on
		case "security":
			d.SecurityDefiner = on
		case "leakproof":
			if d.Leakproof = on; on && !r.who.User.Superuser {
				err = denied("only superuser can define a leakproof function")
			}
		case "parallel":
			if d.Parallel = word[:1]; !slices.Contains([]string{"safe", "restricted", "unsafe"}, word) {
				err = pgerr.New(codes.Syntax, `parameter "parallel" must be SAFE, RESTRICTED, or UNSAFE`)
			}
		case "cost":
			d.Cost, err = estimate(option)
		case "rows":
			if d.Rows, err = estimate(option); err == nil && !f.ReturnsSet {
				err = pgerr.New(codes.InvalidParameterValue, "ROWS is not applicable when function does not return a set")
			}
		case "set":
			err = r.applySetting(d, option.Arg.GetVariableSetStmt())
		default:
			err = pgerr.Unsupported("%s in a function's definition", strings.ToUpper(option.Defname))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func estimate(option *pg.DefElem) (float64, error) {
	value := float64(option.Arg.GetInteger().GetIval())
	if option.Arg.GetFloat() != nil {
		value, _ = strconv.ParseFloat(option.Arg.GetFloat().Fval, 32) // Zero is refused, whatever it comes from.
	}
	if value <= 0 {
		return 0, pgerr.New(codes.InvalidParameterValue, "%s must be positive", strings.ToUpper(option.Defname))
	}
	return value, nil
}

func (r *runner) applySetting(d *catalog.Definition, stmt *pg.VariableSetStmt) (err error) {
	if err := settings.CheckSuperuser(stmt.Name); err != nil && !r.who.User.Superuser {
		return err
	}
	var value string
	at := slices.IndexFunc(d.Settings, func(setting string) bool {
		return strings.HasPrefix(strings.ToLower(setting), strings.ToLower(stmt.Name)+"=")
	})
	switch stmt.Kind {
	case pg.VariableSetKind_VAR_SET_VALUE:
		if value, err = settings.ValueOf(stmt); err != nil {
			return err
		}
	case pg.VariableSetKind_VAR_SET_CURRENT:
		value, _ = r.frame.Session.Setting(stmt.Name)
	case pg.VariableSetKind_VAR_RESET_ALL:
		d.Settings = nil
		return nil
	default:
		if at >= 0 && len(d.Settings) == 1 {
			d.Settings = nil
		} else if at >= 0 {
			d.Settings = slices.Delete(d.Settings, at, at+1)
		}
		return nil
	}
	scratch := settings.New(r.frame.Session.User())
	if err := scratch.Set(stmt.Name, value, false); err != nil {
		return err
	}
	name, _, err := scratch.Show(stmt.Name)
	if at < 0 {
		at, d.Settings = len(d.Settings), append(d.Settings, "")
	}
	d.Settings[at] = name + "=" + value
	return err
}

// moveRoutine gives a routine another schema or name. The one that is empty stays.
func (r *runner) moveRoutine(kind pg.ObjectType, written *pg.ObjectWithArgs, schema, name string) error {
	f, err := r.openRoutine(kind, written)
	if err != nil || schema == f.Schema {
		return err
	}
	if f.Schema, f.Name = cmp.Or(schema, f.Schema), cmp.Or(name, f.Name); schema != "" {
		if _, err := r.targetSchema(schema); err != nil {
			return err
		}
	}
	if twin := r.twinOf(f); twin != nil {
		return pgerr.New(codes.DuplicateFunction, `function %s already exists in schema "%s"`, r.names().Routine(twin), f.Schema)
	}
	r.putRoutine(f)
	return nil
}
