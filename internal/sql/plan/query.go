package plan

import (
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
)

// Query produces rows: a *Select, *SetOp, *Values or *With.
type Query interface {
	// Outputs are the query's result columns.
	Outputs() []*Column
}

// Projection computes Expr, and makes it available as Column.
type Projection struct {
	Expr   Expr
	Column *Column
}

// SortKey is one term of an ORDER BY.
type SortKey struct {
	Expr       Expr
	Descending bool
	NullsFirst bool
}

// Select runs in the order of its fields. Each stage reads the columns that earlier ones made.
type Select struct {
	// From is nil for a SELECT without one.
	From  Source
	Where Expr
	// Group is set when the query aggregates. Later stages see only its columns, not those of From.
	Group   *Group
	Windows []*Window
	// Expand runs the set-returning functions of the select list, each as a lateral join with all before it.
	Expand []*FuncScan
	// Targets are the result. Extras are computed beside them, only to be sorted or compared on.
	Targets, Extras []Projection
	// DistinctOn lists the columns, of Targets and Extras, of which the first row in OrderBy's order is kept.
	// For a plain DISTINCT it is all of Targets.
	DistinctOn []*Column
	// OrderBy's expressions are columns of Targets and Extras, possibly under what Uncollated takes off.
	OrderBy []SortKey
	// Offset and Limit are bigint, and may be nil or yield NULL. Neither has been checked for being negative.
	Offset, Limit Expr
	WithTies      bool
}

// Group is the aggregation stage of a Select.
type Group struct {
	Keys []Projection
	// Sets lists the grouping sets as positions in Keys. It is nil for a plain GROUP BY, or none.
	Sets [][]int
	// RepeatsKeys is set if two keys have one expression, and only the names of the select list told them apart.
	RepeatsKeys bool
	Aggregates  []*Aggregate
	Groupings   []*Grouping
	Having      Expr
}

// Aggregate is one aggregate call. count(*) has no Args. An ordered-set aggregate's Args are its direct
// arguments and then the expressions of OrderBy.
type Aggregate struct {
	Proc     *pgsig.Proc
	Args     []Expr
	Distinct bool
	Filter   Expr
	OrderBy  []SortKey
	Column   *Column
}

// Grouping is GROUPING(...) of positions in Group.Keys: one bit for each, set where the row's set lacks it.
type Grouping struct {
	Keys   []int
	Column *Column
}

// Bits is its value in a grouping set.
func (g *Grouping) Bits(set []int) (bits int) {
	for _, key := range g.Keys {
		if bits <<= 1; !slices.Contains(set, key) {
			bits |= 1
		}
	}
	return bits
}

// Window is one call of a window function, or of an aggregate with OVER.
type Window struct {
	Proc        *pgsig.Proc
	Args        []Expr
	Filter      Expr
	PartitionBy []Expr
	OrderBy     []SortKey
	Frame       Frame
	Column      *Column
}

// FrameMode is ROWS, RANGE or GROUPS.
type FrameMode string

// The frame modes.
const (
	FrameRange  FrameMode = "RANGE"
	FrameRows   FrameMode = "ROWS"
	FrameGroups FrameMode = "GROUPS"
)

// BoundKind is one end of a frame, spelled as in SQL.
type BoundKind string

// The frame bounds. Preceding and Following have an offset.
const (
	UnboundedPreceding BoundKind = "UNBOUNDED PRECEDING"
	Preceding          BoundKind = "PRECEDING"
	CurrentRow         BoundKind = "CURRENT ROW"
	Following          BoundKind = "FOLLOWING"
	UnboundedFollowing BoundKind = "UNBOUNDED FOLLOWING"
)

// FrameBound is one end of a frame. Offset reads no column. It is bigint, but for RANGE over numeric (numeric),
// floats (float8), and dates, times and intervals (interval).
type FrameBound struct {
	Kind   BoundKind
	Offset Expr
}

// Frame is a window's frame, with the defaults filled in.
type Frame struct {
	Mode       FrameMode
	Start, End FrameBound
	// Exclude is empty, "CURRENT ROW", "GROUP" or "TIES".
	Exclude string
}

// SetOpKind is a set operation, spelled as in SQL.
type SetOpKind string

// The set operations.
const (
	Union     SetOpKind = "UNION"
	Intersect SetOpKind = "INTERSECT"
	Except    SetOpKind = "EXCEPT"
)

// SetOp combines two queries whose columns have the types of Columns, modifiers aside.
// Its ORDER BY and LIMIT are bound as a Select around it.
type SetOp struct {
	Kind        SetOpKind
	All         bool
	Left, Right Query
	Columns     []*Column
}

// Values is a VALUES list whose expressions have the types of Columns, modifiers aside.
type Values struct {
	Rows    [][]Expr
	Columns []*Column
}

// With is a query under common table expressions.
type With struct {
	CTEs []*CTE
	Body Query
}

// CTE is one common table expression. Exactly one of Query and Write is set.
type CTE struct {
	ID   int
	Name string
	// Aliases are the names that it gives its first columns.
	Aliases []string
	// Query is a UNION whose Right reads the CTE itself, if Recursive.
	Query     Query
	Recursive bool
	// Write is also listed in Statement.Writes. It runs before the query that reads it, and last unless IsRead.
	Write  Write
	IsRead bool
	// Traversal is set only in a tree that is not to be run. Query then lacks the columns that it adds.
	Traversal *Traversal
}

// Traversal is the SEARCH and the CYCLE of a recursive query. SearchBy and CycleOf are positions among its columns, or nil without that clause.
type Traversal struct {
	SearchBy     []int
	BreadthFirst bool
	Order        string

	CycleOf         []int
	Mark, Path      string
	Cyclic, Acyclic Expr
}

// Added names the columns that it adds.
func (t *Traversal) Added() []string {
	if t == nil {
		return nil
	}
	return slices.DeleteFunc([]string{t.Order, t.Mark, t.Path}, func(name string) bool { return name == "" })
}

// Outputs implements Query.
func (q *Select) Outputs() []*Column { return ColumnsOf(q.Targets) }

// Outputs implements Query.
func (q *SetOp) Outputs() []*Column { return q.Columns }

// Outputs implements Query.
func (q *Values) Outputs() []*Column { return q.Columns }

// Outputs implements Query.
func (q *With) Outputs() []*Column { return q.Body.Outputs() }

// ColumnsOf returns the columns that projections make.
func ColumnsOf(projections []Projection) []*Column {
	columns := make([]*Column, len(projections))
	for i, projection := range projections {
		columns[i] = projection.Column
	}
	return columns
}

// Source is an item of FROM: a *Scan, *Derived, *CTEScan, *FuncScan or *Join.
type Source interface {
	// Provides lists the columns that the item makes available.
	Provides() []*Column
}

// Scan reads a table, a sequence or a virtual relation.
type Scan struct {
	Relation *catalog.Relation
	Alias    string
	// Columns match Relation.Columns.
	Columns []*Column
	// Period is nil for current rows. Otherwise History matches catalog.HistoryColumns.
	Period  *Period
	History []*Column
	// RowID is SQLite's bigint rowid. Only the target of a write has it, and a table that is Locked by FOR UPDATE.
	RowID *Column
	// Ctid is the same as a tid, if the statement reads that.
	Ctid   *Column
	Locked bool
	// Only is set if the table was named with ONLY.
	Only bool
}

// PeriodKind says which versions of a table are read.
type PeriodKind uint8

// The forms of time travel. All but EveryVersion leave tombstones out.
const (
	// EveryVersion is yoda_history.t, a query that names a history column, and FOR SYSTEM_TIME ALL.
	EveryVersion PeriodKind = iota
	AsOf
	FromTo
	Between
)

// Period selects versions by time. From and To are timestamptz and read no column; AsOf has only From.
type Period struct {
	Kind     PeriodKind
	From, To Expr
}

// Derived is a subquery in FROM, an expanded view, or a table with its heirs. It provides its query's outputs.
type Derived struct {
	Query Query
	Alias string
	// Lateral is set only if the query does read columns of the items to its left.
	Lateral bool
	View    *catalog.Relation
}

// CTEScan reads a common table expression.
type CTEScan struct {
	CTE     *CTE
	Alias   string
	Columns []*Column
}

// FuncScan runs functions in lockstep, padding the shorter ones with NULLs. It may read the items to its left.
type FuncScan struct {
	Funcs []TableFunc
	Alias string
	// Ordinality numbers the rows from one. It may be nil.
	Ordinality *Column
}

// TableFunc is one function of a FuncScan. Columns match the values in a row of a set-returning *Call.
// Any other expression makes one row of one column.
type TableFunc struct {
	Expr    Expr
	Columns []*Column
}

// JoinKind is a join type, spelled as in SQL.
type JoinKind string

// The join types.
const (
	InnerJoin JoinKind = "INNER"
	LeftJoin  JoinKind = "LEFT"
	RightJoin JoinKind = "RIGHT"
	FullJoin  JoinKind = "FULL"
)

// Join joins two items. On is nil for a cross join; USING and NATURAL are bound into it.
type Join struct {
	Kind        JoinKind
	Left, Right Source
	On          Expr
}

// Provides implements Source.
func (s *Scan) Provides() []*Column {
	columns := append(append([]*Column{}, s.Columns...), s.History...)
	if s.RowID != nil {
		columns = append(columns, s.RowID)
	}
	if s.Ctid != nil {
		columns = append(columns, s.Ctid)
	}
	return columns
}

// Provides implements Source.
func (s *Derived) Provides() []*Column { return s.Query.Outputs() }

// Provides implements Source.
func (s *CTEScan) Provides() []*Column { return s.Columns }

// Provides implements Source.
func (s *FuncScan) Provides() []*Column {
	var columns []*Column
	for _, f := range s.Funcs {
		columns = append(columns, f.Columns...)
	}
	if s.Ordinality != nil {
		columns = append(columns, s.Ordinality)
	}
	return columns
}

// Provides implements Source.
func (s *Join) Provides() []*Column {
	return append(append([]*Column{}, s.Left.Provides()...), s.Right.Provides()...)
}
