package write

import (
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/deparse"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
	"github.com/yoda-proxy/yoda/oltp/rowlock"
)

// uniqueKey is a unique index, or that of an exclusion constraint.
type uniqueKey struct {
	table *table
	index *catalog.Index
	// deferrable is the index's constraint, if duplicates may stand until the statement or transaction ends.
	deferrable *catalog.Constraint
	key        keyCodec
	// columns are the positions of the key's, if a foreign key could point at them. Otherwise it is nil.
	columns []int
	// covers tells which rows a partial index holds. It is nil for any other.
	covers eval.Program
	// find returns up to two whole rows.
	find *lookup
	// holders is set for an exclusion constraint, whose find looks for conflicts. It finds the rows that have a key.
	holders *lookup
}

func (r *Rules) newUniqueKey(t *table, index *catalog.Index) *uniqueKey {
	u := &uniqueKey{table: t, index: index}
	if constraint := t.ConstraintOf(index); constraint != nil && constraint.Deferrable {
		u.deferrable, r.uniqueKeys[constraint.OID] = constraint, u
	}
	scan, err := r.scanOf(t.Relation, index)
	if err != nil {
		u.covers = failing(err)
		return u
	}
	if scan.where != nil {
		u.covers = compileOrFail(scan.where, scan.scan.Columns)
	}
	if index.Unique && index.Where == "" && !slices.ContainsFunc(index.Keys, func(key catalog.IndexKey) bool { return key.Expr != "" }) {
		for _, key := range index.Keys {
			u.columns = append(u.columns, t.IndexOfNum(key.Column))
		}
	}
	u.key, u.find = scan.codec(), scan.matching(2, scan.wholeRow()...)
	if index.Excludes() {
		if err := r.exclude(u, scan); err != nil {
			u.covers = failing(err)
		}
	}
	return u
}

func (r *Rules) scanOf(relation *catalog.Relation, index *catalog.Index) (*keyedScan, error) {
	scan := newKeyedScan(relation)
	if index.NullsNotDistinct {
		scan.op = plan.NotDistinct
	}
	for _, key := range index.Keys {
		if key.Expr == "" {
			scan.key = append(scan.key, scan.scan.Columns[relation.IndexOfNum(key.Column)])
			continue
		}
		bound, err := deparse.BindIndexed(r.binder.Catalog, key.Expr, relation)
		if err != nil {
			return nil, err
		}
		scan.key = append(scan.key, scan.adopt(bound.Expr, bound.Columns))
	}
	if index.Where != "" {
		bound, err := deparse.BindIndexed(r.binder.Catalog, index.Where, relation)
		if err != nil {
			return nil, err
		}
		scan.where = scan.adopt(bound.Expr, bound.Columns)
	}
	return scan, nil
}

// keyOf returns the key under which a row could conflict with another, or nil if it cannot.
func (u *uniqueKey) keyOf(frame *eval.Frame, row []pgtypes.Value) ([]pgtypes.Value, error) {
	if u.covers != nil {
		if covered, err := u.covers(frame, row); !covered.Bool() || err != nil {
			return nil, err
		}
	}
	key, err := u.key.of(frame, row)
	if err != nil || hasNull(key) && !u.index.NullsNotDistinct {
		return nil, err
	}
	return key, nil
}

// conflict finds a stored row, other than self, that has the same key as row.
func (u *uniqueKey) conflict(r *run, row []pgtypes.Value, self *storedRow) (key []pgtypes.Value, other *storedRow, err error) {
	if key, err = u.keyOf(r.frame, row); key == nil {
		return nil, nil, err
	}
	results, err := u.find.collect(r, key)
	for _, result := range results {
		if other = rowFrom(result); self == nil || !u.table.sameRow(other, self) {
			if u.deferrable == nil {
				if err := r.tx.peers.Await(r.frame.Ctx, rowlock.OnVersion(u.table.OID, other.id)); err != nil {
					return nil, nil, err
				}
			}
			return key, other, nil
		}
	}
	return nil, nil, err
}

// checkedInGo reports whether SQLite's index lets duplicates through: NULLs that count as equal, or any
// of a deferrable key, whose index is not unique there. SQLite knows no exclusion.
func (u *uniqueKey) checkedInGo() bool {
	return u.deferrable != nil || u.index.NullsNotDistinct || u.index.Excludes()
}

// checkUnique tests those keys, once a row is written.
func (r *run) checkUnique(t *table, written *storedRow) error {
	for _, u := range t.uniqueKeys {
		if !u.checkedInGo() {
			continue
		}
		key, other, err := u.conflict(r, written.values, written)
		switch {
		case other != nil && u.deferrable == nil:
			return u.conflictWith(r, key, other)
		case other != nil:
			err = r.postpone(u.deferrable, duplicateKey, key)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (u *uniqueKey) recheck(r *run, keys [][]pgtypes.Value) error {
	for _, key := range keys {
		if u.holders != nil {
			if err := u.recheckExclusion(r, key); err != nil {
				return err
			}
			continue
		}
		results, err := u.find.collect(r, key)
		if err != nil {
			return err
		}
		if len(results) > 1 {
			return u.violation(r.frame.Env, key)
		}
	}
	return nil
}

// explainDuplicate names the key for which SQLite refused a row, or returns nil if it is none of the catalog's.
func (r *run) explainDuplicate(t *table, row []pgtypes.Value, self *storedRow) error {
	return r.duplicateIn(t.uniqueKeys, row, self)
}

func (r *run) duplicateIn(keys []*uniqueKey, row []pgtypes.Value, self *storedRow) error {
	for _, u := range keys {
		if u.deferrable != nil {
			continue
		}
		if key, other, err := u.conflict(r, row, self); err != nil {
			return err
		} else if other != nil {
			return u.conflictWith(r, key, other)
		}
	}
	return nil
}

func (t *table) uniqueKeyOf(index *catalog.Index) *uniqueKey {
	return t.uniqueKeys[slices.IndexFunc(t.uniqueKeys, func(u *uniqueKey) bool { return u.index.OID == index.OID })]
}
