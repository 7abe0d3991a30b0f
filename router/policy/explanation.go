package policy

import (
	"strings"

	"github.com/yoda-proxy/yoda/internal/pg/settings"
)

// Explanation is what EXPLAIN (YODA) shows.
type Explanation struct {
	Route  settings.Route
	Reason string
	// Times are both engines', where the choice was one of speed.
	Times Times
	// Parts are what Trino computes, and Tails the same for versions that the lake does not have yet.
	Parts, Tails []string
	// SQL and Plan are the engine's. Either may be empty.
	SQL, Plan string
}

func (e Explanation) String() string {
	text := "Route: " + string(e.Route) + "\nReason: " + e.Reason
	if e.Times != (Times{}) {
		text += "\nTime on oltp: " + e.Times.Source.String() + "\nTime on olap: " + e.Times.Mirror.String()
	}
	for _, part := range e.Parts {
		text += "\nOn Trino: " + part
	}
	for _, tail := range e.Tails {
		text += "\nOn DuckDB, for what the lake lacks: " + tail
	}
	if e.SQL != "" {
		text += "\nSQL: " + e.SQL
	}
	if e.Plan != "" {
		text += "\nPlan:\n  " + strings.ReplaceAll(strings.TrimRight(e.Plan, "\n"), "\n", "\n  ")
	}
	return text
}
