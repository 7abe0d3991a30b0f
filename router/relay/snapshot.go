package relay

import (
	"slices"

	"github.com/yoda-proxy/yoda/internal/engine/postgres"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/router"
	"github.com/yoda-proxy/yoda/temporal"
)

// mayReadSnapshot reports whether the mirror may answer a read in the transaction's snapshot. A serializable
// transaction's reads must be known to the upstream, which finds its conflicts by them.
func (g *reading) mayReadSnapshot() bool {
	polled := func(table *catalog.Relation) bool { return g.polled(table) != nil }
	return g.state.row[stateIsolation] == "repeatable read" && g.Capture != nil &&
		!g.binding.profile.History && !slices.ContainsFunc(g.binding.stored, polled)
}

// readsSnapshot reports whether an admitted read needs the tables as its transaction's snapshot sees them.
func (g *reading) readsSnapshot() bool {
	return g.state.holdsSnapshot() && len(g.binding.stored) > 0 && g.mayReadSnapshot()
}

// place says which state of the mirror an admitted read is to see.
func (g *reading) place(q *router.Query) (err error) {
	b := g.binding
	q.Position = router.Position{Tables: b.stored, LSN: g.state.position(), Fingerprints: b.fingerprints(), Repeatable: g.readsSnapshot()}
	if q.Position.Snapshot, err = postgres.ParseSnapshot(g.state.row[stateSnapshot]); err != nil {
		return &doubt{reason: "the upstream does not tell its snapshot", lasting: true}
	}
	if !g.state.holdsSnapshot() || b.aboutProxy {
		return nil
	}
	pin, lsn := g.pinOfTransaction()
	if q.Position.Repeatable {
		q.Position.LSN = lsn
	}
	// With history the snapshot's state can be found again, so an idle transaction need hold nothing.
	if !q.Position.Repeatable || g.Mirror.Mode() != temporal.Temporal {
		q.Pin = pin
	}
	return nil
}

// readsCopy reports whether the read has a relation of which the mirror has only a copy.
func (g *reading) readsCopy() bool { return slices.ContainsFunc(g.binding.stored, g.isCopied) }

func (r *Relay) isCopied(table *catalog.Relation) bool {
	if r.Mirror == nil {
		return false
	}
	t := r.Mirror.Table(table.OID)
	return t != nil && t.IsCopied()
}
