package pgfunc

import (
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/datetime"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// change is a difference between two major versions of Postgres of which only our own side is written here.
// Differences of which both sides are written ask Env.Version where they arise.
type change struct {
	version int
	// names are those of the functions, separated by spaces.
	names string
	// affects tells the calls whose outcome may be another there. err is how the call fails here, if it does.
	affects func(call *Call, args []pgtypes.Value, err error) bool
}

var changes = []change{
	{15, "regexp_count regexp_instr regexp_like regexp_substr pg_size_pretty pg_size_bytes", everyCall},
	{15, "regexp_replace", func(call *Call, _ []pgtypes.Value, _ error) bool {
		return len(call.Args) > 3 && call.Args[3].IsInteger()
	}},
	{15, "chr", failure},
	{15, "to_char to_date to_timestamp", textHas(1, "of", "tzh", "tzm")},
	{16, "quote_ident format", laterKeyword},
	{16, "to_number", textHas(1, "V", "v")},
	{17, "to_date to_timestamp", refusal},
	{18, "extract date_part to_number to_char", refusal},
	{18, "to_char", func(call *Call, args []pgtypes.Value, err error) bool {
		return err != nil && textHas(1, "RN", "rn")(call, args, err)
	}},
	{16, "pg_size_bytes", failure},
	{17, "age timestamp_mi timestamptz_mi interval_mul mul_d_interval interval_div", infiniteArgument},
	{18, "date_trunc", infiniteArgument},
	{18, "extract date_part", negativeQuarter},
}

func everyCall(*Call, []pgtypes.Value, error) bool { return true }

func failure(_ *Call, _ []pgtypes.Value, err error) bool { return err != nil }

func refusal(_ *Call, _ []pgtypes.Value, err error) bool {
	return pgerr.Is(err, codes.FeatureNotSupported)
}

func textHas(position int, parts ...string) func(*Call, []pgtypes.Value, error) bool {
	return func(_ *Call, args []pgtypes.Value, _ error) bool {
		return position < len(args) && slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(args[position].Text(), part) })
	}
}

// laterKeyword finds the names that later versions quote.
func laterKeyword(_ *Call, args []pgtypes.Value, _ error) bool {
	return slices.ContainsFunc(args, func(v pgtypes.Value) bool {
		return v.Text() == "json" || strings.HasPrefix(v.Text(), "json_") || v.Text() == "system_user" || v.Text() == "merge_action"
	})
}

func infiniteArgument(_ *Call, args []pgtypes.Value, _ error) bool {
	return slices.ContainsFunc(args, func(v pgtypes.Value) bool {
		return v.Kind() == pgtypes.KindFloat && math.IsInf(v.Float(), 0) || v.Kind() == pgtypes.KindInt && datetime.Infinite(v.Int())
	})
}

func negativeQuarter(_ *Call, args []pgtypes.Value, _ error) bool {
	return args[1].Kind() == pgtypes.KindInterval && args[1].Duration().Months < 0 && datetime.FindUnit(args[0].Text()) == datetime.FindUnit("quarter")
}

// forEveryVersion makes f refuse the calls that the wanted version of Postgres may answer in another way.
func forEveryVersion(proc *pgsig.Proc, f Scalar) Scalar {
	for _, c := range changesByName()[proc.Name] {
		own := f
		f = func(call *Call, args []pgtypes.Value) (pgtypes.Value, error) {
			v, err := own(call, args)
			if call.Env.Across(c.version) && c.affects(call, args, err) {
				return pgtypes.Null, call.Env.Unproven("computing " + proc.Name + "() of these arguments")
			}
			return v, err
		}
	}
	return f
}

var changesByName = sync.OnceValue(func() map[string][]change {
	byName := map[string][]change{}
	for _, c := range changes {
		for name := range strings.FieldsSeq(c.names) {
			byName[name] = append(byName[name], c)
		}
	}
	return byName
})
