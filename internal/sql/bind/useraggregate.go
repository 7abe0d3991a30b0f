package bind

import (
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// userAggregate is passArguments for an aggregate of the catalog. Its proc has a name that no rule for a built-in one matches.
func (b *binder) userAggregate(node *pg.FuncCall, chosen candidate, written []plan.Expr) (*pgsig.Proc, []plan.Expr, pgtypes.Type) {
	call := b.routineCall(writtenCall{name: chosen.proc.Name, args: written, location: node.Location}, chosen, nil)
	proc := *call.Proc
	proc.Name = proc.Signature
	return &proc, call.Args, call.T
}

// Steps are an aggregate's functions, bound for the types of one call. Their parameters are the state and then its arguments.
type Steps struct {
	State pgtypes.Type
	// Final may be nil.
	Step, Final *plan.Call
}

// Steps binds those of an aggregate, which it finds by these names.
func (c Context) Steps(f *catalog.Routine, args []pgtypes.Type, step, final []*pg.Node) (steps Steps, err error) {
	err = run(func() {
		b, how := c.newBinder(), f.Definition.Aggregation
		state, known := b.Catalog.TypeOf(how.State)
		if IsPolymorphic(how.State) {
			generic, _ := matchArguments(f.Args, args)
			state, known = generic.actual(how.State)
		}
		if !known {
			failAt(-1, codes.InvalidFunctionDefinition, "cannot determine transition data type")
		}
		params := []plan.Expr{&plan.Param{T: state}}
		for i, t := range args {
			params = append(params, &plan.Param{Index: i + 1, T: t})
		}
		if steps = (Steps{State: state, Step: b.supportCall(step, params)}); steps.Step.T.Listed() != state.Listed() {
			failAt(-1, codes.DatatypeMismatch, "return type of transition function %s is not %s", steps.Step.Proc.Name, state)
		}
		if !how.FinalExtra {
			params = params[:1]
		}
		if final != nil {
			steps.Final = b.supportCall(final, params)
		}
	})
	return steps, err
}

func (b *binder) supportCall(name []*pg.Node, params []plan.Expr) *plan.Call {
	b.Variables = &Variables{Params: map[*pg.ParamRef]Variable{}}
	var args []*pg.Node
	for i, param := range params {
		args = append(args, pg.MakeParamRefNode(int32(i+1), -1))
		b.Variables.Params[args[i].GetParamRef()] = Variable{Value: param}
	}
	call, is := b.expr(&scope{level: &level{}, clause: &useClauses[Argument]}, pg.MakeFuncCallNode(name, args, -1)).(*plan.Call)
	if !is {
		unsupported(-1, "%s as a part of an aggregate", strings.Join(parse.Names(name), "."))
	}
	return call
}
