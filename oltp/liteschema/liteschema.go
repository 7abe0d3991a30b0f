// Package liteschema keeps a SQLite file and the catalog in step, in both directions: it applies the catalog's
// changes to the file, and adopts what other programs have made or changed there. Every function must be called
// inside a write transaction, with SQLite's own foreign key enforcement off.
package liteschema

import (
	"slices"
	"strings"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// ownPrefix starts the name of everything in the file that is not the user's.
const ownPrefix = "_yoda_"

// Change is what happened to one table. Before is nil for a new table, and After for a dropped one.
type Change struct{ Before, After *catalog.Relation }

// Fill gives a column of every existing row a new value.
type Fill struct {
	Column int16
	// Value gets the row as it was before the change, but only the columns that Reads lists.
	Reads []int16
	Value func(old []pgtypes.Value) (pgtypes.Value, error)
	// Default is set for a new column in which all rows get the same value.
	Default bool
}

func isLocalTable(relation *catalog.Relation) bool {
	return relation.Kind == catalog.Table && !relation.Followed
}

// ChangedTables compares two catalogs. Dropped tables come first, which frees their names.
func ChangedTables(before, after *catalog.Catalog) []Change {
	var changes []Change
	for _, old := range before.Relations() {
		if isLocalTable(old) && after.Relation(old.OID) == nil {
			changes = append(changes, Change{Before: old})
		}
	}
	for _, table := range after.Relations() {
		if old := before.Relation(table.OID); isLocalTable(table) && old != table {
			changes = append(changes, Change{old, table})
		}
	}
	return changes
}

// RowIDColumn returns the position of the column that is the table's rowid, or -1.
func RowIDColumn(table *catalog.Relation) int {
	for _, index := range table.Indexes {
		if index.RowID {
			return table.IndexOfNum(index.Keys[0].Column)
		}
	}
	return -1
}

var rowIDNames = []string{"rowid", "_rowid_", "oid"}

// RowIDName returns a name for the table's rowid that none of its columns has.
func RowIDName(table *catalog.Relation) string {
	for _, name := range rowIDNames {
		if storedColumn(table, name) == nil {
			return name
		}
	}
	return ""
}

// storedColumn finds a column by its name in SQLite.
func storedColumn(table *catalog.Relation, name string) *catalog.Column {
	if at := slices.IndexFunc(table.Columns, func(c *catalog.Column) bool { return sameName(c.StoredAs, name) }); at >= 0 {
		return table.Columns[at]
	}
	return nil
}

// folded is a name as SQLite compares it, which is without regard to the case of ASCII letters.
func folded(name string) string {
	return strings.Map(func(r rune) rune {
		if r >= 'A' && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, name)
}

func sameName(a, b string) bool { return len(a) == len(b) && folded(a) == folded(b) }
