package emit

import (
	"fmt"

	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc/aggfn"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// aggregateInEngine prints the aggregates that the engine computes exactly, or nearly all of.
func (p *printer) aggregateInEngine(c *aggregateCall) (v value, exact bool) {
	switch c.proc.Name {
	case "count":
		return p.count(c), true
	case "min", "max":
		return p.extreme(c, c.proc.Name)
	case "bool_and", "every":
		return p.extreme(c, "min")
	case "bool_or":
		return p.extreme(c, "max")
	case "sum":
		return p.sum(c)
	case "avg":
		return p.average(c)
	case "percentile_cont", "percentile_disc":
		return p.percentile(c)
	case "mode":
		return p.mode(c)
	}
	spread, isSpread := aggfn.SpreadNamed(c.proc.Name)
	switch {
	case isSpread && c.result.IsFloat():
		return p.floatSpread(c, spread)
	case isSpread:
		return p.spread(c, spread)
	}
	return p.regression(c)
}

func (p *printer) count(c *aggregateCall) value {
	counted := "*"
	if c.distinct {
		counted = "DISTINCT " + p.key(forEquality, c.args[0])
	} else if len(c.args) > 0 && !c.args[0].notNull {
		counted = p.settle(c.args[0]).sql
	}
	return value{t: pgtypes.Int8, sql: c.collect("count", counted), notNull: true}
}

func (p *printer) extreme(c *aggregateCall, function string) (value, bool) {
	arg := c.args[0]
	if arg.shown == "" && (arg.isDecimal() || p.comparesItself(c.use, arg.t)) {
		return value{t: c.result, sql: c.collect(function, p.settle(arg).sql), decimal: arg.decimal}, true
	}
	// Of equal values that are spelled differently Postgres keeps the last, as only Go does.
	if !p.typed || !p.isOwnKey(arg) && (!p.large || c.over != "" || arg.isConstant()) {
		return value{}, false
	} else if arg.shown != "" {
		v := value{t: c.result, sql: c.collect(function, arg.sql), decimal: arg.decimal}
		v.shown = c.collect("arg_"+function, arg.shown, arg.sql)
		return v, true
	} else if v, ranked := p.rankedExtreme(c, function); ranked {
		return v, true
	}
	return native(c.result, c.collect("arg_"+function, p.settle(arg).sql, p.key(c.use, arg))), true
}

// sum prints the sum of the call's argument, in the type that sum has for it.
func (p *printer) sum(c *aggregateCall) (value, bool) {
	arg := c.args[0]
	total := func() string { return c.collect("sum", c.quantifier()+p.settle(arg).sql) }
	switch oid := arg.t.OID; {
	case oid == pgtypes.Int2OID || oid == pgtypes.Int4OID:
		return native(pgtypes.Int8, castSQL(total(), "BIGINT")), true
	case !p.typed:
	case oid == pgtypes.Int8OID:
		return decimalValue(pgtypes.Numeric, total(), decimalOf(maxPrecision, 0)), true
	case p.careful:
	case arg.isDecimal() && (arg.shown == "" || !c.distinct):
		v := value{t: pgtypes.Numeric, sql: total(), decimal: decimalOf(maxPrecision, arg.scale)}
		if arg.shown != "" {
			v.shown = c.collect("max", fill("CASE WHEN $1 IS NOT NULL THEN $2 END", arg.sql, arg.shown))
		}
		return v, true
	case oid == pgtypes.NumericOID && c.over == "" && !c.distinct && arg.varies() && !arg.isDecimal() && (!arg.fallible || arg.lineage() != nil):
		return p.sumOfTexts(c), true
	case oid == pgtypes.IntervalOID && p.mayGiveUp() && !c.distinct && c.over == "":
		return p.sumOfIntervals(c), true
	case oid == pgtypes.Float8OID && c.over == "" && !c.distinct && len(c.order) == 0:
		// Where the order of the additions is defined, only Go keeps to it.
		sum := total()
		finite := sum
		if c.proc.Name == "sum" { // DuckDB starts from a positive zero, as only Postgres's avg does.
			finite = fill("CASE WHEN $1 = 0 AND $2 THEN -$1 ELSE $1 END", sum, c.collect("bool_and", call("signbit", p.settle(arg).sql)))
		}
		return native(pgtypes.Float8, fill("CASE WHEN NOT isfinite($1) THEN "+giveUp+" ELSE $2 END", sum, finite)), true
	}
	return value{}, false
}

// sumOfTexts sums stored numerics of any scale. DuckDB takes the short ones, which are most, and Go only the rest.
func (p *printer) sumOfTexts(c *aggregateCall) value {
	const scale, longest = 6, 12
	arg := c.args[0]
	shown := fill("CASE WHEN contains($1, '.') THEN strlen($1) - instr($1, '.') ELSE 0 END", arg.sql)
	short := fmt.Sprintf("(strlen(%[1]s) <= %[2]d AND %[1]s < 'A' AND %[1]s <> '-Infinity' AND %[3]s <= %[4]d)", arg.sql, longest, shown, scale)

	inEngine := c.only(short)
	part := value{t: arg.t, decimal: decimalOf(maxPrecision, scale)}
	part.sql = inEngine.collect("sum", "TRY_"+castSQL(arg.sql, decimalOf(longest, scale).typeName()))
	part.shown = castSQL(inEngine.collect("max", shown), "INTEGER")

	long := c.only("NOT " + short)
	long.result = pgtypes.Numeric
	rest := p.aggregateInGo(long, func(frame *eval.Frame) pgfunc.Accumulator {
		return pgfunc.AggregateFor(pgsig.BySignature("sum(numeric)"))(frame.Call([]pgtypes.Type{arg.t}, pgtypes.Numeric))
	})
	both := p.callGo("numeric_add(numeric,numeric)", pgtypes.Numeric, part, rest)
	return p.inGo(&plan.Coalesce{Args: []plan.Expr{placeholder(both), placeholder(part), placeholder(rest)}, T: pgtypes.Numeric}, []value{both, part, rest})
}

// average is the engine's exact sum and count, and one division in Go.
func (p *printer) average(c *aggregateCall) (value, bool) {
	if arg := c.args[0]; p.typed && arg.t.OID == pgtypes.Float4OID && arg.varies() {
		widened := *c
		widened.args, c = []value{native(pgtypes.Float8, castSQL(arg.sql, "DOUBLE"), arg)}, &widened
	}
	total, exact := p.sum(c)
	if !exact {
		return value{}, false
	}
	division, divisor := divideSignature, c.result
	if c.result.IsFloat() {
		division = "float8div(float8,float8)"
	} else if c.result.OID == pgtypes.IntervalOID {
		division, divisor = "interval_div(interval,float8)", pgtypes.Float8
	}
	if total.t.OID != c.result.OID {
		total = p.castGo(total, c.result)
	}
	return p.callGo(division, c.result, total, p.castGo(p.count(c), divisor)), true
}
