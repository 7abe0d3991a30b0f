package routine

import (
	"slices"
	"strings"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/bind"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
)

// folder is a user's aggregate, compiled for the types of one call.
type folder struct {
	bind.Steps
	catalog     *catalog.Catalog
	step, final eval.Program
	initial     pgtypes.Value
}

func (m *Machine) folder(proc *pgsig.Proc, call *pgfunc.Call) (*folder, error) {
	f, err := m.find(proc.OID, strings.TrimPrefix(proc.Signature, proc.Schema+"."))
	if err != nil {
		return nil, err
	}
	key, c, how := keyOf(f, call.Args), m.host.Catalog(), f.Definition.Aggregation
	if known := m.folders[key]; known != nil && known.catalog == c {
		return known, nil
	}
	fresh := &folder{catalog: c}
	if fresh.Steps, err = m.host.Binder().StepsOf(f, call.Args); err == nil {
		fresh.step, err = eval.Compile(fresh.Step, nil)
	}
	if err == nil && fresh.Final != nil {
		fresh.final, err = eval.Compile(fresh.Final, nil)
	}
	if err == nil && how.Initial != nil {
		fresh.initial, err = pgtypes.Parse(call.Env, fresh.State, *how.Initial)
	}
	if err != nil {
		return nil, err
	}
	if m.folders == nil || len(m.folders) >= maxKept {
		m.folders = map[instanceKey]*folder{}
	}
	m.folders[key] = fresh
	return fresh, nil
}

// Aggregate starts one group of a user's aggregate.
func (m *Machine) Aggregate(proc *pgsig.Proc, call *pgfunc.Call) (pgfunc.Accumulator, error) {
	f, err := m.folder(proc, call)
	if err != nil {
		return nil, err
	}
	params := make([]pgtypes.Value, 1+len(call.Args))
	params[0] = f.initial
	return &group{f, eval.Frame{Ctx: call.Ctx, Env: call.Env, Session: call.Session, Params: params}, !f.initial.IsNull(), proc.Result != bind.StateOID}, nil
}

// group has its state as the frame's first parameter.
type group struct {
	*folder
	frame   eval.Frame
	started bool
	// finishes is false if the query wants the state itself.
	finishes bool
}

func (g *group) Add(args []pgtypes.Value) (err error) {
	state := &g.frame.Params[0]
	switch strict := g.Step.Proc.Strict; {
	case strict && slices.ContainsFunc(args, pgtypes.Value.IsNull):
	case strict && !g.started:
		*state, g.started = args[0], true
	default:
		copy(g.frame.Params[1:], args)
		*state, err = g.step(&g.frame, nil)
	}
	return err
}

func (g *group) Result() (pgtypes.Value, error) {
	if g.final == nil || !g.finishes {
		return g.frame.Params[0], nil
	}
	clear(g.frame.Params[1:])
	return g.final(&g.frame, nil)
}
