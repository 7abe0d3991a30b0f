package depend

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/deparse"
)

// Dependents lists the edges to an object and, for a relation, to its columns.
func (g *Graph) Dependents(object Object) []Edge {
	var edges []Edge
	for _, edge := range g.Edges {
		if edge.On == object || edge.On.Whole() == object {
			edges = append(edges, edge)
		}
	}
	return edges
}

// Owner finds the object that another is an internal part of.
func (g *Graph) Owner(object Object) (Object, bool) {
	for _, edge := range g.Edges {
		if edge.From == object && (edge.Kind == Internal || edge.Kind == Member) {
			return edge.On, true
		}
	}
	return Object{}, false
}

// Closure lists all that goes if the targets are dropped. cascades are the dependents that go only under CASCADE,
// each with the object that takes it along.
func (g *Graph) Closure(targets []Object) (doomed []Object, cascades []Edge) {
	seen, silent := map[Object]bool{}, map[Object]bool{}
	// The newest dependents are visited first, and each is listed after its own. Read backwards, that is Postgres's order.
	var visit func(Object)
	visit = func(object Object) {
		seen[object], doomed = true, append(doomed, object)
		edges := g.Dependents(object)
		slices.SortStableFunc(edges, func(a, b Edge) int {
			return cmp.Compare(cmp.Or(b.From.Part, b.From.OID), cmp.Or(a.From.Part, a.From.OID))
		})
		for _, edge := range edges {
			dependent := edge.From
			for owner, owned := g.Owner(dependent); owned && edge.Kind == Normal; owner, owned = g.Owner(dependent) {
				dependent = owner
			}
			silent[dependent] = silent[dependent] || edge.Kind != Normal
			if !seen[dependent] {
				visit(dependent)
				cascades = append(cascades, Edge{dependent, object, edge.Kind})
			}
		}
	}
	for _, target := range targets {
		silent[target] = true
		if !seen[target] {
			visit(target)
		}
	}
	slices.Reverse(cascades)
	return doomed, slices.DeleteFunc(cascades, func(edge Edge) bool {
		return silent[edge.From] || edge.From.Class == ColumnClass && seen[edge.From.Whole()]
	})
}

// Remove takes the objects of a Closure out of a catalog.
func Remove(c *catalog.Catalog, doomed []Object) {
	var shrunk []pgtypes.OID
	defer func() {
		for _, oid := range shrunk {
			c.Relink(oid)
		}
	}()
	for _, object := range doomed {
		removeRights(c, object)
		switch relation := c.Relation(object.OID); {
		case object.Class == PolicyClass:
		case object.Class == SchemaClass:
			c.DropSchema(deparse.Names{Catalog: c}.Schema(object.OID).Name)
		case object.Class == ExtensionClass:
			removeExtension(c, object.OID)
		case object.Class == RoutineClass:
			c.DropRoutine(object.OID)
		case object.Class == TypeClass:
			if t, found := c.TypeByOID(object.OID); found {
				c.DropType(t.Named())
			}
		case object.Class == DomainCheckClass:
			removeDomainCheck(c, object.Part)
		case object.Class == RelationClass:
			c.DropRelation(object.OID)
		case relation != nil:
			if c.PutRelation(without(relation.Clone(), object)); relation.Kind == catalog.Composite {
				shrunk = append(shrunk, relation.OID+catalog.RowTypeOffset)
			}
		}
	}
}

func removeDomainCheck(c *catalog.Catalog, oid pgtypes.OID) {
	if old, check := c.DomainCheck(oid); old != nil {
		def := *old
		def.Over = new(*old.Over)
		def.Over.Checks = slices.DeleteFunc(slices.Clone(old.Over.Checks), func(other pgtypes.DomainCheck) bool { return other == check })
		c.PutType(&def)
		c.Relink(def.OID)
	}
}

func removeExtension(c *catalog.Catalog, oid pgtypes.OID) {
	for extension, schema := range c.Extensions() {
		if extension.OID == oid {
			rest := *schema
			rest.Extensions = slices.DeleteFunc(slices.Clone(rest.Extensions), func(other catalog.Extension) bool { return other == extension })
			c.PutSchema(&rest)
		}
	}
}

func without(relation *catalog.Relation, part Object) *catalog.Relation {
	switch part.Class {
	case ColumnClass:
		relation.Columns = slices.DeleteFunc(relation.Columns, func(c *catalog.Column) bool { return c.Num == part.Column })
		relation.Statistics = slices.DeleteFunc(relation.Statistics, func(s *catalog.Statistics) bool { return slices.Contains(s.Reads, part.Column) })
	case IndexClass:
		relation.Indexes = slices.DeleteFunc(relation.Indexes, func(i *catalog.Index) bool { return i.OID == part.Part })
	case ConstraintClass:
		relation.Constraints = slices.DeleteFunc(relation.Constraints, func(c *catalog.Constraint) bool { return c.OID == part.Part })
	case TriggerClass:
		if relation.Triggers = slices.DeleteFunc(relation.Triggers, func(t *catalog.Trigger) bool { return t.OID == part.Part }); len(relation.Triggers) == 0 {
			relation.Triggers = nil
		}
	case DefaultClass:
		if column := relation.Column(part.Column); column != nil {
			column.Default = ""
		}
	}
	return relation
}

// Describe names an object as Postgres's messages do.
func Describe(names deparse.Names, object Object) string {
	switch object.Class {
	case SchemaClass:
		return "schema " + names.Schema(object.OID).Name
	case ExtensionClass:
		for extension := range names.Catalog.Extensions() {
			if extension.OID == object.OID {
				return "extension " + extension.Name
			}
		}
	case RoutineClass:
		return "function " + names.ObjectName(pgtypes.RegProcedureOID, object.OID)
	case TypeClass:
		return "type " + names.ObjectName(pgtypes.RegTypeOID, object.OID)
	case DomainCheckClass:
		_, check := names.Catalog.DomainCheck(object.Part)
		return "constraint " + check.Name
	case IndexClass:
		return "index " + names.ObjectName(pgtypes.RegClassOID, object.Part)
	}
	relation := names.Catalog.Relation(object.OID)
	whole := fmt.Sprintf("%s %s", relation.Noun(), names.Relation(relation.Schema, relation.Name))
	if relation.Kind == catalog.Composite && object.Class == RelationClass {
		return strings.TrimPrefix(whole, "composite ")
	}
	switch object.Class {
	case ColumnClass:
		return fmt.Sprintf("column %s of %s", relation.Column(object.Column).Name, whole)
	case DefaultClass:
		return "default value for " + Describe(names, Column(object.OID, object.Column))
	case ConstraintClass:
		_, constraint := names.Constraint(object.Part)
		return fmt.Sprintf("constraint %s on %s", constraint.Name, whole)
	case TriggerClass:
		_, trigger := names.Trigger(object.Part)
		return fmt.Sprintf("trigger %s on %s", trigger.Name, whole)
	case PolicyClass:
		return fmt.Sprintf("policy %s on %s", policyName(names.Catalog, object), whole)
	case RuleClass:
		return "rule _RETURN on " + whole
	}
	return whole
}
