package trinosql

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// grouped aggregates a block's rows, and puts the group's columns in scope. It leaves HAVING to the caller.
func (p *printer) grouped(b block, g *plan.Group, isPartial bool) block {
	if g.Sets != nil || len(g.Groupings) > 0 {
		p.refuse("grouping sets in a subquery")
	}
	needsExactKeys := !isPartial
	for _, a := range g.Aggregates {
		needsExactKeys = needsExactKeys || a.Distinct
	}
	s, made := p.newStage(), scope{}
	p.subqueries = false
	for _, key := range g.Keys {
		v := p.expr(key.Expr)
		if needsExactKeys && !isOwnKey(v) {
			p.refuse("grouping by a value of type %s", v.t)
		}
		if made[key.Column] = s.put(v); v.form == double {
			s.add("1e0 / " + v.sql + " < 0e0") // It tells the two zeros apart.
		}
		p.HasFinerGroups = p.HasFinerGroups || !isOwnKey(v)
	}
	positions := make([]string, len(s.list))
	for i := range positions {
		positions[i] = strconv.Itoa(i + 1)
	}
	for _, a := range g.Aggregates {
		made[a.Column] = s.put(p.lazily(func() value { return p.aggregate(a, isPartial) }))
	}
	var order []string
	if len(positions) > 0 && len(b.order) > 0 {
		order = []string{s.add("min(" + b.order[0] + ")")}
	} else if len(positions) == 0 {
		s.add("count(*)") // One row, even if nothing else is wanted of it.
	}
	sql := b.selecting(s.list)
	if len(positions) > 0 {
		sql += " GROUP BY " + strings.Join(positions, ", ")
	}
	p.columns = made
	return block{from: s.around(sql), order: order}
}

func (p *printer) aggregate(a *plan.Aggregate, isPartial bool) value {
	t, name, filter := a.Column.T, a.Proc.Name, ""
	if a.Filter != nil {
		filter = " FILTER (WHERE " + p.expr(a.Filter).sql + ")"
	}
	over := func(function, arg string) string { return function + "(" + arg + ")" + filter }
	if a.Proc.UserDefined || len(a.OrderBy) > 0 || len(a.Args) > 1 || a.Distinct && name != "count" {
		return p.refuse("this call of %s", name)
	} else if len(a.Args) == 0 {
		return p.of(t, over(name, "*"))
	}
	arg := p.expr(a.Args[0])
	switch isExtreme := name == "min" || name == "max"; {
	case name == "count" && a.Distinct:
		return p.of(t, over(name, "DISTINCT "+p.keys(equality, arg)[0]))
	case name == "count", name == "bool_and", name == "bool_or", name == "every", name == "sum" && t.OID == pgtypes.Int8OID:
		return p.of(t, over(name, arg.sql))
	case isExtreme && arg.shown == "" && comparesItself(p.orderOf(a.Args...), arg):
		return value{t: t, form: arg.form, sql: over(name, arg.sql), digits: arg.digits}
	case isExtreme && arg.form == double: // Trino's pass over NaN, unless there is nothing else.
		return p.of(t, choose(name == "min", over(name, arg.sql), fmt.Sprintf("IF(%s, nan(), %s)", over("bool_or", "is_nan("+arg.sql+")"), over(name, arg.sql))))
	case name == "sum" && t.OID == pgtypes.NumericOID:
		return p.decimalTotal(arg, over)
	case name == "sum" && t.OID == pgtypes.Float8OID && isPartial: // Its last digits vary, so nothing on Trino may depend on them.
		p.mayFail()
		// Postgres fails on an overflow, also of avg's squares, and keeps the sign of a sum of negative zeros.
		return p.of(t, searched(
			[]string{over("max", "abs("+arg.sql+")") + " > 1e140", over("bool_and", arg.sql+" = 0e0 AND 1e0 / "+arg.sql+" < 0e0")},
			[]string{failure(string(double)), over("min", arg.sql), over("sum", arg.sql)}))
	}
	return p.refuse("%s", a.Proc.Signature)
}

func (p *printer) decimalTotal(arg value, over func(function, arg string) string) value {
	// rowDigits are those of more rows than any table has.
	const rowDigits = 13
	if arg.form == integer {
		d := digits{whole: integerDigits[pgtypes.Int8OID]}
		arg = decimalOf(cast(arg.sql, d.String()), d)
	}
	arg = p.asDecimal(arg)
	d := digits{min(arg.whole+rowDigits, maxDigits-arg.scale), arg.scale}
	if d.whole < arg.whole+rowDigits {
		p.mayFail()
	}
	total := decimalOf(cast(over("sum", arg.sql), d.String()), d)
	if arg.shown != "" {
		total.shown = over("max", fmt.Sprintf("IF(%s IS NOT NULL, %s)", arg.sql, arg.shown))
	}
	return total
}
