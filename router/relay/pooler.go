package relay

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5/pgproto3"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/pg/settings"
	"github.com/yoda-proxy/yoda/router"
	"github.com/yoda-proxy/yoda/router/relay/link"
	"github.com/yoda-proxy/yoda/router/skim"
	"github.com/yoda-proxy/yoda/wire"
)

// pooling is what a session keeps because its upstream is a pooler, which may give each transaction another backend.
// Yoda's settings would there pass to other clients, and prepared statements would be lost.
type pooling struct {
	// lent are the statements that have been prepared upstream since the last Sync.
	lent []string
	// defaults are the upstream's own values of heldSettings. Any other is that of a SET LOCAL.
	defaults []string

	mu sync.Mutex
	// values are the session's own settings, by their names in lower case. started are those of its startup message, and
	// committed those from before its transaction, if that has changed any.
	values, started, committed map[string]string
	// savepoints are those that were made since committed was.
	savepoints []savedValues
}

type savedValues struct {
	name   string
	values map[string]string
}

// newPooling takes yoda's settings out of a startup message, since a pooler would refuse them.
func newPooling(startup *wire.Startup) *pooling {
	p := &pooling{started: map[string]string{}}
	asked, _ := startup.Settings() // Options that are not understood here are the upstream's to judge.
	others := slices.DeleteFunc(asked, func(parameter wire.Parameter) bool {
		if isYodaSetting(parameter.Name) {
			p.started[strings.ToLower(parameter.Name)] = parameter.Value
		}
		return isYodaSetting(parameter.Name)
	})
	if p.values = maps.Clone(p.started); len(p.started) > 0 {
		startup.Parameters = append(others, wire.Parameter{Name: "user", Value: startup.User}, wire.Parameter{Name: "database", Value: startup.Database})
	}
	return p
}

// value is that of a session's setting, or else empty.
func (p *pooling) value(name string) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.values[name]
}

// overlay puts the session's settings among the upstream's values of heldSettings.
func (p *pooling) overlay(upstream []string) {
	if p.defaults == nil {
		p.defaults = slices.Clone(upstream)
	}
	for i, name := range heldSettings {
		if own := p.value(name); own != "" && upstream[i] == p.defaults[i] {
			upstream[i] = own
		}
	}
}

func (p *pooling) change(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.committed == nil {
		p.committed = maps.Clone(p.values)
	}
	change()
}

// transactionEnded is called on the link's goroutine.
func (p *pooling) transactionEnded(end link.Idle) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if end.Aborted && p.committed != nil {
		p.values = p.committed
	}
	p.committed, p.savepoints = nil, nil
}

func (p *pooling) hasChanged() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.committed != nil
}

// followSavepoint makes the settings roll back with one.
func (p *pooling) followSavepoint(control *pg.TransactionStmt) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.committed == nil {
		return
	}
	before, values := 0, p.committed // One that is not listed is older than them all.
	for i, saved := range p.savepoints {
		if saved.name == control.SavepointName {
			before, values = i, saved.values
		}
	}
	switch control.Kind {
	case pg.TransactionStmtKind_TRANS_STMT_SAVEPOINT:
		p.savepoints = append(p.savepoints, savedValues{control.SavepointName, maps.Clone(p.values)})
	case pg.TransactionStmtKind_TRANS_STMT_RELEASE:
		p.savepoints = p.savepoints[:before]
	default:
		p.savepoints, p.values = append(p.savepoints[:before], savedValues{control.SavepointName, values}), maps.Clone(values)
	}
}

// needsLook reports whether a statement may concern what is kept here, although it does not name yoda.
func (p *pooling) needsLook(g skim.Gist) bool {
	return p != nil && (g.Verb == skim.Prepare || g.Verb == skim.Execute || g.Verb == skim.Set && g.SetsState ||
		g.Verb == skim.Transaction && g.Effect == skim.NoEffect && p.hasChanged())
}

// startPooled checks the startup's settings, and that the pooler leads to the database that is mirrored.
func (s *session) startPooled() error {
	for name, value := range s.pooling.started {
		if err := s.checkSetting(name, value); err != nil {
			return err
		}
	}
	reply, err := s.askApart(s.question("SELECT pg_catalog.current_database()"))
	if err != nil {
		return err
	}
	if reached := s.decode(reply.Results[0][0][0]); s.unmirrored == "" && reached != s.Source.Database() {
		s.unmirrored = "the pooler leads to database " + reached + ", and capture_source to another"
	}
	return nil
}

// keepHere does a statement's work on what is kept here, and reports whether that has answered it.
func (s *session) keepHere(x *call, c *command) (answered bool, err error) {
	p, node := s.pooling, c.node()
	switch set := node.GetVariableSetStmt(); {
	case set.GetKind() == pg.VariableSetKind_VAR_RESET_ALL, node.GetDiscardStmt().GetTarget() == pg.DiscardMode_DISCARD_ALL:
		if err = s.link.Settle(); err == nil {
			p.change(func() { p.values = maps.Clone(p.started) })
		}
	case isYodaSetting(set.GetName()) && !set.IsLocal:
		return true, s.setHere(set)
	case node.GetTransactionStmt().GetSavepointName() != "":
		if err = s.link.Settle(); err == nil {
			p.followSavepoint(node.GetTransactionStmt())
			s.state.stale = true
		}
	case node.GetPrepareStmt() != nil:
		s.link.Quietly(&pgproto3.Close{ObjectType: 'S', Name: s.encode(node.GetPrepareStmt().Name)})
		x.joined = true
	case node.GetExecuteStmt() != nil:
		s.lend(s.encode(node.GetExecuteStmt().Name))
		x.joined = true
	case node.GetDeallocateStmt().GetName() != "":
		s.lend(s.encode(node.GetDeallocateStmt().Name))
		x.joined, err = true, s.link.Settle()
	case c.NamesYoda && slices.ContainsFunc(c.uses.calls, setsForSession):
		err = pgerr.Unsupported("set_config of one of yoda's settings for the session, behind a pooler,").WithHint("Use SET, or pass true as the last argument.")
	}
	return false, err
}

func setsForSession(call *pg.FuncCall) bool {
	_, name := calledName(call)
	if name != "set_config" || len(call.Args) != 3 || !isYodaSetting(constantText(call.Args[0]).GetSval()) {
		return false
	}
	local, _ := pgtypes.ParseBool(constantText(call.Args[2]).GetSval())
	return !local && !call.Args[2].GetAConst().GetBoolval().GetBoolval()
}

// setHere answers a SET or RESET of one of yoda's settings, whose value has been checked.
func (s *session) setHere(set *pg.VariableSetStmt) error {
	p, name, tag := s.pooling, strings.ToLower(set.Name), "SET"
	value := p.started[name]
	switch set.Kind {
	case pg.VariableSetKind_VAR_SET_VALUE:
		value, _ = settings.ValueOf(set)
	case pg.VariableSetKind_VAR_SET_CURRENT:
		_, value, _ = s.state.parameters.Show(name)
	case pg.VariableSetKind_VAR_RESET:
		tag = "RESET"
	default:
	}
	if err := s.link.Settle(); err != nil {
		return err
	}
	if status, _ := s.link.Status(); status == wire.TxFailed && !s.batch.bound {
		return router.ErrFailedTransaction
	} else if status != wire.TxIdle || s.batch.bound { // It also ends the effect of a SET LOCAL.
		if _, err := s.ask(s.question("SELECT pg_catalog.set_config($1, NULL, true)", name)); err != nil {
			return err
		}
	}
	p.change(func() { p.values[name] = value })
	s.state.stale, s.state.usesYoda = true, true
	return s.complete(wire.Tag{Command: tag})
}

// lend prepares a statement on the backend that the session has now, in place of any that another client has left there.
func (s *session) lend(name string) {
	if !s.makeRoomFor(name) {
		return
	}
	st := s.statements[name]
	switch {
	case st != nil:
		if st.Verb == skim.Execute {
			s.lend(st.name)
		}
		s.link.Quietly(&pgproto3.Parse{Name: name, Query: st.upstreamText(), ParameterOIDs: st.upstreamParameters})
	case s.preparedBySQL[name] != nil:
		s.link.Quietly(append(questionOf(string(s.preparedBySQL[name].text)), closePrivate...)...)
	}
}

// makeRoomFor frees a statement's name upstream, unless the statement has been lent already.
func (s *session) makeRoomFor(name string) (freed bool) {
	if slices.Contains(s.pooling.lent, name) {
		return false
	}
	s.pooling.lent = append(s.pooling.lent, name)
	s.link.Quietly(&pgproto3.Close{ObjectType: 'S', Name: name})
	return true
}

// takeBack closes the statements that were lent, before a Sync that may end the session's hold on its backend.
func (s *session) takeBack() {
	if s.pooling == nil {
		return
	}
	for _, name := range s.pooling.lent {
		// The mirror may yet ask about one whose portal waits.
		if !slices.ContainsFunc(slices.Collect(maps.Values(s.portals)), func(p portal) bool { return p.bind != nil && p.bind.PreparedStatement == name }) {
			s.link.Quietly(&pgproto3.Close{ObjectType: 'S', Name: name})
		}
	}
	s.pooling.lent = s.pooling.lent[:0]
}
