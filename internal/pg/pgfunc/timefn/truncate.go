package timefn

import (
	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/datetime"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

func init() {
	for _, k := range timestampKinds {
		register2("date_trunc(text,"+k.name+")", func(env *pgtypes.Env, name, v value) (value, error) {
			return k.truncate(datetime.ZoneRule(k.zone(env)), name, v)
		})
		pgfunc.RegisterScalar("date_bin(interval,"+k.name+","+k.name+")", bin)
	}
	pgfunc.RegisterScalar("date_trunc(text,timestamptz,text)", func(call *pgfunc.Call, args []value) (value, error) {
		rule, err := call.Env.FindRule(args[2].Text())
		if err != nil && !datetime.Infinite(args[1].Int()) {
			return pgtypes.Null, err
		}
		return withZone.truncate(rule.WholeZone(), args[0], args[1])
	})
	register2("date_trunc(text,interval)", truncateInterval)
}

func truncationUnit(name value, t pgtypes.Type) (datetime.Unit, error) {
	switch unit := datetime.FindUnit(name.Text()); {
	case unit == 0:
		return 0, unknownUnit(name, t)
	case unit > datetime.UnitMillennium:
		return 0, unsupportedUnit(name, t)
	default:
		return unit, nil
	}
}

// truncate keeps the offset for units below a day, so an hour that occurs twice stays two hours.
func (k timestampKind) truncate(rule datetime.Rule, name, v value) (value, error) {
	instant := v.Int()
	if datetime.Infinite(instant) {
		return v, nil
	}
	unit, err := truncationUnit(name, k.Type)
	if err != nil {
		return pgtypes.Null, err
	}
	date, clock := datetime.Split(instant + int64(rule.OffsetAt(instant))*datetime.Second)
	if unit < datetime.UnitDay {
		return timestampValue(instant - clock%unit.Micros())
	}
	return instantValue(rule, firstDay(unit, date), 0)
}

// firstDay returns the date on which the day, week or longer unit around date begins.
func firstDay(unit datetime.Unit, date int64) int64 {
	switch unit {
	case datetime.UnitDay:
		return date
	case datetime.UnitWeek:
		return date - int64(datetime.ISOWeekday(date)-1)
	}
	c := datetime.CivilOf(date)
	month := int64(c.Year*12 + c.Month - 1)
	var origin int64
	if unit >= datetime.UnitCentury {
		origin = 12 // centuries and millennia start with the year 1
	}
	_, excess := datetime.FloorDiv(month-origin, unit.Months())
	year, month := datetime.FloorDiv(month-excess, 12)
	return datetime.Civil{Year: int(year), Month: int(month) + 1, Day: 1}.Date()
}

func truncateInterval(_ *pgtypes.Env, name, v value) (value, error) {
	unit, err := truncationUnit(name, pgtypes.Interval)
	switch {
	case err != nil:
		return pgtypes.Null, err
	case unit == datetime.UnitWeek:
		return pgtypes.Null, unsupportedUnit(name, pgtypes.Interval).WithDetail("Months usually have fractional weeks.")
	}
	return pgtypes.DurationValue(v.Duration().Truncate(unit)), nil
}

func bin(_ *pgfunc.Call, args []value) (value, error) {
	months, days, micros := partsOf(args[0])
	instant, origin := args[1].Int(), args[2].Int()
	var exact datetime.Checked
	stride := exact.Add(exact.Scale(days, datetime.Day), micros)
	switch {
	case datetime.Infinite(instant):
		return args[1], nil
	case datetime.Infinite(origin):
		return pgtypes.Null, datetime.OutOfRange("origin")
	case months != 0:
		return pgtypes.Null, pgerr.New(codes.FeatureNotSupported, "timestamps cannot be binned into intervals containing months or years")
	case !exact.Overflowed && stride <= 0:
		return pgtypes.Null, pgerr.New(codes.DatetimeFieldOverflow, "stride must be greater than zero")
	}
	elapsed := exact.Sub(instant, origin)
	if exact.Overflowed {
		return pgtypes.Null, datetime.OutOfRange("interval")
	}
	_, excess := datetime.FloorDiv(elapsed, stride)
	start := exact.Sub(instant, excess)
	if exact.Overflowed {
		return pgtypes.Null, datetime.OutOfRange("timestamp")
	}
	return timestampValue(start)
}
