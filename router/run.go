package router

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/pg/settings"
	"github.com/yoda-proxy/yoda/router/policy"
)

// Run is a read that has started. Unless it is Relayed, it is the read's rows, and closing it accounts for it.
type Run struct {
	// Route is the engine that answers.
	Route settings.Route

	reader   *Reader
	read     Read
	profile  *policy.Profile
	decision policy.Decision
	// fallback says why the engine that was chosen did not answer.
	fallback string

	// first has been read from rest already. count is of the rows that have been taken.
	first        []pgtypes.Value
	rest         pgtypes.Rows
	count        int64
	stopEngine   context.CancelFunc
	ended        bool
	failed       bool
	taught, shut bool

	// began is the start of the read, and started that of the work which counts as its engine's.
	began, started time.Time
	waited         time.Duration
}

// Relayed reports whether the source is to send the rows itself. It must then call Account and Teach.
func (r *Run) Relayed() bool { return r.rest == nil }

// start tries the engine that was chosen, then the other, and then the first again if it was only given up as slow.
func (r *Run) start(ctx context.Context, source Source) error {
	d := r.decision
	if r.Route, r.started = d.Route, r.began; r.Route == settings.RouteOLTP {
		r.started = time.Now() // Only the mirror needs the estimate's round trip anyway.
	}
	err := r.ask(ctx, source, d.Limit, d.Patience)
	first, declined := errors.AsType[*Decline](err)
	if !declined || !d.Either && first.Kind != Situational {
		return err
	}
	patience := time.Duration(0)
	if first.Kind == outrun {
		patience = d.Patience
	}
	r.turn(first)
	err = r.ask(ctx, source, 0, patience)
	switch second, declined := errors.AsType[*Decline](err); {
	case !declined:
		return err
	case first.Kind == outrun, first == errBehind:
		r.turn(second)
		r.fallback = ""
		return r.ask(ctx, source, 0, 0)
	case pgerr.Is(Final(second), codes.FeatureNotSupported):
		return first
	}
	return err
}

// turn learns from a decline, and goes over to the other engine.
func (r *Run) turn(why *Decline) {
	switch {
	case why.Kind == Situational:
		r.decision = policy.Decision{Route: settings.RouteOLTP, Reason: why.Reason}
	case why.Kind == outrun:
		r.learn(time.Since(r.started), true)
		r.decision.Reason = why.Reason
	case why == errPinned: // The times say nothing of when the pin is lifted.
		r.fallback, r.decision = why.Reason, policy.Decision{Route: r.decision.Route, Reason: r.decision.Reason}
	default:
		if r.fallback = why.Reason; r.Route == settings.RouteOLAP {
			r.reader.experience.Declined(r.decision, why.Reason, why.Kind == Lasting)
		}
	}
	r.Route, r.started, r.waited = policy.OtherRoute(r.Route), time.Now(), 0
}

// ask runs the read on r.Route as far as its first row. A *Decline says that the other engine might do better.
func (r *Run) ask(ctx context.Context, source Source, limit, patience time.Duration) error {
	if r.Route == settings.RouteOLTP {
		err := r.readFirst(ctx, limit, source.Answer)
		if pgerr.Is(err, codes.FeatureNotSupported) && r.decision.Either {
			return &Decline{Reason: err.Error(), Cause: err}
		}
		return err
	}
	if err := r.reader.checkPin(r.read, r.profile); err != nil {
		return err
	}
	early := r.reader.startEarly(ctx, r.read, source)
	e, err := r.admit(ctx, source, patience)
	if err != nil {
		r.reader.abandon(early)
		return err
	}
	err = r.readFirst(ctx, limit, func(ctx context.Context) (pgtypes.Rows, error) {
		return e.finish(ctx, early)
	})
	if r.waited = e.waited; err == nil && e.usedCluster {
		if r.Route = settings.RouteCluster; !e.needsCluster {
			r.decision.Reason = coldReason
		}
	}
	if _, declined := errors.AsType[*Decline](err); err == nil || declined || ctx.Err() != nil {
		return err
	}
	return mirrorFailed(err)
}

// admit returns once the mirror may run the read.
func (r *Run) admit(ctx context.Context, source Source, patience time.Duration) (*errand, error) {
	q, err := source.Admit(ctx)
	if err != nil {
		return nil, err
	}
	if timeout := source.Settings().StatementTimeout; timeout > 0 {
		patience = min(patience, timeout/4) // The source must be left time to answer.
	}
	e := &errand{Reader: r.reader, q: q, shape: r.read.Shape, values: source.Settings(), patience: patience, needsCluster: r.decision.Cluster}
	err = e.await(ctx)
	if r.waited = e.waited; err != nil {
		return nil, err
	}
	comparing := time.Now()
	err = e.compare(ctx, r.profile, source)
	r.started = r.started.Add(time.Since(comparing))
	return e, err
}

// readFirst starts an engine, and stops it if it has no row within limit, unless that is zero.
func (r *Run) readFirst(ctx context.Context, limit time.Duration, open func(context.Context) (pgtypes.Rows, error)) error {
	inTime := func() bool { return true }
	if limit > 0 {
		ctx, r.stopEngine = context.WithCancel(ctx)
		inTime = time.AfterFunc(limit, r.stopEngine).Stop
	}
	rows, err := open(ctx)
	if err == nil && rows != nil {
		r.first, err = rows.Next()
		r.first = slices.Clone(r.first) // A write may make the store read on before this row has been fetched.
	}
	if !inTime() {
		err = &Decline{Reason: "route " + string(r.Route) + " was tried, and stopped as the slower", Kind: outrun}
	}
	if err == nil {
		r.rest = rows
	} else if rows != nil {
		rows.Close()
	}
	return err
}

// Next implements pgtypes.Rows.
func (r *Run) Next() (row []pgtypes.Value, err error) {
	if row, r.first = r.first, nil; row == nil && r.count > 0 && !r.ended {
		row, err = r.rest.Next()
	}
	if r.ended, r.failed = row == nil, r.failed || err != nil; !r.ended {
		r.count++
	}
	return row, err
}

// Delivered says that the client has had the rows that it first asked for. Its pauses after that are not the engine's time.
func (r *Run) Delivered() {
	if !r.taught {
		r.taught = true
		r.Teach(time.Since(r.started), r.failed)
	}
}

// Close implements pgtypes.Rows.
func (r *Run) Close() {
	if r.shut {
		return
	}
	r.shut, r.ended = true, true
	r.Delivered()
	if r.rest.Close(); r.stopEngine != nil {
		r.stopEngine()
	}
	r.Account(r.count, time.Since(r.began))
}

// Account adds the read to the statistics.
func (r *Run) Account(rows int64, elapsed time.Duration) {
	r.reader.stats.Record(policy.Execution{
		Shape: r.read.Shape, Route: r.Route, Reason: r.decision.Reason, Fallback: r.fallback, Rows: rows, Elapsed: elapsed, Times: r.decision.Times,
		Unranked: r.profile != nil && (r.profile.AboutProxy || r.profile.Writes),
	})
}

// Teach adds the engine's time to the reader's experience. A failure, such as a timeout, tells only that the read is slow.
func (r *Run) Teach(elapsed time.Duration, failed bool) {
	if times := r.decision.Times; !failed || elapsed > max(times.Source.Duration, times.Mirror.Duration) {
		r.learn(elapsed, failed)
	}
}

func (r *Run) learn(elapsed time.Duration, stopped bool) {
	r.reader.experience.Learn(r.decision, uint64(r.read.Values), policy.Outcome{Route: r.Route, Elapsed: elapsed, Waited: r.waited, Stopped: stopped})
}
