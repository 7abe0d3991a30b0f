package exprtest

import (
	"flag"
	"math/rand/v2"
	"regexp"
	"strings"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

var rounds = flag.Int("draws", 40, "how many times each template of an expression is filled in")

// Values has a way to draw the SQL of a value for each name of a placeholder.
type Values map[string]func(*rand.Rand) string

var placeholder = regexp.MustCompile(`\$[a-z]+`)

// Fill returns lines for Check, in which each $name of a template is a value drawn from a fixed seed.
func (v Values) Fill(templates ...string) (lines []string) {
	random := rand.New(rand.NewPCG(13, uint64(len(templates))))
	for _, template := range templates {
		for range *rounds {
			lines = append(lines, placeholder.ReplaceAllStringFunc(template, func(name string) string { return v[name[1:]](random) }))
		}
	}
	return lines
}

// OneOf draws one of some texts.
func OneOf(choices ...string) func(*rand.Rand) string {
	return func(random *rand.Rand) string { return choices[random.IntN(len(choices))] }
}

// Joined draws from least to most parts, and joins them.
func Joined(least, most int, separator string, part func(*rand.Rand) string) func(*rand.Rand) string {
	return func(random *rand.Rand) string {
		parts := make([]string, least+random.IntN(most-least+1))
		for i := range parts {
			parts[i] = part(random)
		}
		return strings.Join(parts, separator)
	}
}

// Literal draws a text, and quotes it as a constant of a type.
func Literal(typeName string, text func(*rand.Rand) string) func(*rand.Rand) string {
	return func(random *rand.Rand) string { return pgtypes.QuoteLiteral(text(random)) + "::" + typeName }
}
