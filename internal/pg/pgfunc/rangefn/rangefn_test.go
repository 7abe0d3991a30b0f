package rangefn_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/yoda-proxy/yoda/internal/testkit/exprtest"
	"github.com/yoda-proxy/yoda/internal/testkit/pgtest"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

func TestExpressions(t *testing.T) { exprtest.Run(t, "testdata/expressions.sql") }

func TestDrawnValues(t *testing.T) {
	for name, bounds := range map[string][]string{
		"int4range": {"-1", "0", "1", "2", "2147483647"},
		"int8range": {"-9223372036854775808", "1", "2", "3", "9223372036854775806"},
		"numrange":  {"-1", "1.0", "1.00", "1.5", "NaN"},
		"daterange": {"-infinity", "0001-01-01 BC", "2024-02-28", "2024-02-29", "infinity"},
		"tsrange":   {"-infinity", "2024-01-01", "2024-01-01 00:00:00.000001", "2024-07-01 12:00", "infinity"},
		"tstzrange": {"-infinity", "2024-03-31 00:59:59+00", "2024-03-31 01:00+00", "2024-07-01 12:00", "infinity"},
	} {
		t.Run(name, func(t *testing.T) {
			bound := func(at int) string {
				if at < 0 || at >= len(bounds) {
					return "NULL"
				}
				return "'" + bounds[at] + "'"
			}
			values := exprtest.Values{
				"r": func(random *rand.Rand) string {
					low := random.IntN(len(bounds)+1) - 1
					return fmt.Sprintf("%s(%s, %s, '%s')", name, bound(low), bound(low+random.IntN(4)), exprtest.OneOf("[]", "[)", "(]", "()")(random))
				},
				"e": func(random *rand.Rand) string {
					return fmt.Sprintf("lower(%s(%s, NULL))", name, bound(random.IntN(len(bounds))))
				},
				"text": exprtest.Literal(name, exprtest.Joined(3, 7, "", exprtest.OneOf("[", "(", ",", ",", ")", "]", `"`, `\`, " ", bounds[2], "Empty"))),
				"op":   exprtest.OneOf("+", "*", "-"),
			}
			multirange := strings.Replace(name, "range", "multirange", 1)
			values["m"] = func(random *rand.Rand) string {
				return multirange + "(" + exprtest.Joined(0, 3, ", ", values["r"])(random) + ")"
			}
			values["either"] = func(random *rand.Rand) string { return values[exprtest.OneOf("m", "m", "r")(random)](random) }
			values["test"] = exprtest.OneOf("@>", "<@", "&&", "<<", ">>", "&<", "&>", "-|-")
			values["texts"] = exprtest.Literal(multirange, exprtest.Joined(1, 6, "", exprtest.OneOf("{", "{", "}", "}", ",", " ", "(,)", "[", `"`, "[,"+bounds[2]+"]", "empty")))
			exprtest.Check(t, append([]string{"SET TimeZone = 'Europe/Berlin'", "SET DateStyle = 'German'"}, values.Fill(
				"r, r::text, to_json(r), ARRAY[r], lower(r), upper(r), isempty(r), lower_inc(r), upper_inc(r), lower_inf(r), upper_inf(r) FROM unnest(ARRAY[$r]) r",
				"$r @> $r, $r <@ $r, $r && $r, $r << $r, $r >> $r, $r @> $e, $e <@ $r", "$r &< $r, $r &> $r, $r -|- $r, $r -|- $r, $r = $r, $r < $r, $r >= $r",
				"$r $op $r, range_merge($r, $r)", "$text",
				"m, to_json(m), lower(m), upper(m), isempty(m), lower_inc(m), upper_inf(m), range_merge(m) FROM unnest(ARRAY[$m]) m", "unnest($m)", "$texts",
				"$m $test $either, $either $test $m, $m @> $e, $e <@ $m", "$m $op $m, $m < $m, multirange($r), $r::"+multirange,
			)...)...)
		})
	}
}
