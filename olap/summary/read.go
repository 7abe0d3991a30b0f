package summary

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
	"github.com/yoda-proxy/yoda/olap/pending"
	"github.com/yoda-proxy/yoda/olap/summary/shape"
)

// Read is one execution of a query that has aggregations which summaries serve, or could.
type Read struct {
	// Rest is the query with the results of those that are served in their places.
	Rest plan.Query

	set   *Set
	frame *eval.Frame
	query string
	uses  []use
	// missed are those that no summary serves.
	missed []*shape.Aggregation
}

type use struct {
	summary     *summary
	aggregation *shape.Aggregation
}

// Plan returns nil if summaries have nothing to do with a query of present rows. text is its shape.
func (set *Set) Plan(frame *eval.Frame, q plan.Query, text string) *Read {
	groups := false
	plan.EachQuery(q, func(q plan.Query) {
		selection, is := q.(*plan.Select)
		groups = groups || is && selection.Group != nil
	})
	isLarge := func(scan *plan.Scan) bool {
		t, known := set.store.Describe(scan.Relation)
		return known && (t.Rows >= leastRows || set.finderOf(t.ID) != nil)
	}
	if !groups || !slices.ContainsFunc(plan.Scans(q), isLarge) {
		return nil
	}
	r := &Read{set: set, frame: frame, query: text}
	var absorbed []*plan.Scan
	r.Rest = plan.Replace(q, func(selection *plan.Select) *plan.Select {
		a := shape.Of(frame, selection)
		if a == nil || set.tablesOf(a) == nil {
			return selection
		} else if s := set.serving(a); s != nil {
			r.uses = append(r.uses, use{s, a})
			return a.Top.Rest
		}
		// A Select that only reads an aggregating one has stood for that already.
		if scans := a.From.Scans(); slices.ContainsFunc(scans, isLarge) && !slices.Contains(absorbed, scans[0]) {
			r.missed, absorbed = append(r.missed, a), append(absorbed, scans[0])
		}
		return selection
	})
	if len(r.uses)+len(r.missed) == 0 {
		return nil
	}
	return r
}

// serving prefers the oldest, which is the most particular.
func (set *Set) serving(a *shape.Aggregation) *summary {
	for _, s := range set.summaries() {
		if s.model.Family == a.Family && s.ready.Load() && s.serves(a) {
			return s
		}
	}
	return nil
}

// IsServed reports whether any summary has a part in the read.
func (r *Read) IsServed() bool { return len(r.uses) > 0 }

// Whole returns the scan of Rest whose rows are the query's as they are, or nil if an engine has to run Rest.
func (r *Read) Whole() *plan.Scan {
	rest, is := r.Rest.(*plan.Select)
	if is && len(r.uses) == 1 && r.uses[0].aggregation.Top.Whole && rest.From == r.uses[0].aggregation.Top.Given {
		return r.uses[0].aggregation.Top.Given
	}
	return nil
}

// Results has the rows of the scans that stand for summaries in Rest, without their numbers. They must not be changed.
type Results map[*plan.Scan][][]pgtypes.Value

// Fetch returns the summaries' results, all as of the same pending changes. Unless it is nil, also is then called with those, while
// they are still pending, so that other tables can be read in the same state. After an error the query is to run without summaries.
func (r *Read) Fetch(also func(pending.Set) error) (Results, error) {
	return r.set.ask(r.frame, r.uses, also)
}

func (set *Set) ask(frame *eval.Frame, uses []use, also func(pending.Set) error) (Results, error) {
	const attempts = 8
	for attempt := 1; ; attempt++ {
		results, blamed, err := set.try(frame, uses, also)
		if v, needsVisit := errors.AsType[*visit](err); needsVisit && attempt < attempts {
			if err = blamed.pay(frame.Ctx, set.store, v); err == nil {
				continue
			}
		}
		if blamed != nil && blamed.hasFailed(err) {
			set.drop(blamed, err)
		}
		return results, err
	}
}

// hasFailed reports whether a read's error is the end of the summary.
func (s *summary) hasFailed(err error) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, isFault := errors.AsType[fault](err)
	return s.failure != nil || isFault
}

func (set *Set) try(frame *eval.Frame, uses []use, also func(pending.Set) error) (_ Results, blamed *summary, err error) {
	if also != nil {
		defer set.store.Freeze()()
	}
	uses = slices.SortedFunc(slices.Values(uses), func(a, b use) int { return cmp.Compare(a.summary.id, b.summary.id) })
	for i, u := range uses {
		if i == 0 || u.summary != uses[i-1].summary {
			u.summary.mu.Lock()
			defer u.summary.mu.Unlock()
		}
	}
	changes, results, room := set.store.Pending(), Results{}, set.room()
	for _, u := range uses {
		err := u.summary.catchUp(set.ctx, changes)
		if err == nil {
			err = guard(func() (err error) {
				results[u.aggregation.Top.Given], err = u.summary.answer(frame, u.aggregation, room)
				return err
			})
		}
		if err != nil {
			return nil, u.summary, err
		}
		for _, t := range u.summary.tables {
			if own := changes[t.finder.table.ID]; own != nil {
				own.Show()
			}
		}
	}
	if also != nil {
		err = also(changes)
	}
	return results, nil, err
}

// Served counts the read for its summaries. It took so long with them.
func (r *Read) Served(took time.Duration) {
	r.set.totals.hits.Add(1)
	for _, u := range r.uses {
		u.summary.hit(took)
		r.set.foresight.expect(u.summary)
	}
	r.Scanned(took)
}

// Wasted charges the summaries with the time in which they failed to answer.
func (r *Read) Wasted(took time.Duration) {
	for _, u := range r.uses {
		u.summary.spend(took)
	}
	r.set.review()
}

// Scanned notes the aggregations that no summary served. The read took so long with them.
func (r *Read) Scanned(took time.Duration) {
	if len(r.missed) == 0 {
		return
	}
	r.set.mu.Lock()
	defer r.set.mu.Unlock()
	for _, a := range r.missed {
		if slices.ContainsFunc(r.set.ofFamily(a.Family), func(s *summary) bool { return s.ready.Load() && s.serves(a) }) {
			continue
		}
		d, known := r.set.demands.Get(a.Family)
		if !known {
			d = &demand{}
			r.set.demands.Add(a.Family, d)
		}
		if d.note(a, r.query, took); len(d.sightings) > 1 {
			signal(r.set.wake)
		}
	}
}

// Explain names the summaries, a line each. It has no figures, since they may hold rows that the reader does not see.
func (r *Read) Explain() string {
	var lines strings.Builder
	for _, u := range r.uses {
		fmt.Fprintf(&lines, "Summary %d, with the changes since the last merge", u.summary.id)
		if u.summary.clock >= 0 {
			lines.WriteString(", by day")
		}
		if len(u.summary.dims) > 0 {
			lines.WriteString(", by the values that its filter compares")
		}
		lines.WriteString("\n")
	}
	return lines.String()
}
