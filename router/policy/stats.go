package policy

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/settings"
)

const (
	maxShapes      = 2_000
	maxShapeLength = 2_000
)

// Shape returns a statement's text without its comments, and with a question mark for each value or list of values.
func Shape(sql string) string {
	scanned, err := pg.Scan(sql)
	if err != nil {
		return "?"
	}
	var shape []byte
	end := int32(0)
	for _, token := range scanned.Tokens {
		text := "?"
		switch token.Token {
		case pg.Token_SQL_COMMENT, pg.Token_C_COMMENT:
			continue
		case pg.Token_SCONST, pg.Token_USCONST, pg.Token_BCONST, pg.Token_XCONST, pg.Token_ICONST, pg.Token_FCONST, pg.Token_PARAM:
			if before := len(shape) - len("?,"); before >= 0 && string(shape[before:]) == "?," {
				shape, end = shape[:before+1], token.End
				continue
			}
		default:
			text = sql[token.Start:max(token.Start, token.End)]
		}
		if token.Start > end && len(shape) > 0 {
			shape = append(shape, ' ')
		}
		if shape, end = append(shape, text...), token.End; len(shape) > maxShapeLength {
			return strings.ToValidUTF8(string(shape[:maxShapeLength]), "") + "..."
		}
	}
	return string(shape)
}

// QueryStats sums up the executions of one shape on one route.
type QueryStats struct {
	Shape string
	Route settings.Route
	// Reason is that of the latest execution.
	Reason string
	// Fallbacks counts the executions that were meant for the other engine. FallbackReason is the latest one's.
	Calls, Rows, Fallbacks int64
	FallbackReason         string
	Total, Longest         time.Duration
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
}

type statsKey struct {
	shape string
	route settings.Route
}

// Stats holds the costliest shapes. The zero Stats is empty, and it is safe for concurrent use.
type Stats struct {
	mu      sync.Mutex
	queries map[statsKey]*QueryStats
	// These count every execution, whatever shapes have been forgotten.
	olap, oltp totals
}

type totals struct{ calls, fallbacks atomic.Int64 }

func (s *Stats) totalsOf(route settings.Route) *totals {
	if route == settings.RouteOLAP {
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
	key := statsKey{e.Shape, e.Route}
	q := s.queries[key]
	if q == nil {
		s.makeRoom()
		q = &QueryStats{Shape: e.Shape, Route: e.Route}
		s.queries[key] = q
	}
	q.Reason, q.Calls, q.Rows = e.Reason, q.Calls+1, q.Rows+e.Rows
	q.Total, q.Longest = q.Total+e.Elapsed, max(q.Longest, e.Elapsed)
	if e.Fallback != "" {
		s.totalsOf(e.Route).fallbacks.Add(1)
		q.Fallbacks, q.FallbackReason = q.Fallbacks+1, e.Fallback
	}
}

// makeRoom forgets the cheaper half of the shapes when there are too many.
func (s *Stats) makeRoom() {
	if s.queries == nil {
		s.queries = map[statsKey]*QueryStats{}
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

func (s *Stats) sorted() []QueryStats {
	all := make([]QueryStats, 0, len(s.queries))
	for _, q := range s.queries {
		all = append(all, *q)
	}
	slices.SortFunc(all, func(a, b QueryStats) int { return cmp.Compare(b.Total, a.Total) })
	return all
}
