package local

import (
	"slices"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/router"
	"github.com/yoda-proxy/yoda/router/cursor"
	"github.com/yoda-proxy/yoda/wire"
)

// This file answers the protocol's messages, as a wire.Session.

func (s *session) Query(sql string) error {
	s.arrive()
	s.noteActivity(sql)
	s.CloseStatement("")
	s.ClosePortal("")
	s.Pause()
	s.noteCutNames(sql)
	if p, arguments := s.instance(sql); p != nil {
		return s.runSimple(p, arguments, true)
	}
	statements, err := s.parseScript(sql)
	if err != nil {
		return err
	}
	for i, stmt := range statements {
		s.begin()
		s.tx.script = len(statements) > 1
		p, err := s.prepare(stmt, nil)
		if err == nil && len(p.params) > 0 {
			err = noParameters(stmt)
		}
		if err == nil {
			err = s.runSimple(p, nil, i == len(statements)-1)
		}
		if err != nil {
			return err
		}
	}
	if len(statements) == 0 {
		s.conn.Send(&pgproto3.EmptyQueryResponse{})
	}
	return s.Sync()
}

func (s *session) runSimple(statement *prepared, arguments []pgtypes.Value, last bool) error {
	p := s.newPortal(statement, arguments)
	p.describes = true
	if fetch := statement.Node.GetFetchStmt(); fetch != nil && s.portals[fetch.Portalname] != nil && s.portals[fetch.Portalname].options.Has(cursor.Binary) {
		p.formats = allBinary
	}
	tag, err := s.run(p, 0)
	// The commit comes before the last tag, so that a failure takes the tag's place.
	if err == nil && last {
		err = s.Sync()
	}
	if err == nil {
		s.conn.SendComplete(tag)
	}
	return err
}

func (s *session) Parse(name, sql string, parameterTypes []uint32) error {
	s.arrive()
	if name == "" {
		s.CloseStatement(name)
	}
	s.noteCutNames(sql)
	statements, err := s.parseScript(sql)
	if err != nil {
		return err
	}
	var stmt *statement
	if len(statements) > 1 {
		return pgerr.New(codes.Syntax, "cannot insert multiple commands into a prepared statement")
	} else if len(statements) == 1 {
		stmt = statements[0]
	}
	declared := make([]pgtypes.OID, len(parameterTypes))
	for i, oid := range parameterTypes {
		declared[i] = pgtypes.OID(oid)
	}
	p, err := s.prepare(stmt, declared)
	if err != nil {
		return err
	}
	return s.keep(name, p)
}

func (s *session) Bind(message *pgproto3.Bind) error {
	s.arrive()
	statement, err := s.findStatement(message.PreparedStatement)
	if err != nil {
		return err
	}
	if err := s.admit(statement.statement); err != nil {
		return err
	}
	if message.DestinationPortal == "" {
		s.ClosePortal("")
	}
	if err := s.checkPortalName(message.DestinationPortal); err != nil {
		return err
	}
	columns, err := s.resultColumns(statement)
	if err != nil {
		return err
	}
	arguments, err := s.conn.Arguments(message, statement.params, s.env())
	if err != nil {
		return err
	}
	formats := wire.Formats(message.ResultFormatCodes)
	if columns != nil {
		if err := formats.Check(columns); err != nil {
			return err
		}
	}
	p := s.newPortal(statement, arguments)
	p.name, p.columns, p.formats = message.DestinationPortal, columns, formats
	if s.portals[p.name] = p; statement.isQuery() && statement.binding.profile.OnlyReads() {
		s.waiting = append(s.waiting, p)
	}
	return nil
}

func (s *session) DescribeStatement(name string) (wire.Description, error) {
	s.begin()
	p, err := s.findStatement(name)
	if err != nil {
		return wire.Description{}, err
	}
	columns, err := s.resultColumns(p)
	if columns != nil && s.tx.state == txFailed {
		err = router.ErrFailedTransaction
	}
	return wire.Description{Parameters: p.params, Columns: columns}, err
}

func (s *session) findPortal(name string) (*portal, error) {
	if p := s.portals[name]; p != nil {
		return p, nil
	}
	return nil, pgerr.New(codes.InvalidCursorName, `portal "%s" does not exist`, name)
}

func (s *session) DescribePortal(name string) (wire.Description, error) {
	p, err := s.findPortal(name)
	if err != nil {
		return wire.Description{}, err
	}
	if p.columns != nil && s.tx.state == txFailed {
		err = router.ErrFailedTransaction
	}
	return wire.Description{Columns: p.columns, Formats: p.formats}, err
}

func (s *session) Execute(name string, limit int64) error {
	p, err := s.findPortal(name)
	if err != nil {
		return err
	}
	if p.prepared.statement == nil {
		s.conn.Send(&pgproto3.EmptyQueryResponse{})
		return nil
	}
	s.waiting = slices.DeleteFunc(s.waiting, func(other *portal) bool { return other == p })
	s.Pause()
	s.begin()
	s.noteActivity(p.prepared.script)
	tag, err := s.run(p, limit)
	switch {
	case err != nil:
		return wire.InStatement(err, p.prepared.script)
	case limit > 0 && p.cursor != nil && tag.Rows == limit:
		s.conn.Send(&pgproto3.PortalSuspended{})
	default:
		s.conn.SendComplete(tag)
	}
	return nil
}

func (s *session) CloseStatement(name string) { delete(s.statements, name) }

func (s *session) ClosePortal(name string) {
	p := s.portals[name]
	delete(s.portals, name)
	// A portal that is running, such as a COMMIT's own, is closed when it is done.
	if p != nil && p != s.running.Load() {
		p.close()
	}
}
