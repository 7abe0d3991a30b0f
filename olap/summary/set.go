package summary

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/yoda-proxy/yoda/internal/base/memory"
	"github.com/yoda-proxy/yoda/olap/pending"
)

const maxSummaries, maxFamilies = 256, 512

// Set is the summaries of one store. It is safe for concurrent use.
type Set struct {
	store  Store
	logger *slog.Logger
	// ctx is for work that must not stop half way because a client has gone.
	ctx   context.Context
	limit memory.Share
	// all has the summaries by their IDs, and is replaced whenever that changes.
	all atomic.Pointer[[]*summary]
	// turn is held by whoever builds. wake calls for a build.
	turn, wake chan struct{}
	foresight  foresight
	totals     totals

	mu      sync.Mutex
	demands *lru.Cache[string, *demand]
	finders map[int]*finder
	lastID  int64
}

type totals struct{ hits, builds, drops atomic.Int64 }

// NewSet returns one that is of use while Run runs, and that keeps within that share. ctx ends with the store.
func NewSet(ctx context.Context, store Store, limit memory.Share, logger *slog.Logger) *Set {
	set := &Set{
		store: store, logger: logger, ctx: ctx, limit: limit, finders: map[int]*finder{},
		turn: make(chan struct{}, 1), wake: make(chan struct{}, 1), foresight: foresight{wake: make(chan struct{}, 1)},
	}
	set.demands, _ = lru.New[string, *demand](maxFamilies) // It fails only on a size below one.
	set.all.Store(&[]*summary{})
	return set
}

func (set *Set) summaries() []*summary { return *set.all.Load() }

// Run does the work of the background, until ctx ends.
func (set *Set) Run(ctx context.Context) {
	var foreseeing sync.WaitGroup
	defer foreseeing.Wait()
	foreseeing.Go(func() { set.foresee(ctx) })
	review := time.NewTicker(time.Minute)
	defer review.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-review.C:
			set.review()
		case <-set.wake:
			_ = set.buildAll(ctx, false) // It fails only once ctx has ended.
		}
	}
}

func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

// guard turns a panic into an error, since a fault in a cache must cost no more than that cache.
func guard(work func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fault{fmt.Errorf("%v\n%s", cause, debug.Stack())}
		}
	}()
	return work()
}

type fault struct{ error }

// Merging has a source's summaries take all its pending changes, which must not grow until Merged. The merged rows are
// about to stop being those that the changes were made to.
func (set *Set) Merging(source string) {
	changes := set.store.Pending()
	for _, s := range set.summaries() {
		if s.source == source {
			s.mu.Lock()
			began := time.Now()
			_ = s.catchUp(set.ctx, changes) // Merged drops it.
			s.spend(time.Since(began))
			s.mu.Unlock()
		}
	}
}

// Merged follows the commit of those changes. The store must still be frozen, and no longer have them as pending.
func (set *Set) Merged(source string, changes pending.Set) {
	for _, s := range set.summaries() {
		if s.source != source {
			continue
		}
		s.mu.Lock()
		s.merged()
		failure := s.failure
		s.mu.Unlock()
		if failure != nil {
			set.drop(s, failure)
		}
	}
	for id, own := range changes {
		if f := set.finderOf(id); f != nil && own.Source == source {
			f.merged(own.Changes)
		}
	}
	set.review()
}

func (set *Set) finderOf(table int) *finder {
	set.mu.Lock()
	defer set.mu.Unlock()
	return set.finders[table]
}

// Discard drops all, for a store that may have lost rows.
func (set *Set) Discard() {
	for _, s := range set.summaries() {
		set.drop(s, errUnlisted)
	}
}

// drop may be called more than once for a summary. The caller must not hold its lock.
func (set *Set) drop(s *summary, reason error) {
	s.mu.Lock()
	if s.failure == nil {
		s.failure = reason
	}
	s.whole, s.edges, s.rollups = nil, nil, nil
	s.mu.Unlock()
	set.mu.Lock()
	defer set.mu.Unlock()
	if !slices.Contains(set.summaries(), s) {
		return
	}
	set.all.Store(new(slices.DeleteFunc(slices.Clone(set.summaries()), func(other *summary) bool { return other == s })))
	for _, t := range s.tables {
		set.release(t.finder)
	}
	report, _ := s.report()
	if d, known := set.demands.Peek(s.model.Family); known && s.ready.Load() && !errors.Is(reason, errSuperseded) {
		if cost := report.Building + report.Upkeep; report.TimeSaved < cost {
			d.lose(cost)
		} else {
			d.debt, d.losses = 0, 0
		}
	}
	if s.ready.Load() {
		set.totals.drops.Add(1)
	}
	set.log("a summary was dropped", s, reason)
}

func (set *Set) release(f *finder) {
	if f.users--; f.users == 0 {
		delete(set.finders, f.table.ID)
	}
}

// bytes is the memory of all.
func (set *Set) bytes() (total int64) {
	for _, s := range set.summaries() {
		total += s.bytes.Load()
	}
	set.mu.Lock()
	defer set.mu.Unlock()
	for _, f := range set.finders {
		total += f.keptBytes.Load() + f.locatorBytes.Load()
	}
	return total
}

// review drops the summaries that cost more than they save, and those used longest ago while memory is short.
func (set *Set) review() {
	for _, s := range set.summaries() {
		if _, pays := s.report(); !pays && s.ready.Load() {
			set.drop(s, errCostly)
		}
	}
	for set.bytes() > set.limit.Bytes() && set.evict(0) {
	}
}

// evict drops the summary that was used longest ago, if that is at least so long.
func (set *Set) evict(idle time.Duration) (dropped bool) {
	var oldest *summary
	used := time.Now().Add(-idle)
	for _, s := range set.summaries() {
		if report, _ := s.report(); s.ready.Load() && !report.LastUsed.After(used) {
			oldest, used = s, report.LastUsed
		}
	}
	if oldest != nil {
		set.drop(oldest, errTooLarge)
	}
	return oldest != nil
}

// Reports lists the summaries that are ready.
func (set *Set) Reports() (reports []Report) {
	for _, s := range set.summaries() {
		if report, _ := s.report(); s.ready.Load() {
			report.Groups, report.Bytes = s.groups.Load(), s.bytes.Load()
			reports = append(reports, report)
		}
	}
	return reports
}

// Totals count since the start. Bytes is what all take now.
type Totals struct{ Hits, Builds, Drops, Bytes int64 }

// Totals returns them.
func (set *Set) Totals() Totals {
	return Totals{set.totals.hits.Load(), set.totals.builds.Load(), set.totals.drops.Load(), set.bytes()}
}

// Edition changes when reads of a shape gain or lose a summary.
func (set *Set) Edition(shape string) (edition int64) {
	for _, s := range set.summaries() {
		if s.ready.Load() && slices.Contains(s.shapes, shape) {
			edition += s.id
		}
	}
	return edition
}
