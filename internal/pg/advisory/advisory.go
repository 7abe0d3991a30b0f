// Package advisory keeps the advisory locks, and the row locks, of one server's connections.
package advisory

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// Key names a lock. One bigint and a pair of integers never name the same one.
type Key struct {
	Number int64
	Pair   bool
	// Table is set for a row, whose rowid Number is.
	Table pgtypes.OID
}

// Lock is a key in a mode.
type Lock struct {
	Key
	Shared bool
}

func (l Lock) conflicts(other Lock) bool { return l.Key == other.Key && (!l.Shared || !other.Shared) }

// Table is all the locks that are held. The zero Table is empty.
type Table struct {
	mu     sync.Mutex
	grants map[Key][]grant
	// rows counts the grants that are of rows.
	rows atomic.Int64
	// released is closed when waiters should look again. It is nil while nobody waits.
	released chan struct{}
}

type grant struct {
	Lock
	holder *Holder
}

// Holder is one connection. Only that connection's goroutine may call it.
type Holder struct {
	table *Table
	// A lock is listed once for each time that it was taken.
	ofSession, ofTransaction []Lock
	// holdsWriter reports whether the connection has the store's one write lock.
	holdsWriter func() bool
	// These are written under the table's mutex.
	awaited     *Lock
	needsWriter bool
}

// AwaitNone returns once no lock is held.
func (t *Table) AwaitNone(ctx context.Context) error {
	for {
		t.mu.Lock()
		if t.released == nil {
			t.released = make(chan struct{})
		}
		held, released := len(t.grants), t.released
		t.mu.Unlock()
		if held == 0 {
			return nil
		}
		select {
		case <-released:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// NewHolder returns a holder of no locks. holdsWriter reports whether it has the store's one write lock.
func (t *Table) NewHolder(holdsWriter func() bool) *Holder {
	return &Holder{table: t, holdsWriter: holdsWriter}
}

// NeedsWriter says whether the holder is in a statement that takes the write lock. If the one who has that lock
// then waits for this holder, neither could ever go on, so that one fails.
func (h *Holder) NeedsWriter(needs bool) {
	if needs == h.needsWriter || needs && len(h.ofSession)+len(h.ofTransaction) == 0 {
		return
	}
	h.table.mu.Lock()
	defer h.table.mu.Unlock()
	h.needsWriter = needs
	h.table.wake()
}

// blockers returns the others that hold lock's key in a conflicting mode.
func (h *Holder) blockers(lock Lock) []*Holder {
	var holders []*Holder
	for _, held := range h.table.grants[lock.Key] {
		if held.holder != h && held.conflicts(lock) {
			holders = append(holders, held.holder)
		}
	}
	return holders
}

// TryLock takes a lock if that needs no wait, for the session or else until the transaction ends.
func (h *Holder) TryLock(lock Lock, forSession bool) bool {
	h.table.mu.Lock()
	defer h.table.mu.Unlock()
	return h.take(lock, forSession)
}

func (h *Holder) take(lock Lock, forSession bool) bool {
	if h.blockers(lock) != nil {
		return false
	}
	if h.table.grants == nil {
		h.table.grants = map[Key][]grant{}
	}
	h.table.grants[lock.Key] = append(h.table.grants[lock.Key], grant{lock, h})
	if lock.Table != 0 {
		h.table.rows.Add(1)
	}
	if forSession {
		h.ofSession = append(h.ofSession, lock)
	} else {
		h.ofTransaction = append(h.ofTransaction, lock)
	}
	return true
}

// Lock is TryLock that waits: until ctx ends, and for at most timeout if that is positive.
func (h *Holder) Lock(ctx context.Context, lock Lock, forSession bool, timeout time.Duration) error {
	if timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, timeout, pgerr.New(codes.LockNotAvailable, "canceling statement due to lock timeout"))
		defer cancel()
	}
	t := h.table
	t.mu.Lock()
	defer t.mu.Unlock()
	h.awaited = &lock
	defer func() { h.awaited = nil }()
	for !h.take(lock, forSession) {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if h.waitsFor(h, map[*Holder]bool{}) {
			return pgerr.New(codes.DeadlockDetected, "deadlock detected")
		}
		if t.released == nil {
			t.released = make(chan struct{})
		}
		released := t.released
		t.mu.Unlock()
		select {
		case <-released:
		case <-ctx.Done():
		}
		t.mu.Lock()
	}
	return nil
}

func (h *Holder) waitsFor(target *Holder, seen map[*Holder]bool) bool {
	if h.awaited == nil || seen[h] {
		return false
	}
	seen[h] = true
	return slices.ContainsFunc(h.blockers(*h.awaited), func(blocker *Holder) bool {
		return blocker == target || blocker.needsWriter && target.holdsWriter() || blocker.waitsFor(target, seen)
	})
}

// Unlock gives up one taking of a session's lock, and reports whether there was one.
func (h *Holder) Unlock(lock Lock) bool {
	at := slices.Index(h.ofSession, lock)
	if at >= 0 {
		h.ofSession = slices.Delete(h.ofSession, at, at+1)
		h.release([]Lock{lock})
	}
	return at >= 0
}

// UnlockAll gives up the session's locks.
func (h *Holder) UnlockAll() {
	h.release(h.ofSession)
	h.ofSession = nil
}

// Mark counts the transaction's locks so far.
func (h *Holder) Mark() int { return len(h.ofTransaction) }

// ReleaseTo gives up the transaction's locks since a mark; zero is its start.
func (h *Holder) ReleaseTo(mark int) {
	h.release(h.ofTransaction[mark:])
	h.ofTransaction = h.ofTransaction[:mark]
}

func (h *Holder) release(locks []Lock) {
	if len(locks) == 0 {
		return
	}
	t := h.table
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, lock := range locks {
		if lock.Table != 0 {
			t.rows.Add(-1)
		}
		at := slices.Index(t.grants[lock.Key], grant{lock, h})
		if t.grants[lock.Key] = slices.Delete(t.grants[lock.Key], at, at+1); len(t.grants[lock.Key]) == 0 {
			delete(t.grants, lock.Key)
		}
	}
	t.wake()
}

func (t *Table) wake() {
	if t.released != nil {
		close(t.released)
		t.released = nil
	}
}
