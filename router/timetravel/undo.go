package timetravel

import (
	"cmp"
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/olap"
	"github.com/yoda-proxy/yoda/temporal"
)

// undoing is one call of yoda.undo. It takes what the transaction did from the mirror, and what holds now from the source,
// so it sees the caller's own writes, and locks no more than the rows that it changes.
type undoing struct {
	host Host
	call *pgfunc.Call
	txn  olap.Transaction
	// definitions are the source's.
	definitions *catalog.Catalog
	tables      []*reversal
}

// undo returns each table's name, and how many rows it inserted, updated and deleted there.
func undo(call *pgfunc.Call, args []pgtypes.Value) (counts [][]pgtypes.Value, err error) {
	host, err := hostOf(call, args, Undo)
	if err != nil {
		return nil, err
	}
	u := &undoing{host: host, call: call, txn: olap.Transaction{Number: args[0].Int()}}
	defer func() {
		for _, r := range u.tables {
			r.rows.Close()
		}
	}()
	for _, step := range []func() error{u.gather, u.checkRows, u.checkDependents, u.write, u.checkOutcome} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	for _, r := range u.tables {
		counts = append(counts, []pgtypes.Value{
			pgtypes.TextValue(r.label()), pgtypes.IntValue(r.counts["I"]), pgtypes.IntValue(r.counts["U"]), pgtypes.IntValue(r.counts["D"]),
		})
	}
	return counts, nil
}

func (u *undoing) span() olap.Span { return olap.Span{After: u.txn.Number - 1, UpTo: u.txn.Number} }

// gather reads all that the transaction did, provided that the caller may see all of it.
func (u *undoing) gather() error {
	ctx, mirror := u.call.Ctx, u.host.Archive().Mirror
	tables, _, err := awaitHistory(ctx, u.host)
	if err != nil {
		return err
	}
	// A role learns nothing of a transaction that it may not see.
	unknown := pgerr.New(codes.InvalidParameterValue, "transaction %d is not in yoda.transactions", u.txn.Number)
	txn, err := mirror.TransactionUpTo(ctx, u.txn.Number)
	if txn == nil || txn.Number != u.txn.Number {
		return cmp.Or[error](err, unknown)
	}
	if u.definitions, err = u.host.Definitions(ctx); err != nil {
		return err
	}
	u.txn = *txn
	grants, err := u.host.Grants(ctx, tables)
	if err != nil {
		return err
	}
	var seen, hidden bool
	var obstacle error
	for i, t := range tables {
		if obstacle == nil {
			obstacle = u.checkCaptured(t, grants[i])
		}
		if t.LastTxn < txn.Number || t.IsCopied() || t.Versions() == 0 || t.State == olap.Unmirrored && len(t.LaterGaps()) == 0 {
			continue
		}
		r, err := u.read(t, grants[i])
		if err != nil {
			return err
		} else if r != nil {
			seen, hidden, obstacle = seen || r.seen, hidden || r.hidden, cmp.Or(obstacle, r.obstacle)
		}
	}
	switch {
	case !seen:
		return unknown
	case hidden:
		return pgerr.New(codes.InsufficientPrivilege, "permission denied for transaction %d: it changed rows or columns that the role may not read", txn.Number)
	case txn.Incomplete:
		return pgerr.New(codes.InvalidParameterValue, "history lacks some changes of transaction %d: they are past retention, or came before a table's copy", txn.Number)
	}
	slices.SortFunc(u.tables, func(a, b *reversal) int { return cmp.Compare(a.label(), b.label()) })
	return obstacle
}

// checkCaptured fails if the transaction may have changed a table unseen.
func (u *undoing) checkCaptured(t *olap.Table, grant Grant) error {
	gaps := t.LaterGaps()
	if last := len(gaps) - 1; last >= 0 && gaps[last].Until == temporal.Forever && t.State != olap.Copying {
		gaps = gaps[:last] // It has had no history since, like any table that is not captured.
	}
	err := gaps.Check(t.Relation.Name, temporal.Period{First: u.txn.At, Last: u.txn.At})
	if err != nil && !grant.Any() {
		return pgerr.New(codes.InvalidParameterValue, "history has a gap at transaction %d", u.txn.Number)
	}
	return err
}

// read returns nil if the transaction left a table alone.
func (u *undoing) read(t *olap.Table, grant Grant) (*reversal, error) {
	changes, err := u.host.Archive().Mirror.Changes(u.call.Ctx, t, u.span(), olap.RowByRow)
	if err != nil {
		return nil, err
	}
	defer changes.Close()
	if changes.Empty() {
		return nil, nil
	}
	r := newReversal(newSubject(u.host, u.call, t), t, u)
	u.tables = append(u.tables, r)
	purpose := Undo
	switch whole := grant.Whole || len(grant.Columns) >= len(t.Relation.Columns); {
	case !whole && (!grant.Any() || !grant.Restricted):
		r.seen, r.hidden = grant.Any(), true
		return r, nil
	case !whole: // The policies decide whether the role knows of the transaction, as they do in the feed.
		r.hidden, purpose = true, Changes
	case t.State == olap.Dropped:
		r.seen, r.obstacle = true, pgerr.New(codes.ObjectNotInPrerequisiteState, `table "%s" has been dropped`, t.Relation.Name).
			WithHint("Create it again, and call yoda.restore().")
		return r, nil
	}
	if err := r.admit(purpose); err != nil {
		return nil, err
	}
	sees, err := r.sightOf(changes, u.span())
	if err == nil {
		err = r.fold(changes, sees)
	}
	r.obstacle = cmp.Or(u.whyIrreversible(r, changes), r.obstacle)
	return r, err
}

// whyIrreversible says why history does not tell how a table was before the transaction.
func (u *undoing) whyIrreversible(r *reversal, changes *olap.Changes) error {
	t, before := changes.Table, changes.Period.First-1
	switch defined := u.definitions.Relation(t.Relation.OID); {
	case t.Dated:
		return pgerr.Unsupported(`undoing a poll of table "%s", which may hold many transactions,`, t.Relation.Name).WithHint("Use yoda.restore().")
	case r.counts["I"]+r.counts["U"] > 0 && (t.Exclusions != nil || defined != nil && len(defined.Columns) > len(t.Relation.Columns)):
		return pgerr.Unsupported(`undoing an update or a delete in table "%s", of which some columns have no history,`, t.Relation.Name)
	}
	return t.Gaps.Check(t.Relation.Name, temporal.Period{First: before, Last: before})
}
