package relay

import (
	"cmp"
	"context"
	"fmt"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/engine/duck"
	"github.com/yoda-proxy/yoda/internal/engine/duck/duckquery"
	"github.com/yoda-proxy/yoda/internal/engine/postgres"
	"github.com/yoda-proxy/yoda/internal/engine/postgres/traits"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/pg/settings"
	"github.com/yoda-proxy/yoda/internal/sql/bind"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
	"github.com/yoda-proxy/yoda/router/policy"
)

// Assessor judges queries by their text, for a mirror that does not exist yet.
type Assessor struct {
	view     *view
	mirrored func(table pgtypes.OID) bool
}

// NewAssessor takes the tables, as the topmost of their partitions, that the mirror would have.
func NewAssessor(ctx context.Context, source *postgres.Source, survey *postgres.Survey, mirrored func(pgtypes.OID) bool) (*Assessor, error) {
	rules, err := traits.Learn(ctx, source)
	if err != nil {
		return nil, err
	}
	v := &view{survey: survey, catalog: (&Relay{system: catalog.Empty()}).catalogOf(survey), rules: rules}
	rules.Complete(v.catalog, survey)
	return &Assessor{view: v, mirrored: mirrored}, nil
}

// Obstacle says why the mirror could not answer a role's statement, or is empty. Its constants may have become parameters.
func (a *Assessor) Obstacle(ctx context.Context, sql, role string, path []string) string {
	parsed, err := parse.One(sql)
	if err != nil {
		return bindReason(err)
	}
	v, r := a.view, &read{command: &command{syntax: syntaxOf(parsed, nil, sql)}}
	if parsed.Node.GetSelectStmt() == nil || r.uses.writes {
		return "it is not a read"
	} else if reason := r.whyUpstreamOnly(v); reason != "" {
		return reason
	}
	env := settings.New(role).Current().Env
	v.rules.Apply(&env)
	tree, err := bind.Context{Catalog: v.catalog, SearchPath: path, Role: role, Env: &env, Sought: &bind.Sought{}}.Statement(parsed, nil)
	if err != nil {
		return bindReason(err)
	}
	b := &binding{view: v, tree: tree, profile: policy.Analyze(tree)}
	for _, table := range b.profile.Tables {
		if !a.mirrored(v.survey.Root(v.survey.Relations[table.OID]).OID) {
			return fmt.Sprintf(`table "%s" would not be mirrored`, table.Name)
		}
	}
	decision, _ := b.profile.Decide(policy.Situation{Route: settings.RouteAuto, Rows: func(*catalog.Relation) (int64, bool) { return 1, true }})
	if !decision.Either || len(b.profile.Tables) == 0 {
		return decision.Reason
	}
	return cmp.Or(b.upstreamFunction(), b.partialRead(), v.rules.Obstacle(tree), a.whyUnprintable(ctx, tree, &env, role))
}

func (a *Assessor) whyUnprintable(ctx context.Context, tree *plan.Statement, env *pgtypes.Env, role string) string {
	session := &functionState{view: a.view, user: role}
	frame := &eval.Frame{Ctx: ctx, Env: env, Session: session, Params: make([]pgtypes.Value, len(tree.Params))}
	err := duckquery.Check(frame, tree.Query, func(scan *plan.Scan) (duck.Layout, error) {
		layout := duck.Layout{Relation: "t"}
		for _, column := range scan.Provides() {
			layout.Columns = append(layout.Columns, duck.Column{Name: "c", Rep: duck.RepOf(column.T)})
		}
		return layout, nil
	})
	if pgerr.Is(err, codes.FeatureNotSupported) {
		return err.Error()
	}
	return ""
}
