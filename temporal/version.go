// Package temporal holds the rules of history: which versions a change makes, and which versions a period shows.
package temporal

import (
	"math"
	"sync/atomic"
	"time"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// Mode says whether superseded versions are kept.
type Mode string

// The sync modes.
const (
	Destructive Mode = "destructive"
	Temporal    Mode = "temporal"
)

// Instant is a timestamptz: microseconds since 2000-01-01 UTC.
type Instant int64

// The ends of time.
const (
	Beginning Instant = math.MinInt64
	Forever   Instant = math.MaxInt64
)

// At converts a Go time.
func At(t time.Time) Instant { return Instant(pgtypes.TimestampOf(t)) }

// Time is the inverse of At.
func (i Instant) Time() time.Time { return time.UnixMicro(int64(i) + pgtypes.EpochMicros) }

// Value returns the instant as a timestamptz.
func (i Instant) Value() pgtypes.Value { return pgtypes.IntValue(int64(i)) }

func (i Instant) String() string {
	return pgtypes.Format(pgtypes.Canonical, pgtypes.TimestampTZ, i.Value())
}

// Op is what made a version, as _yoda_operation shows it.
type Op string

// The operations.
const (
	Insert Op = "I"
	Update Op = "U"
	Delete Op = "D"
	// Retire is no version. It stands for the old row of an update to a table without a key.
	Retire Op = "X"
)

// Change is one row event. Its rows have a value for each of the table's columns.
type Change struct {
	Op Op
	// Old is the row before an Update or Delete. An Update that keeps its key may leave it out.
	Old []pgtypes.Value
	// KeyOnly says that only the key's values in Old are real. A table without a key needs whole old rows.
	KeyOnly bool
	// New is the row after an Insert or Update.
	New []pgtypes.Value
	// Unchanged lists the positions in New whose values were left out, as Postgres does for large ones.
	Unchanged []int
}

// Observation is a row as a poll saw it, dated by the row itself. Delete stands for a soft delete.
type Observation struct {
	Op  Op
	Row []pgtypes.Value
	At  Instant
	// MayExist makes an Insert an Update if the key has a current row, for a table that does not tell the two apart.
	MayExist bool
	// Inferred versions were not seen, but deduced from a deleted row. They count only if they follow a live one, or none.
	Inferred bool
}

// Version is one state of one row.
type Version struct {
	Row []pgtypes.Value
	Op  Op
	Seq int64
	// Txn is the number of its transaction. It is zero for a polled row, until that is merged.
	Txn int64
	// To is Forever for the latest version.
	From, To Instant
	// Claims is set if it supersedes whatever the mirror holds for its key or, without a key, one equal row.
	Claims bool
	// Missing has a byte for each column, or is empty. MissingMark is a value to be taken from the mirror's
	// row that the version numbered Base claims.
	Missing string
	Base    int64
}

// MissingMark marks a column in Version.Missing.
const MissingMark = 'm'

// LargeValue is the size in bytes from which versions share a value, rather than each have a copy.
const LargeValue = 4096

// Counter numbers versions. It is safe for concurrent use.
type Counter struct{ last atomic.Int64 }

// Reserve takes n numbers, and returns the one before the first.
func (c *Counter) Reserve(n int64) int64 { return c.last.Add(n) - n }

// Next takes one number.
func (c *Counter) Next() int64 { return c.last.Add(1) }

// Last returns the highest number taken.
func (c *Counter) Last() int64 { return c.last.Load() }
