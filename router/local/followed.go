package local

import (
	"context"
	"slices"
	"time"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/olap"
	"github.com/yoda-proxy/yoda/oltp"
)

// followPatience is how long a statement waits for a local writer, so that the catalog can take a source's change.
const followPatience = 2 * time.Second

// following is the last state in which the catalog was known to have the mirror's followed tables.
type following struct {
	catalog *catalog.Catalog
	tables  []*catalog.Relation
	clashes error
}

// FollowTables brings the catalog's followed tables in line with the mirror's. It is cheap if they are.
// It fails with 42P07 for as long as a local table has the name of one.
func (r *Router) FollowTables(ctx context.Context) error {
	now := following{catalog: r.options.Store.Catalog()}
	for _, t := range r.options.Mirror.Tables() {
		if t.Relation.Followed && t.State != olap.Dropped {
			now.tables = append(now.tables, t.Relation)
		}
	}
	if last := r.following.Load(); last != nil && last.catalog == now.catalog && slices.Equal(last.tables, now.tables) {
		return last.clashes
	}
	now.clashes = r.options.Store.Follow(ctx, now.tables)
	if now.clashes == nil || pgerr.Is(now.clashes, codes.DuplicateRelation) {
		r.following.Store(&now)
	}
	return now.clashes
}

func (s *session) followTables(ctx context.Context) error {
	if s.store.Pinned() {
		return nil // It keeps its catalog, and may hold the lock that is needed.
	}
	ctx, cancel := context.WithTimeoutCause(ctx, followPatience,
		pgerr.New(codes.LockNotAvailable, "the source's schema change cannot be followed until a local transaction that has written ends"))
	defer cancel()
	return s.router.FollowTables(ctx)
}

// checkTables has a statement bound again if catching up has shown that a source, or another program, changed one of its tables.
func (s *session) checkTables(ctx context.Context, b *binding) error {
	mirror, bound := s.router.options.Mirror, b.meaning.Names.Catalog
	if slices.ContainsFunc(b.profile.Tables, func(table *catalog.Relation) bool {
		t := mirror.Table(table.OID)
		return table.Followed && (t == nil || t.Relation != table || t.State == olap.Dropped)
	}) {
		_ = s.followTables(ctx) // If the catalog stays behind, the mirror says which table it cannot read.
	}
	for _, table := range b.profile.Tables {
		if s.store.Catalog().Relation(table.OID) != bound.Relation(table.OID) {
			return oltp.ErrCatalogChanged
		}
	}
	return nil
}
