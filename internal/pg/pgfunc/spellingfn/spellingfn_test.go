package spellingfn_test

import (
	"os"
	"testing"

	"github.com/yoda-proxy/yoda/internal/testkit/exprtest"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

func TestDrawnValues(t *testing.T) {
	values := exprtest.Values{
		"word": exprtest.Literal("text", exprtest.Joined(0, 7, "", exprtest.OneOf("a", "B", "p", "h", "ck", "m", " ", "1", "é", "ß", "Ø", "ǅ", "\u0301", "Ж", "½"))),
		"cost": exprtest.OneOf("0", "1", "2", "5"),
	}
	exprtest.Check(t, append([]string{"CREATE EXTENSION unaccent", "CREATE EXTENSION fuzzystrmatch", "levenshtein(repeat('a', 256), 'a')"}, values.Fill(
		"unaccent($word), unaccent('public.unaccent'::regdictionary, $word)", "soundex($word)", "levenshtein($word, $word), levenshtein($word, $word, $cost, $cost, $cost)",
	)...)...)
}
