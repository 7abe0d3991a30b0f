package oltp

import (
	"context"
	"log/slog"
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/bind"
	"github.com/yoda-proxy/yoda/internal/sql/depend"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/oltp/ddl"
	"github.com/yoda-proxy/yoda/oltp/write"
)

// A schema change keeps the write lock until its transaction ends. A new temporary table need not, since nobody else can use
// it and no crash leaves it: it is committed early, and dropped if the transaction that made it is rolled back.

// early lists the relations that the transaction has made in that way. Those of undone are to be dropped.
type early struct{ made, undone []pgtypes.OID }

// undoFrom gives up all but the first so many.
func (e *early) undoFrom(kept int) {
	e.made, e.undone = e.made[:kept], append(e.undone, e.made[kept:]...)
}

// canStepAside reports whether the transaction could be set aside now, by a caller that has the only use of it.
func (s *Session) canStepAside() bool {
	s.detachCursors()
	return s.uses == 1 && len(s.cursors) == 0 && !s.writes.Pinned() && !s.failed
}

func (s *Session) mayDefineEarly(binder bind.Context, stmt *parse.Statement) bool {
	if s.endRetry(); !s.settings.Lasting || s.settings.Snapshot || s.settings.ReadOnly || !s.canStepAside() {
		return false
	}
	isTemporary := func(name *pg.RangeVar) bool { return name.GetRelpersistence() == "t" }
	if create := stmt.Node.GetCreateStmt(); create != nil {
		return isTemporary(create.Relation) && create.InhRelations == nil
	}
	create := stmt.Node.GetCreateTableAsStmt()
	if !isTemporary(create.GetInto().GetRel()) || create.Query.GetSelectStmt() == nil {
		return false
	}
	// Its query will see none of the transaction's writes, and must do nothing but read.
	source, err := binder.Statement(stmt.Inner(create.Query), nil)
	return err == nil && len(source.Writes) == 0 && !source.LocksRows && !source.CallsRoutines() && !s.hasWrittenTo(source.Scans)
}

// tryEarly leaves alone any statement that cannot be run in that way.
func (s *Session) tryEarly(frame *eval.Frame, binder bind.Context, stmt *parse.Statement) (result ddl.Result, tried bool, err error) {
	s.use()
	defer s.leave()
	if !s.mayDefineEarly(binder, stmt) {
		return result, false, nil
	}
	var made []*catalog.Relation
	err = s.commitApart(frame.Ctx, func() (err error) {
		firstOID := s.Catalog().NextOID
		result, err = s.define(frame, binder, stmt)
		made = slices.DeleteFunc(s.temporaryRelations(), func(r *catalog.Relation) bool { return r.OID < firstOID })
		return err
	})
	if err != nil { // Their OIDs are free again.
		return result, true, err
	}
	for _, relation := range made {
		s.early.made = append(s.early.made, relation.OID)
	}
	return result, true, nil
}

// commitApart sets the transaction aside, and runs work in one of its own.
func (s *Session) commitApart(ctx context.Context, work func() error) error {
	s.stepAside()
	writes, savepoints := s.writes, s.savepoints
	s.writes, s.savepoints = write.Tx{}, nil
	defer func() {
		if s.tx != nil {
			s.breakCursors()
			s.tx.rollback()
		}
		s.lockState.Store(int32(Unlocked))
		s.writes.Reset()
		s.tx, s.writes, s.savepoints = nil, writes, savepoints
	}()
	if err := s.pin(ctx); err != nil {
		return err
	}
	if err := work(); err != nil {
		return err
	}
	return s.tx.commit()
}

// dropUndone follows each rollback. What it cannot drop stays listed for the next.
func (s *Session) dropUndone() {
	var present []depend.Object
	for _, oid := range s.early.undone {
		if relation := s.Catalog().Relation(oid); relation != nil && relation.Schema == s.temporary.schema {
			present = append(present, depend.Relation(oid))
		}
	}
	if present == nil {
		if s.tx == nil {
			s.early.undone = nil
		}
		return
	}
	defer func(settings Settings) { s.settings = settings }(s.settings)
	s.settings.LockTimeout = cleanupTimeout
	ctx := context.Background()
	drop := func() error { return s.dropExpired(ctx, present) }
	var err error
	if !s.canStepAside() {
		err = drop() // A later rollback brings them back, and so they stay listed.
	} else if err = s.commitApart(ctx, drop); err == nil {
		s.early.undone = nil
	} else {
		s.failed = false // Nothing of the transaction's own has failed.
	}
	if err != nil {
		slog.Warn("a temporary table has outlasted the rollback of its creation", "error", err)
	}
}
