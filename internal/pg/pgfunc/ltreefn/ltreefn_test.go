package ltreefn_test

import (
	"math/rand/v2"
	"os"
	"testing"

	"github.com/yoda-proxy/yoda/internal/testkit/exprtest"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

func TestExpressions(t *testing.T) { exprtest.Run(t, "testdata/expressions.sql") }

func item(random *rand.Rand) string {
	count := exprtest.OneOf("", "", "", "{1}", "{,1}", "{1,}", "{0,2}", "{,}")(random)
	if random.IntN(3) == 0 {
		return "*" + count
	}
	return exprtest.OneOf("", "", "!")(random) + exprtest.Joined(1, 2, "|", exprtest.OneOf("a", "b", "A@", "a*", "b%", "B_a@%", "a*%", "_%"))(random) + count
}

func TestDrawnValues(t *testing.T) {
	noise := exprtest.Joined(0, 6, "", exprtest.OneOf("a", "a", "1", "2", ".", ".", "-", "*", "!", "|", "@", "{", "}", ",", " "))
	values := exprtest.Values{
		"p":      exprtest.Literal("ltree", exprtest.Joined(0, 4, ".", exprtest.OneOf("a", "a", "b", "A", "ab", "a_b"))),
		"q":      exprtest.Literal("lquery", exprtest.Joined(1, 3, ".", item)),
		"noise":  exprtest.Literal("text", noise),
		"either": exprtest.OneOf("ltree", "lquery"),
		"n":      exprtest.OneOf("-5", "-2", "-1", "0", "0", "1", "1", "2", "2147483647"),
		"op":     exprtest.OneOf("=", "<>", "<", ">=", "@>", "<@", "^@>", "||"),
	}
	exprtest.Check(t, append([]string{"CREATE EXTENSION ltree"}, values.Fill(
		"$noise::$either", "$noise::lquery", "$q, $p ~ $q, $q ~ $p, $p ~ $q, $p ? ARRAY[$q, $q]", "$p $op $p, $p $op $p, nlevel($p), greatest($p, $p, $p)",
		"subpath($p, $n)", "subpath($p, $n, $n)", "subltree($p, $n, $n)", "index($p, $p), index($p, 'a', $n), lca($p, $p), lca(ARRAY[$p, $p, $p]), lca(ARRAY[$p])",
		"ARRAY[$p, $p] @> $p, ARRAY[$p] <@ $p, $p @> ARRAY[$p], $p <@ ARRAY[$p], ARRAY[$p, $p] ~ $q, ARRAY[$q] ? ARRAY[$p]",
		"ARRAY[$p, $p] ?@> $p, ARRAY[$p, $p] ?<@ $p, ARRAY[$p, $p] ?~ $q", "$p || $noise",
	)...)...)
}
