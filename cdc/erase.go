package cdc

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/olap"
	"github.com/yoda-proxy/yoda/olap/cold"
	"github.com/yoda-proxy/yoda/temporal"
)

// erasure is a removal of history. It is done by the table's own feed, between transactions, so that it conflicts with no merge.
type erasure struct {
	table int
	// check may refuse it. A failure of erase ends the feed's run, unless it has changed no answer.
	check func(*olap.Table) error
	erase func(context.Context, *olap.Writer, *olap.Table) (int64, error)
	// keepsAll is set if it only moves versions.
	keepsAll bool
	// instead is set for work that is about no one table. It is told if the feed has just failed.
	instead func(f *Feed, failure error) error

	// These are guarded by the stream's lock.
	done   bool
	erased int64
	err    error
}

// Expire erases the versions of a table that ended before a time, which becomes the start of its history.
// It returns how many there were.
func (p *Pipeline) Expire(ctx context.Context, oid pgtypes.OID, horizon time.Time) (int64, error) {
	if t := p.mirror.Table(oid); t != nil {
		release, err := p.mirror.Prefetch(ctx, t, t.PartlyExpired(temporal.At(horizon))...)
		if err != nil {
			return 0, err
		}
		defer release()
	}
	return p.erase(ctx, oid, &erasure{
		check: func(*olap.Table) error { return nil },
		erase: func(ctx context.Context, w *olap.Writer, t *olap.Table) (int64, error) {
			return w.Expire(ctx, t, temporal.At(horizon))
		},
	})
}

// Forget erases every version of one key that has been delivered, except a current row, and returns how many there were.
// Key has a value for each of the table's key columns, in their order.
func (p *Pipeline) Forget(ctx context.Context, oid pgtypes.OID, key []pgtypes.Value) (int64, error) {
	return p.erase(ctx, oid, &erasure{
		check: func(t *olap.Table) error { return t.CheckKey(key) },
		erase: func(ctx context.Context, w *olap.Writer, t *olap.Table) (int64, error) { return w.Forget(ctx, t, key) },
	})
}

// ForgetMatching is Forget for the rows that refer to others: see olap.Writer.ForgetMatching.
func (p *Pipeline) ForgetMatching(ctx context.Context, oid pgtypes.OID, match olap.Match) (int64, error) {
	return p.erase(ctx, oid, &erasure{
		check: func(*olap.Table) error { return nil },
		erase: func(ctx context.Context, w *olap.Writer, t *olap.Table) (int64, error) {
			return w.ForgetMatching(ctx, t, match)
		},
	})
}

var errNotMirrored = pgerr.New(codes.ObjectNotInPrerequisiteState, "the table is not mirrored")

func (p *Pipeline) erase(ctx context.Context, oid pgtypes.OID, e *erasure) (int64, error) {
	return p.eraseIn(ctx, p.mirror.Table(oid), e)
}

func (p *Pipeline) eraseIn(ctx context.Context, t *olap.Table, e *erasure) (int64, error) {
	if t == nil || len(p.named(t.Source)) == 0 {
		return 0, errNotMirrored
	}
	s := p.named(t.Source)[0]
	e.table = t.ID
	s.update(func() { s.erasures = append(s.erasures, e) })
	defer s.update(func() { s.erasures = slices.DeleteFunc(s.erasures, func(other *erasure) bool { return other == e }) })
	Signal(s.kick)
	if err := s.waitUntil(ctx, func() bool { return e.done }); err != nil {
		return 0, err
	}
	return e.erased, e.err
}

// runErasures does those that are waiting.
func (f *Feed) runErasures() (failure error) {
	s := f.stream
	s.mu.Lock()
	waiting := s.erasures
	s.erasures = nil
	s.mu.Unlock()
	for _, e := range waiting {
		if e.instead != nil {
			failure = e.instead(f, failure)
			continue
		}
		var erased int64
		var refusal error
		tables := f.writer.Tables()
		at := slices.IndexFunc(tables, func(t *olap.Table) bool { return t.ID == e.table })
		if refusal = errNotMirrored; at >= 0 {
			refusal = e.check(tables[at])
		}
		if refusal == nil && failure == nil {
			if erased, failure = f.runErasure(e, tables[at]); cold.IsUnavailable(failure) || errors.Is(failure, olap.ErrOvertaken) {
				refusal, failure = failure, f.commit()
			}
		}
		s.update(func() { e.done, e.erased, e.err = true, erased, cmp.Or(refusal, failure) })
	}
	return failure
}

func (f *Feed) runErasure(e *erasure, t *olap.Table) (int64, error) {
	if err := f.mergeAll(); err != nil {
		return 0, err
	}
	if !e.keepsAll {
		f.journal.fix(t.Relation.OID)
	}
	erased, err := e.erase(f.ctx, f.writer, t)
	if err != nil {
		return 0, err
	}
	return erased, f.commit()
}
