package catalog

import (
	"slices"
	"strings"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// RelationKind tells tables from the other things that a query can read.
type RelationKind string

// The kinds of relation.
const (
	Table    RelationKind = "table"
	View     RelationKind = "view"
	Sequence RelationKind = "sequence"
	// Composite relations have no rows, and only define a type.
	Composite RelationKind = "composite type"
	// Virtual relations get their rows from Go: pg_catalog, information_schema and yoda's own.
	Virtual RelationKind = "virtual"
)

// Relation is a table, view or sequence. Expressions and queries in it are Postgres SQL in which every name
// outside pg_catalog is qualified, so that they bind the same under any search_path.
type Relation struct {
	// OID stays the same through renames and every other change.
	OID    pgtypes.OID
	Kind   RelationKind
	Schema string
	Name   string
	// Columns are in their visible order, without dropped ones. A row has one value for each.
	Columns []*Column
	// LastColumnNum is the highest Num ever used.
	LastColumnNum int16
	Constraints   []*Constraint `json:",omitempty"`
	Indexes       []*Index      `json:",omitempty"`
	Triggers      []*Trigger    `json:",omitempty"`
	Comment       string        `json:",omitempty"`
	// RowTypeComment is a table's or a view's. A composite type has its own in Comment.
	RowTypeComment string        `json:",omitempty"`
	Statistics     []*Statistics `json:",omitempty"`
	// KeyParts is replaced, never changed.
	KeyParts []KeyPart `json:",omitempty"`

	// Options are storage parameters, each as name=value. Like Unlogged, they are recorded and change nothing.
	Options  []string `json:",omitempty"`
	Unlogged bool     `json:",omitempty"`
	// OnCommit is set only for a temporary table.
	OnCommit OnCommit `json:",omitempty"`
	// ReplicaIdentity is pg_class.relreplident, or empty for the default.
	ReplicaIdentity string `json:",omitempty"`
	// TriggersDisabled turns off the foreign key checks and actions that a write to this table would cause.
	TriggersDisabled bool `json:",omitempty"`

	Family

	// Query defines a view, or makes a table a materialized one. That cannot be read while it is Unpopulated.
	Query       string `json:",omitempty"`
	Unpopulated bool   `json:",omitempty"`
	// Sequence defines a sequence.
	Sequence *SequenceOptions `json:",omitempty"`

	// Owner repeats that of a table's Protection for its history, which outlasts it. It is zero for OwnerRole.
	Owner pgtypes.OID `json:",omitempty"`
	// StoredAs is the table's name in SQLite. It is empty for a table whose rows are elsewhere.
	StoredAs string `json:",omitempty"`
	// StoredSchema is a digest of SQLite's definitions of the table and its indexes, as last seen.
	StoredSchema string `json:",omitempty"`
	// Lookups are the keys of its indexes that SQLite cannot compute, and that rows are found by all the same. The list is replaced, never changed.
	Lookups []Lookup `json:",omitempty"`
	// Adopted tables were made by another SQLite program. Their names match in any case, as they do there.
	Adopted bool `json:",omitempty"`
	// WithoutRowID marks an adopted table that SQLite keeps by its primary key alone.
	WithoutRowID bool `json:",omitempty"`
	// Followed tables belong to another database, and can only be read, from the mirror.
	Followed bool `json:",omitempty"`
}

// Identity says whether a column is an identity column.
type Identity string

// The kinds of identity column, as in pg_attribute.attidentity.
const (
	IdentityAlways    Identity = "a"
	IdentityByDefault Identity = "d"
)

// Undeclared is the ExtraDimensions of an array column that was copied from a table or a query.
func Undeclared(t pgtypes.Type) int {
	if t.IsArray() {
		return -1
	}
	return 0
}

// Column is one column of a relation.
type Column struct {
	// Num is attnum: it stays the same through renames, and is never reused.
	Num     int16
	Name    string
	Type    pgtypes.Type
	NotNull bool `json:",omitempty"`
	// Default is the default expression; for an identity column, the call of its sequence.
	Default  string   `json:",omitempty"`
	Identity Identity `json:",omitempty"`
	// Generated is the expression of a stored generated column.
	Generated string `json:",omitempty"`
	// Collation is empty for the database's default.
	Collation string `json:",omitempty"`
	Comment   string `json:",omitempty"`
	// Statistics and Storage are attstattarget and attstorage, where they were set. They change nothing.
	Statistics *int32 `json:",omitempty"`
	Storage    string `json:",omitempty"`
	// ExtraDimensions is an array's attndims less one. It changes nothing either.
	ExtraDimensions int `json:",omitempty"`

	// Inherited is set if the table has the column only because its parents do.
	Inherited bool `json:",omitempty"`

	// StoredAs is the column's name in SQLite.
	StoredAs string `json:",omitempty"`
	// Loose columns may hold values that another program spelled its own way, so SQLite cannot compare them raw.
	Loose bool `json:",omitempty"`
	// StoredDefault is an adopted column's default in SQLite's own SQL, where Postgres has no equal of it.
	StoredDefault string `json:",omitempty"`
	// StoredGenerated marks an adopted column whose values SQLite computes.
	StoredGenerated bool `json:",omitempty"`
}

// ConstraintKind is pg_constraint.contype.
type ConstraintKind string

// The kinds of constraint.
const (
	PrimaryKey ConstraintKind = "p"
	Unique     ConstraintKind = "u"
	Check      ConstraintKind = "c"
	ForeignKey ConstraintKind = "f"
	Exclusion  ConstraintKind = "x"
	// OfTrigger is the kind of a Trigger's constraint.
	OfTrigger ConstraintKind = "t"
)

// Action is what a foreign key does when the row that it refers to changes, as in pg_constraint.
type Action string

// The referential actions.
const (
	NoAction   Action = "a"
	Restrict   Action = "r"
	Cascade    Action = "c"
	SetNull    Action = "n"
	SetDefault Action = "d"
)

// Constraint is a table constraint other than NOT NULL.
type Constraint struct {
	OID  pgtypes.OID
	Name string
	Kind ConstraintKind
	// Columns are Nums: the key, or the columns that a check reads.
	Columns []int16
	Check   string `json:",omitempty"`
	// Index backs a primary key or unique constraint. For a foreign key it is the referenced table's.
	Index pgtypes.OID `json:",omitempty"`

	RefTable   pgtypes.OID `json:",omitempty"`
	RefColumns []int16     `json:",omitempty"`
	OnDelete   Action      `json:",omitempty"`
	OnUpdate   Action      `json:",omitempty"`
	MatchFull  bool        `json:",omitempty"`
	// DeleteSets are the columns that ON DELETE SET NULL or SET DEFAULT sets, if not all.
	DeleteSets []int16 `json:",omitempty"`

	// Inherited is as for a Column. NoInherit keeps a check from the table's heirs.
	Inherited bool `json:",omitempty"`
	NoInherit bool `json:",omitempty"`
	// Parent is the foreign key of which a partition's is a part.
	Parent pgtypes.OID `json:",omitempty"`

	Deferrable        bool   `json:",omitempty"`
	InitiallyDeferred bool   `json:",omitempty"`
	NotValid          bool   `json:",omitempty"`
	Comment           string `json:",omitempty"`
}

// Index is an index on a table.
type Index struct {
	OID              pgtypes.OID
	Name             string
	Method           string
	Keys             []IndexKey
	Include          []int16 `json:",omitempty"`
	Where            string  `json:",omitempty"`
	Unique           bool    `json:",omitempty"`
	NullsNotDistinct bool    `json:",omitempty"`
	Comment          string  `json:",omitempty"`
	// Parent is the index of which a partition's is a part.
	Parent pgtypes.OID `json:",omitempty"`
	// Options, Clustered and ReplicaIdentity are recorded and change nothing.
	Options         []string `json:",omitempty"`
	Clustered       bool     `json:",omitempty"`
	ReplicaIdentity bool     `json:",omitempty"`
	// RowID marks the index of a primary key that SQLite keeps as the table's rowid.
	RowID bool `json:",omitempty"`
	// StoredAs is the index's name in SQLite. It is empty where SQLite needs none, as for a rowid key.
	StoredAs string `json:",omitempty"`
}

// IndexKey is one column or expression of an index.
type IndexKey struct {
	Column     int16  `json:",omitempty"` // zero for an expression
	Expr       string `json:",omitempty"`
	Descending bool   `json:",omitempty"`
	NullsFirst bool   `json:",omitempty"`
	OpClass    string `json:",omitempty"` // empty for the type's default
	Collation  string `json:",omitempty"`
	// Excludes is the operator by which rows conflict, in the index of an exclusion constraint.
	Excludes string `json:",omitempty"`
	// Name is the key's name as a column of the index, in pg_attribute.
	Name string `json:",omitempty"`
}

// Lookup is a key of an inverted index.
type Lookup struct {
	// Kind is an inverted.Kind.
	Kind string
	// Recipe computes the key from Columns, which are Nums.
	Recipe  string
	Columns []int16
}

// Excludes reports whether the index is that of an exclusion constraint.
func (i *Index) Excludes() bool { return len(i.Keys) > 0 && i.Keys[0].Excludes != "" }

// SequenceOptions define a sequence. Its position is not part of the catalog, since it never rolls back.
type SequenceOptions struct {
	Type                              pgtypes.OID
	Start, Increment, Min, Max, Cache int64
	Cycle                             bool        `json:",omitempty"`
	OwnerTable                        pgtypes.OID `json:",omitempty"`
	OwnerColumn                       int16       `json:",omitempty"`
}

// IsMaterialized reports whether the relation is a materialized view.
func (r *Relation) IsMaterialized() bool { return r.Kind == Table && r.Query != "" }

// Noun is what messages call the relation.
func (r *Relation) Noun() string {
	if r.IsMaterialized() {
		return "materialized view"
	}
	return string(r.Kind)
}

// ColumnIndex returns the position in Columns of the named column, or -1.
func (r *Relation) ColumnIndex(name string) int {
	at := slices.IndexFunc(r.Columns, func(c *Column) bool { return c.Name == name })
	if at < 0 && r.Adopted {
		return slices.IndexFunc(r.Columns, func(c *Column) bool { return strings.EqualFold(c.Name, name) })
	}
	return at
}

// IndexOfNum returns the position in Columns of the column with that Num, or -1.
func (r *Relation) IndexOfNum(num int16) int {
	return slices.IndexFunc(r.Columns, func(c *Column) bool { return c.Num == num })
}

// Column returns the column with that Num, or nil.
func (r *Relation) Column(num int16) *Column {
	if at := r.IndexOfNum(num); at >= 0 {
		return r.Columns[at]
	}
	return nil
}

// Index returns the index with that OID, or nil.
func (r *Relation) Index(oid pgtypes.OID) *Index {
	for _, index := range r.Indexes {
		if index.OID == oid {
			return index
		}
	}
	return nil
}

// ConstraintOf returns the primary key or unique constraint that an index backs, or nil.
func (r *Relation) ConstraintOf(index *Index) *Constraint {
	for _, constraint := range r.Constraints {
		if constraint.Index == index.OID && constraint.Kind != ForeignKey {
			return constraint
		}
	}
	return nil
}

// PrimaryKey returns the primary key, or nil.
func (r *Relation) PrimaryKey() *Constraint {
	for _, constraint := range r.Constraints {
		if constraint.Kind == PrimaryKey {
			return constraint
		}
	}
	return nil
}

// Clone returns a copy whose columns, constraints and indexes can be changed.
func (r *Relation) Clone() *Relation {
	clone := *r
	clone.Family = r.clone()
	clone.Columns, clone.Constraints, clone.Indexes = cloneEach(r.Columns), cloneEach(r.Constraints), cloneEach(r.Indexes)
	if r.Triggers != nil {
		clone.Triggers = cloneEach(r.Triggers)
	}
	if r.Statistics != nil {
		clone.Statistics = cloneEach(r.Statistics)
	}
	for _, statistics := range clone.Statistics {
		statistics.Exprs = slices.Clone(statistics.Exprs)
	}
	for _, index := range clone.Indexes {
		index.Keys = slices.Clone(index.Keys)
	}
	if r.Sequence != nil {
		clone.Sequence = new(*r.Sequence)
	}
	return &clone
}

func cloneEach[T any](items []*T) []*T {
	clones := make([]*T, len(items))
	for i, item := range items {
		clones[i] = new(*item)
	}
	return clones
}

// CheckOption says which views' conditions a row must meet that is written through one.
type CheckOption string

// The values, as information_schema has them.
const (
	NoCheck       CheckOption = "NONE"
	LocalCheck    CheckOption = "LOCAL"
	CascadedCheck CheckOption = "CASCADED"
)

// CheckOption reads that of a view from its options.
func (r *Relation) CheckOption() CheckOption {
	for _, option := range r.Options {
		if value, is := strings.CutPrefix(option, "check_option="); is {
			return CheckOption(strings.ToUpper(value))
		}
	}
	return NoCheck
}
