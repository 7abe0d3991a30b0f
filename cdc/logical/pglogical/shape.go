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

	// The rest is what the stream has shown since the catalog was last compared.

	// Added has the columns that it added, each with the value that older rows got, or nil.
	Added map[int16]*string `json:",omitempty"`
	// Followed is set once it has changed the columns or the partitions by the event trigger's word.
	Followed bool `json:",omitempty"`
	// Rewritten is set once that has told of a change to the rows that could not be followed.
	Rewritten bool `json:",omitempty"`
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
	// Born is the transaction that, by the event trigger's word, created a partition that only the stream has shown, or attached it empty.
	Born string `json:",omitempty"`
	// Bounds is the condition that its rows meet, and no others. It is empty if none is known, or if that depends on other partitions.
	Bounds string `json:",omitempty"`
}

func (p *Plan) newShape(publication *postgres.Publication, routes map[pgtypes.OID]string) *Shape {
	s := &Shape{
		Publication: fmt.Sprint(publication.OID, " ", publication.Version), Key: p.Key, DeferredKey: p.DeferredKey,
		LastColumn: p.table.LastColumnNum, Narrowed: p.Relation != p.table.Relation,
		Spellings: map[pgtypes.OID]string{}, Leaves: map[pgtypes.OID]shapeLeaf{},
	}
	p.viaRoot = publication.ViaRoot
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
			Placement: p.placementOf(leaf, publication), Bounds: fixedBounds(p.survey, leaf),
			Guarded: publication.Tables[leaf.OID].OID != 0 && (leaf == p.table || !publication.ViaRoot),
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

// AddNewborn notes that a transaction created a partition, or attached one that brought no rows.
func (s *Shape) AddNewborn(oid pgtypes.OID, xid string) { s.Leaves[oid] = shapeLeaf{Born: xid} }

// EmptiedBy reports whether truncating those relations leaves the table without rows.
func (s *Shape) EmptiedBy(truncated []uint32) bool {
	for oid := range s.Leaves {
		if !slices.Contains(truncated, uint32(oid)) {
			return false
		}
	}
	return true
}
