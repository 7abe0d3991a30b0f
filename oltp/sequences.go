package oltp

import (
	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc/seqfn"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/oltp/sequence"
)

var _ seqfn.Sequences = (*Session)(nil)

// cachedValues are those that a session has taken ahead under CACHE. They lapse when their origin changes.
type cachedValues struct {
	origin     cacheOrigin
	last, left int64
}

type cacheOrigin struct {
	counter *sequence.Counter
	options catalog.SequenceOptions
	passes  int64
}

// counter finds the counter that a function may move.
func (s *Session) counter(function string, relation *catalog.Relation) (*sequence.Counter, error) {
	if err := s.CheckWritable(function, relation); err != nil {
		return nil, err
	}
	counter := s.schema().counters[relation.OID]
	if counter == nil {
		return nil, pgerr.New(codes.UndefinedTable, `relation "%s" does not exist`, relation.Name)
	}
	if s.currentValues == nil {
		s.currentValues, s.cachedValues = map[pgtypes.OID]int64{}, map[pgtypes.OID]*cachedValues{}
	}
	return counter, nil
}

// NextValue is nextval. It needs no lock, and is not undone by a rollback.
func (s *Session) NextValue(relation *catalog.Relation) (int64, error) {
	counter, err := s.counter("nextval()", relation)
	if err != nil {
		return 0, err
	}
	value, err := s.takeValue(counter, relation)
	if err == nil {
		s.currentValues[relation.OID], s.lastSequence = value, relation.OID
	}
	return value, err
}

func (s *Session) takeValue(counter *sequence.Counter, relation *catalog.Relation) (int64, error) {
	origin := cacheOrigin{counter, *relation.Sequence, counter.Passes()}
	if cached := s.cachedValues[relation.OID]; cached != nil && cached.left > 0 && cached.origin == origin {
		cached.last, cached.left = cached.last+origin.options.Increment, cached.left-1
		return cached.last, nil
	}
	delete(s.cachedValues, relation.OID)
	value, further, err := counter.Next(relation)
	if further > 0 {
		s.cachedValues[relation.OID] = &cachedValues{origin, value, further}
	}
	return value, err
}

// SetValue is setval.
func (s *Session) SetValue(relation *catalog.Relation, value int64, called bool) error {
	counter, err := s.counter("setval()", relation)
	if err != nil {
		return err
	}
	if err := counter.Set(relation, value, called); err != nil {
		return err
	}
	if delete(s.cachedValues, relation.OID); called {
		s.currentValues[relation.OID] = value
	}
	return nil
}

// CurrentValue is currval.
func (s *Session) CurrentValue(relation *catalog.Relation) (int64, error) {
	value, defined := s.currentValues[relation.OID]
	if !defined {
		return 0, pgerr.New(codes.ObjectNotInPrerequisiteState, `currval of sequence "%s" is not yet defined in this session`, relation.Name)
	}
	return value, nil
}

// LastValue is lastval.
func (s *Session) LastValue() (int64, error) {
	if s.Catalog().Relation(s.lastSequence) == nil {
		return 0, pgerr.New(codes.ObjectNotInPrerequisiteState, "lastval is not yet defined in this session")
	}
	return s.currentValues[s.lastSequence], nil
}

// SequenceState returns the last value that a sequence gave out or, if called is false, the next.
func (s *Session) SequenceState(relation *catalog.Relation) (value int64, called bool) {
	if counter := s.schema().counters[relation.OID]; counter != nil {
		return counter.State()
	}
	return relation.Sequence.Start, false
}

// DiscardSequences is DISCARD SEQUENCES.
func (s *Session) DiscardSequences() { s.currentValues, s.cachedValues, s.lastSequence = nil, nil, 0 }
