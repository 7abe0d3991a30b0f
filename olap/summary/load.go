package summary

import (
	"context"
	"errors"
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
	"github.com/yoda-proxy/yoda/olap/summary/partial"
	"github.com/yoda-proxy/yoda/olap/summary/shape"
)

// maxCells bounds a cube, since the garbage collector has to visit them all.
const maxCells = 1_000_000

var errTooLarge = errors.New("the summary would take too much memory")

// loader fills a cube from the merged rows. The engine computes what partial results it can in one pass,
// and each other measure gets a pass of its own.
type loader struct {
	*cube
	ctx      context.Context
	snapshot Snapshot
	room     int64
	// maxSlices is zero if there is no other bound than maxCells.
	maxSlices int
}

func (l *loader) load() error {
	err := l.loadWith(func(m *partial.Measure) bool { return m.Partials() == nil })
	if errors.Is(err, partial.ErrCoarse) {
		*l.cube = *newCube(l.recipe, l.edge)
		err = l.loadWith(func(m *partial.Measure) bool { return m.Partials() == nil || m.IsExact() })
	}
	return err
}

func (l *loader) loadWith(isApart func(*partial.Measure) bool) error {
	address := l.address(l.binExpr)
	keys, aggregates, starts := slices.Clone(address), []*plan.Aggregate{countAll()}, make([]int, len(l.measures))
	var apart []int
	for i := range l.measures {
		switch m := &l.measures[i]; {
		case m.IsSpelling():
			keys = append(keys, partial.SpellingOf(m.Arg))
		case isApart(m):
			apart = append(apart, i)
		default:
			if starts[i], aggregates = len(aggregates), append(aggregates, m.Partials()...); m.Class() != nil {
				keys = append(keys, m.Class())
			}
		}
	}
	err := l.run(grouped(l.model.From, l.filter(), keys, aggregates), func(target *cell, row []pgtypes.Value) error {
		partials := row[len(keys):]
		target.rows += partials[0].Int()
		for i, start := range starts {
			if start > 0 {
				if err := target.states[i].Seed(&l.measures[i], partials[start:]); err != nil {
					return err
				}
			}
		}
		return l.spell(target, row[l.keysAt():], partials[0].Int())
	})
	for _, i := range apart {
		if err == nil {
			err = l.loadApart(i, address)
		}
	}
	return err
}

func (l *loader) spell(target *cell, keys []pgtypes.Value, rows int64) error {
	for key, i := range l.model.Spellings {
		if i >= 0 && !keys[key].IsNull() {
			if err := target.states[i].Add(&l.measures[i], keys[key], rows); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l *loader) loadApart(position int, address []plan.Expr) error {
	m := &l.measures[position]
	columns, where := append(slices.Clip(address), m.Input()), plan.All(l.filter(), m.Filter)
	q := &plan.Select{From: l.model.From.Source(), Where: where, Targets: project(append(columns, &plan.Const{Value: pgtypes.IntValue(1), T: pgtypes.Int8}))}
	if m.IsDistinct() {
		q = grouped(l.model.From, where, columns, []*plan.Aggregate{countAll()})
	}
	return l.run(q, func(target *cell, row []pgtypes.Value) error {
		if v := row[len(address)]; !v.IsNull() {
			return target.states[position].Add(m, v, row[len(columns)].Int())
		}
		return nil
	})
}

// run takes rows that begin with an address.
func (l *loader) run(q *plan.Select, update func(target *cell, row []pgtypes.Value) error) error {
	rows, err := l.snapshot.Query(l.frame(l.ctx), q)
	if err != nil {
		return err
	}
	return each(rows, func(row []pgtypes.Value) error {
		if l.bytes > l.room || l.cells > maxCells || l.maxSlices > 0 && len(l.slices) > l.maxSlices {
			return errTooLarge
		}
		_, err := l.change(row, func(target *cell) error { return update(target, row) })
		return err
	})
}

// filter picks the cube's rows.
func (c *cube) filter() plan.Expr {
	if c.edge == nil {
		return c.where
	}
	return plan.All(c.within(c.edge.day, day), c.where)
}

func (c *cube) within(start, length int64) plan.Expr {
	return plan.All(c.compareClock(plan.GreaterEqual, start), c.compareClock(plan.Less, start+length))
}

// binExpr gives rows of one bucket the same value, and one that is in the bucket.
func (c *cube) binExpr(clock plan.Expr) plan.Expr {
	t := clock.Type().Bare()
	bin := func(step, origin int64) plan.Expr {
		name := "timestamp"
		if t.OID == pgtypes.TimestampTZOID {
			name = "timestamptz"
		}
		stride := &plan.Const{Value: pgtypes.IntervalValue(0, 0, step), T: pgtypes.Interval}
		return &plan.Call{Proc: pgsig.BySignature("date_bin(interval," + name + "," + name + ")"), Args: []plan.Expr{stride, clock, c.instant(origin)}, T: t}
	}
	if c.edge == nil {
		const longAgo = -700_000 * day // The engine bins only what follows the origin.
		return bin(day, longAgo)
	}
	binned := &plan.Case{Else: bin(edgeStep, c.edge.day), T: t}
	for _, step := range c.edge.exact {
		binned.Whens = append(binned.Whens, plan.When{Cond: c.within(step, edgeStep), Then: clock})
	}
	if binned.Whens == nil {
		return binned.Else
	}
	return binned
}

func countAll() *plan.Aggregate {
	return &plan.Aggregate{Proc: pgsig.BySignature("count()"), Column: &plan.Column{T: pgtypes.Int8}}
}

func project(exprs []plan.Expr) []plan.Projection {
	projections := make([]plan.Projection, len(exprs))
	for i, e := range exprs {
		projections[i] = plan.Projection{Expr: e, Column: &plan.Column{T: e.Type()}}
	}
	return projections
}

// grouped yields the keys, and then the aggregates.
func grouped(from *shape.Node, where plan.Expr, keys []plan.Expr, aggregates []*plan.Aggregate) *plan.Select {
	g := &plan.Group{Keys: project(keys), Aggregates: aggregates}
	var results []plan.Expr
	for _, key := range g.Keys {
		results = append(results, key.Column)
	}
	for _, aggregate := range aggregates {
		results = append(results, aggregate.Column)
	}
	return &plan.Select{From: from.Source(), Where: where, Group: g, Targets: project(results)}
}
