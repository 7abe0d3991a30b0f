package summary

import (
	"context"
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/olap/pending"
	"github.com/yoda-proxy/yoda/olap/summary/partial"
	"github.com/yoda-proxy/yoda/olap/summary/shape"
	"github.com/yoda-proxy/yoda/temporal"
)

// test is a condition on a summary's row.
type test func(row []pgtypes.Value) (bool, error)

// joinFlow follows a shape.Node that is a join. Its step is the left side's step joined to the right side as it was,
// and the left side as it is now joined to the right side's step.
type joinFlow struct {
	node                *shape.Node
	left, right         flow
	leftKeys, rightKeys []int
	wanted, matches     test
	// partners counts the right side's rows by key, where it takes a scan to find them and an outer join needs only their number.
	// Until counted is set it has only their changes.
	partners                partial.Tally[string]
	countsPartners, counted bool
}

func (j *joinFlow) has(slot int) bool { return j.left.has(slot) || j.right.has(slot) }

func (j *joinFlow) step(ctx context.Context, changes pending.Set) (bag, error) {
	lefts, err := j.left.step(ctx, changes)
	if err != nil {
		return nil, err
	}
	rights, err := j.right.step(ctx, changes)
	if err != nil {
		return nil, err
	}
	out := bag{}
	if err := j.extend(ctx, before, lefts, out); err != nil {
		return nil, err
	}
	changed, keys, err := j.index(rights)
	if err != nil {
		return nil, err
	}
	if err := j.meet(ctx, changed, keys, out); err != nil {
		return nil, err
	}
	if j.countsPartners {
		for key, rows := range changed {
			for _, w := range rows {
				j.partners.Add(key, w.rows)
			}
		}
	}
	return out, nil
}

// index sorts by their keys those rows of the right side that can match.
func (j *joinFlow) index(rights bag) (map[string][]weighted, keySet, error) {
	byKey, keys := map[string][]weighted{}, keySet{}
	for _, w := range rights {
		if slices.ContainsFunc(j.rightKeys, func(slot int) bool { return w.row[slot].IsNull() }) {
			continue
		}
		if wanted, err := j.wanted(w.row); err != nil {
			return nil, nil, err
		} else if key := temporal.Key(j.rightKeys).Of(w.row); wanted {
			byKey[key], keys[key] = append(byKey[key], w), pick(w.row, j.rightKeys)
		}
	}
	return byKey, keys, nil
}

func (j *joinFlow) fetchRights(ctx context.Context, when moment, keys keySet) (map[string][]weighted, error) {
	rights, err := j.right.fetch(ctx, when, j.rightKeys, keys)
	if err != nil {
		return nil, err
	}
	byKey, _, err := j.index(rights)
	return byKey, err
}

// pair adds to out, unless that is nil, what a left row makes with its matches. It returns their number.
func (j *joinFlow) pair(left weighted, rights map[string][]weighted, out bag) (matched int64, err error) {
	for _, right := range rights[temporal.Key(j.leftKeys).Of(left.row)] {
		row := slices.Clone(left.row)
		for slot, v := range right.row {
			if !v.IsNull() {
				row[slot] = v
			}
		}
		if matches, err := j.matches(row); err != nil {
			return 0, err
		} else if !matches {
			continue
		}
		if matched += right.rows; out != nil {
			out.add(row, left.rows*right.rows)
		}
		if len(out) > maxFound {
			return 0, errTooMany
		}
	}
	return matched, nil
}

// extend adds what rows of the left side make.
func (j *joinFlow) extend(ctx context.Context, when moment, lefts, out bag) error {
	keys := keySet{}
	for _, w := range lefts {
		if !j.counted || when == after || j.partners[temporal.Key(j.leftKeys).Of(w.row)] > 0 {
			keys.add(w.row, j.leftKeys)
		}
	}
	rights, err := j.fetchRights(ctx, when, keys)
	if err != nil {
		return err
	}
	for _, left := range lefts {
		if matched, err := j.pair(left, rights, out); err != nil {
			return err
		} else if matched == 0 && j.node.Outer {
			out.add(left.row, left.rows)
		}
	}
	return nil
}

// meet adds what the right side's step makes. A left row of an outer join stands alone exactly while it has no match.
func (j *joinFlow) meet(ctx context.Context, changed map[string][]weighted, keys keySet, out bag) error {
	lefts, err := j.left.fetch(ctx, after, j.leftKeys, keys)
	if err != nil {
		return err
	}
	var earlier map[string][]weighted
	if j.node.Outer && !j.counted && len(lefts) > 0 {
		if earlier, err = j.fetchRights(ctx, before, keys); err != nil {
			return err
		}
	}
	for _, left := range lefts {
		more, err := j.pair(left, changed, out)
		if err != nil {
			return err
		} else if more == 0 || !j.node.Outer {
			continue
		}
		had := j.partners[temporal.Key(j.leftKeys).Of(left.row)]
		if !j.counted {
			if had, err = j.pair(left, earlier, nil); err != nil {
				return err
			}
		}
		if had == 0 {
			out.add(left.row, -left.rows)
		} else if had+more == 0 {
			out.add(left.row, left.rows)
		}
	}
	return nil
}

func (j *joinFlow) fetch(ctx context.Context, when moment, slots []int, keys keySet) (bag, error) {
	side, isLeft := j.right, j.left.has(slots[0])
	if isLeft {
		side = j.left
	}
	var own, places []int
	for place, slot := range slots {
		if side.has(slot) {
			own, places = append(own, slot), append(places, place)
		}
	}
	narrowed := keySet{}
	for _, key := range keys {
		narrowed.add(key, places)
	}
	rows, err := side.fetch(ctx, when, own, narrowed)
	if err != nil {
		return nil, err
	}
	out := bag{}
	if isLeft {
		return out, j.extend(ctx, when, rows, out)
	}
	rights, rightKeys, err := j.index(rows)
	if err != nil {
		return nil, err
	}
	lefts, err := j.left.fetch(ctx, when, j.leftKeys, rightKeys)
	if err != nil {
		return nil, err
	}
	for _, left := range lefts {
		if _, err := j.pair(left, rights, out); err != nil {
			return nil, err
		}
	}
	return out, nil
}
