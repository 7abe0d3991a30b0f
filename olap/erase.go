package olap

import (
	"context"
	"fmt"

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
	s, before := w.script(ctx, t), t.Versions()
	if s.thaw(t, t.PartlyExpired(horizon)); s.err != nil {
		return 0, s.err
	}
	w.SetState(t, t.State, t.Reason, t.Gaps.StartingAt(horizon))
	s.run("CREATE OR REPLACE TEMP TABLE erased (_txn BIGINT)")
	s.expireCold(t, horizon)
	if s.erase(t, "_to <= "+instant(horizon), "_from < "+instant(horizon)); s.err != nil || t.Versions() == before {
		return 0, s.err
	}
	// The version that followed an erased one no longer tells what it changed.
	last, err := w.conn.All(ctx, fmt.Sprintf(`SELECT max(_txn) FROM (FROM erased UNION ALL SELECT _yoda_txn FROM %s WHERE _yoda_from <= %s
		UNION ALL SELECT _txn FROM yoda_cold WHERE id = %d AND _from <= %[2]s)`, t.historyLayout(nil, nil, fetched{}).Relation, instant(horizon), t.ID), pgtypes.Int8)
	if err != nil {
		return 0, err
	}
	t.ExpiredTxn = max(t.ExpiredTxn, last[0][0].Int())
	s.pruneTransactions("incomplete = true")
	return before - t.Versions(), s.err
}

// erase deletes the superseded versions and the tombstones that meet a condition each, in which they are v.
// It adds their transactions to the temporary table erased.
func (s *script) erase(t *Table, superseded, tombstones string) {
	s.run("INSERT INTO erased SELECT _txn FROM %s v WHERE %s UNION SELECT _txn FROM %s v WHERE %s", t.past(), superseded, t.graves(), tombstones)
	t.Superseded -= s.run("DELETE FROM %s v WHERE %s", t.past(), superseded)
	s.pruneShared(t)
	t.Tombstones -= s.run("DELETE FROM %s v WHERE %s", t.graves(), tombstones)
}

// Forget erases every version of a key except a current row, and returns how many there were. Their transactions lose their context.
// Key has a value for each of the table's key columns, in their order. What a swap has left of the table under
// another name is erased too, and not counted.
func (w *Writer) Forget(ctx context.Context, t *Table, key []pgtypes.Value) (int64, error) {
	return w.ForgetMatching(ctx, t, t.MatchKeys(key))
}

// MatchKeys picks the rows that have those keys.
func (t *Table) MatchKeys(keys ...[]pgtypes.Value) Match {
	match := Match{Values: keys}
	for _, num := range t.Key {
		match.Columns = append(match.Columns, t.Relation.Column(num).Name)
	}
	return match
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
