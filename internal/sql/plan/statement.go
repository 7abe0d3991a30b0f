package plan

import (
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// Statement is a bound SELECT, INSERT, UPDATE, DELETE or MERGE. Exactly one of Query and Write is set.
type Statement struct {
	Query Query
	Write Write
	// Writes are the data-modifying CTEs, in the order in which they can run.
	Writes []*CTE
	Params []pgtypes.Type
	// Collations are those of the outputs, in a tree that is not to be run. The database's is empty.
	Collations []string

	// Scans, Views and Procs list all that the statement reads and calls, at any depth.
	Scans []*Scan
	Views []*catalog.Relation
	Procs []*pgsig.Proc
	Rights
	// LocksRows is set by FOR UPDATE and its kin.
	LocksRows bool
	// NoWait is set if one of those clauses has NOWAIT.
	NoWait bool
	// SkipsLocked is set if one has SKIP LOCKED, and LocksUnlisted if one cannot tell which rows it locks.
	SkipsLocked, LocksUnlisted bool
	// ReadsClock is set when a literal such as 'now' was read while binding, so the tree must not be reused.
	ReadsClock bool
}

// NoCollation is among Collations where the query derives none.
const NoCollation = "\x00"

// Outputs are the statement's result columns. A write without RETURNING has none.
func (s *Statement) Outputs() []*Column {
	if s.Write != nil {
		return ColumnsOf(s.Write.Common().Returning)
	}
	return s.Query.Outputs()
}

// AllWrites lists those of WITH, and then the statement's own.
func (s *Statement) AllWrites() (writes []Write) {
	for _, cte := range s.Writes {
		writes = append(writes, cte.Write)
	}
	if s.Write != nil {
		writes = append(writes, s.Write)
	}
	return writes
}

// Assignments lists all that a write may make.
func Assignments(write Write) (set []Assignment) {
	switch w := write.(type) {
	case *Insert:
		if set = w.Set; w.OnConflict != nil {
			set = slices.Concat(set, w.OnConflict.Set)
		}
	case *Update:
		set = w.Set
	case *Merge:
		for _, action := range w.Actions {
			set = append(set, action.Set...)
		}
	}
	return set
}

// CallsRoutines reports whether the statement calls any that its session runs.
func (s *Statement) CallsRoutines() bool {
	return slices.ContainsFunc(s.Procs, func(proc *pgsig.Proc) bool { return proc.UserDefined })
}

// CheckPopulated fails if the statement reads a materialized view that has not been filled.
func (s *Statement) CheckPopulated() error {
	for _, scan := range s.Scans {
		if scan.Relation.Unpopulated {
			return pgerr.New(codes.ObjectNotInPrerequisiteState, `materialized view "%s" has not been populated`, scan.Relation.Name).
				WithHint("Use the REFRESH MATERIALIZED VIEW command.")
		}
	}
	return nil
}

// ReadsTransactions reports whether the statement reads yoda.transactions from the mirror.
func (s *Statement) ReadsTransactions() bool {
	return slices.ContainsFunc(s.Scans, func(scan *Scan) bool { return scan.Relation == catalog.AllTransactions })
}

// Write is an *Insert, *Update, *Delete or *Merge.
type Write interface {
	Common() *WriteCommon
}

// WriteCommon is what all writes share. A write takes the rows of Input, as of the statement's start, and
// handles each in turn. Its expressions read Input's outputs and Row, and may hold subqueries.
type WriteCommon struct {
	Table *catalog.Relation
	Input Query
	// With are the statement's CTEs. Input has them already; other expressions' subqueries may read them too.
	With []*CTE
	// Row matches Table.Columns. In Returning it is the row as written, or as deleted.
	Row       []*Column
	Returning []Projection
	// TableOID and Xmax are those system columns of Row. Only Returning reads them.
	TableOID, Xmax *Column
	// Policies is nil unless row security restricts the write.
	Policies *WritePolicies
	// ViewChecks are those of CHECK OPTION, for each row that has been inserted or updated.
	ViewChecks []PolicyCheck
}

// Common implements Write.
func (w *WriteCommon) Common() *WriteCommon { return w }

// Assignment gives the column at Index in Table.Columns a value that already has its type and modifier.
// Value is nil for DEFAULT.
type Assignment struct {
	Index int
	Value Expr
}

// Insert adds a row for each of Input's. Columns without an assignment get their defaults.
// When Input is a *Values, a nil expression in it stands for DEFAULT.
type Insert struct {
	WriteCommon
	Set        []Assignment
	OnConflict *OnConflict
}

// OnConflict is the ON CONFLICT clause. Set and Where read Row as the existing row, and Excluded.
type OnConflict struct {
	// Arbiters are the unique indexes whose conflicts it handles.
	Arbiters []*catalog.Index
	Excluded []*Column
	// AnyKey is set if the clause names none.
	AnyKey bool
	// Set is nil for DO NOTHING.
	Set   []Assignment
	Where Expr
}

// Target locates an existing row among Input's outputs. The same row may come more than once.
type Target struct {
	RowID *Column
	// Holder is the OID of the heir of Table that has the row. It is nil if Table has it.
	Holder *Column
	// Old matches Table.Columns.
	Old []*Column
}

// Update changes the rows that Input finds. Set's values are outputs of Input.
type Update struct {
	WriteCommon
	Target
	Set []Assignment
}

// Delete removes the rows that Input finds.
type Delete struct {
	WriteCommon
	Target
}

// Merge applies to each of Input's rows the first action that fits. RowID is NULL where no row matched.
type Merge struct {
	WriteCommon
	Target
	Actions []MergeAction
}

// MergeVerb is what a MergeAction does.
type MergeVerb uint8

// The actions of MERGE.
const (
	MergeNothing MergeVerb = iota
	MergeInsert
	MergeUpdate
	MergeDelete
)

// MergeAction is one WHEN clause. Cond may be nil.
type MergeAction struct {
	Matched bool
	Cond    Expr
	Verb    MergeVerb
	Set     []Assignment
}
