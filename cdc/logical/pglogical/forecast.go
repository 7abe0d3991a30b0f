package pglogical

import (
	"fmt"
	"maps"

	"github.com/yoda-proxy/yoda/internal/engine/postgres"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// Forecast is the plan that a table will have, and the SQL that would mend what is in its way.
type Forecast struct {
	*Plan
	// Leaves hold its rows.
	Leaves []*postgres.Relation
	Mend   []string
}

// Forecasts plans the selected tables as if capture had started. It is empty if a DBA's publication is missing.
func Forecasts(options Options, survey *postgres.Survey, role string) (all []Forecast) {
	p := NewPublisher(options)
	if p.isOurs() {
		publication := &postgres.Publication{Name: p.name(), Whole: true, Generated: survey.Version >= generatedSince, Tables: map[pgtypes.OID]postgres.Membership{}}
		for oid, table := range survey.Relations {
			if table.Owned {
				publication.Tables[oid] = postgres.Membership{OID: oid}
			}
		}
		started := *survey
		started.Publications = maps.Clone(survey.Publications)
		started.Publications[p.name()], survey = publication, &started
	}
	for _, plan := range p.Plans(survey) {
		all = append(all, Forecast{plan, plan.leaves, p.mend(plan, pgtypes.QuoteIdent(role))})
	}
	return all
}

func (p *Publisher) mend(plan *Plan, role string) (sql []string) {
	table := plan.table
	if plan.Reason == "" {
		return nil
	}
	if !table.Readable {
		sql = append(sql, fmt.Sprintf("GRANT USAGE ON SCHEMA %s TO %s;", pgtypes.QuoteIdent(table.Schema), role), fmt.Sprintf("GRANT SELECT ON %s TO %s;", table, role))
	}
	if table.Restricted {
		sql = append(sql, fmt.Sprintf("ALTER ROLE %s BYPASSRLS;", role))
	}
	publishable := plan.copyKind() == "" && plan.checkLeaves(plan.survey.Publications[p.name()]) == ""
	switch _, published, _ := plan.routeOf(table, plan.survey.Publications[p.name()]); {
	case published || !publishable:
	case p.isOurs():
		sql = append(sql, fmt.Sprintf("GRANT %s TO %s;", pgtypes.QuoteIdent(table.Owner), role))
	default:
		sql = append(sql, fmt.Sprintf("ALTER PUBLICATION %s ADD TABLE %s;", pgtypes.QuoteIdent(p.name()), table))
	}
	return sql
}
