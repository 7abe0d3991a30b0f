package driver

import (
	"math"
	"unsafe"
)

const firstBlock, largestBlock = 1 << 10, 256 << 10

// Builder fills a column in Go's memory. The column is valid while the builder is reachable, and until it is Reset.
type Builder struct {
	Column
	cells []uint64
	mask  [ChunkRows / 64]uint64
	// blocks hold the long strings. The last has room.
	blocks [][]byte
}

// Reset starts a column that has no NULL.
func (b *Builder) Reset(shape Shape) {
	b.Shape, b.Validity = shape, nil
	if last := len(b.blocks) - 1; last >= 0 {
		kept := b.blocks[last][:0]
		clear(b.blocks)
		if b.blocks = b.blocks[:0]; cap(kept) <= largestBlock {
			b.blocks = append(b.blocks, kept)
		}
	}
}

// Reserve makes room for that many rows in all, which may move Data.
func (b *Builder) Reserve(rows int) {
	if words := (rows*b.CellSize() + 7) / 8; words > len(b.cells) {
		b.cells = append(b.cells, make([]uint64, words-len(b.cells))...)
		b.Data = unsafe.Pointer(unsafe.SliceData(b.cells))
	}
}

// SetNull makes a row NULL.
func (b *Builder) SetNull(row int) {
	if b.Validity == nil {
		for i := range b.mask {
			b.mask[i] = math.MaxUint64
		}
		b.Validity = unsafe.Pointer(&b.mask)
	}
	b.mask[row/64] &^= 1 << (row % 64)
}

// SetString copies a string into a row.
func (b *Builder) SetString(row int, text string) {
	cell := Cell[String](b.Data, row)
	*cell = String{Length: uint32(len(text))}
	if copy(cell.inline[:], text); !cell.IsLong() {
		return
	}
	last := len(b.blocks) - 1
	if last < 0 || cap(b.blocks[last])-len(b.blocks[last]) < len(text) {
		b.blocks, last = append(b.blocks, make([]byte, 0, max(len(text), min(firstBlock<<min(last+1, 8), largestBlock)))), last+1
	}
	start := len(b.blocks[last])
	b.blocks[last] = append(b.blocks[last], text...)
	cell.PointAt(b.blocks[last][start:])
}
