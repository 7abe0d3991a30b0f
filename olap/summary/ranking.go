package summary

import (
	"encoding/binary"
	"maps"
	"slices"
	"strings"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
	"github.com/yoda-proxy/yoda/olap/summary/shape"
)

// ranking has the finished rows of the groups that come first. With a LIMIT it keeps some more than that, so that
// all groups need be looked at again only after many of those have fallen behind.
type ranking struct {
	// leaders has, by group, every row whose order is not beyond last. That is empty if none has been left out.
	leaders map[string]ranked
	last    string
	// rows are the result, or nil if leaders has changed since.
	rows  [][]pgtypes.Value
	bytes int64
}

type ranked struct {
	// order is the sort key, and then the group's own, so that ties always fall the same way.
	order string
	row   []pgtypes.Value
}

// finisher makes the rows of a shape.Top.
type finisher struct {
	*recipe
	top               *shape.Top
	having            test
	project, sortKeys func([]pgtypes.Value) ([]pgtypes.Value, error)
	// envs are those in which the sort keys are compared.
	envs   []*pgtypes.Env
	inputs []pgtypes.Value
	order  []byte
}

func newFinisher(frame *eval.Frame, r *recipe, top *shape.Top) (*finisher, error) {
	f, compile := &finisher{recipe: r, top: top}, &compiler{frame: frame, inputs: top.Inputs}
	var projected, keys []plan.Expr
	for _, projection := range top.Projections {
		projected = append(projected, projection.Expr)
	}
	for _, key := range top.OrderBy {
		if keys, f.envs = append(keys, key.Expr), append(f.envs, frame.Env); plan.Bytewise(key.Expr) {
			f.envs[len(f.envs)-1] = pgtypes.Canonical
		}
	}
	f.having, f.project = compile.test(top.Having), compile.list(projected)
	compile.inputs = plan.ColumnsOf(top.Projections)
	f.sortKeys = compile.list(keys)
	return f, compile.err
}

// finish returns no row for a group that HAVING leaves out. set is nil unless the cell is of a grouping set.
func (f *finisher) finish(group string, total *cell, set []int) (_ ranked, err error) {
	f.inputs = append(f.inputs[:0], total.keys...)
	for key, i := range f.model.Spellings {
		if i >= 0 && !total.keys[key].IsNull() {
			if f.inputs[key], err = total.states[i].Result(&f.measures[i]); err != nil {
				return ranked{}, err
			}
		}
	}
	for i := range len(f.top.Inputs) - len(total.keys) - len(f.top.Groupings) {
		v, err := total.states[i].Result(&f.measures[i])
		if err != nil {
			return ranked{}, err
		}
		f.inputs = append(f.inputs, v)
	}
	for _, grouping := range f.top.Groupings {
		f.inputs = append(f.inputs, pgtypes.IntValue(int64(grouping.Bits(set))))
	}
	if kept, err := f.having(f.inputs); !kept || err != nil {
		return ranked{}, err
	}
	row, err := f.project(f.inputs)
	if err == nil {
		err = f.sort(row)
	}
	return ranked{string(append(f.order, group...)), row}, err
}

func (f *finisher) sort(row []pgtypes.Value) error {
	values, err := f.sortKeys(row)
	f.order = f.order[:0]
	for i := 0; i < len(values) && err == nil; i++ {
		key := f.top.OrderBy[i]
		if f.order = append(f.order, 1); values[i].IsNull() == key.NullsFirst {
			f.order[len(f.order)-1] = 0
		}
		if values[i].IsNull() {
			continue
		}
		start := len(f.order)
		f.order = pgtypes.AppendKey(f.order, f.envs[i], key.Expr.Type(), values[i])
		for ; key.Descending && start < len(f.order); start++ {
			f.order[start] ^= 0xff
		}
	}
	return err
}

// result brings a rollup's ranking up to date. As Postgres does, it finishes every group, so that it fails if any does.
func (f *finisher) result(r *rollup) ([][]pgtypes.Value, error) {
	k, needed := &r.ranking, f.top.Offset+f.top.Limit
	if f.top.Sets != nil || len(f.model.Keys) == 0 {
		if r.changed == nil || len(r.changed) > 0 {
			if err := f.rankSets(r); err != nil {
				return nil, err
			}
		}
		return k.result(f.top), nil
	}
	for group := range r.changed {
		if err := f.rank(r, group); err != nil {
			return nil, err
		}
		delete(r.changed, group)
	}
	if r.changed == nil || k.last != "" && len(k.leaders) < needed {
		*k, r.changed = ranking{leaders: map[string]ranked{}}, nil
		for group := range r.totals {
			if err := f.rank(r, group); err != nil {
				return nil, err
			}
		}
		r.changed = map[string]struct{}{}
	}
	return k.result(f.top), nil
}

func (f *finisher) rank(r *rollup, group string) (err error) {
	var finished ranked
	if total := r.totals[group]; total != nil {
		if err = r.settle(group, total); err == nil {
			finished, err = f.finish(group, total, f.allKeys())
		}
	}
	if err == nil {
		r.ranking.put(group, finished, f.top)
	}
	return err
}

// allKeys is the grouping set of a plain GROUP BY, where anything asks.
func (f *finisher) allKeys() (set []int) {
	for i := 0; i < len(f.model.Keys) && f.top.Groupings != nil; i++ {
		set = append(set, i)
	}
	return set
}

func (f *finisher) rankSets(r *rollup) error {
	r.ranking, r.changed = ranking{leaders: map[string]ranked{}}, nil
	sets := f.top.Sets
	if sets == nil {
		sets = [][]int{nil}
	}
	for i, set := range sets {
		totals, err := r.regroup(set)
		if err != nil {
			return err
		}
		for group, total := range totals {
			group = string(binary.BigEndian.AppendUint16(nil, uint16(i))) + group
			finished, err := f.finish(group, total, set)
			if err != nil {
				return err
			}
			r.ranking.put(group, finished, f.top)
		}
	}
	r.changed = map[string]struct{}{}
	return nil
}

func (r ranked) bytes() int64 { return int64(entryBytes + len(r.order) + pgtypes.RowSize(r.row)) }

func (k *ranking) remove(group string) {
	if old, had := k.leaders[group]; had {
		delete(k.leaders, group)
		k.rows, k.bytes = nil, k.bytes-old.bytes()
	}
}

func (k *ranking) put(group string, finished ranked, top *shape.Top) {
	if k.remove(group); finished.row == nil || k.last != "" && finished.order > k.last {
		return
	}
	k.leaders[group], k.rows, k.bytes = finished, nil, k.bytes+finished.bytes()
	const reserve = 64
	if kept := top.Offset + top.Limit + reserve; len(k.leaders) > 2*kept {
		k.last = k.sorted()[kept-1].order
		for group, leader := range k.leaders {
			if leader.order > k.last {
				k.remove(group)
			}
		}
	}
}

func (k *ranking) sorted() []ranked {
	return slices.SortedFunc(maps.Values(k.leaders), func(a, b ranked) int { return strings.Compare(a.order, b.order) })
}

// result never changes what it has returned.
func (k *ranking) result(top *shape.Top) [][]pgtypes.Value {
	if k.rows == nil {
		sorted := k.sorted()
		sorted = sorted[min(top.Offset, len(sorted)):min(top.Offset+top.Limit, len(sorted))]
		k.rows = make([][]pgtypes.Value, len(sorted))
		for i, leader := range sorted {
			k.rows[i] = leader.row[:top.Width:top.Width]
		}
	}
	return k.rows
}
