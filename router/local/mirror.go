package local

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/pg/spool"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/olap"
	"github.com/yoda-proxy/yoda/temporal"
)

var errMirrorBehind = errors.New("the mirror did not catch up in time")

func (s *session) queryMirror(frame *eval.Frame, b *binding, patience time.Duration) (pgtypes.Rows, error) {
	if s.pinned == nil {
		if err := s.awaitMirror(frame.Ctx, b.profile.Tables, patience); err != nil {
			return nil, err
		}
		if err := s.checkFollowed(frame.Ctx, b.profile.Tables); err != nil {
			return nil, err
		}
	}
	mirror := s.router.options.Mirror
	if !s.settings.Mode().HoldsSnapshot() {
		return mirror.Query(frame, b.tree.Query)
	}
	if s.pinned == nil {
		snapshot, err := mirror.Snapshot(frame.Ctx)
		if err != nil {
			return nil, err
		}
		s.pinned = &pinnedMirror{snapshot: snapshot}
	}
	return s.pinned.query(frame, b)
}

// awaitMirror returns once the mirror has these tables as fresh as yoda.consistency asks.
func (s *session) awaitMirror(ctx context.Context, tables []*catalog.Relation, patience time.Duration) error {
	if len(tables) == 0 || s.settings.Current().Eventual && s.freshEnough(tables) {
		return nil
	}
	return s.catchUpWithin(ctx, tables, patience)
}

// catchUpWithin is catchUp that gives up after patience, unless that is zero.
func (s *session) catchUpWithin(ctx context.Context, tables []*catalog.Relation, patience time.Duration) error {
	if patience > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, patience, errMirrorBehind)
		defer cancel()
	}
	return s.catchUp(ctx, tables)
}

// catchUp returns once the mirror has all that was committed to these tables.
func (s *session) catchUp(ctx context.Context, tables []*catalog.Relation) error {
	pipeline := s.router.options.Pipeline
	for _, source := range s.router.sourcesOf(tables) {
		// A followed database that cannot be reached is served as it was last seen.
		if err := pipeline.CatchUp(ctx, source); ctx.Err() != nil {
			return context.Cause(ctx)
		} else if err != nil && !s.router.isFollowed(source) {
			return err
		}
	}
	return pipeline.WaitForCopies(ctx, func(t *olap.Table) bool {
		return slices.ContainsFunc(tables, func(table *catalog.Relation) bool { return table.OID == t.Relation.OID })
	})
}

func (s *session) freshEnough(tables []*catalog.Relation) bool {
	options := s.router.options
	for _, status := range options.Pipeline.Status() {
		if status.Err != nil || status.Lag > s.settings.Current().MaxLag {
			return false
		}
	}
	return !slices.ContainsFunc(tables, func(table *catalog.Relation) bool { return options.Mirror.Check(table) != nil })
}

// sourcesOf names the sources of these tables. Any source may bring a table that the mirror has not heard of.
func (r *Router) sourcesOf(tables []*catalog.Relation) (sources []string) {
	for _, table := range tables {
		if t := r.options.Mirror.Table(table.OID); t != nil {
			sources = append(sources, t.Source)
			continue
		}
		for _, status := range r.options.Pipeline.Status() {
			sources = append(sources, status.Source)
		}
	}
	slices.Sort(sources)
	return slices.Compact(sources)
}

func (r *Router) isFollowed(source string) bool {
	return slices.ContainsFunc(r.options.Mirror.Tables(), func(t *olap.Table) bool { return t.Source == source && t.Relation.Followed })
}

// SyncMirror is yoda.sync().
func (s *session) SyncMirror(ctx context.Context) error {
	if err := s.router.options.Pipeline.Sync(ctx); err != nil {
		return err
	}
	return s.followTables(ctx)
}

// KeepsHistory tells the catalog whether to list the history schemas.
func (s *session) KeepsHistory() bool { return s.router.options.Mirror.Mode() == temporal.Temporal }

// pinnedMirror is one state of the mirror, on which one result at a time can be open.
type pinnedMirror struct {
	snapshot *olap.Snapshot
	open     *pinnedRows
}

// pinnedRows is a result that can be moved off its snapshot. An error on the way is kept for its place among the rows.
type pinnedRows struct {
	pgtypes.Rows
	closed bool
	err    error
}

func (m *pinnedMirror) query(frame *eval.Frame, b *binding) (pgtypes.Rows, error) {
	if m.open != nil && !m.open.closed {
		rest, err := spool.Of(m.open.Rows)
		m.open.Rows, m.open.err = rest.Consume(), err
	}
	m.open = nil
	rows, err := m.snapshot.Query(frame, b.tree.Query)
	if err != nil {
		return nil, err
	}
	m.open = &pinnedRows{Rows: rows}
	return m.open, nil
}

func (r *pinnedRows) Next() ([]pgtypes.Value, error) {
	row, err := r.Rows.Next()
	if row == nil && err == nil {
		err = r.err
	}
	return row, err
}

func (r *pinnedRows) Close() {
	r.closed = true
	r.Rows.Close()
}

// unpinMirror is called when the transaction's portals have been closed or detached.
func (s *session) unpinMirror() {
	if s.pinned != nil {
		s.pinned.snapshot.Close()
		s.pinned = nil
	}
}
