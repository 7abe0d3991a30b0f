package policy

import (
	"time"

	"github.com/yoda-proxy/yoda/internal/pg/settings"
)

const (
	// coldStart is what an engine's first run of a read may lose to empty caches.
	coldStart = 30 * time.Millisecond
	// firstPatience is added to an estimate, for how long a read waits for the mirror before the source has been timed.
	firstPatience = 250 * time.Millisecond
	// leastPatience leaves a mirror that has everything the time to find that out.
	leastPatience = 5 * time.Millisecond
	// blatant is a time on the source that shows its estimate of a trifle to be wrong, and not the machine to be busy.
	blatant = 100 * time.Millisecond
	// The source is timed again once that costs a part in this many of the time spent on the mirror.
	retrialShare = 50
	// stale is after how many runs on one engine the other's times are replaced, rather than added to.
	stale = 4
)

// class is the runs of one shape that cost about the same: their estimates, and their tables' sizes, are alike.
type class struct {
	estimate Estimate
	work     work
	// expected is the mirror's time before its first run here. timed is set if that comes from another class's runs.
	expected time.Duration
	timed    bool

	source, mirror timing
	// streak counts the runs in a row on route last, which have taken spent.
	last   settings.Route
	streak int
	spent  time.Duration
	// benched keeps the mirror from being tried again after it has lost.
	benched bench
}

func alike[T ~int64](a, b T) bool { return a <= 2*b && b <= 2*a }

func (c *class) fits(estimate Estimate, w work) bool {
	return c.estimate.Blind == estimate.Blind && c.estimate.Scans == estimate.Scans &&
		alike(c.estimate.Time+1, estimate.Time+1) && alike(c.work.rows+1, w.rows+1)
}

func (c *class) times() Times {
	return Times{Source: c.source.typical(c.estimate.Time), Mirror: c.mirror.typical(c.expected)}
}

// mirrorLeads asks for a margin, since a mistake in the source's favour is no worse than having no proxy.
func (t Times) mirrorLeads() bool { return t.Mirror.Duration+t.Mirror.Duration/20 < t.Source.Duration }

// choose completes an open decision. Both engines are timed within the first runs, unless one is clearly hopeless, and
// after that the loser only rarely. A trial of the mirror is stopped once it has lost.
func (c *class) choose(d *Decision, epoch uint64, misses int) {
	d.class, d.Times = c, c.times()
	source, mirror := d.Times.Source.Duration, d.Times.Mirror.Duration
	onSource := func(reason string, limit time.Duration) {
		d.Route, d.Reason, d.Limit = settings.RouteOLTP, reason, limit
	}
	onMirror := func(reason string, limit time.Duration) {
		d.Route, d.Reason, d.Limit = settings.RouteOLAP, reason, limit
	}
	if d.Patience = max(source, leastPatience); d.Times.Source.Basis != Measured {
		d.Patience += firstPatience
	}
	sourceTrial, mirrorTrial := mirror+mirror/2, d.Patience+source+coldStart
	sourceDue := c.last == settings.RouteOLAP && c.streak >= 2*stale && c.spent >= retrialShare*(source-mirror)

	switch {
	case c.source.runs == 0 && c.mirror.runs == 0 && c.estimate.Blind:
		onSource("an index may serve it, so the source gets a short try", shortTry(mirror, misses))
	case c.source.runs == 0 && c.mirror.runs == 0 && c.startsOnMirror():
		onMirror("the mirror is estimated to suit it", mirrorTrial+3*source)
	case c.source.runs == 0 && c.mirror.runs == 0:
		onSource("the source is estimated to be faster", 0)

	case c.mirror.runs == 0 && (c.source.stopped || c.worthTrying(source)):
		onMirror("the mirror is being timed", mirrorTrial)
	case c.mirror.runs == 0:
		onSource("the source takes less than the mirror could", 0)

	case c.source.runs == 0 && c.mirror.stopped:
		onSource("the source is being timed", 0)
	case c.source.runs == 0 && c.estimate.Scans && !sourceDue && (source > 3*mirror || source > mirror && c.mirror.runs == 1):
		onMirror("the mirror has been faster than the source's estimate", 0)
	case c.source.runs == 0:
		onSource("the source is being timed", sourceTrial)

	case d.Times.mirrorLeads() && c.mirror.stopped:
		onMirror("the mirror is being timed", mirrorTrial)
	case d.Times.mirrorLeads() && (sourceDue || c.sourceMayHaveBeenCold(source, mirror)):
		onSource("the source is being timed again", sourceTrial)
	case d.Times.mirrorLeads():
		onMirror("the mirror has been the faster", 0)

	case c.source.stopped:
		onSource("the source is being timed", sourceTrial)
	case !c.benched.holds(epoch) && c.worthTrying(source):
		onMirror("the mirror is being timed again", mirrorTrial)
	default:
		onSource("the source has been the faster", 0)
	}
	if d.Route == settings.RouteOLAP && c.source.stopped { // The source is only known to be slower than a bound.
		d.Limit = 0
	}
}

// sourceMayHaveBeenCold asks for a second time of the source's: at once if it lost narrowly, else after the mirror has had two.
func (c *class) sourceMayHaveBeenCold(source, mirror time.Duration) bool {
	hurry := source < mirror+mirror/2
	return c.source.runs == 1 && !c.source.stopped && source < 3*mirror+coldStart && (hurry || c.last == settings.RouteOLAP && c.streak >= 2)
}

// finished stands in for a count of misses, when the latest short try was none.
const finished = -1

// shortTry is how long a source without an estimate gets for new values. Now and then it is long enough to beat the mirror.
func shortTry(mirror time.Duration, misses int) time.Duration {
	switch {
	case misses == 0:
		return mirror / 4
	case misses == finished, misses%(4*spotCheck) == 1:
		return mirror + mirror/2
	}
	return mirror / 16
}

// startsOnMirror is the choice by estimates alone.
func (c *class) startsOnMirror() bool {
	switch source := c.estimate.Time; {
	case c.timed && c.estimate.Scans:
		return c.expected < source
	case c.timed: // Planners price an index's random reads as if nothing were cached.
		return 10*c.expected < source
	case c.estimate.Scans: // They also price all functions alike, so even a short scan may hide much computing.
		return !c.work.slight && c.work.computing() < 2*source
	default:
		return 2*c.expected < source
	}
}

// worthTrying reports whether the mirror could beat a time of the source's.
func (c *class) worthTrying(source time.Duration) bool {
	least := c.work.least()
	if c.timed && c.mirror.runs == 0 {
		least = max(least, c.expected)
	}
	if trifle := 20*c.estimate.Time < least; trifle && source < blatant {
		return c.source.runs > 1 && source > 5*least
	}
	return source > least
}

// note takes in a run.
func (c *class) note(o Outcome, epoch uint64) {
	afresh := c.last != o.Route && c.streak >= stale
	if c.last != o.Route {
		c.last, c.streak, c.spent = o.Route, 0, 0
	}
	c.streak, c.spent = c.streak+1, c.spent+o.Elapsed
	if o.Route == settings.RouteOLTP {
		c.source.add(o.Elapsed, o.Stopped, afresh)
		c.benched.pass()
		return
	}
	c.mirror.add(o.Elapsed, o.Stopped, afresh)
	switch times := c.times(); {
	case times.mirrorLeads() && !o.Stopped:
		c.benched = bench{}
	case c.mirror.runs == 1 && !o.Stopped && c.source.runs < 2: // It gets a warm run too, while that is among the first three.
	case o.Elapsed-o.Waited < times.Source.Duration && !o.Stopped:
		c.benched.lose(shortRest, epoch)
	default:
		c.benched.lose(longRest, forEver)
	}
}

// After a loss, the mirror sits out this many runs, and twice as many after each further one.
const (
	// shortRest is for a cause that tends to pass, such as lag.
	shortRest, longRest = 4, 32
	maxDoublings        = 5
	// forEver is the epoch of a rest that no new epoch ends.
	forEver = 0
)

// bench counts the runs that the mirror has yet to sit out.
type bench struct {
	runs, losses int
	epoch        uint64
}

func (b *bench) lose(rest int, epoch uint64) {
	*b = bench{runs: rest << min(b.losses, maxDoublings), losses: b.losses + 1, epoch: epoch}
}

func (b *bench) pass() { b.runs = max(b.runs-1, 0) }

func (b *bench) holds(epoch uint64) bool {
	return b.runs > 0 && (b.epoch == forEver || b.epoch == epoch)
}
