package olap

import (
	"context"
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/temporal"
)

// Expire erases the versions that no instant from horizon on can show, and returns how many there were.
// History then starts at horizon.
func (w *Writer) Expire(ctx context.Context, t *Table, horizon temporal.Instant) (int64, error) {
	if !w.mirror.keepsHistory() {
		return 0, nil
	}
	w.SetState(t, t.State, t.Reason, t.Gaps.StartingAt(horizon))
	s, before := w.script(ctx, t), t.Versions()
	t.Superseded -= s.run("DELETE FROM %s WHERE _to <= %s", t.past(), instant(horizon))
	s.pruneShared(t)
	t.Tombstones -= s.run("DELETE FROM %s WHERE _from < %s", t.graves(), instant(horizon))
	return before - t.Versions(), s.err
}

// Forget erases every version of a key except a current row, and returns how many there were.
// Key has a value for each of the table's key columns, in their order. What a swap has left of the table under
// another name is erased too, and not counted.
func (w *Writer) Forget(ctx context.Context, t *Table, key []pgtypes.Value) (int64, error) {
	for _, other := range w.droppedKin(t) {
		converted := slices.Clone(key)
		for i, num := range t.Key {
			if from, to := t.Relation.Column(num).Type, other.Relation.Column(other.Key[i]).Type; from.OID != to.OID && !key[i].IsNull() {
				converted[i] = casting(from, to).apply(key[i])
			}
		}
		if _, err := w.forget(ctx, other, converted); err != nil {
			return 0, err
		}
	}
	return w.forget(ctx, t, key)
}

func (w *Writer) forget(ctx context.Context, t *Table, key []pgtypes.Value) (int64, error) {
	if !w.mirror.keepsHistory() {
		return 0, nil
	}
	row := make([]pgtypes.Value, len(t.Stored))
	for i, position := range t.KeyPositions() {
		row[position] = key[i]
	}
	s, before := w.script(ctx, t), t.Versions()
	s.stage(t, []temporal.Version{{Row: row}})
	t.Superseded -= s.run("DELETE FROM %s p USING stage s WHERE %s", t.past(), t.sameIdentity("p", "s"))
	s.pruneShared(t)
	t.Tombstones -= s.run("DELETE FROM %s g USING stage s WHERE %s", t.graves(), t.sameIdentity("g", "s"))
	if len(t.Retired) > 0 {
		// The current row may still hold the values of columns that were dropped.
		s.run("UPDATE %s l SET %s_op = l._op FROM stage s WHERE %s", t.live(), each(t.Retired, "@ = NULL"), t.sameIdentity("l", "s"))
	}
	s.run("DROP TABLE stage")
	t.Erasures++
	w.described[t.ID] = true
	return before - t.Versions(), s.err
}

// CheckKey says why values are not a key of the table.
func (t *Table) CheckKey(key []pgtypes.Value) error {
	switch {
	case len(t.Key) == 0:
		return pgerr.New(codes.ObjectNotInPrerequisiteState, "table %q has no primary key", t.Relation.Name)
	case len(key) != len(t.Key):
		return pgerr.New(codes.InvalidParameterValue, "the key of table %q has %d columns", t.Relation.Name, len(t.Key))
	}
	return nil
}
