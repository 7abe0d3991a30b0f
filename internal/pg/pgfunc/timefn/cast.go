package timefn

import (
	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/datetime"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

type conversion struct{ from, to pgtypes.OID }

var conversions = map[conversion]unary{
	{pgtypes.DateOID, pgtypes.TimestampOID}:     withoutZone.fromDate,
	{pgtypes.DateOID, pgtypes.TimestampTZOID}:   withZone.fromDate,
	{pgtypes.TimestampOID, pgtypes.DateOID}:     withoutZone.toDate,
	{pgtypes.TimestampTZOID, pgtypes.DateOID}:   withZone.toDate,
	{pgtypes.TimestampOID, pgtypes.TimeOID}:     withoutZone.toTime,
	{pgtypes.TimestampTZOID, pgtypes.TimeOID}:   withZone.toTime,
	{pgtypes.TimestampTZOID, pgtypes.TimeTZOID}: instantToTimeTZ,
	{pgtypes.TimeOID, pgtypes.TimeTZOID}:        timeToTimeTZ,
	{pgtypes.TimestampOID, pgtypes.TimestampTZOID}: func(env *pgtypes.Env, v value) (value, error) {
		return localToInstant(env, datetime.ZoneRule(env.Zone), v)
	},
	{pgtypes.TimestampTZOID, pgtypes.TimestampOID}: func(env *pgtypes.Env, v value) (value, error) {
		return instantToLocal(env, datetime.ZoneRule(env.Zone), v)
	},
	{pgtypes.TimeTZOID, pgtypes.TimeOID}: func(_ *pgtypes.Env, v value) (value, error) {
		return pgtypes.IntValue(v.TimeTZ().Clock), nil
	},
	{pgtypes.TimeOID, pgtypes.IntervalOID}: func(_ *pgtypes.Env, v value) (value, error) {
		return pgtypes.IntervalValue(0, 0, v.Int()), nil
	},
	{pgtypes.IntervalOID, pgtypes.TimeOID}: func(_ *pgtypes.Env, v value) (value, error) {
		return pgtypes.IntValue(wrapClock(v.Duration().Micros)), nil
	},
}

func init() {
	pgfunc.RegisterCaster(func(from, to pgtypes.Type, explicit bool) pgfunc.Scalar {
		convert := conversions[conversion{from.OID, to.OID}]
		if convert == nil {
			return nil
		}
		return func(call *pgfunc.Call, args []value) (value, error) {
			v, err := convert(call.Env, args[0])
			if err != nil {
				return pgtypes.Null, err
			}
			return pgtypes.Fit(to, v, explicit)
		}
	})
	// Each cast is also a function that is named after its result.
	for pair, convert := range conversions {
		from, _ := pgtypes.Builtin(pair.from)
		to, _ := pgtypes.Builtin(pair.to)
		register1(to.Name+"("+from.Name+")", convert)
	}
	for _, name := range []string{"time", "timetz", "timestamp", "timestamptz", "interval"} {
		pgfunc.RegisterScalar(name+"("+name+",int4)", func(call *pgfunc.Call, args []value) (value, error) {
			return pgtypes.Fit(pgtypes.Type{OID: call.Result.OID, Mod: int32(args[1].Int())}, args[0], true)
		})
	}
	registerCommuting("datetime_pl(date,time)", "timedate_pl(time,date)", withoutZone.fromDateAndTime)
	register2("timestamp(date,time)", withoutZone.fromDateAndTime)
	register2("timestamptz(date,time)", withZone.fromDateAndTime)
	registerCommuting("datetimetz_pl(date,timetz)", "timetzdate_pl(timetz,date)", fromDateAndTimeTZ)
	register2("timestamptz(date,timetz)", fromDateAndTimeTZ)
}

func wrapClock(micros int64) int64 {
	_, clock := datetime.Split(micros)
	return clock
}

// dateToInstant returns the instant at which a zone's clocks show a time on a date, which may be infinite.
func dateToInstant(rule datetime.Rule, date, clock int64) (value, error) {
	switch date {
	case datetime.DateInfinity:
		return pgtypes.IntValue(datetime.Infinity), nil
	case datetime.DateNegInfinity:
		return pgtypes.IntValue(datetime.NegInfinity), nil
	}
	instant, ok := instantOf(rule, date, clock)
	if !ok {
		return pgtypes.Null, pgerr.New(codes.DatetimeFieldOverflow, "date out of range for timestamp")
	}
	return pgtypes.IntValue(instant), nil
}

func (k timestampKind) fromDate(env *pgtypes.Env, date value) (value, error) {
	return dateToInstant(datetime.ZoneRule(k.zone(env)), date.Int(), 0)
}

func (k timestampKind) fromDateAndTime(env *pgtypes.Env, date, clock value) (value, error) {
	return dateToInstant(datetime.ZoneRule(k.zone(env)), date.Int(), clock.Int())
}

func fromDateAndTimeTZ(_ *pgtypes.Env, date, clock value) (value, error) {
	t := clock.TimeTZ()
	return dateToInstant(datetime.FixedRule(t.Offset), date.Int(), t.Clock)
}

func (k timestampKind) toDate(env *pgtypes.Env, v value) (value, error) {
	switch v.Int() {
	case datetime.Infinity:
		return pgtypes.IntValue(datetime.DateInfinity), nil
	case datetime.NegInfinity:
		return pgtypes.IntValue(datetime.DateNegInfinity), nil
	}
	date, _ := wallClock(k.zone(env), v.Int())
	return pgtypes.IntValue(date), nil
}

func (k timestampKind) toTime(env *pgtypes.Env, v value) (value, error) {
	if datetime.Infinite(v.Int()) {
		return pgtypes.Null, nil
	}
	return pgtypes.IntValue(wrapClock(datetime.ToLocal(k.zone(env), v.Int()))), nil
}

func instantToTimeTZ(env *pgtypes.Env, v value) (value, error) {
	if datetime.Infinite(v.Int()) {
		return pgtypes.Null, nil
	}
	return timeAtOffset(v.Int(), datetime.OffsetAt(env.Zone, v.Int())), nil
}

func timeAtOffset(utc int64, offset int) value {
	return pgtypes.TimeTZValue(datetime.TimeTZ{Clock: wrapClock(utc + int64(offset)*datetime.Second), Offset: offset})
}

// timeToTimeTZ gives a time the offset that it has today.
func timeToTimeTZ(env *pgtypes.Env, v value) (value, error) {
	today, _ := wallClock(env.Zone, env.TransactionStart)
	offset := datetime.LocalOffset(env.Zone, today*datetime.Day+v.Int())
	return pgtypes.TimeTZValue(datetime.TimeTZ{Clock: v.Int(), Offset: offset}), nil
}
