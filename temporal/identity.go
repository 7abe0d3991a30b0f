package temporal

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// Key lists the positions of a table's key columns. It is empty for a table without one.
type Key []int

// Of encodes what identifies a row.
func (k Key) Of(row []pgtypes.Value) string { return string(k.Append(nil, row)) }

// Append encodes what identifies a row: its key, or else all of it.
func (k Key) Append(dst []byte, row []pgtypes.Value) []byte {
	if len(k) == 0 {
		for _, v := range row {
			dst = appendValue(dst, v)
		}
	}
	for _, position := range k {
		dst = appendValue(dst, row[position])
	}
	return dst
}

func (k Key) same(a, b []pgtypes.Value) bool {
	return !slices.ContainsFunc(k, func(position int) bool { return !sameValue(a[position], b[position]) })
}

func sameValue(a, b pgtypes.Value) bool { return a == b || folded(a) == folded(b) }

// folded makes the floats that SQL calls equal identical: both zeros, and all NaNs.
func folded(v pgtypes.Value) pgtypes.Value {
	switch {
	case v.Kind() != pgtypes.KindFloat:
	case v.Float() == 0:
		return pgtypes.FloatValue(0)
	case math.IsNaN(v.Float()):
		return pgtypes.FloatValue(math.NaN())
	}
	return v
}

func appendValue(dst []byte, v pgtypes.Value) []byte {
	dst = append(dst, byte(v.Kind()))
	if v.Kind() == pgtypes.KindText {
		return append(binary.AppendUvarint(dst, uint64(len(v.Text()))), v.Text()...)
	}
	months, days, word := folded(v).Interval()
	return binary.AppendVarint(binary.AppendVarint(binary.AppendVarint(dst, word), int64(days)), int64(months))
}
