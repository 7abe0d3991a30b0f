package olap

import (
	"context"
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/engine/duck"
	"github.com/yoda-proxy/yoda/internal/engine/duck/duckquery"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
	"github.com/yoda-proxy/yoda/olap/summary"
	"github.com/yoda-proxy/yoda/temporal"
)

// Snapshot is one state of all tables and their layouts. It runs one query at a time, for one goroutine at a time.
type Snapshot struct {
	mirror *Mirror
	conn   *duck.Conn
	tables *tableSet
	// pinned snapshots must not move on when DuckDB aborts their transaction, as any failed query does.
	pinned bool
	// exact is set by ExactSnapshot.
	exact bool
	// loose ones have no transaction, and serve a single query that is run in one step.
	loose bool
	// overlays are by table ID. They belong to this state of the merged rows, so it cannot move on if this is not nil.
	overlays map[int]*overlay
	// given has the rows of the scans that stand for summaries. lent counts the tables that were made of those.
	given summary.Results
	lent  int
	// once is set if its queries will not be repeated, and so have no use for derived columns that are yet to be built.
	once bool
	// releases free the cold files that its queries have fetched.
	releases []func()
}

// Snapshot pins the mirror's present state, for several queries.
func (m *Mirror) Snapshot(ctx context.Context) (*Snapshot, error) { return m.snapshot(ctx, true) }

func (m *Mirror) snapshot(ctx context.Context, pinned bool) (*Snapshot, error) {
	conn, err := m.db.Load().Connect()
	if err != nil {
		return nil, err
	}
	s := &Snapshot{mirror: m, conn: conn, pinned: pinned}
	if err := s.begin(ctx); err != nil {
		conn.Close()
		return nil, err
	}
	return s, nil
}

func (s *Snapshot) begin(ctx context.Context) error {
	s.mirror.layout.RLock()
	defer s.mirror.layout.RUnlock()
	s.tables = s.mirror.published.Load()
	return s.conn.Exec(ctx, "BEGIN")
}

// Tables lists all tables, dropped ones too. Their layouts and states are the snapshot's; their counts may be of the commit before.
func (s *Snapshot) Tables() []*Table { return slices.Clone(s.tables.sorted()) }

// Close frees the snapshot, after its last result has been closed.
func (s *Snapshot) Close() {
	s.conn.Close()
	for _, release := range s.releases {
		release()
	}
}

// Query runs a query on the mirror's present state. It fails with 0A000 if the mirror cannot answer it exactly,
// or if it does not hold the tables as they were bound. Many results may be open at once.
func (m *Mirror) Query(frame *eval.Frame, q plan.Query) (pgtypes.Rows, error) {
	release, err := m.takeSlot(frame.Ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	if m.published.Load().mostRows(q) <= duck.WholeRows {
		if rows, valid, err := m.queryWhole(frame, q); valid {
			return rows, err
		}
	}
	s, err := m.snapshot(frame.Ctx, false)
	if err != nil {
		return nil, err
	}
	return s.queryOnce(frame, q)
}

// queryWhole saves a small query the cost of BEGIN. Its outcome is valid unless a table's layout changed meanwhile.
func (m *Mirror) queryWhole(frame *eval.Frame, q plan.Query) (_ pgtypes.Rows, valid bool, err error) {
	conn, err := m.db.Load().Connect()
	if err != nil {
		return nil, true, err
	}
	m.layout.RLock()
	s, changes := &Snapshot{mirror: m, conn: conn, tables: m.published.Load(), loose: true}, m.layoutChanges.Load()
	m.layout.RUnlock()
	rows, err := s.queryOnce(frame, q)
	if valid = m.layoutChanges.Load() == changes; !valid && err == nil {
		rows.Close()
	}
	return rows, valid, err
}

// queryOnce gives the snapshot over to the result.
func (s *Snapshot) queryOnce(frame *eval.Frame, q plan.Query) (pgtypes.Rows, error) {
	query := duckquery.Query
	if s.loose {
		query = duckquery.QueryWhole
	}
	rows, err := query(frame, s.conn, q, s.layouts(frame, q))
	if err != nil {
		s.Close()
		return nil, err
	}
	return result{Rows: rows, snapshot: s}, nil
}

// result frees its snapshot with its rows.
type result struct {
	pgtypes.Rows
	snapshot *Snapshot
}

func (r result) Close() {
	r.Rows.Close()
	r.snapshot.Close()
}

// Query is Mirror.Query on the pinned state. Its rows must be closed before the next query.
func (s *Snapshot) Query(frame *eval.Frame, q plan.Query) (pgtypes.Rows, error) {
	release, err := s.mirror.takeSlot(frame.Ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	return duckquery.Query(frame, s.conn, q, s.layouts(frame, q))
}

// takeSlot waits for a turn to compute. A query gives it back at its first row, so an idle cursor holds none.
func (m *Mirror) takeSlot(ctx context.Context) (release func(), err error) {
	select {
	case m.slots <- struct{}{}:
		return func() { <-m.slots }, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// layouts may be called only with a slot.
func (s *Snapshot) layouts(frame *eval.Frame, q plan.Query) duckquery.Layouts {
	return func(scan *plan.Scan) (duck.Layout, error) {
		if _, isGiven := s.given[scan]; isGiven {
			return s.givenLayout(frame.Ctx, scan)
		}
		if scan.Period != nil && !s.mirror.keepsHistory() {
			return duck.Layout{}, temporal.NoHistory(scan.Relation.Name)
		}
		if err := s.renew(frame.Ctx); err != nil {
			return duck.Layout{}, err
		}
		if scan.Relation == catalog.AllTransactions {
			return s.mirror.transactionsLayout()
		}
		r, err := s.reading(frame, q, scan)
		switch t := r.Table; {
		case err != nil:
			return duck.Layout{}, err
		case r.Present && s.overlays[t.ID] != nil:
			layout := t.presentLayout(nil)
			layout.Relation, err = s.overlays[t.ID].over(frame.Ctx, s.conn, t)
			return s.wishing(t, false, layout), err
		case r.Present:
			return s.wishing(t, false, t.presentLayout(s.readable(t, false))), nil
		}
		return s.pastLayout(frame.Ctx, r.Table, r.Period)
	}
}

// reading finds the versions that a scan of a query shows, or says why the mirror does not know them.
func (s *Snapshot) reading(frame *eval.Frame, q plan.Query, scan *plan.Scan) (Reading, error) {
	t, err := s.tables.find(scan.Relation, scan.Period != nil)
	r := Reading{Table: t, Present: scan.Period == nil}
	// A list of all versions shows NULL, but nothing that stands for the table's rows may.
	if err != nil || !r.Present && scan.Period.Kind == plan.EveryVersion {
		return r, err
	} else if err := t.refuseExcluded(q, scan); err != nil || r.Present {
		return r, err
	}
	period, err := evaluate(frame, scan.Period)
	if r.Period = &period; err == nil && !period.Empty() {
		err = t.Gaps.Check(scan.Relation.Name, period)
	}
	return r, err
}

// renew takes another snapshot for a query that is being tried again.
func (s *Snapshot) renew(ctx context.Context) error {
	switch {
	case s.loose, s.conn.InTransaction():
		return nil
	case s.overlays != nil:
		return ErrUnmerged
	case s.pinned:
		return pgerr.New(codes.SerializationFailure, "the transaction's snapshot of the mirror has been lost").
			WithHint("Run the query outside a transaction block.")
	}
	return s.begin(ctx)
}

func evaluate(frame *eval.Frame, period *plan.Period) (temporal.Period, error) {
	var bounds [2]temporal.Instant
	for i, bound := range []plan.Expr{period.From, period.To} {
		if bound == nil {
			continue
		}
		v, err := eval.Value(frame, bound)
		if err != nil {
			return temporal.Period{}, err
		}
		if v.IsNull() {
			return temporal.Period{}, pgerr.New(codes.NullValueNotAllowed, "the time of FOR SYSTEM_TIME must not be null")
		}
		bounds[i] = temporal.Instant(v.Int())
	}
	return temporal.PeriodOf(period.Kind, bounds[0], bounds[1]), nil
}
