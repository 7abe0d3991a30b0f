package bind

import (
	"reflect"
	"slices"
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
	at := slices.IndexFunc(b.aggregateProcs, func(proc *pgsig.Proc) bool { return proc.OID == call.Proc.OID && proc.Result == call.Proc.Result })
	if at < 0 {
		proc := *call.Proc
		proc.Name = proc.Signature
		at, b.aggregateProcs = len(b.aggregateProcs), append(b.aggregateProcs, &proc)
	}
	return b.aggregateProcs[at], call.Args, call.T
}

// StateOID, which is that of the type internal, is the result of a proc that stands for an aggregate's last state.
const StateOID pgtypes.OID = 2281

// addSharedAggregate adds a user's aggregate as its last state, which those that differ only in their final function then
// share, as in Postgres.
func (b *binder) addSharedAggregate(s *scope, aggregate *plan.Aggregate, location int32) plan.Expr {
	f := b.Catalog.Routine(aggregate.Proc.OID, "")
	steps, err := b.StepsOf(f, typesOf(aggregate.Args))
	if err != nil {
		fail(err)
	}
	at := slices.IndexFunc(b.aggregateProcs, func(proc *pgsig.Proc) bool {
		own, other := f.Definition.Aggregation, b.Catalog.Routine(proc.OID, "").Definition.Aggregation
		return proc.Result == StateOID && slices.Equal(proc.Args, f.Args) &&
			own.Step == other.Step && own.State == other.State && reflect.DeepEqual(own.Initial, other.Initial)
	})
	if at < 0 {
		proc := *aggregate.Proc
		proc.Result = StateOID
		at, b.aggregateProcs = len(b.aggregateProcs), append(b.aggregateProcs, &proc)
	}
	aggregate.Proc = b.aggregateProcs[at]
	state := b.addAggregate(s, aggregate, steps.State, location)
	if steps.Final == nil {
		return state
	}
	return rewrite(steps.Final, func(e plan.Expr) plan.Expr {
		if param, is := e.(*plan.Param); is && param.Index == 0 {
			return state
		} else if is {
			return &plan.Const{T: param.T}
		}
		return nil
	})
}

// Steps are an aggregate's functions, bound for the types of one call. Their parameters are the state and then its arguments.
type Steps struct {
	State pgtypes.Type
	// Final may be nil.
	Step, Final *plan.Call
}

// StepsOf binds those of an aggregate of the catalog.
func (c Context) StepsOf(f *catalog.Routine, args []pgtypes.Type) (Steps, error) {
	nameOf := func(oid pgtypes.OID) []*pg.Node {
		proc := pgsig.ByOID(oid)
		if own := c.Catalog.Routine(oid, ""); own != nil {
			proc = own.Proc
		}
		if proc == nil {
			return nil
		}
		return []*pg.Node{pg.MakeStrNode(proc.Schema), pg.MakeStrNode(proc.Name)}
	}
	return c.Steps(f, args, nameOf(f.Definition.Aggregation.Step), nameOf(f.Definition.Aggregation.Final))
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
