package policy

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/yoda-proxy/yoda/internal/pg/settings"
)

const ms = time.Millisecond

// job is how one set of values fares on both engines.
type job struct {
	estimate       Estimate
	source, mirror time.Duration
	// lag is how long the mirror must first be waited for. declines is set if it does not answer at all.
	lag      time.Duration
	declines bool
}

// world runs one shape as the reader does, on engines whose times it makes up.
type world struct {
	*Experience
	work   work
	random *rand.Rand
	// cold holds the engines that have not run yet, which then take three times as long.
	cold      map[settings.Route]bool
	estimates int
	edition   int64
}

func newWorld(rows int64, slight bool) *world {
	return &world{
		Experience: NewExperience(), work: work{rows: rows, scanned: rows, slight: slight}, random: rand.New(rand.NewPCG(1, 2)),
		cold: map[settings.Route]bool{settings.RouteOLTP: true, settings.RouteOLAP: true},
	}
}

const estimateTime = 1500 * time.Microsecond

// run returns the engine that answered, and the time that the client waited.
func (w *world) run(values uint64, j job) (route settings.Route, total time.Duration) {
	d := Decision{Route: settings.RouteOLTP, Either: true, Open: true, Edition: w.edition, work: w.work}
	if !w.Choose(&d, Subject{Shape: "q"}, values) {
		w.Weigh(&d, values, j.estimate)
		w.estimates, total = w.estimates+1, estimateTime
	}
	for route, limit := d.Route, d.Limit; ; route, limit = OtherRoute(route), 0 {
		o := Outcome{Route: route, Elapsed: j.source}
		if route == settings.RouteOLAP {
			if total == estimateTime && j.mirror > total { // The same round trip admits the read.
				total = 0
			}
			if o.Elapsed, o.Waited = j.mirror, j.lag; j.declines || j.lag > d.Patience {
				w.Declined(d, "declined", j.declines)
				total += estimateTime + min(j.lag, d.Patience)
				continue
			}
		}
		if o.Elapsed += time.Duration(w.random.Int64N(int64(o.Elapsed)/20 + 1)); w.cold[route] {
			o.Elapsed, w.cold[route] = 3*o.Elapsed, false
		}
		if stoppable := route == settings.RouteOLAP || j.estimate.Blind; stoppable && limit > 0 && o.Elapsed > limit {
			o.Elapsed, o.Stopped = limit, true
		}
		o.Elapsed += o.Waited
		w.Learn(d, values, o)
		if total += o.Elapsed; !o.Stopped {
			return route, total
		}
	}
}

// share runs a job n times, with new values each time if varied, and returns the share that the mirror answered.
func (w *world) share(n int, varied bool, j job) float64 {
	onMirror := 0
	for range n {
		values := uint64(j.source)
		if varied {
			values = w.random.Uint64()
		}
		if route, _ := w.run(values, j); route == settings.RouteOLAP {
			onMirror++
		}
	}
	return float64(onMirror) / float64(n)
}

func TestAfterThreeRunsNoneIsSlower(t *testing.T) {
	times := []time.Duration{ms / 10, ms, 4 * ms, 15 * ms, 100 * ms, 2000 * ms}
	for _, source := range times {
		for _, mirror := range times[1:] {
			// A plan that scans is priced within a factor of three. Any other may be far off, in either direction.
			for _, estimate := range []Estimate{{Time: source / 3, Scans: true}, {Time: 2 * source, Scans: true}, {Time: source / 10}, {Time: 100 * source}, {Time: source, Blind: true}} {
				for _, varied := range []bool{false, true} {
					w, j := newWorld(1_000_000, false), job{estimate: estimate, source: source, mirror: mirror}
					w.share(3, varied, j)
					var later []time.Duration
					var sum time.Duration
					const runs = 301
					for n := range runs {
						values := uint64(source)
						if varied {
							values = uint64(n)
						}
						_, took := w.run(values, j)
						later, sum = append(later, took), sum+took
					}
					bound := source + source/5 + ms
					if median := slices.Sorted(slices.Values(later[:9]))[4]; median > bound || sum/runs > bound {
						t.Errorf("%+v, varied %t: the first runs took %v, and the mean is %v", j, varied, later[:9], sum/runs)
					}
					if source > 10*mirror && source > 5*w.work.least() && sum/runs > 2*mirror+estimateTime {
						t.Errorf("%+v, varied %t: the mean is %v, so the mirror was not used", j, varied, sum/runs)
					}
				}
			}
		}
	}
}

func TestTheEstimateDecidesTheFirstRun(t *testing.T) {
	for _, c := range []struct {
		estimate Estimate
		want     settings.Route
	}{{Estimate{Time: 90 * ms, Scans: true}, settings.RouteOLAP}, {Estimate{Time: 2 * ms}, settings.RouteOLTP}, {Estimate{Time: time.Second}, settings.RouteOLAP}} {
		if got, _ := newWorld(1_000_000, false).run(1, job{estimate: c.estimate, source: 10 * ms, mirror: 10 * ms}); got != c.want {
			t.Errorf("%+v went to %s", c.estimate, got)
		}
	}
}

func TestAHopelessSourceIsNotTimed(t *testing.T) {
	j := job{estimate: Estimate{Time: time.Second, Scans: true}, source: time.Second, mirror: 20 * ms}
	if got := newWorld(1_000_000, false).share(100, false, j); got != 1 {
		t.Errorf("the mirror answered %.2f", got)
	}
}

func TestValuesOfDifferentSelectivity(t *testing.T) {
	for _, blind := range []bool{false, true} {
		small := job{estimate: Estimate{Time: ms / 5, Blind: blind}, source: ms / 5, mirror: 6 * ms}
		whale := job{estimate: Estimate{Time: 200 * ms, Blind: blind}, source: 300 * ms, mirror: 9 * ms}
		if blind {
			whale.estimate = small.estimate
		}
		w := newWorld(1_000_000, true)
		if w.share(50, true, small); w.estimates != 0 {
			t.Errorf("%d estimates were asked for while only the source had any chance", w.estimates)
		}
		w.share(3, false, whale)
		for range 20 {
			if got := w.share(1, false, whale); got != 1 {
				t.Fatalf("blind %t: the large tenant went to the source", blind)
			} else if got := w.share(3, true, small); got != 0 {
				t.Fatalf("blind %t: small tenants went to the mirror", blind)
			}
		}
	}
}

func TestGrowthAndNewIndexesAreFollowed(t *testing.T) {
	w := newWorld(2_000, false)
	small := job{estimate: Estimate{Time: ms / 4, Scans: true}, source: ms / 4, mirror: 2 * ms}
	if w.share(3, false, small); w.share(50, false, small) != 0 {
		t.Error("the small table was read on the mirror")
	}
	w.work.rows = 2_000_000
	grown := job{estimate: Estimate{Time: 250 * ms, Scans: true}, source: 250 * ms, mirror: 10 * ms}
	same := func(n int, j job) (route settings.Route) {
		for range n {
			route, _ = w.run(uint64(small.source), j)
		}
		return route
	}
	if same(3, grown) != settings.RouteOLAP {
		t.Error("the grown table stayed on the source")
	}
	w.Reconsider()
	if same(1, job{estimate: Estimate{Time: ms / 10}, source: ms / 10, mirror: 10 * ms}) != settings.RouteOLTP {
		t.Error("the new index was not used")
	}
}

func TestTheLoserIsTriedAgain(t *testing.T) {
	w, j := newWorld(1_000_000, false), job{estimate: Estimate{Time: 30 * ms}, source: 40 * ms, mirror: 10 * ms}
	w.share(10, false, j)
	j.mirror, j.source = 10*ms, 3*ms
	for range 1000 {
		if route, _ := w.run(uint64(40*ms), j); route == settings.RouteOLTP {
			return
		}
	}
	t.Error("the source was never timed again")
}

func TestLagAndDeclinesCostLittleAndPass(t *testing.T) {
	healthy := job{estimate: Estimate{Time: 20 * ms, Scans: true}, source: 20 * ms, mirror: 3 * ms}
	lagging, slightly, declining := healthy, healthy, healthy
	lagging.lag, slightly.lag, declining.declines = time.Hour, 19*ms, true
	for _, troubled := range []job{lagging, slightly, declining} {
		w := newWorld(1_000_000, false)
		w.share(3, false, troubled)
		var sum time.Duration
		const runs = 200
		for range runs {
			_, took := w.run(uint64(healthy.source), troubled)
			sum += took
		}
		if mean := sum / runs; mean > 24*ms {
			t.Errorf("%+v: the mean is %v", troubled, mean)
		}
		w.Reconsider()
		if w.share(3, false, healthy); w.share(10, false, healthy) < 0.9 {
			t.Errorf("%+v: the mirror did not come back", troubled)
		}
	}
}

func TestAnOverloadedSourceIsNotAskedForEstimates(t *testing.T) {
	w := newWorld(1_000_000, true)
	const runs = 10_000
	if got := w.share(runs, true, job{estimate: Estimate{Time: ms / 25}, source: 6 * ms, mirror: 20 * ms}); got > 0.001 || w.estimates > runs/100 {
		t.Errorf("the mirror answered %.3f, after %d estimates", got, w.estimates)
	}
}

func TestTrialsKeepWithinTheTimeout(t *testing.T) {
	d := Decision{Route: settings.RouteOLTP, Limit: 150 * ms, Times: Times{Time{8 * time.Second, Estimated}, Time{100 * ms, Measured}}}
	if d.Fit(5 * time.Second); d.Route != settings.RouteOLAP {
		t.Errorf("the source is tried although it would time out: %+v", d)
	}
	d = Decision{Route: settings.RouteOLAP, Limit: 900 * ms, Times: Times{Time{200 * ms, Measured}, Time{100 * ms, Estimated}}}
	if d.Fit(time.Second); d.Limit+d.Times.Source.Duration > time.Second {
		t.Errorf("a trial of the mirror leaves the source no time: %+v", d)
	}
}

func TestTheMirrorIsTriedAgainWithNewDerivedColumns(t *testing.T) {
	for _, varied := range []bool{false, true} {
		w, j := newWorld(1_000_000, false), job{estimate: Estimate{Time: 200 * ms, Scans: true}, source: 200 * ms, mirror: 2000 * ms}
		if share := w.share(5, varied, j); share > 0 {
			t.Fatalf("the slower mirror answered %.2f of the runs", share)
		}
		w.edition, j.mirror = 1, 10*ms
		if share := w.share(5, varied, j); share < 1 {
			t.Errorf("with varied = %t, the mirror answered %.2f of the runs after it had become the faster", varied, share)
		}
	}
}
