package textfn_test

import (
	"os"
	"strings"
	"testing"

	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	_ "github.com/yoda-proxy/yoda/internal/pg/pgfunc/textfn"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/testkit/functest"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

func words(list string) functest.Source { return functest.OneOf(strings.Fields(list)...) }

// built draws strings of up to limit pieces, which bars separate.
func built(limit int, pieces string) functest.Source {
	return functest.Joined(limit, functest.OneOf(strings.Split(pieces, "|")...))
}

var (
	texts    = functest.Mix(built(2, "a|b|é| "), built(8, `a|a|b|A|é|É|ß|ǆ|İ|😀|1| |'|"|\|_|%`), words("NULL select user x1"))
	byteas   = built(5, `a|b|\000|\377|\303\251|\\|%|_`)
	integers = words("0 1 1 2 2 3 4 7 -1 -2 -5 233 55296 2147483647 -2147483647")
	sources  = functest.Sources{
		"text": texts, "bpchar": texts, "name": texts, "any": texts, "anyelement": texts, "bytea": byteas,
		"int4": integers, "int8": functest.Mix(integers, functest.Decimals(18, 0), words("10239 10240 10485247 10485248")),
		"numeric": functest.Mix(functest.Decimals(6, 2), functest.Decimals(25, 2), words("NaN Infinity -Infinity")),
		"bool":    words("t f"),
	}
)

func TestEveryFunction(t *testing.T) {
	judge := functest.NewJudge(t)
	encodings := words("UTF8 utf-8 LATIN1 WIN1252 nonsense")
	own := map[string][]functest.Source{
		"pg_typeof(any)":           nil,                           // its result needs a catalog to print
		"repeat(text,int4)":        {words("a é😀 abc"), integers}, // Postgres takes seconds to repeat nothing very often
		"convert(bytea,name,name)": {byteas, encodings, words("UTF8")},
		"convert_from(bytea,name)": {byteas, encodings},
		"convert_to(text,name)":    {texts, encodings},
		"length(bytea,name)":       {byteas, encodings},
		"encode(bytea,text)":       {functest.Joined(60, byteas), words("hex base64 ESCAPE other")},
		"normalize(text,text)":     {built(4, "é|e\u0301|ﬁ|①|한"), words("NFC NFD nfkc NFKD other")},
		"is_normalized(text,text)": {built(2, "é|e\u0301|ﬁ|a"), words("NFC NFD NFKC NFKD")},
	}
	sources.Each(t, func(proc *pgsig.Proc, drawn []functest.Source) {
		if special, found := own[proc.Signature]; found {
			drawn = special
		}
		if drawn != nil {
			judge.Scalar(proc.Signature, 50, drawn...)
		}
	})
}

func TestSmallLanguages(t *testing.T) {
	judge := functest.NewJudge(t)
	const cases = 400
	judge.Scalar("textlike(text,text)", 3*cases, built(6, `a|a|b|é|%|\`), built(5, `a|b|é|%|%|_|\%|\\|\a`))
	judge.Scalar("textlike(text,text)", cases, built(3, `a|b`), built(3, `a|%|_|\`))
	judge.Scalar("texticlike(text,text)", cases, built(3, `a|A|é|É`), built(3, `a|A|é|É|%|_`))
	judge.Scalar("like_escape(text,text)", cases, built(6, `a|é|#|\|%`), built(1, `é|#|\|ab`))
	judge.Scalar("format(text,any)", cases, built(6, `%s|%I|%L|%|%|s|-|*|1$|2$|0$|3|é|%%`), texts, words("4 -4 NULL"))
	judge.Scalar("concat_ws(text,any)", cases, texts, texts, texts)
	judge.Scalar("decode(text,text)", cases, built(6, `a|Q|QUJD|0|7|=|==| |\|\001|é`), words("hex base64 escape"))
	judge.Scalar("unistr(text)", cases, built(3, `a|\|\\|\0061|\u00e9|\+01F600|\U0001F600|\d83d|\de00|\0000|\+110000`))
	judge.Scalar("parse_ident(text,bool)", cases, built(5, `a|B|é|.|.| |"|"x"|1|$|(`), words("t f"))
	judge.Scalar("pg_size_bytes(text)", cases, built(4, `1|25|.|-| |kB|gb|PB|bytes|x`))
}

func TestEnumFunctions(t *testing.T) {
	mood := (&pgtypes.Def{OID: 20000, ArrayOID: 20001, Name: "mood", Labels: []string{"sad", "ok", "happy"}}).Type()
	moods, _ := mood.Array()
	sad, ok, null := pgtypes.TextValue("sad"), pgtypes.TextValue("ok"), pgtypes.Null
	for _, c := range []struct {
		signature string
		args      []pgtypes.Value
		want      string
	}{
		{"enum_first(anyenum)", []pgtypes.Value{null}, "sad"},
		{"enum_last(anyenum)", []pgtypes.Value{ok}, "happy"},
		{"enum_range(anyenum)", []pgtypes.Value{ok}, "{sad,ok,happy}"},
		{"enum_range(anyenum,anyenum)", []pgtypes.Value{ok, null}, "{ok,happy}"},
		{"enum_range(anyenum,anyenum)", []pgtypes.Value{null, ok}, "{sad,ok}"},
		{"enum_range(anyenum,anyenum)", []pgtypes.Value{ok, sad}, "{}"},
	} {
		call := &pgfunc.Call{Env: pgtypes.Canonical, Args: []pgtypes.Type{mood, mood}, Result: moods}
		if got, err := pgfunc.ScalarFor(pgsig.BySignature(c.signature))(call, c.args); err != nil || got.Text() != c.want {
			t.Errorf("%s of %v = %q, %v; want %q", c.signature, c.args, got.Text(), err, c.want)
		}
	}
}
