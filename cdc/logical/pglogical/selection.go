// Package pglogical is the Postgres side of logical capture: what to publish, the slot and its stream, first copies,
// and the rules that say when a schema change needs a new copy. Package logical joins it to the mirror.
package pglogical

import (
	"path"
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
)

// Selection says which tables to capture. Its zero value takes all.
type Selection struct {
	// Include and Exclude are shell patterns of "table" or "schema.table".
	Include, Exclude []string
	// Listed tables count as included, unless they are polled.
	Listed []Listed
}

// Listed is a table that the configuration names.
type Listed struct {
	// Name is "table" or "schema.table".
	Name string
	// Columns are those to mirror beside the key, or empty for all.
	Columns []string
	Polled  bool
}

// Empty reports whether no table can be selected.
func (s Selection) Empty() bool {
	return len(s.Include) == 0 && len(s.Listed) > 0 && !slices.ContainsFunc(s.Listed, func(l Listed) bool { return !l.Polled })
}

// selects also returns the table's listed columns.
func (s Selection) selects(c *catalog.Catalog, r *catalog.Relation) (columns []string, selected bool) {
	if matchesAny(s.Exclude, r) {
		return nil, false
	}
	// A bare name means the table in public, if there is one.
	bare := r.Schema == catalog.PublicSchema || c.FindRelation(catalog.PublicSchema, r.Name, nil) == nil
	for _, listed := range s.Listed {
		if listed.Name == r.Schema+"."+r.Name || bare && listed.Name == r.Name {
			return listed.Columns, !listed.Polled
		}
	}
	return nil, len(s.Include)+len(s.Listed) == 0 || matchesAny(s.Include, r)
}

func matchesAny(patterns []string, r *catalog.Relation) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		// The configuration has refused malformed patterns.
		bare, _ := path.Match(pattern, r.Name)
		qualified, _ := path.Match(pattern, r.Schema+"."+r.Name)
		return bare || qualified
	})
}
