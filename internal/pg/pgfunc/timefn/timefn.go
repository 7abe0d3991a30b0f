// Package timefn implements the operators, casts and functions of dates, times and intervals.
package timefn

import (
	"time"

	"github.com/yoda-proxy/yoda/internal/pg/datetime"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

type (
	value = pgtypes.Value
	// unary and binary are functions of values that are not NULL.
	unary  func(env *pgtypes.Env, a value) (value, error)
	binary func(env *pgtypes.Env, a, b value) (value, error)
)

func register1(signature string, f unary) {
	pgfunc.RegisterScalar(signature, func(call *pgfunc.Call, args []value) (value, error) { return f(call.Env, args[0]) })
}

func register2(signature string, f binary) {
	pgfunc.RegisterScalar(signature, func(call *pgfunc.Call, args []value) (value, error) { return f(call.Env, args[0], args[1]) })
}

// registerCommuting registers f, and under a second signature f with its arguments exchanged.
func registerCommuting(signature, commuted string, f binary) {
	register2(signature, f)
	register2(commuted, func(env *pgtypes.Env, a, b value) (value, error) { return f(env, b, a) })
}

// timestampKind lets one implementation serve both timestamp types: one without time zone behaves as an instant in UTC.
type timestampKind struct {
	pgtypes.Type
	name string
}

var (
	withoutZone    = timestampKind{pgtypes.Timestamp, "timestamp"}
	withZone       = timestampKind{pgtypes.TimestampTZ, "timestamptz"}
	timestampKinds = []timestampKind{withoutZone, withZone}
)

func (k timestampKind) zone(env *pgtypes.Env) *time.Location {
	if k.OID == pgtypes.TimestampTZOID {
		return env.Zone
	}
	return time.UTC
}

func timestampValue(timestamp int64) (value, error) {
	if !datetime.ValidTimestamp(timestamp) {
		return pgtypes.Null, datetime.OutOfRange("timestamp")
	}
	return pgtypes.IntValue(timestamp), nil
}

// wallClock returns the date and the time that a zone's clocks show at an instant.
func wallClock(zone *time.Location, instant int64) (date, clock int64) {
	date, clock = datetime.Split(instant)
	carried, clock := datetime.Split(clock + int64(datetime.OffsetAt(zone, instant))*datetime.Second)
	return date + carried, clock
}

// instantOf returns the instant at which a zone's clocks show a date and a time, if it is in range.
func instantOf(rule datetime.Rule, date, clock int64) (instant int64, ok bool) {
	local, ok := datetime.Join(date, clock)
	if !ok {
		return 0, false
	}
	instant = local - int64(rule.LocalOffset(local))*datetime.Second
	return instant, datetime.ValidTimestamp(instant)
}

func instantValue(rule datetime.Rule, date, clock int64) (value, error) {
	instant, ok := instantOf(rule, date, clock)
	if !ok {
		return pgtypes.Null, datetime.OutOfRange("timestamp")
	}
	return pgtypes.IntValue(instant), nil
}

func init() {
	for signature, read := range map[string]func(env *pgtypes.Env) int64{
		"now()":                   func(env *pgtypes.Env) int64 { return env.TransactionStart },
		"transaction_timestamp()": func(env *pgtypes.Env) int64 { return env.TransactionStart },
		"statement_timestamp()":   func(env *pgtypes.Env) int64 { return env.StatementStart },
		"clock_timestamp()":       func(*pgtypes.Env) int64 { return pgtypes.TimestampOf(time.Now()) },
	} {
		pgfunc.RegisterScalar(signature, func(call *pgfunc.Call, _ []value) (value, error) { return pgtypes.IntValue(read(call.Env)), nil })
	}
	pgfunc.RegisterScalar("timeofday()", func(call *pgfunc.Call, _ []value) (value, error) {
		return pgtypes.TextValue(time.Now().In(call.Env.Zone).Format("Mon Jan 02 15:04:05.000000 2006 MST")), nil
	})
}
