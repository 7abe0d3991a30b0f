package searchfn_test

import (
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/yoda-proxy/yoda/internal/testkit/exprtest"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

func TestExpressions(t *testing.T) { exprtest.Run(t, "testdata/expressions.sql") }

func oneOf(choices string) func(*rand.Rand) string {
	return exprtest.OneOf(strings.Split(choices, "~")...)
}

// queries draws trees of operators over some words.
func queries(word func(*rand.Rand) string) func(*rand.Rand) string {
	var draw func(random *rand.Rand, depth int) string
	draw = func(random *rand.Rand, depth int) string {
		text := word(random)
		if depth > 0 && random.IntN(5) > 0 {
			text = draw(random, depth-1) + oneOf(" & ~ | ~ <-> ~ <-> ~<2>~ <0> ")(random) + draw(random, depth-1)
			if random.IntN(3) > 0 {
				text = "(" + text + ")"
			}
		}
		return oneOf("~~~~!")(random) + text
	}
	return func(random *rand.Rand) string { return draw(random, random.IntN(4)) }
}

func TestDrawnValues(t *testing.T) {
	lexeme := func(random *rand.Rand) string {
		return oneOf("a~b~c~ab~abc")(random) + strings.TrimSuffix(":"+exprtest.Joined(0, 4, ",", oneOf("1~2~3~4A~5B~6~7C~9~120"))(random), ":")
	}
	prose := oneOf("cats~Running~the~a~of~foo-bar~x_y~ÉTÉ~1.5~a@b.cd~<b>~it's~www.x.org/a~the-end~generously~,")
	values := exprtest.Values{
		"v":       exprtest.Literal("tsvector", exprtest.Joined(0, 6, " ", lexeme)),
		"q":       exprtest.Literal("tsquery", queries(oneOf("a~b~c~a~b~abc~x~b:A~c:BD"))),
		"prefix":  exprtest.Literal("tsquery", queries(oneOf("a:*~b~c~ab:*A~x:*"))),
		"written": exprtest.Literal("text", queries(oneOf("cats~the~the~a~Dogs:*A~foo-bar~'the fat of rats'~'of the'"))),
		"text":    exprtest.Literal("text", exprtest.Joined(0, 8, " ", prose)),
		"web":     exprtest.Literal("text", exprtest.Joined(0, 9, "", oneOf(`cats~the~or~OR~ ~ ~ ~"~-~(~&~:~'~\~é~<~_~x`))),
		"junk":    exprtest.Literal("text", exprtest.Joined(0, 7, "", oneOf(`a~B~é~ ~'~''~\~:~:~1~0~,~*~&~|~!~(~)~<->~<1>~<`))),
		"long":    exprtest.Literal("text", exprtest.Joined(0, 60, " ", prose)),
		"sought":  exprtest.Literal("tsquery", queries(oneOf("cat~run~foo~bar~foo-bar~g:*~end~absent"))),
		"options": exprtest.Literal("text", exprtest.Joined(0, 3, ",", oneOf(
			`MaxWords=4, MinWords=2~MinWords=1 MaxWords = 7~ShortWord=0~MaxFragments=1~MaxFragments=3~HighlightAll=on~StartSel='[''', StopSel="]"~FragmentDelimiter=|`))),
		"list":    exprtest.Literal("text", exprtest.Joined(0, 6, "", oneOf(`StartSel=~StopSel~MinWords=~=~ ~,~'~"~E~\~01~x`))),
		"config":  oneOf("'english'~'simple'"),
		"weights": oneOf("~~'{0.3,0.1,0.9,0.5}',~'{-1,0,1,0.7}',"),
		"by":      oneOf("~~,1~,2~,4~,8~,16~,32~,63"),
	}
	exprtest.Check(t, values.Fill(
		"$junk::tsvector", "$junk::tsquery", "to_tsquery($config, $junk)", "to_tsquery('english', $written)", "websearch_to_tsquery($config, $web)",
		"to_tsvector($config, $text), plainto_tsquery($config, $text), phraseto_tsquery($config, $text)",
		"$v @@ $q, $q @@ $v, $v @@ $q", "$v @@ $prefix, $v @@ $prefix", "$text @@ $text, $text @@ to_tsquery($written)",
		"ts_rank($weights $v, $q $by)", "ts_rank($weights $v, $prefix $by)", "ts_rank_cd($weights $v, $q $by)", "ts_rank_cd($weights $v, $prefix $by)",
		"$v || $v, setweight($v, 'b'), setweight($v, 'A', '{a,c}'), strip($v), ts_filter($v, '{a,d}'), ts_delete($v, 'a'), length($v)", "* FROM unnest($v)",
		"ts_headline($config, $long, $sought, $options)", "ts_headline($long, $sought)", "ts_headline('a cat', 'cat', $list)",
		"$v < $v, $q < $q, $q <= $prefix, $q = $q", "$q && $q, $q || $q, $q <-> $q, !! $q, querytree($q), numnode($q), $q @> $q",
	)...)
}
