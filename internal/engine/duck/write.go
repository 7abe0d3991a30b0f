package duck

import (
	"math"
	"unicode/utf8"

	"github.com/yoda-proxy/yoda/internal/engine/duck/driver"

	capi "github.com/duckdb/duckdb-go-bindings"
	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// Set stores a value of type t in a row of a vector being filled. It fails, with 0A000, on a value that
// the vector's representation does not hold.
func (v *Vector) Set(row int, t pgtypes.Type, value pgtypes.Value) error {
	if value.IsNull() {
		v.builder.SetNull(row)
		return nil
	}
	switch v.kind {
	case capi.TypeVarchar:
		text := textOf(t, value)
		if !utf8.ValidString(text) {
			return pgerr.New(codes.CharacterNotInRepertoire, `invalid byte sequence for encoding "UTF8"`)
		}
		v.builder.SetString(row, text)
	case capi.TypeBlob:
		v.builder.SetString(row, value.Text())
	case capi.TypeBoolean:
		*driver.Cell[bool](v.data, row) = value.Bool()
	case capi.TypeFloat:
		*driver.Cell[float32](v.data, row) = float32(value.Float())
	case capi.TypeDouble:
		*driver.Cell[float64](v.data, row) = value.Float()
	case capi.TypeDate:
		*driver.Cell[int32](v.data, row) = dateToDuck(value.Int())
	case capi.TypeTimestamp:
		if value.Int() != pgtypes.TimestampInfinity && value.Int() >= math.MaxInt64-pgtypes.EpochMicros {
			return pgerr.Unsupported("computing a timestamp after the year 294246 on the mirror")
		}
		*driver.Cell[int64](v.data, row) = timestampToDuck(value.Int())
	case capi.TypeInterval:
		months, days, micros := value.Interval()
		*driver.Cell[interval](v.data, row) = interval{months: months, days: days, micros: micros}
	case capi.TypeUUID:
		*driver.Cell[int128](v.data, row) = packUUID(value.Text())
	case capi.TypeDecimal:
		if !decimalHolds(value.Text(), v.width, v.scale) {
			return pgerr.Unsupported("computing a numeric that does not fit %s on the mirror", Decimal(v.width, v.scale).SQL())
		}
		v.setInteger(row, unscaled(value.Text()))
	default:
		v.setInteger(row, widen(value.Int()))
	}
	return nil
}

func (v *Vector) setInteger(row int, n int128) {
	switch v.storage {
	case capi.TypeSmallInt:
		*driver.Cell[int16](v.data, row) = int16(n.lo)
	case capi.TypeInteger:
		*driver.Cell[int32](v.data, row) = int32(n.lo)
	case capi.TypeHugeInt:
		*driver.Cell[int128](v.data, row) = n
	default:
		*driver.Cell[int64](v.data, row) = int64(n.lo)
	}
}
