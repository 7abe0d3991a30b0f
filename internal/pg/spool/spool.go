// Package spool holds rows in memory up to a bound, and in a temporary file beyond it.
package spool

import (
	"encoding/binary"
	"math"
	"os"
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

const (
	memoryBound = 4 << 20
	readAhead   = 64 << 10
	// A row is its size in this many bytes, then each value's kind and contents.
	headerSize = 4
)

// Spool is a list of rows that can be read any number of times. The zero Spool is empty.
type Spool struct {
	// file holds the first spilled bytes, and tail the rest.
	file    *os.File
	spilled int64
	tail    []byte
}

// Of reads a stream to its end and closes it. With an error it also returns the rows that came before.
func Of(rows pgtypes.Rows) (*Spool, error) {
	defer rows.Close()
	s := &Spool{}
	for {
		row, err := rows.Next()
		if row == nil || err != nil {
			return s, err
		}
		if err := s.Add(row...); err != nil {
			return s, err
		}
	}
}

// Add appends a row.
func (s *Spool) Add(row ...pgtypes.Value) error {
	start := len(s.tail)
	s.tail = append(slices.Grow(s.tail, 128), make([]byte, headerSize)...)
	for _, v := range row {
		s.tail = appendValue(s.tail, v)
	}
	binary.LittleEndian.PutUint32(s.tail[start:], uint32(len(s.tail)-start-headerSize))
	if len(s.tail) < memoryBound {
		return nil
	}
	return pgerr.File(s.spill())
}

func (s *Spool) spill() error {
	if s.file == nil {
		file, err := os.CreateTemp("", "yoda-rows-")
		if err != nil {
			return err
		}
		s.file = file
		// Without a name, the file cannot outlive the process.
		if err := os.Remove(file.Name()); err != nil {
			return err
		}
	}
	if _, err := s.file.WriteAt(s.tail, s.spilled); err != nil {
		return err
	}
	s.spilled += int64(len(s.tail))
	s.tail = s.tail[:0]
	return nil
}

// End is the position of the next row to be added. The first row's is zero.
func (s *Spool) End() int64 { return s.spilled + int64(len(s.tail)) }

// Truncate drops the rows from a position on.
func (s *Spool) Truncate(end int64) {
	s.spilled = min(s.spilled, end)
	s.tail = s.tail[:end-s.spilled]
}

// Close empties the spool and frees its file.
func (s *Spool) Close() {
	if s.file != nil {
		s.file.Close()
	}
	*s = Spool{}
}

// Reader streams a spool's rows, also those that are added meanwhile.
type Reader struct {
	spool *Spool
	owns  bool
	// chunk holds the bytes from position on.
	position int64
	chunk    string
	row      []pgtypes.Value
}

// Read starts at the first row.
func (s *Spool) Read() *Reader { return &Reader{spool: s} }

// Consume is Read for the last reader, which closes the spool when it is closed itself.
func (s *Spool) Consume() *Reader { return &Reader{spool: s, owns: true} }

// Position is that of the next row.
func (r *Reader) Position() int64 { return r.position }

// Next implements pgtypes.Rows.
func (r *Reader) Next() ([]pgtypes.Value, error) {
	if r.position >= r.spool.End() {
		return nil, nil
	}
	header, err := r.take(headerSize)
	if err != nil {
		return nil, err
	}
	data, err := r.take(int(binary.LittleEndian.Uint32([]byte(header))))
	if err != nil {
		return nil, err
	}
	if r.row == nil {
		r.row = make([]pgtypes.Value, 0, 8)
	}
	for r.row = r.row[:0]; data != ""; {
		var v pgtypes.Value
		v, data = readValue(data)
		r.row = append(r.row, v)
	}
	return r.row, nil
}

// take returns the next bytes of a row, which lies wholly in the file or wholly in memory.
func (r *Reader) take(size int) (string, error) {
	if s, wanted := r.spool, int64(max(size, readAhead)); len(r.chunk) < size {
		if start := r.position - s.spilled; start >= 0 {
			r.chunk = string(s.tail[start:min(start+wanted, int64(len(s.tail)))])
		} else {
			buffer := make([]byte, min(wanted, -start))
			if _, err := s.file.ReadAt(buffer, r.position); err != nil {
				return "", pgerr.File(err)
			}
			r.chunk = string(buffer)
		}
	}
	taken := r.chunk[:size]
	r.chunk, r.position = r.chunk[size:], r.position+int64(size)
	return taken, nil
}

// Close implements pgtypes.Rows.
func (r *Reader) Close() {
	if r.owns {
		r.spool.Close()
	}
}

func appendValue(dst []byte, v pgtypes.Value) []byte {
	order := binary.LittleEndian
	dst = append(dst, byte(v.Kind()))
	switch v.Kind() {
	case pgtypes.KindInt:
		return order.AppendUint64(dst, uint64(v.Int()))
	case pgtypes.KindFloat:
		return order.AppendUint64(dst, math.Float64bits(v.Float()))
	case pgtypes.KindText:
		return append(order.AppendUint32(dst, uint32(len(v.Text()))), v.Text()...)
	case pgtypes.KindInterval:
		months, days, micros := v.Interval()
		return order.AppendUint64(order.AppendUint32(order.AppendUint32(dst, uint32(months)), uint32(days)), uint64(micros))
	}
	return dst
}

func readValue(data string) (v pgtypes.Value, rest string) {
	kind, data := pgtypes.Kind(data[0]), data[1:]
	short := func(at int) uint32 { return binary.LittleEndian.Uint32([]byte(data[at : at+4])) }
	long := func(at int) uint64 { return binary.LittleEndian.Uint64([]byte(data[at : at+8])) }
	switch kind {
	case pgtypes.KindInt:
		return pgtypes.IntValue(int64(long(0))), data[8:]
	case pgtypes.KindFloat:
		return pgtypes.FloatValue(math.Float64frombits(long(0))), data[8:]
	case pgtypes.KindText:
		end := 4 + int(short(0))
		return pgtypes.TextValue(data[4:end]), data[end:]
	case pgtypes.KindInterval:
		return pgtypes.IntervalValue(int32(short(0)), int32(short(4)), int64(long(8))), data[16:]
	}
	return pgtypes.Null, data
}
