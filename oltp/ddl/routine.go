package ddl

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

func invalidRoutine(format string, args ...any) *pgerr.Error {
	return pgerr.New(codes.InvalidFunctionDefinition, format, args...)
}

func (r *runner) createRoutine(stmt *pg.CreateFunctionStmt) error {
	name := rangeVar(parse.Names(stmt.Funcname))
	schema, err := r.creationSchema(name)
	if err != nil {
		return err
	}
	f := &catalog.Routine{
		Proc:       &pgsig.Proc{Schema: schema, Name: name.Relname, Kind: pgsig.Function, Volatility: pgsig.Volatile},
		Definition: &catalog.Definition{Parallel: "u", Cost: catalog.DefaultCost},
	}
	if stmt.IsProcedure {
		f.Kind = pgsig.Procedure
	}
	if f.ReturnsSet = stmt.ReturnType.GetSetof(); f.ReturnsSet {
		f.Definition.Rows = catalog.DefaultRows
	}
	for _, step := range []func(*catalog.Routine, *pg.CreateFunctionStmt) error{r.readBody, r.readParameters, r.readResult} {
		if err := step(f, stmt); err != nil {
			return err
		}
	}
	r.cat.Sign(f)
	if err := checkSignature(f); err != nil {
		return err
	}
	if err := r.placeRoutine(f, stmt.Replace); err != nil {
		return err
	}
	if setting, _ := r.frame.Session.Setting("check_function_bodies"); setting == "off" && !f.Resolved {
		return nil
	}
	return r.checkBody(f, stmt)
}

// placeRoutine adds a routine, or replaces its twin.
func (r *runner) placeRoutine(f *catalog.Routine, replace bool) error {
	switch old := r.twinOf(f); {
	case old == nil:
		f.OID = r.newOID()
	case !replace:
		return pgerr.New(codes.DuplicateFunction, `function "%s" already exists with same argument types`, f.Name)
	default:
		if err := cmp.Or(r.cat.OfRoutine(old.Proc).CheckOwner(r.who.User), r.checkReplacement(old, f)); err != nil {
			return err
		}
		f.OID, f.Definition.Comment = old.OID, old.Definition.Comment
	}
	r.putRoutine(f)
	return nil
}

func (r *runner) putRoutine(f *catalog.Routine) {
	r.cat.Sign(f)
	r.edit(func(c *catalog.Catalog) { c.PutRoutine(f.Clone()) })
}

// twinOf finds another routine with the same schema, name and input types.
func (r *runner) twinOf(f *catalog.Routine) *catalog.Routine {
	for _, other := range r.cat.FindRoutines(f.Schema, f.Name, nil) {
		if slices.Equal(other.InputTypes(), f.InputTypes()) {
			return other
		}
	}
	return nil
}

func (r *runner) readBody(f *catalog.Routine, stmt *pg.CreateFunctionStmt) (err error) {
	if err := r.applyOptions(f, stmt.Options); err != nil {
		return err
	}
	d, quoted := f.Definition, slices.ContainsFunc(stmt.Options, func(node *pg.Node) bool { return node.GetDefElem().Defname == "as" })
	if f.Resolved = stmt.SqlBody != nil; f.Resolved {
		d.Language = cmp.Or(d.Language, catalog.SQL)
	}
	switch {
	case d.Language == "":
		return invalidRoutine("no language specified")
	case d.Language == "c" || d.Language == "internal":
		return pgerr.Unsupported("a function in language %s", d.Language)
	case d.Language != catalog.SQL && d.Language != catalog.PLpgSQL:
		return pgerr.New(codes.UndefinedObject, `language "%s" does not exist`, d.Language)
	case quoted && f.Resolved:
		return invalidRoutine("duplicate function body specified")
	case !quoted && !f.Resolved:
		return invalidRoutine("no function body specified")
	case f.Resolved && d.Language != catalog.SQL:
		return invalidRoutine("inline SQL function body only valid for language SQL")
	case f.Resolved:
		f.Body, err = printBody(stmt)
	}
	return err
}

var parameterModes = map[pg.FunctionParameterMode]catalog.Mode{
	pg.FunctionParameterMode_FUNC_PARAM_OUT: catalog.Out, pg.FunctionParameterMode_FUNC_PARAM_INOUT: catalog.InOut,
	pg.FunctionParameterMode_FUNC_PARAM_VARIADIC: catalog.Variadic, pg.FunctionParameterMode_FUNC_PARAM_TABLE: catalog.TableColumn,
}

func (r *runner) readParameters(f *catalog.Routine, stmt *pg.CreateFunctionStmt) error {
	for _, node := range stmt.Parameters {
		written := node.GetFunctionParameter()
		t, err := r.binder().ParameterType(written.ArgType)
		if err != nil {
			return err
		}
		if written.ArgType.PctType {
			r.notice(codes.SuccessfulCompletion, "type reference %s%%TYPE converted to %s", strings.Join(parse.Names(written.ArgType.Names), "."), t)
		}
		p := catalog.Parameter{Name: written.Name, Mode: cmp.Or(parameterModes[written.Mode], catalog.In), Type: t.Listed()}
		earlier := func(matches func(catalog.Parameter) bool) bool {
			return slices.ContainsFunc(f.Definition.Parameters, matches)
		}
		switch {
		case written.ArgType.Setof:
			return invalidRoutine("functions cannot accept set arguments")
		case f.Takes(p) && earlier(func(other catalog.Parameter) bool { return other.Mode == catalog.Variadic }):
			return invalidRoutine("VARIADIC parameter must be the last input parameter")
		case p.Mode == catalog.Variadic && pgtypes.VariadicElem(t) == 0:
			return invalidRoutine("VARIADIC parameter must be an array")
		case p.Name != "" && earlier(func(other catalog.Parameter) bool {
			return other.Name == p.Name && (other.IsInput() && p.IsInput() || other.IsOutput() && p.IsOutput())
		}):
			return invalidRoutine(`parameter name "%s" used more than once`, p.Name)
		case written.Defexpr != nil && !p.IsInput():
			return invalidRoutine("only input parameters can have default values")
		case written.Defexpr == nil && f.Takes(p) && earlier(func(other catalog.Parameter) bool { return other.Default != "" }):
			return invalidRoutine("input parameters after one with a default value must also have defaults")
		case written.Defexpr != nil:
			if t = t.Bare(); bind.IsPolymorphic(t.OID) {
				t = pgtypes.Type{}
			}
			bound, err := r.bindForCatalog(written.Defexpr, nil, t, bind.Default)
			if err != nil {
				return err
			}
			p.Default = r.printer().Expr(bound)
		}
		f.Definition.Parameters = append(f.Definition.Parameters, p)
	}
	return nil
}

func (r *runner) readResult(f *catalog.Routine, stmt *pg.CreateFunctionStmt) error {
	outputs := slices.DeleteFunc(slices.Clone(f.Definition.Parameters), func(p catalog.Parameter) bool { return !p.IsOutput() })
	var implied pgtypes.OID
	switch {
	case len(outputs) == 1 && !stmt.IsProcedure:
		implied = outputs[0].Type
	case len(outputs) > 0:
		implied = pgtypes.RecordOID
	case stmt.IsProcedure:
		implied = pgtypes.VoidOID
	}
	if f.Definition.Returns = implied; stmt.ReturnType == nil && implied == 0 {
		return invalidRoutine("function result type must be specified")
	} else if stmt.ReturnType == nil {
		return nil
	}
	t, err := r.binder().ParameterType(stmt.ReturnType)
	if f.Definition.Returns = t.Listed(); err == nil && implied != 0 && implied != t.Listed() {
		return invalidRoutine("function result type must be %s because of OUT parameters", r.names().ObjectName(pgtypes.RegTypeOID, implied))
	}
	return err
}

func checkSignature(f *catalog.Routine) error {
	inSQL, polymorphic := f.Definition.Language == catalog.SQL, slices.ContainsFunc(f.InputTypes(), bind.IsPolymorphic)
	undetermined := func(result pgtypes.OID) bool { return !bind.FollowsFrom(result, f.InputTypes()) }
	switch {
	case len(f.Args) > 100:
		return pgerr.New(codes.TooManyArguments, "functions cannot have more than 100 arguments")
	case undetermined(f.Result) || slices.ContainsFunc(f.Outputs, func(o pgtypes.Field) bool { return undetermined(o.Type.OID) }):
		return invalidRoutine("cannot determine result data type").WithDetail("A polymorphic result requires at least one input from which its type follows.")
	case polymorphic && f.Resolved:
		return invalidRoutine("SQL function with unquoted function body cannot have polymorphic arguments")
	case f.Result == pgtypes.TriggerOID && inSQL:
		return invalidRoutine("SQL functions cannot return type trigger")
	case f.Result == pgtypes.TriggerOID && f.Args != nil:
		return invalidRoutine("trigger functions cannot have declared arguments").
			WithHint("The arguments of the trigger can be accessed through TG_NARGS and TG_ARGV instead.")
	}
	for _, p := range f.Definition.Parameters {
		if t := pgtypes.Of(p.Type); inSQL && p.IsInput() && t.OID == pgtypes.RecordOID || t.OID == pgtypes.TriggerOID || t.OID == pgtypes.VoidOID || t.OID == pgtypes.UnknownOID {
			if inSQL {
				return invalidRoutine("SQL functions cannot have arguments of type %s", t)
			}
			return pgerr.New(codes.FeatureNotSupported, "PL/pgSQL functions cannot accept type %s", t)
		}
	}
	return nil
}

// checkReplacement refuses the changes that would break what calls a routine.
func (r *runner) checkReplacement(old, f *catalog.Routine) error {
	refuse := func(format string, args ...any) error {
		return invalidRoutine(format, args...).WithHint("Use DROP %s %s first.", strings.ToUpper(routineNoun(old)), r.names().Routine(old))
	}
	those := func(f *catalog.Routine, wanted func(catalog.Parameter) bool) []catalog.Parameter {
		return slices.DeleteFunc(slices.Clone(f.Definition.Parameters), func(p catalog.Parameter) bool { return !wanted(p) })
	}
	sameOutputs := slices.EqualFunc(those(old, catalog.Parameter.IsOutput), those(f, catalog.Parameter.IsOutput), func(a, b catalog.Parameter) bool {
		return a.Name == b.Name && a.Type == b.Type
	})
	switch {
	case old.Kind != f.Kind:
		return pgerr.New(codes.WrongObjectType, "cannot change routine kind").WithDetail(`"%s" is a %s.`, old.Name, routineNoun(old))
	case old.Definition.Returns != f.Definition.Returns || old.ReturnsSet != f.ReturnsSet || f.Definition.Returns == pgtypes.RecordOID && !sameOutputs:
		return refuse("cannot change return type of existing function")
	}
	inputs := those(f, catalog.Parameter.IsInput)
	for i, was := range those(old, catalog.Parameter.IsInput) {
		if was.Name != "" && was.Name != inputs[i].Name {
			return refuse(`cannot change name of input parameter "%s"`, was.Name)
		} else if was.Default != "" && inputs[i].Default == "" {
			return refuse("cannot remove parameter defaults from existing function")
		}
	}
	return nil
}

func routineNoun(f *catalog.Routine) string {
	return map[pgsig.ProcKind]string{pgsig.Function: "function", pgsig.Procedure: "procedure", pgsig.Aggregate: "aggregate"}[f.Kind]
}
