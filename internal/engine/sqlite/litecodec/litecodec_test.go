package litecodec

import (
	"cmp"
	"math/rand/v2"
	"testing"

	"github.com/yoda-proxy/yoda/internal/engine/sqlite"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

func TestDatesAndTimesRoundTripAndSort(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, c := range []struct {
		t         pgtypes.Type
		low, high int64
		edges     []int64
	}{
		{pgtypes.Date, -2451545, 2145031948, []int64{pgtypes.DateNegInfinity, pgtypes.DateInfinity, -730119, -730120, 2921939, 2921940}},
		{pgtypes.Time, 0, microsPerDay, []int64{0, microsPerDay, 1, 10, 100000}},
		{pgtypes.Timestamp, -211813488000000000, 9e18, []int64{pgtypes.TimestampNegInfinity, pgtypes.TimestampInfinity, -1, 0, 500000}},
	} {
		numbers := c.edges
		for range 300 {
			numbers = append(numbers, (c.low+random.Int64N(c.high-c.low))>>random.IntN(24), random.Int64N(1-c.low)+c.low)
		}
		for _, n := range numbers {
			stored := Store(c.t, pgtypes.IntValue(n))
			if back, err := Load(c.t, stored); err != nil || back.Int() != n {
				t.Fatalf("%s %d, stored as %s, came back as %d, %v", c.t, n, stored, back.Int(), err)
			}
			for _, m := range numbers {
				if other := Store(c.t, pgtypes.IntValue(m)); cmp.Compare(stored.Text(), other.Text()) != cmp.Compare(n, m) {
					t.Fatalf("%s and %s sort wrongly", stored, other)
				}
			}
		}
	}
}

func TestOtherProgramsSpellings(t *testing.T) {
	const instant = "'2023-11-14 22:13:20'"
	for _, c := range []struct {
		t      pgtypes.Type
		stored sqlite.Value
		want   string // empty for an error
	}{
		{pgtypes.Timestamp, sqlite.Text("2023-11-14T22:13:20.000Z"), instant},
		{pgtypes.Timestamp, sqlite.Int(1700000000), ""},
		{pgtypes.TimestampTZ, sqlite.Int(1700000000000), ""},
		{pgtypes.Timestamp, sqlite.Text("1700000000000000"), ""},
		{pgtypes.Timestamp, sqlite.Float(2460263.425925926), ""},
		{pgtypes.Timestamp, sqlite.Text("now"), ""},
		{pgtypes.Date, sqlite.Int(1700000000), ""},
		{pgtypes.Bool, sqlite.Int(-1), "1"},
		{pgtypes.Float8, sqlite.Int(3), "3.0"},
		{pgtypes.Text, sqlite.Int(3), "'3'"},
		{pgtypes.Text, sqlite.Text("\xff"), ""},
		{pgtypes.Bytea, sqlite.Text("a"), "x'61'"},
		{pgtypes.Int4, sqlite.Int(1 << 40), ""},
		{pgtypes.Int8, sqlite.Float(1.5), ""},
		{pgtypes.Numeric, sqlite.Float(0.99), "'0.99'"},
	} {
		got, err := Normalize(c.t, c.stored)
		if (err != nil) != (c.want == "") || err == nil && got.String() != c.want {
			t.Errorf("%s as %s: got %s, %v; want %q", c.stored, c.t, got, err, c.want)
		}
		if IsCanonical(c.t, c.stored) || err == nil && !IsCanonical(c.t, got) {
			t.Errorf("%s as %s: only the normalised form is canonical", c.stored, c.t)
		}
	}
}
