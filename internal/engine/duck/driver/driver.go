// Package driver is what package duck needs of DuckDB: SQL text, and chunks of columns in DuckDB's own layout.
// Package native provides it in this process, and package child in another.
package driver

import (
	"errors"

	capi "github.com/duckdb/duckdb-go-bindings"
)

// Engine opens databases.
type Engine interface {
	// Open takes an empty path for a database in memory.
	Open(path string, settings map[string]string) (Database, error)
}

// Database is safe for concurrent use. It is closed after all that was made from it.
type Database interface {
	Connect() (Session, error)
	Register(Function) error
	// Lost is closed if the process that has the database ends. It is nil where that is this one.
	Lost() <-chan struct{}
	Close()
}

// Session is a connection, for one goroutine at a time. It is closed after its results and loaders.
type Session interface {
	// Exec returns how many rows the last statement changed.
	Exec(sql string) (int64, error)
	Query(Query) (Result, error)
	Load(table string) (Loader, error)
	// Interrupt stops what the session is running now. Any goroutine may call it.
	Interrupt()
	Close()
}

// Query asks for rows.
type Query struct {
	SQL string
	// Columns is how many of the leading ones are wanted, or AllColumns.
	Columns int
	// Whole results are computed in one step. The others stream, and must be one SELECT.
	Whole bool
}

// AllColumns is for Query.Columns.
const AllColumns = -1

// Result is a query's rows.
type Result interface {
	// Next returns a chunk that is valid until the next call, or one of no rows at the end.
	Next() (Chunk, error)
	Close()
}

// Loader adds rows to a table.
type Loader interface {
	Shapes() []Shape
	Add(Chunk) error
	Flush() error
	// Close discards what has not been flushed.
	Close()
}

// Function is a scalar function that takes any number of arguments of any types, NULLs included.
type Function struct {
	Signature
	// Call gives its results to store, in one or several pieces. Several threads call it at once.
	// The text of its error becomes part of the query's.
	Call func(args Chunk, store func(results Chunk) error) error
}

// Signature is all of a function but its code.
type Signature struct {
	Name     string
	Result   Shape
	Volatile bool
	// NoRoom is the text of the error for a value that DuckDB cannot allocate, and for a row of over MostBytes that would have to be copied.
	NoRoom    string
	MostBytes int64
}

// Failure is an error of DuckDB's.
type Failure struct {
	Kind    capi.ErrorType
	Message string
}

func (f *Failure) Error() string { return f.Message }

// ErrLost is the outcome of every call once a database is Lost.
var ErrLost = errors.New("the mirror's process has ended")
