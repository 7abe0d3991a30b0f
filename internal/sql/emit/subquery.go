package emit

import (
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

func (p *printer) subquery(e *plan.Subquery) value {
	return p.subqueryAs(e, func(v value) value { return v })
}

// subqueryAs has a scalar subquery convert its own value.
func (p *printer) subqueryAs(e *plan.Subquery, convert func(value) value) (v value) {
	defer p.guardOuterZeros(e.Query)()
	p.level++
	defer func(orderless bool) { p.level, p.orderless = p.level-1, orderless }(p.orderless)
	p.orderless = false
	volatileCalls, fallibleCalls := p.volatileCalls, p.fallibleCalls
	switch e.Kind {
	case plan.ExistsSubquery:
		b, _ := p.query(e.Query)
		v = native(pgtypes.Bool, "(EXISTS ("+p.render(b, nil, false)+"))")
	case plan.ScalarSubquery:
		v = p.scalarSubquery(e.Query, e.T, convert)
	case plan.ArraySubquery:
		v = p.rewritten(collectArray(e))
	default:
		if tests := p.memberTests(e); tests != nil {
			v = p.membership(e, tests)
		} else {
			v = p.rewritten(foldTest(e))
		}
	}
	v.subquery, v.volatile = true, v.volatile || p.volatileCalls > volatileCalls
	v.fallible = v.fallible || !p.decorrelates && p.fallibleCalls > fallibleCalls
	return v
}

// rewritten prints an expression that the printer has made itself.
func (p *printer) rewritten(e plan.Expr) value {
	p.noteReads(&plan.Select{Where: e})
	return p.settle(p.expr(e))
}

func (p *printer) scalarSubquery(q plan.Query, t pgtypes.Type, convert func(value) value) value {
	b, values := p.query(q)
	v := p.single(convert(values[0]))
	if hasOneRowAtMost(q) || p.countsScalarRows && !p.careful {
		return value{t: t, sql: "(" + p.render(b, []string{v.sql}, false) + ")", decimal: v.decimal}
	}
	// DuckDB's own check also fails for outer rows that never ask for the value. This one is made outside the subquery.
	s := p.newStage()
	v = s.carry(v)
	v = p.aggregateInGo(&aggregateCall{args: []value{v}, result: t, from: s.close(b, false)}, newOnlyRow)
	check := p.out.Sites[len(p.out.Sites)-1]
	check.Speculative = p.decorrelates && (p.level > 1 || p.conditional+p.filtering+p.onDemand > 0)
	v.fallible = true
	p.fallibleCalls++
	return v
}

func hasOneRowAtMost(q plan.Query) bool {
	selection, is := q.(*plan.Select)
	if !is {
		return false
	}
	limit := selection.Limit
	if cast, is := limit.(*plan.Cast); is {
		limit = cast.Arg
	}
	if limit, is := limit.(*plan.Const); is && limit.Value == pgtypes.IntValue(1) && !selection.WithTies {
		return true
	}
	if group := selection.Group; group != nil {
		return len(selection.Expand)+len(group.Keys) == 0 && len(group.Sets) <= 1
	}
	return len(selection.Expand) == 0 && selection.From == nil
}

// aggregateOf is a subquery that yields one aggregate of all of q's rows.
func aggregateOf(q plan.Query, signature string, arg plan.Expr, result pgtypes.Type) plan.Expr {
	column := &plan.Column{T: result}
	return &plan.Subquery{Kind: plan.ScalarSubquery, T: result, Query: &plan.Select{
		From:    &plan.Derived{Query: q},
		Group:   &plan.Group{Aggregates: []*plan.Aggregate{{Proc: pgsig.BySignature(signature), Args: []plan.Expr{arg}, Column: column}}},
		Targets: []plan.Projection{{Expr: column, Column: &plan.Column{T: result}}},
	}}
}

func collectArray(e *plan.Subquery) plan.Expr {
	element, signature := e.Query.Outputs()[0], "array_agg(anynonarray)"
	if element.T.OID == e.T.OID {
		signature = "array_agg(anyarray)"
	}
	empty := &plan.Const{Value: pgtypes.TextValue("{}"), T: e.T}
	return &plan.Coalesce{Args: []plan.Expr{aggregateOf(e.Query, signature, element, e.T), empty}, T: e.T}
}

// foldTest spells ANY and ALL in one pass. Ranking the outcomes false, NULL, true as 0, 1, 2 makes them max and min.
func foldTest(e *plan.Subquery) plan.Expr {
	const isFalse, isNull, isTrue = 0, 1, 2
	rank := func(n int64) plan.Expr { return &plan.Const{Value: pgtypes.IntValue(n), T: pgtypes.Int4} }
	signature, ofNone := "max(int4)", rank(isFalse)
	if e.Kind == plan.AllSubquery {
		signature, ofNone = "min(int4)", rank(isTrue)
	}
	outcome := &plan.Coalesce{T: pgtypes.Int4, Args: []plan.Expr{
		&plan.Call{Proc: pgsig.BySignature("int4mul(int4,int4)"), T: pgtypes.Int4, Args: []plan.Expr{
			&plan.Cast{Arg: e.Test, T: pgtypes.Int4, Explicit: true}, rank(isTrue),
		}},
		rank(isNull),
	}}
	folded := &plan.Coalesce{Args: []plan.Expr{aggregateOf(e.Query, signature, outcome, pgtypes.Int4), ofNone}, T: pgtypes.Int4}
	return &plan.Compare{Op: plan.Equal, Left: &plan.NullIf{Left: folded, Right: rank(isNull)}, Right: rank(isTrue)}
}

// existsMatch is true exactly when an ANY subquery is.
func existsMatch(e *plan.Subquery) *plan.Subquery {
	return &plan.Subquery{Kind: plan.ExistsSubquery, T: pgtypes.Bool, Query: &plan.Select{From: &plan.Derived{Query: e.Query}, Where: e.Test}}
}

// memberTests returns the comparisons of an ANY or ALL subquery that the engine's IN can do, or nil.
func (p *printer) memberTests(e *plan.Subquery) []*plan.Compare {
	wanted, terms := plan.Equal, plan.Conjuncts(e.Test)
	if e.Kind == plan.AllSubquery {
		wanted, terms = plan.NotEqual, []plan.Expr{e.Test}
	}
	var tests []*plan.Compare
	for _, term := range terms {
		test, is := term.(*plan.Compare)
		if !is || test.Op != wanted || len(terms) > 1 && !p.rowIn {
			return nil
		}
		tests = append(tests, test)
	}
	return tests
}

func (p *printer) membership(e *plan.Subquery, tests []*plan.Compare) value {
	b := p.derived(e.Query)
	b.order = ordering{}
	var lefts, rights []string
	var operands []value
	for _, test := range tests {
		p.level--
		left := p.expr(test.Left)
		p.level++
		keys := p.keys(forEquality, left, p.expr(test.Right))
		lefts, rights, operands = append(lefts, keys[0]), append(rights, keys[1]), append(operands, left)
	}
	operator := " IN ("
	if e.Kind == plan.AllSubquery {
		operator = " NOT IN ("
	}
	return comparison("("+call("", lefts...)+operator+p.render(b, rights, false)+"))", operands)
}

// arrayLookup turns x = ANY (constant array), and x <> ALL, into a subquery over the elements, for which the
// engine can use an index or a hash table. It returns nil for any other test.
func arrayLookup(e *plan.AnyOf) *plan.Subquery {
	kind, wanted := plan.AnySubquery, plan.Equal
	if e.All {
		kind, wanted = plan.AllSubquery, plan.NotEqual
	}
	test, is := e.Test.(*plan.Compare)
	if !is || test.Op != wanted || !eval.Constant(e.Array) || eval.Constant(e.Left) {
		return nil
	}
	// A NULL array makes the test NULL, as an array of one NULL does.
	oneNull := &plan.Const{Value: pgtypes.TextValue("{NULL}"), T: e.Array.Type()}
	array := &plan.Coalesce{Args: []plan.Expr{e.Array, oneNull}, T: oneNull.T}
	element, output := &plan.Column{T: e.Elem.T}, &plan.Column{T: e.Elem.T}
	unnest := &plan.Call{Proc: pgsig.BySignature("unnest(anyarray)"), Args: []plan.Expr{array}, T: e.Elem.T}
	return &plan.Subquery{
		Kind: kind, T: pgtypes.Bool,
		Test: &plan.Compare{Op: wanted, Left: substitute(test.Left, e.Operand, e.Left), Right: substitute(test.Right, e.Elem, output)},
		Query: &plan.Select{
			From:    &plan.FuncScan{Funcs: []plan.TableFunc{{Expr: unnest, Columns: []*plan.Column{element}}}},
			Targets: []plan.Projection{{Expr: element, Column: output}},
		},
	}
}

// listLookup is arrayLookup for a long IN list of constants, which DuckDB would be slow to parse and plan.
func (p *printer) listLookup(e *plan.In) *plan.Subquery {
	const longList = 200
	if !p.typed || len(e.List) < longList {
		return nil
	}
	t := e.List[0].Type().Bare()
	arrayType, exists := t.Array()
	if !exists || slices.ContainsFunc(e.List, func(item plan.Expr) bool { return item.Type().OID != t.OID }) {
		return nil
	}
	operand, element := &plan.Column{T: e.Arg.Type()}, &plan.Column{T: t}
	return arrayLookup(&plan.AnyOf{
		Left: e.Arg, Array: &plan.Array{Elems: e.List, T: arrayType}, Operand: operand, Elem: element,
		Test: &plan.Compare{Op: plan.Equal, Left: operand, Right: element},
	})
}

func substitute(e plan.Expr, column *plan.Column, by plan.Expr) plan.Expr {
	if e == plan.Expr(column) {
		return by
	}
	return plan.Map(e, func(operand plan.Expr) plan.Expr { return substitute(operand, column, by) })
}
