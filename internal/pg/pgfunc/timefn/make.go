package timefn

import (
	"fmt"
	"math"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/datetime"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

func init() {
	const dateAndTime = "int4,int4,int4,int4,int4,float8"
	pgfunc.RegisterScalar("make_date(int4,int4,int4)", func(_ *pgfunc.Call, args []value) (value, error) {
		date, err := makeDate(args, astronomical(args[0]))
		return pgtypes.IntValue(date), err
	})
	pgfunc.RegisterScalar("make_time(int4,int4,float8)", func(_ *pgfunc.Call, args []value) (value, error) {
		clock, err := makeTime(args)
		return pgtypes.IntValue(clock), err
	})
	pgfunc.RegisterScalar("make_timestamp("+dateAndTime+")", withoutZone.make)
	pgfunc.RegisterScalar("make_timestamptz("+dateAndTime+")", withZone.make)
	pgfunc.RegisterScalar("make_timestamptz("+dateAndTime+",text)", withZone.make)
	pgfunc.RegisterScalar("make_interval(int4,"+dateAndTime+")", makeInterval)
	register1("to_timestamp(float8)", fromUnixSeconds)
}

// shortFloat spells a float as C's %g does in Postgres's messages.
func shortFloat(f float64) string {
	if math.IsInf(f, 0) {
		return pgtypes.Format(pgtypes.Canonical, pgtypes.Float8, pgtypes.FloatValue(f))
	}
	return fmt.Sprintf("%.6g", f)
}

func spellDate(year int64, args []value) string {
	return fmt.Sprintf("%d-%02d-%02d", year, args[1].Int(), args[2].Int())
}

func spellTime(args []value) string {
	return fmt.Sprintf("%d:%02d:%02s", args[0].Int(), args[1].Int(), shortFloat(args[2].Float()))
}

// astronomical converts a year that is negative for BC.
func astronomical(year value) int64 {
	if year.Int() < 0 {
		return year.Int() + 1
	}
	return year.Int()
}

// makeDate takes a year, a month and a day. Postgres's functions differ in which year their errors show.
func makeDate(args []value, shownYear int64) (int64, error) {
	c := datetime.Civil{Year: int(astronomical(args[0])), Month: int(args[1].Int()), Day: int(args[2].Int())}
	switch {
	case args[0].Int() == 0 || !c.Valid():
		return 0, pgerr.New(codes.DatetimeFieldOverflow, "date field value out of range: %s", spellDate(shownYear, args))
	case !datetime.ValidDate(c.Date()):
		return 0, pgerr.New(codes.DatetimeFieldOverflow, "date out of range: %s", spellDate(shownYear, args))
	}
	return c.Date(), nil
}

func makeTime(args []value) (int64, error) {
	hour, minute, micros := args[0].Int(), args[1].Int(), math.RoundToEven(args[2].Float()*datetime.Second)
	if hour >= 0 && hour <= 24 && minute >= 0 && minute < 60 && micros >= 0 && micros <= datetime.Minute {
		if clock := hour*datetime.Hour + minute*datetime.Minute + int64(micros); clock <= datetime.Day {
			return clock, nil
		}
	}
	return 0, pgerr.New(codes.DatetimeFieldOverflow, "time field value out of range: %s", spellTime(args))
}

func (k timestampKind) make(call *pgfunc.Call, args []value) (value, error) {
	date, err := makeDate(args, args[0].Int())
	if err != nil {
		return pgtypes.Null, err
	}
	clock, err := makeTime(args[3:6])
	if err != nil {
		return pgtypes.Null, err
	}
	local, ok := instantOf(datetime.FixedRule(0), date, clock)
	if !ok {
		return pgtypes.Null, pgerr.New(codes.DatetimeFieldOverflow,
			"timestamp out of range: %s %s", spellDate(args[0].Int(), args), spellTime(args[3:6]))
	}
	rule := datetime.ZoneRule(k.zone(call.Env))
	if len(args) > 6 {
		if rule, err = offsetOrZone(call.Env, args[6].Text()); err != nil {
			return pgtypes.Null, err
		}
	}
	return localToInstant(call.Env, rule, pgtypes.IntValue(local))
}

// offsetOrZone differs from AT TIME ZONE in that a signed number counts eastward.
func offsetOrZone(env *pgtypes.Env, name string) (datetime.Rule, error) {
	switch offset, isOffset, inRange := datetime.ParseOffset(name); {
	case strings.IndexAny(name, "0123456789") == 0:
		return datetime.Rule{}, pgerr.New(codes.InvalidParameterValue, `invalid input syntax for type numeric time zone: "%s"`, name).
			WithHint(`Numeric time zones must have "-" or "+" as first character.`)
	case !isOffset:
		return env.FindRule(name)
	case !inRange:
		return datetime.Rule{}, pgerr.New(codes.InvalidParameterValue, `numeric time zone "%s" out of range`, name)
	default:
		return datetime.FixedRule(offset), nil
	}
}

func makeInterval(_ *pgfunc.Call, args []value) (value, error) {
	fromSeconds := math.RoundToEven(args[6].Float() * datetime.Second)
	exact := datetime.Checked{Overflowed: !fitsInt64(fromSeconds)}
	micros := exact.Add(exact.Add(args[4].Int()*datetime.Hour, args[5].Int()*datetime.Minute), int64(fromSeconds))
	return intervalValue(&exact, args[0].Int()*12+args[1].Int(), args[2].Int()*7+args[3].Int(), micros)
}

func fromUnixSeconds(_ *pgtypes.Env, v value) (value, error) {
	seconds := v.Float()
	micros := math.RoundToEven((seconds - datetime.UnixEpochSeconds) * datetime.Second)
	switch {
	case math.IsNaN(seconds):
		return pgtypes.Null, pgerr.New(codes.DatetimeFieldOverflow, "timestamp cannot be NaN")
	case math.IsInf(seconds, 1):
		return pgtypes.IntValue(datetime.Infinity), nil
	case math.IsInf(seconds, -1):
		return pgtypes.IntValue(datetime.NegInfinity), nil
	case !fitsInt64(micros) || !datetime.ValidTimestamp(int64(micros)):
		return pgtypes.Null, datetime.TextOutOfRange("timestamp", shortFloat(seconds))
	}
	return pgtypes.IntValue(int64(micros)), nil
}
