package olap

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/yoda-proxy/yoda/internal/engine/duck"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/derive"
	"github.com/yoda-proxy/yoda/temporal"
)

// computation fills one derived column, row by row.
type computation struct {
	*derivedColumn
	formula *derive.Formula
	// positions are those of the formula's inputs in a row.
	positions []int
	inputs    []pgtypes.Value
	// misfit is set once a result has had no place in the column. It is NULL if no column would have had one.
	misfit *pgtypes.Value
}

// newComputation is for rows of those columns. It returns nil if they lack an input.
func newComputation(d *derivedColumn, formula *derive.Formula, columns []duck.Column) *computation {
	c := &computation{derivedColumn: d, formula: formula, inputs: make([]pgtypes.Value, len(formula.Inputs))}
	for _, name := range formula.Inputs {
		c.positions = append(c.positions, slices.IndexFunc(columns, func(column duck.Column) bool { return column.Name == name }))
	}
	if slices.Contains(c.positions, -1) {
		return nil
	}
	return c
}

func (c *computation) result(ctx context.Context, row []pgtypes.Value) (v pgtypes.Value, err error) {
	defer func() { // It runs on rows that no query has asked for, and inside capture.
		if recover() != nil {
			err = derive.ErrMisfit
		}
	}()
	for i, position := range c.positions {
		c.inputs[i] = row[position]
	}
	return c.formula.Compute(ctx, c.inputs)
}

// appendRow adds a row's value and note. Both are NULL where it is left to be computed later.
func (c *computation) appendRow(ctx context.Context, values, row []pgtypes.Value) []pgtypes.Value {
	result, err := c.result(ctx, row)
	v, note := pgtypes.Null, int64(derive.Failed)
	if err != nil {
		result = pgtypes.Null
	} else if v, note, err = c.Store(result); err == nil && !c.Rep.Holds(v) {
		err = derive.ErrMisfit
	}
	switch {
	case errors.Is(err, derive.ErrMisfit):
		c.misfit = &result
		fallthrough
	case err != nil && ctx.Err() != nil:
		c.Whole, c.WholePast = false, false
		return append(values, pgtypes.Null, pgtypes.Null)
	case err != nil:
		c.Fails = true
	}
	return append(values, v, pgtypes.IntValue(note))
}

func storedBy(computations []*computation) (columns []duck.Column, types []pgtypes.Type) {
	for _, c := range computations {
		of := c.formula.Result.Bare()
		if c.formula.Ranked {
			of = pgtypes.Int8
		}
		columns, types = append(columns, c.stored()...), append(types, of, pgtypes.Int4)
	}
	return columns, types
}

// Merges keep derived columns whole while that takes a part in upkeepShare of the time, or a burst of upkeepBurst.
// Beyond that they leave them to the deriver, so that capture keeps its speed.
const upkeepShare, upkeepBurst = 10, 200 * time.Millisecond

// upkeep computes a table's derived columns for the versions of one merge.
type upkeep struct {
	columns      []derivedColumn
	computations []*computation
	// values has those of every computation, version by version.
	values []pgtypes.Value
}

// computeDerived leaves out the columns that it cannot keep whole, and records that they no longer are.
func (s *script) computeDerived(t *Table, versions []temporal.Version, missing []bool) (u upkeep) {
	w, d := s.writer, s.writer.mirror.deriver
	u.columns = s.derivedOf(t)
	for i := range u.columns {
		column := &u.columns[i]
		var c *computation
		if formula := d.formula(t.ID, column.Key); formula != nil && column.Whole {
			c = newComputation(column, formula, t.Stored)
		}
		// A value that was left out as unchanged has the result that it had, unless another input goes into that.
		if c == nil || len(c.positions) > 1 && missing != nil && slices.ContainsFunc(c.positions, func(position int) bool { return missing[position] }) {
			column.Whole, column.WholePast = false, false
		} else {
			u.computations = append(u.computations, c)
		}
	}
	if len(u.computations) > 0 && !u.compute(s.ctx, &w.credit, versions) {
		for _, c := range u.computations {
			c.Whole, c.WholePast = false, false
		}
		u.computations = nil
	}
	for _, c := range u.computations {
		if c.misfit != nil {
			d.noteMisfit(t.ID, c)
		}
	}
	if !slices.EqualFunc(u.columns, s.derivedOf(t), sameState) {
		w.derived[t.ID] = u.columns
	}
	return u
}

func sameState(a, b derivedColumn) bool {
	return a.Whole == b.Whole && a.WholePast == b.WholePast && a.Ragged == b.Ragged && a.Fails == b.Fails
}

// credit is the time that a writer may still spend on derived columns.
type credit struct {
	left time.Duration
	at   time.Time
}

func (u *upkeep) compute(ctx context.Context, credit *credit, versions []temporal.Version) (finished bool) {
	const mostValues = 1 << 18
	began := time.Now()
	credit.left = min(credit.left+began.Sub(credit.at)/upkeepShare, upkeepBurst)
	ctx, cancel := context.WithTimeout(ctx, credit.left)
	defer cancel()
	defer func() { credit.left, credit.at = credit.left-time.Since(began), time.Now() }()
	if 2*len(versions)*len(u.computations) > mostValues {
		return false
	}
	for i := range versions {
		for _, c := range u.computations {
			if v := &versions[i]; v.Op == temporal.Delete || v.Missing != "" && v.Missing[c.positions[0]] == temporal.MissingMark {
				u.values = append(u.values, pgtypes.Null, pgtypes.Null)
			} else {
				u.values = c.appendRow(ctx, u.values, v.Row)
			}
		}
		if ctx.Err() != nil {
			return false
		}
	}
	return true
}

// of returns what the stage holds for a version beside its own values.
func (u *upkeep) of(version int) []pgtypes.Value {
	width := 2 * len(u.computations)
	return u.values[version*width:][:width]
}

// leaveDerived is for rows that reach a table without having been computed.
func (s *script) leaveDerived(t *Table) {
	columns := s.derivedOf(t)
	for i := range columns {
		columns[i].Whole, columns[i].WholePast = false, false
		s.writer.derived[t.ID] = columns
	}
}
