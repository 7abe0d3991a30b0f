package postgres

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Snapshot tells which transactions had ended at some moment.
type Snapshot struct {
	// Next is the first transaction ID past those that had ended, and Running are the exceptions below it.
	Next    uint64
	Running []uint64
}

// ParseSnapshot reads the text of pg_current_snapshot().
func ParseSnapshot(text string) (s Snapshot, err error) {
	var ids []uint64
	for field := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ':' || r == ',' }) {
		id, err := strconv.ParseUint(field, 10, 64)
		if err != nil {
			return s, fmt.Errorf("reading a snapshot: %w", err)
		}
		ids = append(ids, id)
	}
	if len(ids) < 2 {
		return s, fmt.Errorf("%q is not a snapshot", text)
	}
	return Snapshot{Next: ids[1], Running: ids[2:]}, nil
}

// Precedes orders two 32-bit transaction IDs, which wrap around.
func Precedes(a, b uint32) bool { return int32(a-b) < 0 }

// Includes reports whether a committed transaction is visible. Its ID is the 32-bit one.
func (s Snapshot) Includes(xid uint32) bool {
	return Precedes(xid, uint32(s.Next)) && !slices.ContainsFunc(s.Running, func(running uint64) bool { return uint32(running) == xid })
}

// Oldest is the first transaction that is not visible.
func (s Snapshot) Oldest() uint32 {
	if len(s.Running) == 0 {
		return uint32(s.Next)
	}
	return uint32(slices.Min(s.Running))
}

// Covers reports whether every transaction that had ended in the other snapshot has in this one.
func (s Snapshot) Covers(other Snapshot) bool {
	return s.Next >= other.Next &&
		!slices.ContainsFunc(s.Running, func(xid uint64) bool { return xid < other.Next && !slices.Contains(other.Running, xid) })
}

// Equal reports whether no transaction ended between two snapshots.
func (s Snapshot) Equal(other Snapshot) bool {
	return s.Next == other.Next && slices.Equal(s.Running, other.Running)
}
