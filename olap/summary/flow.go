package summary

import (
	"context"
	"errors"
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/olap/pending"
	"github.com/yoda-proxy/yoda/temporal"
)

// weighted is that many equal rows. A negative number stands for rows that are taken away.
// Rows have a slot for each column that a summary reads, of whatever table.
type weighted struct {
	row  []pgtypes.Value
	rows int64
}

// bag sums weighted rows by their values.
type bag map[string]weighted

func (b bag) add(row []pgtypes.Value, rows int64) {
	identity := exactly(row)
	if rows += b[identity].rows; rows == 0 {
		delete(b, identity)
	} else {
		b[identity] = weighted{row, rows}
	}
}

// exactly tells apart even the floats that are equal.
func exactly(row []pgtypes.Value) string {
	if !slices.ContainsFunc(row, func(v pgtypes.Value) bool { return v.Kind() == pgtypes.KindFloat }) {
		return identityOf(row)
	}
	bits := slices.Clone(row)
	for i, v := range bits {
		if v.Kind() == pgtypes.KindFloat {
			bits[i] = pgtypes.IntValue(v.Int())
		}
	}
	return identityOf(bits)
}

// keySet has values of some slots, by their identity.
type keySet map[string][]pgtypes.Value

// add leaves out a key with a NULL, which equals none.
func (s keySet) add(row []pgtypes.Value, slots []int) {
	if key := pick(row, slots); !slices.ContainsFunc(key, pgtypes.Value.IsNull) {
		s[identityOf(key)] = key
	}
}

// moment is one side of a step: the pending changes that a summary takes in at once.
type moment bool

const before, after moment = false, true

// flow is a table or a join of tables, as a summary follows it through steps.
type flow interface {
	// step returns the rows that come and go with what is new among the changes.
	step(ctx context.Context, changes pending.Set) (bag, error)
	// fetch returns the rows that have one of the keys in those slots, and perhaps others.
	fetch(ctx context.Context, when moment, slots []int, keys keySet) (bag, error)
	has(slot int) bool
}

var (
	errUnlisted = errors.New("a table has changed as a whole")
	errAstray   = errors.New("the changes do not fit the rows")
)

// tableFlow is the mirror's merged rows, with the pending changes that have been taken in.
type tableFlow struct {
	finder *finder
	width  int
	// slots, positions and places say where its columns are in a summary's rows, the table's and the finder's.
	slots, positions, places []int
	// taken counts the pending changes that are in since and latest. The latter is the present step.
	taken         int
	since, latest bag
}

func (t *tableFlow) has(slot int) bool { return slices.Contains(t.slots, slot) }

func (t *tableFlow) merged() { t.taken, t.since, t.latest = 0, nil, nil }

// spread returns nil for nil.
func (t *tableFlow) spread(values []pgtypes.Value) []pgtypes.Value {
	if values == nil {
		return nil
	}
	row := make([]pgtypes.Value, t.width)
	for i, slot := range t.slots {
		row[slot] = values[i]
	}
	return row
}

func (t *tableFlow) isBehind(changes pending.Set) bool {
	own := changes[t.finder.table.ID]
	return own != nil && (own.Unlisted || len(own.Changes) > t.taken)
}

func (t *tableFlow) step(ctx context.Context, changes pending.Set) (_ bag, err error) {
	if t.since == nil {
		t.since = bag{}
	}
	for _, w := range t.latest {
		t.since.add(w.row, w.rows)
	}
	if t.latest = (bag{}); !t.isBehind(changes) {
		return t.latest, nil
	}
	own := changes[t.finder.table.ID]
	if own.Unlisted {
		return nil, errUnlisted
	}
	fresh := own.Changes[t.taken:]
	if t.taken = len(own.Changes); len(t.finder.table.Key) > 0 {
		return t.latest, t.takeKeyed(ctx, fresh, own.NewKeys)
	}
	for _, c := range fresh {
		var old []pgtypes.Value
		if c.Op != temporal.Insert {
			old = pick(c.Old, t.positions)
			t.latest.add(t.spread(old), -1)
		}
		if row := outcomeOf(c, t.positions, old); row != nil {
			t.latest.add(t.spread(row), 1)
		}
	}
	return t.latest, nil
}

// takeKeyed does as the merge will: a row takes the place of any other with its key. The key's columns come first in positions.
func (t *tableFlow) takeKeyed(ctx context.Context, changes []temporal.Change, newKeys bool) error {
	key := t.finder.table.Key
	slots, sought := t.slots[:len(key)], keySet{}
	for _, c := range changes {
		if c.Op != temporal.Insert || !newKeys {
			sought.add(subjectOf(c), key)
		}
		if c.Op == temporal.Update && c.Old != nil && !newKeys {
			sought.add(c.New, key)
		}
	}
	found, err := t.fetch(ctx, before, slots, sought)
	if err != nil {
		return err
	}
	held := map[string][]pgtypes.Value{}
	for _, w := range found {
		if w.rows != 1 {
			return errAstray
		}
		held[temporal.Key(slots).Of(w.row)] = w.row
	}
	put := func(identity string, row []pgtypes.Value) {
		if old := held[identity]; old != nil {
			t.latest.add(old, -1)
		}
		if held[identity] = row; row != nil {
			t.latest.add(row, 1)
		}
	}
	for _, c := range changes {
		var old []pgtypes.Value
		was := key.Of(subjectOf(c))
		if held[was] != nil {
			old = pick(held[was], t.slots)
		}
		row := t.spread(outcomeOf(c, t.positions, old))
		if put(was, nil); row != nil {
			put(temporal.Key(slots).Of(row), row)
		}
	}
	return nil
}

func (t *tableFlow) fetch(ctx context.Context, when moment, slots []int, keys keySet) (bag, error) {
	if len(keys) == 0 {
		return nil, nil
	}
	by := make([]int, len(slots))
	for i, slot := range slots {
		by[i] = t.positions[slices.Index(t.slots, slot)]
	}
	rows, changed := bag{}, []bag{t.since}
	if when == after {
		changed = append(changed, t.latest)
	}
	for _, changes := range changed {
		for _, w := range changes {
			if keys[temporal.Key(slots).Of(w.row)] != nil {
				rows.add(w.row, w.rows)
			}
		}
	}
	// A key's row that has changed since the merge needs no looking up.
	settled := keySet{}
	if key := t.finder.table.Key; len(key) > 0 && slices.Equal(by, key) {
		for identity, w := range rows {
			if settled.add(w.row, slots); w.rows < 0 {
				delete(rows, identity)
			}
		}
	}
	var sought [][]pgtypes.Value
	for identity, key := range keys {
		if settled[identity] == nil {
			sought = append(sought, key)
		}
	}
	found, err := t.finder.find(ctx, by, sought)
	for _, values := range found {
		rows.add(t.spread(pick(values, t.places)), 1)
	}
	return rows, err
}
