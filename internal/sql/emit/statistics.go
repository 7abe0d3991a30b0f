package emit

import (
	"bytes"

	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc/aggfn"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// spread finishes a variance or a standard deviation in Go, from the engine's exact sums.
func (p *printer) spread(c *aggregateCall, spread aggfn.Spread) (value, bool) {
	arg := c.args[0]
	if !p.typed || p.careful || c.distinct || arg.isConstant() {
		return value{}, false
	}
	if arg.t.IsInteger() {
		arg, _ = p.castDecimal(arg, pgtypes.Numeric)
	}
	square, exact := decimalProduct(p, &plan.Call{T: pgtypes.Numeric}, []value{arg, arg})
	if !exact {
		return value{}, false
	}
	totals := []value{p.count(c)}
	for _, term := range []value{arg, square} {
		part := *c
		part.args = []value{term}
		total, _ := p.sum(&part)
		totals = append(totals, p.single(total))
	}
	site := &Site{Args: inputsOf(totals), Result: c.result, Scalar: func(_ *eval.Frame, row []pgtypes.Value) (pgtypes.Value, error) {
		if row[0].Int() == 0 {
			return pgtypes.Null, nil
		}
		return aggfn.Totals{Count: row[0].Int(), Sum: row[1].Numeric(), SumOfSquares: row[2].Numeric()}.Spread(spread)
	}}
	return native(c.result, p.backend.Call(p.site(site), c.result, false, sqlOf(totals))), true
}

// foldsFloats reports whether DuckDB may compute a statistic of floats. Its last digits depend on the order of the rows,
// so where Postgres has a fixed one, only Go's are the same.
func (p *printer) foldsFloats(c *aggregateCall) bool {
	return p.large && p.mayGiveUp() && c.over == "" && !c.distinct && len(c.order) == 0 && all(c.args, value.varies)
}

// finiteOnly is a statistic that gives up if an infinity or a NaN went into it, or came out.
func finiteOnly(statistic, witness string) value {
	return native(pgtypes.Float8, fill("CASE WHEN NOT isfinite($2) OR NOT isfinite($1) THEN "+giveUp+" ELSE $1 END", statistic, witness))
}

func (p *printer) floatSpread(c *aggregateCall, spread aggfn.Spread) (value, bool) {
	if !p.foldsFloats(c) {
		return value{}, false
	}
	function, arg := "var_pop", castSQL(c.args[0].sql, "DOUBLE")
	if spread.Sample {
		function = "var_samp"
	}
	result := c.collect(function, arg)
	if spread.Root {
		result = call("sqrt", result)
	}
	return finiteOnly(result, c.collect("sum", arg)), true
}

// regressions are templates of the count $1, the sums of x and y $2 and $3, and the sums of squares and of products
// about their means: $4 of x, $5 of y, and $6.
var regressions = map[string]string{
	"regr_avgx":      "$2 / $1",
	"regr_avgy":      "$3 / $1",
	"regr_sxx":       "$4",
	"regr_syy":       "$5",
	"regr_sxy":       "$6",
	"covar_pop":      "$6 / $1",
	"covar_samp":     "CASE WHEN $1 > 1 THEN $6 / ($1 - 1) END",
	"regr_slope":     "CASE WHEN $4 <> 0 THEN $6 / $4 END",
	"regr_intercept": "CASE WHEN $4 <> 0 THEN ($3 - $2 * $6 / $4) / $1 END",
	"regr_r2":        "CASE WHEN $4 = 0 THEN NULL WHEN $5 = 0 THEN 1 ELSE $6 * $6 / ($4 * $5) END",
	"corr":           "CASE WHEN $4 <> 0 AND $5 <> 0 THEN $6 / sqrt($4 * $5) END",
}

func (p *printer) regression(c *aggregateCall) (value, bool) {
	template := regressions[c.proc.Name]
	if template == "" || !p.foldsFloats(c) {
		return value{}, false
	}
	// A row counts only if it has both. DuckDB drops the aggregates that the template leaves out.
	both := p.extend(c.from, fill("CASE WHEN $2 IS NOT NULL THEN $1 END", c.args[0].sql, c.args[1].sql), fill("CASE WHEN $1 IS NOT NULL THEN $2 END", c.args[0].sql, c.args[1].sql))
	y, x := both[0], both[1]
	count, sumX, sumY := c.collect("count", x), c.collect("sum", x), c.collect("sum", y)
	total := func(function string, args ...string) string {
		return "(" + c.collect(function, args...) + " * " + count + ")"
	}
	result := fill(template, count, sumX, sumY, total("var_pop", x), total("var_pop", y), total("covar_pop", y, x))
	return finiteOnly("("+result+")", sumX+" + "+sumY), true
}

// percentile has Go pick from a list of the values, which need not be sorted for that. DuckDB's own quantiles round differently.
func (p *printer) percentile(c *aggregateCall) (value, bool) {
	const fewDigits = 18
	fractions, known := p.known(c.args[0])
	arg := c.args[1]
	fixedSize := arg.t.Kind() != pgtypes.KindText && arg.t.OID != pgtypes.BoolOID || arg.isDecimal() && arg.precision <= fewDigits && arg.shown == ""
	if !p.typed || !known || arg.isConstant() || !fixedSize || arg.t.OID == pgtypes.IntervalOID && !p.large {
		return value{}, false
	}
	types, interpolates, descending := []pgtypes.Type{c.args[0].t, arg.t}, c.proc.Name == "percentile_cont", c.order[0].descending
	site := &Site{Args: inputsOf([]value{arg}), Result: c.result}
	site.Pick = func(frame *eval.Frame, count int, nth func(int) pgtypes.Value) (pgtypes.Value, error) {
		sorted := aggfn.Sorted{Count: count, Nth: nth}
		if descending {
			sorted.Nth = func(n int) pgtypes.Value { return nth(count - 1 - n) }
		}
		return aggfn.Percentile(frame.Call(types, site.Result), interpolates, fractions, sorted)
	}
	return native(c.result, p.backend.Call(p.site(site), c.result, false, []string{c.collect("list", arg.sql)})), true
}

// mode has DuckDB count each value, and Go pick from the counts.
func (p *printer) mode(c *aggregateCall) (value, bool) {
	arg, order := c.args[0], c.order[0]
	if !p.typed || arg.isConstant() || !p.isSpelledOnce(arg) {
		return value{}, false
	}
	site := &Site{Args: []Input{{Type: arg.t}, {Type: pgtypes.Int8}}, Result: c.result, Aggregate: func(frame *eval.Frame) pgfunc.Accumulator {
		return &commonest{frame: frame, order: order}
	}}
	return native(c.result, p.backend.Call(p.site(site), c.result, false, []string{call("map_entries", c.collect("histogram", arg.sql))})), true
}

// commonest takes each value with its count. Of those that tie, it keeps the first in an order.
type commonest struct {
	frame *eval.Frame
	order term
	best  pgtypes.Value
	key   []byte
	count int64
}

func (m *commonest) Add(row []pgtypes.Value) error {
	if count := row[1].Int(); count >= m.count {
		if key := m.order.appendKey(nil, m.frame, row[0]); count > m.count || bytes.Compare(key, m.key) < 0 {
			m.best, m.key, m.count = row[0], key, count
		}
	}
	return nil
}

func (m *commonest) Result() (pgtypes.Value, error) { return m.best, nil }
