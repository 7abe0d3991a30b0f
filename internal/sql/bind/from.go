package bind

import (
	"cmp"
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
	joinClause     = clause{name: "JOIN conditions"}
	fromFuncClause = clause{name: "functions in FROM"}
)

// from binds a FROM list, and adds its names to s.
func (b *binder) from(s *scope, nodes []*pg.Node) (joined plan.Source) {
	for _, node := range nodes {
		source, items := b.fromItem(s, node)
		s.items = combineItems(s.items, items)
		joined = crossJoin(joined, source)
	}
	return joined
}

func crossJoin(left, right plan.Source) plan.Source {
	switch {
	case left == nil:
		return right
	case right == nil:
		return left
	}
	return &plan.Join{Kind: plan.InnerJoin, Left: left, Right: right}
}

func combineItems(left, right []*item) []*item {
	for _, added := range right {
		for _, it := range left {
			distinctTables := it.schema != "" && added.schema != "" && it.schema != added.schema
			if it.name != "" && it.name == added.name && !distinctTables {
				failAt(-1, codes.DuplicateAlias, `table name "%s" specified more than once`, it.name)
			}
		}
	}
	return slices.Concat(left, right)
}

// fromItem binds one item of FROM. s holds the items to its left, which only lateral items may see.
func (b *binder) fromItem(s *scope, node *pg.Node) (plan.Source, []*item) {
	var it *item
	switch n := node.Node.(type) {
	case *pg.Node_JoinExpr:
		return b.join(s, n.JoinExpr)
	case *pg.Node_RangeVar:
		it = b.namedItem(s, n.RangeVar)
	case *pg.Node_RangeSubselect:
		it = b.subqueryItem(s, n.RangeSubselect)
	case *pg.Node_RangeFunction:
		it = b.functionItem(s.in(&fromFuncClause), n.RangeFunction)
	case *pg.Node_RangeTableSample:
		it = b.sampledItem(s, n.RangeTableSample)
	default:
		unsupported(parse.Location(node), "this kind of item in FROM")
	}
	it.level, s.level.all = s.level, append(s.level.all, it)
	return it.source, []*item{it}
}

func (b *binder) namedItem(s *scope, name *pg.RangeVar) *item {
	if entry := s.findCTE(name); entry != nil {
		if period := b.periods[name]; period != nil {
			failAt(period.Location, codes.WrongObjectType, `"%s" is a WITH query, which has no history`, name.Relname)
		}
		return b.cteItem(s, entry, name)
	}
	if table := b.transitionTable(name); table != nil {
		it, _ := b.scanItem(s, table, name.Alias)
		return it
	}
	stored := b.Stored != nil && b.policyOf == nil && name.Schemaname == b.Stored.Schema && name.Relname == b.Stored.Name
	if schema, isHistory := catalog.SchemaOfHistory(name.Schemaname); isHistory && !stored {
		b.checkUsage(schema, name.Location)
		if table := b.Catalog.FindRelation(schema, name.Relname, nil); table != nil && table.Kind == catalog.Table {
			refuseFamilyHistory(table, &pg.RangeVar{Location: name.Location})
			return b.historyItem(s, table, name)
		} else if dropped := b.droppedTable(schema, name.Relname); dropped != nil {
			return b.historyItem(s, dropped, name)
		}
	}
	resolve, period := b.relationNamed, b.periodOf(name)
	if period != nil {
		resolve = b.pastRelation
	}
	relation := b.Stored
	if !stored {
		relation = resolve(name)
	}
	if relation.Kind == catalog.View {
		return b.viewItem(s, relation, name, period)
	}
	if relation.Kind == catalog.Composite {
		fail(notATable(relation, name.Location))
	}
	if relation.IsTransactions() && b.periods[name] == nil && !b.callsYoda() {
		return b.transactionsItem(s, name)
	}
	if period != nil && !stored {
		refuseFamilyHistory(relation, name)
	}
	if relation.IsParent() && name.Inh && !stored {
		it := b.familyItem(s, relation, name.Alias, false)
		b.noteFamilyAccess(it)
		return it
	}
	it, scan := b.scanItem(s, relation, name.Alias)
	scan.Only = !name.Inh && relation.Kind == catalog.Table
	b.noteAccess(it, name)
	if relation.Kind != catalog.Table {
		if written := b.periods[name]; written != nil {
			failAt(written.Location, codes.WrongObjectType, `"%s" is not a table, so it has no history`, relation.Name)
		}
		return it
	}
	it.history = &tableHistory{name: name, scan: scan, scope: s}
	if period != nil {
		b.readVersions(s, scan, *period)
	}
	if slices.Contains(b.history.named, name) {
		b.showHistory(it, starredHistoryColumns)
	}
	return it
}

// historyItem reads yoda_history.t, which shows the history columns unasked.
func (b *binder) historyItem(s *scope, table *catalog.Relation, name *pg.RangeVar) *item {
	it, scan := b.scanItem(s, table, nil)
	b.noteAccess(it, name)
	it.schema, it.history = name.Schemaname, &tableHistory{name: name, scan: scan, scope: s}
	if b.periods[name] != nil {
		b.readVersions(s, scan, *b.periodOf(name))
	}
	b.showHistory(it, b.shownHistoryColumns())
	it.history = nil
	it.rename(name.Alias)
	if name.Alias == nil {
		scan.Alias = ""
	} else {
		scan.Alias = it.name
	}
	return it
}

func (b *binder) relationColumns(s *scope, relation *catalog.Relation) []*plan.Column {
	columns := make([]*plan.Column, len(relation.Columns))
	for i, column := range relation.Columns {
		columns[i] = b.newColumn(s, column.Name, b.carriedType(column))
		columns[i].Table, columns[i].Num = relation.OID, column.Num
		if name := column.EffectiveCollation(); name != "" {
			b.noteCollation(columns[i], collation{name: name})
		}
	}
	return columns
}

func (b *binder) scanItem(s *scope, relation *catalog.Relation, alias *pg.Alias) (*item, *plan.Scan) {
	scan := &plan.Scan{Relation: relation, Alias: alias.GetAliasname(), Columns: b.relationColumns(s, relation)}
	b.out.Scans = append(b.out.Scans, scan)
	it := tableItem(relation, alias, scan.Columns)
	it.source = scan
	return it, scan
}

func (b *binder) viewItem(s *scope, view *catalog.Relation, name *pg.RangeVar, period *plan.Period) *item {
	if slices.Contains(b.openViews, view) {
		failAt(-1, codes.InvalidObjectDefinition, `infinite recursion detected in rules for relation "%s"`, view.Name)
	}
	definition := b.history.views[view]
	if definition == nil {
		var err error
		if definition, err = parse.One(view.Query); err != nil {
			unsupported(name.Location, `the definition of view "%s"`, view.Name)
		}
		if b.history.views == nil {
			b.history.views = map[*catalog.Relation]*parse.Statement{}
		}
		b.history.views[view] = definition
	}
	b.noteMention(view, name)
	need := b.require(view, catalog.MaySelect)
	leave := b.enter(place{viewpoint: b.inView(view), periods: definition.Periods, period: period, openViews: append(b.openViews, view), writingThrough: b.writingThrough && isOnlySource(definition.Node)}, nil)
	var query plan.Query
	err := run(func() { query = b.typedQuery(&scope{parent: &scope{}}, definition.Node.GetSelectStmt()) })
	if leave(); err != nil {
		fail(relocated(err, name.Location))
	}
	query = b.behindBarrier(view, query)
	columns := query.Outputs()
	if !slices.EqualFunc(columns, view.Columns, func(got *plan.Column, want *catalog.Column) bool { return got.T.OID == want.Type.OID }) {
		unsupported(name.Location, `view "%s", whose columns differ from its definition's,`, view.Name)
	}
	for i, column := range columns {
		column.Name, column.Table, column.Num = view.Columns[i].Name, view.OID, view.Columns[i].Num
		b.owners[column] = s.level
	}
	if !slices.Contains(b.out.Views, view) {
		b.out.Views = append(b.out.Views, view)
	}
	it := tableItem(view, name.Alias, columns)
	it.source = &plan.Derived{Query: query, Alias: name.Alias.GetAliasname(), View: view}
	need.watch(it)
	return it
}

func (b *binder) subqueryItem(s *scope, sub *pg.RangeSubselect) *item {
	if sub.Alias == nil && b.before16() && len(b.openViews) == 0 {
		fail(pgerr.New(codes.Syntax, "subquery in FROM must have an alias").WithHint("For example, FROM (SELECT ...) [AS] foo."))
	}
	outer := s.in(&clause{name: "FROM clause of their own query level"})
	if !sub.Lateral {
		outer.items = nil
	}
	derived := &plan.Derived{Query: b.typedQuery(outer, sub.Subquery.GetSelectStmt()), Alias: sub.Alias.GetAliasname()}
	if sub.Lateral {
		plan.WalkQuery(derived.Query, func(e plan.Expr) bool {
			column, is := e.(*plan.Column)
			derived.Lateral = derived.Lateral || is && b.owners[column] == s.level
			return !derived.Lateral
		})
	}
	for _, column := range derived.Provides() {
		b.owners[column] = s.level
	}
	return columnsItem("", sub.Alias, derived)
}

func (b *binder) functionItem(s *scope, function *pg.RangeFunction) *item {
	if it := b.userFunctionItem(s, function); it != nil {
		return it
	}
	scan, name := &plan.FuncScan{Alias: function.Alias.GetAliasname()}, ""
	for _, entry := range function.Functions {
		pair := entry.GetList().Items
		definitions := slices.Concat(pair[1].GetList().GetItems(), function.Coldeflist)
		for _, node := range separateUnnests(pair[0]) {
			scan.Funcs = append(scan.Funcs, b.tableFunc(s, node, definitions))
		}
		if name == "" {
			name = b.outputName(pair[0])
		}
	}
	// A lone function that returns one unnamed value lends that value its alias.
	first := scan.Funcs[0]
	call, isCall := first.Expr.(*plan.Call)
	ownRows := isCall && (call.T.IsRow() || call.Proc.UserDefined && call.T.OID == pgtypes.RecordOID)
	lone := len(scan.Funcs) == 1 && len(first.Columns) == 1 && len(function.Coldeflist) == 0 && !ownRows
	if lone && scan.Alias != "" && (!isCall || len(call.Proc.Outputs) == 0 || call.Proc.Outputs[0].Name == "") {
		first.Columns[0].Name = scan.Alias
	}
	if function.Ordinality {
		scan.Ordinality = b.newColumn(s, "ordinality", pgtypes.Int8)
	}
	it := columnsItem(name, function.Alias, scan)
	if it.scalar = lone && !function.Ordinality; ownRows && call.T.Def.RowType != 0 && len(it.columns) == len(first.Columns) {
		it.rowType = call.T.Def
	}
	return it
}

// separateUnnests turns unnest(a, b) into unnest(a), unnest(b), which is what it means in FROM.
func separateUnnests(node *pg.Node) []*pg.Node {
	call := node.GetFuncCall()
	if len(call.GetArgs()) < 2 || len(call.Funcname) != 1 || lastName(call.Funcname) != "unnest" {
		return []*pg.Node{node}
	}
	nodes := make([]*pg.Node, len(call.Args))
	for i, arg := range call.Args {
		nodes[i] = pg.MakeFuncCallNode(call.Funcname, []*pg.Node{arg}, call.Location)
	}
	return nodes
}

func (b *binder) tableFunc(s *scope, node *pg.Node, definitions []*pg.Node) plan.TableFunc {
	var e plan.Expr
	if call := node.GetFuncCall(); call != nil {
		e = b.funcCall(s, call, true)
	} else {
		e = b.resolved(b.expr(s, node))
	}
	if e.Type().IsRow() {
		e = asRows(e)
	}
	call, isCall := e.(*plan.Call)
	returnsSet := isCall && call.Proc.ReturnsSet
	shapeless := e.Type().OID == pgtypes.RecordOID && e.Type().Def == nil
	switch {
	case shapeless && len(definitions) == 0:
		failAt(parse.Location(node), codes.Syntax, `a column definition list is required for functions returning "record"`)
	case shapeless && isCall:
		call.T = b.recordDefinedBy(definitions)
	case len(definitions) > 0 && e.Type().OID == pgtypes.RecordOID && returnsSet && len(call.Proc.Outputs) == 0 && !call.Proc.UserDefined:
		unsupported(parse.Location(node), "expanding an array of rows in FROM")
	case len(definitions) > 0:
		failAt(parse.Location(node), codes.Syntax, `a column definition list is only allowed for functions returning "record"`)
	}
	if e.Type().OID == pgtypes.RecordOID && returnsSet && !shapeless && !e.Type().IsRow() && len(call.Proc.Outputs) == 0 && !call.Proc.UserDefined {
		unsupported(parse.Location(node), "expanding an array of rows in FROM")
	}
	if e.Type().OID == pgtypes.RecordOID && !returnsSet {
		// One record, as from json_to_record, is a row of its fields: hand it to the engine as a set of one.
		if !isCall || !hasSetForm(call.Proc) {
			unsupported(parse.Location(node), "a function that returns one row in FROM")
		}
		call.Proc = asSet(call.Proc)
	}
	if isCall {
		checkReadRows(call, parse.Location(node))
	}
	return b.setColumns(s, e, b.outputName(node))
}

// setColumns makes the columns for the rows of a function.
func (b *binder) setColumns(s *scope, e plan.Expr, name string) plan.TableFunc {
	f := plan.TableFunc{Expr: e}
	call, isCall := e.(*plan.Call)
	if t := e.Type(); t.OID == pgtypes.RecordOID && isCall && call.Proc.Signature != unnestSignature {
		for _, field := range t.Def.Fields {
			f.Columns = append(f.Columns, b.newColumn(s, field.Name, field.Type))
		}
		return f
	}
	if isCall && len(call.Proc.Outputs) == 1 {
		name = cmp.Or(call.Proc.Outputs[0].Name, name)
	}
	f.Columns = []*plan.Column{b.newColumn(s, name, e.Type())}
	b.inherit(f.Columns[0], false, e)
	return f
}

func (b *binder) recordDefinedBy(definitions []*pg.Node) pgtypes.Type {
	fields := make([]pgtypes.Field, len(definitions))
	for i, node := range definitions {
		definition := node.GetColumnDef()
		if definition.CollClause != nil {
			unsupported(definition.CollClause.Location, "COLLATE in a column definition list")
		}
		fields[i] = pgtypes.Field{Name: definition.Colname, Type: b.typeNamed(definition.TypeName)}
	}
	return pgtypes.RecordOf(fields)
}

func asSet(proc *pgsig.Proc) *pgsig.Proc {
	set := *proc
	set.ReturnsSet, set.Strict = true, false // A NULL still makes its one row.
	return &set
}
