package timetravel

import (
	"cmp"
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/olap"
	"github.com/yoda-proxy/yoda/temporal"
)

// knot is the rows of a table that passed values of a unique key among them, as in a swap or a shift of positions. No one
// statement can be relied on to give those back, but the transaction's own steps in reverse always can.
type knot struct {
	table *reversal
	// keys are the positions of the columns of each unique key, other than the table's own and deferrable ones.
	keys [][]int
	// steps are the updates that changed one of those. taken and freed are the values that they wrote and overwrote.
	steps        []olap.Change
	taken, freed map[keyValue]bool
	// tied has the identities of the rows that have steps. It is nil unless there is a knot.
	tied map[string]bool
}

type keyValue struct {
	key      int
	identity string
}

func (k *knot) findKeys(r *reversal, defined *catalog.Relation) {
	if k.table, k.taken, k.freed = r, map[keyValue]bool{}, map[keyValue]bool{}; defined == nil || len(r.key) == 0 {
		return
	}
	for _, index := range defined.Indexes {
		var nums []int16
		for _, key := range index.Keys {
			nums = append(nums, key.Column)
		}
		positions, constraint := r.positionsOf(namesOf(defined, nums)), defined.ConstraintOf(index)
		if index.Unique && positions != nil && !slices.Equal(positions, r.key) && (constraint == nil || !constraint.Deferrable) {
			k.keys = append(k.keys, positions)
		}
	}
}

// note takes in one of the transaction's changes.
func (k *knot) note(c *olap.Change) {
	if c.Op != temporal.Update || c.Before == nil {
		return
	}
	changed := false
	for i, key := range k.keys {
		if before, after := k.table.identity(c.Before, key), k.table.identity(c.After, key); before != after {
			changed, k.freed[keyValue{i, before}], k.taken[keyValue{i, after}] = true, before != "", after != ""
		}
	}
	if changed {
		k.steps = append(k.steps, olap.Change{Seq: c.Seq, Before: slices.Clone(c.Before)})
	}
}

// waits reports whether a row to be inserted needs a value that an update took.
func (k *knot) waits(row []pgtypes.Value) bool {
	for i, key := range k.keys {
		if k.tied != nil && k.taken[keyValue{i, k.table.identity(row, key)}] {
			return true
		}
	}
	return false
}

// tie decides, once all changes have been noted, whether there is a knot.
func (k *knot) tie() {
	for value, freed := range k.freed {
		if freed && k.taken[value] {
			k.tied = map[string]bool{}
			break
		}
	}
	if k.tied == nil {
		k.steps = nil
	}
	for _, step := range k.steps {
		k.tied[k.table.identity(step.Before, k.table.key)] = true
	}
	slices.SortFunc(k.steps, func(a, b olap.Change) int { return cmp.Compare(b.Seq, a.Seq) })
}

// withKeysOf is a row with another's values in the columns of the unique keys.
func (k *knot) withKeysOf(row, other []pgtypes.Value) []pgtypes.Value {
	mixed := slices.Clone(row)
	for _, at := range slices.Concat(k.keys...) {
		mixed[at] = other[at]
	}
	return mixed
}

// untie takes the steps back, one statement each, in the rows that are still there. It then inserts those that waited.
func (k *knot) untie() error {
	r, final := k.table, map[string][]pgtypes.Value{}
	if k.tied == nil {
		return nil
	}
	if err := r.visit(func(c change) {
		if identity := r.identity(c.row(), r.key); c.operation() == "U" && k.tied[identity] {
			final[identity] = slices.Clone(c.after)
		}
	}); err != nil {
		return err
	}
	for _, step := range k.steps {
		if row := final[r.identity(step.Before, r.key)]; row != nil {
			if err := r.run("U", pgtypes.RowsOf(pick(k.withKeysOf(row, step.Before), r.kept))); err != nil {
				return err
			}
		}
	}
	return r.run("I", r.each(func(c change) []pgtypes.Value {
		if c.operation() != "I" || !k.waits(c.after) {
			return nil
		}
		return pick(c.after, r.kept)
	}))
}
