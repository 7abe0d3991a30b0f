package settings

import (
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
)

// Mode is a transaction's characteristics.
type Mode struct {
	Isolation  string
	ReadOnly   bool
	deferrable bool
}

// HoldsSnapshot reports whether all statements of the transaction read the same state.
func (m Mode) HoldsSnapshot() bool {
	return m.Isolation == "repeatable read" || m.Isolation == "serializable"
}

func (m Mode) held(name string) (value string, isMode bool) {
	switch name {
	case "transaction_isolation":
		return m.Isolation, true
	case "transaction_read_only":
		return onOff(m.ReadOnly), true
	case "transaction_deferrable":
		return onOff(m.deferrable), true
	}
	return "", false
}

// Mode returns the present transaction's characteristics.
func (s *Settings) Mode() Mode { return s.mode }

// NoteQuery says that the transaction has run a query, after which its mode can only be made read-only.
func (s *Settings) NoteQuery() { s.started = true }

func (s *Settings) changeMode(name, value string) error {
	mode, refusal := s.mode, ""
	switch name {
	case "transaction_isolation":
		if mode.Isolation = value; mode != s.mode && s.started {
			refusal = "SET TRANSACTION ISOLATION LEVEL must be called before any query"
		} else if mode != s.mode && s.inSavepoint {
			refusal = "SET TRANSACTION ISOLATION LEVEL must not be called in a subtransaction"
		}
	case "transaction_read_only":
		if mode.ReadOnly = value == "on"; s.mode.ReadOnly && !mode.ReadOnly && s.inSavepoint {
			refusal = "cannot set transaction read-write mode inside a read-only transaction"
		} else if s.mode.ReadOnly && !mode.ReadOnly && s.started {
			refusal = "transaction read-write mode must be set before any query"
		}
	default:
		if mode.deferrable = value == "on"; s.inSavepoint {
			refusal = "SET TRANSACTION [NOT] DEFERRABLE cannot be called within a subtransaction"
		} else if s.started {
			refusal = "SET TRANSACTION [NOT] DEFERRABLE must be called before any query"
		}
	}
	if refusal != "" {
		return pgerr.New(codes.ActiveSQLTransaction, "%s", refusal)
	}
	s.mode = mode
	return nil
}

// Mark is a state to roll back to.
type Mark struct{ state }

// Begin starts a transaction in the default mode. It ends with Commit, or with Restore of the mark.
func (s *Settings) Begin() Mark { return s.Chain(s.current.defaultMode) }

// Chain is Begin in the mode of an earlier transaction.
func (s *Settings) Chain(mode Mode) Mark {
	s.mode, s.started, s.inSavepoint = mode, false, false
	return Mark{s.state}
}

// Commit keeps the transaction's changes, but for the local ones.
func (s *Settings) Commit() { s.current = s.lasting }

// Savepoint starts a subtransaction. It ends with Release or Restore of the mark.
func (s *Settings) Savepoint() Mark {
	mark := Mark{s.state}
	s.inSavepoint = true
	return mark
}

// Release keeps a subtransaction's changes, but for those to the mode.
func (s *Settings) Release(mark Mark) { s.mode, s.inSavepoint = mark.mode, mark.inSavepoint }

// Restore undoes all changes since the mark.
func (s *Settings) Restore(mark Mark) { s.state = mark.state }

// Override applies a routine's SET clauses, each as name=value. restore takes back those that it has not SET for good meanwhile.
func (s *Settings) Override(clauses []string) (restore func(), err error) {
	before := s.state
	var changed []*parameter
	for _, clause := range clauses {
		name, value, _ := strings.Cut(clause, "=")
		if err := s.Set(name, value, true); err != nil {
			s.current = before.current
			return nil, err
		}
		changed = append(changed, s.find(name))
	}
	inside := s.current
	return func() {
		if s.current == inside {
			s.current = before.current
			return
		}
		for _, p := range changed {
			if s.lasting.held(p) == before.lasting.held(p) {
				_ = s.assign(p, before.current.held(p), true) // It was valid before.
			}
		}
	}, nil
}
