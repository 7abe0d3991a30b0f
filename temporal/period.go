package temporal

import (
	"fmt"
	"slices"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// Period is a closed range of instants. It shows the versions, other than tombstones, that were active at any of them.
// A version that was superseded within its own transaction was never active.
type Period struct{ First, Last Instant }

// PeriodOf returns the instants that a form of time travel covers. AsOf uses only from.
func PeriodOf(kind plan.PeriodKind, from, to Instant) Period {
	switch {
	case kind == plan.AsOf:
		to = from
	case kind == plan.FromTo && to != Beginning && to != Forever:
		to--
	}
	return Period{First: from, Last: to}
}

// Empty reports whether the period ends before it starts.
func (p Period) Empty() bool { return p.Last < p.First }

// Gap is a time in which a table's changes were not captured: after After, and before Until.
type Gap struct{ After, Until Instant }

// Gaps are a table's gaps, in order. Its methods do not change the slice.
type Gaps []Gap

// Add joins a gap to those that it overlaps. One that holds no instant changes nothing.
func (g Gaps) Add(gap Gap) Gaps {
	if gap.After != Beginning && gap.After+1 >= gap.Until {
		return g
	}
	var before, after Gaps
	for _, other := range g {
		switch {
		case other.Until <= gap.After:
			before = append(before, other)
		case other.After >= gap.Until:
			after = append(after, other)
		default:
			gap = Gap{After: min(gap.After, other.After), Until: max(gap.Until, other.Until)}
		}
	}
	return slices.Concat(before, Gaps{gap}, after)
}

// Open adds a gap that has not ended.
func (g Gaps) Open(after Instant) Gaps { return g.Add(Gap{After: after, Until: Forever}) }

// Close ends the last gap, if it has not ended.
func (g Gaps) Close(until Instant) Gaps {
	last := len(g) - 1
	if last < 0 || g[last].Until != Forever {
		return g
	}
	return g[:last].Add(Gap{After: g[last].After, Until: until})
}

// StartingAt makes everything before an instant a gap.
func (g Gaps) StartingAt(start Instant) Gaps {
	for len(g) > 0 && g[0].After < start {
		start, g = max(start, g[0].Until), g[1:]
	}
	return append(Gaps{{After: Beginning, Until: start}}, g...)
}

// Check fails if history can answer none of a period's instants, and says which it can.
func (g Gaps) Check(table string, p Period) error {
	within := func(gap Gap) bool { return (gap.After == Beginning || gap.After < p.First) && p.Last < gap.Until }
	if !slices.ContainsFunc(g, within) {
		return nil
	}
	return pgerr.New(codes.InvalidParameterValue, "history of table %q does not cover %s: it covers %s", table, p.Last, g.Covered())
}

// Covered describes the times outside the gaps.
func (g Gaps) Covered() string {
	var ranges []string
	from := Beginning
	for _, gap := range g {
		if gap.After != Beginning {
			ranges = append(ranges, fmt.Sprintf("%s to %s", from, gap.After))
		}
		from = gap.Until
	}
	if from != Forever {
		ranges = append(ranges, fmt.Sprintf("%s to now", from))
	}
	if len(ranges) == 0 {
		return "nothing yet"
	}
	return strings.Join(ranges, ", and ")
}

// NoHistory is the error for time travel in destructive mode.
func NoHistory(table string) error {
	return pgerr.New(codes.ObjectNotInPrerequisiteState, "table %q has no history", table).
		WithHint(`Start the server with --sync-mode temporal, or set sync_mode = "temporal", to keep history from then on.`)
}
