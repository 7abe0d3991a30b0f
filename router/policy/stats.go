package policy

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/yoda-proxy/yoda/internal/pg/settings"
)

const maxShapes = 2_000

// QueryStats sums up the executions of one shape on one route.
type QueryStats struct {
	Shape string
	Route settings.Route
	// Reason is that of the latest execution. If the source had to step in, it is why the mirror did not answer.
	Reason string
	// Fallbacks counts the executions that were meant for the other engine. FallbackReason is the latest one's.
	Calls, Rows, Fallbacks int64
	FallbackReason         string
	Total, Longest         time.Duration
	// Times are the shape's on both routes, as its latest choice by speed saw them, or else as they have averaged.
	Times Times
}

// Execution is one run of a query. None of its texts may hold a user's values.
type Execution struct {
	Shape  string
	Route  settings.Route
	Reason string
	// Fallback says why the engine that was chosen first did not answer; empty if it did.
	Fallback string
	Rows     int64
	Elapsed  time.Duration
	Times    Times
	// Unranked is set for a write, and for a question to the proxy itself, whose reasons are of no interest.
	Unranked bool
}

type statsKey struct {
	shape string
	route settings.Route
}

func (k statsKey) other() statsKey { return statsKey{k.shape, OtherRoute(k.route)} }

// OtherRoute returns olap for oltp, and oltp for the others.
func OtherRoute(route settings.Route) settings.Route {
	if route.IsMirror() {
		return settings.RouteOLTP
	}
	return settings.RouteOLAP
}

// Stats holds the costliest shapes. The zero Stats is empty, and it is safe for concurrent use.
type Stats struct {
	mu      sync.Mutex
	queries map[statsKey]*QueryStats
	reasons reasons
	// These count every execution, whatever shapes have been forgotten.
	olap, oltp totals
}

type totals struct {
	calls, fallbacks atomic.Int64
	// latency is guarded by the mutex.
	latency Latency
}

// LatencyBounds are the upper bounds of Latency's buckets.
var LatencyBounds = [...]time.Duration{
	250 * time.Microsecond, time.Millisecond, 2500 * time.Microsecond, 10 * time.Millisecond, 25 * time.Millisecond, 100 * time.Millisecond,
	250 * time.Millisecond, time.Second, 2500 * time.Millisecond, 10 * time.Second, time.Minute,
}

// Latency counts executions by their times. The last bucket has no bound.
type Latency struct {
	Buckets [len(LatencyBounds) + 1]uint64
	Total   time.Duration
}

// Latency returns that of the executions which a route has recorded.
func (s *Stats) Latency(route settings.Route) Latency {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.totalsOf(route).latency
}

func (s *Stats) totalsOf(route settings.Route) *totals {
	if route.IsMirror() {
		return &s.olap
	}
	return &s.oltp
}

// Count counts a statement whose shape is not recorded.
func (s *Stats) Count(route settings.Route) { s.totalsOf(route).calls.Add(1) }

// Calls returns how many statements a route has run, and how many of those were meant for the other.
func (s *Stats) Calls(route settings.Route) (calls, fallbacks int64) {
	return s.totalsOf(route).calls.Load(), s.totalsOf(route).fallbacks.Load()
}

// Record counts an execution.
func (s *Stats) Record(e Execution) {
	s.Count(e.Route)
	s.mu.Lock()
	defer s.mu.Unlock()
	latency := &s.totalsOf(e.Route).latency
	bucket, _ := slices.BinarySearch(LatencyBounds[:], e.Elapsed)
	latency.Buckets[bucket]++
	latency.Total += e.Elapsed
	key := statsKey{e.Shape, e.Route}
	q := s.queries[key]
	if q == nil {
		s.makeRoom()
		q = &QueryStats{Shape: e.Shape, Route: e.Route}
		s.queries[key] = q
	}
	if e.Route == settings.RouteOLTP && !e.Unranked {
		e.Reason = cmp.Or(e.Fallback, e.Reason)
		s.reasons.add(e.Reason, e.Elapsed)
	}
	q.Reason, q.Calls, q.Rows = e.Reason, q.Calls+1, q.Rows+e.Rows
	q.Total, q.Longest = q.Total+e.Elapsed, max(q.Longest, e.Elapsed)
	if e.Times != (Times{}) {
		if q.Times = e.Times; s.queries[key.other()] != nil {
			s.queries[key.other()].Times = e.Times
		}
	}
	if e.Fallback != "" {
		s.totalsOf(e.Route).fallbacks.Add(1)
		q.Fallbacks, q.FallbackReason = q.Fallbacks+1, e.Fallback
	}
}

// makeRoom forgets the cheaper half of the shapes when there are too many.
func (s *Stats) makeRoom() {
	if s.queries == nil {
		s.queries, s.reasons = map[statsKey]*QueryStats{}, reasons{}
	}
	if len(s.queries) >= maxShapes {
		for _, q := range s.sorted()[maxShapes/2:] {
			delete(s.queries, statsKey{q.Shape, q.Route})
		}
	}
}

// Queries lists the shapes, the costliest first.
func (s *Stats) Queries() []QueryStats {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.sorted()
}

// average replaces a time that was not measured by that of the executions, if there were any.
func (s *Stats) average(t *Time, key statsKey) {
	if q := s.queries[key]; q != nil && t.Basis < Measured {
		*t = Time{q.Total / time.Duration(q.Calls), Measured}
	}
}

func (s *Stats) sorted() []QueryStats {
	all := make([]QueryStats, 0, len(s.queries))
	for _, q := range s.queries {
		listed := *q
		s.average(&listed.Times.Source, statsKey{q.Shape, settings.RouteOLTP})
		s.average(&listed.Times.Mirror, statsKey{q.Shape, settings.RouteOLAP})
		all = append(all, listed)
	}
	slices.SortFunc(all, func(a, b QueryStats) int { return cmp.Compare(b.Total, a.Total) })
	return all
}
