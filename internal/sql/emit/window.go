package emit

import (
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// windowCall is a window function whose inputs are constants or plain columns.
type windowCall struct {
	*aggregateCall
	window    *plan.Window
	partition []value
	terms     []term
}

// windows prints window functions in two stages, as group does.
func (p *printer) windows(b *block, q *plan.Select) *block {
	windows := q.Windows
	inputs := p.newStage()
	calls := each(windows, func(w *plan.Window) windowCall {
		return windowCall{
			aggregateCall: p.prepareAggregate(inputs, w.Proc, w.Args, w.Filter, w.Column.T), window: w,
			partition: each(p.exprs(w.PartitionBy), inputs.compute), terms: carryTerms(p.terms(w.OrderBy), inputs.compute),
		}
	})
	rows := inputs.close(b, true)
	out := p.newStage()
	results := each(calls, func(c windowCall) value {
		c.from, c.out = rows, out
		return p.anyFrame(c)
	})
	// Postgres leaves the rows as the windows have sorted them. Rankings without an ORDER BY of their own rely on that.
	for _, c := range calls {
		if len(c.partition)+len(c.terms) > 0 {
			rows.order = ordering{}
			if len(q.OrderBy) == 0 && (len(c.partition) == 0 || q.Limit != nil) {
				partition := each(c.partition, func(v value) term { return term{value: v, use: forOrder} })
				rows.order = ordering{orderSorted, append(partition, c.terms...)}
			}
			break
		}
	}
	b = out.close(rows, true)
	for i, w := range windows {
		p.provide(b, w.Column, results[i])
	}
	return b
}

func (p *printer) window(c windowCall) value {
	frame, name := c.window.Frame, c.proc.Name
	framed := c.proc.Kind == pgsig.Aggregate || strings.HasSuffix(name, "_value")
	wholePartition := frame.Start.Kind == plan.UnboundedPreceding && frame.Exclude == "" &&
		(frame.End.Kind == plan.UnboundedFollowing || len(c.terms) == 0 && frame.Mode != plan.FrameRows && frame.End.Kind == plan.CurrentRow)
	byPosition := name == "row_number" || name == "ntile" || name == "lag" || name == "lead" || framed && frame.Mode == plan.FrameRows
	if framed && wholePartition {
		frame = plan.Frame{Mode: plan.FrameRows, Start: frame.Start, End: plan.FrameBound{Kind: plan.UnboundedFollowing}}
		byPosition = c.proc.Kind != pgsig.Aggregate || dependsOnOrder(c.aggregateCall)
	}
	if byPosition { // so it does not matter which rows are peers
		c.terms = append(c.terms, c.from.order.whole()...)
	}
	if framed {
		c.over = p.framedOrder(frame, c)
	} else {
		c.over = p.orderBy(c.terms)
	}
	c.over, c.sliding = " OVER ("+p.partitionBy(c.partition)+c.over+")", frame.Start.Kind != plan.UnboundedPreceding
	if c.proc.Kind == pgsig.Aggregate {
		if !c.sliding && frame.Exclude == "" {
			c.growing = &growingFrame{partition: c.partition}
		}
		return p.aggregate(c.aggregateCall)
	}
	return p.windowFunction(c.aggregateCall)
}

func (p *printer) windowFunction(c *aggregateCall) value {
	name := c.proc.Name
	switch name {
	case "ntile":
		if c.args[0].varies() { // Postgres reads it once for each partition.
			p.refuse("ntile of a number that is not constant")
		}
		buckets := p.through(c.args[0], positiveStep(name, codes.InvalidArgumentForNtileFunction)).sql
		return native(c.result, p.unlessNull(c, c.args[0], castSQL(c.collect(name, buckets), "INTEGER")))
	case "nth_value":
		v, position := p.single(c.args[0]), p.through(c.args[1], positiveStep(name, codes.InvalidArgumentForNthValueFunction)).sql
		return value{t: c.result, sql: p.unlessNull(c, c.args[1], c.collect(name, v.sql, position)), decimal: v.decimal}
	case "first_value", "last_value":
		v := p.single(c.args[0])
		return value{t: c.result, sql: c.collect(name, v.sql), decimal: v.decimal}
	case "lag", "lead":
		return p.neighbour(c)
	}
	return value{t: c.result, sql: c.collect(name), notNull: true}
}

// positiveStep checks the count that a window function takes. NULL becomes one, for unlessNull to undo.
func positiveStep(function string, code codes.Code) *step {
	return &step{result: pgtypes.Int4, apply: func(_ *eval.Frame, v pgtypes.Value) (pgtypes.Value, error) {
		switch {
		case v.IsNull():
			return pgtypes.IntValue(1), nil
		case v.Int() <= 0:
			return v, pgerr.New(code, "argument of %s must be greater than zero", function)
		}
		return v, nil
	}}
}

func (p *printer) unlessNull(c *aggregateCall, arg value, result string) string {
	if known, is := p.known(arg); is && !known.IsNull() {
		return result
	}
	return fill("CASE WHEN $1 IS NOT NULL THEN $2 END", c.out.compute(arg).sql, result)
}

// neighbour prints lag and lead. SQLite takes no negative distance, so that is the other function's.
func (p *printer) neighbour(c *aggregateCall) value {
	values := c.args[:1:1]
	if len(c.args) == 3 {
		values = append(values, c.args[2])
	}
	values = p.unify(values, false)
	spell := func(function, distance string) string {
		return c.collect(function, append([]string{values[0].sql, distance}, sqlOf(values[1:])...)...)
	}
	v := value{t: c.result, decimal: values[0].decimal}
	if len(c.args) == 1 {
		v.sql = spell(c.proc.Name, "1")
		return v
	}
	distance := p.settle(c.args[1])
	if known, is := p.known(c.args[1]); is && !known.IsNull() && known.Int() >= 0 {
		v.sql = spell(c.proc.Name, distance.sql)
		return v
	}
	opposite, size := "lag", fill("abs(CAST(coalesce($1, 0) AS BIGINT))", distance.sql)
	if c.proc.Name == opposite {
		opposite = "lead"
	}
	v.sql = fill("CASE WHEN $1 >= 0 THEN $2 WHEN $1 < 0 THEN $3 END", c.out.carry(distance).sql, spell(c.proc.Name, size), spell(opposite, size))
	return v
}
