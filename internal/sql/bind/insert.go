package bind

import (
	"cmp"
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// insertColumns is the column list of an INSERT.
type insertColumns struct {
	destination
	// listed are positions in table.Columns. It is nil if the INSERT has no list.
	listed []int
	// targets match listed. One with a path sets only a part of its column.
	targets  []*pg.ResTarget
	override pg.OverridingKind
}

func newInsertColumns(to destination, nodes []*pg.Node, override pg.OverridingKind) insertColumns {
	columns := insertColumns{destination: to, override: override}
	for _, node := range nodes {
		target := node.GetResTarget()
		at := to.targetColumn(target)
		earlier := slices.Index(columns.listed, at)
		if earlier >= 0 && to.named != to.table && columns.targets[earlier].Name != target.Name {
			earlier = -1 // Two of a view's columns are the same one of its table, which is another error.
		}
		if earlier >= 0 && (target.Indirection == nil || columns.targets[earlier].Indirection == nil) {
			failAt(target.Location, codes.DuplicateColumn, `column "%s" specified more than once`, target.Name)
		}
		columns.listed, columns.targets = append(columns.listed, at), append(columns.targets, target)
	}
	return columns
}

func (c insertColumns) count() int { return cmp.Or(len(c.listed), len(c.named.Columns)) }

// index is the position in table.Columns to which a row's value goes.
func (c insertColumns) index(value int) int {
	if c.listed != nil {
		return c.listed[value]
	}
	return c.position(value)
}

// insertAssignments pairs one row's values, nil for DEFAULT, with their columns.
func (b *binder) insertAssignments(columns insertColumns, values []plan.Expr) []plan.Assignment {
	switch {
	case len(values) > columns.count():
		failAt(b.locate(values[columns.count()]), codes.Syntax, "INSERT has more expressions than target columns")
	case len(values) < columns.count() && columns.listed != nil:
		failAt(-1, codes.Syntax, "INSERT has more target columns than expressions")
	}
	set := make([]plan.Assignment, 0, len(values))
	for n, value := range values {
		column, i := columns.table.Columns[columns.index(n)], len(set)
		if columns.targets == nil || columns.targets[n].Indirection == nil {
			if columns.named != columns.table && slices.ContainsFunc(set, func(a plan.Assignment) bool { return a.Index == columns.index(n) }) {
				failAt(-1, codes.Syntax, `multiple assignments to same column "%s"`, column.Name)
			}
			set = append(set, plan.Assignment{Index: columns.index(n), Value: b.assign(value, column)})
		} else {
			if i = slices.IndexFunc(set, func(a plan.Assignment) bool { return a.Index == columns.index(n) }); i < 0 {
				i, set = len(set), append(set, plan.Assignment{Index: columns.index(n), Value: &plan.Const{T: column.Type}})
			}
			set[i].Value = b.assignPart(&scope{level: &level{}, clause: &setClause}, set[i].Value, columns.targets[n], value)
		}
		switch {
		case value == nil:
		case column.Identity != "" && columns.override == pg.OverridingKind_OVERRIDING_USER_VALUE:
			set[i].Value = nil
		case column.Generated != "",
			column.Identity == catalog.IdentityAlways && columns.override != pg.OverridingKind_OVERRIDING_SYSTEM_VALUE:
			fail(generatedAlways(column, `cannot insert a non-DEFAULT value into column "%s"`))
		}
	}
	return set
}

func (b *binder) insert(s *scope, stmt *pg.InsertStmt) plan.Write {
	common, to := b.writeTarget(s, "insert into", stmt.WithClause, stmt.Relation)
	insert, columns := &plan.Insert{WriteCommon: common}, newInsertColumns(to, stmt.Cols, stmt.Override)
	switch source := stmt.SelectStmt.GetSelectStmt(); {
	case source == nil:
		insert.Input = &plan.Values{Rows: [][]plan.Expr{{}}}
	case isPlainValues(source) && len(source.ValuesLists) == 1 && b.callsSetFunction(source.ValuesLists[0]):
		b.insertQuery(s, insert, columns, asSelectList(source.ValuesLists[0]))
	case isPlainValues(source):
		b.insertValues(s, insert, columns, source.ValuesLists)
	default:
		b.insertQuery(s, insert, columns, source)
	}
	inserted, _ := b.targetItem(s, to, stmt.Relation.Alias, insert.Row)
	s.items = []*item{inserted}
	if stmt.OnConflictClause != nil {
		insert.OnConflict = b.onConflict(s, to, &insert.WriteCommon, stmt.OnConflictClause)
	}
	inserted.system = map[string]plan.Expr{"tableoid": insert.TableOID, "xmax": insert.Xmax}
	insert.Returning = b.returning(s, stmt.ReturningList)
	to.rights.settle(insert)
	return insert
}

func isPlainValues(stmt *pg.SelectStmt) bool {
	return stmt.ValuesLists != nil && stmt.SortClause == nil && stmt.LimitCount == nil && stmt.LimitOffset == nil && stmt.WithClause == nil
}

// callsSetFunction spots INSERT ... VALUES (generate_series(...)), which Postgres runs as a select list.
func (b *binder) callsSetFunction(row *pg.Node) (calls bool) {
	for _, value := range row.GetList().Items {
		if value.GetAConst() != nil || value.GetParamRef() != nil {
			continue
		}
		parse.Walk(value, func(node *pg.Node) {
			if call := node.GetFuncCall(); call != nil {
				overloads := b.overloads(b.splitName(call.Funcname, call.Location))
				calls = calls || len(overloads) > 0 && overloads[0].ReturnsSet
			}
		})
	}
	return calls && !slices.ContainsFunc(row.GetList().Items, func(value *pg.Node) bool { return value.GetSetToDefault() != nil })
}

func asSelectList(row *pg.Node) *pg.SelectStmt {
	stmt := &pg.SelectStmt{}
	for _, value := range row.GetList().Items {
		stmt.TargetList = append(stmt.TargetList, pg.MakeResTargetNodeWithVal(value, -1))
	}
	return stmt
}

// insertValues types each value by its column, rather than by the other rows.
func (b *binder) insertValues(s *scope, insert *plan.Insert, columns insertColumns, lists []*pg.Node) {
	values := &plan.Values{Rows: b.valueRows(s, lists, b.valuesOrDefaults)}
	var set []plan.Assignment
	for n, row := range values.Rows {
		set = b.insertAssignments(columns, row)
		for i, assignment := range set {
			row[i] = assignment.Value
		}
		values.Rows[n] = row[:len(set)]
	}
	for _, assignment := range set {
		at := assignment.Index
		column := b.newColumn(s, insert.Row[at].Name, insert.Row[at].T)
		values.Columns, insert.Set = append(values.Columns, column), append(insert.Set, plan.Assignment{Index: at, Value: column})
	}
	insert.Input = values // Its subqueries find their CTEs in insert.With.
}

func (b *binder) insertQuery(s *scope, insert *plan.Insert, columns insertColumns, source *pg.SelectStmt) {
	query := b.query(s, source)
	values := make([]plan.Expr, len(query.Outputs()))
	for i, output := range query.Outputs() {
		if values[i] = output; isUnknown(output) && i < columns.count() {
			t := insert.Row[columns.index(i)].T
			if columns.targets != nil && columns.targets[i].Indirection != nil {
				unsupported(columns.targets[i].Location, "an untyped value of a query for a part of a column")
			}
			b.typeOutput(query, i, t)
		}
	}
	insert.Input, insert.Set = under(insert.With, query), b.insertAssignments(columns, values)
}

func (b *binder) onConflict(s *scope, to destination, write *plan.WriteCommon, node *pg.OnConflictClause) *plan.OnConflict {
	conflict := &plan.OnConflict{AnyKey: node.Infer == nil, Excluded: b.relationColumns(s, write.Table)}
	findArbiters := func() {
		conflict.Arbiters = b.arbiters(s, write, node.Infer)
		if node.Infer.GetConname() != "" {
			to.rights.readKey(conflict.Arbiters[0])
		}
	}
	if node.Action == pg.OnConflictAction_ONCONFLICT_NOTHING {
		findArbiters()
		return conflict
	}
	if node.Infer == nil {
		fail(pgerr.New(codes.Syntax, "ON CONFLICT DO UPDATE requires inference specification or constraint name").
			WithHint("For example, ON CONFLICT (column_name).").At(node.Location))
	}
	excluded, _ := b.targetItem(s, to, &pg.Alias{Aliasname: "excluded"}, conflict.Excluded)
	both := s.seeing([]*item{s.items[0], excluded})
	conflict.Set = b.assignments(both, to, write.Row, node.TargetList)
	conflict.Where = b.optionalCondition(both.in(&whereClause), node.WhereClause)
	findArbiters() // Postgres looks for them last, as it plans.
	if slices.ContainsFunc(conflict.Arbiters, (*catalog.Index).Excludes) {
		failAt(-1, codes.WrongObjectType, "ON CONFLICT DO UPDATE not supported with exclusion constraints")
	}
	return conflict
}

// arbiters finds the unique indexes that a conflict target names or describes.
func (b *binder) arbiters(s *scope, write *plan.WriteCommon, target *pg.InferClause) (arbiters []*catalog.Index) {
	table := write.Table
	matches := func(*catalog.Index) bool { return true }
	switch {
	case target == nil:
	case target.Conname != "":
		at := slices.IndexFunc(table.Constraints, func(c *catalog.Constraint) bool { return c.Name == target.Conname })
		if at < 0 {
			failAt(-1, codes.UndefinedObject, `constraint "%s" for table "%s" does not exist`, target.Conname, table.Name)
		}
		if kind := table.Constraints[at].Kind; kind != catalog.PrimaryKey && kind != catalog.Unique && kind != catalog.Exclusion {
			failAt(-1, codes.WrongObjectType, "constraint in ON CONFLICT clause has no associated index")
		}
		matches = func(index *catalog.Index) bool { return index.OID == table.Constraints[at].Index }
	default:
		matches = b.describedIndex(s.in(&useClauses[Index]), write, target)
	}
	for _, index := range table.Indexes {
		if !index.Unique && (!index.Excludes() || target != nil && target.Conname == "") || !matches(index) || !b.Catalog.IsComplete(table, index) {
			continue
		}
		if slices.ContainsFunc(table.Constraints, func(c *catalog.Constraint) bool {
			return c.Index == index.OID && c.Kind != catalog.ForeignKey && c.Deferrable
		}) {
			failAt(-1, codes.ObjectNotInPrerequisiteState, "ON CONFLICT does not support deferrable unique constraints/exclusion constraints as arbiters")
		}
		arbiters = append(arbiters, index)
	}
	if target != nil && len(arbiters) == 0 {
		failAt(-1, codes.InvalidColumnReference, "there is no unique or exclusion constraint matching the ON CONFLICT specification")
	}
	return arbiters
}

// describedIndex returns a test for the indexes on exactly the target's keys, whose predicate it repeats.
func (b *binder) describedIndex(s *scope, write *plan.WriteCommon, target *pg.InferClause) func(*catalog.Index) bool {
	var wanted []plan.Expr
	for _, node := range target.IndexElems {
		key := node.GetIndexElem().Expr
		if key == nil {
			key = pg.MakeColumnRefNode([]*pg.Node{pg.MakeStrNode(node.GetIndexElem().Name)}, target.Location)
		}
		wanted = append(wanted, b.expr(s, key))
	}
	given := plan.Conjuncts(b.optionalCondition(s, target.WhereClause))
	stored := func(sql string) plan.Expr {
		node, err := parse.Expr(sql)
		if err != nil {
			fail(relocated(err, target.Location))
		}
		defer b.enter(b.place, nil)()
		return b.expr(s.seeing([]*item{tableItem(write.Table, nil, write.Row)}), node)
	}
	covers := func(all, some []plan.Expr) bool {
		return !slices.ContainsFunc(some, func(e plan.Expr) bool {
			return !slices.ContainsFunc(all, func(other plan.Expr) bool { return b.equal(e, other) })
		})
	}
	return func(index *catalog.Index) bool {
		keys := make([]plan.Expr, len(index.Keys))
		for i, key := range index.Keys {
			if key.Column != 0 {
				keys[i] = write.Row[write.Table.IndexOfNum(key.Column)]
			} else {
				keys[i] = stored(key.Expr)
			}
		}
		if same := covers(keys, wanted) && covers(wanted, keys); !same || index.Where == "" {
			return same
		}
		return !slices.ContainsFunc(plan.Conjuncts(stored(index.Where)), func(needed plan.Expr) bool {
			return !slices.ContainsFunc(given, func(term plan.Expr) bool { return b.implies(term, needed) })
		})
	}
}

// implies reports whether a condition is another, or is a narrower comparison of the same value with a constant.
func (b *binder) implies(given, needed plan.Expr) bool {
	g, isCompare := given.(*plan.Compare)
	if test, is := needed.(*plan.IsNull); is && isCompare && test.Negate {
		return g.Op != plan.Distinct && g.Op != plan.NotDistinct && b.equal(g.Left, test.Arg)
	}
	n, bothCompare := needed.(*plan.Compare)
	if same := b.equal(given, needed); same || !isCompare || !bothCompare || !b.equal(g.Left, n.Left) {
		return same
	}
	own, isConst := g.Right.(*plan.Const)
	limit, bothConst := n.Right.(*plan.Const)
	if !isConst || !bothConst || own.T != limit.T || own.Value.IsNull() || limit.Value.IsNull() {
		return false
	}
	order := pgtypes.Compare(b.Env, own.T, own.Value, limit.Value)
	switch n.Op {
	case plan.Greater, plan.GreaterEqual:
		return (g.Op == plan.Equal || g.Op == plan.Greater || g.Op == plan.GreaterEqual) && (order > 0 || order == 0 && n.Op == plan.GreaterEqual)
	case plan.Less, plan.LessEqual:
		return (g.Op == plan.Equal || g.Op == plan.Less || g.Op == plan.LessEqual) && (order < 0 || order == 0 && n.Op == plan.LessEqual)
	}
	return n.Op == plan.NotEqual && g.Op == plan.Equal && order != 0
}
