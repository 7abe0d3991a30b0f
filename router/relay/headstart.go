package relay

import (
	"context"
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/pg/settings"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/olap"
)

// restAfterWaste is how many reads of a connection go without a head start after one was of no use.
const restAfterWaste = 16

// headStart is a read that the mirror has begun while the upstream still plans and checks it, which takes some
// milliseconds. Its rows count only if the read turns out to be the same one, of the same rows.
type headStart struct {
	binding *binding
	values  *settings.Values
	path    string
	// tables are the mirror's descriptions from before the query began. Each commit to a table replaces its own.
	tables []*olap.Table

	cancel context.CancelFunc
	done   chan struct{}
	rows   pgtypes.Rows
	err    error
}

func (r *Relay) describe(b *binding) (tables []*olap.Table) {
	for _, table := range b.profile.Tables {
		tables = append(tables, r.Mirror.Table(table.OID))
	}
	return tables
}

// startEarly gives the call a head start, if the read depends on nothing that only the probe will tell.
func (s *session) startEarly(ctx context.Context, x *call, b *binding) error {
	if !x.runsQuery || x.early != nil || len(b.tree.Params) > 0 || b.tree.ReadsClock || b.aboutProxy || b.profile.History ||
		slices.ContainsFunc(b.tree.Procs, pgfunc.NeedsSession) {
		return nil
	}
	if s.rest > 0 {
		s.rest--
		return nil
	}
	h := &headStart{binding: b, values: s.state.values, path: s.state.pathKey, tables: s.describe(b), done: make(chan struct{})}
	if err := s.rereadState(); err != nil { // For now(), which the probe's transaction shares.
		return err
	}
	ctx, h.cancel = context.WithCancel(ctx)
	frame := &eval.Frame{Ctx: ctx, Env: s.env(b.view)}
	go func() {
		defer close(h.done)
		// After a panic the query runs again on the connection's own goroutine, where one ends only that connection.
		defer func() { _ = recover() }()
		h.rows, h.err = s.Mirror.Query(frame, b.tree.Query)
	}()
	x.early = h
	return nil
}

// queryMirror is Mirror.Query for a mirror that has caught up. It takes over the call's head start if that holds.
func (s *session) queryMirror(x *call, chosen *choice) (pgtypes.Rows, error) {
	h, b := x.early, chosen.binding
	if h != nil && h.binding.view == b.view && h.binding.sameNames(b) && h.values == s.state.values && h.path == s.state.pathKey &&
		slices.Equal(h.tables, s.describe(b)) {
		if <-h.done; h.rows != nil || h.err != nil {
			x.early = nil
			return h.rows, h.err
		}
	}
	s.dropHeadStart(x)
	return s.Mirror.Query(chosen.frame, b.tree.Query)
}

func (s *session) dropHeadStart(x *call) {
	h := x.early
	if h == nil {
		return
	}
	x.early, s.rest = nil, restAfterWaste
	h.cancel()
	go func() {
		if <-h.done; h.rows != nil {
			h.rows.Close()
		}
	}()
}
