package partial

import (
	"slices"
	"strings"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// Depth is how many values an Extreme knows at most.
const Depth = 32

// Extreme serves min and max. It knows the best few values, so that the next is at hand when the best is taken out.
type Extreme struct {
	rows int64
	// leaders has the best first. Every value that is better than the last is there with its number of rows.
	// Those that tie with the last may have more rows than they say, or be missing.
	leaders []leader
}

type leader struct {
	value pgtypes.Value
	rows  int64
}

// Detached copies a text, which may be a part of many rows'.
func Detached(v pgtypes.Value) pgtypes.Value {
	if v.Kind() == pgtypes.KindText {
		return pgtypes.TextValue(strings.Clone(v.Text()))
	}
	return v
}

// lead is positive if a is the better.
func (m *Measure) lead(a, b pgtypes.Value) int {
	if m.direction == 0 {
		return 0
	}
	return m.direction * pgtypes.Compare(m.env, m.Arg.Type(), a, b)
}

// IsUnknown reports whether Result would fail.
func (e *Extreme) IsUnknown() bool { return e.rows > 0 && len(e.leaders) == 0 }

// Restart makes it the state of that many rows more or less than now, of which the best are given in order.
func (e *Extreme) Restart(more int64, best []pgtypes.Value) {
	e.rows, e.leaders = e.rows+more, nil
	for _, v := range best {
		if at := e.find(v); at >= 0 {
			e.leaders[at].rows++
		} else {
			e.leaders = append(e.leaders, leader{Detached(v), 1})
		}
	}
}

func (e *Extreme) find(v pgtypes.Value) int {
	return slices.IndexFunc(e.leaders, func(l leader) bool { return l.value == v })
}

func (e *Extreme) knowsAll() bool {
	known := int64(0)
	for _, l := range e.leaders {
		known += l.rows
	}
	return known == e.rows
}

// Add implements State.
func (e *Extreme) Add(m *Measure, v pgtypes.Value, rows int64) error {
	switch at := e.find(v); {
	case at >= 0:
		if e.leaders[at].rows += rows; e.leaders[at].rows <= 0 {
			e.leaders = slices.Delete(e.leaders, at, at+1)
		}
	case rows > 0 && (e.knowsAll() || len(e.leaders) > 0 && m.lead(v, e.leaders[len(e.leaders)-1].value) >= 0):
		for at = 0; at < len(e.leaders) && m.lead(e.leaders[at].value, v) >= 0; {
			at++
		}
		e.leaders = slices.Insert(e.leaders, at, leader{Detached(v), rows})
		e.leaders = e.leaders[:min(len(e.leaders), Depth)]
	}
	e.rows += rows
	return nil
}

// Seed implements State.
func (e *Extreme) Seed(m *Measure, partials []pgtypes.Value) error {
	return e.Merge(m, &Extreme{partials[0].Int(), []leader{{Detached(partials[1]), 1}}}, 1)
}

// Merge implements State. It keeps only the best value.
func (e *Extreme) Merge(m *Measure, other State, sign int64) error {
	o := other.(*Extreme)
	switch {
	case o.rows == 0:
		return nil
	case e.IsUnknown() || o.IsUnknown():
		e.leaders = nil
	case e.rows > 0 && m.lead(e.leaders[0].value, o.leaders[0].value) > 0:
		e.leaders = e.leaders[:1]
	case sign > 0:
		e.leaders = append(e.leaders[:0], o.leaders[0])
	default:
		e.leaders = nil
	}
	e.rows += sign * o.rows
	return nil
}

// Result implements State.
func (e *Extreme) Result(*Measure) (pgtypes.Value, error) {
	switch {
	case e.rows == 0:
		return pgtypes.Null, nil
	case e.IsUnknown():
		return pgtypes.Null, ErrUnknown
	}
	return e.leaders[0].value, nil
}

// Bytes implements State.
func (e *Extreme) Bytes() int {
	size := 32 + 48*cap(e.leaders)
	for _, l := range e.leaders {
		size += len(l.value.Text())
	}
	return size
}
