package sqlite

import (
	"errors"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
)

// Code is a result code. Its low byte is the primary code.
type Code int

// Primary result codes.
const (
	Generic    Code = 1
	Permission Code = 3
	Busy       Code = 5
	Locked     Code = 6
	NoMemory   Code = 7
	ReadOnly   Code = 8
	Interrupt  Code = 9
	IO         Code = 10
	Corrupt    Code = 11
	Full       Code = 13
	CannotOpen Code = 14
	TooBig     Code = 18
	Constraint Code = 19
	Mismatch   Code = 20
	NotADB     Code = 26
)

// Extended result codes.
const (
	BusySnapshot         = Busy | 2<<8
	ConstraintCheck      = Constraint | 1<<8
	ConstraintForeignKey = Constraint | 3<<8
	ConstraintNotNull    = Constraint | 5<<8
	ConstraintPrimaryKey = Constraint | 6<<8
	ConstraintTrigger    = Constraint | 7<<8
	ConstraintUnique     = Constraint | 8<<8
	ConstraintRowID      = Constraint | 10<<8
	ConstraintDataType   = Constraint | 12<<8
)

var states = map[Code]codes.Code{
	Permission: "42501", Busy: "55P03", Locked: "55006", NoMemory: "53200", ReadOnly: "25006", Interrupt: "57014",
	IO: "58030", Corrupt: "XX001", Full: "53100", CannotOpen: "58P01", TooBig: "54000", Constraint: "23000",
	Mismatch: "42804", NotADB: "XX001",
	BusySnapshot: "40001", ConstraintCheck: "23514", ConstraintForeignKey: "23503", ConstraintNotNull: "23502",
	ConstraintPrimaryKey: "23505", ConstraintTrigger: "P0001", ConstraintUnique: "23505", ConstraintRowID: "23505",
	ConstraintDataType: "42804",
}

// SQLite reports its limits under the generic code, so only the text tells them apart.
var limitMessages = []string{
	"too many ", "Expression tree is too large", "parser stack overflow", "Recursion limit", "at most ",
	"variable number must be", "LIKE or GLOB pattern too complex",
}

// Error is an error that SQLite raised. It wraps the nearest *pgerr.Error.
type Error struct {
	Code    Code
	Message string
}

func (e *Error) Error() string { return e.Message }

// Unwrap gives the error its SQLSTATE.
func (e *Error) Unwrap() error {
	for _, code := range []Code{e.Code, e.Code & 0xff} {
		if state, known := states[code]; known {
			return pgerr.New(state, "%s", e.Message)
		}
	}
	if e.Message == "integer overflow" {
		return pgerr.New(codes.NumericValueOutOfRange, "bigint out of range")
	}
	for _, prefix := range limitMessages {
		if strings.HasPrefix(e.Message, prefix) {
			return pgerr.New(codes.ProgramLimitExceeded, "statement is too large for SQLite: %s", e.Message)
		}
	}
	return pgerr.New(codes.Internal, "SQLite: %s", e.Message)
}

// Is reports whether SQLite raised err with that extended code, or any code of that primary one.
func Is(err error, code Code) bool {
	raised, is := errors.AsType[*Error](err)
	return is && (raised.Code == code || raised.Code&0xff == code)
}
