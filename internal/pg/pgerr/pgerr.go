// Package pgerr holds errors and notices in the form that Postgres reports them.
package pgerr

import (
	"context"
	"errors"
	"fmt"
	"syscall"

	"github.com/jeroenrinzema/psql-wire/codes"
)

// Error is a Postgres error or notice. It gets its SQLSTATE where it arises.
type Error struct {
	// Severity is empty for ERROR, else FATAL, WARNING, NOTICE or INFO.
	Severity string
	Code     codes.Code
	Message  string
	Detail   string
	Hint     string
	Where    string
	// Offset is the byte offset in the client's text plus one, or zero for none.
	// The wire layer turns it into a character position.
	Offset int

	Schema     string
	Table      string
	Column     string
	DataType   string
	Constraint string
}

func (e *Error) Error() string { return e.Message }

// SQLState returns the five-character code, as drivers' errors do.
func (e *Error) SQLState() string { return string(e.Code) }

// New returns an error with a formatted message.
func New(code codes.Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// Notice returns a message of severity NOTICE.
func Notice(code codes.Code, format string, args ...any) *Error {
	return &Error{Severity: "NOTICE", Code: code, Message: fmt.Sprintf(format, args...)}
}

// Warning returns a message of severity WARNING.
func Warning(code codes.Code, format string, args ...any) *Error {
	return &Error{Severity: "WARNING", Code: code, Message: fmt.Sprintf(format, args...)}
}

// Unsupported refuses something that cannot be done exactly: "<what> is not supported".
func Unsupported(what string, args ...any) *Error {
	return New(codes.FeatureNotSupported, "%s is not supported", fmt.Sprintf(what, args...))
}

// File gives the failure of a file operation its SQLSTATE. It leaves nil alone.
func File(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		return New(codes.DiskFull, "%v", err).WithHint("Check free disk space.")
	}
	return New(codes.Io, "%v", err)
}

// ErrTooLarge ends a query whose values are too large for memory_limit.
var ErrTooLarge = New(codes.OutOfMemory, "out of memory").
	WithDetail("The query computes larger values than memory_limit has room for.")

// ErrHeapFull ends a query whose rows do not fit in Go's share of memory_limit.
var ErrHeapFull = New(codes.OutOfMemory, "out of memory").
	WithDetail("The query needs to hold more rows at once than memory_limit has room for.").
	WithHint("Aggregate fewer rows, or raise memory_limit.")

// WithDetail returns a copy with the DETAIL field set.
func (e Error) WithDetail(format string, args ...any) *Error {
	e.Detail = fmt.Sprintf(format, args...)
	return &e
}

// WithHint returns a copy with the HINT field set.
func (e Error) WithHint(format string, args ...any) *Error {
	e.Hint = fmt.Sprintf(format, args...)
	return &e
}

// At returns a copy that points at a parser location (-1 for none), unless it has a position already.
func (e Error) At(location int32) *Error {
	if e.Offset == 0 && location >= 0 {
		e.Offset = int(location) + 1
	}
	return &e
}

// Unplaced returns a copy without a position.
func (e Error) Unplaced() *Error {
	e.Offset = 0
	return &e
}

// From finds the Postgres error in err. Anything without a SQLSTATE is internal.
func From(err error) *Error {
	var known *Error
	switch {
	case errors.As(err, &known):
		return known
	case errors.Is(err, context.DeadlineExceeded):
		return New(codes.QueryCanceled, "canceling statement due to statement timeout")
	case errors.Is(err, context.Canceled):
		return New(codes.QueryCanceled, "canceling statement due to user request")
	}
	return New(codes.Internal, "%v", err)
}

// Is reports whether err carries the given SQLSTATE.
func Is(err error, code codes.Code) bool {
	return err != nil && From(err).Code == code
}
