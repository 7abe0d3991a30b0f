package bind

import (
	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

func (b *binder) innerQuery(s *scope, link *pg.SubLink) plan.Query {
	if s.clause.noSubquery != "" {
		failAt(link.Location, codes.FeatureNotSupported, "cannot use subquery in %s", s.clause.noSubquery)
	}
	firstID := b.lastID + 1
	query := b.typedQuery(s, link.Subselect.GetSelectStmt())
	if b.firstIDs == nil {
		b.firstIDs = map[plan.Query]int{}
	}
	b.firstIDs[query] = firstID
	return query
}

func (b *binder) subLink(s *scope, link *pg.SubLink) plan.Expr {
	e := &plan.Subquery{Query: b.innerQuery(s, link), T: pgtypes.Bool}
	outputs := e.Query.Outputs()
	switch link.SubLinkType {
	case pg.SubLinkType_EXISTS_SUBLINK:
		e.Kind = plan.ExistsSubquery
	case pg.SubLinkType_EXPR_SUBLINK, pg.SubLinkType_ARRAY_SUBLINK:
		if len(outputs) != 1 {
			failAt(link.Location, codes.Syntax, "subquery must return only one column")
		}
		b.subqueryNames[link] = outputs[0].Name
		if e.Kind, e.T = plan.ScalarSubquery, outputs[0].T; link.SubLinkType == pg.SubLinkType_ARRAY_SUBLINK {
			e.Kind, e.T = plan.ArraySubquery, arrayTypeFor(e.T, link.Location)
		}
	default:
		if e.Kind = plan.AnySubquery; link.SubLinkType == pg.SubLinkType_ALL_SUBLINK {
			e.Kind = plan.AllSubquery
		}
		e.Test = b.subqueryTest(s, link, outputs)
	}
	return b.at(link.Location, e)
}

func (b *binder) subqueryTest(s *scope, link *pg.SubLink, outputs []*plan.Column) plan.Expr {
	var left []plan.Expr
	if row := link.Testexpr.GetRowExpr(); row != nil {
		left = b.exprs(s, row.Args)
	} else {
		left = []plan.Expr{b.expr(s, link.Testexpr)}
	}
	checkWidth(len(outputs), len(left), link.Location)
	name, right := operatorName{symbol: "="}, make([]plan.Expr, len(outputs))
	if link.OperName != nil {
		name = b.operatorNamed(link.OperName, link.Location)
	}
	for i, column := range outputs {
		right[i] = column
	}
	return b.compareRows(name, left, right, link.Location)
}

func checkWidth(got, want int, location int32) {
	switch {
	case got > want:
		failAt(location, codes.Syntax, "subquery has too many columns")
	case got < want:
		failAt(location, codes.Syntax, "subquery has too few columns")
	}
}

// rowSubquery binds a subquery that yields one row of several columns, as a scalar subquery for each column.
func (b *binder) rowSubquery(s *scope, link *pg.SubLink, width int) []plan.Expr {
	fields := make([]plan.Expr, width)
	for i := range fields {
		query := b.innerQuery(s, link)
		checkWidth(len(query.Outputs()), width, link.Location)
		column := query.Outputs()[i]
		one := &plan.Select{From: &plan.Derived{Query: query}, Targets: []plan.Projection{b.project(&scope{}, column, column.Name)}}
		fields[i] = &plan.Subquery{Kind: plan.ScalarSubquery, Query: one, T: column.T}
		if width > 1 && plan.IsVolatile(fields[i]) {
			unsupported(link.Location, "a volatile function in a subquery that yields a row")
		}
	}
	return fields
}
