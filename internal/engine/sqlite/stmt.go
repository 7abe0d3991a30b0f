package sqlite

// #include "bridge.h"
import "C"

import (
	"context"
	"unsafe"
)

// Batches start small, so that a lookup needs little memory, and grow while rows keep coming.
const (
	firstBatchRows  = 4
	maxBatchCells   = 2048
	firstBatchBytes = 512
	maxBatchBytes   = 32 << 10
)

// Stmt is a compiled statement. Parameters beyond the given arguments are NULL, and spare arguments are ignored.
type Stmt struct {
	conn    *Conn
	handle  *C.sqlite3_stmt
	columns int

	ctx      context.Context
	args     []C.yoda_cell
	argBytes []byte

	batch C.yoda_batch
	// more is set while SQLite may have rows beyond the batch. err follows the batch's rows.
	more  bool
	err   error
	cells []C.yoda_cell
	bytes []byte
	// text holds the batch's strings in one allocation.
	text string
	next int
	row  []Value
}

// Columns names the result's columns.
func (s *Stmt) Columns() []string {
	names := make([]string, s.columns)
	for i := range names {
		names[i] = C.GoString(C.sqlite3_column_name(s.handle, C.int(i)))
	}
	return names
}

// Start abandons any earlier run and binds args. The statement runs as Next asks for rows, a batch ahead of it.
func (s *Stmt) Start(ctx context.Context, args ...Value) {
	s.Reset()
	for _, arg := range args {
		cell := C.yoda_cell{kind: C.int(arg.kind), word: C.int64_t(arg.word)}
		if arg.kind >= KindText {
			cell.word, cell.size = C.int64_t(len(s.argBytes)), C.int(len(arg.text))
			s.argBytes = append(s.argBytes, arg.text...)
		}
		s.args = append(s.args, cell)
	}
	s.ctx, s.more = ctx, true
	s.batch = C.yoda_batch{args: C.int(len(args)), columns: C.int(s.columns), max_rows: firstBatchRows}
}

// Next returns the next row, or nil at the end. The slice is valid until the next call; its values stay valid.
func (s *Stmt) Next() ([]Value, error) {
	for s.next == int(s.batch.rows) {
		if !s.more {
			err := s.err
			s.Reset()
			return nil, err
		}
		s.fetch()
	}
	s.row = s.row[:0]
	for _, cell := range s.cells[s.next*s.columns:][:s.columns] {
		if kind := Kind(cell.kind); kind >= KindText {
			s.row = append(s.row, Value{kind: kind, text: s.text[cell.word:][:cell.size]})
		} else {
			s.row = append(s.row, Value{kind: kind, word: int64(cell.word)})
		}
	}
	s.next++
	return s.row, nil
}

func (s *Stmt) fetch() {
	if s.handle == nil {
		s.more, s.err = false, &Error{Code: Generic, Message: "statement is closed"}
		return
	}
	s.growBuffers()
	c := s.conn
	outerCtx, outerFailure := c.ctx, c.failure
	c.ctx, c.failure = s.ctx, nil
	rc := C.yoda_fetch(s.handle, &s.batch, unsafe.SliceData(s.args), charsOf(s.argBytes), unsafe.SliceData(s.cells), charsOf(s.bytes))
	s.batch.args, s.next, s.text = -1, 0, string(s.bytes[:s.batch.used])
	s.more, s.err = rc == C.SQLITE_ROW, c.failure
	switch {
	case s.err == nil:
		s.err = c.check(rc)
	case rc == C.SQLITE_ROW || rc == C.SQLITE_DONE:
		// A collation cannot stop the statement, so its rows came in the wrong order.
		C.sqlite3_reset(s.handle)
		s.more, s.batch.rows = false, 0
	}
	c.ctx, c.failure = outerCtx, outerFailure
}

func (s *Stmt) growBuffers() {
	if s.batch.args < 0 && int(s.batch.max_rows)*s.columns*4 <= maxBatchCells {
		s.batch.max_rows *= 4
	}
	if cells := int(s.batch.max_rows) * s.columns; cells > len(s.cells) {
		s.cells = make([]C.yoda_cell, cells)
	}
	if s.columns > 0 && (s.bytes == nil || s.batch.wanted > 0) {
		if size := max(firstBatchBytes, min(4*len(s.bytes), maxBatchBytes), int(s.batch.wanted)); size > len(s.bytes) {
			s.bytes = make([]byte, size)
		}
	}
	s.batch.space = C.int64_t(len(s.bytes))
}

func charsOf(bytes []byte) *C.char { return (*C.char)(unsafe.Pointer(unsafe.SliceData(bytes))) }

// Exec runs the statement to its end, and discards any rows.
func (s *Stmt) Exec(ctx context.Context, args ...Value) error {
	s.Start(ctx, args...)
	for {
		if row, err := s.Next(); row == nil {
			return err
		}
	}
}

// First returns the first row, or nil if there is none, and stops. The slice is valid until the next run.
func (s *Stmt) First(ctx context.Context, args ...Value) ([]Value, error) {
	s.Start(ctx, args...)
	s.batch.max_rows, s.batch.last = 1, 1
	row, err := s.Next()
	if row != nil && s.err != nil {
		row, err = nil, s.err
	}
	s.Reset()
	return row, err
}

// Pause is First, but leaves the statement running. Until Reset, the connection keeps the snapshot that it read.
func (s *Stmt) Pause(ctx context.Context, args ...Value) ([]Value, error) {
	s.Start(ctx, args...)
	s.batch.max_rows = 1
	return s.Next()
}

// Changes is the number of rows that the finished INSERT, UPDATE or DELETE changed, without those of triggers.
func (s *Stmt) Changes() int64 { return int64(s.batch.changes) }

// InsertedRowID is the rowid of the last row that the finished INSERT added.
func (s *Stmt) InsertedRowID() int64 { return int64(s.batch.rowid) }

// Running reports whether the statement has been started, and neither read to its end nor reset.
func (s *Stmt) Running() bool { return s.ctx != nil }

// Reset abandons the current run, which frees its read lock.
func (s *Stmt) Reset() {
	if s.more && s.batch.args < 0 {
		// Unfinished aggregates are concluded now, and their failures matter to nobody.
		failure := s.conn.failure
		C.sqlite3_reset(s.handle)
		s.conn.failure = failure
	}
	s.ctx, s.more, s.err, s.text, s.next, s.batch.rows = nil, false, nil, "", 0, 0
	s.args, s.argBytes = s.args[:0], s.argBytes[:0]
	if cap(s.argBytes) > maxBatchBytes {
		s.argBytes = nil
	}
	if len(s.bytes) > maxBatchBytes {
		s.bytes = nil
	}
}

// Close frees the statement. It may be called more than once, and on nil.
func (s *Stmt) Close() {
	if s == nil || s.handle == nil {
		return
	}
	s.Reset()
	C.sqlite3_finalize(s.handle)
	s.handle = nil
	delete(s.conn.stmts, s)
}
