package relay

import (
	"context"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/pg/settings"
	"github.com/yoda-proxy/yoda/router"
	"github.com/yoda-proxy/yoda/router/policy"
	"github.com/yoda-proxy/yoda/wire"
)

// explain answers EXPLAIN (YODA) with the route, the reason, and the plan of the engine that would run the statement.
func (s *session) explain(x *call, c *command) error {
	if len(c.node().GetExplainStmt().Options) > 1 {
		return pgerr.Unsupported("EXPLAIN (YODA) with other options, in front of Postgres,")
	}
	ctx, cancel := context.WithCancelCause(s.ctx)
	defer cancel(router.ErrCanceled)
	s.limitTime(cancel)
	x.formatsOwnRows = true
	r, err := s.explainedRead(x, c)
	if err != nil {
		return router.Final(err)
	}
	g := s.newReading(x, r)
	e := policy.Explanation{Route: settings.RouteOLTP, Reason: "it writes"}
	switch {
	case g.read.uses.writes:
		_, e.Plan, err = g.Explain(ctx)
	case g.read.node().GetSelectStmt() == nil:
		err = pgerr.Unsupported("EXPLAIN (YODA) of this kind of statement")
	default:
		e, err = s.reader.Explain(ctx, g.identity(), g)
	}
	if err != nil {
		return g.read.placeOwn(router.WhyCanceled(ctx, err))
	}
	return s.deliver(x, &result{
		rows: router.Lines(e.String()), command: "EXPLAIN", columns: []wire.Column{{Name: router.PlanColumn, Type: pgtypes.Text}},
		fields: []pgproto3.FieldDescription{{Name: []byte(router.PlanColumn), DataTypeOID: uint32(pgtypes.TextOID), DataTypeSize: -1, TypeModifier: -1}},
		env:    pgtypes.Canonical, ctx: ctx, cancel: cancel,
	})
}

// explainedRead looks through an EXECUTE.
func (s *session) explainedRead(x *call, c *command) (*read, error) {
	r := s.nestedRead(c)
	if execute := r.node().GetExecuteStmt(); execute != nil {
		if prepared, err := s.readPrepared(x, execute.Name, r.command); prepared != nil || err != nil {
			return prepared, err
		}
	}
	return r, nil
}
