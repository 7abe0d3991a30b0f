package local

import (
	"errors"
	"slices"
	"time"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/pg/settings"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
	"github.com/yoda-proxy/yoda/oltp"
	"github.com/yoda-proxy/yoda/router/policy"
	"github.com/yoda-proxy/yoda/router/timetravel"
	"github.com/yoda-proxy/yoda/wire"
)

// maxRebinds bounds how often a statement starts again because the schema changed under it.
const maxRebinds = 100

// runQuery starts a read or a write on the engine that should have it.
func (s *session) runQuery(frame *eval.Frame, p *prepared) (result outcome, err error) {
	tree := p.binding.tree
	if frame, err = timetravel.Prepare(frame, tree); err != nil {
		return outcome{}, err
	}
	s.tx.changed.noteStatement(tree)
	s.useStore(tree.Write != nil || len(tree.Writes) > 0 || tree.LocksRows)
	for range maxRebinds {
		if err := s.refresh(p); err != nil {
			return outcome{}, err
		}
		if tree.Write != nil {
			result, err = s.write(frame, p.binding)
		} else {
			result, err = s.read(frame, p)
		}
		if !errors.Is(err, oltp.ErrCatalogChanged) {
			break
		}
		frame = s.frame(frame.Ctx, frame.Params)
	}
	result.columns = p.binding.columns
	return result, s.hintReadOnly(err)
}

func (s *session) situation() policy.Situation {
	return policy.Situation{
		Route: s.settings.Current().Route, Wrote: s.holdsWriteLock(), Snapshot: s.settings.Mode().HoldsSnapshot(),
		Rows: s.router.mirroredRows,
	}
}

func (s *session) write(frame *eval.Frame, b *binding) (outcome, error) {
	var result oltp.Result
	var err error
	table := b.tree.Write.Common().Table
	switch {
	case !b.profile.NeedsMirror(), s.whyReadOnly() != "", table.Followed: // The store refuses the last two.
		result, err = s.store.Run(frame, b.stored)
	case b.feed != nil:
		result, err = s.runFed(frame, b)
	default:
		_, err = b.profile.Decide(s.situation()) // It says why neither engine will do.
	}
	if _, inserts := b.tree.Write.(*plan.Insert); inserts {
		s.router.loads.note(table, result.Count)
	}
	s.settings.LastRoute = settings.RouteOLTP
	s.router.stats.Count(settings.RouteOLTP)
	return outcome{rows: result.Rows, tag: wire.Tag{Command: commandOf(b.tree.Write), Rows: result.Count, Counted: true}}, err
}

func commandOf(write plan.Write) string {
	switch write.(type) {
	case *plan.Insert:
		return "INSERT 0"
	case *plan.Update:
		return "UPDATE"
	case *plan.Delete:
		return "DELETE"
	}
	return "MERGE"
}

// read starts a SELECT. If its engine fails before the first row, the other one may answer.
func (s *session) read(frame *eval.Frame, p *prepared) (outcome, error) {
	b := p.binding
	decision, err := b.profile.Decide(s.situation())
	if err != nil {
		return outcome{}, err
	}
	a := &answer{stats: &s.router.stats, Execution: policy.Execution{Shape: p.shape(), Route: decision.Route, Reason: decision.Reason}}
	a.began = time.Now()
	err = s.ask(frame, b, a, decision.Patience())
	if err != nil && decision.Either && frame.Ctx.Err() == nil && (decision.Route == settings.RouteOLAP || unsupported(err)) {
		err = s.fallBack(frame, b, a, err)
	}
	s.settings.LastRoute = a.Route
	if err != nil {
		return outcome{}, err
	}
	return outcome{rows: a, tag: wire.Tag{Command: "SELECT", Counted: true}}, nil
}

func (s *session) fallBack(frame *eval.Frame, b *binding, a *answer, first error) error {
	a.Route, a.Fallback = otherRoute(a.Route), fallbackReason(first)
	switch err := s.ask(frame, b, a, 0); {
	case !unsupported(err):
		return err
	case errors.Is(first, errMirrorBehind): // Only the mirror can answer, so it is worth the wait after all.
		a.Route, a.Fallback = settings.RouteOLAP, ""
		return s.ask(frame, b, a, 0)
	}
	return first
}

func unsupported(err error) bool { return pgerr.Is(err, codes.FeatureNotSupported) }

func otherRoute(route settings.Route) settings.Route {
	if route == settings.RouteOLAP {
		return settings.RouteOLTP
	}
	return settings.RouteOLAP
}

// fallbackReason describes an error without the values that a message about data would quote.
func fallbackReason(err error) string {
	if unsupported(err) || errors.Is(err, errMirrorBehind) {
		return err.Error()
	}
	return "the mirror failed with SQLSTATE " + pgerr.From(err).SQLState()
}

// ask runs a query on a's route, as far as its first row.
func (s *session) ask(frame *eval.Frame, b *binding, a *answer, patience time.Duration) (err error) {
	if a.Route == settings.RouteOLAP {
		if err = s.vouchFor(frame, b, a.Shape, patience); err == nil {
			a.rest, err = s.queryMirror(frame, b, patience)
		}
	} else {
		var result oltp.Result
		result, err = s.store.Run(frame, b.stored)
		a.rest = result.Rows
	}
	if err != nil {
		return err
	}
	if a.first, err = a.rest.Next(); err != nil {
		a.rest.Close()
	}
	a.first = slices.Clone(a.first) // A write may make the store read on before this row has been fetched.
	return err
}

// answer is a query's rows. Closing it records the execution.
type answer struct {
	policy.Execution
	stats *policy.Stats
	// first has been read from rest already.
	first []pgtypes.Value
	rest  pgtypes.Rows
	began time.Time
}

func (a *answer) Next() (row []pgtypes.Value, err error) {
	if a.Rows == 0 {
		row = a.first
	} else {
		row, err = a.rest.Next()
	}
	if row != nil {
		a.Rows++
	}
	return row, err
}

func (a *answer) Close() {
	if a.stats == nil {
		return
	}
	a.rest.Close()
	a.Elapsed = time.Since(a.began)
	a.stats.Record(a.Execution)
	a.stats = nil
}
