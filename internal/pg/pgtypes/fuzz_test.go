package pgtypes_test

import (
	"testing"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/pg/textsearch"
)

// FuzzSearchAndRangeValues checks that what is read, in either form, comes back the same from both.
func FuzzSearchAndRangeValues(f *testing.F) {
	const int4multirange, nummultirange = 4451, 4532
	var types []pgtypes.Type
	for oid, text := range map[pgtypes.OID]string{
		pgtypes.TSVectorOID: `a:1A,2 'b''c' \\d`, pgtypes.TSQueryOID: "!a:*B & (b <2> c | d)", pgtypes.VarbitOID: "x1f", int4multirange: "{[1,2], (5,)}",
		nummultirange: `{["1.0",2),empty}`,
	} {
		t := pgtypes.Of(oid)
		v, err := pgtypes.Parse(pgtypes.Canonical, t, text)
		if types = append(types, t); err != nil {
			f.Fatal(err)
		}
		f.Add([]byte(text))
		f.Add(pgtypes.AppendBinary(nil, t, v))
	}
	f.Add([]byte(`<a href="x">me@a.bc</a> a-b1 ../c -1.2e3 www.a.bc/d`))
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, of := range types {
			v, err := pgtypes.Parse(pgtypes.Canonical, of, string(data))
			if err != nil {
				if v, err = pgtypes.Decode(pgtypes.Canonical, of, data); err != nil {
					continue
				}
			}
			parsed, parseErr := pgtypes.Parse(pgtypes.Canonical, of, v.Text())
			decoded, decodeErr := pgtypes.Decode(pgtypes.Canonical, of, pgtypes.AppendBinary(nil, of, v))
			if parsed != v || decoded != v {
				t.Errorf("%s %q comes back as %q (%v) and %q (%v)", of, v.Text(), parsed.Text(), parseErr, decoded.Text(), decodeErr)
			}
		}
		if config := (textsearch.Config{Name: "english"}); pgtypes.CheckEncoding(string(data)) == nil {
			q, _ := config.WebQuery(t.Context(), string(data))
			options, _ := textsearch.ParseHeadlineOptions("MaxWords=3, MinWords=1, MaxFragments=" + string(rune('0'+len(data)%3)))
			if _, err := config.Headline(t.Context(), string(data), q, options); err != nil {
				t.Error(err)
			}
		}
	})
}
