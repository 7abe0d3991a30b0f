// Package memory divides the server's one memory limit among its users, and holds its processes to it.
package memory

import "sync/atomic"

const mb = 1 << 20

// Budget is the most bytes that the server's processes should have resident. What its shares leave over is for the program's
// code, threads' stacks, and what DuckDB and the allocators use without counting it.
type Budget int64

// For returns the budget of a configured limit. Without one, it is three quarters of the machine's or container's memory.
func For(limit int64) Budget {
	if limit > 0 {
		return Budget(limit)
	}
	return Budget(available() / 4 * 3)
}

// Mirror is DuckDB's share, beyond which it spills. The other needs grow more slowly, so it gets more of a large budget.
func (b Budget) Mirror() int64 { return max(int64(b)/2, int64(b)/3*2-512*mb, 64*mb) }

// Heap is Go's share.
func (b Budget) Heap() int64 { return max(int64(b)/4, 96*mb) }

// Batch is the part of Heap in which one source's changes wait to be merged.
func (b Budget) Batch() int64 { return min(b.Heap()/5, 64*mb) }

// Summaries is the part of Heap that those may take.
func (b Budget) Summaries() int64 { return b.Heap() / 4 }

// Store is the share of SQLite's page caches.
func (b Budget) Store() int64 { return min(max(int64(b)/12, 8*mb), 512*mb) }

// Share is an amount of Go's heap that is divided among the databases which are open. The zero Share has none.
type Share struct {
	Total int64
	// Users may be nil for one.
	Users *atomic.Int64
}

// Bytes is what each has now.
func (s Share) Bytes() int64 {
	if s.Users == nil {
		return s.Total
	}
	return s.Total / max(s.Users.Load(), 1)
}
