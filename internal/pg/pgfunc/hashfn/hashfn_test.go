package hashfn_test

import (
	"os"
	"testing"

	"github.com/yoda-proxy/yoda/internal/testkit/exprtest"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

func TestDrawnValues(t *testing.T) {
	values := exprtest.Values{
		"text":  exprtest.Literal("text", exprtest.Joined(0, 30, "", exprtest.OneOf("a", "Z", "é", " ", "7"))),
		"small": exprtest.OneOf("0", "1", "(-1)", "32767"),
		"big":   exprtest.OneOf("0", "7", "(-7)", "9223372036854775807", "(-5000000000)"),
	}
	exprtest.Check(t, values.Fill(
		"hashtext($text), hashtextextended($text, $big), hashname($text::name), hashbpchar($text::char(20)), hashbpcharextended($text::bpchar, $big)",
		"hashint2($small::int2), hashint4($small), hashint8($big), hashint4extended($small, $big), hashint8extended($big, $big)",
	)...)
}
