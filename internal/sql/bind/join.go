package bind

import (
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

var joinKinds = map[pg.JoinType]plan.JoinKind{
	pg.JoinType_JOIN_INNER: plan.InnerJoin, pg.JoinType_JOIN_LEFT: plan.LeftJoin,
	pg.JoinType_JOIN_RIGHT: plan.RightJoin, pg.JoinType_JOIN_FULL: plan.FullJoin,
}

// join binds a JOIN. The last item that it returns is the join's own.
func (b *binder) join(s *scope, node *pg.JoinExpr) (plan.Source, []*item) {
	join := &plan.Join{Kind: joinKinds[node.Jointype]}
	var leftItems, rightItems []*item
	join.Left, leftItems = b.fromItem(s, node.Larg)
	join.Right, rightItems = b.fromItem(s.seeing(slices.Concat(s.items, leftItems)), node.Rarg)
	left, right := leftItems[len(leftItems)-1], rightItems[len(rightItems)-1]
	left.slot, right.slot = &join.Left, &join.Right
	inner := combineItems(leftItems, rightItems)
	keepsRight := join.Kind == plan.RightJoin || join.Kind == plan.FullJoin
	if keepsRight && readsAny(join.Right, join.Left.Provides()) {
		failAt(-1, codes.InvalidColumnReference, "invalid reference to FROM-clause entry: the combining JOIN type must be INNER or LEFT for a LATERAL reference")
	}

	joined := &item{source: join}
	using := parse.Names(node.UsingClause)
	if node.IsNatural {
		using = commonNames(left, right)
	}
	if node.Quals != nil {
		join.On = b.condition(b.expr(s.seeing(inner).in(&joinClause), node.Quals), "JOIN/ON")
	}
	b.mergeColumns(join, joined, left, right, using)

	markNullable(leftItems, keepsRight)
	markNullable(rightItems, join.Kind == plan.LeftJoin || join.Kind == plan.FullJoin)
	for _, it := range inner {
		it.qualifiedOnly = true
		if it.history != nil {
			joined.parts = append(joined.parts, it)
		}
	}
	if node.Alias != nil {
		joined.rename(node.Alias)
		return join, []*item{joined}
	}
	if alias := node.JoinUsingAlias; alias != nil {
		inner = combineItems(inner, []*item{{name: alias.Aliasname, columns: joined.columns[:len(using)], qualifiedOnly: true}})
	}
	return join, append(inner, joined)
}

func markNullable(items []*item, nullable bool) {
	for _, it := range items {
		it.nullable = it.nullable || nullable
	}
}

func readsAny(source plan.Source, columns []*plan.Column) (reads bool) {
	plan.WalkQuery(&plan.Select{From: source}, func(e plan.Expr) bool {
		column, is := e.(*plan.Column)
		reads = reads || is && slices.Contains(columns, column)
		return !reads
	})
	return reads
}

func commonNames(left, right *item) (names []string) {
	for _, column := range left.columns {
		if slices.ContainsFunc(right.columns, func(other namedExpr) bool { return other.isCalled(column.name) }) {
			names = append(names, column.name)
		}
	}
	return names
}

// mergeColumns lays out a join's columns, those of USING first, and makes USING's condition.
func (b *binder) mergeColumns(join *plan.Join, joined, left, right *item, using []string) {
	leftRest, rightRest := slices.Clone(left.columns), slices.Clone(right.columns)
	var conditions []plan.Expr
	for i, name := range using {
		if slices.Contains(using[:i], name) {
			failAt(-1, codes.DuplicateColumn, `column name "%s" appears more than once in USING clause`, name)
		}
		leftColumn := takeColumn(&leftRest, name, "left")
		sides := []plan.Expr{b.use(leftColumn, -1), b.use(takeColumn(&rightRest, name, "right"), -1)}
		conditions = append(conditions, b.operator("=", sides[0], sides[1], -1))
		t := b.unify(sides, "JOIN/USING")
		merged := sides[0]
		switch join.Kind {
		case plan.RightJoin:
			merged = sides[1]
		case plan.FullJoin:
			merged = &plan.Coalesce{Args: sides, T: t}
		}
		joined.columns = append(joined.columns, namedExpr{name: name, expr: merged, anyCase: leftColumn.anyCase})
	}
	if len(conditions) > 0 {
		join.On = conjoin(false, conditions...)
	}
	joined.columns = slices.Concat(joined.columns, leftRest, rightRest)
}

func takeColumn(columns *[]namedExpr, name, side string) namedExpr {
	matches := func(column namedExpr) bool { return column.isCalled(name) }
	at := slices.IndexFunc(*columns, matches)
	if at < 0 {
		failAt(-1, codes.UndefinedColumn, `column "%s" specified in USING clause does not exist in %s table`, name, side)
	}
	column := (*columns)[at]
	if *columns = slices.Delete(*columns, at, at+1); slices.ContainsFunc(*columns, matches) {
		failAt(-1, codes.AmbiguousColumn, `common column name "%s" appears more than once in %s table`, name, side)
	}
	return column
}
