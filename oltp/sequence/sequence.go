// Package sequence keeps the positions of sequences, which do not roll back and so cannot wait for a transaction.
//
// Values are reserved in blocks. A block is first made durable in a journal beside the database, which needs no
// write lock, and reaches the database itself with the next commit. So a crash leaves a gap, never a repeat.
package sequence

import (
	"sync"
	"sync/atomic"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
)

// Blocks double in size, so that a bulk load seldom waits for the disk and a crash skips few values otherwise.
const (
	firstBlock = 32
	maxBlock   = 8192
)

// position is the last value given out or, unless called, the next.
type position struct {
	value  int64
	called bool
}

// record is a position as it is saved. Of two records with one id, the higher stamp is the later.
type record struct {
	id, stamp int64
	position
}

// Counter is one life of a sequence. A restart makes a new one, so that a rollback can bring back the old.
type Counter struct {
	journal *Journal

	mu sync.Mutex
	position
	saved record
	// reserved counts the values that saved still covers, as long as options hold.
	reserved, block int64
	options         catalog.SequenceOptions

	// knownRowID is the highest key of the owning table that is known not to be another program's.
	// It belongs to the holder of the write lock.
	knownRowID int64
	passes     atomic.Int64
}

// Passes counts the times that other programs may have taken values which sessions have cached.
func (c *Counter) Passes() int64 { return c.passes.Load() }

// State returns the last value given out or, if called is false, the next.
func (c *Counter) State() (value int64, called bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.value, c.called
}

// Next is nextval. Under CACHE it also gives the caller so many further values.
func (c *Counter) Next(sequence *catalog.Relation) (value, further int64, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.journal.frozen.Load() {
		return 0, 0, errFrozen
	}
	options := sequence.Sequence
	if value, err = c.following(sequence); err != nil {
		return 0, 0, err
	}
	ahead := func(count int64) int64 { return int64(min(stepsLeft(options, value), uint64(max(count-1, 0)))) }
	further = ahead(options.Cache)
	if c.reserved <= further || c.options != *options {
		c.block = min(max(2*c.block, firstBlock), maxBlock)
		reserved := max(ahead(c.block), further)
		if err := c.save(position{value + reserved*options.Increment, true}); err != nil {
			return 0, 0, err
		}
		c.reserved, c.options = reserved+1, *options
	}
	c.reserved -= further + 1
	c.position = position{value + further*options.Increment, true}
	return value, further, nil
}

// stepsLeft counts the values after value, before the sequence reaches its limit.
func stepsLeft(options *catalog.SequenceOptions, value int64) uint64 {
	switch {
	case options.Increment > 0 && value < options.Max:
		return uint64(options.Max-value) / uint64(options.Increment)
	case options.Increment < 0 && value > options.Min:
		return uint64(value-options.Min) / uint64(-options.Increment)
	}
	return 0
}

func (p position) following(sequence *catalog.Relation) (int64, error) {
	options := sequence.Sequence
	start, limit, limitName := options.Min, options.Max, "maximum"
	if options.Increment < 0 {
		start, limit, limitName = options.Max, options.Min, "minimum"
	}
	switch {
	case !p.called:
		return p.value, nil
	case stepsLeft(options, p.value) > 0:
		return p.value + options.Increment, nil
	case options.Cycle:
		return start, nil
	}
	return 0, pgerr.New(codes.SequenceGeneratorLimitExceeded, `nextval: reached %s value of sequence "%s" (%d)`, limitName, sequence.Name, limit)
}

// Set is setval.
func (c *Counter) Set(sequence *catalog.Relation, value int64, called bool) error {
	if options := sequence.Sequence; value < options.Min || value > options.Max {
		return pgerr.New(codes.NumericValueOutOfRange, `setval: value %d is out of bounds for sequence "%s" (%d..%d)`,
			value, sequence.Name, options.Min, options.Max)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.move(position{value, called})
}

// pass makes an ascending sequence go on after value, unless it is beyond it already.
func (c *Counter) pass(value int64) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.passes.Add(1)
	if c.value > value || c.value == value && c.called {
		return nil
	}
	return c.move(position{value, true})
}

func (c *Counter) move(to position) error {
	if err := c.save(to); err != nil {
		return err
	}
	c.position, c.reserved = to, 0
	return nil
}

func (c *Counter) save(p position) error {
	c.saved = record{c.saved.id, c.saved.stamp + 1, p}
	c.reserved = 0
	return c.journal.add(c.saved)
}

// release gives back the reserved values, and returns the record that says so.
func (c *Counter) release() record {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.saved, c.reserved = record{c.saved.id, c.saved.stamp + 1, c.position}, 0
	return c.saved
}
