package summary

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/olap/summary/shape"
)

var (
	errSuperseded = errors.New("another serves its reads")
	errCostly     = errors.New("it costs more than it saves")
)

// A summary that has not been used for this long makes way for a new one.
const idleForRoom = 10 * time.Minute

// Finish returns once the summaries that reads have shown the need for are built, as far as they can be.
func (set *Set) Finish(ctx context.Context) error { return set.buildAll(ctx, true) }

func (set *Set) buildAll(ctx context.Context, hurried bool) error {
	select {
	case set.turn <- struct{}{}:
		defer func() { <-set.turn }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	for _, family := range set.demands.Keys() {
		// If the summary of all its values is too large, that of the latest may not be.
		for o := set.take(family, hurried); o != nil; o = set.take(family, hurried) {
			began := time.Now()
			err := guard(func() error { return set.build(ctx, o) })
			if ctx.Err() != nil {
				return context.Cause(ctx)
			} else if !set.conclude(o, err, time.Since(began)) {
				break
			}
		}
	}
	for _, s := range set.summaries() {
		for _, t := range s.tables {
			_ = guard(func() error { return t.finder.locate(ctx, set.room()/2) }) // It does without.
		}
	}
	return context.Cause(ctx)
}

func (set *Set) ofFamily(family string) []*summary {
	return slices.DeleteFunc(slices.Clone(set.summaries()), func(s *summary) bool { return s.model.Family != family })
}

func (set *Set) take(family string, hurried bool) *order {
	set.mu.Lock()
	defer set.mu.Unlock()
	if d, known := set.demands.Peek(family); known {
		return d.order(set.ofFamily(family), hurried)
	}
	return nil
}

// conclude learns from a build, and reports whether another kind is to be tried.
func (set *Set) conclude(o *order, err error, took time.Duration) (again bool) {
	set.mu.Lock()
	defer set.mu.Unlock()
	d, known := set.demands.Peek(o.model.Family)
	switch {
	case !known:
		return false
	case err == nil:
		d.sightings, d.spent = nil, 0
	case slices.Contains(o.moving, true) && (errors.Is(err, errTooLarge) || isAboutData(err)): // The row may be one that no read asks for.
		d.unwieldy = time.Now()
		return true
	default:
		d.lose(took)
	}
	d.latest = nil
	return false
}

func isAboutData(err error) bool {
	failure, is := errors.AsType[*pgerr.Error](err)
	return is && (failure.SQLState()[:2] == "22" || failure.SQLState()[:2] == "0A")
}

// log leaves out the message of an error that may quote a value.
func (set *Set) log(event string, s *summary, reason error) {
	if bug, is := errors.AsType[fault](reason); is {
		set.logger.Error("internal error in a summary", "query", s.query, "error", bug.error)
	} else if failure, is := errors.AsType[*pgerr.Error](reason); is {
		set.logger.Debug(event, "query", s.query, "sqlstate", failure.SQLState())
	} else {
		set.logger.Debug(event, "query", s.query, "reason", reason)
	}
}

func (set *Set) build(ctx context.Context, o *order) error {
	for (set.bytes() > set.limit.Bytes()/2 || len(set.summaries()) >= maxSummaries) && set.evict(idleForRoom) {
	}
	began := time.Now()
	s, err := set.enlist(o)
	if err != nil {
		return err
	}
	if err := set.fill(ctx, s); err != nil {
		set.drop(s, err)
		return err
	}
	s.open(s.id, o.query, o.scan, time.Since(began))
	s.ready.Store(true)
	set.totals.builds.Add(1)
	for _, other := range set.ofFamily(o.model.Family) {
		if other != s && s.covers(other.recipe) {
			set.drop(other, errSuperseded)
		}
	}
	return nil
}

// room is what one summary may add. It leaves the others space to grow.
func (set *Set) room() int64 { return min(set.limit.Bytes()/2, set.limit.Bytes()*7/8-set.bytes()) }

func (set *Set) fill(ctx context.Context, s *summary) error {
	if err := s.pay(ctx, set.store, s.building(set.room())); err != nil {
		return err
	}
	for _, j := range s.joins {
		for _, t := range []*tableFlow{s.keyedBy(j.leftKeys), s.keyedBy(j.rightKeys)} {
			if t != nil {
				t.finder.keep(ctx, set.room()/2)
			}
		}
	}
	// The first read of many groups takes long, and would be held against the mirror. If it fails, others need not.
	_, _ = set.ask(s.frame(ctx), []use{{s, s.model}}, nil)
	return nil
}

// tablesOf returns nil unless all of an aggregation's tables can be followed, and are of one source.
func (set *Set) tablesOf(a *shape.Aggregation) (tables []Table) {
	for _, scan := range a.From.Scans() {
		t, known := set.store.Describe(scan.Relation)
		if tables = append(tables, t); !known || t.Source != tables[0].Source {
			return nil
		}
	}
	return tables
}

// enlist returns a summary that has no rows yet, but is told of merges from now on.
func (set *Set) enlist(o *order) (*summary, error) {
	defer set.store.Freeze()()
	tables := set.tablesOf(o.model)
	changes := set.store.Pending()
	if tables == nil || slices.ContainsFunc(tables, func(t Table) bool { return changes[t.ID] != nil && changes[t.ID].Unlisted }) {
		return nil, errUnlisted
	} else if len(set.summaries()) >= maxSummaries {
		return nil, errTooLarge
	}
	finders := set.acquire(tables)
	s, err := newSummary(set.ctx, o.recipe, finders)
	set.mu.Lock()
	defer set.mu.Unlock()
	if err != nil {
		for _, f := range finders {
			set.release(f)
		}
		return nil, err
	}
	set.lastID++
	s.id, s.query, s.shapes = set.lastID, o.query, o.shapes
	set.all.Store(new(append(slices.Clone(set.summaries()), s)))
	return s, nil
}

func (set *Set) acquire(tables []Table) (finders []*finder) {
	set.mu.Lock()
	defer set.mu.Unlock()
	for _, t := range tables {
		if set.finders[t.ID] == nil {
			set.finders[t.ID] = &finder{store: set.store, table: t, wake: set.wake}
			set.finders[t.ID].rows.Store(t.Rows)
		}
		set.finders[t.ID].users++
		finders = append(finders, set.finders[t.ID])
	}
	return finders
}
