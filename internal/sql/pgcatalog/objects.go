package pgcatalog

import (
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/deparse"
	"github.com/yoda-proxy/yoda/internal/sql/depend"
)

func init() {
	listers["pg_depend"], listers["pg_description"] = (*listing).dependencies, (*listing).descriptions
}

// address locates an object as pg_depend and pg_description do.
type address struct {
	class  string
	oid    pgtypes.OID
	column int16
}

func (a address) classOID() pgtypes.Value { return number(systemRelations()[a.class].OID) }

func isOurs(schema string) bool {
	_, isHistory := catalog.SchemaOfHistory(schema)
	return isHistory || schema == catalog.YodaSchema
}

func (l *listing) addDependency(from, on address, kind depend.Kind) {
	l.add(cells{
		"classid": from.classOID(), "objid": number(from.oid), "objsubid": number(from.column),
		"refclassid": on.classOID(), "refobjid": number(on.oid), "refobjsubid": number(on.column), "deptype": text(kind),
	})
}

func (l *listing) dependencies() {
	defaults := l.defaultOIDs()
	for _, edge := range depend.Of(l.session.Catalog()).Edges {
		l.addDependency(addressOf(edge.From, defaults), l.typeOrAddressOf(edge.On, defaults), edge.Kind)
	}
	addArray := func(oid, arrayOID pgtypes.OID) {
		l.addDependency(address{class: "pg_type", oid: arrayOID}, address{class: "pg_type", oid: oid}, depend.Internal)
	}
	for _, def := range l.Catalog.Types() {
		addArray(def.OID, def.ArrayOID)
	}
	for class := range l.Catalog.OpClasses() {
		l.addDependency(address{class: "pg_opclass", oid: class.OID}, address{class: "pg_extension", oid: class.Extension}, depend.Member)
	}
	// pg_dump leaves out the members of a built-in extension. With the yoda schemas among them, a dump restores into plain Postgres.
	extension := address{class: "pg_extension", oid: builtinNamed("pg_extension", "plpgsql")}
	for _, relation := range l.allRelations() {
		self, rowType := address{class: "pg_class", oid: relation.OID}, relation.OID+deparse.RowTypeOffset
		if relation.HasRowType() {
			part, owner := address{class: "pg_type", oid: rowType}, self
			if relation.Kind == catalog.Composite {
				part, owner = owner, part
			}
			l.addDependency(part, owner, depend.Internal)
			addArray(rowType, relation.OID+deparse.RowArrayOffset)
		}
		if isOurs(relation.Schema) {
			l.addDependency(self, extension, depend.Member)
		}
	}
	for _, schema := range l.allSchemas() {
		if isOurs(schema.Name) {
			l.addDependency(address{class: "pg_namespace", oid: schema.OID}, extension, depend.Member)
		}
	}
}

// typeOrAddressOf is addressOf for what others depend on, which of a composite type is the type and not its relation.
func (l *listing) typeOrAddressOf(object depend.Object, defaults map[depend.Object]pgtypes.OID) address {
	if object.Class == depend.RelationClass && l.Catalog.Relation(object.OID).Kind == catalog.Composite {
		return address{class: "pg_type", oid: object.OID + catalog.RowTypeOffset}
	}
	return addressOf(object, defaults)
}

func addressOf(object depend.Object, defaults map[depend.Object]pgtypes.OID) address {
	switch object.Class {
	case depend.SchemaClass:
		return address{class: "pg_namespace", oid: object.OID}
	case depend.ExtensionClass:
		return address{class: "pg_extension", oid: object.OID}
	case depend.TypeClass:
		return address{class: "pg_type", oid: object.OID}
	case depend.RoutineClass:
		return address{class: "pg_proc", oid: object.OID}
	case depend.TriggerClass:
		return address{class: "pg_trigger", oid: object.Part}
	case depend.PolicyClass:
		return address{class: "pg_policy", oid: object.Part}
	case depend.IndexClass:
		return address{class: "pg_class", oid: object.Part}
	case depend.ConstraintClass, depend.DomainCheckClass:
		return address{class: "pg_constraint", oid: object.Part}
	case depend.DefaultClass:
		return address{class: "pg_attrdef", oid: defaults[depend.Column(object.OID, object.Column)]}
	case depend.RuleClass:
		return address{class: "pg_rewrite", oid: object.OID + deparse.RuleOffset}
	}
	return address{"pg_class", object.OID, object.Column}
}

// comments yields each object that can have a comment, with its comment.
func comments(c *catalog.Catalog, visit func(address, string)) {
	for _, schema := range slices.Concat(c.System.Schemas(), c.Schemas()) {
		visit(address{class: "pg_namespace", oid: schema.OID}, schema.Comment)
	}
	for extension := range c.Extensions() {
		visit(address{class: "pg_extension", oid: extension.OID}, pgsig.FindExtension(extension.Name).Comment)
	}
	for _, def := range c.Types() {
		visit(address{class: "pg_type", oid: def.OID}, def.Comment)
	}
	for _, def := range c.Domains() {
		for _, check := range def.Over.Checks {
			visit(address{class: "pg_constraint", oid: check.OID}, check.Comment)
		}
	}
	for _, f := range c.AllRoutines() {
		visit(address{class: "pg_proc", oid: f.OID}, f.Definition.Comment)
	}
	for _, relation := range c.Relations() {
		if relation.Kind == catalog.Composite {
			visit(address{class: "pg_type", oid: relation.OID + catalog.RowTypeOffset}, relation.Comment)
		} else {
			visit(address{class: "pg_class", oid: relation.OID}, relation.Comment)
			visit(address{class: "pg_type", oid: relation.OID + catalog.RowTypeOffset}, relation.RowTypeComment)
		}
		for _, column := range relation.Columns {
			visit(address{"pg_class", relation.OID, column.Num}, column.Comment)
		}
		for _, trigger := range relation.Triggers {
			visit(address{class: "pg_trigger", oid: trigger.OID}, trigger.Comment)
		}
		for _, policy := range c.Protection(relation.OID).Policies {
			visit(address{class: "pg_policy", oid: policy.OID}, policy.Comment)
		}
		for _, index := range relation.Indexes {
			visit(address{class: "pg_class", oid: index.OID}, index.Comment)
		}
		for _, constraint := range relation.Constraints {
			visit(address{class: "pg_constraint", oid: constraint.OID}, constraint.Comment)
		}
	}
}

func (l *listing) descriptions() {
	comments(l.Catalog, func(object address, comment string) {
		if comment != "" {
			l.add(cells{"objoid": number(object.oid), "classoid": object.classOID(), "objsubid": number(object.column), "description": text(comment)})
		}
	})
}
