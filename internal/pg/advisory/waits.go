package advisory

import (
	"context"
	"slices"
	"time"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
)

// ErrTimeout is lock_timeout's.
var ErrTimeout = pgerr.New(codes.LockNotAvailable, "canceling statement due to lock timeout")

// wait is for a lock, or else for another holder's transaction until freed is closed.
type wait struct {
	lock     Lock
	followed *Holder
	freed    <-chan struct{}
}

func (w *wait) isFreed() bool {
	select {
	case <-w.freed:
		return true
	default:
		return false
	}
}

// Follow waits for another holder's transaction until freed is closed, within the same bounds as Lock.
func (h *Holder) Follow(ctx context.Context, other *Holder, freed <-chan struct{}, timeout time.Duration) error {
	w := &wait{followed: other, freed: freed}
	return h.await(ctx, w, timeout, w.isFreed)
}

// await calls ends under the table's mutex. Of those who wait in a circle, the one who closes it fails, or else the holder of the write lock.
func (h *Holder) await(ctx context.Context, w *wait, timeout time.Duration, ends func() bool) error {
	if timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, timeout, ErrTimeout)
		defer cancel()
	}
	t, keepsWriter := h.table, h.keepsWriter()
	t.mu.Lock()
	defer t.mu.Unlock()
	t.alertWriter()
	h.awaited, t.writerWaits = w, t.writerWaits || keepsWriter
	defer func() { h.awaited, t.writerWaits = nil, t.writerWaits && !keepsWriter }()
	for !ends() {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if h.dependsOn(func(other *Holder) bool { return other == h || keepsWriter && other.needsWriter }, map[*Holder]bool{}) {
			return pgerr.New(codes.DeadlockDetected, "deadlock detected")
		}
		if t.released == nil {
			t.released = make(chan struct{})
		}
		released := t.released
		t.mu.Unlock()
		select {
		case <-released:
		case <-w.freed:
		case <-ctx.Done():
		}
		t.mu.Lock()
	}
	return nil
}

// alertWriter has the holder of the write lock look for a deadlock again, since only it can see those that pass through that lock.
func (t *Table) alertWriter() {
	if t.writerWaits {
		t.wake()
	}
}

// awaitedHolders are those for whom it is waiting itself.
func (h *Holder) awaitedHolders() []*Holder {
	switch w := h.awaited; {
	case w == nil || w.isFreed():
		return nil
	case w.followed != nil:
		return []*Holder{w.followed}
	default:
		return h.blockers(w.lock)
	}
}

func (h *Holder) dependsOn(matches func(*Holder) bool, seen map[*Holder]bool) bool {
	if seen[h] {
		return false
	}
	seen[h] = true
	return slices.ContainsFunc(h.awaitedHolders(), func(other *Holder) bool { return matches(other) || other.dependsOn(matches, seen) })
}

// NeedsWriter says whether the holder is waiting for the write lock.
func (h *Holder) NeedsWriter(needs bool) {
	h.table.mu.Lock()
	defer h.table.mu.Unlock()
	h.needsWriter = needs
	h.table.alertWriter()
}

// Yield says whether the holder is letting others go first, which it need not.
func (h *Holder) Yield(yielding bool) {
	h.table.mu.Lock()
	defer h.table.mu.Unlock()
	h.yielding = yielding
}

// IsHeldUp reports whether the holder yields, or waits for one that does. To yield to it in turn might never end. Any goroutine may call it.
func (h *Holder) IsHeldUp() bool {
	h.table.mu.Lock()
	defer h.table.mu.Unlock()
	return h.yielding || h.dependsOn(func(other *Holder) bool { return other.yielding }, map[*Holder]bool{})
}

// Follows reports whether the holder waits for a transaction. Any goroutine may call it.
func (h *Holder) Follows() bool {
	h.table.mu.Lock()
	defer h.table.mu.Unlock()
	return h.awaited != nil && h.awaited.followed != nil
}

// Awaits reports whether it waits for another holder. Any goroutine may call it.
func (h *Holder) Awaits(other *Holder) bool {
	h.table.mu.Lock()
	defer h.table.mu.Unlock()
	return slices.Contains(h.awaitedHolders(), other)
}
