package datetime_test

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

func list(text string) []string { return strings.Split(text, "|") }

var timestamps = list("2024-03-10 02:30|2024-03-09 02:30|2024-11-03 01:30|2024-11-03 06:30Z|2024-02-29 23:59:59.999999|2023-01-31 12:00:00.5|" +
	"2021-01-03 00:00|2018-11-04 13:00|2024-04-07 01:45|2000-01-01|1999-12-31 23:59:59.5|1969-12-31 23:59:58.123456|1850-06-15 07:08:09|" +
	"0001-01-01 00:00|0001-12-31 18:00 BC|0101-03-01 05:00 BC|4713-01-10 BC|12345-06-07 08:09:10|294276-12-29 01:02:03.456789|infinity|-infinity")

// arguments holds values of each type that lie on or near some edge.
var arguments = map[string][]string{
	"timestamp":   timestamps,
	"timestamptz": timestamps,
	"date":        list("2024-03-10|2018-11-04|2024-02-29|2021-01-03|2000-01-01|0001-01-01 BC|1001-12-31 BC|4714-11-25 BC|5874897-12-31|infinity|-infinity"),
	"time":        list("00:00|24:00|02:30|12:00:00.5|23:59:59.999999|13:14:15.678"),
	"timetz":      list("00:00+00|24:00-03|02:30+05:30|12:00:00.5-08|20:00:00.5+00|23:59:59.999999+15:59|13:14:15-00:30:10"),
	"interval": list("0|1 day|24 hours|1 mon|30 days|-1 mon|1 year 2 mons 3 days 04:05:06.789|-1 year -2 mons -3 days -04:05:06.789|1 mon -1 day|" +
		"-1 day +25:00|1 mon -00:00:01|15 minutes|-05:30|0.000001 s|100 days 100 hours|1234 years 11 mons|-2 years|170000000 years|2000000000 days"),
	"int4":   list("0|1|2|3|5|7|11|12|24|29|31|59|-1|-44|2024|300000"),
	"float8": list("0|1|-1|0.5|0.1|3|7|-2.5|59.9999999|60|61|1e-7|1700000000.123456|1e18|NaN|Infinity"),
}

var (
	fieldNames = strings.Fields(`microseconds milliseconds second minute hour day week month quarter year decade century millennium
		timezone timezone_hour timezone_minute dow isodow doy isoyear julian epoch YEARS mm now bogus`)
	zoneNames = list("UTC|america/new_york|Asia/Kolkata|EST|PDT|MSK|CET|UTC+3|+05:30|-8|5|+16|Nowhere/Land|")
)

func argumentsFor(name string, position int, oid pgtypes.OID) []string {
	info, _ := pgtypes.Builtin(oid)
	switch {
	case oid == pgtypes.TextOID && position == 0 && name != "timezone":
		return fieldNames
	case oid == pgtypes.TextOID:
		return zoneNames
	case name == "overlaps":
		return append(arguments[info.Name][:6:6], "NULL")
	case name == "timezone" && oid == pgtypes.IntervalOID:
		return list("0|-05:30|15 minutes|1 day|1 mon")
	case name == "make_interval" && oid == pgtypes.Float8OID:
		// Postgres 15 lets larger numbers of seconds wrap around.
		return list("0|0.5|-61.25|1e-7|NaN")
	}
	return arguments[info.Name]
}

func TestFunctions(t *testing.T) {
	j, random := newJudge(t), rand.New(rand.NewPCG(3, 3))
	testedElsewhere := strings.Fields("to_char to_date to_number to_timestamp(text clock_timestamp timeofday statement_timestamp interval(interval")
	for _, zone := range zones {
		j.set("TimeZone", zone)
		for _, signature := range pgfunc.Signatures() {
			proc := procOf(t, signature)
			if pgfunc.ScalarFor(proc) == nil || slices.ContainsFunc(testedElsewhere, func(s string) bool { return strings.HasPrefix(signature, s) }) {
				continue
			}
			rounds := 8
			if slices.Contains(proc.Args, pgtypes.TextOID) {
				rounds = 60
			}
			for range rounds {
				args := make([]string, len(proc.Args))
				for i, oid := range proc.Args {
					args[i] = pick(random, argumentsFor(proc.Name, i, oid))
				}
				if strings.HasPrefix(signature, proc.Name+"("+proc.Name+",int4") {
					args[1] = pick(random, list("-1|0|2|6"))
				}
				j.call(signature, args...)
			}
		}
	}
}

var dateKeywords = strings.Fields(`HH HH12 HH24 MI SS MS US FF1 FF3 FF6 SSSS SSSSS AM pm A.M. Y,YYY YYYY YYY YY Y IYYY IYY IY I BC ad b.c. MONTH Month
	month MON Mon mon MM DAY Day day DY Dy dy DDD IDDD DD dd D ID W WW IW CC J Q RM rm TZ tz TZH TZM OF`)

func TestFormattingDates(t *testing.T) {
	j, random := newJudge(t), rand.New(rand.NewPCG(4, 4))
	j.set("TimeZone", "America/St_Johns")
	for _, keyword := range dateKeywords {
		for _, name := range []string{"timestamp", "timestamptz", "interval"} {
			for _, text := range arguments[name][:17] {
				j.call("to_char("+name+",text)", text, keyword+"|FM"+keyword+"|TM"+keyword+"|"+keyword+"th")
			}
		}
	}
	pieces := append(list(` |-|/|:|"at \"Y"|\"|\|FM|TH|FX|T|é|"|SP`), dateKeywords...)
	for range 1000 {
		j.call("to_char(timestamptz,text)", pick(random, timestamps), jumble(random, pieces, 6, ""))
	}
}

func TestReadingDates(t *testing.T) {
	j, random := newJudge(t), rand.New(rand.NewPCG(5, 5))
	j.set("TimeZone", "America/New_York")
	for pair := range slices.Chunk(samples(t, "templates"), 2) {
		j.call("to_timestamp(text,text)", pair...)
		j.call("to_date(text,text)", pair...)
	}
	for range 2000 {
		pattern := jumble(random, dateKeywords, 5, pick(random, list(" |-||, | FM")))
		j.call("to_timestamp(text,text)", j.ask("to_char($1::timestamptz, $2)", 0, pick(random, timestamps[:16]), pattern), pattern)
	}
}

func TestNumbers(t *testing.T) {
	j, random := newJudge(t), rand.New(rand.NewPCG(6, 6))
	integers := list("0|1|-1|12|-485|3999|1234567|2147483647")
	fractions := append(list("0.1|-0.1|0.004|-0.004|0.5|2.5|99.999|-12.345|148.5|1234.5678|1e20|1e-10|NaN|Infinity|-Infinity"), integers...)
	values := map[string][]string{"int4": integers, "int8": integers, "numeric": fractions, "float4": fractions, "float8": fractions}
	check := func(name, value, pattern string) {
		j.call("to_char("+name+",text)", value, pattern)
		j.call("to_number(text,text)", j.ask("to_char($1::numeric, $2)", 0, value, pattern), pattern)
	}
	names := list("numeric|numeric|int4|int8|float4|float8")
	for _, pattern := range samples(t, "numbers") {
		for range 24 {
			name := pick(random, names)
			check(name, pick(random, values[name]), pattern)
		}
	}
	pieces := list("9|9|99|999|0|00|.|D|,|G|FM|S|MI|PL|SG|PR|L|th|V| |$")
	for range 2000 {
		name := pick(random, names)
		check(name, pick(random, values[name]), jumble(random, pieces, 6, ""))
	}
}

func TestSeries(t *testing.T) {
	j := newJudge(t)
	j.set("TimeZone", "America/New_York")
	for name, typ := range map[string]pgtypes.Type{"timestamp": pgtypes.Timestamp, "timestamptz": pgtypes.TimestampTZ} {
		series := pgfunc.SetFor(procOf(t, "generate_series("+name+","+name+",interval)"))
		for _, text := range []string{
			"2024-03-08 02:30|2024-03-12|1 day", "2024-11-03|2024-11-03 03:00|30 min", "2024-01-31|2024-06-01|1 mon",
			"2024-01-03|2024-01-01|-1 day", "2024-01-03|2024-01-01|1 day", "2024-01-01|2024-01-02|1 mon -30 days", "294276-12-29|infinity|1 day",
		} {
			args := list(text)
			want := j.ask("(select coalesce(string_agg(g::text, ','), '') from generate_series($1::"+name+", $2, $3) g)", 0, args...)
			rows, err := series(&pgfunc.Call{Ctx: t.Context(), Env: &j.env},
				[]pgtypes.Value{j.value(typ, args[0]), j.value(typ, args[1]), j.value(pgtypes.Interval, args[2])})
			var all [][]pgtypes.Value
			if err == nil {
				all, err = pgtypes.Collect(rows)
			}
			var shown []string
			for _, row := range all {
				shown = append(shown, pgtypes.Format(&j.env, typ, row[0]))
			}
			j.expect(text, j.show(pgtypes.Text, pgtypes.TextValue(strings.Join(shown, ",")), err), want)
		}
	}
}

func TestIntervalAggregates(t *testing.T) {
	j, random := newJudge(t), rand.New(rand.NewPCG(7, 7))
	for range 200 {
		name, group := pick(random, list("sum|avg")), jumble(random, append(list("NULL|NULL"), arguments["interval"]...), 7, "|")
		accumulator := pgfunc.AggregateFor(procOf(t, name+"(interval)"))(&pgfunc.Call{Env: &j.env})
		var err error
		for _, text := range list(group) {
			err = cmp.Or(err, accumulator.Add([]pgtypes.Value{j.value(pgtypes.Interval, text)}))
		}
		result, resultErr := accumulator.Result()
		want := j.ask("(select "+name+"(v::interval) from string_to_table($1, '|', 'NULL') v)", 0, group)
		j.expect(name+" of "+group, j.show(pgtypes.Interval, result, cmp.Or(err, resultErr)), want)
	}
}

func TestClocksReadThePresent(t *testing.T) {
	j := newJudge(t)
	j.set("TimeZone", "America/New_York")
	read := func(signature string) pgtypes.Value {
		v, err := pgfunc.ScalarFor(procOf(t, signature))(&pgfunc.Call{Env: &j.env}, nil)
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
	times := []int64{
		read("statement_timestamp()").Int(), read("clock_timestamp()").Int(),
		j.value(pgtypes.TimestampTZ, read("timeofday()").Text()).Int(), pgtypes.TimestampOf(time.Now()),
	}
	if times[0] != j.env.StatementStart || !slices.IsSorted(times) {
		t.Errorf("got %v in a statement that began at %d", times, j.env.StatementStart)
	}
}
