package summary

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/yoda-proxy/yoda/temporal"
)

const (
	// watchedFor is how long after a read the next is expected.
	watchedFor = 5 * time.Second
	// Looking ahead rests this many times as long as it has worked.
	restFactor  = 4
	maxForeseen = 1_000
)

// foresight looks up the rows that changes are to as those arrive, while a dashboard is being watched, so that a read need not.
type foresight struct {
	// until is in Unix nanoseconds.
	until atomic.Int64
	wake  chan struct{}

	mu   sync.Mutex
	keys map[*finder]keySet
}

func (f *foresight) expect(s *summary) {
	until := time.Now().Add(watchedFor).UnixNano()
	f.until.Store(until)
	for _, t := range s.tables {
		t.finder.watchedUntil.Store(until)
	}
}

// Foresee is told of each change that will be pending.
func (set *Set) Foresee(table int, c temporal.Change) {
	ahead := &set.foresight
	if ahead.until.Load() == 0 {
		return
	}
	f, now := set.finderOf(table), time.Now().UnixNano()
	if until := ahead.until.Load(); until < now {
		ahead.until.CompareAndSwap(until, 0)
	}
	if f == nil || f.watchedUntil.Load() < now || len(f.table.Key) == 0 {
		return
	}
	ahead.mu.Lock()
	defer ahead.mu.Unlock()
	if ahead.keys == nil {
		ahead.keys = map[*finder]keySet{}
	}
	if ahead.keys[f] == nil {
		ahead.keys[f] = keySet{}
	}
	if len(ahead.keys[f]) < maxForeseen {
		ahead.keys[f].add(subjectOf(c), f.table.Key)
		signal(ahead.wake)
	}
}

func (set *Set) foresee(ctx context.Context) {
	ahead := &set.foresight
	for {
		select {
		case <-ctx.Done():
			return
		case <-ahead.wake:
		}
		ahead.mu.Lock()
		foreseen := ahead.keys
		ahead.keys = nil
		ahead.mu.Unlock()
		start := time.Now()
		for f, keys := range foreseen {
			began := time.Now()
			_ = guard(func() error { // Whoever needs them will meet the error.
				_, err := f.find(ctx, f.table.Key, slices.Collect(maps.Values(keys)))
				return err
			})
			set.charge(f, time.Since(began))
		}
		select {
		case <-ctx.Done():
		case <-time.After(restFactor * time.Since(start)):
		}
	}
}

// charge divides a finder's time among its summaries.
func (set *Set) charge(f *finder, took time.Duration) {
	users := slices.DeleteFunc(slices.Clone(set.summaries()), func(s *summary) bool {
		return !slices.ContainsFunc(s.tables, func(t *tableFlow) bool { return t.finder == f })
	})
	for _, s := range users {
		s.spend(took / time.Duration(len(users)))
	}
}
