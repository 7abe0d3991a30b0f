// Package seqfn has the functions that read and move sequences.
package seqfn

import (
	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// Sequences is one connection's view of the sequences' positions.
type Sequences interface {
	NextValue(sequence *catalog.Relation) (int64, error)
	CurrentValue(sequence *catalog.Relation) (int64, error)
	LastValue() (int64, error)
	SetValue(sequence *catalog.Relation, value int64, called bool) error
	// SequenceState returns the last value given out or, if called is false, the next.
	SequenceState(sequence *catalog.Relation) (value int64, called bool)
}

// Session is a pgfunc.Session that has sequences. Sequences may return nil.
type Session interface {
	Sequences() Sequences
}

func init() {
	register("nextval(regclass)", func(s Sequences, sequence *catalog.Relation, _ []pgtypes.Value) (pgtypes.Value, error) {
		return bigint(s.NextValue(sequence))
	})
	register("currval(regclass)", func(s Sequences, sequence *catalog.Relation, _ []pgtypes.Value) (pgtypes.Value, error) {
		return bigint(s.CurrentValue(sequence))
	})
	register("setval(regclass,int8)", func(s Sequences, sequence *catalog.Relation, args []pgtypes.Value) (pgtypes.Value, error) {
		return args[1], s.SetValue(sequence, args[1].Int(), true)
	})
	register("setval(regclass,int8,bool)", func(s Sequences, sequence *catalog.Relation, args []pgtypes.Value) (pgtypes.Value, error) {
		return args[1], s.SetValue(sequence, args[1].Int(), args[2].Bool())
	})
	register("pg_sequence_last_value(regclass)", func(s Sequences, sequence *catalog.Relation, _ []pgtypes.Value) (pgtypes.Value, error) {
		if value, called := s.SequenceState(sequence); called {
			return pgtypes.IntValue(value), nil
		}
		return pgtypes.Null, nil
	})
	pgfunc.RegisterSessionScalar("lastval()", func(call *pgfunc.Call, _ []pgtypes.Value) (pgtypes.Value, error) {
		sequences, err := sequencesOf(call)
		if err != nil {
			return pgtypes.Null, err
		}
		return bigint(sequences.LastValue())
	})
}

func bigint(n int64, err error) (pgtypes.Value, error) { return pgtypes.IntValue(n), err }

func sequencesOf(call *pgfunc.Call) (Sequences, error) {
	if session, has := call.Session.(Session); has {
		if sequences := session.Sequences(); sequences != nil {
			return sequences, nil
		}
	}
	return nil, pgerr.Unsupported("using sequences without a local database")
}

// register adds a function whose first argument names a sequence.
func register(signature string, f func(Sequences, *catalog.Relation, []pgtypes.Value) (pgtypes.Value, error)) {
	pgfunc.RegisterSessionScalar(signature, func(call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
		sequences, err := sequencesOf(call)
		if err != nil {
			return pgtypes.Null, err
		}
		switch relation := call.Session.Catalog().Relation(pgtypes.OID(args[0].Int())); {
		case relation == nil:
			return pgtypes.Null, pgerr.New(codes.Internal, "could not open relation with OID %d", args[0].Int())
		case relation.Kind != catalog.Sequence:
			return pgtypes.Null, pgerr.New(codes.WrongObjectType, `"%s" is not a sequence`, relation.Name)
		default:
			return f(sequences, relation, args)
		}
	})
}
