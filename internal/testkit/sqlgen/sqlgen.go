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
type Generator struct{ random *rand.Rand }

// New returns the generator for a seed.
func New(seed uint64) *Generator { return &Generator{rand.New(rand.NewPCG(seed, 0))} }

func pick[T any](g *Generator, choices []T) T { return choices[g.random.IntN(len(choices))] }

// Schema returns the statements that create and fill the tables a and b.
func (g *Generator) Schema() string {
	var sql strings.Builder
	for _, table := range []string{"a", "b"} {
		columns, rows := "id int PRIMARY KEY", make([]string, rowsPerTable)
		for i := range rows {
			rows[i] = fmt.Sprint(i + 1)
		}
		for _, k := range kinds {
			for _, column := range grammar[k].columns {
				columns += ", " + column[0] + " " + column[1]
				for i := range rows {
					rows[i] += ", " + g.storedValue(k)
				}
			}
		}
		fmt.Fprintf(&sql, "CREATE TABLE %s (%s); INSERT INTO %[1]s VALUES (%[3]s);", table, columns, strings.Join(rows, "), ("))
	}
	return sql.String()
}

func (g *Generator) storedValue(k kind) string {
	if g.random.IntN(7) == 0 {
		return "NULL"
	}
	return pick(g, grammar[k].literals)
}

// Zone returns a time zone to run queries in.
func (g *Generator) Zone() string {
	return pick(g, []string{"UTC", "UTC", "America/New_York", "Australia/Lord_Howe"})
}

// Query returns a query on the schema.
func (g *Generator) Query() string { return g.expand(pick(g, shapes), "ab", 1+g.random.IntN(maxDepth)) }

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
		case "agg":
			return g.expand(pick(g, grammar[k].aggregates), visible, depth)
		}
		return g.expr(kind(parts[1]), visible, depth)
	})
}

// reading returns an expression that is not a bare literal, which ORDER BY would take for a position.
func (g *Generator) reading(k kind, tables string, depth int) string {
	for {
		if e := g.expr(k, tables, depth); strings.Contains(e, "a.") || strings.Contains(e, "b.") {
			return e
		}
	}
}

func (g *Generator) expr(k kind, tables string, depth int) string {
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
