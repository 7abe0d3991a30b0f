package pgfunc

import (
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// RoutineCaller is a Session that runs the functions and procedures of its catalog. It applies their strictness.
type RoutineCaller interface {
	CallRoutine(proc *pgsig.Proc, call *Call, args []pgtypes.Value) (pgtypes.Value, error)
	// CallRoutineForRows takes rows apart into their fields. A routine that returns no set makes one row.
	CallRoutineForRows(proc *pgsig.Proc, call *Call, args []pgtypes.Value) (pgtypes.Rows, error)
	StartAggregate(proc *pgsig.Proc, call *Call) (Accumulator, error)
}

func userScalar(proc *pgsig.Proc) Scalar {
	return func(call *Call, args []pgtypes.Value) (pgtypes.Value, error) {
		if caller, can := call.Session.(RoutineCaller); can {
			return caller.CallRoutine(proc, call, args)
		}
		return pgtypes.Null, pgerr.Unsupported("calling %s in this place", proc.Name)
	}
}

func userSet(proc *pgsig.Proc) Set {
	return func(call *Call, args []pgtypes.Value) (pgtypes.Rows, error) {
		if caller, can := call.Session.(RoutineCaller); can {
			return caller.CallRoutineForRows(proc, call, args)
		}
		return nil, pgerr.Unsupported("calling %s in this place", proc.Name)
	}
}

func userAggregate(proc *pgsig.Proc) Aggregate {
	return func(call *Call) Accumulator {
		caller, can := call.Session.(RoutineCaller)
		if !can {
			return unstarted{pgerr.Unsupported("calling %s in this place", proc.Name)}
		}
		accumulator, err := caller.StartAggregate(proc, call)
		if err != nil {
			return unstarted{err}
		}
		return accumulator
	}
}

// unstarted is a group that fails as soon as it is used.
type unstarted struct{ err error }

func (u unstarted) Add([]pgtypes.Value) error      { return u.err }
func (u unstarted) Result() (pgtypes.Value, error) { return pgtypes.Null, u.err }
