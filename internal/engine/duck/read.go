package duck

import (
	"unsafe"

	"github.com/yoda-proxy/yoda/internal/engine/duck/driver"

	capi "github.com/duckdb/duckdb-go-bindings"
	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// Read converts the first len(dst) rows to values of type t, which outlive the vector. It goes by the vector's
// own type, so any representation of t will do, and any integer type for an integer or a numeric.
func (v *Vector) Read(t pgtypes.Type, dst []pgtypes.Value) error {
	switch {
	case v.kind == capi.TypeSQLNull:
		clear(dst)
	case v.kind == capi.TypeVarchar || v.kind == capi.TypeBlob:
		return v.readStrings(t, dst)
	case v.kind == capi.TypeUUID:
		v.readTexts(dst, len(dst)*36, func(text []byte, row int) []byte { return appendUUID(text, *driver.Cell[int128](v.data, row)) })
	case t.OID == pgtypes.NumericOID && v.isInteger():
		v.readTexts(dst, len(dst)*12, func(text []byte, row int) []byte { return appendDecimal(text, v.integer(row), v.scale) })
	case t.Kind() == pgtypes.KindInt && v.isInteger() && v.scale == 0:
		return v.readIntegers(dst)
	default:
		return v.readFixed(t, dst)
	}
	return nil
}

func (v *Vector) readFixed(t pgtypes.Type, dst []pgtypes.Value) error {
	switch kind := t.Kind(); {
	case kind == pgtypes.KindInt && v.kind == capi.TypeBoolean:
		readCells(v, dst, pgtypes.BoolValue)
	case kind == pgtypes.KindInt && v.kind == capi.TypeDate:
		readCells(v, dst, func(days int32) pgtypes.Value { return pgtypes.IntValue(dateFromDuck(days)) })
	case kind == pgtypes.KindInt && v.kind == capi.TypeTime:
		readCells(v, dst, pgtypes.IntValue)
	case kind == pgtypes.KindInt && (v.kind == capi.TypeTimestamp || v.kind == capi.TypeTimestampTZ):
		readCells(v, dst, func(micros int64) pgtypes.Value { return pgtypes.IntValue(timestampFromDuck(micros)) })
	case kind == pgtypes.KindFloat && v.kind == capi.TypeFloat:
		readCells(v, dst, func(f float32) pgtypes.Value { return pgtypes.FloatValue(float64(f)) })
	case kind == pgtypes.KindFloat && v.kind == capi.TypeDouble:
		readCells(v, dst, pgtypes.FloatValue)
	case kind == pgtypes.KindInterval && v.kind == capi.TypeInterval:
		readCells(v, dst, func(i interval) pgtypes.Value { return pgtypes.IntervalValue(i.months, i.days, i.micros) })
	default:
		// DuckDB gives an untyped NULL whatever type it likes.
		for row := range dst {
			if !v.IsNull(row) {
				return pgerr.New(codes.Internal, "DuckDB type %d cannot be read as %s", v.kind, t)
			}
		}
		clear(dst)
	}
	return nil
}

func readCells[T any](v *Vector, dst []pgtypes.Value, convert func(T) pgtypes.Value) {
	for row, raw := range unsafe.Slice((*T)(v.data), len(dst)) {
		if v.IsNull(row) {
			dst[row] = pgtypes.Null
		} else {
			dst[row] = convert(raw)
		}
	}
}

func (v *Vector) isInteger() bool {
	switch v.storage {
	case capi.TypeTinyInt, capi.TypeSmallInt, capi.TypeInteger, capi.TypeBigInt, capi.TypeHugeInt,
		capi.TypeUTinyInt, capi.TypeUSmallInt, capi.TypeUInteger, capi.TypeUBigInt:
		return true
	}
	return false
}

func (v *Vector) integer(row int) int128 {
	switch v.storage {
	case capi.TypeTinyInt:
		return widen(int64(*driver.Cell[int8](v.data, row)))
	case capi.TypeSmallInt:
		return widen(int64(*driver.Cell[int16](v.data, row)))
	case capi.TypeInteger:
		return widen(int64(*driver.Cell[int32](v.data, row)))
	case capi.TypeBigInt:
		return widen(*driver.Cell[int64](v.data, row))
	case capi.TypeUTinyInt:
		return int128{lo: uint64(*driver.Cell[uint8](v.data, row))}
	case capi.TypeUSmallInt:
		return int128{lo: uint64(*driver.Cell[uint16](v.data, row))}
	case capi.TypeUInteger:
		return int128{lo: uint64(*driver.Cell[uint32](v.data, row))}
	case capi.TypeUBigInt:
		return int128{lo: *driver.Cell[uint64](v.data, row)}
	}
	return *driver.Cell[int128](v.data, row)
}

func (v *Vector) readIntegers(dst []pgtypes.Value) error {
	for row := range dst {
		if v.IsNull(row) {
			dst[row] = pgtypes.Null
			continue
		}
		n := v.integer(row)
		if n != widen(int64(n.lo)) {
			return pgerr.New(codes.NumericValueOutOfRange, "bigint out of range")
		}
		dst[row] = pgtypes.IntValue(int64(n.lo))
	}
	return nil
}

// readTexts builds all the rows' texts in one allocation, if size is a good guess.
func (v *Vector) readTexts(dst []pgtypes.Value, size int, appendText func(text []byte, row int) []byte) {
	text := make([]byte, 0, size)
	for row := range dst {
		if v.IsNull(row) {
			dst[row] = pgtypes.Null
			continue
		}
		start := len(text)
		text = appendText(text, row)
		// Appending never changes bytes that were written before.
		dst[row] = pgtypes.TextValue(unsafe.String(unsafe.SliceData(text[start:]), len(text)-start))
	}
}

func (v *Vector) readStrings(t pgtypes.Type, dst []pgtypes.Value) (err error) {
	v.readTexts(dst, v.TextSize(len(dst)), func(text []byte, row int) []byte { return append(text, v.Bytes(row)...) })
	if v.kind == capi.TypeBlob || heldAsText(t) {
		return nil
	}
	for row, text := range dst {
		if text.IsNull() {
			continue
		}
		if dst[row], err = pgtypes.Parse(pgtypes.Canonical, t.Bare(), text.Text()); err != nil {
			return err
		}
	}
	return nil
}
