// Package sqlite is a thin binding to the SQLite that mattn/go-sqlite3 compiles. Unlike that driver it has window
// aggregates and table-valued functions, leaves values as they are stored, and fetches rows in batches.
package sqlite

// #include "bridge.h"
import "C"

import (
	"context"
	"runtime/cgo"
	"slices"
	"time"
	"unsafe"

	_ "github.com/mattn/go-sqlite3" // links the library
)

// Mode says how a file is opened.
type Mode int

// The ways to open a file.
const (
	OpenReadOnly  Mode = C.SQLITE_OPEN_READONLY
	OpenReadWrite Mode = C.SQLITE_OPEN_READWRITE
	OpenCreate    Mode = C.SQLITE_OPEN_READWRITE | C.SQLITE_OPEN_CREATE
)

const (
	defaultBusyTimeout = 10 * time.Second
	maxCached          = 512
)

// StopCountingMemory spares every allocation a process-wide lock. It also turns off SQLite's memory statistics and heap
// limits for the whole process, so it is for a main function to call, before any connection is opened.
func StopCountingMemory() { C.yoda_stop_counting_memory() }

// Conn is a connection. One goroutine at a time may use it and its statements.
//
// A statement stops with its context's cause once that is done. If it was writing, SQLite then rolls back the
// whole transaction, as it may after a full disk: see InTransaction.
type Conn struct {
	db     *C.sqlite3
	handle cgo.Handle
	stmts  map[*Stmt]struct{}
	cached map[string]*Stmt

	// ctx belongs to the innermost running statement, and failure is what one of its callbacks returned.
	ctx     context.Context
	failure error
	// reply carries a function's result to SQLite.
	reply *C.yoda_reply
	// args is a stack of the running callbacks' arguments.
	args []Value
	// logFrames is C memory that SQLite updates, once WatchLog has been called.
	logFrames *C.int
}

// Open opens a file, or ":memory:". Text in double quotes is always a name.
func Open(path string, mode Mode) (*Conn, error) {
	cPath := C.CString(path)
	defer C.free(unsafe.Pointer(cPath))
	var db *C.sqlite3
	rc := C.sqlite3_open_v2(cPath, &db, C.int(mode)|C.SQLITE_OPEN_NOMUTEX|C.SQLITE_OPEN_EXRESCODE, nil)
	c := &Conn{db: db, stmts: map[*Stmt]struct{}{}, cached: map[string]*Stmt{}}
	if rc != C.SQLITE_OK {
		defer C.sqlite3_close_v2(db)
		return nil, &Error{Code: Code(rc), Message: c.message() + ": " + path}
	}
	c.handle = cgo.NewHandle(c)
	c.reply = (*C.yoda_reply)(C.malloc(C.sizeof_yoda_reply))
	*c.reply = C.yoda_reply{}
	C.yoda_setup(db, C.uintptr_t(c.handle))
	c.SetBusyTimeout(defaultBusyTimeout)
	return c, nil
}

// Close closes the connection and its statements, and rolls back an open transaction.
func (c *Conn) Close() error {
	if c.db == nil {
		return nil
	}
	for stmt := range c.stmts {
		stmt.Close()
	}
	if err := c.check(C.sqlite3_close_v2(c.db)); err != nil {
		return err
	}
	c.db = nil
	c.handle.Delete()
	C.free(unsafe.Pointer(c.reply.data))
	C.free(unsafe.Pointer(c.reply))
	C.free(unsafe.Pointer(c.logFrames))
	return nil
}

// SetBusyTimeout sets how long a statement waits for another connection's lock before it fails with Busy.
func (c *Conn) SetBusyTimeout(d time.Duration) { C.sqlite3_busy_timeout(c.db, C.int(d.Milliseconds())) }

// InTransaction reports whether a transaction is open.
func (c *Conn) InTransaction() bool { return C.sqlite3_get_autocommit(c.db) == 0 }

// EnableTriggers turns all triggers on or off. After a change, every statement is compiled again when it next runs.
func (c *Conn) EnableTriggers(on bool) {
	var flag C.int
	if on {
		flag = 1
	}
	C.yoda_enable_triggers(c.db, flag)
}

// WatchLog turns automatic checkpoints off, and LogFrames on. Call it at most once.
func (c *Conn) WatchLog() {
	c.logFrames = (*C.int)(C.malloc(C.sizeof_int))
	*c.logFrames = 0
	C.yoda_watch_log(c.db, c.logFrames)
}

// LogFrames is how many pages the write-ahead log held after the connection's latest commit.
func (c *Conn) LogFrames() int { return int(*c.logFrames) }

// TotalChanges counts the rows that the connection has written, also in triggers and in work that was undone.
func (c *Conn) TotalChanges() int64 { return int64(C.sqlite3_total_changes64(c.db)) }

func (c *Conn) message() string { return C.GoString(C.sqlite3_errmsg(c.db)) }

func (c *Conn) check(rc C.int) error {
	if rc == C.SQLITE_OK || rc == C.SQLITE_ROW || rc == C.SQLITE_DONE {
		return nil
	}
	return &Error{Code: Code(rc), Message: c.message()}
}

// Prepare compiles one statement.
func (c *Conn) Prepare(sql string) (*Stmt, error) {
	stmt, rest, err := c.prepareFirst(sql)
	switch {
	case err != nil:
		return nil, err
	case stmt == nil:
		return nil, &Error{Code: Generic, Message: "empty statement"}
	case rest != "":
		if next, _, err := c.prepareFirst(rest); next != nil || err != nil {
			next.Close()
			stmt.Close()
			return nil, &Error{Code: Generic, Message: "more than one statement"}
		}
	}
	return stmt, nil
}

// prepareFirst compiles the first statement of sql, which is nil if there is none.
func (c *Conn) prepareFirst(sql string) (stmt *Stmt, rest string, err error) {
	cSQL := C.CString(sql)
	defer C.free(unsafe.Pointer(cSQL))
	var handle *C.sqlite3_stmt
	var tail *C.char
	rc := C.sqlite3_prepare_v3(c.db, cSQL, -1, C.SQLITE_PREPARE_PERSISTENT, &handle, &tail)
	if err := c.check(rc); err != nil || handle == nil {
		return nil, "", err
	}
	stmt = &Stmt{conn: c, handle: handle, columns: int(C.sqlite3_column_count(handle))}
	c.stmts[stmt] = struct{}{}
	return stmt, sql[uintptr(unsafe.Pointer(tail))-uintptr(unsafe.Pointer(cSQL)):], nil
}

// Cached returns the connection's own statement for sql. Use it at once, and do not keep or close it.
func (c *Conn) Cached(sql string) (*Stmt, error) {
	if stmt := c.cached[sql]; stmt != nil {
		return stmt, nil
	}
	for text, victim := range c.cached {
		if len(c.cached) < maxCached {
			break
		}
		if !victim.Running() {
			victim.Close()
			delete(c.cached, text)
		}
	}
	stmt, err := c.Prepare(sql)
	if err == nil {
		c.cached[sql] = stmt
	}
	return stmt, err
}

// Exec runs each statement of a script with the same arguments, and discards any rows.
func (c *Conn) Exec(ctx context.Context, script string, args ...Value) error {
	for script != "" {
		stmt, rest, err := c.prepareFirst(script)
		if stmt == nil {
			return err
		}
		err = stmt.Exec(ctx, args...)
		stmt.Close()
		if err != nil {
			return err
		}
		script = rest
	}
	return nil
}

// Run is Exec for a single statement that is worth keeping compiled.
func (c *Conn) Run(ctx context.Context, sql string, args ...Value) error {
	stmt, err := c.Cached(sql)
	if err != nil {
		return err
	}
	return stmt.Exec(ctx, args...)
}

// First runs a statement that is worth keeping compiled, and returns its first row as Stmt.First does.
func (c *Conn) First(ctx context.Context, sql string, args ...Value) ([]Value, error) {
	stmt, err := c.Cached(sql)
	if err != nil {
		return nil, err
	}
	return stmt.First(ctx, args...)
}

// Query runs one statement and returns all of its rows.
func (c *Conn) Query(ctx context.Context, sql string, args ...Value) ([][]Value, error) {
	stmt, err := c.Prepare(sql)
	if err != nil {
		return nil, err
	}
	defer stmt.Close()
	stmt.Start(ctx, args...)
	var rows [][]Value
	for {
		row, err := stmt.Next()
		if row == nil {
			return rows, err
		}
		rows = append(rows, slices.Clone(row))
	}
}
