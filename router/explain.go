package router

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/pg/settings"
	"github.com/yoda-proxy/yoda/router/policy"
)

// PlanColumn is the one column of EXPLAIN.
const PlanColumn = "QUERY PLAN"

// Explain says where Open would send a read now, and why, with that engine's plan.
func (rd *Reader) Explain(ctx context.Context, read Read, source Source) (policy.Explanation, error) {
	profile, d, err := rd.decide(ctx, read, source, true)
	if err == nil && d.Glances() { // Only the try itself can tell, and it is short.
		run := &Run{reader: rd, read: read, decision: d, Route: d.Route, started: time.Now()}
		if stopped, is := errors.AsType[*Decline](run.readFirst(ctx, d.Limit, source.Answer)); is {
			run.turn(stopped)
			profile, d, err = rd.decide(ctx, read, source, true)
		} else if !run.Relayed() {
			run.rest.Close()
		}
	}
	if err != nil {
		return policy.Explanation{}, err
	}
	e := policy.Explanation{Route: d.Route, Reason: d.Reason, Times: d.Times}
	err = rd.explainOn(ctx, read, profile, d, source, &e)
	if decline, is := errors.AsType[*Decline](err); is && (d.Either || decline.Kind == Situational) {
		e.Route, e.Reason = policy.OtherRoute(e.Route), decline.Reason
		err = rd.explainOn(ctx, read, profile, d, source, &e)
	}
	return e, Final(err)
}

func (rd *Reader) explainOn(ctx context.Context, read Read, profile *policy.Profile, d policy.Decision, source Source, e *policy.Explanation) (err error) {
	if e.Route == settings.RouteOLTP {
		if e.SQL, e.Plan, err = source.Explain(ctx); pgerr.Is(err, codes.FeatureNotSupported) {
			return &Decline{Reason: err.Error(), Cause: err}
		}
		return err
	}
	if err := rd.checkPin(read, profile); err != nil {
		return err
	}
	q, err := source.Admit(ctx)
	if err != nil {
		return err
	}
	visit := &errand{Reader: rd, q: q, shape: read.Shape, values: source.Settings(), patience: d.Patience, needsCluster: d.Cluster}
	if err := visit.await(ctx); err != nil {
		return err
	}
	taken, err := visit.explainCluster(e)
	if !taken {
		e.SQL, e.Plan, err = rd.mirror.Explain(q.Frame, q.Tree.Query, visit.request())
	}
	if err != nil && ctx.Err() == nil {
		return mirrorFailed(err)
	}
	if q.Tree.HidesRows { // Both hold figures from all of a table's rows, such as a column's least value.
		e.Parts, e.Tails, e.SQL, e.Plan = nil, nil, "", "not shown, since some rows are hidden from this role"
	}
	return err
}

// Lines returns a text as rows of one column.
func Lines(text string) pgtypes.Rows {
	var rows [][]pgtypes.Value
	for line := range strings.SplitSeq(strings.TrimRight(text, "\n"), "\n") {
		rows = append(rows, []pgtypes.Value{pgtypes.TextValue(line)})
	}
	return pgtypes.RowsOf(rows...)
}
