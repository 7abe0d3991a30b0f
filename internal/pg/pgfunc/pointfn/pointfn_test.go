package pointfn_test

import (
	"os"
	"testing"

	"github.com/yoda-proxy/yoda/internal/testkit/exprtest"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

func TestDrawnValues(t *testing.T) {
	number := exprtest.OneOf("0", "-0", "3", "4.0000001", "4", "0.1", "1e308", "-1e308", "NaN", "inf")
	values := exprtest.Values{
		"text": exprtest.Literal("text", exprtest.Joined(1, 6, "", exprtest.OneOf("1", "(2", ",3)", ",4", " ", "e999", ")"))),
		"p":    exprtest.Literal("point", exprtest.Joined(2, 2, ",", number)),
		"op":   exprtest.OneOf("+", "-", "<->", "~=", "<>", "<<", ">>", "<<|", "|>>", "?-", "?|"),
	}
	exprtest.Check(t, values.Fill("$text::point", "$p $op $p", "$p $op $p, point(1.5, 2), ARRAY[$p]")...)
}
