package relay

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/copyfmt"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
	"github.com/yoda-proxy/yoda/router"
	"github.com/yoda-proxy/yoda/router/cursor"
	"github.com/yoda-proxy/yoda/wire"
)

// result is rows that come from here. While it is a portal or a cursor, the upstream has one of the same name, which
// never runs. That one decides how long the name lives, and raises the errors once it is gone.
type result struct {
	rows pgtypes.Rows
	// cursor is rows, if FETCH can move in them.
	cursor  *cursor.Cursor
	command string
	columns []wire.Column
	fields  []pgproto3.FieldDescription
	outputs []*plan.Column
	formats wire.Formats
	env     *pgtypes.Env

	ctx    context.Context
	cancel context.CancelCauseFunc
	// upstreamText is the text of its namesake upstream.
	upstreamText string
	// held is set for a cursor WITH HOLD.
	held bool
	// checkAsker is from askerCheck, until the first FETCH.
	checkAsker func() error
	// run is where the rows come from, unless they are another result's or the proxy's own words.
	run *router.Run
}

// open starts a read. It returns nil if the read is to be relayed.
func (s *session) open(x *call, r *read, options cursor.Options) (*result, error) {
	ctx, cancel := context.WithCancelCause(s.ctx)
	s.limitTime(cancel)
	g := s.newReading(x, r)
	run, err := s.reader.Open(ctx, g.identity(), g)
	if err != nil || run.Relayed() {
		defer cancel(router.ErrCanceled)
		x.run = run
		return nil, r.placeOwn(router.WhyCanceled(ctx, err))
	}
	s.lastRoute = run.Route
	c := cursor.New(ctx, run, options)
	return &result{
		run: run, rows: c, cursor: c, command: "SELECT", columns: g.columns, fields: g.fields, env: g.env, checkAsker: g.checkAsker, ctx: ctx, cancel: cancel,
		outputs: g.binding.tree.Outputs(),
	}, nil
}

func (r *result) close() {
	if r.rows.Close(); r.run != nil {
		r.cancel(router.ErrCanceled)
	}
}

// pinOfTransaction returns the pin of a transaction that holds a snapshot, whose state has just been read.
// One transaction can follow another without the connection ever being idle.
// The position is the first that was read in the snapshot.
func (s *session) pinOfTransaction() (*router.Pin, uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if transaction := s.state.row[stateTransactionStart] + s.state.row[stateSnapshot]; transaction != s.pinnedFor {
		s.pin.Release()
		s.pinnedFor, s.pinnedAt = transaction, s.state.position()
	}
	return &s.pin, s.pinnedAt
}

func (s *session) holdsResults() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.results) > 0
}

func (s *session) keepResult(name string, r *result) {
	s.forgetResult(name)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.results[name] = r
}

func (s *session) forgetResult(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r := s.results[name]; r != nil {
		r.close()
		delete(s.results, name)
	}
}

func (s *session) forgetResults() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.results {
		r.close()
	}
	clear(s.results)
}

// findResult returns the result of that name if its namesake upstream is still there, or else nil.
func (s *session) findResult(name string) (*result, error) {
	s.mu.Lock()
	r := s.results[name]
	s.mu.Unlock()
	if r == nil {
		return nil, nil
	}
	reply, err := s.ask(s.question(portalSQL, s.decode(name)), s.stateQuestions)
	if err != nil {
		return nil, err
	}
	if texts := s.readState(reply)[0]; len(texts) == 0 || texts[0][0] != r.upstreamText {
		s.forgetResult(name)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if r = s.results[name]; r != nil && r.cursor != nil && r.cursor.Failed() {
		return nil, pgerr.New(codes.ObjectNotInPrerequisiteState, `portal "%s" cannot be run`, s.decode(name))
	} else if r != nil { // Values are written in the styles of the moment.
		r.env = new(s.state.values.Env)
	}
	return r, nil
}

// answer runs a SELECT.
func (s *session) answer(x *call, r *read) (answered bool, err error) {
	switch opened, err := s.open(x, r, cursor.NoScroll); {
	case opened != nil:
		return true, s.deliver(x, opened)
	case err != nil || !x.simple:
		return false, err
	}
	listing := s.withHistoryListed(r.command)
	if listing == "" {
		return false, nil
	}
	return true, s.link.RunPart(listing, -1, s.noteRelayed(r.Gist, x.run))
}

// deliver sends a new result, and keeps it if a later Execute may ask for more.
func (s *session) deliver(x *call, r *result) error {
	if x.simple {
		defer r.close()
	} else {
		r.formats, r.upstreamText = x.bind.ResultFormatCodes, x.statement.upstreamText()
		s.keepResult(x.portal, r)
	}
	return s.send(x, r)
}

func (s *session) send(x *call, r *result) error {
	return router.WhyCanceled(r.ctx, s.speak(func() error {
		if x.simple {
			if err := r.formats.Check(r.columns); err != nil {
				return err
			}
			for i := range r.fields {
				if r.fields[i].Format = pgproto3.TextFormat; r.formats.Binary(i) {
					r.fields[i].Format = pgproto3.BinaryFormat
				}
			}
			s.conn.Send(&pgproto3.RowDescription{Fields: r.fields})
		}
		sent, err := s.conn.SendRows(r.rows, r.columns, r.formats, r.env, x.limit)
		if r.run != nil {
			r.run.Delivered()
		}
		switch {
		case err != nil:
		case x.limit > 0 && sent == x.limit:
			s.conn.Send(&pgproto3.PortalSuspended{})
		default:
			s.conn.SendComplete(wire.Tag{Command: r.command, Rows: sent, Counted: r.command != "EXPLAIN"})
		}
		return err
	}))
}

// resume goes on with a portal that was suspended.
func (s *session) resume(x *call) (answered bool, err error) {
	r, err := s.findResult(x.portal)
	if r == nil {
		return false, err
	}
	s.limitTime(r.cancel)
	return true, s.send(x, r)
}

// declare starts a cursor's query at once, which fixes what it will see.
func (s *session) declare(x *call, c *command, r *read) (answered bool, err error) {
	node := c.node().GetDeclareCursorStmt()
	name, options := s.encode(node.Portalname), cursor.Options(node.Options)
	if err := s.link.Settle(); err != nil {
		return false, err
	}
	if status, _ := s.link.Status(); !options.Has(cursor.Hold) && status == wire.TxIdle && !s.batch.executed {
		return false, router.NeedsBlock("DECLARE CURSOR")
	}
	x.formatsOwnRows = true
	opened, err := s.open(x, r, options)
	if opened == nil {
		return false, err
	}
	columns := slices.Clone(opened.columns)
	for i := range columns {
		columns[i].Type.Mod = opened.fields[i].TypeModifier
	}
	declaration, err := namesake(node, columns)
	if err == nil {
		_, err = s.ask(s.question(declaration))
	}
	if err == nil && options.Has(cursor.Hold) {
		err = router.WhyCanceled(opened.ctx, opened.cursor.Detach())
	}
	if err != nil {
		opened.close()
		return false, err
	}
	opened.upstreamText, opened.held = s.encode(declaration), options.Has(cursor.Hold)
	if options.Has(cursor.Binary) {
		opened.formats = wire.Formats{pgproto3.BinaryFormat}
	}
	s.keepResult(name, opened)
	s.batch.executed = true
	return true, s.complete(wire.Tag{Command: "DECLARE CURSOR"})
}

func (s *session) fetch(x *call, node *pg.FetchStmt) (answered bool, err error) {
	r, err := s.findResult(s.encode(node.Portalname))
	if r == nil || r.cursor == nil {
		return false, err
	}
	if r.checkAsker != nil && !r.held {
		if err := r.checkAsker(); err != nil {
			return false, err
		}
		r.checkAsker = nil
	}
	s.limitTime(r.cancel)
	rows, tag, err := r.cursor.Run(node)
	if err != nil {
		return false, router.WhyCanceled(r.ctx, err)
	} else if rows == nil {
		return true, s.complete(tag)
	}
	return true, s.deliver(x, &result{rows: rows, command: tag.Command, columns: r.columns, fields: r.fields, formats: r.formats, env: r.env, ctx: r.ctx, cancel: r.cancel})
}

func (s *session) copyOut(x *call, c *command, r *read) (answered bool, err error) {
	x.formatsOwnRows = true
	opened, err := s.open(x, r, cursor.NoScroll)
	if opened == nil {
		return false, err
	}
	defer opened.close()
	format, err := router.CopyFormat(copyfmt.Spec{Options: c.node().GetCopyStmt().Options, Client: s.charset()}, opened.columns)
	if err != nil { // The upstream may know the option.
		return false, onlyIf(s.mustNotRelay(r.isOurs(s.latest.Load())), c.place(err))
	}
	return true, router.WhyCanceled(opened.ctx, s.speak(func() error {
		written, err := router.CopyOut(s.conn, format, len(opened.columns), opened.rows, opened.env)
		if err == nil {
			s.conn.SendComplete(wire.Tag{Command: "COPY", Rows: written, Counted: true})
		}
		return err
	}))
}
