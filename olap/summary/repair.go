package summary

import (
	"context"
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/datetime"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
	"github.com/yoda-proxy/yoda/olap/summary/partial"
)

// maxRepairs is how many cells one query looks into.
const maxRepairs = 2_000

// repair finds the best values of a measure again, for cells that have lost all that they knew.
type repair struct {
	cube    *cube
	measure int
	// best is by cell, and has those among the merged rows.
	best      map[place][]pgtypes.Value
	addresses [][]pgtypes.Value
}

// place is an address as a cube bins it.
type place struct {
	slice, group string
	start        int64
}

func (c *cube) placeOf(address []pgtypes.Value) (_ place, held bool) {
	start, held := c.bin(address)
	return place{string(c.appendSliceKey(nil, address)), string(c.appendGroupKey(nil, address[c.keysAt():])), start}, held
}

func (c *cube) cellAt(p place) *cell {
	if s := c.slices[p.slice]; s != nil && s.buckets[p.start] != nil {
		return s.buckets[p.start].cells[p.group]
	}
	return nil
}

func (b *bucket) clock() pgtypes.Value {
	if b.start == never {
		return pgtypes.Null
	}
	return pgtypes.IntValue(b.start)
}

// repairOf returns nil if the selected cells of a cube lack nothing.
func repairOf(c *cube, selected selection) *repair {
	var r *repair
	for b := range selected {
		if s := c.slices[string(c.appendSliceKey(nil, b.slice.dims))]; s != b.slice {
			continue
		}
		for _, doubted := range b.cells {
			if at := slices.IndexFunc(doubted.states, isUnknown); r == nil && at >= 0 {
				r = &repair{cube: c, measure: at, best: map[place][]pgtypes.Value{}}
			}
			if r == nil || !isUnknown(doubted.states[r.measure]) || len(r.addresses) == maxRepairs {
				continue
			}
			address := slices.Concat(append(slices.Clip(b.slice.dims), b.clock())[:c.keysAt()], doubted.keys)
			p, _ := c.placeOf(address)
			r.addresses, r.best[p] = append(r.addresses, address), nil
		}
	}
	return r
}

// filter passes the rows of the cells, and maybe of others.
func (r *repair) filter() plan.Expr {
	c, m := r.cube, &r.cube.measures[r.measure]
	conditions := []plan.Expr{c.filter(), &plan.IsNull{Arg: m.Input(), Negate: true}}
	for i, e := range c.address(c.binExpr) {
		values, either := map[pgtypes.Value]bool{}, &plan.Logic{Or: true}
		for _, address := range r.addresses {
			values[address[i]] = true
		}
		among := &plan.In{Arg: e}
		for v := range values {
			switch isDay := i == len(c.dims) && c.clock >= 0 && c.edge == nil; {
			case v.IsNull():
				either.Args = append(either.Args, &plan.IsNull{Arg: e})
			case isDay && len(values) == 1 && !datetime.Infinite(v.Int()): // A range lets the scan skip blocks.
				either.Args = append(either.Args, c.within(v.Int(), day))
			default:
				among.List = append(among.List, &plan.Const{Value: v, T: e.Type()})
			}
		}
		if among.List != nil {
			either.Args = append(either.Args, among)
		}
		if conditions = append(conditions, either); len(either.Args) == 1 {
			conditions[len(conditions)-1] = either.Args[0]
		}
	}
	return plan.All(conditions...)
}

// query yields the best few values of each cell after its address, in their order.
func (r *repair) query() *plan.Select {
	c, m := r.cube, &r.cube.measures[r.measure]
	address, depth := c.address(c.binExpr), &plan.Const{Value: pgtypes.IntValue(partial.Depth), T: pgtypes.Int8}
	q := &plan.Select{From: c.model.From.Source(), Where: r.filter(), Targets: project(append(slices.Clip(address), m.Arg))}
	if order := m.Order(); len(r.addresses) == 1 {
		if order.Expr = q.Targets[len(address)].Column; plan.Bytewise(m.Arg) {
			order.Expr = &plan.Collate{Arg: order.Expr}
		}
		q.OrderBy, q.Limit = []plan.SortKey{order}, depth
		return q
	}
	number := &plan.Window{
		Proc: pgsig.BySignature("row_number()"), PartitionBy: address, OrderBy: []plan.SortKey{m.Order()}, Column: &plan.Column{T: pgtypes.Int8},
		Frame: plan.Frame{Mode: plan.FrameRange, Start: plan.FrameBound{Kind: plan.UnboundedPreceding}, End: plan.FrameBound{Kind: plan.CurrentRow}},
	}
	q.Windows, q.Targets = []*plan.Window{number}, append(q.Targets, project([]plan.Expr{number.Column})...)
	var columns []plan.Expr
	for _, column := range q.Outputs() {
		columns = append(columns, column)
	}
	best := &plan.Select{From: &plan.Derived{Query: q}, Where: &plan.Compare{Op: plan.LessEqual, Left: columns[len(columns)-1], Right: depth}, Targets: project(columns)}
	best.OrderBy = []plan.SortKey{{Expr: best.Targets[len(columns)-1].Column}}
	return best
}

func (r *repair) read(ctx context.Context, snapshot Snapshot) error {
	rows, err := snapshot.Query(r.cube.frame(ctx), r.query())
	if err != nil {
		return err
	}
	return each(rows, func(row []pgtypes.Value) error {
		p, _ := r.cube.placeOf(row)
		if best, sought := r.best[p]; sought {
			r.best[p] = append(best, row[len(r.addresses[0])])
		}
		return nil
	})
}

// finish takes in what has come since the rows that were read.
func (r *repair) finish(since []input) error {
	c, inputs := r.cube, map[place][]weighted{}
	for _, in := range since {
		p, held := c.placeOf(in.row)
		value := in.row[len(in.row)-len(c.measures)+r.measure:][:1]
		if _, sought := r.best[p]; held && sought && !value[0].IsNull() {
			inputs[p] = append(inputs[p], weighted{value, in.rows})
		}
	}
	for p, best := range r.best {
		target := c.cellAt(p)
		if target == nil {
			continue
		}
		extreme, added := target.states[r.measure].(*partial.Extreme), int64(0)
		for _, w := range inputs[p] {
			added += w.rows
		}
		c.bytes -= target.bytes()
		extreme.Restart(-added, best)
		for _, w := range inputs[p] {
			if err := extreme.Add(&c.measures[r.measure], w.row[0], w.rows); err != nil {
				return err
			}
		}
		c.bytes += target.bytes()
	}
	return nil
}
