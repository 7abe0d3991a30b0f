// Package seqfn has the functions that read and move sequences.
package seqfn

import (
	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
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

// Guard is a Session whose role may lack privileges.
type Guard interface {
	// CheckSequence fails unless the role has one of some privileges.
	CheckSequence(sequence *catalog.Relation, anyOf catalog.Privileges) error
}

// NextIdentity is nextval for an identity column, which takes no privilege. SQL cannot name it.
var NextIdentity = &pgsig.Proc{Name: "nextval", Signature: "next_identity", Kind: pgsig.Function, Volatility: pgsig.Volatile, Strict: true}

func next(s Sequences, sequence *catalog.Relation, _ []pgtypes.Value) (pgtypes.Value, error) {
	return bigint(s.NextValue(sequence))
}

func init() {
	register(NextIdentity.Signature, 0, next)
	register("nextval(regclass)", catalog.MayUse|catalog.MayUpdate, next)
	register("currval(regclass)", catalog.MayUse|catalog.MaySelect, func(s Sequences, sequence *catalog.Relation, _ []pgtypes.Value) (pgtypes.Value, error) {
		return bigint(s.CurrentValue(sequence))
	})
	register("setval(regclass,int8)", catalog.MayUpdate, func(s Sequences, sequence *catalog.Relation, args []pgtypes.Value) (pgtypes.Value, error) {
		return args[1], s.SetValue(sequence, args[1].Int(), true)
	})
	register("setval(regclass,int8,bool)", catalog.MayUpdate, func(s Sequences, sequence *catalog.Relation, args []pgtypes.Value) (pgtypes.Value, error) {
		return args[1], s.SetValue(sequence, args[1].Int(), args[2].Bool())
	})
	register("pg_sequence_last_value(regclass)", catalog.MayUse|catalog.MaySelect, func(s Sequences, sequence *catalog.Relation, _ []pgtypes.Value) (pgtypes.Value, error) {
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

// register adds a function whose first argument names a sequence. It takes one of some privileges, if any are given.
func register(signature string, anyOf catalog.Privileges, f func(Sequences, *catalog.Relation, []pgtypes.Value) (pgtypes.Value, error)) {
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
			if guard, guards := call.Session.(Guard); guards && anyOf != 0 {
				if err := guard.CheckSequence(relation, anyOf); err != nil {
					return pgtypes.Null, err
				}
			}
			return f(sequences, relation, args)
		}
	})
}
