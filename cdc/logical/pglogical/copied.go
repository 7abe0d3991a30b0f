package pglogical

import (
	"context"
	"fmt"
	"slices"

	"github.com/yoda-proxy/yoda/internal/engine/postgres"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/olap"
)

// Postgres cannot publish a materialized view, nor the updates and deletes of a table without a replica identity, and
// nothing short of its rows tells of those. So such a relation is only copied, with a digest that the source can repeat.

// copyKind says why the table could be mirrored only as a copy, or is empty.
func (p *Plan) copyKind() olap.CopyKind {
	unfit := func(leaf *postgres.Relation) bool { return leaf.Class == postgres.Foreign || leaf.Unlogged }
	keyless := func(leaf *postgres.Relation) bool {
		return leaf.ReplicaIdentity != identityFull && identityIndexOf(leaf.Relation) == nil
	}
	switch {
	case p.table.Class == postgres.Materialized:
		return olap.Materialized
	case slices.ContainsFunc(p.leaves, keyless) && !slices.ContainsFunc(p.leaves, unfit):
		return olap.Keyless
	}
	return ""
}

// planCopy completes the plan of a relation that is only copied. Its shape changes whenever the copy must, but for writes.
func (p *Plan) planCopy(kind olap.CopyKind) {
	if p.table.Unpopulated {
		p.Reason = "it is a materialized view that has not been populated"
		return
	}
	routes := map[pgtypes.OID]string{}
	for _, leaf := range p.leaves {
		if routes[leaf.OID] = leaf.Attachment; kind == olap.Materialized {
			routes[leaf.OID] = leaf.Version
		}
	}
	p.shape = p.newShape(&postgres.Publication{}, routes)
	p.shape.Root = p.table.String()
	p.Copied, p.Fingerprint, p.Shape = kind, p.table.Fingerprint, p.shape.String()
}

// lockView takes the lock that LOCK will not give on a materialized view. That comes after the snapshot, so a REFRESH
// may have got between them, whose rows every snapshot sees.
func lockView(ctx context.Context, conn *postgres.Conn, view *postgres.Relation) error {
	name := postgres.QuoteName(view.Relation)
	var now struct{ Same bool }
	err := conn.Get(ctx, &now, fmt.Sprintf("SELECT pg_relation_filenode(%s::regclass) = %d AS same, EXISTS (SELECT FROM %s WHERE false)",
		pgtypes.QuoteLiteral(name), view.FileNode, name))
	if err == nil && !now.Same {
		return ErrChanged
	}
	return err
}
