package local

import (
	"context"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/bind"
	"github.com/yoda-proxy/yoda/internal/sql/pgcatalog"
	"github.com/yoda-proxy/yoda/oltp"
)

var (
	_ bind.RowGuard  = (*session)(nil)
	_ oltp.Restarter = (*session)(nil)
)

// LockRow implements bind.RowGuard.
func (s *session) LockRow(ctx context.Context, request bind.RowRequest) (bool, error) {
	return s.store.LockRow(ctx, request)
}

// Checkpoint implements oltp.Restarter.
func (s *session) Checkpoint() (restore func()) {
	notified, locks := s.notifications.Mark(), s.locks.Mark()
	return func() {
		s.notifications.Restore(notified)
		s.locks.ReleaseTo(locks)
	}
}

// listLocks is pg_locks. The write lock appears as one on the whole database. As in Postgres, a wait for a row is one for its transaction.
func (s *session) listLocks() (rows []cells) {
	number, text := pgtypes.IntValue, pgtypes.TextValue
	add := func(other *session, mode string, granted bool, row cells) {
		row["database"], row["pid"] = number(int64(pgcatalog.DatabaseOID(other.Database()))), number(int64(other.processID))
		row["mode"], row["granted"], row["fastpath"] = text(mode), pgtypes.BoolValue(granted), pgtypes.BoolValue(false)
		rows = append(rows, row)
	}
	for _, other := range s.router.allSessions() {
		if state := other.store.LockState(); state != oltp.Unlocked {
			add(other, "ExclusiveLock", state == oltp.Locked, cells{"locktype": text("object")})
		}
		for _, table := range other.store.TablesAside() {
			add(other, "RowExclusiveLock", true, cells{"locktype": text("relation"), "relation": number(int64(table))})
		}
		if other.locks.Follows() {
			add(other, "ShareLock", false, cells{"locktype": text("transactionid")})
		}
		for _, entry := range other.locks.Entries() {
			row := cells{"locktype": text("advisory"), "classid": number(int64(uint32(entry.Number >> 32))), "objid": number(int64(uint32(entry.Number))), "objsubid": number(1)}
			mode := "ExclusiveLock"
			if entry.Pair {
				row["objsubid"] = number(2)
			}
			if entry.Shared {
				mode = "ShareLock"
			}
			add(other, mode, entry.Granted, row)
		}
	}
	return rows
}

// waitEvent is what kind of lock the session is waiting for, as pg_stat_activity has it, or empty. Any goroutine may call it.
func (s *session) waitEvent() string {
	for _, entry := range s.locks.Entries() {
		if !entry.Granted {
			return "advisory"
		}
	}
	switch {
	case s.locks.Follows():
		return "transactionid"
	case s.store.LockState() == oltp.Waiting:
		return "object"
	}
	return ""
}

// BlockingProcesses implements sessionfn.Session.
func (s *session) BlockingProcesses(processID int64) (blockers []int64) {
	sessions := s.router.allSessions()
	for _, waiter := range sessions {
		if int64(waiter.processID) != processID {
			continue
		}
		for _, other := range sessions {
			if waiter.locks.Awaits(other.locks) || waiter.store.LockState() == oltp.Waiting && other.store.LockState() == oltp.Locked {
				blockers = append(blockers, int64(other.processID))
			}
		}
	}
	return blockers
}
