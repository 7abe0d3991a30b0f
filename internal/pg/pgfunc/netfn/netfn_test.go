package netfn_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"testing"

	"github.com/yoda-proxy/yoda/internal/testkit/exprtest"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

func TestExpressions(t *testing.T) { exprtest.Run(t, "testdata/expressions.sql") }

func address(random *rand.Rand) string {
	text, bits := exprtest.Joined(4, 4, ".", exprtest.OneOf("0", "10", "10", "129", "255"))(random), 32
	if random.IntN(2) == 0 {
		text, bits = exprtest.Joined(8, 8, ":", exprtest.OneOf("0", "0", "0", "0", "1", "ffff", "a01"))(random), 128
	}
	return fmt.Sprintf("'%s/%d'::inet", text, min(bits, random.IntN(bits*3/2)))
}

func TestDrawnValues(t *testing.T) {
	values := exprtest.Values{
		"a":      address,
		"n":      exprtest.OneOf("0", "1", "-1", "-2", "24", "33", "128", "4294967296", "-9223372036854775808", "9223372036854775807"),
		"four":   exprtest.Literal("text", exprtest.Joined(1, 5, ".", exprtest.OneOf("0", "0", "1", "010", "128", "192", "224", "240", "256", ""))),
		"hex":    exprtest.Literal("text", exprtest.Joined(0, 9, "", exprtest.OneOf("0", "0", "a", "E", "c"))),
		"six":    exprtest.Literal("text", exprtest.Joined(3, 9, ":", exprtest.OneOf("0", "1", "AbC", "0001", "ffff", "", "", "00001"))),
		"mask":   exprtest.OneOf("''", "''", "'/0'", "'/8'", "'/16'", "'/024'", "'/32'", "'/33'", "'/'", "' '"),
		"either": exprtest.OneOf("inet", "cidr"),
		"op":     exprtest.OneOf("=", "<>", "<", "<=", ">", ">=", "<<", "<<=", ">>", ">>=", "&&", "&", "|", "-"),
	}
	exprtest.Check(t, values.Fill(
		"($four || $mask)::inet", "($four || $mask)::cidr", "('0x' || $hex || $mask)::$either", "$six::$either",
		"host(a), text(a), abbrev(a), abbrev(a::cidr), masklen(a), family(a), network(a), broadcast(a), netmask(a), hostmask(a), ~a FROM unnest(ARRAY[$a, $a]) a",
		"$a $op $a", "$a::cidr $op $a", "set_masklen(a, 9) $op a FROM unnest(ARRAY[$a]) a", "$a + $n", "$a::cidr - $n", "$n + $a",
		"set_masklen($a::$either, $n::int)", "inet_merge($a, $a), inet_same_family($a, $a)", "greatest($a, $a, $a::cidr), ARRAY[$a] < ARRAY[$a]",
	)...)
}

func TestDrawnMacAddresses(t *testing.T) {
	values := exprtest.Values{
		"text": exprtest.Literal("text", exprtest.OneOf("8:0:2B:1:2:3", " 08-00-2b-01-02-03 ", "08002b:010203", "08002b-010203", "0800.2b01.0203", "0800-2b01-0203",
			"08002b010203", "08002b01020", "0800:2b01:0203", "100:0:0:0:0:0", "08:00:2b:01:02", "not one")),
		"mac": exprtest.Literal("macaddr", exprtest.Joined(6, 6, ":", exprtest.OneOf("00", "0f", "a0", "ff"))),
		"op":  exprtest.OneOf("=", "<", ">=", "&", "|"),
	}
	exprtest.Check(t, values.Fill("$text::macaddr", "$mac $op $mac, ~$mac, trunc($mac)")...)
}
