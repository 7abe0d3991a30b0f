package child

import (
	"math"
	"unsafe"

	capi "github.com/duckdb/duckdb-go-bindings"

	"github.com/yoda-proxy/yoda/internal/engine/duck/driver"
)

// pieceBytes is the most of a chunk that is sent at once, unless a single row has more.
const pieceBytes = 2 << 20

// rows are those of a chunk or column from first up to end.
type rows struct{ first, end int }

func (r rows) count() int { return r.end - r.first }

// nextPiece returns the rows from first on that are sent together, and about how many bytes they take.
func nextPiece(chunk driver.Chunk, first int) (piece rows, size int) {
	for piece = (rows{first, chunk.Rows}); ; piece.end = first + max(piece.count()*pieceBytes/size/2, 1) {
		size = 0
		for i := range chunk.Columns {
			size += sizeOf(&chunk.Columns[i], piece)
		}
		if size <= pieceBytes || piece.count() == 1 {
			return piece, size
		}
	}
}

func sizeOf(c *driver.Column, r rows) int {
	size := r.count() * c.CellSize()
	if c.HasStrings() {
		size += longStrings(c, r)
	}
	for i := range c.Children {
		size += sizeOf(&c.Children[i], childRows(c, r))
	}
	return size
}

func longStrings(c *driver.Column, r rows) (bytes int) {
	for row := r.first; row < r.end; row++ {
		if cell := driver.Cell[driver.String](c.Data, row); cell.IsLong() && !c.IsNull(row) {
			bytes += int(cell.Length)
		}
	}
	return bytes
}

// childRows are the rows of a column's children that some of its own refer to.
func childRows(c *driver.Column, r rows) rows {
	if c.Kind != capi.TypeList {
		return r
	}
	elements := rows{first: math.MaxInt}
	for row := r.first; row < r.end; row++ {
		if span := driver.Cell[driver.Span](c.Data, row); span.Length > 0 && !c.IsNull(row) {
			elements = rows{min(elements.first, int(span.Start)), max(elements.end, int(span.Start+span.Length))}
		}
	}
	return rows{min(elements.first, elements.end), elements.end}
}

func (e *encoder) shape(s driver.Shape) *encoder {
	return e.int(int64(s.Kind) | int64(s.Width)<<32 | int64(s.Scale)<<40)
}

func (d *decoder) shape() driver.Shape {
	packed := d.int()
	return driver.Shape{Kind: capi.Type(uint32(packed)), Width: int(uint8(packed >> 32)), Scale: int(uint8(packed >> 40))}
}

func (e *encoder) chunk(chunk driver.Chunk, r rows) {
	e.int(int64(r.count())).columns(chunk.Columns, r)
}

func (d *decoder) chunk() driver.Chunk {
	count := int(d.int())
	return driver.Chunk{Rows: count, Columns: d.columns(count)}
}

func (e *encoder) columns(columns []driver.Column, r rows) {
	e.int(int64(len(columns)))
	for i := range columns {
		c := &columns[i]
		if e.shape(c.Shape).bool(c.Validity != nil); c.Validity != nil {
			e.validity(c, r)
		}
		if size := c.CellSize(); size > 0 && r.count() > 0 {
			e.bytes = append(e.bytes, unsafe.Slice((*byte)(c.Data), r.end*size)[r.first*size:]...)
			e.pad()
		}
		if c.HasStrings() {
			e.strings(c, r)
		} else if len(c.Children) > 0 {
			children := childRows(c, r)
			e.int(int64(children.first)).int(int64(children.count())).columns(c.Children, children)
		}
	}
}

func (e *encoder) validity(c *driver.Column, r rows) {
	for row := r.first; row < r.end; row += 64 {
		bits := *driver.Cell[uint64](c.Validity, row/64) >> (row % 64)
		if next := row/64 + 1; row%64 != 0 && next*64 < r.end {
			bits |= *driver.Cell[uint64](c.Validity, next) << (64 - row%64)
		}
		e.int(int64(bits))
	}
}

func (e *encoder) strings(c *driver.Column, r rows) {
	for row := r.first; row < r.end; row++ {
		if cell := driver.Cell[driver.String](c.Data, row); cell.IsLong() && !c.IsNull(row) {
			e.bytes = append(e.bytes, cell.Bytes()...)
		}
	}
	e.pad()
}

// columns shows them where they are in the message. It panics rather than let one point outside it.
func (d *decoder) columns(count int) []driver.Column {
	columns := make([]driver.Column, d.int())
	for i := range columns {
		c := &columns[i]
		if c.Shape = d.shape(); d.bool() {
			c.Validity = unsafe.Pointer(unsafe.SliceData(d.take((count + 63) / 64 * word)))
		}
		if size := count * c.CellSize(); size > 0 {
			c.Data = unsafe.Pointer(unsafe.SliceData(d.take(size)))
		}
		switch {
		case c.HasStrings():
			d.strings(c, count)
		case c.Kind == capi.TypeList, c.Kind == capi.TypeStruct:
			first, children := uint64(d.int()), int(d.int())
			if c.Children = d.columns(children); c.Kind == capi.TypeList {
				c.Elements = children
				rebase(c, count, first)
			}
		}
	}
	return columns
}

func (d *decoder) strings(c *driver.Column, count int) {
	used := 0
	for row := range count {
		if cell := driver.Cell[driver.String](c.Data, row); cell.IsLong() && !c.IsNull(row) {
			cell.PointAt(d.bytes[used:])
			used += int(cell.Length)
		}
	}
	d.take(used)
}

// rebase has a LIST count from the first element that was sent.
func rebase(c *driver.Column, count int, first uint64) {
	for row := range count {
		span := driver.Cell[driver.Span](c.Data, row)
		if span.Start -= first; span.Length == 0 || c.IsNull(row) {
			*span = driver.Span{}
		} else if span.Start > uint64(c.Elements) || span.Length > uint64(c.Elements)-span.Start {
			panic("a list lies outside its elements")
		}
	}
}
