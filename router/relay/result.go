package relay

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/copyfmt"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/pg/settings"
	"github.com/yoda-proxy/yoda/router/cursor"
	"github.com/yoda-proxy/yoda/router/policy"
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
	formats wire.Formats
	env     *pgtypes.Env

	ctx    context.Context
	cancel context.CancelCauseFunc
	// upstreamText is the text of its namesake upstream.
	upstreamText string
	// held is set for a cursor WITH HOLD.
	held bool
	// onClose may be nil.
	onClose func()
}

func (s *session) newResult(chosen *choice, rows *startedRows, options cursor.Options, cancel context.CancelCauseFunc, e policy.Execution) *result {
	ctx, began := chosen.frame.Ctx, s.began
	c := cursor.New(ctx, rows, options)
	r := &result{rows: c, cursor: c, command: "SELECT", columns: chosen.columns, fields: chosen.fields, env: chosen.frame.Env, ctx: ctx, cancel: cancel}
	if s.lastRoute = settings.RouteOLAP; chosen.binding.aboutProxy {
		s.lastRoute, e.Route = settings.RouteOLTP, settings.RouteOLTP // As for any question about the catalog.
	}
	r.onClose = func() {
		e.Rows, e.Elapsed = rows.count, time.Since(began)
		s.stats.Record(e)
		cancel(errCanceled)
	}
	return r
}

func (r *result) close() {
	if r.rows.Close(); r.onClose != nil {
		r.onClose()
	}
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
	reply, err := s.ask(s.question(portalSQL, s.decode(name)), s.question(stateSQL))
	if err != nil {
		return nil, err
	}
	s.readState(reply.Results[1][0])
	if texts := reply.Results[0]; len(texts) == 0 || texts[0][0] != r.upstreamText {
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
	s.noteRelayed(r.gist)
	return true, s.link.RunPart(listing, -1, x.timer)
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
	return whyCanceled(r.ctx, s.speak(func() error {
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
		return false, outsideBlock("DECLARE CURSOR")
	}
	x.formatsOwnRows = true
	opened, err := s.open(x, r, options)
	if opened == nil {
		return false, err
	}
	columns := make([]string, len(opened.columns))
	for i, column := range opened.columns {
		t := column.Type
		t.Mod = opened.fields[i].TypeModifier
		columns[i] = nullColumn(t, column.Name)
	}
	head, _ := nestedQuery(c.text, verbDeclare)
	namesake := fmt.Sprintf("%s SELECT %s WHERE false", c.text[:head], strings.Join(columns, ", "))
	if _, err = s.ask(s.question(namesake)); err == nil && options.Has(cursor.Hold) {
		err = whyCanceled(opened.ctx, opened.cursor.Detach())
	}
	if err != nil {
		opened.close()
		return false, err
	}
	opened.upstreamText, opened.held = s.encode(namesake), options.Has(cursor.Hold)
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
	s.limitTime(r.cancel)
	rows, err := r.cursor.Fetch(node)
	if err == nil && node.Ismove {
		tag := wire.Tag{Command: "MOVE", Counted: true}
		if tag.Rows, err = cursor.Count(rows); err == nil {
			return true, s.complete(tag)
		}
	}
	if err != nil {
		return false, whyCanceled(r.ctx, err)
	}
	return true, s.deliver(x, &result{rows: rows, command: "FETCH", columns: r.columns, fields: r.fields, formats: r.formats, env: r.env, ctx: r.ctx, cancel: r.cancel})
}

func (s *session) copyOut(x *call, c *command, r *read) (answered bool, err error) {
	x.formatsOwnRows = true
	opened, err := s.open(x, r, cursor.NoScroll)
	if opened == nil {
		return false, err
	}
	defer opened.close()
	spec := copyfmt.Spec{Options: c.node().GetCopyStmt().Options, Client: s.charset()}
	for _, column := range opened.columns {
		spec.Columns = append(spec.Columns, pgtypes.Field{Name: column.Name, Type: column.Type})
	}
	format, err := copyfmt.NewFormat(spec)
	if err == nil && format.Binary() {
		err = wire.Formats{pgproto3.BinaryFormat}.Check(opened.columns)
	}
	if err != nil { // The upstream may know the option.
		return false, onlyIf(s.mustNotRelay(r.isOurs(s.latest.Load())), c.place(err))
	}
	return true, whyCanceled(opened.ctx, s.speak(func() error {
		out := s.conn.CopyOut(format.Binary(), len(spec.Columns))
		written, err := format.Write(out, opened.rows, opened.env)
		if err == nil {
			err = out.Close()
			s.conn.SendComplete(wire.Tag{Command: "COPY", Rows: written, Counted: true})
		}
		return err
	}))
}
