package datetime_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/yoda-proxy/yoda/internal/pg/datetime"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

var (
	timeTZ        = pgtypes.Of(pgtypes.TimeTZOID)
	calendarTypes = []pgtypes.Type{pgtypes.Date, pgtypes.Time, timeTZ, pgtypes.Timestamp, pgtypes.TimestampTZ}
	zones         = []string{"UTC", "America/New_York", "Australia/Lord_Howe", "Asia/Kolkata", "America/Sao_Paulo", "Europe/Dublin", "UTC+3"}
)

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }

// jumble joins up to most pieces.
func jumble(random *rand.Rand, pieces []string, most int, separator string) string {
	chosen := make([]string, 1+random.IntN(most))
	for i := range chosen {
		chosen[i] = pick(random, pieces)
	}
	return strings.Join(chosen, separator)
}

func TestDateAndTimeText(t *testing.T) {
	j := newJudge(t)
	for i, style := range []string{"ISO, MDY", "SQL, DMY", "Postgres, YMD", "German"} {
		j.set("DateStyle", style)
		j.set("TimeZone", zones[i+1])
		for _, text := range samples(t, "datetimes") {
			for _, typ := range calendarTypes {
				typ.Mod = []int32{-1, 0, 3, -1}[i]
				j.input(typ, text)
			}
		}
	}
}

func TestJumbledDateAndTimeText(t *testing.T) {
	j, random := newJudge(t), rand.New(rand.NewPCG(1, 1))
	pieces := strings.Fields(`2024-03-10 2024-03-10 1/2/03 10-jan-99 3 12 31 99 2024 045 20240310 0230 023000.5 02:30 02:30:15.25 24:00
		jan March mon am pm bc T Z EST PDT MSK +05:30 -8 Europe/Paris Japan today epoch 1.5 2024.100`)
	for range 4000 {
		j.input(pick(random, calendarTypes), jumble(random, pieces, 5, " "))
	}
}

func TestIntervalText(t *testing.T) {
	j, random := newJudge(t), rand.New(rand.NewPCG(2, 2))
	pieces := strings.Fields(`1 2 -3 +4 1.5 -0.25 1-2 -1-2 1:2 -1:2:3.5 +4:05 day days hour min s ms week mon year century ago @`)
	const year, month, day, hour, minute, second = 1 << 18, 1 << 17, 1 << 19, 1 << 26, 1 << 27, 1 << 28
	modifiers := []int32{-1, 0x7fff<<16 | 2, second, day | hour | minute | second | 3}
	for _, fields := range []int32{year, month, year | month, day, hour, minute, day | hour, hour | minute, minute | second} {
		modifiers = append(modifiers, fields|0xffff)
	}
	for _, style := range []string{"postgres", "postgres_verbose", "sql_standard", "iso_8601"} {
		j.set("IntervalStyle", style)
		for _, text := range samples(t, "intervals") {
			j.input(pgtypes.Interval, text)
			j.input(pgtypes.Type{OID: pgtypes.IntervalOID, Mod: pick(random, modifiers)}, text)
		}
		for range 500 {
			j.input(pgtypes.Type{OID: pgtypes.IntervalOID, Mod: pick(random, modifiers)}, jumble(random, pieces, 5, " "))
		}
	}
}

func TestSettings(t *testing.T) {
	j := newJudge(t)
	for _, zone := range samples(t, "zones") {
		j.set("TimeZone", zone)
		for _, style := range []string{"ISO", "Postgres, DMY"} {
			j.set("DateStyle", style)
			j.input(pgtypes.TimestampTZ, "2024-01-15 12:00")
			j.input(pgtypes.TimestampTZ, "2024-07-15 12:00Z")
		}
	}
	for _, style := range []string{"sql", "ymd", "German", "german, us", "iso, sql", "dmy,mdy", "iso,iso", "Euro", "x", "iso mdy", "iso,", "", "default"} {
		j.set("DateStyle", style)
	}
	j.set("IntervalStyle", "ISO_8601")
	j.set("IntervalStyle", "other")
}

func TestEveryZoneAndAbbreviation(t *testing.T) {
	j := newJudge(t)
	for zone := range datetime.Zones(0) {
		j.input(pgtypes.TimestampTZ, "2021-03-28 02:30 "+zone.Name)
	}
	for zone := range datetime.Abbreviations(0) {
		for _, year := range []int{1985, 2012, 2024} {
			j.input(pgtypes.TimestampTZ, fmt.Sprintf("%d-06-01 12:00 %s", year, zone.Abbreviation))
		}
	}
}

func TestKeysOrderAsPostgresDoes(t *testing.T) {
	j := newJudge(t)
	for name, typ := range map[string]pgtypes.Type{"interval": pgtypes.Interval, "timetz": timeTZ, "date": pgtypes.Date} {
		key := func(text string) []byte { return pgtypes.AppendKey(nil, &j.env, typ, j.value(typ, text)) }
		for _, a := range arguments[name] {
			for _, b := range arguments[name] {
				j.expect(a+" versus "+b, fmt.Sprint(bytes.Compare(key(a), key(b))), j.ask(name+"_cmp($1, $2)", 0, a, b))
			}
		}
	}
}

func TestPlainISODoesNotAllocate(t *testing.T) {
	buffer := make([]byte, 0, 64)
	const text = "2024-03-10 02:30:15.25+00"
	allocations := testing.AllocsPerRun(10, func() {
		v, _ := pgtypes.Parse(pgtypes.Canonical, pgtypes.TimestampTZ, text)
		buffer = pgtypes.AppendText(buffer[:0], pgtypes.Canonical, pgtypes.TimestampTZ, v)
	})
	if allocations != 0 || string(buffer) != text {
		t.Errorf("got %q with %v allocations", buffer, allocations)
	}
}
