package oltp

import (
	"github.com/yoda-proxy/yoda/internal/pg/advisory"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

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

// Locks has the session's advisory locks, and its waits.
func (s *Session) Locks() *advisory.Holder { return s.locks }

// TablesAside lists those in which the transaction had written or locked rows when it was last set aside. Any goroutine may call it.
func (s *Session) TablesAside() []pgtypes.OID {
	for _, seat := range s.store.seats.list() {
		if seat.holder == s.locks {
			return seat.locks.Tables
		}
	}
	return nil
}
