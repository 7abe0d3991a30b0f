package relay

import (
	"bytes"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/router/relay/link"
	"github.com/yoda-proxy/yoda/wire"
)

func (s *session) onQuery(message wire.Message) error {
	sql, _ := cut(message.Body())
	s.tidy()
	delete(s.statements, "")
	delete(s.portals, "")
	g, text, rest := s.skimmer.skim(sql)
	if len(bytes.TrimSpace(rest)) > 0 {
		return s.onScript(message, sql)
	}
	if !g.verb.isControl() {
		if err := s.freshen(); err != nil {
			return s.conclude(err)
		}
	}
	timer, passes := s.passes(g, func(v *view) *verdict { return s.judge(v, g, text, nil) })
	if !passes {
		x := &call{simple: true, bind: &pgproto3.Bind{}}
		if answered, err := s.perform(x, newCommand(&piece{text: s.decode(string(text))}, g, nil)); answered || err != nil {
			return s.conclude(err)
		}
		// The transaction that the proxy's questions began must not become the statement's.
		s.link.Tell(&pgproto3.Sync{})
		timer = x.timer
	}
	s.noteRelayed(g)
	s.link.Forward(message, timer)
	s.endBatch()
	return nil
}

// onScript relays several statements as they came, unless one of them needs a closer look.
func (s *session) onScript(message wire.Message, sql []byte) error {
	gists, timer, passes, err := s.skimScript(sql)
	if err != nil {
		return s.conclude(err)
	}
	alters := false
	for _, g := range gists {
		alters = alters || g.verb == verbAlter && s.Capture != nil
	}
	if !passes || alters {
		script := s.decode(string(sql))
		switch statements, err := parse.Script(script); {
		case err != nil && s.state.restricted():
			return s.conclude(wire.InStatement(err, script))
		case err != nil:
		case !passes:
			return s.conclude(s.runScript(script, statements))
		default:
			if err := s.beforeAltering(statements...); err != nil {
				return s.conclude(err)
			}
		}
	}
	for _, g := range gists {
		s.noteRelayed(g)
	}
	s.link.Forward(message, timer)
	s.endBatch()
	return nil
}

// skimScript tells whether a script can go upstream whole. The timer is that of its last read.
func (s *session) skimScript(sql []byte) (gists []gist, last link.Timer, passes bool, err error) {
	if g, _, _ := s.skimmer.skim(sql); !g.verb.isControl() {
		if err := s.freshen(); err != nil {
			return nil, nil, false, err
		}
	}
	ahead, passes := s.state, true
	for len(sql) > 0 {
		g, text, rest := s.skimmer.skim(sql)
		if sql = rest; len(gists) == 0 || gists[len(gists)-1] != g {
			gists = append(gists, g)
		}
		switch {
		case !passes:
		case ahead.stale && !g.verb.isControl() && (g.verb == verbRead || s.state.usesYoda):
			passes = false
		case (g.verb == verbAlter || g.verb == verbForget) && !g.namesYoda && !s.state.restricted():
		default:
			var timer link.Timer
			if timer, passes = s.passes(g, func(v *view) *verdict { return s.judge(v, g, text, nil) }); timer != nil {
				last = timer
			}
		}
		ahead.note(g)
	}
	return gists, last, passes, nil
}

// script runs the statements of one simple query one by one. Postgres would run them in an implicit transaction
// block, for which an explicit one stands in.
type script struct {
	*session
	implicit bool
}

func (s *session) runScript(text string, statements []*parse.Statement) (err error) {
	run, at := &script{session: s}, 0
	for _, statement := range statements {
		at += max(strings.Index(text[at:], statement.Text), 0)
		part := &piece{text: statement.Text, before: text[:at]}
		at += len(statement.Text)
		if err = run.statement(part, statement.Node.GetTransactionStmt(), len(statements) > 1); err != nil {
			break
		}
	}
	if !run.implicit {
		return err
	}
	s.state.note(gist{verb: verbTransaction})
	if err == nil {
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
	g, _, _ := s.skimmer.skim(text)
	if control != nil && s.implicit {
		if done, err := s.leaveImplicit(control, string(text)); done || err != nil {
			return err
		}
	}
	if !g.verb.isControl() {
		if err := s.freshen(); err != nil {
			return err
		}
		s.skimmer.skim(text)
	}
	timer, passes := s.passes(g, func(v *view) *verdict { return s.judge(v, g, text, nil) })
	if !passes {
		x := &call{simple: true, bind: &pgproto3.Bind{}}
		answered, err := s.perform(x, newCommand(part, g, nil))
		if err != nil {
			return err
		}
		if s.link.Tell(&pgproto3.Sync{}); answered {
			return nil
		}
		timer = x.timer
	}
	s.noteRelayed(g)
	return s.link.RunPart(string(text), part.shift(), timer)
}

var needsBlock = map[pg.TransactionStmtKind]string{
	pg.TransactionStmtKind_TRANS_STMT_SAVEPOINT:   "SAVEPOINT",
	pg.TransactionStmtKind_TRANS_STMT_RELEASE:     "RELEASE SAVEPOINT",
	pg.TransactionStmtKind_TRANS_STMT_ROLLBACK_TO: "ROLLBACK TO SAVEPOINT",
}

func outsideBlock(command string) error {
	return pgerr.New(codes.NoActiveSQLTransaction, "%s can only be used in transaction blocks", command)
}

// leaveImplicit gives a transaction statement the effect that it has in an implicit block.
func (s *script) leaveImplicit(control *pg.TransactionStmt, text string) (done bool, err error) {
	tag := "BEGIN"
	switch kind := control.Kind; {
	case needsBlock[kind] != "":
		return false, outsideBlock(needsBlock[kind])
	case control.Chain:
		return false, outsideBlock(strings.TrimPrefix(kind.String(), "TRANS_STMT_") + " AND CHAIN")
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
