package relay

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/cdc"
	"github.com/yoda-proxy/yoda/cdc/logical"
	"github.com/yoda-proxy/yoda/internal/engine/sqlite"
	"github.com/yoda-proxy/yoda/internal/engine/sqlite/litequery"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/pg/spool"
	"github.com/yoda-proxy/yoda/olap"
	"github.com/yoda-proxy/yoda/router/status"
	"github.com/yoda-proxy/yoda/router/timetravel"
)

var errMirrorBehind = &doubt{reason: "the mirror did not catch up in time"}

// awaitMirror returns once the mirror has a read's tables, in the shapes that the upstream has just shown and with
// every earlier commit, unless eventual.
func (s *session) awaitMirror(ctx context.Context, chosen *choice, eventual bool) error {
	b := chosen.binding
	if patience := chosen.Patience(); patience > 0 {
		if timeout := s.state.values.StatementTimeout; timeout > 0 {
			patience = min(patience, timeout/4) // The upstream must be left time to answer.
		}
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, patience, errMirrorBehind)
		defer cancel()
	}
	err := s.catchUp(ctx, b, eventual)
	switch d, _ := errors.AsType[*doubt](err); {
	case err == nil, ctx.Err() != nil:
	case !chosen.Either:
		err = s.waitForTables(ctx, b, eventual)
	case d != nil && d.outdated && s.Capture != nil: // Most changes of definition need no copy, and are quick to follow.
		if err = s.Pipeline.CatchUp(ctx, logical.Name); err == nil {
			err = s.catchUp(ctx, b, eventual)
		}
	}
	if _, doubtful := errors.AsType[*doubt](err); ctx.Err() != nil {
		return context.Cause(ctx)
	} else if err != nil && !doubtful {
		return &doubt{reason: err.Error()}
	}
	return err
}

func (s *session) catchUp(ctx context.Context, b *binding, eventual bool) error {
	captured := slices.DeleteFunc(slices.Clone(b.profile.Tables), func(table *catalog.Relation) bool { return s.polled(table) != nil })
	if len(captured) > 0 && s.Capture != nil && (!eventual || !s.freshEnough(logical.Name)) {
		lsn, known := s.state.position()
		if !known {
			return &doubt{reason: "the upstream is a standby"}
		}
		if err := s.Capture.Await(ctx, lsn); err != nil {
			return err
		}
	}
	for _, table := range b.profile.Tables {
		if b.isDropped(table) {
			continue
		}
		if err := s.Mirror.Check(table); err != nil {
			return err
		}
		switch t := s.polled(table); {
		case t == nil && (s.Capture == nil || !s.Capture.Holds(table.OID, b.view.survey.Relations[table.OID].Fingerprint)):
			return &doubt{reason: fmt.Sprintf(`the mirror has not followed a change to the definition of "%s" yet`, table.Name), outdated: true}
		case t != nil && eventual && !s.freshEnough(t.Source):
			return &doubt{reason: "polling is behind by more than yoda.max_lag"}
		}
	}
	return nil
}

// waitForTables is for a read that only the mirror may answer.
func (s *session) waitForTables(ctx context.Context, b *binding, eventual bool) error {
	wanted := func(t *olap.Table) bool { return slices.Contains(b.relations(), t.Relation.OID) }
	if s.Capture != nil { // This follows changes of definitions, and waits for a stream that is starting.
		if err := s.Pipeline.CatchUp(ctx, logical.Name); err != nil {
			return err
		}
	}
	if err := s.Pipeline.WaitForCopies(ctx, wanted); err != nil {
		return err
	}
	return s.catchUp(ctx, b, eventual)
}

func (s *session) freshEnough(source string) bool {
	return slices.ContainsFunc(s.Pipeline.Status(), func(status cdc.Status) bool {
		return status.Source == source && status.Err == nil && status.Lag <= s.state.values.MaxLag
	})
}

// query runs a read as far as its first row, so that the upstream can still answer if it fails.
func (s *session) query(x *call, chosen *choice) (_ *startedRows, err error) {
	var rows pgtypes.Rows
	b, frame := chosen.binding, chosen.frame
	if b.aboutProxy {
		rows, err = queryInMemory(chosen)
	} else if err = s.awaitMirror(frame.Ctx, chosen, s.state.values.Eventual); err == nil {
		rows, err = s.queryMirror(x, chosen)
	}
	if err != nil {
		return nil, err
	}
	first, err := rows.Next()
	if err != nil {
		rows.Close()
		return nil, err
	}
	return &startedRows{Rows: rows, first: first}, nil
}

// startedRows have been read as far as their first.
type startedRows struct {
	pgtypes.Rows
	first []pgtypes.Value
	count int64
	ended bool
}

func (r *startedRows) Next() (row []pgtypes.Value, err error) {
	if row, r.first = r.first, nil; row == nil && r.count > 0 && !r.ended {
		row, err = r.Rows.Next()
	}
	if r.ended = row == nil; !r.ended {
		r.count++
	}
	return row, err
}

// queryInMemory answers a read of yoda's own relations without the mirror, which may be what is broken.
func queryInMemory(chosen *choice) (pgtypes.Rows, error) {
	program, err := litequery.Compile(chosen.binding.tree.Query, nil)
	if err != nil {
		return nil, err
	}
	conn, err := sqlite.Open(":memory:", sqlite.OpenCreate)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	runner, err := litequery.Attach(conn)
	if err != nil {
		return nil, err
	}
	frame, err := timetravel.Prepare(chosen.frame, chosen.binding.tree)
	if err != nil {
		return nil, err
	}
	rows, err := runner.Query(frame, program, nil, nil)
	if err != nil {
		return nil, err
	}
	all, err := spool.Of(rows)
	if err != nil {
		all.Close()
		return nil, err
	}
	return all.Consume(), nil
}

// fallbackReason describes an error without the values that a message about data would quote.
func fallbackReason(err error) string {
	if _, doubtful := errors.AsType[*doubt](err); doubtful || pgerr.Is(err, codes.FeatureNotSupported) {
		return err.Error()
	}
	return "the mirror failed with SQLSTATE " + pgerr.From(err).SQLState()
}

// functionState is a connection as SQL functions see it. It does not change, since a cursor may outlast its statement.
type functionState struct {
	// session serves yoda's own functions, which run to their end within their statement.
	session        *session
	view           *view
	path           []string
	user, database string
}

func (s *session) functionState(v *view) *functionState {
	return &functionState{s, v, s.state.path[min(1, len(s.state.path)):], s.decode(s.state.row[stateUser]), s.link.Database}
}

func (f *functionState) Catalog() *catalog.Catalog { return f.view.catalog }
func (f *functionState) SearchPath() []string      { return f.path }
func (f *functionState) User() string              { return f.user }
func (f *functionState) Database() string          { return f.database }

// Setting finds none: the upstream answers the reads that ask for one.
func (f *functionState) Setting(string) (string, bool) { return "", false }

func (f *functionState) VirtualRows(_ context.Context, relation *catalog.Relation) (pgtypes.Rows, error) {
	r := f.session.Relay
	return status.Report{Mirror: r.Mirror, Pipeline: r.Pipeline, Stats: &r.stats, Ledger: r.Ledger, Broken: r.Broken}.Rows(relation), nil
}

// SyncMirror is yoda.sync().
func (f *functionState) SyncMirror(ctx context.Context) error { return f.session.sync(ctx) }

// limitTime lets a cancel request and statement_timeout end what the proxy is doing, until stopClock.
func (s *session) limitTime(cancel context.CancelCauseFunc) {
	s.running.Store(&cancel)
	s.began = time.Now()
	s.setClock()
}

// setClock applies statement_timeout as it was last read.
func (s *session) setClock() {
	if s.clock != nil {
		s.clock.Stop()
	}
	if cancel, timeout := s.running.Load(), s.state.values.StatementTimeout; cancel != nil && timeout > 0 {
		s.clock = time.AfterFunc(timeout-time.Since(s.began), func() { (*cancel)(errStatementTimeout) })
	}
}

func (s *session) stopClock() {
	s.running.Store(nil)
	s.setClock()
}

// whyCanceled replaces an engine's error by the reason for which its context ended, which it does not know.
func whyCanceled(ctx context.Context, err error) error {
	if err != nil && ctx.Err() != nil && pgerr.Is(err, codes.QueryCanceled) {
		return context.Cause(ctx)
	}
	return err
}
