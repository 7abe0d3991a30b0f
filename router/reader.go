// Package router carries a read from its statement to its rows, in every mode: it decides on the engine, waits for the
// mirror, runs the read, falls back, and accounts for it. Its subpackages local and relay are the two kinds of Source.
package router

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/pg/settings"
	"github.com/yoda-proxy/yoda/router/policy"
	"github.com/yoda-proxy/yoda/router/shadow"
	"github.com/yoda-proxy/yoda/router/skim"
)

// Reader is the read path of one database. It is safe for concurrent use.
type Reader struct {
	mirror     Mirror
	shadow     *shadow.Sampler
	stats      policy.Stats
	experience *policy.Experience
	// wastedAt is when a head start was last of no use, in Unix nanoseconds.
	wastedAt atomic.Int64
}

// NewReader returns a reader that has no experience yet. Where there is no mirror, the sources must
// profile every read as their own. The sampler is nil if nothing is to be compared.
func NewReader(mirror Mirror, sampler *shadow.Sampler) *Reader {
	return &Reader{mirror: mirror, shadow: sampler, experience: policy.NewExperience()}
}

// Stats counts the statements so far.
func (rd *Reader) Stats() *policy.Stats { return &rd.stats }

// Reconsider is called when definitions may have changed, or the mirror has been brought up to date.
func (rd *Reader) Reconsider() { rd.experience.Reconsider() }

// Read identifies one execution of a SELECT.
type Read struct {
	policy.Subject
	// Values stands for its literals and parameters.
	Values skim.Hash
}

// Open starts a read on the engine that should have it. If that fails before the first row, the other one may answer.
// ctx must last as long as the rows are read.
func (rd *Reader) Open(ctx context.Context, read Read, source Source) (*Run, error) {
	run := &Run{}
	err := rd.mirror.Outlast(ctx, func() (_ bool, err error) {
		*run = Run{reader: rd, read: read, began: time.Now()}
		if run.profile, run.decision, err = rd.decide(ctx, read, source, false); err != nil {
			return false, err
		}
		err = run.start(ctx, source)
		return isDeclined(err) || err != nil && run.profile.AsksMirror && mayBeOutage(err), err
	})
	if err != nil {
		return nil, Final(err)
	}
	if read.Cursor && !run.Relayed() {
		run.Delivered()
	}
	return run, nil
}

// Relay is Open for a source that sends its own rows, and that knows a read's profile without a closer look. It asks
// nothing of anyone, and returns nil unless the read is the source's.
func (rd *Reader) Relay(read Read, profile *policy.Profile, situation policy.Situation) *Run {
	d, err := profile.Decide(situation)
	if err != nil || d.Open && !rd.choose(&d, read, profile) || d.Route != settings.RouteOLTP || d.Limit > 0 {
		return nil
	}
	return &Run{reader: rd, read: read, decision: d, Route: d.Route}
}

// choose completes an open decision by experience, unless that needs the source's estimate.
func (rd *Reader) choose(d *policy.Decision, read Read, profile *policy.Profile) (chosen bool) {
	for _, table := range profile.Tables {
		d.Edition += rd.mirror.Edition(table.OID)
	}
	if read.Summaries {
		d.Edition += rd.mirror.SummaryEdition(read.Shape) << 32
	}
	return rd.experience.Choose(d, read.Subject, uint64(read.Values))
}

// decide applies the rules, and where they leave the choice open, experience and the source's estimate.
func (rd *Reader) decide(ctx context.Context, read Read, source Source, insistOnEstimate bool) (*policy.Profile, policy.Decision, error) {
	profile, situation, err := source.Situate(ctx)
	if err != nil {
		return nil, policy.Decision{}, err
	}
	d, err := profile.Decide(situation)
	if err != nil || !d.Open {
		return profile, d, err
	}
	if !rd.choose(&d, read, profile) || insistOnEstimate && d.Presumed() {
		estimate, err := source.Estimate(ctx, d)
		if err != nil {
			return nil, d, err
		}
		rd.experience.Weigh(&d, uint64(read.Values), estimate)
	}
	d.Fit(source.Settings().StatementTimeout)
	return profile, d, nil
}

// QueryMirror runs a read that only the mirror can answer, as a part of another statement.
func (rd *Reader) QueryMirror(ctx context.Context, source Source) (rows pgtypes.Rows, err error) {
	q, err := source.Admit(ctx)
	if err != nil {
		return nil, Final(err)
	}
	e := &errand{Reader: rd, q: q, values: source.Settings()}
	err = rd.mirror.Outlast(ctx, func() (_ bool, err error) {
		if err = e.await(ctx); err == nil {
			rows, err = e.query(ctx)
		}
		return true, err
	})
	return rows, Final(err)
}

// Await returns once the mirror has a position, however long that takes.
func (rd *Reader) Await(ctx context.Context, position Position) error {
	e := &errand{Reader: rd, q: &Query{Position: position}}
	return Final(rd.mirror.Outlast(ctx, func() (bool, error) { return true, e.await(ctx) }))
}
