// Package advisory keeps the advisory locks of one database's connections, and finds the deadlocks among all their waits.
package advisory

import (
	"context"
	"slices"
	"sync"
	"time"
)

// Key names a lock. One bigint and a pair of integers never name the same one.
type Key struct {
	Number int64
	Pair   bool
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
	// writerWaits is set while the holder of the write lock waits.
	writerWaits bool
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
	// keepsWriter reports whether the connection has the store's one write lock, and cannot give it up.
	keepsWriter func() bool
	// These are written under the table's mutex.
	awaited               *wait
	needsWriter, yielding bool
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

// NewHolder returns a holder of no locks. keepsWriter reports whether it has the store's one write lock, and cannot give it up.
func (t *Table) NewHolder(keepsWriter func() bool) *Holder {
	return &Holder{table: t, keepsWriter: keepsWriter}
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
	if forSession {
		h.ofSession = append(h.ofSession, lock)
	} else {
		h.ofTransaction = append(h.ofTransaction, lock)
	}
	return true
}

// Lock is TryLock that waits: until ctx ends, and for at most timeout if that is positive.
func (h *Holder) Lock(ctx context.Context, lock Lock, forSession bool, timeout time.Duration) error {
	return h.await(ctx, &wait{lock: lock}, timeout, func() bool { return h.take(lock, forSession) })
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

// Entry is a lock that is held or awaited.
type Entry struct {
	Lock
	Granted bool
}

// Entries lists the holder's. Any goroutine may call it.
func (h *Holder) Entries() (entries []Entry) {
	h.table.mu.Lock()
	defer h.table.mu.Unlock()
	for _, grants := range h.table.grants {
		for i, held := range grants {
			if held.holder == h && slices.Index(grants, held) == i {
				entries = append(entries, Entry{held.Lock, true})
			}
		}
	}
	if h.awaited != nil && h.awaited.followed == nil {
		entries = append(entries, Entry{h.awaited.lock, false})
	}
	return entries
}
