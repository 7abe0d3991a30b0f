package router

import (
	"errors"
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/pg/settings"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
	"github.com/yoda-proxy/yoda/olap/cluster"
	"github.com/yoda-proxy/yoda/router/policy"
)

// clusterQuerier has a cluster compute parts of a read. It fails with cluster.ErrPassed if a read that is not forced is the mirror's alone.
// The position is nil unless the read must see one snapshot of an upstream, as for QueryAt.
type clusterQuerier interface {
	QueryCluster(read cluster.Read, position *Position) (pgtypes.Rows, error)
}

// QueryCluster implements Mirror.
func (c Captured) QueryCluster(read cluster.Read, p *Position) (_ pgtypes.Rows, err error) {
	if !read.Forced && c.Cluster == nil {
		return nil, cluster.ErrPassed
	} else if p != nil {
		if read.Rewind, err = c.rewindTo(read.Frame.Ctx, *p); err != nil {
			return nil, err
		}
	}
	return c.Cluster.Query(read)
}

// ExplainCluster implements Mirror.
func (c Captured) ExplainCluster(read cluster.Read) (cluster.Explanation, error) {
	return c.Cluster.Explain(read)
}

// QueryCluster implements Snapshot.
func (s capturedState) QueryCluster(read cluster.Read, p *Position) (pgtypes.Rows, error) {
	read.Pinned = s.Snapshot
	return s.mirror.QueryCluster(read, p)
}

// mayUseCluster is false for reads of the present, which have nothing cold, and under yoda.route = olap.
func (e *errand) mayUseCluster() bool {
	return e.needsCluster || (e.values == nil || e.values.Route != settings.RouteOLAP) &&
		slices.ContainsFunc(e.q.Tree.Scans, func(scan *plan.Scan) bool { return scan.Period != nil })
}

// tryCluster reports whether the cluster has taken the read.
func (e *errand) tryCluster(state querier, read cluster.Read) (rows pgtypes.Rows, taken bool, err error) {
	if !e.mayUseCluster() {
		return nil, false, nil
	}
	var exact *Position
	if e.q.Position.needsSnapshot(e.mirror) {
		exact = &e.q.Position
	}
	rows, err = state.QueryCluster(read, exact)
	e.usedCluster = err == nil
	return rows, !errors.Is(err, cluster.ErrPassed), err
}

// explainCluster is tryCluster for EXPLAIN.
func (e *errand) explainCluster(into *policy.Explanation) (taken bool, err error) {
	if !e.mayUseCluster() {
		return false, nil
	}
	shares, err := e.mirror.ExplainCluster(cluster.Read{Frame: e.q.Frame, Query: e.q.Tree.Query, Forced: e.needsCluster})
	if errors.Is(err, cluster.ErrPassed) {
		return false, nil
	}
	if into.Route = settings.RouteCluster; !e.needsCluster {
		into.Reason = coldReason
	}
	into.Parts, into.Tails, into.SQL, into.Plan = shares.Parts, shares.Tails, shares.SQL, shares.Plan
	return true, err
}

const coldReason = "it reads much history that only the lake has"
