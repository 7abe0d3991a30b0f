package olap

import (
	"errors"
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
	"github.com/yoda-proxy/yoda/olap/pending"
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
	if request.Merged || !m.isBehind(q) {
		return m.Query(frame, q)
	}
	release, err := m.takeSlot(frame.Ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	m.seam.RLock()
	s, err := m.snapshot(frame.Ctx, false)
	changes := m.ledger.Latest()
	m.seam.RUnlock()
	if err != nil {
		return nil, err
	}
	if !s.overlay(q, changes) {
		s.Close()
		return nil, ErrUnmerged
	}
	return s.queryOnce(frame, q)
}

func (m *Mirror) isBehind(q plan.Query) bool {
	return len(m.ledger.Latest()) > 0 && slices.ContainsFunc(plan.Scans(q), func(scan *plan.Scan) bool { return m.Pending(scan.Relation.OID) != nil })
}

// overlay has the snapshot show the pending changes of a query's tables, if it can show them all.
func (s *Snapshot) overlay(q plan.Query, changes pending.Set) (shows bool) {
	s.overlays = map[int]*overlay{}
	for _, scan := range plan.Scans(q) {
		if t := s.Table(scan.Relation.OID); t != nil && changes[t.ID] != nil && s.overlays[t.ID] == nil {
			if s.overlays[t.ID] = s.tables.overlayOf(t, changes[t.ID]); s.overlays[t.ID] == nil {
				return false
			}
		}
	}
	for id := range s.overlays {
		changes[id].Show()
	}
	return true
}
