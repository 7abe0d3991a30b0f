package native

/*
#include <stdint.h>
#cgo noescape yoda_duck_store
#cgo nocallback yoda_duck_store
int yoda_duck_store(void *vector, uint64_t first, uint64_t rows, const void *cells, uint64_t cell_size, const uint64_t *validity, int strings);
*/
import "C"

import (
	capi "github.com/duckdb/duckdb-go-bindings"

	"github.com/yoda-proxy/yoda/internal/engine/duck/driver"
)

func shapeOf(logical capi.LogicalType) driver.Shape {
	shape := driver.Shape{Kind: capi.GetTypeId(logical)}
	if shape.Kind == capi.TypeDecimal {
		shape.Width, shape.Scale = int(capi.DecimalWidth(logical)), int(capi.DecimalScale(logical))
	}
	return shape
}

// logicalType returns a type that the caller must destroy.
func logicalType(shape driver.Shape) capi.LogicalType {
	if shape.Kind == capi.TypeDecimal {
		return capi.CreateDecimalType(uint8(shape.Width), uint8(shape.Scale))
	}
	return capi.CreateLogicalType(shape.Kind)
}

func viewVector(vector capi.Vector) driver.Column {
	logical := capi.VectorGetColumnType(vector)
	defer capi.DestroyLogicalType(&logical)
	column := driver.Column{Shape: shapeOf(logical), Validity: capi.VectorGetValidity(vector)}
	if column.CellSize() > 0 {
		column.Data = capi.VectorGetData(vector)
	}
	switch column.Kind {
	case capi.TypeList:
		column.Children, column.Elements = []driver.Column{viewVector(capi.ListVectorGetChild(vector))}, int(capi.ListVectorGetSize(vector))
	case capi.TypeStruct:
		for field := range capi.StructTypeChildCount(logical) {
			column.Children = append(column.Children, viewVector(capi.StructVectorGetChild(vector, field)))
		}
	}
	return column
}

// view shows a chunk's leading columns, for as long as it lives.
func view(chunk capi.DataChunk, columns int) driver.Chunk {
	if columns == driver.AllColumns {
		columns = int(capi.DataChunkGetColumnCount(chunk))
	}
	shown := driver.Chunk{Rows: int(capi.DataChunkGetSize(chunk)), Columns: make([]driver.Column, columns)}
	for i := range shown.Columns {
		shown.Columns[i] = viewVector(capi.DataChunkGetVector(chunk, capi.IdxT(i)))
	}
	return shown
}

// store copies a column's rows into a vector of its shape, from the row first on.
func store(into capi.Vector, first, rows int, column *driver.Column) (fits bool) {
	strings := C.int(0)
	if column.HasStrings() {
		strings = 1
	}
	return C.yoda_duck_store(into.Ptr, C.uint64_t(first), C.uint64_t(rows), column.Data, C.uint64_t(column.CellSize()), (*C.uint64_t)(column.Validity), strings) != 0
}
