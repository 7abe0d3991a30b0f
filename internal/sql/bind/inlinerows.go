package bind

import (
	"slices"
	"strconv"

	pg "github.com/pganalyze/pg_query_go/v6"
	"google.golang.org/protobuf/proto"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// withRowsInFrom turns SELECT f(x), for a user's function that returns a set of values, into SELECT f FROM f(x) f.
func (b *binder) withRowsInFrom(stmt *pg.SelectStmt) *pg.SelectStmt {
	if len(stmt.TargetList) != 1 {
		return stmt
	}
	target := stmt.TargetList[0].GetResTarget()
	if target.Val.GetFuncCall() == nil {
		return stmt
	}
	name := b.outputName(target.Val)
	routines := b.Catalog.Routines(name)
	other := func(f *catalog.Routine) bool {
		return !b.inlines(f) || !f.ReturnsSet || f.RowOf != 0 || len(f.Outputs) > 1
	}
	if len(routines) == 0 || slices.ContainsFunc(routines, other) || !proto.Equal(stmt, parse.Select(stmt.TargetList).GetSelectStmt()) {
		return stmt
	}
	function := &pg.RangeFunction{
		Functions: []*pg.Node{pg.MakeListNode([]*pg.Node{target.Val, {}})}, Alias: &pg.Alias{Aliasname: name, Colnames: []*pg.Node{pg.MakeStrNode(name)}},
	}
	column := pg.MakeResTargetNodeWithNameAndVal(target.Name, pg.MakeColumnRefNode([]*pg.Node{pg.MakeStrNode(name)}, -1), -1)
	return parse.Select([]*pg.Node{column}, &pg.Node{Node: &pg.Node_RangeFunction{RangeFunction: function}}).GetSelectStmt()
}

// userFunctionItem binds an item of FROM that is just a call of a user's set-returning function. It returns nil for any other.
func (b *binder) userFunctionItem(s *scope, function *pg.RangeFunction) *item {
	pair := function.Functions[0].GetList().Items
	node := pair[0].GetFuncCall()
	if node == nil || len(function.Functions) > 1 || function.Ordinality || function.Coldeflist != nil || pair[1].GetList() != nil {
		return nil
	}
	call := writtenCall{variadic: node.FuncVariadic, location: node.Location}
	call.schema, call.name = b.splitName(node.Funcname, node.Location)
	if !slices.ContainsFunc(b.Catalog.Routines(call.name), func(f *catalog.Routine) bool { return f.ReturnsSet && b.inlines(f) }) {
		return nil
	}
	b.bindArguments(s, &call, node.Args)
	candidates := call.candidates(b.overloads(call.schema, call.name))
	chosen, exact := exactCandidate(candidates, typesOf(call.args))
	if b.checkChoice(call, candidates, exact); !exact {
		chosen = call.choose(candidates)
	}
	f := b.userFunction(chosen.proc)
	if f == nil || !f.ReturnsSet || !b.inlines(f) {
		unsupported(call.location, "choosing among these overloads of %s", call.name)
	}
	rows := b.inlineRows(s, f, call, chosen)
	scalar := f.RowOf == 0 && len(f.Outputs) < 2
	if rows.Alias = function.Alias.GetAliasname(); scalar && rows.Alias != "" && (len(f.Outputs) == 0 || f.Outputs[0].Name == "") {
		rows.Provides()[0].Name = rows.Alias
	}
	it := columnsItem(f.Name, function.Alias, rows)
	it.scalar = scalar
	return it
}

// inlineRows returns the query that takes the place of such a call.
func (b *binder) inlineRows(s *scope, f *catalog.Routine, call writtenCall, chosen candidate) *plan.Derived {
	c, query, results := b.bindBody(f, call, chosen)
	rows := &plan.Select{From: &plan.Derived{Query: query}}
	for i, column := range query.Outputs() {
		e, name := plan.Expr(column), f.Name
		switch {
		case f.RowOf != 0:
			name = b.Catalog.Relation(f.RowOf).Columns[i].Name
		case len(f.Outputs) > 0 && f.Outputs[i].Name != "":
			name = f.Outputs[i].Name
		case len(f.Outputs) > 1:
			name = "column" + strconv.Itoa(i+1)
		}
		if f.RowOf == 0 {
			e = b.resultOf(c, column, results[i])
		}
		rows.Targets = append(rows.Targets, b.project(s, e, name))
	}
	if f.Strict && len(c.params) > 0 {
		rows.Where = &plan.Not{Arg: b.anyIsNull(c)}
	}
	called := f.Strict || f.Volatility == pgsig.Volatile || !eval.Evaluable(&plan.Row{Fields: c.args})
	if called && slices.ContainsFunc(c.args, func(arg plan.Expr) bool { return !eval.Constant(arg) && !b.cannotLeak(arg, true) }) {
		c.refuse("may leave out an argument that can fail")
	}
	plan.EachSlot(rows, func(slot *plan.Expr) { *slot = substitute(*slot, c.params, c.args) })
	return &plan.Derived{Query: rows, Lateral: slices.ContainsFunc(c.args, func(arg plan.Expr) bool { return b.readsLevel(s.level, arg) })}
}
