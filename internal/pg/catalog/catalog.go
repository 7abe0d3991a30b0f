// Package catalog describes schemas, relations and types. A published Catalog, and everything in it, is
// immutable: a schema change works on a Clone and replaces the objects that it alters with copies.
package catalog

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// Well-known schema names.
const (
	PublicSchema = "public"
	SystemSchema = "pg_catalog"
	TempSchema   = "pg_temp"
	YodaSchema   = "yoda"
)

// FirstUserOID is the first OID given to a user's object, as in Postgres.
const FirstUserOID pgtypes.OID = 16384

// FirstFollowedOID is the first OID of another database's objects, where they stand beside local ones.
const FirstFollowedOID pgtypes.OID = 1 << 30

const publicSchemaOID pgtypes.OID = 2200

// Schema is a namespace.
type Schema struct {
	OID     pgtypes.OID
	Name    string
	Comment string `json:",omitempty"`
	// Extensions are those whose functions are in the schema.
	Extensions []Extension `json:",omitempty"`
}

type qualifiedName struct{ schema, name string }

// Catalog is one consistent state of a database's definitions.
type Catalog struct {
	// NextOID is the OID that the next new object gets.
	NextOID pgtypes.OID
	// System holds the relations of pg_catalog, information_schema and yoda. Lookups see it; listings do not.
	System *Catalog
	// Temp is the schema that pg_temp stands for. It is set only in a session's own view: see WithTemp.
	Temp string
	// Upstream is set only where queries are bound in front of a Postgres server.
	Upstream *Upstream
	// DefaultACLs is replaced, and never changed in place.
	DefaultACLs []DefaultACL

	schemas   map[string]*Schema
	relations map[pgtypes.OID]*Relation
	byName    map[qualifiedName]*Relation
	types     map[qualifiedName]*pgtypes.Def
	// routines are by name, and protections by object.
	routines    map[string][]*Routine
	roles       map[pgtypes.OID]*Role
	protections map[pgtypes.OID]*Protection
	cluster     *Cluster
}

// Empty returns a catalog without even a schema.
func Empty() *Catalog {
	return &Catalog{
		NextOID: FirstUserOID, schemas: map[string]*Schema{}, relations: map[pgtypes.OID]*Relation{},
		byName: map[qualifiedName]*Relation{}, types: map[qualifiedName]*pgtypes.Def{},
		routines: map[string][]*Routine{}, roles: map[pgtypes.OID]*Role{}, protections: map[pgtypes.OID]*Protection{},
	}
}

// New returns the catalog of a new database.
func New(system *Catalog) *Catalog {
	c := Empty()
	c.System = system
	c.PutSchema(&Schema{OID: publicSchemaOID, Name: PublicSchema, Comment: "standard public schema"})
	return c
}

// Clone returns a catalog that can be changed without affecting c.
func (c *Catalog) Clone() *Catalog {
	return &Catalog{
		NextOID: c.NextOID, System: c.System, Temp: c.Temp, Upstream: c.Upstream, DefaultACLs: c.DefaultACLs, cluster: c.cluster,
		schemas: maps.Clone(c.schemas), relations: maps.Clone(c.relations), byName: maps.Clone(c.byName), types: maps.Clone(c.types),
		routines: maps.Clone(c.routines), roles: maps.Clone(c.roles), protections: maps.Clone(c.protections),
	}
}

// NewOID allocates an OID.
func (c *Catalog) NewOID() pgtypes.OID {
	c.NextOID++
	return c.NextOID - 1
}

// Schema finds a schema, or returns nil.
func (c *Catalog) Schema(name string) *Schema {
	if schema := c.schemas[c.resolve(name)]; schema != nil || c.System == nil {
		return schema
	}
	return c.System.Schema(name)
}

// Schemas lists the user's schemas by OID.
func (c *Catalog) Schemas() []*Schema {
	return slices.SortedFunc(maps.Values(c.schemas), func(a, b *Schema) int { return cmp.Compare(a.OID, b.OID) })
}

// PutSchema adds or replaces a schema.
func (c *Catalog) PutSchema(schema *Schema) { c.schemas[schema.Name] = schema }

// DropSchema removes a schema, but not what is in it.
func (c *Catalog) DropSchema(name string) { delete(c.schemas, name) }

// Relation finds a relation by OID, or returns nil.
func (c *Catalog) Relation(oid pgtypes.OID) *Relation {
	if relation := c.relations[oid]; relation != nil || c.System == nil {
		return relation
	}
	return c.System.Relation(oid)
}

// Relations lists the user's relations by OID.
func (c *Catalog) Relations() []*Relation {
	return slices.SortedFunc(maps.Values(c.relations), func(a, b *Relation) int { return cmp.Compare(a.OID, b.OID) })
}

// FindIndex looks through all tables for an index.
func (c *Catalog) FindIndex(schema, name string) (*Relation, *Index) {
	for _, table := range c.relations {
		if at := slices.IndexFunc(table.Indexes, func(index *Index) bool { return index.Name == name }); at >= 0 && table.Schema == schema {
			return table, table.Indexes[at]
		}
	}
	return nil, nil
}

// PutRelation adds a relation, or replaces the one with its OID.
func (c *Catalog) PutRelation(relation *Relation) {
	c.DropRelation(relation.OID)
	c.relations[relation.OID] = relation
	c.byName[qualifiedName{relation.Schema, relation.Name}] = relation
}

// DropRelation removes a relation.
func (c *Catalog) DropRelation(oid pgtypes.OID) {
	old := c.relations[oid]
	if old == nil {
		return
	}
	delete(c.relations, oid)
	if key := (qualifiedName{old.Schema, old.Name}); c.byName[key] == old {
		delete(c.byName, key)
	}
}

// Types lists the user's types by OID.
func (c *Catalog) Types() []*pgtypes.Def {
	return slices.SortedFunc(maps.Values(c.types), func(a, b *pgtypes.Def) int { return cmp.Compare(a.OID, b.OID) })
}

// PutType adds or replaces a type.
func (c *Catalog) PutType(def *pgtypes.Def) { c.types[qualifiedName{def.Schema, def.Name}] = def }

// DropType removes a type.
func (c *Catalog) DropType(def *pgtypes.Def) { delete(c.types, qualifiedName{def.Schema, def.Name}) }

// TypeByOID finds a built-in type, a user's type or an array of either.
func (c *Catalog) TypeByOID(oid pgtypes.OID) (pgtypes.Type, bool) {
	if _, builtin := pgtypes.Builtin(oid); builtin && !pgtypes.Of(oid).IsContrib() {
		return pgtypes.Of(oid), true
	}
	for _, def := range c.types {
		if def.OID == oid {
			return def.Type(), true
		} else if def.ArrayOID == oid {
			array, exists := def.Type().Array()
			return array, exists || def.Over == nil
		}
	}
	return pgtypes.Type{}, false
}

// searched lists the schemas in which a name is looked for: the given one, else the path with those implied.
func searched(schema string, path []string) []string {
	if schema != "" {
		return []string{schema}
	}
	schemas := make([]string, 0, len(path)+2)
	for _, implied := range []string{TempSchema, SystemSchema} {
		if !slices.Contains(path, implied) {
			schemas = append(schemas, implied)
		}
	}
	return append(schemas, path...)
}

// FindRelation resolves a name, along path if schema is empty. It returns nil if there is no such relation.
func (c *Catalog) FindRelation(schema, name string, path []string) *Relation {
	schemas := searched(schema, path)
	for _, candidate := range schemas {
		key := qualifiedName{c.resolve(candidate), name}
		if relation := c.byName[key]; relation != nil {
			return relation
		}
		if c.System != nil && c.System.byName[key] != nil {
			return c.System.byName[key]
		}
	}
	for _, relation := range c.relations {
		if relation.Adopted && strings.EqualFold(relation.Name, name) && slices.Contains(schemas, relation.Schema) {
			return relation
		}
	}
	return nil
}

// FindType resolves a type's pg_type name, along path if schema is empty.
func (c *Catalog) FindType(schema, name string, path []string) (pgtypes.Type, bool) {
	for _, candidate := range searched(schema, path) {
		candidate = c.resolve(candidate)
		if info, builtin := pgtypes.BuiltinNamed(name); builtin && candidate == SystemSchema {
			return pgtypes.Of(info.OID), true
		}
		if def := c.types[qualifiedName{candidate, name}]; def != nil {
			return def.Type(), true
		}
		if elem, isArray := strings.CutPrefix(name, "_"); isArray && c.types[qualifiedName{candidate, elem}] != nil {
			return c.types[qualifiedName{candidate, elem}].Type().Array()
		}
	}
	return pgtypes.Type{}, false
}
