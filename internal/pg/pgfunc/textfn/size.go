package textfn

import (
	"regexp"
	"slices"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/decimal"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

func init() {
	register(prettySize, "pg_size_pretty(int8)", "pg_size_pretty(numeric)")
	register(sizeInBytes, "pg_size_bytes(text)")
}

// Each unit is 1024 of the one before.
var sizeUnits = []string{"bytes", "kB", "MB", "GB", "TB", "PB"}

func unitSize(index int) decimal.Decimal { return decimal.FromInt(1 << (10 * index)) }

// prettySize uses the first unit in which the rounded size is below ten of the next.
func prettySize(call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
	size := decimal.MustParse(output(call, args, 0))
	shown, index := size, 0
	for shown.Abs().Cmp(decimal.FromInt(10*1024)) >= 0 && index < len(sizeUnits)-1 {
		index++
		shown, _ = size.DivRound(unitSize(index), 0) // no unit is zero
	}
	return pgtypes.TextValue(shown.String() + " " + sizeUnits[index]), nil
}

var sizePattern = regexp.MustCompile(`(?s)^\s*([+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)\s*(.*?)\s*$`)

func sizeInBytes(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
	invalid := pgerr.New(codes.InvalidParameterValue, `invalid size: "%s"`, args[0].Text())
	parts := sizePattern.FindStringSubmatch(args[0].Text())
	if parts == nil {
		return pgtypes.Null, invalid
	}
	size, err := decimal.Parse(parts[1])
	if err != nil {
		return pgtypes.Null, err
	}
	index := slices.IndexFunc(sizeUnits, func(unit string) bool { return parts[2] == "" || strings.EqualFold(unit, parts[2]) })
	if index < 0 {
		return pgtypes.Null, invalid.WithDetail(`Invalid size unit: "%s".`, parts[2]).
			WithHint(`Valid units are "bytes", "kB", "MB", "GB", "TB", and "PB".`)
	}
	bytes, fits := size.Mul(unitSize(index)).Int64()
	if !fits {
		return pgtypes.Null, pgerr.New(codes.NumericValueOutOfRange, "bigint out of range")
	}
	return pgtypes.IntValue(bytes), nil
}
