package ddl

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/bind"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
)

func (r *runner) createAggregate(stmt *pg.DefineStmt) error {
	name := rangeVar(parse.Names(stmt.Defnames))
	schema, err := r.creationSchema(name)
	if err != nil {
		return err
	}
	how := &catalog.Aggregation{}
	f := &catalog.Routine{
		Proc:       &pgsig.Proc{Schema: schema, Name: name.Relname, Kind: pgsig.Aggregate, Volatility: pgsig.Immutable},
		Definition: &catalog.Definition{Language: catalog.Internal, Parallel: "u", Cost: 1, Aggregation: how}, Body: "aggregate_dummy",
	}
	parts := map[string]*pg.TypeName{}
	for _, node := range stmt.Definition {
		if err := readAggregateOption(f.Definition, parts, node.GetDefElem()); err != nil {
			return err
		}
	}
	if parts["sfunc"] == nil || parts["stype"] == nil {
		return invalidRoutine("aggregate stype and sfunc must be specified")
	}
	state, err := r.binder().ParameterType(parts["stype"])
	if how.State = state.Listed(); err != nil {
		return err
	}
	if err := r.readAggregateArguments(f, stmt, parts["basetype"]); err != nil {
		return err
	}
	r.cat.Sign(f)
	if err := r.chooseSteps(f, parts["sfunc"].Names, parts["finalfunc"].GetNames()); err != nil {
		return err
	}
	r.cat.Sign(f)
	return r.placeRoutine(f, stmt.Replace)
}

func readAggregateOption(d *catalog.Definition, parts map[string]*pg.TypeName, option *pg.DefElem) error {
	text := option.Arg.GetString_().GetSval() + option.Arg.GetFloat().GetFval() + strings.Join(parse.Names(option.Arg.GetTypeName().GetNames()), ".")
	if number := option.Arg.GetInteger(); number != nil {
		text = strconv.Itoa(int(number.Ival))
	}
	switch name := strings.TrimSuffix(option.Defname, "1"); name {
	case "sfunc", "stype", "finalfunc", "basetype":
		parts[name] = cmp.Or(option.Arg.GetTypeName(), &pg.TypeName{Names: []*pg.Node{pg.MakeStrNode(text)}})
	case "initcond":
		d.Aggregation.Initial = &text
	case "finalfunc_extra":
		d.Aggregation.FinalExtra, _ = pgtypes.ParseBool(cmp.Or(text, "on"))
	case "parallel":
		d.Parallel = strings.ToLower(cmp.Or(text, "u")[:1])
	case "combinefunc", "sortop", "sspace", "finalfunc_modify": // They only open other plans to Postgres.
	default:
		return pgerr.Unsupported("an aggregate with %s", option.Defname)
	}
	return nil
}

func (r *runner) readAggregateArguments(f *catalog.Routine, stmt *pg.DefineStmt, base *pg.TypeName) error {
	var parameters []*pg.Node
	switch {
	case stmt.Oldstyle && base == nil:
		return invalidRoutine("aggregate input type must be specified")
	case stmt.Oldstyle && !strings.EqualFold(parse.Names(base.Names)[0], "any"):
		parameters = []*pg.Node{{Node: &pg.Node_FunctionParameter{FunctionParameter: &pg.FunctionParameter{ArgType: base}}}}
	case stmt.Oldstyle:
	case stmt.Args[1].GetInteger().GetIval() >= 0:
		return pgerr.Unsupported("a user's ordered-set aggregate")
	default:
		parameters = stmt.Args[0].GetList().GetItems()
	}
	return r.readParameters(f, &pg.CreateFunctionStmt{Parameters: parameters})
}

// chooseSteps finds an aggregate's functions, and from them its result. Integers stand in for polymorphic arguments.
func (r *runner) chooseSteps(f *catalog.Routine, step, final []*pg.Node) error {
	d, how := f.Definition, f.Definition.Aggregation
	args := make([]pgtypes.Type, len(d.Parameters))
	for i, p := range d.Parameters {
		if args[i], _ = r.cat.TypeOf(p.Type); !bind.IsPolymorphic(p.Type) {
			continue
		}
		if args[i] = pgtypes.Int4; pgtypes.VariadicElem(pgtypes.Of(p.Type)) != 0 {
			args[i], _ = pgtypes.Int4.Array()
		}
	}
	steps, err := r.binder().Steps(f, args, step, final)
	switch {
	case err != nil:
		return err
	case steps.Step.Proc.InExtension || steps.Final != nil && steps.Final.Proc.InExtension:
		return pgerr.Unsupported("an extension's function as a part of an aggregate")
	case steps.Step.Proc.UserDefined && !r.mayExecute(steps.Step.Proc):
		return r.cat.OfRoutine(steps.Step.Proc).Denied()
	case steps.Final != nil && steps.Final.Proc.UserDefined && !r.mayExecute(steps.Final.Proc):
		return r.cat.OfRoutine(steps.Final.Proc).Denied()
	case how.Initial != nil && !bind.IsPolymorphic(how.State):
		_, err = pgtypes.Parse(r.frame.Env, steps.State, *how.Initial)
	case how.Initial == nil && steps.Step.Proc.Strict && (len(args) == 0 || args[0].Listed() != steps.State.Listed()):
		return invalidRoutine("must not omit initial value when transition function is strict and transition type is not compatible with input type")
	}
	if how.Step, d.Returns = steps.Step.Proc.OID, how.State; steps.Final != nil {
		how.Final, d.Returns = steps.Final.Proc.OID, steps.Final.T.Listed()
		if bind.IsPolymorphic(steps.Final.Proc.Result) && slices.ContainsFunc(f.Args, bind.IsPolymorphic) {
			d.Returns = steps.Final.Proc.Result
		}
	}
	d.Uses = []pgtypes.OID{how.State, how.Step, how.Final}
	return err
}
