package duck

import (
	"math"
	"unsafe"

	capi "github.com/duckdb/duckdb-go-bindings"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// ChunkRows is the most rows that DuckDB handles at once.
const ChunkRows = 2048

// Vector is one column of a chunk. It points into DuckDB's memory, and is valid as long as the chunk is.
type Vector struct {
	handle capi.Vector
	// kind is the SQL type, and storage the integer type behind a DECIMAL; otherwise they are the same.
	kind, storage capi.Type
	width, scale  int
	data          unsafe.Pointer
	validity      unsafe.Pointer
}

// interval and stringCell have the layouts of DuckDB's interval_t and string_t.
type (
	interval struct {
		months, days int32
		micros       int64
	}
	// stringCell holds a short string in place, and a longer one as four bytes of prefix and a pointer.
	stringCell struct {
		length uint32
		inline [12]byte
	}
)

func newVector(handle capi.Vector) Vector {
	logical := capi.VectorGetColumnType(handle)
	defer capi.DestroyLogicalType(&logical)
	v := Vector{handle: handle, kind: capi.GetTypeId(logical)}
	v.storage = v.kind
	if v.kind == capi.TypeDecimal {
		v.storage = capi.DecimalInternalType(logical)
		v.width, v.scale = int(capi.DecimalWidth(logical)), int(capi.DecimalScale(logical))
	}
	v.data, v.validity = capi.VectorGetData(handle), capi.VectorGetValidity(handle)
	return v
}

func vectorsOf(chunk capi.DataChunk) []Vector {
	vectors := make([]Vector, capi.DataChunkGetColumnCount(chunk))
	for i := range vectors {
		vectors[i] = newVector(capi.DataChunkGetVector(chunk, capi.IdxT(i)))
	}
	return vectors
}

func cell[T any](base unsafe.Pointer, row int) *T {
	var zero T
	return (*T)(unsafe.Add(base, uintptr(row)*unsafe.Sizeof(zero)))
}

// IsNull reports whether a row is NULL.
func (v *Vector) IsNull(row int) bool {
	return v.validity != nil && *cell[uint64](v.validity, row/64)&(1<<(row%64)) == 0 || v.kind == capi.TypeSQLNull
}

// Bytes borrows a non-NULL row of a VARCHAR or BLOB vector.
func (v *Vector) Bytes(row int) []byte {
	s := cell[stringCell](v.data, row)
	if int(s.length) <= len(s.inline) {
		return s.inline[:s.length]
	}
	return unsafe.Slice(*(**byte)(unsafe.Pointer(&s.inline[4])), s.length)
}

// TextSize is the length of the strings in the first rows of a vector, if it has strings.
func (v *Vector) TextSize(rows int) (size int) {
	if v.kind != capi.TypeVarchar && v.kind != capi.TypeBlob {
		return 0
	}
	for row := range rows {
		if !v.IsNull(row) {
			size += int(cell[stringCell](v.data, row).length)
		}
	}
	return size
}

// Elements returns the elements of all rows of a LIST vector, and how many there are.
func (v *Vector) Elements() (elements Vector, count int) {
	return newVector(capi.ListVectorGetChild(v.handle)), int(capi.ListVectorGetSize(v.handle))
}

// Span returns where in Elements a non-NULL row of a LIST vector is.
func (v *Vector) Span(row int) (start, end int) {
	entry := cell[[2]uint64](v.data, row)
	return int(entry[0]), int(entry[0] + entry[1])
}

// Field returns one member of a STRUCT vector.
func (v *Vector) Field(index int) Vector {
	return newVector(capi.StructVectorGetChild(v.handle, capi.IdxT(index)))
}

// SkipRows is the step by which Skip moves: the rows that share a word of the validity mask.
const SkipRows = 64

// Skip returns, for reading, a flat vector without its first rows. Their number must be a multiple of SkipRows.
func (v Vector) Skip(rows int) Vector {
	if v.validity != nil {
		v.validity = unsafe.Pointer(cell[uint64](v.validity, rows/SkipRows))
	}
	if v.data != nil {
		v.data = unsafe.Add(v.data, rows*v.cellSize())
	}
	return v
}

func (v *Vector) cellSize() int {
	switch v.storage {
	case capi.TypeBoolean, capi.TypeTinyInt, capi.TypeUTinyInt:
		return 1
	case capi.TypeSmallInt, capi.TypeUSmallInt:
		return 2
	case capi.TypeInteger, capi.TypeUInteger, capi.TypeFloat, capi.TypeDate, capi.TypeSQLNull:
		return 4
	case capi.TypeVarchar, capi.TypeBlob, capi.TypeHugeInt, capi.TypeUUID, capi.TypeInterval:
		return 16
	}
	return 8
}

// shift moves a date or timestamp between the two epochs, and swaps the engines' spellings of -infinity.
func shift(n, by, infinity, fromNegInfinity, toNegInfinity int64) int64 {
	switch n {
	case infinity:
		return n
	case fromNegInfinity:
		return toNegInfinity
	}
	return n + by
}

func dateFromDuck(days int32) int64 {
	return shift(int64(days), -pgtypes.EpochDays, math.MaxInt32, -math.MaxInt32, pgtypes.DateNegInfinity)
}

func dateToDuck(days int64) int32 {
	return int32(shift(days, pgtypes.EpochDays, math.MaxInt32, pgtypes.DateNegInfinity, -math.MaxInt32))
}

func timestampFromDuck(micros int64) int64 {
	return shift(micros, -pgtypes.EpochMicros, math.MaxInt64, -math.MaxInt64, pgtypes.TimestampNegInfinity)
}

func timestampToDuck(micros int64) int64 {
	return shift(micros, pgtypes.EpochMicros, math.MaxInt64, pgtypes.TimestampNegInfinity, -math.MaxInt64)
}

var typeIDs = map[Form]capi.Type{
	FormText: capi.TypeVarchar, FormBool: capi.TypeBoolean, FormInt16: capi.TypeSmallInt, FormInt32: capi.TypeInteger,
	FormInt64: capi.TypeBigInt, FormFloat32: capi.TypeFloat, FormFloat64: capi.TypeDouble, FormDate: capi.TypeDate,
	FormTime: capi.TypeTime, FormTimestamp: capi.TypeTimestamp, FormInterval: capi.TypeInterval, FormUUID: capi.TypeUUID,
	FormBlob: capi.TypeBlob,
}

// logicalType returns a type that the caller must destroy.
func (r Rep) logicalType() capi.LogicalType {
	if r.Form == FormDecimal {
		return capi.CreateDecimalType(uint8(r.Width), uint8(r.Scale))
	}
	return capi.CreateLogicalType(typeIDs[r.Form])
}
