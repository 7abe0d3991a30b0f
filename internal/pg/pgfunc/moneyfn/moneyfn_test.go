package moneyfn_test

import (
	"os"
	"testing"

	"github.com/yoda-proxy/yoda/internal/testkit/exprtest"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

func TestDrawnValues(t *testing.T) {
	values := exprtest.Values{
		"text": exprtest.Literal("text", exprtest.Joined(0, 7, "", exprtest.OneOf("1", "0", "95", "4", ",", ".", ".", "$", "-", "+", "(", ")", " ", "92233720368547758"))),
		"m":    exprtest.Literal("money", exprtest.OneOf("0", "0.05", "-1", "1234.56", "-878.08", "92233720368547758.07")),
		"n":    exprtest.OneOf("0", "2::int2", "-11", "7::int8", "2.5::float8", "0.1::float4", "'NaN'::float8"),
		"op":   exprtest.OneOf("+", "-", "/", "=", "<", ">="),
	}
	exprtest.Check(t, values.Fill(
		"$text::money", "($text || '5')::money", "$m $op $m", "$m * $n, $n * $m", "$m / $n", "$m::numeric, cashlarger($m, $m), ARRAY[$m, $m]",
		"($m::numeric / 7)::money, 12::money",
	)...)
}
