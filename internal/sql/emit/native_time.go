package emit

import (
	"fmt"
	"slices"
	"strings"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

func timeFunctions() map[string]rule {
	const modestDays = 400_000
	modest := func(v pgtypes.Value) bool {
		months, days, micros := v.Interval()
		return max(months, -months) < modestDays/31 && max(days, -days) < modestDays && max(micros, -micros) < modestDays*microsPerDay
	}
	difference := unless("isinf($1) OR isinf($2)", "($1 - $2)")
	rules := map[string]rule{
		"date_pli(date,int4)":                        given(1, between(-modestDays, modestDays), always("($1 + $2)")),
		"date_mii(date,int4)":                        given(1, between(-modestDays, modestDays), always("($1 - $2)")),
		"date_mi(date,date)":                         unless("isinf($1) OR isinf($2)", "CAST($1 - $2 AS INTEGER)"),
		"timestamp_mi(timestamp,timestamp)":          difference,
		"timestamptz_mi(timestamptz,timestamptz)":    difference,
		"date(timestamp)":                            always("CAST($1 AS DATE)"),
		"date(timestamptz)":                          func(p *printer, e *plan.Call, args []value) (value, bool) { return p.localDate(e, args[0]) },
		"date_trunc(text,timestamp)":                 truncate,
		"date_trunc(text,timestamptz)":               either(inUTC(truncate), truncateInZone),
		"to_char(timestamp,text)":                    formatTime,
		"to_char(timestamptz,text)":                  formatTime,
		"timezone(text,timestamptz)":                 either(atUTC, atTimeZone),
		"timezone(text,timestamp)":                   atUTC,
		"date_bin(interval,timestamp,timestamp)":     bin,
		"date_bin(interval,timestamptz,timestamptz)": bin,
	}
	for name, operator := range map[string]string{"pl": " + ", "mi": " - "} {
		shift := given(1, modest, always("(CAST($1 AS TIMESTAMP)"+operator+"$2)"))
		rules["date_"+name+"_interval(date,interval)"] = shift
		rules["timestamp_"+name+"_interval(timestamp,interval)"] = shift
		rules["timestamptz_"+name+"_interval(timestamptz,interval)"] = inUTC(shift)
	}
	for _, name := range []string{"extract", "date_part"} {
		rules[name+"(text,interval)"] = extractFromInterval
		rules[name+"(text,date)"], rules[name+"(text,timestamp)"], rules[name+"(text,timestamptz)"] = extract, extract, extract
	}
	return rules
}

func namesUTC(zone pgtypes.Value) bool {
	return slices.Contains([]string{"utc", "etc/utc", "gmt", "etc/gmt"}, strings.ToLower(zone.Text()))
}

func isUTC(env *pgtypes.Env) bool { return namesUTC(pgtypes.TextValue(env.Zone.String())) }

// inUTC applies a rule only where the session's time is the UTC in which DuckDB holds a timestamptz.
func inUTC(then rule) rule {
	return func(p *printer, e *plan.Call, args []value) (value, bool) {
		if !isUTC(p.frame.Env) {
			return value{}, false
		}
		return then(p, e, args)
	}
}

func (p *printer) unit(v value) string {
	unit, _ := p.known(v)
	return strings.ToLower(unit.Text())
}

var (
	calendarUnits = []string{"year", "quarter", "month", "week", "day"}
	clockUnits    = []string{"hour", "minute", "second"}
)

func truncateSQL(unit, sql string) string {
	return "CAST(date_trunc('" + unit + "', " + sql + ") AS TIMESTAMP)"
}

func truncate(p *printer, e *plan.Call, args []value) (value, bool) {
	unit := p.unit(args[0])
	if !slices.Contains(calendarUnits, unit) && !slices.Contains(clockUnits, unit) {
		return value{}, false
	}
	return native(e.T, truncateSQL(unit, p.settle(args[1]).sql), args[1]), true
}

// truncateInZone cuts the wall-clock time. A clock unit keeps the offset. A calendar unit takes that of its start,
// which Go finds, but for few distinct values.
func truncateInZone(p *printer, e *plan.Call, args []value) (value, bool) {
	unit, instant := p.unit(args[0]), args[1]
	clock, known := p.wallClock(instant)
	switch {
	case known && slices.Contains(clockUnits, unit):
		return p.guarded(e, args, fill(clock.unusual, "$2"),
			fill("($1 - ($2 - $3))", "$2", fill(clock.local, "$2"), truncateSQL(unit, fill(clock.local, "$2"))))
	case known && slices.Contains(calendarUnits, unit):
		start := native(pgtypes.Timestamp, truncateSQL(unit, fill(clock.local, instant.sql)))
		return p.orInGo(e, args, instant, clock, p.castGo(start, e.T)), true
	}
	return value{}, false
}

// orInGo is usual, or else all of e in Go where clock cannot read moment.
func (p *printer) orInGo(e *plan.Call, args []value, moment value, clock clock, usual value) value {
	return native(e.T, fill("CASE WHEN "+clock.unusual+" THEN $2 ELSE $3 END", moment.sql, p.settle(p.inGo(e, args)).sql, p.settle(usual).sql), moment)
}

func (p *printer) localDate(e plan.Expr, instant value) (value, bool) {
	if isUTC(p.frame.Env) {
		return native(e.Type(), castSQL(p.settle(instant).sql, "DATE"), instant), true
	}
	clock, known := p.wallClock(instant)
	if !known {
		return value{}, false
	}
	return p.guardedSafely(e, []value{instant}, clock.unusual, castSQL(clock.local, "DATE"))
}

// guardedSafely is guarded for a function that fails on no row.
func (p *printer) guardedSafely(e plan.Expr, args []value, unusual, template string) (value, bool) {
	v, exact := p.guarded(e, args, unusual, template)
	v.traits = comparison("", args).traits
	return v, exact
}

func atUTC(p *printer, e *plan.Call, args []value) (value, bool) {
	isZero := func(name pgtypes.Value) bool {
		_, err := p.frame.Env.FindRule(name.Text())
		return namesUTC(name) && err == nil
	}
	return given(0, isZero, always("$2"))(p, e, args)
}

func atTimeZone(p *printer, e *plan.Call, args []value) (value, bool) {
	name, _ := p.known(args[0])
	if _, err := p.frame.Env.FindRule(name.Text()); err != nil {
		return value{}, false
	}
	clock, known := p.zoneClock(namedZoneOffsets(name.Text()))
	if !known {
		return value{}, false
	}
	return p.guardedSafely(e, args, fill(clock.unusual, "$2"), fill(clock.local, "$2"))
}

// bin prints date_bin for a constant stride and origin, and the times after that origin.
func bin(p *printer, e *plan.Call, args []value) (value, bool) {
	stride, _ := p.known(args[0])
	origin, known := p.known(args[2])
	months, days, micros := stride.Interval()
	const modest = 1 << 57
	if !known || origin.IsNull() || !between(-modest, modest)(origin) || months != 0 || days < 0 || days > modest/microsPerDay ||
		micros < 0 || micros > modest || days == 0 && micros == 0 {
		return value{}, false
	}
	return p.guardedSafely(e, args, "$2 NOT BETWEEN $3 AND DATE '9999-12-31'", fmt.Sprintf(
		"make_timestamp(epoch_us($2) - (epoch_us($2) - epoch_us($3)) %% %d)", int64(days)*microsPerDay+micros))
}

// dateFields and clockFields name DuckDB's functions for the whole-number fields of extract.
var (
	dateFields = map[string]string{
		"year": "year", "isoyear": "isoyear", "quarter": "quarter", "month": "month", "week": "week", "day": "day",
		"dow": "dayofweek", "isodow": "isodow", "doy": "dayofyear",
	}
	clockFields = map[string]string{"hour": "hour", "minute": "minute"}
)

// extract prints extract, which yields a numeric, and date_part, which yields a float.
func extract(p *printer, e *plan.Call, args []value) (value, bool) {
	const fieldDigits, epochDigits, microDigits = 7, 12, 6
	unit, moment := p.unit(args[0]), args[1]
	hasClock := moment.t.OID != pgtypes.DateOID
	function := dateFields[unit]
	if function == "" && hasClock {
		function = clockFields[unit]
	}
	clock, known := p.wallClock(moment)
	template, form := call(function, clock.local), decimalOf(fieldDigits, 0)
	switch {
	case !known:
		return value{}, false
	case unit == "epoch" && hasClock && e.T.IsFloat():
		template = "epoch_us($1) / CAST(1000000 AS DOUBLE)"
	case unit == "epoch" && hasClock:
		template, form = "CAST(epoch_us($1) AS DECIMAL(18,0)) * 0.000001", decimalOf(epochDigits, microDigits)
	case function == "":
		return value{}, false
	}
	typeName := form.typeName()
	if e.T.IsFloat() {
		typeName, form = "DOUBLE", decimal{}
	}
	inGo := castSQL(p.settle(p.inGo(e, args)).sql, typeName)
	v := native(e.T, fill("CASE WHEN "+clock.unusual+" THEN $2 ELSE "+castSQL(template, typeName)+" END", moment.sql, inGo), moment)
	v.decimal = form
	return v, true
}

// finestUnits says how fine a time a to_char pattern shows if it has one of these in it, finest first.
// Taking other letters for one only costs time.
var finestUnits = []struct {
	fields []string
	unit   string
}{
	{[]string{"ss", "ms", "us", "ff", "tz", "of"}, ""},
	{[]string{"mi"}, "minute"},
	{[]string{"hh", "am", "pm", "a.m", "p.m"}, "hour"},
}

// formatTime leaves to_char to Go, but first drops what the pattern does not show, so that few distinct times remain.
func formatTime(p *printer, e *plan.Call, args []value) (value, bool) {
	pattern, constant := p.known(args[1])
	unit := "day"
	for _, level := range slices.Backward(finestUnits) {
		if slices.ContainsFunc(level.fields, func(field string) bool { return strings.Contains(strings.ToLower(pattern.Text()), field) }) {
			unit = level.unit
		}
	}
	clock, known := p.wallClock(args[0])
	if !constant || !known || unit == "" {
		return value{}, false
	}
	coarse := native(pgtypes.Timestamp, truncateSQL(unit, fill(clock.local, args[0].sql)))
	return p.orInGo(e, args, args[0], clock, p.callGo("to_char(timestamp,text)", e.T, coarse, args[1])), true
}

// castTime converts between dates and timestamps.
func (p *printer) castTime(e *plan.Cast, v value) (value, bool) {
	to := e.T
	local := func(t pgtypes.Type) bool {
		return t.OID == pgtypes.DateOID || t.OID == pgtypes.TimestampOID || t.OID == pgtypes.TimestampTZOID && isUTC(p.frame.Env)
	}
	switch {
	case v.t.OID == pgtypes.TimestampTZOID && to.OID == pgtypes.DateOID:
		return p.localDate(e, v)
	case !local(v.t) || !local(to) || to.Mod != pgtypes.NoMod:
		return value{}, false
	case to.OID == pgtypes.DateOID:
		return native(to, castSQL(v.sql, "DATE"), v), true
	}
	return native(to, castSQL(v.sql, "TIMESTAMP"), v), true
}
