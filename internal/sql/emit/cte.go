package emit

import (
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// namedRows is a common table expression. Its values and terms name its columns without an alias.
type namedRows struct {
	name   string
	column func(position int) value
	order  ordering
}

func (p *printer) readNamed(rows *namedRows, columns []*plan.Column) *block {
	alias := p.fresh("t")
	qualified := func(sql string) string { return alias + "." + sql }
	ownRows := map[*storedRow]*storedRow{} // Another reader of the same query is at another of its rows.
	qualify := func(v value) value {
		from := v.lineage().renamed(qualified)
		if from != nil {
			if ownRows[from.row] == nil {
				ownRows[from.row] = new(*from.row)
			}
			from.row = ownRows[from.row]
		}
		if v.sql = qualified(v.sql); v.shown != "" {
			v.shown = qualified(v.shown)
		}
		return v.following(from)
	}
	b := &block{from: rows.name + " AS " + alias, order: ordering{rows.order.kind, carryTerms(rows.order.terms, qualify)}}
	for i, column := range columns {
		if p.read[column] {
			p.provide(b, column, qualify(rows.column(i)))
		}
	}
	return b
}

func (p *printer) with(q *plan.With) (*block, []value) {
	home := &block{}
	for _, cte := range q.CTEs {
		if cte.Write == nil {
			p.homes[cte], p.ctes[cte] = home, nil
		}
	}
	b, values := p.query(q.Body)
	b.ctes, b.recursive = append(home.ctes, b.ctes...), b.recursive || home.recursive
	return b, values
}

// cte finds a common table expression, and prints it if this is its first reader.
// One that no enclosing WITH defines goes before the whole statement.
func (p *printer) cte(cte *plan.CTE) *namedRows {
	switch {
	case p.ctes[cte] != nil:
	case cte.Write != nil:
		if !p.hostsGo {
			p.refuse("a data-modifying WITH")
		}
		p.ctes[cte] = p.copyOf(&Site{Written: cte, Columns: typesOf(plan.ColumnsOf(cte.Write.Common().Returning))})
	case p.homes[cte] != nil:
		home, definition := p.homes[cte], p.define(cte)
		home.ctes, home.recursive = append(home.ctes, definition), home.recursive || cte.Recursive
	default:
		p.noteReads(cte.Query)
		definition := p.define(cte)
		p.shared = append(p.shared, func() string { return definition })
	}
	return p.ctes[cte]
}

// namelessStage is the select list of a common table expression.
func (p *printer) namelessStage() *stage {
	s := p.newStage()
	s.alias = ""
	return s
}

// copyOf holds a site's rows for the whole statement, with only the columns that are read.
func (p *printer) copyOf(site *Site, args ...string) *namedRows {
	from, columns := p.rowsCall(site, args...)
	s := p.namelessStage()
	rows := &namedRows{name: p.fresh("yoda_with"), column: func(position int) value { return s.carry(columns[position]) }}
	p.shared = append(p.shared, func() string {
		return rows.name + " AS MATERIALIZED (" + (&block{from: from}).head("", s.items) + ")"
	})
	return rows
}

func (p *printer) define(cte *plan.CTE) string {
	defer func(was bool) { p.orderless = was }(p.orderless)
	if p.orderless = false; cte.Recursive {
		p.recursing++
		defer func() { p.recursing, p.unrepeatable = p.recursing-1, p.unrepeatable+1 }()
		return p.defineRecursive(cte)
	}
	p.onDemand++
	defer func() { p.onDemand-- }()
	volatileCalls := p.volatileCalls
	b, values := p.query(cte.Query)
	s := p.namelessStage()
	values = each(values, s.compute)
	rows := &namedRows{name: p.fresh("yoda_with"), column: func(position int) value { return values[position] }}
	rows.order = ordering{b.order.kind, carryTerms(b.order.terms, s.compute)}
	p.ctes[cte] = rows
	keyword := " AS ("
	if p.volatileCalls > volatileCalls {
		keyword = " AS MATERIALIZED ("
	}
	return rows.name + keyword + p.render(b, s.items, false) + ")"
}

func (p *printer) defineRecursive(cte *plan.CTE) string {
	columns := each(cte.Query.Outputs(), func(column *plan.Column) value { return native(column.T, p.fresh("c")) })
	rows := &namedRows{name: p.fresh("yoda_with"), column: func(position int) value { return columns[position] }}
	p.ctes[cte] = rows
	union, is := cte.Query.(*plan.SetOp)
	if !is {
		p.refuse("this form of recursive query")
		return ""
	}
	operator, names, collations := " UNION ALL ", sqlOf(columns), make([]string, len(columns))
	if !union.All {
		operator = " UNION "
		// The engine tells repeated rows by their spelling, and no key can be put in its place. SQLite takes a collation.
		for i, v := range columns {
			if !p.isOwnKey(v) {
				collations[i], columns[i].sql = " COLLATE "+p.equating(v.t), v.sql+" COLLATE BINARY"
			}
		}
	}
	spell := func(q plan.Query) string {
		if selection, is := q.(*plan.Select); is {
			q = p.recursiveTerm(selection, union, q == union.Right)
		}
		b, values := p.arm(q)
		items := each(values, func(v value) string { return p.settle(p.asText(v)).sql })
		for i, collation := range collations {
			if collation != "" {
				items[i] = "(" + items[i] + ")" + collation
			}
		}
		return b.head("", items)
	}
	name := rows.name
	if len(columns) > 0 {
		name = call(name, names...)
	}
	return name + " AS (" + spell(union.Left) + operator + spell(union.Right) + ")"
}

// recursiveTerm simplifies a side of the union, since SQLite allows no subquery around the recursive reference.
func (p *printer) recursiveTerm(q *plan.Select, union *plan.SetOp, recurs bool) *plan.Select {
	if !union.All && len(q.OrderBy) == 0 && q.Limit == nil && q.Offset == nil && len(q.Extras) == 0 && len(q.DistinctOn) == len(q.Targets) {
		q = new(*q)
		q.DistinctOn = nil // The union drops repeats anyway.
	}
	if recurs && !p.lateralJoins {
		return plan.Flatten(q)
	}
	return q
}

// equating names a collation under which values of t are equal where they are in Postgres.
func (p *printer) equating(t pgtypes.Type) string {
	at := slices.Index(p.out.Collations, t)
	if at < 0 {
		at, p.out.Collations = len(p.out.Collations), append(p.out.Collations, t)
	}
	if !p.hostsGo || at >= MaxCollations {
		p.refuse("a recursive UNION without ALL over type %s", t)
	}
	return Collation(at)
}
