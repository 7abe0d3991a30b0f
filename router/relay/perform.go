package relay

import (
	"cmp"
	"context"
	"errors"

	"github.com/jackc/pgx/v5/pgproto3"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/settings"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/router/cursor"
	"github.com/yoda-proxy/yoda/router/policy"
	"github.com/yoda-proxy/yoda/router/relay/link"
)

// call is one execution of a statement: a simple query, or an Execute.
type call struct {
	simple bool
	// statement is the client's, if its portal is bound upstream.
	statement *statement
	portal    string
	limit     int64
	// bind has the parameters and the result formats. It is nil for a portal that has been executed before.
	bind *pgproto3.Bind
	// formatsOwnRows is set for a statement, such as COPY, to whose query the result formats do not apply.
	formatsOwnRows bool
	// timer is set for a read that is left to the upstream.
	timer link.Timer
	// runsQuery is set if the mirror is to run the read, should it be chosen. early is its head start, or nil.
	runsQuery bool
	early     *headStart
}

// perform takes the closer look at a statement. Unless it has answered or failed, the statement is to be relayed.
func (s *session) perform(x *call, c *command) (answered bool, err error) {
	defer s.stopClock()
	ours := c.isOurs(s.latest.Load())
	if c.namesYoda && !ours {
		if err := s.prepareSettings(x, c); err != nil {
			return false, err
		}
	}
	switch node := c.node(); {
	case c.explainsRoute():
		return true, s.explain(x, c)
	case node.GetFetchStmt() != nil:
		return s.fetch(x, node.GetFetchStmt())
	case node.GetExecuteStmt() != nil:
		return s.executePrepared(x, node.GetExecuteStmt().Name, c)
	case c.verb.isControl():
		s.forget(node)
		return false, nil
	}
	r := c.read()
	if r == nil && s.mustNotRelay(ours) {
		r = c.tableRead()
	}
	switch {
	case r == nil:
		return false, s.admit(c, ours)
	case c.verb == verbDeclare:
		return s.declare(x, c, r)
	case c.verb == verbCopy:
		return s.copyOut(x, c, r)
	}
	return s.answer(x, r)
}

// admit checks a statement that is no read before it is relayed.
func (s *session) admit(c *command, ours bool) error {
	explain := c.node().GetExplainStmt()
	switch {
	case ours:
		return pgerr.Unsupported("history, or one of yoda's relations or functions, in a statement that the upstream runs").
			WithHint("Read it with a SELECT, a cursor or COPY.")
	case !s.state.restricted(), c.verb == verbPrepare, explain != nil && !hasOption(explain, "analyze"):
	case s.state.invalid != nil:
		return s.state.invalid
	case c.parsed == nil:
		return c.place(c.unparsed)
	case explain != nil && !c.uses.writes:
		return pgerr.Unsupported("EXPLAIN ANALYZE while yoda.as_of is set")
	default:
		return errAsOfWrite
	}
	if c.verb == verbAlter && c.parsed != nil {
		return s.beforeAltering(c.parsed)
	}
	return nil
}

// prepareSettings checks the values that a statement gives yoda's settings, and readies those that it asks for.
func (s *session) prepareSettings(x *call, c *command) error {
	set, asks := c.node().GetVariableSetStmt(), isYodaSetting(c.node().GetVariableShowStmt().GetName())
	if s.state.row == nil && (asks || isYodaSetting(set.GetName()) || c.setsState && set == nil) {
		return refuse(s.unmirrored)
	} else if set != nil {
		return s.checkSet(set)
	}
	for _, call := range c.uses.calls {
		_, name := calledName(call)
		asks = asks || name == "current_setting"
		if name == "set_config" && len(call.Args) == 3 && constantText(call.Args[1]) != nil {
			if err := s.checkSetting(constantText(call.Args[0]).GetSval(), constantText(call.Args[1]).Sval); err != nil {
				return err
			}
		}
	}
	if asks && s.state.row != nil {
		return s.publishSettings(x.simple)
	}
	return nil
}

func constantText(node *pg.Node) *pg.String { return node.GetAConst().GetSval() }

// forget drops what is kept here of the statements and cursors that a statement ends.
func (s *session) forget(node *pg.Node) {
	everything := node.GetDiscardStmt().GetTarget() == pg.DiscardMode_DISCARD_ALL
	closing, deallocating := node.GetClosePortalStmt(), node.GetDeallocateStmt()
	if everything || closing != nil && closing.Portalname == "" {
		s.forgetResults()
	} else if closing != nil {
		s.forgetResult(s.encode(closing.Portalname))
	}
	for name := range s.statements {
		if name != "" && (everything || deallocating != nil && (deallocating.Isall || s.encode(deallocating.Name) == name)) {
			delete(s.statements, name)
		}
	}
}

// beforeAltering has capture unpublish the tables that these statements could not change while they are published.
func (s *session) beforeAltering(statements ...*parse.Statement) error {
	if s.Capture == nil || s.unmirrored != "" {
		return nil
	}
	if err := s.link.Settle(); err != nil {
		return err
	}
	nodes := make([]*pg.Node, len(statements))
	for i, statement := range statements {
		nodes[i] = statement.Node
	}
	sql, done := s.Capture.BeforeDDL(s.ctx, nodes, s.state.path, s.decode(s.state.row[stateUser]))
	var err error
	if sql != "" {
		_, err = s.ask(s.question(sql))
	}
	s.afterAltering = append(s.afterAltering, done, func() { s.altered.Add(1) })
	return err
}

// open starts a read on the mirror. It returns nil if the read is to be relayed.
func (s *session) open(x *call, r *read, options cursor.Options) (opened *result, err error) {
	ctx, cancel := context.WithCancelCause(s.ctx)
	s.limitTime(cancel)
	defer func() {
		if opened == nil {
			cancel(errCanceled)
		}
	}()
	x.runsQuery = true
	defer s.dropHeadStart(x)
	chosen, err := s.route(ctx, x, r)
	if err != nil {
		return nil, whyCanceled(ctx, err)
	}
	execution := policy.Execution{Shape: policy.Shape(r.text), Route: chosen.Route, Reason: chosen.Reason}
	if chosen.fallback {
		execution.Fallback = chosen.Reason
	}
	if chosen.Route == settings.RouteOLAP {
		var rows *startedRows
		err := s.vouchFor(x, r, chosen, execution.Shape)
		if err == nil {
			rows, err = s.query(x, chosen)
		}
		if err == nil {
			return s.newResult(chosen, rows, options, cancel, execution), nil
		}
		if _, fromUpstream := errors.AsType[*link.Failure](err); fromUpstream || endsConnection(err) {
			return nil, err
		} else if !chosen.Either || ctx.Err() != nil {
			return nil, r.place(whyCanceled(ctx, refuseDoubt(err)))
		}
		execution.Fallback = fallbackReason(err)
	}
	x.timer = s.timer(execution)
	return nil, nil
}

// describeOurs returns the stand-in and the parameter types of a statement in yoda's own SQL that is being prepared.
func (s *session) describeOurs(c *command) (standIn string, parameters []uint32, err error) {
	r := c.read()
	switch {
	case c.explainsRoute():
		r, standIn = c.nestedRead(verbExplain), explainStandIn
	case r == nil && c.tableRead() == nil:
		return "", nil, s.admit(c, true)
	case r == nil || r.nested:
		r, standIn = cmp.Or(r, c.tableRead()), "-- yoda-proxy answers this statement."
	}
	b, err := s.bindToRoute(s.currentView(s.ctx), r, c.declared, true)
	if d, doubtful := errors.AsType[*doubt](err); doubtful && d.outdated {
		if err := s.lookAgain(s.ctx, true); err != nil {
			return "", nil, err
		}
		b, err = s.bindToRoute(s.currentView(s.ctx), r, c.declared, true)
	}
	d, doubtful := errors.AsType[*doubt](err)
	switch {
	case err == nil:
		return cmp.Or(standIn, b.standIn()), b.parameterOIDs(), nil
	case c.explainsRoute() && !r.isOurs(s.latest.Load()):
		reply, err := s.ask(s.describeUpstream(r.text, r.declared))
		if err != nil {
			return "", nil, r.place(err)
		}
		return standIn, reply.Descriptions[0].Parameters, nil
	case doubtful:
		return "", nil, cmp.Or(r.place(d.cause), refuse(d.reason))
	}
	return "", nil, err
}
