package poll

import (
	"context"
	"errors"
	"time"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/temporal"
)

// database is one connection to a source, which it only reads.
type database interface {
	dialect
	// look reads the source's present moment.
	look(ctx context.Context) (moment, error)
	// describe finds a table, or returns nil. While its definition stays the same, so may the pointer.
	describe(ctx context.Context, name string, known knowledge) (*description, error)
	// fetch returns all the rows of a query.
	fetch(ctx context.Context, sql string, types []pgtypes.Type) ([][]pgtypes.Value, error)
	// inSnapshot has the fetches of work see one state, if that keeps no writer waiting.
	inSnapshot(ctx context.Context, work func() error) error
	// blame says whose fault an error is.
	blame(err error) fault
	close()
}

// dialect spells what SQLite and Postgres spell differently.
type dialect interface {
	// name spells a column, and sortKey something that orders its values and can be compared with its literals.
	name(column *catalog.Column) string
	sortKey(column *catalog.Column) string
	// quote is an expression for a value's literal, and hash one for an integer that can be summed.
	quote(expression string) string
	hash(text string) string
	// isCursor reports whether a column's type can hold times.
	isCursor(column *catalog.Column) bool
	// after filters a cursor column, all of whose values are in the span.
	after(column *catalog.Column, u unit, values span, after temporal.Instant) filter
}

// moment is what a cycle learns of the source before it reads any table.
type moment struct {
	// Time is by the source's clock.
	Time time.Time
	// Version changes whenever a transaction commits.
	Version string
	// Open names the transactions that may yet commit.
	Open []string
	// Unseen is a condition that every row of a versioned table meets if this moment could not see it.
	Unseen string
}

// description is a table with all of its columns, as the source has it.
type description struct {
	*catalog.Relation
	sql, owner string
	// storage changes when the rows may have been exchanged for others without a write to any of them.
	storage string
	// computed is set for a view or foreign table, whose rows can change although nothing commits.
	computed bool
	// versioned is set if each row tells which transaction wrote it.
	versioned bool
	zones     zones
}

// knowledge is what earlier runs found out about a table.
type knowledge struct {
	// former is the table as the mirror has it, or nil.
	former *catalog.Relation
	// mistyped is set if a value did not fit its column's type.
	mistyped bool
}

type fault int

const (
	// sourceFault ends the run, tableFault stops one table, and lockFault only delays one.
	sourceFault fault = iota
	tableFault
	lockFault
)

// errMistyped ends a run, so that the next one chooses the table's types again.
var errMistyped = errors.New("a value does not fit the type of its column")

// unfitError says that a table cannot be polled as it is configured.
type unfitError struct{ error }
