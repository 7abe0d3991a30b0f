package citextfn_test

import (
	"os"
	"testing"

	"github.com/yoda-proxy/yoda/internal/testkit/exprtest"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

func TestExpressions(t *testing.T) { exprtest.Run(t, "testdata/expressions.sql") }

func TestDrawnValues(t *testing.T) {
	word := exprtest.Joined(0, 5, "", exprtest.OneOf("a", "A", "b", "B", "é", "É", "@", ".", " "))
	values := exprtest.Values{
		"c":     exprtest.Literal("citext", word),
		"part":  exprtest.Literal("citext", exprtest.Joined(0, 2, "", exprtest.OneOf("a", "B", "É", "@", "."))),
		"like":  exprtest.OneOf("'a%'", "'%B_'::text", "'%é%'::citext", "'_'::varchar", "'^A'", "'b|É'"),
		"other": exprtest.OneOf("'a'", "'A'::text", "'A'::varchar", "'A'::citext", "'A '::char(2)", "'A'::name"),
		"n":     exprtest.OneOf("-1", "0", "1", "2", "3"),
		"flags": exprtest.OneOf("''", "'g'", "'c'", "'gc'", "'i'"),
		"op":    exprtest.OneOf("=", "<>", "<", "<=", ">", ">=", "IS DISTINCT FROM"),
		"match": exprtest.OneOf("LIKE", "NOT LIKE", "ILIKE", "~", "!~", "~*", "!~*", "SIMILAR TO"),
	}
	exprtest.Check(t, append([]string{"CREATE EXTENSION citext"}, values.Fill(
		"$c $op $c, $part $op $part", "'a'::citext $op $other, $other $op 'a'::citext", "$c $match $like", "$c::text $match $like",
		"split_part($c, $part, $n)", "strpos($c, $part), translate($c, $part, 'xy'), position($part IN $c)", "replace($c, $part, '\\&-')",
		"regexp_replace($c, $part, '<\\&>', $flags), regexp_replace($c, $part, '')", "regexp_match($c, $part, $flags), regexp_split_to_array($c, $part)",
		"regexp_matches($c, $part, $flags)", "regexp_split_to_table($c, $part)", "greatest($c, $c, $c), ARRAY[$part, $part] @> ARRAY[$part], nullif($part, $part)",
	)...)...)
}
