package summary

import (
	"math"
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/datetime"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/olap/summary/partial"
)

// input is what that many rows bring to a summary: their address, and then each measure's value.
type input weighted

// cell is the partial states of some rows of one group.
type cell struct {
	keys   []pgtypes.Value
	rows   int64
	states []partial.State
}

// cells are by their groups' keys. None is without rows.
type cells map[string]*cell

// mask says what takes a bucket's rows: bit 0 is for the group itself, and the others are for its measures.
type mask uint64

const everything mask = math.MaxUint64

func (m mask) rows() int64                { return int64(m & 1) }
func (m mask) measure(position int) int64 { return int64(m >> (position + 1) & 1) }

func newCell(measures []partial.Measure, keys []pgtypes.Value) *cell {
	c := &cell{keys: keys, states: make([]partial.State, len(measures))}
	for i := range measures {
		c.states[i] = measures[i].New()
	}
	return c
}

func (c *cell) add(measures []partial.Measure, in input, taken mask) error {
	c.rows += in.rows
	for i, v := range in.row[len(in.row)-len(measures):] {
		if !v.IsNull() && taken.measure(i) != 0 {
			if err := c.states[i].Add(&measures[i], v, in.rows); err != nil {
				return err
			}
		}
	}
	if c.rows < 0 {
		return errAstray
	}
	return nil
}

// shift takes in, or takes out, another cell's rows wherever the masks differ.
func (c *cell) shift(measures []partial.Measure, other *cell, from, to mask) error {
	c.rows += (to.rows() - from.rows()) * other.rows
	for i := range measures {
		if sign := to.measure(i) - from.measure(i); sign != 0 {
			if err := c.states[i].Merge(&measures[i], other.states[i], sign); err != nil {
				return err
			}
		}
	}
	return nil
}

func isUnknown(state partial.State) bool {
	extreme, is := state.(*partial.Extreme)
	return is && extreme.IsUnknown()
}

func (c *cell) hasUnknown() bool { return slices.ContainsFunc(c.states, isUnknown) }

// These are the bytes of a cell, and of a bucket or slice, with its entry in a map and without what it holds.
const cellBytes, bucketBytes = 140, 320

func (c *cell) bytes() int64 {
	size := cellBytes + pgtypes.RowSize(c.keys)
	for _, state := range c.states {
		size += 16 + state.Bytes()
	}
	return int64(size)
}

// cube is a summary's cells by their addresses: a slice for each combination of dims, and in that a bucket for each bin of the clock.
type cube struct {
	*recipe
	// edge is nil for the one that has all rows, by day.
	edge   *edge
	slices map[string]*slice
	cells  int
	bytes  int64
	key    []byte
}

type slice struct {
	dims    []pgtypes.Value
	buckets map[int64]*bucket
}

type bucket struct {
	slice *slice
	// start is the clock's first instant in it.
	start int64
	cells cells
}

// never is the start of the bucket of rows whose clock is NULL. No timestamp has that value.
const never = math.MinInt64 + 1

const (
	day = datetime.Day
	// An edge's day is binned by this, where it does not keep each instant.
	edgeStep = day / 288
)

func floorTo(instant, step int64) int64 {
	if datetime.Infinite(instant) {
		return instant
	}
	_, excess := datetime.FloorDiv(instant, step)
	return instant - excess
}

// edge is a day in which a filter begins or ends. The step around such a cut, and the next, are exact, so that
// a cut which follows the time of day finds it good for minutes.
type edge struct {
	day   int64
	exact []int64
}

func newEdge(cuts []int64) *edge {
	e := &edge{day: floorTo(cuts[0], day)}
	for _, cut := range cuts {
		if step := floorTo(cut, edgeStep); step != cut {
			e.exact = append(e.exact, step, step+edgeStep)
		}
	}
	return e
}

// divides reports whether each of the cuts falls between two of its buckets.
func (e *edge) divides(cuts []int64) bool {
	return !slices.ContainsFunc(cuts, func(cut int64) bool {
		step := floorTo(cut, edgeStep)
		return floorTo(cut, day) != e.day || step != cut && !slices.Contains(e.exact, step)
	})
}

func newCube(r *recipe, e *edge) *cube { return &cube{recipe: r, edge: e, slices: map[string]*slice{}} }

// bin returns false for an address that is not the cube's.
func (c *cube) bin(address []pgtypes.Value) (start int64, held bool) {
	if c.clock < 0 {
		return 0, true
	}
	switch at := address[len(c.dims)]; {
	case at.IsNull():
		return never, c.edge == nil
	case c.edge == nil:
		return floorTo(at.Int(), day), true
	case slices.Contains(c.edge.exact, floorTo(at.Int(), edgeStep)):
		return at.Int(), floorTo(at.Int(), day) == c.edge.day
	default:
		return floorTo(at.Int(), edgeStep), floorTo(at.Int(), day) == c.edge.day
	}
}

// bucketAt returns nil for an address that is not the cube's, and for a new one unless it is to be made.
func (c *cube) bucketAt(address []pgtypes.Value, makes bool) *bucket {
	start, held := c.bin(address)
	c.key = c.appendSliceKey(c.key[:0], address)
	s := c.slices[string(c.key)]
	switch {
	case !held, s == nil && !makes:
		return nil
	case s == nil:
		s = &slice{dims: detached(address[:len(c.dims)]), buckets: map[int64]*bucket{}}
		c.slices[string(c.key)], c.bytes = s, c.bytes+bucketBytes
	}
	b := s.buckets[start]
	if b == nil && makes {
		b = &bucket{slice: s, start: start, cells: cells{}}
		s.buckets[start], c.bytes = b, c.bytes+bucketBytes
	}
	return b
}

// change lets update work on the cell at an address, and returns its bucket. That is nil if the address is not the cube's.
// The group's key is then in c.key.
func (c *cube) change(address []pgtypes.Value, update func(*cell) error) (*bucket, error) {
	b := c.bucketAt(address, true)
	if b == nil {
		return nil, nil
	}
	keys := address[c.keysAt():][:len(c.model.Keys)]
	c.key = c.appendGroupKey(c.key[:0], keys)
	target := b.cells[string(c.key)]
	if target == nil {
		target = newCell(c.measures, detached(keys))
		b.cells[string(c.key)], c.cells = target, c.cells+1
	} else {
		c.bytes -= target.bytes()
	}
	if err := update(target); err != nil || target.rows != 0 {
		c.bytes += target.bytes()
		return b, err
	}
	if delete(b.cells, string(c.key)); len(b.cells) == 0 {
		delete(b.slice.buckets, b.start)
		c.bytes -= bucketBytes
	}
	if c.cells--; len(b.slice.buckets) == 0 {
		delete(c.slices, string(c.appendSliceKey(nil, address)))
		c.bytes -= bucketBytes
	}
	return b, nil
}

func (c *cube) add(in input) (*bucket, error) {
	return c.change(in.row, func(target *cell) error { return target.add(c.measures, in, everything) })
}
