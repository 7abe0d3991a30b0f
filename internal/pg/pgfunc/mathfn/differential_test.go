package mathfn_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	_ "github.com/yoda-proxy/yoda/internal/pg/pgfunc/mathfn"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/testkit/functest"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

func words(list string) functest.Source { return functest.OneOf(strings.Fields(list)...) }

var (
	small    = functest.Decimals(2, 0)
	specials = words("NaN Infinity -Infinity 0 -0 0.00 1 -1 1.0 0.5 -0.5 1.5 2.5 2 10 100 0.9 1.1 30 45 60 90 180 270")
	strs     = functest.OneOf("", "a", "ab  ", "é", `\351`, strings.Repeat("é", 40), strings.Repeat("a", 62)+"  b")
	numerics = functest.Mix(specials, functest.Decimals(2, 3), functest.Decimals(1, 8), functest.Decimals(12, 8), functest.Decimals(30, 30),
		words("9223372036854775807 -9223372036854775808 9223372036854775807.5 1e-20 1e40 1e400 1e-400 0.99999999999 1.0000000001 9999 10000"))
	sources = functest.Sources{
		"int2":    functest.Mix(small, words("0 1 -1 15 16 32767 -32768")),
		"int4":    functest.Mix(small, words("0 1 -1 31 32 32768 46341 2147483647 -2147483648")),
		"int8":    functest.Mix(small, words("0 1 -1 4294967295 4294967296 -2147483648 3037000500 9223372036854775807 -9223372036854775808")),
		"float4":  functest.Mix(specials, functest.Decimals(9, 4), words("3.4e38 -3e38 1e-45 1e-30 2147483648 0.0001")),
		"float8":  functest.Mix(specials, functest.Decimals(0, 6), functest.Decimals(3, 3), functest.Decimals(20, 9), words("1.7e308 -1e308 5e-324 1e-200 1e23")),
		"numeric": numerics,
		"bool":    words("t f"),
		"oid":     words("0 1 2147483648 4294967295"),
		"char":    functest.OneOf("", "a", "ab", " ", `\101`),
		"text":    strs, "varchar": strs, "bpchar": strs, "name": strs,
	}
)

func TestEveryFunction(t *testing.T) {
	judge := functest.NewJudge(t)
	typmods := words("-1 5 8 327686 329730 131079")
	moderate := functest.Mix(specials, functest.Decimals(3, 3))
	own := map[string][]functest.Source{
		"numeric(numeric,int4)":      {numerics, words("-1 327686 329730 131079")},
		"bpchar(bpchar,int4,bool)":   {strs, typmods, sources["bool"]},
		"varchar(varchar,int4,bool)": {strs, typmods, sources["bool"]},
		// Postgres does not check its intermediate product for overflow.
		"width_bucket(float8,float8,float8,int4)": {moderate, moderate, moderate, sources["int4"]},
		"regclass(text)": {functest.OneOf(functest.Null)},
	}
	sources.Each(t, func(proc *pgsig.Proc, drawn []functest.Source) {
		if own[proc.Signature] != nil {
			drawn = own[proc.Signature]
		}
		if !proc.ReturnsSet {
			judge.Scalar(proc.Signature, 40, drawn...)
		}
	})
}

func TestNumericArithmetic(t *testing.T) {
	judge := functest.NewJudge(t)
	// Operands of about 18 digits cross between the small and the large representation.
	operand := functest.Mix(functest.Decimals(10, 10), functest.Decimals(20, 2), functest.Decimals(0, 20))
	for _, name := range []string{"numeric_add", "numeric_sub", "numeric_mul", "numeric_div", "numeric_mod", "log"} {
		judge.Scalar(name+"(numeric,numeric)", 300, operand, operand)
	}
	judge.Scalar("power(numeric,numeric)", 500, functest.Decimals(3, 4), functest.Decimals(2, 2))
	judge.Scalar("round(numeric,int4)", 300, operand, small)
}

func TestEveryCast(t *testing.T) {
	judge := functest.NewJudge(t)
	names := strings.Fields("bool int2 int4 int8 float4 float8 numeric oid char text varchar bpchar name")
	for _, fromName := range names {
		for _, toName := range names {
			source, _ := pgtypes.BuiltinNamed(fromName)
			target, _ := pgtypes.BuiltinNamed(toName)
			if _, listed := pgsig.FindCast(source.OID, target.OID); !listed {
				continue
			}
			from, to := pgtypes.Of(source.OID), pgtypes.Of(target.OID)
			judge.Repeat(20, func() bool {
				arg, sql := judge.Draw(from, sources[fromName])
				v, err := pgfunc.CastFor(from, to, true)(&pgfunc.Call{Env: pgtypes.Canonical}, []pgtypes.Value{arg})
				return judge.Agrees(fmt.Sprintf("SELECT %s::%s", sql, pgtypes.FormatType(to, nil)), to, v, err)
			})
		}
	}
}

func TestExtremeNumerics(t *testing.T) {
	judge := functest.NewJudge(t)
	extreme := words("1e131071 -9e131071 1e-16383 5999.9 -5999.9 6000 2147483647 -2147483648 3e9 1 2 0.5 1." + strings.Repeat("0", 1500) + "1")
	for _, name := range []string{"numeric_add", "numeric_mul", "numeric_div", "power", "log"} {
		judge.Scalar(name+"(numeric,numeric)", 15, extreme, extreme)
	}
	for _, name := range []string{"sqrt", "exp", "ln", "float8"} {
		judge.Scalar(name+"(numeric)", 10, extreme)
	}
}

func TestGenerateSeries(t *testing.T) {
	judge := functest.NewJudge(t)
	for name, source := range map[string]functest.Source{
		"int4":    words("0 1 -1 3 -7 10"),
		"int8":    words("9223372036854775807 -9223372036854775808 4611686018427387904"),
		"numeric": words("0 1 -0.5 0.25 3.0 NaN Infinity"),
	} {
		proc := pgsig.BySignature(fmt.Sprintf("generate_series(%s,%[1]s,%[1]s)", name))
		call := judge.Call(proc)
		judge.Repeat(60, func() bool {
			args, texts := make([]pgtypes.Value, 3), make([]string, 3)
			for i := range args {
				args[i], texts[i] = judge.Draw(call.Result, source)
			}
			var values []pgtypes.Value
			rows, err := pgfunc.SetFor(proc)(call, args)
			if err == nil {
				var all [][]pgtypes.Value
				all, err = pgtypes.Collect(rows)
				values = slices.Concat(all...)
			}
			array, _ := call.Result.Array()
			return judge.Agrees("SELECT ARRAY(SELECT generate_series("+strings.Join(texts, ", ")+"))", array, pgtypes.ArrayValue(array, values), err)
		})
	}
}
