// Package sqlgen makes random tables, and well-typed random queries on them, from a seed.
package sqlgen

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
)

const (
	rowsPerTable = 24
	maxDepth     = 3
)

// Generator is a repeatable source of SQL.
type Generator struct {
	random *rand.Rand
	// extreme generators also store values at the ends of their types' ranges. Their expressions are shallow, so that
	// most do not overflow.
	extreme bool
	// parts are the expressions of the latest query.
	parts []string
}

// New returns the generator for a seed. Every second one has extreme values.
func New(seed uint64) *Generator {
	return &Generator{random: rand.New(rand.NewPCG(seed, 0)), extreme: seed%2 == 0}
}

// Limits has a part of the message of each documented refusal that its queries can meet.
func (g *Generator) Limits() []string {
	limits := []string{"an interval of an outer query", "a RANGE offset in", "needs a value that fails", "under two names", "texts of different collations"}
	if g.extreme {
		limits = append(limits, "a RANGE frame over these values", "after the year 294246", "computing with this value on the mirror")
	}
	return limits
}

func pick[T any](g *Generator, choices []T) T { return choices[g.random.IntN(len(choices))] }

// Schema returns the statements that create and fill the tables a and b.
func (g *Generator) Schema() string {
	return "DROP TABLE IF EXISTS a, b;" + g.table("a") + g.table("b")
}

// LargeSchema makes a and b views of the first rows of tables that are large enough for the mirror to derive columns.
// The other rows are copies, in which some texts are made distinct.
func (g *Generator) LargeSchema() string {
	const copies = 171
	sql := "DROP TABLE IF EXISTS all_a, all_b CASCADE;"
	for _, view := range []string{"a", "b"} {
		values := fmt.Sprintf("id + n * %d", rowsPerTable)
		for _, k := range kinds {
			for _, column := range grammar[k].columns {
				if values += ", " + column[0]; k == "text" && g.random.IntN(2) == 0 {
					values += " || n * id"
				}
			}
		}
		sql += g.table("all_"+view) + fmt.Sprintf(`INSERT INTO all_%s SELECT %s FROM all_%[1]s, generate_series(1, %[3]d) n;
			CREATE VIEW %[1]s AS SELECT * FROM all_%[1]s WHERE id <= %[4]d;`, view, values, copies, rowsPerTable)
	}
	return sql
}

// LargeWrites returns statements that change some of the rows of LargeSchema's views.
func (g *Generator) LargeWrites() (sql string) {
	for _, table := range []string{"all_a", "all_b"} {
		for _, k := range kinds {
			column := pick(g, grammar[k].columns)[0]
			value := g.storedValue(k, column)
			if k == "text" {
				value = "left(" + value + ", 5) || 'z'" // No row had this before.
			}
			sql += fmt.Sprintf("UPDATE %s SET %s = %s WHERE id = %d;", table, column, value, 1+g.random.IntN(rowsPerTable))
		}
	}
	return sql
}

func (g *Generator) table(name string) string {
	columns, rows := "id int PRIMARY KEY", make([]string, rowsPerTable)
	for i := range rows {
		rows[i] = fmt.Sprint(i + 1)
	}
	for _, k := range kinds {
		for _, column := range grammar[k].columns {
			columns += ", " + column[0] + " " + column[1]
			for i := range rows {
				rows[i] += ", " + g.storedValue(k, column[0])
			}
		}
	}
	return fmt.Sprintf("CREATE TABLE %s (%s); INSERT INTO %[1]s VALUES (%[3]s);", name, columns, strings.Join(rows, "), ("))
}

func (g *Generator) storedValue(k kind, column string) string {
	if g.random.IntN(7) == 0 {
		return "NULL"
	}
	if g.extreme && extremes[column] != nil && g.random.IntN(4) == 0 {
		return "'" + pick(g, extremes[column]) + "'"
	}
	return pick(g, grammar[k].literals)
}

// Zone returns a time zone to run queries in.
func (g *Generator) Zone() string {
	return pick(g, []string{"UTC", "UTC", "America/New_York", "Australia/Lord_Howe"})
}

// Query is one generated query.
type Query struct {
	SQL string
	// Ordered is set if it fixes the order of its rows.
	Ordered bool
	parts   []string
}

// Query returns a query on the schema.
func (g *Generator) Query() Query {
	g.parts = nil
	depth := 1 + g.random.IntN(maxDepth)
	if g.extreme {
		depth = 1 + g.random.IntN(5)/4
	}
	shape := pick(g, shapes)
	sql := g.expand(shape, "ab", depth)
	return Query{SQL: sql, Ordered: isOrdered(shape), parts: g.parts}
}

// isOrdered reports whether a shape has an ORDER BY outside all parentheses.
func isOrdered(shape string) bool {
	_, after, found := strings.Cut(shape, "ORDER BY")
	return found && (strings.Count(after, "(") == strings.Count(after, ")") || isOrdered(after))
}

// Parts returns queries that compute each part of the query for every row. Only extreme values make them fail.
func (q Query) Parts() (queries []string) {
	for _, part := range q.parts {
		queries = append(queries, "SELECT "+part+" FROM a, b")
	}
	return queries
}

var placeholder = regexp.MustCompile(`<([a-z]+)(?:@([ab]))?>`)

// expand fills a form's placeholders with expressions over those tables.
func (g *Generator) expand(form, tables string, depth int) string {
	return placeholder.ReplaceAllStringFunc(form, func(match string) string {
		parts, visible := placeholder.FindStringSubmatch(match), tables
		if parts[2] != "" {
			visible = parts[2]
		}
		switch k := pick(g, kinds); parts[1] {
		case "any":
			return "(" + g.reading(k, visible, depth) + ")"
		case "key":
			return fmt.Sprintf(grammar[k].key, g.reading(k, visible, depth))
		case "frame":
			return g.frame("GROUPS", "0", "1", "2")
		case "rows":
			return g.frame("ROWS", "0", "1", "3", "99")
		case "range":
			r := pick(g, ranges)
			return g.expand(r.key, visible, depth-1) + pick(g, directions) + " " + g.frame("RANGE", r.offsets...)
		case "dir":
			return pick(g, directions)
		case "over":
			return g.expand(pick(g, windowAggregates), visible, depth-1)
		case "sets":
			return pick(g, groupingSets)
		case "agg":
			return g.expand(pick(g, grammar[k].aggregates), visible, depth)
		}
		return g.expr(kind(parts[1]), visible, depth)
	})
}

// frame returns a valid frame clause with some of these offsets.
func (g *Generator) frame(mode string, offsets ...string) string {
	bounds := func() []string {
		return []string{"UNBOUNDED PRECEDING", pick(g, offsets) + " PRECEDING", "CURRENT ROW", pick(g, offsets) + " FOLLOWING", "UNBOUNDED FOLLOWING"}
	}
	start := g.random.IntN(4)
	return mode + " BETWEEN " + bounds()[start] + " AND " + pick(g, bounds()[max(start, 1):]) +
		pick(g, []string{"", "", "", " EXCLUDE CURRENT ROW", " EXCLUDE GROUP", " EXCLUDE TIES"})
}

// reading returns an expression that is not a bare literal, which ORDER BY would take for a position.
func (g *Generator) reading(k kind, tables string, depth int) string {
	for {
		if e := g.expr(k, tables, depth); strings.Contains(e, "a.") || strings.Contains(e, "b.") {
			return e
		}
	}
}

func (g *Generator) expr(k kind, tables string, depth int) (e string) {
	defer func() { g.parts = append(g.parts, e) }()
	rules := grammar[k]
	switch choice := g.random.IntN(10); {
	case depth > 0 && choice < 6:
		return g.expand(pick(g, rules.forms), tables, depth-1)
	case depth > 0 && choice < 8:
		return g.expand(strings.ReplaceAll(pick(g, anyKindForms), "<self>", "<"+string(k)+">"), tables, depth-1)
	case g.random.IntN(4) == 0:
		return pick(g, rules.literals)
	}
	return string(pick(g, []byte(tables))) + "." + pick(g, rules.columns)[0]
}
