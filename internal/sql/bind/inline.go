package bind

import (
	"slices"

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
func (b *binder) inlineScalar(s *scope, f *catalog.Routine, call writtenCall, chosen candidate) plan.Expr {
	if f.ReturnsSet || f.RowOf != 0 || len(f.Outputs) > 1 || len(f.Outputs) > 0 && s.clause == &fromFuncClause {
		refuseFunction(f, call.location, "returns rows in this place")
	}
	if b.mayAskFor(f) {
		return b.askFor(f, call, chosen)
	}
	c, query, results := b.bindBody(f, call, chosen)
	e := soleValue(query)
	if e == nil {
		e = &plan.Subquery{Kind: plan.ScalarSubquery, Query: c.firstRow(query), T: query.Outputs()[0].T}
	}
	e = b.resultOf(c, e, results[0])
	if f.Strict && slices.ContainsFunc(c.args, isNullLiteral) {
		return b.expansion(s, c, &plan.Const{T: e.Type()})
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
	return b.expansion(s, c, e)
}

// expansion puts the arguments into a scalar function's body.
func (b *binder) expansion(s *scope, c *inlinedCall, e plan.Expr) plan.Expr {
	for i, param := range c.params {
		// An argument can tell which query an aggregate belongs to, or be a set that multiplies the rows.
		if countUses(e, param) == 0 && readsColumns(c.args[i]) && s.level != nil && (s.isNested() || len(s.level.expand) > 0) {
			c.refuse("leaves out an argument that matters in this place")
		}
	}
	e = substitute(e, c.params, c.args)
	if sizeOf(e, maxInlinedSize) == maxInlinedSize {
		c.refuse("grows too large when it is written out")
	}
	b.inlined[e] = c.Routine
	return e
}

// isNested reports whether a query can see the columns of another.
func (s *scope) isNested() bool {
	for outer := s.parent; outer != nil; outer = outer.parent {
		if outer.level != nil && outer.level != s.level && len(outer.items) > 0 {
			return true
		}
	}
	return false
}

// checkInlinedKeys refuses grouping sets in which inlining has made an expression look like a key that was written
// otherwise. It would then be NULL in other rows than Postgres has it.
func (b *binder) checkInlinedKeys(group *plan.Group, later *plan.Select) {
	if group.Sets == nil || len(b.inlined) == 0 {
		return
	}
	var check func(e plan.Expr, inBody bool)
	check = func(e plan.Expr, inBody bool) {
		at := b.soleKeyIndex(group, e)
		if at < 0 {
			for _, operand := range plan.Operands(e) {
				check(operand, inBody || b.inlined[e] != nil)
			}
			return
		}
		_, isColumn := e.(*plan.Column)
		if f := b.inlined[e]; isColumn && f != nil || !isColumn && (inBody || f != b.inlined[group.Keys[at].Expr]) {
			unsupported(-1, "grouping sets with a key that a function's body repeats")
		}
	}
	plan.EachSlot(later, func(slot *plan.Expr) { check(*slot, false) })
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
		if plan.IsVolatile(arg) {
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
	case plan.IsVolatile(whole), c.Volatility == pgsig.Volatile && readsRelations: // The latter takes a snapshot of its own.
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
