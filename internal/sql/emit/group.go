package emit

import (
	"slices"
	"strconv"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// group prints aggregation in two stages: one computes keys and arguments, and the next groups by plain columns.
// With ranked, the keys keep their ranks for a sort that follows. That costs a pass, which a few groups do not repay.
func (p *printer) group(b *block, g *plan.Group, ranked bool) *block {
	volatileCalls := p.volatileCalls
	inputs := p.newStage()
	keys := each(g.Keys, func(key plan.Projection) value {
		v := p.expr(key.Expr)
		p.bound[key.Column], p.levels[key.Column] = v, p.level // for the direct arguments of ordered-set aggregates
		return inputs.compute(v)
	})
	calls := each(g.Aggregates, func(a *plan.Aggregate) *aggregateCall {
		c := p.prepareAggregate(inputs, a.Proc, a.Args, a.Filter, a.Column.T)
		c.distinct, c.order = a.Distinct, carryTerms(p.terms(a.OrderBy), inputs.computeVarying)
		return c
	})
	rows := inputs.close(b, false)

	source := p.rereader(rows)
	if g.Sets != nil {
		source = nil
	}
	p.unrepeatable++
	out := p.newMergingStage()
	results := each(calls, func(c *aggregateCall) value {
		c.from, c.out, c.incoming, c.keys, c.source = rows, out, rows.order.whole(), keys, source
		return p.aggregate(c)
	})
	grouped := &grouper{p: p, rows: rows, out: out, group: g, keys: keys, ranked: ranked}
	var next *block
	switch {
	case g.Sets == nil:
		next = grouped.plain()
	case p.groupingSets && len(keys) > 0:
		next = grouped.nativeSets()
	default:
		if p.volatileCalls > volatileCalls {
			p.refuse("a volatile function under grouping sets")
		}
		next = grouped.unionOfSets()
	}
	for i, key := range g.Keys {
		p.provide(next, key.Column, grouped.keys[i])
	}
	for i, aggregate := range g.Aggregates {
		p.provide(next, aggregate.Column, results[i])
	}
	for i, grouping := range g.Groupings {
		p.provide(next, grouping.Column, native(pgtypes.Int4, grouped.groupings[i]))
	}
	next.where = p.conditions(plan.Conjuncts(g.Having))
	return next
}

// grouper spells the SELECT that groups rows. out has the aggregates already.
// Each of its forms leaves in keys and groupings how the next block reads them.
type grouper struct {
	p         *printer
	rows      *block
	out       *stage
	group     *plan.Group
	keys      []value
	groupings []string
	// side, if set, is lowest for the rows that came first.
	side   string
	ranked bool
}

func (g *grouper) identities() []string {
	return each(g.keys, func(v value) string { return g.p.key(forEquality, v) })
}

// representative picks one of the values that have the same key.
func (g *grouper) representative(v value, identity string) value {
	first := func(sql string) string {
		if g.side != "" {
			return call("arg_min", sql, g.side)
		}
		return call(g.p.anyValue, sql)
	}
	if v.sql != identity {
		v.sql = first(v.sql)
	}
	if v.shown != "" {
		v.shown = first(v.shown)
	}
	return v
}

func (g *grouper) plain() *block {
	identities := g.identities()
	for i, key := range g.keys {
		g.keys[i] = g.out.carry(g.representative(key, identities[i]))
		if g.ranked && key.sql == identities[i] && key.shown == "" {
			g.keys[i] = g.keys[i].following(key.lineage().merged(g.out))
		}
	}
	for range g.group.Groupings {
		g.groupings = append(g.groupings, "CAST(0 AS INTEGER)")
	}
	if len(g.keys) == 0 && len(g.out.items) == 0 {
		g.out.add("count(*)") // makes it one row
	}
	return g.out.over(g.rows.head("", g.out.items) + clause(" GROUP BY ", identities))
}

func pick(items []string, positions []int) []string {
	return each(positions, func(position int) string { return items[position] })
}

func (g *grouper) nativeSets() *block {
	// GROUPING must tell keys apart even if they are spelled alike, so each gets a column of its own.
	keys := g.identities()
	identities := g.p.extend(g.rows, keys...)
	for i, key := range g.keys {
		switch {
		case !slices.ContainsFunc(g.group.Sets, func(set []int) bool { return slices.Contains(set, i) }):
		case key.sql == keys[i] && key.shown == "" && !key.t.IsFloat():
			key.sql = identities[i]
		default:
			key = g.representative(key, "")
			key.sql = fill("CASE WHEN grouping($1) = 0 THEN $2 END", identities[i], key.sql)
		}
		key.notNull = false
		g.keys[i] = g.out.carry(key)
	}
	for _, grouping := range g.group.Groupings {
		g.groupings = append(g.groupings, g.out.add(castSQL(call("grouping", pick(identities, grouping.Keys)...), "INTEGER")))
	}
	sets := each(g.group.Sets, func(set []int) string { return call("", pick(identities, set)...) })
	return g.out.over(g.rows.head("", g.out.items) + call(" GROUP BY GROUPING SETS ", sets...))
}

// unionOfSets groups the rows once for each set.
func (g *grouper) unionOfSets() *block {
	identities, aggregates := g.identities(), append(g.out.items, "count(*)")
	keyNames := each(g.keys, func(value) string { return g.p.fresh("c") })
	groupingNames := each(g.group.Groupings, func(*plan.Grouping) string { return g.p.fresh("c") })
	arms := each(g.group.Sets, func(set []int) string {
		items := slices.Clone(aggregates)
		for i, key := range g.keys {
			if !slices.Contains(set, i) {
				key.sql = "NULL"
			}
			items = append(items, key.sql+" AS "+keyNames[i])
		}
		for i, grouping := range g.group.Groupings {
			items = append(items, strconv.Itoa(grouping.Bits(set))+" AS "+groupingNames[i])
		}
		return g.rows.head("", items) + clause(" GROUP BY ", pick(identities, set))
	})
	for i, key := range g.keys {
		g.keys[i] = native(key.t, g.out.alias+"."+keyNames[i])
	}
	g.groupings = each(groupingNames, func(name string) string { return g.out.alias + "." + name })
	return g.out.over(g.p.compound(arms, " UNION ALL "))
}
