package catalog

import (
	"cmp"
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// Domains lists them by OID.
func (c *Catalog) Domains() []*pgtypes.Def {
	return slices.DeleteFunc(c.Types(), func(def *pgtypes.Def) bool { return def.Over == nil })
}

// DomainCheck finds a domain's constraint. The domain is nil if there is none.
func (c *Catalog) DomainCheck(oid pgtypes.OID) (*pgtypes.Def, pgtypes.DomainCheck) {
	for _, def := range c.types {
		if def.Over == nil {
			continue
		}
		if at := slices.IndexFunc(def.Over.Checks, func(check pgtypes.DomainCheck) bool { return check.OID == oid }); at >= 0 {
			return def, def.Over.Checks[at]
		}
	}
	return nil, pgtypes.DomainCheck{}
}

// ValueTable is the table of one column, over which a domain's checks are written.
func ValueTable(domain *pgtypes.Def) *Relation {
	return &Relation{Kind: Table, Columns: []*Column{{Num: 1, Name: "value", Type: domain.Over.Base, Collation: domain.Over.Collation}}}
}

// Relink brings the copies of one user's type up to date, which columns and other types hold. oid is that of pg_type.
func (c *Catalog) Relink(oid pgtypes.OID) {
	var users []pgtypes.OID
	for _, def := range c.Domains() {
		if holds(def.Over.Base, oid) {
			domain := *def
			domain.Over = new(*def.Over)
			domain.Over.Base, users = c.current(def.Over.Base), append(users, def.OID)
			c.PutType(&domain)
		}
	}
	for _, relation := range c.Relations() {
		if !slices.ContainsFunc(relation.Columns, func(column *Column) bool { return holds(column.Type, oid) }) {
			continue
		}
		relation = relation.Clone()
		for _, column := range relation.Columns {
			if holds(column.Type, oid) {
				column.Type = c.current(column.Type)
			}
		}
		if c.PutRelation(relation); relation.Kind == Composite {
			users = append(users, relation.OID+RowTypeOffset)
		}
	}
	for _, user := range users {
		c.Relink(user)
	}
}

// holds reports whether t is a user's type, or its array.
func holds(t pgtypes.Type, oid pgtypes.OID) bool {
	return t.Named() != nil && t.Named().Listed() == oid
}

func (c *Catalog) current(t pgtypes.Type) pgtypes.Type {
	if now, found := c.TypeOf(t.Listed()); found {
		return now
	}
	return t
}

// Filler is the expression that stands for DEFAULT. It is empty where that is a NULL which needs no check.
func (c *Column) Filler() string {
	if !c.Type.IsDomain() || c.Generated != "" {
		return c.Default
	}
	return cmp.Or(c.Default, c.Type.DefaultValue(), "NULL")
}

// EffectiveCollation is the column's own, or else that of its domain.
func (c *Column) EffectiveCollation() string {
	name := c.Collation
	for t := c.Type; name == "" && t.Domain != nil; t = t.Domain.Over.Base {
		name = t.Domain.Over.Collation
	}
	return name
}

// CompositeOf returns the relation that defines a composite type, or a domain's composite base. It is nil for any other type.
func (c *Catalog) CompositeOf(t pgtypes.Type) *Relation {
	if !t.IsRow() {
		return nil
	}
	if relation := c.Relation(t.Def.RowType - RowTypeOffset); relation != nil && relation.Kind == Composite {
		return relation
	}
	return nil
}
