package jsonfn_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/yoda-proxy/yoda/internal/testkit/exprtest"
)

type pathGenerator struct{ *rand.Rand }

func (g pathGenerator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g pathGenerator) value(start string, depth int) string {
	path := start
	for range g.IntN(4) {
		if depth > 0 && g.IntN(4) == 0 {
			path += " ? (" + g.condition("@", depth-1) + ")"
			continue
		}
		path += g.pick(".a", ".a", ".b", ".*", "[*]", "[*]", "[0]", "[last]", "[1 to 5]", "[last - 1, 0.5]", "[$.b]", ".**", ".**{1}", ".**{last}",
			".type()", ".size()", ".abs()", ".floor()", ".ceiling()", ".double()")
	}
	if g.IntN(5) == 0 {
		return g.pick("-", "") + "(" + path + g.pick(" + 1", " * 2.0", " / 3", " % 0", " - $.b", "") + ")" + g.pick("", ".abs()")
	}
	return path
}

func (g pathGenerator) condition(start string, depth int) string {
	subject := g.value(start, depth)
	switch g.IntN(10) {
	case 0:
		return "exists(" + subject + ")"
	case 1:
		return "!(" + g.condition(start, depth) + ")"
	case 2:
		return "(" + g.condition(start, depth) + ") is unknown"
	case 3:
		return g.condition(start, 0) + g.pick(" && ", " || ") + g.condition(start, 0)
	case 4:
		return subject + g.pick(` starts with "x"`, ` like_regex "y$"`)
	}
	return subject + g.pick(" == ", " != ", " < ", " <= ", " > ", " >= ") + g.pick("1", "2", `"xy"`, "null", "true", "$.a")
}

func TestRandomPaths(t *testing.T) {
	g := pathGenerator{rand.New(rand.NewPCG(1, 2))}
	var lines []string
	for range 1000 {
		doc := g.pick(`{"a": [1, -2.5, {"a": "xy", "b": null}, [2, true]], "b": 1}`, `[{"a": 2, "b": [1]}, {"a": {"b": "3"}}, []]`, `[1, 2]`, `1.5`)
		path := g.pick("", "", "strict ") + g.pick(g.value("$", 2), g.value("$", 1), g.condition("$", 1))
		// Postgres prints a method of an inner operator without the parentheses that it needs.
		if !strings.Contains(path, ").abs()") {
			lines = append(lines, fmt.Sprintf("'%s'::jsonpath", path))
		}
		lines = append(lines, fmt.Sprintf("%s('%s', '%s', '{}', %s)", g.pick("jsonb_path_query_array", "jsonb_path_query_array", "jsonb_path_exists"), doc, path, g.pick("true", "false")))
	}
	exprtest.Check(t, lines...)
}
