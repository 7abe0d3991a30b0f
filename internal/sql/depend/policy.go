package depend

import (
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/deparse"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// Policy identifies a row security policy.
func Policy(table, oid pgtypes.OID) Object { return Object{Class: PolicyClass, OID: table, Part: oid} }

func (g *Graph) addPolicies(table *catalog.Relation) {
	for _, policy := range g.catalog.Protection(table.OID).Policies {
		self := Policy(table.OID, policy.OID)
		g.add(self, Relation(table.OID), Auto)
		for _, text := range []string{policy.Using, policy.Check} {
			condition, err := deparse.BindPolicy(g.catalog, text, table)
			if err != nil {
				continue
			}
			r := &viewReader{Graph: g, rule: self, inside: map[*plan.Expr]bool{}, columns: map[*plan.Column]Object{}}
			for i, column := range table.Columns {
				r.columns[condition.Columns[i]] = Column(table.OID, column.Num)
			}
			r.expr(condition.Expr)
			r.addColumnsRead()
		}
	}
}

func policyName(c *catalog.Catalog, object Object) string {
	policies := c.Protection(object.OID).Policies
	return policies[slices.IndexFunc(policies, func(p *catalog.Policy) bool { return p.OID == object.Part })].Name
}

// removeRights takes out of a catalog the grants and policies that go with an object.
func removeRights(c *catalog.Catalog, object Object) {
	switch object.Class {
	case SchemaClass:
		c.DefaultACLs = slices.DeleteFunc(slices.Clone(c.DefaultACLs), func(d catalog.DefaultACL) bool { return d.Schema == object.OID })
		c.DropProtection(object.OID)
	case RelationClass, TypeClass, RoutineClass, ExtensionClass:
		c.DropProtection(object.OID)
	case ColumnClass, PolicyClass:
		if c.Protections()[object.OID] == nil {
			return
		}
		rest := c.Protection(object.OID).Clone()
		delete(rest.Columns, object.Column)
		rest.Policies = slices.DeleteFunc(rest.Policies, func(p *catalog.Policy) bool { return p.OID == object.Part })
		c.PutProtection(object.OID, rest)
	}
}
