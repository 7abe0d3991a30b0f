package duck

/*
#include <stdint.h>
#include <stdlib.h>
void yodaDuckCall(void *info, void *input, void *output);
*/
import "C"

import (
	"fmt"
	"runtime/cgo"
	"unsafe"

	capi "github.com/duckdb/duckdb-go-bindings"
)

// Func is a scalar function written in Go. It takes any number of arguments of any types, NULLs included.
type Func struct {
	Name   string
	Result Rep
	// Volatile functions are never folded or merged, and run for every row.
	Volatile bool
	// Call sets each of the rows of out. Several threads call it at once. Its error reaches the query's caller intact.
	Call func(rows int, args []Vector, out *Vector) error
}

// Register makes a function known to every connection, unless one of that name is registered already.
// A transaction that began earlier does not see it.
func (db *DB) Register(f Func) error {
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.functions[f.Name] != nil {
		return nil
	}
	conn, err := db.Connect()
	if err != nil {
		return err
	}
	defer conn.Close()

	// C may not keep a Go pointer, so it gets a handle in its own memory.
	handle := cgo.NewHandle(&f)
	slot := C.malloc(C.sizeof_uintptr_t)
	*(*cgo.Handle)(slot) = handle
	free := func() {
		handle.Delete()
		C.free(slot)
	}
	function := describe(f, slot)
	defer capi.DestroyScalarFunction(&function)
	if capi.RegisterScalarFunction(conn.handle, function) == capi.StateError {
		free()
		return fmt.Errorf("DuckDB refused the function %s", f.Name)
	}
	db.functions[f.Name] = free
	return nil
}

func describe(f Func, slot unsafe.Pointer) capi.ScalarFunction {
	anything, result := capi.CreateLogicalType(capi.TypeAny), f.Result.logicalType()
	defer capi.DestroyLogicalType(&anything)
	defer capi.DestroyLogicalType(&result)
	function := capi.CreateScalarFunction()
	capi.ScalarFunctionSetName(function, f.Name)
	capi.ScalarFunctionSetVarargs(function, anything)
	capi.ScalarFunctionSetReturnType(function, result)
	capi.ScalarFunctionSetSpecialHandling(function)
	if f.Volatile {
		capi.ScalarFunctionSetVolatile(function)
	}
	capi.ScalarFunctionSetExtraInfo(function, slot, nil)
	capi.ScalarFunctionSetFunction(function, C.yodaDuckCall)
	return function
}

//export yodaDuckCall
func yodaDuckCall(infoPtr, input, output unsafe.Pointer) {
	info, chunk := capi.FunctionInfo{Ptr: infoPtr}, capi.DataChunk{Ptr: input}
	// A panic must not unwind through DuckDB's frames.
	defer func() {
		if cause := recover(); cause != nil {
			capi.ScalarFunctionSetError(info, packError(fmt.Errorf("function failed: %v", cause)))
		}
	}()
	f := (*cgo.Handle)(capi.ScalarFunctionGetExtraInfo(info)).Value().(*Func)
	out := newVector(capi.Vector{Ptr: output})
	if err := f.Call(int(capi.DataChunkGetSize(chunk)), vectorsOf(chunk), &out); err != nil {
		capi.ScalarFunctionSetError(info, packError(err))
	}
}
