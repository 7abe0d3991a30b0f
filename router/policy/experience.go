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

	// Asking for estimates may cost one part in estimateShare of the time of a shape's slower runs.
	estimateShare           = 20
	firstCredit, fullCredit = 3 * time.Millisecond, 50 * time.Millisecond
	leastCharge             = 50 * time.Microsecond
)

// Subject is a kind of read. The same text can mean other tables, or other rows, to another role.
type Subject struct {
	Shape, Role, Path string
	// Cursor is set for reads that are timed only to their first rows.
	Cursor bool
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
	// credit is the time that may be spent on estimates. futile counts those in a row that found a trifle.
	credit time.Duration
	futile int
	// misses counts the short tries in a row that the source did not finish.
	misses int
	// mirror is its latest time in any class, on tables of mirrorRows.
	mirror     time.Duration
	mirrorRows int64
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
	if seen.class != nil && seen.epoch == epoch && time.Since(seen.at) < estimateLife && 4*seen.rows <= 5*d.work.rows && 4*d.work.rows <= 5*seen.rows {
		seen.class.choose(d, epoch, r.misses)
		return true
	}
	// Without an estimate the source answers, which is never worse than having no proxy.
	return seen.slow == 0 && r.misses == 0 && r.credit <= 0 && (r.estimated || d.work.slight)
}

// Weigh completes the decision that Choose could not. Getting the estimate took that long.
func (e *Experience) Weigh(d *Decision, values uint64, estimate Estimate, took time.Duration) {
	r, epoch := d.record, e.epoch.Load()
	r.mu.Lock()
	defer r.mu.Unlock()
	seen, _ := e.sightings.Get(instance{r, values})
	c := seen.class
	if c == nil || !c.fits(estimate, d.work) {
		c = r.classOf(estimate, d.work)
	}
	if seen.slow > 0 && c.source.runs == 0 {
		c.source.add(seen.slow, false, false)
	}
	e.sightings.Add(instance{r, values}, sighting{class: c, at: time.Now(), rows: d.work.rows, epoch: epoch})
	if !r.estimated {
		r.credit += firstCredit + took
	}
	r.estimated, r.sighted = true, true
	if r.futile++; estimate.Time > d.work.least() || seen.slow > blatant {
		r.futile = 0
	}
	if c.choose(d, epoch, r.misses); d.Route == settings.RouteOLTP { // A read on the mirror is planned upstream anyway.
		r.credit = max(r.credit-max(took, leastCharge), -fullCredit)
	}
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
	onSource := o.Elapsed
	if c != nil {
		if c.estimate.Blind && c.source.runs == 0 && o.Route == settings.RouteOLTP {
			if r.misses = min(r.misses+1, 3); !o.Stopped {
				r.misses = 0
			}
		}
		c.note(o, e.epoch.Load())
	}
	switch {
	case o.Route == settings.RouteOLAP && c != nil:
		r.benched, r.mirror, r.mirrorRows = bench{}, c.times().Mirror.Duration, d.work.rows
		onSource = max(c.times().Source.Duration, o.Elapsed)
	case d.Route == settings.RouteOLTP:
		r.benched.pass()
	}
	if onSource <= d.work.least() {
		return
	}
	// On an overloaded source every lookup is slow, and estimates would only add to the load.
	const futileToHalve = 4
	r.credit = min(r.credit+onSource/estimateShare>>min(r.futile/futileToHalve, 10), fullCredit)
	if c == nil && r.benched.runs == 0 && (r.credit > 0 && r.futile < futileToHalve || onSource > blatant) {
		r.sighted = true
		e.sightings.Add(instance{r, values}, sighting{slow: onSource})
	}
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
