package olap

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"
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

// appendVersion adds a version's value and note. Both are NULL where it has none, or its input was left out.
func (c *computation) appendVersion(ctx context.Context, values []pgtypes.Value, version *temporal.Version) []pgtypes.Value {
	if version.Op == temporal.Delete || version.Missing != "" && version.Missing[c.positions[0]] == temporal.MissingMark {
		return append(values, pgtypes.Null, pgtypes.Null)
	}
	result, err := c.result(ctx, version.Row)
	v, note := pgtypes.Null, int64(derive.Failed)
	if err != nil {
		result = pgtypes.Null
	} else if v, note, err = c.Store(result); err == nil && !c.Rep.Holds(v) {
		err = derive.ErrMisfit
	}
	if errors.Is(err, derive.ErrMisfit) {
		c.misfit = new(result)
		return append(values, pgtypes.Null, pgtypes.Null)
	}
	c.Fails = c.Fails || err != nil && ctx.Err() == nil
	return append(values, v, pgtypes.IntValue(note))
}

// computeAll returns each version's values and notes, unless ctx ends first.
func computeAll(ctx context.Context, computations []*computation, versions []temporal.Version, workers int) [][]pgtypes.Value {
	const leastShare = 64
	workers = min(workers, len(versions)/leastShare+1)
	results := make([][]pgtypes.Value, len(versions))
	var running sync.WaitGroup
	var twins []*computation
	for worker := range workers {
		for _, c := range computations {
			twins = append(twins, &computation{derivedColumn: new(*c.derivedColumn), formula: c.formula, positions: c.positions, inputs: slices.Clone(c.inputs)})
		}
		own := twins[worker*len(computations):]
		running.Go(func() {
			for i := worker; i < len(versions) && ctx.Err() == nil; i += workers {
				results[i] = make([]pgtypes.Value, 0, 2*len(own))
				for _, c := range own {
					results[i] = c.appendVersion(ctx, results[i], &versions[i])
				}
			}
		})
	}
	running.Wait()
	for i, twin := range twins {
		c := computations[i%len(computations)]
		c.Ragged, c.Fails, c.misfit = c.Ragged || twin.Ragged, c.Fails || twin.Fails, cmp.Or(c.misfit, twin.misfit)
	}
	return results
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
	// values has those of every computation, for each version.
	values [][]pgtypes.Value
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
			c.Whole, c.WholePast = false, false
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
	u.values = computeAll(ctx, u.computations, versions, runtime.GOMAXPROCS(0))
	return ctx.Err() == nil
}

// of returns what the stage holds for a version beside its own values.
func (u *upkeep) of(version int) []pgtypes.Value {
	if len(u.computations) == 0 {
		return nil
	}
	return u.values[version]
}

// unheld is an EXCLUDE of the derived columns that superseded rows need not take along.
func (u *upkeep) unheld(missing []bool) string {
	var columns []duck.Column
	for _, d := range u.columns {
		if !d.WholePast && missing == nil {
			columns = append(columns, d.stored()...)
		}
	}
	if columns == nil {
		return ""
	}
	return " EXCLUDE (" + each(columns, "@") + ")"
}

// leaveDerived is for rows that reach a table without having been computed.
func (s *script) leaveDerived(t *Table) {
	columns := s.derivedOf(t)
	for i := range columns {
		columns[i].Whole, columns[i].WholePast = false, false
		s.writer.derived[t.ID] = columns
	}
}
