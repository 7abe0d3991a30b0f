package oltp

import (
	"slices"
	"strconv"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/oltp/write"
)

// SQLite drops the whole transaction when a write is interrupted or finds the disk full.
var errLost = pgerr.New(codes.TransactionRollback, "the whole transaction was rolled back by an earlier error").
	WithHint("Issue ROLLBACK and start again.")

type savepoint struct {
	name string
	// schema is nil if SQLite does not have the transaction, or has nothing of it from before the savepoint.
	schema *schema
	writes write.Mark
	// changes is the writer's count of changed rows.
	changes int64
	// early counts the relations that had been committed early.
	early int
}

// savepointSQL names SQLite's savepoints by depth, so that clients' names stay out of its SQL.
func savepointSQL(command string, depth int) string { return command + " s" + strconv.Itoa(depth) }

// Savepoint is SAVEPOINT.
func (s *Session) Savepoint(name string) error {
	s.use()
	defer s.leave()
	point := savepoint{name: name, writes: s.writes.Mark(), early: len(s.early.made)}
	switch {
	case s.failed:
		return errFailed
	case s.tx == nil:
	case !s.tx.conn.InTransaction():
		return errLost
	default:
		if err := s.tx.conn.run(savepointSQL("SAVEPOINT", len(s.savepoints))); err != nil {
			return err
		}
		point.schema, point.changes = s.tx.schema, s.tx.conn.TotalChanges()
	}
	s.savepoints = append(s.savepoints, point)
	return nil
}

func (s *Session) findSavepoint(name string) (depth int, err error) {
	for depth, point := range slices.Backward(s.savepoints) {
		if point.name == name {
			return depth, nil
		}
	}
	return 0, pgerr.New(codes.InvalidSavepointSpecification, `savepoint "%s" does not exist`, name)
}

// Release is RELEASE SAVEPOINT.
func (s *Session) Release(name string) error {
	s.use()
	defer s.leave()
	depth, err := s.findSavepoint(name)
	if err == nil && s.tx != nil {
		err = s.tx.conn.run(savepointSQL("RELEASE", depth))
	}
	if err == nil {
		s.savepoints = s.savepoints[:depth]
	}
	return err
}

// RollbackTo is ROLLBACK TO SAVEPOINT.
func (s *Session) RollbackTo(name string) error {
	depth, err := s.findSavepoint(name)
	if err != nil {
		return err
	}
	return s.rollbackTo(depth)
}

// Abort follows an error in a transaction block. It undoes the work since the innermost savepoint at once,
// so that others need not wait for the client's ROLLBACK.
func (s *Session) Abort() {
	if len(s.savepoints) == 0 {
		s.Rollback()
		return
	}
	// A failure leaves the session failed, and RollbackTo reports it.
	_ = s.rollbackTo(len(s.savepoints) - 1)
}

func (s *Session) rollbackTo(depth int) error {
	s.use()
	defer s.leave()
	err := s.undoTo(depth)
	if s.early.undoFrom(s.savepoints[depth].early); err == nil {
		s.dropUndone()
	}
	return err
}

func (s *Session) undoTo(depth int) error {
	point, open := s.savepoints[depth], len(s.savepoints)
	s.savepoints = s.savepoints[:depth+1]
	if s.writes.Restore(point.writes); s.seat != nil {
		s.takeSeat(true)
	}
	if s.settings.Snapshot && s.tx != nil {
		s.writes.Pin()
	}
	switch {
	case point.schema == nil && !s.settings.Snapshot:
		s.stepAside()
	case s.tx != nil && point.schema == s.tx.schema && point.changes == s.tx.conn.TotalChanges() && s.tx.conn.InTransaction() && !s.failed:
		// There is nothing to undo, and SQLite might end a query that has called the routine which asks.
		if open > depth+1 {
			return s.tx.conn.run(savepointSQL("RELEASE", depth+1))
		}
	case s.tx != nil:
		s.detachCursors()
		if s.tx.conn.run(savepointSQL("ROLLBACK TO", depth)) != nil {
			s.unlock()
			s.failed = true
			return errLost
		}
		if s.tx.schema = point.schema; point.schema == nil {
			s.tx.schema = s.store.published.Load()
		}
	case point.schema != nil:
		return errLost
	}
	s.failed = false
	return nil
}
