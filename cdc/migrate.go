package cdc

import (
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
	"github.com/yoda-proxy/yoda/olap"
	"github.com/yoda-proxy/yoda/temporal"
)

// These follow what a schema change does to a table's rows, of which the source sends no events.

// Fill gives a column that has just been declared one value in all rows, and makes no versions. The column is known not
// to have existed up to an instant.
func (f *Feed) Fill(oid pgtypes.OID, num int16, value pgtypes.Value, after temporal.Instant) error {
	return f.within(func() error {
		t := f.tables[oid]
		if t == nil || t.Relation.Column(num) == nil || value.IsNull() {
			return nil
		}
		f.markDirty()
		return blame(t, f.writer.Fill(f.ctx, t.Table, num, value, after, f.progress.Clock))
	})
}

// Rewrote says that this transaction gave some of a table's rows new storage or none. An older snapshot of Postgres does not see them.
func (f *Feed) Rewrote(oid pgtypes.OID) error {
	return f.within(func() error {
		if t := f.tables[oid]; t != nil {
			f.journalStep(t)
			f.journal.fix(oid)
		}
		return nil
	})
}

// DeleteAll deletes the rows that a query of all of a table's columns finds. It reports false, and does nothing,
// if the mirror cannot tell which those are.
func (f *Feed) DeleteAll(oid pgtypes.OID, query *plan.Select) (deleted bool, err error) {
	if err := f.Rewrote(oid); err != nil {
		return false, err
	}
	for {
		rows, readable, err := f.someRows(oid, query)
		if len(rows) == 0 || err != nil {
			return readable, err
		}
		for _, row := range rows {
			if err := f.Apply(oid, temporal.Change{Op: temporal.Delete, Old: row}); err != nil {
				return false, err
			}
		}
	}
}

// someRows returns as many of a query's rows as may be held in memory, after all that has been delivered.
func (f *Feed) someRows(oid pgtypes.OID, query *plan.Select) (some [][]pgtypes.Value, readable bool, err error) {
	err = f.within(func() error {
		t := f.tables[oid]
		if t == nil || t.State != olap.Ready {
			return nil
		}
		if err := f.finishRows(t); err != nil {
			return err
		}
		rows, err := f.writer.Select(f.ctx, t.Table, query)
		if pgerr.Is(err, codes.FeatureNotSupported) {
			return nil
		} else if err != nil {
			return blame(t, err)
		}
		defer rows.Close()
		readable = true
		for bytes := 0; int64(bytes) < f.stream.pipeline.options.Batch.Bytes()/2; {
			row, err := rows.Next()
			if row == nil || err != nil {
				return blame(t, err)
			}
			some, bytes = append(some, slices.Clone(row)), bytes+temporal.RowBytes(row)
		}
		return nil
	})
	return some, readable, err
}
