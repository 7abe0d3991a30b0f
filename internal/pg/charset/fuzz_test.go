package charset

import (
	"errors"
	"testing"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// FuzzValues feeds any bytes to every type's text and binary input, as a client's parameter would. What is accepted
// must come back the same through each of its forms.
func FuzzValues(f *testing.F) {
	samples := []struct{ name, text string }{
		{"bool", "yes"}, {"int2", "-32768"}, {"int4", " 7 "}, {"int8", "9223372036854775807"}, {"oid", "12"}, {"float4", "1e-3"}, {"float8", "-inf"},
		{"numeric", "1.50e3"}, {"text", "é"}, {"bpchar", "a "}, {"name", "n"}, {"char", `\101`}, {"bytea", `\x00ff`},
		{"uuid", "{a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11}"}, {"date", "Jan 8 99 BC"}, {"time", "4:05 PM"}, {"timetz", "04:05:06.789-8"},
		{"timestamp", "1999-01-08T04:05:06"}, {"timestamptz", "2003-04-12 04:05:06 America/New_York"}, {"interval", "P1Y-2M3DT4H5.5S"},
		{"interval", "@ 1 year 2 mons -3 days 04:05 ago"}, {"json", `{"a": [1, "\u00e9"]}`}, {"jsonb", `{"b": 1e2, "a": null}`},
		{"jsonpath", `$.a[*] ? (@ > 2 && @ like_regex "x")`}, {"_int4", "[0:1][1:1]={{1},{NULL}}"}, {"_text", `{"a,b",\"}`}, {"_numeric", "{NaN}"},
		{"_timestamptz", "{infinity}"}, {"int2vector", "1 2"},
	}
	var types []pgtypes.Type
	for i, sample := range samples {
		info, _ := pgtypes.BuiltinNamed(sample.name)
		types = append(types, pgtypes.Of(info.OID))
		v, err := pgtypes.Parse(pgtypes.Canonical, types[i], sample.text)
		if err != nil {
			f.Fatal(err)
		}
		if f.Add(uint8(i), false, []byte(sample.text)); pgtypes.HasBinary(types[i]) {
			f.Add(uint8(i), true, pgtypes.AppendBinary(nil, types[i], v))
		}
	}
	f.Fuzz(func(t *testing.T, choice uint8, binary bool, data []byte) {
		of, read := types[int(choice)%len(types)], UTF8.ParseText
		if binary {
			read = UTF8.ParseBinary
		}
		v, err := read(pgtypes.Canonical, of, data)
		if _, hasCode := errors.AsType[*pgerr.Error](err); err != nil && !hasCode {
			t.Fatal(err)
		} else if err != nil {
			return
		}
		text := pgtypes.Format(pgtypes.Canonical, of, v)
		again, err := UTF8.ParseText(pgtypes.Canonical, of, []byte(text))
		if err == nil && pgtypes.HasBinary(of) {
			again, err = UTF8.ParseBinary(pgtypes.Canonical, of, pgtypes.AppendBinary(nil, of, again))
		}
		if err != nil || pgtypes.Format(pgtypes.Canonical, of, again) != text {
			t.Fatalf("%s %q was read as %q, and that as %v, %v", of, data, text, again, err)
		}
	})
}
