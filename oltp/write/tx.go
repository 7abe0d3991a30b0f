package write

import (
	"maps"
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/engine/sqlite"
	"github.com/yoda-proxy/yoda/internal/engine/sqlite/litequery"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/pg/spool"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
)

// Tx is the state that a transaction's writes share: the checks that wait for its end. The zero Tx has none.
type Tx struct {
	conn   *sqlite.Conn
	runner *litequery.Runner
	rules  *Rules
	peers  Peers

	// replica is session_replication_role.
	replica bool

	deferred, deferredTriggers spool.Spool
	timing
	journal journal

	// running is the innermost statement, and recorder the rehearsal that is going on. Either may be nil.
	running  *run
	recorder *rehearsal
	clock    int64
	stamps   []stamp
}

// timing says when constraints are checked. Its maps are replaced, never changed, so that a Mark can share them.
type timing struct {
	// all, if not nil, is the mode of the deferrable constraints that named does not list. True is deferred.
	all   *bool
	named map[pgtypes.OID]bool
	// passed has, for a constraint, the position in the queue before which its checks are done.
	passed  map[pgtypes.OID]int64
	pending []pendingCheck
}

// pendingCheck says that Postgres would have queued a deferred foreign key's check for a table, which it does even if that would pass now.
type pendingCheck struct{ constraint, table pgtypes.OID }

func (tx *Tx) notePending(constraint *catalog.Constraint, table pgtypes.OID) {
	if check := (pendingCheck{constraint.OID, table}); tx.isDeferred(constraint) && !slices.Contains(tx.pending, check) {
		tx.pending = append(slices.Clip(tx.pending), check)
	}
}

// HasPendingChecks reports whether a table has any.
func (tx *Tx) HasPendingChecks(table pgtypes.OID) bool {
	return slices.ContainsFunc(tx.pending, func(check pendingCheck) bool { return check.table == table })
}

// Mark is the state of a Tx at a savepoint.
type Mark struct {
	timing
	checks, triggers, rehearsed int64
	journal                     journalMark
}

// Use gives the transaction its connection and the rules of its current catalog.
func (tx *Tx) Use(conn *sqlite.Conn, runner *litequery.Runner, rules *Rules, peers Peers, replica bool) {
	tx.conn, tx.runner, tx.rules, tx.peers, tx.replica = conn, runner, rules, peers, replica
}

// Mark notes the present state.
func (tx *Tx) Mark() Mark {
	mark := Mark{timing: tx.timing, checks: tx.deferred.End(), triggers: tx.deferredTriggers.End(), journal: tx.journal.journalMark}
	if tx.recorder != nil {
		mark.rehearsed = tx.recorder.log.End()
	}
	return mark
}

// Restore goes back to a mark.
func (tx *Tx) Restore(mark Mark) {
	tx.timing = mark.timing
	tx.journal.restore(mark.journal)
	tx.deferred.Truncate(mark.checks)
	tx.deferredTriggers.Truncate(mark.triggers)
	if tx.recorder != nil {
		tx.recorder.log.Truncate(mark.rehearsed)
	}
}

// Reset readies tx for the next transaction.
func (tx *Tx) Reset() {
	tx.deferred.Close()
	tx.deferredTriggers.Close()
	*tx = Tx{stamps: tx.stamps[:0]}
}

func (tx *Tx) isDeferred(constraint *catalog.Constraint) bool {
	if deferred, named := tx.named[constraint.OID]; named || !constraint.Deferrable {
		return deferred
	}
	if tx.all != nil {
		return *tx.all
	}
	return constraint.InitiallyDeferred
}

// SetConstraints is SET CONSTRAINTS for deferrable constraints, or for all of them if the list is nil.
func (tx *Tx) SetConstraints(frame *eval.Frame, constraints []pgtypes.OID, deferred bool) error {
	if constraints == nil {
		tx.all, tx.named = &deferred, nil
	} else {
		tx.named = cloneMap(tx.named)
		for _, constraint := range constraints {
			tx.named[constraint] = deferred
		}
	}
	if deferred {
		return nil
	}
	named := func(constraint pgtypes.OID) bool {
		return constraints == nil || slices.Contains(constraints, constraint)
	}
	tx.pending = slices.DeleteFunc(slices.Clone(tx.pending), func(check pendingCheck) bool { return named(check.constraint) })
	return tx.settleDeferred(frame, named)
}

// CheckDeferred runs the checks and triggers that have waited for the commit.
func (tx *Tx) CheckDeferred(frame *eval.Frame) error {
	defer func() { tx.pending = nil }()
	return tx.settleDeferred(frame, func(pgtypes.OID) bool { return true })
}

// Settle comes before a schema change, which could make the keys of waiting checks meaningless. It disposes of the
// checks that pass already, and returns the tables that the others involve. Those must stay as they are.
func (tx *Tx) Settle(frame *eval.Frame) (busy []pgtypes.OID, err error) {
	waiting := map[pgtypes.OID]bool{}
	if err := tx.check(frame, func(constraint pgtypes.OID) bool { waiting[constraint] = true; return false }); err != nil {
		return nil, err
	}
	for constraint := range waiting {
		switch err := tx.check(frame, func(c pgtypes.OID) bool { return c == constraint }); {
		case pgerr.Is(err, codes.UniqueViolation):
			busy = append(busy, tx.rules.uniqueKeys[constraint].table.OID)
		case pgerr.Is(err, codes.ForeignKeyViolation):
			fk := tx.rules.foreignKeys[constraint]
			busy = append(busy, fk.child.OID, fk.parent.OID)
		case err != nil:
			return nil, err
		}
	}
	err = tx.eachDeferred(func(q queued) error {
		if !slices.Contains(busy, q.table.OID) {
			busy = append(busy, q.table.OID)
		}
		return nil
	})
	return busy, err
}

func (tx *Tx) check(frame *eval.Frame, wanted func(constraint pgtypes.OID) bool) error {
	if tx.deferred.End() == 0 {
		return nil
	}
	return tx.checkUpTo(frame, tx.deferred.Read(), tx.deferred.End(), wanted)
}

func (tx *Tx) checkUpTo(frame *eval.Frame, checks *spool.Reader, end int64, wanted func(constraint pgtypes.OID) bool) error {
	r, passed := &run{tx: tx, rules: tx.rules, frame: frame}, cloneMap(tx.passed)
	due := func(constraint pgtypes.OID, position int64) bool {
		return position >= tx.passed[constraint] && wanted(constraint)
	}
	err := drain(checks, end, due, func(b *batch) error {
		passed[b.constraint] = end
		return r.recheck(b)
	})
	if err == nil {
		tx.passed = passed
	}
	return err
}

// cloneMap is maps.Clone, but never nil.
func cloneMap[V any](m map[pgtypes.OID]V) map[pgtypes.OID]V {
	clone := make(map[pgtypes.OID]V, len(m))
	maps.Copy(clone, m)
	return clone
}
