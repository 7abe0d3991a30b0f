package olap

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/yoda-proxy/yoda/internal/base/memory"
	"github.com/yoda-proxy/yoda/internal/engine/duck"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
	"github.com/yoda-proxy/yoda/olap/pending"
	"github.com/yoda-proxy/yoda/olap/summary"
)

const defaultSummaryBytes = 256 << 20

// startSummaries returns what stops them.
func (m *Mirror) startSummaries(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	m.summaries = summary.NewSet(ctx, summaryStore{m}, cmp.Or(m.options.Summaries, memory.Share{Total: defaultSummaryBytes}), m.options.Logger)
	stopRunning := inBackground(ctx, m.summaries.Run)
	return func() {
		cancel()
		stopRunning()
	}
}

// Summaries are the mirror's.
func (m *Mirror) Summaries() *summary.Set { return m.summaries }

// SummaryEdition changes when reads of a shape gain or lose a summary.
func (m *Mirror) SummaryEdition(shape string) int64 { return m.summaries.Edition(shape) }

// summaryStore implements summary.Store.
type summaryStore struct{ *Mirror }

func (s summaryStore) Describe(bound *catalog.Relation) (summary.Table, bool) {
	t, err := s.published.Load().find(bound, false)
	if err != nil || t.IsCopied() || t.KeyUnchecked {
		return summary.Table{}, false
	}
	return summary.Table{ID: t.ID, Source: t.Source, Key: t.KeyPositions(), Rows: t.Rows, Polled: t.Dated}, true
}

func (s summaryStore) Pending() pending.Set { return s.ledger.Latest() }

func (s summaryStore) Freeze() (thaw func()) {
	s.seam.RLock()
	return s.seam.RUnlock
}

func (s summaryStore) Merged(ctx context.Context) (summary.Snapshot, error) {
	state, err := s.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	state.once = true
	return state, nil
}

// givenLayout lends a query the rows that a summary has given for one of its scans, each with its number.
func (s *Snapshot) givenLayout(ctx context.Context, scan *plan.Scan) (duck.Layout, error) {
	rows := make([][]pgtypes.Value, len(s.given[scan]))
	for i, row := range s.given[scan] {
		rows[i] = append(slices.Clip(row), pgtypes.IntValue(int64(i)))
	}
	s.lent++
	layout, types := duck.Layout{Relation: fmt.Sprint("given", s.lent), Rows: int64(len(rows))}, make([]pgtypes.Type, len(scan.Columns))
	for i, column := range scan.Columns {
		layout.Columns, types[i] = append(layout.Columns, duck.Column{Name: fmt.Sprint("c", i), Rep: repOfColumn(column.T, rows, i)}), column.T
	}
	return layout, lend(ctx, s.conn, layout.Relation, layout.Columns, types, rows)
}

// repOfColumn returns the fastest form that holds all of a column's values.
func repOfColumn(t pgtypes.Type, rows [][]pgtypes.Value, position int) duck.Rep {
	const fastWidth = 18
	forms := []duck.Rep{duck.RepOf(t)}
	if first := slices.IndexFunc(rows, func(row []pgtypes.Value) bool { return !row[position].IsNull() }); t.OID == pgtypes.NumericOID && first >= 0 {
		if scale := rows[first][position].Numeric().Scale(); scale < fastWidth {
			forms = []duck.Rep{duck.Decimal(fastWidth, scale), duck.Decimal(duck.MaxDecimalWidth, scale)}
		}
	}
	for _, rep := range forms {
		if !slices.ContainsFunc(rows, func(row []pgtypes.Value) bool { return !rep.Holds(row[position]) }) {
			return rep
		}
	}
	return duck.Text
}
