package emit

import (
	"strconv"
	"strings"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// Where only Go knows the order of values, a derived column of ranks puts them nearly in order. Go then settles the
// rest, and only for the rows that can still matter.

func rankStep(use purpose, t pgtypes.Type) *step {
	s := *keyStep(use, t)
	s.label, s.ranked = "rank "+strconv.Itoa(int(use)), true
	return &s
}

// needsSortKey reports whether v's order takes a key from Go.
func (p *printer) needsSortKey(use purpose, v value) bool {
	return v.lineage() != nil && !v.isDecimal() && v.t.OID != pgtypes.NumericOID && v.t.OID != pgtypes.IntervalOID && !v.t.IsEnum() &&
		!p.comparesItself(use, v.t) && (v.t.OID != pgtypes.BpcharOID || p.collates(use))
}

// ranked finds v's ranks, or else wishes for them.
func (p *printer) ranked(use purpose, v value) (_ derivedColumn, found bool) {
	if !p.needsSortKey(use, v) {
		return derivedColumn{}, false
	}
	last := rankStep(use, v.t)
	d, found := p.recall(v, last)
	if !found {
		p.want(wishesOf(v, last))
	}
	return d, found
}

func (d derivedColumn) rank() string { return d.value(pgtypes.Int2).sql }

// sortKeys are compared one after the other.
func (p *printer) sortKeys(use purpose, v value) []string {
	d, found := p.ranked(use, v)
	switch {
	case !found:
		return []string{p.key(use, p.precomputed(v))}
	case !d.Ragged:
		return []string{d.rank()}
	}
	return []string{d.rank(), fill("CASE WHEN $1 % 2 = 0 THEN $2 END", d.sql, p.key(use, v))}
}

// compareRanks prints an order comparison with a constant.
func (p *printer) compareRanks(e *plan.Compare, operands []value) (value, bool) {
	side := flag(operands[0].isConstant())
	use, v := orderOf(e.Left, e.Right), operands[side]
	if operands[1-side].varies() || !p.needsSortKey(use, v) {
		return value{}, false
	}
	bound, known := p.known(operands[1-side])
	if !known || bound.IsNull() {
		return value{}, false
	}
	last := rankStep(use, v.t)
	d, found := p.recall(v, last)
	if !found {
		return p.inGoWishing(e, operands, wishesOf(v, last)), true
	}
	key, err := last.apply(p.frame, bound)
	if err != nil {
		return value{}, false
	}
	ranks, rank := [2]string{}, d.Ranks.Of(key.Text())
	ranks[side], ranks[1-side] = d.rank(), strconv.FormatInt(rank, 10)
	sql := fill("($1 $2 $3)", ranks[0], string(e.Op), ranks[1])
	if d.Ragged && rank%2 == 0 {
		sql = fill("CASE WHEN $1 = $2 THEN $3 ELSE $4 END", ranks[0], ranks[1], p.settle(p.inGoWishing(e, operands, nil)).sql, sql)
	}
	return native(pgtypes.Bool, sql, d.value(pgtypes.Int2)), true
}

// canReread reports whether what has been printed so far yields the same rows if it is run twice, and cheaply.
func (p *printer) canReread() bool { return p.unsteady+p.volatileCalls+p.level == 0 }

// keepLeaders drops the rows of a sorted block whose rank keeps them from being among its first.
func (p *printer) keepLeaders(b *block, limit, offset value) {
	const mostLeaders = 10_000
	count, known := p.known(limit)
	skipped, _ := p.known(offset)
	if !known || count.IsNull() || !between(0, mostLeaders)(count) || !between(0, mostLeaders)(skipped) || b.order.kind != orderSorted || !p.canReread() {
		return
	}
	first := b.order.terms[0]
	d, found := p.ranked(first.use, first.value)
	if !found || !d.Ragged {
		return
	}
	alias := p.fresh("t")
	leaders := b.head("", []string{d.rank() + " AS rank"}) + " ORDER BY rank" + first.direction() + " LIMIT " + strconv.FormatInt(count.Int()+skipped.Int(), 10)
	b.from += fill(" SEMI JOIN ($1) AS $2 ON $2.rank IS NOT DISTINCT FROM $3", leaders, alias, d.sql)
}

// rankedExtreme prints min or max. A first pass finds each group's best rank.
func (p *printer) rankedExtreme(c *aggregateCall, function string) (value, bool) {
	arg := c.args[0]
	d, found := p.ranked(c.use, arg)
	switch {
	case !found:
		return value{}, false
	case !d.Ragged:
		return native(c.result, c.collect("arg_"+function, arg.sql, d.rank())), true
	case c.rereadable == nil:
		return value{}, false
	}
	rows, alias, key := c.rereadable, p.fresh("t"), p.key(c.use, arg)
	identities := each(c.keys, func(v value) string { return p.key(forEquality, v) })
	items, matches := []string{c.spell(function, d.rank()) + " AS best"}, []string{}
	for i, identity := range identities {
		items = append(items, identity+" AS "+positionalName(i))
		matches = append(matches, fill("$1.$2 IS NOT DISTINCT FROM $3", alias, positionalName(i), identity))
	}
	best := "(" + rows.head("", items) + clause(" GROUP BY ", identities) + ") AS " + alias
	if len(c.keys) == 0 { // A join lets the scan skip most of the values.
		winners := block{from: fill("$1 JOIN $2 ON $3.best = $4", rows.from, best, alias, d.sql)}
		c.out.add("count(*)")
		return native(c.result, c.out.add("("+winners.head("", []string{c.spell("arg_"+function, arg.sql, key)})+")")), true
	}
	name := p.fresh("c")
	c.from.from = fill("(SELECT $1.*, $2.best AS $3 FROM $4 JOIN $5 ON $6) AS $1", rows.alias, alias, name, c.from.from, best, strings.Join(matches, " AND "))
	return native(c.result, c.collect("arg_"+function, arg.sql, fill("CASE WHEN $1.$2 = $3 THEN $4 END", rows.alias, name, d.sql, key))), true
}
