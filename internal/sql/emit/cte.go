package emit

import (
	"slices"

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
	operator := " UNION ALL "
	if !union.All {
		// The engine tells repeated rows by their spelling, and no key can be put in its place.
		if at := slices.IndexFunc(columns, func(v value) bool { return !p.isOwnKey(v) }); at >= 0 {
			p.refuse("a recursive UNION without ALL over type %s", columns[at].t)
		}
		operator = " UNION "
	}
	spell := func(q plan.Query) string {
		if selection, is := q.(*plan.Select); is && !union.All && len(selection.OrderBy) == 0 && selection.Limit == nil &&
			selection.Offset == nil && len(selection.Extras) == 0 && len(selection.DistinctOn) == len(selection.Targets) {
			// The union drops repeats anyway, and SQLite allows no subquery around the recursive reference.
			plain := *selection
			plain.DistinctOn = nil
			q = &plain
		}
		b, values := p.arm(q)
		return b.head("", each(values, func(v value) string { return p.settle(p.asText(v)).sql }))
	}
	name := rows.name
	if len(columns) > 0 {
		name = call(name, sqlOf(columns)...)
	}
	return name + " AS (" + spell(union.Left) + operator + spell(union.Right) + ")"
}
