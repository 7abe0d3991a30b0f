package policy

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/yoda-proxy/yoda/internal/pg/settings"
)

const (
	maxRecords, maxSightings = 4 << 10, 16 << 10
	maxClasses               = 16
	// An estimate holds for this long, since the source's statistics change without notice.
	estimateLife = time.Minute

	// An estimate costs a light read as much again, so new values get one only for this many runs after the mirror had a
	// chance, or the source was unusually slow. Beside that, one run in spotCheck does.
	curiosity, spotCheck = 2, 32
)

// Subject is a kind of read. The same text can mean other tables, or other rows, to another role.
type Subject struct {
	Shape, Role, Path string
	// Cursor is set for reads that are timed only to their first rows.
	Cursor bool
	// Summaries is the setting of that name.
	Summaries bool
}

// Experience is what is known of each subject's speed on both engines. It is safe for concurrent use.
type Experience struct {
	records   *lru.Cache[Subject, *record]
	sightings *lru.Cache[instance, sighting]
	epoch     atomic.Uint64
}

// record is the experience of one subject.
type record struct {
	mu sync.Mutex
	// classes has the most recently used last. Those of blind estimates are only in their sightings.
	classes []*class
	// estimated is set once the source has been asked, and sighted once any values are remembered.
	estimated, sighted bool
	// curious counts the runs with new values that are still to get an estimate, and unchecked those that went without.
	curious, unchecked int
	// surprised is set from an unusually slow run to the next estimate.
	surprised bool
	// usual is the source's latest time in a class that it won.
	usual time.Duration
	// doubted keeps slow runs from counting, after those that turned out to be trifles. On a busy source all are slow.
	doubted bench
	// misses counts the short tries in a row that the source did not finish, and is finished after one that it did.
	misses int
	// mirror is its latest time in any class, on tables of mirrorRows.
	mirror     time.Duration
	mirrorRows int64
	// edition is that of the latest decision.
	edition int64
	// benched and declined are about the mirror's latest failure to answer.
	benched  bench
	declined string
}

// instance is a subject with certain values.
type instance struct {
	record *record
	values uint64
}

// sighting is what is remembered of an instance: its class, or else that it was slow.
type sighting struct {
	class *class
	slow  time.Duration
	at    time.Time
	rows  int64
	epoch uint64
	// edition matters for a class that only its sighting has.
	edition int64
}

// NewExperience knows nothing yet.
func NewExperience() *Experience {
	e := &Experience{}
	e.records, _ = lru.New[Subject, *record](maxRecords) // It fails only on a size below one.
	e.sightings, _ = lru.New[instance, sighting](maxSightings)
	e.Reconsider()
	return e
}

// Reconsider says that definitions may have changed, or that the mirror has caught up. Estimates are then asked for
// again, and the mirror gets another chance where it declined or lagged. Measured times stay.
func (e *Experience) Reconsider() { e.epoch.Add(1) }

// Choose completes an open decision for a hash of the read's values. It returns false if it needs the source's
// estimate, which is then to be given to Weigh.
func (e *Experience) Choose(d *Decision, subject Subject, values uint64) (chosen bool) {
	r, known := e.records.Get(subject)
	if !known {
		r = &record{}
		e.records.Add(subject, r)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.edition != d.Edition {
		r.forgetMirror(d.Edition)
	}
	epoch := e.epoch.Load()
	if d.record = r; r.benched.holds(epoch) {
		if d.Reason, d.benched = r.declined, true; len(r.classes) > 0 {
			d.Times = r.classes[len(r.classes)-1].times()
		}
		return true
	}
	var seen sighting
	if r.sighted {
		seen, _ = e.sightings.Get(instance{r, values})
	}
	if seen.class != nil && seen.class.estimate.Blind && seen.edition != d.Edition {
		seen.class, seen.slow = nil, seen.class.times().Source.Duration
	}
	if seen.class != nil && seen.epoch == epoch && time.Since(seen.at) < estimateLife && 4*seen.rows <= 5*d.work.rows && 4*d.work.rows <= 5*seen.rows {
		seen.class.choose(d, epoch, r.misses)
		return true
	}
	// Without an estimate the source answers, which is never worse than having no proxy.
	promising := seen.slow > 0 || seen.class != nil && (seen.class.mirror.runs > 0 || seen.epoch != epoch && !d.work.slight)
	return !promising && r.curious == 0 && (r.estimated || d.work.slight)
}

// forgetMirror is for a mirror that has gained or lost derived columns, so that its times no longer hold.
func (r *record) forgetMirror(edition int64) {
	r.edition, r.mirror = edition, 0
	for _, c := range r.classes {
		if c.mirror.runs > 0 {
			c.mirror, c.benched, c.expected, c.timed, r.curious = timing{}, bench{}, mirrorStart+c.work.computing(), false, curiosity
		}
	}
}

// Weigh completes the decision that Choose could not.
func (e *Experience) Weigh(d *Decision, values uint64, estimate Estimate) {
	r, epoch := d.record, e.epoch.Load()
	r.mu.Lock()
	defer r.mu.Unlock()
	seen, _ := e.sightings.Get(instance{r, values})
	c := seen.class
	if c == nil || !c.fits(estimate, d.work) || estimate.Blind && seen.edition != d.Edition {
		c = r.classOf(estimate, d.work)
	}
	if seen.slow > 0 && c.source.runs == 0 {
		c.source.add(seen.slow, false, false)
	}
	e.sightings.Add(instance{r, values}, sighting{class: c, at: time.Now(), rows: d.work.rows, epoch: epoch, edition: d.Edition})
	if r.surprised && estimate.Time < d.work.least() {
		r.doubted.lose(longRest/2, forEver)
	}
	r.estimated, r.sighted, r.surprised = true, true, false
	c.choose(d, epoch, r.misses)
}

func (r *record) classOf(estimate Estimate, w work) *class {
	c := &class{estimate: estimate, work: w, expected: mirrorStart + w.computing(), timed: r.mirror > 0 && alike(r.mirrorRows+1, w.rows+1)}
	if c.timed {
		c.expected = r.mirror
	}
	if estimate.Blind {
		return c
	}
	if at := slices.IndexFunc(r.classes, func(known *class) bool { return known.fits(estimate, w) }); at >= 0 {
		c, r.classes = r.classes[at], slices.Concat(r.classes[:at], r.classes[at+1:])
	}
	r.classes = append(r.classes[max(len(r.classes)+1-maxClasses, 0):], c)
	return c
}

// Outcome is how a run on one engine went.
type Outcome struct {
	Route settings.Route
	// Elapsed includes Waited, the wait for the mirror to catch up.
	Elapsed, Waited time.Duration
	// Stopped is set if the run would have taken longer.
	Stopped bool
}

// Learn takes in the outcome of a decision that Choose or Weigh has completed. It ignores any other.
func (e *Experience) Learn(d Decision, values uint64, o Outcome) {
	r, c := d.record, d.class
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if o.Route == settings.RouteOLAP && d.Edition != r.edition {
		return
	}
	if d.Route == settings.RouteOLTP {
		r.benched.pass()
	}
	if c == nil {
		if !d.benched && r.isSurprised(o.Elapsed, d.work) {
			r.curious, r.sighted, r.surprised = curiosity, true, true
			e.sightings.Add(instance{r, values}, sighting{slow: o.Elapsed})
		}
		return
	}
	if c.estimate.Blind && c.source.runs == 0 && o.Route == settings.RouteOLTP {
		if r.misses = max(r.misses, 0) + 1; !o.Stopped {
			r.misses = finished
		}
	}
	epoch := e.epoch.Load()
	c.note(o, epoch)
	if o.Route == settings.RouteOLAP {
		r.benched, r.mirror, r.mirrorRows = bench{}, c.times().Mirror.Duration, d.work.rows
	}
	var next Decision
	if c.choose(&next, epoch, r.misses); next.Route == settings.RouteOLAP || next.Limit > 0 {
		r.curious, r.doubted = curiosity, bench{}
		return
	}
	r.curious, r.usual = max(r.curious-1, 0), next.Times.Source.Duration
}

// isSurprised takes in a run on the source that had no estimate, and reports whether the next ones should.
func (r *record) isSurprised(elapsed time.Duration, w work) bool {
	if elapsed <= w.least() {
		return false
	}
	r.doubted.pass()
	if r.unchecked++; elapsed > 10*max(r.usual, w.least()) || r.doubted.runs == 0 && (elapsed > 2*r.usual || r.unchecked >= spotCheck) {
		r.unchecked = 0
	}
	return r.unchecked == 0
}

// Declined notes that the mirror did not answer. Unless the cause is a lasting one, it is forgiven once.
func (e *Experience) Declined(d Decision, reason string, lasting bool) {
	r := d.record
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	epoch := e.epoch.Load()
	if r.declined = reason; !lasting && r.benched.epoch != epoch {
		r.benched = bench{epoch: epoch}
	}
	switch {
	case lasting:
		r.benched.lose(longRest, epoch)
	case r.benched.losses == 0:
		r.benched.losses++
	default:
		r.benched.lose(shortRest/2, epoch)
	}
}
