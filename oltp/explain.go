package oltp

import (
	"context"
	"slices"

	"github.com/yoda-proxy/yoda/internal/engine/sqlite/litequery"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// maxKnownPlans and maxKnownSQL bound Store.plans.
const maxKnownPlans, maxKnownSQL = 256, 8 << 10

// knownPlan is SQLite's plan of a query, for as long as its tables are defined as they were.
type knownPlan struct {
	tables []*catalog.Relation
	steps  string
}

// Steps is the plan of a query. It outlasts changes of other tables, after each of which SQLite would load its whole schema to tell it again.
func (s *Session) Steps(ctx context.Context, st *Statement) (string, error) {
	program, err := st.query()
	if err != nil {
		return "", err
	}
	var tables []*catalog.Relation
	for _, scan := range st.plan.Scans {
		tables = append(tables, scan.Relation)
	}
	if known, found := s.store.plans.Get(program.SQL()); found && slices.Equal(known.tables, tables) {
		return known.steps, nil
	}
	sql, steps, err := s.Explain(ctx, st)
	if err == nil && len(sql) <= maxKnownSQL {
		s.store.plans.Add(sql, knownPlan{tables, steps})
	}
	return steps, err
}

// Explain returns the SQL that SQLite would run for a query, and its plan. For a write, that is the query
// which finds the rows.
func (s *Session) Explain(ctx context.Context, st *Statement) (sql, steps string, err error) {
	query := st.plan.Query
	if st.plan.Write != nil {
		query = st.plan.Write.Common().Input
		if _, isList := query.(*plan.Values); isList {
			return "", "rows listed in the statement", nil
		}
	}
	program, err := litequery.Compile(query, nil)
	if err != nil {
		return "", "", err
	}
	s.use()
	defer s.leave()
	if s.tx != nil {
		steps, err = s.tx.conn.runner.Explain(ctx, program)
		return program.SQL(), steps, err
	}
	view, err := s.view(ctx, st)
	if err != nil {
		return "", "", err
	}
	defer view.release()
	steps, err = view.conn.runner.Explain(ctx, program)
	return program.SQL(), steps, err
}
