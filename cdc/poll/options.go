package poll

import (
	"log/slog"
	"time"

	"github.com/yoda-proxy/yoda/internal/engine/postgres"
	"github.com/yoda-proxy/yoda/olap"
)

// Options configure a Source.
type Options struct {
	// Postgres is the source, unless it is nil. It is then the file at SQLitePath.
	Postgres   *postgres.Source
	SQLitePath string
	// AllRows fails a table whose rows the source's row security would filter.
	AllRows bool
	Tables  []Table
	Deletes Deletes
	// Interval is the time from the start of one cycle to that of the next.
	Interval time.Duration
	// Window is how far behind its watermark each table is read again.
	Window       time.Duration
	PageSize     int
	WatermarkDir string
	// Mirror is the one that is fed.
	Mirror *olap.Mirror
	Logger *slog.Logger
}

// Table names a table to poll, and its columns. Only Name and UpdatedAt are required.
type Table struct {
	Name                 string
	Key, Columns         []string
	CreatedAt, UpdatedAt string
	// Unit is what an epoch number counts: "seconds", "milliseconds" or "microseconds". Otherwise its magnitude tells.
	Unit string
}

// Deletes says how deleted rows are found. The zero value finds none.
type Deletes struct {
	// Checked counts and compares the tables as often as that is cheap, and on each thorough fence.
	Checked bool
	// SoftColumn marks deleted rows.
	SoftColumn string
	// DiffCycles is how many cycles pass between comparisons of every row.
	DiffCycles int
}
