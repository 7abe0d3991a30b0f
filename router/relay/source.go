package relay

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/pg/settings"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/router"
	"github.com/yoda-proxy/yoda/router/policy"
	"github.com/yoda-proxy/yoda/router/shadow"
	"github.com/yoda-proxy/yoda/router/skim"
	"github.com/yoda-proxy/yoda/wire"
)

// reading is the router.Source of one read: the upstream, as one client's connection sees it.
type reading struct {
	*session
	call *call
	read *read
	// ours is set for a read in yoda's own SQL, which the upstream would not understand.
	ours bool

	// binding is nil for a read that could not be bound.
	binding *binding
	// found is the latest probe's, until Admit has used it.
	found *findings

	// These describe the result, once the read has been admitted. fields are the upstream's own description.
	fields  []pgproto3.FieldDescription
	columns []wire.Column
	env     *pgtypes.Env
	// checkAsker is from askerCheck.
	checkAsker func() error
}

func (s *session) newReading(x *call, r *read) *reading {
	return &reading{session: s, call: x, read: r, ours: r.isOurs(s.latest.Load())}
}

// identity names the read for the reader's experience.
func (g *reading) identity() router.Read {
	var values skim.Hash
	if executes := g.call.executes; executes != nil {
		values = executes.literals.Mix(uint64(executes.values))
	} else {
		g.skimmer.Skim([]byte(g.read.text))
		values = withParameters(g.skimmer.Values, g.call.bind.Parameters)
	}
	if v := g.latest.Load(); v != nil && g.unmirrored == "" && !g.mustNotRelay(g.ours) {
		if b, err := g.bind(v, g.read, g.read.declared); err == nil {
			values = g.assignments.Into(values, b.reads)
		}
	}
	return g.identify(g.read.shape(), g.read.cursor, values)
}

func (s *session) identify(shape string, cursor bool, values skim.Hash) router.Read {
	subject := policy.Subject{Shape: shape, Role: s.state.user(), Path: s.state.pathKey, Cursor: cursor, Summaries: s.state.values.Summaries}
	return router.Read{Subject: subject, Values: values}
}

func withParameters(values skim.Hash, parameters [][]byte) skim.Hash {
	for _, parameter := range parameters {
		values = values.With(parameter)
	}
	return values
}

func (g *reading) Settings() *settings.Values { return g.state.values }

// Situate binds the read by what is known. Admit finds out whether that still holds.
func (g *reading) Situate(ctx context.Context) (*policy.Profile, policy.Situation, error) {
	situation := g.situation()
	if reason := g.read.whyUpstreamOnly(g.latest.Load()); reason != "" && !g.ours {
		return policy.SourceOnly(reason), situation, g.checkCatalogRead(g.read)
	} else if g.state.invalid != nil {
		return nil, situation, g.state.invalid
	}
	if g.ours {
		g.followSchemaChanges(ctx)
	}
	if err := g.settleParameters(); err != nil {
		return nil, situation, err
	}
	err := g.persist(ctx, func(v *view) error { return g.bindIn(v, g.read.declared) })
	if decline, is := errors.AsType[*router.Decline](err); is {
		return policy.SourceOnly(decline.Reason), situation, nil
	} else if err != nil {
		return nil, situation, err
	}
	b := g.binding
	if g.ours && !b.aboutProxy && !b.profile.NeedsMirror() { // It has only given a name of history's to something of its own.
		if g.ours = !g.call.simple; g.ours {
			if !situation.Route.IsMirror() {
				situation.Route = settings.RouteOLAP
			}
			return b.profile, situation, nil
		}
	}
	if g.call.simple && len(b.tree.Params) > len(g.call.bind.Parameters) {
		missing := pgerr.New(codes.UndefinedParameter, "there is no parameter $1")
		return policy.SourceOnly(missing.Message), situation, onlyIf(g.mustNotRelay(g.ours), missing)
	}
	// In a transaction, one cheap question may spare the upstream from planning the read twice.
	if status, _ := g.link.Status(); len(b.profile.Tables) > 0 && !b.profile.NeedsMirror() && (status != wire.TxIdle || g.batch.executed || g.state.holdsSnapshot()) {
		if err := g.rereadState(); err != nil {
			return nil, situation, err
		}
		situation = g.provenSituation()
	}
	situation.Avoid = cmp.Or(g.obstacle(), g.read.preference(b), situation.Avoid)
	return b.profile, situation, nil
}

// situation is what is known without asking.
func (s *session) situation() policy.Situation {
	return policy.Situation{Route: s.state.values.Route, Avoid: s.staysUpstream, Rows: s.sizeOf}
}

// situation ignores yoda.route for a part of a write, as all writes do.
func (g *reading) situation() policy.Situation {
	situation := g.session.situation()
	if g.read.feeds {
		situation.Route = settings.RouteAuto
	}
	return situation
}

// provenSituation is for a state that has just been read.
func (g *reading) provenSituation() policy.Situation {
	situation := g.situation()
	if situation.Wrote, situation.Snapshot = g.state.wrote() || g.lockSent, g.state.holdsSnapshot() && !g.mayReadSnapshot(); situation.Wrote {
		g.staysUpstream = hasWritten
	} else if g.state.row[stateIsolation] == "serializable" {
		g.staysUpstream = "its transaction holds a snapshot"
	}
	return situation
}

// settleParameters learns the types that the upstream once chose for a named statement, which a change of its tables
// would not change, so that its arguments can be bound to the proxy's own statements.
func (g *reading) settleParameters() error {
	st, name := g.call.statement, g.call.bind.PreparedStatement
	if name == "" || st == nil || g.statements[name] != st || st.standIn != "" || len(g.call.bind.Parameters) == 0 {
		return nil
	}
	if st.settled == nil {
		reply, err := g.ask(messages{&pgproto3.Describe{ObjectType: 'S', Name: name}})
		if err != nil {
			return err
		}
		st.settled = reply.Descriptions[0].Parameters
	}
	g.read.declared = st.settled
	return nil
}

// bindIn binds the read, or says why the mirror cannot have it.
func (g *reading) bindIn(v *view, parameters []uint32) (err error) {
	switch {
	case g.state.row == nil, g.unmirrored != "" && (!g.ours || g.link.Database != g.upstream.Database()):
		return &doubt{reason: g.unmirrored}
	case v == nil && g.Watcher.Err() != nil:
		return &doubt{reason: "the upstream's definitions cannot be read: " + g.Watcher.Err().Error(), outdated: g.mustNotRelay(g.ours)}
	case v == nil:
		return &doubt{reason: "the upstream's definitions have not been read yet", outdated: g.mustNotRelay(g.ours)}
	}
	b, err := g.bind(v, g.read, parameters)
	switch {
	case err != nil:
		return &doubt{reason: bindReason(err), cause: err, outdated: g.mustNotRelay(g.ours) && !router.IsAboutData(err)}
	case b.aboutProxy && len(b.profile.Tables) > 0:
		return router.Refuse("it mixes yoda's own relations or functions with tables")
	case !b.aboutProxy && g.unmirrored != "":
		return &doubt{reason: g.unmirrored}
	case !b.aboutProxy && b.profile.Writes && g.state.restricted():
		return errAsOfWrite
	}
	g.binding = b
	return nil
}

// Estimate is the upstream planner's. The same round trip brings what Admit needs.
func (g *reading) Estimate(context.Context, policy.Decision) (_ policy.Estimate, err error) {
	if g.found, err = g.probe(true); err != nil {
		return policy.Estimate{}, err
	}
	return estimateOf(g.found.plan), nil
}

// Guess is for a read that depends on nothing which only the probe will tell: the clock, or its parameters' types.
func (g *reading) Guess(ctx context.Context) *router.Query {
	b := g.binding
	if g.found != nil || g.ours || g.state.holdsSnapshot() || len(b.tree.Params) > 0 || b.needsClock() || g.readsCopy() || g.obstacle() != "" {
		return nil
	}
	return &router.Query{Tree: b.tree, Frame: &eval.Frame{Ctx: ctx, Env: g.session.env(b.view)}, Position: router.Position{Tables: b.stored}}
}

// Admit has the upstream check the read, and compares what it says with the binding.
func (g *reading) Admit(ctx context.Context) (q *router.Query, err error) {
	err = g.persist(ctx, func(v *view) error {
		q, err = g.admitIn(ctx, v)
		return err
	})
	return q, err
}

func (g *reading) admitIn(ctx context.Context, v *view) (_ *router.Query, err error) {
	found := g.found
	if g.found = nil; found == nil || g.binding.view != v {
		if err := g.bindIn(v, g.read.declared); err != nil {
			return nil, err
		}
		if found, err = g.probe(false); err != nil {
			return nil, err
		}
	}
	if found.denied != "" {
		return nil, &doubt{reason: found.denied}
	}
	if st := g.call.statement; st != nil && found.portalText != st.upstreamText() {
		return nil, &doubt{reason: "the upstream holds another statement under its name"}
	}
	guess := g.binding
	if g.state.invalid != nil {
		return nil, g.state.invalid
	} else if guess.meaning != g.meaning(v) || !slices.Equal(guess.parameterOIDs(), found.described.Parameters) {
		if err := g.bindIn(v, found.described.Parameters); err != nil {
			return nil, err
		} else if !g.binding.sameNames(guess) {
			return nil, &doubt{reason: pathChanged, outdated: true}
		}
	}
	b := g.binding
	if !b.aboutProxy {
		if d, err := b.profile.Decide(g.provenSituation()); err != nil {
			return nil, err
		} else if !d.Either && d.Route == settings.RouteOLTP {
			return nil, &router.Decline{Reason: d.Reason, Kind: router.Situational}
		}
	}
	if obstacle := cmp.Or(g.obstacle(), g.settingObstacle(g.read, b), g.portalObstacle()); obstacle != "" {
		// It may lie in a view, policy or function that has just been replaced.
		return nil, &doubt{reason: obstacle, outdated: obstacle == b.obstacle && g.mustNotRelay(g.ours)}
	}
	if err := g.verify(ctx, found); err != nil {
		return nil, err
	}
	return g.query(ctx, found)
}

// query reads the parameters and the columns of a read that has passed its checks.
func (g *reading) query(ctx context.Context, found *findings) (*router.Query, error) {
	b := g.binding
	g.fields, g.columns, g.env = found.described.Fields, nil, g.session.env(b.view)
	for i, output := range b.tree.Outputs() {
		g.columns = append(g.columns, wire.Column{Name: g.decode(string(g.fields[i].Name)), Type: output.T})
	}
	asked, err := g.withAsked(found.settings)
	if err != nil {
		return nil, err
	}
	q := &router.Query{Tree: b.tree, Frame: &eval.Frame{Ctx: ctx, Env: g.env, Session: g.functionState(b.view, asked)}}
	if err := g.place(q); err != nil {
		return nil, err
	}
	q.Position.Strong, g.checkAsker = b.policiesReadTables(), g.askerCheck(found)
	err = g.speak(func() (err error) {
		q.Frame.Params, err = g.conn.Arguments(g.call.bind, b.tree.Params, g.env)
		return err
	})
	if err == nil && !g.call.formatsOwnRows {
		err = wire.Formats(g.call.bind.ResultFormatCodes).Check(g.columns)
	}
	if err != nil && !endsConnection(err) {
		return nil, &doubt{reason: bindReason(err), cause: err, lasting: true}
	}
	return q, err
}

// Answer leaves the read to be relayed, unless it is about the proxy itself.
func (g *reading) Answer(ctx context.Context) (pgtypes.Rows, error) {
	switch b := g.binding; {
	case b != nil && b.aboutProxy:
		q, err := g.Admit(ctx)
		if err != nil {
			return nil, err
		}
		return queryInMemory(q)
	case g.ours:
		return nil, router.Refuse("it was prepared as a read of history, and the upstream does not have its text")
	case b != nil && len(b.profile.Tables) > 0 && g.state.restricted():
		return nil, router.Refuse("yoda.as_of was set while the statement began")
	}
	return nil, nil
}

// Sample runs on the client's own connection, so that it has the client's role, settings and clock. An error there has
// failed the transaction, so the client must hear of it.
func (g *reading) Sample(_ context.Context, into *shadow.Answer) error {
	run := append(g.bindUpstream(g.read.text, g.read.declared, g.call.bind), &pgproto3.Execute{Portal: privateName})
	return g.link.Stream(func(values [][]byte) {
		texts := make([]string, len(values))
		for i, value := range values {
			if texts[i] = shadow.Null; value != nil {
				texts[i] = g.decode(string(value))
			}
		}
		into.Add(texts)
	}, append(run, closePrivate...)...)
}

func (g *reading) Explain(context.Context) (_, plan string, err error) {
	if g.binding != nil && g.binding.aboutProxy {
		return "", "", nil
	}
	parameters := g.read.declared
	if g.call.statement != nil && g.call.executes == nil {
		parameters = g.call.statement.standInParameters
	}
	reply, err := g.ask(append(g.bindUpstream("EXPLAIN "+g.read.text, parameters, g.call.bind), &pgproto3.Execute{Portal: privateName}))
	if err != nil {
		return "", "", err
	}
	for _, row := range reply.Results[0] {
		plan += g.decode(row[0]) + "\n"
	}
	return "", plan, nil
}
