package bitfn_test

import (
	"os"
	"testing"

	"github.com/yoda-proxy/yoda/internal/testkit/exprtest"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

func TestExpressions(t *testing.T) { exprtest.Run(t, "testdata/expressions.sql") }

func TestDrawnValues(t *testing.T) {
	digit := exprtest.OneOf("0", "1")
	values := exprtest.Values{
		"bits":  exprtest.Literal("varbit", exprtest.Joined(0, 18, "", digit)),
		"short": exprtest.Literal(`"bit"`, exprtest.Joined(0, 3, "", digit)),
		"n":     exprtest.OneOf("(-9)", "(-1)", "0", "1", "2", "3", "8", "17", "2147483647"),
		"op":    exprtest.OneOf("&", "|", "#", "||", "=", "<", ">="),
		"type":  exprtest.OneOf("bit", "bit(3)", "bit(40)", "varbit", "varbit(2)", "int4", "int8", "text"),
	}
	exprtest.Check(t, values.Fill(
		"$short $op $short", "$bits $op $bits", "~ $bits, $bits << $n, $bits >> $n, position($short IN $bits)", "$bits::$type", "$n::$type",
		"length($bits), octet_length($bits), bit_length($bits), bit_count($bits), substring($bits FROM $n)", "substring($bits FROM $n FOR $n)",
		"overlay($bits PLACING $short FROM $n)", "overlay($bits PLACING $short FROM $n FOR $n)", "get_bit($bits, $n)", "set_bit($bits, $n, $n)",
	)...)
}
