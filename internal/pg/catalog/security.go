package catalog

import (
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// PublicRole stands for every role.
const PublicRole pgtypes.OID = 0

// Role is a role as row security sees it.
type Role struct {
	OID  pgtypes.OID
	Name string
	// Bypasses is set for a superuser, and by BYPASSRLS. Neither is inherited.
	Bypasses bool
	// Holds are the roles whose privileges it has without SET ROLE, itself included.
	Holds []pgtypes.OID
}

func (r *Role) isMeantBy(role pgtypes.OID) bool {
	return role == PublicRole || slices.Contains(r.Holds, role)
}

// Policy is a row security policy that applies to reads.
type Policy struct {
	Name        string
	Restrictive bool
	Roles       []pgtypes.OID
	// Using is its condition, spelled as the expressions of a Relation are. It is empty while that is not known.
	Using string
}

// Protection says who owns a table or view, and which of a table's rows others may see.
type Protection struct {
	Owner pgtypes.OID
	// RowSecurity is set if the policies apply, and Forced if they do to the owner too.
	RowSecurity, Forced bool
	// Policies are in the order of their names.
	Policies []*Policy
}

// Restricts reports whether a role sees only the rows that its policies allow.
func (p Protection) Restricts(role *Role) bool {
	return p.RowSecurity && !role.Bypasses && (p.Forced || !slices.Contains(role.Holds, p.Owner))
}

// PoliciesFor lists a role's policies in the order in which Postgres tests them. A row must pass all the restrictive
// ones and any of the permissive ones, so without a permissive one there are none.
func (p Protection) PoliciesFor(role *Role) (restrictive, permissive []*Policy) {
	for _, policy := range p.Policies {
		switch {
		case !slices.ContainsFunc(policy.Roles, role.isMeantBy):
		case policy.Restrictive:
			restrictive = append(restrictive, policy)
		default:
			permissive = append(permissive, policy)
		}
	}
	if slices.Reverse(permissive); permissive == nil {
		return nil, nil
	}
	return restrictive, permissive
}

// Protection returns that of a relation, which is the zero value if none was put.
func (c *Catalog) Protection(relation pgtypes.OID) Protection { return c.protections[relation] }

// PutProtection adds or replaces that of a relation.
func (c *Catalog) PutProtection(relation pgtypes.OID, p Protection) { c.protections[relation] = p }

// Role finds a role by OID, or returns nil.
func (c *Catalog) Role(oid pgtypes.OID) *Role { return c.roles[oid] }

// FindRole finds a role by name, or returns nil.
func (c *Catalog) FindRole(name string) *Role {
	for _, role := range c.roles {
		if role.Name == name {
			return role
		}
	}
	return nil
}

// PutRole adds a role, or replaces the one with its OID.
func (c *Catalog) PutRole(role *Role) { c.roles[role.OID] = role }
