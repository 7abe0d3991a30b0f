package bind

import (
	"fmt"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

var valuesClause = clause{name: "VALUES"}

var setOpKinds = map[pg.SetOperation]plan.SetOpKind{
	pg.SetOperation_SETOP_UNION: plan.Union, pg.SetOperation_SETOP_INTERSECT: plan.Intersect, pg.SetOperation_SETOP_EXCEPT: plan.Except,
}

// typedQuery binds a query whose outputs must have types: untyped literals among them become text.
func (b *binder) typedQuery(outer *scope, stmt *pg.SelectStmt) plan.Query {
	query := b.query(outer, stmt)
	for i, column := range query.Outputs() {
		if isUnknown(column) {
			b.typeOutput(query, i, pgtypes.Text)
		}
	}
	return query
}

// query binds a query, leaving untyped literals among its outputs for the caller to type.
func (b *binder) query(outer *scope, stmt *pg.SelectStmt) plan.Query {
	if stmt.IntoClause != nil {
		failAt(stmt.IntoClause.Rel.Location, codes.Syntax, "SELECT ... INTO is not allowed here")
	}
	s := &scope{parent: outer, level: &level{}}
	ctes := b.with(s, stmt.WithClause)
	var body plan.Query
	switch {
	case stmt.ValuesLists != nil:
		body = b.sorted(s, b.values(s, stmt.ValuesLists), stmt)
	case stmt.Larg != nil:
		body = b.sorted(s, b.setOp(s, stmt, b.query(s, stmt.Larg)), stmt)
	default:
		body = b.selection(s, stmt)
	}
	return under(ctes, body)
}

func under(ctes []*plan.CTE, body plan.Query) plan.Query {
	if len(ctes) == 0 {
		return body
	}
	return &plan.With{CTEs: ctes, Body: body}
}

// typeOutput gives an untyped output its type. Only a Select, possibly under a With, has such outputs.
func (b *binder) typeOutput(query plan.Query, at int, t pgtypes.Type) {
	if with, is := query.(*plan.With); is {
		query = with.Body
	}
	b.typeProjection(&query.(*plan.Select).Targets[at], t)
}

func (b *binder) typeProjection(target *plan.Projection, t pgtypes.Type) {
	if isUnknown(target.Expr) {
		target.Expr = b.coerce(target.Expr, t.Bare(), pgsig.Implicit)
	}
	target.Column.T = target.Expr.Type()
}

// castOutputs returns a query like the given one whose outputs have those types, modifiers aside.
func (b *binder) castOutputs(s *scope, query plan.Query, types []pgtypes.Type, construct string) plan.Query {
	exprs, changed := make([]plan.Expr, len(types)), false
	for i, column := range query.Outputs() {
		if isUnknown(column) {
			b.typeOutput(query, i, types[i])
		}
		exprs[i] = b.convert(column, types[i], construct)
		changed = changed || exprs[i] != plan.Expr(column)
	}
	if !changed {
		return query
	}
	wrapper := &plan.Select{From: &plan.Derived{Query: query}}
	for i, column := range query.Outputs() {
		wrapper.Targets = append(wrapper.Targets, b.project(s, exprs[i], column.Name))
	}
	return wrapper
}

func (b *binder) setOp(s *scope, stmt *pg.SelectStmt, left plan.Query) *plan.SetOp {
	op := &plan.SetOp{Kind: setOpKinds[stmt.Op], All: stmt.All}
	if stmt.LockingClause != nil {
		failAt(-1, codes.FeatureNotSupported, "FOR UPDATE is not allowed with UNION/INTERSECT/EXCEPT")
	}
	right := b.query(s, stmt.Rarg)
	leftColumns, rightColumns := left.Outputs(), right.Outputs()
	if len(leftColumns) != len(rightColumns) {
		failAt(-1, codes.Syntax, "each %s query must have the same number of columns", op.Kind)
	}
	types := make([]pgtypes.Type, len(leftColumns))
	for i, column := range leftColumns {
		pair := []plan.Expr{column, rightColumns[i]}
		types[i] = withCommonMod(b.commonType(pair, string(op.Kind)), pair)
		op.Columns = append(op.Columns, b.newColumn(s, column.Name, types[i]))
		b.inherit(op.Columns[i], false, pair...)
		if !op.All || op.Kind != plan.Union {
			b.requireOrder(op.Columns[i], "equality")
		}
	}
	op.Left, op.Right = b.castOutputs(s, left, types, string(op.Kind)), b.castOutputs(s, right, types, string(op.Kind))
	return op
}

func (b *binder) valueRows(s *scope, lists []*pg.Node, bindRow func(*scope, []*pg.Node) []plan.Expr) [][]plan.Expr {
	s = s.in(&valuesClause)
	rows := make([][]plan.Expr, len(lists))
	for i, list := range lists {
		nodes := list.GetList().Items
		if rows[i] = bindRow(s, nodes); len(rows[i]) != len(rows[0]) {
			failAt(parse.Location(nodes[0]), codes.Syntax, "VALUES lists must all be the same length")
		}
	}
	return rows
}

func (b *binder) values(s *scope, lists []*pg.Node) *plan.Values {
	values := &plan.Values{Rows: b.valueRows(s, lists, b.exprs)}
	column := make([]plan.Expr, len(values.Rows))
	for at := range values.Rows[0] {
		for i, row := range values.Rows {
			column[i] = row[at]
		}
		t := b.unify(column, "VALUES")
		for i, row := range values.Rows {
			row[at] = column[i]
		}
		values.Columns = append(values.Columns, b.newColumn(s, fmt.Sprintf("column%d", at+1), t))
		b.inherit(values.Columns[at], false, column...)
	}
	return values
}

// sorted applies ORDER BY and LIMIT to a VALUES list or a set operation.
func (b *binder) sorted(s *scope, query plan.Query, stmt *pg.SelectStmt) plan.Query {
	if stmt.SortClause == nil && stmt.LimitCount == nil && stmt.LimitOffset == nil {
		return query
	}
	wrapper := &plan.Select{From: &plan.Derived{Query: query}}
	s = s.seeing([]*item{columnsItem("", nil, wrapper.From)}).in(&clause{name: "ORDER BY"})
	for _, column := range query.Outputs() {
		wrapper.Targets = append(wrapper.Targets, b.project(s, column, column.Name))
	}
	b.orderBy(s, wrapper, stmt.SortClause)
	if _, isSetOp := query.(*plan.SetOp); isSetOp && len(wrapper.Extras) > 0 {
		failAt(b.locate(wrapper.Extras[0].Expr), codes.FeatureNotSupported, "invalid UNION/INTERSECT/EXCEPT ORDER BY clause")
	}
	b.limit(s, wrapper, stmt)
	return wrapper
}
