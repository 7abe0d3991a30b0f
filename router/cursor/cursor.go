// Package cursor moves over a stream of rows as FETCH and MOVE do.
package cursor

import (
	"context"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/pg/spool"
)

// markEvery is how many rows lie between the places in a spool that a cursor remembers.
const markEvery = 128

// Cursor is a position in a stream of rows. It can go back as far as it keeps them.
type Cursor struct {
	ctx    context.Context
	source pgtypes.Rows
	// position is zero before the first row, n on row n, and one past the count after the last.
	position int64
	// read counts the rows taken from source, which are all of them once it is drained.
	read    int64
	drained bool
	// failed is set once source has returned an error.
	failed bool

	options Options
	// kept holds the rows read so far, or is nil. Without SCROLL they are kept only while they fit in memory.
	kept *spool.Spool
	// marks are the places in kept of the rows 1, markEvery+1 and so on.
	marks []int64
	// replay last returned row number replayed.
	replay   *spool.Reader
	replayed int64
}

// Options are those of DECLARE, as the bits that the parser gives.
type Options int32

// The options.
const (
	Binary   Options = 0x01
	Scroll   Options = 0x02
	NoScroll Options = 0x04
	Hold     Options = 0x20
)

// Has reports whether an option is set.
func (o Options) Has(option Options) bool { return o&option != 0 }

// New returns a cursor before source's first row. It fails once ctx has ended, and closes source.
func New(ctx context.Context, source pgtypes.Rows, options Options) *Cursor {
	c := &Cursor{ctx: ctx, source: source, options: options}
	if !options.Has(NoScroll) {
		c.kept = &spool.Spool{}
	}
	return c
}

// Failed reports whether reading has failed, after which the cursor must not be used.
func (c *Cursor) Failed() bool { return c.failed }

// Next implements pgtypes.Rows.
func (c *Cursor) Next() ([]pgtypes.Value, error) { return c.moveTo(c.position + 1) }

// Close implements pgtypes.Rows.
func (c *Cursor) Close() {
	c.source.Close()
	c.drained = true
	c.forget()
}

func (c *Cursor) forget() {
	if c.kept != nil {
		c.kept.Close()
		c.kept, c.marks, c.replay = nil, nil, nil
	}
}

// moveTo returns row number target. If there is none it returns nil, and stops at that end.
func (c *Cursor) moveTo(target int64) (row []pgtypes.Value, err error) {
	if target <= c.read && c.read > 0 {
		if err := c.checkBackward(); err != nil {
			return nil, err
		}
	}
	switch {
	case target <= 0:
	case target <= c.read:
		row, err = c.reread(target)
	default:
		for c.read < target && !c.drained && err == nil {
			row, err = c.pull()
		}
	}
	c.position = min(max(target, 0), c.read+1)
	return row, err
}

func (c *Cursor) checkBackward() error {
	const hint = "Declare it with SCROLL option to enable backward scan."
	switch {
	case c.kept != nil:
		return nil
	case c.options.Has(NoScroll):
		return pgerr.New(codes.ObjectNotInPrerequisiteState, "cursor can only scan forward").WithHint(hint)
	}
	return pgerr.Unsupported("moving backward in this cursor").WithHint(hint)
}

func (c *Cursor) pull() ([]pgtypes.Value, error) {
	if err := c.ctx.Err(); err != nil {
		c.failed = true
		return nil, err
	}
	row, err := c.source.Next()
	if row == nil || err != nil {
		c.drained, c.failed = true, err != nil
		c.source.Close()
		return nil, err
	}
	if c.kept != nil {
		if c.read%markEvery == 0 {
			c.marks = append(c.marks, c.kept.End())
		}
		if err = c.kept.Add(row...); !c.options.Has(Scroll) && !c.kept.InMemory() {
			c.forget()
		}
	}
	c.read++
	return row, err
}

func (c *Cursor) reread(target int64) (row []pgtypes.Value, err error) {
	if c.replay == nil || target <= c.replayed || target > c.replayed+markEvery {
		mark := (target - 1) / markEvery
		c.replay, c.replayed = c.kept.Resume(c.marks[mark]), mark*markEvery
	}
	for ; c.replayed < target && err == nil; c.replayed++ {
		row, err = c.replay.Next()
	}
	return row, err
}

// Detach reads the rest of the source into a spool, so that the cursor needs no engine any more.
func (c *Cursor) Detach() error {
	if c.drained {
		return nil
	}
	rest, err := spool.Of(c.source)
	c.source = rest.Consume()
	return err
}
