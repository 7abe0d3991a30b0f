package relay

import (
	"context"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/pg/settings"
	"github.com/yoda-proxy/yoda/router/policy"
	"github.com/yoda-proxy/yoda/wire"
)

const planColumn = "QUERY PLAN"

var explainStandIn = "SELECT " + nullColumn(pgtypes.Text, planColumn) + " WHERE false"

// explain answers EXPLAIN (YODA) with the route, the reason, and the plan of the engine that would run the statement.
func (s *session) explain(x *call, c *command) error {
	if len(c.node().GetExplainStmt().Options) > 1 {
		return pgerr.Unsupported("EXPLAIN (YODA) with other options, in front of Postgres,")
	}
	ctx, cancel := context.WithCancelCause(s.ctx)
	defer cancel(errCanceled)
	s.limitTime(cancel)
	x.formatsOwnRows = true
	explanation, err := s.explanation(ctx, x, c.nestedRead(verbExplain))
	if err != nil {
		return whyCanceled(ctx, err)
	}
	var rows [][]pgtypes.Value
	for line := range strings.SplitSeq(explanation.String(), "\n") {
		rows = append(rows, []pgtypes.Value{pgtypes.TextValue(line)})
	}
	return s.deliver(x, &result{
		rows: pgtypes.RowsOf(rows...), command: "EXPLAIN", columns: []wire.Column{{Name: planColumn, Type: pgtypes.Text}},
		fields: []pgproto3.FieldDescription{{Name: []byte(planColumn), DataTypeOID: uint32(pgtypes.TextOID), DataTypeSize: -1, TypeModifier: -1}},
		env:    pgtypes.Canonical, ctx: ctx, cancel: cancel,
	})
}

func (s *session) explanation(ctx context.Context, x *call, r *read) (e policy.Explanation, err error) {
	chosen := upstreamBecause("it writes")
	if r.node().GetSelectStmt() != nil && !r.uses.writes {
		if chosen, err = s.route(ctx, x, r); err != nil {
			return e, err
		}
	} else if !r.uses.writes {
		return e, pgerr.Unsupported("EXPLAIN (YODA) of this kind of statement")
	}
	if e.Route, e.Reason = chosen.Route, chosen.Reason; e.Route == settings.RouteOLAP {
		if chosen.binding.aboutProxy {
			return policy.Explanation{Route: settings.RouteOLTP, Reason: e.Reason}, nil
		}
		if s.hasTwoAnswers(chosen.binding) {
			err = s.Shadow.Admit(policy.Shape(r.text))
		}
		if err == nil {
			err = s.awaitMirror(ctx, chosen, s.state.values.Eventual)
		}
		if err == nil {
			e.SQL, e.Plan, err = s.Mirror.Explain(chosen.frame, chosen.binding.tree.Query)
		}
		if err == nil || !chosen.Either || ctx.Err() != nil {
			return e, r.place(refuseDoubt(err))
		}
		e = policy.Explanation{Route: settings.RouteOLTP, Reason: fallbackReason(err)}
	}
	parameters := r.declared
	if x.statement != nil {
		parameters = x.statement.standInParameters
	}
	reply, err := s.ask(slices.Concat(s.bindUpstream("EXPLAIN "+r.text, parameters, x.bind), messages{&pgproto3.Execute{Portal: privateName}}))
	if err != nil {
		return e, err
	}
	for _, row := range reply.Results[0] {
		e.Plan += s.decode(row[0]) + "\n"
	}
	return e, nil
}
