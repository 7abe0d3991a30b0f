package relay

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/router"
	"github.com/yoda-proxy/yoda/router/relay/link"
	"github.com/yoda-proxy/yoda/router/skim"
	"github.com/yoda-proxy/yoda/wire"
)

func (s *session) onQuery(message wire.Message) error {
	sql, _ := cut(message.Body())
	delete(s.statements, "")
	delete(s.portals, "")
	g, text, rest := s.skimmer.Skim(sql)
	if len(bytes.TrimSpace(rest)) > 0 {
		return s.onScript(message, sql)
	}
	if !g.Verb.IsControl() {
		if err := s.freshen(); err != nil {
			return s.conclude(err)
		}
	}
	run, passes := s.passesSimple(g, text)
	if !passes {
		x := &call{simple: true, bind: &pgproto3.Bind{}}
		if answered, err := s.perform(x, s.newCommand(&piece{text: s.decode(string(text))}, g, nil)); answered || err != nil {
			return s.conclude(err)
		}
		if !x.joined { // The transaction that the proxy's questions began must not become the statement's.
			s.link.Tell(&pgproto3.Sync{})
		}
		run = x.run
	}
	s.forwardQuery(message, g, run)
	s.endBatch()
	return nil
}

// onScript relays several statements as they came, unless one of them needs a closer look.
func (s *session) onScript(message wire.Message, sql []byte) error {
	parts, passes, err := s.skimScript(sql)
	if err != nil {
		return s.conclude(err)
	}
	if said := slices.DeleteFunc(slices.Clone(parts), func(p skimmed) bool { return p.Verb == skim.None }); passes && len(said) == 1 && said[0].Verb != skim.Alter {
		s.forwardQuery(message, said[0].Gist, said[0].run)
		s.endBatch()
		return nil
	}
	needsNotes := s.scriptNeedsNotes(parts)
	if !passes || needsNotes || s.Capture != nil && slices.ContainsFunc(parts, func(p skimmed) bool { return p.Verb == skim.Alter }) {
		script := s.decode(string(sql))
		switch statements, err := parse.Script(script); {
		case err != nil && s.state.restricted():
			return s.conclude(wire.InStatement(err, script))
		case err != nil:
		case !passes:
			return s.conclude(s.runScript(script, statements, len(statements) > 1))
		case needsNotes && len(statements) > 1:
			err := s.runScript(script, joinWrites(script, statements), true)
			for _, part := range parts { // Of joined statements, only the first was skimmed again.
				s.state.note(part.Gist)
			}
			return s.conclude(err)
		default:
			if err := s.beforeAltering(statements...); err != nil {
				return s.conclude(err)
			}
		}
	}
	var timer link.Timer // One message can have only one, which is that of its last read.
	for _, part := range parts {
		timer = cmp.Or(s.noteRelayed(part.Gist, part.run), timer)
	}
	s.link.Forward(message, timer)
	s.endBatch()
	return nil
}

// skimmed is a statement of a script, and its run if it is a read.
type skimmed struct {
	skim.Gist
	run *router.Run
}

// skimScript tells whether a script can go upstream whole. Of many like statements in a row, it lists only two.
func (s *session) skimScript(sql []byte) (parts []skimmed, passes bool, err error) {
	if g, _, _ := s.skimmer.Skim(sql); !g.Verb.IsControl() {
		if err := s.freshen(); err != nil {
			return nil, false, err
		}
	}
	ahead, passes := s.state, true
	for len(sql) > 0 {
		g, text, rest := s.skimmer.Skim(sql)
		part := skimmed{Gist: g}
		switch sql = rest; {
		case !passes:
		case ahead.stale && !g.Verb.IsControl() && (g.Verb == skim.Read || s.state.usesYoda):
			passes = false
		case (g.Verb == skim.Alter || g.Verb == skim.Forget) && !g.NamesYoda && !g.NamesDatabase && !s.state.restricted() && s.pooling == nil:
		default:
			part.run, passes = s.passesSimple(g, text)
		}
		if n := len(parts); n > 1 && parts[n-1].Gist == g && parts[n-2].Gist == g {
			parts = parts[:n-1]
		}
		parts = append(parts, part)
		ahead.note(g)
	}
	return parts, passes, nil
}

// script runs the statements of one simple query one by one. Postgres would run them in an implicit transaction
// block, for which an explicit one stands in.
type script struct {
	*session
	implicit bool
}

func (s *session) runScript(text string, statements []*parse.Statement, several bool) (err error) {
	run := &script{session: s}
	for _, statement := range statements {
		part := &piece{text: statement.Text, before: text[:statement.Start]}
		if err = run.statement(part, statement.Node.GetTransactionStmt(), several); err != nil {
			break
		}
	}
	if !run.implicit {
		return err
	}
	end := skim.Gist{Verb: skim.Transaction, Effect: skim.Commits}
	if err == nil {
		err = s.signInScript(end)
	}
	s.state.note(end)
	if s.noteEffect(end); err == nil {
		_, err = s.link.Ask(&pgproto3.Query{String: "COMMIT"})
		return err
	}
	if err := s.report(err); err != nil {
		return err
	}
	s.link.Tell(&pgproto3.Sync{}, &pgproto3.Query{String: "ROLLBACK"})
	return nil
}

func (s *script) statement(part *piece, control *pg.TransactionStmt, several bool) error {
	if err := s.link.Settle(); err != nil {
		return err
	}
	if status, _ := s.link.Status(); control == nil && several && status == wire.TxIdle {
		if _, err := s.link.Ask(&pgproto3.Query{String: "BEGIN"}); err != nil {
			return err
		}
		s.implicit = true
	}
	text := []byte(s.encode(part.text))
	g, _, _ := s.skimmer.Skim(text)
	if control != nil && s.implicit {
		if done, err := s.leaveImplicit(control, string(text)); done || err != nil {
			return err
		}
	}
	if !g.Verb.IsControl() {
		if err := s.freshen(); err != nil {
			return err
		}
		s.skimmer.Skim(text)
	}
	run, passes := s.passesSimple(g, text)
	if !passes {
		x := &call{simple: true, bind: &pgproto3.Bind{}}
		answered, err := s.perform(x, s.newCommand(part, g, nil))
		if err != nil {
			return err
		}
		if answered || !x.joined {
			s.link.Tell(&pgproto3.Sync{})
		}
		if answered {
			return nil
		}
		run = x.run
	}
	if err := s.signInScript(g); err != nil {
		return err
	}
	s.batch.worked = false // Each statement is waited for.
	return s.link.RunPart(string(text), part.shift(), s.noteRelayed(g, run))
}

var needsBlock = map[pg.TransactionStmtKind]string{
	pg.TransactionStmtKind_TRANS_STMT_SAVEPOINT:   "SAVEPOINT",
	pg.TransactionStmtKind_TRANS_STMT_RELEASE:     "RELEASE SAVEPOINT",
	pg.TransactionStmtKind_TRANS_STMT_ROLLBACK_TO: "ROLLBACK TO SAVEPOINT",
}

// leaveImplicit gives a transaction statement the effect that it has in an implicit block.
func (s *script) leaveImplicit(control *pg.TransactionStmt, text string) (done bool, err error) {
	tag := "BEGIN"
	switch kind := control.Kind; {
	case needsBlock[kind] != "":
		return false, router.NeedsBlock(needsBlock[kind])
	case control.Chain:
		return false, router.NeedsBlock(strings.TrimPrefix(kind.String(), "TRANS_STMT_") + " AND CHAIN")
	case kind == pg.TransactionStmtKind_TRANS_STMT_COMMIT_PREPARED, kind == pg.TransactionStmtKind_TRANS_STMT_ROLLBACK_PREPARED:
		return false, nil
	case kind == pg.TransactionStmtKind_TRANS_STMT_START:
		tag = "START TRANSACTION"
	case kind != pg.TransactionStmtKind_TRANS_STMT_BEGIN:
		s.implicit = false
		return false, s.speak(func() error {
			s.conn.SendError(pgerr.Warning(codes.NoActiveSQLTransaction, "there is no transaction in progress"))
			return nil
		})
	}
	// Asking privately drops the warning that a transaction is already in progress.
	if _, err := s.link.Ask(&pgproto3.Query{String: text}); err != nil {
		return false, err
	}
	s.implicit = false
	return true, s.complete(wire.Tag{Command: tag})
}
