package advisory

import (
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// AnyRows reports whether anybody has locked a row.
func (h *Holder) AnyRows() bool { return h.table.rows.Load() > 0 }

// OthersHaveRow reports whether another holder has locked a row, rather than just waited for it.
func (h *Holder) OthersHaveRow(row Key) bool {
	if !h.AnyRows() {
		return false
	}
	h.table.mu.Lock()
	defer h.table.mu.Unlock()
	return h.blockers(Lock{Key: row, Shared: true}) != nil
}

// OthersRow finds such a row of a table.
func (h *Holder) OthersRow(table pgtypes.OID) (row Key, found bool) {
	h.table.mu.Lock()
	defer h.table.mu.Unlock()
	for key := range h.table.grants {
		if key.Table == table && h.blockers(Lock{Key: key, Shared: true}) != nil {
			return key, true
		}
	}
	return Key{}, false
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
	if h.awaited != nil {
		entries = append(entries, Entry{*h.awaited, false})
	}
	return entries
}
