package local

import (
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/notify"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/settings"
	"github.com/yoda-proxy/yoda/router"
	"github.com/yoda-proxy/yoda/router/cursor"
	"github.com/yoda-proxy/yoda/temporal"
)

type txState uint8

const (
	txNone txState = iota
	// txImplicit lasts to the end of a simple query, or to Sync.
	txImplicit
	// txBlock follows BEGIN.
	txBlock
	// txFailed is a block after an error. It takes only the statements that end it or go back to a savepoint.
	txFailed
)

type transaction struct {
	state txState
	// start is a timestamptz.
	start int64
	id    int64
	// script is set in a simple query of several statements, which acts as a block in some respects.
	script bool
	// executed is set once a statement has run.
	executed bool
	// wrote is set once a statement has asked for the write lock.
	wrote   bool
	changed changedTables
	// author is as of its writes so far.
	author temporal.Author
	// cluster is its own version of the server's roles, if it has changed them.
	cluster *catalog.Cluster
	// levels holds the transaction's start, and then each savepoint.
	levels []level
}

// level is a point to roll back to.
type level struct {
	name     string
	settings settings.Mark
	locks    int
	author   temporal.Author
	notified notify.Mark
	cluster  *catalog.Cluster
}

func (s *session) begin() {
	if s.tx.state == txNone {
		levels := append(s.tx.levels[:0], level{settings: s.settings.Begin()})
		s.tx = transaction{state: txImplicit, start: s.statementStart, levels: levels}
	}
}

// inBlock reports whether later statements will run in this transaction too.
func (s *session) inBlock() bool {
	return s.tx.state != txImplicit || s.tx.script || s.routines.Running()
}

// checkAlone refuses a statement that must be a transaction of its own.
func (s *session) checkAlone(statement string) error {
	switch {
	case s.routines.Running():
		return pgerr.New(codes.ActiveSQLTransaction, "%s cannot be executed from a function", statement)
	case s.inBlock():
		return pgerr.New(codes.ActiveSQLTransaction, "%s cannot run inside a transaction block", statement)
	case s.tx.executed:
		return pgerr.New(codes.ActiveSQLTransaction, "%s cannot be executed within a pipeline", statement)
	}
	return nil
}

// admit refuses what a failed transaction may not run.
func (s *session) admit(stmt *statement) error {
	if s.tx.state != txFailed || stmt == nil {
		return nil
	}
	switch stmt.Node.GetTransactionStmt().GetKind() {
	case pg.TransactionStmtKind_TRANS_STMT_COMMIT, pg.TransactionStmtKind_TRANS_STMT_ROLLBACK, pg.TransactionStmtKind_TRANS_STMT_ROLLBACK_TO:
		return nil
	}
	return router.ErrFailedTransaction
}

// Sync implements wire.Session.
func (s *session) Sync() error {
	if s.tx.state != txImplicit {
		s.Pause()
		return nil
	}
	return s.commit()
}

// Abort implements wire.Session. As in Postgres, the failed level's work and locks go at once.
func (s *session) Abort() {
	switch s.tx.state {
	case txImplicit:
		s.rollback()
	case txBlock:
		s.tx.state = txFailed
		s.undoTo(len(s.tx.levels) - 1)
		s.store.Abort()
	}
}

// undoTo undoes the session's own part of everything since a level, and makes that level the innermost one.
func (s *session) undoTo(depth int) {
	s.closePortals(func(p *portal) bool { return p.depth >= depth })
	s.settings.Restore(s.tx.levels[depth].settings)
	s.locks.ReleaseTo(s.tx.levels[depth].locks)
	s.notifications.Restore(s.tx.levels[depth].notified)
	s.tx.cluster = s.tx.levels[depth].cluster
	s.tx.levels, s.tx.author = s.tx.levels[:depth+1], s.tx.levels[depth].author
	if depth > 0 {
		s.settings.Savepoint()
	}
}

func (s *session) rollback() {
	if s.tx.state != txNone {
		s.undoTo(0)
	}
	s.store.Rollback()
	s.releaseCluster()
	s.pin.Release()
	s.tx.state = txNone
}

func (s *session) noteAuthor() {
	if values := s.settings.Current(); s.KeepsHistory() {
		s.tx.author.Amend(temporal.Author{Role: s.author(), Application: values.ApplicationName, Address: s.conn.Address(), Context: values.Context})
	}
}

func (s *session) commit() error {
	err := s.fireDeferred()
	if err == nil {
		err = s.holdCursors()
	}
	if err == nil && s.tx.wrote {
		s.noteAuthor()
		s.store.Sign(s.tx.author)
		if err = s.store.Settle(s.frame(s.ctx, nil)); err == nil { // Notifications take their turn under the write lock.
			err = s.router.options.Database.claim(s.conn)
		}
	}
	if err == nil {
		err = s.storeCluster()
	}
	if err == nil {
		s.closePortals(func(p *portal) bool { return !p.options.Has(cursor.Hold) })
		err = s.notifications.Commit(func() error { return s.store.Commit(s.frame(s.ctx, nil)) })
	}
	if err != nil {
		err = s.withoutHiddenValues(err)
		s.rollback()
		return err
	}
	for _, p := range s.portals {
		p.depth = outlivesTransaction
	}
	s.settings.Commit()
	s.releaseCluster()
	s.locks.ReleaseTo(0)
	s.pin.Release()
	s.tx.state = txNone
	return nil
}

// control runs a transaction statement, and returns its tag.
func (s *session) control(stmt *pg.TransactionStmt) (string, error) {
	switch stmt.Kind {
	case pg.TransactionStmtKind_TRANS_STMT_BEGIN:
		return "BEGIN", s.beginBlock(stmt)
	case pg.TransactionStmtKind_TRANS_STMT_START:
		return "START TRANSACTION", s.beginBlock(stmt)
	case pg.TransactionStmtKind_TRANS_STMT_COMMIT:
		return s.endBlock("COMMIT", stmt.Chain)
	case pg.TransactionStmtKind_TRANS_STMT_ROLLBACK:
		return s.endBlock("ROLLBACK", stmt.Chain)
	case pg.TransactionStmtKind_TRANS_STMT_SAVEPOINT:
		return "SAVEPOINT", s.savepoint(stmt.SavepointName)
	case pg.TransactionStmtKind_TRANS_STMT_RELEASE:
		return "RELEASE", s.release(stmt.SavepointName)
	case pg.TransactionStmtKind_TRANS_STMT_ROLLBACK_TO:
		return "ROLLBACK", s.rollbackTo(stmt.SavepointName)
	}
	return "", pgerr.Unsupported("two-phase commit")
}

func (s *session) beginBlock(stmt *pg.TransactionStmt) error {
	if s.tx.state == txBlock {
		s.warn(codes.ActiveSQLTransaction, "there is already a transaction in progress")
	}
	if err := s.settings.SetMode(stmt.Options); err != nil {
		return err
	}
	s.tx.state = txBlock
	return nil
}

func (s *session) endBlock(command string, chain bool) (tag string, err error) {
	if s.tx.state == txImplicit {
		if chain {
			return "", router.NeedsBlock(command + " AND CHAIN")
		}
		s.warn(codes.NoActiveSQLTransaction, "there is no transaction in progress")
	}
	mode := s.settings.Mode()
	if command == "ROLLBACK" || s.tx.state == txFailed {
		command = "ROLLBACK"
		s.rollback()
	} else if err := s.commit(); err != nil {
		return "", err
	}
	if chain {
		s.begin()
		s.tx.state = txBlock
		s.tx.levels[0].settings = s.settings.Chain(mode)
	}
	return command, nil
}

func (s *session) savepoint(name string) error {
	if s.tx.state != txBlock {
		return router.NeedsBlock("SAVEPOINT")
	}
	return s.pushLevel(name)
}

func (s *session) pushLevel(name string) error {
	if err := s.store.Savepoint(name); err != nil {
		return err
	}
	s.tx.levels = append(s.tx.levels, level{
		name: name, settings: s.settings.Savepoint(), locks: s.locks.Mark(), author: s.tx.author, notified: s.notifications.Mark(), cluster: s.tx.cluster,
	})
	return nil
}

func (s *session) findSavepoint(command, name string) (depth int, err error) {
	if s.tx.state == txImplicit {
		return 0, router.NeedsBlock(command)
	}
	for depth, level := range slices.Backward(s.tx.levels) {
		if level.name == name {
			return depth, nil
		}
	}
	return 0, pgerr.New(codes.InvalidSavepointSpecification, `savepoint "%s" does not exist`, name)
}

func (s *session) release(name string) error {
	depth, err := s.findSavepoint("RELEASE SAVEPOINT", name)
	if err != nil {
		return err
	}
	return s.releaseLevel(depth)
}

func (s *session) releaseLevel(depth int) error {
	if err := s.store.Release(s.tx.levels[depth].name); err != nil {
		return err
	}
	for _, p := range s.portals {
		p.depth = min(p.depth, depth-1)
	}
	s.settings.Release(s.tx.levels[depth].settings)
	s.tx.levels = s.tx.levels[:depth]
	return nil
}

func (s *session) rollbackTo(name string) error {
	depth, err := s.findSavepoint("ROLLBACK TO SAVEPOINT", name)
	if err != nil {
		return err
	}
	s.undoTo(depth)
	if err := s.store.RollbackTo(name); err != nil {
		return err
	}
	s.tx.state = txBlock
	return nil
}
