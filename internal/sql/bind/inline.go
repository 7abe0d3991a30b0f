package bind

import (
	"slices"
	"strconv"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// Each use of a parameter repeats its argument, so nested calls can grow exponentially. These bound that.
const maxInlinedCalls, maxInlinedSize = 1_000, 2_000

// inlinedCall is a call of a user's SQL function, whose body takes its place.
type inlinedCall struct {
	*catalog.Routine
	location int32
	args     []plan.Expr
	// params stand for args while the body is bound, since an argument belongs to the caller's query and not to the body's.
	params []*plan.Column
	outer  *inlinedCall
}

func (c *inlinedCall) refuse(why string) { refuseFunction(c.Routine, c.location, why) }

// inlineScalar binds a call that yields one value.
func (b *binder) inlineScalar(f *catalog.Routine, call writtenCall, chosen candidate) plan.Expr {
	if f.ReturnsSet || f.RowOf != 0 || len(f.Outputs) > 1 {
		refuseFunction(f, call.location, "returns rows in this place")
	}
	c, query, results := b.bindBody(f, call, chosen)
	e := soleValue(query)
	if e == nil {
		e = &plan.Subquery{Kind: plan.ScalarSubquery, Query: c.firstRow(query), T: query.Outputs()[0].T}
	}
	e = b.resultOf(c, e, results[0])
	if f.Strict && slices.ContainsFunc(c.args, isNullLiteral) {
		return &plan.Const{T: e.Type()}
	}
	eager := f.Strict || f.Volatility == pgsig.Immutable && !isImmutable(e)
	for i, param := range c.params {
		eager = eager || countUses(e, param) > 1 && !isCheap(c.args[i])
	}
	if f.Strict && slices.ContainsFunc(c.params, func(param *plan.Column) bool { return !isNullWith(e, param) }) {
		e = &plan.Case{Whens: []plan.When{{Cond: b.anyIsNull(c), Then: &plan.Const{T: e.Type()}}}, Else: e, T: e.Type()}
	}
	// Where Postgres makes the call, it computes the arguments first, and so may fail on one that the body does not need.
	for i, param := range c.params {
		switch {
		case alwaysComputes(e, param) || b.cannotLeak(c.args[i], true):
		case !eval.Evaluable(e): // It never inlines a subquery.
			computed := b.operator(">=", b.callNamed("num_nulls", c.location, param), integer(0), c.location)
			e = &plan.Case{Whens: []plan.When{{Cond: computed, Then: e}}, Else: &plan.Const{T: e.Type()}, T: e.Type()}
		case eager:
			c.refuse("may leave out an argument that can fail")
		}
	}
	e = substitute(e, c.params, c.args)
	if sizeOf(e, maxInlinedSize) == maxInlinedSize {
		c.refuse("grows too large when it is written out")
	}
	return e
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
	if !slices.ContainsFunc(b.Catalog.Routines(call.name), func(f *catalog.Routine) bool { return f.ReturnsSet }) {
		return nil
	}
	b.bindArguments(s, &call, node.Args)
	candidates := call.candidates(b.overloads(call.schema, call.name))
	chosen, exact := exactCandidate(candidates, typesOf(call.args))
	if b.checkChoice(call, candidates, exact); !exact {
		chosen = call.choose(candidates)
	}
	f := b.userFunction(chosen.proc)
	if f == nil || !f.ReturnsSet {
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

// bindBody returns the function's query, which reads the call's params, and the types that its columns must be cast to.
func (b *binder) bindBody(f *catalog.Routine, call writtenCall, chosen candidate) (_ *inlinedCall, query plan.Query, results []pgtypes.Type) {
	c := &inlinedCall{Routine: f, location: call.location, outer: b.call}
	if f.Obstacle != "" {
		c.refuse(f.Obstacle)
	}
	for outer := c.outer; outer != nil; outer = outer.outer {
		if outer.Routine == f {
			c.refuse("is recursive")
		}
	}
	if b.inlinedCalls++; b.inlinedCalls > maxInlinedCalls {
		c.refuse("is called too often")
	}
	c.args, results = b.userArguments(f, call, chosen)
	for _, arg := range c.args {
		if isVolatile(arg) {
			c.refuse("is given a volatile argument")
		}
		c.params = append(c.params, b.newColumn(&scope{level: &level{}}, "parameter", arg.Type()))
	}
	b.shareCollation(c)
	body, err := parse.FunctionBody(f.Body, f.Resolved)
	if err != nil {
		c.refuse("is not one SELECT")
	}
	path := b.callersPath
	if f.Resolved {
		path = nil
	}
	defer b.enter(place{viewpoint: viewpoint{policyOf: b.policyOf, call: c}, period: b.period, parameters: c}, path)()
	accesses := len(b.out.Accesses)
	if err := run(func() { query = b.typedQuery(&scope{parent: &scope{}}, body) }); err != nil {
		failInDefinition(err, call.location, "function "+f.Signature)
	}
	b.checkBody(c, query, len(results), len(b.out.Accesses) > accesses)
	b.out.Functions = appendNew(b.out.Functions, f)
	return c, query, results
}

func (b *binder) checkBody(c *inlinedCall, query plan.Query, width int, readsRelations bool) {
	whole := &plan.Subquery{Query: query}
	readsState := readsRelations || holds(whole, func(e plan.Expr) bool {
		call, is := e.(*plan.Call)
		return is && (pgfunc.NeedsSession(call.Proc) || call.Proc.Volatility == pgsig.Stable && len(call.Args) == 0)
	})
	switch {
	case isVolatile(whole), c.Volatility == pgsig.Volatile && readsRelations: // The latter takes a snapshot of its own.
		c.refuse("is volatile")
	case c.Volatility == pgsig.Immutable && readsState: // A prepared statement may keep an old value of it.
		c.refuse("is not as immutable as it is declared")
	case c.RowOf == 0 && len(query.Outputs()) != width:
		c.refuse("returns a row as one value")
	case c.RowOf != 0:
		table := b.Catalog.Relation(c.RowOf)
		if table == nil || !slices.EqualFunc(query.Outputs(), table.Columns, func(got *plan.Column, want *catalog.Column) bool {
			return got.Table == table.OID && got.Num == want.Num
		}) {
			c.refuse("builds rows of another type")
		}
	}
}

// shareCollation gives the parameters the one collation that Postgres derives from all the arguments.
func (b *binder) shareCollation(c *inlinedCall) {
	shared := b.collationOf(c.args...)
	if c.Resolved && shared.name != "" { // Such a body keeps the collations that it had when it was made.
		c.refuse("has a body in standard SQL, and is given text in a collation of its own")
	}
	for i, arg := range c.args {
		if shared.explicit || isCollatable(arg.Type()) && b.collationOf(arg) != shared {
			c.refuse("is given text under a COLLATE clause or in two collations")
		}
		b.inherit(c.params[i], false, arg)
	}
}

// resultOf casts what the body yields to what the function returns.
func (b *binder) resultOf(c *inlinedCall, e plan.Expr, t pgtypes.Type) plan.Expr {
	if !canCoerce(e.Type(), t, pgsig.Assignment) {
		c.refuse("returns another type than it is declared to")
	}
	e = b.coerce(e, t, pgsig.Assignment)
	if !isCollatable(t) || b.collationOf(e) == b.collationOf(c.args...) {
		return e
	}
	// The result has the collation of the arguments, whatever the body's is. A subquery's column can have its own.
	if b.collationOf(c.args...).name != "" || b.collationOf(e).explicit {
		c.refuse("changes the collation of its text")
	}
	target := plan.Projection{Expr: e, Column: b.newColumn(&scope{}, c.Name, e.Type())}
	return &plan.Subquery{Kind: plan.ScalarSubquery, Query: &plan.Select{Targets: []plan.Projection{target}}, T: e.Type()}
}

// firstRow limits a scalar function's query to its first row. Which that is must not be left to an engine's plan.
func (c *inlinedCall) firstRow(query plan.Query) plan.Query {
	body := query
	if with, is := query.(*plan.With); is {
		body = with.Body
	}
	q, is := body.(*plan.Select)
	if !is || len(q.Expand) > 0 {
		c.refuse("takes the first of several rows")
	}
	limit, _ := uncast(q.Limit).(*plan.Const)
	switch {
	case q.Group != nil && len(q.Group.Keys) == 0 && q.Group.Sets == nil, q.Group == nil && (q.From == nil || findsByKey(q)):
	case q.OrderBy != nil && q.Limit == nil:
		q.Limit = &plan.Const{Value: pgtypes.IntValue(1), T: pgtypes.Int8}
	case q.OrderBy == nil || q.WithTies || limit == nil || limit.Value != pgtypes.IntValue(1):
		c.refuse("takes the first of several rows")
	}
	return query
}

func isNullLiteral(e plan.Expr) bool {
	constant, is := uncast(e).(*plan.Const)
	return is && constant.Value.IsNull()
}

func uncast(e plan.Expr) plan.Expr {
	if cast, is := e.(*plan.Cast); is {
		return cast.Arg
	}
	return e
}

// findsByKey reports whether a query reads one table, and gives all columns of one of its unique keys.
func findsByKey(q *plan.Select) bool {
	scan, is := q.From.(*plan.Scan)
	if !is {
		return false
	}
	isGiven := func(key catalog.IndexKey) bool {
		column := scan.Columns[scan.Relation.IndexOfNum(key.Column)]
		gives := func(side, other plan.Expr) bool {
			return (side == plan.Expr(column) || column.T.OID == pgtypes.VarcharOID && side.Type() == pgtypes.Text && uncast(side) == plan.Expr(column)) &&
				!holds(other, func(e plan.Expr) bool { own, _ := e.(*plan.Column); return slices.Contains(scan.Columns, own) })
		}
		return slices.ContainsFunc(plan.Conjuncts(q.Where), func(condition plan.Expr) bool {
			c, is := condition.(*plan.Compare)
			return is && c.Op == plan.Equal && (gives(c.Left, c.Right) || gives(c.Right, c.Left))
		})
	}
	return slices.ContainsFunc(scan.Relation.Indexes, func(index *catalog.Index) bool {
		return index.Unique && index.Where == "" && !slices.ContainsFunc(index.Keys, func(key catalog.IndexKey) bool { return key.Column == 0 || !isGiven(key) })
	})
}

// anyIsNull is the test of a STRICT function. Unlike OR, GREATEST computes all its operands.
func (b *binder) anyIsNull(c *inlinedCall) plan.Expr {
	tests := make([]plan.Expr, len(c.params))
	for i, param := range c.params {
		tests[i] = &plan.IsNull{Arg: param}
	}
	if len(tests) > 1 && slices.ContainsFunc(c.args[1:], func(arg plan.Expr) bool { return !b.cannotLeak(arg, true) }) {
		return &plan.MinMax{Greatest: true, Args: tests, T: pgtypes.Bool}
	}
	return conjoin(true, tests...)
}

// namedParameter resolves x or f.x in the body of a function f, where no column is meant. It returns nil if there is none.
func (b *binder) namedParameter(ref *pg.ColumnRef) plan.Expr {
	c, names := b.parameters, parse.Names(ref.Fields)
	if c == nil || len(names) > 2 || len(names) == 2 && names[0] != c.Name {
		return nil
	}
	if at := slices.Index(c.ArgNames, names[len(names)-1]); at >= 0 && c.ArgNames[at] != "" {
		return c.params[at]
	}
	return nil
}

func (c *inlinedCall) numberedParameter(ref *pg.ParamRef) plan.Expr {
	if ref.Number < 1 || int(ref.Number) > len(c.params) {
		c.refuse("reads a parameter that it lacks")
	}
	return c.params[ref.Number-1]
}

// isNullWith reports whether e is surely NULL when a column is, and computes all its parts before it finds that out.
func isNullWith(e plan.Expr, column *plan.Column) bool {
	switch e := e.(type) {
	case *plan.Column:
		return e == column
	case *plan.Call:
		if !e.Proc.Strict {
			return false
		}
	case *plan.Compare:
		if e.Op == plan.Distinct || e.Op == plan.NotDistinct {
			return false
		}
	case *plan.Cast, *plan.Not:
	default:
		return false
	}
	// A part without parameters could fail, which it does not in a call that is never made.
	operands := plan.Operands(e)
	return slices.ContainsFunc(operands, func(operand plan.Expr) bool { return isNullWith(operand, column) }) &&
		!slices.ContainsFunc(operands, func(operand plan.Expr) bool {
			_, isLeaf := uncast(operand).(*plan.Const)
			_, isColumn := operand.(*plan.Column)
			return !isLeaf && !isColumn && !isNullWith(operand, column)
		})
}

// alwaysComputes reports whether e reads a column outside all its branches.
func alwaysComputes(e plan.Expr, column *plan.Column) bool {
	operands := plan.Operands(e)
	switch e := e.(type) {
	case *plan.Column:
		return e == column
	case *plan.Case, *plan.Coalesce, *plan.Logic, *plan.In:
		operands = operands[:1]
	case *plan.Subquery:
		operands = nil
	}
	return slices.ContainsFunc(operands, func(operand plan.Expr) bool { return alwaysComputes(operand, column) })
}

func countUses(e plan.Expr, column *plan.Column) (uses int) {
	plan.Walk(e, func(e plan.Expr) bool {
		uses += score(e == plan.Expr(column))
		return true
	})
	return uses
}

// isCheap reports whether Postgres is sure to repeat an argument rather than call the function.
func isCheap(arg plan.Expr) bool {
	const operators = 10
	return eval.Evaluable(arg) && sizeOf(arg, operators) < operators
}

func isImmutable(e plan.Expr) bool {
	return !holds(e, func(e plan.Expr) bool {
		call, isCall := e.(*plan.Call)
		cast, isCast := e.(*plan.Cast)
		return isCall && call.Proc.Volatility != pgsig.Immutable || isCast && castReadsSettings(cast.Arg.Type(), cast.T)
	})
}

// sizeOf counts e's nodes, up to a limit.
func sizeOf(e plan.Expr, limit int) (size int) {
	plan.Walk(e, func(plan.Expr) bool {
		size = min(size+1, limit)
		return size < limit
	})
	return size
}
