package config

import (
	"errors"
	"fmt"
	"net/netip"
	"path"
	"slices"
	"strconv"
	"strings"
)

// The kinds of source.
const (
	SourcePostgres = "postgres"
	SourceSQLite   = "sqlite"
)

// The ways to capture a source's changes.
const (
	CaptureAuto    = "auto"
	CapturePoll    = "poll"
	CaptureLogical = "logical"
)

// Sidecar is the [sidecar] section: another database to follow.
type Sidecar struct {
	// Source may hold a password, so it must never be logged.
	Source          string `toml:"source"`
	SourceType      string `toml:"source_type"`
	Capture         string `toml:"capture"`
	ForwardWrites   bool   `toml:"forward_writes"`
	EnableLocalOLTP bool   `toml:"enable_local_oltp"`
	// CaptureSource is Postgres itself, where Source is a pooler. It must never be logged either.
	CaptureSource string `toml:"capture_source"`
	// Databases are shell patterns of the server's databases to mirror. Without any, that is the source's own.
	Databases []string `toml:"databases"`
	// RelayOnly leaves out the mirror and capture.
	RelayOnly bool `toml:"relay_only"`
	// AllowFrom admits clients where the upstream's pg_hba.conf cannot be read.
	AllowFrom []netip.Prefix `toml:"allow_from"`

	Publication string `toml:"publication"`
	// UnboundedWAL allows a slot although the source puts no limit on the WAL that it keeps for it.
	UnboundedWAL bool `toml:"unbounded_wal"`
	// DDLTrigger allows an event trigger in the source. It is true unless it is set.
	DDLTrigger *bool `toml:"ddl_trigger"`
	// RecordAuthors has the proxy note in the source's WAL who made each transaction. It is true unless it is set.
	RecordAuthors *bool `toml:"record_authors"`
	// Include and Exclude are shell patterns of "table" or "schema.table".
	Include []string `toml:"include"`
	Exclude []string `toml:"exclude"`

	PollBatchSize   int             `toml:"poll_batch_size"`
	RereadWindow    Duration        `toml:"reread_window"`
	DeleteDetection DeleteDetection `toml:"delete_detection"`
	WatermarkPath   string          `toml:"watermark_path"`
	Tables          []FollowedTable `toml:"tables"`
}

// FollowedTable is one [[sidecar.tables]] entry.
type FollowedTable struct {
	TableName       string   `toml:"table_name"`
	PrimaryKey      []string `toml:"primary_key"`
	CreatedAtColumn string   `toml:"created_at_column"`
	UpdatedAtColumn string   `toml:"updated_at_column"`
	TimestampUnit   string   `toml:"timestamp_unit"`
	Columns         []string `toml:"columns"`
}

// DeleteDetection is "disabled", "soft_delete:COLUMN" or "full_diff:N".
type DeleteDetection string

// SoftDeleteColumn returns the column that marks deleted rows, if there is one.
func (d DeleteDetection) SoftDeleteColumn() string {
	if column, is := strings.CutPrefix(string(d), "soft_delete:"); is {
		return strings.TrimSpace(column)
	}
	return ""
}

// FullDiffCycles returns how many polls pass between full comparisons, or zero for none.
func (d DeleteDetection) FullDiffCycles() int {
	digits, is := strings.CutPrefix(string(d), "full_diff:")
	cycles, err := strconv.Atoi(strings.TrimSpace(digits))
	if !is || err != nil {
		return 0
	}
	return max(cycles, 0)
}

func (d DeleteDetection) check() error {
	if d.SoftDeleteColumn() != "" || d.FullDiffCycles() > 0 {
		return nil
	}
	if strings.HasSuffix(string(d), ":N") {
		return errors.New("needs a number of cycles in place of N")
	}
	return checkChoice(string(d), "disabled", "soft_delete:COLUMN", "full_diff:N")
}

func (s *Sidecar) check(check section) {
	if s == nil {
		return
	}
	check.oneOf("source_type", s.SourceType, SourcePostgres, SourceSQLite)
	check.oneOf("capture", s.Capture, CaptureAuto, CapturePoll, CaptureLogical)
	check.valid("delete_detection", s.DeleteDetection.check())
	check.valid("reread_window", s.RereadWindow.check())
	check.require("poll_batch_size", s.PollBatchSize >= 0, "must be positive")
	check.require("forward_writes", !s.ForwardWrites || s.SourceType != SourceSQLite, "needs a Postgres source")
	check.require("forward_writes", !s.ForwardWrites || !s.EnableLocalOLTP, "cannot be combined with enable_local_oltp")
	check.require("capture", s.Capture != CaptureLogical || s.SourceType != SourceSQLite, `cannot be "logical" for a SQLite source`)
	check.valid("databases", checkPatterns(s.Databases))
	check.require("databases", s.Databases == nil || len(s.Databases) > 0, "must have a pattern; relay_only = true mirrors nothing")
	check.valid("include", checkPatterns(s.Include))
	check.valid("exclude", checkPatterns(s.Exclude))
	for i, table := range s.Tables {
		entry := check.item("tables", i)
		entry.require("table_name", table.TableName != "", "is missing")
		entry.require("table_name", !slices.ContainsFunc(s.Tables[:i], func(other FollowedTable) bool { return other.TableName == table.TableName }),
			"is listed twice")
		entry.oneOf("timestamp_unit", table.TimestampUnit, "auto", "seconds", "milliseconds", "microseconds")
		polled := s.Capture == CapturePoll || s.SourceType == SourceSQLite
		entry.require("updated_at_column", !polled || table.UpdatedAtColumn != "", "is missing, and polling needs it")
	}
}

func checkPatterns(patterns []string) error {
	for _, pattern := range patterns {
		if _, err := path.Match(pattern, ""); err != nil {
			return fmt.Errorf("has the bad pattern %q", pattern)
		}
	}
	return nil
}

// isSQLite goes by source_type or, without one, by whether the source looks like a connection string.
func (s *Sidecar) isSQLite() bool {
	return s.SourceType == SourceSQLite || s.SourceType == "" && !isURL(s.Source) && !strings.Contains(s.Source, "=")
}

func (s *Sidecar) paths() []*string {
	switch {
	case s == nil:
		return nil
	case s.isSQLite():
		return []*string{&s.WatermarkPath, &s.Source}
	}
	return []*string{&s.WatermarkPath}
}

func (s *Sidecar) complete() error {
	switch {
	case s == nil:
		return nil
	case s.Source == "":
		return errors.New("[sidecar] needs a source")
	case s.isSQLite():
		s.SourceType = SourceSQLite
	default:
		s.SourceType = SourcePostgres
	}
	if s.PollBatchSize == 0 {
		s.PollBatchSize = 500
	}
	return nil
}

// Matches reports whether a database is among Databases.
func (s *Sidecar) Matches(database string) bool {
	// A star is to match a slash too.
	unslashed := strings.NewReplacer("/", "\x00").Replace
	return slices.ContainsFunc(s.Databases, func(pattern string) bool {
		matched, _ := path.Match(unslashed(pattern), unslashed(database)) // Malformed patterns have been refused.
		return matched
	})
}

// Polled reports whether a listed table is followed by polling rather than by logical replication.
func (s *Sidecar) Polled(table FollowedTable) bool {
	return s.Capture != CaptureLogical && table.UpdatedAtColumn != ""
}

// PolledTables lists the tables that are followed by polling.
func (s *Sidecar) PolledTables() []FollowedTable {
	return slices.DeleteFunc(slices.Clone(s.Tables), func(table FollowedTable) bool { return !s.Polled(table) })
}
