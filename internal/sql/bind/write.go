package bind

import (
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

var (
	setClause       = clause{name: "UPDATE"}
	returningClause = clause{name: "RETURNING"}
)

func (b *binder) write(outer *scope, node *pg.Node) plan.Write {
	s := &scope{parent: outer, level: &level{}}
	switch n := node.GetNode().(type) {
	case *pg.Node_InsertStmt:
		return b.insert(s, n.InsertStmt)
	case *pg.Node_UpdateStmt:
		return b.update(s, n.UpdateStmt)
	case *pg.Node_DeleteStmt:
		return b.delete(s, n.DeleteStmt)
	case *pg.Node_MergeStmt:
		return b.merge(s, n.MergeStmt)
	}
	unsupported(-1, "this kind of statement here")
	return nil
}

// rowFinder builds the query that finds the rows of an UPDATE, DELETE or MERGE.
type rowFinder struct {
	*binder
	scope *scope
	query *plan.Select
	// source yields row, which matches the table's columns.
	source plan.Source
	row    []*plan.Column
	target plan.Target
	to     destination
	// shown are the conditions of the view that is written through.
	shown []plan.Expr
}

func (b *binder) findRows(s *scope, to destination) *rowFinder {
	if to.table.Kind == catalog.View {
		return b.findViewRows(s, to)
	}
	if to.withHeirs {
		return b.findFamilyRows(s, to)
	}
	_, scan := b.scanItem(s, to.table, to.name.Alias)
	it, shown := b.targetItem(s, to, to.name.Alias, scan.Columns)
	it.source = scan
	b.secureTarget(scan, to)
	scan.RowID = b.newColumn(s, "rowid", pgtypes.Int8)
	s.items, s.level.all = []*item{it}, []*item{it}
	f := &rowFinder{binder: b, scope: s, query: &plan.Select{From: scan}, source: scan, row: scan.Columns, to: to, shown: shown}
	f.target.RowID = f.output(scan.RowID)
	for _, column := range scan.Columns {
		f.target.Old = append(f.target.Old, f.output(column))
	}
	return f
}

// output makes the query yield e, and returns the column that holds it.
func (f *rowFinder) output(e plan.Expr) *plan.Column {
	if at := slices.IndexFunc(f.query.Targets, func(target plan.Projection) bool { return target.Expr == e }); at >= 0 {
		return f.query.Targets[at].Column
	}
	f.query.Targets = append(f.query.Targets, f.project(f.scope, e, anonymousColumn))
	return f.query.Targets[len(f.query.Targets)-1].Column
}

// overOutputs restates an expression over the query's FROM as one over its outputs.
func (f *rowFinder) overOutputs(e plan.Expr) plan.Expr {
	if e == nil {
		return nil
	}
	inputs := f.query.From.Provides()
	return rewrite(e, func(e plan.Expr) plan.Expr {
		if column, is := e.(*plan.Column); is && slices.Contains(inputs, column) {
			return f.output(column)
		}
		return nil
	})
}

func (f *rowFinder) filter(others []*pg.Node, where *pg.Node) {
	if where.GetCurrentOfExpr() != nil {
		unsupported(-1, "WHERE CURRENT OF")
	}
	joined := f.from(f.scope, others)
	plan.WalkQuery(&plan.Select{From: joined}, func(e plan.Expr) bool {
		if column, is := e.(*plan.Column); is && slices.Contains(f.row, column) {
			failAt(f.locate(e), codes.InvalidColumnReference, `invalid reference to FROM-clause entry for table "%s"`, f.scope.items[0].name)
		}
		return true
	})
	f.query.From = crossJoin(f.source, joined)
	if f.query.Where = f.optionalCondition(f.scope.in(&whereClause), where); len(f.shown) > 0 {
		terms := append(f.shown, f.behindView(plan.Conjuncts(f.query.Where))...)
		if f.query.Where = terms[0]; len(terms) > 1 {
			f.query.Where = &plan.Logic{Args: terms}
		}
	}
}

// finish binds RETURNING, in which the table's name stands for the row as written.
func (f *rowFinder) finish(write *plan.WriteCommon, returning []*pg.Node) {
	items := slices.Clone(f.scope.items)
	items[0], _ = f.targetItem(f.scope, f.to, f.to.name.Alias, write.Row)
	items[0].system = map[string]plan.Expr{"tableoid": write.TableOID}
	write.Returning = f.returning(f.scope.seeing(items), returning)
	for i, projection := range write.Returning {
		write.Returning[i].Expr = f.overOutputs(projection.Expr)
	}
	write.Input = under(write.With, f.query)
}

func (b *binder) returning(s *scope, nodes []*pg.Node) []plan.Projection {
	targets := b.targets(s.in(&returningClause), nodes)
	for i := range targets {
		b.typeProjection(&targets[i], pgtypes.Text)
	}
	return targets
}

func (b *binder) update(s *scope, stmt *pg.UpdateStmt) plan.Write {
	common, to := b.writeTarget(s, "update", stmt.WithClause, stmt.Relation)
	update, f := &plan.Update{WriteCommon: common}, b.findRows(s, to)
	f.filter(stmt.FromClause, stmt.WhereClause)
	update.Target, update.Set = f.target, b.assignments(s, to, f.row, stmt.TargetList)
	for i, assignment := range update.Set {
		if assignment.Value != nil {
			update.Set[i].Value = f.output(assignment.Value)
		}
	}
	f.finish(&update.WriteCommon, stmt.ReturningList)
	to.rights.settle(update)
	return update
}

func (b *binder) delete(s *scope, stmt *pg.DeleteStmt) plan.Write {
	common, to := b.writeTarget(s, "delete from", stmt.WithClause, stmt.Relation)
	del, f := &plan.Delete{WriteCommon: common}, b.findRows(s, to)
	f.filter(stmt.UsingClause, stmt.WhereClause)
	del.Target = f.target
	f.finish(&del.WriteCommon, stmt.ReturningList)
	to.rights.settle(del)
	return del
}

func (b *binder) merge(s *scope, stmt *pg.MergeStmt) plan.Write {
	if stmt.ReturningList != nil {
		unsupported(-1, "RETURNING on MERGE")
	}
	common, to := b.writeTarget(s, mergeVerb, stmt.WithClause, stmt.Relation)
	merge, f := &plan.Merge{WriteCommon: common}, b.findRows(s, to)
	source, sourceItems := b.fromItem(s.seeing(nil), stmt.SourceRelation)
	s.items = combineItems(s.items, sourceItems)
	on := b.condition(b.expr(s.in(&joinClause), stmt.JoinCondition), "JOIN/ON")
	f.query.From = &plan.Join{Kind: plan.LeftJoin, Left: source, Right: f.source, On: on}
	for _, node := range stmt.MergeWhenClauses {
		when, visible := node.GetMergeWhenClause(), s.in(&clause{name: "MERGE WHEN conditions"})
		action := plan.MergeAction{Matched: when.MatchKind == pg.MergeMatchKind_MERGE_WHEN_MATCHED}
		switch {
		case when.MatchKind == pg.MergeMatchKind_MERGE_WHEN_NOT_MATCHED_BY_SOURCE:
			unsupported(-1, "WHEN NOT MATCHED BY SOURCE")
		case slices.ContainsFunc(merge.Actions, func(a plan.MergeAction) bool { return a.Matched == action.Matched && a.Cond == nil }):
			failAt(-1, codes.Syntax, "unreachable WHEN clause specified after unconditional WHEN clause")
		case !action.Matched:
			visible.items = sourceItems
		}
		action.Cond = f.overOutputs(b.optionalCondition(visible, when.Condition))
		switch when.CommandType {
		case pg.CmdType_CMD_UPDATE:
			action.Verb, action.Set = plan.MergeUpdate, b.assignments(visible, to, f.row, when.TargetList)
		case pg.CmdType_CMD_INSERT:
			columns := newInsertColumns(to, when.TargetList, when.Override)
			action.Verb, action.Set = plan.MergeInsert, b.insertAssignments(columns, b.valuesOrDefaults(visible.in(&valuesClause), when.Values))
		case pg.CmdType_CMD_DELETE:
			action.Verb = plan.MergeDelete
		}
		for i, assignment := range action.Set {
			action.Set[i].Value = f.overOutputs(assignment.Value)
		}
		merge.Actions = append(merge.Actions, action)
	}
	merge.Target, merge.Input = f.target, under(merge.With, f.query)
	to.rights.settle(merge)
	return merge
}

// assignments binds the SET list of an update. old holds the row's values before it.
func (b *binder) assignments(s *scope, to destination, old []*plan.Column, nodes []*pg.Node) (set []plan.Assignment) {
	s = s.in(&setClause)
	var rowValues []plan.Expr
	for _, node := range nodes {
		target := node.GetResTarget()
		at := to.targetColumn(target)
		column := to.table.Columns[at]
		var value plan.Expr
		if multi := target.Val.GetMultiAssignRef(); multi == nil {
			value = b.valueOrDefault(s, target.Val)
		} else {
			if multi.Colno == 1 {
				rowValues = b.assignedRow(s, multi)
			}
			value = rowValues[multi.Colno-1]
		}
		if value == nil && to.named != to.table { // An update takes the view's default, and not the table's.
			value = &plan.Const{T: column.Type}
		}
		if value != nil && (column.Generated != "" || column.Identity == catalog.IdentityAlways) {
			fail(generatedAlways(column, `column "%s" can only be updated to DEFAULT`))
		}
		earlier := slices.IndexFunc(set, func(a plan.Assignment) bool { return a.Index == at })
		switch {
		case target.Indirection != nil && earlier >= 0:
			set[earlier].Value = b.assignPart(s, set[earlier].Value, target, value)
		case target.Indirection != nil:
			set = append(set, plan.Assignment{Index: at, Value: b.assignPart(s, old[at], target, value)})
		case earlier >= 0:
			failAt(-1, codes.Syntax, `multiple assignments to same column "%s"`, column.Name)
		default:
			set = append(set, plan.Assignment{Index: at, Value: b.assign(value, column)})
		}
	}
	return set
}

func generatedAlways(column *catalog.Column, format string) error {
	const code = "428C9"
	if column.Generated != "" {
		return pgerr.New(code, format, column.Name).WithDetail(`Column "%s" is a generated column.`, column.Name)
	}
	return pgerr.New(code, format, column.Name).WithDetail(`Column "%s" is an identity column defined as GENERATED ALWAYS.`, column.Name)
}

// assignedRow binds the right side of SET (a, b) = ...
func (b *binder) assignedRow(s *scope, multi *pg.MultiAssignRef) []plan.Expr {
	if link := multi.Source.GetSubLink(); link.GetSubLinkType() == pg.SubLinkType_EXPR_SUBLINK {
		return b.rowSubquery(s, link, int(multi.Ncolumns))
	}
	location := parse.Location(multi.Source)
	if multi.Source.GetRowExpr() == nil {
		failAt(location, codes.FeatureNotSupported, "source for a multiple-column UPDATE item must be a sub-SELECT or ROW() expression")
	}
	values := b.valuesOrDefaults(s, multi.Source.GetRowExpr().Args)
	if len(values) != int(multi.Ncolumns) {
		failAt(location, codes.Syntax, "number of columns does not match number of values")
	}
	return values
}

// valueOrDefault binds a value to be stored; DEFAULT becomes nil.
func (b *binder) valueOrDefault(s *scope, node *pg.Node) plan.Expr {
	if node.GetSetToDefault() != nil {
		return nil
	}
	return b.expr(s, node)
}

func (b *binder) valuesOrDefaults(s *scope, nodes []*pg.Node) []plan.Expr {
	values := make([]plan.Expr, 0, len(nodes))
	for i, node := range nodes {
		if node.GetSetToDefault() != nil {
			values = append(values, nil)
		} else {
			values = append(values, b.exprs(s, nodes[i:i+1])...)
		}
	}
	return values
}

// assign casts a value to a column's type and modifier.
func (b *binder) assign(value plan.Expr, column *catalog.Column) plan.Expr {
	if value == nil {
		return nil
	}
	if !canCoerce(value.Type(), column.Type, pgsig.Assignment) {
		fail(pgerr.New(codes.DatatypeMismatch, `column "%s" is of type %s but expression is of type %s`, column.Name, column.Type, value.Type()).
			WithHint("You will need to rewrite or cast the expression.").At(b.locate(value)))
	}
	return b.coerce(value, column.Type, pgsig.Assignment)
}
