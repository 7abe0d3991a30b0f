// Package depend works out which of a catalog's objects depend on which, as Postgres records it in pg_depend.
package depend

import (
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/deparse"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// Class is a kind of object.
type Class uint8

// The kinds of object.
const (
	SchemaClass Class = iota
	TypeClass
	RelationClass
	ColumnClass
	IndexClass
	ConstraintClass
	// DefaultClass is a column's default or generation expression.
	DefaultClass
	// RuleClass is a view's query.
	RuleClass
	ExtensionClass
	DomainCheckClass
	RoutineClass
	TriggerClass
	PolicyClass
)

// Object identifies an object. OID is that of a schema, an extension, a type, a routine, or the relation that the object is or is in.
type Object struct {
	Class Class
	OID   pgtypes.OID
	// Part is the OID of an index, constraint, trigger or policy.
	Part   pgtypes.OID
	Column int16
}

// Schema identifies a schema.
func Schema(oid pgtypes.OID) Object { return Object{Class: SchemaClass, OID: oid} }

// Extension identifies an installed extension.
func Extension(oid pgtypes.OID) Object { return Object{Class: ExtensionClass, OID: oid} }

// Type identifies a user's type.
func Type(oid pgtypes.OID) Object { return Object{Class: TypeClass, OID: oid} }

// Named identifies the object that defines a user's type, which for a row type is its relation.
func Named(def *pgtypes.Def) Object {
	if def.RowType != 0 {
		return Relation(def.RowType - catalog.RowTypeOffset)
	}
	return Type(def.OID)
}

// Relation identifies a table, view or sequence.
func Relation(oid pgtypes.OID) Object { return Object{Class: RelationClass, OID: oid} }

// Column identifies a column.
func Column(relation pgtypes.OID, num int16) Object {
	return Object{Class: ColumnClass, OID: relation, Column: num}
}

// Index identifies an index.
func Index(table, oid pgtypes.OID) Object { return Object{Class: IndexClass, OID: table, Part: oid} }

// Constraint identifies a constraint.
func Constraint(table, oid pgtypes.OID) Object {
	return Object{Class: ConstraintClass, OID: table, Part: oid}
}

// Whole is the relation of a column, and any other object itself.
func (o Object) Whole() Object {
	if o.Class == ColumnClass {
		return Relation(o.OID)
	}
	return o
}

// Kind is pg_depend.deptype.
type Kind string

// The kinds of dependency.
const (
	// Normal dependents are dropped only under CASCADE.
	Normal Kind = "n"
	// Auto dependents are dropped silently.
	Auto Kind = "a"
	// Internal dependents are part of their owner, and are dropped only with it.
	Internal Kind = "i"
	// Member is Internal for an extension's objects.
	Member Kind = "e"
)

// Edge says that From depends on On.
type Edge struct {
	From, On Object
	Kind     Kind
}

// Graph holds all of a catalog's dependencies.
type Graph struct {
	Edges   []Edge
	catalog *catalog.Catalog
	// earlier is from the last graph, and found is for the next.
	earlier, found map[storedText]mentions
}

// Of works out a catalog's dependencies. Stored text that no longer binds has none.
func Of(c *catalog.Catalog) *Graph {
	g := &Graph{catalog: c, found: map[storedText]mentions{}}
	if earlier := latest.Load(); earlier != nil {
		g.earlier = *earlier
	}
	for extension, schema := range c.Extensions() {
		g.add(Extension(extension.OID), Schema(schema.OID), Normal)
		for _, def := range c.ExtensionTypes(extension.Name) {
			g.add(Type(def.OID), Extension(extension.OID), Member)
		}
	}
	for _, def := range c.Types() {
		if g.addSchema(Type(def.OID), def.Schema); def.Over != nil {
			g.addDomain(def)
		}
	}
	for _, f := range c.AllRoutines() {
		g.addRoutine(f)
	}
	for _, relation := range c.Relations() {
		g.addSchema(Relation(relation.OID), relation.Schema)
		g.addColumns(relation)
		g.addIndexes(relation)
		g.addConstraints(relation)
		g.addTriggers(relation)
		g.addFamily(relation)
		g.addPolicies(relation)
		switch {
		case relation.Query != "":
			g.addView(relation)
		case relation.Sequence != nil:
			g.addSequence(relation)
		}
	}
	latest.Store(new(g.found))
	return g
}

func (g *Graph) add(from, on Object, kind Kind) {
	edge := Edge{from, on, kind}
	for _, other := range slices.Backward(g.Edges) {
		if other == edge {
			return
		} else if other.From != from {
			break
		}
	}
	g.Edges = append(g.Edges, edge)
}

func (g *Graph) addSchema(from Object, name string) {
	if schema := g.catalog.Schema(name); schema != nil {
		g.add(from, Schema(schema.OID), Normal)
	}
}

func (g *Graph) addType(from Object, t pgtypes.Type) {
	if def := t.Named(); def != nil && (def.OID >= catalog.FirstUserOID || def.RowType != 0) {
		g.add(from, Named(def), Normal)
	}
}

func (g *Graph) addDomain(def *pgtypes.Def) {
	self := Type(def.OID)
	g.addType(self, def.Over.Base)
	g.addExpr(self, nil, def.Over.Default)
	for _, check := range def.Over.Checks {
		constraint := Object{Class: DomainCheckClass, OID: def.OID, Part: check.OID}
		g.add(constraint, self, Auto)
		g.addExpr(constraint, catalog.ValueTable(def), check.Test)
	}
}

// addReads makes an object depend on some of a relation's columns, or on the relation if there are none.
func (g *Graph) addReads(from Object, relation pgtypes.OID, nums []int16, kind Kind) {
	if len(nums) == 0 {
		g.add(from, Relation(relation), kind)
	}
	for _, num := range nums {
		g.add(from, Column(relation, num), kind)
	}
}

// addMention records the type, relation or extension that one node of an expression names.
func (g *Graph) addMention(from Object, e plan.Expr) {
	switch e := e.(type) {
	case *plan.Call:
		if e.Proc.UserDefined {
			g.add(from, Routine(e.Proc.OID), Normal)
		} else if e.Proc.InExtension {
			extension, _ := g.catalog.Extension(e.Proc.Schema)
			g.add(from, Extension(extension.OID), Normal)
		}
	case *plan.Cast:
		g.addType(from, e.T)
	case *plan.Row:
		if g.catalog.CompositeOf(e.T) != nil {
			g.addType(from, e.T)
		}
	case *plan.Field:
		if composite := g.catalog.CompositeOf(e.Arg.Type()); composite != nil {
			g.add(from, Column(composite.OID, composite.Columns[e.Index].Num), Normal)
		}
	case *plan.Const:
		g.addType(from, e.T)
		if oid := pgtypes.OID(e.Value.Int()); e.T.OID == pgtypes.RegClassOID && oid >= catalog.FirstUserOID && g.catalog.Relation(oid) != nil {
			g.add(from, Relation(oid), Normal)
		}
	}
}

// addExpr records what a stored expression mentions, and returns the columns that it reads.
func (g *Graph) addExpr(from Object, table *catalog.Relation, text string) []int16 {
	if text == "" {
		return nil
	}
	return g.addText(from, text, func() ([]int16, error) {
		bound, err := deparse.BindExpr(g.catalog, text, table, pgtypes.Type{})
		if err != nil {
			return nil, err
		}
		plan.Walk(bound.Expr, func(e plan.Expr) bool {
			g.addMention(from, e)
			return true
		})
		return bound.Reads(), nil
	})
}

func (g *Graph) addColumns(relation *catalog.Relation) {
	for _, column := range relation.Columns {
		self, expression := Column(relation.OID, column.Num), Object{Class: DefaultClass, OID: relation.OID, Column: column.Num}
		g.addType(self, column.Type)
		switch {
		case column.Generated != "":
			g.add(expression, self, Internal)
			for _, num := range g.addExpr(expression, relation, column.Generated) {
				g.add(expression, Column(relation.OID, num), Normal)
			}
		case column.Default != "" && column.Identity == "":
			g.add(expression, self, Auto)
			g.addExpr(expression, nil, column.Default)
		}
	}
}

func (g *Graph) addIndexes(table *catalog.Relation) {
	for _, index := range table.Indexes {
		self, kind := Index(table.OID, index.OID), Auto
		if constraint := table.ConstraintOf(index); constraint != nil {
			g.add(self, Constraint(table.OID, constraint.OID), Internal)
			if self, kind = Constraint(table.OID, constraint.OID), Normal; !index.Excludes() {
				continue
			}
		}
		reads := slices.Concat(index.Include, g.addExpr(self, table, index.Where))
		for _, key := range index.Keys {
			if key.Column != 0 {
				reads = append(reads, key.Column)
			}
			reads = append(reads, g.addExpr(self, table, key.Expr)...)
			g.addOpClass(self, key.OpClass)
		}
		g.addReads(self, table.OID, reads, kind)
	}
}

func (g *Graph) addOpClass(index Object, name string) {
	if name == "" {
		return
	}
	for class := range g.catalog.OpClasses() {
		if class.Name == name {
			g.add(index, Extension(class.Extension), Normal)
		}
	}
}

func (g *Graph) addConstraints(table *catalog.Relation) {
	for _, constraint := range table.Constraints {
		self := Constraint(table.OID, constraint.OID)
		g.addReads(self, table.OID, slices.DeleteFunc(slices.Clone(constraint.Columns), func(num int16) bool { return num == 0 }), Auto)
		g.addExpr(self, table, constraint.Check)
		if constraint.Kind == catalog.ForeignKey {
			g.addReads(self, constraint.RefTable, constraint.RefColumns, Normal)
			g.add(self, Index(constraint.RefTable, constraint.Index), Normal)
			g.addReferencedParts(self, g.catalog.Relation(constraint.RefTable))
		} else if index := table.Index(constraint.Index); index != nil && len(index.Include) > 0 {
			g.addReads(self, table.OID, index.Include, Auto)
		}
	}
}

func (g *Graph) addSequence(sequence *catalog.Relation) {
	table, column := deparse.Names{Catalog: g.catalog}.SequenceOwner(sequence)
	switch {
	case column == nil:
	case column.Identity != "":
		g.add(Relation(sequence.OID), Column(table.OID, column.Num), Internal)
	default:
		g.add(Relation(sequence.OID), Column(table.OID, column.Num), Auto)
	}
}
