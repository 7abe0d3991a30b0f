package router

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/olap"
	"github.com/yoda-proxy/yoda/router/policy"
	"github.com/yoda-proxy/yoda/router/shadow"
)

// hasTwoAnswers reports whether the source could answer a read too, and should then give the same rows.
func (rd *Reader) hasTwoAnswers(profile *policy.Profile) bool {
	return !profile.NeedsMirror() && len(profile.Tables) > 0 && !slices.ContainsFunc(profile.Tables, func(table *catalog.Relation) bool {
		t := rd.mirror.Table(table.OID)
		return t != nil && t.Dated
	})
}

var errPinned = &Decline{Reason: shadow.ErrPinned.Message, Cause: shadow.ErrPinned}

// checkPin declines a shape for which a shadow read has found the mirror wrong.
func (rd *Reader) checkPin(read Read, profile *policy.Profile) error {
	if rd.shadow.Admit(read.Shape) != nil && rd.hasTwoAnswers(profile) {
		return errPinned
	}
	return nil
}

// comparisonPatience is how long a shadow read waits for the mirror.
const comparisonPatience = time.Second

// compare makes a sample of the mirror's reads shadow reads, and declines one whose answers differ.
func (e *errand) compare(ctx context.Context, profile *policy.Profile, source Source) error {
	// A comparison reads the mirror's present state, which is not that of a transaction's snapshot.
	if e.q.Position.Repeatable || !e.shadow.Picks() || !e.hasTwoAnswers(profile) {
		return nil
	}
	var failure error
	strong := *e.values
	strong.Eventual = false
	err := e.shadow.Compare(shadow.Read{
		Shape: e.shape, Tree: e.q.Tree, Frame: e.q.Frame,
		Mirror: func() (pgtypes.Rows, []olap.Stamp, error) {
			var now *Query
			if now, failure = source.Admit(ctx); failure != nil {
				return nil, nil, failure
			}
			again := &errand{Reader: e.Reader, q: &Query{Tree: e.q.Tree, Frame: e.q.Frame, Position: now.Position}, shape: e.shape, values: &strong, patience: comparisonPatience}
			if err := again.await(ctx); err != nil {
				return nil, nil, err
			}
			stamps := again.stamps()
			rows, err := again.query(ctx)
			return rows, stamps, err
		},
		Source: func(into *shadow.Answer) error { return source.Sample(ctx, into) },
	})
	switch _, declined := errors.AsType[*Decline](err); {
	case failure != nil:
		return failure
	case errors.Is(err, shadow.ErrPinned):
		return errPinned
	case declined: // That the source cannot run a query says nothing about the mirror's answer.
		return context.Cause(ctx)
	}
	return err
}
