package native

/*
#include <stdint.h>
#include <stdlib.h>
void yodaDuckCall(void *info, void *input, void *output);
*/
import "C"

import (
	"errors"
	"fmt"
	"runtime/cgo"
	"unsafe"

	capi "github.com/duckdb/duckdb-go-bindings"

	"github.com/yoda-proxy/yoda/internal/engine/duck/driver"
)

func (db *database) Register(f driver.Function) error {
	s, err := db.connect()
	if err != nil {
		return err
	}
	defer s.Close()

	// C may not keep a Go pointer, so it gets a handle in its own memory.
	handle := cgo.NewHandle(&f)
	slot := C.malloc(C.sizeof_uintptr_t)
	*(*cgo.Handle)(slot) = handle
	db.mu.Lock()
	defer db.mu.Unlock()
	db.frees = append(db.frees, func() {
		handle.Delete()
		C.free(slot)
	})
	function := describe(f.Signature, slot)
	defer capi.DestroyScalarFunction(&function)
	if capi.RegisterScalarFunction(s.handle, function) == capi.StateError {
		return fmt.Errorf("DuckDB refused the function %s", f.Name)
	}
	return nil
}

func describe(f driver.Signature, slot unsafe.Pointer) capi.ScalarFunction {
	anything, result := capi.CreateLogicalType(capi.TypeAny), logicalType(f.Result)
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
	info := capi.FunctionInfo{Ptr: infoPtr}
	// A panic must not unwind through DuckDB's frames.
	defer func() {
		if cause := recover(); cause != nil {
			capi.ScalarFunctionSetError(info, fmt.Sprint("function failed: ", cause))
		}
	}()
	f := (*cgo.Handle)(capi.ScalarFunctionGetExtraInfo(info)).Value().(*driver.Function)
	args, stored := view(capi.DataChunk{Ptr: input}, driver.AllColumns), 0
	if args.Rows == 0 {
		return
	}
	err := f.Call(args, func(results driver.Chunk) error {
		if stored += results.Rows; stored > args.Rows || !store(capi.Vector{Ptr: output}, stored-results.Rows, results.Rows, &results.Columns[0]) {
			return errors.New(f.NoRoom)
		}
		return nil
	})
	if err != nil {
		capi.ScalarFunctionSetError(info, err.Error())
	}
}
