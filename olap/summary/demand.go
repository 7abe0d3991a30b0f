package summary

import (
	"slices"
	"time"

	"github.com/yoda-proxy/yoda/olap/summary/shape"
)

const (
	// leastRows is the size of a table below which a scan is as quick.
	leastRows = 1_000
	// A summary is built for reads that have come twice and taken leastSpent, or half of that if they have come more often.
	leastSpent = 40 * time.Millisecond
	// Sightings count for this long, and only the latest so many.
	sightingLife, maxSightings = time.Hour, 32
	maxDoublings               = 10
)

// demand is the reads of one family that no summary has served.
type demand struct {
	sightings []sighting
	// latest stands for them all.
	latest *shape.Aggregation
	// debt is the time that they must have taken before another build. It doubles with each summary that did not repay its own.
	debt, spent time.Duration
	losses      int
	// unwieldy is when a summary of all their values last turned out too large.
	unwieldy time.Time
}

type sighting struct {
	shape string
	// values are those of its conditions, and earliest is its bound on each subject.
	values   []string
	earliest []int64
	took     time.Duration
	at       time.Time
}

func (d *demand) note(a *shape.Aggregation, query string, took time.Duration) {
	seen := sighting{shape: query, took: took, at: time.Now()}
	for _, c := range a.Conditions {
		seen.values = append(seen.values, c.Values)
	}
	for subject := range a.Subjects {
		seen.earliest = append(seen.earliest, earliest(a, subject))
	}
	d.sightings = slices.DeleteFunc(d.sightings, func(s sighting) bool { return time.Since(s.at) > sightingLife })
	d.sightings = append(d.sightings[max(len(d.sightings)+1-maxSightings, 0):], seen)
	d.latest, d.spent = a, d.spent+took
}

func (d *demand) lose(cost time.Duration) {
	d.debt, d.spent, d.losses = cost<<min(d.losses, maxDoublings), 0, d.losses+1
}

// order is a summary that is to be built.
type order struct {
	*recipe
	query string
	// shapes are those of all the reads that wait for it, and scan is what they typically take.
	shapes []string
	scan   time.Duration
}

// order returns nil unless a summary is worth building. One for yoda.sync() need not be worth much.
// existing are the family's summaries, whose reads a new one had better serve too.
func (d *demand) order(existing []*summary, hurried bool) *order {
	if d.latest == nil || !hurried && d.spent < d.debt {
		return nil
	}
	last, waiting := d.sightings[len(d.sightings)-1], d.sightings
	moving := make([]bool, len(last.values))
	if time.Since(d.unwieldy) < sightingLife {
		waiting = slices.DeleteFunc(slices.Clone(waiting), func(s sighting) bool { return !slices.Equal(s.values, last.values) })
		existing = nil
	}
	var times []time.Duration
	o, spent := &order{query: last.shape}, time.Duration(0)
	for _, s := range waiting {
		for i := range moving {
			moving[i] = moving[i] || s.values[i] != last.values[i]
		}
		if spent, times = spent+s.took, append(times, s.took); !slices.Contains(o.shapes, s.shape) {
			o.shapes = append(o.shapes, s.shape)
		}
	}
	if len(waiting) < 2 || !hurried && spent < leastSpent && (len(waiting) < 3 || spent < leastSpent/2) {
		return nil
	}
	for _, s := range existing {
		for i := range moving {
			moving[i] = moving[i] || s.moving[i] || s.model.Conditions[i].Values != last.values[i]
		}
		o.shapes = append(o.shapes, s.shapes...)
	}
	slices.Sort(times)
	slices.Sort(o.shapes)
	o.scan, o.shapes, o.recipe = times[len(times)/2], slices.Compact(o.shapes), newRecipe(d.latest, moving, noFloor)
	if o.clock >= 0 {
		o.recipe = newRecipe(d.latest, moving, floorOf(o.clock, waiting, existing))
	}
	return o
}

// floorOf leaves out the days before a period that only slides forward, as those would be most of the cells.
func floorOf(clock int, waiting []sighting, existing []*summary) int64 {
	var bounds []int64
	for _, s := range waiting {
		bounds = append(bounds, s.earliest[clock])
	}
	for _, s := range existing {
		bounds = append(bounds, earliest(s.model, clock))
	}
	const sane = 1 << 58
	if first, last := slices.Min(bounds), slices.Max(bounds); first > -sane && last < sane && last-first < day {
		return floorTo(first, day) - day
	}
	return noFloor
}
