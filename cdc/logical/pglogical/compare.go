package pglogical

import (
	"fmt"
	"slices"

	"github.com/yoda-proxy/yoda/internal/engine/postgres"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// Witness is what the event trigger has seen of a table since its shape was last compared.
type Witness struct {
	// Watched is set if the stream has told of all that may have changed the table.
	Watched bool
	// Doubted reports whether DDL has altered a leaf.
	Doubted func(leaf pgtypes.OID) bool
}

// WhyCopy says why rows that were right for a stored shape, and have followed the stream since, may not be right
// for this plan. It returns "" if they are, once the plan's Fills have been made.
func (p *Plan) WhyCopy(stored string, witness Witness) string {
	if stored == p.Shape {
		return ""
	}
	was, is := ParseShape(stored), p.shape
	switch {
	case was.Publication != is.Publication:
		return "the publication changed"
	case was.Regrouped:
		return "a partition was attached, detached or dropped"
	case was.Rewritten:
		return "its rows were rewritten"
	case !slices.Equal(was.Key, is.Key) || was.DeferredKey != is.DeferredKey:
		return "its key changed"
	case was.Guessed:
		return "its columns changed several times in a row"
	case was.Followed && was.Root != is.Root:
		return "it left the publication for a while"
	}
	for oid, spelling := range was.Spellings {
		if now, used := is.Spellings[oid]; used && now != spelling {
			return "an enum label was renamed, or a composite type was altered"
		}
	}
	if why := p.compareColumns(was); why != "" {
		return why
	}
	return p.compareLeaves(was, witness)
}

func (p *Plan) compareColumns(was *Shape) string {
	added := int16(0)
	for _, column := range p.shape.Columns {
		if slices.ContainsFunc(was.Columns, func(c shapeColumn) bool { return c.Name == column.Name && c.Num != column.Num }) {
			return fmt.Sprintf("column %q took the name of another", column.Name)
		}
		at := slices.IndexFunc(was.Columns, func(c shapeColumn) bool { return c.Num == column.Num })
		switch {
		case at >= 0 && (!storesAlike(was.Columns[at].Type, column.Type) || was.Columns[at].Generated != column.Generated):
			return fmt.Sprintf("column %q changed its type or expression", column.Name)
		case at >= 0:
		case column.Num <= was.LastColumn || column.Generated != "" || !p.knowsOlderValues(was, column):
			return fmt.Sprintf("column %q was added with values", column.Name)
		default:
			added++
		}
	}
	if added > 0 && added != p.shape.LastColumn-was.LastColumn {
		// The stream names columns, so it may have filled this one with the values of a dropped namesake.
		return "columns were added and dropped"
	}
	return ""
}

// storesAlike reports whether Postgres can change one type to the other without touching a row.
func storesAlike(a, b pgtypes.OID) bool {
	isText := func(oid pgtypes.OID) bool { return oid == pgtypes.TextOID || oid == pgtypes.VarcharOID }
	return a == b || isText(a) && isText(b)
}

// knowsOlderValues reports whether the rows from before a new column have, or will get, what the catalog says they read as.
func (p *Plan) knowsOlderValues(was *Shape, column shapeColumn) bool {
	missing, known := p.missingValue(column.Num)
	given, isGiven := was.Added[column.Num]
	return known && (!isGiven || sameText(given, missing))
}

func (p *Plan) compareLeaves(was *Shape, witness Witness) string {
	for oid := range was.Leaves {
		if !p.shape.HasLeaf(oid) {
			return "a partition was detached or dropped"
		}
	}
	// The event trigger has then told of each rewrite, and none has changed a value.
	vouched := was.Followed && witness.Watched
	for _, leaf := range p.leaves {
		before, now := was.Leaves[leaf.OID], p.shape.Leaves[leaf.OID]
		undisturbed := witness.Watched && !witness.Doubted(leaf.OID)
		born := before.Born == leaf.Attachment && (undisturbed || vouched) || before.Route == "" && p.isNative(leaf, was)
		switch {
		case born && was.Root != "" && was.Root == p.shape.Root && (leaf.FileNode == leaf.OID || vouched):
			// It was published from its birth, and its rows have not changed unseen.
		case before.Route == "" && leaf.WasEmpty && was.Root == p.shape.Root && !now.Guarded:
			// It had no rows at a time when it was already published through its table.
		case before.Route == "":
			return "a partition was attached"
		case before.Route != now.Route, before.Placement != "" && before.Placement != now.Placement:
			return "it left the publication for a while, or a partition was attached again"
		case before.FileNode != now.FileNode && !vouched && (before.Attributes != now.Attributes || !now.Guarded && !undisturbed):
			return "its rows were rewritten"
		}
	}
	return ""
}

// isNative reports whether the catalog shows that a leaf has been part of the table since it was created. Under viaRoot it may
// still have been truncated in that transaction, which leaves no trace.
func (p *Plan) isNative(leaf *postgres.Relation, was *Shape) bool {
	isOld := func(other *postgres.Relation) bool { return was.Leaves[other.OID].Route != "" }
	for r := leaf; r != p.table; r = p.survey.Relations[r.Parent] {
		if !r.Native && !slices.ContainsFunc(p.survey.Leaves(r), isOld) {
			return false
		}
	}
	return !p.viaRoot
}
