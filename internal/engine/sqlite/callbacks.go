package sqlite

// #include "bridge.h"
import "C"

import (
	"cmp"
	"context"
	"runtime/cgo"
	"runtime/debug"
	"unsafe"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
)

// maxIdleReply is the largest reply buffer that is kept for a much smaller result.
const maxIdleReply = 1 << 20

func callbackOf(handle C.uintptr_t) *callback { return cgo.Handle(handle).Value().(*callback) }

// guard runs a callback's body and keeps its error, or its panic, which must not unwind through SQLite.
func (c *Conn) guard(body func() error) (ok C.int) {
	depth := len(c.args)
	defer func() {
		clear(c.args[depth:])
		c.args = c.args[:depth]
		if cause := recover(); cause != nil {
			c.fail(pgerr.New(codes.Internal, "internal error: %v", cause).WithDetail("%s", debug.Stack()))
		}
	}()
	if err := body(); err != nil {
		c.fail(err)
		return 0
	}
	return 1
}

func (c *Conn) fail(err error) {
	if c.failure == nil {
		c.failure = err
	}
}

// pushArgs copies a callback's arguments, for guard to drop.
func (c *Conn) pushArgs(args *C.yoda_arg, count C.int) []Value {
	depth := len(c.args)
	for _, arg := range unsafe.Slice(args, count) {
		value := Value{kind: Kind(arg.cell.kind), word: int64(arg.cell.word)}
		if arg.cell.size > 0 {
			value.text = C.GoStringN(arg.bytes, arg.cell.size)
		}
		c.args = append(c.args, value)
	}
	return c.args[depth:len(c.args):len(c.args)]
}

// fillReply lays out a row of that many columns in C memory.
func fillReply(reply *C.yoda_reply, columns int, row []Value) {
	row = row[:min(len(row), columns)]
	offset := columns * C.sizeof_yoda_cell
	size := offset
	for _, value := range row {
		size += len(value.text)
	}
	if capacity := int(reply.capacity); size > capacity || capacity > max(maxIdleReply, 4*size) {
		C.free(unsafe.Pointer(reply.data))
		reply.capacity = C.size_t(2 * size)
		reply.data = (*C.char)(C.malloc(reply.capacity))
	}
	cells := unsafe.Slice((*C.yoda_cell)(unsafe.Pointer(reply.data)), columns)
	bytes := unsafe.Slice((*byte)(unsafe.Pointer(reply.data)), size)
	clear(cells[len(row):])
	for i, value := range row {
		cells[i] = C.yoda_cell{kind: C.int(value.kind), word: C.int64_t(value.word)}
		if value.kind >= KindText {
			cells[i].word, cells[i].size = C.int64_t(offset), C.int(len(value.text))
			offset += copy(bytes[offset:], value.text)
		}
	}
}

// answer runs a callback that yields a value. It returns nil if that fails.
func (c *Conn) answer(body func() (Value, error)) *C.yoda_reply {
	var result Value
	if c.guard(func() (err error) { result, err = body(); return err }) == 0 {
		return nil
	}
	fillReply(c.reply, 1, []Value{result})
	return c.reply
}

//export yodaRelease
func yodaRelease(handle C.uintptr_t) { cgo.Handle(handle).Delete() }

//export yodaProgress
func yodaProgress(handle C.uintptr_t) (stop C.int) {
	c := cgo.Handle(handle).Value().(*Conn)
	if c.ctx == nil || c.ctx.Err() == nil {
		return 0
	}
	c.fail(context.Cause(c.ctx))
	return 1
}

//export yodaScalar
func yodaScalar(handle C.uintptr_t, args *C.yoda_arg, count C.int) *C.yoda_reply {
	cb := callbackOf(handle)
	return cb.conn.answer(func() (Value, error) { return cb.scalar(cb.conn.pushArgs(args, count)) })
}

// group returns the state whose handle SQLite keeps in slot, and starts one if there is none.
func (cb *callback) group(slot *C.uintptr_t) Aggregate {
	if *slot == 0 {
		*slot = C.uintptr_t(cgo.NewHandle(cb.newGroup()))
	}
	return cgo.Handle(*slot).Value().(Aggregate)
}

//export yodaAccumulate
func yodaAccumulate(handle C.uintptr_t, slot *C.uintptr_t, args *C.yoda_arg, count, remove C.int) C.int {
	cb := callbackOf(handle)
	return cb.conn.guard(func() error {
		group, values := cb.group(slot), cb.conn.pushArgs(args, count)
		if remove == 0 {
			return group.Step(values)
		}
		if sliding, can := group.(SlidingAggregate); can {
			return sliding.Inverse(values)
		}
		return pgerr.Unsupported("this aggregate in a window frame whose start moves")
	})
}

//export yodaConclude
func yodaConclude(handle C.uintptr_t, slot *C.uintptr_t, final C.int) *C.yoda_reply {
	cb := callbackOf(handle)
	reply := cb.conn.answer(func() (Value, error) { return cb.group(slot).Value() })
	if final != 0 && *slot != 0 {
		cgo.Handle(*slot).Delete()
		*slot = 0
	}
	return reply
}

//export yodaCollate
func yodaCollate(handle C.uintptr_t, a *C.char, aSize C.int, b *C.char, bSize C.int) (order C.int) {
	cb := callbackOf(handle)
	cb.conn.guard(func() error {
		difference, err := cb.compare(borrow(a, aSize), borrow(b, bSize))
		order = C.int(cmp.Compare(difference, 0))
		return err
	})
	return order
}

func borrow(chars *C.char, size C.int) string {
	return unsafe.String((*byte)(unsafe.Pointer(chars)), size)
}

//export yodaOpenRows
func yodaOpenRows(handle C.uintptr_t, slot *C.uintptr_t, args *C.yoda_arg, count C.int, row *C.yoda_reply) C.int {
	cb := callbackOf(handle)
	return cb.conn.guard(func() error {
		closeRows(slot)
		rows, err := cb.table.Open(cb.conn.pushArgs(args, count))
		if err != nil {
			return err
		}
		*slot = C.uintptr_t(cgo.NewHandle(rows))
		return cb.advance(slot, row)
	})
}

//export yodaNextRow
func yodaNextRow(handle C.uintptr_t, slot *C.uintptr_t, row *C.yoda_reply) C.int {
	cb := callbackOf(handle)
	return cb.conn.guard(func() error { return cb.advance(slot, row) })
}

//export yodaCloseRows
func yodaCloseRows(handle C.uintptr_t, slot *C.uintptr_t) {
	callbackOf(handle).conn.guard(func() error {
		closeRows(slot)
		return nil
	})
}

func (cb *callback) advance(slot *C.uintptr_t, reply *C.yoda_reply) error {
	row, err := cgo.Handle(*slot).Value().(Rows).Next()
	if row == nil || err != nil {
		closeRows(slot)
		return err
	}
	fillReply(reply, cb.table.Columns, row)
	return nil
}

func closeRows(slot *C.uintptr_t) {
	if handle := cgo.Handle(*slot); handle != 0 {
		*slot = 0
		defer handle.Delete()
		handle.Value().(Rows).Close()
	}
}
