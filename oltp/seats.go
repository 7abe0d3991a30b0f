package oltp

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/yoda-proxy/yoda/internal/pg/advisory"
	"github.com/yoda-proxy/yoda/oltp/rowlock"
)

// seat stands for a transaction that has been set aside, as it was then. It stays until that ends, and is replaced, never changed.
type seat struct {
	holder    *advisory.Holder
	locks     rowlock.Set
	hasWrites bool
	// freed is closed when some of the locks have gone.
	freed chan struct{}
}

// seats only gain locks under the write lock, so its holder can rely on what it finds free.
type seats struct {
	mu  sync.Mutex
	all atomic.Pointer[[]*seat]
}

func (s *seats) list() []*seat {
	if all := s.all.Load(); all != nil {
		return *all
	}
	return nil
}

// replace takes nil for either seat.
func (s *seats) replace(old, next *seat) {
	s.mu.Lock()
	defer s.mu.Unlock()
	all := slices.DeleteFunc(slices.Clone(s.list()), func(other *seat) bool { return other == old })
	if next != nil {
		all = append(all, next)
	}
	s.all.Store(&all)
	if old != nil && (next == nil || next.freed != old.freed) {
		close(old.freed)
	}
}

// awaitNone returns at a moment when there is none.
func (s *seats) awaitNone(ctx context.Context) error {
	for all := s.list(); len(all) > 0; all = s.list() {
		select {
		case <-all[0].freed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

// takeSeat publishes the locks of the journal. shrunk says that it has lost some.
func (s *Session) takeSeat(shrunk bool) {
	if s.writes.Size() == 0 {
		s.leaveSeat()
		return
	}
	next := &seat{holder: s.locks, locks: s.writes.Locks(), hasWrites: s.writes.HasWrites(), freed: make(chan struct{})}
	if s.seat != nil && !shrunk {
		next.freed = s.seat.freed
	}
	s.store.seats.replace(s.seat, next)
	s.seat = next
}

func (s *Session) leaveSeat() {
	if s.seat != nil {
		s.store.seats.replace(s.seat, nil)
		s.seat = nil
	}
}

// findSeat returns another session's, or nil.
func (s *Session) findSeat(matches func(*seat) bool) *seat {
	for _, other := range s.store.seats.list() {
		if other.holder != s.locks && matches(other) {
			return other
		}
	}
	return nil
}
