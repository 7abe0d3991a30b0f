package oltp

import (
	"context"
	"slices"
	"time"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/engine/sqlite"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/bind"
	"github.com/yoda-proxy/yoda/internal/sql/depend"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/oltp/ddl"
)

// cleanupTimeout is how long a closing session waits for the write lock. What it leaves, the next Open drops.
const cleanupTimeout = 30 * time.Second

var errOtherTemp = pgerr.New(codes.FeatureNotSupported, "cannot access temporary tables of other sessions")

// temporary is a session's own schema. As in Postgres it is in the shared catalog. Its tables are in the
// same file as all others, but are not captured.
type temporary struct {
	// schema is empty until the first temporary object, and may have been rolled back since.
	schema string
	// view is base as the session sees it.
	base, view *catalog.Catalog
}

func (t *temporary) viewOf(base *catalog.Catalog) *catalog.Catalog {
	if t.schema == "" || base.Schema(t.schema) == nil {
		return base
	}
	if t.base != base {
		t.base, t.view = base, base.WithTemp(t.schema)
	}
	return t.view
}

// adopt takes the catalog that a schema change has made, and returns it as others will see it.
func (t *temporary) adopt(view *catalog.Catalog) (base *catalog.Catalog) {
	*t = temporary{schema: view.Temp, base: view.WithTemp(""), view: view}
	return t.base
}

func (s *Session) temporaryRelations() []*catalog.Relation {
	if s.temporary.schema == "" {
		return nil
	}
	return slices.DeleteFunc(s.Catalog().Relations(), func(r *catalog.Relation) bool { return r.Schema != s.temporary.schema })
}

// applyOnCommit carries out the ON COMMIT clauses. Only a transaction that has written can have work for them.
func (s *Session) applyOnCommit(ctx context.Context) error {
	var expired []depend.Object
	for _, table := range s.temporaryRelations() {
		switch table.OnCommit {
		case catalog.OnCommitDrop:
			expired = append(expired, depend.Relation(table.OID))
		case catalog.OnCommitDeleteRows:
			if err := s.tx.conn.Run(ctx, "DELETE FROM "+sqlite.Quote(table.StoredAs)); err != nil {
				return err
			}
		}
	}
	return s.dropExpired(ctx, expired)
}

// DiscardTemporary is DISCARD TEMP.
func (s *Session) DiscardTemporary(ctx context.Context) error {
	var expired []depend.Object
	for _, relation := range s.temporaryRelations() {
		expired = append(expired, depend.Relation(relation.OID))
	}
	for _, f := range s.Catalog().AllRoutines() {
		if f.Schema == s.temporary.schema {
			expired = append(expired, depend.Routine(f.OID))
		}
	}
	return s.dropExpired(ctx, expired)
}

// Close ends the session. It rolls back, and drops the temporary objects.
func (s *Session) Close() error {
	s.Rollback()
	if s.temporary.schema == "" {
		return nil
	}
	s.settings = Settings{LockTimeout: cleanupTimeout}
	return s.dropSchemas(context.Background(), func(name string) bool { return name == s.temporary.schema })
}

func (s *Session) dropSchemas(ctx context.Context, wanted func(name string) bool) error {
	defer s.Rollback()
	var expired []depend.Object
	for _, schema := range s.Catalog().Schemas() {
		if wanted(schema.Name) {
			expired = append(expired, depend.Schema(schema.OID))
		}
	}
	if err := s.dropExpired(ctx, expired); err != nil {
		return err
	}
	return s.Commit(&eval.Frame{Ctx: ctx, Env: pgtypes.Canonical})
}

func (s *Session) dropExpired(ctx context.Context, objects []depend.Object) error {
	if objects == nil {
		return nil
	}
	s.use()
	defer s.leave()
	if err := s.pin(ctx); err != nil {
		return err
	}
	return s.change(func() error {
		frame, binder := &eval.Frame{Ctx: ctx, Env: pgtypes.Canonical}, bind.Context{Catalog: s.Catalog(), Env: pgtypes.Canonical}
		return ddl.DropExpired(frame, binder, &definition{session: s, tx: s.tx, ctx: ctx}, objects)
	})
}
