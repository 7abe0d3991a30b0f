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
	return p.typed && !v.isDecimal() && v.t.OID != pgtypes.NumericOID && v.t.OID != pgtypes.IntervalOID && !v.t.IsEnum() &&
		!p.comparesItself(use, v.t) && (v.t.OID != pgtypes.BpcharOID && !v.t.IsCitext() || p.collates(use))
}

// ranks finds v's, if it needs any.
func (p *printer) ranks(use purpose, v value) (_ derivedColumn, found bool) {
	if v.lineage() == nil || !p.needsSortKey(use, v) {
		return derivedColumn{}, false
	}
	return p.recall(v, rankStep(use, v.t))
}

// wantRanks comes before the site that makes v's sort keys.
func (p *printer) wantRanks(use purpose, v value) {
	if v.lineage() != nil && p.needsSortKey(use, v) {
		p.want(wishesOf(v, rankStep(use, v.t)))
	}
}

func (d derivedColumn) rank() string { return d.value(pgtypes.Int8).sql }

// sortKeys are compared one after the other.
func (p *printer) sortKeys(use purpose, v value) []string {
	d, found := p.ranks(use, v)
	switch {
	case !found:
		p.wantRanks(use, v)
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
	if operands[1-side].varies() || v.lineage() == nil || v.from.grouped || !p.needsSortKey(use, v) {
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
	return native(pgtypes.Bool, sql, d.value(pgtypes.Int8)), true
}

// keepLeaders drops the rows of a sorted block that cannot be among its first, before Go makes their sort keys.
// It goes by the keys that the engine has without Go.
func (p *printer) keepLeaders(b *block, limit, offset value) {
	const mostLeaders = 10_000
	count, known := p.known(limit)
	skipped, _ := p.known(offset)
	again := p.rereader(b)
	if !p.mayGiveUp() || !known || count.IsNull() || !between(0, mostLeaders)(count) || !between(0, mostLeaders)(skipped) || b.order.kind != orderSorted || again == nil {
		return
	}
	keys := p.roughOrder(b.order.terms)
	if len(keys) == 0 {
		return
	}
	alias := p.fresh("t")
	var items, order, matches []string
	for i, key := range keys {
		items, order = append(items, key.sql+" AS "+positionalName(i)), append(order, positionalName(i)+key.direction())
		matches = append(matches, fill("$1.$2 IS NOT DISTINCT FROM $3", alias, positionalName(i), key.sql))
	}
	leaders := (&block{from: again()}).head("", items) + clause(" ORDER BY ", order) + " LIMIT " + strconv.FormatInt(count.Int()+skipped.Int(), 10)
	b.from += fill(" SEMI JOIN ($1) AS $2 ON $3", leaders, alias, strings.Join(matches, " AND "))
}

// roughOrder returns keys that never contradict an order. It returns none if the order needs no Go, or they would save little.
func (p *printer) roughOrder(terms []term) (keys []term) {
	with := func(t term, sql string) []term {
		t.sql = sql
		return append(keys, t)
	}
	for i, t := range terms {
		switch v := t.value; {
		case v.isConstant():
		case v.deferred != nil:
			return nil
		case v.isSpelledNumeric():
			if i < len(terms)-2 && p.large && v.lineage() == nil {
				p.out.MayOverreach = true
				return with(t, castSQL(v.sql, "DOUBLE"))
			}
			return nil
		case !p.needsSortKey(t.use, v):
			keys = with(t, p.key(t.use, v))
		default:
			d, found := p.ranks(t.use, v)
			switch {
			case found && !d.Ragged:
				keys = with(t, d.rank())
			case found:
				return with(t, d.rank())
			case v.lineage() != nil && v.from.row.large:
				return keys
			default:
				return nil
			}
		}
	}
	return nil
}

// rankedExtreme prints min or max. A first pass finds each group's best rank.
func (p *printer) rankedExtreme(c *aggregateCall, function string) (value, bool) {
	arg := c.args[0]
	d, found := p.ranks(c.use, arg)
	switch {
	case !found:
		p.wantRanks(c.use, arg)
		return value{}, false
	case !d.Ragged:
		return native(c.result, c.collect("arg_"+function, arg.sql, d.rank())), true
	case c.source == nil:
		return value{}, false
	}
	rows, alias, key := &block{from: c.source(), alias: c.from.alias}, p.fresh("t"), p.key(c.use, arg)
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
