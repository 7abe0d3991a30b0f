package timefn

import (
	"time"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/datetime"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

func init() {
	registerCommuting("date_pli(date,int4)", "integer_pl_date(int4,date)", addDays)
	register2("date_mii(date,int4)", func(env *pgtypes.Env, date, days value) (value, error) {
		return addDays(env, date, pgtypes.IntValue(-days.Int()))
	})
	register2("date_mi(date,date)", subtractDates)
	register2("time_mi_time(time,time)", func(_ *pgtypes.Env, a, b value) (value, error) {
		return pgtypes.IntervalValue(0, 0, a.Int()-b.Int()), nil
	})
	registerShift("date", shiftDate)
	registerShift("time", shiftTime)
	registerShift("timetz", shiftTimeTZ)
	for _, k := range timestampKinds {
		pair := k.name + "," + k.name
		registerShift(k.name, k.shift)
		register2(k.name+"_mi("+pair+")", subtractTimestamps)
		register2("age("+pair+")", k.age)
		register1("age("+k.name+")", k.ageToday)
		pgfunc.RegisterSet("generate_series("+pair+",interval)", k.series)
		register1("isfinite("+k.name+")", func(_ *pgtypes.Env, v value) (value, error) {
			return pgtypes.BoolValue(!datetime.Infinite(v.Int())), nil
		})
	}
	register1("isfinite(date)", func(_ *pgtypes.Env, v value) (value, error) {
		return pgtypes.BoolValue(!datetime.InfiniteDate(v.Int())), nil
	})
	register1("isfinite(interval)", func(*pgtypes.Env, value) (value, error) { return pgtypes.BoolValue(true), nil })
}

// registerShift registers the operators that add an interval to a type and subtract one from it.
func registerShift(typeName string, shift binary) {
	registerCommuting(typeName+"_pl_interval("+typeName+",interval)", "interval_pl_"+typeName+"(interval,"+typeName+")", shift)
	register2(typeName+"_mi_interval("+typeName+",interval)", func(env *pgtypes.Env, v, by value) (value, error) {
		months, days, micros := by.Interval()
		return shift(env, v, pgtypes.IntervalValue(-months, -days, -micros))
	})
}

func addDays(_ *pgtypes.Env, date, days value) (value, error) {
	if datetime.InfiniteDate(date.Int()) {
		return date, nil
	}
	if sum := date.Int() + days.Int(); datetime.ValidDate(sum) {
		return pgtypes.IntValue(sum), nil
	}
	return pgtypes.Null, datetime.OutOfRange("date")
}

func subtractDates(_ *pgtypes.Env, a, b value) (value, error) {
	if datetime.InfiniteDate(a.Int()) || datetime.InfiniteDate(b.Int()) {
		return pgtypes.Null, pgerr.New(codes.DatetimeFieldOverflow, "cannot subtract infinite dates")
	}
	return pgtypes.IntValue(a.Int() - b.Int()), nil
}

func subtractTimestamps(_ *pgtypes.Env, a, b value) (value, error) {
	if datetime.Infinite(a.Int()) || datetime.Infinite(b.Int()) {
		return pgtypes.Null, pgerr.New(codes.DatetimeFieldOverflow, "cannot subtract infinite timestamps")
	}
	var exact datetime.Checked
	micros := exact.Sub(a.Int(), b.Int())
	return intervalValue(&exact, 0, micros/datetime.Day, micros%datetime.Day)
}

func shiftDate(env *pgtypes.Env, date, by value) (value, error) {
	midnight, err := withoutZone.fromDate(env, date)
	if err != nil {
		return pgtypes.Null, err
	}
	return withoutZone.shift(env, midnight, by)
}

func shiftTime(_ *pgtypes.Env, clock, by value) (value, error) {
	return pgtypes.IntValue(wrapClock(clock.Int() + by.Duration().Micros)), nil
}

func shiftTimeTZ(_ *pgtypes.Env, clock, by value) (value, error) {
	t := clock.TimeTZ()
	t.Clock = wrapClock(t.Clock + by.Duration().Micros)
	return pgtypes.TimeTZValue(t), nil
}

// shift adds the months and then the days on the wall clock, and last the time as it elapses.
func (k timestampKind) shift(env *pgtypes.Env, v, by value) (value, error) {
	instant, ok := v.Int(), true
	if datetime.Infinite(instant) {
		return v, nil
	}
	months, days, micros := by.Interval()
	if months != 0 {
		instant, ok = moveDate(k.zone(env), instant, func(date int64) int64 { return addMonths(date, int64(months)) })
	}
	if days != 0 && ok {
		instant, ok = moveDate(k.zone(env), instant, func(date int64) int64 { return date + int64(days) })
	}
	var exact datetime.Checked
	if instant = exact.Add(instant, micros); !ok || exact.Overflowed {
		return pgtypes.Null, datetime.OutOfRange("timestamp")
	}
	return timestampValue(instant)
}

func moveDate(zone *time.Location, instant int64, move func(date int64) int64) (int64, bool) {
	date, clock := wallClock(zone, instant)
	return instantOf(datetime.ZoneRule(zone), move(date), clock)
}

// addMonths stops at the end of a month that is too short.
func addMonths(date, months int64) int64 {
	c := datetime.CivilOf(date)
	years, month := datetime.FloorDiv(int64(c.Month-1)+months, 12)
	c.Year, c.Month = c.Year+int(years), int(month)+1
	c.Day = min(c.Day, datetime.DaysInMonth(c.Year, c.Month))
	return c.Date()
}

// age subtracts wall-clock times field by field. A borrowed month has as many days as the earlier one's.
func (k timestampKind) age(env *pgtypes.Env, a, b value) (value, error) {
	// Postgres 15 takes infinity for the last instant that 64 bits can hold, and refuses only -infinity.
	if min(a.Int(), b.Int()) == datetime.NegInfinity {
		return pgtypes.Null, datetime.OutOfRange("timestamp")
	}
	sign := 1
	if a.Int() < b.Int() {
		a, b, sign = b, a, -1
	}
	lateDate, lateClock := wallClock(k.zone(env), a.Int())
	earlyDate, earlyClock := wallClock(k.zone(env), b.Int())
	late, early := datetime.CivilOf(lateDate), datetime.CivilOf(earlyDate)
	borrowed, micros := datetime.Split(lateClock - earlyClock)
	months, days := (late.Year-early.Year)*12+late.Month-early.Month, late.Day-early.Day+int(borrowed)
	if days < 0 {
		months, days = months-1, days+datetime.DaysInMonth(early.Year, early.Month)
	}
	return pgtypes.IntervalValue(int32(sign*months), int32(sign*days), int64(sign)*micros), nil
}

func (k timestampKind) ageToday(env *pgtypes.Env, v value) (value, error) {
	today, _ := wallClock(env.Zone, env.TransactionStart)
	midnight, err := k.fromDate(env, pgtypes.IntValue(today))
	if err != nil {
		return pgtypes.Null, err
	}
	return k.age(env, midnight, v)
}

func (k timestampKind) series(call *pgfunc.Call, args []value) (pgtypes.Rows, error) {
	next, stop, step := args[0], args[1].Int(), args[2]
	direction := step.Duration().Sign()
	if direction == 0 {
		return nil, pgerr.New(codes.InvalidParameterValue, "step size cannot equal zero")
	}
	row := make([]value, 1)
	return pgtypes.RowsFunc(func() ([]value, error) {
		if direction > 0 && next.Int() > stop || direction < 0 && next.Int() < stop {
			return nil, nil
		}
		// The series need not end: its bound may be infinite, and its step may not advance.
		err := call.Ctx.Err()
		if err != nil {
			return nil, err
		}
		row[0] = next
		if next, err = k.shift(call.Env, next, step); err != nil {
			return nil, err
		}
		return row, nil
	}), nil
}
