package bind

import (
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

const (
	maxGroupingSets = 4096
	maxCubeElements = 12
)

var groupClause = clause{name: "GROUP BY", sets: true}

// pendingGrouping is a GROUPING call whose arguments have yet to be matched with the keys.
type pendingGrouping struct {
	args   []plan.Expr
	column *plan.Column
}

// grouper builds the keys and sets of one GROUP BY.
type grouper struct {
	*binder
	scope *scope
	query *plan.Select
	group *plan.Group
	// hasSets is set if GROUP BY has ROLLUP or its kin.
	hasSets bool
}

func (b *binder) groupBy(s *scope, query *plan.Select, stmt *pg.SelectStmt) *plan.Group {
	g := &grouper{b, s.in(&groupClause), query, &plan.Group{}, slices.ContainsFunc(stmt.GroupClause, func(n *pg.Node) bool { return n.GetGroupingSet() != nil })}
	sets := [][]int{nil}
	for _, node := range stmt.GroupClause {
		var product [][]int
		terms := g.sets(node)
		for _, set := range sets {
			for _, term := range terms {
				product = append(product, slices.Compact(slices.Sorted(slices.Values(slices.Concat(set, term)))))
			}
		}
		if sets = product; len(sets) > maxGroupingSets {
			failAt(parse.Location(node), codes.StatementTooComplex, "too many grouping sets present (maximum %d)", maxGroupingSets)
		}
	}
	for _, set := range sets {
		if !stmt.GroupDistinct || !slices.ContainsFunc(g.group.Sets, func(other []int) bool { return slices.Equal(set, other) }) {
			g.group.Sets = append(g.group.Sets, set)
		}
	}
	if len(g.group.Sets) == 1 {
		g.group.Sets = nil
	}
	return g.group
}

// sets expands one term of GROUP BY into the grouping sets that it stands for.
func (g *grouper) sets(node *pg.Node) (sets [][]int) {
	term := node.GetGroupingSet()
	switch term.GetKind() {
	case pg.GroupingSetKind_GROUPING_SET_EMPTY:
		return [][]int{nil}
	case pg.GroupingSetKind_GROUPING_SET_SETS:
		for _, member := range term.Content {
			sets = append(sets, g.sets(member)...)
		}
	case pg.GroupingSetKind_GROUPING_SET_ROLLUP:
		sets = [][]int{nil}
		for _, member := range term.Content {
			sets = append(sets, slices.Concat(sets[len(sets)-1], g.keys(member)))
		}
		slices.Reverse(sets)
	case pg.GroupingSetKind_GROUPING_SET_CUBE:
		if len(term.Content) > maxCubeElements {
			failAt(term.Location, codes.TooManyColumns, "CUBE is limited to %d elements", maxCubeElements)
		}
		sets = [][]int{nil}
		for _, member := range term.Content {
			keys := g.keys(member)
			for _, set := range sets {
				sets = append(sets, slices.Concat(set, keys))
			}
		}
	default:
		return [][]int{g.keys(node)}
	}
	return sets
}

// keys binds an expression, or a bracketed list of them, and returns their positions among the keys.
func (g *grouper) keys(node *pg.Node) (positions []int) {
	if row := node.GetRowExpr(); row != nil && row.RowFormat == pg.CoercionForm_COERCE_IMPLICIT_CAST {
		for _, member := range row.Args {
			positions = append(positions, g.keys(member)...)
		}
		return positions
	}
	e, target := g.keyExpr(node)
	g.requireOrder(e, "equality")
	level := g.scope.level
	at := g.keyIndex(g.group, e)
	if g.hasSets && target != nil {
		// Postgres groups by columns of the select list, so two of them stay apart even if they say the same.
		repeats := at >= 0
		if at = slices.Index(level.keyTargets, target); at < 0 && repeats {
			g.group.RepeatsKeys = true
		}
	}
	if at < 0 {
		at, g.group.Keys = len(g.group.Keys), append(g.group.Keys, g.project(g.scope, e, g.outputName(node)))
		level.keyTargets = append(level.keyTargets, target)
	}
	return []int{at}
}

// keyExpr also returns the column of the select list that the key is, if there is one.
func (g *grouper) keyExpr(node *pg.Node) (plan.Expr, *plan.Column) {
	// Unlike in ORDER BY, an input column wins over an output of the same name.
	name := bareName(node)
	if name == "" || g.localColumn(g.scope, name, parse.Location(node)) == nil {
		if target := g.namedTarget(g.query, node, "GROUP BY"); target != nil {
			g.typeProjection(target, pgtypes.Text)
			g.refuseComputed(g.scope.level, target.Expr, parse.Location(node))
			return target.Expr, target.Column
		}
	}
	e := g.resolved(g.expr(g.scope, node))
	for _, target := range g.query.Targets {
		if g.hasSets && g.equal(target.Expr, e) {
			return e, target.Column
		}
	}
	return e, nil
}

func (b *binder) refuseComputed(l *level, key plan.Expr, location int32) {
	plan.Walk(key, func(e plan.Expr) bool {
		if slices.ContainsFunc(l.aggregates, func(a *plan.Aggregate) bool { return e == plan.Expr(a.Column) }) ||
			slices.ContainsFunc(l.groupings, func(g pendingGrouping) bool { return e == plan.Expr(g.column) }) {
			failAt(location, codes.Grouping, "aggregate functions are not allowed in GROUP BY")
		}
		if slices.ContainsFunc(l.windows, func(w *plan.Window) bool { return e == plan.Expr(w.Column) }) {
			failAt(location, codes.Windowing, "window functions are not allowed in GROUP BY")
		}
		return true
	})
}

func (b *binder) keyIndex(group *plan.Group, e plan.Expr) int {
	return slices.IndexFunc(group.Keys, func(key plan.Projection) bool { return b.equal(key.Expr, e) })
}

// soleKeyIndex is keyIndex for a use of a key. Of repeated keys, Postgres reads whichever its plan has first.
func (b *binder) soleKeyIndex(group *plan.Group, e plan.Expr) int {
	at := b.keyIndex(group, e)
	if at >= 0 && group.RepeatsKeys && b.keyIndex(&plan.Group{Keys: group.Keys[at+1:]}, e) >= 0 {
		unsupported(b.locate(e), "using an expression that grouping sets have under two names")
	}
	return at
}

// aggregateSelect attaches the group to the query, and makes the later stages read the group's columns.
func (b *binder) aggregateSelect(s *scope, query *plan.Select, group *plan.Group) {
	// Set-returning functions among the keys run before the grouping.
	for len(query.Expand) > 0 && slices.ContainsFunc(query.Expand, func(scan *plan.FuncScan) bool { return keysRead(group, scan) }) {
		query.From, query.Expand = crossJoin(query.From, query.Expand[0]), query.Expand[1:]
	}
	for _, pending := range s.level.groupings {
		grouping := &plan.Grouping{Column: pending.column}
		for _, arg := range pending.args {
			at := b.soleKeyIndex(group, arg)
			if at < 0 {
				failAt(b.locate(arg), codes.Grouping, "arguments to GROUPING must be grouping expressions of the associated query level")
			}
			grouping.Keys = append(grouping.Keys, at)
		}
		group.Groupings = append(group.Groupings, grouping)
	}
	var ungrouped []*plan.Column
	if query.From != nil {
		ungrouped = query.From.Provides()
	}
	toGroup := func(e plan.Expr) plan.Expr {
		if _, constant := e.(*plan.Const); constant && group.Sets == nil {
			return nil
		}
		if at := b.soleKeyIndex(group, e); at >= 0 {
			return group.Keys[at].Column
		}
		if column, is := e.(*plan.Column); is && slices.Contains(ungrouped, column) {
			return b.dependentKey(s, group, column)
		}
		return nil
	}
	if group.RepeatsKeys {
		if b.Env.Across(18) {
			fail(b.Env.Unproven("grouping by two columns that have one expression"))
		}
		for i, target := range query.Targets {
			if at := slices.Index(s.level.keyTargets, target.Column); at >= 0 {
				query.Targets[i].Expr = group.Keys[at].Column
			}
		}
	}
	for _, arg := range s.level.direct {
		if eval.Evaluable(arg) { // A subquery would be changed in place.
			rewrite(arg, toGroup)
		}
	}
	later := &plan.Select{Where: group.Having, Windows: query.Windows, Expand: query.Expand, Targets: query.Targets, Extras: query.Extras}
	b.checkInlinedKeys(group, later)
	plan.EachSlot(later, func(slot *plan.Expr) { *slot = rewrite(*slot, toGroup) })
	group.Having, query.Group = later.Where, group
}

func keysRead(group *plan.Group, scan *plan.FuncScan) bool {
	return readsAny(&plan.Derived{Query: &plan.Select{Targets: group.Keys}}, scan.Provides())
}

// dependentKey accepts an ungrouped column whose table's primary key is grouped, by adding it as a key.
func (b *binder) dependentKey(s *scope, group *plan.Group, column *plan.Column) *plan.Column {
	at := slices.IndexFunc(s.level.all, func(it *item) bool { return it.source != nil && slices.Contains(it.source.Provides(), column) })
	name := column.Name
	if at >= 0 {
		owner := s.level.all[at]
		name = owner.name + "." + name
		if scan, is := owner.source.(*plan.Scan); is && b.primaryKeyIsGrouped(group, scan) {
			for i := range group.Sets {
				group.Sets[i] = append(group.Sets[i], len(group.Keys))
			}
			group.Keys = append(group.Keys, b.project(s, column, column.Name))
			return group.Keys[len(group.Keys)-1].Column
		}
	}
	failAt(b.locate(column), codes.Grouping, `column "%s" must appear in the GROUP BY clause or be used in an aggregate function`, name)
	return nil
}

func (b *binder) primaryKeyIsGrouped(group *plan.Group, scan *plan.Scan) bool {
	key := scan.Relation.PrimaryKey()
	if key == nil || key.Deferrable || scan.Period != nil && scan.Period.Kind != plan.AsOf {
		return false
	}
	for _, num := range key.Columns {
		at := b.keyIndex(group, scan.Columns[scan.Relation.IndexOfNum(num)])
		if at < 0 || slices.ContainsFunc(group.Sets, func(set []int) bool { return !slices.Contains(set, at) }) {
			return false
		}
	}
	return true
}

// rewrite replaces the outermost parts of e for which replacement returns something. Inside subqueries,
// which it changes in place, only columns are offered.
func rewrite(e plan.Expr, replacement func(plan.Expr) plan.Expr) plan.Expr {
	if replaced := replacement(e); replaced != nil {
		return replaced
	}
	if subquery, is := e.(*plan.Subquery); is {
		columnsOnly := func(e plan.Expr) plan.Expr {
			if _, is := e.(*plan.Column); is {
				return replacement(e)
			}
			return nil
		}
		plan.EachSlot(subquery.Query, func(slot *plan.Expr) { *slot = rewrite(*slot, columnsOnly) })
	}
	return plan.Map(e, func(operand plan.Expr) plan.Expr { return rewrite(operand, replacement) })
}
