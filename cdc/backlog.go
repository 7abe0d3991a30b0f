package cdc

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"iter"
	"math"
	"os"
	"time"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/temporal"
)

// entry is a change with its transaction, and the instant and the number that the feed gave that.
type entry struct {
	tx     Transaction
	at     temporal.Instant
	txn    int64
	change temporal.Change
}

// backlog keeps entries in a nameless file. It need not survive a crash, after which the copy starts again.
type backlog struct {
	dir    string
	file   *os.File
	writer *bufio.Writer
	count  int
	record []byte
}

func (b *backlog) add(e entry) (err error) {
	if b.file == nil {
		if err := b.create(); err != nil {
			return err
		}
	}
	c, keyOnly := e.change, pgtypes.BoolValue(e.change.KeyOnly).Int()
	b.record = appendInts(b.record[:0], int64(e.tx.Offset), int64(e.tx.ID), e.tx.Time.UnixMicro(), int64(e.at), e.txn, int64(c.Op[0]), keyOnly)
	b.record = appendInts(appendRow(appendRow(b.record, c.Old), c.New), int64(len(c.Unchanged)))
	for _, position := range c.Unchanged {
		b.record = appendInts(b.record, int64(position))
	}
	b.count++
	_, err = b.writer.Write(b.record)
	return err
}

func (b *backlog) create() (err error) {
	if b.dir != "" {
		if err := os.MkdirAll(b.dir, 0o700); err != nil {
			return err
		}
	}
	if b.file, err = os.CreateTemp(b.dir, "yoda-backlog-"); err != nil {
		return err
	}
	b.writer = bufio.NewWriter(b.file)
	return os.Remove(b.file.Name())
}

func (b *backlog) close() {
	if b.file != nil {
		_ = b.file.Close() // nothing in it is needed any more
		b.file = nil
	}
}

func appendInts(dst []byte, ints ...int64) []byte {
	for _, n := range ints {
		dst = binary.AppendVarint(dst, n)
	}
	return dst
}

func appendRow(dst []byte, row []pgtypes.Value) []byte {
	if row == nil {
		return appendInts(dst, -1)
	}
	dst = appendInts(dst, int64(len(row)))
	for _, v := range row {
		months, days, word := v.Interval()
		switch dst = appendInts(dst, int64(v.Kind())); v.Kind() {
		case pgtypes.KindNull:
		case pgtypes.KindInt, pgtypes.KindFloat:
			dst = appendInts(dst, word)
		case pgtypes.KindInterval:
			dst = appendInts(dst, int64(months), int64(days), word)
		case pgtypes.KindText:
			dst = append(appendInts(dst, int64(len(v.Text()))), v.Text()...)
		}
	}
	return dst
}

func (b *backlog) entries() iter.Seq2[entry, error] {
	return func(yield func(entry, error) bool) {
		if b.file == nil {
			return
		}
		d := decoder{reader: bufio.NewReader(io.NewSectionReader(b.file, 0, math.MaxInt64)), err: b.writer.Flush()}
		for range b.count {
			if e := d.entry(); !yield(e, d.err) {
				return
			}
		}
	}
}

// decoder reads zeros after its first error.
type decoder struct {
	reader *bufio.Reader
	err    error
}

func (d *decoder) int() (n int64) {
	if d.err == nil {
		n, d.err = binary.ReadVarint(d.reader)
	}
	return n
}

func (d *decoder) entry() entry {
	e := entry{tx: Transaction{Offset: uint64(d.int()), ID: uint64(d.int()), Time: time.UnixMicro(d.int())}, at: temporal.Instant(d.int()), txn: d.int()}
	e.change = temporal.Change{Op: temporal.Op(rune(d.int())), KeyOnly: d.int() != 0, Old: d.row(), New: d.row()}
	for range d.int() {
		e.change.Unchanged = append(e.change.Unchanged, int(d.int()))
	}
	return e
}

func (d *decoder) row() []pgtypes.Value {
	width := d.int()
	if width < 0 {
		return nil
	}
	row := make([]pgtypes.Value, width)
	for i := range row {
		switch pgtypes.Kind(d.int()) {
		case pgtypes.KindNull:
		case pgtypes.KindInt:
			row[i] = pgtypes.IntValue(d.int())
		case pgtypes.KindFloat:
			row[i] = pgtypes.FloatValue(math.Float64frombits(uint64(d.int())))
		case pgtypes.KindInterval:
			row[i] = pgtypes.IntervalValue(int32(d.int()), int32(d.int()), d.int())
		case pgtypes.KindText:
			text := make([]byte, d.int())
			_, err := io.ReadFull(d.reader, text)
			row[i], d.err = pgtypes.TextValue(string(text)), errors.Join(d.err, err)
		}
	}
	return row
}
