package router

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/pg/settings"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
	"github.com/yoda-proxy/yoda/olap"
	"github.com/yoda-proxy/yoda/router/policy"
	"github.com/yoda-proxy/yoda/router/shadow"
)

// Source is where a read would go if there were no mirror, as one connection sees it for one read.
//
// A *Decline from Admit or Sample says that the source should answer instead. Any other error ends the read.
type Source interface {
	// Settings are the connection's, as far as they are known.
	Settings() *settings.Values
	// Situate says what the read's names mean, and what state its transaction is in.
	Situate(ctx context.Context) (*policy.Profile, policy.Situation, error)
	// Estimate says what the read would cost the source.
	Estimate(ctx context.Context, open policy.Decision) (policy.Estimate, error)
	// Admit checks that the role may have the read's answer, and says what the mirror must run to give it.
	Admit(ctx context.Context) (*Query, error)
	// Answer runs the read on the source. It returns no rows if the source sends them to the client itself.
	Answer(ctx context.Context) (pgtypes.Rows, error)
	// Sample runs the read on the source for a shadow read, unseen by the client.
	Sample(ctx context.Context, into *shadow.Answer) error
	// Explain returns the SQL that the source would run, where that is not the client's own, and its plan.
	Explain(ctx context.Context) (sql, plan string, err error)
}

// Query is a read that the source has admitted to the mirror.
type Query struct {
	Tree *plan.Statement
	// Frame has its parameters and settings.
	Frame *eval.Frame
	// Position is what the mirror must have.
	Position Position
	// Pin is set in a transaction whose reads must all see one state of the mirror.
	Pin *Pin
}

// isLatest reports whether it reads present rows in any state of the mirror from its position on.
func (q *Query) isLatest(mirror Mirror) bool {
	return q.Tree != nil && q.Pin == nil && !q.Position.needsSnapshot(mirror) && !q.Tree.ReadsTransactions() &&
		!slices.ContainsFunc(q.Tree.Scans, func(scan *plan.Scan) bool { return scan.Period != nil || scan.Relation.Kind != catalog.Table })
}

// Decline is why an engine does not answer a read. The other one then does, if it may.
type Decline struct {
	// Reason holds none of the user's values.
	Reason string
	Kind   DeclineKind
	// Cause is the error for the client if nothing answers. Without it, that is a refusal with the reason.
	Cause error
}

// DeclineKind says what is to be learned from a decline.
type DeclineKind uint8

// The kinds.
const (
	// Passing causes, such as lag, may be gone by the next run.
	Passing DeclineKind = iota
	// Lasting ones, such as a function that the mirror lacks, probably will not.
	Lasting
	// Situational is a rule that applies after all, such as that of a transaction that has written. It is no fallback.
	Situational
	// outrun is a trial that was stopped, since the other engine is faster.
	outrun
)

func (d *Decline) Error() string { return d.Reason }

func isDeclined(err error) bool {
	_, declined := errors.AsType[*Decline](err)
	return declined
}

// mayBeOutage reports whether an error is of a kind that yoda's own functions give while the mirror is down.
func mayBeOutage(err error) bool {
	return errors.Is(err, olap.ErrLost) || slices.Contains([]codes.Code{codes.Io, codes.FeatureNotSupported, codes.ObjectNotInPrerequisiteState}, pgerr.From(err).Code)
}

// Refuse is the error for a read that only the mirror may answer, and that it cannot.
func Refuse(reason string) error {
	return pgerr.New(codes.FeatureNotSupported, "cannot run this query on the mirror: %s", reason)
}

// Final turns a decline into the client's error. It leaves any other alone.
func Final(err error) error {
	if decline, is := errors.AsType[*Decline](err); is {
		return cmp.Or(decline.Cause, Refuse(decline.Reason))
	}
	return err
}

// IsAboutData reports whether an error may be due to a value, which its message may then quote.
func IsAboutData(err error) bool {
	const cardinality, data = "21", "22"
	class := pgerr.From(err).SQLState()[:2]
	return class == cardinality || class == data
}

// mirrorFailed describes an error of the mirror's.
func mirrorFailed(err error) *Decline {
	decline := &Decline{Reason: "the mirror failed with SQLSTATE " + pgerr.From(err).SQLState(), Kind: Lasting, Cause: err}
	if pgerr.Is(err, codes.FeatureNotSupported) {
		decline.Reason = err.Error()
	} else if IsAboutData(err) || errors.Is(err, olap.ErrLost) {
		decline.Kind = Passing
	}
	return decline
}
