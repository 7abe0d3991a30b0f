package relay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/cdc/logical"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/pg/settings"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
	"github.com/yoda-proxy/yoda/router/policy"
	"github.com/yoda-proxy/yoda/wire"
)

// doubt is why the mirror cannot be trusted with a read. The upstream then answers, unless it must not.
type doubt struct {
	reason string
	// outdated is set if a fresh look at the upstream's definitions may remove the doubt.
	outdated bool
	// forbidden is set if it is the upstream's rules that the mirror cannot apply.
	forbidden bool
	// cause is the error to give where the upstream could not even judge the statement.
	cause error
}

func (d *doubt) Error() string { return d.reason }

func refuse(reason string) error {
	return pgerr.New(codes.FeatureNotSupported, "cannot run this query on the mirror: %s", reason)
}

// refuseDoubt is for a read that the upstream may not answer instead.
func refuseDoubt(err error) error {
	if d, doubtful := errors.AsType[*doubt](err); doubtful {
		return refuse(d.reason)
	}
	return err
}

// choice is where a read goes. For the mirror, it has what is needed to run it there.
type choice struct {
	policy.Decision
	// fallback is set if it was meant for the mirror.
	fallback bool
	binding  *binding
	frame    *eval.Frame
	// fields are the upstream's description of the columns.
	fields  []pgproto3.FieldDescription
	columns []wire.Column
}

func upstreamBecause(reason string) *choice {
	return &choice{Decision: policy.Decision{Route: settings.RouteOLTP, Reason: reason}}
}

// decide is routing's decision, but for what only the upstream can do. The situation lacks the route and the sizes.
func (s *session) decide(profile *policy.Profile, obstacle string, situation policy.Situation) (policy.Decision, error) {
	situation.Route, situation.Rows = s.state.values.Route, s.mirroredRows
	decision, err := profile.Decide(situation)
	switch {
	case err != nil || obstacle == "" || decision.Route == settings.RouteOLTP:
		return decision, err
	case decision.Either:
		return policy.Decision{Route: settings.RouteOLTP, Reason: obstacle}, nil
	}
	return decision, &doubt{reason: obstacle}
}

// mustNotRelay reports whether the upstream's answer to a read would be the wrong one, or not what was asked for.
func (s *session) mustNotRelay(ours bool) bool {
	return ours || s.state.restricted() || s.state.values.Route == settings.RouteOLAP
}

// lookTime is how long a read that the upstream could answer waits for a fresh look at its definitions.
const lookTime = 250 * time.Millisecond

// route chooses the engine for a read.
func (s *session) route(ctx context.Context, x *call, r *read) (*choice, error) {
	ours := r.isOurs(s.latest.Load())
	if reason := r.whyUpstreamOnly(s.latest.Load()); reason != "" && !ours {
		return upstreamBecause(reason), s.checkCatalogRead(r)
	} else if s.state.invalid != nil {
		return nil, s.state.invalid
	}
	if ours {
		s.followSchemaChanges(ctx)
	}
	const attempts = 3
	for attempt := 1; ; attempt++ {
		v, path := s.currentView(ctx), s.state.path
		chosen, err := s.tryRoute(ctx, x, r, v, ours)
		d, doubtful := errors.AsType[*doubt](err)
		if !doubtful {
			return chosen, err
		}
		if d.outdated && attempt < attempts {
			if err := s.lookAgain(ctx, s.mustNotRelay(ours)); err != nil {
				return nil, err
			} else if s.currentView(ctx) != v || !slices.Equal(path, s.state.path) {
				continue
			}
		}
		return s.yield(x, r, d, ours)
	}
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
	_ = r.Pipeline.CatchUp(ctx, logical.Name) // The read itself finds out what is still missing.
	_, _ = r.Watcher.Refresh(ctx)
	r.followed.Store(altered)
}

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

// yield leaves a doubtful read to the upstream, or else refuses it.
func (s *session) yield(x *call, r *read, d *doubt, ours bool) (*choice, error) {
	switch {
	case !s.mustNotRelay(ours):
		chosen := upstreamBecause(d.reason)
		chosen.fallback = true
		return chosen, nil
	case d.forbidden && (ours || s.state.restricted()):
		return nil, pgerr.New(codes.InsufficientPrivilege, "permission denied for history: %s", d.reason)
	case ours:
		return nil, cmp.Or(r.place(d.cause), refuse(d.reason))
	}
	// If the statement is simply wrong, Postgres's own error says more.
	if _, err := s.ask(s.bindUpstream(r.text, r.declared, x.bind)); err != nil {
		return nil, r.place(err)
	}
	return nil, refuse(d.reason)
}

// checkCatalogRead lets a question about the upstream through yoda.as_of only if it cannot touch a user's table.
func (s *session) checkCatalogRead(r *read) error {
	if !s.state.restricted() {
		return nil
	}
	for _, name := range r.uses.relations {
		if !isSystemRelation(s.latest.Load(), name) && (name.Schemaname != "" || !slices.Contains(r.uses.ctes, name.Relname) || s.isUserRelation(name.Relname)) {
			return refuse("it reads the catalog as well as tables")
		}
	}
	for _, call := range r.uses.calls {
		switch schema, name := calledName(call); {
		case name == "nextval", name == "setval", hasPrefixFold([]byte(name), "lo_"):
			return errAsOfWrite
		case schema == "pg_catalog", schema == "information_schema", schema == "" && (pgsig.Procs("pg_catalog", name) != nil || hasPrefixFold([]byte(name), "pg_")):
		default:
			return refuse("it calls " + name + "(), which could read the present")
		}
	}
	return nil
}

func (s *session) isUserRelation(name string) bool {
	v := s.latest.Load()
	return v == nil || v.catalog.FindRelation("", name, s.state.path) != nil
}

// bindToRoute binds a read, or says why the mirror cannot have it.
func (s *session) bindToRoute(v *view, r *read, parameters []uint32, ours bool) (*binding, error) {
	switch {
	case s.state.row == nil, s.unmirrored != "" && (!ours || s.link.Database != s.upstream.Database()):
		return nil, &doubt{reason: s.unmirrored}
	case v == nil:
		return nil, &doubt{reason: "the upstream's definitions have not been read yet", outdated: s.mustNotRelay(ours)}
	}
	b, err := s.bind(v, r, parameters)
	switch {
	case err != nil:
		return nil, &doubt{reason: bindReason(err), cause: err, outdated: s.mustNotRelay(ours) && !isAboutData(err)}
	case b.aboutProxy && len(b.profile.Tables) > 0:
		return nil, refuse("it mixes yoda's own relations or functions with tables")
	case !b.aboutProxy && s.unmirrored != "":
		return nil, &doubt{reason: s.unmirrored}
	}
	return b, nil
}

func (s *session) choose(r *read, b *binding, obstacle string, situation policy.Situation) (*choice, error) {
	switch {
	case b.aboutProxy && obstacle != "":
		return nil, refuse(obstacle)
	case b.aboutProxy:
		return &choice{Decision: policy.Decision{Route: settings.RouteOLAP, Reason: "it is about the proxy itself"}, binding: b}, nil
	case b.profile.Writes && s.state.restricted():
		return nil, errAsOfWrite
	}
	decision, err := s.decide(b.profile, cmp.Or(obstacle, s.pollingObstacle(b)), situation)
	if decision.Either && decision.Route == settings.RouteOLAP {
		if query, is := b.tree.Query.(*plan.Select); is && r.updatable && query.Group == nil && query.Windows == nil {
			return upstreamBecause("its cursor could be named in WHERE CURRENT OF"), nil
		}
		if slices.ContainsFunc(b.tree.Procs, func(proc *pgsig.Proc) bool { return proc.Name == "random" }) {
			return upstreamBecause("it calls random(), which setseed() may have seeded"), nil
		}
	}
	return &choice{Decision: decision, binding: b}, err
}

func (s *session) pollingObstacle(b *binding) string {
	for _, scan := range b.tree.Scans {
		if scan.Period == nil && !s.state.values.Eventual && s.polled(scan.Relation) != nil {
			return fmt.Sprintf(`table "%s" is polled, so the mirror serves it only under yoda.consistency = eventual`, scan.Relation.Name)
		}
	}
	return ""
}

// tryRoute binds a read by what is known, asks the upstream whether that holds, and binds it again by the answers.
func (s *session) tryRoute(ctx context.Context, x *call, r *read, v *view, ours bool) (*choice, error) {
	guess, err := s.bindToRoute(v, r, r.declared, ours)
	if err != nil {
		return nil, err
	}
	if chosen, err := s.choose(r, guess, guess.obstacle, policy.Situation{}); err != nil || chosen.Route == settings.RouteOLTP {
		return chosen, err
	}
	if x.simple && len(guess.tree.Params) > len(x.bind.Parameters) {
		missing := pgerr.New(codes.UndefinedParameter, "there is no parameter $1")
		return upstreamBecause(missing.Message), onlyIf(s.mustNotRelay(ours), missing)
	}
	if err := s.startEarly(ctx, x, guess); err != nil {
		return nil, err
	}
	found, err := s.probe(x, r, guess, ours)
	switch {
	case err != nil:
		return nil, err
	case x.statement != nil && found.portalText != x.statement.upstreamText():
		return nil, &doubt{reason: "the upstream holds another statement under its name"}
	}
	b, err := s.bindToRoute(v, r, found.described.Parameters, ours)
	if err != nil {
		return nil, err
	} else if !b.sameNames(guess) {
		return nil, &doubt{reason: "the search path has changed", outdated: true}
	}
	obstacle := cmp.Or(b.obstacle, s.settingObstacle(r, b), s.literalObstacle(x, b))
	chosen, err := s.choose(r, b, obstacle, policy.Situation{Wrote: s.state.wrote() || s.lockSent, Snapshot: holdsSnapshot(s.state.row[stateIsolation])})
	if err != nil || chosen.Route == settings.RouteOLTP {
		return chosen, err
	}
	if err := found.verify(b); err != nil {
		return nil, err
	}
	if err := s.checkDropped(b); err != nil {
		return nil, err
	}
	return chosen, s.equip(ctx, chosen, x, found)
}

func onlyIf(condition bool, err error) error {
	if condition {
		return err
	}
	return nil
}

// literalObstacle finds a prepared statement whose literals the upstream may have read otherwise than we do now.
func (s *session) literalObstacle(x *call, b *binding) (obstacle string) {
	st := x.statement
	if st == nil || st.standIn != "" || s.state.restricted() {
		return ""
	}
	then, now := *st.reported, *s.link.Reported()
	changed := then["TimeZone"] != now["TimeZone"] || then["DateStyle"] != now["DateStyle"] || then["IntervalStyle"] != now["IntervalStyle"]
	times := []pgtypes.OID{pgtypes.DateOID, pgtypes.TimestampOID, pgtypes.TimestampTZOID, pgtypes.TimeTZOID, pgtypes.IntervalOID}
	eachExpr(b.tree, func(e plan.Expr) {
		t := e.Type()
		if elem, isArray := t.Elem(); isArray {
			t = elem
		}
		if _, constant := e.(*plan.Const); constant && changed && slices.Contains(times, t.OID) {
			obstacle = "it was prepared under another time zone or date style"
		}
	})
	if b.tree.ReadsClock && x.bind.PreparedStatement != "" {
		return "it holds a literal, such as 'now', that was read when it was prepared"
	}
	return obstacle
}

// equip reads the parameters and the columns.
func (s *session) equip(ctx context.Context, chosen *choice, x *call, found *findings) error {
	b := chosen.binding
	chosen.fields, chosen.frame = found.described.Fields, &eval.Frame{Ctx: ctx, Env: s.env(b.view), Session: s.functionState(b.view)}
	for i, output := range b.tree.Outputs() {
		chosen.columns = append(chosen.columns, wire.Column{Name: s.decode(string(chosen.fields[i].Name)), Type: output.T})
	}
	err := s.speak(func() (err error) {
		chosen.frame.Params, err = s.conn.Arguments(x.bind, b.tree.Params, chosen.frame.Env)
		return err
	})
	if err == nil && !x.formatsOwnRows {
		err = wire.Formats(x.bind.ResultFormatCodes).Check(chosen.columns)
	}
	if err != nil && !endsConnection(err) {
		return &doubt{reason: bindReason(err), cause: err}
	}
	return err
}
