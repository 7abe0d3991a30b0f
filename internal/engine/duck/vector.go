package duck

import (
	"math"
	"unsafe"

	"github.com/yoda-proxy/yoda/internal/engine/duck/driver"

	capi "github.com/duckdb/duckdb-go-bindings"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// ChunkRows is the most rows that DuckDB handles at once.
const ChunkRows = driver.ChunkRows

// Vector is one column of a chunk, and is valid as long as the chunk is.
type Vector struct {
	// kind is the SQL type, and storage the integer type behind a DECIMAL; otherwise they are the same.
	kind, storage capi.Type
	width, scale  int
	data          unsafe.Pointer
	validity      unsafe.Pointer
	// column is what it shows. builder is set if it is being filled.
	column  *driver.Column
	builder *driver.Builder
}

// interval has the layout of DuckDB's interval_t.
type interval struct {
	months, days int32
	micros       int64
}

func newVector(c *driver.Column) Vector {
	return Vector{kind: c.Kind, storage: c.Storage(), width: c.Width, scale: c.Scale, data: c.Data, validity: c.Validity, column: c}
}

// filling returns the vector by which a builder's reserved rows are set.
func filling(b *driver.Builder) Vector {
	v := newVector(&b.Column)
	v.builder = b
	return v
}

func vectorsOf(chunk driver.Chunk) []Vector {
	vectors := make([]Vector, len(chunk.Columns))
	for i := range vectors {
		vectors[i] = newVector(&chunk.Columns[i])
	}
	return vectors
}

// IsNull reports whether a row is NULL.
func (v *Vector) IsNull(row int) bool {
	return v.validity != nil && *driver.Cell[uint64](v.validity, row/64)&(1<<(row%64)) == 0 || v.kind == capi.TypeSQLNull
}

// Bytes borrows a non-NULL row of a VARCHAR or BLOB vector.
func (v *Vector) Bytes(row int) []byte { return driver.Cell[driver.String](v.data, row).Bytes() }

// Elements returns the elements of all rows of a LIST vector, and how many there are.
func (v *Vector) Elements() (elements Vector, count int) { return v.Field(0), v.column.Elements }

// Field returns one member of a STRUCT vector.
func (v *Vector) Field(index int) Vector { return newVector(&v.column.Children[index]) }

// TextSize is the length of the strings in the first rows of a vector, if it has strings.
func (v *Vector) TextSize(rows int) (size int) {
	if v.kind != capi.TypeVarchar && v.kind != capi.TypeBlob {
		return 0
	}
	for row := range rows {
		if !v.IsNull(row) {
			size += int(driver.Cell[driver.String](v.data, row).Length)
		}
	}
	return size
}

// Span returns where in Elements a non-NULL row of a LIST vector is.
func (v *Vector) Span(row int) (start, end int) {
	span := driver.Cell[driver.Span](v.data, row)
	return int(span.Start), int(span.Start + span.Length)
}

// SkipRows is the step by which Skip moves: the rows that share a word of the validity mask.
const SkipRows = 64

// Skip returns, for reading, a flat vector without its first rows. Their number must be a multiple of SkipRows.
func (v Vector) Skip(rows int) Vector {
	if v.validity != nil {
		v.validity = unsafe.Pointer(driver.Cell[uint64](v.validity, rows/SkipRows))
	}
	if v.data != nil {
		v.data = unsafe.Add(v.data, rows*v.column.CellSize())
	}
	return v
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

func (r Rep) shape() driver.Shape {
	if r.Form == FormDecimal {
		return driver.Shape{Kind: capi.TypeDecimal, Width: r.Width, Scale: r.Scale}
	}
	return driver.Shape{Kind: typeIDs[r.Form]}
}
