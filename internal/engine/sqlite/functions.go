package sqlite

// #include "bridge.h"
import "C"

import (
	"fmt"
	"runtime/cgo"
	"strings"
	"unsafe"
)

// AnyArgs is the argument count of a variadic function.
const AnyArgs = -1

// MaxTableArgs is the most arguments that a table-valued function can take.
const MaxTableArgs = 16

// Func is a scalar function. As with every callback, args is valid only during the call though its values stay
// valid, an error ends the statement and is returned unchanged, and a panic becomes an internal error.
// A callback may run other statements on its connection.
type Func func(args []Value) (Value, error)

// Aggregate is the state of one group or window partition.
type Aggregate interface {
	Step(args []Value) error
	// Value is called once for a group, and after each move of a window's frame.
	Value() (Value, error)
}

// SlidingAggregate is an Aggregate that works in frames whose start moves.
type SlidingAggregate interface {
	Aggregate
	// Inverse removes the oldest row.
	Inverse(args []Value) error
}

// Rows is what a table-valued function returns.
type Rows interface {
	// Next returns the next row, or nil at the end. Missing columns are NULL.
	Next() ([]Value, error)
	// Close is called exactly once.
	Close()
}

// TableFunc is a function for FROM clauses: name(arg, ...). Its arguments may read the tables to its left.
// Its columns are c0, c1 and so on, without affinity, and its rowid counts from one.
type TableFunc struct {
	Columns int
	// Open gets the arguments that the query gave, up to MaxTableArgs.
	Open func(args []Value) (Rows, error)
}

// callback is what SQLite holds a handle to.
type callback struct {
	conn     *Conn
	scalar   Func
	newGroup func() Aggregate
	compare  func(a, b string) (int, error)
	table    TableFunc
}

func (c *Conn) register(name string, cb *callback, create func(name *C.char, handle C.uintptr_t) C.int) error {
	cName := C.CString(name)
	defer C.free(unsafe.Pointer(cName))
	cb.conn = c
	return c.check(create(cName, C.uintptr_t(cgo.NewHandle(cb))))
}

// CreateFunction adds a scalar function. Only a deterministic one can be indexed or lifted out of a loop.
// New names can be added while statements run, but existing ones cannot be replaced then.
func (c *Conn) CreateFunction(name string, args int, deterministic bool, f Func) error {
	var flags C.int
	if deterministic {
		flags = C.SQLITE_DETERMINISTIC
	}
	return c.register(name, &callback{scalar: f}, func(name *C.char, handle C.uintptr_t) C.int {
		return C.yoda_create_function(c.db, name, C.int(args), flags, handle)
	})
}

// CreateAggregate adds an aggregate, which can also be called with OVER.
func (c *Conn) CreateAggregate(name string, args int, newGroup func() Aggregate) error {
	return c.register(name, &callback{newGroup: newGroup}, func(name *C.char, handle C.uintptr_t) C.int {
		return C.yoda_create_aggregate(c.db, name, C.int(args), handle)
	})
}

// CreateCollation adds a text order. The strings that compare gets are valid only during the call.
func (c *Conn) CreateCollation(name string, compare func(a, b string) (int, error)) error {
	return c.register(name, &callback{compare: compare}, func(name *C.char, handle C.uintptr_t) C.int {
		return C.yoda_create_collation(c.db, name, handle)
	})
}

// CreateTableFunc adds a table-valued function.
func (c *Conn) CreateTableFunc(name string, f TableFunc) error {
	f.Columns = max(f.Columns, 1)
	var columns []string
	for i := range f.Columns {
		columns = append(columns, fmt.Sprintf("c%d", i))
	}
	for i := range MaxTableArgs {
		columns = append(columns, fmt.Sprintf("arg%d HIDDEN", i))
	}
	schema := C.CString("CREATE TABLE t(" + strings.Join(columns, ",") + ")")
	defer C.free(unsafe.Pointer(schema))
	return c.register(name, &callback{table: f}, func(name *C.char, handle C.uintptr_t) C.int {
		return C.yoda_create_table(c.db, name, schema, C.int(f.Columns), handle)
	})
}
