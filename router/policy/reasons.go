package policy

import (
	"cmp"
	"slices"
	"time"
)

const maxReasons = 1_000

// ReasonStats sums up the executions that stayed on the source for one reason, whatever their shapes.
type ReasonStats struct {
	Reason string
	Calls  int64
	Total  time.Duration
}

// reasons holds the costliest.
type reasons map[string]*ReasonStats

func (r reasons) add(reason string, elapsed time.Duration) {
	known := r[reason]
	if known == nil {
		if len(r) >= maxReasons {
			for _, cheap := range r.ranked()[maxReasons/2:] {
				delete(r, cheap.Reason)
			}
		}
		known = &ReasonStats{Reason: reason}
		r[reason] = known
	}
	known.Calls, known.Total = known.Calls+1, known.Total+elapsed
}

func (r reasons) ranked() []ReasonStats {
	all := make([]ReasonStats, 0, len(r))
	for _, known := range r {
		all = append(all, *known)
	}
	slices.SortFunc(all, func(a, b ReasonStats) int {
		return cmp.Or(cmp.Compare(b.Total, a.Total), cmp.Compare(a.Reason, b.Reason))
	})
	return all
}

// Reasons lists why reads stayed on the source, the costliest first.
func (s *Stats) Reasons() []ReasonStats {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.reasons.ranked()
}
