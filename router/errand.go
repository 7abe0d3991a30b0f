package router

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/pg/settings"
	"github.com/yoda-proxy/yoda/olap"
	"github.com/yoda-proxy/yoda/olap/cluster"
)

// errand takes an admitted query to the mirror: it waits until that is fresh enough, and runs it.
type errand struct {
	*Reader
	q     *Query
	shape string
	// values say how fresh. If they are nil, the mirror must have everything.
	values *settings.Values
	// patience bounds waited, unless it is zero.
	patience, waited time.Duration
	// needsCluster is set if the mirror may not answer alone, and usedCluster once it has not.
	needsCluster, usedCluster bool
}

var errBehind = &Decline{Reason: "the mirror did not catch up in time"}

func (e *errand) position() Position {
	p := e.q.Position
	if e.values != nil && e.values.Eventual && !p.Strong && !p.needsSnapshot(e.mirror) {
		p.Eventual, p.MaxLag = true, e.values.MaxLag
	}
	p.Insist, p.Latest = e.patience == 0, e.isLatest()
	return p
}

func (e *errand) request() olap.Request {
	return olap.Request{Shape: e.shape, Summaries: e.shape != "" && e.values.Summaries && e.isLatest()}
}

// isLatest is false for the cluster, which can be told only of changes that are merged.
func (e *errand) isLatest() bool { return !e.needsCluster && e.q.isLatest(e.mirror) }

func (e *errand) stamps() (stamps []olap.Stamp) {
	for _, table := range e.q.Position.Tables {
		stamps = append(stamps, e.mirror.Stamp(table.OID))
	}
	return stamps
}

func (e *errand) await(ctx context.Context) error {
	if e.q.Pin.taken() && !e.q.Position.Repeatable {
		return nil
	}
	position := e.position()
	if e.q.Tree != nil && e.q.Tree.ReadsTransactions() { // Like a table that is not known, they may come from any source.
		position.Tables, position.Eventual = append(slices.Clip(position.Tables), catalog.AllTransactions), false
	}
	return e.reach(ctx, position)
}

func (e *errand) reach(ctx context.Context, position Position) error {
	began := time.Now()
	if !position.Insist {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, e.patience-e.waited, errBehind)
		defer cancel()
	}
	err := e.mirror.Await(ctx, position)
	e.waited += time.Since(began)
	switch refusal, hasCode := errors.AsType[*pgerr.Error](err); {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case hasCode:
		return &Decline{Reason: err.Error(), Cause: refusal}
	}
	return &Decline{Reason: err.Error()}
}

// query follows await.
func (e *errand) query(ctx context.Context) (pgtypes.Rows, error) {
	rows, err := e.start(ctx, false)
	if errors.Is(err, olap.ErrUnmerged) {
		return e.queryMerged(ctx)
	}
	return rows, err
}

func (e *errand) queryMerged(ctx context.Context) (pgtypes.Rows, error) {
	position := e.position()
	position.Unmerged = true
	if err := e.reach(ctx, position); err != nil {
		return nil, err
	}
	return e.start(ctx, true)
}

func (e *errand) start(ctx context.Context, merged bool) (rows pgtypes.Rows, err error) {
	q, frame, request := e.q, *e.q.Frame, e.request()
	frame.Ctx, request.Merged = ctx, merged
	run := func(state querier) (pgtypes.Rows, error) {
		if rows, taken, err := e.tryCluster(state, cluster.Read{Frame: &frame, Query: q.Tree.Query, Forced: e.needsCluster}); taken {
			return rows, err
		}
		if q.Position.needsSnapshot(e.mirror) {
			return state.QueryAt(&frame, q.Tree.Query, q.Position)
		}
		return state.Query(&frame, q.Tree.Query)
	}
	switch {
	case e.isLatest():
		rows, err = e.mirror.QueryLatest(&frame, q.Tree.Query, request)
	case q.Pin != nil:
		rows, err = q.Pin.query(ctx, e.mirror, q.Position.Repeatable, run)
	default:
		rows, err = run(e.mirror)
	}
	if q.Tree.HidesRows {
		return Discreetly(rows, err)
	}
	return rows, err
}
