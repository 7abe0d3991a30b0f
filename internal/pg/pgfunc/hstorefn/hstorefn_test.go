package hstorefn_test

import (
	"os"
	"testing"

	"github.com/yoda-proxy/yoda/internal/testkit/exprtest"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

func TestExpressions(t *testing.T) { exprtest.Run(t, "testdata/expressions.sql") }

func TestDrawnValues(t *testing.T) {
	pair := exprtest.OneOf("a=>1", "a=>NULL", `a=>""`, "b=>t", "b=>1", `ab=>"x y"`, `""=>01`, `"é\""=>"\\"`, "NULL=>-1.5e3")
	values := exprtest.Values{
		"h":    exprtest.Literal("hstore", exprtest.Joined(0, 4, ", ", pair)),
		"text": exprtest.Literal("hstore", exprtest.Joined(0, 8, "", exprtest.OneOf("a", "b", "=>", "=>", "=", ">", ",", " ", "\v", `"`, `\`, "nUll", "k=>v,"))),
		"key":  exprtest.OneOf("'a'::text", "'b'::text", "''::text", "'ab'::varchar", "'z'::text", "NULL::text"),
		"keys": exprtest.OneOf("'{}'::text[]", "ARRAY['a']", "ARRAY['b', 'a']", "ARRAY['a', NULL]", "ARRAY[NULL, 'z']", "'[2:3][1:2]={{a,b},{z,ab}}'::text[]", "NULL::text[]"),
		"op":   exprtest.OneOf("=", "<>", "#<#", "#>=#", "@>", "<@", "||", "-"),
	}
	exprtest.Check(t, append([]string{"CREATE EXTENSION hstore"}, values.Fill(
		"$text", "$text, $h", "$h -> $key, $h ? $key, $h - $key, exist($h, $key), defined($h, $key), ($h)[$key]",
		"$h -> $keys, $h ?& $keys, $h ?| $keys, $h - $keys, slice($h, $keys)", "$h $op $h, $h $op $h, greatest($h, $h, $h)",
		"akeys($h), avals($h), %% $h, %# $h", "skeys($h)", "svals($h)", "* FROM each($h)", "hstore($keys)", "hstore($keys, $keys), hstore($key, $key)",
		"$h::json, $h::jsonb, to_json($h), to_jsonb(ARRAY[$h]), hstore_to_json_loose($h), hstore_to_jsonb_loose($h), row_to_json(ROW($h))",
	)...)...)
}
