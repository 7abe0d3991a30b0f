package relay

import (
	"maps"

	"github.com/jackc/pgx/v5/pgproto3"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/router"
	"github.com/yoda-proxy/yoda/router/skim"
)

// call is one execution of a statement: a simple query, or an Execute.
type call struct {
	simple bool
	// statement is the client's, if its portal is bound upstream.
	statement *statement
	portal    string
	limit     int64
	// bound is its portal's, if that was left waiting.
	bound moment
	// executes is set for SQL's EXECUTE, and for the Bind of a statement that PREPARE made.
	executes *execution
	// bind has the parameters and the result formats. It is nil for a portal that has been executed before.
	bind *pgproto3.Bind
	// formatsOwnRows is set for a statement, such as COPY, to whose query the result formats do not apply.
	formatsOwnRows bool
	// joined is set if the statement must run in the transaction that the proxy's questions have begun.
	joined bool
	// run is set for a read that is left to the upstream.
	run *router.Run
}

// origin is the statement that the upstream parsed for the call, or nil if it is parsed anew.
func (x *call) origin() *statement {
	if x.executes != nil {
		return x.executes.statement
	}
	return x.statement
}

// isPrepared reports whether the upstream may have parsed the statement long ago.
func (x *call) isPrepared() bool { return x.executes != nil || x.bind.PreparedStatement != "" }

// perform takes the closer look at a statement. Unless it has answered or failed, the statement is to be relayed.
func (s *session) perform(x *call, c *command) (answered bool, err error) {
	defer s.stopClock()
	ours := c.isOurs(s.latest.Load())
	if c.NamesYoda && !ours {
		if err := s.prepareSettings(x, c); err != nil {
			return false, err
		}
	}
	if s.pooling != nil {
		if answered, err := s.keepHere(x, c); answered || err != nil {
			return answered, err
		}
	}
	switch node := c.node(); {
	case c.explainsRoute():
		return true, s.explain(x, c)
	case node.GetFetchStmt() != nil:
		return s.fetch(x, node.GetFetchStmt())
	case node.GetExecuteStmt() != nil:
		return s.executePrepared(x, node.GetExecuteStmt().Name, c)
	case c.Verb.IsControl():
		s.forget(node)
		return false, nil
	}
	if w := s.fedWriteIn(c); w != nil && (x.simple || x.statement.fed) {
		return s.runFed(x, c, w)
	} else if !x.simple && x.statement.fed { // Its stand-in would write nothing.
		return false, router.Refuse("it was prepared as a read of history, and its names now mean something else")
	}
	r := s.readIn(c)
	if r == nil && s.mustNotRelay(ours) {
		r = c.tableRead()
	}
	switch {
	case r == nil:
		return false, s.admit(c, ours)
	case c.Verb == skim.Declare:
		return s.declare(x, c, r)
	case c.Verb == skim.Copy:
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
			WithHint("Read it with a SELECT, a cursor, COPY, INSERT ... SELECT or CREATE TABLE AS.")
	case !s.state.restricted(), c.Verb == skim.Prepare, explain != nil && !hasOption(explain, "analyze"):
	case s.state.invalid != nil:
		return s.state.invalid
	case c.parsed == nil:
		return c.place(c.unparsed)
	case explain != nil && !c.uses.writes:
		return pgerr.Unsupported("EXPLAIN ANALYZE while yoda.as_of is set")
	default:
		return errAsOfWrite
	}
	if c.NamesDatabase {
		s.vacateFor(c.node())
	} else if c.Verb == skim.Alter && c.parsed != nil {
		return s.beforeAltering(c.parsed)
	}
	return nil
}

// prepareSettings checks the values that a statement gives yoda's settings, and readies those that it asks for.
func (s *session) prepareSettings(x *call, c *command) error {
	set, asks := c.node().GetVariableSetStmt(), isYodaSetting(c.node().GetVariableShowStmt().GetName())
	if s.state.row == nil && (asks || isYodaSetting(set.GetName()) || c.SetsState && set == nil) {
		return router.Refuse(s.unmirrored)
	} else if set != nil {
		return s.checkSet(set)
	}
	for _, call := range c.uses.calls {
		_, name := calledName(call)
		asks = asks || name == "current_setting"
		if name != "set_config" || len(call.Args) != 3 {
			continue
		}
		err := s.checkContextArgument(x, call)
		if value := constantText(call.Args[1]); value != nil {
			err = s.checkSetting(constantText(call.Args[0]).GetSval(), value.Sval)
		}
		if err != nil {
			return err
		}
	}
	if asks && s.state.row != nil {
		return s.publishSettings(x)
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
	ends := func(name string, _ *statement) bool {
		return name != "" && (everything || deallocating != nil && (deallocating.Isall || s.encode(deallocating.Name) == name))
	}
	maps.DeleteFunc(s.statements, ends)
	maps.DeleteFunc(s.preparedBySQL, ends)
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
