package relay

import (
	"slices"

	"github.com/jackc/pgx/v5/pgproto3"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/cdc/logical/pglogical"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/router"
	"github.com/yoda-proxy/yoda/router/skim"
	"github.com/yoda-proxy/yoda/wire"
)

// signature has the upstream note who made each transaction that may have written. The note travels with the client's own last
// message of the transaction, so it costs no round trip.
type signature struct {
	// note is nil if the connection's transactions get none.
	note messages
	// due is set from a statement that may have written until the note that ends its transaction.
	due bool
	// copying is set from a COPY FROM STDIN until the end of its data, before which nothing else may be sent.
	// endsQuery says that it came as a simple query, which is then still to be ended.
	copying, endsQuery bool
}

func (s *session) startSigning() {
	if s.AuthorKey != "" && s.unmirrored == "" {
		seal := s.AuthorKey.Seal(s.conn.Address())
		s.signature.note = append(questionOf(pglogical.AuthorSQL, []byte(seal)), closePrivate...)
	}
}

// defaultContextSQL gives a transaction the context $1, unless it has its own.
const defaultContextSQL = `SELECT pg_catalog.set_config('yoda.context', $1, true)
	WHERE pg_catalog.length(pg_catalog.concat(pg_catalog.current_setting('yoda.context', true))) OPERATOR(pg_catalog.=) 0`

func (s *session) sendNote() {
	if s.pooling != nil && s.pooling.value(contextSetting) != "" {
		s.link.Aside(s.question(defaultContextSQL, s.pooling.value(contextSetting))...)
	}
	s.link.Aside(s.signature.note...)
}

func (s *session) signs() bool { return s.signature.note != nil && !s.link.AsideWasDenied() }

func mayWrite(g skim.Gist) bool { return g.Effect == skim.Writes || g.Effect == skim.CopiesIn }

// needsNoteFirst is for a statement after which the writes so far would get no note, or one with another role or context.
func needsNoteFirst(g skim.Gist) bool {
	return g.Effect == skim.Commits || g.Verb == skim.Set && (g.SetsState || g.NamesYoda)
}

// noteEffect takes in a statement that is about to run.
func (s *session) noteEffect(g skim.Gist) {
	switch g.Effect {
	case skim.Writes, skim.CopiesIn:
		s.signature.due = true
	case skim.Begins:
		s.batch.boundary = g.Effect
	case skim.Commits, skim.Aborts:
		s.batch.boundary, s.signature.due = g.Effect, false
	case skim.NoEffect:
	}
}

// knownInBlock reports whether the transaction will outlast the batch.
func (s *session) knownInBlock() bool {
	if s.batch.boundary != skim.NoEffect {
		return s.batch.boundary == skim.Begins
	}
	status, known := s.link.Standing()
	return known && status != wire.TxIdle
}

// signBefore sends a note ahead of a statement that needs that. A transaction that has failed could not take it.
func (s *session) signBefore(g skim.Gist) (signed bool) {
	if !s.signature.due || !needsNoteFirst(g) || !s.signs() {
		return false
	}
	// After a statement of this batch, either the transaction is sound, or the upstream ignores the note along with the rest.
	if !s.batch.executed {
		if _, known := s.link.Standing(); !known && s.link.Settle() != nil {
			return false
		}
		if status, _ := s.link.Standing(); status != wire.TxOpen {
			return false
		}
	}
	s.sendNote()
	return true
}

// signBatch sends a note ahead of a Sync that may commit.
func (s *session) signBatch() {
	if sign := &s.signature; sign.due && !sign.copying && !s.knownInBlock() {
		if sign.due = false; s.signs() && !s.batch.failed {
			s.sendNote()
		}
	}
}

// forwardQuery relays a simple query of one statement.
func (s *session) forwardQuery(message wire.Message, g skim.Gist, run *router.Run) {
	sql, _ := cut(message.Body())
	signed := s.signBefore(g)
	// A parameter makes it fail, with another error than the extended protocol would give.
	signsAfter := mayWrite(g) && s.signs() && !s.knownInBlock() && (!g.HasParameters || g.Verb == skim.Alter)
	if signsAfter && (g.Effect == skim.CopiesIn || s.batch.bound) {
		signsAfter = s.link.Settle() == nil && !s.knownInBlock()
	}
	switch timer := s.noteRelayed(g, run); {
	case signsAfter && g.Effect == skim.CopiesIn:
		s.link.StartQuery(string(sql), true, timer)
		s.signature.copying, s.signature.endsQuery = true, true
	case signed || signsAfter:
		s.link.StartQuery(string(sql), false, timer)
		if signsAfter {
			s.sendNote()
			s.signature.due = false
		}
		s.link.EndQuery()
	default:
		s.link.Forward(message, timer)
	}
}

// followCopy sees a message while a COPY FROM STDIN may be under way, and reports whether that has dealt with it.
// If the COPY has failed, the client may go on without ending its data.
func (s *session) followCopy(message wire.Message) (handled bool) {
	kind, sign := message.Type(), &s.signature
	switch kind {
	case 'd', 'H', 'X':
		return false
	case 'S':
		return sign.endsQuery
	}
	if handled = kind == 'c' || kind == 'f'; handled {
		s.link.Forward(message, nil)
	}
	if sign.copying = false; sign.endsQuery {
		s.sendNote()
		s.link.EndQuery()
		sign.endsQuery, sign.due = false, false
	}
	return handled
}

// scriptNeedsNotes reports whether a script's transactions cannot get their notes unless it is taken apart.
func (s *session) scriptNeedsNotes(parts []skimmed) bool {
	due := s.signature.due
	for _, part := range parts {
		if due && (needsNoteFirst(part.Gist) || part.Effect == skim.Aborts) {
			return s.signs()
		}
		due = due || mayWrite(part.Gist)
	}
	ends := slices.ContainsFunc(parts, func(part skimmed) bool { return part.Effect == skim.Commits || part.Effect == skim.Aborts })
	return due && s.signs() && (ends || !s.knownInBlock())
}

// signInScript is signBefore for a statement of a script, whose earlier ones have been answered.
func (s *session) signInScript(g skim.Gist) error {
	if !s.signBefore(g) {
		return nil
	}
	if err := s.link.Settle(); err != nil {
		return err
	}
	s.link.Tell(&pgproto3.Sync{})
	return nil
}

// joinWrites makes one part of each run of plain writes, so that a long script does not wait for each of them.
func joinWrites(script string, statements []*parse.Statement) (joined []*parse.Statement) {
	writes := func(node *pg.Node) bool {
		return node.GetInsertStmt() != nil || node.GetUpdateStmt() != nil || node.GetDeleteStmt() != nil
	}
	for _, statement := range statements {
		if last := len(joined) - 1; last >= 0 && writes(joined[last].Node) && writes(statement.Node) {
			joined[last].Text = script[joined[last].Start : statement.Start+len(statement.Text)]
		} else {
			joined = append(joined, statement)
		}
	}
	return joined
}

// contextSetting is not among yodaSettings, since nothing here depends on its value.
const contextSetting = "yoda.context"

// checkContextArgument refuses a bad value that a call of set_config gives yoda.context as a parameter.
func (s *session) checkContextArgument(x *call, call *pg.FuncCall) error {
	number := int(call.Args[1].GetParamRef().GetNumber())
	if constantText(call.Args[0]).GetSval() != contextSetting || number == 0 || number > len(x.bind.Parameters) {
		return nil
	}
	return s.checkSetting(contextSetting, s.decode(string(x.bind.Parameters[number-1])))
}
