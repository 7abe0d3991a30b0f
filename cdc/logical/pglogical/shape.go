package pglogical

import (
	"encoding/json"
	"fmt"
	"hash/fnv"
	"maps"
	"slices"

	"github.com/yoda-proxy/yoda/internal/engine/postgres"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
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
	// Regrouped is set once the stream has shown a partition come or go with its rows.
	Regrouped bool `json:",omitempty"`
	// Root is the route of a partitioned table that is published itself, and so with its future partitions.
	Root string `json:",omitempty"`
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
	// Placement is set if the publication has a schema through which the table may be published.
	Placement string `json:",omitempty"`
	// Born is the transaction that, by the event trigger's word, created a partition that only the stream has shown.
	Born string `json:",omitempty"`
}

func (p *Plan) newShape(publication *postgres.Publication, routes map[pgtypes.OID]string) *Shape {
	s := &Shape{
		Publication: fmt.Sprint(publication.OID, " ", publication.Version), Key: p.Key, DeferredKey: p.DeferredKey,
		LastColumn: p.table.LastColumnNum, Narrowed: p.Relation != p.table.Relation,
		Spellings: map[pgtypes.OID]string{}, Leaves: map[pgtypes.OID]shapeLeaf{},
	}
	if route, published, _ := p.routeOf(p.table, publication); published && p.IsPartitioned() {
		s.Root = route + p.placementOf(p.table, publication)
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
			Placement: p.placementOf(leaf, publication),
			Guarded:   publication.Tables[leaf.OID].OID != 0 && (leaf == p.table || !publication.ViaRoot),
		}
	}
	return s
}

// placementOf changes when a table leaves a published schema, even if it comes back.
func (p *Plan) placementOf(leaf *postgres.Relation, publication *postgres.Publication) (placement string) {
	for r := leaf; r != nil; r = p.survey.Relations[r.Parent] {
		if publication.Tables[r.OID].OID != 0 {
			return ""
		}
		if publication.Schemas[r.SchemaOID].OID != 0 {
			placement += r.Placement + ";"
		}
	}
	return placement
}

// IsPartitioned reports whether the table's rows are those of its partitions.
func (p *Plan) IsPartitioned() bool { return p.table.Class == postgres.Partitioned }

// Resembles reports whether a table could be attached to this one.
func (p *Plan) Resembles(other *postgres.Relation) bool {
	lacks := func(c *catalog.Column) bool { return p.table.ColumnIndex(c.Name) < 0 }
	return len(other.Columns) == len(p.table.Columns) && !slices.ContainsFunc(other.Columns, lacks)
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
		routes += fmt.Sprint(" ", oid, ":", s.Leaves[oid].Route, s.Leaves[oid].Placement)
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

// AddNewborn notes that a transaction created a partition, which therefore brought no rows.
func (s *Shape) AddNewborn(oid pgtypes.OID, xid uint32) {
	s.Leaves[oid] = shapeLeaf{Born: fmt.Sprint(xid)}
}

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
// for this plan. It returns "" if they are. Undisturbed says of a leaf that the event trigger has seen no DDL alter it.
func (p *Plan) WhyCopy(stored string, undisturbed func(leaf pgtypes.OID) bool) string {
	if stored == p.Shape {
		return ""
	}
	was, is := ParseShape(stored), p.shape
	switch {
	case was.Publication != is.Publication:
		return "the publication changed"
	case was.Regrouped:
		return "a partition was attached, detached or dropped"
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
	return p.compareLeaves(was, undisturbed)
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

func (p *Plan) compareLeaves(was *Shape, undisturbed func(leaf pgtypes.OID) bool) string {
	for oid := range was.Leaves {
		if !p.shape.HasLeaf(oid) {
			return "a partition was detached or dropped"
		}
	}
	for _, leaf := range p.leaves {
		before, now := was.Leaves[leaf.OID], p.shape.Leaves[leaf.OID]
		switch {
		case before.Born == leaf.Attachment && was.Root != "" && was.Root == p.shape.Root && leaf.FileNode == leaf.OID && undisturbed(leaf.OID):
			// It was published from its birth, and has never been rewritten.
		case before.Route == "" && leaf.WasEmpty && was.Root == p.shape.Root && !now.Guarded:
			// It had no rows at a time when it was already published through its table.
		case before.Route == "":
			return "a partition was attached"
		case before.Route != now.Route, before.Placement != "" && before.Placement != now.Placement:
			return "it left the publication for a while, or a partition was attached again"
		case before.FileNode != now.FileNode && (before.Attributes != now.Attributes || !now.Guarded && !undisturbed(leaf.OID)):
			return "its rows were rewritten"
		}
	}
	return ""
}
