package aggfn_test

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	_ "github.com/yoda-proxy/yoda/internal/pg/pgfunc/aggfn"
	_ "github.com/yoda-proxy/yoda/internal/pg/pgfunc/timefn"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/testkit/functest"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

func words(list string) functest.Source { return functest.OneOf(strings.Fields(list)...) }

// rarely mixes a few edge cases into a source.
func rarely(edges string, usual functest.Source) functest.Source {
	return functest.Mix(append(slices.Repeat([]functest.Source{usual}, 7), words(edges))...)
}

var texts = words("a b B é ab NULL")

var sources = functest.Sources{
	"int2":    rarely("NULL 32767 -32768", functest.Decimals(2, 0)),
	"int4":    rarely("NULL 2147483647", functest.Decimals(6, 0)),
	"int8":    rarely("NULL 9223372036854775807 -9223372036854775808", functest.Decimals(17, 0)),
	"numeric": rarely("NULL NaN Infinity -Infinity 1.0 1.00", functest.Mix(functest.Decimals(3, 2), functest.Decimals(20, 12))),
	"float4":  rarely("NULL NaN Infinity -Infinity 3e38 -0", functest.Decimals(4, 3)),
	"float8":  rarely("NULL NaN Infinity -Infinity 1e308 -0", functest.Decimals(4, 3)),
	"bool":    words("t t f NULL"),
	"oid":     words("1 4294967295 NULL"),
	"bytea":   words(`\x00 \x0001 \xff \x NULL`),
	"bpchar":  functest.OneOf("a", "a ", "b  ", "b"),
	"text":    texts, "any": texts, "anyelement": texts,
	"anyarray":  words("{} {a} {a,b} {NULL} NULL"),
	"date":      words("2020-01-01 1999-12-31 infinity NULL"),
	"timestamp": words("2020-01-01 1999-12-31T10:00 -infinity NULL"),
	"interval":  words("P1M P30D PT1H P1DT0.000001S P-3D NULL"),
	"_float8":   words("{} {0.5} {0.9,NULL,0.1} {{0,1},{0.3,0.25}} {2} NULL"),
}

var fractions = words("0 1 0.5 0.25 0.33 0.9 0.999 1.5 NULL")

func TestEveryAggregate(t *testing.T) {
	judge := functest.NewJudge(t)
	sources.Each(t, func(proc *pgsig.Proc, drawn []functest.Source) {
		switch {
		case proc.Kind != pgsig.Aggregate:
		case proc.OrderedSet:
			judge.Repeat(40, func() bool { return checkOrderedSet(judge, proc, drawn) })
		default:
			judge.Repeat(40, func() bool { return checkPlain(judge, proc, drawn) })
		}
	})
}

func checkPlain(judge *functest.Judge, proc *pgsig.Proc, drawn []functest.Source) bool {
	call := judge.Call(proc)
	rows, tuples := make([][]pgtypes.Value, 1+judge.Rand.IntN(6)), []string{}
	for i := range rows {
		fields := []string{"0"}
		for column, source := range drawn {
			v, sql := judge.Draw(call.Args[column], source)
			rows[i], fields = append(rows[i], v), append(fields, sql)
		}
		tuples = append(tuples, strings.Join(fields, ", "))
	}
	columns := cmp.Or(strings.Join([]string{"column2", "column3"}[:len(drawn)], ", "), "*")
	v, err := accumulate(proc, call, rows)
	return judge.Agrees(fmt.Sprintf("SELECT %s(%s) FROM (VALUES (%s)) t", proc.Name, columns, strings.Join(tuples, "), (")), call.Result, v, err)
}

func checkOrderedSet(judge *functest.Judge, proc *pgsig.Proc, drawn []functest.Source) bool {
	call := judge.Call(proc)
	var direct []pgtypes.Value
	var directSQL string
	if proc.DirectArgs == 1 {
		source := fractions
		if call.Args[0].IsArray() {
			source = drawn[0]
		}
		direct = make([]pgtypes.Value, 1)
		direct[0], directSQL = judge.Draw(call.Args[0], source)
	}
	last := len(drawn) - 1
	rows, tuples := make([][]pgtypes.Value, 1+judge.Rand.IntN(6)), []string{}
	for i := range rows {
		v, sql := judge.Draw(call.Args[last], drawn[last])
		rows[i], tuples = append(slices.Clone(direct), v), append(tuples, sql)
	}
	key := func(row []pgtypes.Value) string {
		if row[last].IsNull() {
			return ""
		}
		return string(pgtypes.AppendKey(nil, call.Env, call.Args[last], row[last]))
	}
	slices.SortStableFunc(rows, func(a, b []pgtypes.Value) int { return strings.Compare(key(a), key(b)) })
	v, err := accumulate(proc, call, rows)
	return judge.Agrees(fmt.Sprintf("SELECT %s(%s) WITHIN GROUP (ORDER BY column1) FROM (VALUES (%s)) t",
		proc.Name, directSQL, strings.Join(tuples, "), (")), call.Result, v, err)
}

// accumulate also asks for a result before each row, as a window does, which must disturb nothing.
func accumulate(proc *pgsig.Proc, call *pgfunc.Call, rows [][]pgtypes.Value) (pgtypes.Value, error) {
	accumulator := pgfunc.AggregateFor(proc)(call)
	for _, row := range rows {
		_, _ = accumulator.Result()
		if err := accumulator.Add(row); err != nil {
			return pgtypes.Null, err
		}
	}
	return accumulator.Result()
}
