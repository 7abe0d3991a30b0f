package local

import (
	"context"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/router"
	"github.com/yoda-proxy/yoda/router/cursor"
)

func (s *session) checkDeclare(node *pg.DeclareCursorStmt, b *binding) error {
	has := cursor.Options(node.Options).Has
	switch {
	case has(cursor.Scroll) && has(cursor.NoScroll):
		return pgerr.New(codes.InvalidCursorDefinition, "cannot specify both SCROLL and NO SCROLL")
	case len(b.tree.Writes) > 0:
		return pgerr.New(codes.FeatureNotSupported, "DECLARE CURSOR must not contain data-modifying statements in WITH")
	case b.tree.LocksRows && has(cursor.Hold):
		return pgerr.Unsupported("DECLARE CURSOR WITH HOLD ... FOR UPDATE").WithDetail("Holdable cursors must be READ ONLY.")
	case !has(cursor.Hold) && !s.inBlock():
		return router.NeedsBlock("DECLARE CURSOR")
	}
	return s.checkPortalName(node.Portalname)
}

// declare starts the cursor's query at once, which fixes what it will see.
func (s *session) declare(frame *eval.Frame, statement *prepared, node *pg.DeclareCursorStmt) error {
	if err := s.checkDeclare(node, statement.binding); err != nil {
		return err
	}
	p := s.newPortal(statement, frame.Params)
	defer p.follow(frame.Ctx)()
	result, err := s.runQuery(s.frame(p.ctx, frame.Params), statement)
	if err != nil {
		p.close()
		return err
	}
	p.name, p.started, p.tag, p.columns = node.Portalname, true, result.tag, result.columns
	p.options = cursor.Options(node.Options)
	p.cursor = cursor.New(p.ctx, result.rows, p.options)
	s.portals[p.name] = p
	return nil
}

// follow makes the cancellation of the statement that works on a cursor reach the cursor's engine, until stop.
func (p *portal) follow(statement context.Context) (stop func() bool) {
	return context.AfterFunc(statement, func() { p.cancel(context.Cause(statement)) })
}

// holdCursors prepares the committing transaction's cursors WITH HOLD to outlive it.
func (s *session) holdCursors() error {
	for _, p := range s.portals {
		if p.options.Has(cursor.Hold) && p.depth != outlivesTransaction {
			if err := s.detach(p); err != nil {
				return err
			}
		}
	}
	return nil
}

// detach can take as long as the cursor's query, so it can be canceled like one.
func (s *session) detach(p *portal) error {
	defer s.running.Store(s.running.Swap(p))
	defer s.limitTime(p)()
	return router.WhyCanceled(p.ctx, p.cursor.Detach())
}

func (s *session) findCursor(name string) (*portal, error) {
	if p := s.portals[name]; p != nil {
		return p, nil
	}
	return nil, pgerr.New(codes.InvalidCursorName, `cursor "%s" does not exist`, name)
}

func (s *session) closeCursor(name string) (tag string, err error) {
	if name == "" {
		s.closePortals(func(*portal) bool { return true })
		return "CLOSE CURSOR ALL", nil
	}
	_, err = s.findCursor(name)
	s.ClosePortal(name)
	return "CLOSE CURSOR", err
}

func (s *session) fetch(ctx context.Context, node *pg.FetchStmt) (outcome, error) {
	p, err := s.findCursor(node.Portalname)
	if err != nil {
		return outcome{}, err
	}
	if !p.started && !p.prepared.isQuery() || p.columns == nil || p == s.running.Load() {
		return outcome{}, p.cannotRun()
	}
	stop := p.follow(ctx)
	var result outcome
	if err = s.start(p); err == nil {
		result.rows, result.tag, err = p.cursor.Run(node)
	}
	if err != nil || result.rows == nil {
		stop()
		return outcome{tag: result.tag}, err
	}
	return outcome{rows: fetched{result.rows, stop}, columns: p.columns, tag: result.tag}, nil
}

// fetched is the rows of one FETCH.
type fetched struct {
	pgtypes.Rows
	stop func() bool
}

func (f fetched) Close() { f.stop() }
