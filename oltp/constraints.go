package oltp

import (
	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
)

// SetConstraints is SET CONSTRAINTS.
func (s *Session) SetConstraints(frame *eval.Frame, stmt *pg.ConstraintsSetStmt) error {
	var oids []pgtypes.OID
	for _, node := range stmt.Constraints {
		name := node.GetRangeVar()
		constraints, err := findConstraints(s.Catalog(), name, frame.Session.SearchPath())
		if err != nil {
			return err
		}
		for _, constraint := range constraints {
			if stmt.Deferred && !constraint.Deferrable {
				return pgerr.New(codes.WrongObjectType, `constraint "%s" is not deferrable`, name.Relname)
			}
			oids = append(oids, constraint.OID)
		}
	}
	if !s.Pinned() || s.snapshot != nil {
		// Nothing has been written, so nothing is waiting to be checked.
		return s.writes.SetConstraints(frame, oids, stmt.Deferred)
	}
	return s.withWriter(frame, func() error { return s.writer().SetConstraints(frame, oids, stmt.Deferred) })
}

// HasDeferredTriggers reports whether any have been left for the commit.
func (s *Session) HasDeferredTriggers() bool { return s.writes.HasDeferredTriggers() }

// CheckDeferred does ahead of Commit what has waited for it.
func (s *Session) CheckDeferred(frame *eval.Frame) error {
	return s.withWriter(frame, func() error { return s.change(func() error { return s.writer().CheckDeferred(frame) }) })
}

func (s *Session) withWriter(frame *eval.Frame, work func() error) error {
	return s.Attempt(frame, func() error {
		if err := s.resume(frame.Ctx); err != nil {
			return err
		}
		return work()
	})
}

// findConstraints returns all the constraints of that name in the first schema that has any.
func findConstraints(cat *catalog.Catalog, name *pg.RangeVar, path []string) (found []*catalog.Constraint, err error) {
	if name.Schemaname != "" {
		if path = []string{name.Schemaname}; cat.Schema(name.Schemaname) == nil {
			return nil, pgerr.New(codes.UndefinedSchema, `schema "%s" does not exist`, name.Schemaname)
		}
	}
	for _, schema := range path {
		for _, relation := range cat.Relations() {
			for _, constraint := range relation.AllConstraints() {
				if relation.Schema == schema && constraint.Name == name.Relname {
					found = append(found, cat.WithParts(relation, constraint)...)
				}
			}
		}
		if found != nil {
			return found, nil
		}
	}
	return nil, pgerr.New(codes.UndefinedObject, `constraint "%s" does not exist`, name.Relname)
}
