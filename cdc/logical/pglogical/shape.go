package pglogical

import (
	"encoding/json"
	"fmt"
	"hash/fnv"
	"maps"
	"slices"

	"github.com/yoda-proxy/yoda/internal/engine/postgres"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// Shape is what the source's catalog said when a table's rows were last proved right. Postgres sends no event for a
// schema change, so comparing two shapes is the only way to learn that rows changed without one.
type Shape struct {
	Publication string
	Key         []int16
	DeferredKey bool
	LastColumn  int16
	Columns     []shapeColumn
	Spellings   map[pgtypes.OID]string
	Leaves      map[pgtypes.OID]shapeLeaf
	// Narrowed is set if the configuration leaves columns out.
	Narrowed bool
	// Guessed is set once changes were applied whose columns could only be matched by name.
	Guessed bool
}

type shapeColumn struct {
	Num       int16
	Name      string
	Type      pgtypes.OID
	Generated string
}

type shapeLeaf struct {
	// Route is empty for a partition that only the stream has shown so far.
	Route    string
	FileNode pgtypes.OID
	// Attributes changes with any column's definition.
	Attributes uint64
	// Guarded is set if the publication names this very table. Postgres then refuses to make it unlogged,
	// and reports each of its truncations.
	Guarded bool
}

func (p *Plan) newShape(publication *postgres.Publication, routes map[pgtypes.OID]string) *Shape {
	s := &Shape{
		Publication: fmt.Sprint(publication.OID, " ", publication.Version), Key: p.Key, DeferredKey: p.DeferredKey,
		LastColumn: p.table.LastColumnNum, Narrowed: p.Relation != p.table.Relation,
		Spellings: map[pgtypes.OID]string{}, Leaves: map[pgtypes.OID]shapeLeaf{},
	}
	for _, column := range p.Relation.Columns {
		s.Columns = append(s.Columns, shapeColumn{Num: column.Num, Name: column.Name, Type: column.Type.OID, Generated: column.Generated})
		maps.Copy(s.Spellings, p.survey.Spellings(column.Type))
	}
	for _, leaf := range p.leaves {
		attributes := fnv.New64a()
		for _, attribute := range leaf.Attributes {
			attributes.Write([]byte(attribute.Version + " "))
		}
		s.Leaves[leaf.OID] = shapeLeaf{
			Route: routes[leaf.OID], FileNode: leaf.FileNode, Attributes: attributes.Sum64(),
			Guarded: publication.Tables[leaf.OID].OID != 0 && (leaf == p.table || !publication.ViaRoot),
		}
	}
	return s
}

// ParseShape reads a stored shape. One that is missing or unreadable is the zero shape, which proves nothing.
func ParseShape(stored string) *Shape {
	s := &Shape{}
	if json.Unmarshal([]byte(stored), s) != nil {
		return &Shape{Leaves: map[pgtypes.OID]shapeLeaf{}}
	}
	return s
}

func (s *Shape) String() string {
	text, _ := json.Marshal(s) // It holds only strings and numbers.
	return string(text)
}

// Routes changes whenever some of the table's changes may have gone unpublished.
func (s *Shape) Routes() string {
	routes := s.Publication
	for _, oid := range slices.Sorted(maps.Keys(s.Leaves)) {
		routes += fmt.Sprint(" ", oid, ":", s.Leaves[oid].Route)
	}
	return routes
}

// Routes is that of the plan's shape.
func (p *Plan) Routes() string { return p.shape.Routes() }

// HasLeaf reports whether the table's rows include those of a partition.
func (s *Shape) HasLeaf(oid pgtypes.OID) bool {
	_, has := s.Leaves[oid]
	return has
}

// AddLeaf notes that changes to a new partition were applied.
func (s *Shape) AddLeaf(oid pgtypes.OID) { s.Leaves[oid] = shapeLeaf{} }

// EmptiedBy reports whether truncating those relations leaves the table without rows.
func (s *Shape) EmptiedBy(truncated []uint32) bool {
	for oid := range s.Leaves {
		if !slices.Contains(truncated, uint32(oid)) {
			return false
		}
	}
	return true
}

// WhyCopy says why rows that were right for a stored shape, and have followed the stream since, may not be right
// for this plan. It returns "" if they are.
func (p *Plan) WhyCopy(stored string) string {
	if stored == p.Shape {
		return ""
	}
	was, is := ParseShape(stored), p.shape
	switch {
	case was.Publication != is.Publication:
		return "the publication changed"
	case was.Guessed:
		return "its columns changed several times in a row"
	case !slices.Equal(was.Key, is.Key) || was.DeferredKey != is.DeferredKey:
		return "its key changed"
	}
	for oid, spelling := range was.Spellings {
		if now, used := is.Spellings[oid]; used && now != spelling {
			return "an enum label was renamed, or a composite type was altered"
		}
	}
	if why := p.compareColumns(was); why != "" {
		return why
	}
	return p.compareLeaves(was)
}

func (p *Plan) compareColumns(was *Shape) string {
	added := int16(0)
	for _, column := range p.shape.Columns {
		if slices.ContainsFunc(was.Columns, func(c shapeColumn) bool { return c.Name == column.Name && c.Num != column.Num }) {
			return fmt.Sprintf("column %q took the name of another", column.Name)
		}
		at := slices.IndexFunc(was.Columns, func(c shapeColumn) bool { return c.Num == column.Num })
		switch {
		case at >= 0 && (was.Columns[at].Type != column.Type || was.Columns[at].Generated != column.Generated):
			return fmt.Sprintf("column %q changed its type or expression", column.Name)
		case at >= 0:
		case column.Num <= was.LastColumn || column.Generated != "" || p.isBackfilled(column.Name):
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

func (p *Plan) isBackfilled(name string) bool {
	return slices.ContainsFunc(p.leaves, func(leaf *postgres.Relation) bool { return leaf.Attributes[leaf.ColumnIndex(name)].Backfilled })
}

func (p *Plan) compareLeaves(was *Shape) string {
	for oid := range was.Leaves {
		if !p.shape.HasLeaf(oid) {
			return "a partition was detached or dropped"
		}
	}
	for _, leaf := range p.leaves {
		before, now := was.Leaves[leaf.OID], p.shape.Leaves[leaf.OID]
		switch {
		case before.Route == "" && leaf.WasEmpty && !now.Guarded:
			// It had no rows at a time when it was already published through its table.
		case before.Route == "":
			return "a partition was attached"
		case before.Route != now.Route:
			return "it left the publication for a while, or a partition was attached again"
		case before.FileNode != now.FileNode && (before.Attributes != now.Attributes || !now.Guarded):
			return "its rows were rewritten"
		}
	}
	return ""
}
