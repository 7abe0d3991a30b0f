package emit

import (
	"slices"
	"strconv"
	"strings"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// arm prints an operand of a set operation, which can have no WITH, ORDER BY or LIMIT of its own.
func (p *printer) arm(q plan.Query) (*block, []value) {
	b, values := p.query(q)
	if len(b.ctes) == 0 && !b.isLimited() && b.order.kind != orderSorted {
		return b, values
	}
	s := p.newStage()
	values = each(values, s.carry)
	return s.over(p.render(b, s.items, true)), values
}

// operands lists the queries of a chain of like unions, so that a long one does not nest.
func operands(q *plan.SetOp) []plan.Query {
	if left, is := q.Left.(*plan.SetOp); is && q.Kind == plan.Union && left.Kind == plan.Union && left.All == q.All {
		return append(operands(left), q.Right)
	}
	return []plan.Query{q.Left, q.Right}
}

// unifyColumns gives each column of some rows one form, and returns that with its type but without SQL.
func (p *printer) unifyColumns(rows [][]value, columns []*plan.Column) []value {
	forms := make([]value, len(columns))
	for i, column := range columns {
		unified := p.unify(each(rows, func(row []value) value { return row[i] }), true)
		for r, v := range unified {
			rows[r][i] = v
		}
		forms[i] = value{t: column.T, decimal: unified[0].decimal}
	}
	return forms
}

// spread lists the SQL expressions that values take.
func spread(values []value) (items []string) {
	for _, v := range values {
		if items = append(items, v.sql); v.shown != "" {
			items = append(items, v.shown)
		}
	}
	return items
}

// gather is the inverse of spread: it gives forms the names of consecutive columns.
func gather(forms []value, name func(position int) string) []value {
	next := 0
	return each(forms, func(v value) value {
		if v.sql, next = name(next), next+1; v.shown != "" {
			v.shown, next = name(next), next+1
		}
		return v
	})
}

func positionalName(position int) string { return "v" + strconv.Itoa(position) }

func (p *printer) setOperation(q *plan.SetOp) (*block, []value) {
	var blocks []*block
	var rows [][]value
	volatileCalls := p.volatileCalls
	for _, operand := range operands(q) {
		b, values := p.arm(operand)
		blocks, rows = append(blocks, b), append(rows, values)
	}
	forms := p.unifyColumns(rows, q.Columns)
	appends := q.Kind == plan.Union && q.All
	byEngine := appends || !q.All && all(forms, p.isOwnKey)
	operator := " UNION ALL "
	if byEngine && !appends {
		operator = " " + string(q.Kind) + " "
	}

	arms := make([]string, len(blocks))
	for i, b := range blocks {
		items := spread(rows[i])
		if !byEngine {
			items = append(items, strconv.Itoa(i))
		}
		for position := range items {
			items[position] += " AS " + positionalName(position)
		}
		arms[i] = b.head("", items)
	}
	s := p.newStage()
	compound := p.compound(arms, operator)
	if p.flattens && p.volatileCalls > volatileCalls {
		compound += " LIMIT -1 OFFSET 0"
	}
	qualified := func(position int) string { return s.alias + "." + positionalName(position) }
	b, values := s.over(compound), gather(forms, qualified)
	side := qualified(len(spread(forms)))
	switch {
	case byEngine:
		return b, values
	case q.Kind == plan.Union:
		return p.distinct(b, values, side)
	}
	return p.countMatches(b, q, values, side)
}

func (p *printer) compound(arms []string, operator string) string {
	if len(arms) <= maxArms {
		return strings.Join(arms, operator)
	}
	var parts []string
	for chunk := range slices.Chunk(arms, maxArms) {
		parts = append(parts, "SELECT * FROM ("+strings.Join(chunk, operator)+") AS "+p.fresh("t"))
	}
	return p.compound(parts, operator)
}

// countMatches does INTERSECT or EXCEPT over the rows of both sides, where side is 0 for the left and 1 for the right.
// Among equal rows the left ones come first, so one of them is kept or not by its position and the number of right ones.
func (p *printer) countMatches(b *block, q *plan.SetOp, values []value, side string) (*block, []value) {
	s := p.newStage()
	partition := p.partitionBy(values)
	position := s.add("row_number() OVER (" + partition + " ORDER BY " + side + ")")
	keep := "$1 = 1 AND $3 = 0"
	switch {
	case q.Kind == plan.Intersect && q.All:
		keep = "$2 = 0 AND $1 <= $3"
	case q.Kind == plan.Intersect:
		keep = "$2 = 0 AND $1 = 1 AND $3 > 0"
	case q.All:
		keep = "$2 = 0 AND $1 > $3"
	}
	keep = fill(keep, position, s.add(side), s.add("sum("+side+") OVER ("+partition+")"))
	values = each(values, s.carry)
	b = s.close(b, false)
	b.where = []string{keep}
	return b, values
}

func (p *printer) valuesList(q *plan.Values) (*block, []value) {
	rows := each(q.Rows, p.exprs)
	if len(rows) == 1 {
		return &block{}, rows[0]
	}
	forms := p.unifyColumns(rows, q.Columns)
	tuples := make([]string, len(rows))
	for i, row := range rows {
		tuples[i] = call("", append(spread(row), strconv.Itoa(i))...)
	}
	s := p.newStage()
	var names []string
	values := gather(append(forms, native(pgtypes.Int4, "")), func(position int) string {
		names = append(names, positionalName(position))
		return s.alias + "." + names[position]
	})
	b := s.over(fill(p.namedValues, clause("VALUES ", tuples), p.fresh("yoda_with"), call("", names...)))
	b.order = madeOrder(values)
	return b, values[:len(forms)]
}
