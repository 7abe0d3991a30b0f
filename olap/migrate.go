package olap

import (
	"context"
	"fmt"
	"slices"

	"github.com/yoda-proxy/yoda/internal/engine/duck"
	"github.com/yoda-proxy/yoda/internal/engine/duck/duckquery"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/derive"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
	"github.com/yoda-proxy/yoda/temporal"
)

// Fill gives a column that has just been added a value, in place, in every version that was current at some time
// after one instant. The other is the present.
func (w *Writer) Fill(ctx context.Context, t *Table, num int16, value pgtypes.Value, after, at temporal.Instant) error {
	position, s := t.Relation.IndexOfNum(num), w.script(ctx, t)
	if t.excludesAt(position) || t.Versions() == 0 {
		return nil
	}
	s.thaw(t, t.coldEndedFrom(after+1))
	row := make([]pgtypes.Value, len(t.Stored))
	row[position] = value
	s.makeRoom(t, row)
	w.described[t.ID], t.Added = true, slices.Clone(t.Added)
	t.Added[position] = min(after+1, at)
	column := t.Stored[position]
	constant := s.replayable(column.Rep.Literal(t.Relation.Columns[position].Type, value), column.Rep)
	fill := func(part, condition string) {
		s.run("ALTER TABLE %s ALTER COLUMN %s TYPE %s USING CASE WHEN %s THEN %s END", part, column.Name, column.Rep.SQL(), condition, constant)
	}
	if fill(t.live(), "1 = 1"); w.mirror.keepsHistory() && after+1 < at {
		since := s.replayable(instant(after), duck.RepOf(pgtypes.TimestampTZ))
		fill(t.graves(), "_from > "+since)
		fill(t.past(), "_to > "+since)
	}
	return s.err
}

// replayable spells a constant without a function. After a crash DuckDB runs an ALTER again before it has any.
func (s *script) replayable(constant string, rep duck.Rep) string {
	var rows [][]pgtypes.Value
	if s.err == nil {
		rows, s.err = s.writer.conn.All(s.ctx, "SELECT ("+constant+")::VARCHAR", pgtypes.Text)
	}
	if s.err != nil {
		return ""
	}
	return duck.Quote(rows[0][0].Text()) + "::" + rep.SQL()
}

// shownIn lists the stored columns for a period, or for all time if that is nil, and the derived ones that agree with them.
// A column that was added later is NULL, although Fill has given it a value in the versions that lasted until then.
func (t *Table) shownIn(period *temporal.Period, derived []*derive.Column) (list string, usable []*derive.Column) {
	usable = slices.Clone(derived)
	for position, column := range t.Stored {
		if !t.addedAfter(position, period) {
			list += column.Name + ", "
			continue
		}
		list += fmt.Sprintf("NULL::%s AS %s, ", column.Rep.SQL(), column.Name)
		usable = slices.DeleteFunc(usable, func(d *derive.Column) bool { return slices.Contains(d.Inputs, column.Name) })
	}
	return list, usable
}

func (t *Table) addedAfter(position int, period *temporal.Period) bool {
	return period != nil && !t.Dated && t.Added != nil && t.Added[position] > period.Last && t.Added[position] != 0
}

// Select runs a query of one table's current rows, as the writer has them. The rows must be closed before the writer goes on.
// It fails with 0A000, and leaves the writer usable, if the mirror cannot run the query.
func (w *Writer) Select(ctx context.Context, t *Table, query *plan.Select) (pgtypes.Rows, error) {
	if err := w.begin(ctx); err != nil {
		return nil, err
	}
	rows, err := duckquery.QueryCarefully(&eval.Frame{Ctx: ctx, Env: pgtypes.Canonical}, w.conn, query, func(scan *plan.Scan) (duck.Layout, error) {
		return t.presentLayout(nil), t.refuseExcluded(&plan.Select{Where: query.Where}, scan)
	})
	if err != nil {
		if lost := w.conn.Exec(ctx, "SELECT 1"); lost != nil {
			return nil, fmt.Errorf("%w after: %s", lost, err.Error())
		}
	}
	return rows, err
}

// Retract takes back the versions of a table from an instant on, and makes those that they superseded the latest again.
// No query may have seen them.
func (w *Writer) Retract(ctx context.Context, t *Table, from temporal.Instant) error {
	s, since := w.script(ctx, t), instant(from)
	w.described[t.ID] = true
	s.thaw(t, t.coldEndedFrom(from))
	s.leaveDerived(t)
	t.Rows -= s.run("DELETE FROM %s WHERE _from >= %s", t.live(), since)
	t.Tombstones -= s.run("DELETE FROM %s WHERE _from >= %s", t.graves(), since)
	const reopen = "INSERT INTO %s BY NAME SELECT * EXCLUDE (_to) FROM %s WHERE _from < %s AND _to >= %[3]s AND _op %[4]s 'D'"
	t.Rows += s.run(reopen, t.live(), t.superseded(), since, "<>")
	t.Tombstones += s.run(reopen, t.graves(), t.superseded(), since, "=")
	t.Superseded -= s.run("DELETE FROM %s WHERE _to >= %s", t.past(), since)
	s.pruneShared(t)
	return s.err
}
