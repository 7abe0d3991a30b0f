package olap

import (
	"errors"
	"slices"
	"time"

	"github.com/yoda-proxy/yoda/internal/engine/duck/duckquery"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
	"github.com/yoda-proxy/yoda/olap/pending"
	"github.com/yoda-proxy/yoda/olap/summary"
)

// Request is what a read of present rows brings beside its query.
type Request struct {
	// Shape is its text without the values.
	Shape string
	// Summaries allows those to answer.
	Summaries bool
	// Merged is set if the merged rows are fresh enough, whatever is pending.
	Merged bool
}

// ErrUnmerged says that a query cannot see its tables' pending changes until they are merged.
var ErrUnmerged = errors.New("the mirror has yet to merge changes that the query must see")

// QueryLatest is Query for present rows, with the pending changes too.
func (m *Mirror) QueryLatest(frame *eval.Frame, q plan.Query, request Request) (pgtypes.Rows, error) {
	read := m.planSummaries(frame, q, request)
	if read == nil {
		return m.scanLatest(frame, q, request)
	}
	began := time.Now()
	if read.IsServed() {
		rows, err := m.summarised(frame, read)
		took := time.Since(began)
		switch {
		case err == nil:
			return &countedRows{Rows: rows, count: func() { read.Served(took) }}, nil
		case frame.Ctx.Err() != nil, errors.Is(err, ErrUnmerged) && !request.Merged:
			return nil, err
		}
		read.Wasted(took)
		began = time.Now()
	}
	rows, err := m.scanLatest(frame, q, request)
	took := time.Since(began)
	if err == nil {
		return &countedRows{Rows: rows, count: func() { read.Scanned(took) }}, nil
	} else if frame.Ctx.Err() != nil { // It would have taken longer yet.
		read.Scanned(took)
	}
	return nil, err
}

func (m *Mirror) planSummaries(frame *eval.Frame, q plan.Query, request Request) *summary.Read {
	if !request.Summaries {
		return nil
	}
	return m.summaries.Plan(frame, q, request.Shape)
}

// countedRows counts a query once its rows are asked for, which those of one that was run on a guess never are.
type countedRows struct {
	pgtypes.Rows
	count func()
}

func (r *countedRows) Next() ([]pgtypes.Value, error) {
	if r.count != nil {
		r.count()
		r.count = nil
	}
	return r.Rows.Next()
}

func (m *Mirror) summarised(frame *eval.Frame, read *summary.Read) (pgtypes.Rows, error) {
	if whole := read.Whole(); whole != nil {
		results, err := read.Fetch(nil)
		return copiesOf(results[whole]), err
	}
	s, err := m.snapshotWith(frame, read)
	if err != nil {
		return nil, err
	}
	release, err := m.takeSlot(frame.Ctx)
	if err != nil {
		s.Close()
		return nil, err
	}
	defer release()
	return s.queryOnce(frame, read.Rest)
}

// copiesOf streams rows that others read too.
func copiesOf(rows [][]pgtypes.Value) pgtypes.Rows {
	row := []pgtypes.Value{}
	return pgtypes.RowsFunc(func() ([]pgtypes.Value, error) {
		if len(rows) == 0 {
			return nil, nil
		}
		row, rows = append(row[:0], rows[0]...), rows[1:]
		return row, nil
	})
}

// snapshotWith returns a state in which the rest of a read can run: the summaries' results, and its tables as of the same changes.
func (m *Mirror) snapshotWith(frame *eval.Frame, read *summary.Read) (s *Snapshot, err error) {
	var results summary.Results
	if slices.ContainsFunc(plan.Scans(read.Rest), func(scan *plan.Scan) bool { return m.Table(scan.Relation.OID) != nil }) {
		results, err = read.Fetch(func(changes pending.Set) (err error) {
			s, err = m.snapshotOver(frame, read.Rest, changes)
			return err
		})
	} else if results, err = read.Fetch(nil); err == nil {
		s, err = m.snapshot(frame.Ctx, false)
	}
	if err == nil {
		s.given = results
	}
	return s, err
}

func (m *Mirror) scanLatest(frame *eval.Frame, q plan.Query, request Request) (pgtypes.Rows, error) {
	if request.Merged || !m.isBehind(q) {
		return m.Query(frame, q)
	}
	release, err := m.takeSlot(frame.Ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	m.seam.RLock()
	s, err := m.snapshotOver(frame, q, m.ledger.Latest())
	m.seam.RUnlock()
	if err != nil {
		return nil, err
	}
	return s.queryOnce(frame, q)
}

func (m *Mirror) isBehind(q plan.Query) bool {
	return len(m.ledger.Latest()) > 0 && slices.ContainsFunc(plan.Scans(q), func(scan *plan.Scan) bool { return m.Pending(scan.Relation.OID) != nil })
}

// snapshotOver returns a state that shows the pending changes of a query's tables, or else ErrUnmerged. The caller holds seam.
func (m *Mirror) snapshotOver(frame *eval.Frame, q plan.Query, changes pending.Set) (*Snapshot, error) {
	tables, overlays := m.published.Load(), map[int]*overlay{}
	for _, scan := range plan.Scans(q) {
		if t := tables.byOID[scan.Relation.OID]; t != nil && changes[t.ID] != nil && overlays[t.ID] == nil {
			if overlays[t.ID] = tables.overlayOf(t, changes[t.ID]); overlays[t.ID] == nil {
				return nil, ErrUnmerged
			}
		}
	}
	s, err := m.snapshot(frame.Ctx, false)
	if err != nil {
		return nil, err
	}
	for id := range overlays {
		changes[id].Show()
	}
	s.overlays = overlays
	return s, nil
}

// Explain returns the SQL that DuckDB would run for a query, and its plan, after the summaries that would serve it.
func (m *Mirror) Explain(frame *eval.Frame, q plan.Query, request Request) (sql, enginePlan string, err error) {
	if read := m.planSummaries(frame, q, request); read != nil && read.IsServed() {
		if s, err := m.snapshotWith(frame, read); err == nil {
			defer s.Close()
			if read.Whole() != nil {
				return "", read.Explain(), nil
			} else if sql, enginePlan, err = s.explain(frame, read.Rest); err == nil {
				return sql, read.Explain() + enginePlan, nil
			}
		}
	}
	s, err := m.snapshot(frame.Ctx, false)
	if err != nil {
		return "", "", err
	}
	defer s.Close()
	return s.explain(frame, q)
}

func (s *Snapshot) explain(frame *eval.Frame, q plan.Query) (sql, enginePlan string, err error) {
	release, err := s.mirror.takeSlot(frame.Ctx)
	if err != nil {
		return "", "", err
	}
	defer release()
	return duckquery.Explain(frame, s.conn, q, s.layouts(frame, q))
}
