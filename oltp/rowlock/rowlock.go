// Package rowlock names what a transaction keeps others from: rows, and keys of unique indexes.
package rowlock

import (
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// Strength is one of Postgres's four modes of locking a row.
type Strength uint8

// The modes, from the weakest up.
const (
	KeyShare Strength = iota
	Share
	NoKeyUpdate
	Update
)

// conflicts is Postgres's table of them.
func (s Strength) conflicts(other Strength) bool { return s+other >= Update }

// Target is a row by its rowid or, if Index is set, a key that is being added to that index or taken from it.
type Target struct {
	Table, Index pgtypes.OID
	RowID        int64
	Key          string
	// Version stands for the row's present values. Only a write locks it.
	Version bool
}

// Lock is a target in a mode.
type Lock struct {
	Target
	Strength Strength
}

// OnRow is the lock on a row.
func OnRow(table pgtypes.OID, rowID int64, strength Strength) Lock {
	return Lock{Target{Table: table, RowID: rowID}, strength}
}

// OnVersion is what a write holds beside that. Whoever finds a duplicate in the row waits for it, but not for a mere lock.
func OnVersion(table pgtypes.OID, rowID int64) Lock {
	return Lock{Target{Table: table, RowID: rowID, Version: true}, Update}
}

// Set is all that one transaction has.
type Set struct {
	// Tables lists those in which it has written or locked anything.
	Tables    []pgtypes.OID
	strongest map[Target]Strength
}

// AddTable notes a table in which the transaction has rows that nobody else sees.
func (s *Set) AddTable(table pgtypes.OID) {
	if !slices.Contains(s.Tables, table) {
		s.Tables = append(s.Tables, table)
	}
}

// Add notes a lock.
func (s *Set) Add(lock Lock) {
	if s.AddTable(lock.Table); s.strongest == nil {
		s.strongest = map[Target]Strength{}
	}
	s.strongest[lock.Target] = max(s.strongest[lock.Target], lock.Strength)
}

// Blocks reports whether another transaction must wait for a lock.
func (s *Set) Blocks(lock Lock) bool {
	held, has := s.strongest[lock.Target]
	return has && held.conflicts(lock.Strength)
}
