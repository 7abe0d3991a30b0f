// Package pgfunc is the registry of Postgres functions that are written in Go. The evaluator and both engines
// call the same implementations. Each family lives in a subpackage and registers itself when imported.
package pgfunc

import (
	"context"
	"maps"
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// Call is the context of one call site. Engine threads share it, so implementations must not change it.
type Call struct {
	Ctx context.Context
	Env *pgtypes.Env
	// Session is nil where no connection is at hand. Only functions registered as session functions may use it.
	Session Session
	// Args and Result are the actual types, with polymorphism resolved. Defaults are filled in. A variadic
	// parameter of type "any" arrives spread over further arguments; any other arrives as one array.
	Args   []pgtypes.Type
	Result pgtypes.Type
	// ASCII is set under a collation, such as C, to which no other characters are letters, digits or spaces.
	ASCII bool
}

// Session is what functions may ask of any connection. A family that needs more asserts its own interface.
type Session interface {
	Catalog() *catalog.Catalog
	// SearchPath lists the schemas of the search_path setting, with $user replaced.
	SearchPath() []string
	Setting(name string) (value string, found bool)
	User() string
	Database() string
	// VirtualRows reads a relation of kind catalog.Virtual.
	VirtualRows(ctx context.Context, relation *catalog.Relation) (pgtypes.Rows, error)
}

// Scalar computes one value. A strict function is never called with a NULL. args is valid only during the call.
type Scalar func(call *Call, args []pgtypes.Value) (pgtypes.Value, error)

// Set starts a set-returning function. A row has one value for each OUT parameter, else a single value.
type Set func(call *Call, args []pgtypes.Value) (pgtypes.Rows, error)

// Aggregate starts one group.
type Aggregate func(call *Call) Accumulator

// Accumulator folds a group's rows, NULLs included, after the engine has applied FILTER, DISTINCT and ORDER BY.
// An ordered-set aggregate gets its direct arguments first and its rows in WITHIN GROUP order.
type Accumulator interface {
	Add(args []pgtypes.Value) error
	// Result may be called between Adds, as window frames grow.
	Result() (pgtypes.Value, error)
}

// Caster returns the conversion of non-NULL values from one type to another, to.Mod included, or nil if it
// does not handle that pair.
type Caster func(from, to pgtypes.Type, explicit bool) Scalar

var (
	scalars      = map[string]Scalar{}
	sets         = map[string]Set{}
	aggregates   = map[string]Aggregate{}
	needsSession = map[string]bool{}
	casters      []Caster
)

func register[F any](table map[string]F, signature string, implementation F) {
	if _, taken := table[signature]; taken {
		panic("function registered twice: " + signature)
	}
	table[signature] = implementation
}

// RegisterScalar adds a function under its pgsig signature. An operator is registered as its function.
func RegisterScalar(signature string, f Scalar) { register(scalars, signature, f) }

// RegisterSet adds a set-returning function.
func RegisterSet(signature string, f Set) { register(sets, signature, f) }

// RegisterAggregate adds an aggregate.
func RegisterAggregate(signature string, f Aggregate) { register(aggregates, signature, f) }

// RegisterSessionScalar adds a function that uses Call.Session, and so runs only on the connection's own thread.
func RegisterSessionScalar(signature string, f Scalar) {
	RegisterScalar(signature, f)
	needsSession[signature] = true
}

// RegisterSessionSet is RegisterSessionScalar for a set-returning function.
func RegisterSessionSet(signature string, f Set) {
	RegisterSet(signature, f)
	needsSession[signature] = true
}

// RegisterCaster adds a family of casts between distinct types.
func RegisterCaster(c Caster) { casters = append(casters, c) }

// ScalarFor returns proc's implementation with strictness applied, or nil.
func ScalarFor(proc *pgsig.Proc) Scalar {
	if proc.UserDefined {
		return userScalar(proc)
	}
	f := scalars[proc.Signature]
	if f == nil {
		return nil
	}
	if f = forEveryVersion(proc, f); !proc.Strict {
		return f
	}
	return strict(f)
}

func strict(f Scalar) Scalar {
	return func(call *Call, args []pgtypes.Value) (pgtypes.Value, error) {
		if slices.ContainsFunc(args, pgtypes.Value.IsNull) {
			return pgtypes.Null, nil
		}
		return f(call, args)
	}
}

// SetFor returns proc's implementation with strictness applied, or nil.
func SetFor(proc *pgsig.Proc) Set {
	if proc.UserDefined {
		return userSet(proc)
	}
	f := sets[proc.Signature]
	if f == nil || !proc.Strict {
		return f
	}
	return func(call *Call, args []pgtypes.Value) (pgtypes.Rows, error) {
		if slices.ContainsFunc(args, pgtypes.Value.IsNull) {
			return pgtypes.RowsOf(), nil
		}
		return f(call, args)
	}
}

// AggregateFor returns proc's implementation, or nil.
func AggregateFor(proc *pgsig.Proc) Aggregate {
	if proc.UserDefined {
		return userAggregate(proc)
	}
	return aggregates[proc.Signature]
}

// Implemented reports whether proc is written in Go.
func Implemented(proc *pgsig.Proc) bool {
	return scalars[proc.Signature] != nil || sets[proc.Signature] != nil || aggregates[proc.Signature] != nil
}

// NeedsSession reports whether proc reads or changes the connection's state.
func NeedsSession(proc *pgsig.Proc) bool { return proc.UserDefined || needsSession[proc.Signature] }

// Signatures lists everything that is registered.
func Signatures() []string {
	return slices.Concat(slices.Sorted(maps.Keys(scalars)), slices.Sorted(maps.Keys(sets)), slices.Sorted(maps.Keys(aggregates)))
}
