package pglogical

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/yoda-proxy/yoda/internal/engine/postgres"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/olap"
)

// Postgres cannot publish a materialized view, nor the updates and deletes of a table without a replica identity, and
// nothing short of its rows tells of those. So such a relation is only copied, with a digest that the source can repeat.

// inspectionPatience is short, since the lock may be queued behind a statement that waits for the very reader.
const inspectionPatience = 20 * time.Millisecond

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

// digestSQL is the same in two snapshots only if they see the same rows. Every REFRESH, a concurrent one too, rewrites
// the view's row of pg_class. A table's row never changes while it keeps its place and its xmin, which age() turns into a number.
func digestSQL(table *postgres.Relation) string {
	if table.Class == postgres.Materialized {
		return fmt.Sprintf("SELECT concat_ws(' ', oid, xmin) AS digest FROM pg_class WHERE oid = %d", table.OID)
	}
	return fmt.Sprintf(`SELECT concat_ws(' ', %s::regclass::oid, count(*), bit_xor(hashtidextended(ctid,
		(tableoid::int8 << 32) | (((SELECT age('3'::xid)::int8) - age(xmin)) & 4294967295)))) AS digest FROM %s`,
		pgtypes.QuoteLiteral(postgres.QuoteName(table.Relation)), fromOf(table))
}

func digestOf(ctx context.Context, conn *postgres.Conn, table *postgres.Relation) (string, error) {
	var row struct{ Digest string }
	err := conn.Get(ctx, &row, digestSQL(table))
	return row.Digest, err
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

// Inspection is one snapshot of the source, in which digests can be read.
type Inspection struct {
	postgres.Moment
	ctx  context.Context
	conn *postgres.Conn
}

// Digest reads that of one of the inspected relations, which takes a scan of a table.
func (in Inspection) Digest(table *postgres.Relation) (string, error) {
	return digestOf(in.ctx, in.conn, table)
}

// Inspect opens a snapshot of some copied relations. Like a copy, it gives way to any statement that waits for it.
func Inspect(ctx context.Context, lookout *Lookout, conn *postgres.Conn, tables []*postgres.Relation, look func(Inspection) error) error {
	ctx, done := context.WithCancel(ctx)
	defer done()
	watched, post := lookout.watch(ctx)
	post.add(conn)
	begin := beginSQL("", inspectionPatience)
	for _, table := range tables {
		begin += lockSQL(table)
	}
	in := Inspection{ctx: watched, conn: conn}
	err := conn.Run(watched, begin)
	if err == nil {
		in.Moment, err = conn.Now(watched)
	}
	if err == nil {
		err = look(in)
	}
	if err != nil {
		err = cmp.Or(context.Cause(watched), err)
	}
	return cmp.Or(err, conn.Run(ctx, "ROLLBACK"))
}
