package spool

import (
	"slices"
	"strings"
	"testing"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

func sample(i int) []pgtypes.Value {
	return []pgtypes.Value{
		pgtypes.IntValue(int64(-i)), pgtypes.TextValue(strings.Repeat("x", i*i%100000)), pgtypes.Null,
		pgtypes.FloatValue(float64(i) / 3), pgtypes.IntervalValue(int32(-i), int32(i), int64(i)<<33),
	}[:i%6]
}

func TestRowsSurviveSpillingAndTruncation(t *testing.T) {
	var s Spool
	defer s.Close()
	add := func(from, to int) {
		for i := from; i < to; i++ {
			if err := s.Add(sample(i)...); err != nil {
				t.Fatal(err)
			}
		}
	}
	add(0, 300)
	mark := s.End()
	add(1000, 1400)
	s.Truncate(mark)
	add(300, 700)
	rows, err := pgtypes.Collect(s.Read())
	if err != nil || len(rows) != 700 || len(s.tail) >= memoryBound {
		t.Fatalf("got %d rows with %d bytes in memory, %v", len(rows), len(s.tail), err)
	}
	for i, row := range rows {
		if !slices.Equal(row, sample(i)) {
			t.Fatalf("row %d changed", i)
		}
	}
}
