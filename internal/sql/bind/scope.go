package bind

import (
	"slices"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// clause says what the expressions of one part of a statement may hold.
type clause struct {
	name                      string
	aggregates, windows, sets bool
	// noSubquery names the place, where subqueries are not allowed.
	noSubquery string
}

// scope is what names mean at one place in a statement.
type scope struct {
	parent *scope
	level  *level
	clause *clause
	items  []*item
	ctes   []*cteEntry
}

// level collects what one SELECT's expressions give rise to.
type level struct {
	aggregates []*plan.Aggregate
	groupings  []pendingGrouping
	windows    []*plan.Window
	windowDefs []*pg.WindowDef
	expand     []*plan.FuncScan
	// direct holds the direct arguments of ordered-set aggregates.
	direct []plan.Expr
	// keyTargets has, for each key of GROUP BY, the column of the select list that it is, or nil.
	keyTargets []*plan.Column
	// grouped is set if the query has a GROUP BY.
	grouped bool
	// all holds every item of FROM, visible or not.
	all []*item
}

// in returns the same names, under another clause's rules.
func (s *scope) in(c *clause) *scope {
	inner := *s
	inner.clause = c
	return &inner
}

// seeing returns the same level, with other items visible.
func (s *scope) seeing(items []*item) *scope {
	inner := *s
	inner.items = items
	return &inner
}

// item is one name in FROM, or a join of them.
type item struct {
	// name is empty for a join without an alias; schema is set only for a table without one.
	name, schema string
	columns      []namedExpr
	// qualifiedOnly is set inside a join, whose own item offers the columns to unqualified names.
	qualifiedOnly bool
	// nullable is set on the optional side of an outer join.
	nullable bool
	// scalar marks a function that returns one value, which its alias then stands for.
	scalar   bool
	relation *catalog.Relation
	source   plan.Source
	// level is that of its FROM, and slot its source's place in a JOIN, if it has one.
	level *level
	slot  *plan.Source
	// marker is from addMarker.
	marker *plan.Column
	// rowType is set for a function that returns a relation's rows.
	rowType *pgtypes.Def
	// system has the system columns that differ from row to row.
	system map[string]plan.Expr
	// history is set for a table whose versions may be asked for.
	history *tableHistory
	// parts are the tables inside a join.
	parts []*item
}

type namedExpr struct {
	name string
	expr plan.Expr
	// anyCase is set for a column of an adopted SQLite table.
	anyCase bool
	// collation is set if the column has one of its own.
	collation string
	// need is that of the relation whose column num this is, or nil.
	need *need
	num  int16
}

func tableItem(relation *catalog.Relation, alias *pg.Alias, columns []*plan.Column) *item {
	it := &item{name: relation.Name, schema: relation.Schema, relation: relation}
	for i, column := range relation.Columns {
		it.columns = append(it.columns, namedExpr{name: column.Name, expr: columns[i], anyCase: relation.Adopted, collation: column.Collation})
	}
	it.rename(alias)
	return it
}

func columnsItem(name string, alias *pg.Alias, source plan.Source) *item {
	it := &item{name: name, source: source}
	for _, column := range source.Provides() {
		it.columns = append(it.columns, namedExpr{name: column.Name, expr: column})
	}
	it.rename(alias)
	return it
}

func (it *item) rename(alias *pg.Alias) {
	if alias == nil {
		return
	}
	it.name, it.schema = alias.Aliasname, ""
	if len(alias.Colnames) > len(it.columns) {
		failAt(-1, codes.InvalidColumnReference, `table "%s" has %d columns available but %d columns specified`,
			it.name, len(it.columns), len(alias.Colnames))
	}
	for i, name := range parse.Names(alias.Colnames) {
		it.columns[i].name, it.columns[i].anyCase = name, false
	}
}

func (it *item) isCalled(schema, name string) bool {
	adopted := it.schema != "" && it.relation != nil && it.relation.Adopted
	return (it.name == name || adopted && strings.EqualFold(it.name, name)) && (schema == "" || schema == it.schema)
}

func (c namedExpr) isCalled(name string) bool {
	return c.name == name || c.anyCase && strings.EqualFold(c.name, name)
}

func (b *binder) use(column namedExpr, location int32) plan.Expr {
	if !b.follows(column.collation) && !column.expr.Type().IsOpaque() {
		unsupported(location, `column "%s", with collation "%s",`, column.name, column.collation)
	}
	if t := column.expr.Type(); !pgtypes.Supported(t) {
		unsupported(location, `column "%s" of type %s`, column.name, t)
	}
	b.where[column.expr] = location
	column.need.add(catalog.MaySelect, column.num)
	b.noteColumnRead(column.expr)
	return column.expr
}

// columnOf finds a name among an item's columns, or returns nil.
func (b *binder) columnOf(it *item, name string, location int32) plan.Expr {
	var found plan.Expr
	for _, column := range it.columns {
		if column.isCalled(name) {
			if found != nil {
				failAt(location, codes.AmbiguousColumn, `column reference "%s" is ambiguous`, name)
			}
			found = b.use(column, location)
		}
	}
	if found != nil {
		return found
	}
	it.useSystemColumn(name)
	if e := it.system[name]; e != nil {
		return e
	}
	if catalog.IsHistoryColumn(name) {
		if it.system != nil && it.relation != nil && it.relation.IsParent() {
			refuseFamilyHistory(it.relation, &pg.RangeVar{Inh: true, Location: location})
		}
		return b.historyColumn(it, name, location)
	}
	if it.relation != nil && it.relation.Kind != catalog.View {
		switch name {
		case "tableoid":
			return &plan.Const{Value: pgtypes.IntValue(int64(it.relation.OID)), T: pgtypes.Oid}
		case "ctid":
			if ctid := b.ctidOf(it); ctid != nil {
				return ctid
			}
			fallthrough
		case "xmin", "xmax", "cmin", "cmax":
			unsupported(location, `system column "%s"`, name)
		}
	}
	return nil
}

// localColumn finds an unqualified name at one level, or returns nil.
func (b *binder) localColumn(s *scope, name string, location int32) plan.Expr {
	var found plan.Expr
	for _, it := range s.items {
		if it.qualifiedOnly {
			continue
		}
		if e := b.columnOf(it, name, location); e != nil {
			if found != nil {
				failAt(location, codes.AmbiguousColumn, `column reference "%s" is ambiguous`, name)
			}
			found = e
		}
	}
	return found
}

func (s *scope) findItem(schema, name string) *item {
	for ; s != nil; s = s.parent {
		if at := slices.IndexFunc(s.items, func(it *item) bool { return it.isCalled(schema, name) }); at >= 0 {
			if slices.ContainsFunc(s.items[at+1:], func(it *item) bool { return name != "" && it.isCalled(schema, name) }) {
				failAt(-1, codes.AmbiguousAlias, `table reference "%s" is ambiguous`, name)
			}
			return s.items[at]
		}
	}
	return nil
}

// itemNamed resolves the qualifier of a column reference.
func (b *binder) itemNamed(s *scope, qualifier []*pg.Node, location int32) *item {
	schema, name := b.splitName(qualifier, location)
	if it := s.findItem(schema, name); it != nil {
		return it
	}
	for ; s != nil; s = s.parent {
		if s.level != nil && slices.ContainsFunc(s.level.all, func(it *item) bool {
			return it.name == name || it.relation != nil && it.relation.Name == name
		}) {
			failAt(location, codes.UndefinedTable, `invalid reference to FROM-clause entry for table "%s"`, name)
		}
	}
	failAt(location, codes.UndefinedTable, `missing FROM-clause entry for table "%s"`, name)
	return nil
}

func (b *binder) columnRef(s *scope, ref *pg.ColumnRef) plan.Expr {
	if s.clause == &useClauses[Default] {
		failAt(ref.Location, codes.FeatureNotSupported, "cannot use column reference in DEFAULT expression")
	}
	qualifier, last := ref.Fields[:len(ref.Fields)-1], ref.Fields[len(ref.Fields)-1]
	name := last.GetString_().GetSval()
	parameter := b.namedParameter(ref)
	if len(qualifier) > 0 {
		if parameter != nil && s.findItem("", b.parameters.Name) == nil {
			return parameter
		}
		it := b.itemNamed(s, qualifier, ref.Location)
		if last.GetAStar() != nil {
			return b.wholeRow(it, ref.Location)
		}
		e := b.columnOf(it, name, ref.Location)
		if e == nil {
			call := writtenCall{args: []plan.Expr{rowOf(it.columns)}}
			if len(choose(call.candidates(b.overloads("", name)), typesOf(call.args))) > 0 {
				if b.Catalog.Routines(name) != nil && b.Catalog.Upstream == nil {
					whole := pg.MakeColumnRefNode(append(slices.Clip(qualifier), pg.MakeAStarNode()), ref.Location)
					return b.expr(s, pg.MakeFuncCallNode([]*pg.Node{last}, []*pg.Node{whole}, ref.Location))
				}
				unsupported(ref.Location, "writing %s(%s) as %s.%s", name, it.name, it.name, name)
			}
			failAt(ref.Location, codes.UndefinedColumn, "column %s.%s does not exist", it.name, name)
		}
		return e
	}
	for outer := s; outer != nil; outer = outer.parent {
		if e := b.localColumn(outer, name, ref.Location); e != nil {
			b.noteNames(s, ref, namedExpr{name: name, expr: e})
			return e
		}
	}
	if it := s.findItem("", name); it != nil && name != "" {
		b.noteWholeRow(ref)
		return b.wholeRow(it, ref.Location)
	}
	if parameter == nil {
		fail(pgerr.New(codes.UndefinedColumn, `column "%s" does not exist`, name).At(ref.Location))
	}
	return parameter
}

// star expands * or t.*, and reports whether ref is one of them.
func (b *binder) star(s *scope, ref *pg.ColumnRef) ([]namedExpr, bool) {
	if ref == nil || ref.Fields[len(ref.Fields)-1].GetAStar() == nil {
		return nil, false
	}
	if fields := b.variableStar(s, ref); fields != nil {
		return fields, true
	}
	if len(ref.Fields) > 1 {
		return b.allColumns(b.itemNamed(s, ref.Fields[:len(ref.Fields)-1], ref.Location), ref.Location), true
	}
	if len(s.items) == 0 {
		failAt(ref.Location, codes.Syntax, "SELECT * with no tables specified is not valid")
	}
	var columns []namedExpr
	for _, it := range s.items {
		if !it.qualifiedOnly {
			columns = append(columns, b.allColumns(it, ref.Location)...)
		}
	}
	return columns, true
}

func (b *binder) allColumns(it *item, location int32) []namedExpr {
	for _, part := range append([]*item{it}, it.parts...) {
		if part.history != nil {
			part.history.starred = true
		}
	}
	for _, column := range it.columns {
		b.use(column, location)
	}
	return it.columns
}

func (b *binder) wholeRow(it *item, location int32) plan.Expr {
	if it.scalar {
		return it.columns[0].expr
	}
	row := b.noteRow(rowOf(b.allColumns(it, location)))
	if it.relation != nil {
		row.T.Def.Schema, row.T.Def.Name = it.relation.Schema, it.relation.Name
		for i, column := range it.relation.Columns { // The row has its table's type, whatever an alias calls the columns.
			row.T.Def.Fields[i].Name = column.Name
		}
		if b.Catalog.Upstream == nil && it.relation.HasRowType() && len(row.Fields) == len(it.relation.Columns) {
			row.T.Def.RowType = it.relation.OID + catalog.RowTypeOffset
		}
	} else if it.rowType != nil {
		*row.T.Def = *it.rowType
	}
	var whole plan.Expr = row
	if it.nullable {
		// Where an outer join found no row, the value is NULL rather than a row of NULLs.
		present := &plan.IsNull{Arg: b.presenceMarker(it, location), Negate: true}
		whole = &plan.Case{Whens: []plan.When{{Cond: present, Then: row}}, Else: &plan.Const{T: row.T}, T: row.T}
	}
	if b.wholeRows == nil {
		b.wholeRows = map[plan.Expr][]namedExpr{}
	}
	b.wholeRows[whole] = it.columns
	return whole
}

func rowOf(columns []namedExpr) *plan.Row {
	row, fields := &plan.Row{}, make([]pgtypes.Field, len(columns))
	for i, column := range columns {
		row.Fields = append(row.Fields, column.expr)
		fields[i] = pgtypes.Field{Name: column.name, Type: column.expr.Type()}
	}
	row.T = pgtypes.RecordOf(fields)
	return row
}
