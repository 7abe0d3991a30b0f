package driver

import (
	"unsafe"

	capi "github.com/duckdb/duckdb-go-bindings"
)

// ChunkRows is the most rows that DuckDB handles at once.
const ChunkRows = 2048

// Chunk is some rows, column by column.
type Chunk struct {
	Rows    int
	Columns []Column
}

// Shape is a DuckDB type. Width and Scale belong to a DECIMAL.
type Shape struct {
	Kind         capi.Type
	Width, Scale int
}

// Storage is the integer type behind a DECIMAL, or else the Kind.
func (s Shape) Storage() capi.Type {
	switch {
	case s.Kind != capi.TypeDecimal:
		return s.Kind
	case s.Width <= 4:
		return capi.TypeSmallInt
	case s.Width <= 9:
		return capi.TypeInteger
	case s.Width <= 18:
		return capi.TypeBigInt
	}
	return capi.TypeHugeInt
}

// CellSize is the bytes that a row takes in Column.Data. It is zero for a type without cells, or whose cells nothing reads.
func (s Shape) CellSize() int {
	switch s.Storage() {
	case capi.TypeBoolean, capi.TypeTinyInt, capi.TypeUTinyInt:
		return 1
	case capi.TypeSmallInt, capi.TypeUSmallInt:
		return 2
	case capi.TypeInteger, capi.TypeUInteger, capi.TypeFloat, capi.TypeDate:
		return 4
	case capi.TypeBigInt, capi.TypeUBigInt, capi.TypeDouble, capi.TypeTime, capi.TypeTimestamp, capi.TypeTimestampTZ:
		return 8
	case capi.TypeVarchar, capi.TypeBlob, capi.TypeHugeInt, capi.TypeUUID, capi.TypeInterval, capi.TypeList:
		return 16
	}
	return 0
}

// HasStrings reports whether its cells are Strings.
func (s Shape) HasStrings() bool { return s.Kind == capi.TypeVarchar || s.Kind == capi.TypeBlob }

// Column is a view of one column of a chunk, wherever its memory is.
type Column struct {
	Shape
	Data unsafe.Pointer
	// Validity has a bit for each row, which is clear for NULL. It may be nil if all are set.
	Validity unsafe.Pointer
	// Children are the fields of a STRUCT, or the one column with the Elements of all rows of a LIST.
	Children []Column
	Elements int
}

// Cell addresses a row of a column's Data.
func Cell[T any](data unsafe.Pointer, row int) *T {
	var zero T
	return (*T)(unsafe.Add(data, uintptr(row)*unsafe.Sizeof(zero)))
}

// IsNull reports whether a row is NULL, in which case its cell means nothing.
func (c *Column) IsNull(row int) bool {
	return c.Validity != nil && *Cell[uint64](c.Validity, row/64)&(1<<(row%64)) == 0 || c.Kind == capi.TypeSQLNull
}

// Span is the cell of a LIST: where among the elements a row is.
type Span struct{ Start, Length uint64 }

// String is the cell of a VARCHAR or BLOB. It holds a short one in place, and a longer one as four bytes of prefix and a pointer.
type String struct {
	Length uint32
	inline [12]byte
}

// IsLong reports whether its bytes are elsewhere.
func (s *String) IsLong() bool { return int(s.Length) > len(s.inline) }

// Bytes borrows the string.
func (s *String) Bytes() []byte {
	if !s.IsLong() {
		return s.inline[:s.Length]
	}
	return unsafe.Slice(*(**byte)(unsafe.Pointer(&s.inline[4])), s.Length)
}

// PointAt says where a long string is. The collector does not see that, so something else must keep those bytes.
func (s *String) PointAt(text []byte) {
	*(*uintptr)(unsafe.Pointer(&s.inline[4])) = uintptr(unsafe.Pointer(unsafe.SliceData(text)))
}
