package duck

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// A database is busy from when one call has taken slowCall, until none has for busyFor.
	slowCall, busyFor = 20 * time.Millisecond, 10 * time.Second
	// leastShare is what DuckDB needs to merge a few rows.
	leastShare = 24 << 20
)

// Pool is one memory limit for several databases. Each has a buffer manager of its own, so half of the pool is divided
// among all of them, and the rest among those that are busy.
type Pool struct {
	Bytes int64

	// shared is set while it has more than one member.
	shared  atomic.Bool
	mu      sync.Mutex
	members map[*DB]*member
}

type member struct {
	limit  int64
	busyAt time.Time
}

func (p *Pool) newcomersShare() int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.members) == 0 {
		return p.Bytes
	}
	return max(p.Bytes/2/int64(len(p.members)+1), leastShare)
}

func (p *Pool) join(db *DB, limit int64) {
	p.change(func() {
		if p.members == nil {
			p.members = map[*DB]*member{}
		}
		p.members[db] = &member{limit: limit}
	})
}

func (p *Pool) leave(db *DB) { p.change(func() { delete(p.members, db) }) }

// watch times one call.
func (p *Pool) watch(db *DB) (stop func() bool) {
	if !p.shared.Load() {
		return func() bool { return false }
	}
	return time.AfterFunc(slowCall, func() { p.favour(db) }).Stop
}

func (p *Pool) favour(db *DB) {
	p.change(func() {
		if m := p.members[db]; m != nil {
			m.busyAt = time.Now()
		}
	})
}

// change divides the pool anew after a change to its members.
func (p *Pool) change(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
	p.shared.Store(len(p.members) > 1)
	all := slices.Collect(maps.Keys(p.members))
	busy := slices.DeleteFunc(slices.Clone(all), func(db *DB) bool { return time.Since(p.members[db].busyAt) > busyFor })
	if len(busy) == 0 {
		busy = all
	}
	left := p.Bytes
	for _, db := range all {
		if !slices.Contains(busy, db) {
			left -= p.members[db].resize(db, p.Bytes/2/int64(len(all)))
		}
	}
	// Those that shrink go first, since one may be unable to.
	slices.SortFunc(busy, func(a, b *DB) int { return cmp.Compare(p.members[b].limit, p.members[a].limit) })
	for i, db := range busy {
		left -= p.members[db].resize(db, left/int64(len(busy)-i))
	}
}

// resize returns the limit that holds afterwards. DuckDB keeps the old one if its running queries need more than the new.
func (m *member) resize(db *DB, limit int64) int64 {
	if limit = max(limit, leastShare); limit == m.limit {
		return limit
	}
	if !db.gate.TryRLock() { // It is being closed.
		return m.limit
	}
	defer db.gate.RUnlock()
	if db.Failure() != nil {
		return 0
	}
	session, err := db.handle.Connect()
	if err == nil {
		defer session.Close()
		_, err = session.Exec(fmt.Sprintf("SET memory_limit = '%dB'", limit))
	}
	if err == nil {
		m.limit = limit
	}
	return m.limit
}
