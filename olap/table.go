package olap

import (
	"fmt"
	"slices"
	"strings"

	"github.com/yoda-proxy/yoda/internal/engine/duck"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/temporal"
)

// State says whether a table can be read from the mirror.
type State string

// The states of a table.
const (
	// Copying tables wait for a copy, or are getting one.
	Copying State = "copying"
	Ready   State = "ready"
	// Unmirrored tables cannot be followed, for the table's Reason.
	Unmirrored State = "unmirrored"
	// Dropped tables are gone from the source, and have only their history.
	Dropped State = "dropped"
)

// Definition is what a source says of a table. Tables are told apart by OID, and columns by Num.
type Definition struct {
	Relation *catalog.Relation
	// Key lists the Nums of columns that are unique together and never NULL. It may be empty.
	Key []int16 `json:",omitempty"`
	// DeferredKey says that the key need be unique only when a transaction ends.
	DeferredKey bool `json:",omitempty"`
	// Dated tables are polled, so that each row brings its own time.
	Dated bool `json:",omitempty"`
	// Copied is set if the source sends no changes of it.
	Copied CopyKind `json:",omitempty"`
	// Owner must be the same for a new table to continue the history of a dropped one of its name.
	Owner string `json:",omitempty"`
	// Fingerprint and Shape are the source's own record of what the rows were proved against.
	Fingerprint, Shape string `json:",omitempty"`
}

// KeyPositions finds the key in a row.
func (d Definition) KeyPositions() temporal.Key {
	key := make(temporal.Key, len(d.Key))
	for i, num := range d.Key {
		key[i] = d.Relation.IndexOfNum(num)
	}
	return key
}

// SameShape reports whether rows of both definitions mean the same: only names and the like may differ.
func (d Definition) SameShape(other Definition) bool {
	return slices.Equal(d.Key, other.Key) && d.DeferredKey == other.DeferredKey && d.Dated == other.Dated && d.Copied == other.Copied &&
		sameColumns(d.Relation, other.Relation)
}

func sameColumns(a, b *catalog.Relation) bool {
	return slices.EqualFunc(a.Columns, b.Columns, func(a, b *catalog.Column) bool {
		return a.Num == b.Num && a.Type.OID == b.Type.OID && a.Type.Mod == b.Type.Mod
	})
}

// Table is a mirrored table. A Writer owns and changes its own; those that a Mirror returns never change.
//
// It is stored as up to four DuckDB tables with the same columns, named by ID so that renames cost nothing.
// Present queries read only the first, and so pay nothing for history:
//
//	live    the current rows
//	graves  the tombstones of keys that have not come back
//	past    every superseded version, appended once and never changed
//	shared  the large values of those, if the table is Sharing
type Table struct {
	ID     int
	Source string
	Definition
	State  State
	Reason string        `json:",omitempty"`
	Gaps   temporal.Gaps `json:",omitempty"`
	// Repairing is set while a table that needs a new copy still gets a version for each change.
	Repairing bool `json:",omitempty"`
	// Digest is the source's, of the rows of a Copied table that is Ready.
	Digest string `json:",omitempty"`

	// Stored matches Relation.Columns. Retired columns were dropped or retyped, and keep their old values.
	Stored     []duck.Column
	Retired    []duck.Column `json:",omitempty"`
	LastStored int
	// RetiredAs has the last name of each Retired column. Exclusions matches Stored, or is nil. Neither is changed in place.
	RetiredAs  map[string]string `json:",omitempty"`
	Exclusions []Exclusion       `json:",omitempty"`
	// Erasures counts the times that a key or a column was erased from history.
	Erasures int `json:",omitempty"`
	// Revisions counts the times that a column's values were converted or erased in versions that stay.
	Revisions int `json:",omitempty"`
	// KeyedSince is the number of the last version from before the key was what it is now.
	KeyedSince int64 `json:",omitempty"`
	// KeyUnchecked is set from a change of the key's columns until the next copy: live rows may share a key.
	KeyUnchecked bool `json:",omitempty"`

	// Cold has the superseded versions that are only in the lake, in the order of their ends. Neither is changed in place.
	Cold  []ColdFile `json:",omitempty"`
	Edits []Edit     `json:",omitempty"`

	// Sharing is set once superseded versions share large values.
	Sharing bool `json:",omitempty"`
	// FormerNames are those that it gave up by being renamed, and that no table has taken since. It is not changed in place.
	FormerNames []FormerName `json:",omitempty"`
	// Kin are the IDs of the tables from which it took history or rows along with its name. It is not changed in place.
	Kin []int `json:",omitempty"`
	// Absent are the times when it is not known to have existed. Added says when each of Stored came, or zero if that was with
	// the table. Both are nil where the first release made it, and are not changed in place.
	Absent temporal.Gaps      `json:",omitempty"`
	Added  []temporal.Instant `json:",omitempty"`
	// DroppedAt is when the table was last dropped, or zero.
	DroppedAt temporal.Instant `json:",omitempty"`

	// ExpiredTxn is the last transaction whose changes retention has made incomplete, and LastTxn one after which it has none.
	ExpiredTxn int64 `json:",omitempty"`
	LastTxn    int64 `json:"-"`

	// Rows, Tombstones and Superseded count live, graves and past.
	Rows, Tombstones, Superseded int64 `json:"-"`

	// own is the relation as its source gave it, where Relation shows it as a followed one.
	own *catalog.Relation
}

// Versions counts every version that is kept.
func (t *Table) Versions() int64 { return t.Rows + t.Tombstones + t.Superseded + t.ColdVersions() }

// LaterGaps are the gaps in the table's history after it began.
func (t *Table) LaterGaps() temporal.Gaps {
	return slices.DeleteFunc(slices.Clone(t.Gaps), func(gap temporal.Gap) bool { return gap.After == temporal.Beginning })
}

func (t *Table) clone() *Table {
	clone := *t
	clone.Stored, clone.Retired = slices.Clone(t.Stored), slices.Clone(t.Retired)
	return &clone
}

func (t *Table) live() string   { return fmt.Sprintf("live%d", t.ID) }
func (t *Table) graves() string { return fmt.Sprintf("graves%d", t.ID) }
func (t *Table) past() string   { return fmt.Sprintf("past%d", t.ID) }

func (t *Table) types() []pgtypes.Type {
	types := make([]pgtypes.Type, len(t.Stored))
	for i, column := range t.Relation.Columns {
		types[i] = column.Type
	}
	return types
}

// versionColumns are what every stored version has beside the table's own; past also has _to.
const versionColumns = "_op VARCHAR, _seq BIGINT, _from TIMESTAMP, _txn BIGINT"

var versionTypes = []pgtypes.Type{pgtypes.Text, pgtypes.Int8, pgtypes.TimestampTZ, pgtypes.Int8}

// each formats every column by a pattern in which @ is its name. Each item ends in a comma.
func each(columns []duck.Column, pattern string) string {
	var list strings.Builder
	for _, column := range columns {
		list.WriteString(strings.ReplaceAll(pattern, "@", column.Name) + ", ")
	}
	return list.String()
}

// declarations lists columns with their types. Each item ends in a comma.
func declarations(columns []duck.Column) string {
	var list strings.Builder
	for _, column := range columns {
		list.WriteString(column.Name + " " + column.Rep.SQL() + ", ")
	}
	return list.String()
}

// identity returns the columns that tell rows apart: the key, or else all.
func (t *Table) identity() []duck.Column {
	if len(t.Key) == 0 {
		return t.Stored
	}
	var key []duck.Column
	for _, position := range t.KeyPositions() {
		key = append(key, t.Stored[position])
	}
	return key
}

// exact spells a column so that equal means the same value: DuckDB calls 1 month and 30 days equal.
func exact(alias string, column duck.Column) string {
	if column.Rep.Form == duck.FormInterval {
		return alias + "." + column.Name + "::VARCHAR"
	}
	return alias + "." + column.Name
}

func compare(columns []duck.Column, left, operator, right string) string {
	terms := []string{"true"}
	for _, column := range columns {
		terms = append(terms, exact(left, column)+" "+operator+" "+exact(right, column))
	}
	return strings.Join(terms, " AND ")
}

// sameIdentity joins two aliases by what tells rows apart.
func (t *Table) sameIdentity(left, right string) string {
	if len(t.Key) == 0 {
		return compare(t.Stored, left, "IS NOT DISTINCT FROM", right)
	}
	return compare(t.identity(), left, "=", right)
}

// ordinal numbers the rows of an alias that have one identity, oldest first.
func (t *Table) ordinal(alias string) string {
	partition := []string{"true"}
	for _, column := range t.identity() {
		partition = append(partition, exact(alias, column))
	}
	return fmt.Sprintf("row_number() OVER (PARTITION BY %s ORDER BY %s._seq)", strings.Join(partition, ", "), alias)
}
