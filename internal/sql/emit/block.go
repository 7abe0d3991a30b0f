package emit

import (
	"slices"
	"strings"
	"sync"

	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// block is a SELECT that still lacks its select list.
type block struct {
	ctes      []string
	recursive bool
	from      string
	// alias is set when from is one subquery.
	alias string
	// joined is set when from has more than one item.
	joined        bool
	where         []string
	limit, offset string
	order         ordering
	// scope lists the columns that later stages may read.
	scope []*plan.Column
}

// ordering is the order that a block's rows have in Postgres. The engines forget the order of a subquery,
// so its terms are passed on, and sorted by wherever the order shows.
type ordering struct {
	kind  orderKind
	terms []term
}

type orderKind uint8

const (
	// orderOfTies is no order of its own, but settles ties in a later sort.
	orderOfTies orderKind = iota
	// orderAsMade is the one in which a function makes its rows. A plain scan of them keeps it.
	orderAsMade
	orderSorted
)

// term is one key of a sort.
type term struct {
	value
	use                    purpose
	descending, nullsFirst bool
}

func (p *printer) terms(keys []plan.SortKey) []term {
	return each(keys, func(key plan.SortKey) term {
		return term{p.expr(key.Expr), orderOf(key.Expr), key.Descending, key.NullsFirst}
	})
}

// whole returns the terms if they order all rows.
func (o ordering) whole() []term {
	if o.kind == orderOfTies {
		return nil
	}
	return o.terms
}

func (t term) direction() (sql string) {
	if t.descending {
		sql = " DESC"
	}
	switch {
	case t.notNull: // SQLite's indexes serve only its own placing of NULLs.
		return sql
	case t.nullsFirst:
		return sql + " NULLS FIRST"
	}
	return sql + " NULLS LAST"
}

func (p *printer) orderBy(terms []term) string {
	var keys []string
	for _, t := range terms {
		if t.varies() {
			for _, key := range p.sortKeys(t.use, t.value) {
				keys = append(keys, key+t.direction())
			}
		}
	}
	return clause(" ORDER BY ", keys)
}

func clause(keyword string, items []string) string {
	if len(items) == 0 {
		return ""
	}
	return keyword + strings.Join(items, ", ")
}

func (b *block) isLimited() bool { return b.limit != "" || b.offset != "" }

// head spells the block up to its WHERE. quantifier is empty or "DISTINCT ".
func (b *block) head(quantifier string, items []string) string {
	var sql strings.Builder
	if len(b.ctes) > 0 {
		keyword := "WITH "
		if b.recursive {
			keyword = "WITH RECURSIVE "
		}
		sql.WriteString(clause(keyword, b.ctes) + " ")
	}
	if len(items) == 0 {
		items = []string{"1"}
	}
	sql.WriteString(clause("SELECT "+quantifier, items))
	if b.from != "" {
		sql.WriteString(" FROM " + b.from)
	}
	if len(b.where) > 0 {
		sql.WriteString(" WHERE " + joinBalanced(b.where, " AND "))
	}
	return sql.String()
}

// render spells the block. Its rows are sorted if the reader sees their order, or if a limit does.
func (p *printer) render(b *block, items []string, ordered bool) string {
	sql := b.head("", items)
	if b.order.kind == orderSorted && (ordered || b.isLimited()) {
		sql += p.orderBy(b.order.terms)
	}
	if b.limit != "" {
		sql += " LIMIT " + b.limit
	}
	if b.offset != "" {
		sql += " OFFSET " + b.offset
	}
	return sql
}

// stage is the select list of a subquery in FROM, which the next block reads under alias.
type stage struct {
	p     *printer
	alias string
	items []string
	names map[string]string
	// fenced stages are computed as they stand, once for each row.
	fenced bool
	// merges is set if each of its rows stands for several of those that it reads.
	merges bool
}

func (p *printer) newStage() *stage {
	return &stage{p: p, alias: p.fresh("t"), names: map[string]string{}}
}

func (p *printer) newMergingStage() *stage {
	s := p.newStage()
	s.merges = true
	return s
}

// add selects sql, unless the stage has it already, and returns how to read it.
func (s *stage) add(sql string) string {
	if s.names[sql] == "" {
		s.names[sql] = s.addAgain(sql)
	}
	return s.names[sql]
}

func (s *stage) addAgain(sql string) string {
	name := s.p.fresh("c")
	s.items = append(s.items, sql+" AS "+name)
	if s.alias == "" {
		return name
	}
	return s.alias + "." + name
}

// carry passes v on to the next block. What is deferred stays so, and only its leaves are selected.
func (s *stage) carry(v value) value {
	if s.merges {
		v.from, v.wishes = nil, nil
	}
	return s.carryAlone(v).following(v.lineage().renamed(s.add))
}

// carryAlone leaves v's derived columns behind.
func (s *stage) carryAlone(v value) value {
	if v.from = nil; v.deferred != nil {
		v.deferred = &deferred{v.deferred.expr, leafSet{v.deferred.columns, each(v.deferred.leaves, s.carryAlone)}}
		return v
	}
	if v.volatile {
		v.sql, s.fenced = s.addAgain(v.sql), true
	} else {
		v.sql = s.add(v.sql)
	}
	if v.shown != "" {
		v.shown = s.add(v.shown)
	}
	// It stays fallible, since the engine may put the expression back in the column's place.
	v.volatile, v.subquery = false, false
	return v
}

// compute has the stage compute v.
func (s *stage) compute(v value) value { return s.carry(s.p.settle(v)) }

func (s *stage) computeVarying(v value) value { return s.carry(s.p.settleVarying(v)) }

func carryTerms(terms []term, carry func(value) value) []term {
	return each(terms, func(t term) term {
		t.value = carry(t.value)
		return t
	})
}

// over returns the block that reads the stage from a query.
func (s *stage) over(query string) *block {
	return &block{from: "(" + query + ") AS " + s.alias, alias: s.alias}
}

// extend adds columns to the subquery that b reads, and returns how to read them. The others keep their names.
func (p *printer) extend(b *block, columns ...string) []string {
	s := &stage{p: p, alias: b.alias, items: []string{"*"}}
	columns = each(columns, s.addAgain)
	b.from = s.over((&block{from: b.from}).head("", s.items)).from
	return columns
}

// rereader returns an item of FROM that has a block's rows once more, under the same alias.
type rereader func() string

// rereader is for a block that only reads one subquery. That is run twice if it is cheap and sure to yield the same,
// and else held. It returns nil for any other block.
func (p *printer) rereader(b *block) rereader {
	if b.alias == "" || len(b.where) > 0 || p.level > 0 || p.recursing > 0 {
		return nil
	}
	if from := b.from; p.unrepeatable+p.volatileCalls == 0 {
		return func() string { return from }
	}
	return sync.OnceValue(func() string {
		name := p.fresh("yoda_with")
		b.ctes, b.from = append(b.ctes, name+" AS MATERIALIZED (SELECT * FROM "+b.from+")"), name+" AS "+b.alias
		return b.from
	})
}

// close makes b a subquery with the stage's select list, and returns the block that reads it.
// That has b's order, and b's scope too if the stage is to keep it.
func (s *stage) close(b *block, keepScope bool) *block {
	order := ordering{b.order.kind, carryTerms(b.order.terms, s.carry)}
	var scope []*plan.Column
	if keepScope {
		scope = b.scope
		for _, column := range scope {
			s.p.bound[column] = s.carry(s.p.bound[column])
		}
	}
	inner := *b
	if s.fenced && s.p.flattens && inner.offset == "" { // SQLite never flattens a subquery with an OFFSET.
		inner.offset = "0"
		if inner.limit == "" {
			inner.limit = "-1"
		}
	}
	next := s.over(s.p.render(&inner, s.items, false))
	next.order, next.scope = order, scope
	return next
}

// nest makes b a subquery, and returns the block that reads it and what values are there.
func (p *printer) nest(b *block, values []value) (*block, []value) {
	s := p.newStage()
	values = each(values, s.carry)
	return s.close(b, false), values
}

// provide brings a column into b's scope, if anything reads it.
func (p *printer) provide(b *block, column *plan.Column, v value) {
	if p.read[column] {
		p.bound[column], p.levels[column] = v, p.level
		b.scope = append(slices.Clip(b.scope), column)
	}
}
