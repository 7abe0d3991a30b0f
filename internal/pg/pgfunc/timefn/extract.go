package timefn

import (
	"math"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/datetime"
	"github.com/yoda-proxy/yoda/internal/pg/decimal"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// answer is the type in which a field is wanted: extract gives numeric, and date_part float8.
type answer bool

const (
	asNumeric answer = true
	asFloat   answer = false
)

// extractor returns a field of v, or false if v's type has no such field.
type extractor func(env *pgtypes.Env, as answer, field datetime.Unit, v value) (value, bool)

func init() {
	for _, k := range timestampKinds {
		registerExtractor(k.name, k.Type, k.field)
	}
	registerExtractor("time", pgtypes.Time, timeField)
	registerExtractor("timetz", pgtypes.Of(pgtypes.TimeTZOID), timeTZField)
	registerExtractor("interval", pgtypes.Interval, intervalField)
	register2("extract(text,date)", extracting(pgtypes.Date, asNumeric, dateField))
	timestampPart := extracting(pgtypes.Timestamp, asFloat, withoutZone.field)
	pgfunc.RegisterScalar("date_part(text,date)", func(call *pgfunc.Call, args []value) (value, error) {
		midnight, err := withoutZone.fromDate(call.Env, args[1])
		if err != nil {
			return pgtypes.Null, err
		}
		return timestampPart(call.Env, args[0], midnight)
	})
}

func registerExtractor(typeName string, t pgtypes.Type, extract extractor) {
	register2("extract(text,"+typeName+")", extracting(t, asNumeric, extract))
	register2("date_part(text,"+typeName+")", extracting(t, asFloat, extract))
}

func extracting(t pgtypes.Type, as answer, extract extractor) binary {
	dated := t.OID == pgtypes.DateOID || t.OID == pgtypes.TimestampOID || t.OID == pgtypes.TimestampTZOID
	return func(env *pgtypes.Env, name, v value) (value, error) {
		field := datetime.FindField(name.Text())
		if field == 0 || field == datetime.UnitReserved && !dated {
			return pgtypes.Null, unknownUnit(name, t)
		}
		result, has := extract(env, as, field, v)
		if !has {
			return pgtypes.Null, unsupportedUnit(name, t)
		}
		return result, nil
	}
}

func unknownUnit(name value, t pgtypes.Type) error {
	return pgerr.New(codes.InvalidParameterValue, `unit "%s" not recognized for type %s`, strings.ToLower(name.Text()), t)
}

func unsupportedUnit(name value, t pgtypes.Type) *pgerr.Error {
	return pgerr.New(codes.FeatureNotSupported, `unit "%s" not supported for type %s`, strings.ToLower(name.Text()), t)
}

func (as answer) whole(n int64) value {
	if as == asNumeric {
		return pgtypes.NumericValue(decimal.FromInt(n))
	}
	return pgtypes.FloatValue(float64(n))
}

// seconds answers with whole seconds plus microseconds. The float is the caller's, because Postgres's order of
// operations, and so its rounding, differs from type to type.
func (as answer) seconds(whole, micros int64, float float64) value {
	if as == asNumeric {
		return pgtypes.NumericValue(decimal.New(micros, 6).Add(decimal.FromInt(whole)))
	}
	return pgtypes.FloatValue(float)
}

// infinite answers for an infinite value: fields that only grow are infinite, and those that go round are NULL.
func (as answer) infinite(field datetime.Unit, sign int64) value {
	switch field {
	case datetime.UnitYear, datetime.UnitDecade, datetime.UnitCentury, datetime.UnitMillennium,
		datetime.UnitISOYear, datetime.UnitJulian, datetime.UnitEpoch:
		infinity := math.Copysign(math.Inf(1), float64(sign))
		if as == asNumeric {
			return pgtypes.NumericValue(decimal.FromFloat(infinity, 64))
		}
		return pgtypes.FloatValue(infinity)
	}
	return pgtypes.Null
}

func clockField(as answer, field datetime.Unit, clock int64) (value, bool) {
	hour, minute, second, micro := datetime.SplitClock(clock)
	switch field {
	case datetime.UnitHour:
		return as.whole(hour), true
	case datetime.UnitMinute:
		return as.whole(minute), true
	case datetime.UnitSecond:
		return as.seconds(second, micro, float64(second)+float64(micro)/1e6), true
	case datetime.UnitMillisecond:
		if as == asNumeric {
			return pgtypes.NumericValue(decimal.New(clock%datetime.Minute, 3)), true
		}
		return pgtypes.FloatValue(float64(second*1000) + float64(micro)/1000), true
	case datetime.UnitMicrosecond:
		return as.whole(clock % datetime.Minute), true
	}
	return pgtypes.Null, false
}

func offsetField(as answer, field datetime.Unit, offset int) (value, bool) {
	switch field {
	case datetime.UnitZone:
		return as.whole(int64(offset)), true
	case datetime.UnitZoneHour:
		return as.whole(int64(offset / 3600)), true
	case datetime.UnitZoneMinute:
		return as.whole(int64(offset / 60 % 60)), true
	}
	return pgtypes.Null, false
}

// ordinalPeriod numbers the spans of some years that start with AD 1. There is no span zero: 1 BC is in span -1.
func ordinalPeriod(year, length int) int {
	if year > 0 {
		return (year-1)/length + 1
	}
	return year/length - 1
}

func calendarField(field datetime.Unit, date int64) (int, bool) {
	c := datetime.CivilOf(date)
	switch field {
	case datetime.UnitDay:
		return c.Day, true
	case datetime.UnitMonth:
		return c.Month, true
	case datetime.UnitQuarter:
		return (c.Month + 2) / 3, true
	case datetime.UnitYear:
		return ordinalPeriod(c.Year, 1), true
	case datetime.UnitDecade:
		decade, _ := datetime.FloorDiv(int64(c.Year), 10)
		return int(decade), true
	case datetime.UnitCentury:
		return ordinalPeriod(c.Year, 100), true
	case datetime.UnitMillennium:
		return ordinalPeriod(c.Year, 1000), true
	case datetime.UnitWeekday:
		return datetime.Weekday(date), true
	case datetime.UnitISOWeekday:
		return datetime.ISOWeekday(date), true
	case datetime.UnitYearDay:
		return c.YearDay(), true
	case datetime.UnitWeek:
		_, week := datetime.ISOWeek(date)
		return week, true
	case datetime.UnitISOYear:
		year, _ := datetime.ISOWeek(date)
		return ordinalPeriod(year, 1), true
	case datetime.UnitJulian:
		return int(date + datetime.JulianEpoch), true
	case datetime.UnitEpoch:
		return int(date*86400 + datetime.UnixEpochSeconds), true
	}
	return 0, false
}

func dateField(_ *pgtypes.Env, as answer, field datetime.Unit, v value) (value, bool) {
	n, has := calendarField(field, v.Int())
	if datetime.InfiniteDate(v.Int()) {
		return as.infinite(field, v.Int()), has
	}
	return as.whole(int64(n)), has
}

func (k timestampKind) field(env *pgtypes.Env, as answer, field datetime.Unit, v value) (value, bool) {
	instant := v.Int()
	switch {
	case datetime.Infinite(instant):
		return as.infinite(field, instant), field != datetime.UnitReserved
	case field == datetime.UnitEpoch:
		return unixSeconds(as, instant), true
	}
	offset := datetime.OffsetAt(k.zone(env), instant)
	date, clock := datetime.Split(instant + int64(offset)*datetime.Second)
	switch {
	case field <= datetime.UnitHour:
		return clockField(as, field, clock)
	case field == datetime.UnitJulian:
		return julianDay(as, date+datetime.JulianEpoch, clock), true
	}
	if n, has := calendarField(field, date); has {
		return as.whole(int64(n)), true
	}
	result, has := offsetField(as, field, offset)
	return result, has && k.OID == pgtypes.TimestampTZOID
}

func unixSeconds(as answer, instant int64) value {
	if instant < math.MaxInt64-pgtypes.EpochMicros {
		micros := instant + pgtypes.EpochMicros
		return as.seconds(0, micros, float64(micros)/1e6)
	}
	if as == asFloat {
		return pgtypes.FloatValue((float64(instant) + pgtypes.EpochMicros) / 1e6)
	}
	// Beyond 64 bits Postgres divides as numeric, which loses the last digits.
	seconds, _ := decimal.FromInt(instant).Add(decimal.FromInt(pgtypes.EpochMicros)).Div(decimal.FromInt(datetime.Second))
	return pgtypes.NumericValue(seconds.Round(6))
}

func julianDay(as answer, day, clock int64) value {
	if as == asFloat {
		return pgtypes.FloatValue(float64(day) + (float64(clock/datetime.Second)+float64(clock%datetime.Second)/1e6)/86400)
	}
	fraction, _ := decimal.FromInt(clock).Div(decimal.FromInt(datetime.Day))
	return pgtypes.NumericValue(fraction.Add(decimal.FromInt(day)))
}

func timeField(_ *pgtypes.Env, as answer, field datetime.Unit, v value) (value, bool) {
	if field == datetime.UnitEpoch {
		return as.seconds(0, v.Int(), float64(v.Int())/1e6), true
	}
	return clockField(as, field, v.Int())
}

func timeTZField(_ *pgtypes.Env, as answer, field datetime.Unit, v value) (value, bool) {
	switch t := v.TimeTZ(); {
	case field == datetime.UnitEpoch:
		return as.seconds(0, t.UTC(), float64(t.Clock)/1e6-float64(t.Offset)), true
	case field <= datetime.UnitHour:
		return clockField(as, field, t.Clock)
	default:
		return offsetField(as, field, t.Offset)
	}
}

func intervalField(_ *pgtypes.Env, as answer, field datetime.Unit, v value) (value, bool) {
	months, days, micros := partsOf(v)
	switch field {
	case datetime.UnitDay:
		return as.whole(days), true
	case datetime.UnitMonth:
		return as.whole(months % 12), true
	case datetime.UnitQuarter:
		return as.whole(months%12/3 + 1), true
	case datetime.UnitYear, datetime.UnitDecade, datetime.UnitCentury, datetime.UnitMillennium:
		return as.whole(months / field.Months()), true
	case datetime.UnitEpoch:
		const day = 86400
		ofYears, ofMonths, ofDays := months/12*(365.25*day), months%12*datetime.DaysPerMonth*day, days*day
		return as.seconds(ofYears+ofMonths+ofDays, micros, float64(micros)/1e6+float64(ofYears)+float64(ofMonths)+float64(ofDays)), true
	}
	return clockField(as, field, micros)
}
