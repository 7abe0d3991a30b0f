package duck

/*
#include <stdint.h>
#cgo noescape yoda_duck_set_string
#cgo nocallback yoda_duck_set_string
int yoda_duck_set_string(void *vector, uint64_t row, const char *text, uint64_t size);
int yoda_duck_allow_nulls(void *vector);
*/
import "C"

import (
	"math"
	"unicode/utf8"
	"unsafe"

	capi "github.com/duckdb/duckdb-go-bindings"
	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// Set stores a value of type t in a row of a vector being filled. It fails, with 0A000, on a value that
// the vector's representation does not hold.
func (v *Vector) Set(row int, t pgtypes.Type, value pgtypes.Value) error {
	if value.IsNull() {
		return v.setNull(row)
	}
	switch v.kind {
	case capi.TypeVarchar:
		text := textOf(t, value)
		if !utf8.ValidString(text) {
			return pgerr.New(codes.CharacterNotInRepertoire, `invalid byte sequence for encoding "UTF8"`)
		}
		return v.setString(row, text)
	case capi.TypeBlob:
		return v.setString(row, value.Text())
	case capi.TypeBoolean:
		*cell[bool](v.data, row) = value.Bool()
	case capi.TypeFloat:
		*cell[float32](v.data, row) = float32(value.Float())
	case capi.TypeDouble:
		*cell[float64](v.data, row) = value.Float()
	case capi.TypeDate:
		*cell[int32](v.data, row) = dateToDuck(value.Int())
	case capi.TypeTimestamp:
		if value.Int() != pgtypes.TimestampInfinity && value.Int() >= math.MaxInt64-pgtypes.EpochMicros {
			return pgerr.Unsupported("computing a timestamp after the year 294246 on the mirror")
		}
		*cell[int64](v.data, row) = timestampToDuck(value.Int())
	case capi.TypeInterval:
		months, days, micros := value.Interval()
		*cell[interval](v.data, row) = interval{months: months, days: days, micros: micros}
	case capi.TypeUUID:
		*cell[int128](v.data, row) = packUUID(value.Text())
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

var errNoRoom = pgerr.New(codes.OutOfMemory, "out of memory").WithDetail("The mirror's share of memory_limit has no room for a value.")

func (v *Vector) setNull(row int) error {
	if v.validity == nil {
		if C.yoda_duck_allow_nulls(v.handle.Ptr) == 0 {
			return errNoRoom
		}
		v.validity = capi.VectorGetValidity(v.handle)
	}
	*cell[uint64](v.validity, row/64) &^= 1 << (row % 64)
	return nil
}

func (v *Vector) setInteger(row int, n int128) {
	switch v.storage {
	case capi.TypeSmallInt:
		*cell[int16](v.data, row) = int16(n.lo)
	case capi.TypeInteger:
		*cell[int32](v.data, row) = int32(n.lo)
	case capi.TypeHugeInt:
		*cell[int128](v.data, row) = n
	default:
		*cell[int64](v.data, row) = int64(n.lo)
	}
}

// setString saves the call into C for strings that are held in place.
func (v *Vector) setString(row int, text string) error {
	short := stringCell{length: uint32(len(text))}
	if len(text) <= len(short.inline) {
		copy(short.inline[:], text)
		*cell[stringCell](v.data, row) = short
	} else if C.yoda_duck_set_string(v.handle.Ptr, C.uint64_t(row), (*C.char)(unsafe.Pointer(unsafe.StringData(text))), C.uint64_t(len(text))) == 0 {
		return errNoRoom
	}
	return nil
}
