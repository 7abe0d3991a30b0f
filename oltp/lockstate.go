package oltp

import "context"

// Writing reports whether the transaction has the write lock.
func (s *Session) Writing() bool { return s.tx != nil }

// Unchanged reports whether it has the lock, and has changed nothing under it.
func (s *Session) Unchanged() bool {
	return s.tx != nil && s.tx.conn.TotalChanges() == s.changesAtLock && s.tx.schema == s.store.published.Load() && !s.writes.HasDeferredTriggers()
}

// Retreater returns a function that undoes the next statement, which must be the one to take the write lock, and gives the lock up.
func (s *Session) Retreater() (retreat func(context.Context) error) {
	mark := s.writes.Mark()
	return func(ctx context.Context) error {
		s.unlock()
		s.writes.Restore(mark)
		s.failed = false
		return s.store.log.await(ctx) // The statement may have read what others have yet to flush.
	}
}

// LockState is how a session stands to the write lock.
type LockState int32

// The states.
const (
	Unlocked LockState = iota
	Waiting
	Locked
)

// LockState may be called by any goroutine.
func (s *Session) LockState() LockState { return LockState(s.lockState.Load()) }

func (s *Session) noteLockState() {
	state := Unlocked
	if s.tx != nil {
		state = Locked
	}
	s.lockState.Store(int32(state))
}
