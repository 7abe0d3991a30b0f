package write

import (
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/pg/spool"
)

// maxBatchKeys bounds the events that are handled together.
const maxBatchKeys = 100_000

// eventKind is the reason why a key needs attention later.
type eventKind int64

// The first three are checks. They test the state of the tables, so repeating one does no harm.
const (
	duplicateKey eventKind = iota
	missingParent
	removedParent
	parentDeleted
	parentUpdated
)

// batch holds events of one kind and constraint.
type batch struct {
	constraint pgtypes.OID
	kind       eventKind
	keys       [][]pgtypes.Value
}

func enqueue(queue *spool.Spool, constraint pgtypes.OID, kind eventKind, key []pgtypes.Value) error {
	return queue.Add(append([]pgtypes.Value{pgtypes.IntValue(int64(constraint)), pgtypes.IntValue(int64(kind))}, key...)...)
}

// postpone queues a check for the end of the statement or, if its constraint is deferred, of the transaction.
func (r *run) postpone(constraint *catalog.Constraint, kind eventKind, key []pgtypes.Value) error {
	if r.tx.isDeferred(constraint) {
		return enqueue(&r.tx.deferred, constraint.OID, kind, key)
	}
	return enqueue(&r.checks, constraint.OID, kind, key)
}

// drain handles a queue's events up to a position. wanted, if not nil, selects among them.
func drain(reader *spool.Reader, end int64, wanted func(constraint pgtypes.OID, position int64) bool, handle func(*batch) error) error {
	for reader.Position() < end {
		var batches []*batch
		for size := 0; size < maxBatchKeys && reader.Position() < end; {
			position := reader.Position()
			event, err := reader.Next()
			if err != nil {
				return err
			}
			constraint, kind := pgtypes.OID(event[0].Int()), eventKind(event[1].Int())
			if wanted != nil && !wanted(constraint, position) {
				continue
			}
			at := slices.IndexFunc(batches, func(b *batch) bool { return b.constraint == constraint && b.kind == kind })
			if at < 0 {
				at, batches = len(batches), append(batches, &batch{constraint: constraint, kind: kind})
			}
			batches[at].keys = append(batches[at].keys, slices.Clone(event[2:]))
			size++
		}
		for _, b := range batches {
			if err := handle(b); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *run) recheck(b *batch) error {
	rules := r.rules
	if rules.uniqueKeys[b.constraint] == nil && rules.foreignKeys[b.constraint] == nil {
		// The schema has changed since the check was deferred.
		owner := rules.ownerOf(b.constraint)
		if owner == nil {
			return nil
		}
		rules.table(owner.OID)
	}
	if b.kind == duplicateKey {
		return rules.uniqueKeys[b.constraint].recheck(r, b.keys)
	}
	return rules.foreignKeys[b.constraint].recheck(r, b.kind, b.keys)
}

// ownerOf returns the table that has a constraint, or nil.
func (r *Rules) ownerOf(constraint pgtypes.OID) *catalog.Relation {
	for _, relation := range r.binder.Catalog.Relations() {
		if slices.ContainsFunc(relation.Constraints, func(c *catalog.Constraint) bool { return c.OID == constraint }) {
			return relation
		}
	}
	return nil
}
