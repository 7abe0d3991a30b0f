package emit

import (
	"slices"
	"strconv"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// aggregateCall is one call of an aggregate, over a group or a window, whose arguments are constants or plain columns.
type aggregateCall struct {
	proc     *pgsig.Proc
	args     []value
	use      purpose
	result   pgtypes.Type
	distinct bool
	filter   string
	// order is the call's own ORDER BY, and incoming the order in which Postgres would feed it rows.
	order, incoming []term
	// over is the window clause, if any. sliding is set if rows also leave its frame.
	over    string
	sliding bool
	// growing is set instead if each frame is a start of its partition.
	growing *growingFrame
	// from has the rows. out is the stage that computes the call over them; without one, it is a subquery.
	out  *stage
	from *block
	// keys are those of a GROUP BY without grouping sets. source is nil for any other call, and in a correlated subquery.
	keys   []value
	source rereader
}

// prepareAggregate has a stage compute a call's arguments and filter.
func (p *printer) prepareAggregate(inputs *stage, proc *pgsig.Proc, args []plan.Expr, filter plan.Expr, result pgtypes.Type) *aggregateCall {
	c := &aggregateCall{proc: proc, use: orderOf(args...), result: result}
	var passes value
	if filter != nil {
		passes = p.settle(p.expr(filter))
		c.filter = inputs.carry(passes).sql
	}
	c.args = each(p.exprs(args), func(v value) value {
		if (proc.Name == "sum" || proc.Name == "avg") && filter == nil && p.isSmallQuotient(v) {
			p.wantFor(true, wishesOf(v, nil))
			return inputs.carry(v) // for quotientColumn
		}
		if v = p.settleVarying(v); filter != nil && v.varies() && v.fallible && !passes.volatile {
			// Postgres computes no argument for a row that the filter rejects.
			v.sql = fill("CASE WHEN $1 THEN $2 END", passes.sql, v.sql)
		}
		return inputs.carry(v)
	})
	return c
}

// spell is a call of one of the engine's own aggregates over the call's rows.
func (c *aggregateCall) spell(function string, args ...string) string {
	sql := call(function, args...)
	if c.filter != "" {
		sql += " FILTER (WHERE " + c.filter + ")"
	}
	return sql + c.over
}

// collect has the engine compute such a call, and returns how to read its result.
func (c *aggregateCall) collect(function string, args ...string) string {
	if c.out == nil {
		return "(" + c.from.head("", []string{c.spell(function, args...)}) + ")"
	}
	return c.out.add(c.spell(function, args...))
}

// only returns the call with one more filter.
func (c aggregateCall) only(condition string) *aggregateCall {
	if c.filter != "" {
		condition += " AND " + c.filter
	}
	c.filter = condition
	return &c
}

func (c *aggregateCall) quantifier() string {
	if c.distinct {
		return "DISTINCT "
	}
	return ""
}

// aggregate prints a call, and returns its result as the next block has it.
func (p *printer) aggregate(c *aggregateCall) value {
	if len(c.args) > 0 && c.args[0].deferred != nil && c.args[0].varies() {
		c.args[0] = p.quotientColumn(c)
	}
	if v, exact := p.aggregateInEngine(c); exact {
		return v
	}
	start := pgfunc.AggregateFor(c.proc)
	if start == nil {
		p.fail(pgerr.Unsupported("the aggregate %s", c.proc.Signature))
		return native(c.result, "NULL")
	}
	if !c.distinct && !c.proc.OrderedSet && dependsOnOrder(c) {
		c.order = slices.Concat(c.order, c.incoming)
	}
	types, result, use := each(c.args, func(v value) pgtypes.Type { return v.t }), c.result, c.use
	accumulator := func(frame *eval.Frame) pgfunc.Accumulator {
		call := frame.Call(types, result)
		if use == forByteOrder && call.Env.Collation != nil {
			call.Env = new(*call.Env)
			call.Env.Collation = nil
		}
		return start(call)
	}
	v := p.aggregateInGo(c, accumulator)
	if p.hostsGo && (c.proc.UserDefined || c.proc.Name == "regr_count" || c.proc.OrderedSet && c.proc.Variadic != 0) {
		// Without a row SQLite never names the site, and only these aggregates are not NULL then.
		ofNone := &step{result: result, apply: func(frame *eval.Frame, _ pgtypes.Value) (pgtypes.Value, error) {
			return accumulator(frame).Result()
		}}
		none := p.through(constant(&plan.Const{T: result}), ofNone).sql
		v.sql = "CASE WHEN " + c.collect("count", "*") + " > 0 THEN " + v.sql + " ELSE " + none + " END"
	}
	return v
}

// dependsOnOrder reports whether the call's result lists its rows.
func dependsOnOrder(c *aggregateCall) bool {
	return c.result.Kind() == pgtypes.KindText && c.result.OID != pgtypes.NumericOID && c.proc.Name != "min" && c.proc.Name != "max"
}

// aggregateInGo has an accumulator fold the call's rows.
func (p *printer) aggregateInGo(c *aggregateCall, start func(*eval.Frame) pgfunc.Accumulator) value {
	var leaves leafSet
	values := slices.Concat(c.args, each(c.order, func(t term) value { return t.value }))
	exprs := each(values, func(v value) plan.Expr { return p.operand(&leaves, v) })
	feed := &feeder{
		start: start, width: len(c.args), distinct: c.distinct, order: c.order,
		types:    eval.Types(exprs),
		programs: each(exprs, func(e plan.Expr) eval.Program { return p.compile(e, leaves.columns) }),
	}
	if c.growing != nil && !p.hostsGo {
		return p.foldPartitions(c, leaves.leaves, feed)
	}
	site := p.site(&Site{Args: leaves.inputs(), Result: c.result, Aggregate: feed.newGroup, Sliding: c.sliding})
	if p.hostsGo {
		return native(c.result, c.collect(AggregateFunction, append([]string{strconv.Itoa(site)}, leaves.sql()...)...))
	}
	fields := leaves.sql()
	if len(fields) == 0 {
		fields = []string{"true"}
	}
	row := call("row", fields...)
	if c.over == "" && all(leaves.leaves, p.isSpelledOnce) { // Go then gets each row once.
		row = c.quantifier() + row
	}
	return native(c.result, p.backend.Call(site, c.result, false, []string{c.collect("list", row)}))
}

// isSpelledOnce reports whether values of v that DuckDB takes for equal are the same.
func (p *printer) isSpelledOnce(v value) bool {
	return p.isOwnKey(v) && !v.t.IsFloat() && pgtypes.Ordered(v.t)
}
