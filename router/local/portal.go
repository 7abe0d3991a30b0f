package local

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/router"
	"github.com/yoda-proxy/yoda/router/cursor"
	"github.com/yoda-proxy/yoda/wire"
)

// outlivesTransaction is the depth of a cursor WITH HOLD once its transaction has committed.
const outlivesTransaction = -1

var allBinary = wire.Formats{pgproto3.BinaryFormat}

// portal is one execution of a statement: of a simple query, a Bind or a DECLARE.
type portal struct {
	name      string
	prepared  *prepared
	arguments []pgtypes.Value
	// columns is nil for a statement that returns no rows.
	columns []wire.Column
	formats wire.Formats
	// describes is set for a simple query, whose description comes with its rows.
	describes bool
	options   cursor.Options
	// depth is the level of the transaction whose rollback closes the portal.
	depth int
	// created is a timestamptz.
	created int64

	// ctx lasts as long as the portal, since an engine reads its rows over many calls.
	ctx    context.Context
	cancel context.CancelCauseFunc

	started, failed bool
	tag             wire.Tag
	// cursor is nil until the statement has started, and for one that returns no rows.
	cursor *cursor.Cursor
	// held is the error of a start that came before the Execute.
	held error
	// read is where the cursor's rows come from, if the statement is a SELECT.
	read *router.Run
}

// outcome is a statement that has started. If it has rows, its tag counts those that are sent.
type outcome struct {
	rows    pgtypes.Rows
	columns []wire.Column
	tag     wire.Tag
}

func (s *session) newPortal(statement *prepared, arguments []pgtypes.Value) *portal {
	p := &portal{prepared: statement, arguments: arguments, depth: len(s.tx.levels) - 1, created: s.statementStart}
	p.ctx, p.cancel = context.WithCancelCause(s.ctx)
	return p
}

func (p *portal) close() {
	if p.cursor != nil {
		p.cursor.Close()
	}
	p.cancel(router.ErrCanceled)
}

func (s *session) checkPortalName(name string) error {
	switch {
	case s.portals[name] != nil:
		return pgerr.New(codes.DuplicateCursor, `cursor "%s" already exists`, name)
	case len(s.portals) >= maxNamed:
		return pgerr.New(codes.ProgramLimitExceeded, "a connection can have at most %d open cursors", maxNamed)
	}
	return nil
}

func (s *session) closePortals(chosen func(*portal) bool) {
	for name, p := range s.portals {
		if chosen(p) {
			s.ClosePortal(name)
		}
	}
}

// run starts a portal if need be, and sends its rows: at most limit of them, if that is positive.
func (s *session) run(p *portal, limit int64) (tag wire.Tag, err error) {
	s.running.Store(p)
	defer s.finishRun(p)
	if err := s.admit(p.prepared.statement); err != nil {
		return tag, err
	}
	defer s.limitTime(p)()
	if held := p.held; held != nil {
		p.held = nil
		return tag, held
	} else if p.started && p.cursor == nil {
		return tag, p.cannotRun()
	}
	err = s.start(p)
	if tag = p.tag; err == nil && p.cursor != nil {
		if tag.Rows, err = s.sendRows(p, limit); p.read != nil {
			p.read.Delivered()
		}
	}
	p.failed = err != nil
	return tag, router.WhyCanceled(p.ctx, err)
}

// Pause implements wire.Session. A portal's query sees the rows as they were at Bind, so those that are left waiting start now.
func (s *session) Pause() {
	for _, p := range s.waiting {
		if s.portals[p.name] == p && !p.started && s.tx.state != txFailed {
			s.running.Store(p)
			stop := s.limitTime(p)
			if p.held = router.WhyCanceled(p.ctx, s.start(p)); p.read != nil {
				p.read.Delivered()
			}
			stop()
			s.running.Store(nil)
		}
	}
	clear(s.waiting)
	s.waiting = s.waiting[:0]
}

// limitTime applies statement_timeout to the portal, until stop.
func (s *session) limitTime(p *portal) (stop func() bool) {
	if timeout := s.settings.Current().StatementTimeout; timeout > 0 {
		return time.AfterFunc(timeout, func() { p.cancel(router.ErrStatementTimeout) }).Stop
	}
	return func() bool { return false }
}

func (s *session) finishRun(p *portal) {
	s.running.Store(nil)
	s.tx.executed = true
	s.conn.SetCharset(s.settings.Current().Charset)
	if s.portals[p.name] != p {
		p.close()
	}
}

func (p *portal) cannotRun() error {
	return pgerr.New(codes.ObjectNotInPrerequisiteState, `portal "%s" cannot be run`, p.name)
}

// start runs the portal's statement up to its first row, once.
func (s *session) start(p *portal) error {
	if p.failed || p.cursor != nil && p.cursor.Failed() {
		return p.cannotRun()
	} else if p.started {
		return nil
	}
	p.started = true
	result, err := s.execute(s.frame(p.ctx, p.arguments), p.prepared)
	if p.tag, p.failed = result.tag, err != nil; err != nil || result.rows == nil {
		return err
	}
	p.cursor = cursor.New(p.ctx, result.rows, cursor.NoScroll)
	p.read, _ = result.rows.(*router.Run)
	// What a FETCH or an EXECUTE names may have been replaced since Bind.
	if p.prepared.described && !slices.EqualFunc(result.columns, p.columns, sameColumn) {
		return router.ErrResultChanged
	}
	p.columns = result.columns
	return nil
}

func (s *session) sendRows(p *portal, limit int64) (int64, error) {
	if p.describes {
		if err := p.formats.Check(p.columns); err != nil {
			return 0, err
		}
		s.conn.SendRowDescription(p.columns, p.formats)
	}
	return s.conn.SendRows(p.cursor, p.columns, p.formats, s.env(), limit)
}
