package policy

import (
	"fmt"
	"slices"
	"time"
)

// Basis says how a time is known.
type Basis uint8

// The bases.
const (
	Unknown Basis = iota
	Estimated
	Measured
	// Exceeded is for a run that was stopped at that time.
	Exceeded
)

// Time is what a read is expected to take on one engine.
type Time struct {
	time.Duration
	Basis Basis
}

// Milliseconds keeps three decimals.
func (t Time) Milliseconds() float64 { return float64(t.Microseconds()) / 1000 }

func (t Time) String() string {
	switch t.Basis {
	case Estimated:
		return fmt.Sprintf("%.3f ms (estimated)", t.Milliseconds())
	case Measured:
		return fmt.Sprintf("%.3f ms (measured)", t.Milliseconds())
	case Exceeded:
		return fmt.Sprintf("over %.3f ms (stopped)", t.Milliseconds())
	}
	return "not known"
}

// Times has both engines'.
type Times struct{ Source, Mirror Time }

// timing is one engine's latest runs.
type timing struct {
	runs int
	// recent[:kept] are the times that still count, the latest first.
	recent [3]time.Duration
	kept   int
	// stopped is set if the latest run did not finish.
	stopped bool
}

// add notes a run. Times from before the other engine took over say nothing of today, nor do those beside a bound.
func (t *timing) add(elapsed time.Duration, stopped, afresh bool) {
	if afresh || stopped || t.stopped {
		t.kept = 0
	}
	t.recent = [3]time.Duration{elapsed, t.recent[0], t.recent[1]}
	t.runs, t.kept, t.stopped = t.runs+1, min(t.kept+1, len(t.recent)), stopped
}

// typical is the median, which neither a cold start nor one hiccup moves. Without a run, it is the estimate.
func (t *timing) typical(estimate time.Duration) Time {
	switch {
	case t.runs == 0:
		return Time{estimate, Estimated}
	case t.stopped:
		return Time{t.recent[0], Exceeded}
	}
	sorted := t.recent
	slices.Sort(sorted[:t.kept])
	return Time{sorted[(t.kept-1)/2], Measured}
}
