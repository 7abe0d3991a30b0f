package relay

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/cdc/logical"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/router"
)

// doubt is why the mirror cannot be trusted with a read. The upstream then answers, unless it must not.
type doubt struct {
	reason string
	// outdated is set if a fresh look at the upstream's definitions may remove the doubt.
	outdated bool
	// lasting is set if it will hold for the role's next reads too.
	lasting bool
	// cause is the error to give where the upstream could not even judge the statement.
	cause error
}

func (d *doubt) Error() string { return d.reason }

// mustNotRelay reports whether the upstream's answer to a read would be the wrong one, or not what was asked for.
func (s *session) mustNotRelay(ours bool) bool {
	return ours || s.state.restricted() || s.state.values.Route.IsMirror()
}

// persist takes a step, again in a fresh view if that may help. A doubt that remains becomes a decline, or a refusal.
func (g *reading) persist(ctx context.Context, step func(*view) error) error {
	const attempts = 3
	for attempt := 1; ; attempt++ {
		// The first look may also end in a failure, which is a better reason than that none has ended yet.
		awaitsFirstLook := g.Watcher.Latest() == nil && g.Watcher.Err() == nil
		v, path := g.currentView(ctx), g.state.pathKey
		err := step(v)
		d, doubtful := errors.AsType[*doubt](err)
		if !doubtful {
			return err
		}
		if d.outdated && attempt < attempts {
			if err := g.lookAgain(ctx, g.mustNotRelay(g.ours)); err != nil {
				return err
			} else if awaitsFirstLook || g.currentView(ctx) != v || path != g.state.pathKey || d.reason == pathChanged {
				continue
			}
		}
		return g.yield(d)
	}
}

const pathChanged = "the search path or the role has changed"

// yield leaves a doubtful read to the upstream, or else refuses it.
func (g *reading) yield(d *doubt) error {
	r := g.read
	switch {
	case !g.mustNotRelay(g.ours) && d.lasting:
		return &router.Decline{Reason: d.reason, Kind: router.Lasting}
	case !g.mustNotRelay(g.ours):
		return &router.Decline{Reason: d.reason}
	case g.ours:
		return cmp.Or(r.place(d.cause), router.Refuse(d.reason))
	}
	// If the statement is simply wrong, Postgres's own error says more.
	if _, err := g.ask(g.bindUpstream(r.text, r.declared, g.call.bind)); err != nil {
		return r.place(err)
	}
	return router.Refuse(d.reason)
}

// lookTime is how long a read that the upstream could answer waits for a fresh look at its definitions.
const lookTime = 250 * time.Millisecond

// lookAgain brings the view up to date, and the search path too for a read that nothing else can answer.
func (s *session) lookAgain(ctx context.Context, insist bool) error {
	limited, cancel := context.WithTimeout(ctx, lookTime)
	defer cancel()
	if insist {
		if err := s.rereadState(); err != nil {
			return err
		}
		limited = ctx
	}
	_, _ = s.Watcher.Refresh(limited) // Without a fresh view, the doubt stands.
	return context.Cause(ctx)
}

// followTime bounds followSchemaChanges, since yoda.status must answer while capture is stuck.
const followTime = 5 * time.Second

// followSchemaChanges catches up with the DDL that was relayed. A read in yoda's own SQL shows the upstream a stand-in,
// which must not name a table or column that has just gone.
func (r *Relay) followSchemaChanges(ctx context.Context) {
	altered := r.altered.Load()
	if altered == r.followed.Load() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, followTime)
	defer cancel()
	_ = r.Pipeline.CatchUp(ctx, logical.Name) // Its fence refreshes the watcher. The read itself finds out what is still missing.
	r.followed.Store(altered)
}

// bindReason says why a statement did not bind, without the values that a message about data would quote.
func bindReason(err error) string {
	if pgerr.Is(err, codes.Syntax) || router.IsAboutData(err) {
		return "the proxy cannot read it (SQLSTATE " + pgerr.From(err).SQLState() + ")"
	}
	return "for the mirror, " + err.Error()
}

func onlyIf(condition bool, err error) error {
	if condition {
		return err
	}
	return nil
}
