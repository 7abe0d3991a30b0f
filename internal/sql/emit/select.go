package emit

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// query prints q up to its select list, and returns the values of its outputs there.
func (p *printer) query(q plan.Query) (*block, []value) {
	switch q := q.(type) {
	case *plan.Select:
		return p.selection(q)
	case *plan.SetOp:
		return p.setOperation(q)
	case *plan.Values:
		return p.valuesList(q)
	case *plan.With:
		return p.with(q)
	}
	panic(fmt.Sprintf("unknown query %T", q))
}

func (p *printer) selection(q *plan.Select) (*block, []value) {
	if !p.decorrelates {
		q = filterBeforeGrouping(q)
	}
	if q.Group != nil || len(q.OrderBy) > 0 {
		p.buffered++
		defer func() { p.buffered-- }()
	}
	if q.Limit != nil {
		p.onDemand++
		defer func() { p.onDemand-- }()
	}
	defer func(was bool) { p.orderless = was }(p.orderless)
	p.orderless = ignoresOrder(q, p.orderless)
	b := &block{order: ordering{kind: orderAsMade}}
	maps.Copy(p.pins, pinsOf(q))
	where := plan.Conjuncts(q.Where)
	if join, is := q.From.(*plan.Join); is {
		b = p.join(join, &where)
	} else if q.From != nil {
		b = p.source(q.From)
	}
	b.where = append(p.lookups(where, nil), p.conditions(where)...)
	if q.Group != nil {
		b = p.group(b, guardAggregates(q), len(q.OrderBy) > 0 && (q.Limit != nil || len(q.Group.Keys) > 1))
	}
	if len(q.Windows) > 0 {
		b = p.windows(b, q)
		p.unrepeatable++
	}
	var values []value
	if expandsLast(q) {
		b, values = p.arrangeThenExpand(b, q)
	} else {
		b, values = p.expandThenArrange(b, q)
	}
	if q.Limit != nil || q.Offset != nil {
		b, values = p.slice(b, q, values)
		p.unrepeatable++
	}
	return b, values
}

func (p *printer) expandThenArrange(b *block, q *plan.Select) (*block, []value) {
	for _, scan := range q.Expand {
		b = p.expand(b, scan)
	}
	projections := slices.Concat(q.Targets, q.Extras)
	values := each(expressionsOf(projections), p.target)
	if len(q.DistinctOn)+len(q.OrderBy) > 0 {
		b, values = p.arrange(b, q, plan.ColumnsOf(projections), values)
	}
	return b, values[:len(q.Targets)]
}

// arrangingKeys lists what a query's DISTINCT ON and ORDER BY read.
func arrangingKeys(q *plan.Select) []plan.Projection {
	return slices.DeleteFunc(slices.Concat(q.Targets, q.Extras), func(projection plan.Projection) bool {
		return !slices.Contains(q.DistinctOn, projection.Column) && !sortsOn(q, projection.Column)
	})
}

func sortsOn(q *plan.Select, column *plan.Column) bool {
	return slices.ContainsFunc(q.OrderBy, func(key plan.SortKey) bool { return reads(key.Expr, column) })
}

// expandsLast reports whether set-returning functions run only for the rows that DISTINCT ON keeps. Postgres puts
// them off until after a sort that does not need them.
func expandsLast(q *plan.Select) bool {
	if len(q.Expand) == 0 || len(q.DistinctOn) == 0 || len(q.OrderBy) == 0 {
		return false
	}
	keys := &plan.Derived{Query: &plan.Select{Targets: arrangingKeys(q)}, Lateral: true}
	return !slices.ContainsFunc(q.Expand, func(scan *plan.FuncScan) bool { return readsAny(keys, scan.Provides()) })
}

func (p *printer) arrangeThenExpand(b *block, q *plan.Select) (*block, []value) {
	keys := arrangingKeys(q)
	columns := slices.Concat(plan.ColumnsOf(keys), b.scope)
	b, values := p.arrange(b, q, columns, slices.Concat(p.exprs(expressionsOf(keys)), each(b.scope, p.column)))
	p.bind(columns, values)
	b.scope = columns
	for _, scan := range q.Expand {
		b = p.expand(b, scan)
	}
	return b, each(q.Targets, func(target plan.Projection) value {
		if slices.Contains(keys, target) {
			return p.column(target.Column)
		}
		return p.expr(target.Expr)
	})
}

// arrange applies DISTINCT and ORDER BY to the values of a select list's columns.
func (p *printer) arrange(b *block, q *plan.Select, columns []*plan.Column, values []value) (*block, []value) {
	for i, column := range columns {
		if sortsOn(q, column) || slices.Contains(q.DistinctOn, column) {
			values[i] = p.settleVarying(values[i])
		}
	}
	wholeRows := !slices.ContainsFunc(columns, func(c *plan.Column) bool { return !slices.Contains(q.DistinctOn, c) })
	if wholeRows {
		b, values = p.distinct(b, values, "")
	} else {
		b, values = p.nest(b, values)
	}
	p.bind(columns, values)
	b = p.sortBy(b, q.OrderBy)
	if wholeRows || len(q.DistinctOn) == 0 {
		return b, values
	}
	p.unrepeatable++
	s := p.newStage()
	keys := each(q.DistinctOn, func(column *plan.Column) value { return p.bound[column] })
	position := s.add("row_number() OVER (" + p.partitionBy(keys) + p.orderBy(b.order.terms) + ")")
	values = each(values, s.carry)
	b = s.close(b, false)
	b.where = []string{position + " = 1"}
	return b, values
}

// distinct keeps the first of each set of equal rows. If they come from several queries, side numbers those.
func (p *printer) distinct(b *block, values []value, side string) (*block, []value) {
	if all(values, p.isOwnKey) {
		s := p.newMergingStage()
		values = each(values, s.carry)
		return s.over(b.head("DISTINCT ", s.items)), values
	}
	p.unrepeatable++
	s := p.newStage()
	g := &grouper{p: p, out: p.newMergingStage(), group: &plan.Group{}, keys: each(values, s.compute)}
	if side != "" && p.threaded {
		g.side = s.add(side)
	}
	g.rows = s.close(b, false)
	return g.plain(), g.keys
}

func reads(e plan.Expr, column *plan.Column) (found bool) {
	plan.Walk(e, func(e plan.Expr) bool {
		found = found || e == plan.Expr(column)
		return !found
	})
	return found
}

func (p *printer) bind(columns []*plan.Column, values []value) {
	for i, column := range columns {
		p.bound[column], p.levels[column] = values[i], p.level
	}
}

// isOwnKey reports whether the engine can tell v's equal values by v itself.
func (p *printer) isOwnKey(v value) bool {
	_, oneSpelling := sharedModifier([]value{v})
	return v.isConstant() || v.shown == "" && (v.isDecimal() || oneSpelling || p.comparesItself(forEquality, v.t))
}

func (p *printer) partitionBy(values []value) string {
	var keys []string
	for _, v := range values {
		if v.varies() {
			keys = append(keys, p.key(forEquality, v))
		}
	}
	return clause("PARTITION BY ", keys)
}

func (p *printer) sortBy(b *block, keys []plan.SortKey) *block {
	if len(keys) > 0 {
		b.order = ordering{orderSorted, append(p.terms(keys), b.order.terms...)}
	}
	return b
}

// slice applies OFFSET and LIMIT.
func (p *printer) slice(b *block, q *plan.Select, values []value) (*block, []value) {
	limit, offset := p.rowCount(q.Limit), p.rowCount(q.Offset)
	limitSQL := p.through(limit, countStep("LIMIT", codes.InvalidRowCountInLimitClause, p.noLimit)).sql
	offsetSQL := p.through(offset, countStep("OFFSET", codes.InvalidRowCountInResultOffsetClause, 0)).sql
	if limit.isConstant() && offset.isConstant() && !q.WithTies {
		p.keepLeaders(b, limit, offset)
		if b.limit = limitSQL; p.frame == nil && limitSQL[0] == '?' {
			b.limit += " + 0" // SQLite compiles the statement anew for each value of a bare parameter here.
		}
		if q.Offset != nil {
			b.offset = offsetSQL
		}
		return b, values
	}

	// Neither engine has WITH TIES, or a limit that reads an outer query: number the rows instead.
	s := p.newStage()
	position := s.add("row_number() OVER (" + p.orderBy(b.order.whole()) + ")")
	rank := position
	if q.WithTies {
		rank = s.add("rank() OVER (" + p.orderBy(b.order.terms[:len(q.OrderBy)]) + ")")
	}
	limit, offset = s.carry(native(pgtypes.Int8, limitSQL, limit)), s.carry(native(pgtypes.Int8, offsetSQL, offset))
	values = each(values, s.carry)
	b = s.close(b, false)
	b.where = []string{fill("$1 > $3 AND ($4 = $5 OR $4 > 0 AND $2 - $3 <= $4)",
		position, rank, offset.sql, limit.sql, strconv.FormatInt(p.noLimit, 10))}
	return b, values
}

func (p *printer) rowCount(e plan.Expr) value {
	if e == nil {
		e = &plan.Const{T: pgtypes.Int8}
	}
	return p.expr(e)
}

// countStep checks the operand of LIMIT or OFFSET.
func countStep(keyword string, code codes.Code, ifNull int64) *step {
	return &step{result: pgtypes.Int8, apply: func(_ *eval.Frame, v pgtypes.Value) (pgtypes.Value, error) {
		switch {
		case v.IsNull():
			return pgtypes.IntValue(ifNull), nil
		case v.Int() < 0:
			return v, pgerr.New(code, "%s must not be negative", keyword)
		}
		return pgtypes.IntValue(min(v.Int(), duckDialect.noLimit)), nil
	}}
}
