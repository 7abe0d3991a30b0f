package summary

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// from is a FROM, with what can be asked of it.
type from struct {
	sql                       string
	keys, aggregates, filters []string
}

func (f from) with(sql string, more ...from) from {
	for _, other := range more {
		f = from{"", slices.Concat(f.keys, other.keys), slices.Concat(f.aggregates, other.aggregates), slices.Concat(f.filters, other.filters)}
	}
	f.sql = sql
	return f
}

// Words in angle brackets get other values at each refresh.
var (
	orders = from{
		keys: []string{
			"o.status", "o.tenant", "o.customer", "date_trunc('day', o.at)", "o.at::date", "to_char(o.at, 'Dy')", "extract(isodow FROM o.at)", "o.ok", "o.ratio",
			"floor(o.amount / 200)", "upper(o.status)", "CASE WHEN o.qty > 4 THEN 'many' ELSE 'few' END", "length(o.note)", "o.qty::float8 / 2", "o.id",
		},
		aggregates: []string{
			"count(o.id)", "count(o.qty)", "sum(o.qty)", "avg(o.qty)", "sum(o.id)", "sum(o.amount)", "avg(o.amount)", "sum(o.ratio)", "avg(o.ratio)",
			"sum(o.qty * o.amount)", "sum(o.amount / (o.qty + 1))", "sum(CASE WHEN o.ok THEN o.amount ELSE 0 END)", "sum(o.weight)", "avg(o.weight)",
			"min(o.amount)", "max(o.amount)", "max(o.ratio)", "min(o.at)", "max(o.at)", "max(o.weight)", "min(o.status)", `max(o.status COLLATE "C")`, "max(o.qty)",
			"bool_and(o.ok)", "bool_or(NOT o.ok)", "sum(o.took)", "avg(o.took)", "count(DISTINCT o.customer)", "count(DISTINCT o.status)", "sum(length(o.note))",
			"stddev(o.amount)", "var_pop(o.qty)", "count(*) FILTER (WHERE o.status = 'paid')", "sum(o.amount) FILTER (WHERE o.tenant = <tenant>)",
			"max(o.amount) FILTER (WHERE o.at >= <lately>)", "count(*) FILTER (WHERE o.at < <lately> AND o.ok)", "sum(o.amount) / nullif(count(o.qty), 0)",
		},
		filters: []string{
			"o.status <> 'open'", "o.amount > 100", "o.ok", "o.tenant = <tenant>", "o.tenant IN (<tenant>, <tenant>)", "o.tenant = ANY (ARRAY[<tenant>, 9])",
			"o.status = <status>", "o.status LIKE <status>", "(o.tenant > <tenant> OR o.status IS NULL)", "o.at >= <lately>", "o.at > <lately>",
			"o.at BETWEEN <instant> AND <instant>", "o.at >= <lately> AND o.tenant = <tenant>", "(o.at <= <instant> OR o.at IS NULL)", "o.at::date = <instant>::date",
		},
	}
	customers = from{keys: []string{"c.tier", "c.region", "c.id"}, aggregates: []string{"count(c.id)", "min(c.tier)", "count(DISTINCT c.region)"}, filters: []string{"c.tier = 'gold'", "c.id IS NULL OR c.region < <tenant>"}}
	regions   = from{keys: []string{"r.name", "r.name", "r.id"}, aggregates: []string{"max(r.name)"}, filters: []string{"r.name IS DISTINCT FROM 'new'"}}
	items     = from{keys: []string{"i.sku", "i.n"}, aggregates: []string{"sum(i.n)", "count(i.line)", "count(DISTINCT i.sku)"}, filters: []string{"i.n > 0"}}
	events    = from{keys: []string{"e.kind", "e.n"}, aggregates: []string{"sum(e.n)", "max(e.n)", "count(e.kind)"}, filters: []string{"e.kind = 'view'"}}

	keyedFroms = []from{
		orders.with("orders o"), orders.with("orders o"), orders.with("orders o"),
		orders.with("(SELECT * FROM orders WHERE qty <> 3) o"),
		orders.with("orders o JOIN customers c ON c.id = o.customer", customers),
		orders.with("orders o LEFT JOIN customers c ON c.id = o.customer LEFT JOIN regions r ON r.id = c.region", customers, regions),
		orders.with("regions r JOIN customers c ON r.id = c.region JOIN orders o ON c.id = o.customer", customers, regions),
		orders.with("orders o LEFT JOIN (customers c JOIN regions r ON r.id = c.region) ON c.id = o.customer AND c.tier <> 'Tin'", customers, regions),
		orders.with("orders o LEFT JOIN customers c ON c.id = o.customer AND c.region <= o.tenant", customers),
		orders.with("customers c LEFT JOIN orders o ON o.customer = c.id AND o.qty > 7 AND o.ok", customers),
		orders.with("orders o RIGHT JOIN customers c ON o.customer = c.id AND o.qty = c.region", customers),
		orders.with("items i JOIN orders o ON o.id = i.order_id LEFT JOIN customers c ON c.id = o.customer", items, customers),
		orders.with("orders o LEFT JOIN items i ON o.id = i.order_id", items),
		orders.with("orders o JOIN orders parent ON parent.id = o.customer", from{keys: []string{"parent.status"}, aggregates: []string{"sum(parent.qty)"}}),
		items.with("items i"),
	}
	// Polling follows neither views nor tables without a key.
	otherFroms = []from{
		orders.with("paid o", from{aggregates: []string{"sum(o.value)"}}),
		events.with("events e"),
		events.with("customers c LEFT JOIN events e ON e.customer = c.id", customers),
	}

	// tops put something above an aggregation with one key, k0, and one aggregate, a0, that is a whole number.
	tops = []string{
		"%s", "%s", "%s HAVING count(*) > <tenant> * 3", "%s ORDER BY a0 DESC, k0 LIMIT 3", "%s ORDER BY a0, k0 DESC NULLS LAST LIMIT 5 OFFSET 2",
		"SELECT * FROM (%s) t WHERE a0 > 2 ORDER BY a0 DESC, k0 LIMIT 4", "SELECT * FROM (%s) t WHERE k0 IS NOT NULL",
		"SELECT *, round(100.0 * a0 / sum(a0) OVER (), 2), sum(a0) OVER (ORDER BY k0) FROM (%s) t",
		"SELECT *, rank() OVER (ORDER BY a0 DESC) FROM (%s) t ORDER BY a0 DESC, k0 LIMIT 3",
		"WITH t AS (%s) SELECT *, a0 - (SELECT max(a0) FROM t) FROM t", "SELECT count(*), max(a0) FROM (%s) t",
		"SELECT t.*, r.name FROM (%s) t LEFT JOIN regions r ON r.id = a0 %% 7",
	}
)

func (s *shop) some(choices []string, most int) (picked []string) {
	for range s.IntN(most + 1) {
		if choice := s.pick(choices...); !slices.Contains(picked, choice) {
			picked = append(picked, choice)
		}
	}
	return picked
}

func (s *shop) tile() string {
	froms := keyedFroms
	if s.mode != polled {
		froms = slices.Concat(froms, otherFroms)
	}
	f := froms[s.IntN(len(froms))]
	keys, targets := s.some(f.keys, 2), []string{"count(*) AS a0"}
	for i, aggregate := range s.some(f.aggregates, 5) {
		targets = append(targets, fmt.Sprintf("%s AS a%d", aggregate, i+1))
	}
	for i, key := range keys {
		targets = append(targets, fmt.Sprintf("%s AS k%d", key, i))
	}
	sql := "SELECT " + strings.Join(targets, ", ") + " FROM " + f.sql
	if filters := s.some(f.filters, 2); len(filters) > 0 {
		sql += " WHERE (" + strings.Join(filters, ") AND (") + ")"
	}
	switch list := strings.Join(keys, ", "); len(keys) {
	case 0:
		return sql
	case 1:
		return fmt.Sprintf(s.pick(tops...), sql+" GROUP BY "+list)
	default:
		return sql + " GROUP BY " + s.pick(list, list, "ROLLUP ("+list+")")
	}
}

// refresh gives a tile its values.
func (s *shop) refresh(tile string) string {
	for _, value := range []func() (string, string){
		func() (string, string) { return "<tenant>", s.number(6) },
		func() (string, string) { return "<status>", s.pick("'open'", "'paid'", "'p%'", "'élan'") },
		func() (string, string) { return "<instant>", s.instant() },
		func() (string, string) { return "<lately>", quoted(s.now.Add(-48 * time.Hour)) },
	} {
		for word, text := value(); strings.Contains(tile, word); word, text = value() {
			tile = strings.Replace(tile, word, text, 1)
		}
	}
	return tile
}
