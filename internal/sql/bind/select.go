package bind

import (
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

const maxTargets = 1664

var (
	targetClause = clause{name: "SELECT", aggregates: true, windows: true, sets: true}
	whereClause  = clause{name: "WHERE"}
	havingClause = clause{name: "HAVING", aggregates: true}
)

// selection binds a plain SELECT, its clauses in Postgres's order, which decides the types of parameters.
func (b *binder) selection(s *scope, stmt *pg.SelectStmt) *plan.Select {
	stmt = b.withRowsInFrom(stmt)
	query := &plan.Select{From: b.from(s, stmt.FromClause)}
	s.level.grouped = stmt.GroupClause != nil
	b.defineWindows(s.level, stmt.WindowClause)
	targets := s.in(&targetClause)
	query.Targets = b.targets(targets, stmt.TargetList)
	query.Where = b.optionalCondition(s.in(&whereClause), stmt.WhereClause)
	having := b.optionalCondition(s.in(&havingClause), stmt.HavingClause)
	b.orderBy(targets, query, stmt.SortClause)
	group := b.groupBy(s, query, stmt)
	b.distinct(targets, query, stmt.DistinctClause)
	b.limit(s, query, stmt)

	query.Windows, query.Expand = s.level.windows, s.level.expand
	checkPadding(query)
	if stmt.GroupClause != nil || having != nil || len(s.level.aggregates)+len(s.level.groupings) > 0 {
		group.Having, group.Aggregates = having, s.level.aggregates
		b.aggregateSelect(s, query, group)
	} else if query.DistinctOn == nil {
		b.breakTiesByCommit(s, query)
	}
	if stmt.LockingClause != nil {
		b.lockRows(s, query, stmt.LockingClause)
	}
	return query
}

func (b *binder) optionalCondition(s *scope, node *pg.Node) plan.Expr {
	if node == nil {
		return nil
	}
	return b.condition(b.expr(s, node), s.clause.name)
}

func (b *binder) targets(s *scope, nodes []*pg.Node) (targets []plan.Projection) {
	for _, node := range nodes {
		target := node.GetResTarget()
		if target.Indirection != nil {
			targets = append(targets, b.project(s, b.elementAssignment(s, target), anonymousColumn))
			continue
		}
		columns, expanded := b.expandStar(s, target.Val)
		if !expanded {
			e, name := b.expr(s, target.Val), target.Name
			if name == "" {
				name = b.outputName(target.Val)
			}
			columns = []namedExpr{{name: name, expr: e}}
		}
		for _, column := range columns {
			targets = append(targets, b.project(s, column.expr, column.name))
		}
	}
	if len(targets) > maxTargets {
		failAt(-1, codes.TooManyColumns, "target lists can have at most %d entries", maxTargets)
	}
	return targets
}

// namedTarget finds the target that an ORDER BY, GROUP BY or DISTINCT ON term names or numbers, or returns nil.
func (b *binder) namedTarget(query *plan.Select, node *pg.Node, construct string) (found *plan.Projection) {
	if constant := node.GetAConst(); constant != nil {
		position := int(constant.GetIval().GetIval())
		switch {
		case constant.GetIval() == nil:
			failAt(constant.Location, codes.Syntax, "non-integer constant in %s", construct)
		case position < 1 || position > len(query.Targets):
			failAt(constant.Location, codes.InvalidColumnReference, "%s position %d is not in select list", construct, position)
		}
		return &query.Targets[position-1]
	}
	name := bareName(node)
	for i, target := range query.Targets {
		switch {
		case name == "" || target.Column.Name != name:
		case found == nil:
			found = &query.Targets[i]
		case !b.equal(found.Expr, target.Expr):
			failAt(parse.Location(node), codes.AmbiguousColumn, `%s "%s" is ambiguous`, construct, name)
		}
	}
	return found
}

// bareName returns the identifier that node consists of, if it does.
func bareName(node *pg.Node) string {
	if fields := node.GetColumnRef().GetFields(); len(fields) == 1 {
		return fields[0].GetString_().GetSval()
	}
	return ""
}

// sortTarget returns the projection for an ORDER BY or DISTINCT ON term, adding an extra one if need be.
func (b *binder) sortTarget(s *scope, query *plan.Select, node *pg.Node, construct string) plan.Projection {
	if target := b.namedTarget(query, node, construct); target != nil {
		b.typeProjection(target, pgtypes.Text)
		return *target
	}
	e := b.resolved(b.expr(s, node))
	for _, projection := range slices.Concat(query.Targets, query.Extras) {
		if b.equal(projection.Expr, e) {
			return projection
		}
	}
	query.Extras = append(query.Extras, b.project(s, e, b.outputName(node)))
	return query.Extras[len(query.Extras)-1]
}

func (b *binder) orderBy(s *scope, query *plan.Select, nodes []*pg.Node) {
	for _, node := range nodes {
		term := node.GetSortBy()
		target := b.sortTarget(s, query, term.Node, "ORDER BY")
		key := b.sortKey(target.Expr, term)
		t, bytewise := key.Expr.Type(), plan.Bytewise(key.Expr)
		key.Expr = target.Column
		if _, isCollated := t.Uncollated(); isCollated {
			key.Expr = &plan.Cast{Arg: target.Column, T: t}
		} else if bytewise && !plan.Bytewise(target.Column) {
			key.Expr = &plan.Collate{Arg: target.Column, Name: "C"}
		}
		query.OrderBy = append(query.OrderBy, key)
	}
}

// sortKeys binds the ORDER BY of an aggregate or a window, whose terms are plain expressions.
func (b *binder) sortKeys(s *scope, nodes []*pg.Node) (keys []plan.SortKey) {
	for _, node := range nodes {
		keys = append(keys, b.sortKey(b.resolved(b.expr(s, node.GetSortBy().Node)), node.GetSortBy()))
	}
	return keys
}

func (b *binder) sortKey(e plan.Expr, term *pg.SortBy) plan.SortKey {
	b.requireOrder(e, "ordering")
	key := plan.SortKey{Expr: b.ordered(e), Descending: term.SortbyDir == pg.SortByDir_SORTBY_DESC}
	if term.SortbyDir == pg.SortByDir_SORTBY_USING {
		_, symbol := b.splitName(term.UseOp, term.Location)
		if symbol != "<" && symbol != ">" || e.Type().IsContrib() {
			unsupported(term.Location, "ORDER BY USING %s", symbol)
		}
		key.Descending = symbol == ">"
	}
	key.NullsFirst = term.SortbyNulls == pg.SortByNulls_SORTBY_NULLS_FIRST ||
		key.Descending && term.SortbyNulls != pg.SortByNulls_SORTBY_NULLS_LAST
	return key
}

func (b *binder) requireOrder(e plan.Expr, kind string) {
	t := e.Type()
	if opaque := opaqueIn(t); opaque != "" {
		unsupported(b.locate(e), "comparing values of %s", opaque)
	}
	if !pgtypes.Ordered(t) {
		failAt(b.locate(e), codes.UndefinedFunction, "could not identify an %s operator for type %s", kind, t)
	}
}

// breakTiesByCommit puts versions that began in the same second, or transaction, in commit order.
func (b *binder) breakTiesByCommit(s *scope, query *plan.Select) {
	if query.WithTies {
		return
	}
	for _, key := range query.OrderBy {
		for _, projection := range slices.Concat(query.Targets, query.Extras) {
			if seq := b.commitOrder(projection.Expr); seq != nil && key.Expr == plan.Expr(projection.Column) {
				extra := b.project(s, seq, seq.Name)
				query.Extras = append(query.Extras, extra)
				query.OrderBy = append(query.OrderBy, plan.SortKey{Expr: extra.Column, Descending: key.Descending, NullsFirst: key.NullsFirst})
			}
		}
	}
}

func (b *binder) distinct(s *scope, query *plan.Select, nodes []*pg.Node) {
	switch {
	case nodes == nil:
		return
	case nodes[0].GetNode() == nil:
		if len(query.Extras) > 0 {
			failAt(b.locate(query.Extras[0].Expr), codes.InvalidColumnReference, "for SELECT DISTINCT, ORDER BY expressions must appear in select list")
		}
		for i := range query.Targets {
			b.typeProjection(&query.Targets[i], pgtypes.Text)
			b.requireOrder(query.Targets[i].Expr, "equality")
		}
		query.DistinctOn = query.Outputs()
		return
	}
	for _, node := range nodes {
		target := b.sortTarget(s, query, node, "DISTINCT ON")
		b.requireOrder(target.Expr, "equality")
		if !slices.Contains(query.DistinctOn, target.Column) {
			query.DistinctOn = append(query.DistinctOn, target.Column)
		}
	}
	unsorted := slices.Clone(query.DistinctOn)
	for _, key := range query.OrderBy {
		column := plan.Uncollated(key.Expr)
		if len(unsorted) > 0 && !slices.Contains(query.DistinctOn, column.(*plan.Column)) {
			failAt(parse.Location(nodes[0]), codes.InvalidColumnReference, "SELECT DISTINCT ON expressions must match initial ORDER BY expressions")
		}
		unsorted = slices.DeleteFunc(unsorted, func(other *plan.Column) bool { return other == column })
	}
	if len(query.OrderBy) > 0 {
		// Postgres sorts by these too, which shows in the result's order.
		for _, column := range unsorted {
			query.OrderBy = append(query.OrderBy, plan.SortKey{Expr: b.ordered(column)})
		}
	}
}

func (b *binder) limit(s *scope, query *plan.Select, stmt *pg.SelectStmt) {
	query.Offset = b.rowCount(s, stmt.LimitOffset, "OFFSET")
	query.Limit = b.rowCount(s, stmt.LimitCount, "LIMIT")
	query.WithTies = stmt.LimitOption == pg.LimitOption_LIMIT_OPTION_WITH_TIES
	if query.WithTies && stmt.LimitCount.GetAConst().GetIsnull() {
		fail(pgerr.New(codes.InvalidRowCountInLimitClause, "row count cannot be null in FETCH FIRST ... WITH TIES clause"))
	}
}

func (b *binder) rowCount(s *scope, node *pg.Node, construct string) plan.Expr {
	if node == nil {
		return nil
	}
	return b.invariant(s, node, pgtypes.Int8, construct)
}

// invariant binds the argument of a construct that must not read this level's columns.
func (b *binder) invariant(s *scope, node *pg.Node, t pgtypes.Type, construct string) plan.Expr {
	e := b.argumentOf(b.expr(s.in(&clause{name: construct}), node), t, construct)
	if b.readsLevel(s.level, e) {
		failAt(parse.Location(node), codes.InvalidColumnReference, "argument of %s must not contain variables", construct)
	}
	return e
}
