package duckquery

import (
	"cmp"
	"context"

	"github.com/yoda-proxy/yoda/internal/base/memory"
	"github.com/yoda-proxy/yoda/internal/engine/duck"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/emit"
)

// listReader converts the elements of lists a window at a time, since one list may hold a whole table.
type listReader struct {
	ctx      context.Context
	inputs   []emit.Input
	elements duck.Vector
	count    int
	// window holds the elements from start on.
	window table
	start  int
	meter  memory.Meter
}

func (l *listReader) element(at int) ([]pgtypes.Value, error) {
	if at < l.start || at >= l.start+l.window.rows {
		if err := l.ctx.Err(); err != nil {
			return nil, err
		}
		l.start = at - at%duck.SkipRows
		field := func(position int) duck.Vector { return l.elements.Field(position).Skip(l.start) }
		if err := l.window.read(l.inputs, min(l.count-l.start, 4*duck.SkipRows), field); err != nil {
			return nil, err
		}
	}
	values := l.window.at(at - l.start)
	if !l.meter.Pass(pgtypes.RowSize(values)) {
		return nil, pgerr.ErrHeapFull
	}
	return values, nil
}

// callAggregate folds, for each row, a list of the rows of one group.
func (x *execution) callAggregate(site *emit.Site, groups int, args []duck.Vector, out *duck.Vector) error {
	lists := &args[0]
	arguments := listReader{ctx: x.frame.Ctx, inputs: site.Args}
	results := results{execution: x, out: out, of: site.Result}
	arguments.elements, arguments.count = lists.Elements()
	for group := range groups {
		accumulator := site.Aggregate(x.frame)
		if !lists.IsNull(group) {
			for row, end := lists.Span(group); row < end; row++ {
				values, err := arguments.element(row)
				if err == nil {
					err = accumulator.Add(values)
				}
				if err != nil {
					return err
				}
			}
		}
		v, err := accumulator.Result()
		if err == nil {
			err = results.set(group, v)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// callPick picks, for each row, from a list of the values of one group.
func (x *execution) callPick(site *emit.Site, groups int, args []duck.Vector, out *duck.Vector) error {
	const keySize = 8
	lists, picker, results := &args[0], new(duck.Picker), results{execution: x, out: out, of: site.Result}
	elements, _ := lists.Elements()
	var unread error
	nth := func(place int) pgtypes.Value {
		v, err := picker.Nth(site.Args[0].Type, place)
		unread = cmp.Or(unread, err)
		return v
	}
	for group := range groups {
		var start, end int
		if !lists.IsNull(group) {
			start, end = lists.Span(group)
		}
		if !memory.Allows(int64(end-start) * keySize) {
			return pgerr.ErrHeapFull
		}
		count, err := picker.Load(elements, start, end)
		if err != nil {
			return err
		}
		v, err := site.Pick(x.frame, count, nth)
		if err = cmp.Or(unread, err); err != nil {
			return err
		} else if err := results.set(group, v); err != nil {
			return err
		}
	}
	return nil
}
