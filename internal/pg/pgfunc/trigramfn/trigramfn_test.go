package trigramfn_test

import (
	"os"
	"testing"

	"github.com/yoda-proxy/yoda/internal/testkit/exprtest"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

func TestDrawnValues(t *testing.T) {
	part := exprtest.OneOf("a", "b", "A", "word", "words", "two", " ", " ", ", ", "é", "Ж", "1", "_")
	values := exprtest.Values{
		"short": exprtest.Literal("text", exprtest.Joined(0, 3, "", part)),
		"long":  exprtest.Literal("text", exprtest.Joined(0, 14, "", part)),
		"op":    exprtest.OneOf("%", "<%", "%>", "<<%", "%>>", "<->", "<<->", "<->>", "<<<->", "<->>>"),
	}
	exprtest.Check(t, append([]string{"CREATE EXTENSION pg_trgm", "show_limit(), 'word' % 'words'"}, values.Fill(
		"show_trgm($long)", "similarity($long, $long), word_similarity($short, $long), strict_word_similarity($short, $long)",
		"word_similarity($long, $long), strict_word_similarity($long, $long)", "$short $op $long, $short $op $short",
	)...)...)
}
