package summary

import (
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/olap/summary/partial"
)

// rollup is the groups that one kind of read last saw. The next one pays only for the buckets that have entered or left its
// selection, and for the groups that have changed.
type rollup struct {
	*recipe
	key      string
	selected selection
	// totals are a bucket's own cells if that is all that is selected.
	totals   cells
	borrowed bool
	// changed has the groups that the ranking has not seen as they are, or is nil if it is to see all.
	changed map[string]struct{}
	ranking ranking
	bytes   int64
}

func (r *rollup) touch(group string) {
	if r.changed != nil {
		if r.changed[group] = struct{}{}; len(r.changed) > 2*len(r.totals)+64 {
			r.changed = nil
		}
	}
}

// change lets update work on a group's total.
func (r *rollup) change(group string, keys []pgtypes.Value, update func(*cell) error) error {
	total := r.totals[group]
	if total == nil {
		total = newCell(r.measures, keys)
		r.totals[group] = total
	} else {
		r.bytes -= total.bytes()
	}
	err := update(total)
	if total.rows == 0 {
		delete(r.totals, group)
	} else {
		r.bytes += total.bytes()
	}
	r.touch(group)
	return err
}

// add follows an input that a cube has put into a bucket.
func (r *rollup) add(b *bucket, group string, in input) error {
	taken := r.selected[b]
	if taken == 0 {
		return nil
	} else if r.borrowed {
		r.touch(group)
		return nil
	}
	return r.change(group, detached(in.row[r.keysAt():][:len(r.model.Keys)]), func(total *cell) error { return total.add(r.measures, in, taken) })
}

func soleBucket(s selection) *bucket {
	for b, taken := range s {
		if len(s) == 1 && taken == everything {
			return b
		}
	}
	return nil
}

// moveTo changes its selection.
func (r *rollup) moveTo(next selection) error {
	if sole := soleBucket(next); sole != nil {
		if !r.borrowed || r.selected[sole] == 0 {
			r.selected, r.totals, r.borrowed, r.changed, r.bytes = next, sole.cells, true, nil, 0
		}
		return nil
	}
	saved := 0 // by not starting afresh, in cells
	for b := range r.selected {
		saved += (2*int(next[b].rows()) - 1) * len(b.cells)
	}
	if r.borrowed || r.totals == nil || saved < 0 {
		r.selected, r.totals, r.borrowed, r.changed, r.bytes = nil, cells{}, false, nil, 0
	}
	last := r.selected
	r.selected = next
	for b, taken := range next {
		if err := r.shift(b, last[b], taken); err != nil {
			return err
		}
	}
	for b, taken := range last {
		if next[b] == 0 {
			if err := r.shift(b, taken, 0); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *rollup) shift(b *bucket, from, to mask) error {
	if from == to {
		return nil
	}
	for group, part := range b.cells {
		if err := r.change(group, part.keys, func(total *cell) error { return total.shift(r.measures, part, from, to) }); err != nil {
			return err
		}
	}
	return nil
}

// settle finds a total's extremes again among the selected cells. It fails with partial.ErrUnknown if one of those lacks its own.
func (r *rollup) settle(group string, total *cell) error {
	for i := range r.measures {
		if r.borrowed || !isUnknown(total.states[i]) {
			continue
		}
		r.bytes -= int64(total.states[i].Bytes())
		total.states[i] = r.measures[i].New()
		for b, taken := range r.selected {
			if part := b.cells[group]; part != nil && taken.measure(i) != 0 {
				if err := total.states[i].Merge(&r.measures[i], part.states[i], 1); err != nil {
					return err
				}
			}
		}
		r.bytes += int64(total.states[i].Bytes())
	}
	if total.hasUnknown() {
		return partial.ErrUnknown
	}
	return nil
}

// regroup returns the totals by a grouping set. Their other keys are NULL.
func (r *rollup) regroup(set []int) (cells, error) {
	coarse := cells{}
	if len(set) == 0 { // It has a group even without rows.
		none := make([]pgtypes.Value, len(r.model.Keys))
		coarse[string(r.appendGroupKey(nil, none))] = newCell(r.measures, none)
	}
	for group, total := range r.totals {
		if err := r.settle(group, total); err != nil {
			return nil, err
		}
		keys := slices.Clone(total.keys)
		for i := range keys {
			if !slices.Contains(set, i) {
				keys[i] = pgtypes.Null
			}
		}
		key := string(r.appendGroupKey(nil, keys))
		if coarse[key] == nil {
			coarse[key] = newCell(r.measures, keys)
		}
		if err := coarse[key].shift(r.measures, total, 0, everything); err != nil {
			return nil, err
		}
	}
	return coarse, nil
}
